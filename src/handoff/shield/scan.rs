//! Replaces secrets in a JSON text's strings and a page's numbers, and leaves the rest as it was.
//!
//! A string's key says whether it can hold page text. Ids, protocol words and binary data cannot.

use std::sync::LazyLock;

use base64::{Engine, prelude::BASE64_STANDARD};
use memchr::memmem::{self, Finder};

use super::{
    REDACTED, boxes,
    find::{SecretMatch, Spot, find, is_base64, string_end},
    neighbours,
    view::{Reach, Source, View},
};
use crate::cdp::{self, TargetId};

/// Base64 this long is data wherever it stands.
const BLOB: usize = 256;
/// How much of the text before a secret is kept, to recognise the place again.
const LEAD: usize = 32;
const MAX_REMOVED: usize = 1024;
/// How PNG, JPEG, WebP, GIF and PDF files begin, in base64.
const PICTURES: [&str; 5] = ["iVBORw0KGg", "/9j/", "UklGR", "R0lGOD", "JVBERi0"];

static POST_DATA: LazyLock<Finder> = LazyLock::new(|| Finder::new("postData"));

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
    /// A key that the page chose.
    Key,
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

/// What is known of a message beside its text.
#[derive(Clone, Copy, Default)]
pub struct About<'a> {
    /// `None` for a reply.
    pub event: Option<&'a str>,
    pub reads: Reads,
}

/// What the command that a reply answers has read.
#[derive(Clone, Copy, Default)]
pub struct Reads {
    /// Fields' values, where the shield cannot stand in for them.
    pub fields: bool,
    /// Cookies or web storage.
    pub storage: bool,
}

pub fn is_picture(base64: &str) -> bool {
    PICTURES.iter().any(|start| base64.starts_with(start))
}

/// The test that nearly all traffic fails, so it must be quick. `json` may be a part of a message.
#[inline]
pub fn may_hold_secret(json: &str, view: &View, about: About) -> bool {
    let (bytes, index) = (json.as_bytes(), &view.shield.index);
    let mut found = Vec::new();
    index.search(bytes, &mut found);
    // A request's body comes in base64, with its own escapes inside.
    let has_body = match about.event {
        Some("Network.requestWillBeSent" | "Fetch.requestPaused" | "Fetch.authRequired") => {
            POST_DATA.find(bytes).is_some()
        }
        Some(event) => event == "Target.receivedMessageFromTarget",
        None => json.starts_with(r#"{"postData""#),
    };
    has_body
        || about.reads.storage
        || found.iter().any(|found| view.reach(&found.key.secret) > Reach::Nowhere)
        || (view.is_near_secrets() && may_hold_weak_secret(json, view, about))
}

fn may_hold_weak_secret(json: &str, view: &View, about: About) -> bool {
    let has = |text: &str| memmem::find(json.as_bytes(), text.as_bytes()).is_some();
    let has_tiny = !(view.tiny_held.is_empty()
        && view.tiny_typed.is_empty()
        && view.boxes.is_empty()
        && view.sent_boxes.is_empty()
        && view.drawn.is_empty());
    let is_console = about.event == Some("Runtime.consoleAPICalled") && !view.nodes.is_empty();
    if view.source.is_browser || has_tiny || is_console || has("Basic ") {
        return true;
    }
    let mut found = Vec::new();
    let is_request = view.weak_reach == Reach::Requests && has(r#""requestId":"#);
    let is_carried = view.carriers.iter().any(|carrier| has(&carrier.name));
    if view.weak_reach > Reach::Requests || is_request || is_carried || about.reads.fields {
        view.shield.index.search_words(json.as_bytes(), &mut found);
    }
    found.iter().any(|found| view.reach(&found.key.secret) > Reach::Nowhere)
}

pub fn scrub(json: &str, view: &View, about: About) -> Option<(String, Vec<Removed>)> {
    let mut scan = Scan {
        view,
        target_view: None,
        about,
        removed: Vec::new(),
        tells_of_nodes: json.contains(r#"NodeId":"#),
    };
    scan.json(json, true).map(|clean| (clean, scan.removed))
}

struct Scan<'a> {
    view: &'a View,
    /// In a message of the browser's own: the view of the target that it is telling of.
    target_view: Option<View>,
    about: About<'a>,
    removed: Vec<Removed>,
    /// It is a part of the DOM, a snapshot or the accessibility tree.
    tells_of_nodes: bool,
}

impl Scan<'_> {
    fn view(&self) -> &View {
        self.target_view.as_ref().unwrap_or(self.view)
    }

    fn enter_target(&mut self, id: &str) {
        let (target, known) = (TargetId::new(id), self.view.source.clone());
        let mut homes = self.view.shield.documents.iter().map(|document| &document.home);
        let home = homes.find(|home| home.target == target || home.tab == target);
        let tab = Some(home.map_or(&target, |home| &home.tab).clone());
        let source = Source { target: Some(target), tab, is_browser: false, ..known };
        self.target_view = Some(View::new(self.view.shield.clone(), source));
    }

    fn json(&mut self, json: &str, outermost: bool) -> Option<String> {
        let bytes = json.as_bytes();
        let has = |text: &str| memmem::find(bytes, text.as_bytes()).is_some();
        let encoded = has(r#""base64Encoded":true"#) || has(r#""opcode":2"#);
        let wraps = outermost && self.about.event == Some("Target.receivedMessageFromTarget");
        if wraps && let Some((_, rest)) = json.rsplit_once(r#""targetId":""#) {
            self.enter_target(rest.split('"').next().unwrap_or_default());
        }
        let has_boxes = |parts: &Vec<String>| !boxes::in_a_row(bytes, parts).is_empty();
        let spot = Spot {
            is_event: if outermost {
                self.about.event.is_some()
            } else {
                !json.starts_with(r#"{"id""#)
            },
            is_request: has(r#""requestId":"#),
            reads_fields: self.about.reads.fields
                || (!self.tells_of_nodes && self.view().boxes.iter().any(has_boxes)),
            reads_storage: self.about.reads.storage,
            tells_of_nodes: self.tells_of_nodes,
            ..Spot::default()
        };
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
                    let inside = &json[at + 1..token.end - 1];
                    let is_key = json[token.end..].trim_start().starts_with(':');
                    let holds = match (free_from, is_key) {
                        (Some(_), true) => Holds::Key,
                        (Some(_), false) => Holds::Typed,
                        (None, true) => Holds::Protocol,
                        (None, false) if wraps && key == "message" => Holds::Message,
                        (None, false) if encoded && key == "postData" => Holds::Body,
                        (None, false) if encoded && holds(key) == Holds::Data => Holds::Body,
                        (None, false) => holds(key),
                    };
                    let names_target = holds == Holds::Protocol
                        && matches!(key, "targetId" | "id")
                        && inside.len() == 32;
                    if self.view.source.is_browser && names_target && !is_key {
                        self.enter_target(inside);
                    }
                    let is_named = spot.reads_storage && neighbours::names_secret(&bytes[..at]);
                    let spot = Spot { is_named, ..spot };
                    if let Some(text) = self.string(&json[token.clone()], key, holds, spot) {
                        clean.push_str(&json[copied..at]);
                        clean.push_str(&serde_json::Value::String(text).to_string());
                        copied = token.end;
                    }
                    if is_key {
                        key = inside;
                    }
                    at = token.end - 1;
                }
                b'-' | b'0'..=b'9' if free_from.is_some() || is_free_form(key) => {
                    let is_numeral = |byte: &&u8| b"0123456789+-.eE".contains(byte);
                    let end = at + bytes[at..].iter().take_while(is_numeral).count();
                    let spot = Spot { is_number: true, typed: true, ..spot };
                    let is_whole = !bytes[at..end].contains(&b'.');
                    if is_whole && !find(&bytes[at..end], self.view(), spot).is_empty() {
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

    fn string(&mut self, token: &str, key: &str, holds: Holds, spot: Spot) -> Option<String> {
        let is_opaque = matches!(holds, Holds::Body | Holds::Message);
        let about = About { event: None, ..self.about };
        let is_near = self.view().is_near_secrets();
        if holds == Holds::Protocol
            || !(is_opaque || is_near || may_hold_secret(token, self.view(), about))
        {
            return None;
        }
        let text: String = cdp::decode(token).ok()?;
        let is_blob = text.len() >= BLOB
            && text.len().is_multiple_of(4)
            && text.trim_end_matches('=').bytes().all(is_base64);
        let spot = Spot {
            typed: !matches!(holds, Holds::Text | Holds::Key),
            is_request_body: matches!(key, "postData" | "bytes"),
            is_blob,
            ..spot
        };
        match holds {
            Holds::Message => self.json(&text, false),
            _ if is_picture(&text) && (is_blob || holds == Holds::Body) => None,
            Holds::Body => {
                let (body, spot) =
                    (BASE64_STANDARD.decode(&text).ok()?, Spot { is_blob: false, ..spot });
                Some(BASE64_STANDARD.encode(self.replace(&body, key, spot)?))
            }
            Holds::Typed if self.is_drawn_part(key, &text) => Some(REDACTED.into()),
            Holds::Typed if key == "value" && self.is_copy_of_field(&text) => Some(REDACTED.into()),
            _ => String::from_utf8(self.replace(text.as_bytes(), key, spot)?).ok(),
        }
    }

    fn is_drawn_part(&self, key: &str, text: &str) -> bool {
        self.tells_of_nodes
            && key != "attributes"
            && self.view().drawn.iter().any(|part| part == text.trim())
    }

    /// A page may have logged each value that a field passed through, which the browser tells every
    /// new session.
    fn is_copy_of_field(&self, text: &str) -> bool {
        self.about.event == Some("Runtime.consoleAPICalled")
            && self.view().holds_value_beginning(text)
    }

    fn replace(&mut self, text: &[u8], key: &str, spot: Spot) -> Option<Vec<u8>> {
        let (mut clean, mut copied) = (Vec::new(), 0);
        for SecretMatch { at, bare } in find(text, self.view(), spot) {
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
