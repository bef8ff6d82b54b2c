//! What the history keeps beside handoffs: rule decisions, stops, watches and uses of a login.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::{iso_time, now_ms, page_path};
use crate::{
    handoff::{Effect, HandoffId, Labels, origin, record::display_as_serialized},
    policy::Verdict,
};

display_as_serialized!(ActivityKind);

/// A method or a command is the agent's word, of any length.
const MAX_WORD_CHARS: usize = 128;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ActivityKind {
    Rule,
    Stop,
    Watch,
    Login,
}

/// One thing that happened at one moment. A field without a value is left out.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Activity {
    pub id: String,
    pub kind: ActivityKind,
    /// Milliseconds since 1970.
    pub at: u64,
    pub outcome: Effect,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rule: Option<String>,
    /// What that rule says. One that asks denies when too many requests wait.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verdict: Option<Verdict>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub login: Option<String>,
    /// A request's method, or a CDP command.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub method: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub origin: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub handoff_id: Option<HandoffId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub who: Option<String>,
    /// handback itself established `who`.
    #[serde(default)]
    pub who_verified: bool,
    #[serde(default, skip_serializing_if = "Labels::is_empty")]
    pub labels: Labels,
    /// As an entry's.
    #[serde(default, skip_serializing_if = "Labels::is_empty")]
    pub scope: Labels,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod: Option<String>,
}

impl Activity {
    fn new(kind: ActivityKind, outcome: Effect) -> Self {
        Self {
            id: super::new_id(),
            kind,
            at: now_ms(),
            outcome,
            rule: None,
            verdict: None,
            login: None,
            method: None,
            origin: None,
            path: None,
            agent_id: None,
            handoff_id: None,
            who: None,
            who_verified: false,
            labels: Labels::new(),
            scope: Labels::new(),
            pod: None,
        }
    }

    /// A rule decided without a person. One that asks is a handoff.
    pub fn rule(name: impl Into<String>, outcome: Effect) -> Self {
        Self { rule: Some(name.into()), ..Self::new(ActivityKind::Rule, outcome) }
    }

    pub fn stop(outcome: Effect) -> Self {
        Self::new(ActivityKind::Stop, outcome)
    }

    pub fn watch() -> Self {
        Self::new(ActivityKind::Watch, Effect::Watched)
    }

    pub fn login(name: impl Into<String>, outcome: Effect) -> Self {
        Self { login: Some(name.into()), ..Self::new(ActivityKind::Login, outcome) }
    }

    /// Of the address, only the origin and the path are kept.
    pub fn request(self, method: &str, url: &str) -> Self {
        Self { path: page_path(url), ..self.command(method).page(url) }
    }

    pub fn command(self, name: &str) -> Self {
        Self { method: Some(format!("{name:.MAX_WORD_CHARS$}")), ..self }
    }

    /// Of the address, only the origin is kept.
    pub fn page(self, url: &str) -> Self {
        Self { origin: Some(origin(url)), ..self }
    }

    pub fn agent(self, id: impl Into<String>) -> Self {
        Self { agent_id: Some(id.into()), ..self }
    }

    pub fn handoff(self, id: HandoffId) -> Self {
        Self { handoff_id: Some(id), ..self }
    }

    pub fn by(self, who: Option<String>, verified: bool) -> Self {
        Self { who_verified: verified && who.is_some(), who, ..self }
    }

    /// Its line on the standard output.
    pub fn wide_event(&self) -> Map<String, Value> {
        let mut event = Map::new();
        event.insert("event".into(), json!(self.kind));
        event.insert("time".into(), json!(iso_time(self.at)));
        if let Value::Object(fields) = json!(self) {
            event.extend(fields.into_iter().filter(|(name, _)| name != "kind" && name != "at"));
        }
        event
    }
}
