//! The one feed of handoffs: a snapshot and then changes. The dashboard, the hub and the channels
//! all consume it. It holds links, so it is the operator's alone, and never `storageState`.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::{Arc, Mutex},
};

use serde::{Deserialize, Serialize};
use tokio::sync::broadcast;

use crate::{
    handoff::{HandoffId, Labels, Outcome, Record, Via},
    lock,
};

/// Ended handoffs in a snapshot.
const RECENT: usize = 100;
/// Changes that a consumer may be behind before it is given a new snapshot instead.
const BACKLOG: usize = 1024;

/// The record, and what an operator needs beside it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    #[serde(flatten)]
    pub record: Record,
    pub via: Via,
    /// The page's origin now.
    pub origin: String,
    /// Milliseconds since 1970.
    pub raised_at: u64,
    pub expires_at: u64,
    /// A person has the viewer open.
    pub viewing: bool,
    /// Who answered, as their channel names them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub who: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod: Option<String>,
}

/// One connected agent.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Agent {
    pub agent_id: String,
    pub connected_at: u64,
    #[serde(default, skip_serializing_if = "Labels::is_empty")]
    pub labels: Labels,
    /// Its `User-Agent`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub client: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Change {
    /// Replaces all that came before. `handoffs` are pending, oldest first; `recent` have ended.
    Snapshot {
        handoffs: Vec<Arc<Entry>>,
        recent: Vec<Arc<Entry>>,
        agents: Vec<Arc<Agent>>,
    },
    /// Raised, changed or ended.
    Handoff {
        handoff: Arc<Entry>,
    },
    Agent {
        agent: Arc<Agent>,
    },
    AgentLeft {
        agent_id: String,
    },
}

#[derive(Default)]
struct State {
    pending: BTreeMap<HandoffId, Arc<Entry>>,
    recent: VecDeque<Arc<Entry>>,
    agents: BTreeMap<String, Arc<Agent>>,
}

pub struct Feed {
    state: Mutex<State>,
    changes: broadcast::Sender<Change>,
}

impl Default for Feed {
    fn default() -> Self {
        Self { state: Mutex::default(), changes: broadcast::Sender::new(BACKLOG) }
    }
}

impl Feed {
    pub fn publish(&self, entry: Entry) {
        let (mut state, handoff) = (lock(&self.state), Arc::new(entry));
        let id = &handoff.record.handoff_id;
        if handoff.record.outcome == Outcome::Pending {
            state.pending.insert(id.clone(), handoff.clone());
        } else {
            state.pending.remove(id);
            state.recent.truncate(RECENT - 1);
            state.recent.push_front(handoff.clone());
        }
        self.changes.send(Change::Handoff { handoff }).ok();
    }

    pub fn agent_joined(&self, agent: Agent) {
        let (mut state, agent) = (lock(&self.state), Arc::new(agent));
        state.agents.insert(agent.agent_id.clone(), agent.clone());
        self.changes.send(Change::Agent { agent }).ok();
    }

    pub fn agent_left(&self, agent_id: &str) {
        let mut state = lock(&self.state);
        if state.agents.remove(agent_id).is_some() {
            self.changes.send(Change::AgentLeft { agent_id: agent_id.into() }).ok();
        }
    }

    pub fn subscribe(self: &Arc<Self>) -> Subscription {
        Subscription { feed: self.clone(), changes: None }
    }
}

pub struct Subscription {
    feed: Arc<Feed>,
    changes: Option<broadcast::Receiver<Change>>,
}

impl Subscription {
    /// A snapshot first, and again whenever the caller has fallen behind. Safe to cancel.
    pub async fn next(&mut self) -> Change {
        if let Some(changes) = &mut self.changes
            && let Ok(change) = changes.recv().await
        {
            return change;
        }
        let state = lock(&self.feed.state);
        self.changes = Some(self.feed.changes.subscribe());
        let mut handoffs: Vec<_> = state.pending.values().cloned().collect();
        handoffs.sort_by_key(|entry| entry.raised_at);
        let (recent, agents) = (state.recent.iter().cloned(), state.agents.values().cloned());
        Change::Snapshot { handoffs, recent: recent.collect(), agents: agents.collect() }
    }
}

/// Milliseconds since 1970.
pub fn now_ms() -> u64 {
    std::time::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_millis() as u64)
}
