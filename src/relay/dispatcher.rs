//! Carries out what the [`Router`] decides. It owns the connection's channels, futures, clock and
//! metrics, and fills two outboxes; the [pump](super::pump) moves the bytes.

use std::{
    collections::HashMap,
    sync::Arc,
    task::{Context, Poll},
    time::Instant,
};

use chromiumoxide_cdp::cdp::browser_protocol::target::GetTargetInfoParams;
use futures_util::{FutureExt, StreamExt, future::BoxFuture, stream::FuturesUnordered};
use tokio_tungstenite::tungstenite::Message as Frame;

use super::{
    AgentPrompt, CdpError, Control, Done, Event, Pause, RelayHandle, Role, Session, SharedVault,
    agent_hooks::{AgentHooks, AgentReply, CommandContext, PendingReply, SentinelHandler, Wait},
    outbox::Outbox,
    redactor::Redactor,
    rulings::Rulings,
    session::{EventSender, ReplySender},
};
use crate::{
    cdp::{
        TargetId,
        client::Client,
        envelope::{self, Command},
        sessions::Sessions,
        targets::TargetInfoReply,
        wrapping::Wrapping,
    },
    handoff::{
        Code, HandoffId, Refusal,
        filter::{Action, Verdict},
        pause::TargetLocation,
    },
    limits::Limits,
    routing::{Output, Router},
    telemetry::{METRICS, Raised},
    upstream::Address,
};

/// Sentinel commands that one connection may have unanswered.
const MAX_SENTINELS: usize = 1024;

enum Finished {
    /// `raise` is its number, if it is one.
    Sentinel {
        reply: AgentReply,
        raise: Option<u64>,
        wrapping: Wrapping,
    },
    Located(TargetId, TargetLocation),
    /// A command, and how many of the waits it has met.
    Waited(Frame, usize),
    /// `None` if the question was withdrawn.
    Ruled(u64, Option<Result<(), Refusal>>),
}

pub struct Dispatcher {
    pub(super) to_agent: Outbox,
    pub(super) to_browser: Outbox,
    relay: RelayHandle,
    router: Router<ReplySender, EventSender>,
    sentinels: Option<Box<dyn SentinelHandler>>,
    waits: Vec<Wait>,
    /// A command is at one of the waits. What follows it must not overtake it.
    is_waiting: bool,
    pauses: HashMap<HandoffId, Pause>,
    /// Whoever waits for a pause to settle, or to be released.
    waiting: HashMap<HandoffId, Done>,
    latest: Option<HandoffId>,
    raises: u64,
    /// The raise that has neither paused nor failed yet. What follows it must not overtake it.
    raising: Option<u64>,
    tasks: FuturesUnordered<BoxFuture<'static, Finished>>,
    rulings: Rulings,
    held: Raised,
}

impl Dispatcher {
    pub fn new(
        relay: RelayHandle,
        address: &Address,
        hooks: Option<AgentHooks>,
        vault: Arc<SharedVault>,
        limits: &Limits,
    ) -> Self {
        let client = Client::new(hooks.as_ref().and_then(|hooks| hooks.user_agent.as_deref()));
        let (sentinels, waits) = hooks.map(|hooks| (hooks.sentinels, hooks.waits)).unzip();
        let redactor = Box::new(Redactor::new(vault, &relay, address));
        Self {
            to_agent: Outbox::default(),
            to_browser: Outbox::default(),
            relay,
            router: Router::new(Sessions::new(address.page()), client, redactor, limits),
            sentinels,
            waits: waits.unwrap_or_default(),
            is_waiting: false,
            pauses: HashMap::new(),
            waiting: HashMap::new(),
            latest: None,
            raises: 0,
            raising: None,
            tasks: FuturesUnordered::new(),
            rulings: Rulings::default(),
            held: METRICS.held_commands.raise_by(0),
        }
    }

    /// Whether to read from the agent.
    pub(super) fn is_ready(&self) -> bool {
        self.router.pause_filter().is_ready() && self.raising.is_none() && !self.is_waiting
    }

    /// Whether the browser must be read even if the agent is slow, as our sessions share its socket.
    pub(super) fn carries_ours(&self) -> bool {
        !self.router.mux.is_idle()
    }

    pub(super) fn owes_answers(&self) -> bool {
        !self.tasks.is_empty() || self.router.pause_filter().held_commands() > 0
    }

    /// Whether a handoff is why the connection is quiet. One that is quiet of itself may expire.
    pub(super) fn waits_for_a_person(&self) -> bool {
        let is_ours = self.sentinels.is_none();
        let uses_tab = |pause: &Pause| self.router.sessions().on_target(&pause.scope.tab).is_some();
        self.owes_answers()
            || self.pauses.values().any(uses_tab)
            || (self.carries_ours() && (is_ours || !self.pauses.is_empty()))
    }

    pub(super) fn next_deadline(&self) -> Option<Instant> {
        self.router.next_deadline()
    }

    pub(super) fn tick(&mut self, now: Instant) {
        self.router.tick(now);
        // Nobody owns a tree whose raise was dropped in the middle of its attach.
        for (top, _) in self.router.mux.listeners().filter(|(_, events)| events.is_closed()) {
            self.relay.root().detach(top);
        }
        self.carry_out();
    }

    /// Ends our sessions and calls, now that the browser cannot be reached.
    pub(super) fn lose_browser(&mut self, cause: String) {
        self.relay.loss.get_or_init(|| cause);
        self.router.mux.clear();
    }

    pub(super) fn agent_sent(&mut self, frame: Frame) {
        self.take_command(frame, 0);
    }

    fn take_command(&mut self, frame: Frame, waits_met: usize) {
        let text = if let Frame::Text(text) = &frame { text.as_str() } else { "" };
        let command = Command::parse(text).ok();
        if command.as_ref().is_some_and(|command| self.sentinel(command)) {
            return;
        }
        if let Some(command) = &command {
            for (place, wait) in self.waits.iter_mut().enumerate().skip(waits_met) {
                if let Some(wait) = wait(command, self.router.sessions()) {
                    self.is_waiting = true;
                    let waited = move |()| Finished::Waited(frame, place + 1);
                    return self.tasks.push(wait.map(waited).boxed());
                }
            }
        }
        if self.router.agent_sent(command.as_ref(), text, Instant::now()) == Verdict::Pass {
            self.to_browser.push(frame);
        }
        self.carry_out();
    }

    /// Returns whether the command is handback's own, or a wrapping round one.
    fn sentinel(&mut self, outer: &Command) -> bool {
        let sessions = self.router.sessions();
        let (wrapping, inner) = Wrapping::of(outer, sessions).unwrap_or_default();
        let inner = if inner.is_empty() { None } else { Command::parse(&inner).ok() };
        let command = inner.as_ref().unwrap_or(outer);
        let (wrapped_for, latest) = (wrapping.session(), self.latest.as_ref());
        let sender = CommandContext { sessions, wrapped_for, latest };
        let answer = self.sentinels.as_mut().and_then(|own| own.handle(command, &sender));
        let Some(PendingReply { reply, raises }) = answer else { return false };
        if inner.is_some() && wrapped_for.is_none() {
            let unknown = "No session with given id";
            self.to_agent.push(envelope::error(outer.id, outer.session(), -32602, unknown));
            return true;
        }
        for receipt in wrapping.receipts() {
            self.to_agent.push(receipt);
        }
        if self.tasks.len() - self.rulings.len() >= MAX_SENTINELS {
            let refusal = Code::ConcurrencyLimit.because(format!(
                "{MAX_SENTINELS} handback commands are waiting on this connection"
            ));
            METRICS.refused(refusal.code);
            self.to_agent.push(wrapping.wrap(refusal.over_cdp(command.id, command.session())));
        } else {
            self.raises += u64::from(raises);
            let raise = raises.then_some(self.raises);
            self.raising = raise.or(self.raising);
            self.tasks.push(
                reply.map(move |reply| Finished::Sentinel { reply, raise, wrapping }).boxed(),
            );
        }
        true
    }

    pub(super) fn browser_sent(&mut self, frame: Frame) {
        let Frame::Text(text) = &frame else { return self.to_agent.push(frame) };
        if self.router.browser_sent(text, &Instant::now) == Verdict::Pass {
            // A short one would keep a whole read buffer, which may be full of our own pictures.
            let must_copy = self.carries_ours() && text.len() < 64 << 10;
            self.to_agent.push(if must_copy { Frame::text(text.as_str()) } else { frame });
        }
        self.carry_out();
    }

    /// Returns the reason, if the order is to close.
    pub(super) fn handle_control(&mut self, control: Control) -> Option<&'static str> {
        let now = Instant::now();
        match control {
            Control::Call(_) if self.relay.loss().is_some() => {}
            Control::Call(call) => self.router.call(call),
            Control::Pause { pause, role, settled } => {
                let scope = pause.scope.clone();
                if matches!(role, Role::Raiser | Role::HeaderRaiser) {
                    (self.latest, self.raising) = (Some(scope.id.clone()), None);
                }
                self.pauses.insert(scope.id.clone(), pause);
                self.waiting.insert(scope.id.clone(), settled);
                let whole = matches!(role, Role::HeaderRaiser | Role::Named);
                let joined = matches!(role, Role::HeaderRaiser | Role::Joiner);
                self.router.pause(scope, whole, joined, now);
            }
            Control::Release(release, done) => {
                self.waiting.insert(release.id.clone(), done);
                self.router.release(&release, now);
            }
            Control::Navigated { target, loader } => self.router.navigated(&target, &loader),
            Control::HiddenTabs(tabs, _done) => self.router.hide_tabs(tabs, &|| now),
            Control::TabsUsed(reply) => drop(reply.send(self.router.sessions().tabs_used())),
            Control::ContextsUsed(reply) => {
                drop(reply.send(self.router.sessions().contexts_used()))
            }
            Control::Stop(stopped, _done) => self.router.stop(stopped, now),
            Control::Rules { policy, judge, done: _done } => {
                self.rulings.judge = Some(judge);
                self.router.rules.set_policy(policy);
            }
            Control::Announce(event, _done) => {
                event.send(self.router.sessions(), &mut self.to_agent)
            }
            Control::Close(reason) => return Some(reason),
        }
        self.carry_out();
        None
    }

    /// Returns whether anything finished.
    pub(super) fn poll_tasks(&mut self, cx: &mut Context) -> bool {
        if self.tasks.is_empty() {
            return false;
        }
        let Poll::Ready(Some(finished)) = self.tasks.poll_next_unpin(cx) else { return false };
        match finished {
            Finished::Sentinel { reply: AgentReply { text, then }, raise, wrapping } => {
                self.raising.take_if(|latest| Some(*latest) == raise);
                self.to_agent.push(wrapping.wrap(text));
                let later = |reply| Finished::Sentinel { reply, raise: None, wrapping };
                self.tasks.extend(then.map(|then| then.map(later).boxed()));
            }
            Finished::Ruled(ticket, ruling) => {
                self.rulings.forget(ticket);
                if let Some(ruling) = ruling {
                    self.router.ruled(ticket, ruling, Instant::now());
                }
            }
            Finished::Waited(frame, waits_met) => {
                self.is_waiting = false;
                self.take_command(frame, waits_met);
            }
            Finished::Located(target, place) => self.router.located(target, place, Instant::now()),
        }
        self.carry_out();
        true
    }

    /// Sends the agent a message once it is ready.
    pub(super) fn send_later(&mut self, text: BoxFuture<'static, String>) {
        let finished = |text| Finished::Sentinel {
            reply: AgentReply { text, then: None },
            raise: None,
            wrapping: Wrapping::default(),
        };
        self.tasks.push(text.map(finished).boxed());
    }

    fn carry_out(&mut self) {
        while let Some(order) = self.router.rules.next_order() {
            let ruled = |(ticket, ruling)| Finished::Ruled(ticket, ruling);
            self.tasks.extend(self.rulings.carry_out(order).map(|task| task.map(ruled).boxed()));
        }
        while let Some(output) = self.router.next_output(&Instant::now) {
            match output {
                Output::Action(action) => self.act(action),
                Output::Reply(caller, result) => drop(caller.send(result)),
                Output::Event(listener, event) => {
                    if let Err(unsent) = listener.try_send(event) {
                        self.router.mux.drop_listener(&unsent.into_inner().session);
                    }
                }
                Output::Close(reason) => self.relay.control(Control::Close(reason)),
            }
        }
    }

    fn act(&mut self, action: Action) {
        self.held.set(self.router.pause_filter().held_commands());
        match action {
            Action::ToBrowser(text) => self.to_browser.push(text),
            Action::ToAgent(text) => self.to_agent.push(text),
            Action::Send { .. } | Action::Ask { .. } => {
                unreachable!("the router makes a call of it")
            }
            Action::Locate(target) => self.tasks.push(locate(self.relay.root(), target).boxed()),
            Action::Settled(id) => drop(self.waiting.remove(&id)),
            Action::Released(id, _) => drop((self.pauses.remove(&id), self.waiting.remove(&id))),
            Action::ForwardPrompt { to, session, target, method, params } => {
                let event = Event { session: session.clone(), method: method.into(), params };
                let session = self.relay.root().child(&session);
                if let Some(pause) = self.pauses.get(&to) {
                    pause.prompts.try_send(AgentPrompt { session, target, event }).ok();
                }
            }
            Action::Held(id) => {
                if let Some(pause) = self.pauses.get(&id) {
                    pause.handoff.note_held_command();
                }
            }
            Action::Stale(id) => {
                if let Some(pause) = self.pauses.get(&id) {
                    pause.handoff.tally.commands_stale.add(1);
                }
            }
            Action::Refused(code) => METRICS.refused(code),
        }
    }
}

async fn locate(root: Session, target: TargetId) -> Finished {
    let place = match root.call(GetTargetInfoParams { target_id: Some(target.clone()) }).await {
        Ok(TargetInfoReply { target_info }) => {
            target_info.browser_context_id.map_or(TargetLocation::Anywhere, TargetLocation::In)
        }
        Err(CdpError::Browser(message)) if message.contains("No target") => {
            TargetLocation::NotInThisBrowser
        }
        Err(_) => TargetLocation::Anywhere,
    };
    Finished::Located(target, place)
}
