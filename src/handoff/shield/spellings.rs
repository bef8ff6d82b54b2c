//! The forms in which a secret is looked for.
//!
//! Folding undoes most escapes, so a secret has only a few spellings: those that folding cannot
//! undo. Its *openings* are the first bytes of each way to write one, for the index's quick test.

use std::collections::BTreeSet;

use base64::{Engine, prelude::BASE64_STANDARD_NO_PAD};
use encoding_rs::Encoding;

use super::fold::{ENTITIES, is_separator};

/// How many bytes of a spelling the quick test knows.
pub const OPENING: usize = 8;
/// Longer secrets are found in pieces, so that part of one is hidden too.
const PIECE: usize = 128;

/// A form is sent in its page's character set, which is windows-1252 for one that names none.
const CHARSETS: [&Encoding; 12] = {
    use encoding_rs::*;
    [
        WINDOWS_1250,
        WINDOWS_1251,
        WINDOWS_1252,
        WINDOWS_1253,
        WINDOWS_1254,
        WINDOWS_1255,
        WINDOWS_1256,
        ISO_8859_2,
        SHIFT_JIS,
        GBK,
        BIG5,
        EUC_KR,
    ]
};

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Spelling {
    pub text: String,
    pub is_base64: bool,
}

pub fn spellings(secret: &str) -> BTreeSet<Spelling> {
    let (mut plain, mut bytes) = (Vec::new(), Vec::new());
    for piece in pieces(secret) {
        plain.push(piece.to_owned());
        bytes.push(piece.as_bytes().to_vec());
    }
    // A long secret is a key or a note, which pages pass on as it is.
    if plain.len() == 1 {
        let escaped = url_encoded(secret.as_bytes());
        plain.extend([secret.to_uppercase(), secret.to_lowercase()]);
        if secret.contains('&') {
            plain.push(escaped.clone());
        }
        if !secret.is_ascii() {
            plain.extend(CHARSETS.iter().map(|charset| url_encoded(&charset.encode(secret).0)));
            // What `btoa` makes of it.
            bytes.extend(secret.chars().map(|c| u8::try_from(c).ok()).collect::<Option<Vec<_>>>());
        }
        let json = serde_json::Value::from(secret).to_string();
        bytes.extend([escaped.into_bytes(), json.as_bytes()[1..json.len() - 1].to_vec()]);
    }
    let encoded = bytes.iter().flat_map(|bytes| in_base64(bytes));
    let plain = plain.into_iter().map(|text| Spelling { text, is_base64: false });
    plain.chain(encoded.map(|text| Spelling { text, is_base64: true })).collect()
}

/// No piece is short, and none ends inside what looks like an escape.
fn pieces(mut text: &str) -> Vec<&str> {
    let mut pieces = Vec::new();
    while text.len() > 2 * PIECE {
        let is_clean = |end: &usize| {
            let before = &text.as_bytes()[end - 10..*end];
            text.is_char_boundary(*end) && !before.iter().any(|byte| b"%&\\".contains(byte))
        };
        let end = (PIECE..PIECE + 64).find(is_clean).unwrap_or(text.floor_char_boundary(PIECE));
        let (piece, rest) = text.split_at(end);
        pieces.push(piece);
        text = rest;
    }
    pieces.push(text);
    pieces
}

/// As `encodeURIComponent` does it.
fn url_encoded(bytes: &[u8]) -> String {
    let mut text = String::new();
    for byte in bytes {
        if byte.is_ascii_alphanumeric() || b"-_.!~*'()".contains(byte) {
            text.push(char::from(*byte));
        } else {
            text.push_str(&format!("%{byte:02X}"));
        }
    }
    text
}

/// The characters that the bytes alone decide, at each of the three offsets that they may have.
fn in_base64(bytes: &[u8]) -> [String; 3] {
    [0, 1, 2].map(|offset: usize| {
        let encoded = BASE64_STANDARD_NO_PAD.encode([&[0; 2][..offset], bytes].concat());
        let decided = (offset * 8).div_ceil(6)..(offset + bytes.len()) * 8 / 6;
        encoded.get(decided).unwrap_or_default().to_owned()
    })
}

/// Calls `found` with each opening. With `regrouped`, also with those of the text in other groups.
pub fn openings(text: &str, regrouped: bool, found: &mut impl FnMut([u8; OPENING])) {
    let text = text.trim_start_matches(is_separator);
    let ways: Vec<_> = text.chars().take(OPENING).map(ways_to_write).collect();
    extend(&mut Vec::new(), &ways, found);
    let bare: Vec<char> = text.chars().filter(|c| !is_separator(*c)).take(OPENING).collect();
    let mut grouped = |sizes: [usize; 2], separator: &str| {
        let (first, rest) = bare.split_at(sizes[0].min(bare.len()));
        let groups = std::iter::once(first).chain(rest.chunks(sizes[1])).map(String::from_iter);
        let text = groups.collect::<Vec<_>>().join(separator);
        if let Some(opening) = text.as_bytes().first_chunk() {
            found(*opening);
        }
    };
    grouped([OPENING; 2], "");
    if regrouped {
        for sizes in [[1, 1], [2, 2], [3, 2], [3, 3], [4, 2], [4, 4], [5, 5], [6, 6]] {
            grouped(sizes, " ");
        }
        if bare.iter().all(char::is_ascii_digit) {
            for separator in ["%20", "\\n", " - ", "\u{a0}", "\\u00a0", "&nbsp;"] {
                grouped([4, 4], separator);
            }
        }
    }
}

fn extend(opening: &mut Vec<u8>, rest: &[Vec<String>], found: &mut impl FnMut([u8; OPENING])) {
    if let Some(whole) = opening.first_chunk() {
        return found(*whole);
    }
    let Some((ways, rest)) = rest.split_first() else { return };
    let length = opening.len();
    for way in ways {
        opening.extend(way.as_bytes());
        extend(opening, rest, found);
        opening.truncate(length);
    }
}

/// Encoders disagree on which characters to escape, so the choice is made for each one. The quick
/// test takes a space, a plus and a dash for the same.
fn ways_to_write(c: char) -> Vec<String> {
    let mut ways = vec![c.to_string()];
    if c.is_ascii_alphanumeric() {
        return ways;
    }
    let code = u32::from(c);
    let percent: String = ways[0].bytes().map(|byte| format!("%{byte:02x}")).collect();
    ways.extend([percent.replace('%', "%25"), percent]);
    if matches!(c, ' ' | '-' | '_' | '.') {
        return ways;
    }
    ways.extend([format!("&#{code};"), format!("&#x{code:x};")]);
    ways.extend(ENTITIES.iter().filter(|named| named.0 == c).map(|(_, name)| format!("&{name};")));
    let units: String =
        c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")).collect();
    ways.extend([units.replace('\\', r"\\"), units]);
    let more: &[&str] = match c {
        '"' => &[r#"\""#, r#"\\\""#, r#"\\\\\\\""#, "%5c%22"],
        '\\' => &[r"\\", r"\\\\", r"\\\\\\\\", "%5c%5c"],
        '\'' => &[r"\'", r"\\'", "&#039;"],
        '/' => &[r"\/", r"\\/", "_"],
        '\n' => &[r"\n", r"\\n", r"\r\n", "\r\n", "%0d%0a", " "],
        '\t' => &[r"\t", r"\\t"],
        _ => &[],
    };
    ways.extend(more.iter().map(|way| way.to_string()));
    ways
}
