//! What one connection has learned of the browser's targets and of the agent's sessions.

use std::collections::HashMap;

use serde::Deserialize;

use super::{ContextId, SessionId, TargetId};

/// The parts of `Target.TargetInfo` that handback reads.
#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TargetInfo {
    pub target_id: TargetId,
    #[serde(rename = "type")]
    pub kind: String,
    #[serde(default)]
    pub url: String,
    #[serde(default)]
    pub attached: bool,
    pub browser_context_id: Option<ContextId>,
    #[serde(default)]
    pub title: String,
    pub opener_id: Option<TargetId>,
    pub subtype: Option<String>,
}

impl TargetInfo {
    /// A page of which only the id is known.
    pub fn page(target_id: TargetId) -> Self {
        let (kind, (url, title, browser_context_id, opener_id, subtype)) =
            ("page".into(), Default::default());
        Self { target_id, kind, url, attached: true, browser_context_id, title, opener_id, subtype }
    }

    /// A tab that a person could be shown, and not a prerender or the browser's own interface.
    pub fn is_page(&self) -> bool {
        self.kind == "page" && self.subtype.is_none() && !self.url.starts_with("devtools://")
    }
}

/// The reply to `Target.getTargetInfo`, and the event `Target.targetInfoChanged`.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TargetInfoReply {
    pub target_info: TargetInfo,
}

/// The event `Target.attachedToTarget`.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Attached {
    pub session_id: SessionId,
    pub target_info: TargetInfo,
    #[serde(default)]
    pub waiting_for_debugger: bool,
}

/// The event `Target.detachedFromTarget`, and the reply to an attach.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SessionRef {
    pub session_id: SessionId,
}

/// The reply to `Target.getBrowserContexts`.
#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Contexts {
    /// Those that were created, and so not the default one.
    pub browser_context_ids: Vec<ContextId>,
    pub default_browser_context_id: Option<ContextId>,
}

/// One of the agent's sessions, with whatever its owner keeps about it.
#[derive(Debug)]
pub struct Node<T> {
    pub target: TargetId,
    pub kind: String,
    /// `None` for the browser target.
    pub context: Option<ContextId>,
    parent: String,
    pub state: T,
}

/// The agent's sessions by id. Detaching one silently ends those attached through it.
#[derive(Debug)]
pub struct Sessions<T>(HashMap<String, Node<T>>);

impl<T> Default for Sessions<T> {
    fn default() -> Self {
        Self(HashMap::new())
    }
}

impl<T> Sessions<T> {
    pub fn insert(&mut self, id: &str, parent: &str, info: TargetInfo, state: T) {
        let TargetInfo { target_id: target, kind, browser_context_id: context, .. } = info;
        self.0.insert(id.into(), Node { target, kind, context, parent: parent.into(), state });
    }

    /// Returns the ids of the session and of all below it.
    pub fn remove(&mut self, id: &str) -> Vec<String> {
        let mut gone = vec![id.to_owned()];
        let mut next = 0;
        while let Some(parent) = gone.get(next).cloned() {
            self.0.remove(&parent);
            gone.extend(self.0.extract_if(|_, node| node.parent == parent).map(|(id, _)| id));
            next += 1;
        }
        gone
    }

    pub fn get(&self, id: &str) -> Option<&Node<T>> {
        self.0.get(id)
    }

    pub fn get_mut(&mut self, id: &str) -> Option<&mut Node<T>> {
        self.0.get_mut(id)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&String, &Node<T>)> {
        self.0.iter()
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = (&String, &mut Node<T>)> {
        self.0.iter_mut()
    }

    pub fn in_context(
        &mut self,
        context: &ContextId,
    ) -> impl Iterator<Item = (&String, &mut Node<T>)> {
        self.iter_mut().filter(move |(_, node)| node.context.as_ref() == Some(context))
    }

    pub fn on_target(&self, target: &TargetId) -> Option<&Node<T>> {
        self.0.values().find(|node| node.target == *target)
    }

    /// The tab that a session belongs to: its own page, or the page above a frame or a worker.
    pub fn page_of(&self, id: &str) -> Option<&TargetId> {
        let chain = std::iter::successors(self.0.get(id), |node| self.0.get(&node.parent));
        chain.take(self.0.len()).find(|node| node.kind == "page").map(|node| &node.target)
    }
}
