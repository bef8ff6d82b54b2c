//! What a sidecar asks about logins. It works the same with the sidecar's own store and a hub's.
//!
//! A takeover that names a login [enters](Keeper::enter), and its [`Ticket`] tells it what to do.
//! The store decides that, in `sharing::decide`. The keeper only asks, once for all of this
//! sidecar's takeovers of one login.

pub mod calls;
mod group;
mod hubs;
#[cfg(test)]
mod tests;
mod ticket;

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use tokio::time::timeout;
use tokio_util::task::TaskTracker;

use self::{
    calls::{Call, Reply},
    group::Group,
    hubs::Hubs,
};
pub use self::{
    hubs::SILENCE,
    ticket::{Ticket, Turn},
};
use crate::{
    handoff::HandoffId,
    net::websocket::ServerSocket,
    sharing::{LoginName, Owner, Question, Saved, State, Version},
    store::{Answer, LARGEST_STATE, LoginId, Store, StoreError},
};

/// How long an exit waits to give up its claims, which would otherwise have to run out.
const RELEASE_TIME: Duration = Duration::from_secs(2);

/// Whether a hub keeps the logins of a sidecar that was given no `--store`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum HubExpected {
    /// Only once one has dialled it.
    No,
    /// Its flags are those of a static sidecar, so just after its start it waits for one.
    Perhaps,
    /// It is a pod, and never makes a file of its own.
    Yes,
}

pub struct Keeper {
    /// The sidecar's own.
    pub store: Arc<Store>,
    hub_expected: HubExpected,
    hubs: Hubs,
    groups: Mutex<HashMap<LoginName, Group>>,
    tasks: TaskTracker,
}

impl Keeper {
    pub fn new(store: Arc<Store>, hub_expected: HubExpected) -> Arc<Self> {
        let (groups, tasks) = (Mutex::default(), TaskTracker::new());
        Arc::new(Self { store, hub_expected, hubs: Hubs::new(), groups, tasks })
    }

    /// For a registry that raises nothing.
    pub fn unused() -> Arc<Self> {
        Self::new(Store::nowhere(), HubExpected::No)
    }

    /// A hub may have a lower limit, and then says so when it refuses a save.
    pub fn max_state_size(&self) -> usize {
        if self.uses_hub() { LARGEST_STATE } else { self.store.max_state_size() }
    }

    /// The saved state, for a context that has had none. Nobody is asked.
    pub async fn fetch(&self, name: &LoginName) -> Result<Option<Saved>, StoreError> {
        match self.call(name, Call::Fetch).await? {
            Reply::Fetched(saved) => Ok(saved),
            _ => Err(unexpected()),
        }
    }

    /// Saves a state that the site has renewed in a context that had `had`. It gives `None`, and
    /// writes nothing, if a newer one is saved or the login has been forgotten.
    pub async fn write_back(
        &self,
        name: &LoginName,
        had: &Version,
        state: State,
    ) -> Result<Option<Version>, StoreError> {
        self.check_size(&state)?;
        match self.call(name, Call::WriteBack { had: had.clone(), state }).await? {
            Reply::Written(version) => Ok(version),
            _ => Err(unexpected()),
        }
    }

    /// Uses a socket that a hub has opened, until it closes.
    pub async fn serve_hub(&self, socket: ServerSocket) {
        self.hubs.serve(socket).await;
    }

    /// Call it when every ticket has ended.
    pub async fn close(&self) {
        self.tasks.close();
        timeout(RELEASE_TIME, self.tasks.wait()).await.ok();
    }

    async fn turns(&self, name: &LoginName, question: Question) -> Result<Answer, StoreError> {
        let count = question.waiters.len();
        match self.call(name, Call::Turns(question)).await? {
            Reply::Turns(answer) if answer.verdicts.len() == count => Ok(answer),
            _ => Err(unexpected()),
        }
    }

    async fn save(
        &self,
        name: &LoginName,
        sign_in: HandoffId,
        state: State,
    ) -> Result<Version, StoreError> {
        self.check_size(&state)?;
        let before = self.turns(name, Question::default()).await?.saved;
        let replaces = before.map(|version| version.sign_in);
        match self.call(name, Call::Save { sign_in, replaces, state }).await? {
            Reply::Written(Some(version)) => Ok(version),
            _ => Err(unexpected()),
        }
    }

    fn check_size(&self, state: &State) -> Result<(), StoreError> {
        let (size, most) = (state.bytes.len(), self.max_state_size());
        if size > most { Err(StoreError::TooLarge { size, most }) } else { Ok(()) }
    }

    pub fn is_in_pod(&self) -> bool {
        self.hub_expected == HubExpected::Yes
    }

    pub fn uses_hub(&self) -> bool {
        !self.store.is_named() && (self.is_in_pod() || self.hubs.has_had_one())
    }

    async fn call(&self, name: &LoginName, call: Call) -> Result<Reply, StoreError> {
        // A sidecar with a file of its own has been running without a hub.
        if self.hub_expected == HubExpected::Perhaps && !self.store.exists() {
            self.hubs.arrival().await;
        }
        if self.uses_hub() {
            return self.hubs.call(name, call).await;
        }
        call.perform(&self.store, &LoginId { owner: Owner::default(), name: name.clone() }).await
    }
}

fn unexpected() -> StoreError {
    StoreError::Failed("the hub answered with something else".into())
}
