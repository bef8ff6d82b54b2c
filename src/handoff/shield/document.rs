//! A document in which a person typed secrets: which fields hold them, and whether the tab has
//! moved on.

use std::{sync::Arc, time::Instant};

use serde::Deserialize;

use super::{neighbours::Phrase, secret::Home};
use crate::handoff::{HandoffId, field::FieldKind};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    /// Its frame still shows it.
    Open,
    /// Its frame shows the same site's next page, which may be the answer to the form.
    Answered,
    Left,
}

#[derive(Clone, PartialEq)]
pub struct Document {
    pub home: Arc<Home>,
    pub(super) frame: String,
    pub stage: Stage,
    /// The takeover in which a person is typing here.
    pub typist: Option<HandoffId>,
    /// The execution context of the script that watches its fields, while that can be asked.
    pub world: Option<i64>,
    /// The number of the last value that the script has reported as sent.
    pub last_sent: u64,
    pub(super) fields: Vec<Field>,
    /// The parts in which it draws a field's secret again, such as a digit in each cell.
    pub(super) drawn: Vec<Vec<String>>,
    /// Since when pictures show its fields masked, in the browser's seconds. `None` while they do not.
    pub(super) masked_since: Option<f64>,
    /// The parameters that carry its secrets in a GET form's address.
    pub(super) carriers: Vec<Carrier>,
    pub(super) phrases: Vec<Phrase>,
    /// The agent has asked for another address, so what comes next is no answer to a form.
    pub(super) abandoned: bool,
    /// The `loaderId` of the page that came next.
    pub(super) successor: Option<String>,
    /// That page, if it is the same site's.
    pub(super) answer: Option<Answer>,
    /// When it counts as left, now that no field holds a secret.
    pub(super) until: Option<Instant>,
}

#[derive(Clone, PartialEq)]
pub(super) struct Answer {
    pub loader: String,
    pub url: String,
}

#[derive(Clone, PartialEq)]
pub(super) struct Field {
    pub name: String,
    pub kind: FieldKind,
    /// The `backendNodeId` of each box.
    pub nodes: Vec<i64>,
    /// What each box holds of the secret.
    pub values: Vec<String>,
    /// What it held before it was emptied, until the page has said whether that was sent.
    pub emptied: Vec<String>,
}

#[derive(Clone, PartialEq, Deserialize)]
pub struct Carrier {
    pub origin: String,
    pub name: String,
}

/// What the script that watches a document says of it.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PageReport {
    /// The fields that hold a secret. `None` while the person types, as each key is told anyway.
    pub held: Option<Vec<FieldValues>>,
    /// Values that the site may have been given. They are repeated until they are acknowledged.
    pub sent: Vec<FieldValues>,
    pub carriers: Vec<Carrier>,
    #[serde(default)]
    pub drawn: Vec<Vec<String>>,
    #[serde(default)]
    pub phrases: Vec<Phrase>,
    pub masked_since: Option<f64>,
    /// An application has put another page in its place without loading one.
    pub replaced: bool,
}

#[derive(Deserialize)]
pub struct FieldValues {
    pub name: String,
    pub values: Vec<String>,
    /// Counts the document's sent values.
    #[serde(default)]
    pub number: u64,
}

impl Document {
    pub(super) fn new(home: Home, frame: String) -> Self {
        Self {
            home: Arc::new(home),
            frame,
            stage: Stage::Open,
            typist: None,
            world: None,
            last_sent: 0,
            fields: Vec::new(),
            drawn: Vec::new(),
            masked_since: None,
            carriers: Vec::new(),
            phrases: Vec::new(),
            abandoned: false,
            successor: None,
            answer: None,
            until: None,
        }
    }

    pub fn name(&self) -> &str {
        &self.home.document
    }

    pub fn holds_secret(&self) -> bool {
        self.values().next().is_some()
    }

    pub(super) fn values(&self) -> impl Iterator<Item = &str> {
        let values = self.fields.iter().flat_map(|field| &field.values);
        values.map(String::as_str).filter(|value| !value.is_empty())
    }

    /// The nodes that hold a secret.
    pub(super) fn nodes(&self) -> impl Iterator<Item = i64> {
        let boxes = self.fields.iter().flat_map(|field| field.nodes.iter().zip(&field.values));
        boxes.filter(|(_, value)| !value.is_empty()).map(|(node, _)| *node)
    }

    /// Whether a picture taken at this time may show a secret.
    pub(super) fn is_visible_at(&self, time: f64) -> bool {
        self.masked_since.is_none_or(|since| time < since)
    }

    pub(super) fn add_phrase(&mut self, phrase: Phrase) {
        const MOST_PHRASES: usize = 64;
        if !self.phrases.contains(&phrase) {
            if self.phrases.len() == MOST_PHRASES {
                self.phrases.remove(0);
            }
            self.phrases.push(phrase);
        }
    }

    pub(super) fn add_carrier(&mut self, carrier: Carrier) {
        const MOST_CARRIERS: usize = 32;
        let is_new = !carrier.name.is_empty() && !self.carriers.contains(&carrier);
        if is_new && self.carriers.len() < MOST_CARRIERS {
            self.carriers.push(carrier);
        }
    }
}
