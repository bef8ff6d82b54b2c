//! Passwords that are known only by the name under which a site has stored them. The shield has not
//! seen one that the agent typed, or that was typed before the takeover.

use std::{ops::Range, sync::LazyLock};

use regex::Regex;

const NAME: &str = r"(?i:password|passwd|passphrase|pwd)";

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

/// Such as `password` or `auth.savedPwd`, but not `passwordResetToken`.
pub fn names_a_password(name: &str) -> bool {
    static ENDS_SO: LazyLock<Regex> = LazyLock::new(|| pattern(&format!("{NAME}$")));
    ENDS_SO.is_match(name)
}

/// Where the values of such members lie in JSON.
pub fn passwords_in_json(text: &str) -> Vec<Range<usize>> {
    static MEMBER: LazyLock<Regex> =
        LazyLock::new(|| pattern(&format!(r#"{NAME}"\s*:\s*"((?:[^"\\]|\\.)+)""#)));
    MEMBER.captures_iter(text).filter_map(|member| Some(member.get(1)?.range())).collect()
}
