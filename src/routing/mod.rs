//! Decides what becomes of each message on one connection. No I/O: it is handed messages, orders and
//! the time, and gives [`Output`]s, which `relay/` carries out.
//!
//! The mux takes out what is handback's own. The rest passes the filters, which share one tracker of
//! the agent's sessions. Each of the agent's commands is sent or answered exactly once, and nothing of
//! ours reaches the agent.

mod browser_use;
mod mux;
mod rules;
#[cfg(test)]
mod tests;

use std::{collections::VecDeque, sync::Arc, time::Instant};

use self::{browser_use::BrowserUse, mux::Route};
pub use self::{
    mux::{Call, CdpError, Event, HiddenTab, Mux},
    rules::{Question, RuleFilter, RuleOrder, check_address},
};
use crate::{
    cdp::{
        TargetId,
        client::Client,
        envelope::{self, Command, Message},
        sessions::Sessions,
    },
    handoff::{
        Refusal,
        filter::{Action, Clock, Filter, Verdict},
        pause::{PauseFilter, Release, Scope, TargetLocation},
        stop::{StopCheck, Stopped},
    },
    limits::Limits,
};

/// `R` stands for whoever awaits a reply, and `L` for whoever listens to a tree of our sessions. The
/// router only hands them back, or drops them when nothing more can come.
#[derive(Debug)]
pub enum Output<R, L> {
    /// It has passed the filters.
    Action(Action),
    /// The raw `result`.
    Reply(R, Result<String, CdpError>),
    Event(L, Event),
    /// The connection cannot go on, for this reason.
    Close(&'static str),
}

pub struct Router<R, L> {
    pub mux: Mux<R, L>,
    pub rules: RuleFilter,
    sessions: Sessions,
    stop: StopCheck,
    pause: PauseFilter,
    shield: Box<dyn Filter>,
    browser_use: BrowserUse,
    outputs: VecDeque<Output<R, L>>,
}

const FILTERS: usize = 3;

impl<R, L: Clone> Router<R, L> {
    pub fn new(
        sessions: Sessions,
        client: Client,
        shield: Box<dyn Filter>,
        limits: &Limits,
    ) -> Self {
        let (mux, pause) = (Mux::new(limits.max_held_size), PauseFilter::new(client, limits));
        let (browser_use, outputs) = Default::default();
        let (rules, stop) = (RuleFilter::new(limits), StopCheck::default());
        Self { mux, rules, sessions, stop, pause, shield, browser_use, outputs }
    }

    /// In the order that a message passes them, whichever way it goes.
    fn filters(&mut self) -> ([&mut dyn Filter; FILTERS], &Sessions) {
        ([&mut self.rules, &mut self.pause, &mut *self.shield], &self.sessions)
    }

    pub fn sessions(&self) -> &Sessions {
        &self.sessions
    }

    pub fn pause_filter(&self) -> &PauseFilter {
        &self.pause
    }

    /// Call it until it gives `None`, after each other call.
    pub fn next_output(&mut self, now: Clock) -> Option<Output<R, L>> {
        self.run_actions(now);
        self.outputs.pop_front()
    }

    /// `command` is `text` parsed. On a pass the caller forwards `text`, ahead of any output.
    pub fn agent_sent(&mut self, command: Option<&Command>, text: &str, now: Instant) -> Verdict {
        let refusal = match command {
            Some(command) => match self.mux.refusal(command) {
                Some(refusal) => refusal,
                None => return self.filter_command(0, command, text, now),
            },
            // Chromium reads some of what is not JSON, such as comments, so it could act on this.
            None if self.rules.restricts() || self.pause.is_paused() || !self.stop.is_idle() => {
                envelope::UNREADABLE.into()
            }
            None => return Verdict::Pass,
        };
        self.output(Action::ToAgent(refusal));
        Verdict::Taken
    }

    /// On a pass the caller forwards `text`, ahead of any output.
    pub fn browser_sent(&mut self, text: &str, now: Clock) -> Verdict {
        let message = Message::peek(text);
        if let Some(ticket) = self.mux.ticket_of(&message) {
            self.shield.answered(ticket, &message);
        }
        let shared = |target: &TargetId| self.sessions.on_target(target).is_some();
        match self.mux.route(text, &message, shared, &mut self.outputs) {
            Route::Agent => {
                let verdict = self.filter_message(0, &message, text, now);
                self.sessions.note_message(&message);
                return verdict;
            }
            Route::Masked(text) => self.run(0, Action::ToAgent(text), now),
            Route::Ours => {}
            Route::Unblocked(earlier) => self.route_again(earlier, now),
        }
        Verdict::Taken
    }

    fn route_again(&mut self, earlier: Vec<String>, now: Clock) {
        for text in earlier {
            if self.browser_sent(&text, now) == Verdict::Pass {
                self.output(Action::ToAgent(text));
            }
            self.run_actions(now);
        }
    }

    /// All tabs that the agent is not to be told of.
    pub fn hide_tabs(&mut self, tabs: Arc<[HiddenTab]>, now: Clock) {
        let earlier = self.mux.set_hidden_tabs(tabs);
        self.route_again(earlier, now);
    }

    /// Sends a command of our own.
    pub fn call(&mut self, call: Call<R, L>) {
        self.pause.we_sent(&call.session, &call.method, &call.params);
        self.mux.call(call, None, &mut self.outputs);
    }

    pub fn pause(&mut self, scope: Scope, whole: bool, joined: bool, now: Instant) {
        self.pause.pause(scope, whole, joined, &self.sessions, now);
    }

    pub fn release(&mut self, release: &Release, now: Instant) {
        self.pause.release(release, &self.sessions, now);
    }

    pub fn stop(&mut self, stopped: Stopped, now: Instant) {
        for setting in self.stop.set(stopped) {
            self.run(0, setting, &|| now);
        }
    }

    pub fn navigated(&mut self, target: &TargetId, loader: &str) {
        self.pause.navigated(target, loader);
    }

    /// Takes the answer to [`Action::Locate`].
    pub fn located(&mut self, target: TargetId, place: TargetLocation, now: Instant) {
        if let TargetLocation::In(context) = &place {
            self.sessions.note_context(&target, context);
        }
        self.pause.located(target, place, &self.sessions, now);
    }

    /// Takes the answer to [`RuleOrder::Ask`].
    pub fn ruled(&mut self, ticket: u64, ruling: Result<(), Refusal>, now: Instant) {
        self.rules.ruled(ticket, ruling, &self.sessions, now);
    }

    /// When to call [`Router::tick`].
    pub fn next_deadline(&self) -> Option<Instant> {
        self.pause.next_deadline(&self.sessions)
    }

    pub fn tick(&mut self, now: Instant) {
        self.pause.tick(&self.sessions, now);
    }

    fn filter_command(
        &mut self,
        from: usize,
        command: &Command,
        text: &str,
        now: Instant,
    ) -> Verdict {
        // Also for a command that a filter has held and now lets go.
        if let Some(instead) = self.stop.check(command, &self.sessions) {
            for action in instead {
                match action {
                    Action::ToBrowser(_) => self.output(action),
                    _ => self.run(0, action, &|| now),
                }
            }
            return Verdict::Taken;
        }
        let (mut filters, sessions) = self.filters();
        for filter in &mut filters[from..] {
            if filter.agent_sent(command, text, sessions, now) == Verdict::Taken {
                return Verdict::Taken;
            }
        }
        self.sessions.note_command(command, now);
        Verdict::Pass
    }

    fn filter_message(
        &mut self,
        from: usize,
        message: &Message,
        text: &str,
        now: Clock,
    ) -> Verdict {
        let (mut filters, sessions) = self.filters();
        for filter in &mut filters[from..] {
            if filter.browser_sent(message, text, sessions, now) == Verdict::Taken {
                return Verdict::Taken;
            }
        }
        self.mux.answered(message);
        Verdict::Pass
    }

    /// A later filter's actions come first, as its messages are further on their way.
    fn run_actions(&mut self, now: Clock) {
        while let Some((at, action)) =
            (0..FILTERS).rev().find_map(|at| Some((at, self.filters().0[at].next_action()?)))
        {
            self.run(at + 1, action, now);
        }
    }

    fn run(&mut self, next_filter: usize, action: Action, now: Clock) {
        let verdict = match action {
            Action::ToBrowser(ref text) => Command::parse(text).map_or(Verdict::Pass, |command| {
                self.filter_command(next_filter, &command, text, now())
            }),
            Action::ToAgent(ref text) => {
                self.filter_message(next_filter, &Message::peek(text), text, now)
            }
            Action::Send { session, method, params } => {
                return self.call(Call { session, method, params, reply: None, adopt: None });
            }
            Action::Ask { session, method, params, ticket } => {
                let call = Call { session, method, params, reply: None, adopt: None };
                return self.mux.call(call, Some(ticket), &mut self.outputs);
            }
            _ => Verdict::Pass,
        };
        if self.pause.client() == Client::BrowserUse
            && let Some(event) = self.browser_use.event(&action, &self.pause, &self.sessions, now)
        {
            self.output(Action::ToAgent(event));
        }
        if verdict == Verdict::Pass {
            self.output(action);
        }
    }

    fn output(&mut self, action: Action) {
        self.outputs.push_back(Output::Action(action));
    }
}
