//! What the history keeps.

use serde::{Deserialize, Serialize};

use super::{Activity, Entry, StepEvent, Timeline, page_path};
use crate::handoff::{By, origin};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum HistoryRecord {
    Handoff(Box<EndedHandoff>),
    Activity(Box<Activity>),
    Gap(Gap),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct EndedHandoff {
    /// The rule that asked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rule: Option<String>,
    #[serde(flatten)]
    pub entry: Entry,
    pub timeline: Timeline,
    /// A hub wrote it from what it last saw. The sidecar's own account replaces it, if one comes.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub provisional: bool,
}

/// Records that were dropped before they could be stored.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Gap {
    pub id: String,
    /// When the last of them was dropped.
    pub at: u64,
    /// `None` if a sidecar went unheard, and so nobody knows what it still had.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dropped: Option<u64>,
    /// The sidecar that lost them. Without one, it was the process that writes the history.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod: Option<String>,
}

impl EndedHandoff {
    /// Leaves out the link, the cookies, and the query and the fields of what a rule caught.
    pub fn new(mut entry: Entry, timeline: Timeline) -> Self {
        let ask = entry.ask.take();
        if let Some(subject) = ask.as_ref().map(|ask| &ask.subject)
            && let Some(url) = subject.url()
        {
            let path = page_path(url).unwrap_or_default();
            entry.record.action = Some(format!("{} {}{path}", subject.method(), origin(url)));
        }
        (entry.record.url, entry.record.storage_state) = (None, None);
        (entry.viewing, entry.away, entry.person) = (false, false, None);
        entry.receipts.clear();
        entry.code = None;
        entry.code_tags.clear();
        Self { rule: ask.map(|ask| ask.rule.clone()), entry, timeline, provisional: false }
    }

    pub fn provisional(entry: Entry) -> Self {
        let mut timeline = Timeline::default();
        timeline.add(entry.raised_at, StepEvent::Raised);
        timeline.add(entry.ended_at(), entry.last_step());
        Self { provisional: true, ..Self::new(entry, timeline) }
    }
}

impl Entry {
    pub fn last_step(&self) -> StepEvent {
        StepEvent::Ended {
            outcome: self.record.outcome,
            by: self.record.by.unwrap_or(By::System),
            who: self.who.clone(),
            who_verified: self.who_verified,
        }
    }
}

impl HistoryRecord {
    /// Milliseconds since 1970: for a handoff, its ending.
    pub fn at(&self) -> u64 {
        match self {
            Self::Handoff(handoff) => handoff.entry.ended_at(),
            Self::Activity(activity) => activity.at,
            Self::Gap(gap) => gap.at,
        }
    }

    /// Whether a later record with its key replaces it.
    pub fn is_provisional(&self) -> bool {
        match self {
            Self::Handoff(handoff) => handoff.provisional,
            Self::Activity(_) => false,
            Self::Gap(gap) => gap.dropped.is_none(),
        }
    }

    /// What tells it from every other. It has the pod, so no sidecar can take another's place.
    pub fn key(&self) -> String {
        let (kind, pod, id) = match self {
            Self::Handoff(one) => ("handoff", &one.entry.pod, &one.entry.record.handoff_id.0),
            Self::Activity(activity) => ("activity", &activity.pod, &activity.id),
            Self::Gap(gap) => ("gap", &gap.pod, &gap.id),
        };
        format!("{kind} {id} {}", pod.as_deref().unwrap_or_default())
    }
}
