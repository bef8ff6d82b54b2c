//! Keeps checking that the tab in view takes input, so that the person is told when it does not.

use std::time::Duration;

use futures_util::{
    FutureExt,
    future::{BoxFuture, OptionFuture},
};
use tokio::time::{Instant, sleep_until};

use crate::{
    page::blocked::TabFrames,
    relay::CdpError,
    viewer::{Obstacle, ObstacleKind},
};

const CHECK_EVERY: Duration = Duration::from_millis(300);
/// A tab seems blocked for a moment after a window has closed, so that takes two checks.
pub(super) const CHECK_AGAIN: Duration = Duration::from_millis(100);
/// Short enough for Hand back to get past a hung page within five seconds.
const HUNG_AFTER: Duration = Duration::from_millis(3500);

pub(super) enum Finding {
    TakesInput,
    /// This origin was waiting for a passkey, and no longer is.
    Passkey(String),
    Blocked,
    Hung,
}

/// Also cancels a passkey request that is in the way, as nobody could answer it.
pub(super) async fn check(tab: TabFrames) -> Finding {
    match tab.drops_input().await {
        Ok(true) => tab.cancel_passkey().await.map_or(Finding::Blocked, Finding::Passkey),
        // The frame that is silent may be only an advertisement.
        Err(CdpError::Timeout) => {
            tab.cancel_passkey().await.map_or(Finding::Hung, Finding::Passkey)
        }
        Ok(false) | Err(_) => Finding::TakesInput,
    }
}

#[derive(Default)]
pub(super) struct Lookout {
    /// The document that is being watched.
    document: Option<u64>,
    check: Option<BoxFuture<'static, Finding>>,
    /// When the next check is due, or when the one under way has taken too long.
    due: Option<Instant>,
    was_doubtful: bool,
    /// Stands for as long as it is true.
    standing: Option<Obstacle>,
    /// The last thing that was turned down for the person.
    declined: Option<Obstacle>,
}

impl Lookout {
    pub fn obstacle(&self) -> Option<&Obstacle> {
        self.standing.as_ref().or(self.declined.as_ref())
    }

    pub fn stands(&self, kind: &ObstacleKind) -> bool {
        self.standing.as_ref().is_some_and(|standing| standing.kind == *kind)
    }

    pub fn declined(&mut self, kind: ObstacleKind) {
        self.declined = Some(Obstacle::new(kind));
    }

    /// `None` while nobody is looking, or a dialog explains why there is no input.
    pub fn watch(&mut self, document: Option<u64>) {
        if self.document != document {
            let (due, declined) = (document.map(|_| Instant::now()), self.declined.take());
            *self = Self { document, due, declined, ..Self::default() };
        }
    }

    /// Waits for a finding, or with `None` until the time is due. Safe to cancel.
    pub async fn next(&mut self) -> Option<Finding> {
        tokio::select! {
            biased;
            Some(finding) = OptionFuture::from(self.check.as_mut()) => Some(finding),
            Some(()) = OptionFuture::from(self.due.map(sleep_until)) => None,
            else => std::future::pending().await,
        }
    }

    /// Takes what [`Self::next`] gave.
    pub fn advance(&mut self, finding: Option<Finding>, tab: TabFrames) {
        let Some(finding) = finding else {
            if self.check.is_none() {
                (self.check, self.due) =
                    (Some(check(tab).boxed()), Some(Instant::now() + HUNG_AFTER));
            } else if self.due.take().is_some() {
                self.stand(ObstacleKind::Hung);
            }
            return;
        };
        let was_doubtful = std::mem::replace(
            &mut self.was_doubtful,
            matches!(finding, Finding::Blocked | Finding::Hung),
        );
        let mut rest = CHECK_EVERY;
        match finding {
            Finding::TakesInput => self.standing = None,
            Finding::Passkey(origin) => {
                self.standing = None;
                self.declined(ObstacleKind::Passkey { origin });
            }
            Finding::Blocked if was_doubtful => self.stand(ObstacleKind::Blocked),
            Finding::Hung if was_doubtful => self.stand(ObstacleKind::Hung),
            Finding::Blocked | Finding::Hung => rest = CHECK_AGAIN,
        }
        (self.check, self.due) = (None, Some(Instant::now() + rest));
    }

    fn stand(&mut self, kind: ObstacleKind) {
        if !self.stands(&kind) {
            (self.standing, self.declined) = (Some(Obstacle::new(kind)), None);
        }
    }
}
