//! What happened in a handoff, in order: who came and went, the pages, and the answer.

use serde::{Deserialize, Serialize};

use crate::handoff::{By, Outcome};

/// A longer timeline keeps its beginning and its end, and says how much is between them.
pub const MOST_STEPS: usize = 100;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Step {
    /// Milliseconds since 1970.
    pub at: u64,
    #[serde(flatten)]
    pub event: StepEvent,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum StepEvent {
    Raised,
    /// The page at the raise, and each that followed.
    Page {
        origin: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        path: Option<String>,
    },
    /// `who` is a verified name. Someone who has only the link has none.
    Joined {
        #[serde(skip_serializing_if = "Option::is_none")]
        who: Option<String>,
    },
    Left {
        #[serde(skip_serializing_if = "Option::is_none")]
        who: Option<String>,
    },
    /// A person asked for more time.
    Extended,
    Omitted {
        steps: u64,
    },
    Ended {
        outcome: Outcome,
        by: By,
        #[serde(skip_serializing_if = "Option::is_none")]
        who: Option<String>,
        #[serde(default)]
        who_verified: bool,
    },
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Timeline(pub Vec<Step>);

impl Timeline {
    pub fn add(&mut self, at: u64, event: StepEvent) {
        let last = self.0.last();
        if last.is_some_and(|last| last.event == event && event != StepEvent::Extended) {
            return;
        }
        let at = last.map_or(at, |last| at.max(last.at));
        if self.0.len() >= MOST_STEPS {
            self.make_room();
        }
        self.0.push(Step { at, event });
    }

    /// Pages go first, so that a page that reloads itself cannot push out who was there.
    fn make_room(&mut self) {
        const MIDDLE: usize = MOST_STEPS / 2;
        if !matches!(self.0[MIDDLE].event, StepEvent::Omitted { .. }) {
            let at = self.0[MIDDLE].at;
            self.0.insert(MIDDLE, Step { at, event: StepEvent::Omitted { steps: 0 } });
        }
        while self.0.len() >= MOST_STEPS {
            let is_page = |step: &Step| matches!(step.event, StepEvent::Page { .. });
            let later = self.0[MIDDLE + 1..].iter().position(is_page).unwrap_or(0);
            self.0.remove(MIDDLE + 1 + later);
            if let StepEvent::Omitted { steps } = &mut self.0[MIDDLE].event {
                *steps += 1;
            }
        }
    }

    /// The origin of each page.
    pub fn origins(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|step| match &step.event {
            StepEvent::Page { origin, .. } => Some(origin.as_str()),
            _ => None,
        })
    }

    /// The name of each person who came.
    pub fn people(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|step| match &step.event {
            StepEvent::Joined { who } => who.as_deref(),
            _ => None,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_timeline_keeps_its_ends_and_its_people_and_counts_the_rest() {
        let page = |n: u64| StepEvent::Page { origin: n.to_string(), path: None };
        let mut timeline = Timeline::default();
        for n in 0..1000 {
            let joined = StepEvent::Joined { who: Some("ops@example.com".into()) };
            timeline.add(n, if n == 500 { joined } else { page(n) });
        }
        let steps = &timeline.0;
        assert_eq!(steps.len(), MOST_STEPS);
        assert_eq!((&steps[0].event, &steps[MOST_STEPS - 1].event), (&page(0), &page(999)));
        assert_eq!(steps[MOST_STEPS / 2].event, StepEvent::Omitted { steps: 901 });
        assert_eq!(timeline.people().count(), 1);
        assert!(steps.is_sorted_by_key(|step| step.at));
    }
}
