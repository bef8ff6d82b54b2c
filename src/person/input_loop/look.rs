//! Looks at the page between inputs, and tells the viewer what has the keyboard and what is in view.

use std::time::Duration;

use chromiumoxide_cdp::cdp::browser_protocol::page::ReloadParams;
use serde_json::json;
use tokio::time::{Instant, sleep_until};

use super::InputLoop;
use crate::{
    person::focus::{Focus, FrameTree, Pickers},
    viewer::{Field, Input, Mouse, MouseAction, PageRect, ToViewer, ViewerError, echo::Held},
};

/// How often focus is checked when nothing is happening: pages move it on timers.
const GLANCE: Duration = Duration::from_millis(400);
/// How soon after input the page is checked again, for what it did a moment later.
const SETTLE: Duration = Duration::from_millis(120);
const TYPING_PAUSE: Duration = Duration::from_millis(600);
/// How often all that is in view is listed when nothing is happening.
const SURVEY: Duration = Duration::from_secs(2);
/// On a huge page, surveys rest for this many times as long as they take.
const SURVEY_REST: u32 = 20;
/// How often the first picture of a view is checked for, without which nothing can be placed.
const NO_PICTURE: Duration = Duration::from_millis(30);
/// A press is sent straight after its `aim`, so one that is this late is lost.
const PRESS_TIME: Duration = Duration::from_secs(1);

/// When the next looks are due.
pub(super) struct Looks {
    glance_at: Instant,
    survey_at: Instant,
    /// When the page should have finished with the last input.
    settled_at: Instant,
}

/// What a look found to do. A look can be cut short at any moment, and so sends no input itself.
pub(super) enum Errand {
    None,
    MakeUpForPress,
    FetchCopy(Box<Focus>),
}

impl Looks {
    pub fn now() -> Self {
        let now = Instant::now();
        Self { glance_at: now, survey_at: now, settled_at: now }
    }

    /// Plans the looks that follow an input.
    pub fn follow(&mut self, input: &Input) {
        let now = Instant::now();
        self.survey_at = match input {
            Input::Mouse(Mouse { action: MouseAction::Move, .. }) => return,
            Input::Aim(_) => self.survey_at,
            // A survey keeps the page busy, and would delay the next key.
            Input::Text { .. } => now + TYPING_PAUSE,
            Input::Key(key) if !["Enter", "Tab", "Escape"].contains(&&*key.key) => {
                now + TYPING_PAUSE
            }
            _ => now + SETTLE,
        };
        (self.glance_at, self.settled_at) = (now, now + SETTLE);
    }
}

impl InputLoop {
    /// Waits until a look is due, and takes it.
    pub(super) async fn look(&mut self, frame_tree: &FrameTree) -> Errand {
        let Some(cast) = self.handle.screencast().filter(|_| self.handle.setup.rights.drive) else {
            return std::future::pending().await;
        };
        let due = self.looks.glance_at.min(self.looks.survey_at);
        if due > Instant::now() {
            sleep_until(due).await;
        }
        let Some((_, geometry)) = cast.current() else {
            tokio::time::sleep(NO_PICTURE).await;
            return Errand::None;
        };
        if self.aiming.awaits_press() && self.aimed_at.elapsed() > PRESS_TIME {
            return Errand::MakeUpForPress;
        }
        if self.looks.survey_at <= Instant::now() {
            self.zoom = frame_tree.zoom().await.or(self.zoom);
        }
        let scale = self.zoom.unwrap_or(1.0) / geometry.scale;
        let errand = self.glance(frame_tree, scale).await;
        if matches!(errand, Errand::None) && self.looks.survey_at <= Instant::now() {
            self.survey(frame_tree, scale).await;
        }
        errand
    }

    /// `scale` is the canvas pixels in one CSS pixel.
    async fn glance(&mut self, frame_tree: &FrameTree, scale: f64) -> Errand {
        let pickers = match (&self.chooser, self.clicked) {
            (Some(_), _) => Pickers::None,
            (None, Some(_)) => Pickers::Clicked,
            (None, None) => Pickers::Open,
        };
        let mut focus = frame_tree.focus(&mut self.worlds, pickers).await.ok();
        if let Some(focus) = &mut focus {
            self.touch = focus.touch;
            if !self.arrived {
                self.retry_sign_in(frame_tree, focus).await;
            }
            self.offer_picker(focus);
        }
        self.clicked = None;
        self.show_focus(frame_tree, focus.as_ref(), scale);
        self.secret_fields.read_again().await;
        let now = Instant::now();
        let settled_at = self.looks.settled_at;
        self.looks.glance_at = if now < settled_at { settled_at } else { now + GLANCE };

        let Some(focus) = focus else { return Errand::None };
        let world = &focus.frame.world;
        self.wipe_clipboard(world).await;
        if self.may_have_copied && matches!(world.ask("hasCopied", json!([])).await, Ok(true)) {
            return Errand::FetchCopy(Box::new(focus));
        }
        Errand::None
    }

    fn show_focus(&mut self, frame_tree: &FrameTree, focus: Option<&Focus>, scale: f64) {
        let entry = focus.and_then(|focus| focus.entry.as_ref());
        let held = entry.map_or(Held::Changed, |e| self.echo.held(&e.field.id, &e.lead()));
        let kept = if let Held::All(length) = held { length } else { 0 };
        if kept == 0 && Instant::now() >= self.looks.settled_at {
            self.echo.reset();
            if held == Held::Short {
                self.handle.refuse(
                    ViewerError::Failed,
                    "The page did not take all of that. Check the field.",
                );
            }
        }
        // Until a press is over, the keyboard may yet move because of it.
        let is_pressing =
            self.aiming.awaits_press() || self.devices.holds_button() || self.devices.is_touching();
        if !is_pressing {
            self.aiming.saw(entry.map(|entry| &entry.field));
        }

        let field = entry.map(|entry| {
            let mut field =
                Field { rect: on_canvas(entry.field.rect, scale), ..entry.field.clone() };
            self.secret_fields.mark(&mut field);
            field
        });
        if let Some((field, cast)) = field.as_ref().zip(self.handle.screencast())
            && !is_pressing
        {
            cast.attend(field.rect);
        }
        let origin = focus.map_or(&frame_tree.origin, |focus| &focus.frame.origin).clone();
        let shielded = self.handle.setup.secrets.is_on();
        let echo = ToViewer::Echo { seq: self.carried_out, kept, lost: self.aiming.is_lost() };
        self.handle.show(|shown| {
            shown.focus = Some(ToViewer::Focus { field, origin, shielded });
            if !is_pressing {
                shown.echo = Some(echo);
            }
        });
    }

    async fn survey(&mut self, frame_tree: &FrameTree, scale: f64) {
        let began = Instant::now();
        let (targets, lists) = frame_tree.targets(&mut self.worlds).await;
        self.has_lists = !lists.is_empty();
        let mut targets = targets.placed(|rect| Some(on_canvas(rect, scale)));
        for field in &mut targets.fields {
            self.secret_fields.mark(field);
        }
        let mut changed = false;
        self.handle.show(|shown| {
            let targets = Some(ToViewer::Targets(targets));
            changed = std::mem::replace(&mut shown.targets, targets) != shown.targets;
        });
        // A page that has just changed is likely to be still loading or moving.
        let rest = if changed { GLANCE } else { SURVEY };
        self.looks.survey_at =
            Instant::now() + rest.max(began.elapsed() * SURVEY_REST).min(5 * SURVEY);
    }

    /// An agent that meets HTTP sign-in is left on an error page. Loading it again brings the
    /// prompt, and repeats only a request that the server refused.
    async fn retry_sign_in(&mut self, frame_tree: &FrameTree, focus: &Focus) {
        let Ok(Some(wanted)) = focus.frame.world.ask("wantsSignIn", json!([])).await else {
            return;
        };
        self.arrived = true;
        if wanted && self.touch_page() {
            frame_tree.page.send_and_forget(ReloadParams::default());
        }
    }
}

fn on_canvas(rect: PageRect, scale: f64) -> PageRect {
    let PageRect { x, y, width, height } = rect.scaled(scale);
    PageRect { x: x.round(), y: y.round(), width: width.round(), height: height.round() }
}
