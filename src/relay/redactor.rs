//! The privacy shield on one connection.
//!
//! While a field holds a secret, each command that may read its document is preceded, on the same
//! session, by a check of which fields still do. The browser answers in order, so the shield is up to
//! date when the agent's reply comes, and nothing waits.

mod worlds;

use std::{
    collections::{HashMap, HashSet, VecDeque},
    sync::{Arc, LazyLock},
    time::Instant,
};

use chromiumoxide_cdp::cdp::browser_protocol::page::ScreencastFrameAckParams;
use chromiumoxide_types::Command as Typed;
use futures_util::{FutureExt, future::BoxFuture};
use regex::Regex;
use serde::Deserialize;
use tokio::sync::watch;

use self::worlds::AgentWorlds;
use super::{CdpError, RelayHandle, SharedVault, watcher};
use crate::{
    cdp::{
        self, ContextId, SessionId, TargetId,
        class::{Class, class},
        envelope::{Command, Message, MessageKind},
        sessions::Sessions,
    },
    handoff::{
        filter::{Action, Clock, Filter, Verdict},
        shield::{Document, Intercepted, Navigation, Shield, Source, View},
    },
    upstream::Address,
};

/// For each of: checks in flight, scripts that read fields in flight, and sessions' views.
const MOST: usize = 1024;

/// How scripts read what fields hold.
static READS_PROPERTY: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\.value(?-u:\b)|\.valueAsNumber|FormData|\.val\(\)|\.serialize|[{,] *value *[,}][^=;]{0,40}\) *=>")
        .expect("a valid pattern")
});
static NAMES_VALUE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"(['`]|\\"|:")value['`"\\]"#).expect("a valid pattern"));

struct Check {
    session: SessionId,
    document: String,
    /// The command behind it takes this tab elsewhere.
    abandons: Option<TargetId>,
}

pub struct Redactor {
    vault: Arc<SharedVault>,
    shields: watch::Receiver<Arc<Shield>>,
    shield: Arc<Shield>,
    /// Of this shield, by session.
    views: HashMap<String, Arc<View>>,
    intercepted: Intercepted,
    worlds: AgentWorlds,
    /// Those in flight, by ticket.
    checks: HashMap<u64, Check>,
    last_ticket: u64,
    /// The sessions and ids of scripts that read fields where there is no stand-in.
    readers: HashSet<(String, i32)>,
    private_browser: Option<ContextId>,
    /// Asks which browser this is. It is not sent until there is a secret.
    asking: Option<BoxFuture<'static, Option<ContextId>>>,
    actions: VecDeque<Action>,
}

impl Filter for Redactor {
    fn agent_sent(
        &mut self,
        command: &Command,
        text: &str,
        sessions: &Sessions,
        _: Instant,
    ) -> Verdict {
        if self.has_secrets() {
            self.prepare_for(command, sessions);
        }
        // A request that is continued from its redacted copy gets the real values back.
        let restored = self.intercepted.restore(command);
        if restored.is_none() && self.actions.is_empty() {
            return Verdict::Pass;
        }
        self.actions.push_back(Action::ToBrowser(restored.unwrap_or_else(|| text.into())));
        Verdict::Taken
    }

    fn browser_sent(
        &mut self,
        message: &Message,
        text: &str,
        sessions: &Sessions,
        _: Clock,
    ) -> Verdict {
        if let MessageKind::Event(method) = message.kind {
            self.follow(method, message, sessions);
        }
        if !self.has_secrets() {
            return Verdict::Pass;
        }
        let view = self.view(message.session, sessions);
        if message.kind == MessageKind::Event("Page.screencastFrame")
            && self.drops_frame(&view, message)
        {
            return Verdict::Taken;
        }
        let reads_fields = !self.readers.is_empty()
            && message.id().is_some_and(|id| self.readers.remove(&(message.session.into(), id)));
        let Some((clean, removed)) = view.scrub(text, message, reads_fields) else {
            return Verdict::Pass;
        };
        if message.kind == MessageKind::Event("Fetch.requestPaused") {
            self.intercepted.remember(message.body, removed);
        }
        self.actions.push_back(Action::ToAgent(clean));
        Verdict::Taken
    }

    fn next_action(&mut self) -> Option<Action> {
        self.actions.pop_front()
    }

    fn answered(&mut self, ticket: u64, reply: &Message) {
        let Some(Check { document, abandons, .. }) = self.checks.remove(&ticket) else { return };
        let reply = match reply.kind {
            MessageKind::Result(_) => cdp::decode(reply.body).map_err(|_| CdpError::Unreadable),
            _ => Err(CdpError::Browser(reply.body.into())),
        };
        self.vault.change(|vault, now| {
            if let Ok(report) = watcher::report_in(reply) {
                vault.report(&document, report, now);
            }
            if let Some(tab) = abandons {
                vault.abandon(&tab, now);
            }
        });
    }
}

impl Redactor {
    pub fn new(vault: Arc<SharedVault>, relay: &RelayHandle, address: &Address) -> Self {
        let (mut shields, root) = (vault.subscribe(), relay.root());
        let shield = shields.borrow_and_update().clone();
        let ask = async move { root.contexts().await.default_browser_context_id };
        Self {
            vault,
            shields,
            shield,
            views: HashMap::new(),
            intercepted: Intercepted::default(),
            worlds: AgentWorlds::default(),
            checks: HashMap::new(),
            last_ticket: 0,
            readers: HashSet::new(),
            private_browser: None,
            asking: (!address.joins_running_browser()).then(|| ask.boxed()),
            actions: VecDeque::new(),
        }
    }

    /// Takes up the latest shield.
    fn has_secrets(&mut self) -> bool {
        if self.shields.has_changed().unwrap_or(false) {
            self.shield = self.shields.borrow_and_update().clone();
            self.views.clear();
        }
        !self.shield.is_empty()
    }

    fn view(&mut self, session: &str, sessions: &Sessions) -> Arc<View> {
        // The answer matters only when there is a message, so it needs no waker.
        if let Some(browser) = self.asking.as_mut().and_then(FutureExt::now_or_never) {
            (self.private_browser, self.asking) = (browser, None);
            self.views.clear();
        }
        if let Some(view) = self.views.get(session) {
            return view.clone();
        }
        if self.views.len() >= MOST {
            self.views.clear();
        }
        let node = sessions.get(session);
        let source = Source {
            target: node.map(|node| node.target.clone()),
            tab: sessions.page_of(session).cloned(),
            context: sessions.context_of(session).cloned(),
            private_browser: self.private_browser.clone(),
            is_browser: node.map_or(session.is_empty(), |node| node.kind == "browser"),
        };
        let view = Arc::new(View::new(self.shield.clone(), source));
        self.views.insert(session.into(), view.clone());
        view
    }

    fn follow(&mut self, method: &str, event: &Message, sessions: &Sessions) {
        if let Some(change) = method.strip_prefix("Runtime.executionContext") {
            return self.worlds.follow(event.session, change, event.body);
        }
        match method {
            "Target.detachedFromTarget" => {
                for session in sessions.ended_by(event) {
                    self.worlds.forget(session.as_ref());
                    self.checks.retain(|_, check| check.session != session);
                }
            }
            "Target.targetDestroyed" if self.has_secrets() => self.target_closed(event.body),
            "Page.frameNavigated"
                if self.has_secrets()
                    && self.view(event.session, sessions).guarded_tab().is_some() =>
            {
                self.navigated(event.body);
            }
            _ => {}
        }
    }

    /// Queues what must reach the page before this command does.
    fn prepare_for(&mut self, command: &Command, sessions: &Sessions) {
        let (session, method) = (command.session(), &*command.method);
        let view = self.view(session, sessions);
        let Some(tab) = view.guarded_tab() else { return };
        let class = class(method);
        let may_read = matches!(class, Class::Script | Class::Navigation | Class::Other);
        if !may_read || method == "Page.screencastFrameAck" {
            return;
        }
        let takes_picture =
            matches!(method, "Page.captureScreenshot" | "Page.printToPDF" | "Page.startScreencast");
        let first_ticket = self.last_ticket + 1;
        for document in view.watched().filter(|document| document.typist.is_none()) {
            self.check(session, document, takes_picture);
        }
        if class == Class::Navigation {
            match self.checks.get_mut(&self.last_ticket.max(first_ticket)) {
                Some(last) => last.abandons = Some(tab.clone()),
                None => self.vault.change(|vault, now| vault.abandon(tab, now)),
            }
        }
        if view.watched().any(|document| document.holds_secret()) {
            for stand_in in self.worlds.add_stand_ins(session) {
                self.send(session, stand_in);
            }
            if self.reads_fields(command) {
                if self.readers.len() >= MOST {
                    self.readers.clear();
                }
                self.readers.insert((session.into(), command.id));
            }
        }
    }

    fn check(&mut self, session: &str, document: &Document, takes_picture: bool) {
        let Some(world) = document.world.filter(|_| self.checks.len() < MOST) else { return };
        let order = watcher::order(
            document.name(),
            &format!("check({takes_picture}, {})", document.last_sent),
        );
        let (method, params) = untyped(watcher::evaluate(world, order));
        self.last_ticket += 1;
        let (session, ticket) = (SessionId::new(session), self.last_ticket);
        let document = document.name().into();
        self.checks.insert(ticket, Check { session: session.clone(), document, abandons: None });
        self.actions.push_back(Action::Ask { session, method, params, ticket });
    }

    fn send(&mut self, session: &str, command: impl Typed) {
        self.actions.push_back(Action::send(SessionId::new(session), &command));
    }

    fn reads_fields(&self, command: &Command) -> bool {
        let script = command.params();
        match &*command.method {
            "Runtime.getProperties" | "DOM.getAttributes" => true,
            "Runtime.evaluate" | "Runtime.callFunctionOn" => {
                NAMES_VALUE.is_match(script)
                    || (READS_PROPERTY.is_match(script) && !self.worlds.runs(command))
            }
            _ => false,
        }
    }

    /// A frame from before the masks is not for the agent. The browser must still hear of it.
    fn drops_frame(&mut self, view: &View, message: &Message) -> bool {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Frame {
            metadata: Metadata,
            session_id: i64,
        }
        #[derive(Deserialize)]
        struct Metadata {
            timestamp: Option<f64>,
        }
        if view.guarded_tab().is_some()
            && let Ok(Frame { metadata, session_id }) = cdp::decode(message.body)
            && view.is_visible_at(metadata.timestamp.unwrap_or(f64::MAX))
        {
            self.send(message.session, ScreencastFrameAckParams::new(session_id));
            return true;
        }
        false
    }

    fn navigated(&self, params: &str) {
        #[derive(Deserialize)]
        struct Navigated {
            frame: Frame,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Frame {
            id: String,
            loader_id: String,
            url: String,
        }
        if let Ok(Navigated { frame }) = cdp::decode(params) {
            let to = Navigation { frame: &frame.id, loader: &frame.loader_id, url: &frame.url };
            self.vault.change(|vault, now| vault.navigated(&to, now));
        }
    }

    fn target_closed(&self, params: &str) {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Destroyed {
            target_id: TargetId,
        }
        if let Ok(Destroyed { target_id }) = cdp::decode(params) {
            self.vault.change(|vault, now| vault.target_closed(&target_id, now));
        }
    }
}

fn untyped(command: impl Typed) -> (String, String) {
    (command.identifier().into(), serde_json::json!(command).to_string())
}
