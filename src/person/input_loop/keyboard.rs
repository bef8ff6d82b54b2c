//! Finds the field that has the keyboard, and sees to it that this is the one that a key is for.

use std::time::Duration;

use futures_util::future::join_all;
use serde_json::json;
use tokio::{
    sync::watch,
    time::{Instant, sleep, timeout},
};

use super::{InputLoop, latest};
use crate::{
    page::{entry::Entry, probe::World},
    person::focus::{Focus, FrameTree, Pickers},
    relay::CdpError,
    viewer::{ViewerError, aim::Course},
};

/// A frame that is just navigating or attaching fails a look, and answers the next.
const LOOKS: usize = 4;
const BETWEEN_LOOKS: Duration = Duration::from_millis(15);
/// How long a page gets to move on from a filled box. Many do it on a timer, which can run late.
const TIME_AT_A_BOX: Duration = Duration::from_millis(1500);
/// The same for a box without `maxlength`, which may only seem to be filled.
const TIME_AT_AN_OPEN_BOX: Duration = Duration::from_millis(600);
const FRAME_PATIENCE: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Intent {
    /// Characters, which go on to the next of several boxes.
    Type,
    Press,
}

/// The input is not to be sent, and the person has been told.
pub(super) struct Astray;

/// The last character that went into a field of split boxes.
#[derive(Default)]
pub(super) struct SplitBoxes {
    /// The field, the box and the time.
    last: Option<(String, usize, Instant)>,
    /// A field whose page leaves it to the person to move on.
    unaided: Option<String>,
}

impl SplitBoxes {
    pub fn typed_into(&mut self, entry: &Entry) {
        self.last = Some((entry.field.id.clone(), entry.at, Instant::now()));
    }

    pub fn forget(&mut self) {
        self.last = None;
    }

    /// Until when to wait for the page to move on, if the last character has filled this box.
    fn wait_at(&self, entry: &Entry) -> Option<Instant> {
        let (field, at, typed_at) = self.last.as_ref()?;
        if (field, *at) != (&entry.field.id, entry.at) || !entry.is_filled_box() {
            return None;
        }
        Some(match entry.limit() {
            _ if self.unaided.as_ref() == Some(field) => *typed_at,
            Some(_) => *typed_at + TIME_AT_A_BOX,
            None => *typed_at + TIME_AT_AN_OPEN_BOX,
        })
    }
}

impl InputLoop {
    /// `None` if the page would not say.
    pub(super) async fn find_focus(
        &mut self,
        frame_tree: &watch::Receiver<FrameTree>,
    ) -> Option<Focus> {
        for _ in 0..LOOKS {
            match latest(frame_tree).focus(&mut self.worlds, Pickers::None).await {
                Ok(focus) => return Some(focus),
                Err(CdpError::Browser(_)) => sleep(BETWEEN_LOOKS).await,
                Err(_) => break,
            }
        }
        None
    }

    /// What has the keyboard, once that is where the next input belongs.
    pub(super) async fn aimed_focus(
        &mut self,
        frame_tree: &watch::Receiver<FrameTree>,
        intent: Intent,
    ) -> Result<Option<Focus>, Astray> {
        let focus = self.find_focus(frame_tree).await;
        self.aim_from(focus, frame_tree, intent).await
    }

    /// The same, after a look that has just been taken.
    pub(super) async fn aim_from(
        &mut self,
        mut focus: Option<Focus>,
        frame_tree: &watch::Receiver<FrameTree>,
        intent: Intent,
    ) -> Result<Option<Focus>, Astray> {
        if intent == Intent::Type {
            focus = self.past_filled_box(focus, frame_tree).await;
        }
        let aimed = self.steer(focus, frame_tree).await;
        if aimed.is_err() && !self.aiming.is_lost() {
            // An Enter after a code that has submitted itself need not stop the typing that follows.
            if intent == Intent::Type || self.aiming.awaits_press() {
                self.aiming.lose();
            } else {
                self.handle
                    .refuse(ViewerError::Failed, "That key was not sent: its field has gone.");
            }
        }
        aimed
    }

    async fn steer(
        &mut self,
        mut focus: Option<Focus>,
        frame_tree: &watch::Receiver<FrameTree>,
    ) -> Result<Option<Focus>, Astray> {
        match self.aiming.course(focus.as_ref().and_then(Focus::field)) {
            Course::Send => {}
            Course::Drop => return Err(Astray),
            // What is typed where the page will not answer is hidden as a secret.
            _ if focus.is_none() && !self.aiming.awaits_press() => {}
            Course::Follow(field) => drop(self.world_of(&field).await.ok_or(Astray)?),
            Course::Return(field) => {
                self.aiming.saw(focus.as_ref().and_then(Focus::field));
                let world =
                    self.world_of(&field).await.filter(|_| self.touch_page()).ok_or(Astray)?;
                world.tell("focusField", json!([field])).await.ok();
                focus = self.find_focus(frame_tree).await;
                // The page may hand the keyboard straight on, as it would have after a press.
                let focused = focus.as_ref().and_then(Focus::field);
                if !self.aiming.accepts(focused) {
                    return Err(Astray);
                }
            }
        }
        self.aiming.arrived();
        self.aiming.saw(focus.as_ref().and_then(Focus::field));
        Ok(focus)
    }

    /// The world of the document that a field is in, or was.
    async fn world_of(&self, field: &str) -> Option<World> {
        let has_field = async |world: &World| {
            let asked = timeout(FRAME_PATIENCE, world.ask("hasField", json!([field]))).await;
            matches!(asked, Ok(Ok(true))).then(|| world.clone())
        };
        join_all(self.worlds.iter().map(has_field)).await.into_iter().flatten().next()
    }

    /// Waits for the page to move on from a box that has just been filled, or else moves on for it.
    pub(super) async fn past_filled_box(
        &mut self,
        mut focus: Option<Focus>,
        frame_tree: &watch::Receiver<FrameTree>,
    ) -> Option<Focus> {
        while let Some(Focus { frame, entry: Some(entry), .. }) = &focus
            && let Some(until) = self.boxes.wait_at(entry)
        {
            if Instant::now() < until {
                sleep(BETWEEN_LOOKS).await;
            } else {
                self.boxes.forget();
                if entry.limit().is_some() {
                    self.boxes.unaided = Some(entry.field.id.clone());
                    if let Some(next) = entry.boxes.get(entry.at + 1) {
                        frame.world.tell("focusBox", json!([next.key])).await.ok();
                    }
                }
            }
            focus = self.find_focus(frame_tree).await;
        }
        focus
    }
}
