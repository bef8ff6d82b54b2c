//! Writes a handoff's timeline from its events, and hands the ended handoff to the history.

use serde_json::{Map, Value};

use super::Registry;
use crate::{
    feed::{EndedHandoff, Entry, HistoryRecord, Report, StepEvent, Timeline, now_ms, page_path},
    handoff::origin,
    lifecycle::{Handoff, HandoffEvent},
};

#[derive(Default)]
pub(super) struct Chronicle {
    timeline: Timeline,
    /// Whoever has the seat, with their name if they have signed in.
    seated: Option<Option<String>>,
    pub wide_event: Map<String, Value>,
}

impl Chronicle {
    pub fn follow(&mut self, event: &HandoffEvent, handoff: &Handoff, registry: &Registry) {
        let mut add = |step| self.timeline.add(now_ms(), step);
        match event {
            HandoffEvent::Began => self.timeline.add(handoff.raised_at, StepEvent::Raised),
            HandoffEvent::Visited(url) => {
                let path = page_path(url).map(|path| registry.shield_path(&path));
                add(StepEvent::Page { origin: origin(url), path });
            }
            HandoffEvent::DeadlineMoved => add(StepEvent::Extended),
            // Someone whose socket was only replaced has not been gone.
            HandoffEvent::Seated { person, .. } if self.seated.as_ref() != Some(person) => {
                if let Some(who) = self.seated.replace(person.clone()) {
                    add(StepEvent::Left { who });
                }
                add(StepEvent::Joined { who: person.clone() });
            }
            HandoffEvent::Viewing(false) => {
                if let Some(who) = self.seated.take() {
                    add(StepEvent::Left { who });
                }
            }
            _ => {}
        }
    }

    pub fn finish(self, entry: Entry, registry: &Registry) -> Report {
        let Self { mut timeline, wide_event, .. } = self;
        // A page may load while the ending is cleaned up.
        timeline.0.iter_mut().for_each(|step| step.at = step.at.min(entry.ended_at()));
        timeline.add(entry.ended_at(), entry.last_step());
        let mut handoff = EndedHandoff::new(entry, timeline);
        let note = &mut handoff.entry.record.note;
        *note = note.as_deref().map(|note| registry.shield_words(note));
        Report { record: HistoryRecord::Handoff(Box::new(handoff)), event: wide_event }
    }
}
