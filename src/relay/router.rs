//! Decides what becomes of each message on one connection. It is given messages and orders and fills
//! two outboxes; the [pump](super::pump) moves the bytes.

use std::{
    collections::HashMap,
    sync::Arc,
    task::{Context, Poll},
    time::Instant,
};

use futures_util::{FutureExt, StreamExt, future::BoxFuture, stream::FuturesUnordered};
use serde_json::json;
use tokio::sync::{oneshot, watch};
use tokio_tungstenite::tungstenite::{Message as Frame, Utf8Bytes};

use super::{
    AgentPrompt, Call, CdpError, Control, Done, Event, Pause, RelayHandle, Role, Session,
    agent_hooks::{AgentHooks, AgentReply, CommandContext, PendingReply, SentinelHandler},
    browser_use::BrowserUse,
    mux::{Mux, Route},
    outbox::Outbox,
    redactor::Redactor,
};
use crate::{
    cdp::{
        TargetId,
        client::Client,
        envelope::{self, Command, Message},
        targets::TargetInfoReply,
    },
    handoff::{
        Code, HandoffId,
        pause::{Action, PauseFilter, TargetLocation, Verdict},
        shield::Shield,
    },
    limits::Limits,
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
    },
    Located(TargetId, TargetLocation),
}

pub struct Router {
    pub(super) to_agent: Outbox,
    pub(super) to_browser: Outbox,
    relay: RelayHandle,
    filter: PauseFilter,
    mux: Mux,
    redactor: Redactor,
    sentinels: Option<Box<dyn SentinelHandler>>,
    browser_use: BrowserUse,
    pauses: HashMap<HandoffId, (Pause, Option<Done>)>,
    /// The pauses that are ending, and whether in a success.
    releases: HashMap<HandoffId, (bool, Done)>,
    latest: Option<HandoffId>,
    raises: u64,
    /// The raise that has neither paused nor failed yet. What follows it must not overtake it.
    raising: Option<u64>,
    tasks: FuturesUnordered<BoxFuture<'static, Finished>>,
    held: Raised,
}

impl Router {
    pub fn new(
        relay: RelayHandle,
        address: &Address,
        client: Option<AgentHooks>,
        shields: watch::Receiver<Arc<Shield>>,
        limits: &Limits,
    ) -> Self {
        let user_agent = client.as_ref().and_then(|hooks| hooks.user_agent.as_deref());
        Self {
            to_agent: Outbox::default(),
            to_browser: Outbox::default(),
            redactor: Redactor::new(shields, &relay, address),
            relay,
            filter: PauseFilter::new(address.page(), Client::new(user_agent), limits),
            mux: Mux::default(),
            browser_use: BrowserUse::default(),
            sentinels: client.map(|client| client.sentinels),
            pauses: HashMap::new(),
            releases: HashMap::new(),
            latest: None,
            raises: 0,
            raising: None,
            tasks: FuturesUnordered::new(),
            held: METRICS.held_commands.raise_by(0),
        }
    }

    /// Whether to read from the agent.
    pub(super) fn is_ready(&self) -> bool {
        self.filter.is_ready() && self.raising.is_none()
    }

    /// Whether the browser must be read even if the agent is slow, as our sessions share its socket.
    pub(super) fn carries_ours(&self) -> bool {
        !self.mux.is_idle()
    }

    pub(super) fn owes_answers(&self) -> bool {
        !self.tasks.is_empty() || self.filter.held_commands() > 0
    }

    pub(super) fn next_deadline(&self) -> Option<Instant> {
        self.filter.next_deadline()
    }

    pub(super) fn tick(&mut self, now: Instant) {
        self.filter.tick(now);
        self.mux.orphans().iter().for_each(|top| self.relay.root().detach(top));
        self.run_actions();
    }

    /// Ends our sessions and calls, now that the browser cannot be reached.
    pub(super) fn lose_browser(&mut self, cause: String) {
        self.relay.loss.get_or_init(|| cause);
        self.mux = Mux::default();
    }

    pub(super) fn agent_sent(&mut self, frame: Frame) {
        let text = if let Frame::Text(text) = &frame { text.as_str() } else { "" };
        let Ok(command) = Command::parse(text) else {
            // Chromium reads some of what is not JSON, such as comments, so it could act on this.
            return match self.filter.is_paused() {
                true => self.to_agent.push(envelope::UNREADABLE),
                false => self.to_browser.push(frame),
            };
        };
        if self.sentinel(&command) {
            return;
        }
        if let Some(error) = self.mux.refusal(&command) {
            return self.to_agent.push(error);
        }
        let restored = self.redactor.restore(&command);
        if self.filter.agent_sent(&command, text, Instant::now()) == Verdict::Pass {
            self.to_browser.push(restored.map_or(frame, Frame::text));
        }
        self.run_actions();
    }

    fn sentinel(&mut self, command: &Command) -> bool {
        let sender = CommandContext { filter: &self.filter, latest: self.latest.as_ref() };
        let answer = self.sentinels.as_mut().and_then(|own| own.handle(command, &sender));
        let Some(PendingReply { reply, raises }) = answer else { return false };
        if self.tasks.len() >= MAX_SENTINELS {
            let refusal = Code::ConcurrencyLimit.because(format!(
                "{MAX_SENTINELS} handback commands are waiting on this connection"
            ));
            METRICS.refused(refusal.code);
            self.to_agent.push(refusal.over_cdp(command.id, command.session()));
        } else {
            self.raises += u64::from(raises);
            let raise = raises.then_some(self.raises);
            self.raising = raise.or(self.raising);
            self.tasks.push(reply.map(move |reply| Finished::Sentinel { reply, raise }).boxed());
        }
        true
    }

    pub(super) fn browser_sent(&mut self, frame: Frame) {
        let Frame::Text(text) = frame else { return self.to_agent.push(frame) };
        let message = Message::peek(&text);
        let route = match self.mux.is_idle() && message.id().is_none_or(|id| id >= 0) {
            true => Route::Agent,
            false => self.mux.route(&text, &message, |target| self.filter.is_attached_to(target)),
        };
        match route {
            Route::Agent => {
                if self.filter.browser_sent(&message, Instant::now) == Verdict::Pass {
                    let clean = self.shielded(&text, &message);
                    self.to_agent.push(Frame::Text(clean.map_or(text, Utf8Bytes::from)));
                }
                self.run_actions();
            }
            Route::Masked(text) => self.push_shielded(text),
            Route::Ours => {}
            Route::Unblocked(earlier) => {
                earlier.into_iter().for_each(|text| self.browser_sent(Frame::Text(text)));
            }
        }
    }

    fn shielded(&mut self, text: &str, message: &Message) -> Option<String> {
        self.redactor.scrub(text, message, || self.filter.context_of(message.session))
    }

    fn push_shielded(&mut self, text: String) {
        let clean = self.shielded(&text, &Message::peek(&text));
        self.to_agent.push(clean.unwrap_or(text));
    }

    /// Returns the reason, if the order is to close.
    pub(super) fn handle_control(&mut self, control: Control) -> Option<&'static str> {
        let now = Instant::now();
        match control {
            Control::Call(call) => self.call(call),
            Control::Pause { pause, role, settled } => {
                let scope = pause.scope.clone();
                if matches!(role, Role::Raiser | Role::HeaderRaiser) {
                    (self.latest, self.raising) = (Some(scope.id.clone()), None);
                }
                self.pauses.insert(scope.id.clone(), (pause, Some(settled)));
                let whole = role == Role::HeaderRaiser;
                self.filter.pause(scope, whole, whole || role == Role::Joiner, now);
            }
            Control::Release(release, done) => {
                self.releases.insert(release.id.clone(), (release.outcome.is_success(), done));
                self.filter.release(&release, now);
            }
            Control::Navigated { target, loader } => self.filter.navigated(&target, &loader),
            Control::TabsUsed(reply) => drop(reply.send(self.filter.tabs_used())),
            Control::Close(reason) => return Some(reason),
        }
        self.run_actions();
        None
    }

    fn call(&mut self, call: Call) {
        // We intercept only to hear of sign-ins, and the pause filter forwards us those that the agent hears of.
        // Chromium 150 would ask us alone, also for a proxy's password, which only the agent has.
        let would_shadow = call.method == "Fetch.enable"
            && self.mux.target_of(&call.session).is_some_and(|tab| self.filter.hears_sign_ins(tab));
        if would_shadow {
            call.reply.send(Ok("{}".into())).ok();
        } else if self.relay.loss().is_none() {
            self.filter.we_sent(&call.session, &call.method, &call.params);
            self.mux.call(call).into_iter().for_each(|text| self.to_browser.push(text));
        }
    }

    /// Returns whether anything finished.
    pub(super) fn poll_tasks(&mut self, cx: &mut Context) -> bool {
        if self.tasks.is_empty() {
            return false;
        }
        let Poll::Ready(Some(finished)) = self.tasks.poll_next_unpin(cx) else { return false };
        match finished {
            Finished::Sentinel { reply: AgentReply { text, then }, raise } => {
                self.raising.take_if(|latest| Some(*latest) == raise);
                self.to_agent.push(text);
                let later = |reply| Finished::Sentinel { reply, raise: None };
                self.tasks.extend(then.map(|then| then.map(later).boxed()));
            }
            Finished::Located(target, place) => self.filter.located(target, place, Instant::now()),
        }
        self.run_actions();
        true
    }

    /// Sends the agent a message once it is ready.
    pub(super) fn send_later(&mut self, text: BoxFuture<'static, String>) {
        let finished =
            |text| Finished::Sentinel { reply: AgentReply { text, then: None }, raise: None };
        self.tasks.push(text.map(finished).boxed());
    }

    fn run_actions(&mut self) {
        let mut acted = false;
        while let Some(action) = self.filter.next_action() {
            acted = true;
            match action {
                Action::ToBrowser(text) => self.to_browser.push(text),
                Action::ToAgent(text) => {
                    self.mux.answered(&Message::peek(&text));
                    self.push_shielded(text);
                }
                Action::Send { session, method, params } => {
                    self.call(Call {
                        session,
                        method,
                        params,
                        reply: oneshot::channel().0,
                        adopt: None,
                    });
                }
                Action::Locate(target) => {
                    self.tasks.push(locate(self.relay.root(), target).boxed())
                }
                Action::Settled(id) => self.settled(&id),
                Action::Released(id) => self.released(&id),
                Action::ForwardPrompt { to, session, target, method, params } => {
                    let event =
                        Event { session: session.clone().into(), method: method.into(), params };
                    let session = Session::new(self.relay.clone(), session);
                    let lent = AgentPrompt { session, target, event };
                    self.pauses.get(&to).map(|(pause, _)| pause.prompts.send(lent).ok());
                }
                Action::Held(id) => {
                    self.pauses.get(&id).inspect(|(pause, _)| pause.tally.commands_held.add(1));
                    self.browser_use
                        .started(self.filter.client(), &id)
                        .into_iter()
                        .for_each(|text| self.to_agent.push(text));
                }
                Action::Refused(code) => METRICS.refused(code),
                Action::Stale(id) => {
                    self.pauses.get(&id).inspect(|(pause, _)| pause.tally.commands_stale.add(1));
                }
            }
        }
        if acted {
            self.held.set(self.filter.held_commands());
        }
    }

    fn released(&mut self, id: &HandoffId) {
        self.pauses.remove(id);
        if let Some((success, _done)) = self.releases.remove(id)
            && let Some(event) = self.browser_use.finished(id, success)
        {
            self.to_agent.push(event);
        }
    }

    fn settled(&mut self, id: &HandoffId) {
        let Some((pause, settled)) = self.pauses.get_mut(id) else { return };
        *settled = None;
        if self.filter.is_attached_to(&pause.scope.tab) {
            self.browser_use
                .started(self.filter.client(), id)
                .into_iter()
                .for_each(|text| self.to_agent.push(text));
        }
    }
}

async fn locate(root: Session, target: TargetId) -> Finished {
    let place = match root.call_untyped("Target.getTargetInfo", json!({"targetId": target})).await {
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
