//! Copy, cut and paste, between the person's clipboard and the page.
//!
//! A trusted paste can only come from the browser's own clipboard, which every context shares. So
//! text stands there for the moment of the paste, and is then wiped.

use std::time::Duration;

use serde::Deserialize;
use serde_json::json;
use tokio::{
    sync::{Mutex, watch},
    time::{Instant, sleep, timeout},
};

use super::{InputLoop, keyboard::Intent};
use crate::{
    handoff::field::FieldKind,
    page::probe::World,
    person::focus::{Focus, FrameTree},
    viewer::{
        KeyAction, MAX_TEXT_CHARS, ToViewer, ViewerError,
        keys::{Stroke, cleaned},
    },
};

/// Two people may be at work in one browser.
static CLIPBOARD: Mutex<()> = Mutex::const_new(());
const TURN_TIME: Duration = Duration::from_secs(2);
/// How long a page that has heard of a paste gets to fill its fields.
const PASTE_TIME: Duration = Duration::from_millis(300);
const BETWEEN_LOOKS: Duration = Duration::from_millis(30);

/// What became of a paste.
#[derive(Deserialize)]
struct Pasted {
    /// The page got the event.
    heard: bool,
    /// It called `preventDefault()`, either to do the pasting itself or to forbid it.
    cancelled: bool,
    inserted: bool,
    /// Its text or elements have changed since.
    reacted: bool,
}

impl InputLoop {
    /// Gives the page a real paste, and types the text if that did not get it into the field.
    pub(super) async fn paste(&mut self, text: &str, frame_tree: &watch::Receiver<FrameTree>) {
        self.dismiss_chooser().await;
        let Ok(focus) = self.aimed_focus(frame_tree, Intent::Type).await else { return };
        let Some(focus) = focus else { return self.type_out(text, None, frame_tree).await };
        let text = match &focus.entry {
            Some(entry) => entry.tidy(&cleaned(text, entry.field.multiline)),
            None => cleaned(text, true),
        };
        if text.is_empty() {
            return;
        }
        self.foresee(Some(&focus), &text).await;
        self.aiming.typed();
        self.echo.reset();
        self.boxes.forget();
        if !self.send_paste(&text, &focus).await || !self.took_paste(&text, &focus).await {
            self.text(&text, frame_tree).await;
        }
    }

    /// Returns whether the paste was sent.
    async fn send_paste(&mut self, text: &str, focus: &Focus) -> bool {
        let Ok(_turn) = timeout(TURN_TIME, CLIPBOARD.lock()).await else { return false };
        if !self.touch_page() {
            return false;
        }
        // The browser would put it all into one box, or cut it short without a word.
        let insert = focus.entry.as_ref().is_some_and(|e| !e.is_split() && e.has_room_for(text));
        let world = &focus.frame.world;
        self.clipboard_used = true;
        let prepared = world.ask_with_gesture("preparePaste", json!([text, insert])).await;
        if matches!(prepared, Ok(true)) {
            self.handle.setup.tally.keys.add(1);
            self.devices.press(&Stroke::paste()).await;
        }
        self.wipe_clipboard(world).await;
        matches!(prepared, Ok(true))
    }

    /// False only if it is sure that typing the text will not enter it a second time.
    async fn took_paste(&mut self, text: &str, focus: &Focus) -> bool {
        let began = Instant::now();
        loop {
            let now = self.confirm(Some(focus)).await;
            // A page that has gone has acted on it.
            let Ok(pasted) = focus.frame.world.ask::<Pasted>("pasted", json!([])).await else {
                return true;
            };
            let (Some(before), Some(now)) = (&focus.entry, now) else { return pasted.cancelled };
            let holds_it = now.is_split() && now.values().concat() == text;
            // An editor keeps its text elsewhere than in the field that has the keyboard.
            let is_editor = pasted.cancelled && now.field.multiline && pasted.reacted;
            if pasted.inserted || now.values() != before.values() || holds_it || is_editor {
                return true;
            }
            if pasted.heard && began.elapsed() < PASTE_TIME {
                sleep(BETWEEN_LOOKS).await;
                continue;
            }
            // The page has either said "No pasting", or taken the text and emptied the field.
            let is_doubtful =
                pasted.cancelled && pasted.reacted && now.field.kind != FieldKind::Password;
            if is_doubtful {
                self.handle.refuse(
                    ViewerError::Failed,
                    "The page handled the paste itself. Check that it arrived.",
                );
            }
            return is_doubtful;
        }
    }

    /// If this is cut short, or the document has gone, it is tried again at the next look.
    pub(super) async fn wipe_clipboard(&mut self, world: &World) {
        if self.clipboard_used {
            let wiped = world.ask_with_gesture("emptyClipboard", json!([])).await;
            self.clipboard_used = !matches!(wiped, Ok(true));
        }
    }

    pub(super) async fn copy(&mut self, frame_tree: &watch::Receiver<FrameTree>) {
        let text = self.selection(frame_tree).await.map(|(text, _)| text);
        self.hand_over(text.unwrap_or_default());
    }

    /// Deletes the selection, if it is still the text that the person's clipboard has been given.
    pub(super) async fn cut(&mut self, copied: &str, frame_tree: &watch::Receiver<FrameTree>) {
        if let Some((text, focus)) = self.selection(frame_tree).await
            && !text.is_empty()
            && text == copied
            && focus.entry.is_some()
        {
            self.send_stroke(&Stroke::named("Backspace"), Some(&focus), KeyAction::Press, false)
                .await;
        }
    }

    async fn selection(
        &mut self,
        frame_tree: &watch::Receiver<FrameTree>,
    ) -> Option<(String, Focus)> {
        let focus = self.find_focus(frame_tree).await?;
        Some((focus.frame.world.ask("selection", json!([])).await.ok()?, focus))
    }

    /// Hands the person what the page has copied after their click, as its Copy button does.
    pub(super) async fn fetch_copy(&mut self, world: &World) {
        let Ok(_turn) = timeout(TURN_TIME, CLIPBOARD.lock()).await else { return };
        if !self.touch_page() {
            return;
        }
        let Ok(known) = world.ask::<Option<String>>("prepareRead", json!([])).await else { return };
        self.clipboard_used = true;
        let text = match known {
            Some(text) => text,
            None if !self.clicker.is_alone() => {
                world.ask::<String>("takeRead", json!([])).await.ok();
                let message = "Someone else is clicking too, so nothing was copied. If you meant to copy, try again.";
                return self.handle.refuse(ViewerError::Failed, message);
            }
            None => {
                self.devices.press(&Stroke::paste()).await;
                world.ask("takeRead", json!([])).await.unwrap_or_default()
            }
        };
        self.wipe_clipboard(world).await;
        if !text.is_empty() {
            self.hand_over(text);
        }
    }

    fn hand_over(&self, text: String) {
        if text.chars().nth(MAX_TEXT_CHARS).is_some() {
            self.handle.refuse(ViewerError::TooLarge, "That is too much text to copy at once.");
        } else {
            self.handle.say(ToViewer::Copied { text });
        }
    }
}
