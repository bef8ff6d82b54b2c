//! The policy on one connection: its `command` rules, the commands that would get round any rule,
//! and the cookies of gated hosts.
//!
//! Invariant: while a rule asks or denies, no command reaches the browser unless it has been read to
//! its innermost layer. What follows a waiting command on its session waits behind it.

mod bypass;
mod cookies;
mod passed_back;
mod retries;

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
    time::Instant,
};

pub use self::bypass::check_address;
use self::{bypass::Bypasses, cookies::CookieFilter, retries::Retries};
use crate::{
    cdp::{
        ContextId, SessionId, TargetId,
        class::{Class, class},
        envelope::{self, Command, Message},
        sessions::Sessions,
        wrapping::{self, Wrapping},
    },
    handoff::{
        Code, Refusal,
        filter::{Action, Clock, Filter, Verdict},
        pause::swallows_errors,
    },
    limits::Limits,
    policy::{self, Policy, Rule},
};

/// A command that a rule has matched.
#[derive(Debug)]
pub struct Question {
    pub rule: Arc<Rule>,
    pub method: String,
    pub params: String,
    pub tab: Option<TargetId>,
    pub context: Option<ContextId>,
}

/// What the connection must do for this filter. The number is the question's ticket.
#[derive(Debug)]
pub enum RuleOrder {
    Ask(u64, Question),
    Withdraw(u64),
}

/// One session's waiting commands. The first is being asked about.
struct Line {
    ticket: u64,
    rule: Arc<Rule>,
    commands: VecDeque<String>,
}

pub struct RuleFilter {
    policy: Arc<Policy>,
    restricts: bool,
    gates_requests: bool,
    lines: HashMap<SessionId, Line>,
    last_ticket: u64,
    /// How many more commands, and bytes, may wait.
    room: (usize, usize),
    retries: Retries,
    bypasses: Bypasses,
    cookies: CookieFilter,
    actions: VecDeque<Action>,
    orders: VecDeque<RuleOrder>,
}

/// A command with its layers taken off.
struct Unwrapped<'a> {
    outer: &'a Command<'a>,
    inner: &'a Command<'a>,
    wrapping: &'a Wrapping,
    /// The agent's session that it runs on, or below which it runs.
    session: &'a str,
}

impl Filter for RuleFilter {
    fn agent_sent(
        &mut self,
        command: &Command,
        text: &str,
        sessions: &Sessions,
        now: Instant,
    ) -> Verdict {
        if !self.restricts && self.lines.is_empty() {
            return Verdict::Pass;
        }
        unwrap(command, sessions, |command| self.judge(command, text, sessions, now))
    }

    fn browser_sent(
        &mut self,
        message: &Message,
        _: &str,
        sessions: &Sessions,
        _: Clock,
    ) -> Verdict {
        if !self.restricts && self.lines.is_empty() {
            return Verdict::Pass;
        }
        // Chromium never answers what is in flight on a session that ends.
        for session in sessions.ended_by(message) {
            self.retries.forget(&session);
            if let Some((ticket, ..)) = self.take_line(&session) {
                self.orders.push_back(RuleOrder::Withdraw(ticket));
            }
        }
        if !self.gates_requests {
            return Verdict::Pass;
        }
        self.bypasses.follow(message, &self.policy, sessions);
        let Some(hidden) = self.cookies.hide(message, &self.policy) else { return Verdict::Pass };
        self.actions.push_back(Action::ToAgent(hidden));
        Verdict::Taken
    }

    fn next_action(&mut self) -> Option<Action> {
        self.actions.pop_front()
    }
}

impl RuleFilter {
    pub fn new(limits: &Limits) -> Self {
        Self {
            policy: Arc::default(),
            restricts: false,
            gates_requests: false,
            lines: HashMap::new(),
            last_ticket: 0,
            room: (limits.max_held_commands, limits.max_held_size),
            retries: Retries::default(),
            bypasses: Bypasses::default(),
            cookies: CookieFilter::default(),
            actions: VecDeque::new(),
            orders: VecDeque::new(),
        }
    }

    pub fn set_policy(&mut self, policy: Arc<Policy>) {
        (self.restricts, self.gates_requests) = (policy.restricts(), policy.gates_requests());
        self.bypasses = Bypasses::default();
        self.policy = policy;
    }

    pub(super) fn restricts(&self) -> bool {
        self.restricts
    }

    pub fn next_order(&mut self) -> Option<RuleOrder> {
        self.orders.pop_front()
    }

    /// Takes the answer to a [`RuleOrder::Ask`].
    pub(super) fn ruled(
        &mut self,
        ticket: u64,
        ruling: Result<(), Refusal>,
        sessions: &Sessions,
        now: Instant,
    ) {
        let line = self.lines.iter().find(|(_, line)| line.ticket == ticket);
        let session = line.map(|(session, _)| session.clone());
        let Some((_, rule, commands)) = session.and_then(|session| self.take_line(&session)) else {
            return;
        };
        for (place, text) in commands.into_iter().enumerate() {
            let Ok(command) = Command::parse(&text) else { continue };
            let verdict = unwrap(&command, sessions, |command| {
                // A click is three commands at once, and one no answers them all.
                let is_alike = self.rule_for(command).is_some_and(|own| own.name == rule.name);
                match &ruling {
                    Ok(()) if place == 0 => self.send(command),
                    Err(refusal) if place == 0 || is_alike => {
                        self.retries.refused(command.session, refusal, now);
                        self.refuse(command, refusal)
                    }
                    _ => self.judge(command, &text, sessions, now),
                }
            });
            if verdict == Verdict::Pass {
                self.actions.push_back(Action::ToBrowser(text));
            }
        }
    }

    fn judge(
        &mut self,
        command: &Unwrapped,
        text: &str,
        sessions: &Sessions,
        now: Instant,
    ) -> Verdict {
        if self.restricts
            && let Err(refusal) = self.bypasses.check(command, &self.policy, sessions)
        {
            self.actions.extend(bypass::fail_request(command));
            return self.refuse(command, &refusal);
        }
        if let Some(refusal) = self.retries.check(command, now) {
            return self.refuse(command, &refusal);
        }
        let rule = self.rule_for(command).cloned();
        let is_held = rule.as_ref().is_some_and(|rule| rule.then != policy::Verdict::Allow);
        let is_behind = self.lines.contains_key(command.session);
        let waits = is_held || (is_behind && class(&command.inner.method) != Class::Vital);
        if !waits {
            if let Some(rule) = rule {
                self.ask(rule, command, sessions);
            }
            self.cookies.note_read(command, sessions);
            return self.send(command);
        }
        let (Some(commands), Some(bytes)) =
            (self.room.0.checked_sub(1), self.room.1.checked_sub(text.len()))
        else {
            let full = "too much waits for a rule (--max-held-commands, --max-held-size)";
            return self.refuse(command, &Code::HeldLimit.because(full));
        };
        self.room = (commands, bytes);
        if let Some(line) = self.lines.get_mut(command.session) {
            line.commands.push_back(text.into());
        } else if let Some(rule) = rule {
            let ticket = self.ask(rule.clone(), command, sessions);
            let line = Line { ticket, rule, commands: [text.into()].into() };
            self.lines.insert(SessionId::new(command.session), line);
        }
        Verdict::Taken
    }

    /// A rule may name the wrapping as well as what it holds. The stricter one decides.
    fn rule_for(&self, command: &Unwrapped) -> Option<&Arc<Rule>> {
        let outer = command.is_wrapped().then_some(command.outer);
        let layers = outer.into_iter().chain([command.inner]);
        let rules = layers.filter_map(|layer| self.policy.rule_for_command(&layer.method));
        rules.max_by_key(|rule| rule.then)
    }

    fn ask(&mut self, rule: Arc<Rule>, command: &Unwrapped, sessions: &Sessions) -> u64 {
        self.last_ticket += 1;
        let question = Question {
            rule,
            method: command.inner.method.to_string(),
            params: command.inner.params().into(),
            tab: sessions.page_of(command.session).cloned(),
            context: sessions.context_of(command.session).cloned(),
        };
        self.orders.push_back(RuleOrder::Ask(self.last_ticket, question));
        self.last_ticket
    }

    fn take_line(&mut self, session: &SessionId) -> Option<(u64, Arc<Rule>, VecDeque<String>)> {
        let Line { ticket, rule, commands } = self.lines.remove(session)?;
        self.room.0 += commands.len();
        self.room.1 += commands.iter().map(String::len).sum::<usize>();
        Some((ticket, rule, commands))
    }

    /// Lets a command go, with the real cookies if it passes hidden ones back.
    fn send(&mut self, command: &Unwrapped) -> Verdict {
        let Some(mended) = self.cookies.mend(command.outer) else { return Verdict::Pass };
        self.actions.push_back(Action::ToBrowser(mended));
        Verdict::Taken
    }

    fn refuse(&mut self, command: &Unwrapped, refusal: &Refusal) -> Verdict {
        let Unwrapped { inner, wrapping, .. } = command;
        let reply = if swallows_errors(&inner.method, inner.params()) {
            envelope::exception(inner.id, inner.session(), &refusal.to_string())
        } else {
            refusal.over_cdp(inner.id, inner.session())
        };
        let replies = wrapping.receipts().chain([wrapping.wrap(reply)]);
        self.actions.extend(replies.map(Action::ToAgent));
        self.actions.push_back(Action::Refused(refusal.code));
        Verdict::Taken
    }
}

impl Unwrapped<'_> {
    fn is_wrapped(&self) -> bool {
        self.outer.method == wrapping::SEND
    }
}

/// What cannot be read to its end is handed over as it came, still wrapped.
fn unwrap<T>(outer: &Command, sessions: &Sessions, then: impl FnOnce(&Unwrapped) -> T) -> T {
    let layers = Wrapping::of(outer, sessions);
    let read = layers.as_ref().and_then(|(wrapping, text)| {
        Some((wrapping, Command::parse(text).ok().filter(|inner| inner.method != wrapping::SEND)?))
    });
    let Some((wrapping, inner)) = read else {
        let wrapping = &Wrapping::default();
        return then(&Unwrapped { outer, inner: outer, wrapping, session: outer.session() });
    };
    let session = wrapping.session().map_or(outer.session(), AsRef::as_ref);
    then(&Unwrapped { outer, inner: &inner, wrapping, session })
}
