//! Reads the outer object of a CDP message.
//!
//! The agent's messages are really parsed, because Chromium accepts any key order and escapes in
//! names. The browser's are only peeked at, because Chromium always writes one layout.

use std::{borrow::Cow, fmt::Display};

use serde::Deserialize;
use serde_json::{json, value::RawValue};

/// A command from the agent. Duplicate and unknown keys are refused, as Chromium refuses them.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Command<'a> {
    pub id: i32,
    #[serde(borrow)]
    pub method: Cow<'a, str>,
    #[serde(borrow, default)]
    params: Option<&'a RawValue>,
    #[serde(borrow, default, rename = "sessionId")]
    session: Cow<'a, str>,
}

impl<'a> Command<'a> {
    pub fn parse(text: &'a str) -> serde_json::Result<Self> {
        serde_json::from_str(text)
    }

    /// The flat session, or `""` for the root.
    pub fn session(&self) -> &str {
        &self.session
    }

    pub fn params(&self) -> &'a str {
        self.params.map_or("{}", RawValue::get)
    }

    pub fn has_params(&self) -> bool {
        self.params.is_some()
    }
}

/// A reply or an event from the browser.
#[derive(Debug, PartialEq, Eq, Clone, Copy)]
pub struct Message<'a> {
    pub kind: MessageKind<'a>,
    /// The flat session, or `""` for the root.
    pub session: &'a str,
    /// The raw `result`, `error` or `params`.
    pub body: &'a str,
}

#[derive(Debug, PartialEq, Eq, Clone, Copy)]
pub enum MessageKind<'a> {
    Result(i32),
    Error(i32),
    Event(&'a str),
    /// An error without an id, or not CDP at all.
    Other,
}

impl<'a> Message<'a> {
    /// Takes constant time for Chromium's layout. Relays that rewrite messages get a full parse.
    pub fn peek(text: &'a str) -> Self {
        Self::in_chromium_layout(text).or_else(|| Self::in_any_layout(text)).unwrap_or(Self {
            kind: MessageKind::Other,
            session: "",
            body: text,
        })
    }

    pub fn id(&self) -> Option<i32> {
        match self.kind {
            MessageKind::Result(id) | MessageKind::Error(id) => Some(id),
            MessageKind::Event(_) | MessageKind::Other => None,
        }
    }

    fn in_chromium_layout(text: &'a str) -> Option<Self> {
        let (kind, rest) = if let Some(rest) = text.strip_prefix(r#"{"method":""#) {
            let (method, rest) = rest.split_once('"')?;
            (MessageKind::Event(method), rest.strip_prefix(r#","params":"#)?)
        } else {
            let (id, rest) = text.strip_prefix(r#"{"id":"#)?.split_once(',')?;
            let id = id.parse().ok()?;
            match rest.strip_prefix(r#""result":"#) {
                Some(rest) => (MessageKind::Result(id), rest),
                None => (MessageKind::Error(id), rest.strip_prefix(r#""error":"#)?),
            }
        };
        let rest = rest.strip_suffix('}')?;
        if rest.ends_with('}') {
            return Some(Self { kind, session: "", body: rest });
        }
        let (rest, session) = rest.strip_suffix('"')?.rsplit_once('"')?;
        Some(Self { kind, session, body: rest.strip_suffix(r#","sessionId":"#)? })
    }

    fn in_any_layout(text: &'a str) -> Option<Self> {
        #[derive(Deserialize)]
        struct Any<'a> {
            id: Option<i32>,
            method: Option<&'a str>,
            #[serde(rename = "sessionId")]
            session: Option<&'a str>,
            #[serde(borrow)]
            params: Option<&'a RawValue>,
            #[serde(borrow)]
            result: Option<&'a RawValue>,
            #[serde(borrow)]
            error: Option<&'a RawValue>,
        }
        let any: Any = serde_json::from_str(text).ok()?;
        let (kind, body) = match (any.id, any.error) {
            (Some(id), None) => (MessageKind::Result(id), any.result),
            (Some(id), error) => (MessageKind::Error(id), error),
            (None, _) => (MessageKind::Event(any.method?), any.params),
        };
        let session = any.session.unwrap_or_default();
        Some(Self { kind, session, body: body.map_or("{}", RawValue::get) })
    }
}

/// The answer to a message that is not a command. Like Chromium's, it has no id.
pub const UNREADABLE: &str = r#"{"error":{"code":-32700,"message":"Message must be a JSON object with an integer id and a string method"}}"#;

pub fn command(id: i32, session: &str, method: &str, params: &str) -> String {
    close(format!(r#"{{"id":{id},"method":{},"params":{params}"#, json!(method)), session)
}

pub fn result(id: i32, session: &str, result: impl Display) -> String {
    close(format!(r#"{{"id":{id},"result":{result}"#), session)
}

pub fn error(id: i32, session: &str, code: i32, message: &str) -> String {
    close(format!(r#"{{"id":{id},"error":{}"#, json!({"code": code, "message": message})), session)
}

/// The reply to a script that threw an `Error`.
pub fn exception(id: i32, session: &str, message: &str) -> String {
    let thrown =
        json!({"type": "object", "subtype": "error", "className": "Error", "description": message});
    let details = json!({
        "exceptionId": 0, "text": "Uncaught", "lineNumber": 0, "columnNumber": 0, "exception": thrown,
    });
    result(id, session, json!({"result": thrown, "exceptionDetails": details}))
}

pub fn event(session: &str, method: &str, params: impl Display) -> String {
    close(format!(r#"{{"method":{},"params":{params}"#, json!(method)), session)
}

fn close(open: String, session: &str) -> String {
    match session {
        "" => open + "}",
        _ => format!(r#"{open},"sessionId":{}}}"#, json!(session)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_layout_reads_the_same() {
        let expected =
            Message { kind: MessageKind::Event("A.b"), session: "S", body: r#"{"x":1}"# };
        for text in [
            r#"{"method":"A.b","params":{"x":1},"sessionId":"S"}"#,
            r#"{"sessionId":"S","method":"A.b","params":{"x":1}}"#,
            r#"{"method":"A.b","sessionId":"S","params":{"x":1}}"#,
            r#"{ "method": "A.b", "params": {"x":1}, "sessionId": "S" }"#,
        ] {
            assert_eq!(Message::peek(text), expected, "{text}");
        }
    }

    #[test]
    fn a_session_id_inside_the_payload_is_not_the_envelopes() {
        let message = Message::peek(r#"{"id":-7,"result":{"a":1,"sessionId":"S"}}"#);
        assert_eq!((message.kind, message.session), (MessageKind::Result(-7), ""));
    }

    #[test]
    fn escapes_cannot_disguise_a_command() {
        let text = r#"{"\u006dethod":"Input\u002einsertText","sessionId":"\u0053","id":1}"#;
        let command = Command::parse(text).unwrap();
        assert_eq!((&*command.method, command.session()), ("Input.insertText", "S"));
        assert!(
            Command::parse(r#"{"id":1,"method":"Page.enable","method":"Page.close"}"#).is_err()
        );
    }
}
