//! Makes browser-use wait out a pause. It takes a held read for an empty page and fails the step,
//! but it begins each step by waiting for its own cloud's captcha events, so it is sent those.

use std::{collections::HashMap, time::Instant};

use serde_json::json;

use crate::{
    cdp::{envelope, sessions::Sessions},
    handoff::{
        HandoffId,
        filter::{Action, Clock},
        pause::PauseFilter,
    },
};

/// Its model reads "Waited 12s for <vendor> CAPTCHA to be solved".
const VENDOR: &str = "human handoff";

#[derive(Debug, Default)]
pub struct BrowserUse {
    waiting: HashMap<HandoffId, Instant>,
}

impl BrowserUse {
    /// The event that browser-use gets for what the pause has done.
    pub fn event(
        &mut self,
        action: &Action,
        pause: &PauseFilter,
        sessions: &Sessions,
        now: Clock,
    ) -> Option<String> {
        match action {
            Action::Settled(id) if sessions.on_target(pause.tab_of(id)?).is_none() => None,
            // Worth repeating: it listens only once it has connected, and its wait may time out.
            Action::Settled(id) | Action::Held(id) => {
                self.waiting.entry(id.clone()).or_insert_with(now);
                Some(envelope::event(
                    "",
                    "BrowserUse.captchaSolverStarted",
                    json!({"vendor": VENDOR}),
                ))
            }
            Action::Released(id, outcome) => {
                let waited = (now() - self.waiting.remove(id)?).as_millis();
                let params = json!({"vendor": VENDOR, "success": outcome.is_success(), "durationMs": waited});
                self.waiting
                    .is_empty()
                    .then(|| envelope::event("", "BrowserUse.captchaSolverFinished", params))
            }
            _ => None,
        }
    }
}
