//! Fills a form in and sends it, with the keys that the picture uses. Before each value, and each key of
//! a secret, it checks that the keyboard is in the very field, document and origin that were offered.

mod pressing;

use std::time::Duration;

use serde::Deserialize;
use serde_json::json;
use tokio::{
    sync::watch,
    time::{Instant, sleep},
};

use self::pressing::{Reach, reach};
use super::InputLoop;
use crate::{
    handoff::{Code, Refusal, field::FieldKind},
    lock,
    page::{form::FoundField, probe::ElementKey},
    person::{
        focus::{Focus, FrameTree},
        forms::PlacedForm,
    },
    viewer::{
        KeyAction,
        form::{FormAnswer, ledger::page_changed},
        keys::{Piece, Stroke, pieces},
    },
};

const POLL: Duration = Duration::from_millis(15);
/// How long a page gets to send a finished code by itself: if it has set a timer or has no button,
/// if it has asked for an animation frame, and if it has made a request that may be about the code.
const TIME_FOR_A_TIMER: Duration = Duration::from_millis(1200);
const TIME_FOR_A_FRAME: Duration = Duration::from_millis(100);
const TIME_FOR_A_REQUEST: Duration = Duration::from_millis(2500);
const TIME_AFTER_A_REQUEST: Duration = Duration::from_millis(300);
/// How long a page gets to enable its button.
const TIME_FOR_A_BUTTON: Duration = Duration::from_millis(1500);
/// The person is looking at the form, and a picture of each key would double the time of typing.
const PICTURE_REST: Duration = Duration::from_millis(500);

type Tree = watch::Receiver<FrameTree>;

/// What to do to a form. Not `Debug`, as it holds what the person types.
pub struct Filling {
    form: PlacedForm,
    /// With a code last, as the page may send the form as soon as it has that.
    texts: Vec<(FoundField, String)>,
    /// The checkboxes that are to change.
    toggles: Vec<ElementKey>,
    choice: Option<ElementKey>,
}

impl Filling {
    /// `texts` has an entry for each of the form's fields.
    pub fn new(form: PlacedForm, texts: Vec<Option<String>>, answer: &FormAnswer) -> Self {
        let fields = form.found.fields.iter().cloned().zip(texts);
        let mut texts: Vec<_> = fields.filter_map(|(field, text)| Some((field, text?))).collect();
        texts.sort_by_key(|(field, _)| field.kind == FieldKind::Code);
        let choices = || form.found.choices.iter();
        let toggles = choices()
            .filter(|one| answer.checks(&one.id()).is_some_and(|on| Some(on) != one.checked))
            .map(|one| one.key)
            .collect();
        let choice = choices().find(|one| Some(one.id()) == answer.choice).map(|one| one.key);
        Self { form, texts, toggles, choice }
    }
}

/// What the page has done about the typing.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Reaction {
    submitted: bool,
    /// The last field is still there, holds something and takes typing.
    is_waiting: bool,
    errors: Vec<String>,
    /// The page has set a timer, or asked for an animation frame, since it was last asked.
    timers: bool,
    frames: bool,
}

impl InputLoop {
    /// After a refusal, nothing has been submitted.
    pub(super) async fn fill(&mut self, filling: &Filling, tree: &Tree) -> Result<(), Refusal> {
        self.dismiss_chooser().await;
        self.devices.release().await;
        let world = &filling.form.world;
        world.tell("watchForm", json!([])).await.map_err(|_| page_changed())?;
        self.rest_picture(PICTURE_REST);
        let filled = self.fill_and_send(filling, tree).await;
        self.rest_picture(Duration::ZERO);
        self.echo.reset();
        // Some pages send a code before its last character, or go on while it is being typed.
        if filled.is_err() && matches!(world.ask("seenSubmission", json!([])).await, Ok(true)) {
            return Ok(());
        }
        filled
    }

    fn rest_picture(&self, time: Duration) {
        if let Some(cast) = self.handle.screencast() {
            cast.rest(time);
        }
    }

    async fn fill_and_send(&mut self, filling: &Filling, tree: &Tree) -> Result<(), Refusal> {
        let Filling { form, texts, toggles, choice } = filling;
        for checkbox in toggles {
            self.press_control(form, *checkbox, tree).await?;
        }
        for (at, (field, text)) in texts.iter().enumerate() {
            let was_typed = self.fill_field(form, field, text, tree).await?;
            let is_last = at + 1 == texts.len();
            if was_typed && is_last && !text.is_empty() && self.sends_itself(form, field).await {
                return Ok(());
            }
            if !holds(field, &held_by(form, field).await?, text) {
                return Err(Code::InvalidOption.because(format!(
                    "the page did not take what was typed into \"{}\", so nothing was submitted",
                    crate::text::one_line(&field.label)
                )));
            }
        }
        if let Some(choice) = choice {
            return self.press_control(form, *choice, tree).await;
        }
        if let Some(button) = &form.found.button {
            let waited = Instant::now() + TIME_FOR_A_BUTTON;
            let mut reach = reach(form, button.key).await;
            while reach == Reach::Disabled && Instant::now() < waited && !self.has_gone(form).await
            {
                sleep(POLL).await;
                reach = self::reach(form, button.key).await;
            }
            // Leaving the field may have sent it.
            if self.has_gone(form).await {
                return Ok(());
            }
            if !matches!(reach, Reach::Disabled | Reach::Gone) {
                return self.press_reached(form, button.key, reach, tree).await;
            }
        }
        let last = texts.last().map(|(field, _)| field).or(form.found.fields.last());
        let last = last.ok_or_else(page_changed)?;
        let focus = self.enter(form, last, last.ids.len() - 1, tree).await?;
        self.send_stroke(&Stroke::named("Enter"), Some(&focus), KeyAction::Press, false).await;
        Ok(())
    }

    /// Returns whether anything was typed.
    async fn fill_field(
        &mut self,
        form: &PlacedForm,
        field: &FoundField,
        text: &str,
        tree: &Tree,
    ) -> Result<bool, Refusal> {
        let (held, focus) = tokio::join!(held_by(form, field), self.enter(form, field, 0, tree));
        let (held, mut focus) = (held?, focus?);
        if held == text {
            // The shield must know it all the same.
            self.confirm(Some(&focus)).await;
            return Ok(false);
        }
        if !held.is_empty() {
            for part in (0..field.ids.len()).rev() {
                let focus = self.enter(form, field, part, tree).await?;
                self.empty_field(&focus, tree).await;
            }
            focus = self.enter(form, field, 0, tree).await?;
        }
        self.boxes.forget();
        // A mask, as on a phone number, may need time between keys.
        if field.kind == FieldKind::Username && text.contains(char::is_alphabetic) {
            self.send_in_one_go(text, &focus).await;
            return Ok(true);
        }
        if !field.kind.is_secret() {
            self.foresee(Some(&focus), text).await;
        }
        let mut pieces = pieces(text, false);
        let Some(last) = pieces.pop() else { return Ok(true) };
        for (at, piece) in pieces.into_iter().enumerate() {
            focus = if field.ids.len() > 1 {
                self.send_piece(piece, Some(&focus)).await;
                // The page may be about to move on too.
                sleep(POLL).await;
                self.enter(form, field, at + 1, tree).await?
            } else {
                self.send_and_check(form, field, piece, &focus, tree).await?
            };
        }
        if may_send_itself(field) {
            reaction(form, field, false).await;
            lock(&self.handle.forms.traffic).expect(Some(text));
        }
        self.send_piece(last, Some(&focus)).await;
        Ok(true)
    }

    /// Gives the keyboard to one of the field's parts.
    async fn enter(
        &mut self,
        form: &PlacedForm,
        field: &FoundField,
        part: usize,
        tree: &Tree,
    ) -> Result<Focus, Refusal> {
        let id = field.ids.get(part).ok_or_else(page_changed)?;
        if !self.touch_page()
            || !matches!(form.world.ask("enterField", json!([id])).await, Ok(true))
        {
            return Err(page_changed());
        }
        self.find_focus(tree)
            .await
            .filter(|focus| is_in(focus, form, field))
            .ok_or_else(page_changed)
    }

    /// Returns where the next character goes. If the page has taken the keyboard away, nothing more does.
    async fn send_and_check(
        &mut self,
        form: &PlacedForm,
        field: &FoundField,
        piece: Piece,
        focus: &Focus,
        tree: &Tree,
    ) -> Result<Focus, Refusal> {
        self.send_ahead(piece, Some(focus)).await;
        let is_real = form.world.ask("isRealFocus", json!([]));
        let (is_real, mut focus) = tokio::join!(is_real, self.look_behind(Some(focus), tree));
        if focus.as_ref().and_then(|focus| focus.entry.as_ref()).is_some_and(|one| one.is_split()) {
            focus = self.past_filled_box(focus, tree).await;
        } else if !matches!(is_real, Ok(true)) {
            return Err(page_changed());
        }
        focus.filter(|focus| is_in(focus, form, field)).ok_or_else(page_changed)
    }

    /// Gives the page its chance to send a finished code, which a press would then send again.
    async fn sends_itself(&mut self, form: &PlacedForm, field: &FoundField) -> bool {
        if !may_send_itself(field) {
            return self.has_gone(form).await;
        }
        let typed = Instant::now();
        let mut until = typed + if form.found.button.is_none() { TIME_FOR_A_TIMER } else { POLL };
        let mut has_asked = false;
        loop {
            let is_over = Instant::now() >= until;
            let Some(now) = reaction(form, field, has_asked).await else { return true };
            let has_new_error = now.errors.iter().any(|error| !form.found.errors.contains(error));
            if now.submitted || !now.is_waiting || has_new_error {
                return true;
            }
            if now.timers {
                until = until.max(typed + TIME_FOR_A_TIMER);
            } else if now.frames {
                until = until.max(typed + TIME_FOR_A_FRAME);
            }
            {
                let traffic = lock(&self.handle.forms.traffic);
                if traffic.has_sent_code {
                    return true;
                }
                let now = Instant::now();
                let is_waiting = traffic.is_waiting(typed.into_std(), now.into_std());
                if is_waiting || (traffic.has_asked && !has_asked) {
                    until = until.max((now + TIME_AFTER_A_REQUEST).min(typed + TIME_FOR_A_REQUEST));
                }
                has_asked = traffic.has_asked;
            }
            if is_over && Instant::now() >= until {
                return false;
            }
            sleep(POLL).await;
        }
    }

    /// Whether the form has been sent, or its document has gone.
    async fn has_gone(&self, form: &PlacedForm) -> bool {
        let is_unsent = matches!(form.world.ask("seenSubmission", json!([])).await, Ok(false));
        !is_unsent || lock(&self.handle.forms.traffic).has_sent_code
    }
}

fn is_in(focus: &Focus, form: &PlacedForm, field: &FoundField) -> bool {
    let is_field = focus.field().is_some_and(|focused| {
        field.ids.contains(&focused.id) && (focused.kind.is_secret() || !field.kind.is_secret())
    });
    is_field && focus.frame.id == form.frame && focus.frame.origin == form.origin
}

fn may_send_itself(field: &FoundField) -> bool {
    matches!(field.kind, FieldKind::Code | FieldKind::Pin | FieldKind::Key)
}

/// Whether a field has taken `text`, given that masks regroup it and some pages show dots.
fn holds(field: &FoundField, held: &str, text: &str) -> bool {
    let bare = |text: &str| text.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
    let is_dotted = held.chars().count() == text.chars().count() && held.contains(['•', '●', '*']);
    match field.kind {
        _ if is_dotted => true,
        FieldKind::Password => held == text,
        // A mask may add a country's prefix.
        FieldKind::Text | FieldKind::Username => bare(held).contains(&bare(text)),
        _ => bare(held) == bare(text),
    }
}

async fn held_by(form: &PlacedForm, field: &FoundField) -> Result<String, Refusal> {
    form.world.ask("heldBy", json!([field.ids])).await.map_err(|_| page_changed())
}

/// `None` if the document has gone.
async fn reaction(form: &PlacedForm, field: &FoundField, with_errors: bool) -> Option<Reaction> {
    form.world.ask("reaction", json!([field.ids.first(), with_errors])).await.ok()
}
