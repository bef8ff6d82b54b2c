//! What a rule says of one field, and whether a request's value bears it out.

use std::collections::HashMap;

use regex::Regex;

use super::fields::{FieldValue, Fields};

/// More digits than this are not kept exactly.
const MOST_DIGITS: usize = 15;

/// All the tests that are given must hold.
#[derive(Debug)]
pub struct Condition {
    /// As the rule spells it.
    pub name: String,
    pub is: Option<String>,
    /// Ignores case in a rule that asks or denies.
    pub matches: Option<Regex>,
    pub over: Option<f64>,
    pub at_most: Option<f64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Part {
    Query,
    Body,
}

/// A request's fields by every name that a server might know them by. Many servers merge the query
/// and the body, so both are here.
#[derive(Default)]
pub struct FieldIndex(HashMap<String, Vec<Occurrence>>);

struct Occurrence {
    part: Part,
    name: String,
    value: FieldValue,
    is_declared: bool,
}

impl FieldIndex {
    pub fn add(&mut self, part: Part, Fields { declared, smuggled }: Fields) {
        for (fields, is_declared) in [(declared, true), (smuggled, false)] {
            for field in fields {
                let found = Occurrence { part, name: field.name, value: field.value, is_declared };
                self.0.entry(loose_name(&found.name)).or_default().push(found);
            }
        }
    }

    fn find(&self, name: &str) -> &[Occurrence] {
        self.0.get(&loose_name(name)).map_or(&[], Vec::as_slice)
    }

    /// Every text that a field of this name has.
    pub fn texts(&self, name: &str) -> impl Iterator<Item = &str> {
        self.find(name).iter().filter_map(|found| match &found.value {
            FieldValue::Text(text) => Some(text.as_str()),
            FieldValue::File { .. } => None,
        })
    }
}

/// One name for `order.total`, `Order[total]`, `order_total` and `order[0][total][]`.
fn loose_name(name: &str) -> String {
    let name = name.split('\0').next().unwrap_or_default().to_uppercase().to_lowercase();
    let words = name.split(|c: char| ".[]_".contains(c) || c.is_whitespace());
    words
        .filter(|word| !word.bytes().all(|byte| byte.is_ascii_digit()))
        .collect::<Vec<_>>()
        .join(".")
}

impl Condition {
    /// Whether the field stands once, where and as the rule names it, with a value that fits.
    pub fn surely_holds(&self, part: Part, fields: &FieldIndex) -> bool {
        let [found] = fields.find(&self.name) else { return false };
        let FieldValue::Text(text) = &found.value else { return false };
        let dotted = found.name.replace('[', ".").replace(']', "");
        found.part == part
            && found.is_declared
            && (found.name == self.name || dotted == self.name)
            && self.is.as_ref().is_none_or(|is| is == text)
            && self.matches.as_ref().is_none_or(|pattern| pattern.is_match(text))
            && self.is_in_range(text).unwrap_or(false)
    }

    /// Whether some server could find a value that fits.
    pub fn may_hold(&self, fields: &FieldIndex) -> bool {
        let text = match fields.find(&self.name) {
            [] => return false,
            [Occurrence { value: FieldValue::Text(text), .. }] => text,
            _ => return true,
        };
        let trimmed = text.trim_matches(|c: char| c.is_whitespace() || c.is_control());
        self.is.as_ref().is_none_or(|is| may_equal(is, trimmed))
            && self
                .matches
                .as_ref()
                .is_none_or(|pattern| pattern.is_match(text) || pattern.is_match(trimmed))
            && self.is_in_range(trimmed).unwrap_or(true)
    }

    /// `None` if a number is needed and the text is not plainly one.
    fn is_in_range(&self, text: &str) -> Option<bool> {
        if self.over.is_none() && self.at_most.is_none() {
            return Some(true);
        }
        let number = plain_number(text)?;
        Some(
            self.over.is_none_or(|least| number > least)
                && self.at_most.is_none_or(|most| number <= most),
        )
    }
}

fn may_equal(wanted: &str, text: &str) -> bool {
    const YES: [&str; 6] = ["true", "1", "on", "yes", "t", "y"];
    let fold = |text: &str| text.to_uppercase().to_lowercase();
    let (wanted, text) = (fold(wanted), fold(text));
    if wanted == "true" {
        return YES.contains(&text.as_str());
    }
    match plain_number(&wanted) {
        Some(number) => {
            plain_number(&text).map_or(text.contains(char::is_numeric), |other| other == number)
        }
        None => wanted == text,
    }
}

/// Digits with at most one decimal point. `1.000` is a thousand in much of the world, and `010` is
/// eight to some servers, so neither is plain.
fn plain_number(text: &str) -> Option<f64> {
    let unsigned = text.strip_prefix('-').unwrap_or(text);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, "0"));
    let is_digits = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    let may_be_grouped = fraction.len() == 3 && whole.len() <= 3 && whole != "0";
    let may_be_octal = whole.len() > 1 && whole.starts_with('0');
    if !is_digits(whole)
        || !is_digits(fraction)
        || may_be_grouped
        || may_be_octal
        || unsigned.len() > MOST_DIGITS
    {
        return None;
    }
    text.parse().ok()
}
