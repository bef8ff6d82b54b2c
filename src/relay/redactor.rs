//! The privacy shield on one connection.
//!
//! While a field holds a secret, each command that may read its document is preceded, on the same
//! session, by a check of which fields still do. The browser answers in order, so the shield is up to
//! date when the agent's reply comes, and nothing waits.

mod reads;
mod worlds;

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
    time::Instant,
};

use chromiumoxide_cdp::cdp::browser_protocol::{
    dom::DescribeNodeParams,
    page::{RemoveScriptToEvaluateOnNewDocumentParams, ScreencastFrameAckParams, ScriptIdentifier},
};
use chromiumoxide_types::Command as Typed;
use futures_util::{FutureExt, future::BoxFuture};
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
        shield::{Document, Intercepted, Navigation, Reads, Shield, Source, View},
    },
    upstream::Address,
};

/// For each of: questions in flight, commands that read fields or storage, and sessions' views.
const MOST: usize = 1024;

/// What the shield has asked on one of the agent's sessions.
enum Question {
    /// Which fields of a document hold a secret. The command behind it may leave the page.
    Check { document: String, leaving: Option<Leaving> },
    /// Which element the function behind it is given.
    Argument { command: i32 },
    /// To mask the submitted secrets that a page shows again. The reply names a script, which is then removed.
    MaskEchoes,
}

struct Leaving {
    tab: TargetId,
    is_reload: bool,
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
    questions: HashMap<u64, (SessionId, Question)>,
    last_ticket: u64,
    /// The commands in flight that read fields or storage, by session and id.
    readers: HashMap<(String, i32), Reads>,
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
        let reader = message.id().filter(|_| !self.readers.is_empty());
        let reads = reader.and_then(|id| self.readers.remove(&(message.session.into(), id)));
        let Some((clean, removed)) = view.scrub(text, message, reads.unwrap_or_default()) else {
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
        let Some((session, question)) = self.questions.remove(&ticket) else { return };
        match question {
            Question::Check { document, leaving } => self.checked(&document, leaving, reply),
            Question::Argument { command } => self.described(&session, command, reply),
            Question::MaskEchoes => self.masked(&session, reply),
        }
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
            questions: HashMap::new(),
            last_ticket: 0,
            readers: HashMap::new(),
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
                    self.questions.retain(|_, (asked_on, _)| *asked_on != session);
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
        if self.shield.has_documents() && reads::storage(command) {
            self.reads_of(command).storage = true;
        }
        let Some(tab) = view.guarded_tab() else { return };
        let class = class(method);
        let may_read = matches!(class, Class::Script | Class::Navigation | Class::Other);
        if !may_read || method == "Page.screencastFrameAck" {
            return;
        }
        let takes_picture =
            matches!(method, "Page.captureScreenshot" | "Page.printToPDF" | "Page.startScreencast");
        let is_reload = method == "Page.reload";
        let mut leaving =
            (class == Class::Navigation).then(|| Leaving { tab: tab.clone(), is_reload });
        let mut watched = view.watched().filter(|document| document.typist.is_none()).peekable();
        while let Some(document) = watched.next() {
            // Each document says what it has sent before the tab counts as left.
            let leaving = leaving.take_if(|_| watched.peek().is_none());
            self.check(session, document, takes_picture, leaving);
        }
        if leaving.is_some() {
            self.vault.change(|vault, now| vault.abandon(tab, is_reload, now));
        }
        if takes_picture {
            for (origin, secrets) in view.echoes() {
                self.ask(session, watcher::mask_echoes(origin, &secrets), Question::MaskEchoes);
            }
        }
        let holds_secret = view.watched().any(|document| document.holds_secret());
        if holds_secret {
            for stand_in in self.worlds.add_stand_ins(session) {
                self.send(session, stand_in);
            }
        }
        let has_fields = holds_secret || view.shows_answer();
        if has_fields && reads::fields(command, || holds_secret && self.worlds.runs(command)) {
            self.reads_of(command).fields = true;
            if holds_secret && let Some(object) = reads::only_argument(command) {
                let describe = DescribeNodeParams::builder().object_id(object).build();
                self.ask(session, describe, Question::Argument { command: command.id });
            }
        }
    }

    fn reads_of(&mut self, command: &Command) -> &mut Reads {
        if self.readers.len() >= MOST {
            self.readers.clear();
        }
        self.readers.entry((command.session().into(), command.id)).or_default()
    }

    fn check(
        &mut self,
        session: &str,
        document: &Document,
        takes_picture: bool,
        leaving: Option<Leaving>,
    ) {
        let Some(world) = document.world else { return };
        let call = format!("check({takes_picture}, {})", document.last_sent);
        let check = watcher::evaluate(world, watcher::order(document.name(), &call));
        self.ask(session, check, Question::Check { document: document.name().into(), leaving });
    }

    fn ask(&mut self, session: &str, command: impl Typed, question: Question) {
        if self.questions.len() >= MOST {
            return;
        }
        let (method, params) =
            (command.identifier().into(), serde_json::json!(command).to_string());
        self.last_ticket += 1;
        let (session, ticket) = (SessionId::new(session), self.last_ticket);
        self.questions.insert(ticket, (session.clone(), question));
        self.actions.push_back(Action::Ask { session, method, params, ticket });
    }

    fn checked(&self, document: &str, leaving: Option<Leaving>, reply: &Message) {
        let reply = match reply.kind {
            MessageKind::Result(_) => cdp::decode(reply.body).map_err(|_| CdpError::Unreadable),
            _ => Err(CdpError::Browser(reply.body.into())),
        };
        self.vault.change(|vault, now| {
            if let Ok(report) = watcher::report_in(reply) {
                vault.report(document, report, now);
            }
            if let Some(Leaving { tab, is_reload }) = leaving {
                vault.abandon(&tab, is_reload, now);
            }
        });
    }

    /// A function that is given a plain field reads no secret, even if the two have the same digit.
    fn described(&mut self, session: &SessionId, command: i32, reply: &Message) {
        #[derive(Deserialize)]
        struct Described {
            node: Node,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Node {
            backend_node_id: i64,
            local_name: String,
        }
        if let Ok(Described { node }) = cdp::decode(reply.body)
            && matches!(&*node.local_name, "input" | "select" | "textarea" | "option")
            && !self.shields.borrow().hides_node(node.backend_node_id)
            && let Some(reads) = self.readers.get_mut(&(session.as_ref().into(), command))
        {
            reads.fields = false;
        }
    }

    fn masked(&mut self, session: &SessionId, reply: &Message) {
        #[derive(Deserialize)]
        struct Added {
            identifier: ScriptIdentifier,
        }
        if let Ok(Added { identifier }) = cdp::decode(reply.body) {
            self.send(session.as_ref(), RemoveScriptToEvaluateOnNewDocumentParams::new(identifier));
        }
    }

    fn send(&mut self, session: &str, command: impl Typed) {
        self.actions.push_back(Action::send(SessionId::new(session), &command));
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
