//! One connection to a browser: the relay that carries an agent's traffic, and the handle through
//! which handback sends its own commands on it and pauses it.
//!
//! The connection's task owns all of its state. Everything else reaches it by sending a [`Control`],
//! so relaying takes no lock and crosses no channel.

pub mod agent_hooks;
mod carrier;
pub mod dispatcher;
mod first_use;
mod hidden_tabs;
mod outbox;
mod peer;
pub mod pump;
mod redactor;
mod rulings;
mod session;
mod shared_vault;
#[cfg(test)]
mod tests;
pub mod watcher;

use std::{
    sync::{Arc, OnceLock},
    time::Instant,
};

use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;

pub use self::{
    carrier::{Carrier, Passenger},
    first_use::{UsedContext, on_first_use},
    hidden_tabs::{Announced, HiddenTabs},
    rulings::{Announcement, Judge},
    session::{Attachment, Call, Session},
    shared_vault::SharedVault,
};
pub use crate::routing::{CdpError, Event};
use crate::{
    cdp::{SessionId, TargetId, sessions::UsedContexts},
    handoff::{
        pause::{Release, Scope},
        stop::Stopped,
    },
    lifecycle::Handoff,
    policy::Policy,
};

pub enum Control {
    Call(Call),
    Pause {
        pause: Pause,
        role: Role,
        settled: Done,
    },
    Release(Release, Done),
    Navigated {
        target: TargetId,
        loader: String,
    },
    /// All tabs of our own, which the agent is not to be told of.
    HiddenTabs(Arc<[crate::routing::HiddenTab]>, Done),
    TabsUsed(oneshot::Sender<Vec<(TargetId, Instant)>>),
    ContextsUsed(oneshot::Sender<UsedContexts>),
    /// Replaces all that was stopped before.
    Stop(Stopped, Done),
    /// Replaces the policy that binds the agent.
    Rules {
        policy: Arc<Policy>,
        judge: Judge,
        done: Done,
    },
    Announce(Announcement, Done),
    /// Closes both sides, telling the agent this reason.
    Close(&'static str),
}

/// Dropped when the order has been carried out, or the connection is gone. The receiver of a
/// broadcast order learns that all are done when its channel closes.
pub type Done = mpsc::Sender<()>;

#[derive(Clone)]
pub struct Pause {
    pub scope: Scope,
    pub handoff: Arc<Handoff>,
    pub prompts: mpsc::Sender<AgentPrompt>,
}

/// Prompts that a handoff may have unread. A further one is not shown, and goes to the agent at the end.
pub const MAX_PROMPTS: usize = 256;

/// How a connection stands to a pause.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Bystander,
    /// It was opened during the pause.
    Joiner,
    Raiser,
    /// It raised by header, so its first real command waits, in whichever context.
    HeaderRaiser,
    /// An operator has paused this agent by name, so all that it sends waits.
    Named,
}

/// An event that the browser sent on the agent's session and that the person must answer there:
/// `Page.javascriptDialogOpening` (also one older than the handoff), `Page.javascriptDialogClosed`
/// or a server's `Fetch.authRequired`. What is unanswered at the end goes to the agent.
///
/// `Fetch.enable` and `Fetch.disable` say that the session has begun or ceased to hear of sign-ins.
#[derive(Debug)]
pub struct AgentPrompt {
    /// The agent's session. Commands sent on it stay hidden from the agent.
    pub session: Session,
    pub target: TargetId,
    pub event: Event,
}

#[derive(Debug, Clone)]
pub struct RelayHandle {
    controls: mpsc::UnboundedSender<Control>,
    loss: Arc<OnceLock<String>>,
    /// The agent has gone, though the socket to the browser may linger.
    ended: CancellationToken,
    pub carrier: Carrier,
}

impl RelayHandle {
    pub fn new() -> (Self, mpsc::UnboundedReceiver<Control>) {
        let (controls, inbox) = mpsc::unbounded_channel();
        let (loss, ended, carrier) = Default::default();
        (Self { controls, loss, ended, carrier }, inbox)
    }

    pub fn root(&self) -> Session {
        Session::new(self.clone(), SessionId::default())
    }

    pub async fn attach(&self, tab: &TargetId) -> Result<Attachment, CdpError> {
        Attachment::open(self, tab).await
    }

    /// An attachment that has only the browser target's session.
    pub async fn attach_to_browser(&self) -> Result<Attachment, CdpError> {
        Attachment::open_browser(self).await
    }

    /// An order to a closed connection is dropped, which closes any reply channel in it.
    pub fn control(&self, control: Control) {
        self.controls.send(control).ok();
    }

    pub fn is_open(&self) -> bool {
        self.loss().is_none() && !self.ended.is_cancelled() && !self.controls.is_closed()
    }

    /// A sentence on what happened, if it was the browser's side that failed.
    pub fn loss(&self) -> Option<&str> {
        self.loss.get().map(String::as_str)
    }

    pub async fn closed(&self) {
        self.ended.run_until_cancelled(self.controls.closed()).await;
    }
}
