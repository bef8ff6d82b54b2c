//! What a text field holds, and what it will hold after an input. `entries.js` reads it.

use serde::Deserialize;

use super::probe::ElementKey;
use crate::{
    handoff::field::FieldKind,
    viewer::{Field, keys::Stroke},
};

/// The most characters in a box from which a page is expected to move on by itself.
const LONGEST_BOX: usize = 6;

/// Not `Debug`, as it holds what the person types.
#[derive(Clone, Deserialize)]
pub struct Entry {
    pub field: Field,
    /// One for a plain field, and all the boxes of a split one.
    pub boxes: Vec<EntryBox>,
    /// The box that was asked about. Its value is in the three parts below, around its selection.
    pub at: usize,
    before: String,
    selected: String,
    after: String,
}

#[derive(Clone, Deserialize)]
pub struct EntryBox {
    pub key: ElementKey,
    value: String,
    /// Its `maxlength`.
    limit: Option<usize>,
}

impl Entry {
    pub fn key(&self) -> ElementKey {
        self.boxes.get(self.at).map_or(0, |this| this.key)
    }

    pub fn is_split(&self) -> bool {
        self.boxes.len() > 1
    }

    pub fn limit(&self) -> Option<usize> {
        self.boxes.get(self.at)?.limit
    }

    /// What each box holds.
    pub fn values(&self) -> Vec<String> {
        self.with_own(format!("{}{}{}", self.before, self.selected, self.after))
    }

    /// What typing goes on from: the text before the caret, or all that split boxes hold.
    pub fn lead(&self) -> String {
        if self.is_split() { self.values().concat() } else { self.before.clone() }
    }

    /// Whether `text` can be inserted whole.
    pub fn has_room_for(&self, text: &str) -> bool {
        let length = [&self.before, text, &self.after].map(|part| part.encode_utf16().count());
        self.limit().is_none_or(|limit| length.iter().sum::<usize>() <= limit)
    }

    /// Whether it is a box that has its characters, so that the page should be about to move on.
    pub fn is_filled_box(&self) -> bool {
        let length = self.before.chars().count() + self.after.chars().count();
        let previous = self.at.checked_sub(1).and_then(|at| self.boxes.get(at));
        match (self.limit(), previous) {
            (Some(limit), _) => {
                limit <= LONGEST_BOX && length >= limit && (self.is_split() || limit <= 4)
            }
            (None, _) if !self.is_split() => false,
            (None, Some(previous)) => length > 0 && length == previous.value.chars().count(),
            (None, None) => {
                length == 4 || (length == 1 && self.field.kind != FieldKind::CardNumber)
            }
        }
    }

    /// What each box will hold once `text` has been typed or pasted.
    pub fn with(&self, text: &str) -> Vec<String> {
        let length = text.chars().count();
        if !self.is_split() || (length == 1 && self.has_room_for(text)) {
            return self.with_own(format!("{}{text}{}", self.before, self.after));
        }
        let mut values = self.values();
        let mut rest = text.chars();
        let start = if length >= values.len() { 0 } else { self.at };
        for (value, each) in values.iter_mut().zip(&self.boxes).skip(start) {
            let share = each.limit.unwrap_or(length.div_ceil(self.boxes.len()));
            let part: String = rest.by_ref().take(share).collect();
            if !part.is_empty() {
                *value = part;
            }
        }
        values
    }

    /// What each box will hold after a key, where that can be told.
    pub fn after(&self, stroke: &Stroke) -> Option<Vec<String>> {
        let (mut before, mut after) = (self.before.chars(), self.after.chars());
        match (stroke.text, stroke.key.as_str()) {
            (Some(character), _) => return Some(self.with(&character.to_string())),
            (_, "Backspace" | "Delete") if !self.selected.is_empty() => None,
            (_, "Backspace") => before.next_back(),
            (_, "Delete") => after.next(),
            _ => return None,
        };
        Some(self.with_own(before.chain(after).collect()))
    }

    /// Codes and card numbers are shown, and so copied, as "123 456". Their fields want digits.
    pub fn tidy(&self, text: &str) -> String {
        let bare = text.replace(|c: char| c.is_whitespace() || c == '-', "");
        let is_number = bare.len() > 1 && bare.chars().all(|c| c.is_ascii_digit());
        let wants_digits = self.field.kind == FieldKind::Code || !self.has_room_for(text);
        if is_number && (self.is_split() || wants_digits) {
            bare
        } else if self.is_split() {
            text.replace(char::is_whitespace, "")
        } else {
            text.into()
        }
    }

    fn with_own(&self, own: String) -> Vec<String> {
        let mut values: Vec<_> = self.boxes.iter().map(|each| each.value.clone()).collect();
        if let Some(value) = values.get_mut(self.at) {
            *value = own;
        }
        values
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn plain(before: &str, selected: &str, after: &str) -> Entry {
        Entry { selected: selected.into(), after: after.into(), ..split(&[before], 0, None) }
    }

    fn split(values: &[&str], at: usize, limit: Option<usize>) -> Entry {
        let boxes = values.iter().map(|value| EntryBox { key: 0, value: (*value).into(), limit });
        let (before, selected, after) = (values[at].into(), String::new(), String::new());
        Entry { field: Field::default(), boxes: boxes.collect(), at, before, selected, after }
    }

    #[test]
    fn a_correction_is_foreseen_wherever_the_caret_is() {
        for (field, key, value) in [
            (plain("ab", "", "cd"), "x", Some("abxcd")),
            (plain("ab", "zz", "cd"), "x", Some("abxcd")),
            (plain("aé", "", "cd"), "Backspace", Some("acd")),
            (plain("ab", "", "cd"), "Delete", Some("abd")),
            (plain("ab", "zz", "cd"), "Backspace", Some("abcd")),
            (plain("", "", ""), "Backspace", Some("")),
            (plain("ab", "", ""), "Enter", None),
        ] {
            let after = field.after(&Stroke::new(key, "", 0).unwrap());
            assert_eq!(after.map(|values| values.concat()).as_deref(), value);
        }
    }

    #[test]
    fn text_is_shared_out_among_boxes() {
        assert_eq!(split(&["12", "3", ""], 1, Some(2)).with("4"), ["12", "34", ""]);
        assert_eq!(split(&["1", "2", ""], 1, Some(1)).with("9"), ["1", "9", ""]);
        assert_eq!(split(&["", "", ""], 1, None).with("123456"), ["12", "34", "56"]);
    }

    #[test]
    fn a_box_is_filled_only_with_all_its_characters() {
        assert!(!split(&["42", ""], 0, Some(4)).is_filled_box());
        assert!(split(&["4242", ""], 0, Some(4)).is_filled_box());
        assert!(!split(&["4242", "4", ""], 1, None).is_filled_box());
        assert!(split(&["1", "2", ""], 1, None).is_filled_box());
    }
}
