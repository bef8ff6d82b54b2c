//! What has the keyboard and what can be touched, across the frames of a tab.
//!
//! Rectangles leave here in CSS pixels of the top frame's visual viewport, as input wants them.

use std::{
    collections::{HashMap, VecDeque},
    time::Duration,
};

use serde::Deserialize;
use serde_json::json;
use tokio::time::timeout;

use crate::page::probe::{ElementKey, World, Worlds};
use crate::{
    handoff,
    relay::{CdpError, Session},
    viewer::{Ask, Field, PageRect, Targets, keys::Stroke},
};

const MOST_FRAMES: usize = 24;
/// One busy advertisement must not hide the rest of the page.
const FRAME_PATIENCE: Duration = Duration::from_secs(2);

/// The tab in view, as the input loop needs it.
#[derive(Clone)]
pub struct FrameTree {
    pub page: Session,
    /// The top frame's id, which is the tab's.
    pub top: String,
    /// The sessions of cross-site frames, by frame id. Other frames share their parent's.
    pub frames: HashMap<String, Session>,
    /// Changes with the tab and with its document.
    pub document: u64,
    /// A dialog or a sign-in prompt is open, so the page answers nothing.
    pub blocked: bool,
    pub origin: String,
}

/// Where a frame is drawn, in its parent's pixels or, once composed, in the top frame's.
#[derive(Clone, Copy, Deserialize)]
struct Placement {
    x: f64,
    y: f64,
    scale: f64,
    clip: Option<PageRect>,
}

impl Placement {
    fn top(around: &Surroundings) -> Self {
        Self { x: -around.pan.0, y: -around.pan.1, scale: 1.0, clip: None }
    }

    fn place(&self, rect: PageRect) -> PageRect {
        let rect = rect.scaled(self.scale);
        PageRect { x: rect.x + self.x, y: rect.y + self.y, ..rect }
    }

    /// The part of `rect` that the frames around it leave visible.
    fn show(&self, rect: PageRect) -> Option<PageRect> {
        let rect = self.place(rect);
        self.clip.map_or(Some(rect), |clip| clip.overlap(rect))
    }

    fn enter(&self, child: &Self) -> Self {
        Self {
            x: self.x + child.x * self.scale,
            y: self.y + child.y * self.scale,
            scale: self.scale * child.scale,
            clip: Some(child.clip.and_then(|clip| self.show(clip)).unwrap_or_default()),
        }
    }
}

#[derive(Deserialize)]
struct ChildFrame {
    id: String,
    #[serde(flatten)]
    placement: Placement,
}

#[derive(Deserialize)]
struct Surroundings {
    address: String,
    pan: (f64, f64),
    touch: bool,
}

/// A secret field's value, around its selection.
#[derive(Deserialize)]
pub struct Contents {
    before: String,
    selected: String,
    after: String,
}

#[derive(Deserialize)]
pub struct Secret {
    pub key: ElementKey,
    pub name: String,
    /// The number of boxes in the split code that this is one of, or 0.
    pub boxes: usize,
    contents: Contents,
}

impl Secret {
    /// Whether it is a box that has its character, so that the page should be about to move on.
    pub fn is_filled_box(&self) -> bool {
        self.boxes > 0 && !(self.contents.before.is_empty() && self.contents.after.is_empty())
    }

    /// What the field will hold once `text` has been typed.
    pub fn with(&self, text: &str) -> String {
        let Contents { before, after, .. } = &self.contents;
        if self.boxes > 0 { text.into() } else { format!("{before}{text}{after}") }
    }

    /// What the field will hold after a key, where that can be told.
    pub fn after(&self, stroke: &Stroke) -> Option<String> {
        let Contents { before, selected, after } = &self.contents;
        let (mut before, mut after) = (before.chars(), after.chars());
        match (stroke.text, stroke.key.as_str()) {
            (Some(character), _) => return Some(self.with(&character.to_string())),
            (_, "Backspace" | "Delete") if !selected.is_empty() => None,
            (_, "Backspace") => before.next_back(),
            (_, "Delete") => after.next(),
            _ => return None,
        };
        Some(before.chain(after).collect())
    }
}

#[derive(Deserialize)]
pub struct Picker {
    pub key: ElementKey,
    pub rect: PageRect,
    /// The browser's own popup is open. No picture shows it.
    pub open: bool,
    pub ask: Ask,
}

#[derive(Deserialize)]
struct FrameFocus {
    #[serde(flatten)]
    around: Surroundings,
    frame: Option<ChildFrame>,
    field: Option<Field>,
    secret: Option<Secret>,
    picker: Option<Picker>,
}

pub struct Focus {
    /// Of the frame that keys go to.
    pub world: World,
    pub origin: String,
    /// The tab emulates a phone, so its pages may listen for touches alone.
    pub touch: bool,
    pub field: Option<Field>,
    pub secret: Option<Secret>,
    pub picker: Option<Picker>,
}

#[derive(Deserialize)]
struct FrameSurvey {
    #[serde(flatten)]
    around: Surroundings,
    #[serde(flatten)]
    targets: Targets,
    frames: Vec<ChildFrame>,
}

impl PartialEq for FrameTree {
    fn eq(&self, other: &Self) -> bool {
        let has = |(frame, session): (_, &Session)| {
            other.frames.get(frame).is_some_and(|s| s.id() == session.id())
        };
        (self.document, self.blocked, &self.origin)
            == (other.document, other.blocked, &other.origin)
            && self.frames.len() == other.frames.len()
            && self.frames.iter().all(has)
    }
}

impl FrameTree {
    /// With `clicked`, a focused date field counts as a picker even though no popup is open.
    pub async fn focus(&self, worlds: &mut Worlds, clicked: bool) -> Result<Focus, CdpError> {
        let (mut session, mut frame, mut placement) = (&self.page, self.top.clone(), None);
        for _ in 0..MOST_FRAMES {
            let (world, mut found): (_, FrameFocus) =
                worlds.ask((session, &frame), "focus", json!([clicked])).await?;
            let here = placement.unwrap_or_else(|| Placement::top(&found.around));
            if let Some(child) = found.frame {
                session = self.frames.get(&child.id).unwrap_or(session);
                (frame, placement) = (child.id, Some(here.enter(&child.placement)));
                continue;
            }
            found.field.iter_mut().for_each(|field| field.rect = here.place(field.rect));
            found.picker.iter_mut().for_each(|picker| picker.rect = here.place(picker.rect));
            let FrameFocus { around, field, secret, picker, .. } = found;
            let origin = self.origin_of(&around.address);
            return Ok(Focus { world, origin, touch: around.touch, field, secret, picker });
        }
        Err(CdpError::Unreadable)
    }

    /// What is in view. A frame that cannot answer is left out.
    pub async fn targets(&self, worlds: &mut Worlds) -> Targets {
        let mut targets = Targets::default();
        let mut queue = VecDeque::from([(&self.page, self.top.clone(), None)]);
        for _ in 0..MOST_FRAMES {
            let Some((session, frame, placement)) = queue.pop_front() else { break };
            let asked = worlds.ask::<FrameSurvey>((session, &frame), "survey", json!([]));
            let Ok(Ok((_, found))) = timeout(FRAME_PATIENCE, asked).await else { continue };
            let here = placement.unwrap_or_else(|| Placement::top(&found.around));
            targets.extend(found.targets.placed(|rect| here.show(rect)));
            queue.extend(found.frames.into_iter().map(|child| {
                let session = self.frames.get(&child.id).unwrap_or(session);
                (session, child.id, Some(here.enter(&child.placement)))
            }));
        }
        targets
    }

    /// The browser's error page stands for the site that could not be loaded.
    pub fn origin_of(&self, address: &str) -> String {
        if address.starts_with("chrome-error:") {
            self.origin.clone()
        } else {
            handoff::origin(address)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn secret(before: &str, selected: &str, after: &str) -> Secret {
        let (before, selected, after) = (before.into(), selected.into(), after.into());
        let contents = Contents { before, selected, after };
        Secret { key: 0, name: String::new(), boxes: 0, contents }
    }

    #[test]
    fn a_correction_is_foreseen_wherever_the_caret_is() {
        for (field, key, value) in [
            (secret("ab", "", "cd"), "x", Some("abxcd")),
            (secret("ab", "zz", "cd"), "x", Some("abxcd")),
            (secret("aé", "", "cd"), "Backspace", Some("acd")),
            (secret("ab", "", "cd"), "Delete", Some("abd")),
            (secret("ab", "zz", "cd"), "Backspace", Some("abcd")),
            (secret("", "", ""), "Backspace", Some("")),
            (secret("ab", "", ""), "Enter", None),
        ] {
            assert_eq!(field.after(&Stroke::new(key, "", 0).unwrap()).as_deref(), value);
        }
    }

    #[test]
    fn a_field_in_a_scaled_frame_is_placed_and_clipped() {
        let rect = |x, y, width, height| PageRect { x, y, width, height };
        let top = Placement { x: 0.0, y: -10.0, scale: 1.0, clip: None };
        let clip = Some(rect(100.0, 100.0, 50.0, 50.0));
        let frame = top.enter(&Placement { x: 100.0, y: 100.0, scale: 0.5, clip });
        assert_eq!(frame.show(rect(20.0, 20.0, 200.0, 20.0)), Some(rect(110.0, 100.0, 40.0, 10.0)));
        assert_eq!(frame.show(rect(0.0, 120.0, 20.0, 20.0)), None);
    }
}
