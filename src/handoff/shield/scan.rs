//! Replaces secrets inside the strings of a JSON text, and leaves every other byte as it was.
//!
//! A string's key says whether it can hold page text. Ids, protocol words and binary data cannot.

use std::ops::Range;

use base64::{Engine, prelude::BASE64_STANDARD};
use memchr::{memchr2, memmem};
use regex::bytes::Regex;

use super::REDACTED;
use crate::cdp;

/// Base64 this long is data wherever it stands.
const BLOB: usize = 256;
const TARGET_ID: usize = 32;
/// How much of the text before a secret is kept, to recognise the place again.
const LEAD: usize = 32;
const MAX_REMOVED: usize = 1024;

#[derive(Default)]
pub struct Rules<'a> {
    /// Replaced in any string that can hold page text.
    pub whole: Vec<&'a Regex>,
    /// Replaced only where pages put what is typed.
    pub partial: Vec<&'a Regex>,
    /// The same, and only where it stands alone.
    pub tiny: Vec<&'a Regex>,
}

/// One replaced secret, as it was spelt.
pub struct Removed {
    /// The key of the string that held it.
    pub key: String,
    pub lead: Vec<u8>,
    pub value: Vec<u8>,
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

    /// Where a part of a secret may begin. Clients keep the page's address, in which one may stand
    /// by chance, so the host never counts and the path only in a request.
    fn typed_from(&self, text: &[u8]) -> usize {
        let Some(rest) = text.strip_prefix(b"http://").or(text.strip_prefix(b"https://")) else {
            return 0;
        };
        let end = |byte: &u8| matches!(byte, b'?' | b'#') || (self.is_request && *byte == b'/');
        text.len() - rest.len() + rest.iter().position(end).unwrap_or(rest.len())
    }

    fn replace(&mut self, text: &[u8], key: &str, typed: bool) -> Option<Vec<u8>> {
        let find = |rules: &[&Regex]| -> Vec<Range<usize>> {
            rules
                .iter()
                .flat_map(|regex| regex.find_iter(text))
                .map(|found| found.range())
                .collect()
        };
        let mut found = find(&self.rules.whole);
        if typed {
            let from = self.typed_from(text);
            let alone = find(&self.rules.tiny).into_iter().filter(|at| stands_alone(text, at));
            let parts = find(&self.rules.partial).into_iter().chain(alone);
            found.extend(parts.filter(|at| at.start >= from));
        }
        let data = inline_data(text);
        let in_data = |at: &Range<usize>| {
            data.get(data.partition_point(|run| run.end <= at.start))
                .is_some_and(|run| run.start <= at.start)
        };
        found.retain(|at| !in_data(at) && !is_inside_id(text, at));
        found.sort_by_key(|at| (at.start, std::cmp::Reverse(at.end)));
        found.dedup_by(|next, kept| {
            let overlaps = next.start < kept.end;
            kept.end = if overlaps { kept.end.max(next.end) } else { kept.end };
            overlaps
        });
        let (mut clean, mut copied) = (Vec::new(), 0);
        for at in found {
            clean.extend_from_slice(&text[copied..at.start]);
            if self.removed.len() < MAX_REMOVED {
                let lead = clean[clean.len().saturating_sub(LEAD)..].to_vec();
                self.removed.push(Removed {
                    key: key.into(),
                    lead,
                    value: text[at.clone()].to_vec(),
                });
            }
            clean.extend_from_slice(REDACTED.as_bytes());
            copied = at.end;
        }
        (copied > 0).then(|| [&clean, &text[copied..]].concat())
    }
}

/// The index after the string that opens at `start`.
fn string_end(json: &[u8], start: usize) -> Option<usize> {
    let mut at = start + 1;
    loop {
        at += memchr2(b'"', b'\\', json.get(at..)?)?;
        if json[at] == b'"' {
            return Some(at + 1);
        }
        at += 2;
    }
}

fn is_base64(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'+' || byte == b'/'
}

/// The payloads of `data:` addresses, in order.
fn inline_data(text: &[u8]) -> Vec<Range<usize>> {
    const MARK: &[u8] = b";base64,";
    let payload = |mark: usize| {
        let start = mark + MARK.len();
        start..start + text[start..].iter().take_while(|byte| is_base64(**byte)).count()
    };
    memmem::find_iter(text, MARK).map(payload).collect()
}

/// Target, frame and loader ids also appear in addresses and in string tables.
fn is_inside_id(text: &[u8], at: &Range<usize>) -> bool {
    let is_hex = |byte: &&u8| matches!(byte, b'0'..=b'9' | b'A'..=b'F');
    let before = text[..at.start].iter().rev().take(TARGET_ID).take_while(is_hex).count();
    let run = before + text[at.start..].iter().take(TARGET_ID + 1).take_while(is_hex).count();
    run == TARGET_ID && at.len() < run && before + at.len() <= run
}

fn stands_alone(text: &[u8], at: &Range<usize>) -> bool {
    let (before, after) = (text[..at.start].last(), text.get(at.end));
    let quoted = matches!((before, after), (Some(b'"'), Some(b'"' | b'\\')));
    // In JSON, such as a client's own binding calls, a bare digit is a number that must stay one.
    let in_json = matches!(text.first(), Some(b'{' | b'['));
    quoted
        || (!in_json
            && before.is_none_or(|byte| b"=:', >#?&/\n".contains(byte))
            && after.is_none_or(|byte| b"&', <;\r\n".contains(byte)))
}
