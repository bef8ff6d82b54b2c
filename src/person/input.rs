//! Sends keys, buttons and touches, and knows which are down so that none stays down.
//!
//! All input goes to the tab's own session: Chromium routes it on to cross-site frames.

use std::time::Duration;

use chromiumoxide_cdp::cdp::browser_protocol::input::{
    self, DispatchMouseEventParams as MouseEvent, DispatchMouseEventType as MouseEventType,
    DispatchTouchEventType as TouchEventType, InsertTextParams, TouchPoint,
};
use chromiumoxide_types::Command;
use futures_util::{FutureExt, future::BoxFuture};
use tokio::sync::watch;

use crate::{
    cdp::touch::TouchEvent,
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
        if let Some(old) = self.page.as_ref().filter(|old| old.id() != page.id()) {
            // What was down when a connection broke is still down in the page.
            if !old.is_connected() {
                self.page = Some(page.clone());
            }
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
        self.send(stroke.down(repeat))
    }

    /// A key that is not down stays up.
    pub fn key_up(&mut self, stroke: &Stroke) -> Handled {
        let Some(place) = self.keys.iter().position(|down| same_key(down, stroke)) else {
            return async {}.boxed();
        };
        self.keys.remove(place);
        self.send(stroke.up())
    }

    pub fn press(&mut self, stroke: &Stroke) -> Handled {
        drop(self.key_down(stroke, false));
        self.key_up(stroke)
    }

    pub fn insert(&self, text: &str) -> Handled {
        self.send(InsertTextParams::new(text))
    }

    /// With `touch`, the left button is a finger.
    pub fn mouse(&mut self, mouse: &Mouse, at: Point, touch: bool) -> Handled {
        let is_down = self.buttons.contains(&mouse.button);
        let finger = self.touching
            || (touch && self.buttons.is_empty() && mouse.button == MouseButton::Left);
        self.at = at;
        let (kind, button) = match mouse.action {
            MouseAction::Down if finger => return self.touch(TouchEventType::TouchStart),
            MouseAction::Move if self.touching => return self.touch(TouchEventType::TouchMove),
            MouseAction::Up if self.touching => return self.touch(TouchEventType::TouchEnd),
            MouseAction::Move => (MouseEventType::MouseMoved, self.buttons.first().copied()),
            MouseAction::Up if !is_down => return async {}.boxed(),
            MouseAction::Up => {
                self.buttons.retain(|button| *button != mouse.button);
                (MouseEventType::MouseReleased, Some(mouse.button))
            }
            MouseAction::Down => {
                if !is_down {
                    self.buttons.push(mouse.button);
                }
                (MouseEventType::MousePressed, Some(mouse.button))
            }
        };
        let clicks = if mouse.action == MouseAction::Move { 0 } else { mouse.clicks.clamp(1, 3) };
        self.button(kind, button, clicks, mouse.modifiers)
    }

    pub fn wheel(&self, wheel: &Wheel, scale: f64) -> Handled {
        let delta = |pixels: f64| (pixels * scale).clamp(-1e5, 1e5);
        self.send(MouseEvent {
            delta_x: Some(delta(wheel.dx)),
            delta_y: Some(delta(wheel.dy)),
            // With Ctrl the browser would zoom the site, for the agent too.
            modifiers: Some((wheel.modifiers & crate::viewer::keys::SHIFT).into()),
            ..MouseEvent::new(MouseEventType::MouseWheel, wheel.x * scale, wheel.y * scale)
        })
    }

    /// Lets go of the pointer without completing a click.
    pub fn release_pointer(&mut self) -> Handled {
        let mut last = async {}.boxed();
        while let Some(button) = self.buttons.pop() {
            // Chromium clicks whatever a button comes up on, even with a click count of 0.
            self.at = (-1.0, -1.0);
            last = self.button(MouseEventType::MouseReleased, Some(button), 0, 0);
        }
        if self.touching { self.touch(TouchEventType::TouchCancel) } else { last }
    }

    pub fn release(&mut self) -> Handled {
        let pointer = self.release_pointer();
        let keys: Vec<_> = self.keys.clone().iter().rev().map(|key| self.key_up(key)).collect();
        futures_util::future::join_all(keys.into_iter().chain([pointer])).map(drop).boxed()
    }

    fn button(
        &self,
        kind: MouseEventType,
        button: Option<MouseButton>,
        clicks: u8,
        modifiers: u8,
    ) -> Handled {
        let describe = |button| match button {
            MouseButton::Left => (input::MouseButton::Left, 1),
            MouseButton::Right => (input::MouseButton::Right, 2),
            MouseButton::Middle => (input::MouseButton::Middle, 4),
        };
        let buttons: i64 = self.buttons.iter().map(|button| describe(*button).1).sum();
        self.send(MouseEvent {
            button: Some(button.map_or(input::MouseButton::None, |button| describe(button).0)),
            buttons: Some(buttons),
            click_count: Some(clicks.into()),
            modifiers: Some((modifiers & 15).into()),
            force: Some(if buttons == 0 { 0.0 } else { 0.5 }),
            ..MouseEvent::new(kind, self.at.0, self.at.1)
        })
    }

    fn touch(&mut self, kind: TouchEventType) -> Handled {
        self.touching = matches!(kind, TouchEventType::TouchStart | TouchEventType::TouchMove);
        let points =
            if self.touching { vec![TouchPoint::new(self.at.0, self.at.1)] } else { vec![] };
        self.send(TouchEvent { r#type: kind, touch_points: points })
    }

    fn send(&self, event: impl Command + 'static) -> Handled {
        let Some(page) = &self.page else { return async {}.boxed() };
        let (answer, progress) = (page.send(event), self.progress.clone());
        async move {
            if let Ok(Ok(())) = tokio::time::timeout(PATIENCE, answer).await {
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
