//! The codes that one takeover has been given: none is typed twice, and only a few may fail.

use super::find;
use crate::{
    handoff::{Code, Refusal},
    viewer::form::{CodeField, FormReply, FormResult},
};

/// Sites commonly lock an account at five, and a person may still want to try.
const MOST_FAILURES: usize = 3;
/// For a page that asks for one code after another.
pub const MOST_TRIES: usize = 10;

/// It holds codes, so it cannot be printed.
#[derive(Default)]
pub struct Tries {
    made: Vec<(String, FormReply)>,
    /// The last field that got one. Once a code has passed, the page has none.
    field: CodeField,
}

impl Tries {
    /// What came of this text's code, if that has been typed already.
    pub fn earlier(&self, text: &str) -> Option<FormReply> {
        if self.made.is_empty() {
            return None;
        }
        self.reply_to(&find(text, (&self.field).into()).ok()?)
    }

    pub fn reply_to(&self, code: &str) -> Option<FormReply> {
        self.made.iter().find(|(typed, _)| typed == code).map(|(_, reply)| reply.clone())
    }

    pub fn check_room(&self) -> Result<(), Refusal> {
        let has_failed = |(_, reply): &&(_, FormReply)| {
            matches!(reply.result, FormResult::Refused | FormResult::Unknown)
        };
        if self.made.iter().filter(has_failed).count() < MOST_FAILURES
            && self.made.len() < MOST_TRIES
        {
            return Ok(());
        }
        Err(Code::TooManyTries
            .because("too many codes have failed, and more could lock the account; use the viewer"))
    }

    pub fn add(&mut self, code: String, field: CodeField, reply: FormReply) {
        self.made.push((code, reply));
        self.field = field;
    }
}
