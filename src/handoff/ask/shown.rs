//! Makes a held request fit to show: its secrets hidden, what matters first, and all of it bounded.
//!
//! Invariant: nothing goes unsaid. What is hidden, cut, left out or invisible is marked so.

use std::sync::LazyLock;

use percent_encoding::percent_decode_str;
use regex::{Captures, Regex};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use url::Url;

use super::names::{Meaning, meaning, words};
use crate::text::spelled_out;

const HIDDEN: &str = "[redacted]";
const MOST_FIELDS: usize = 100;
/// In characters. A longer one loses its middle.
const LONGEST_NAME: usize = 100;
const LONGEST_VALUE: usize = 500;
const LONGEST_PATH: usize = 500;
/// Secrets are looked for in this many bytes at each end of a value, which is more than is shown.
const SEARCHED_BYTES: usize = 8192;

/// `token=…` within a value, such as an address to return to.
static PAIR: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"([A-Za-z0-9_.-]+)=([^&;?\s]+)").expect("a valid pattern"));

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ShownFields {
    /// Texts by name, in the order to show them. A repeated name is numbered: `amount (2)`.
    pub fields: Map<String, Value>,
    /// How many more there are.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub omitted: usize,
    /// There is a body that cannot be read as fields.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unreadable: bool,
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}

impl ShownFields {
    pub fn pairs(&self) -> impl Iterator<Item = (&str, &str)> {
        self.fields.iter().map(|(name, value)| (&**name, value.as_str().unwrap_or_default()))
    }

    /// Whether a [`Veil`] could have made it.
    pub fn is_sound(&self) -> bool {
        let is_plain = |text: &str, most: usize| {
            text.chars().count() <= most + 50 && spelled_out(text) == text
        };
        self.fields.len() <= MOST_FIELDS
            && self.fields.values().all(Value::is_string)
            && self
                .pairs()
                .all(|(name, it)| is_plain(name, LONGEST_NAME) && is_plain(it, LONGEST_VALUE))
    }
}

/// Gives the text with the secrets that it knows replaced.
pub type FindSecret<'a> = &'a dyn Fn(&str) -> String;

/// Knows which texts are secrets, and which fields matter.
pub struct Veil<'a> {
    /// The fields that the policy's rules test.
    pub tested: &'a [&'a str],
    /// Hides secrets by their shape, and those that the shield hides from agents anywhere.
    pub hide: FindSecret<'a>,
    /// Whether a person has typed just this into a secret field.
    pub was_typed: &'a dyn Fn(&str) -> bool,
}

impl Veil<'_> {
    pub fn fields(&self, all: &[(String, String)], unreadable: bool) -> ShownFields {
        let tested: Vec<_> = self.tested.iter().map(|name| words(name)).collect();
        let mut ranked: Vec<_> = all.iter().collect();
        // Decoys such as `amount_1` or `x_amount` come after `amount` itself.
        ranked.sort_by_cached_key(|(name, value)| {
            let (is_tested, meaning) = (tested.contains(&words(name)), meaning(name));
            let is_exact = self.tested.contains(&&**name);
            let length = if is_tested || meaning < Meaning::Other { name.len() } else { 0 };
            let is_plain =
                meaning < Meaning::Other && name.bytes().all(|b| b.is_ascii_alphabetic());
            (!is_exact, !is_plain, !is_tested, value.is_empty(), meaning, length)
        });
        // One name, repeated, must not take all the room either.
        let (mut firsts, mut repeats) = (Vec::<&(String, String)>::new(), Vec::new());
        for field in ranked {
            if firsts.len() >= MOST_FIELDS {
                break;
            }
            let times = firsts.iter().filter(|(name, _)| *name == field.0).count();
            if times < 3 { firsts.push(field) } else { repeats.push(field) }
        }
        let mut fields = Map::new();
        for (name, value) in firsts.into_iter().chain(repeats).take(MOST_FIELDS) {
            let label =
                unused_label(&fields, &clip(&spelled_out(&(self.hide)(name)), LONGEST_NAME));
            fields.insert(label, self.value(name, value).into());
        }
        ShownFields { omitted: all.len() - fields.len(), fields, unreadable }
    }

    pub fn url(&self, url: &Url) -> String {
        let segments = url.path().split('/').map(|segment| self.part_of_url(segment, self.hide));
        let path = clip(&segments.take(LONGEST_PATH).collect::<Vec<_>>().join("/"), LONGEST_PATH);
        let address = format!("{}{path}", url.origin().ascii_serialization());
        let Some(query) = url.query() else { return address };
        let pair = |pair: &str| match pair.split_once('=') {
            Some((name, value)) => {
                let decoded_name = percent_decode_str(name).decode_utf8_lossy();
                let hide = |value: &str| {
                    let spaced = value.replace('+', " ");
                    let hidden = self.without_secrets(&decoded_name, &spaced);
                    // JSON is shown field by field, where its names can be read.
                    if value.starts_with('{') {
                        "…".into()
                    } else if hidden == spaced {
                        value.into()
                    } else {
                        hidden
                    }
                };
                format!("{name}={}", self.part_of_url(value, &hide))
            }
            None => self.part_of_url(pair, self.hide),
        };
        let pairs: Vec<_> = query.split('&').take(LONGEST_PATH).map(pair).collect();
        format!("{address}?{}", clip(&pairs.join("&"), LONGEST_PATH))
    }

    /// It stays as it is written, unless it holds a secret.
    fn part_of_url(&self, written: &str, hide: FindSecret) -> String {
        let decoded = percent_decode_str(written).decode_utf8_lossy();
        if hide(&decoded) == decoded { written.into() } else { HIDDEN.into() }
    }

    fn value(&self, name: &str, value: &str) -> String {
        // Spaces are squeezed first, so that padding cannot move anything into the part that is cut.
        if value.len() <= 2 * SEARCHED_BYTES {
            return clip(&spelled_out(&self.without_secrets(name, value)), LONGEST_VALUE);
        }
        let squeezed = spelled_out(value);
        if squeezed.len() <= 2 * SEARCHED_BYTES {
            return self.value(name, &squeezed);
        }
        if meaning(name) == Meaning::Secret {
            return HIDDEN.into();
        }
        let head = &squeezed[..squeezed.floor_char_boundary(SEARCHED_BYTES)];
        let tail = &squeezed[squeezed.floor_char_boundary(squeezed.len() - SEARCHED_BYTES)..];
        let middle = &squeezed[head.len()..squeezed.len() - tail.len()];
        let [head, tail] = [head, tail].map(|end| self.without_secrets(name, end));
        clip(&[&head, middle, &tail].concat(), LONGEST_VALUE)
    }

    fn without_secrets(&self, name: &str, value: &str) -> String {
        let is_number = value.chars().all(|c| c.is_numeric() || ".,-+' $€£¥".contains(c));
        match meaning(name) {
            _ if value.is_empty() => String::new(),
            // Or an agent could have it hidden, by typing it as a password in a takeover of its own.
            Meaning::Sum if is_number => value.into(),
            Meaning::Secret => HIDDEN.into(),
            _ if (self.was_typed)(value) => HIDDEN.into(),
            _ => {
                let hide_pair = |pair: &Captures| match meaning(&pair[1]) {
                    Meaning::Secret => format!("{}={HIDDEN}", &pair[1]),
                    _ => pair[0].to_owned(),
                };
                PAIR.replace_all(&(self.hide)(value), hide_pair).into_owned()
            }
        }
    }
}

/// JavaScript would move a name that is a number to the front, so such a one gets brackets.
fn unused_label(fields: &Map<String, Value>, name: &str) -> String {
    let is_number = name.bytes().all(|byte| byte.is_ascii_digit());
    let name = if is_number { format!("[{name}]") } else { name.into() };
    let (mut label, mut count) = (name.clone(), 1);
    while fields.contains_key(&label) {
        count += 1;
        label = format!("{name} ({count})");
    }
    label
}

fn clip(text: &str, most: usize) -> String {
    let length = text.chars().count();
    if length <= most {
        return text.into();
    }
    let head: String = text.chars().take(most / 2).collect();
    let tail: String = text.chars().skip(length - most / 2).collect();
    format!("{head}[… {} more characters …]{tail}", length - most)
}
