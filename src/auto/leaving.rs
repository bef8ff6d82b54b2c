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
    /// A click or Enter. It may leave, or be the agent's own way through a form.
    Presses,
}

pub fn step(method: &str, params: &str) -> Option<Step> {
    let has = |words: &[&str]| words.iter().any(|word| params.contains(word));
    match class(method) {
        Class::Navigation => Some(Step::Leaves),
        Class::Script if params.len() > LONGEST_SCRIPT => None,
        Class::Script if NAVIGATES.is_match(params) => Some(Step::Leaves),
        Class::Script if has(&[".click()", ".submit()", ".requestSubmit("]) => Some(Step::Presses),
        Class::Input if has(&["mousePressed", "touchStart"]) => Some(Step::Presses),
        Class::Input if has(&["Enter"]) && !has(&["keyUp"]) => Some(Step::Presses),
        _ => None,
    }
}
