//! The one feed of handoffs: a snapshot and then changes. The dashboard, the hub and the channels
//! all consume it. It holds links, so it is the operator's alone, and never `storageState`.
//!
//! Live links, which pause nobody, are kept apart from the queue. Only a hub asks for them, as it
//! must know where each leads.

mod activity;
mod history_record;
mod journal;
mod journals;
mod path;
mod sight;
mod timeline;

use std::{
    collections::{BTreeMap, VecDeque},
    sync::{Arc, Mutex},
    time::Duration,
};

use serde::{Deserialize, Serialize};
use tokio::sync::broadcast;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

pub use self::{
    activity::{Activity, ActivityKind},
    history_record::{EndedHandoff, Gap, HistoryRecord},
    journal::{Batch, Journal, Position, Priority},
    journals::{Journals, Report},
    path::{MAX_PATH_CHARS, hide_segments, page_path},
    sight::{SharedMessage, Sight},
    timeline::{MOST_STEPS, Step, StepEvent, Timeline},
};
use crate::{
    handoff::{By, Ending, HandoffId, Labels, Outcome, Record, Via, ask::RuleAsk},
    lock,
    viewer::form::{CodeField, FormResult},
};

/// Ended handoffs in a snapshot.
pub const RECENT: usize = 100;
/// The `targetId` of a link that watches an agent, in whichever tab.
pub const WATCH_TARGET: &str = "any";
/// Changes that a consumer may be behind before it is given a new snapshot instead.
const BACKLOG: usize = 1024;
/// How long an exit waits for a consumer that does not read.
const CLOSE_TIME: Duration = Duration::from_secs(1);
/// How long an exit waits for a hub to store the last records.
const HUB_RESTART_TIME: Duration = Duration::from_secs(4);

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

#[derive(Default)]
struct FeedState {
    pending: BTreeMap<HandoffId, Arc<Entry>>,
    recent: VecDeque<Arc<Entry>>,
    links: BTreeMap<HandoffId, Arc<Entry>>,
    agents: BTreeMap<String, Arc<Agent>>,
    faults: BTreeMap<String, String>,
}

impl FeedState {
    /// Puts an ended handoff in its place, newest first. Returns whether it is recent, and its
    /// outcome new: a hub learns the true one of a handoff that it had given up for lost.
    fn remember(&mut self, entry: &Arc<Entry>) -> bool {
        let known = self.forget(&entry.record.handoff_id);
        let place = self.recent.partition_point(|other| other.ended_at() > entry.ended_at());
        self.recent.insert(place, entry.clone());
        self.recent.truncate(RECENT);
        known.is_none_or(|known| known.record.outcome != entry.record.outcome) && place < RECENT
    }

    fn forget(&mut self, id: &HandoffId) -> Option<Arc<Entry>> {
        let place = self.recent.iter().position(|entry| entry.record.handoff_id == *id);
        place.and_then(|place| self.recent.remove(place))
    }

    fn find(&mut self, id: &HandoffId) -> Option<&mut Arc<Entry>> {
        let is_it = |entry: &&mut Arc<Entry>| entry.record.handoff_id == *id;
        self.pending.get_mut(id).or_else(|| self.recent.iter_mut().find(is_it))
    }

    fn queue(&self) -> Vec<Arc<Entry>> {
        let mut handoffs: Vec<_> = self.pending.values().cloned().collect();
        handoffs.sort_by_key(|entry| entry.raised_at);
        handoffs
    }
}

struct Changes(broadcast::Sender<Arc<SharedMessage>>);

impl Changes {
    /// Fails while nobody follows the feed.
    fn send(&self, change: FeedMessage) -> Result<usize, ()> {
        self.0.send(SharedMessage::new(change)).map_err(drop)
    }
}

pub struct Feed {
    /// A sidecar's `--label`s, which are the scope of all that it has. A hub has none.
    pub scope: Labels,
    state: Mutex<FeedState>,
    changes: Changes,
    pub journals: Journals,
    /// The tasks that write it to sockets. Each sends what is left and ends, once it is `closed`.
    pub writers: TaskTracker,
    pub closed: CancellationToken,
}

impl Default for Feed {
    fn default() -> Self {
        Self::new(Labels::new())
    }
}

impl Feed {
    pub fn new(scope: Labels) -> Self {
        let (state, journals, writers, closed) = Default::default();
        Self {
            scope,
            state,
            journals,
            changes: Changes(broadcast::Sender::new(BACKLOG)),
            writers,
            closed,
        }
    }

    pub fn publish(&self, entry: impl Into<Arc<Entry>>) {
        let (mut state, mut handoff) = (lock(&self.state), entry.into());
        state.links.remove(&handoff.record.handoff_id);
        if handoff.is_live_link() {
            self.take_off(&mut state, &handoff.record.handoff_id);
            if handoff.is_pending() {
                state.links.insert(handoff.record.handoff_id.clone(), handoff.clone());
            }
            self.changes.send(FeedMessage::Link { link: handoff }).ok();
            return;
        }
        if let Some(old) = state.pending.get(&handoff.record.handoff_id)
            && handoff.receipts.is_empty()
            && !old.receipts.is_empty()
        {
            Arc::make_mut(&mut handoff).receipts.clone_from(&old.receipts);
        }
        let id = &handoff.record.handoff_id;
        if handoff.is_pending() {
            // A hub ends the handoffs of a sidecar that it has lost, and that one may return.
            state.forget(id);
            state.pending.insert(id.clone(), handoff.clone());
        } else {
            state.pending.remove(id);
            state.remember(&handoff);
        }
        self.changes.send(FeedMessage::Handoff { handoff }).ok();
    }

    /// A handoff that is pending or has ended recently.
    pub fn get(&self, id: &HandoffId) -> Option<Arc<Entry>> {
        lock(&self.state).find(id).cloned()
    }

    /// The first such handoff that is pending or has ended recently.
    pub fn search(&self, is_it: impl Fn(&Entry) -> bool) -> Option<Arc<Entry>> {
        let state = lock(&self.state);
        state.pending.values().chain(&state.recent).find(|entry| is_it(entry)).cloned()
    }

    /// `None` removes it.
    pub fn set_receipt(&self, id: &HandoffId, channel: &str, receipt: Option<String>) {
        let mut state = lock(&self.state);
        let Some(entry) = state.find(id) else { return };
        match receipt {
            Some(receipt) => Arc::make_mut(entry).receipts.insert(channel.into(), receipt),
            None => Arc::make_mut(entry).receipts.remove(channel),
        };
        let handoff = entry.clone();
        let change = match handoff.is_pending() {
            true => FeedMessage::Handoff { handoff },
            false => FeedMessage::Earlier { handoff },
        };
        self.changes.send(change).ok();
    }

    pub fn add_earlier(&self, handoff: Arc<Entry>) {
        let mut state = lock(&self.state);
        if !handoff.is_live_link() && state.remember(&handoff) {
            self.changes.send(FeedMessage::Earlier { handoff }).ok();
        }
    }

    /// One from the history, unless the feed knows better.
    pub fn restore(&self, handoff: Arc<Entry>) {
        let mut state = lock(&self.state);
        let is_new = state.find(&handoff.record.handoff_id).is_none();
        if is_new && !handoff.is_live_link() && state.remember(&handoff) {
            self.changes.send(FeedMessage::Earlier { handoff }).ok();
        }
    }

    pub fn withdraw(&self, id: &HandoffId) {
        self.take_off(&mut lock(&self.state), id);
    }

    fn take_off(&self, state: &mut FeedState, id: &HandoffId) {
        if state.pending.remove(id).is_some() {
            self.changes.send(FeedMessage::Withdrawn { handoff_id: id.clone() }).ok();
        }
    }

    /// Returns whether that is a change.
    pub fn set_fault(&self, name: &str, cause: Option<String>) -> bool {
        let mut state = lock(&self.state);
        let before = match &cause {
            Some(cause) => state.faults.insert(name.into(), cause.clone()),
            None => state.faults.remove(name),
        };
        let changed = before != cause;
        if changed {
            self.changes.send(FeedMessage::Fault { name: name.into(), cause }).ok();
        }
        changed
    }

    /// The pending handoffs, oldest first.
    pub fn pending(&self) -> Vec<Arc<Entry>> {
        lock(&self.state).queue()
    }

    pub fn agent_joined(&self, agent: Agent) {
        let (mut state, agent) = (lock(&self.state), Arc::new(agent));
        state.agents.insert(agent.agent_id.clone(), agent.clone());
        self.changes.send(FeedMessage::Agent { agent }).ok();
    }

    /// Does nothing if it has left.
    pub fn change_agent(&self, agent_id: &str, change: impl FnOnce(&mut Agent)) {
        let mut state = lock(&self.state);
        let Some(agent) = state.agents.get_mut(agent_id) else { return };
        let before = agent.clone();
        change(Arc::make_mut(agent));
        if *agent != before {
            self.changes.send(FeedMessage::Agent { agent: agent.clone() }).ok();
        }
    }

    pub fn agent_left(&self, agent_id: &str) {
        let mut state = lock(&self.state);
        if state.agents.remove(agent_id).is_some() {
            self.changes.send(FeedMessage::AgentLeft { agent_id: agent_id.into() }).ok();
        }
    }

    /// On a sidecar, call `Registry::note`, which hides secrets first.
    pub fn note(&self, mut activity: Activity) {
        if let Some(agent) = activity.agent_id.as_ref().and_then(|id| self.agent(id)) {
            activity.labels.clone_from(&agent.labels);
        }
        activity.scope.extend(self.scope.clone());
        crate::telemetry::print_event(activity.wide_event());
        let record = HistoryRecord::Activity(Box::new(activity));
        self.journals.report(Report { record, event: Default::default() });
    }

    /// The longest connected first.
    pub fn agents(&self) -> Vec<Arc<Agent>> {
        let mut agents: Vec<_> = lock(&self.state).agents.values().cloned().collect();
        agents.sort_by_key(|agent| agent.connected_at);
        agents
    }

    pub fn live_link(&self, id: &HandoffId) -> Option<Arc<Entry>> {
        lock(&self.state).links.get(id).cloned()
    }

    pub fn agent(&self, agent_id: &str) -> Option<Arc<Agent>> {
        lock(&self.state).agents.get(agent_id).cloned()
    }

    /// Completes when dashboards and hubs have been sent every change.
    pub async fn close(&self) {
        if self.journals.for_hub.has_had_a_reader() {
            self.journals.for_hub.settle(HUB_RESTART_TIME).await;
        }
        self.closed.cancel();
        self.writers.close();
        tokio::time::timeout(CLOSE_TIME, self.writers.wait()).await.ok();
    }

    pub fn subscribe(self: &Arc<Self>) -> Subscription {
        Subscription { feed: self.clone(), changes: None }
    }
}

pub struct Subscription {
    feed: Arc<Feed>,
    changes: Option<broadcast::Receiver<Arc<SharedMessage>>>,
}

impl Subscription {
    /// A snapshot first, and again whenever the caller has fallen behind. Safe to cancel.
    pub async fn next(&mut self) -> FeedMessage {
        self.next_shared().await.message.clone()
    }

    /// The same, for a consumer that writes it to a socket.
    pub async fn next_shared(&mut self) -> Arc<SharedMessage> {
        if let Some(changes) = &mut self.changes
            && let Ok(change) = changes.recv().await
        {
            return change;
        }
        let state = lock(&self.feed.state);
        self.changes = Some(self.feed.changes.0.subscribe());
        SharedMessage::new(FeedMessage::Snapshot {
            scope: self.feed.scope.clone(),
            handoffs: state.queue(),
            recent: state.recent.iter().cloned().collect(),
            agents: state.agents.values().cloned().collect(),
            links: state.links.values().cloned().collect(),
            faults: state.faults.clone(),
        })
    }
}

/// Milliseconds since 1970.
pub fn now_ms() -> u64 {
    std::time::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_millis() as u64)
}

/// Milliseconds since 1970 as `2026-01-31T09:30:00.000Z`.
pub fn iso_time(ms: u64) -> String {
    format!("{:.3}", jiff::Timestamp::from_millisecond(ms as i64).unwrap_or_default())
}

/// An id that is unique across a fleet and easy to copy.
pub fn new_id() -> String {
    crate::net::token::random::<10>().iter().map(|byte| format!("{byte:02x}")).collect()
}

#[cfg(test)]
mod tests;
