//! Keeps browser-use from reaching the page another way. When a command of an action fails, it
//! clicks by script or types into whatever has the focus, and reports success.

use std::time::Instant;

use serde::Deserialize;

use super::attempts::{QUIET, REST};
use crate::{cdp, handoff::Outcome};

/// browser-use takes one action at a time, so there is one of these for a connection.
#[derive(Debug, Default)]
pub(super) struct Fallbacks {
    /// The element of the latest action.
    node: Option<i64>,
    active: Option<Instant>,
    ban: Option<(Outcome, Instant)>,
}

fn acts(method: &str) -> bool {
    method.starts_with("Input.")
        || matches!(
            method,
            "Runtime.callFunctionOn"
                | "DOM.scrollIntoViewIfNeeded"
                | "DOM.resolveNode"
                | "DOM.focus"
                | "DOM.setFileInputFiles"
        )
}

fn node_in(params: &str) -> Option<i64> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct OnNode {
        backend_node_id: i64,
    }
    cdp::decode(params).ok().map(|on: OnNode| on.backend_node_id)
}

impl Fallbacks {
    pub fn note_command(&mut self, method: &str, params: &str, now: Instant) {
        if acts(method) {
            (self.node, self.active) = (node_in(params).or(self.node), Some(now));
        }
    }

    /// It sleeps between the commands of an action.
    pub fn expected_until(&self) -> Option<Instant> {
        self.active.map(|active| active + REST)
    }

    pub fn note_refusal(&mut self, method: &str, params: &str, outcome: Outcome, now: Instant) {
        // A click begins with this, before it names its element, and ends if it fails.
        let is_new_click = method == "Page.getLayoutMetrics";
        self.node = if is_new_click { None } else { node_in(params).or(self.node) };
        self.ban = Some((outcome, now + QUIET));
    }

    pub fn has_ban(&self, now: Instant) -> bool {
        self.ban.is_some_and(|(_, until)| now < until)
    }

    /// The ending that bans this command. The refused action is over once browser-use reads the
    /// page again, navigates or turns to another element.
    pub fn banned(&mut self, method: &str, params: &str, now: Instant) -> Option<Outcome> {
        let (outcome, until) = self.ban?;
        let is_over = matches!(method, "DOMSnapshot.captureSnapshot" | "Page.navigate")
            || (acts(method) && node_in(params).is_some_and(|node| Some(node) != self.node));
        if is_over || until <= now {
            self.ban = None;
            return None;
        }
        acts(method).then_some(outcome)
    }
}
