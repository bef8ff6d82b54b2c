//! Which of an agent's commands could take its tab off a wall before anybody has looked. No I/O.

use std::sync::LazyLock;

use regex::Regex;

use crate::cdp::class::{Class, class};

static NAVIGATES: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"location(\.href)?\s*=[^=]|location\.(assign|replace)\(|history\.(back|go)\(";
    Regex::new(pattern).expect("a valid pattern")
});
/// A longer script is a client's own helper, or an argument.
const LONGEST_SCRIPT: usize = 4096;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Step {
    /// It goes to another page.
    Leaves,
    /// A click or Enter, which may do so.
    Presses,
    /// The same right after typing, which is the agent's own way through a form.
    Submits,
}

/// Follows one connection's commands.
#[derive(Default)]
pub struct Steps {
    /// Since the last step.
    has_typed: bool,
}

impl Steps {
    pub fn next(&mut self, method: &str, params: &str) -> Option<Step> {
        let has = |words: &[&str]| words.iter().any(|word| params.contains(word));
        let press = if self.has_typed { Step::Submits } else { Step::Presses };
        let step = match class(method) {
            Class::Navigation => Step::Leaves,
            Class::Script if params.len() > LONGEST_SCRIPT => return None,
            Class::Script if NAVIGATES.is_match(params) => Step::Leaves,
            Class::Script if has(&[".click()", ".submit()", ".requestSubmit("]) => press,
            Class::Input if has(&["mousePressed", "touchStart"]) => press,
            Class::Input if has(&["Enter"]) && has(&["keyDown", "rawKeyDown"]) => press,
            Class::Input => {
                self.has_typed |= has(&["\"text\""]) && !has(&["Enter"]);
                return None;
            }
            _ => return None,
        };
        self.has_typed = false;
        Some(step)
    }
}
