//! One takeover's place among those that wait for a login.

use std::{future::pending, sync::Arc, time::Duration};

use tokio::{sync::watch, time::timeout};

use super::Keeper;
use crate::{
    handoff::{HandoffId, Outcome},
    sharing::{Closing, LoginName, Saved, State, Version},
    store::StoreError,
};

/// How long an ending waits until the store has it.
const LEAVE_TIME: Duration = Duration::from_secs(2);

/// What a takeover is to do. Only after `Join` does another follow.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Turn {
    Restore(Saved),
    /// Wait for this handoff, in which a person is asked.
    Join(HandoffId),
    /// Ask a person. `trouble` is why the store was of no use; a save may work all the same.
    Ask {
        trouble: Option<StoreError>,
    },
    /// The one that was asked ended as aborted or timeout.
    Ended(Outcome),
}

/// If the asked one's ticket is dropped, a joiner takes its place.
pub struct Ticket {
    keeper: Arc<Keeper>,
    name: LoginName,
    handoff: HandoffId,
    turns: watch::Receiver<Option<Turn>>,
}

impl Keeper {
    /// `had` is the last state of this login that the takeover's context was given.
    pub fn enter(
        self: &Arc<Self>,
        name: LoginName,
        handoff: HandoffId,
        had: Option<Version>,
    ) -> Ticket {
        let turns = self.add_member(&name, handoff.clone(), had);
        Ticket { keeper: self.clone(), name, handoff, turns }
    }
}

impl Ticket {
    /// Waits for a new turn. After the last it never completes. It is safe to cancel.
    pub async fn next(&mut self) -> Turn {
        if self.turns.changed().await.is_ok()
            && let Some(turn) = self.turns.borrow_and_update().clone()
        {
            return turn;
        }
        pending().await
    }

    /// Saves what the person signed in to, for every joiner. If that fails, each of them asks.
    pub async fn save(self, state: State) -> Result<Version, StoreError> {
        let saved = self.keeper.save(&self.name, self.handoff.clone(), state).await;
        if let Err(error) = &saved {
            tracing::warn!(login = %self.name, "nothing was saved: {error}");
        }
        let closing = saved.is_err().then_some(Closing::Unsaved);
        self.keeper.remove_member(&self.name, &self.handoff, closing);
        saved
    }

    /// The asked one's `aborted` or `timeout` ends every joiner too. Anything else is as a drop.
    pub async fn end(self, outcome: Outcome) {
        let closing = match outcome {
            Outcome::Aborted => Some(Closing::Aborted),
            Outcome::Timeout => Some(Closing::Timeout),
            _ => None,
        };
        // Or a takeover that follows at once could join this one, and end with it.
        if let Some(told) = self.keeper.remove_member(&self.name, &self.handoff, closing) {
            timeout(LEAVE_TIME, told).await.ok();
        }
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.keeper.remove_member(&self.name, &self.handoff, None);
    }
}
