//! A handle on one browser connection, for handback's own commands and for the pause.
//!
//! The connection's task owns all of its state. Everything else reaches it by sending an [`Order`].

mod session;

use tokio::sync::mpsc;

pub use self::session::{Attachment, Call, CdpError, Event, Session};
use crate::cdp::TargetId;

#[derive(Debug)]
pub enum Order {
    Call(Call),
}

/// An event that the browser sent on the agent's session and that the person must answer there:
/// `Page.javascriptDialogOpening` (also one older than the handoff), `Page.javascriptDialogClosed`
/// or a server's `Fetch.authRequired`. What is unanswered at the end goes to the agent.
#[derive(Debug)]
pub struct Borrowed {
    /// The agent's session. Commands sent on it stay hidden from the agent.
    pub session: Session,
    pub target: TargetId,
    pub event: Event,
}

#[derive(Debug, Clone)]
pub struct Link(mpsc::UnboundedSender<Order>);

impl Link {
    pub fn root(&self) -> Session {
        Session::new(self.clone(), String::new())
    }

    pub async fn attach(&self, tab: &TargetId) -> Result<Attachment, CdpError> {
        Attachment::open(self, tab).await
    }

    /// An order to a closed connection is dropped, which closes any reply channel in it.
    pub fn order(&self, order: Order) {
        self.0.send(order).ok();
    }
}
