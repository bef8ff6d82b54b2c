//! Logins, as a sidecar uses them: in a takeover, by header, and in writing renewed cookies back.
//! The keeper decides who is asked, and `browser_state` does the work in the browser.

mod header;
mod saving;
mod takeover;
mod write_back;

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Instant,
};

use tokio::sync::{MappedMutexGuard, MutexGuard};
use tokio_util::sync::DropGuard;

pub(super) use self::takeover::{LOGIN_TIME, LoginTakeover};
use super::{Connection, Registry};
use crate::{
    browser_state::{BrowserState, Landmarks},
    cdp::ContextId,
    feed::Activity,
    handoff::Effect,
    lock,
    relay::SharedVault,
    sharing::{LoginName, State, Version},
    telemetry::METRICS,
};

/// Past this, the context that was used longest ago counts as having had nothing.
const MOST_CONTEXTS: usize = 4096;

pub(super) struct Logins {
    /// What people type in takeovers that name a login. It is the shield's own, unless that is off.
    pub typed: Arc<SharedVault>,
    contexts: Mutex<HashMap<ContextId, (Instant, Arc<LoginsOfContext>)>>,
}

/// Whoever puts a state into the context holds this lock meanwhile.
type LoginsOfContext = tokio::sync::Mutex<HashMap<LoginName, Option<Had>>>;

/// One login in one browser context.
#[derive(Clone)]
struct ContextLogin {
    context: ContextId,
    name: LoginName,
    all: Arc<LoginsOfContext>,
}

impl ContextLogin {
    async fn had(&self) -> MappedMutexGuard<'_, Option<Had>> {
        self.take_sites(&[]).await
    }

    /// The same, as this login is about to sign in at these addresses. A context has one account on
    /// a site, so it no longer has any other login there, and writes nothing back to one.
    async fn take_sites(&self, addresses: &[String]) -> MappedMutexGuard<'_, Option<Had>> {
        let mut all = self.all.lock().await;
        let is_elsewhere = |had: &Had| !had.landmarks.shares_a_site_with(addresses);
        all.retain(|name, had| *name == self.name || had.as_ref().is_some_and(is_elsewhere));
        MutexGuard::map(all, |all| all.entry(self.name.clone()).or_default())
    }
}

/// The state that a context was given last, or in which a person signed in.
struct Had {
    version: Version,
    landmarks: Landmarks,
    /// When a header put it in. A page that is older has not been loaded with it.
    put_at: Option<Instant>,
    /// It has been tried on the page where its sign-in ended.
    has_tried_last_page: bool,
    /// This is final: the context's cookies are not written back until it is given a state again.
    has_signed_out: bool,
    /// The connection that carries the write-back, and the guard that ends it.
    write_back: Option<(String, DropGuard)>,
}

impl Had {
    fn new(version: Version, state: &BrowserState) -> Self {
        Self {
            version,
            landmarks: state.landmarks.clone(),
            put_at: None,
            has_tried_last_page: false,
            has_signed_out: false,
            write_back: None,
        }
    }
}

impl Logins {
    pub fn new(shield: &Arc<SharedVault>) -> Self {
        let typed = if shield.is_on() { shield.clone() } else { SharedVault::new(true) };
        Self { typed, contexts: Mutex::default() }
    }

    fn of(&self, context: &ContextId, name: &LoginName) -> ContextLogin {
        let mut contexts = lock(&self.contexts);
        if contexts.len() >= MOST_CONTEXTS {
            let oldest = contexts.values().map(|(used, _)| *used).min();
            contexts.retain(|_, (used, _)| Some(*used) != oldest);
        }
        let new = || (Instant::now(), Arc::default());
        let (used, all) = contexts.entry(context.clone()).or_insert_with(new);
        *used = Instant::now();
        ContextLogin { context: context.clone(), name: name.clone(), all: all.clone() }
    }

    /// Returns whether the state had any.
    fn remove_secrets(&self, state: &mut BrowserState, context: &ContextId) -> bool {
        let shield = self.typed.shield();
        state.remove_secrets(&|value| shield.find_stored(value, context))
    }
}

fn for_the_store(state: &BrowserState) -> State {
    State { bytes: state.to_bytes().into(), sites: state.sites() }
}

impl Registry {
    /// Counts one use of a login, and returns it for the history.
    fn login_used(&self, name: &LoginName, effect: Effect, on: &Connection) -> Activity {
        METRICS.login_used(effect);
        let activity = Activity::login(name.as_str(), effect);
        if on.agent.is_some() { activity.agent(&*on.id) } else { activity }
    }
}
