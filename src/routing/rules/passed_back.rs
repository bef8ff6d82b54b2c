//! Keeps an agent working that passes hidden cookies back, as Playwright does to clear one cookie or
//! to copy a context.
//!
//! Invariant: a real value goes back only into the cookie that it came from, still HttpOnly, and only
//! on the connection that read it. It never goes into a header, which could be sent anywhere.

use std::collections::HashMap;

use serde_json::{Value, json};

use crate::{
    cdp::{
        self,
        envelope::{self, Command},
        wrapping::{self, MAX_WRAPPING},
    },
    policy::HIDDEN,
};

const MOST_COOKIES: usize = 4096;
const MOST_CONTEXTS: usize = 64;

/// The hidden values, by cookie and then by the context that they were read from, oldest first.
#[derive(Default)]
pub(super) struct Jar(HashMap<String, Vec<Reading>>);

struct Reading {
    context: String,
    expires: Option<f64>,
    value: String,
}

impl Jar {
    pub fn remember(&mut self, cookie: &Value, context: &str, value: String) {
        if self.0.len() >= MOST_COOKIES {
            self.0.clear();
        }
        let readings = self.0.entry(identity(cookie)).or_default();
        readings.retain(|reading| reading.context != context);
        let expires = cookie["expires"].as_f64();
        readings.push(Reading { context: context.into(), expires, value });
        readings.drain(..readings.len().saturating_sub(MOST_CONTEXTS));
    }

    pub fn mend(&self, command: &Command) -> Option<String> {
        self.mend_within(command, MAX_WRAPPING)
    }

    fn mend_within(&self, command: &Command, layers: usize) -> Option<String> {
        let mut method = &*command.method;
        let may_have_cookies = method.starts_with("Fetch.")
            || method.contains(".setCookie")
            || method == wrapping::SEND;
        if !may_have_cookies || !command.params().contains(HIDDEN) {
            return None;
        }
        let before: Value = cdp::decode(command.params()).ok().filter(Value::is_object)?;
        let mut params = before.clone();
        if method == "Network.setCookie" && params["value"] == HIDDEN {
            match self.real_value(&params, None) {
                Some(value) => params["value"] = value.into(),
                None => (method, params) = ("Network.setCookies", json!({"cookies": []})),
            }
        } else if method == wrapping::SEND {
            let inner = Command::parse(before["message"].as_str()?).ok()?;
            params["message"] = self.mend_within(&inner, layers.checked_sub(1)?)?.into();
        }
        if let Some(Value::Array(cookies)) = params.get_mut("cookies") {
            let context = before["browserContextId"].as_str();
            cookies.retain_mut(|cookie| self.restore(cookie, context));
        }
        // The browser sends its own cookies, and has stored the response's already.
        for list in ["headers", "responseHeaders"] {
            if let Some(Value::Array(headers)) = params.get_mut(list) {
                headers.retain(|header| !has_hidden_cookie(header));
            }
        }
        let params = (params != before).then(|| params.to_string())?;
        Some(envelope::command(command.id, command.session(), method, &params))
    }

    /// Returns whether the cookie is to be set. The marker must never replace a real value.
    fn restore(&self, cookie: &mut Value, context: Option<&str>) -> bool {
        if cookie["value"] != HIDDEN {
            return true;
        }
        self.real_value(cookie, context).map(|value| cookie["value"] = value.into()).is_some()
    }

    /// `None` too if it could be one of several, as a guess might sign in as somebody else.
    fn real_value(&self, cookie: &Value, context: Option<&str>) -> Option<&str> {
        if cookie["httpOnly"] != true || cookie.get("url").is_some() {
            return None;
        }
        let readings = self.0.get(&identity(cookie))?;
        let expires = cookie["expires"].as_f64();
        let alike: Vec<_> = readings.iter().filter(|one| one.expires == expires).collect();
        let fitting = if alike.is_empty() { readings.iter().collect() } else { alike };
        let own = fitting.iter().find(|one| one.context == context.unwrap_or_default());
        let first = fitting.first()?;
        let is_sure = fitting.iter().all(|one| one.value == first.value);
        own.or(is_sure.then_some(first)).map(|reading| reading.value.as_str())
    }
}

fn identity(cookie: &Value) -> String {
    let site = &cookie["partitionKey"]["topLevelSite"];
    json!([cookie["name"], cookie["domain"], cookie["path"], cookie["secure"] == true, site])
        .to_string()
}

fn has_hidden_cookie(header: &Value) -> bool {
    let name = header["name"].as_str().unwrap_or_default().to_ascii_lowercase();
    matches!(name.as_str(), "cookie" | "set-cookie")
        && header["value"].as_str().is_some_and(|value| value.contains(HIDDEN))
}
