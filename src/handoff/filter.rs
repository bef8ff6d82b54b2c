//! What stands between the agent and the browser. A message passes the filters in order.
//!
//! A filter that takes a command owes its answer. It holds, refuses or rewrites a message by taking
//! it and giving [`Action::ToBrowser`] or [`Action::ToAgent`], now or later. What it gives goes on
//! to the filters after it.

use std::time::Instant;

use super::{Code, HandoffId, Outcome};
use crate::cdp::{
    SessionId, TargetId,
    envelope::{Command, Message},
    sessions::Sessions,
};

/// The time, as a function because most of the browser's messages need no clock.
pub type Clock<'a> = &'a dyn Fn() -> Instant;

/// `text` is what the command or the message was read from.
pub trait Filter: Send {
    fn agent_sent(
        &mut self,
        command: &Command,
        text: &str,
        sessions: &Sessions,
        now: Instant,
    ) -> Verdict;
    fn browser_sent(
        &mut self,
        message: &Message,
        text: &str,
        sessions: &Sessions,
        now: Clock,
    ) -> Verdict;
    fn next_action(&mut self) -> Option<Action>;
    /// The reply to an [`Action::Ask`], before any later message. None comes if the session ends.
    fn answered(&mut self, _ticket: u64, _reply: &Message) {}
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[must_use]
pub enum Verdict {
    Pass,
    Taken,
}

/// What the connection must do, in order.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Action {
    ToBrowser(String),
    ToAgent(String),
    /// A command of our own on one of the agent's sessions. Its reply is dropped.
    Send {
        session: SessionId,
        method: String,
        params: String,
    },
    /// The same from the shield, which is given the reply with this ticket.
    Ask {
        session: SessionId,
        method: String,
        params: String,
        ticket: u64,
    },
    /// Ask the browser where this target is, and tell the router.
    Locate(TargetId),
    /// No gesture of the agent's is under way any more: the person may have the page.
    Settled(HandoffId),
    /// The pause is over, and what it held has been sent or answered.
    Released(HandoffId, Outcome),
    /// An event on the agent's session that is for the person.
    ForwardPrompt {
        to: HandoffId,
        session: SessionId,
        target: TargetId,
        method: &'static str,
        params: String,
    },
    Held(HandoffId),
    Stale(HandoffId),
    Refused(Code),
}

impl Action {
    pub fn send(session: SessionId, command: &impl chromiumoxide_types::Command) -> Self {
        let (method, params) =
            (command.identifier().into(), serde_json::json!(command).to_string());
        Self::Send { session, method, params }
    }
}
