//! Keys and text. Each goes to the field that it was meant for, and the shield learns what a secret
//! field will hold before the browser does.

use futures_util::future::join_all;
use serde_json::json;
use tokio::sync::watch;

use super::{InputLoop, keyboard::Intent, secrets::Watching};
use crate::{
    page::entry::Entry,
    person::focus::{Focus, FrameTree},
    viewer::{
        Key, KeyAction,
        keys::{Piece, Stroke, pieces},
    },
};

impl InputLoop {
    pub(super) async fn key(&mut self, key: Key, frame_tree: &watch::Receiver<FrameTree>) {
        let Some(stroke) = Stroke::new(&key.key, &key.code, key.modifiers) else { return };
        if key.action == KeyAction::Up {
            return self.devices.key_up(&stroke).await;
        }
        self.dismiss_chooser().await;
        if stroke.is_modifier() {
            return self.send_stroke(&stroke, None, key.action, key.repeat).await;
        }
        let intent = if stroke.text.is_some() { Intent::Type } else { Intent::Press };
        let Ok(focus) = self.aimed_focus(frame_tree, intent).await else { return };
        if stroke.moves_focus() {
            self.aiming.let_go();
        }
        // Either can press a page's Copy button.
        self.may_have_copied |= stroke.key == "Enter" || stroke.key == " ";
        self.send_stroke(&stroke, focus.as_ref(), key.action, key.repeat).await;
    }

    pub(super) async fn text(&mut self, text: &str, frame_tree: &watch::Receiver<FrameTree>) {
        self.dismiss_chooser().await;
        let Ok(focus) = self.aimed_focus(frame_tree, Intent::Type).await else { return };
        self.type_out(text, focus, frame_tree).await;
    }

    /// Types short text key by key, so that split boxes advance and masks see each character.
    pub(super) async fn type_out(
        &mut self,
        text: &str,
        mut focus: Option<Focus>,
        frame_tree: &watch::Receiver<FrameTree>,
    ) {
        let entry = focus.as_ref().and_then(|focus| focus.entry.as_ref());
        let text = entry.map_or_else(|| text.into(), |entry| entry.tidy(text));
        let multiline = entry.is_some_and(|entry| entry.field.multiline);
        if entry.is_some_and(|entry| !entry.field.kind.is_secret()) {
            // A card number is known by its shape before its first digit lands.
            self.foresee(focus.as_ref(), &text).await;
        }
        let mut pieces = pieces(&text, multiline);
        let Some(last) = pieces.pop() else { return };
        for piece in pieces {
            self.send_ahead(piece, focus.as_ref()).await;
            let next = self.look_behind(focus.as_ref(), frame_tree).await;
            let Ok(next) = self.aim_from(next, frame_tree, Intent::Type).await else { return };
            focus = next;
        }
        self.send_piece(last, focus.as_ref()).await;
    }

    /// For a piece that another follows at once. [`Self::look_behind`] comes between them.
    pub(super) async fn send_ahead(&mut self, piece: Piece, focus: Option<&Focus>) {
        match piece {
            Piece::Key(key) => self.send_unconfirmed(&key, focus, KeyAction::Press, false).await,
            Piece::Insert(text) => self.insert(&text, focus).await,
        }
    }

    /// Tells the shield what the last piece did, and returns what has the keyboard now. While that is
    /// the same field, one look serves for both.
    pub(super) async fn look_behind(
        &mut self,
        before: Option<&Focus>,
        frame_tree: &watch::Receiver<FrameTree>,
    ) -> Option<Focus> {
        let next = self.find_focus(frame_tree).await;
        let Some(field) = before.and_then(Focus::field) else { return next };
        if let Some(Focus { frame, entry: Some(now), .. }) = &next
            && now.field.id == field.id
        {
            self.secret_fields.report(frame, now, now.values()).await;
            return next;
        }
        self.confirm(before).await;
        self.find_focus(frame_tree).await
    }

    pub(super) async fn send_piece(&mut self, piece: Piece, focus: Option<&Focus>) {
        match piece {
            Piece::Key(stroke) => self.send_stroke(&stroke, focus, KeyAction::Press, false).await,
            Piece::Insert(text) => self.insert(&text, focus).await,
        }
    }

    pub(super) async fn clear(&mut self, frame_tree: &watch::Receiver<FrameTree>) {
        self.dismiss_chooser().await;
        let Ok(Some(focus)) = self.aimed_focus(frame_tree, Intent::Press).await else { return };
        self.empty_field(&focus, frame_tree).await;
    }

    pub(super) async fn empty_field(
        &mut self,
        focus: &Focus,
        frame_tree: &watch::Receiver<FrameTree>,
    ) {
        let Some(entry) = &focus.entry else { return };
        // From the last box to the first, whether or not the page's Backspace goes back by itself.
        for (each, value) in entry.boxes.iter().zip(entry.values()).rev() {
            if entry.is_split() {
                focus.frame.world.tell("focusBox", json!([each.key])).await.ok();
            }
            if !value.is_empty() {
                for stroke in [Stroke::select_all(), Stroke::named("Backspace")] {
                    let focus = self.find_focus(frame_tree).await;
                    self.send_stroke(&stroke, focus.as_ref(), KeyAction::Press, false).await;
                }
                // A widget may move the keyboard a frame later, in the midst of the next keys.
                focus.frame.world.drawn().await;
            }
        }
    }

    /// Makes the field a secret one, with what it holds already.
    pub(super) async fn hide(&mut self, frame_tree: &watch::Receiver<FrameTree>) {
        let Ok(Some(focus)) = self.aimed_focus(frame_tree, Intent::Press).await else { return };
        if let Some(entry) = &focus.entry {
            focus.frame.world.tell("hide", json!([entry.key()])).await.ok();
            self.confirm(Some(&focus)).await;
        }
    }

    pub(super) async fn send_stroke(
        &mut self,
        stroke: &Stroke,
        focus: Option<&Focus>,
        action: KeyAction,
        repeat: bool,
    ) {
        self.send_unconfirmed(stroke, focus, action, repeat).await;
        if stroke.edits() {
            self.confirm(focus).await;
        }
    }

    /// Types text that is no secret without waiting for each key.
    pub(super) async fn send_in_one_go(&mut self, text: &str, focus: &Focus) {
        self.note_typing(Some(focus), text);
        self.foresee(Some(focus), text).await;
        if self.touch_page() {
            let send = |piece| match piece {
                Piece::Key(stroke) => self.devices.press(&stroke),
                Piece::Insert(text) => self.devices.insert(&text),
            };
            let sent: Vec<_> = pieces(text, false).into_iter().map(send).collect();
            self.handle.setup.tally.keys.add(sent.len() as u64);
            join_all(sent).await;
            self.confirm(Some(focus)).await;
        }
    }

    /// The caller tells the shield what the key did.
    async fn send_unconfirmed(
        &mut self,
        stroke: &Stroke,
        focus: Option<&Focus>,
        action: KeyAction,
        repeat: bool,
    ) {
        let mut watching = Watching::default();
        if let Some(text) = stroke.text.map(String::from) {
            self.note_typing(focus, &text);
            watching = self.begin_foreseeing(focus, &text).await;
        } else if !stroke.is_modifier() {
            self.boxes.forget();
            if stroke.key == "Backspace" {
                self.echo.backspace();
            } else {
                self.echo.reset();
            }
            if let Some(Focus { frame, entry: Some(entry), .. }) = focus
                && let Some(values) = entry.after(stroke)
            {
                watching = self.secret_fields.begin_report(frame, entry, values).await;
            }
        }
        if !self.touch_page() {
            return;
        }
        self.handle.setup.tally.keys.add(1);
        let handled = match action {
            KeyAction::Press => self.devices.press(stroke),
            _ => self.devices.key_down(stroke, repeat),
        };
        tokio::join!(watching, handled);
    }

    async fn insert(&mut self, text: &str, focus: Option<&Focus>) {
        self.note_typing(focus, text);
        self.foresee(focus, text).await;
        if self.touch_page() {
            self.handle.setup.tally.keys.add(1);
            self.devices.insert(text).await;
            self.confirm(focus).await;
        }
    }

    fn note_typing(&mut self, focus: Option<&Focus>, text: &str) {
        self.aiming.typed();
        if let Some(entry) = focus.and_then(|focus| focus.entry.as_ref()) {
            self.boxes.typed_into(entry);
            self.echo.typing(&entry.field.id, entry.lead(), text);
        }
    }

    /// Tells the shield of text that is about to land. `None` is a page that would not answer.
    pub(super) async fn foresee(&mut self, focus: Option<&Focus>, text: &str) {
        self.begin_foreseeing(focus, text).await.await;
    }

    async fn begin_foreseeing(&mut self, focus: Option<&Focus>, text: &str) -> Watching {
        match focus {
            Some(Focus { frame, entry: Some(entry), .. }) => {
                return self.secret_fields.begin_report(frame, entry, entry.with(text)).await;
            }
            Some(_) => {}
            None => self.secret_fields.report_unseen(text),
        }
        Watching::default()
    }

    /// Tells the shield what the page made of an input, such as a card number with spaces.
    pub(super) async fn confirm(&mut self, focus: Option<&Focus>) -> Option<Entry> {
        let Focus { frame, entry, .. } = focus?;
        let now: Entry = frame.world.ask("entry", json!([entry.as_ref()?.key()])).await.ok()?;
        self.secret_fields.report(frame, &now, now.values()).await;
        Some(now)
    }
}
