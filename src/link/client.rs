//! What a connection asks of the port that accepted its agent: answering handback's own commands.

use futures_util::future::BoxFuture;

use crate::{
    cdp::{TargetId, envelope::Command},
    handoff::{HandoffId, pause::Gate},
};

/// Answers the commands that are handback's own.
pub trait Sentinels: Send {
    /// `None` for a command that is the browser's.
    fn handle(&mut self, command: &Command, asker: &Asker) -> Option<Answer>;
}

/// What the connection knows about a sentinel's sender.
pub struct Asker<'a> {
    pub(super) gate: &'a Gate,
    /// The handoff that this connection raised last.
    pub latest: Option<&'a HandoffId>,
}

impl Asker<'_> {
    pub fn page_of(&self, session: &str) -> Option<TargetId> {
        self.gate.page_of(session).cloned()
    }
}

pub struct Answer {
    pub reply: BoxFuture<'static, Reply>,
    /// What the agent sends behind a raise must not overtake the pause.
    pub raises: bool,
}

/// A message for the agent, and perhaps a later one.
pub struct Reply {
    pub text: String,
    pub then: Option<BoxFuture<'static, Reply>>,
}

/// The agent's side of a connection.
pub struct Client {
    pub sentinels: Box<dyn Sentinels>,
    pub user_agent: Option<String>,
}
