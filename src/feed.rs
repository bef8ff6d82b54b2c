//! The one feed of handoffs: a snapshot and then changes. The dashboard, the hub and the channels
//! all consume it. It holds links, so it is the operator's alone, and never `storageState`.
//!
//! Live links, which pause nobody, are kept apart from the queue. Only a hub asks for them, as it
//! must know where each leads.

mod activity;
mod agent;
mod entry;
mod history_record;
mod journal;
mod journals;
mod message;
mod path;
mod sight;
mod timeline;

use std::{
    collections::{BTreeMap, VecDeque},
    sync::{Arc, Mutex},
    time::Duration,
};

use tokio::sync::broadcast;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

pub use self::{
    activity::{Activity, ActivityKind},
    agent::{Agent, AgentState},
    entry::{Entry, WATCH_TARGET},
    history_record::{EndedHandoff, Gap, HistoryRecord},
    journal::{Batch, Journal, Position, Priority},
    journals::{Journals, Report},
    message::FeedMessage,
    path::{MAX_PATH_CHARS, hide_segments, page_path},
    sight::{SharedMessage, Sight},
    timeline::{MOST_STEPS, Step, StepEvent, Timeline},
};
use crate::{
    handoff::{HandoffId, Labels},
    lock,
};

/// Ended handoffs in a snapshot.
pub const RECENT: usize = 100;
/// Changes that a consumer may be behind before it is given a new snapshot instead.
const BACKLOG: usize = 1024;
/// How long an exit waits for a consumer that does not read.
const CLOSE_TIME: Duration = Duration::from_secs(1);
/// How long an exit waits for a hub to store the last records.
const HUB_RESTART_TIME: Duration = Duration::from_secs(4);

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

pub struct Feed {
    /// A sidecar's `--label`s, which are the scope of all that it has. A hub has none.
    pub scope: Labels,
    state: Mutex<FeedState>,
    changes: broadcast::Sender<Arc<SharedMessage>>,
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
        Self { scope, state, journals, changes: broadcast::Sender::new(BACKLOG), writers, closed }
    }

    fn tell(&self, change: FeedMessage) {
        self.changes.send(SharedMessage::new(change)).ok();
    }

    pub fn publish(&self, entry: impl Into<Arc<Entry>>) {
        let (mut state, mut handoff) = (lock(&self.state), entry.into());
        state.links.remove(&handoff.record.handoff_id);
        if handoff.is_live_link() {
            self.take_off(&mut state, &handoff.record.handoff_id);
            if handoff.is_pending() {
                state.links.insert(handoff.record.handoff_id.clone(), handoff.clone());
            }
            self.tell(FeedMessage::Link { link: handoff });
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
        self.tell(FeedMessage::Handoff { handoff });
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
        let change = if handoff.is_pending() {
            FeedMessage::Handoff { handoff }
        } else {
            FeedMessage::Earlier { handoff }
        };
        self.tell(change);
    }

    pub fn add_earlier(&self, handoff: Arc<Entry>) {
        let mut state = lock(&self.state);
        if !handoff.is_live_link() && state.remember(&handoff) {
            self.tell(FeedMessage::Earlier { handoff });
        }
    }

    /// One from the history, unless the feed knows better.
    pub fn restore(&self, handoff: Arc<Entry>) {
        let mut state = lock(&self.state);
        let is_new = state.find(&handoff.record.handoff_id).is_none();
        if is_new && !handoff.is_live_link() && state.remember(&handoff) {
            self.tell(FeedMessage::Earlier { handoff });
        }
    }

    pub fn withdraw(&self, id: &HandoffId) {
        self.take_off(&mut lock(&self.state), id);
    }

    fn take_off(&self, state: &mut FeedState, id: &HandoffId) {
        if state.pending.remove(id).is_some() {
            self.tell(FeedMessage::Withdrawn { handoff_id: id.clone() });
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
            self.tell(FeedMessage::Fault { name: name.into(), cause });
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
        self.tell(FeedMessage::Agent { agent });
    }

    /// Does nothing if it has left.
    pub fn change_agent(&self, agent_id: &str, change: impl FnOnce(&mut Agent)) {
        let mut state = lock(&self.state);
        let Some(agent) = state.agents.get_mut(agent_id) else { return };
        let before = agent.clone();
        change(Arc::make_mut(agent));
        if *agent != before {
            self.tell(FeedMessage::Agent { agent: agent.clone() });
        }
    }

    pub fn agent_left(&self, agent_id: &str) {
        let mut state = lock(&self.state);
        if state.agents.remove(agent_id).is_some() {
            self.tell(FeedMessage::AgentLeft { agent_id: agent_id.into() });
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
        self.changes = Some(self.feed.changes.subscribe());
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
