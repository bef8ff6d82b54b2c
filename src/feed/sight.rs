//! What of the feed one operator may see: nothing beyond their scope, and no link beyond their role.

use std::{
    collections::HashSet,
    sync::{Arc, OnceLock},
};

use tokio_tungstenite::tungstenite::Utf8Bytes;

use super::{Entry, FeedMessage};
use crate::{
    handoff::{HandoffId, Labels},
    policy::{Operator, Role},
};

impl Operator {
    /// The entry as they may see it, if at all.
    pub fn view(&self, entry: &Entry) -> Option<Entry> {
        Some(self.detail(&entry.scope)?.of(entry))
    }

    fn detail(&self, scope: &Labels) -> Option<Detail> {
        if self.may(Role::Admin, scope) {
            Some(Detail::All)
        } else if self.may(Role::Responder, scope) {
            Some(Detail::WithLink)
        } else {
            self.may(Role::Watcher, scope).then_some(Detail::WithoutLink)
        }
    }
}

/// How much of an entry is shown.
#[derive(Clone, Copy)]
enum Detail {
    All,
    WithLink,
    WithoutLink,
}

impl Detail {
    fn of(self, entry: &Entry) -> Entry {
        let mut entry = entry.clone();
        if !matches!(self, Self::All) {
            entry.record.storage_state = None;
            entry.receipts.clear();
        }
        if matches!(self, Self::WithoutLink) {
            entry.record.url = None;
        }
        entry
    }
}

/// A message, and its JSON in each [`Detail`]: written once, however many operators are sent it.
pub struct SharedMessage {
    pub message: FeedMessage,
    texts: [OnceLock<Utf8Bytes>; 3],
}

impl SharedMessage {
    pub(super) fn new(message: FeedMessage) -> Arc<Self> {
        Arc::new(Self { message, texts: Default::default() })
    }

    fn text(&self, detail: Detail) -> Utf8Bytes {
        let write = || {
            let mut message = self.message.clone();
            if let FeedMessage::Handoff { handoff: entry }
            | FeedMessage::Earlier { handoff: entry }
            | FeedMessage::Link { link: entry } = &mut message
            {
                *entry = Arc::new(detail.of(entry));
            }
            json(&message)
        };
        self.texts[detail as usize].get_or_init(write).clone()
    }
}

fn json(message: &FeedMessage) -> Utf8Bytes {
    serde_json::to_string(message).unwrap_or_default().into()
}

/// One operator's socket on the feed. It remembers what it has shown, as the news that something
/// has gone names no scope.
pub struct Sight<F> {
    operator: Operator,
    /// The scope of a hub's sidecar, by its name.
    scope_of_pod: F,
    wants_links: bool,
    /// The most ended handoffs in the first snapshot. A later one must tell all that was missed.
    first_recent: Option<usize>,
    pending: HashSet<HandoffId>,
    agents: HashSet<String>,
    faults: HashSet<String>,
}

impl<F: Fn(&str) -> Labels> Sight<F> {
    pub fn new(operator: Operator, scope_of_pod: F, links: bool, recent: Option<usize>) -> Self {
        let (pending, agents, faults) = Default::default();
        let (wants_links, first_recent) = (links, recent);
        Self { operator, scope_of_pod, wants_links, first_recent, pending, agents, faults }
    }

    /// The text to send for a message, if any.
    pub fn show(&mut self, shared: &SharedMessage) -> Option<Utf8Bytes> {
        let is_shown = match &shared.message {
            FeedMessage::Snapshot { .. } => return Some(self.snapshot(shared.message.clone())),
            FeedMessage::Handoff { handoff } | FeedMessage::Earlier { handoff } => {
                return self.handoff(handoff).map(|detail| shared.text(detail));
            }
            FeedMessage::Link { .. } => self.sees_links(),
            FeedMessage::Withdrawn { handoff_id } => self.pending.remove(handoff_id),
            FeedMessage::Agent { agent } => self.agent(&agent.agent_id, &agent.scope),
            FeedMessage::AgentLeft { agent_id } => self.agents.remove(agent_id),
            FeedMessage::Fault { name, cause: Some(_) } => self.fault(name),
            FeedMessage::Fault { name, cause: None } => self.faults.remove(name),
        };
        is_shown.then(|| shared.text(Detail::All))
    }

    fn snapshot(&mut self, mut message: FeedMessage) -> Utf8Bytes {
        if let FeedMessage::Snapshot { handoffs, recent, agents, links, faults, scope, .. } =
            &mut message
        {
            (self.pending, self.agents, self.faults) = Default::default();
            for list in [&mut *handoffs, recent] {
                list.retain_mut(|entry| match self.handoff(entry) {
                    Some(Detail::All) => true,
                    Some(detail) => {
                        *entry = Arc::new(detail.of(entry));
                        true
                    }
                    None => false,
                });
            }
            recent.truncate(self.first_recent.take().unwrap_or(usize::MAX));
            agents.retain(|agent| self.agent(&agent.agent_id, &agent.scope));
            links.retain(|_| self.sees_links());
            faults.retain(|name, _| self.fault(name));
            if !self.operator.may(Role::Watcher, scope) {
                scope.clear();
            }
        }
        json(&message)
    }

    fn handoff(&mut self, entry: &Entry) -> Option<Detail> {
        let detail = self.operator.detail(&entry.scope);
        if detail.is_some() && entry.is_pending() {
            self.pending.insert(entry.record.handoff_id.clone());
        } else {
            self.pending.remove(&entry.record.handoff_id);
        }
        detail
    }

    /// Live links are for a hub. They are other people's, so nobody who signs in is sent them.
    fn sees_links(&self) -> bool {
        self.wants_links && self.operator.person.is_none()
    }

    fn agent(&mut self, id: &str, scope: &Labels) -> bool {
        let is_shown = self.operator.may(Role::Watcher, scope);
        if is_shown && !self.agents.contains(id) {
            self.agents.insert(id.into());
        }
        is_shown
    }

    fn fault(&mut self, name: &str) -> bool {
        let is_shown = self.operator.may(Role::Watcher, &(self.scope_of_pod)(name));
        if is_shown {
            self.faults.insert(name.into());
        }
        is_shown
    }
}
