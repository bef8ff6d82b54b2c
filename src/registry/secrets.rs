//! Hands each change of the privacy shield to every connection.

use std::sync::{Arc, Mutex};

use tokio::sync::watch;

use crate::{
    cdp::ContextId,
    handoff::{
        HandoffId,
        field::SecretEntry,
        shield::{SecretScope, Shield, Vault},
    },
    lock,
    person::Secrets,
};

pub(super) struct SharedVault {
    /// `None` with `--no-shield`.
    vault: Option<Mutex<Vault>>,
    pub shields: watch::Sender<Arc<Shield>>,
}

impl SharedVault {
    pub fn new(enabled: bool) -> Self {
        Self { vault: enabled.then(Mutex::default), shields: watch::Sender::default() }
    }

    pub fn finish(&self, id: &HandoffId) {
        self.change(|vault| vault.finish(id));
    }

    /// Compiling the patterns takes milliseconds, so agents' traffic moves to another thread first.
    fn change(&self, change: impl FnOnce(&mut Vault) -> bool) {
        let Some(vault) = &self.vault else { return };
        tokio::task::block_in_place(|| {
            let mut vault = lock(vault);
            if change(&mut vault) {
                self.shields.send_replace(Arc::new(vault.shield().clone()));
            }
        });
    }
}

/// One takeover's way into the vault.
pub(super) struct VaultAccess {
    pub shared: Arc<SharedVault>,
    pub id: HandoffId,
    pub context: ContextId,
    pub private_browser: Option<ContextId>,
}

impl VaultAccess {
    fn place(&self) -> SecretScope<'_> {
        SecretScope { context: Some(&self.context), private_browser: self.private_browser.as_ref() }
    }
}

impl Secrets for VaultAccess {
    fn is_on(&self) -> bool {
        self.shared.vault.is_some()
    }

    fn field(&self, entry: &SecretEntry) {
        self.shared.change(|vault| vault.field(&self.id, self.place(), &entry.name, &entry.value));
    }

    fn credentials(&self, user: &str, password: &str) {
        self.shared.change(|vault| {
            vault.credentials(&self.id, self.place(), user, password);
            true
        });
    }
}
