//! What the pause filter remembers of each of the agent's sessions, from the traffic that it lets through.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use serde_json::Value;

use super::{
    Action, PauseFilter, Verdict, attempts::Attempts, gesture::Gesture, prompts::Prompts,
    worlds::HiddenWorlds,
};
use crate::{
    cdp::{
        self, ContextId, TargetId,
        class::{self, Class},
        client::Client,
        envelope::{Command, Message, MessageKind},
        targets::{Attached, SessionRef},
    },
    handoff::HandoffId,
};

/// Clients resume a new target without waiting for the rest of its set-up to be sent.
const SET_UP_TIME: Duration = Duration::from_secs(2);

const CLEAR_METRICS: &str = "Emulation.clearDeviceMetricsOverride";
const SET_METRICS: &str = "Emulation.setDeviceMetricsOverride";
/// The emulation that is shared by a page's sessions, and wiped when one that set it detaches.
const SHARED_EMULATION: [&str; 5] = [
    SET_METRICS,
    "Emulation.setTouchEmulationEnabled",
    "Emulation.setEmitTouchEventsForMouse",
    "Emulation.setFocusEmulationEnabled",
    "Emulation.setUserAgentOverride",
];

#[derive(Debug, Default)]
pub(super) struct SessionState {
    pub gesture: Gesture,
    pub attempts: Attempts,
    pub prompts: Prompts,
    /// The pauses that were in force when it was attached.
    pub born: Option<Vec<HandoffId>>,
    worlds: HiddenWorlds,
    start: Start,
    used: Option<Instant>,
    emulation: BTreeMap<&'static str, String>,
}

#[derive(Debug, Default)]
enum Start {
    /// The target was running when the session was attached.
    #[default]
    Missed,
    Waiting,
    Resumed(Instant),
}

impl SessionState {
    pub fn is_starting(&self, is_raised_tab: bool, now: Instant) -> bool {
        match self.start {
            Start::Missed => false,
            Start::Waiting => true,
            Start::Resumed(at) => !is_raised_tab && now - at < SET_UP_TIME,
        }
    }
}

impl PauseFilter {
    /// The tab that a session belongs to.
    pub fn page_of(&self, session: &str) -> Option<&TargetId> {
        self.sessions.page_of(session)
    }

    pub fn context_of(&self, session: &str) -> Option<&ContextId> {
        self.sessions.get(session)?.context.as_ref()
    }

    pub fn is_attached_to(&self, target: &TargetId) -> bool {
        self.sessions.on_target(target).is_some()
    }

    /// When the agent last acted on or looked at each tab.
    pub fn tabs_used(&self) -> Vec<(TargetId, Instant)> {
        let used = self.sessions.iter().map(|(id, node)| (self.page_of(id), node.state.used));
        used.filter_map(|(page, used)| page.cloned().zip(used)).collect()
    }

    /// The person's session saw a new document, which an agent without `Page` events would miss.
    pub fn navigated(&mut self, target: &TargetId, loader: &str) {
        if self.is_paused() {
            self.held.navigated(target, loader);
        }
    }

    pub(super) fn note_command(&mut self, command: &Command, now: Instant) {
        let Some(node) = self.sessions.get_mut(command.session()) else { return };
        let (state, method) = (&mut node.state, &*command.method);
        let class = class::class(method);
        if class != Class::Vital {
            state.attempts.note_command(command.id, method, command.params(), now);
        }
        match class {
            Class::Vital if method == "Runtime.releaseObject" => {
                if state.attempts.note_release(command.params(), now)
                    && let Some(page) = self.sessions.page_of(command.session())
                {
                    self.held.abandon_input(page);
                }
            }
            Class::Vital => {
                state.prompts.note_command(command);
                if method == "Runtime.runIfWaitingForDebugger"
                    && matches!(state.start, Start::Waiting)
                {
                    state.start = Start::Resumed(now);
                }
            }
            Class::Setting | Class::Preload => {
                if let Some(shared) = SHARED_EMULATION.iter().find(|shared| **shared == method) {
                    state.emulation.insert(shared, command.params().into());
                }
            }
            class => {
                state.used = Some(now);
                state.gesture.note_command(command, class, now);
                if self.client == Client::BrowserUse {
                    self.fallbacks.note_command(method, command.params(), now);
                    state.gesture.aiming = command.params().contains("mouseMoved");
                }
                if method == CLEAR_METRICS {
                    state.emulation.remove(SET_METRICS);
                }
            }
        }
    }

    /// `now` is a function because most messages need no clock.
    pub fn browser_sent(&mut self, message: &Message, now: impl Fn() -> Instant) -> Verdict {
        match message.kind {
            MessageKind::Event("Target.attachedToTarget") => self.attached(message),
            MessageKind::Event("Target.detachedFromTarget") => {
                if let Ok(SessionRef { session_id }) = cdp::decode(message.body) {
                    self.sessions.remove(session_id.as_ref());
                    self.tick(now());
                }
            }
            MessageKind::Event("Page.frameNavigated") if self.is_paused() => {
                self.frame_navigated(message)
            }
            MessageKind::Event(method) => {
                return match method.strip_prefix("Runtime.executionContext") {
                    Some(event) => self
                        .sessions
                        .get_mut(message.session)
                        .map_or(Verdict::Pass, |node| node.state.worlds.judge(event, message.body)),
                    None => self.prompted(method, message, now),
                };
            }
            MessageKind::Result(id) | MessageKind::Error(id) => {
                return self.replied(id, message, now);
            }
            MessageKind::Other => {}
        }
        Verdict::Pass
    }

    fn attached(&mut self, message: &Message) {
        let Ok(attached) = cdp::decode::<Attached>(message.body) else { return };
        let born = self.pauses.iter().map(|pause| pause.scope.id.clone());
        let state = SessionState {
            born: self.is_paused().then(|| born.collect()),
            start: if attached.waiting_for_debugger { Start::Waiting } else { Start::Missed },
            ..SessionState::default()
        };
        let id = attached.session_id.as_ref();
        self.sessions.insert(id, message.session, attached.target_info, state);
    }

    fn frame_navigated(&mut self, message: &Message) {
        let event: Value = cdp::decode(message.body).unwrap_or_default();
        let Some(node) = self.sessions.get(message.session) else { return };
        let frame = &event["frame"];
        if frame["parentId"].is_null() || frame["id"] == node.target.as_ref() {
            self.held.navigated(&node.target, frame["loaderId"].as_str().unwrap_or_default());
        }
    }

    fn replied(&mut self, id: i32, message: &Message, now: impl Fn() -> Instant) -> Verdict {
        let Some(node) = self.sessions.get_mut(message.session) else { return Verdict::Pass };
        if !node.state.attempts.note_reply(id, message.body, &now) {
            return Verdict::Taken;
        }
        if !node.state.gesture.awaits_reply(id) {
            return Verdict::Pass;
        }
        node.state.gesture.note_reply(message.body);
        let has_settled = |pause: &super::ActivePause| {
            pause.settling.is_none() && node.context.as_ref() == Some(&pause.scope.context)
        };
        if self.pauses.iter().any(has_settled) {
            self.actions.extend(node.state.gesture.abandon(message.session));
        }
        self.tick(now());
        Verdict::Pass
    }

    pub(super) fn restore_emulation(&mut self, context: &ContextId) {
        for (session, node) in self.sessions.in_context(context) {
            let emulation = &node.state.emulation;
            // Chromium ignores metrics equal to the session's last, so clear them first.
            let clear = emulation.contains_key(SET_METRICS).then_some((CLEAR_METRICS, "{}"));
            let settings = emulation.iter().map(|(method, params)| (*method, params.as_str()));
            self.actions.extend(clear.into_iter().chain(settings).map(|(method, params)| {
                Action::Send {
                    session: session.clone(),
                    method: method.into(),
                    params: params.into(),
                }
            }));
        }
    }
}
