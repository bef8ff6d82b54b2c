//! Names forms, and remembers what has been sent, so that a repeated answer submits nothing.
//!
//! A form's id is `<name>-<round>`. The name stands for its elements, document and origin. The round
//! rises each time that anything is sent, so sending the same values on purpose takes a new id.

use std::{
    collections::VecDeque,
    hash::{BuildHasher, Hash, RandomState},
};

use super::{FormAnswer, FormReply, FormResult};
use crate::handoff::{Code, Refusal};

const MOST_KEPT: usize = 256;

#[derive(Default)]
pub struct Ledger {
    /// Its random key keeps a digest from telling of a password.
    hasher: RandomState,
    round: u32,
    sent: VecDeque<Sent>,
}

struct Sent {
    digest: u64,
    was_choice: bool,
    reply: FormReply,
}

impl Ledger {
    pub fn form_id(&self, identity: impl Hash) -> String {
        format!("{:016x}-{}", self.hasher.hash_one(identity), self.round)
    }

    /// What this very answer was told before.
    pub fn earlier_reply(&self, answer: &FormAnswer) -> Option<FormReply> {
        let digest = self.hasher.hash_one(answer);
        self.sent.iter().find(|sent| sent.digest == digest).map(|sent| sent.reply.clone())
    }

    /// Whether an answer is for the form that is there now. One for an earlier round is, as long as
    /// the page is known not to have taken the last.
    pub fn admit(&self, answer: &FormAnswer, present_id: &str) -> Result<(), Refusal> {
        let name = |id: &str| id.split_once('-').map(|(name, _)| name.to_owned());
        if name(&answer.form_id) != name(present_id) {
            return Err(page_changed());
        }
        let is_open = |last: &Sent| last.was_choice || last.reply.result == FormResult::Refused;
        if answer.form_id == present_id || self.sent.back().is_some_and(is_open) {
            return Ok(());
        }
        Err(Code::PageChanged.because("that form has been sent already; read the form again"))
    }

    /// Call before the first key. Until [`Self::settle`], the answer counts as sent to no known end.
    pub fn begin(&mut self, answer: &FormAnswer) {
        if self.sent.len() == MOST_KEPT {
            self.sent.pop_front();
        }
        let (digest, was_choice) = (self.hasher.hash_one(answer), answer.choice.is_some());
        self.sent.push_back(Sent { digest, was_choice, reply: FormReply::UNKNOWN });
        self.round += 1;
    }

    pub fn settle(&mut self, reply: &FormReply) {
        if let Some(last) = self.sent.back_mut() {
            last.reply = reply.clone();
        }
    }

    /// Nothing was submitted after all.
    pub fn withdraw(&mut self) {
        self.sent.pop_back();
        self.round -= 1;
    }
}

pub fn page_changed() -> Refusal {
    Code::PageChanged
        .because("the page no longer shows that form, and nothing was submitted; read it again")
}

#[cfg(test)]
mod tests {
    use super::{super::FormValue, *};

    fn answer(form_id: &str, code: &str) -> FormAnswer {
        let values = [("code".into(), FormValue::Text(code.into()))].into();
        FormAnswer { form_id: form_id.into(), values, choice: None }
    }

    #[test]
    fn other_values_for_a_sent_form_are_taken_only_after_a_refusal() {
        let mut ledger = Ledger::default();
        let first = ledger.form_id("form");
        ledger.begin(&answer(&first, "1"));
        let present = ledger.form_id("form");
        assert_eq!(ledger.earlier_reply(&answer(&first, "1")), Some(FormReply::UNKNOWN));
        assert_eq!(ledger.earlier_reply(&answer(&present, "1")), None);
        assert!(ledger.admit(&answer(&first, "2"), &present).is_err());
        ledger.settle(&FormReply { result: FormResult::Refused, message: None });
        assert!(ledger.admit(&answer(&first, "2"), &present).is_ok());
        assert!(ledger.admit(&answer(&first, "2"), &ledger.form_id("another")).is_err());
    }
}
