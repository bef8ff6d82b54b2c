//! Presses a form's button, link or checkbox: with a key where it takes one, as that needs no aim.

use serde::Deserialize;
use serde_json::json;

use super::Tree;
use crate::{
    handoff::Refusal,
    page::probe::ElementKey,
    person::{forms::PlacedForm, input::Point, input_loop::InputLoop},
    viewer::{
        KeyAction, Mouse, MouseAction, MouseButton, form::ledger::page_changed, keys::Stroke,
    },
};

/// How a control is pressed, if it can be.
#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "camelCase")]
pub(super) enum Reach {
    Enter,
    Space,
    Click,
    Disabled,
    Gone,
}

/// Moves the keyboard to the control, or at least out of the field.
pub(super) async fn reach(form: &PlacedForm, control: ElementKey) -> Reach {
    form.world.ask("reachControl", json!([control])).await.unwrap_or(Reach::Gone)
}

impl InputLoop {
    pub(super) async fn press_control(
        &mut self,
        form: &PlacedForm,
        control: ElementKey,
        tree: &Tree,
    ) -> Result<(), Refusal> {
        if !self.touch_page() {
            return Err(page_changed());
        }
        self.press_reached(form, control, reach(form, control).await, tree).await
    }

    pub(super) async fn press_reached(
        &mut self,
        form: &PlacedForm,
        control: ElementKey,
        reach: Reach,
        tree: &Tree,
    ) -> Result<(), Refusal> {
        let key = match reach {
            Reach::Enter => "Enter",
            Reach::Space => " ",
            Reach::Click => return self.click_control(form, control, tree).await,
            Reach::Disabled | Reach::Gone => return Err(page_changed()),
        };
        let is_ready = form.world.ask("isReadyToPress", json!([control]));
        let (is_ready, focus) = tokio::join!(is_ready, self.find_focus(tree));
        let focus = focus.filter(|focus| focus.frame.id == form.frame);
        let (Ok(true), Some(focus), Some(stroke)) = (is_ready, focus, Stroke::new(key, "", 0))
        else {
            return Err(page_changed());
        };
        self.send_stroke(&stroke, Some(&focus), KeyAction::Press, false).await;
        Ok(())
    }

    async fn click_control(
        &mut self,
        form: &PlacedForm,
        control: ElementKey,
        tree: &Tree,
    ) -> Result<(), Refusal> {
        let place = self.place_of(form, control, tree).await;
        if !self.touch_page() {
            return Err(page_changed());
        }
        let Some(at) = place else {
            form.world.ask_with_gesture::<()>("clickControl", json!([control])).await.ok();
            return Ok(());
        };
        for action in [MouseAction::Move, MouseAction::Down, MouseAction::Up] {
            let button = MouseButton::Left;
            let mouse = Mouse { view: 0, action, x: 0.0, y: 0.0, button, clicks: 1, modifiers: 0 };
            self.devices.mouse(&mouse, at, false).await;
        }
        Ok(())
    }

    /// The place of a focused field is known through any frames, so the control's is taken from that.
    async fn place_of(
        &mut self,
        form: &PlacedForm,
        control: ElementKey,
        tree: &Tree,
    ) -> Option<Point> {
        let field = form.found.fields.last()?;
        self.enter(form, field, 0, tree).await.ok()?;
        let (x, y): Point = form.world.ask("placeOfControl", json!([control])).await.ok()?;
        let focus = self.find_focus(tree).await.filter(|focus| focus.frame.id == form.frame)?;
        let rect = focus.field()?.rect;
        Some((rect.x + x * rect.width, rect.y + y * rect.width))
    }
}
