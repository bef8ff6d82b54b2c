//! Where handoffs are raised, found and ended, and where connections learn of pauses.
//!
//! Invariant: connections and pauses change under one lock, so every connection, however new, has
//! been ordered to enforce every pause before it reads its first command.

mod activities;
mod archive;
mod asks;
mod chronicle;
mod connections;
mod links;
mod logins;
mod pauses;
mod raise;
mod reattach;
mod showing;
mod snapshot;
mod stops;
mod survey;
mod tab_links;
mod tabs;
mod task;
#[cfg(test)]
mod tests;
mod watches;

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, Mutex, Weak},
    time::{Duration, Instant},
};

use serde_json::Value;
use tokio::{
    sync::{oneshot, watch},
    time::sleep_until,
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use self::{archive::Archive, links::Links, logins::Logins, tab_links::TabLink};
pub use self::{
    asks::Caught,
    connections::{AgentInfo, Connection, ConnectionLease},
    links::{AnyLink, Link},
    raise::{Raise, Raised},
    snapshot::{Caller, Proof, Snapshot},
    tabs::TabHint,
    watches::{MOST_WATCH_LINKS, Sight, WatchLink},
};
use crate::{
    feed::{Feed, new_id},
    handoff::{
        Code, Ending, HandoffId, Labels, Outcome, Refusal,
        ask::{blocks::Blocks, lines::Lines},
        pause::Release,
        terms::Rank,
    },
    keeper::Keeper,
    lifecycle::Handoff,
    limits::Limits,
    lock,
    policy::Policy,
    relay::{Control, HiddenTabs, Pause, SharedVault},
    upstream::Upstream,
};

/// How long an ended handoff stays readable.
const KEEP_ENDED_FOR: Duration = Duration::from_secs(600);
const SHUTTING_DOWN: &str = "handback is shutting down.";

pub struct RegistrySettings {
    pub limits: Arc<Limits>,
    /// What links begin with, without a trailing slash. A restarted tunnel changes it.
    pub public_url: watch::Receiver<String>,
    pub shield: bool,
    pub pod: Option<String>,
    pub policy: watch::Receiver<Arc<Policy>>,
    /// Of `--label`.
    pub labels: Labels,
    pub keeper: Arc<Keeper>,
}

pub struct Registry {
    pub limits: Arc<Limits>,
    pub feed: Arc<Feed>,
    pub upstream: Arc<Upstream>,
    pub keeper: Arc<Keeper>,
    /// The one in force.
    pub policy: watch::Receiver<Arc<Policy>>,
    /// Cancelled when shutdown begins.
    pub draining: CancellationToken,
    public_url: watch::Receiver<String>,
    pod: Option<String>,
    keep_ended_for: Duration,
    secrets: Arc<SharedVault>,
    logins: Logins,
    hidden_tabs: HiddenTabs,
    state: Mutex<RegistryState>,
    lines: watch::Sender<Lines>,
    blocks: watch::Sender<Blocks>,
    /// Held while connections are told of the stops, so that no older word follows a newer.
    stopping: tokio::sync::Mutex<()>,
    /// Marked whenever a connection or a handoff comes or goes.
    changed: watch::Sender<()>,
    tasks: TaskTracker,
}

#[derive(Default)]
struct RegistryState {
    connections: BTreeMap<String, Arc<Connection>>,
    /// Until their ending is complete, oldest first.
    open: Vec<Arc<Handoff>>,
    pauses: Vec<Pause>,
    /// The `/json/*` requests that wait, each with its pause.
    held_requests: Vec<(HandoffId, oneshot::Sender<Release>)>,
    stops: stops::Stops,
    links: Links,
    tab_links: HashMap<HandoffId, Arc<TabLink>>,
    /// Oldest first.
    watch_links: Vec<Arc<WatchLink>>,
    archive: Archive,
    /// Shutdown has closed the connections, and closes any that was still being dialled.
    is_closed: bool,
}

impl RegistryState {
    /// Returns when the next thing expires.
    fn forget_expired(&mut self, now: Instant) -> Option<Instant> {
        self.links.forget_expired(now);
        self.archive.forget_expired(now);
        self.archive.next_expiry()
    }
}

impl Registry {
    pub fn new(upstream: Arc<Upstream>, settings: RegistrySettings) -> Arc<Self> {
        Self::keeping_ended_for(KEEP_ENDED_FOR, upstream, settings)
    }

    fn keeping_ended_for(
        keep_ended_for: Duration,
        upstream: Arc<Upstream>,
        settings: RegistrySettings,
    ) -> Arc<Self> {
        let RegistrySettings { limits, public_url, shield, pod, policy, labels, keeper } = settings;
        let secrets = SharedVault::new(shield);
        let registry = Arc::new(Self {
            limits,
            feed: Arc::new(Feed::new(labels)),
            upstream,
            keeper,
            policy,
            lines: watch::Sender::default(),
            blocks: watch::Sender::default(),
            stopping: tokio::sync::Mutex::default(),
            draining: CancellationToken::new(),
            public_url,
            pod,
            keep_ended_for,
            logins: Logins::new(&secrets),
            hidden_tabs: HiddenTabs::default(),
            secrets,
            state: Mutex::default(),
            changed: watch::Sender::new(()),
            tasks: TaskTracker::new(),
        });
        tokio::spawn(forget_expired(Arc::downgrade(&registry)));
        tokio::spawn(survey::keep_surveying(Arc::downgrade(&registry)));
        registry
    }

    /// The link of a handoff that is open or ended lately. Of an older one there is only its
    /// [snapshot](Self::snapshot).
    pub fn link(&self, id: &HandoffId) -> Result<Arc<Link>, Refusal> {
        let state = lock(&self.state);
        match (state.links.get(id), state.archive.get(id)) {
            (Some(link), _) => Ok(link.clone()),
            (None, Some(snapshot)) => Err(snapshot.entry.record.too_late()),
            (None, None) => Err(Refusal::unknown_handoff()),
        }
    }

    pub fn get(&self, id: &HandoffId) -> Result<Arc<Handoff>, Refusal> {
        Ok(self.link(id)?.handoff.clone())
    }

    pub fn snapshot(&self, id: &HandoffId) -> Result<Snapshot, Refusal> {
        let link = self.link(id);
        let current = link.map(|link| self.snapshot_of(&link));
        // Read second, as the handoff may finish in between and only the archive has its cookies.
        lock(&self.state).archive.get(id).cloned().map_or(current, Ok)
    }

    /// The link's address, while it works.
    pub fn url(&self, id: &HandoffId) -> Option<String> {
        self.snapshot(id).ok()?.entry.record.url
    }

    /// Takes an id as an agent gave it, and returns the handoff's own.
    pub fn resolve(&self, given: HandoffId) -> (HandoffId, Proof) {
        let state = lock(&self.state);
        let open = state.open.iter().find(|handoff| handoff.listed_id == given);
        match open.map(|handoff| &handoff.id).or(state.archive.id_listed_as(&given)) {
            Some(id) if *id != given => (id.clone(), Proof::None),
            _ => (given, Proof::KnowsId),
        }
    }

    /// The handoffs that ask for a person and have not ended, oldest first.
    pub fn pending(&self) -> Vec<Arc<Handoff>> {
        let open = lock(&self.state).open.clone();
        open.into_iter()
            .filter(|handoff| handoff.terms.rank != Rank::View && handoff.is_pending())
            .filter(|handoff| !handoff.status().is_deciding())
            .collect()
    }

    /// Takes the person's secrets out of JSON that is meant for an agent.
    pub fn scrub(&self, json: String) -> String {
        let shield = self.secrets.shield();
        if shield.is_empty() { json } else { shield.scrub_json(json) }
    }

    pub fn scrub_value(&self, value: &Value) -> Value {
        crate::cdp::decode(&self.scrub(value.to_string())).unwrap_or_default()
    }

    /// Agents may connect while it drains, but not once the process is about to exit.
    pub fn refuse_if_closed(&self) -> Result<(), Refusal> {
        if lock(&self.state).is_closed {
            return Err(Code::ShuttingDown.because(SHUTTING_DOWN));
        }
        Ok(())
    }

    /// Shutdown waits a little for this work, which owes someone a last word.
    pub fn finish_before_exit<F: Future>(
        &self,
        work: F,
    ) -> impl Future<Output = F::Output> + use<F> {
        self.tasks.track_future(work)
    }

    /// Refuses new handoffs, and completes once no agent is connected and no handoff is open.
    pub async fn drain(&self) {
        self.draining.cancel();
        let is_idle = |(): &()| {
            let state = lock(&self.state);
            state.open.is_empty() && state.connections.values().all(|one| one.agent.is_none())
        };
        self.changed.subscribe().wait_for(is_idle).await.ok();
    }

    /// Cancels every handoff, closes every connection and stops a local browser.
    pub async fn close(&self) {
        self.draining.cancel();
        let open = lock(&self.state).open.clone();
        let cancel = Ending::system(Outcome::Cancelled, SHUTTING_DOWN);
        futures_util::future::join_all(open.iter().map(|handoff| handoff.end(cancel.clone())))
            .await;
        let connections: Vec<_> = {
            let mut state = lock(&self.state);
            state.is_closed = true;
            state.connections.values().cloned().collect()
        };
        let close = |one: &Arc<Connection>| one.relay.control(Control::Close(SHUTTING_DOWN));
        // A local browser's pages must not outlive the connection that holds their requests.
        if self.policy.borrow().gates_requests() {
            connections.iter().filter(|one| one.agent.is_some()).for_each(close);
            self.upstream.close().await;
        }
        connections.iter().for_each(close);
        self.tasks.close();
        tokio::time::timeout(Duration::from_secs(3), self.tasks.wait()).await.ok();
        self.upstream.close().await;
    }
}

/// Cookies and links leave memory when their time is up, whether or not anyone asks again.
async fn forget_expired(registry: Weak<Registry>) {
    while let Some(registry) = registry.upgrade() {
        let now = Instant::now();
        let next =
            lock(&registry.state).forget_expired(now).unwrap_or(now + registry.keep_ended_for);
        drop(registry);
        sleep_until(next.into()).await;
    }
}
