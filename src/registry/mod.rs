//! Where handoffs are raised, found and ended, and where connections learn of pauses.
//!
//! Invariant: connections and pauses change under one lock, so every connection, however new, has
//! been ordered to enforce every pause before it reads its first command.

mod archive;
mod connections;
mod handoff;
mod raise;
mod secrets;
mod snapshot;
mod tabs;
mod task;

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use serde_json::Value;
use tokio::sync::watch;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use self::{archive::Archive, secrets::SharedVault};
pub use self::{
    connections::{AgentInfo, Connection, ConnectionLease},
    handoff::Handoff,
    raise::Raise,
    snapshot::{Caller, Snapshot},
    tabs::TabHint,
};
use crate::{
    cdp::ContextId,
    feed::Feed,
    handoff::{Code, Ending, HandoffId, Outcome, Refusal},
    limits::Limits,
    lock,
    relay::{Control, Pause},
    upstream::Upstream,
};

const SHUTTING_DOWN: &str = "handback is shutting down.";

pub struct RegistrySettings {
    pub limits: Arc<Limits>,
    /// What links begin with, without a trailing slash. A restarted tunnel changes it.
    pub public_url: watch::Receiver<String>,
    pub shield: bool,
    pub pod: Option<String>,
}

pub struct Registry {
    pub limits: Arc<Limits>,
    pub feed: Arc<Feed>,
    pub upstream: Arc<Upstream>,
    /// Cancelled when shutdown begins.
    pub draining: CancellationToken,
    public_url: watch::Receiver<String>,
    pod: Option<String>,
    secrets: Arc<SharedVault>,
    state: Mutex<RegistryState>,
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
    archive: Archive,
    /// Shutdown has closed the connections, and closes any that was still being dialled.
    is_closed: bool,
}

impl Registry {
    pub fn new(upstream: Arc<Upstream>, settings: RegistrySettings) -> Arc<Self> {
        let RegistrySettings { limits, public_url, shield, pod } = settings;
        Arc::new(Self {
            limits,
            feed: Arc::default(),
            upstream,
            draining: CancellationToken::new(),
            public_url,
            pod,
            secrets: Arc::new(SharedVault::new(shield)),
            state: Mutex::default(),
            changed: watch::Sender::new(()),
            tasks: TaskTracker::new(),
        })
    }

    /// A handoff that is open or ended lately. Of an older one there is only its [file](Self::file).
    pub fn get(&self, id: &HandoffId) -> Result<Arc<Handoff>, Refusal> {
        let mut state = lock(&self.state);
        state.archive.forget_old(Instant::now());
        let open = state.open.iter().find(|handoff| handoff.id == *id);
        open.or_else(|| state.archive.whole(id)).cloned().ok_or_else(|| {
            match state.archive.snapshot(id) {
                Some(snapshot) => snapshot.entry.record.too_late(),
                None => Code::UnknownHandoff
                    .because("no handoff has that id, or it ended over 10 minutes ago"),
            }
        })
    }

    pub fn snapshot(&self, id: &HandoffId) -> Result<Snapshot, Refusal> {
        let found = self.get(id).map(|handoff| handoff.snapshot());
        found.or_else(|refusal| lock(&self.state).archive.snapshot(id).ok_or(refusal))
    }

    /// The handoff of a link, which may have ended. A wrong id reads like a wrong token.
    pub fn open_link(&self, id: &HandoffId, token: &str) -> Result<Arc<Handoff>, Refusal> {
        let handoff = self.get(id).ok().filter(|handoff| handoff.token.matches(token));
        handoff.ok_or_else(|| Code::Unauthorized.because("this link is wrong or has expired"))
    }

    /// The handoffs that pause an agent and have not ended, oldest first.
    pub fn pending(&self) -> Vec<Arc<Handoff>> {
        let open = lock(&self.state).open.clone();
        open.into_iter().filter(|handoff| handoff.via.pauses() && handoff.is_pending()).collect()
    }

    /// Every handoff whose pause is in force. It outlasts the ending by the time that clean-up takes.
    pub fn pausing(&self) -> Vec<Arc<Handoff>> {
        lock(&self.state).open.iter().filter(|handoff| handoff.via.pauses()).cloned().collect()
    }

    pub fn refuse_if_paused(&self, context: &ContextId) -> Result<(), Refusal> {
        match self.pausing().iter().any(|handoff| handoff.brief.context == *context) {
            true => {
                Err(Code::Forbidden.because("a person has this page; wait for the handoff to end"))
            }
            false => Ok(()),
        }
    }

    /// Takes the person's secrets out of JSON that is meant for an agent.
    pub fn scrub(&self, json: String) -> String {
        let shield = self.secrets.shields.borrow().clone();
        if shield.is_empty() { json } else { shield.scrub_json(json) }
    }

    pub fn scrub_value(&self, value: &Value) -> Value {
        crate::cdp::decode(&self.scrub(value.to_string())).unwrap_or_default()
    }

    /// Agents may connect while it drains, but not once the process is about to exit.
    pub fn refuse_if_closed(&self) -> Result<(), Refusal> {
        match lock(&self.state).is_closed {
            true => Err(Code::ShuttingDown.because(SHUTTING_DOWN)),
            false => Ok(()),
        }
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
        {
            let mut state = lock(&self.state);
            state.is_closed = true;
            for connection in state.connections.values() {
                connection.relay.control(Control::Close(SHUTTING_DOWN));
            }
        }
        self.tasks.close();
        tokio::time::timeout(Duration::from_secs(3), self.tasks.wait()).await.ok();
        self.upstream.close().await;
    }
}

/// An id that is unique across a fleet and easy to copy.
fn new_id() -> String {
    crate::net::token::random::<10>().iter().map(|byte| format!("{byte:02x}")).collect()
}
