//! Whether an agent's connection is still fit to carry a takeover, which shares its socket to the
//! browser.
//!
//! Only the sessions that saw a dialog open can answer it, and only those that pressed a key know to
//! release it. So when the agent leaves, that socket stays open until each takeover has moved off it.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use tokio::sync::watch;

use crate::net::distance::Distance;

/// How long messages may wait for an agent before it counts as stalled.
const STALL_TIME: Duration = Duration::from_secs(1);

/// How the agent keeps up with what it is sent.
#[derive(Debug, Default, Clone, Copy, PartialEq)]
pub(super) enum Reading {
    #[default]
    Level,
    Behind {
        stalled_at: Instant,
    },
    Stalled,
    /// No more can be kept for it, so the browser's answers to us are not read either.
    Jammed,
}

impl Reading {
    /// The next state, while it is not level and there is room.
    pub fn still_behind(self, now: Instant) -> Self {
        match self {
            Self::Level => Self::Behind { stalled_at: now + STALL_TIME },
            Self::Behind { stalled_at } if now < stalled_at => self,
            _ => Self::Stalled,
        }
    }

    pub fn deadline(self) -> Option<Instant> {
        if let Self::Behind { stalled_at } = self { Some(stalled_at) } else { None }
    }
}

#[derive(Debug, Default)]
struct State {
    reading: Reading,
    left: bool,
    /// No other connection reaches its browser.
    irreplaceable: bool,
    far_browser: Option<Arc<Distance>>,
}

impl State {
    fn should_avoid(&self) -> bool {
        matches!(self.reading, Reading::Stalled | Reading::Jammed) && !self.irreplaceable
    }
}

#[derive(Debug, Clone, Default)]
pub struct Carrier(watch::Sender<State>);

impl Carrier {
    /// Whether the agent has stalled, and another connection may reach its browser.
    pub fn should_avoid(&self) -> bool {
        self.0.borrow().should_avoid()
    }

    pub fn mark_irreplaceable(&self) {
        self.0.send_modify(|state| state.irreplaceable = true);
    }

    /// Completes when an agent that is behind has either caught up or stalled.
    pub async fn decided(&self) {
        let is_decided =
            |state: &State| state.reading.deadline().is_none() || state.left || state.irreplaceable;
        tokio::time::timeout(2 * STALL_TIME, self.0.subscribe().wait_for(is_decided)).await.ok();
    }

    /// The way to the browser, if that is far.
    pub fn far_browser(&self) -> Option<Arc<Distance>> {
        self.0.borrow().far_browser.clone().filter(|distance| distance.is_far() != Some(false))
    }

    pub(super) fn set_far_browser(&self, distance: Arc<Distance>) {
        self.0.send_modify(|state| state.far_browser = Some(distance));
    }

    pub(super) fn set_reading(&self, reading: Reading) {
        self.0.send_modify(|state| state.reading = reading);
    }

    pub(super) fn mark_left(&self) {
        self.0.send_modify(|state| (state.left, state.reading) = (true, Reading::Level));
    }

    pub(super) fn passenger(&self) -> Passenger {
        Passenger(self.0.subscribe())
    }

    /// Completes when no [`Passenger`] is left.
    pub(super) async fn emptied(&self) {
        self.0.closed().await;
    }
}

/// Keeps the socket to the browser open after the agent has left, until it is dropped.
#[derive(Clone)]
pub struct Passenger(watch::Receiver<State>);

impl Passenger {
    /// Completes when it is time to move to another connection.
    pub async fn must_move(&mut self) {
        self.0.wait_for(|state| state.left || state.should_avoid()).await.ok();
    }

    /// Completes when no answer can come on this connection, and another may do better.
    pub async fn jammed(&mut self) {
        self.0
            .wait_for(|state| state.reading == Reading::Jammed && !state.irreplaceable)
            .await
            .ok();
    }
}
