//! What each record can be found by. A search folds what was typed in the same way.

use url::{Position, Url};

use crate::{
    feed::HistoryRecord,
    handoff::{Labels, Via},
    store::{NewRecord, Term},
};

/// A field of a search.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Field {
    Kind,
    Outcome,
    Who,
    Origin,
    Label,
    Handoff,
}

impl Field {
    pub fn term(self, value: &str) -> Term {
        let value = value.trim().to_lowercase();
        match self {
            Self::Kind => Term::new("kind", &value),
            Self::Outcome => Term::new("outcome", &value),
            Self::Who => Term::new("who", value.trim_start_matches('@')),
            Self::Origin => Term::new("origin", &value),
            Self::Handoff => Term::new("handoff", &value),
            // As in the dashboard's filter, a colon is as good as an equals sign.
            Self::Label => {
                let parts: Vec<_> = value.split(['=', ':']).map(str::trim).collect();
                Term::new("label", &parts.join("="))
            }
        }
    }
}

/// A scope is access control, so nothing in it is folded.
pub fn of_scope(scope: &Labels) -> impl Iterator<Item = Term> {
    scope.iter().map(|(name, value)| Term::new("scope", &format!("{name}\0{value}")))
}

pub fn gap() -> Term {
    Field::Kind.term("gap")
}

#[derive(Default)]
struct Terms(Vec<Term>);

impl Terms {
    fn add(&mut self, field: Field, value: impl ToString) {
        self.0.push(field.term(&value.to_string()));
    }

    /// `telegram:kim` is also found as `kim`.
    fn add_person(&mut self, who: &str) {
        self.add(Field::Who, who);
        if let Some((_, name)) = who.split_once(':') {
            self.add(Field::Who, name);
        }
    }

    /// `https://shop.example:8443` is also found without its scheme, and by its host alone.
    fn add_origin(&mut self, origin: &str) {
        self.add(Field::Origin, origin);
        if let Some(url) = Url::parse(origin).ok().filter(Url::has_host) {
            self.add(Field::Origin, &url[Position::BeforeHost..Position::AfterPort]);
            self.add(Field::Origin, &url[Position::BeforeHost..Position::AfterHost]);
        }
    }

    /// A label is found by its name, its value or both.
    fn add_labels(&mut self, labels: &Labels, scope: &Labels) {
        for (name, value) in labels.iter().chain(scope) {
            for form in [name, value, &format!("{name}={value}")] {
                self.add(Field::Label, form);
            }
        }
        self.0.extend(of_scope(scope));
    }
}

pub fn index(record: &HistoryRecord) -> NewRecord {
    let mut terms = Terms::default();
    match record {
        HistoryRecord::Handoff(handoff) => {
            let (entry, timeline) = (&handoff.entry, &handoff.timeline);
            terms.add(Field::Kind, "handoff");
            terms.add(Field::Handoff, &entry.record.handoff_id);
            terms.add(Field::Outcome, entry.record.outcome);
            // Otherwise it is only the kind of caller.
            let raiser = entry.raised_by.as_deref().filter(|_| entry.via == Via::Operator);
            for who in timeline.people().chain(entry.who.as_deref()).chain(raiser) {
                terms.add_person(who);
            }
            for origin in timeline.origins().chain([entry.origin.as_str()]) {
                terms.add_origin(origin);
            }
            terms.add_labels(&entry.record.labels, &entry.scope);
        }
        HistoryRecord::Activity(activity) => {
            terms.add(Field::Kind, activity.kind);
            terms.add(Field::Outcome, activity.outcome);
            if let Some(id) = &activity.handoff_id {
                terms.add(Field::Handoff, id);
            }
            if let Some(who) = &activity.who {
                terms.add_person(who);
            }
            if let Some(origin) = &activity.origin {
                terms.add_origin(origin);
            }
            terms.add_labels(&activity.labels, &activity.scope);
        }
        HistoryRecord::Gap(_) => terms.0.push(gap()),
    }
    NewRecord {
        key: record.key(),
        at: record.at() as i64,
        is_provisional: record.is_provisional(),
        terms: terms.0,
        text: serde_json::to_string(record).unwrap_or_default(),
    }
}
