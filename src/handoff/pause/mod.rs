//! The pause, as one agent connection enforces it.
//!
//! Invariants: once a pause has [settled](Action::Settled), nothing that acts on or looks at its
//! context reaches the browser until it is released; and each command is either sent to the browser
//! or answered here, exactly once.

mod attempts;
mod ending;
mod fallbacks;
mod gesture;
mod holds;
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
    holds::{Hold, Holds, Turn, Waiting},
    scope::Unknown,
    session::{SessionState, States, inside},
};
pub use self::{
    holds::Release,
    scope::{Scope, TargetLocation},
    step::{Lookup, swallows_errors},
};
pub(super) use self::{
    scope::{Intent, Names},
    step::{Step, is_playwrights},
};
use super::{
    HandoffId, Outcome,
    filter::{Action, Clock, Filter, Verdict},
};
use crate::{
    cdp::{
        ContextId, SessionId, TargetId,
        class::Class,
        client::Client,
        envelope::{self, Command, Message},
        sessions::Sessions,
    },
    limits::Limits,
};

#[derive(Debug)]
struct ActivePause {
    scope: Scope,
    /// Covers all that this connection sends, in any context.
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
    states: States,
    pauses: Vec<ActivePause>,
    holds: Holds,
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

impl Filter for PauseFilter {
    fn agent_sent(
        &mut self,
        command: &Command,
        text: &str,
        sessions: &Sessions,
        now: Instant,
    ) -> Verdict {
        self.client.note(command);
        self.turns += 1;
        let ticket = Turn { turn: self.turns, sent: now, answered: false };
        if self.locating {
            self.backlog.push_back(Waiting { text: text.into(), ticket });
            return Verdict::Taken;
        }
        self.admit(command, text, ticket, sessions, now)
    }

    fn browser_sent(
        &mut self,
        message: &Message,
        _: &str,
        sessions: &Sessions,
        now: Clock,
    ) -> Verdict {
        self.note_message(message, sessions, now)
    }

    fn next_action(&mut self) -> Option<Action> {
        self.actions.pop_front()
    }
}

impl PauseFilter {
    pub fn new(client: Client, limits: &Limits) -> Self {
        Self {
            client,
            // A page socket's root is a session that is never attached.
            states: States::from([(SessionId::default(), SessionState::default())]),
            fallbacks: Fallbacks::default(),
            banning: false,
            pauses: Vec::new(),
            holds: Holds::new(limits),
            places: HashMap::new(),
            locating: false,
            turns: 0,
            backlog: VecDeque::new(),
            actions: VecDeque::new(),
        }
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

    pub fn tab_of(&self, id: &HandoffId) -> Option<&TargetId> {
        self.pauses.iter().find(|pause| pause.scope.id == *id).map(|pause| &pause.scope.tab)
    }

    pub fn held_commands(&self) -> usize {
        self.holds.len()
    }

    /// When to call [`PauseFilter::tick`].
    pub fn next_deadline(&self, sessions: &Sessions) -> Option<Instant> {
        self.pauses
            .iter()
            .filter_map(|pause| pause.settling.or(self.refusal_time(pause, sessions)))
            .min()
    }

    pub fn pause(
        &mut self,
        scope: Scope,
        whole: bool,
        joined: bool,
        sessions: &Sessions,
        now: Instant,
    ) {
        if let Some(root) = sessions.get("").filter(|root| root.context.is_none()) {
            self.locate(root.target.clone());
        }
        self.pauses.retain(|pause| pause.scope.id != scope.id);
        for (_, state) in inside(&mut self.states, sessions, &scope.context) {
            state.attempts.question_bans();
        }
        self.pauses.push(ActivePause {
            scope,
            whole,
            joined,
            settling: Some(now + gesture::GRACE),
            refusing: None,
            owed_refusal: None,
        });
        self.tick(sessions, now);
    }

    pub fn located(
        &mut self,
        target: TargetId,
        place: TargetLocation,
        sessions: &Sessions,
        now: Instant,
    ) {
        self.locating = false;
        if self.places.len() >= scope::MAX_PLACES {
            self.places.clear();
        }
        self.places.insert(target, place);
        self.settle(sessions, now);
        self.drain_backlog(sessions, now);
        self.finish_refusals(sessions, now);
    }

    fn admit(
        &mut self,
        command: &Command,
        text: &str,
        ticket: Turn,
        sessions: &Sessions,
        now: Instant,
    ) -> Verdict {
        if !ticket.answered
            && let Some(outcome) = self.banned(command, sessions, now)
        {
            self.refuse(command, outcome, sessions, now);
            self.settle(sessions, now);
            return Verdict::Taken;
        }
        if !self.is_paused() {
            self.note_command(command, sessions, now);
            return Verdict::Pass;
        }
        let intent = Intent::of(command);
        let pauses = match self.covering(&intent, sessions) {
            Ok(pauses) => pauses,
            Err(Unknown(target)) => {
                self.locate(target);
                self.backlog.push_front(Waiting { text: text.into(), ticket });
                return Verdict::Taken;
            }
        };
        let Some(pause) = pauses.iter().find(|pause| !self.may_pass(pause, &intent, sessions, now))
        else {
            self.note_command(command, sessions, now);
            self.settle(sessions, now);
            return Verdict::Pass;
        };
        let answer_now = !ticket.answered && self.is_connecting(pause, &intent);
        let answered = ticket.answered || answer_now;
        let waiting = Waiting { text: text.into(), ticket: Turn { answered, ..ticket } };
        let target = sessions.get(&intent.session).map(|node| node.target.clone());
        let (by, id, session) = (pause.scope.id.clone(), command.id, command.session());
        let mut hold = Hold::new(by.clone(), waiting, &intent, target);
        let ids = pauses.iter().map(|other| &other.scope.id);
        hold.also = ids.filter(|id| **id != by).cloned().collect();
        if let Some(state) = self.states.get_mut(session) {
            state.attempts.note_held(Step::of(&intent.method, &intent.params), now);
        }
        match self.holds.push(hold, &intent) {
            Ok(()) => {
                self.actions.push_back(Action::Held(by));
                if answer_now {
                    self.actions.push_back(Action::ToAgent(envelope::result(id, session, "{}")));
                }
            }
            Err(_) if ticket.answered => {}
            Err(refusal) => self.actions.extend([
                Action::Refused(refusal.code),
                Action::ToAgent(refusal.over_cdp(id, session)),
            ]),
        }
        Verdict::Taken
    }

    fn may_pass(
        &self,
        pause: &ActivePause,
        intent: &Intent,
        sessions: &Sessions,
        now: Instant,
    ) -> bool {
        let session = &*intent.session;
        let Some((node, state)) = sessions.get(session).zip(self.states.get(session)) else {
            return false;
        };
        match intent.class {
            class
                if pause.refusing.is_some()
                    && (class == Class::DialogAnswer || ending::is_spared(intent)) =>
            {
                true
            }
            // A target that has yet to run has no document that the person is using.
            Class::Setting | Class::Preload => {
                intent.is_on_own_session() && state.is_starting(node.target == pause.scope.tab, now)
            }
            _ => pause.settling.is_some() && state.gesture.is_finished_by(intent, now),
        }
    }

    /// Whether this is a client setting up a session that it opened during the pause. It would
    /// wait for the reply before it finished connecting, yet the setting must not touch the page,
    /// so the reply comes now and the setting after the pause.
    fn is_connecting(&self, pause: &ActivePause, intent: &Intent) -> bool {
        let born = self.states.get(&*intent.session).and_then(|state| state.born.as_ref());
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
    fn admit_first(&mut self, commands: Vec<Waiting>, sessions: &Sessions, now: Instant) {
        let later = std::mem::replace(&mut self.backlog, commands.into());
        self.backlog.extend(later);
        self.drain_backlog(sessions, now);
    }

    fn drain_backlog(&mut self, sessions: &Sessions, now: Instant) {
        while !self.locating
            && let Some(Waiting { text, ticket }) = self.backlog.pop_front()
        {
            let Ok(command) = Command::parse(&text) else { continue };
            match self.admit(&command, &text, ticket, sessions, now) {
                Verdict::Taken => {}
                Verdict::Pass if ticket.answered => self.actions.push_back(Action::Send {
                    session: SessionId::new(command.session()),
                    method: command.method.to_string(),
                    params: command.params().into(),
                }),
                Verdict::Pass => {
                    let state = self.states.get_mut(command.session());
                    self.actions.extend(state.and_then(|it| it.gesture.press_again_for(&command)));
                    self.actions.push_back(Action::ToBrowser(text));
                }
            }
        }
    }

    pub fn tick(&mut self, sessions: &Sessions, now: Instant) {
        self.settle(sessions, now);
        self.finish_refusals(sessions, now);
    }

    /// Settles each pause whose gestures have finished or have run out of time.
    fn settle(&mut self, sessions: &Sessions, now: Instant) {
        for at in 0..self.pauses.len() {
            let ActivePause { scope, settling: Some(deadline), .. } = &self.pauses[at] else {
                continue;
            };
            let (id, context) = (scope.id.clone(), scope.context.clone());
            let unplaced = sessions.get("").is_some_and(|root| root.context.is_none());
            let busy = inside(&mut self.states, sessions, &context).any(|(_, state)| {
                state.gesture.is_under_way(now) || state.attempts.has_questioned_bans(now)
            });
            if now < *deadline && (busy || (unplaced && self.locating)) {
                continue;
            }
            self.pauses[at].settling = None;
            for (session, state) in inside(&mut self.states, sessions, &context) {
                self.actions.extend(state.gesture.abandon(session));
                state.attempts.lift_questioned_bans();
            }
            self.forward_open_prompts(at, sessions);
            self.actions.push_back(Action::Settled(id));
        }
    }
}
