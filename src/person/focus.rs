//! What has the keyboard and what can be touched, across the frames of a tab.
//!
//! Rectangles leave here in CSS pixels of the top frame's visual viewport, as input wants them.

use std::{
    collections::{HashMap, VecDeque},
    time::Duration,
};

use chromiumoxide_cdp::cdp::browser_protocol::page::{GetFrameTreeParams, GetLayoutMetricsParams};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::time::timeout;

use crate::{
    cdp::TargetId,
    handoff,
    page::{
        entry::Entry,
        probe::{ElementKey, World, Worlds},
    },
    relay::{CdpError, Session},
    viewer::{Ask, Field, PageRect, Targets},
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

/// Which pickers a look is to report.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Pickers {
    None,
    Open,
    /// A focused date field counts too, even though no popup is open.
    Clicked,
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
    entry: Option<Entry>,
    picker: Option<Picker>,
}

/// The frame that keys go to.
#[derive(Clone)]
pub struct FocusedFrame {
    pub world: World,
    pub tab: TargetId,
    /// The tab, or the cross-site frame that this one is or lies in.
    pub target: TargetId,
    pub id: String,
    pub origin: String,
}

impl FocusedFrame {
    pub async fn loader_id(&self) -> Result<String, CdpError> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Reply {
            frame_tree: Branch,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Branch {
            frame: Frame,
            #[serde(default)]
            child_frames: Vec<Branch>,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Frame {
            id: String,
            loader_id: String,
        }
        let reply: Reply = self.world.session.call(GetFrameTreeParams::default()).await?;
        let mut branches = vec![reply.frame_tree];
        while let Some(Branch { frame, child_frames }) = branches.pop() {
            if frame.id == self.id {
                return Ok(frame.loader_id);
            }
            branches.extend(child_frames);
        }
        Err(CdpError::Unreadable)
    }
}

pub struct Focus {
    pub frame: FocusedFrame,
    /// The tab emulates a phone, so its pages may listen for touches alone.
    pub touch: bool,
    pub entry: Option<Entry>,
    pub picker: Option<Picker>,
}

impl Focus {
    pub fn field(&self) -> Option<&Field> {
        self.entry.as_ref().map(|entry| &entry.field)
    }
}

/// A `<select multiple>`, which the page draws itself.
pub struct ListBox {
    pub world: World,
    pub origin: String,
    pub key: ElementKey,
    pub rect: PageRect,
}

#[derive(Deserialize)]
struct FrameSurvey {
    #[serde(flatten)]
    around: Surroundings,
    #[serde(flatten)]
    targets: Targets,
    lists: Vec<FoundList>,
    frames: Vec<ChildFrame>,
}

#[derive(Deserialize)]
struct FoundList {
    key: ElementKey,
    rect: PageRect,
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
    pub async fn focus(&self, worlds: &mut Worlds, pickers: Pickers) -> Result<Focus, CdpError> {
        let (mut session, mut target) = (&self.page, &self.top);
        let (mut id, mut placement) = (self.top.clone(), None);
        for _ in 0..MOST_FRAMES {
            let (world, found): (_, FrameFocus) =
                worlds.ask((session, &id), "focus", json!([pickers])).await?;
            let FrameFocus { around, frame: child, mut entry, mut picker } = found;
            let here = placement.unwrap_or_else(|| Placement::top(&around));
            if let Some(child) = child {
                (target, session) =
                    self.frames.get_key_value(&child.id).unwrap_or((target, session));
                (id, placement) = (child.id, Some(here.enter(&child.placement)));
                continue;
            }
            if let Some(entry) = &mut entry {
                entry.field.rect = here.place(entry.field.rect);
            }
            if let Some(picker) = &mut picker {
                picker.rect = here.place(picker.rect);
            }
            let (tab, target) = (self.top.clone().into(), target.clone().into());
            let frame =
                FocusedFrame { world, tab, target, id, origin: self.origin_of(&around.address) };
            return Ok(Focus { frame, touch: around.touch, entry, picker });
        }
        Err(CdpError::Unreadable)
    }

    /// What is in view. A frame that cannot answer is left out.
    pub async fn targets(&self, worlds: &mut Worlds) -> (Targets, Vec<ListBox>) {
        let (mut targets, mut lists) = (Targets::default(), Vec::new());
        let mut queue = VecDeque::from([(&self.page, self.top.clone(), None)]);
        for _ in 0..MOST_FRAMES {
            let Some((session, frame, placement)) = queue.pop_front() else { break };
            let asked = worlds.ask::<FrameSurvey>((session, &frame), "survey", json!([]));
            let Ok(Ok((world, found))) = timeout(FRAME_PATIENCE, asked).await else { continue };
            let here = placement.unwrap_or_else(|| Placement::top(&found.around));
            targets.extend(found.targets.placed(|rect| here.show(rect)));
            for FoundList { key, rect } in found.lists {
                let (world, origin) = (world.clone(), self.origin_of(&found.around.address));
                lists.extend(here.show(rect).map(|rect| ListBox { world, origin, key, rect }));
            }
            queue.extend(found.frames.into_iter().map(|child| {
                let session = self.frames.get(&child.id).unwrap_or(session);
                (session, child.id, Some(here.enter(&child.placement)))
            }));
        }
        (targets, lists)
    }

    /// The browser's own zoom, as Ctrl and + set it. The picture has it, and input does not.
    pub async fn zoom(&self) -> Option<f64> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Metrics {
            css_visual_viewport: Viewport,
        }
        #[derive(Deserialize)]
        struct Viewport {
            zoom: f64,
        }
        let asked = self.page.call::<Metrics, _>(GetLayoutMetricsParams::default());
        let zoom = timeout(FRAME_PATIENCE, asked).await.ok()?.ok()?.css_visual_viewport.zoom;
        Some(zoom).filter(|zoom| zoom.is_normal())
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
