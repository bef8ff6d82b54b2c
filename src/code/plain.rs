//! A message as a person would see it: without an email's encodings and markup, and with the
//! digits, spaces and dashes of every script as ASCII.

use std::{borrow::Cow, sync::LazyLock};

use mail_parser::{Message, MessageParser, PartType, decoders::html::html_to_text};
use regex::{Captures, Regex};

/// The zero of each script that messages are written in. The other nine digits follow it.
const ZEROS: [u32; 20] = [
    0x660, 0x6f0, 0x7c0, 0x966, 0x9e6, 0xa66, 0xae6, 0xb66, 0xbe6, 0xc66, 0xce6, 0xd66, 0xde6,
    0xe50, 0xed0, 0xf20, 0x1040, 0x17e0, 0x1810, 0xff10,
];

pub fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a valid pattern")
}

/// Headers, of which one is an email's own, and then an empty line.
static EMAIL: LazyLock<Regex> = LazyLock::new(|| {
    let header = r"(?:[!-9;-~]+:|[ \t]).*\n";
    let own = r"(?:subject|mime-version|content-type|message-id):.*\n";
    pattern(&format!(r"(?i)^(?:From .*\n)?(?:{header})*{own}(?:{header})*\r?\n"))
});
static QUOTED_PRINTABLE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"=3D["']|=[C-E][0-9A-F]=[89AB][0-9A-F]|[^=\s]=\r?\n"#));
static HTML: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i)</(?:html|body|p|div|td|span|b|strong|h[1-6]|a|font|code)>|<br ?/?>")
});
static LAYOUT_TAG: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i)</?(br|p|div|tr|td|th|li|h[1-6]|table|pre|center)(?:[\s/][^<>]*)?>")
});

pub fn text_of(message: &str) -> String {
    let message = message.trim_start();
    let with_header;
    let email = if EMAIL.is_match(message) {
        MessageParser::default().parse(message)
    } else if QUOTED_PRINTABLE.is_match(message) {
        // An email's body, pasted without its headers.
        with_header = format!("Content-Transfer-Encoding: quoted-printable\n\n{message}");
        MessageParser::default().parse(&with_header)
    } else {
        None
    };
    let text = email.as_ref().map_or_else(|| without_markup(message), |one| read(one).into());
    let mut folded = String::with_capacity(text.len());
    for c in text.chars() {
        fold(c, &mut folded);
    }
    folded.trim().into()
}

/// The subject and the body. Other headers and attachments are full of numbers.
fn read(email: &Message) -> String {
    let bodies = email.text_bodies().filter_map(|part| match &part.body {
        PartType::Text(text) | PartType::Html(text) => Some(without_markup(text)),
        _ => None,
    });
    let subject = email.subject().map(|subject| format!("{subject}.").into());
    subject.into_iter().chain(bodies).collect::<Vec<_>>().join("\n")
}

fn without_markup(text: &str) -> Cow<'_, str> {
    if !HTML.is_match(text) {
        return text.into();
    }
    // The library breaks lines only at `<br>` and `</p>`, so the numbers of two cells would join.
    let spaced = LAYOUT_TAG.replace_all(text, |tag: &Captures| {
        if ["td", "th"].contains(&&*tag[1].to_lowercase()) { "&#32;" } else { "<br>" }
    });
    html_to_text(&spaced).into()
}

/// Adds a character's plain form. Runs of spaces and of line breaks become one.
fn fold(c: char, text: &mut String) {
    let number = u32::from(c);
    let digit = ZEROS.iter().find_map(|zero| char::from_digit(number.checked_sub(*zero)?, 10));
    match c {
        _ if digit.is_some() => text.extend(digit),
        '\n' | '\r' | '\u{2028}' | '。' | '।' => {
            text.truncate(text.trim_end().len());
            text.push_str(if c == '。' || c == '।' { ".\n" } else { "\n" });
        }
        _ if c.is_whitespace() || c.is_control() => {
            if !text.ends_with([' ', '\n']) {
                text.push(' ');
            }
        }
        // Invisible: soft hyphens, joiners, marks of direction, and what makes a digit a keycap.
        '\u{ad}' | '\u{34f}' | '\u{61c}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' => {}
        '\u{2060}'..='\u{2069}' | '\u{20e3}' | '\u{fe0f}' | '\u{feff}' => {}
        '\u{2010}'..='\u{2013}' | '\u{2212}' => text.push('-'),
        // These hold their own space, and never join two numbers.
        '，' | '、' => text.push_str(", "),
        '：' => text.push_str(": "),
        '\u{ff01}'..='\u{ff5e}' => text.extend(char::from_u32(number - 0xfee0)),
        // Bold and other mathematical digits.
        '\u{1d7ce}'..='\u{1d7ff}' => text.extend(char::from_digit((number - 0x1d7ce) % 10, 10)),
        'İ' => text.push('I'),
        _ => text.push(c),
    }
}
