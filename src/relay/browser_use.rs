//! Makes browser-use wait out a pause. It takes a held read for an empty page and fails the step,
//! but it begins each step by waiting for its own cloud's captcha events, so it is sent those.

use std::{collections::HashMap, time::Instant};

use serde_json::json;

use crate::{
    cdp::{client::Client, envelope},
    handoff::HandoffId,
};

/// Its model reads "Waited 12s for <vendor> CAPTCHA to be solved".
const VENDOR: &str = "human handoff";

#[derive(Debug, Default)]
pub struct BrowserUse {
    waiting: HashMap<HandoffId, Instant>,
}

impl BrowserUse {
    /// Worth repeating: it listens only once it has connected, and its wait may time out.
    pub fn started(&mut self, client: Client, id: &HandoffId) -> Option<String> {
        (client == Client::BrowserUse).then(|| {
            self.waiting.entry(id.clone()).or_insert_with(Instant::now);
            envelope::event("", "BrowserUse.captchaSolverStarted", json!({"vendor": VENDOR}))
        })
    }

    pub fn finished(&mut self, id: &HandoffId, success: bool) -> Option<String> {
        let waited = self.waiting.remove(id)?.elapsed().as_millis();
        let params = json!({"vendor": VENDOR, "success": success, "durationMs": waited});
        self.waiting
            .is_empty()
            .then(|| envelope::event("", "BrowserUse.captchaSolverFinished", params))
    }
}
