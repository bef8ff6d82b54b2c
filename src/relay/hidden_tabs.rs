//! Tells every agent's connection of the tabs that handback has opened for itself, so that each can
//! keep them from its agent.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use tokio::sync::mpsc;

use super::{Control, Done, RelayHandle};
use crate::{
    cdp::{ContextId, TargetId},
    lock,
    routing::HiddenTab,
};

/// How long after a tab is closed a connection may still be reading of it.
const LAST_NEWS: Duration = Duration::from_secs(30);

#[derive(Clone, Default)]
pub struct HiddenTabs(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    tabs: BTreeMap<u64, HiddenTab>,
    opened: u64,
    relays: Vec<RelayHandle>,
}

impl State {
    fn tell_all(&mut self, done: &Done) {
        self.relays.retain(RelayHandle::is_open);
        let tabs: Arc<[_]> = self.tabs.values().cloned().collect();
        for relay in &self.relays {
            relay.control(Control::HiddenTabs(tabs.clone(), done.clone()));
        }
    }
}

fn nobody_waits() -> Done {
    mpsc::channel(1).0
}

impl HiddenTabs {
    /// From now on this connection is told.
    pub fn hide_from(&self, relay: &RelayHandle) {
        let mut state = lock(&self.0);
        state.relays.retain(RelayHandle::is_open);
        state.relays.push(relay.clone());
        if !state.tabs.is_empty() {
            let tabs = state.tabs.values().cloned().collect();
            relay.control(Control::HiddenTabs(tabs, nobody_waits()));
        }
    }

    /// Completes when every connection expects a tab in this context.
    pub async fn announce(&self, context: &ContextId) -> Announced {
        let (done, mut undone) = mpsc::channel(1);
        let announced = {
            let mut state = lock(&self.0);
            state.opened += 1;
            let number = state.opened;
            state.tabs.insert(number, HiddenTab { context: context.clone(), targets: Vec::new() });
            state.tell_all(&done);
            Announced { all: self.clone(), number, is_known: false }
        };
        drop(done);
        undone.recv().await;
        announced
    }

    fn forget(&self, number: u64) {
        let mut state = lock(&self.0);
        state.tabs.remove(&number);
        state.tell_all(&nobody_waits());
    }
}

/// One tab, which stays hidden until a while after this is dropped.
pub struct Announced {
    all: HiddenTabs,
    number: u64,
    is_known: bool,
}

impl Announced {
    pub fn opened(&mut self, targets: Vec<TargetId>) {
        self.is_known = true;
        let mut state = lock(&self.all.0);
        state.tabs.entry(self.number).and_modify(|tab| tab.targets = targets);
        state.tell_all(&nobody_waits());
    }
}

impl Drop for Announced {
    fn drop(&mut self) {
        let (all, number) = (self.all.clone(), self.number);
        if !self.is_known {
            return all.forget(number);
        }
        tokio::spawn(async move {
            tokio::time::sleep(LAST_NEWS).await;
            all.forget(number);
        });
    }
}
