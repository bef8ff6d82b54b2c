//! The page's requests while a form is sent. They tell whether it has sent itself, and whether its
//! answer is still to come.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

/// A request that begins this soon after the form was sent may be the form's.
const CONSEQUENCE: Duration = Duration::from_secs(1);
/// A later one may bring the next step, or be a long poll.
const PATIENCE: Duration = Duration::from_millis(1500);
const MOST_OPEN: usize = 256;

/// Not `Debug`, as it holds a code.
#[derive(Default)]
pub struct Traffic {
    code: Option<String>,
    /// When each began, and whether it is for a document.
    open: HashMap<String, (Instant, bool)>,
    /// Some request has begun since [`Self::expect`].
    pub has_asked: bool,
    /// One of those carried the code.
    pub has_sent_code: bool,
}

impl Traffic {
    /// Forgets what went before. Call just before a code's last key.
    pub fn expect(&mut self, code: Option<&str>) {
        *self = Self { code: code.map(str::to_lowercase), ..Self::default() };
    }

    pub fn began(&mut self, id: String, is_document: bool, now: Instant) {
        self.has_asked = true;
        if self.open.len() < MOST_OPEN {
            self.open.insert(id, (now, is_document));
        }
    }

    /// An address, a body or a WebSocket's message. Split boxes may go as `a=4&b=8` or `["4","8"]`.
    pub fn sent(&mut self, text: &str) {
        let Some(code) = &self.code else { return };
        let text = text.to_lowercase();
        let is_value = |part: &&str| part.chars().count() == 1;
        let values = text.split('&').map(|pair| pair.rsplit('=').next().unwrap_or(pair));
        let boxes: String = values.flat_map(|value| value.split('"')).filter(is_value).collect();
        self.has_sent_code |= text.contains(code) || boxes.replace([',', ':'], "").contains(code);
    }

    pub fn ended(&mut self, id: &str) {
        self.open.remove(id);
    }

    /// The requests of a document that has gone are never heard of again.
    pub fn navigated(&mut self) {
        self.open.clear();
    }

    pub fn is_navigating(&self) -> bool {
        self.open.values().any(|(_, is_document)| *is_document)
    }

    /// Whether the page may be waiting to hear what became of a form that went at `sent`.
    pub fn is_waiting(&self, sent: Instant, now: Instant) -> bool {
        let is_awaited =
            |(began, _): &(Instant, bool)| *began < sent + CONSEQUENCE || now < *began + PATIENCE;
        self.is_navigating() || self.open.values().any(is_awaited)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_code_is_known_however_its_boxes_are_sent() {
        for (text, is_sent) in [
            ("code=48A2&next=1", true),
            ("d1=4&d2=8&d3=a&d4=2", true),
            (r#"{"digits":["4","8","A","2"]}"#, true),
            (r#"{"event":"keyup","length":4}"#, false),
        ] {
            let mut traffic = Traffic::default();
            traffic.expect(Some("48A2"));
            traffic.sent(text);
            assert_eq!(traffic.has_sent_code, is_sent, "{text}");
        }
    }
}
