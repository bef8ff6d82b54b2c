//! Finds values that are too short to hunt, such as the digits of a split code, by what is around them.

use std::ops::Range;

use memchr::memmem;

/// In a page's address, a stray digit counts only if there are enough for a whole split code.
const ADDRESS_PARTS: usize = 6;

/// Where `parts` stand in a row, each as a value of its own: `a=4&b=8&c=2` or `["4","8","2"]`.
pub fn in_a_row(text: &[u8], parts: &[String]) -> Vec<Range<usize>> {
    let values = occurrences(text, parts, is_value);
    let mut wanted: Vec<&[u8]> = parts.iter().map(String::as_bytes).collect();
    wanted.dedup();
    // A page may repeat each box's value, as in two attributes.
    let runs: Vec<_> = values.chunk_by(|a, b| text[a.clone()] == text[b.clone()]).collect();
    let is_row = |row: &&[&[Range<usize>]]| {
        row.iter().zip(&wanted).all(|(run, part)| text[run[0].clone()] == **part)
            && row.iter().map(|run| run.len()).sum::<usize>() >= parts.len()
    };
    runs.windows(wanted.len()).filter(is_row).flat_map(|row| row.concat()).collect()
}

/// Where one of `values` is the whole text, or a value of its own in a short one.
pub fn as_values(text: &[u8], values: &[String]) -> Vec<Range<usize>> {
    const SHORT: usize = 2048;
    let is_markup = |text: &[u8], at: &Range<usize>| text[..at.start].ends_with(b">");
    let counts = |text: &[u8], at: &Range<usize>| is_value(text, at) && !is_markup(text, at);
    if text.len() > SHORT { Vec::new() } else { occurrences(text, values, counts) }
}

/// Where markup gives one of `values` as a field's `value`.
pub fn in_markup(text: &[u8], values: &[String]) -> Vec<Range<usize>> {
    occurrences(text, values, |text, at| {
        text[..at.start].ends_with(b" value=\"") && text[at.end..].starts_with(b"\"")
    })
}

/// Where an event quotes the first keys that a person has typed.
pub fn standing_alone(text: &[u8], values: &[String], is_page_address: bool) -> Vec<Range<usize>> {
    let found = occurrences(text, values, stands_alone);
    if is_page_address && found.len() < ADDRESS_PARTS { Vec::new() } else { found }
}

fn occurrences(
    text: &[u8],
    values: &[String],
    counts: impl Fn(&[u8], &Range<usize>) -> bool,
) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    for (index, value) in values.iter().enumerate() {
        if !value.is_empty() && !values[..index].contains(value) {
            let all = memmem::find_iter(text, value).map(|at| at..at + value.len());
            found.extend(all.filter(|at| counts(text, at)));
        }
    }
    found.sort_by_key(|at| at.start);
    found
}

fn is_value(text: &[u8], at: &Range<usize>) -> bool {
    let (before, after) = (&text[..at.start], &text[at.end..]);
    if let Some(tag) = before.strip_suffix(b"=\"").or(before.strip_suffix(b"=\\\"")) {
        let tag = &tag[tag.len().saturating_sub(32)..];
        let name = tag.rsplit(|byte| *byte == b' ').next().unwrap_or_default();
        let is_count = name.ends_with(b"index") || name.ends_with(b"id");
        return name == b"value" || (name.starts_with(b"data-") && !is_count);
    }
    let is_key = after.starts_with(b"\":") || after.starts_with(b"\\\":");
    match (before.last(), after.first()) {
        (Some(b'"'), Some(b'"' | b'\\')) => !is_key,
        (Some(b'='), None | Some(b'&' | b'#' | b'"' | b',' | b';' | b' ' | b'\n')) => true,
        (Some(b'>'), Some(b'<')) | (Some(b'\n'), Some(b'\r')) => true,
        (None | Some(b'|' | b';' | b':'), None | Some(b'|' | b';')) => true,
        (Some(b' '), None | Some(b'\n' | b',' | b';')) => {
            before.ends_with(b": ") || before.ends_with(b"= ")
        }
        _ => false,
    }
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
