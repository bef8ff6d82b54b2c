//! Where the secrets are in one piece of text, leaving out matches that can only be chance.

use std::ops::Range;

use base64::{Engine, prelude::BASE64_STANDARD};
use memchr::{memchr, memchr2, memmem};
use serde::de::IgnoredAny;

use super::{
    boxes,
    fold::{self, fold, is_separator},
    index::Match,
    neighbours,
    secret::{Life, Secret, Strength, TELLING_DIGITS},
    view::{Reach, View},
};

const TARGET_ID: usize = 32;

/// What is known of the place in a message where a text stands.
#[derive(Clone, Copy, Default)]
pub struct Spot {
    /// Pages put typed text here.
    pub typed: bool,
    pub is_event: bool,
    pub is_request: bool,
    pub is_request_body: bool,
    /// The message may be made of fields' values.
    pub reads_fields: bool,
    /// The message may be made of cookies or web storage.
    pub reads_storage: bool,
    /// A stored value, under a name such as "password".
    pub is_named: bool,
    /// The message is a part of the DOM, a snapshot or the accessibility tree.
    pub tells_of_nodes: bool,
    /// Base64 data, in which plain text can only be chance.
    pub is_blob: bool,
    /// A number in the message's own JSON.
    pub is_number: bool,
}

pub struct SecretMatch {
    pub at: Range<usize>,
    /// A number in JSON, which clients parse, so what replaces it needs quotes.
    pub bare: bool,
}

/// In order and without overlaps.
pub fn find(text: &[u8], view: &View, spot: Spot) -> Vec<SecretMatch> {
    let mut matches = Vec::new();
    view.shield.index.search(text, &mut matches);
    if view.weak_reach > Reach::Nowhere || !view.nodes.is_empty() || spot.reads_storage {
        view.shield.index.search_words(text, &mut matches);
    }
    let page = Text::new(text, view, spot, !matches.is_empty());
    let mut found: Vec<_> = matches.iter().filter_map(|found| page.judge(found)).collect();
    found.extend(weak_basic_credentials(text, view));
    if !spot.is_blob && !spot.is_number {
        found.extend(page.tiny_values());
    }
    found.sort_by_key(|at| (at.start, std::cmp::Reverse(at.end)));
    found.dedup_by(|next, kept| {
        // The pieces of a long secret have only separators between them.
        let is_long = kept.len() > 64 && next.start < kept.end + 256;
        let joins =
            next.start < kept.end || is_long && fold(&text[kept.end..next.start]).0.is_empty();
        if joins {
            kept.end = kept.end.max(next.end);
        }
        joins
    });
    if let [only] = &mut found[..]
        && text.trim_ascii().len() == only.len()
    {
        *only = 0..text.len();
    }
    let place = |at: Range<usize>| {
        let bare = page.is_bare_number(&at);
        let start = at.start - usize::from(bare && text[..at.start].ends_with(b"-"));
        SecretMatch { at: start..at.end, bare }
    };
    found.into_iter().map(place).collect()
}

/// A text, with what judging its matches needs.
struct Text<'a> {
    text: &'a [u8],
    view: &'a View,
    spot: Spot,
    /// If it is an address: where its path and its query begin.
    address: Option<(usize, usize)>,
    inline_data: Vec<Range<usize>>,
    /// If it is JSON.
    strings: Option<Vec<Range<usize>>>,
}

impl<'a> Text<'a> {
    fn new(text: &'a [u8], view: &'a View, spot: Spot, has_matches: bool) -> Self {
        let rest = text.strip_prefix(b"http://").or(text.strip_prefix(b"https://"));
        let address = rest.map(|rest| {
            let first = |marks: &[u8]| rest.iter().position(|byte| marks.contains(byte));
            let place = |marks| text.len() - rest.len() + first(marks).unwrap_or(rest.len());
            (place(b"/?# \n"), place(b"?# \n"))
        });
        let (inline_data, strings) =
            if has_matches { (inline_data(text), json_strings(text)) } else { Default::default() };
        Self { text, view, spot, address, inline_data, strings }
    }

    /// What to replace for a match, if it counts.
    fn judge(&self, found: &Match) -> Option<Range<usize>> {
        let (text, at, key) = (self.text, &found.at, found.key);
        let secret = &*key.secret;
        if !self.is_within_reach(secret, at) {
            return None;
        }
        let shape = fold(&text[at.clone()]).1;
        if key.is_base64 {
            let run = base64_run(text, at);
            let is_telling = at.len() >= 8 || (run.start == at.start && run.len() <= at.len() + 3);
            let is_same = shape.capitals == key.shape.capitals;
            return (is_telling && is_same).then_some(run);
        }
        let is_same = (secret.is_regrouped() || [0, key.shape.gaps].contains(&shape.gaps))
            && (!secret.is_words()
                || shape.capitals == key.shape.capitals
                || !shape.has_lower_case);
        let is_data = (self.spot.is_blob && secret.text.len() < 64 && at.start > 0)
            || is_within(&self.inline_data, at);
        let is_chance = is_data || is_inside_id(text, at) || is_inside_number(text, at);
        let fits = match secret.strength {
            Strength::Strong => !self.is_another_sites_user(secret, at),
            Strength::Code | Strength::Word => self.may_be_weak_secret(secret, at),
        };
        (is_same && !is_chance && fits).then(|| with_outer_separators(text, at, &secret.text))
    }

    fn is_within_reach(&self, secret: &Secret, at: &Range<usize>) -> bool {
        let Spot { typed, is_event, is_request, is_request_body, .. } = self.spot;
        let is_old_request = is_request_body && !is_event;
        let is_reached = match self.view.reach(secret) {
            Reach::Nowhere => return false,
            Reach::Address => false,
            Reach::OldRequests => is_old_request,
            Reach::Requests => is_old_request || is_request,
            Reach::Echoes => is_old_request || is_request || self.is_echo(secret, at),
            Reach::Typed => typed,
            Reach::Everywhere => true,
        };
        is_reached || self.is_carried(at) || self.is_stored(secret, at)
    }

    /// Whether the answer to a form is repeating a weak secret here, as in a form sent back filled in.
    fn is_echo(&self, secret: &Secret, at: &Range<usize>) -> bool {
        let is_field =
            at.len() == self.text.len() && (self.spot.reads_fields || self.spot.tells_of_nodes);
        is_field
            || neighbours::is_labelled(self.text, at)
            || (secret.strength == Strength::Code && !neighbours::is_quantity(self.text, at))
    }

    /// Whether a page has stored a weak secret here. A value that only equals a word or a short
    /// number is left alone, as the agent may give its copy back to the site.
    fn is_stored(&self, secret: &Secret, at: &Range<usize>) -> bool {
        let is_value = matches!(self.text[..at.start], [] | [.., b'"' | b'=' | b':'])
            && matches!(self.text[at.end..], [] | [b'"' | b';' | b'&' | b',' | b'}', ..]);
        let is_named =
            if at.start == 0 { self.spot.is_named } else { neighbours::is_labelled(self.text, at) };
        self.spot.reads_storage && is_value && (is_named || secret.is_long_code())
    }

    /// Whether this is the value of a GET form's parameter, in its address or quoted in another.
    fn is_carried(&self, at: &Range<usize>) -> bool {
        let (before, after) = (&self.text[..at.start], &self.text[at.end..]);
        let is_whole = after.first().is_none_or(|byte| !byte.is_ascii_alphanumeric());
        let is_named = |name: &str, marks: [&str; 3]| {
            let rest = before.strip_suffix(marks[0].as_bytes());
            let rest = rest.and_then(|rest| rest.strip_suffix(name.as_bytes())).unwrap_or_default();
            marks[1..].iter().any(|mark| rest.ends_with(mark.as_bytes()))
        };
        is_whole
            && self.view.carriers.iter().any(|carrier| {
                let is_elsewhere = self
                    .address
                    .is_some_and(|(path, _)| self.text[..path] != *carrier.origin.as_bytes());
                let name = &carrier.name;
                is_named(name, ["%3D", "%3F", "%26"])
                    || !is_elsewhere
                        && (is_named(name, ["=", "?", "&"]) || is_named(name, ["=", "#", "&amp;"]))
            })
    }

    /// Clients keep a page's address and go back to it, so one that is not the secret's stays whole.
    fn is_another_sites_user(&self, secret: &Secret, at: &Range<usize>) -> bool {
        let Some((path, query)) = self.address else { return false };
        if secret.life == Life::Draft && at.start < query && !self.spot.is_request {
            return true;
        }
        let is_own_site = self.text[..path] == *secret.home.origin.as_bytes();
        secret.looks_like_user_name()
            && !self.view.is_in_tab(secret)
            && (at.start < query || !is_own_site)
    }

    fn may_be_weak_secret(&self, secret: &Secret, at: &Range<usize>) -> bool {
        let (text, spot) = (self.text, self.spot);
        let is_word = secret.strength == Strength::Word;
        let ends_word = at.end == text.len() || {
            let last = secret.text.chars().next_back().unwrap_or_default();
            let next = fold::read(text, at.end).0;
            // `123px` is a length.
            fold::is_boundary(last, next)
                && !(at.len() < TELLING_DIGITS && next.is_ascii_alphabetic())
        };
        let is_key =
            matches!(text[at.end..], [b'"', b':', ..]) || text[..at.start].ends_with(b" type=\"");
        let is_in_path = match self.address {
            Some((path, query)) => {
                at.start < path || (at.start < query && (is_word || !spot.is_request))
            }
            None => is_word && text[..at.start].ends_with(b"/"),
        };
        // Clients count and measure in numbers, so a short one goes only where a field was read.
        let is_count = (spot.is_number || self.is_bare_number(at))
            && at.len() < TELLING_DIGITS
            && !(spot.reads_fields || spot.is_request_body);
        let is_phrase = self.view.phrases(secret).any(|phrase| phrase.surrounds(text, at));
        ends_word && !is_key && !is_in_path && !is_count && !is_phrase
    }

    fn is_bare_number(&self, at: &Range<usize>) -> bool {
        self.text[at.clone()].iter().all(u8::is_ascii_digit)
            && self.strings.as_ref().is_some_and(|strings| !is_within(strings, at))
    }

    fn tiny_values(&self) -> Vec<Range<usize>> {
        let (text, view, spot) = (self.text, self.view, self.spot);
        let mut found = boxes::in_markup(text, &view.tiny_held);
        for parts in &view.boxes {
            found.extend(boxes::in_a_row(text, parts));
        }
        let is_form_data = spot.is_request || spot.is_request_body || self.address.is_some();
        for parts in &view.sent_boxes {
            let row = boxes::in_a_row(text, parts).into_iter();
            found.extend(row.filter(|at| is_form_data || text[..at.start].ends_with(b" value=\"")));
        }
        if spot.typed && spot.is_event {
            let is_page_address = self.address.is_some() && !spot.is_request;
            let from =
                self.address.map_or(0, |(path, query)| if is_page_address { query } else { path });
            let alone = boxes::standing_alone(text, &view.tiny_typed, is_page_address);
            found.extend(alone.into_iter().filter(|at| at.start >= from));
        }
        if spot.typed && spot.reads_fields {
            found.extend(boxes::as_values(text, &view.tiny_held));
        }
        found
    }
}

/// A password that is too short to be recognised in base64 is found by decoding.
fn weak_basic_credentials(text: &[u8], view: &View) -> Vec<Range<usize>> {
    const SCHEME: &[u8] = b"Basic ";
    if view.weak_reach == Reach::Nowhere {
        return Vec::new();
    }
    let has_secret = |run: &Range<usize>| {
        let Ok(decoded) = BASE64_STANDARD.decode(&text[run.clone()]) else { return false };
        let mut found = Vec::new();
        view.shield.index.search_words(&decoded, &mut found);
        found.iter().any(|Match { at, key }| {
            at.end == decoded.trim_ascii_end().len()
                && decoded[..at.start].ends_with(b":")
                && view.reach(&key.secret) > Reach::Nowhere
        })
    };
    let starts = memmem::find_iter(text, SCHEME).map(|at| at + SCHEME.len());
    starts.map(|start| base64_run(text, &(start..start))).filter(has_secret).collect()
}

/// All of the base64 around a match, whose first and last characters mix the secret with other bytes.
pub fn base64_run(text: &[u8], at: &Range<usize>) -> Range<usize> {
    let is_part = |byte: &&u8| is_base64(**byte) || matches!(byte, b'-' | b'_');
    let mut start = at.start - text[..at.start].iter().rev().take_while(is_part).count();
    // The end of an escape before it is no part of it.
    if start > 0 && matches!(text[start - 1], b'%' | b'\\') {
        start = fold::read(text, start - 1).1.min(at.start);
    }
    let end = at.end + text[at.end..].iter().take_while(is_part).count();
    start..end + text[end..].iter().take(2).take_while(|byte| **byte == b'=').count()
}

/// Folding drops the separators with which a secret begins or ends.
pub fn with_outer_separators(text: &[u8], at: &Range<usize>, secret: &str) -> Range<usize> {
    let is_plain = |c| is_separator(c) && c != '\\';
    let lead = &secret[..secret.len() - secret.trim_start_matches(is_plain).len()];
    let trail = &secret[secret.trim_end_matches(is_plain).len()..];
    let start = text[..at.start].strip_suffix(lead.as_bytes()).map_or(at.start, <[u8]>::len);
    start..at.end + if text[at.end..].starts_with(trail.as_bytes()) { trail.len() } else { 0 }
}

fn is_within(ranges: &[Range<usize>], at: &Range<usize>) -> bool {
    let next = ranges.get(ranges.partition_point(|range| range.end <= at.start));
    next.is_some_and(|range| range.start <= at.start)
}

/// The strings of a JSON object or array, or `None` for any other text.
fn json_strings(text: &[u8]) -> Option<Vec<Range<usize>>> {
    if !matches!(text.trim_ascii_start().first(), Some(b'{' | b'[')) {
        return None;
    }
    serde_json::from_slice::<IgnoredAny>(text).ok()?;
    let next = |from: usize| {
        let start = from + memchr(b'"', &text[from..])?;
        Some(start..string_end(text, start)?)
    };
    Some(std::iter::successors(next(0), |string| next(string.end)).collect())
}

/// The index after the string that opens at `start`.
pub fn string_end(json: &[u8], start: usize) -> Option<usize> {
    let mut at = start + 1;
    loop {
        at += memchr2(b'"', b'\\', json.get(at..)?)?;
        if json[at] == b'"' {
            return Some(at + 1);
        }
        at += 2;
    }
}

pub fn is_base64(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'+' || byte == b'/'
}

/// The payloads of `data:` addresses, in order.
fn inline_data(text: &[u8]) -> Vec<Range<usize>> {
    const MARK: &[u8] = b";base64,";
    let payload = |mark: usize| {
        let start = mark + MARK.len();
        start..start + text[start..].iter().take_while(|byte| is_base64(**byte)).count()
    };
    memmem::find_iter(text, MARK).map(payload).collect()
}

/// Target, frame and loader ids also appear in addresses and in string tables.
fn is_inside_id(text: &[u8], at: &Range<usize>) -> bool {
    let is_hex = |byte: &&u8| matches!(byte, b'0'..=b'9' | b'A'..=b'F');
    let before = text[..at.start].iter().rev().take(TARGET_ID).take_while(is_hex).count();
    let run = before + text[at.start..].iter().take(TARGET_ID + 1).take_while(is_hex).count();
    run == TARGET_ID && at.len() < run && before + at.len() <= run
}

/// A code is part of many timestamps and order numbers. The digits of an escape are no neighbours.
fn is_inside_number(text: &[u8], at: &Range<usize>) -> bool {
    let follows = match text[..at.start] {
        [.., b'%', _, _] | [.., b'%', b'2', b'5', _, _] | [.., b'\\', b'u', _, _, _, _] => false,
        [.., digit, b'.'] | [.., digit] => digit.is_ascii_digit(),
        [] => false,
    };
    let precedes = matches!(text[at.end..], [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..]);
    text[at.clone()].iter().all(u8::is_ascii_digit) && (follows || precedes)
}
