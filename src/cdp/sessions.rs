//! The agent's sessions on one connection, as its traffic shows them. Every filter reads this tracker.

use std::{
    collections::{HashMap, HashSet},
    time::Instant,
};

use super::{
    ContextId, SessionId, TargetId,
    class::{self, Aim, Class},
    decode,
    envelope::{Command, Message, MessageKind},
    targets::{Attached, SessionRef, TargetInfo},
};

#[derive(Debug)]
pub struct Node {
    pub target: TargetId,
    pub kind: String,
    /// `None` for the browser target, and for a page socket's root until it has been located.
    pub context: Option<ContextId>,
    pub parent: SessionId,
    /// When the agent last acted on or looked at it.
    used: Option<Instant>,
}

/// The root's id is empty. Detaching a session silently ends those attached through it.
#[derive(Debug, Default)]
pub struct Sessions {
    nodes: HashMap<SessionId, Node>,
    used_contexts: UsedContexts,
}

/// The browser contexts that the agent has acted on or looked at, even if their tabs have closed.
#[derive(Debug, Clone, Default)]
pub struct UsedContexts {
    pub named: HashSet<ContextId>,
    /// The default one, whose id a command does not give.
    pub default: bool,
}

/// An agent that has used more is known by the first of them, and by those that it still has open.
const MOST_USED_CONTEXTS: usize = 4096;

impl Sessions {
    /// `page` is the target of a `/devtools/page/` socket, whose root is that page's session.
    pub fn new(page: Option<TargetId>) -> Self {
        let mut sessions = Self::default();
        if let Some(page) = page {
            sessions.insert(SessionId::default(), "", TargetInfo::page(page));
        }
        sessions
    }

    fn insert(&mut self, id: SessionId, parent: &str, info: TargetInfo) {
        let TargetInfo { target_id: target, kind, browser_context_id: context, .. } = info;
        let parent = SessionId::new(parent);
        self.nodes.insert(id, Node { target, kind, context, parent, used: None });
    }

    /// Notes a message once the filters have seen it, so they still know a session at its end.
    pub fn note_message(&mut self, message: &Message) {
        if message.kind == MessageKind::Event("Target.attachedToTarget")
            && let Ok(Attached { session_id, target_info, .. }) = decode(message.body)
        {
            self.insert(session_id, message.session, target_info);
        }
        for id in self.ended_by(message) {
            self.nodes.remove(&id);
        }
    }

    /// Notes a command that goes to the browser.
    pub fn note_command(&mut self, command: &Command, now: Instant) {
        #[derive(serde::Deserialize, Default)]
        #[serde(rename_all = "camelCase")]
        struct Aimed {
            browser_context_id: Option<ContextId>,
        }
        if matches!(class::class(&command.method), Class::Vital | Class::Setting | Class::Preload) {
            return;
        }
        let mut node = self.nodes.get_mut(command.session());
        let is_first = node.as_mut().is_some_and(|node| node.used.replace(now).is_none());
        let context = match node.and_then(|node| node.context.as_ref()) {
            Some(context) => is_first.then(|| context.clone()),
            None if class::aim(&command.method) == Aim::Context => {
                let Aimed { browser_context_id } = decode(command.params()).unwrap_or_default();
                self.used_contexts.default |= browser_context_id.is_none();
                browser_context_id
            }
            None => None,
        };
        if self.used_contexts.named.len() < MOST_USED_CONTEXTS {
            self.used_contexts.named.extend(context);
        }
    }

    pub fn contexts_used(&self) -> UsedContexts {
        let mut used = self.used_contexts.clone();
        let open = self.nodes.values().filter(|node| node.used.is_some());
        used.named.extend(open.filter_map(|node| node.context.clone()));
        used
    }

    pub fn note_context(&mut self, target: &TargetId, context: &ContextId) {
        if let Some(root) = self.nodes.get_mut("").filter(|root| root.target == *target) {
            root.context = Some(context.clone());
        }
    }

    /// If this is a detach: its session, and all below that.
    pub fn ended_by(&self, message: &Message) -> Vec<SessionId> {
        let mut ended = Vec::new();
        if message.kind == MessageKind::Event("Target.detachedFromTarget") {
            ended.extend(decode(message.body).map(|SessionRef { session_id }| session_id));
        }
        let mut next = 0;
        while let Some(parent) = ended.get(next).cloned() {
            let below = self.iter().filter(|(id, node)| node.parent == parent && **id != ended[0]);
            ended.extend(below.map(|(id, _)| id.clone()).collect::<Vec<_>>());
            next += 1;
        }
        ended
    }

    pub fn get(&self, id: &str) -> Option<&Node> {
        self.nodes.get(id)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&SessionId, &Node)> {
        self.nodes.iter()
    }

    pub fn context_of(&self, id: &str) -> Option<&ContextId> {
        self.get(id)?.context.as_ref()
    }

    pub fn on_target(&self, target: &TargetId) -> Option<&Node> {
        self.nodes.values().find(|node| node.target == *target)
    }

    /// The tab that a session belongs to: its own page, or the page above a frame or a worker.
    pub fn page_of(&self, id: &str) -> Option<&TargetId> {
        let chain = std::iter::successors(self.get(id), |node| self.nodes.get(&node.parent));
        chain.take(self.nodes.len()).find(|node| node.kind == "page").map(|node| &node.target)
    }

    /// When the agent last acted on or looked at each tab.
    pub fn tabs_used(&self) -> Vec<(TargetId, Instant)> {
        let used = self.iter().map(|(id, node)| (self.page_of(id.as_ref()), node.used));
        used.filter_map(|(page, used)| page.cloned().zip(used)).collect()
    }
}
