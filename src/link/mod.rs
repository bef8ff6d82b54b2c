//! One connection to a browser: the relay that carries an agent's traffic, and the handle through
//! which handback sends its own commands on it and pauses it.
//!
//! The connection's task owns all of its state. Everything else reaches it by sending an [`Order`],
//! so relaying takes no lock and crosses no channel.

mod browser_use;
pub mod client;
mod mux;
mod outbox;
pub mod pump;
mod screen;
mod session;
mod side;
pub mod wire;

use std::{
    sync::{Arc, OnceLock},
    time::Instant,
};

use tokio::sync::{mpsc, oneshot};

pub use self::session::{Attachment, Call, CdpError, Event, Session};
use crate::{
    cdp::TargetId,
    handoff::{
        pause::{Release, Scope},
        tally::Tally,
    },
};

#[derive(Debug)]
pub enum Order {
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
    TabsUsed(oneshot::Sender<Vec<(TargetId, Instant)>>),
    /// Closes both sides, telling the agent this reason.
    Close(&'static str),
}

/// Dropped when the order has been carried out, or the connection is gone. The receiver of a
/// broadcast order learns that all are done when its channel closes.
pub type Done = mpsc::Sender<()>;

#[derive(Debug, Clone)]
pub struct Pause {
    pub scope: Scope,
    pub tally: Arc<Tally>,
    pub lend: mpsc::UnboundedSender<Borrowed>,
}

/// How a connection stands to a pause.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Bystander,
    /// It was opened during the pause.
    Joiner,
    Raiser,
    /// It raised by header, so its first real command waits, in whichever context.
    HeaderRaiser,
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
pub struct Link {
    orders: mpsc::UnboundedSender<Order>,
    loss: Arc<OnceLock<String>>,
}

impl Link {
    pub fn new() -> (Self, mpsc::UnboundedReceiver<Order>) {
        let (orders, inbox) = mpsc::unbounded_channel();
        (Self { orders, loss: Arc::default() }, inbox)
    }

    pub fn root(&self) -> Session {
        Session::new(self.clone(), String::new())
    }

    pub async fn attach(&self, tab: &TargetId) -> Result<Attachment, CdpError> {
        Attachment::open(self, tab).await
    }

    /// An order to a closed connection is dropped, which closes any reply channel in it.
    pub fn order(&self, order: Order) {
        self.orders.send(order).ok();
    }

    pub fn is_open(&self) -> bool {
        self.loss().is_none() && !self.orders.is_closed()
    }

    /// A sentence on what happened, if it was the browser's side that failed.
    pub fn loss(&self) -> Option<&str> {
        self.loss.get().map(String::as_str)
    }

    pub async fn closed(&self) {
        self.orders.closed().await;
    }
}
