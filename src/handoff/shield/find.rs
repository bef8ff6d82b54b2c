//! Where the secrets are in one piece of text, leaving out matches that can only be chance.

use std::ops::Range;

use memchr::{memchr, memchr2, memmem};
use regex::bytes::Regex;
use serde::de::IgnoredAny;

const TARGET_ID: usize = 32;
/// In a page's address, shorter parts count only if there are enough for a whole split code.
const ADDRESS_PART: usize = 3;
const ADDRESS_PARTS: usize = 6;

#[derive(Default)]
pub struct Rules<'a> {
    /// Replaced in any string that can hold page text.
    pub whole: Vec<&'a Regex>,
    /// Replaced only where pages put what is typed.
    pub partial: Vec<&'a Regex>,
    /// The same, and only where it stands alone.
    pub tiny: Vec<&'a Regex>,
}

pub struct SecretMatch {
    pub at: Range<usize>,
    /// A number in JSON, which clients parse, so what replaces it needs quotes.
    pub bare: bool,
}

/// In order and without overlaps. `typed` says that pages put typed text here.
pub fn find(text: &[u8], rules: &Rules, typed: bool, is_request: bool) -> Vec<SecretMatch> {
    let mut found = matches(text, &rules.whole);
    if typed {
        found.extend(parts(text, rules, is_request));
    }
    let data = inline_data(text);
    found.retain(|at| {
        !is_within(&data, at) && !is_inside_id(text, at) && !is_inside_number(text, at)
    });
    found.sort_by_key(|at| (at.start, std::cmp::Reverse(at.end)));
    found.dedup_by(|next, kept| {
        let overlaps = next.start < kept.end;
        kept.end = if overlaps { kept.end.max(next.end) } else { kept.end };
        overlaps
    });
    let strings = (!found.is_empty()).then(|| json_strings(text)).flatten();
    let place = |at: Range<usize>| {
        let is_number = text[at.clone()].iter().all(u8::is_ascii_digit);
        let bare = is_number && strings.as_ref().is_some_and(|strings| !is_within(strings, &at));
        let start = at.start - usize::from(bare && text[..at.start].ends_with(b"-"));
        SecretMatch { at: start..at.end, bare }
    };
    found.into_iter().map(place).collect()
}

fn matches(text: &[u8], rules: &[&Regex]) -> Vec<Range<usize>> {
    rules.iter().flat_map(|regex| regex.find_iter(text)).map(|found| found.range()).collect()
}

/// Clients keep the page's address, in which a part may stand by chance. So an address's host never
/// counts, and outside a request neither do its path and a stray digit in its query.
fn parts(text: &[u8], rules: &Rules, is_request: bool) -> Vec<Range<usize>> {
    let (mut tiny, mut parts) = (matches(text, &rules.tiny), matches(text, &rules.partial));
    tiny.retain(|at| stands_alone(text, at));
    let mut from = 0;
    if let Some(rest) = text.strip_prefix(b"http://").or(text.strip_prefix(b"https://")) {
        let ends_it = |byte: &u8| matches!(byte, b'?' | b'#') || (is_request && *byte == b'/');
        from = text.len() - rest.len() + rest.iter().position(ends_it).unwrap_or(rest.len());
        if !is_request && tiny.len() < ADDRESS_PARTS {
            tiny.retain(|at| at.len() >= ADDRESS_PART);
        }
    }
    parts.extend(tiny);
    parts.retain(|at| at.start >= from);
    parts
}

fn is_within(ranges: &[Range<usize>], at: &Range<usize>) -> bool {
    let next = ranges.get(ranges.partition_point(|range| range.end <= at.start));
    next.is_some_and(|range| range.start <= at.start)
}

/// The strings of a JSON object or array, or `None` for any other text.
fn json_strings(text: &[u8]) -> Option<Vec<Range<usize>>> {
    matches!(text.trim_ascii_start().first(), Some(b'{' | b'[')).then_some(())?;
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

fn stands_alone(text: &[u8], at: &Range<usize>) -> bool {
    let (before, after) = (text[..at.start].last(), text.get(at.end));
    let is_key = matches!(text[at.end..], [b'"', b':', ..] | [b'\\', b'"', b':', ..]);
    let quoted = !is_key && matches!((before, after), (Some(b'"'), Some(b'"' | b'\\')));
    // In JSON, such as a client's own binding calls, a bare digit is a number that must stay one.
    let in_json = matches!(text.first(), Some(b'{' | b'['));
    quoted
        || (!in_json
            && before.is_none_or(|byte| b"=:', >#?&/\n".contains(byte))
            && after.is_none_or(|byte| b"&', <;\r\n".contains(byte)))
}
