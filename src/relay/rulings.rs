//! A connection's questions to the policy, and the event that tells its agent of a refusal.

use std::collections::HashMap;

use futures_util::{
    FutureExt,
    future::{AbortHandle, BoxFuture, abortable},
};

use super::outbox::Outbox;
use crate::{
    cdp::{ContextId, TargetId, envelope, sessions::Sessions},
    handoff::Refusal,
    routing::{Question, RuleOrder},
};

/// An agent with this many bytes unread misses an announcement.
const MOST_UNREAD: usize = 16 << 20;

/// Rules on a command. Dropping the future withdraws the question.
pub type Judge = Box<dyn Fn(Question) -> BoxFuture<'static, Result<(), Refusal>> + Send + Sync>;

#[derive(Default)]
pub(super) struct Rulings {
    pub judge: Option<Judge>,
    /// By ticket, until their task has finished.
    open: HashMap<u64, AbortHandle>,
}

impl Rulings {
    /// A question becomes a task, which gives its ticket and, unless it is withdrawn, its ruling.
    pub fn carry_out(
        &mut self,
        order: RuleOrder,
    ) -> Option<impl Future<Output = (u64, Option<Result<(), Refusal>>)> + use<>> {
        match order {
            RuleOrder::Ask(ticket, question) => {
                let (ruling, withdraw) = abortable(self.judge.as_ref()?(question));
                self.open.insert(ticket, withdraw);
                Some(ruling.map(move |ruling| (ticket, ruling.ok())))
            }
            RuleOrder::Withdraw(ticket) => {
                self.open.get(&ticket)?.abort();
                None
            }
        }
    }

    pub fn forget(&mut self, ticket: u64) {
        self.open.remove(&ticket);
    }

    pub fn len(&self) -> usize {
        self.open.len()
    }
}

/// An event of handback's for the agent's sessions on one tab, or without one on a context's tabs.
#[derive(Clone)]
pub struct Announcement {
    pub method: &'static str,
    pub params: String,
    pub tab: Option<TargetId>,
    pub context: Option<ContextId>,
}

impl Announcement {
    pub(super) fn send(&self, sessions: &Sessions, to_agent: &mut Outbox) {
        for (id, node) in sessions.iter().filter(|(_, node)| node.kind == "page") {
            let is_meant = match &self.tab {
                Some(tab) => node.target == *tab,
                None => self.context.is_some() && node.context == self.context,
            };
            if is_meant && to_agent.bytes() < MOST_UNREAD {
                to_agent.push(envelope::event(id.as_ref(), self.method, &self.params));
            }
        }
    }
}
