//! Makes what a sidecar reports for the history fit to keep and to print. No I/O.

use serde_json::{Map, Value, json};

use super::sanitize::{Sanitizer, agent_id, fits, is_origin, is_word, with_namespace};
use crate::{
    feed::{
        Activity, EndedHandoff, Gap, HistoryRecord, MAX_PATH_CHARS, MOST_STEPS, Position, Report,
        Step, StepEvent, Timeline, iso_time,
    },
    handoff::Via,
};

/// The fields of a wide event that the hub takes from the record that it has sanitized.
const FROM_RECORD: [&str; 24] = [
    "handoffId",
    "mode",
    "via",
    "agentId",
    "raisedBy",
    "reason",
    "action",
    "rule",
    "login",
    "waitsFor",
    "saved",
    "labels",
    "scope",
    "targetId",
    "origin",
    "outcome",
    "by",
    "who",
    "whoVerified",
    "summary",
    "humanSeen",
    "endedEarly",
    "durationMs",
    "pod",
];
const MOST_MEASUREMENTS: usize = 64;
const MAX_WORD_CHARS: usize = 256;

impl Sanitizer<'_> {
    pub fn report(&self, Report { record, event }: Report) -> Result<Report, &'static str> {
        let record = match record {
            HistoryRecord::Handoff(handoff) => HistoryRecord::Handoff(self.ended(*handoff)?.into()),
            HistoryRecord::Activity(one) => HistoryRecord::Activity(self.activity(*one)?.into()),
            HistoryRecord::Gap(gap) if is_word(&gap.id) => {
                let (at, pod) = (gap.at.min(self.now), Some(self.pod.into()));
                HistoryRecord::Gap(Gap { at, pod, ..gap })
            }
            HistoryRecord::Gap(_) => return Err("a gap's id is malformed"),
        };
        Ok(Report { record, event })
    }

    /// Stands for records that the hub would not take, in the batch that ends here.
    pub fn refused(&self, dropped: u64, end: &Position) -> Gap {
        let id = format!("{}-refused-{}", end.journal, end.number);
        Gap { id, at: self.now, dropped: Some(dropped), pod: Some(self.pod.into()) }
    }

    fn ended(&self, handoff: EndedHandoff) -> Result<EndedHandoff, &'static str> {
        let EndedHandoff { rule, entry, timeline: Timeline(steps), .. } = handoff;
        if entry.is_pending() || !fits(rule.as_deref(), self.limits.max_text_length) {
            return Err("a record of its history is malformed");
        }
        if steps.len() > MOST_STEPS || !steps.iter().all(|step| self.is_sound(&step.event)) {
            return Err("a timeline is malformed or too long");
        }
        let entry = (*self.handoff(entry)?.entry).clone();
        let within = |step: Step| Step { at: step.at.min(entry.ended_at()), ..step };
        let timeline = Timeline(steps.into_iter().map(within).collect());
        Ok(EndedHandoff { rule, ..EndedHandoff::new(entry, timeline) })
    }

    fn is_sound(&self, event: &StepEvent) -> bool {
        match event {
            StepEvent::Page { origin, path } => {
                is_site(origin) && path.as_deref().is_none_or(is_path)
            }
            StepEvent::Joined { who } | StepEvent::Left { who } | StepEvent::Ended { who, .. } => {
                fits(who.as_deref(), self.limits.max_text_length)
            }
            StepEvent::Raised | StepEvent::Extended | StepEvent::Omitted { .. } => true,
        }
    }

    fn activity(&self, activity: Activity) -> Result<Activity, &'static str> {
        let Activity { id, handoff_id, rule, login, method, who, origin, path, .. } = &activity;
        let texts = [rule, login, method, who].map(Option::as_deref);
        let is_sound = is_word(id)
            && handoff_id.as_ref().is_none_or(|id| is_word(&id.0))
            && texts.into_iter().all(|text| fits(text, self.limits.max_text_length))
            && origin.as_deref().is_none_or(is_site)
            && path.as_deref().is_none_or(is_path)
            && self.check_labels(&activity.labels, &activity.scope).is_ok();
        if !is_sound {
            return Err("an activity is malformed");
        }
        Ok(Activity {
            at: activity.at.min(self.now),
            agent_id: activity.agent_id.filter(|id| is_word(id)).map(|id| agent_id(self.pod, &id)),
            scope: with_namespace(activity.scope, self.namespace),
            pod: Some(self.pod.into()),
            ..activity
        })
    }
}

fn is_site(text: &str) -> bool {
    is_origin(text) && !text.contains(['?', '#'])
}

fn is_path(text: &str) -> bool {
    text.len() <= MAX_PATH_CHARS && is_site(text)
}

/// A handoff's wide event on the hub. Of the sidecar's own, only the measurements are taken.
pub fn wide_event(handoff: &EndedHandoff, told: Map<String, Value>) -> Map<String, Value> {
    let (entry, record) = (&handoff.entry, json!(handoff));
    let mut event = Map::new();
    event.insert("event".into(), json!("handoff"));
    event.insert("time".into(), json!(iso_time(entry.ended_at())));
    event.insert("raisedAt".into(), json!(iso_time(entry.raised_at)));
    for name in FROM_RECORD.into_iter().chain(["provisional"]) {
        event.extend(record.get(name).map(|value| (name.into(), value.clone())));
    }
    // As on a sidecar, the origin is that of the raise, and a rule's action holds a path.
    event.extend(handoff.timeline.origins().next().map(|first| ("origin".into(), json!(first))));
    if entry.via == Via::Policy {
        event.shift_remove("action");
    }
    for (name, value) in told.into_iter().take(MOST_MEASUREMENTS) {
        let is_short_text = ["channels", "traceId", "version"].contains(&name.as_str())
            && value.to_string().len() <= MAX_WORD_CHARS;
        let is_hubs = FROM_RECORD.contains(&name.as_str());
        if is_word(&name) && !is_hubs && (value.is_number() || is_short_text) {
            event.entry(name).or_insert(value);
        }
    }
    event
}
