//! Sends keys, buttons and touches, and knows which are down so that none stays down.
//!
//! All input goes to the tab's own session: Chromium routes it on to cross-site frames.

use std::time::Duration;

use futures_util::{FutureExt, future::BoxFuture};
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use tokio::sync::watch;

use crate::{
    relay::Session,
    viewer::{Mouse, MouseAction, MouseButton, Wheel, keys::Stroke},
};

/// How long one event is waited for before the next is sent regardless.
const PATIENCE: Duration = Duration::from_secs(2);
const MOST_KEYS_DOWN: usize = 16;

/// Completes when the page has handled the event. Drop it not to wait.
pub type Handled = BoxFuture<'static, ()>;
pub type Point = (f64, f64);

#[derive(Default)]
pub struct InputDevices {
    page: Option<Session>,
    keys: Vec<Stroke>,
    buttons: Vec<MouseButton>,
    touching: bool,
    at: Point,
    /// Told each time that the page is found to have handled an event.
    progress: watch::Sender<()>,
}

impl InputDevices {
    pub fn new(progress: watch::Sender<()>) -> Self {
        Self { progress, ..Self::default() }
    }

    pub fn holds_button(&self) -> bool {
        !self.buttons.is_empty()
    }

    pub fn is_touching(&self) -> bool {
        self.touching
    }

    /// Moves to a tab, letting go of the one before.
    pub fn reach(&mut self, page: &Session) {
        if self.page.as_ref().is_some_and(|old| old.id() != page.id()) {
            drop(self.release());
        }
        self.page = Some(page.clone());
    }

    pub fn key_down(&mut self, stroke: &Stroke, repeat: bool) -> Handled {
        self.keys.retain(|down| !same_key(down, stroke));
        if self.keys.len() == MOST_KEYS_DOWN {
            drop(self.key_up(&self.keys[0].clone()));
        }
        self.keys.push(stroke.clone());
        self.send("Input.dispatchKeyEvent", stroke.down(repeat))
    }

    /// A key that is not down stays up.
    pub fn key_up(&mut self, stroke: &Stroke) -> Handled {
        let Some(place) = self.keys.iter().position(|down| same_key(down, stroke)) else {
            return async {}.boxed();
        };
        self.keys.remove(place);
        self.send("Input.dispatchKeyEvent", stroke.up())
    }

    pub fn press(&mut self, stroke: &Stroke) -> Handled {
        drop(self.key_down(stroke, false));
        self.key_up(stroke)
    }

    pub fn insert(&self, text: &str) -> Handled {
        self.send("Input.insertText", json!({"text": text}))
    }

    /// With `touch`, the left button is a finger.
    pub fn mouse(&mut self, mouse: &Mouse, at: Point, touch: bool) -> Handled {
        let is_down = self.buttons.contains(&mouse.button);
        let finger = self.touching
            || (touch && self.buttons.is_empty() && mouse.button == MouseButton::Left);
        self.at = at;
        let (kind, button) = match mouse.action {
            MouseAction::Down if finger => return self.touch("touchStart", true),
            MouseAction::Move if self.touching => return self.touch("touchMove", true),
            MouseAction::Up if self.touching => return self.touch("touchEnd", false),
            MouseAction::Move => ("mouseMoved", self.buttons.first().copied()),
            MouseAction::Up if !is_down => return async {}.boxed(),
            MouseAction::Up => {
                self.buttons.retain(|button| *button != mouse.button);
                ("mouseReleased", Some(mouse.button))
            }
            MouseAction::Down => {
                self.buttons.extend((!is_down).then_some(mouse.button));
                ("mousePressed", Some(mouse.button))
            }
        };
        let clicks = if mouse.action == MouseAction::Move { 0 } else { mouse.clicks.clamp(1, 3) };
        self.button(kind, button, clicks, mouse.modifiers)
    }

    pub fn wheel(&self, wheel: &Wheel, scale: f64) -> Handled {
        let delta = |pixels: f64| (pixels * scale).clamp(-1e5, 1e5);
        let event = json!({
            "type": "mouseWheel",
            "x": wheel.x * scale,
            "y": wheel.y * scale,
            "deltaX": delta(wheel.dx),
            "deltaY": delta(wheel.dy),
            // With Ctrl the browser would zoom the site, for the agent too.
            "modifiers": wheel.modifiers & crate::viewer::keys::SHIFT,
        });
        self.send("Input.dispatchMouseEvent", event)
    }

    /// Lets go of the pointer without completing a click.
    pub fn release_pointer(&mut self) -> Handled {
        let mut last = async {}.boxed();
        while let Some(button) = self.buttons.pop() {
            // Chromium clicks whatever a button comes up on, even with a click count of 0.
            self.at = (-1.0, -1.0);
            last = self.button("mouseReleased", Some(button), 0, 0);
        }
        if self.touching { self.touch("touchCancel", false) } else { last }
    }

    pub fn release(&mut self) -> Handled {
        let pointer = self.release_pointer();
        let keys: Vec<_> = self.keys.clone().iter().rev().map(|key| self.key_up(key)).collect();
        futures_util::future::join_all(keys.into_iter().chain([pointer])).map(drop).boxed()
    }

    fn button(
        &self,
        kind: &str,
        button: Option<MouseButton>,
        clicks: u8,
        modifiers: u8,
    ) -> Handled {
        let describe = |button| match button {
            MouseButton::Left => ("left", 1),
            MouseButton::Right => ("right", 2),
            MouseButton::Middle => ("middle", 4),
        };
        let buttons: u8 = self.buttons.iter().map(|button| describe(*button).1).sum();
        let event = json!({
            "type": kind,
            "x": self.at.0,
            "y": self.at.1,
            "button": button.map_or("none", |button| describe(button).0),
            "buttons": buttons,
            "clickCount": clicks,
            "modifiers": modifiers & 15,
            "force": if buttons == 0 { 0.0 } else { 0.5 },
        });
        self.send("Input.dispatchMouseEvent", event)
    }

    fn touch(&mut self, kind: &str, down: bool) -> Handled {
        self.touching = down;
        let points = if down { json!([{"x": self.at.0, "y": self.at.1}]) } else { json!([]) };
        self.send("Input.dispatchTouchEvent", json!({"type": kind, "touchPoints": points}))
    }

    fn send(&self, method: &str, params: Value) -> Handled {
        let Some(page) = &self.page else { return async {}.boxed() };
        let (answer, progress) =
            (page.call_untyped::<IgnoredAny>(method, params), self.progress.clone());
        async move {
            if let Ok(Ok(_)) = tokio::time::timeout(PATIENCE, answer).await {
                progress.send_replace(());
            }
        }
        .boxed()
    }
}

/// By place, as Shift may change a key's name between down and up.
fn same_key(a: &Stroke, b: &Stroke) -> bool {
    a.code == b.code && (!a.code.is_empty() || a.key == b.key)
}
