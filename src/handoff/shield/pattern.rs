//! One expression that finds secrets however each character is escaped.
//!
//! Encoders disagree on which characters to escape, so the choice is made for each character.

use std::collections::BTreeSet;

use encoding_rs::Encoding;
use regex::bytes::{Regex, RegexBuilder};

/// Digits that may be a card number, which pages regroup as it is typed.
const GROUPED_DIGITS: usize = 7;

/// A form is sent in its page's character set, which is windows-1252 for one that names none.
const CHARSETS: [&Encoding; 13] = {
    use encoding_rs::*;
    [
        UTF_8,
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

/// `None` for no secrets. The longest wins where one begins like another.
pub fn any_of<'a>(secrets: impl IntoIterator<Item = &'a str>) -> Option<Regex> {
    let mut secrets: Vec<&str> = secrets.into_iter().collect();
    secrets.sort_unstable_by_key(|secret| (std::cmp::Reverse(secret.len()), *secret));
    secrets.dedup();
    let pattern = secrets.iter().map(|secret| spellings(secret)).collect::<Vec<_>>().join("|");
    (!secrets.is_empty()).then(|| {
        let built = RegexBuilder::new(&pattern).size_limit(usize::MAX).build();
        built.expect("escaped text is a valid pattern")
    })
}

fn spellings(secret: &str) -> String {
    let digits: Vec<String> =
        secret.matches(|c: char| c.is_ascii_digit()).map(Into::into).collect();
    let is_number = secret.chars().all(|c| c.is_ascii_digit() || c == ' ' || c == '-');
    let is_grouped =
        digits.len() >= GROUPED_DIGITS || (digits.len() > 3 && digits.len() < secret.len());
    match is_number && is_grouped {
        true => digits.join(r"(?:[ +\-]|%20)?"),
        false => secret.chars().map(character).collect(),
    }
}

fn character(c: char) -> String {
    if c.is_ascii_alphanumeric() {
        return c.into();
    }
    let code = u32::from(c);
    let percent: BTreeSet<_> = CHARSETS.iter().map(|charset| url_encoded(c, charset)).collect();
    let percent = Vec::from_iter(percent).join("|");
    let json: String =
        c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!(r"\\+u{unit:04x}")).collect();
    let named = match c {
        '&' => "|&amp;",
        '<' => "|&lt;",
        '>' => "|&gt;",
        '"' => "|&quot;",
        '\'' => "|&apos;",
        '\u{a0}' => "|&nbsp;",
        ' ' => r"|\+",
        '\t' => r"|\\+t",
        _ => "",
    };
    // JSON inside JSON doubles each backslash.
    let plain = match c {
        '"' | '/' | '\'' => format!(r"\\*{c}"),
        '\\' => r"\\+".into(),
        _ => regex::escape(&c.to_string()),
    };
    format!("(?:(?i-u:{percent}|{json}|&#0*{code};|&#x0*{code:x};{named})|{plain})")
}

/// Once or twice. A character that the set lacks is sent as an HTML reference.
fn url_encoded(c: char, charset: &'static Encoding) -> String {
    let escape = |byte: &u8| match byte.is_ascii_alphanumeric() || (*byte == b'_' && c != '_') {
        true => char::from(*byte).to_string(),
        false => format!("%(?:25)?{byte:02x}"),
    };
    charset.encode(c.encode_utf8(&mut [0; 4])).0.iter().map(escape).collect()
}
