//! Reads text as what it stands for, however each character is escaped.
//!
//! Secrets and traffic are folded alike: escapes are undone, capitals are lowered and separators are
//! dropped. Two spellings of one secret then compare equal.

/// Separators in a row that a secret may span, as in an indented line.
const LONGEST_GAP: usize = 64;

/// What folding leaves out: where the separators and the capitals were.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Shape {
    /// A hash of their places, which is 0 if there are none.
    pub gaps: u64,
    pub capitals: u64,
    pub has_lower_case: bool,
}

pub fn fold(text: &[u8]) -> (String, Shape) {
    let (mut folded, mut shape) = (String::new(), Shape::default());
    let mark =
        |hash: u64, place: usize| hash.wrapping_mul(1_000_003).wrapping_add(place as u64 + 1);
    let (mut at, mut in_gap) = (0, false);
    while at < text.len() {
        let (c, end) = read(text, at);
        at = end;
        if is_separator(c) {
            // Each layer of JSON adds backslashes, so they make no gap.
            in_gap |= c != '\\' && !folded.is_empty();
            continue;
        }
        if std::mem::take(&mut in_gap) {
            shape.gaps = mark(shape.gaps, folded.len());
        }
        if lower(c) != c {
            shape.capitals = mark(shape.capitals, folded.len());
        }
        shape.has_lower_case |= c.is_lowercase();
        folded.push(lower(c));
    }
    (folded, shape)
}

/// The next folded character from `at`, and where its spelling ends.
#[inline]
pub fn next(text: &[u8], mut at: usize) -> Option<(char, usize)> {
    for _ in 0..=LONGEST_GAP {
        let byte = *text.get(at)?;
        if byte.is_ascii_alphanumeric() {
            return Some((char::from(byte | 0x20), at + 1));
        }
        let (c, end) = match text[at..] {
            [b' ', ..] => (' ', at + 1),
            // Chromium writes all that is not ASCII this way.
            [b'\\', b'u', a, b, c, d, ..] if let Some(c) = wide_char([a, b, c, d]) => (c, at + 6),
            _ => read(text, at),
        };
        if !is_separator(c) {
            return Some((lower(c), end));
        }
        at = end;
    }
    None
}

/// What pages put between the groups of a value, and encoders in place of a space.
#[inline]
pub fn is_separator(c: char) -> bool {
    c.is_whitespace()
        || matches!(c, '-' | '+' | '.' | ',' | '_' | '/' | '\\' | '\u{200b}'..='\u{2015}')
}

#[inline]
fn lower(c: char) -> char {
    match c {
        '\0'..='\x7f' => c.to_ascii_lowercase(),
        // Looking these up would find nothing, slowly: Cyrillic small letters, and scripts with no capitals.
        '\u{430}'..='\u{45f}' | '\u{590}'..='\u{109f}' | '\u{2e80}'..='\u{a63f}' => c,
        _ => c.to_lowercase().next().unwrap_or(c),
    }
}

/// The character at `at`, with escapes undone for as long as they give another escape.
#[inline]
pub fn read(text: &[u8], at: usize) -> (char, usize) {
    let (mut c, mut end) = match text[at] {
        byte @ ..0x80 => (char::from(byte), at + 1),
        lead => utf8(lead, at + 1, |at| Some((*text.get(at)?, at + 1))),
    };
    loop {
        let unescaped = match c {
            '\\' => after_backslash(text, end),
            '%' => after_percent(text, end),
            '&' => after_ampersand(text, end),
            _ => None,
        };
        match unescaped {
            Some(found) => (c, end) = found,
            None => return (c, end),
        }
    }
}

/// A byte that begins no valid character stands for itself, as in the older character sets.
fn utf8(lead: u8, start: usize, byte_at: impl Fn(usize) -> Option<(u8, usize)>) -> (char, usize) {
    let whole = || {
        let length = lead.leading_ones();
        if !(2..=4).contains(&length) {
            return None;
        }
        let (mut code, mut end) = (u32::from(lead & (0x7f >> length)), start);
        for _ in 1..length {
            let (byte, next) = byte_at(end).filter(|(byte, _)| byte & 0xc0 == 0x80)?;
            (code, end) = (code << 6 | u32::from(byte & 0x3f), next);
        }
        Some((char::from_u32(code)?, end))
    };
    whole().unwrap_or((char::from(lead), start))
}

/// The character that these hex digits name, if it is whole and can begin no other escape.
#[inline]
fn wide_char(digits: [u8; 4]) -> Option<char> {
    const VALUES: [u8; 256] = {
        let (mut values, mut digit) = ([0xff; 256], 0);
        while digit < 16 {
            values[b"0123456789abcdef"[digit] as usize] = digit as u8;
            digit += 1;
        }
        values
    };
    let [a, b, c, d] = digits.map(|digit| u32::from(VALUES[usize::from(digit)]));
    let code = a << 12 | b << 8 | c << 4 | d;
    char::from_u32(code).filter(|_| (a | b | c | d) < 16 && code >= 0x80)
}

fn hex(digits: &[u8]) -> Option<u32> {
    digits.iter().try_fold(0, |sum, digit| Some(sum << 4 | char::from(*digit).to_digit(16)?))
}

fn after_backslash(text: &[u8], at: usize) -> Option<(char, usize)> {
    match text.get(at)? {
        b'n' | b'r' | b't' => Some(('\n', at + 1)),
        b'u' => {
            let unit = hex(text.get(at + 1..at + 5)?)?;
            if let Some(c) = char::from_u32(unit) {
                return Some((c, at + 5));
            }
            let second =
                at + 5 + text[at + 5..].iter().take(8).take_while(|b| **b == b'\\').count();
            let low = hex(text.get(second..second + 5)?.strip_prefix(b"u")?)?;
            Some((char::decode_utf16([unit as u16, low as u16]).next()?.ok()?, second + 5))
        }
        _ => None,
    }
}

fn after_percent(text: &[u8], at: usize) -> Option<(char, usize)> {
    let byte = |at: usize| hex(text.get(at..at + 2)?).map(|byte| (byte as u8, at + 2));
    let continuation = |at: usize| {
        let (first, end) = text.get(at).filter(|mark| **mark == b'%').and(byte(at + 1))?;
        if first == b'%' { byte(end) } else { Some((first, end)) }
    };
    let (lead, end) = byte(at)?;
    Some(utf8(lead, end, continuation))
}

pub const ENTITIES: [(char, &str); 6] =
    [('&', "amp"), ('<', "lt"), ('>', "gt"), ('"', "quot"), ('\'', "apos"), ('\u{a0}', "nbsp")];

fn after_ampersand(text: &[u8], at: usize) -> Option<(char, usize)> {
    let length = text[at..].iter().take(10).position(|byte| *byte == b';')?;
    let c = match &text[at..at + length] {
        [b'#', b'x' | b'X', digits @ ..] => char::from_u32(hex(digits)?)?,
        [b'#', digits @ ..] => char::from_u32(str::from_utf8(digits).ok()?.parse().ok()?)?,
        name => ENTITIES.iter().find(|(_, known)| known.as_bytes() == name)?.0,
    };
    Some((c, at + length + 1))
}

/// Whether a word or a number ends between two characters. Scripts without spaces have no words.
#[inline]
pub fn is_boundary(before: char, after: char) -> bool {
    let is_letter = |c: char| c < '\u{e00}' && c.is_alphabetic();
    !(is_letter(before) && is_letter(after) || before.is_ascii_digit() && after.is_ascii_digit())
}
