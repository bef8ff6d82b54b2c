//! Hands each change of the privacy shield to every connection, and ends secrets' lives on time.

use std::{
    sync::{Arc, Mutex, Weak},
    time::Instant,
};

use tokio::{sync::watch, time::sleep_until};

use crate::{
    handoff::shield::{Shield, Vault},
    lock,
};

pub struct SharedVault {
    /// `None` with `--no-shield`.
    vault: Option<Mutex<Vault>>,
    shields: watch::Sender<Arc<Shield>>,
}

impl SharedVault {
    pub fn new(enabled: bool) -> Arc<Self> {
        let vault = enabled.then(Mutex::default);
        let shared = Arc::new(Self { vault, shields: watch::Sender::default() });
        tokio::spawn(expire(Arc::downgrade(&shared), shared.subscribe()));
        shared
    }

    pub fn is_on(&self) -> bool {
        self.vault.is_some()
    }

    pub fn shield(&self) -> Arc<Shield> {
        self.shields.borrow().clone()
    }

    pub fn subscribe(&self) -> watch::Receiver<Arc<Shield>> {
        self.shields.subscribe()
    }

    /// The change is in force on every connection when this returns.
    pub fn change(&self, change: impl FnOnce(&mut Vault, Instant)) {
        let Some(vault) = &self.vault else { return };
        let mut vault = lock(vault);
        change(&mut vault, Instant::now());
        if vault.take_change() {
            self.shields.send_replace(Arc::new(vault.shield().clone()));
        }
    }
}

async fn expire(shared: Weak<SharedVault>, mut shields: watch::Receiver<Arc<Shield>>) {
    loop {
        let deadline = shields.borrow_and_update().next_deadline();
        tokio::select! {
            changed = shields.changed() => if changed.is_err() { return },
            () = sleep_until(deadline.unwrap_or_else(Instant::now).into()), if deadline.is_some() => {
                let Some(shared) = shared.upgrade() else { return };
                shared.change(Vault::expire);
            }
        }
    }
}
