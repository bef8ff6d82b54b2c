//! The privacy shield on one connection.

use std::sync::Arc;

use futures_util::{FutureExt, future::BoxFuture};
use tokio::sync::watch;

use super::RelayHandle;
use crate::{
    cdp::{
        ContextId,
        envelope::{Command, Message, MessageKind},
    },
    handoff::shield::{Intercepted, SecretScope, Shield},
    upstream::Address,
};

pub struct Redactor {
    shields: watch::Receiver<Arc<Shield>>,
    shield: Arc<Shield>,
    intercepted: Intercepted,
    private_browser: Option<ContextId>,
    /// Asks which browser this is. It is not sent until there is a secret.
    asking: Option<BoxFuture<'static, Option<ContextId>>>,
}

impl Redactor {
    pub fn new(
        mut shields: watch::Receiver<Arc<Shield>>,
        relay: &RelayHandle,
        address: &Address,
    ) -> Self {
        let (shield, root) = (shields.borrow_and_update().clone(), relay.root());
        let ask = async move { root.contexts().await.default_browser_context_id };
        let asking = (!address.joins_running_browser()).then(|| ask.boxed());
        Self { shields, shield, intercepted: Intercepted::default(), private_browser: None, asking }
    }

    /// Returns the message without secrets, if it had any. `context` finds that of its session.
    pub fn scrub<'a>(
        &mut self,
        text: &str,
        message: &Message,
        context: impl FnOnce() -> Option<&'a ContextId>,
    ) -> Option<String> {
        if self.shields.has_changed().unwrap_or(false) {
            self.shield = self.shields.borrow_and_update().clone();
        }
        if self.shield.is_empty() {
            return None;
        }
        // The answer matters only when there is a message, so it needs no waker.
        if let Some(browser) = self.asking.as_mut().and_then(FutureExt::now_or_never) {
            (self.private_browser, self.asking) = (browser, None);
        }
        let from =
            SecretScope { context: context(), private_browser: self.private_browser.as_ref() };
        let (clean, removed) = self.shield.scrub(text, message, from)?;
        if message.kind == MessageKind::Event("Fetch.requestPaused") {
            self.intercepted.remember(message.body, removed);
        }
        Some(clean)
    }

    /// Returns the command with the real values, if it continues a redacted request.
    pub fn restore(&mut self, command: &Command) -> Option<String> {
        self.intercepted.restore(command)
    }
}
