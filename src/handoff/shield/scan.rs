//! Replaces secrets in a JSON text's strings and a page's numbers, and leaves the rest as it was.
//!
//! A string's key says whether it can hold page text. Ids, protocol words and binary data cannot.

use base64::{Engine, prelude::BASE64_STANDARD};
use memchr::memmem;
use regex::bytes::Regex;

use super::{
    REDACTED,
    find::{Rules, SecretMatch, find, is_base64, string_end},
};
use crate::cdp;

/// Base64 this long is data wherever it stands.
const BLOB: usize = 256;
/// How much of the text before a secret is kept, to recognise the place again.
const LEAD: usize = 32;
const MAX_REMOVED: usize = 1024;

/// One replaced secret, as it was spelt.
pub struct Removed {
    /// The key of the string that held it.
    pub key: String,
    pub lead: Vec<u8>,
    pub value: Vec<u8>,
    /// It was a number in JSON, so its marker was put in quotes.
    pub bare: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Holds {
    Protocol,
    Text,
    Typed,
    /// Binary data when it is base64, and otherwise text.
    Data,
    Body,
    /// A whole message of a non-flat session.
    Message,
}

fn holds(key: &str) -> Holds {
    match key {
        "id"
        | "identifier"
        | "stream"
        | "method"
        | "name"
        | "type"
        | "subtype"
        | "className"
        | "resourceType"
        | "mimeType"
        | "nodeName"
        | "localName"
        | "webSocketDebuggerUrl"
        | "devtoolsFrontendUrl" => Holds::Protocol,
        _ if key.ends_with("Id") || key.ends_with("Ids") => Holds::Protocol,
        "value" | "nodeValue" | "characterData" | "attributes" | "description" | "text"
        | "title" | "postData" | "payload" | "url" | "urlFragment" | "documentURL" | "baseURL"
        | "headersText" | "requestHeadersText" | "strings" | "outerHTML" => Holds::Typed,
        "data" | "body" | "payloadData" => Holds::Data,
        "bytes" => Holds::Body,
        _ => Holds::Text,
    }
}

/// Below these keys the page chooses the keys too.
fn is_free_form(key: &str) -> bool {
    matches!(key, "value" | "headers" | "requestHeaders")
}

pub fn scrub(json: &str, rules: &Rules) -> Option<(String, Vec<Removed>)> {
    let mut scan = Scan { rules, removed: Vec::new(), encoded: false, is_request: false };
    scan.json(json, true).map(|clean| (clean, scan.removed))
}

struct Scan<'a> {
    rules: &'a Rules<'a>,
    removed: Vec<Removed>,
    /// The message says that its data is base64.
    encoded: bool,
    is_request: bool,
}

impl Scan<'_> {
    fn may_hold_secret(&self, text: &[u8]) -> bool {
        let Rules { whole, partial, tiny } = self.rules;
        whole.iter().chain(partial).chain(tiny).any(|regex| regex.is_match(text))
    }

    fn json(&mut self, json: &str, outermost: bool) -> Option<String> {
        let bytes = json.as_bytes();
        let has = |text: &str| memmem::find(bytes, text.as_bytes()).is_some();
        if !self.may_hold_secret(bytes) && !has("postData") {
            return None;
        }
        self.encoded = has(r#""base64Encoded":true"#) || has(r#""opcode":2"#);
        self.is_request = has(r#""requestId":"#);
        let wraps = outermost && has(r#""Target.receivedMessageFromTarget""#);
        let (mut clean, mut copied, mut at) = (String::new(), 0, 0);
        // For each open bracket, the key that it stands under.
        let (mut keys, mut key) = (Vec::new(), "");
        let mut free_from = None;
        while let Some(byte) = bytes.get(at) {
            match byte {
                b'{' | b'[' => {
                    free_from = free_from.or(is_free_form(key).then_some(keys.len()));
                    keys.push(key);
                }
                b'}' | b']' => {
                    key = keys.pop().unwrap_or_default();
                    free_from = free_from.filter(|depth| *depth < keys.len());
                }
                b'"' => {
                    let token = at..string_end(bytes, at)?;
                    let is_key = json[token.end..].trim_start().starts_with(':');
                    let holds = match (free_from, is_key) {
                        (Some(_), true) => Holds::Text,
                        (Some(_), false) => Holds::Typed,
                        (None, true) => Holds::Protocol,
                        (None, false) if wraps && key == "message" => Holds::Message,
                        (None, false) if self.encoded && key == "postData" => Holds::Body,
                        (None, false) => holds(key),
                    };
                    if let Some(text) = self.string(&json[token.clone()], key, holds) {
                        clean.push_str(&json[copied..at]);
                        clean.push_str(&serde_json::Value::String(text).to_string());
                        copied = token.end;
                    }
                    if is_key {
                        key = &json[at + 1..token.end - 1];
                    }
                    at = token.end - 1;
                }
                b'-' | b'0'..=b'9' if free_from.is_some() || is_free_form(key) => {
                    let is_numeral = |byte: &&u8| b"0123456789+-.eE".contains(byte);
                    let end = at + bytes[at..].iter().take_while(is_numeral).count();
                    if !find(&bytes[at..end], self.rules, false, false).is_empty() {
                        clean.push_str(&format!("{}\"{REDACTED}\"", &json[copied..at]));
                        copied = end;
                    }
                    at = end - 1;
                }
                _ => {}
            }
            at += 1;
        }
        (copied > 0).then(|| clean + &json[copied..])
    }

    fn string(&mut self, token: &str, key: &str, holds: Holds) -> Option<String> {
        let is_opaque = matches!(holds, Holds::Body | Holds::Message);
        if holds == Holds::Protocol || !(is_opaque || self.may_hold_secret(token.as_bytes())) {
            return None;
        }
        let text: String = cdp::decode(token).ok()?;
        let is_base64 =
            || text.len().is_multiple_of(4) && text.trim_end_matches('=').bytes().all(is_base64);
        let clean = match holds {
            Holds::Message => return self.json(&text, false),
            Holds::Body => {
                let body = BASE64_STANDARD.decode(&text).ok()?;
                return Some(BASE64_STANDARD.encode(self.replace(&body, key, true)?));
            }
            _ if (text.len() >= BLOB || (holds == Holds::Data && self.encoded)) && is_base64() => {
                let is_the_secret = |regex: &&Regex| {
                    regex.find(text.as_bytes()).is_some_and(|found| found.start() == 0)
                };
                let whole = !self.encoded && self.rules.whole.iter().any(is_the_secret);
                whole.then(|| self.replace(text.as_bytes(), key, false)).flatten()
            }
            _ => self.replace(text.as_bytes(), key, holds != Holds::Text),
        };
        String::from_utf8(clean?).ok()
    }

    fn replace(&mut self, text: &[u8], key: &str, typed: bool) -> Option<Vec<u8>> {
        let (mut clean, mut copied) = (Vec::new(), 0);
        for SecretMatch { at, bare } in find(text, self.rules, typed, self.is_request) {
            let quote = if bare { &b"\""[..] } else { b"" };
            clean.extend([&text[copied..at.start], quote].concat());
            if self.removed.len() < MAX_REMOVED {
                let lead = clean[clean.len().saturating_sub(LEAD)..].to_vec();
                self.removed.push(Removed {
                    key: key.into(),
                    lead,
                    value: text[at.clone()].to_vec(),
                    bare,
                });
            }
            clean.extend([REDACTED.as_bytes(), quote].concat());
            copied = at.end;
        }
        (copied > 0).then(|| [&clean, &text[copied..]].concat())
    }
}
