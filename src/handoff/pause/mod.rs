//! The pause, as one agent connection enforces it.
//!
//! Invariants: once a pause has [settled](Action::Settled), nothing that acts on or looks at its
//! context reaches the browser until it is released; and each command is either sent to the browser
//! or answered here, exactly once.

mod attempts;
mod ending;
mod fallbacks;
mod gesture;
mod held;
mod prompts;
mod scope;
mod session;
mod step;
#[cfg(test)]
mod tests;
mod worlds;

use std::{
    collections::{HashMap, VecDeque},
    time::Instant,
};

use self::{
    ending::Refusing,
    fallbacks::Fallbacks,
    held::{Held, HeldQueue, Turn, Waiting},
    scope::{Intent, Unknown},
    session::SessionState,
    step::Step,
};
pub use self::{
    held::Release,
    scope::{Scope, TargetLocation},
};
use super::{Code, HandoffId, Outcome};
use crate::{
    cdp::{
        ContextId, TargetId,
        class::Class,
        client::Client,
        envelope::{self, Command},
        targets::{Sessions, TargetInfo},
    },
    limits::Limits,
};

/// What the connection must do, in order.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Action {
    ToBrowser(String),
    ToAgent(String),
    /// A command of our own on one of the agent's sessions. Its reply is dropped.
    Send {
        session: String,
        method: String,
        params: String,
    },
    /// Ask the browser where this target is, and tell [`PauseFilter::located`].
    Locate(TargetId),
    /// No gesture of the agent's is under way any more: the person may have the page.
    Settled(HandoffId),
    /// The pause is over, and what it held has been sent or answered.
    Released(HandoffId),
    /// An event on the agent's session that is for the person.
    ForwardPrompt {
        to: HandoffId,
        session: String,
        target: TargetId,
        method: &'static str,
        params: String,
    },
    Held(HandoffId),
    Stale(HandoffId),
    Refused(Code),
}

/// Whether the caller forwards the message that it has just shown to the pause filter.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[must_use]
pub enum Verdict {
    Pass,
    Taken,
}

#[derive(Debug)]
struct ActivePause {
    scope: Scope,
    /// Covers all that this connection sends, in any context: it raised the handoff by header.
    whole: bool,
    /// The connection was opened during the pause.
    joined: bool,
    /// Until then, a gesture that has begun may finish.
    settling: Option<Instant>,
    refusing: Option<Refusing>,
    /// An earlier pause ended in this, before the action that it refuses could show itself.
    owed_refusal: Option<Outcome>,
}

impl ActivePause {
    fn has(&self, context: Option<&ContextId>) -> bool {
        self.whole || context == Some(&self.scope.context)
    }
}

#[derive(Debug)]
pub struct PauseFilter {
    client: Client,
    sessions: Sessions<SessionState>,
    pauses: Vec<ActivePause>,
    held: HeldQueue,
    fallbacks: Fallbacks,
    /// Some commands may be banned as part of a refused action.
    banning: bool,
    /// Answers to [`Action::Locate`].
    places: HashMap<TargetId, TargetLocation>,
    locating: bool,
    /// Commands that the agent has sent.
    turns: u64,
    /// Commands that wait for such an answer.
    backlog: VecDeque<Waiting>,
    actions: VecDeque<Action>,
}

impl PauseFilter {
    /// `page` is the target of a `/devtools/page/` socket, whose root is that page's session.
    pub fn new(page: Option<TargetId>, client: Client, limits: &Limits) -> Self {
        let mut sessions = Sessions::default();
        if let Some(page) = page {
            sessions.insert("", "", TargetInfo::page(page), SessionState::default());
        }
        Self {
            client,
            sessions,
            fallbacks: Fallbacks::default(),
            banning: false,
            pauses: Vec::new(),
            held: HeldQueue::new(limits),
            places: HashMap::new(),
            locating: false,
            turns: 0,
            backlog: VecDeque::new(),
            actions: VecDeque::new(),
        }
    }

    pub fn next_action(&mut self) -> Option<Action> {
        self.actions.pop_front()
    }

    /// While this is `false` the caller should not read from the agent.
    pub fn is_ready(&self) -> bool {
        !self.locating
    }

    pub fn client(&self) -> Client {
        self.client
    }

    pub fn is_paused(&self) -> bool {
        !self.pauses.is_empty()
    }

    pub fn held_commands(&self) -> usize {
        self.held.len()
    }

    /// When to call [`PauseFilter::tick`].
    pub fn next_deadline(&self) -> Option<Instant> {
        self.pauses.iter().filter_map(|pause| pause.settling.or(self.refusal_time(pause))).min()
    }

    pub fn pause(&mut self, scope: Scope, whole: bool, joined: bool, now: Instant) {
        if let Some(root) = self.sessions.get("").filter(|root| root.context.is_none()) {
            self.locate(root.target.clone());
        }
        self.pauses.retain(|pause| pause.scope.id != scope.id);
        for (_, node) in self.sessions.in_context(&scope.context) {
            node.state.attempts.question_bans();
        }
        self.pauses.push(ActivePause {
            scope,
            whole,
            joined,
            settling: Some(now + gesture::GRACE),
            refusing: None,
            owed_refusal: None,
        });
        self.tick(now);
    }

    pub fn located(&mut self, target: TargetId, place: TargetLocation, now: Instant) {
        self.locating = false;
        if let (Some(root), TargetLocation::In(context)) = (self.sessions.get_mut(""), &place)
            && root.target == target
        {
            root.context = Some(context.clone());
        }
        if self.places.len() >= scope::MAX_PLACES {
            self.places.clear();
        }
        self.places.insert(target, place);
        self.settle(now);
        self.drain_backlog(now);
        self.finish_refusals(now);
    }

    /// `text` is the message that `command` was parsed from.
    pub fn agent_sent(&mut self, command: &Command, text: &str, now: Instant) -> Verdict {
        self.client.note(command);
        self.turns += 1;
        let ticket = Turn { turn: self.turns, sent: now, answered: false };
        if self.locating {
            self.backlog.push_back(Waiting { text: text.into(), ticket });
            return Verdict::Taken;
        }
        self.admit(command, text, ticket, now)
    }

    fn admit(&mut self, command: &Command, text: &str, ticket: Turn, now: Instant) -> Verdict {
        if !ticket.answered
            && let Some(outcome) = self.banned(command, now)
        {
            self.refuse(command, outcome, now);
            self.settle(now);
            return Verdict::Taken;
        }
        if !self.is_paused() {
            self.note_command(command, now);
            return Verdict::Pass;
        }
        let intent = Intent::of(command);
        let pauses = match self.covering(&intent) {
            Ok(pauses) => pauses,
            Err(Unknown(target)) => {
                self.locate(target);
                self.backlog.push_front(Waiting { text: text.into(), ticket });
                return Verdict::Taken;
            }
        };
        let Some(pause) = pauses.iter().find(|pause| !self.may_pass(pause, &intent, now)) else {
            self.note_command(command, now);
            self.settle(now);
            return Verdict::Pass;
        };
        let answer_now = !ticket.answered && self.is_connecting(pause, &intent);
        let answered = ticket.answered || answer_now;
        let waiting = Waiting { text: text.into(), ticket: Turn { answered, ..ticket } };
        let target = self.sessions.get(&intent.session).map(|node| node.target.clone());
        let (by, id, session) = (pause.scope.id.clone(), command.id, command.session());
        let mut held = Held::new(by.clone(), waiting, &intent, target);
        let ids = pauses.iter().map(|other| &other.scope.id);
        held.also = ids.filter(|id| **id != by).cloned().collect();
        if let Some(node) = self.sessions.get_mut(session) {
            node.state.attempts.note_held(Step::of(&intent.method, &intent.params), now);
        }
        match self.held.push(held, &intent) {
            Ok(()) => {
                let done = answer_now.then(|| envelope::result(id, session, "{}"));
                self.actions
                    .extend([Action::Held(by)].into_iter().chain(done.map(Action::ToAgent)));
            }
            Err(_) if ticket.answered => {}
            Err(refusal) => self.actions.extend([
                Action::Refused(refusal.code),
                Action::ToAgent(refusal.over_cdp(id, session)),
            ]),
        }
        Verdict::Taken
    }

    fn may_pass(&self, pause: &ActivePause, intent: &Intent, now: Instant) -> bool {
        let Some(session) = self.sessions.get(&intent.session) else { return false };
        match intent.class {
            class
                if pause.refusing.is_some()
                    && (class == Class::DialogAnswer || ending::is_spared(intent)) =>
            {
                true
            }
            // A target that has yet to run has no document that the person is using.
            Class::Setting | Class::Preload => {
                intent.is_on_own_session()
                    && session.state.is_starting(session.target == pause.scope.tab, now)
            }
            _ => pause.settling.is_some() && session.state.gesture.is_finished_by(intent, now),
        }
    }

    /// Whether this is a client setting up a session that it opened during the pause. It would
    /// wait for the reply before it finished connecting, yet the setting must not touch the page,
    /// so the reply comes now and the setting after the pause.
    fn is_connecting(&self, pause: &ActivePause, intent: &Intent) -> bool {
        let born = self.sessions.get(&intent.session).and_then(|node| node.state.born.as_ref());
        intent.class == Class::Setting
            && !intent.wrapped
            && (pause.joined || born.is_some_and(|ids| ids.contains(&pause.scope.id)))
    }

    fn locate(&mut self, target: TargetId) {
        if !std::mem::replace(&mut self.locating, true) {
            self.actions.push_back(Action::Locate(target));
        }
    }

    /// Takes these commands again, ahead of any that wait for a target to be located.
    fn admit_first(&mut self, commands: Vec<Waiting>, now: Instant) {
        let later = std::mem::replace(&mut self.backlog, commands.into());
        self.backlog.extend(later);
        self.drain_backlog(now);
    }

    fn drain_backlog(&mut self, now: Instant) {
        while !self.locating
            && let Some(Waiting { text, ticket }) = self.backlog.pop_front()
        {
            let Ok(command) = Command::parse(&text) else { continue };
            match self.admit(&command, &text, ticket, now) {
                Verdict::Taken => {}
                Verdict::Pass if ticket.answered => self.actions.push_back(Action::Send {
                    session: command.session().into(),
                    method: command.method.to_string(),
                    params: command.params().into(),
                }),
                Verdict::Pass => self.actions.push_back(Action::ToBrowser(text)),
            }
        }
    }

    pub fn tick(&mut self, now: Instant) {
        self.settle(now);
        self.finish_refusals(now);
    }

    /// Settles each pause whose gestures have finished or have run out of time.
    fn settle(&mut self, now: Instant) {
        for at in 0..self.pauses.len() {
            let ActivePause { scope, settling: Some(deadline), .. } = &self.pauses[at] else {
                continue;
            };
            let (id, context) = (scope.id.clone(), scope.context.clone());
            let unplaced = self.sessions.get("").is_some_and(|root| root.context.is_none());
            let mut inside = self.sessions.in_context(&context);
            let busy = inside.any(|(_, node)| {
                node.state.gesture.is_under_way(now) || node.state.attempts.has_questioned_bans(now)
            });
            drop(inside);
            if now < *deadline && (busy || (unplaced && self.locating)) {
                continue;
            }
            self.pauses[at].settling = None;
            for (session, node) in self.sessions.in_context(&context) {
                self.actions.extend(node.state.gesture.abandon(session));
                node.state.attempts.lift_questioned_bans();
            }
            self.forward_open_dialogs(at);
            self.actions.push_back(Action::Settled(id));
        }
    }
}
