//! What the agent has begun on a session and not finished, so that a pause starts at a safe point.

use std::time::{Duration, Instant};

use chromiumoxide_cdp::cdp::{
    browser_protocol::input::{
        DispatchKeyEventParams as KeyEvent, DispatchKeyEventType,
        DispatchMouseEventParams as MouseEvent, DispatchMouseEventType, DispatchTouchEventType,
        MouseButton,
    },
    js_protocol::runtime::CallFunctionOnParams,
};
use serde::Deserialize;
use serde_json::Value;

use super::{Action, scope::Intent};
use crate::cdp::{self, SessionId, class::Class, envelope::Command, touch::TouchEvent};

/// How long a gesture that has begun may take to finish.
pub(super) const GRACE: Duration = Duration::from_secs(1);
const MAX_KEYS: usize = 32;

/// Playwright brackets a click with these two scripts. In between, its listener swallows every
/// pointer event that misses its element, and so would swallow the person's.
const ARM: &str = "setupHitTargetInterceptor";
const DISARM: &str = "h.stop()";

#[derive(Debug, Default)]
pub(super) struct Gesture {
    /// The command that pressed the button.
    button: Option<MouseEvent>,
    /// The same, for a press that a pause has taken back.
    taken_back: Option<MouseEvent>,
    /// The commands that would release the pressed keys.
    keys: Vec<KeyEvent>,
    touching: bool,
    /// browser-use has moved the mouse to click. It would take a held press for done after 3 s.
    pub aiming: bool,
    interceptor: Option<Interceptor>,
    /// The agent has been told of a dialog, and most answer at once.
    pub answering_dialog: bool,
    pub latest: Option<Instant>,
}

#[derive(Debug)]
enum Interceptor {
    Asked { id: i32 },
    Armed { object: String },
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct InputParams {
    #[serde(rename = "type")]
    kind: String,
    x: Option<f64>,
    y: Option<f64>,
    button: Option<MouseButton>,
    key: Option<String>,
    code: Option<String>,
    windows_virtual_key_code: Option<i64>,
}

impl Gesture {
    pub fn note_command(&mut self, command: &Command, class: Class, now: Instant) {
        let params = command.params();
        match class {
            Class::Input => {
                if let Ok(input) = cdp::decode(params) {
                    self.note_input(input);
                }
            }
            Class::DialogAnswer => self.answering_dialog = false,
            Class::Script if command.method != "Runtime.callFunctionOn" => return,
            Class::Script if params.contains(ARM) => {
                self.interceptor = Some(Interceptor::Asked { id: command.id });
            }
            Class::Script if self.interceptor.is_some() && params.contains(DISARM) => {
                self.interceptor = None;
            }
            _ => return,
        }
        self.latest = Some(now);
    }

    fn note_input(&mut self, input: InputParams) {
        let InputParams { kind, x, y, button, key, code, windows_virtual_key_code: number } = input;
        match kind.as_str() {
            "mousePressed" => {
                let mut press = MouseEvent::new(
                    DispatchMouseEventType::MousePressed,
                    x.unwrap_or_default(),
                    y.unwrap_or_default(),
                );
                (press.button, press.click_count) = (button, Some(1));
                (self.button, self.taken_back) = (Some(press), None);
            }
            "mouseReleased" => self.button = None,
            "touchStart" => self.touching = true,
            "touchEnd" | "touchCancel" => self.touching = false,
            "keyDown" | "rawKeyDown" | "keyUp" => {
                let mut up = KeyEvent::new(DispatchKeyEventType::KeyUp);
                (up.key, up.code, up.windows_virtual_key_code) = (key, code, number);
                self.keys.retain(|down| down.code != up.code);
                if kind != "keyUp" && self.keys.len() < MAX_KEYS {
                    self.keys.push(up);
                }
            }
            _ => {}
        }
    }

    pub fn awaits_reply(&self, to: i32) -> bool {
        matches!(self.interceptor, Some(Interceptor::Asked { id }) if id == to)
    }

    /// Takes the reply that [`Gesture::awaits_reply`] is waiting for.
    pub fn note_reply(&mut self, result: &str) {
        let result: Value = cdp::decode(result).unwrap_or_default();
        let object = result["result"]["objectId"].as_str();
        self.interceptor = object.map(|object| Interceptor::Armed { object: object.into() });
    }

    pub fn is_under_way(&self, now: Instant) -> bool {
        let open = self.button.is_some()
            || self.touching
            || self.aiming
            || self.answering_dialog
            || self.interceptor.is_some()
            || !self.keys.is_empty();
        open && self.latest.is_some_and(|latest| now - latest < GRACE)
    }

    pub fn is_finished_by(&self, intent: &Intent, now: Instant) -> bool {
        self.is_under_way(now)
            && !intent.wrapped
            && match intent.class {
                Class::Input => true,
                Class::DialogAnswer => self.answering_dialog,
                Class::Script => self.interceptor.is_some() && intent.params.contains(DISARM),
                _ => false,
            }
    }

    /// Presses the button again, if this held command would release one that was taken back.
    pub fn press_again_for(&mut self, command: &Command) -> Option<Action> {
        let releases =
            command.method == MouseEvent::IDENTIFIER && command.params().contains("mouseReleased");
        let press = self.taken_back.take_if(|_| releases)?;
        Some(Action::send(SessionId::new(command.session()), &press))
    }

    /// Lets go of whatever is still pressed or armed.
    pub fn abandon(&mut self, session: &SessionId) -> Vec<Action> {
        let Self { button, keys, touching, interceptor, taken_back, .. } = std::mem::take(self);
        self.taken_back = button.clone().or(taken_back);
        let mut undo = Vec::new();
        match interceptor {
            Some(Interceptor::Armed { object }) => {
                let mut stop = CallFunctionOnParams::new("function () { this.stop?.() }");
                stop.object_id = Some(object.into());
                undo.push(Action::send(session.clone(), &stop));
            }
            // Its handle is still to come, and is disarmed then.
            asked => self.interceptor = asked,
        }
        if let Some(press) = button {
            // Released where it was pressed, it would click.
            let mut up = MouseEvent::new(DispatchMouseEventType::MouseReleased, -1, -1);
            up.button = press.button;
            undo.push(Action::send(session.clone(), &up));
        }
        undo.extend(keys.iter().map(|up| Action::send(session.clone(), up)));
        if touching {
            let cancel = TouchEvent {
                r#type: DispatchTouchEventType::TouchCancel,
                touch_points: Vec::new(),
            };
            undo.push(Action::send(session.clone(), &cancel));
        }
        undo
    }
}
