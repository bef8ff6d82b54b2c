//! Looks through the frames of a tab for the one form to offer.

use std::{collections::VecDeque, time::Duration};

use serde_json::json;
use tokio::time::timeout;

use crate::{
    page::{
        form::{FormFindings, FoundForm},
        probe::{World, Worlds},
        walls::new_look,
    },
    person::focus::FrameTree,
    viewer::form::verdict::{Scene, Step},
};

const MOST_FRAMES: usize = 12;
const TOP_PATIENCE: Duration = Duration::from_secs(3);
/// One busy advertisement must not hide the form.
const FRAME_PATIENCE: Duration = Duration::from_secs(1);

/// A form, and the document that has it.
#[derive(Clone)]
pub struct PlacedForm {
    pub found: FoundForm,
    pub world: World,
    pub frame: String,
    pub origin: String,
}

pub struct Reading {
    pub form: Option<PlacedForm>,
    pub scene: Scene,
    pub loading: bool,
    /// A frame failed at once, as a cross-site one does until it has a session.
    pub lacks_frame: bool,
}

impl PlacedForm {
    /// All that must be unchanged for an answer to count.
    pub fn identity(&self) -> [String; 5] {
        let Self { found, frame, origin, .. } = self;
        [frame.clone(), origin.clone(), found.posts_to.clone(), found.shape(), self.elements()]
    }

    fn elements(&self) -> String {
        let ids: Vec<_> = self.found.fields.iter().map(|field| field.ids.join(" ")).collect();
        ids.join(",")
    }

    fn step(&self) -> Step {
        let FoundForm { fields, heading, .. } = &self.found;
        Step {
            shape: self.found.shape(),
            heading: heading.clone(),
            elements: self.elements(),
            is_emptied: fields.iter().any(|field| field.kind.is_secret() && !field.filled),
        }
    }
}

/// `None` if the top frame would not say. Only a `thorough` reading tells how a page without a
/// form looks.
pub async fn read(tree: &FrameTree, worlds: &mut Worlds, thorough: bool) -> Option<Reading> {
    let mut scene = Scene { document: tree.document, ..Scene::default() };
    let (mut forms, mut card_frames) = (Vec::new(), 0);
    let (mut loading, mut lacks_frame) = (false, false);
    let mut queue = VecDeque::from([(&tree.page, tree.top.clone(), true, false)]);
    for _ in 0..MOST_FRAMES {
        let Some((session, frame, in_view, is_covered)) = queue.pop_front() else { break };
        let is_top = frame == tree.top;
        let args = json!([new_look(), thorough && is_top]);
        let asked = worlds.ask::<FormFindings>((session, &frame), "form", args);
        let answer = timeout(if is_top { TOP_PATIENCE } else { FRAME_PATIENCE }, asked).await;
        let (world, found) = match answer {
            Ok(Ok(answer)) => answer,
            _ if is_top => return None,
            failed => {
                lacks_frame |= failed.is_ok();
                scene.unfinished |= in_view;
                continue;
            }
        };
        loading |= found.loading;
        card_frames += usize::from(found.has_card_fields);
        scene.unfinished |= found.unfinished;
        scene.has_wall |= in_view && found.walls.iter().any(|wall| wall.in_view);
        scene.errors.extend(found.refusals);
        queue.extend(found.frames.into_iter().map(|child| {
            let is_covered = is_covered || found.covered_frames.contains(&child.id);
            let session = tree.frames.get(&child.id).unwrap_or(session);
            (session, child.id, in_view && child.in_view, is_covered)
        }));
        if is_covered {
            // Pages put a spinner on a form while they check it.
            scene.unfinished |= found.form.is_some();
            continue;
        }
        let origin = tree.origin_of(&found.address);
        forms.extend(found.form.map(|found| (PlacedForm { found, world, frame, origin }, in_view)));
    }
    if forms.len() > 1 {
        forms.retain(|(_, in_view)| *in_view);
    }
    // A card whose fields each have a frame has no one origin to show.
    let is_whole = |form: &PlacedForm| card_frames <= 1 || !form.found.is_card();
    let form = forms.pop().map(|(form, _)| form).filter(|form| forms.is_empty() && is_whole(form));
    if let Some(form) = &form {
        scene.step = Some(form.step());
        (scene.errors, scene.notices) = (form.found.errors.clone(), form.found.notices.clone());
    }
    Some(Reading { form, scene, loading, lacks_frame })
}
