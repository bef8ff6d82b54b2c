//! Keys and text. The shield learns what a secret field will hold before the browser does.

use std::time::Duration;

use serde_json::json;
use tokio::{sync::watch, time::Instant};

use super::{InputLoop, latest};
use crate::{
    handoff::field::{FieldKind, SecretEntry},
    person::focus::{Focus, FrameTree, Secret},
    relay::CdpError,
    viewer::{
        Key, KeyAction, MAX_TEXT_CHARS, ToViewer,
        keys::{Piece, Stroke, pieces},
    },
};

/// A frame that is just navigating or attaching fails a look, and answers the next.
const LOOKS: usize = 4;
/// How many more looks a split code gets to move on to its next box. Many do it on a timer.
const LOOKS_AT_A_BOX: usize = 12;
const BETWEEN_LOOKS: Duration = Duration::from_millis(15);
/// How long it gets if that box was typed into last, as a busy page's timers run late.
const TIME_AT_A_BOX: Duration = Duration::from_millis(1500);

/// Boxes of a split code, by name.
#[derive(Default)]
pub(super) struct SplitBoxes {
    typed_into: Option<String>,
    /// The page did not move on from this one, so it is not waited for at length again.
    last: Option<String>,
}

impl SplitBoxes {
    /// Whether to look again before typing into a box that is filled.
    fn may_move_on(&mut self, filled: &Secret, looks: usize, waited: Duration) -> bool {
        if self.typed_into.as_ref() == Some(&filled.name) && self.last != self.typed_into {
            if waited < TIME_AT_A_BOX {
                return true;
            }
            self.last.clone_from(&self.typed_into);
        }
        looks < LOOKS_AT_A_BOX
    }
}

impl InputLoop {
    pub(super) async fn key(
        &mut self,
        key: Key,
        frame_tree: &watch::Receiver<FrameTree>,
    ) -> Option<()> {
        let stroke = Stroke::new(&key.key, &key.code, key.modifiers)?;
        if key.action == KeyAction::Up {
            self.devices.key_up(&stroke).await;
            return Some(());
        }
        self.dismiss_chooser().await;
        let focus = match stroke.edits() {
            true => self.find_focus(frame_tree, stroke.text.is_some()).await,
            false => None,
        };
        self.send_stroke(&stroke, focus, key.action, key.repeat).await
    }

    pub(super) async fn text(
        &mut self,
        text: &str,
        frame_tree: &watch::Receiver<FrameTree>,
    ) -> Option<()> {
        self.dismiss_chooser().await;
        let mut known = self.find_focus(frame_tree, true).await;
        let multiline = known.as_ref().and_then(|f| f.field.as_ref()).is_some_and(|f| f.multiline);
        // Codes are often shown, and so copied, as "123 456".
        let in_boxes = known.as_ref().and_then(|f| f.secret.as_ref()).is_some_and(|s| s.boxes > 0);
        let text = if in_boxes { text.replace(char::is_whitespace, "") } else { text.into() };
        for piece in pieces(&text, multiline) {
            let focus = match known.take() {
                None => self.find_focus(frame_tree, true).await,
                focus => focus,
            };
            match piece {
                Piece::Key(stroke) => {
                    self.send_stroke(&stroke, focus, KeyAction::Press, false).await?
                }
                Piece::Insert(text) => {
                    self.predict_secret(focus.as_ref(), &text);
                    self.touch_page()?;
                    self.handle.brief.tally.keys.add(1);
                    self.devices.insert(&text).await;
                    self.confirm_secret(focus).await;
                }
            }
        }
        Some(())
    }

    pub(super) async fn clear(&mut self, frame_tree: &watch::Receiver<FrameTree>) -> Option<()> {
        self.dismiss_chooser().await;
        let focus =
            self.find_focus(frame_tree, false).await.filter(|focus| focus.field.is_some())?;
        // In a split code, one Backspace empties a box and the next goes to the one before.
        let presses = focus.secret.as_ref().map_or(0, |secret| 2 * secret.boxes.min(16)).max(1);
        self.send_stroke(&Stroke::select_all(), Some(focus), KeyAction::Press, false).await?;
        for _ in 0..presses {
            let focus = self.find_focus(frame_tree, false).await;
            self.send_stroke(&Stroke::named("Backspace"), focus, KeyAction::Press, false).await?;
        }
        Some(())
    }

    pub(super) async fn copy(&mut self, frame_tree: &FrameTree) -> Option<()> {
        let selection = async {
            let focus = frame_tree.focus(&mut self.worlds, false).await?;
            focus.world.ask::<String>("selection", json!([])).await
        };
        let text = selection.await.unwrap_or_default().chars().take(MAX_TEXT_CHARS).collect();
        self.handle.say(ToViewer::Copied { text });
        Some(())
    }

    async fn send_stroke(
        &mut self,
        stroke: &Stroke,
        focus: Option<Focus>,
        action: KeyAction,
        repeat: bool,
    ) -> Option<()> {
        let typed_into = focus.as_ref().and_then(|focus| focus.secret.as_ref());
        self.boxes.typed_into = stroke.text.and(typed_into).map(|secret| secret.name.clone());
        if let Some(character) = stroke.text {
            self.predict_secret(focus.as_ref(), &character.to_string());
        } else if let Some(secret) = typed_into
            && let Some(value) = secret.after(stroke)
        {
            self.handle.brief.secrets.field(&entry(&secret.name, &value));
        }
        self.touch_page()?;
        self.handle.brief.tally.keys.add(1);
        match action {
            KeyAction::Press => self.devices.press(stroke).await,
            _ => self.devices.key_down(stroke, repeat).await,
        }
        self.confirm_secret(focus).await;
        Some(())
    }

    /// Tells the shield of text that is about to be typed. A field that is unknown counts as secret.
    fn predict_secret(&mut self, focus: Option<&Focus>, text: &str) {
        let secrets = &self.handle.brief.secrets;
        match focus {
            Some(Focus { secret: Some(secret), .. }) => {
                secrets.field(&entry(&secret.name, &secret.with(text)))
            }
            Some(_) => {}
            None if self.unseen.len() > MAX_TEXT_CHARS => {}
            None => {
                self.unseen.push_str(text);
                secrets.field(&entry("unseen", &self.unseen));
            }
        }
    }

    /// Tells the shield what the page made of it, such as a card number with spaces.
    async fn confirm_secret(&self, focus: Option<Focus>) {
        let Some(Focus { world, secret: Some(secret), .. }) = focus else { return };
        let value = world.ask::<String>("value", json!([secret.key])).await.unwrap_or_default();
        // A page that submits a complete code by itself often empties the field at once.
        if !value.is_empty() {
            self.handle.brief.secrets.field(&entry(&secret.name, &value));
        }
    }

    async fn find_focus(
        &mut self,
        frame_tree: &watch::Receiver<FrameTree>,
        to_type: bool,
    ) -> Option<Focus> {
        let (mut looks, began) = (0, Instant::now());
        loop {
            looks += 1;
            match latest(frame_tree).focus(&mut self.worlds, false).await {
                Ok(Focus { secret: Some(secret), .. })
                    if to_type
                        && secret.is_filled_box()
                        && self.boxes.may_move_on(&secret, looks, began.elapsed()) => {}
                Ok(focus) => return Some(focus),
                Err(CdpError::Browser(_)) if looks < LOOKS => {}
                Err(_) => return None,
            }
            tokio::time::sleep(BETWEEN_LOOKS).await;
        }
    }
}

fn entry(name: &str, value: &str) -> SecretEntry {
    SecretEntry { name: name.into(), kind: FieldKind::Secret, value: value.into(), place: None }
}
