//! Makes browser-use wait out a pause. It takes a held read for an empty page and fails the step,
//! but it begins each step by waiting for its own cloud's captcha events, so it is sent those.

use std::{collections::HashMap, time::Instant};

use serde_json::json;

use crate::{
    cdp::envelope::{self, Command},
    handoff::HandoffId,
};

/// Its model reads "Waited 12s for <vendor> CAPTCHA to be solved".
const VENDOR: &str = "human handoff";

#[derive(Debug, Default)]
pub struct BrowserUse {
    recognised: bool,
    waiting: HashMap<HandoffId, Instant>,
}

impl BrowserUse {
    pub fn new(user_agent: Option<&str>) -> Self {
        let recognised = user_agent.is_some_and(|name| name.contains("browser-use/"));
        Self { recognised, ..Self::default() }
    }

    /// With `is_local` it sends no name, but always this first command.
    pub fn note(&mut self, command: &Command) {
        if command.id == 1 && command.method == "Target.setDiscoverTargets" {
            let first = json!({"discover": true, "filter": [{"type": "page"}, {"type": "iframe"}]});
            self.recognised |= serde_json::from_str(command.params()).ok() == Some(first);
        }
    }

    /// Worth repeating: it listens only once it has connected, and its wait may time out.
    pub fn started(&mut self, id: &HandoffId) -> Option<String> {
        self.recognised.then(|| {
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
