//! Finds the one-time code in a text message or an email. No I/O.
//!
//! A wrong code can lock an account, so a message that leaves any doubt has no code. Time and
//! memory are linear in the text, and no error repeats any of it.

mod bound;
mod candidates;
mod choice;
mod plain;
mod request;
#[cfg(test)]
mod tests;
mod tries;
mod words;

pub use self::{
    bound::Site,
    request::{CodeRequest, CodeTally},
    tries::{MOST_TRIES, Tries},
};
use crate::{
    handoff::{Code, Refusal},
    viewer::form::CodeField,
};

/// Of a message as it is given, which may be an email with its markup.
pub const MAX_MESSAGE_BYTES: usize = 256 << 10;
/// Of the words in it.
const MAX_TEXT_BYTES: usize = 32 << 10;

/// What is known of the field that a code is for.
#[derive(Debug, Clone, Copy, Default)]
pub struct Wanted<'a> {
    pub origin: Option<&'a str>,
    pub length: Option<usize>,
    pub max_length: Option<usize>,
    pub digits_only: bool,
}

impl<'a> From<&'a CodeField> for Wanted<'a> {
    fn from(field: &'a CodeField) -> Self {
        let CodeField { length, max_length, digits_only, .. } = *field;
        Self { origin: Some(&field.origin), length, max_length, digits_only }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum NoCode {
    #[error("the text holds no code")]
    Absent,
    #[error("the text holds several codes; send only the right one")]
    Several,
    #[error("the code in the text does not fit the field")]
    Unfit,
    #[error("the text says that its code is for another site")]
    OtherSite,
    #[error("the text is too long; a message is at most 256 KiB, and its words 32 KiB")]
    TooLong,
}

impl From<NoCode> for Refusal {
    fn from(cause: NoCode) -> Self {
        let code = if cause == NoCode::TooLong { Code::TooLarge } else { Code::NoCode };
        code.because(cause.to_string())
    }
}

/// The only site that a message is for, if it says.
pub fn site_of(message: &str) -> Option<Site> {
    bound::read(&text_of(message).ok()?).map(|(_, site)| site)
}

/// The code, as it is to be typed.
pub fn find(message: &str, wanted: Wanted) -> Result<String, NoCode> {
    let text = text_of(message)?;
    match bound::read(&text) {
        Some((_, site)) if wanted.origin.is_some_and(|origin| !site.has(origin)) => {
            Err(NoCode::OtherSite)
        }
        Some((code, _)) => wanted.spelling(code).ok_or(NoCode::Unfit),
        None => choice::choose(&text, wanted),
    }
}

fn text_of(message: &str) -> Result<String, NoCode> {
    let text = (message.len() <= MAX_MESSAGE_BYTES).then(|| plain::text_of(message));
    text.filter(|text| text.len() <= MAX_TEXT_BYTES).ok_or(NoCode::TooLong)
}

impl Wanted<'_> {
    /// A code as the field takes it, if it does. Digits are grouped only to be read, but the
    /// hyphens between letters may belong to the code.
    fn spelling(&self, written: &str) -> Option<String> {
        let joined = written.replace([' ', '-'], "");
        let is_number = joined.bytes().all(|byte| byte.is_ascii_digit());
        let fits = |code: &String| {
            self.length.is_none_or(|length| code.len() == length)
                && self.max_length.is_none_or(|most| code.len() <= most)
        };
        match (is_number, self.digits_only) {
            (true, _) => Some(joined).filter(fits),
            (false, true) => None,
            (false, false) => [written.replace(' ', ""), joined].into_iter().find(fits),
        }
    }
}
