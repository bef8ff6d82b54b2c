//! Seals the receipts that the hub leaves with a sidecar. A receipt names a chat message, so a
//! forged one would have the hub rewrite the message of another pod's handoff.

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use ring::hmac;
use serde_json::json;

use crate::handoff::HandoffId;

pub struct ReceiptKey(hmac::Key);

/// What a receipt is good for: a pod, one of its handoffs, and a channel.
pub type Subject<'a> = (&'a str, &'a HandoffId, &'a str);

impl ReceiptKey {
    /// Every replica must have the same `secret`.
    pub fn new(secret: &[u8]) -> Self {
        Self(hmac::Key::new(hmac::HMAC_SHA256, secret))
    }

    /// A secret for another purpose, which every replica has too.
    pub fn derive(&self, purpose: &str) -> Vec<u8> {
        hmac::sign(&self.0, purpose.as_bytes()).as_ref().into()
    }

    pub fn close(&self, subject: Subject, receipt: &str) -> String {
        let tag = hmac::sign(&self.0, json!([subject, receipt]).to_string().as_bytes());
        format!("{}.{receipt}", BASE64_URL_SAFE_NO_PAD.encode(tag))
    }

    pub fn open(&self, subject: Subject, sealed: &str) -> Option<String> {
        let (tag, receipt) = sealed.split_once('.')?;
        let tag = BASE64_URL_SAFE_NO_PAD.decode(tag).ok()?;
        hmac::verify(&self.0, json!([subject, receipt]).to_string().as_bytes(), &tag).ok()?;
        Some(receipt.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_receipt_opens_only_unchanged_and_for_its_own_subject() {
        let (seal, id, other) =
            (ReceiptKey::new(b"key"), HandoffId("a".into()), HandoffId("b".into()));
        let sealed = seal.close(("pod", &id, "slack"), "17.5");
        assert_eq!(seal.open(("pod", &id, "slack"), &sealed).unwrap(), "17.5");
        assert_eq!(seal.open(("pod", &id, "slack"), &sealed.replace("17.5", "16.5")), None);
        for subject in [("thief", &id, "slack"), ("pod", &other, "slack"), ("pod", &id, "ntfy")] {
            assert_eq!(seal.open(subject, &sealed), None);
        }
    }
}
