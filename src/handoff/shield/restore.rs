//! Puts secrets back when the agent continues an intercepted request from its redacted copy, so
//! that the site gets the real values.

use std::{collections::VecDeque, sync::LazyLock};

use base64::{Engine, prelude::BASE64_STANDARD};
use regex::bytes::{Captures, Regex};
use serde_json::Value;

use super::Removed;
use crate::cdp::{
    self,
    envelope::{self, Command},
};

/// Redacted requests that are remembered until the agent answers them.
const MAX_REQUESTS: usize = 1024;

/// The marker as the agent read it, or after a trip through a URL encoder.
static MARKER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"("?)(?:\[|%5[Bb])redacted(?:\]|%5[Dd])("?)"#).expect("a valid pattern")
});

/// What was taken out of each paused request on one connection.
#[derive(Default)]
pub struct Intercepted(VecDeque<(Value, Vec<Removed>)>);

impl Intercepted {
    /// `params` are those of a `Fetch.requestPaused`.
    pub fn remember(&mut self, params: &str, removed: Vec<Removed>) {
        let Ok(mut event) = cdp::decode::<serde_json::Map<String, Value>>(params) else { return };
        self.0.push_back((event.remove("requestId").unwrap_or_default(), removed));
        if self.0.len() > MAX_REQUESTS {
            self.0.pop_front();
        }
    }

    /// Returns the command with the real values, if it answers a redacted request.
    pub fn restore(&mut self, command: &Command) -> Option<String> {
        if self.0.is_empty()
            || !command.method.starts_with("Fetch.")
            || command.method.contains(".get")
        {
            return None;
        }
        let mut params: Value = cdp::decode(command.params()).ok()?;
        let at = self.0.iter().position(|(id, _)| params.get("requestId") == Some(id))?;
        let (_, removed) = self.0.remove(at)?;
        let mut changed = false;
        let mut mend = |field: &mut Value, key: &str| {
            let Some(text) = field.as_str() else { return };
            let mended = match key {
                "bytes" => BASE64_STANDARD
                    .decode(text)
                    .ok()
                    .map(|body| BASE64_STANDARD.encode(put_back(&body, key, &removed))),
                _ => String::from_utf8(put_back(text.as_bytes(), key, &removed)).ok(),
            };
            if let Some(mended) = mended.filter(|mended| mended != text) {
                (*field, changed) = (mended.into(), true);
            }
        };
        for (name, field) in params.as_object_mut()? {
            match name.as_str() {
                "url" => mend(field, "url"),
                "postData" => mend(field, "bytes"),
                "headers" | "responseHeaders" => {
                    for header in field.as_array_mut().into_iter().flatten() {
                        let name = header["name"].as_str().unwrap_or_default().to_owned();
                        header.get_mut("value").into_iter().for_each(|value| mend(value, &name));
                    }
                }
                _ => {}
            }
        }
        changed.then(|| {
            envelope::command(command.id, command.session(), &command.method, &params.to_string())
        })
    }
}

/// Gives each marker the secret that stood after the most similar text, and else the next in turn.
fn put_back(text: &[u8], key: &str, removed: &[Removed]) -> Vec<u8> {
    let mut used = vec![false; removed.len()];
    let real = |marker: &Captures| {
        let before = text[..marker.get_match().start() + marker[1].len()].iter().rev();
        let fit = |(at, removed): &(usize, &Removed)| {
            let alike = removed.lead.iter().rev().zip(before.clone()).take_while(|(a, b)| a == b);
            (
                removed.key.eq_ignore_ascii_case(key),
                alike.count(),
                !used[*at],
                std::cmp::Reverse(*at),
            )
        };
        let Some((at, best)) = removed.iter().enumerate().max_by_key(fit) else {
            return marker[0].to_vec();
        };
        used[at] = true;
        if best.bare { best.value.clone() } else { [&marker[1], &best.value, &marker[2]].concat() }
    };
    MARKER.replacen(text, 4 * removed.len(), real).into_owned()
}
