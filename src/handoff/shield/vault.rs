//! Works out the secrets from the values that the person's fields pass through.

use std::{
    collections::{BTreeMap, HashSet, VecDeque},
    sync::Arc,
};

use base64::{Engine, prelude::BASE64_STANDARD};

use super::{Live, SecretScope, Shield, pattern};
use crate::{cdp::ContextId, handoff::HandoffId};

/// A shorter secret would appear by chance too often to be replaced for good.
const MIN_WHOLE: usize = 6;
const MIN_PARTIAL: usize = 4;
/// The most characters in one box of a split code or card number.
const MAX_BOX: usize = 4;
const LONGEST_CODE: usize = 8;
/// Longer secrets are matched in pieces, to keep the expressions small.
const PIECE: usize = 128;
const MAX_VALUE: usize = 8192;
const MAX_FIELDS: usize = 64;
/// The latest values of one takeover, and the latest whole secrets of all.
const MAX_RECENT: usize = 128;
const MAX_KEPT: usize = 1024;

#[derive(Default)]
pub struct Vault {
    /// Each with the private browser that it was typed into.
    kept: VecDeque<(Option<ContextId>, String)>,
    typing: BTreeMap<HandoffId, (Typing, Arc<Live>)>,
    shield: Shield,
}

#[derive(Default)]
struct Typing {
    /// In the order of first use, which is the order of a split code's boxes.
    fields: Vec<(String, Value)>,
    /// Each run of boxes as one value, by its first box.
    runs: BTreeMap<String, Value>,
    /// Values that were complete before they were corrected or cleared.
    replaced: VecDeque<String>,
    recent: VecDeque<String>,
}

#[derive(Default)]
struct Value {
    text: String,
    /// It was reached by deleting from the end, so it is only part of an earlier value.
    shrinking: bool,
}

impl Vault {
    pub fn shield(&self) -> &Shield {
        &self.shield
    }

    /// Returns whether the shield changed.
    pub fn field(&mut self, id: &HandoffId, place: SecretScope, field: &str, value: &str) -> bool {
        let value = &value[..value.floor_char_boundary(MAX_VALUE)];
        let known = self.typing.get(id).and_then(|(typing, _)| typing.value(field));
        if known.unwrap_or_default() == value {
            return false;
        }
        let mut typing = self.typing.remove(id).map(|(typing, _)| typing).unwrap_or_default();
        typing.set(field, value);
        let live = Arc::new(typing.live(place));
        self.typing.insert(id.clone(), (typing, live));
        self.publish();
        true
    }

    pub fn credentials(&mut self, id: &HandoffId, place: SecretScope, user: &str, password: &str) {
        self.field(id, place, "http password", password);
        self.field(id, place, "http basic", &BASE64_STANDARD.encode(format!("{user}:{password}")));
    }

    /// From now on only the takeover's whole secrets count. Returns whether the shield changed.
    pub fn finish(&mut self, id: &HandoffId) -> bool {
        let Some((typing, live)) = self.typing.remove(id) else { return false };
        let mut changed = HashSet::new();
        for secret in typing.whole() {
            let entry = (live.private_browser.clone(), secret.to_owned());
            changed.insert(entry.0.clone());
            changed.extend(remember(&mut self.kept, entry, MAX_KEPT).map(|(browser, _)| browser));
        }
        for browser in changed {
            let secrets = self.kept.iter().filter(|(typed_into, _)| *typed_into == browser);
            match pattern::any_of(secrets.map(|(_, secret)| secret.as_str())) {
                Some(regex) => self.shield.kept.insert(browser, Arc::new(regex)),
                None => self.shield.kept.remove(&browser),
            };
        }
        self.publish();
        true
    }

    fn publish(&mut self) {
        self.shield.live = self.typing.values().map(|(_, live)| live.clone()).collect();
    }
}

impl Typing {
    fn value(&self, field: &str) -> Option<&str> {
        self.fields.iter().find(|(name, _)| name == field).map(|(_, value)| value.text.as_str())
    }

    fn set(&mut self, field: &str, text: &str) {
        if self.value(field).is_none() {
            if self.fields.len() == MAX_FIELDS {
                remember(&mut self.replaced, &self.fields.remove(0).1.text, MAX_RECENT);
            }
            self.fields.push((field.into(), Value::default()));
        }
        for (_, value) in self.fields.iter_mut().filter(|(name, _)| name == field) {
            value.change(text, &mut self.replaced, &mut self.recent);
        }
        for (first, joined) in self.joined_boxes() {
            self.runs.entry(first).or_default().change(
                &joined,
                &mut self.replaced,
                &mut self.recent,
            );
        }
    }

    /// Joins neighbouring short fields of one size. The last of a run may be part filled.
    fn joined_boxes(&self) -> Vec<(String, String)> {
        let mut runs: Vec<(String, String, usize)> = Vec::new();
        let mut width = 0;
        for (name, value) in self.fields.iter().filter(|(_, value)| !value.text.is_empty()) {
            let length = value.text.chars().count();
            match runs.last_mut() {
                Some((_, joined, boxes)) if length == width && width <= MAX_BOX => {
                    joined.push_str(&value.text);
                    *boxes += 1;
                }
                _ => runs.push((name.clone(), value.text.clone(), 1)),
            }
            width = length;
        }
        runs.into_iter().filter(|run| run.2 > 1).map(|(first, joined, _)| (first, joined)).collect()
    }

    fn whole(&self) -> impl Iterator<Item = &str> {
        // Boxes for a PIN, or for an earlier try, make one run with those of the code.
        let tries = self.runs.values().flat_map(|run| {
            (MIN_WHOLE..=LONGEST_CODE).flat_map(|length| windows(&run.text, length))
        });
        let values = self.fields.iter().map(|(_, value)| value).chain(self.runs.values());
        let values = values.map(|value| &value.text).chain(&self.replaced);
        let secrets = values.flat_map(|text| pieces(text, PIECE)).chain(tries);
        secrets.filter(|secret| secret.chars().count() >= MIN_WHOLE && !secret.trim().is_empty())
    }

    fn live(&self, place: SecretScope) -> Live {
        let recent = || self.recent.iter().map(String::as_str);
        let is_tiny = |text: &&str| text.chars().count() < MIN_PARTIAL;
        Live {
            context: place.context.cloned(),
            private_browser: place.private_browser.cloned(),
            whole: pattern::any_of(self.whole()),
            partial: pattern::any_of(recent().filter(|text| !is_tiny(text))),
            tiny: pattern::any_of(recent().filter(is_tiny)),
        }
    }
}

impl Value {
    fn change(
        &mut self,
        text: &str,
        replaced: &mut VecDeque<String>,
        recent: &mut VecDeque<String>,
    ) {
        if self.text == text {
            return;
        }
        let is_next_backspace = self.shrinking
            && self.text.strip_prefix(text).is_some_and(|cut| cut.chars().count() == 1);
        if !is_next_backspace && !text.starts_with(&self.text) {
            remember(replaced, &self.text, MAX_RECENT);
        }
        self.shrinking = self.text.starts_with(text);
        self.text = text.into();
        pieces(text, PIECE).for_each(|piece| _ = remember(recent, piece, MAX_RECENT));
    }
}

/// Returns the oldest entry, if it had to make room.
fn remember<T: PartialEq>(list: &mut VecDeque<T>, entry: impl Into<T>, most: usize) -> Option<T> {
    let entry = entry.into();
    list.retain(|known| *known != entry);
    list.push_back(entry);
    (list.len() > most).then(|| list.pop_front()).flatten()
}

fn windows(text: &str, size: usize) -> impl Iterator<Item = &str> {
    let bounds = || text.char_indices().map(|(at, _)| at).chain([text.len()]);
    bounds().zip(bounds().skip(size)).map(|(start, end)| &text[start..end])
}

fn pieces(mut text: &str, size: usize) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let end = text.char_indices().nth(size).map_or(text.len(), |(at, _)| at);
        let (piece, rest) = text.split_at(end);
        text = rest;
        (!piece.is_empty()).then_some(piece)
    })
}
