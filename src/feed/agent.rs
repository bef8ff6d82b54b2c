//! An agent, as the feed tells of it.

use serde::{Deserialize, Serialize};

use crate::handoff::Labels;

/// One connected agent.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Agent {
    pub agent_id: String,
    pub connected_at: u64,
    #[serde(default, skip_serializing_if = "Labels::is_empty")]
    pub labels: Labels,
    /// As an entry's.
    #[serde(default, skip_serializing_if = "Labels::is_empty")]
    pub scope: Labels,
    /// Its `User-Agent`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub client: Option<String>,
    /// An operator has stopped it.
    #[serde(default)]
    pub stopped: bool,
    /// It has left, and is listed until its stop is lifted.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub disconnected: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod: Option<String>,
    /// Of the tab that it used last.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub origin: Option<String>,
    #[serde(default)]
    pub state: AgentState,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AgentState {
    #[default]
    Working,
    /// For a handoff of its own.
    Waiting,
    /// By an operator, or by another agent's handoff in its browser context.
    Paused,
    Stopped,
}
