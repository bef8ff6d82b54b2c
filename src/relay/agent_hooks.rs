//! What a connection asks of the port that accepted its agent: answering handback's own commands.

use futures_util::future::BoxFuture;

use crate::{
    cdp::{SessionId, TargetId, envelope::Command, sessions::Sessions},
    handoff::HandoffId,
};

/// Answers the commands that are handback's own.
pub trait SentinelHandler: Send {
    /// `None` for a command that is the browser's.
    fn handle(&mut self, command: &Command, sender: &CommandContext) -> Option<PendingReply>;
}

/// What the connection knows about a sentinel's sender.
pub struct CommandContext<'a> {
    pub(super) sessions: &'a Sessions,
    /// The session that the command was wrapped for.
    pub(super) wrapped_for: Option<&'a SessionId>,
    /// The handoff that this connection raised last.
    pub latest: Option<&'a HandoffId>,
}

impl CommandContext<'_> {
    pub fn page_of(&self, session: &str) -> Option<TargetId> {
        self.sessions.page_of(self.wrapped_for.map_or(session, AsRef::as_ref)).cloned()
    }
}

pub struct PendingReply {
    pub reply: BoxFuture<'static, AgentReply>,
    /// What the agent sends behind a raise must not overtake the pause.
    pub raises: bool,
}

/// A message for the agent, and perhaps a later one.
pub struct AgentReply {
    pub text: String,
    pub then: Option<BoxFuture<'static, AgentReply>>,
}

/// What a command must wait for, if anything. All that the agent sends after it waits too.
pub type Wait = Box<dyn FnMut(&Command, &Sessions) -> Option<BoxFuture<'static, ()>> + Send>;

/// The agent's side of a connection.
pub struct AgentHooks {
    pub sentinels: Box<dyn SentinelHandler>,
    pub user_agent: Option<String>,
    /// Each command meets them once, in this order.
    pub waits: Vec<Wait>,
}
