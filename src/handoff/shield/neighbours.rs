//! Tells a weak secret from text that only matches it, by what stands beside it.

use std::{ops::Range, sync::LazyLock};

use regex::bytes::Regex;
use serde::Deserialize;

use super::fold::fold;

/// How many bytes on each side are read.
const NEAR: usize = 20;
/// The most bytes that a character takes when it is escaped.
const LONGEST_ESCAPE: usize = 12;

static NAMES_SECRET: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r"(?i-u)passw|otp|secret|\b(?:pass|pwd?|pin|cv[cv]2?|csc|code|answer|entered|typed)\b",
    )
    .expect("a valid pattern")
});

/// Text that has a secret in it by chance, as "123 Main Street" has the CVC `123`. It was on the page
/// before the secret was typed, or it was typed into another field.
#[derive(Clone, PartialEq, Deserialize)]
pub struct Phrase {
    before: String,
    pub(super) secret: String,
    after: String,
}

impl Phrase {
    pub(super) fn surrounds(&self, text: &[u8], at: &Range<usize>) -> bool {
        let folded = |text: &[u8]| fold(text).0;
        let room = |part: &str| (part.chars().count() + 1) * LONGEST_ESCAPE;
        folded(before(text, at, room(&self.before))).ends_with(&folded(self.before.as_bytes()))
            && folded(after(text, at, room(&self.after)))
                .starts_with(&folded(self.after.as_bytes()))
    }
}

/// Whether this is a field's value in markup or in an outline of the page, or follows a word such
/// as "password".
pub fn is_labelled(text: &[u8], at: &Range<usize>) -> bool {
    let (before, after) = (before(text, at, NEAR), &text[at.end..]);
    (before.ends_with(b" value=\"") && after.starts_with(b"\""))
        || (before.ends_with(b"\": ") && matches!(after, [] | [b'\n', ..]))
        || NAMES_SECRET.is_match(before)
}

/// Whether the stored value that follows this JSON is under a name such as "password".
pub fn names_secret(json: &[u8]) -> bool {
    /// Playwright puts half of this between a name and its value.
    const ENTRY: usize = 48;
    NAMES_SECRET.is_match(&json[json.len().saturating_sub(ENTRY)..])
}

/// Whether a short number reads as a price, a count or a house number.
pub fn is_quantity(text: &[u8], at: &Range<usize>) -> bool {
    let (before, after) = (before(text, at, NEAR), after(text, at, NEAR));
    let has_sign = ["$", "€", "£", "¥", "₹", "#", "©", "%"].iter().any(|sign| {
        before.trim_ascii_end().ends_with(sign.as_bytes())
            || after.trim_ascii_start().starts_with(sign.as_bytes())
    });
    let has_noun = matches!(after, [b' ', letter, ..] if letter.is_ascii_alphabetic());
    (has_sign || has_noun) && !NAMES_SECRET.is_match(after)
}

fn before<'a>(text: &'a [u8], at: &Range<usize>, bytes: usize) -> &'a [u8] {
    &text[at.start.saturating_sub(bytes)..at.start]
}

fn after<'a>(text: &'a [u8], at: &Range<usize>, bytes: usize) -> &'a [u8] {
    &text[at.end..text.len().min(at.end + bytes)]
}
