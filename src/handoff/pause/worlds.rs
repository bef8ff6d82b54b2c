//! Hides our isolated worlds from the agent. Chromium announces a world to every session, and makes
//! it again after a navigation, even once the session that asked for it has gone.

use std::collections::HashSet;

use serde_json::Value;

use super::Verdict;
use crate::cdp::{self, WORLD_NAME};

/// The unique ids of the worlds that one session has not been told of.
#[derive(Debug, Default)]
pub(super) struct HiddenWorlds(HashSet<String>);

impl HiddenWorlds {
    /// `event` is the method's name after `Runtime.executionContext`.
    pub fn judge(&mut self, event: &str, params: &str) -> Verdict {
        let read = || cdp::decode::<Value>(params).unwrap_or_default();
        let id = |id: &Value| id.as_str().unwrap_or_default().to_owned();
        let is_ours = match event {
            "Created" if params.contains(WORLD_NAME) => {
                let context = &read()["context"];
                let is_ours = context["name"] == WORLD_NAME;
                self.0.extend(is_ours.then(|| id(&context["uniqueId"])));
                is_ours
            }
            "Destroyed" if !self.0.is_empty() => {
                self.0.remove(&id(&read()["executionContextUniqueId"]))
            }
            "sCleared" => {
                self.0.clear();
                false
            }
            _ => false,
        };
        if is_ours { Verdict::Taken } else { Verdict::Pass }
    }
}
