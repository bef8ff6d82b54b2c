//! A handoff or a live link, as the feed tells of it.

use std::{collections::BTreeMap, sync::Arc};

use serde::{Deserialize, Serialize};

use super::now_ms;
use crate::{
    handoff::{By, Ending, Labels, Outcome, Record, Via, ask::RuleAsk},
    viewer::form::{CodeField, FormResult},
};

/// The `targetId` of a link that watches an agent, in whichever tab.
pub const WATCH_TARGET: &str = "any";

/// The record, and what an operator needs beside it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    #[serde(flatten)]
    pub record: Record,
    pub via: Via,
    /// What a rule asks, if one raised it.
    #[serde(flatten)]
    pub ask: Option<Arc<RuleAsk>>,
    /// How long its approval also allows that rule.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub grant_ms: Option<u64>,
    /// The agent whose tab it is, if that is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent_id: Option<String>,
    /// The name of the operator who raised it, or else what kind of caller did.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub raised_by: Option<String>,
    /// The labels that count for a scope: the sidecar's own, and never an agent's.
    #[serde(default, skip_serializing_if = "Labels::is_empty")]
    pub scope: Labels,
    /// The page's origin now.
    pub origin: String,
    /// The page shows a form that a one-time code alone answers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub code: Option<CodeField>,
    /// What came of the last code from a chat or a program.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub code_result: Option<FormResult>,
    /// Stand for the gateways' posts that it has had. They are keyed, so they give no code away.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub code_tags: Vec<String>,
    /// Milliseconds since 1970.
    pub raised_at: u64,
    /// Sooner than its deadline while a person's grace is running.
    pub expires_at: u64,
    /// When the first of an agent's commands began to wait for it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub blocked_since: Option<u64>,
    /// A person has the viewer open.
    pub viewing: bool,
    /// A person has switched apps or lost their network, and the seat is kept for them.
    #[serde(default)]
    pub away: bool,
    /// Who is viewing or away, if they have signed in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub person: Option<String>,
    /// Who answered, as their channel names them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub who: Option<String>,
    /// handback itself established `who`.
    #[serde(default)]
    pub who_verified: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod: Option<String>,
    /// By channel, what finds the message that announced it, until that channel is told of the end.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub receipts: BTreeMap<String, String>,
}

impl Entry {
    /// With nothing known beside the record.
    pub fn new(record: Record, via: Via, raised_at: u64) -> Self {
        Self {
            record,
            via,
            ask: None,
            grant_ms: None,
            agent_id: None,
            raised_by: None,
            scope: Labels::new(),
            origin: String::new(),
            code: None,
            code_result: None,
            code_tags: Vec::new(),
            raised_at,
            expires_at: raised_at,
            blocked_since: None,
            viewing: false,
            away: false,
            person: None,
            who: None,
            who_verified: false,
            pod: None,
            receipts: BTreeMap::new(),
        }
    }

    pub fn is_pending(&self) -> bool {
        self.record.outcome == Outcome::Pending
    }

    pub fn is_live_link(&self) -> bool {
        self.via == Via::LiveUrl
    }

    /// A live link that follows an agent, and takes no input.
    pub fn is_watch_link(&self) -> bool {
        self.is_live_link() && self.record.target_id.as_ref() == WATCH_TARGET
    }

    /// Milliseconds since 1970. It means nothing while the handoff is pending.
    pub fn ended_at(&self) -> u64 {
        self.raised_at.saturating_add(self.record.duration_ms)
    }

    /// The same, with a pending one's duration brought up to date.
    pub fn as_of_now(&self) -> Self {
        let mut entry = self.clone();
        if entry.is_pending() {
            entry.record.duration_ms = now_ms().saturating_sub(entry.raised_at);
        }
        entry
    }

    /// A pending one as `disconnected`, for a consumer that has lost sight of it.
    pub fn lost(&self, cause: &str) -> Self {
        let mut entry =
            Self { viewing: false, code: None, away: false, person: None, ..self.as_of_now() };
        let record = &mut entry.record;
        record.summary = Ending::system(Outcome::Disconnected, cause).summary();
        (record.outcome, record.by, record.url) = (Outcome::Disconnected, Some(By::System), None);
        entry
    }
}
