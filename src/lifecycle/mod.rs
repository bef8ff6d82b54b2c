//! A running handoff: its private state, and the one stream of events that tells of its changes.
//!
//! Three handles reach the state. The ports share the [`Handoff`], to wait for it or end it. The
//! person's session has a [`Presence`], which cannot end it. Its task alone has the [`TaskControls`].

mod codes;
#[cfg(test)]
mod example;
mod login;
mod presence;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use tokio::sync::{mpsc, watch};

pub use self::{
    login::LoginStage,
    presence::{Absence, Attendance, Presence},
};
use crate::{
    cdp::TargetId,
    handoff::{
        By, Code, Ending, HandoffId, Options, Outcome, Record, Refusal, Terms, Via,
        ask::RuleAsk,
        life::{Life, LifeEvent},
        origin,
        pause::Scope,
        tally::Tally,
    },
    viewer::form::CodeField,
};

/// What is fixed at the raise.
pub struct Facts {
    pub id: HandoffId,
    /// The id that other agents are told. It differs from `id` where knowing that earns cookies.
    pub listed_id: HandoffId,
    pub via: Via,
    pub terms: Terms,
    pub options: Arc<Options>,
    pub scope: Scope,
    /// The id of the agent's connection that raised it.
    pub raiser: Option<String>,
    /// The id of the agent's connection whose tab it is, if that is known.
    pub agent: Option<String>,
    /// The name of the operator who raised it.
    pub operator: Option<String>,
    /// Milliseconds since 1970.
    pub raised_at: u64,
    /// Added to the summary while it is pending.
    pub warning: Option<String>,
    /// What a rule asks, if one raised it.
    pub ask: Option<Arc<RuleAsk>>,
}

/// The state of a handoff at one moment.
#[derive(Debug, Clone, PartialEq)]
pub struct Status {
    pub life: Life,
    /// Of the page in the raised tab.
    pub origin: String,
    /// The field in which the page waits for a one-time code.
    pub code: Option<CodeField>,
    /// Who has the seat, or had it last, if they have signed in.
    pub person: Option<String>,
    login: LoginStage,
    /// What became of its login.
    remark: Option<String>,
    tab: TargetId,
    phase: Phase,
}

impl Status {
    /// Who answered, and whether handback established that. If nobody did, as when a wall goes or
    /// the time runs out, it is whoever has worked on the page.
    pub fn who(&self) -> (Option<String>, bool) {
        match self.life.ending() {
            Some(Ending { who: Some(who), who_verified, .. }) => (Some(who.clone()), *who_verified),
            Some(Ending { by: By::Auto | By::System | By::Agent, .. }) if self.life.touched => {
                (self.person.clone(), self.person.is_some())
            }
            _ => (None, false),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Phase {
    Pausing,
    Live,
    Finished,
}

/// A change in a handoff. They come in order: `Began` is the first and `Ended` the last.
#[derive(Debug, PartialEq)]
pub enum HandoffEvent {
    /// The pause holds and the link works.
    Began,
    /// The first person has come, or the last has left.
    Viewing(bool),
    /// The seat is kept for a person who is expected back, or no longer is.
    Away(bool),
    /// Someone has taken the seat. `is_another` if whoever had it before had another name, or none.
    Seated {
        person: Option<String>,
        is_another: bool,
    },
    /// One of its tabs shows this address, which may hold secrets.
    Visited(String),
    DeadlineMoved,
    /// It now waits for another takeover of its login, or asks a person.
    LoginStage,
    /// The raised tab has closed, and it goes on in the opener.
    Moved,
    /// The first of an agent's commands is waiting.
    AgentBlocked,
    /// The page has begun to ask for a one-time code, or has stopped.
    CodeFieldChanged,
    /// A code from a chat or a program is being typed, or has been judged.
    CodeSent,
    /// One of the person's tabs has a new document.
    Navigated {
        target: TargetId,
        loader: String,
        origin_changed: bool,
    },
    /// The page is restored and the pause is lifted.
    Ended,
}

pub struct Handoff {
    facts: Facts,
    pub tally: Arc<Tally>,
    pub codes: codes::Codes,
    status: watch::Sender<Status>,
    /// Its reader never waits for anything else, so nothing piles up.
    events: mpsc::UnboundedSender<HandoffEvent>,
}

impl std::ops::Deref for Handoff {
    type Target = Facts;

    fn deref(&self) -> &Facts {
        &self.facts
    }
}

pub type HandoffEvents = mpsc::UnboundedReceiver<HandoffEvent>;

impl Handoff {
    pub fn new(
        facts: Facts,
        life: Life,
        page_url: &str,
    ) -> (Arc<Self>, TaskControls, HandoffEvents) {
        let (events, stream) = mpsc::unbounded_channel();
        events.send(HandoffEvent::Began).ok();
        if !page_url.is_empty() {
            events.send(HandoffEvent::Visited(page_url.into())).ok();
        }
        let status = watch::Sender::new(Status {
            life,
            origin: origin(page_url),
            code: None,
            tab: facts.scope.tab.clone(),
            person: None,
            login: if facts.options.login.is_some() {
                LoginStage::Deciding
            } else {
                LoginStage::Asking
            },
            remark: None,
            phase: Phase::Pausing,
        });
        let handoff = Arc::new(Self {
            facts,
            tally: Arc::default(),
            codes: Default::default(),
            status,
            events,
        });
        (handoff.clone(), TaskControls(handoff), stream)
    }

    pub fn status(&self) -> Status {
        self.status.borrow().clone()
    }

    /// The raised tab, or its opener once that has closed.
    pub fn tab(&self) -> TargetId {
        self.status.borrow().tab.clone()
    }

    pub fn watch(&self) -> watch::Receiver<Status> {
        self.status.subscribe()
    }

    pub fn ending(&self) -> Option<Ending> {
        self.status.borrow().life.ending().cloned()
    }

    pub fn is_pending(&self) -> bool {
        self.status.borrow().life.ended.is_none()
    }

    /// Completes when the pause holds and the link works.
    pub async fn begun(&self) {
        self.watch().wait_for(|status| status.phase != Phase::Pausing).await.ok();
    }

    /// Completes when it has an ending.
    pub async fn ended(&self) {
        self.watch().wait_for(|status| status.life.ended.is_some()).await.ok();
    }

    /// Completes when the ending is complete: the page is restored and the pause is lifted.
    pub async fn finished(&self) {
        self.watch().wait_for(|status| status.phase == Phase::Finished).await.ok();
    }

    /// Waits for the end, or for this long. An ending that has begun is always waited for.
    pub async fn wait(&self, most: Option<Duration>) {
        tokio::time::timeout(most.unwrap_or(Duration::MAX), self.finished()).await.ok();
        if !self.is_pending() {
            self.finished().await;
        }
    }

    /// Returns whether this ending was the first. The clean-up follows.
    pub fn begin_ending(&self, ending: Ending) -> bool {
        self.apply(LifeEvent::End(ending))
    }

    /// Returns whether this ending was the first, once the first is complete.
    pub async fn end(&self, ending: Ending) -> bool {
        let won = self.begin_ending(ending);
        self.finished().await;
        won
    }

    /// Ends it with a person's answer. One that does not fit the mode or comes late is refused.
    pub async fn answer(&self, answer: Ending) -> Result<(), Refusal> {
        let mode = self.options.mode;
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

    /// Notes who has taken the seat.
    pub fn seat(&self, person: Option<String>) {
        self.status.send_if_modified(|status| {
            if status.life.ended.is_some() {
                return false;
            }
            let is_another = status.person != person;
            status.person = person.clone();
            self.emit(HandoffEvent::Seated { person, is_another });
            is_another
        });
    }

    /// The operator's name, or else the kind of caller.
    pub fn raised_by(&self) -> String {
        match &self.operator {
            Some(name) => name.clone(),
            None if self.via == Via::Policy => self.via.to_string(),
            None => self.terms.asked_by.to_string(),
        }
    }

    pub fn extend(&self, more: Duration) {
        self.apply(LifeEvent::Extend(more));
    }

    /// Counts one of an agent's commands that waits for this handoff.
    pub fn note_held_command(&self) {
        self.tally.commands_held.add(1);
        self.apply(LifeEvent::CommandHeld);
    }

    /// Without the link and `storageState`, which the registry keeps and hands out.
    pub fn record(&self) -> Record {
        self.record_at(&self.status())
    }

    pub fn record_at(&self, status @ Status { life, .. }: &Status) -> Record {
        let pending =
            Ending { cause: self.warning.clone(), ..Ending::new(Outcome::Pending, By::System) };
        let ending = life.ending().unwrap_or(&pending);
        let mut record = Record {
            handoff_id: self.id.clone(),
            mode: self.options.mode,
            reason: self.options.reason.clone(),
            action: self.options.action.clone(),
            labels: self.options.labels.clone(),
            target_id: self.scope.tab.clone(),
            login: self.options.login.clone(),
            waits_for: None,
            saved: None,
            outcome: ending.outcome,
            by: life.ending().map(|ending| ending.by),
            summary: ending.summary(),
            note: ending.note.clone(),
            duration_ms: life.duration(Instant::now()).as_millis() as u64,
            human_seen: life.first_viewer.is_some(),
            ended_early: ending.early,
            url: None,
            storage_state: None,
        };
        status.describe_login(&mut record);
        record
    }

    /// The one way in which the life changes. Returns `false` if it had ended.
    fn apply(&self, event: LifeEvent) -> bool {
        let mut counted = false;
        self.status.send_if_modified(|Status { life, .. }| {
            let before = life.clone();
            counted = life.apply(event, Instant::now());
            if counted && life.ended.is_none() {
                self.emit_changes(&before, life);
            }
            *life != before
        });
        counted
    }

    fn emit_changes(&self, before: &Life, now: &Life) {
        if now.has_viewer() != before.has_viewer() {
            self.emit(HandoffEvent::Viewing(now.has_viewer()));
        }
        if now.is_person_away() != before.is_person_away() {
            self.emit(HandoffEvent::Away(now.is_person_away()));
        }
        if now.deadline != before.deadline {
            self.emit(HandoffEvent::DeadlineMoved);
        }
        if now.blocked_since != before.blocked_since {
            self.emit(HandoffEvent::AgentBlocked);
        }
    }

    fn emit(&self, event: HandoffEvent) {
        self.events.send(event).ok();
    }
}

/// What only a handoff's own task may do to it.
pub struct TaskControls(Arc<Handoff>);

impl TaskControls {
    /// Ends the handoff when its time is up. Completes when it has an ending, of any kind.
    pub async fn run_clock(&self) {
        let mut status = self.0.watch();
        loop {
            let Some(deadline) = status.borrow_and_update().life.next_deadline() else { return };
            tokio::select! {
                () = tokio::time::sleep_until(deadline.into()) => drop(self.0.apply(LifeEvent::Tick)),
                _ = status.changed() => {}
            }
        }
    }

    pub fn set_agent_connected(&self, connected: bool) {
        self.0.apply(LifeEvent::Agent { connected });
    }

    /// Wakes those who wait in [`Handoff::begun`].
    pub fn mark_begun(&self) {
        self.0.status.send_modify(|status| status.phase = Phase::Live);
    }

    pub fn emit_ended(&self) {
        self.0.emit(HandoffEvent::Ended);
    }

    /// Wakes those who wait in [`Handoff::finished`].
    pub fn mark_finished(&self) {
        self.0.status.send_modify(|status| status.phase = Phase::Finished);
    }
}
