//! One handoff as the ports see it: how to end it or wait for it.

use std::{
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use serde_json::Value;
use tokio::sync::watch;

use super::{Caller, Snapshot};
use crate::{
    feed::Entry,
    handoff::{
        By, Code, Ending, HandoffId, Outcome, Record, Refusal, Via, life::LifeEvent, pause::Scope,
    },
    lock,
    net::token::Token,
    person::{Brief, ViewerHandle},
};

pub struct Handoff {
    pub id: HandoffId,
    pub via: Via,
    pub brief: Brief,
    pub handle: ViewerHandle,
    pub scope: Scope,
    pub(super) token: Token,
    pub(super) public_url: watch::Receiver<String>,
    pub(super) pod: Option<String>,
    /// The connection that raised it.
    pub(super) raiser: Option<String>,
    pub(super) raised_at: u64,
    pub(super) origin: Mutex<String>,
    /// Added to the summary while it is pending.
    pub(super) warning: Option<String>,
    pub(super) phase: watch::Sender<Phase>,
}

#[derive(Default)]
pub(super) enum Phase {
    #[default]
    Pausing,
    Live,
    Finished {
        storage_state: Option<Arc<Value>>,
    },
}

impl Handoff {
    pub fn is_pending(&self) -> bool {
        self.brief.life.borrow().ended.is_none()
    }

    /// Completes when the ending is complete: the page is restored and the pause is lifted.
    pub async fn finished(&self) {
        self.phase.subscribe().wait_for(|phase| matches!(phase, Phase::Finished { .. })).await.ok();
    }

    /// Waits for the end, or for this long. An ending that has begun is always seen through.
    pub async fn wait(&self, most: Option<Duration>) {
        tokio::time::timeout(most.unwrap_or(Duration::MAX), self.finished()).await.ok();
        if !self.is_pending() {
            self.finished().await;
        }
    }

    /// Returns whether this ending was the first, once the first is complete.
    pub async fn end(&self, ending: Ending) -> bool {
        let won = self.brief.tell(LifeEvent::End(ending));
        self.finished().await;
        won
    }

    /// Ends it with a person's answer. One that does not fit the mode or comes late is refused.
    pub async fn answer(&self, answer: Ending) -> Result<(), Refusal> {
        let mode = self.brief.options.mode;
        let [yes, no] = Outcome::answers(mode);
        if ![yes, no].contains(&answer.outcome) {
            return Err(Code::InvalidOption
                .because(format!("outcome must be {yes} or {no} in {mode} mode")));
        }
        if self.end(answer).await {
            return Ok(());
        }
        Err(self.record().too_late())
    }

    /// Cancelling one that has ended changes nothing.
    pub async fn cancel(&self, caller: &Caller) -> Result<(), Refusal> {
        self.end(Ending::new(Outcome::Cancelled, caller.cancels(self.via)?)).await;
        Ok(())
    }

    /// The operator's record: with the link while it works, and without `storageState`.
    pub fn record(&self) -> Record {
        let (life, options) = (self.brief.life.borrow(), &self.brief.options);
        let pending =
            Ending { cause: self.warning.clone(), ..Ending::new(Outcome::Pending, By::System) };
        let ending = life.ending().unwrap_or(&pending);
        let link =
            || format!("{}/h/{}#{}", *self.public_url.borrow(), self.id, self.token.expose());
        Record {
            handoff_id: self.id.clone(),
            mode: options.mode,
            reason: options.reason.clone(),
            action: options.action.clone(),
            labels: options.labels.clone(),
            target_id: self.brief.tab.clone(),
            outcome: ending.outcome,
            by: life.ending().map(|ending| ending.by),
            summary: ending.summary(),
            note: ending.note.clone(),
            duration_ms: life.duration(Instant::now()).as_millis() as u64,
            human_seen: life.first_viewer.is_some(),
            ended_early: ending.early,
            url: life.ended.is_none().then(link),
            storage_state: None,
        }
    }

    pub fn snapshot(&self) -> Snapshot {
        let storage_state = match &*self.phase.borrow() {
            Phase::Finished { storage_state } => storage_state.clone(),
            Phase::Pausing | Phase::Live => None,
        };
        Snapshot { entry: self.entry(), raiser: self.raiser.clone(), storage_state }
    }

    pub fn entry(&self) -> Entry {
        let (record, life) = (self.record(), self.brief.life.borrow().clone());
        Entry {
            record,
            via: self.via,
            origin: lock(&self.origin).clone(),
            raised_at: self.raised_at,
            expires_at: self.raised_at + (life.deadline - life.raised).as_millis() as u64,
            viewing: life.has_viewer(),
            who: life.ending().and_then(|ending| ending.who.clone()),
            pod: self.pod.clone(),
            receipts: Default::default(),
        }
    }
}
