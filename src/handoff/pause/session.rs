//! What the pause filter remembers of each of the agent's sessions, from the traffic that it lets through.

use std::{
    collections::{BTreeMap, HashMap},
    time::{Duration, Instant},
};

use serde_json::Value;

use super::{
    Action, Clock, PauseFilter, Verdict,
    attempts::Attempts,
    gesture::Gesture,
    prompts::{self, Prompts},
    worlds::HiddenWorlds,
};
use crate::{
    cdp::{
        self, ContextId, SessionId, TargetId,
        class::{self, Class},
        client::Client,
        envelope::{Command, Message, MessageKind},
        sessions::Sessions,
        targets::Attached,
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

pub(super) type States = HashMap<SessionId, SessionState>;

/// The states of the sessions in one context.
pub(super) fn inside<'a>(
    states: &'a mut States,
    sessions: &'a Sessions,
    context: &'a ContextId,
) -> impl Iterator<Item = (&'a SessionId, &'a mut SessionState)> {
    states.iter_mut().filter(move |(id, _)| sessions.context_of(id.as_ref()) == Some(context))
}

impl PauseFilter {
    /// The person's session saw a new document, which an agent without `Page` events would miss.
    pub fn navigated(&mut self, target: &TargetId, loader: &str) {
        if self.is_paused() {
            self.holds.navigated(target, loader);
        }
    }

    pub(super) fn note_command(&mut self, command: &Command, sessions: &Sessions, now: Instant) {
        if let Some(hears) = prompts::hears_sign_ins_after(command) {
            self.set_hears_sign_ins(command.session(), hears, sessions);
        }
        let Some(state) = self.states.get_mut(command.session()) else { return };
        let method = &*command.method;
        let class = class::class(method);
        if class != Class::Vital {
            state.attempts.note_command(command.id, method, command.params(), now);
        }
        match class {
            Class::Vital if method == "Runtime.releaseObject" => {
                if state.attempts.note_release(command.params(), now)
                    && let Some(page) = sessions.page_of(command.session())
                {
                    self.holds.abandon_input(page);
                }
            }
            Class::Vital => {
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

    pub(super) fn note_message(
        &mut self,
        message: &Message,
        sessions: &Sessions,
        now: Clock,
    ) -> Verdict {
        match message.kind {
            MessageKind::Event("Target.attachedToTarget") => self.attached(message),
            MessageKind::Event("Target.detachedFromTarget") => {
                for id in sessions.ended_by(message) {
                    self.set_hears_sign_ins(id.as_ref(), false, sessions);
                    self.states.remove(&id);
                }
                self.tick(sessions, now());
            }
            MessageKind::Event("Page.frameNavigated") if self.is_paused() => {
                self.frame_navigated(message, sessions)
            }
            MessageKind::Event(method) => {
                let Some(event) = method.strip_prefix("Runtime.executionContext") else {
                    return self.prompted(method, message, sessions, now);
                };
                if let Some(state) = self.states.get_mut(message.session) {
                    return state.worlds.judge(event, message.body);
                }
            }
            MessageKind::Result(id) | MessageKind::Error(id) => {
                return self.replied(id, message, sessions, now);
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
        self.states.insert(attached.session_id, state);
    }

    fn frame_navigated(&mut self, message: &Message, sessions: &Sessions) {
        let event: Value = cdp::decode(message.body).unwrap_or_default();
        let Some(node) = sessions.get(message.session) else { return };
        let frame = &event["frame"];
        if frame["parentId"].is_null() || frame["id"] == node.target.as_ref() {
            self.holds.navigated(&node.target, frame["loaderId"].as_str().unwrap_or_default());
        }
    }

    fn replied(&mut self, id: i32, message: &Message, sessions: &Sessions, now: Clock) -> Verdict {
        let Some(state) = self.states.get_mut(message.session) else { return Verdict::Pass };
        if !state.attempts.note_reply(id, message.body, now) {
            return Verdict::Taken;
        }
        if !state.gesture.awaits_reply(id) {
            return Verdict::Pass;
        }
        state.gesture.note_reply(message.body);
        let has_settled = |pause: &super::ActivePause| {
            pause.settling.is_none()
                && sessions.context_of(message.session) == Some(&pause.scope.context)
        };
        if self.pauses.iter().any(has_settled) {
            self.actions.extend(state.gesture.abandon(&SessionId::new(message.session)));
        }
        self.tick(sessions, now());
        Verdict::Pass
    }

    pub(super) fn restore_emulation(&mut self, context: &ContextId, sessions: &Sessions) {
        for (session, state) in inside(&mut self.states, sessions, context) {
            let emulation = &state.emulation;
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
