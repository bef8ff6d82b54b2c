//! One secret, and how likely it is to appear by chance, which decides how far it is hunted.

use std::{sync::Arc, time::Instant};

use super::fold::{self, is_separator};
use crate::{
    cdp::{ContextId, TargetId},
    handoff::field::FieldKind,
};

/// A shorter code is too often a price, a count or a house number.
pub const TELLING_DIGITS: usize = 6;

/// Where a secret was typed.
#[derive(Debug, Clone, PartialEq)]
pub struct Home {
    /// The `loaderId` of its document, or any unique name where the page would not say.
    pub document: String,
    pub tab: TargetId,
    /// The tab, or the cross-site frame.
    pub target: TargetId,
    pub origin: String,
    pub context: ContextId,
    /// Names a browser that a service started for one connection, by its default context. Its
    /// secrets are not applied to other such browsers, where a match could only be by chance.
    pub private_browser: Option<ContextId>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Strength {
    /// No other text is the same by chance.
    Strong,
    /// A number or a short mix of signs, which another page may have too.
    Code,
    /// A word, a name or an address, which the very next page may have.
    Word,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Life {
    /// A value that a field passed through. It lasts as long as the takeover.
    Draft,
    /// It is in its field.
    Held,
    /// The site may have it. A one-time code has an end.
    Sent { until: Option<Instant> },
}

pub struct Secret {
    /// Trimmed.
    pub text: String,
    pub strength: Strength,
    pub life: Life,
    pub home: Arc<Home>,
    pub field: String,
    /// What each of its split boxes held. Empty for a plain field.
    pub boxes: Vec<String>,
}

impl Secret {
    /// Whether it is still itself with other separators and capitals. "Summer 2024" is not the
    /// password `Summer2024`, but `4242 4242` is the card.
    pub fn is_regrouped(&self) -> bool {
        let signs = || self.text.chars().filter(|c| !is_separator(*c));
        let changes =
            signs().zip(signs().skip(1)).filter(|(a, b)| a.is_numeric() != b.is_numeric());
        !self.boxes.is_empty()
            || signs().nth(15).is_some()
            || (signs().all(char::is_numeric) && signs().nth(5).is_some())
            || changes.count() >= 2
    }

    pub fn is_long_code(&self) -> bool {
        self.strength == Strength::Code && self.text.len() >= TELLING_DIGITS
    }

    pub fn is_words(&self) -> bool {
        self.strength == Strength::Word || (self.text.len() < 32 && is_words(&self.text))
    }

    /// As `jsmith42` and `alice.johnson` do, which are typed into the wrong box now and then.
    pub fn looks_like_user_name(&self) -> bool {
        let name = self.text.trim_end_matches(|c: char| c.is_ascii_digit());
        let is_plain = |byte: u8| byte.is_ascii_lowercase() || b"._-".contains(&byte);
        !name.is_empty() && self.text.len() <= 20 && name.bytes().all(is_plain)
    }
}

pub fn strength(kind: FieldKind, text: &str) -> Strength {
    if text.len() > 256 {
        return Strength::Strong;
    }
    let folded = fold::fold(text.as_bytes()).0;
    // An ideograph or a syllable says as much as two letters.
    let weight = |text: &str| text.chars().map(|c| 1 + usize::from(c >= '\u{2e80}')).sum::<usize>();
    let strong_if = |strong, otherwise| if strong { Strength::Strong } else { otherwise };
    if folded.chars().all(char::is_numeric) {
        let digits = folded.chars().count();
        let is_varied = ('0'..='9').filter(|digit| folded.contains(*digit)).count() >= 4;
        let is_identity = digits >= 9 && is_varied && kind != FieldKind::Code;
        return strong_if(digits >= 12 || is_identity, Strength::Code);
    }
    if is_address(text) {
        return Strength::Word;
    }
    // "Welcome!" and "password1" are as common as the words themselves.
    let stem = text.strip_suffix(|c: char| !c.is_alphabetic());
    let stem = stem.filter(|stem| !stem.contains(is_separator)).unwrap_or(text);
    if is_words(stem) {
        let enough = match (kind, stem.contains(is_separator)) {
            (FieldKind::Answer, _) => 20,
            (_, true) => 12,
            (_, false) => 14,
        };
        let is_code = kind == FieldKind::Code || text.ends_with(char::is_numeric);
        let weak = if is_code { Strength::Code } else { Strength::Word };
        return strong_if(weight(&folded) >= enough || is_gibberish(&folded), weak);
    }
    strong_if(weight(text.trim_matches(is_separator)) >= 8, Strength::Code)
}

/// Letters only, with capitals where writing has them.
fn is_words(text: &str) -> bool {
    text.split(|c| is_separator(c) || c == '\'').all(|word| {
        let rest = || word.chars().skip(1);
        word.chars().all(char::is_alphabetic)
            && (!rest().any(char::is_uppercase) || !word.chars().any(char::is_lowercase))
    })
}

fn is_gibberish(folded: &str) -> bool {
    let is_consonant = |byte: &u8| byte.is_ascii_lowercase() && !b"aeiouy".contains(byte);
    folded.len() >= 10 && folded.as_bytes().windows(5).any(|run| run.iter().all(is_consonant))
}

/// An email address, or that of a site.
fn is_address(text: &str) -> bool {
    let is_plain = |part: &str| {
        !part.is_empty() && part.chars().all(|c| c.is_alphanumeric() || "._-+".contains(c))
    };
    let is_host = |host: &str| {
        let ending = host.rsplit_once('.').map_or("", |(_, ending)| ending);
        is_plain(host) && ending.len() >= 2 && ending.chars().all(char::is_alphabetic)
    };
    match (text.split_once('@'), text.split_once("://")) {
        (Some((user, host)), _) => is_plain(user) && is_host(host),
        (None, Some((_, host))) => is_host(host.trim_end_matches('/')),
        (None, None) => text.starts_with("www.") && is_host(text),
    }
}
