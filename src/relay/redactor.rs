//! The privacy shield on one connection.

use std::{collections::VecDeque, sync::Arc, time::Instant};

use futures_util::{FutureExt, future::BoxFuture};
use tokio::sync::watch;

use super::RelayHandle;
use crate::{
    cdp::{
        ContextId,
        envelope::{Command, Message, MessageKind},
        sessions::Sessions,
    },
    handoff::{
        filter::{Action, Clock, Filter, Verdict},
        shield::{Intercepted, SecretScope, Shield},
    },
    upstream::Address,
};

pub struct Redactor {
    shields: watch::Receiver<Arc<Shield>>,
    shield: Arc<Shield>,
    intercepted: Intercepted,
    private_browser: Option<ContextId>,
    /// Asks which browser this is. It is not sent until there is a secret.
    asking: Option<BoxFuture<'static, Option<ContextId>>>,
    actions: VecDeque<Action>,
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
        let (intercepted, actions) = Default::default();
        Self { shields, shield, intercepted, private_browser: None, asking, actions }
    }

    /// Returns the message without secrets, if it had any.
    fn scrub(&mut self, text: &str, message: &Message, sessions: &Sessions) -> Option<String> {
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
        let from = SecretScope {
            context: sessions.context_of(message.session),
            private_browser: self.private_browser.as_ref(),
        };
        let (clean, removed) = self.shield.scrub(text, message, from)?;
        if message.kind == MessageKind::Event("Fetch.requestPaused") {
            self.intercepted.remember(message.body, removed);
        }
        Some(clean)
    }
}

impl Filter for Redactor {
    /// Puts the real values back into a command that continues a redacted request.
    fn agent_sent(&mut self, command: &Command, _: &str, _: &Sessions, _: Instant) -> Verdict {
        let Some(restored) = self.intercepted.restore(command) else { return Verdict::Pass };
        self.actions.push_back(Action::ToBrowser(restored));
        Verdict::Taken
    }

    fn browser_sent(
        &mut self,
        message: &Message,
        text: &str,
        sessions: &Sessions,
        _: Clock,
    ) -> Verdict {
        let Some(clean) = self.scrub(text, message, sessions) else { return Verdict::Pass };
        self.actions.push_back(Action::ToAgent(clean));
        Verdict::Taken
    }

    fn next_action(&mut self) -> Option<Action> {
        self.actions.pop_front()
    }
}
