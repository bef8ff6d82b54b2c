//! What a consumer of the feed is sent.

use std::{collections::BTreeMap, sync::Arc};

use serde::{Deserialize, Serialize};

use super::{Agent, Entry};
use crate::handoff::{HandoffId, Labels};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum FeedMessage {
    /// Replaces all that came before. `handoffs` are pending, oldest first; `recent` have ended.
    Snapshot {
        handoffs: Vec<Arc<Entry>>,
        recent: Vec<Arc<Entry>>,
        agents: Vec<Arc<Agent>>,
        /// The open live links.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        links: Vec<Arc<Entry>>,
        /// What a hub cannot follow, each with the cause.
        #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
        faults: BTreeMap<String, String>,
        /// A sidecar's `--label`s.
        #[serde(default, skip_serializing_if = "Labels::is_empty")]
        scope: Labels,
    },
    /// Raised, changed or ended.
    Handoff {
        handoff: Arc<Entry>,
    },
    /// A live link was made, changed or ended.
    Link {
        link: Arc<Entry>,
    },
    Agent {
        agent: Arc<Agent>,
    },
    AgentLeft {
        agent_id: String,
    },
    /// One that had ended before a hub heard of it, or whose receipts changed since. It belongs in
    /// `recent`, and is no news.
    Earlier {
        handoff: Arc<Entry>,
    },
    /// A hub has taken it off the queue, though it has not ended. It may come back.
    Withdrawn {
        handoff_id: HandoffId,
    },
    /// A hub cannot follow a sidecar or its list of pods. Without a `cause`, that is over.
    Fault {
        name: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        cause: Option<String>,
    },
}
