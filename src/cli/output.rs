//! What the commands for scripts print.

use std::io::Write;

/// Prints a line. A reader that has gone, as after `| head -1`, must not end a handoff.
pub fn say(line: impl std::fmt::Display) {
    writeln!(std::io::stdout(), "{line}").ok();
}

/// The same on the standard error, which a closed terminal fails too.
pub fn remark(text: impl std::fmt::Display) {
    write!(std::io::stderr(), "{text}").ok();
}

pub fn clock(time: std::time::Duration) -> String {
    format!("{}:{:02}", time.as_secs() / 60, time.as_secs() % 60)
}
