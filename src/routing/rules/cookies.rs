//! Hides the HttpOnly cookies of gated hosts, with which an agent could send a request from outside
//! the browser. Where a message does not say whose a cookie is, or whether it is HttpOnly, it is hidden.

use std::{
    collections::{HashMap, VecDeque},
    sync::LazyLock,
};

use regex::Regex;
use serde::Deserialize;
use serde_json::{Map, Value};
use url::Url;

use super::{Unwrapped, passed_back::Jar};
use crate::{
    cdp::{
        self,
        envelope::{self, Command, Message, MessageKind},
        sessions::Sessions,
    },
    policy::{HIDDEN, Policy},
};

/// Of requests and of reads that are remembered, each.
const MOST: usize = 1024;

/// An event without this has neither an HttpOnly cookie nor a `Cookie` header, and is not parsed.
static HAS_COOKIE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?i-u)httponly|cookie(:|"\s*:\s*"|"\s*,\s*"value")"#).expect("a valid pattern")
});

#[derive(Default)]
pub(super) struct CookieFilter {
    jar: Jar,
    /// The context that each read in flight is for, by session and id.
    reads: HashMap<(String, i32), String>,
    /// Requests whose latest hop has really gone to a host that gets no gated cookie.
    ungated: VecDeque<String>,
}

/// What one message is known to be about.
struct Hider<'a> {
    policy: &'a Policy,
    /// Whether its `Cookie` and its `Set-Cookie` headers may hold a gated cookie.
    hides_sent: bool,
    hides_set: bool,
    /// The `name=value` of each sent cookie that needs no hiding.
    plain: Vec<String>,
    changed: bool,
}

impl CookieFilter {
    pub fn note_read(&mut self, command: &Unwrapped, sessions: &Sessions) {
        let Command { id, method, .. } = command.outer;
        if method.ends_with(".getCookies") || method.ends_with(".getAllCookies") {
            let params: Value = cdp::decode(command.outer.params()).unwrap_or_default();
            let own = sessions.context_of(command.session).map(AsRef::as_ref);
            let context = params["browserContextId"].as_str().or(own).unwrap_or_default();
            if self.reads.len() >= MOST {
                self.reads.clear();
            }
            self.reads.insert((command.session.into(), *id), context.into());
        }
    }

    /// The command without its hidden cookies, or with their real values, if it has any.
    pub fn mend(&self, command: &Command) -> Option<String> {
        self.jar.mend(command)
    }

    /// The message as the agent may read it, if that differs.
    pub fn hide(&mut self, message: &Message, policy: &Policy) -> Option<String> {
        let Message { kind, session, body } = *message;
        match kind {
            MessageKind::Result(id) => {
                let read = (!self.reads.is_empty()).then(|| (session.to_owned(), id));
                let context = read.and_then(|read| self.reads.remove(&read));
                if !body.contains(r#""httpOnly""#) {
                    return None;
                }
                let mut result: Value = cdp::decode(body).ok()?;
                let mut changed = false;
                for cookie in result.get_mut("cookies")?.as_array_mut()? {
                    if let Some(value) = policy.hide_cookie(cookie) {
                        self.jar.remember(cookie, context.as_deref().unwrap_or_default(), value);
                        changed = true;
                    }
                }
                changed.then(|| envelope::result(id, session, result))
            }
            MessageKind::Event(method @ "Target.receivedMessageFromTarget") => {
                let mut params: Value = cdp::decode(body).ok()?;
                params["message"] =
                    self.hide(&Message::peek(params["message"].as_str()?), policy)?.into();
                Some(envelope::event(session, method, params))
            }
            MessageKind::Event(method) => {
                let domains = ["Network.", "Fetch.", "Audits."];
                if !domains.iter().any(|domain| method.starts_with(domain)) {
                    return None;
                }
                if method == "Network.requestWillBeSentExtraInfo" {
                    self.note_hop(body, policy);
                }
                if !HAS_COOKIE.is_match(body) {
                    return None;
                }
                let mut params: Value = cdp::decode(body).ok()?;
                let mut hider = self.hider_for(method, &params, policy);
                hider.walk(&mut params);
                hider.changed.then(|| envelope::event(session, method, params))
            }
            MessageKind::Error(_) | MessageKind::Other => None,
        }
    }

    /// An agent can send a request elsewhere than its address says, so only the headers that went
    /// on the wire tell whose a response is.
    fn note_hop(&mut self, extra_info: &str, policy: &Policy) {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Hop {
            request_id: String,
            headers: Headers,
        }
        #[derive(Deserialize)]
        struct Headers {
            #[serde(rename = "Host", alias = ":authority")]
            host: Option<String>,
        }
        let Ok(Hop { request_id, headers }) = cdp::decode(extra_info) else {
            return self.ungated.clear();
        };
        self.ungated.retain(|known| *known != request_id);
        if headers.host.is_some_and(|host| is_ungated(&format!("http://{host}"), policy)) {
            self.ungated.push_back(request_id);
            self.ungated.drain(..self.ungated.len().saturating_sub(MOST));
        }
    }

    fn hider_for<'a>(&self, method: &str, params: &Value, policy: &'a Policy) -> Hider<'a> {
        let mut hider =
            Hider { policy, hides_sent: true, hides_set: true, plain: Vec::new(), changed: false };
        let may_be_gated = || !self.ungated.iter().any(|known| params["requestId"] == *known);
        match method {
            "Network.requestWillBeSentExtraInfo" => {
                hider.hides_sent = may_be_gated();
                let sent = params["associatedCookies"].as_array().into_iter().flatten();
                let plain = sent.map(|one| &one["cookie"]).filter(|one| !policy.hides_cookie(one));
                let pair = |one: &Value| {
                    Some(format!("{}={}", one["name"].as_str()?, one["value"].as_str()?))
                };
                hider.plain = plain.filter_map(pair).collect();
            }
            "Network.responseReceivedExtraInfo" => {
                hider.hides_set = may_be_gated();
            }
            // Its `Cookie` is what the jar has for its address, or else what the agent gave.
            "Fetch.requestPaused" | "Network.requestWillBeSent" => {
                hider.hides_sent =
                    !params["request"]["url"].as_str().is_some_and(|url| is_ungated(url, policy));
            }
            _ => {}
        }
        hider
    }
}

impl Hider<'_> {
    fn walk(&mut self, value: &mut Value) {
        self.changed |= self.policy.hide_cookie(value).is_some();
        match value {
            Value::Array(items) => items.iter_mut().for_each(|item| self.walk(item)),
            Value::Object(fields) => self.walk_fields(fields),
            _ => {}
        }
    }

    fn walk_fields(&mut self, fields: &mut Map<String, Value>) {
        // The Fetch domain lists a header as `{name, value}`.
        let listed = fields.get("name").and_then(Value::as_str).map(str::to_owned);
        let listed = listed.filter(|_| fields.len() == 2);
        for (key, value) in fields {
            let Value::String(text) = value else {
                self.walk(value);
                continue;
            };
            let name = listed.as_deref().filter(|_| key == "value").unwrap_or(key);
            let hidden = match name {
                "cookieLine" | "rawCookieLine" => self.header("set-cookie", text),
                "headersText" | "requestHeadersText" => Some(self.raw_headers(text)),
                _ => self.header(name, text),
            };
            if let Some(hidden) = hidden.filter(|hidden| hidden != text) {
                (*text, self.changed) = (hidden, true);
            }
        }
    }

    fn raw_headers(&self, text: &str) -> String {
        let hide = |line: &str| {
            let (name, value) = line.split_once(':')?;
            Some(format!("{name}: {}", self.header(name.trim(), value.trim_start())?))
        };
        let lines = text.split("\r\n").map(|line| hide(line).unwrap_or_else(|| line.into()));
        lines.collect::<Vec<_>>().join("\r\n")
    }

    /// Several headers of one name come as lines.
    fn header(&self, name: &str, value: &str) -> Option<String> {
        let hide_line: &dyn Fn(&str) -> String = match name.to_ascii_lowercase().as_str() {
            "cookie" if self.hides_sent => &|line| self.sent(line),
            "set-cookie" if self.hides_set => &hide_set,
            _ => return None,
        };
        Some(value.split('\n').map(hide_line).collect::<Vec<_>>().join("\n"))
    }

    fn sent(&self, line: &str) -> String {
        let hide = |pair: &str| {
            if self.plain.iter().any(|plain| plain == pair) { pair.into() } else { hide_pair(pair) }
        };
        let pairs = line.split(';').map(str::trim).filter(|pair| !pair.is_empty());
        pairs.map(hide).collect::<Vec<String>>().join("; ")
    }
}

fn is_ungated(address: &str, policy: &Policy) -> bool {
    Url::parse(address).is_ok_and(|url| !policy.shares_cookies(url.host_str().unwrap_or_default()))
}

fn hide_set(line: &str) -> String {
    let is_flag = |attribute: &str| {
        attribute.split('=').next().is_some_and(|name| name.trim().eq_ignore_ascii_case("httponly"))
    };
    match line.split_once(';') {
        Some((pair, rest)) if rest.split(';').any(is_flag) => format!("{};{rest}", hide_pair(pair)),
        _ => line.into(),
    }
}

fn hide_pair(pair: &str) -> String {
    pair.split_once('=').map_or(HIDDEN.into(), |(name, _)| format!("{name}={HIDDEN}"))
}
