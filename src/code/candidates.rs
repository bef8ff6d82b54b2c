//! What has the shape of a code: not an amount, a date, a phone number or part of an address.

use std::{ops::Range, sync::LazyLock};

use regex::{Captures, Regex};

use super::{Wanted, plain::pattern, words::is_spaced_letter};

/// Stands for each byte of what is known to be something else.
pub const BLANK: char = '\0';
const SHORTEST: usize = 4;
const LONGEST: usize = 10;

/// Applied in this order. `~` is an ASCII word's edge.
static OTHER_THINGS: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    let names = "usd|eur|gbp|inr|rs|rp|aed|sar|rub|uah|kzt|pln|czk|huf|ron|chf|sek|nok|dkk|kr|tl\
        |brl|mxn|ars|clp|cad|aud|jpy|cny|rmb|krw|thb|vnd|idr|myr|rm|php|ngn|kes|ksh|zar|egp|pkr|bdt";
    let words = "руб|грн|тенге|zł|kč|đ|元|円|원|บาท|ریال|ريال|تومان|درهم|جنيه|रुपये|টাকা|年|년|%";
    let amount = "[0-9]+(?:[.,][0-9]+| [0-9]{3}~)*";
    [
        r"(?:https?://|www\.)[[:graph:]]+".into(),
        r"[a-z0-9-]\.[a-z]{2,6}/[[:graph:]]+".into(),
        r"[a-z0-9._+-]+@[a-z0-9-]+(?:\.[a-z0-9-]+)+".into(),
        r"~[0-9]{1,3} ?(?:分|秒|小时|분|min|мин)|~[0-9]{1,4} ?(?:seconds|secs)~".into(),
        format!(r"(?:\p{{Sc}}|~(?:{names}|rs\.|rp\.|kr\.)) ?{amount}"),
        format!(r"{amount} ?(?:\p{{Sc}}|{words}|(?:{names}|euros?|dollars|rupees|reais|pesos)~)"),
        r"[0-9]+(?:[.,:/][0-9]+)+".into(),
        r"(?:\+[0-9]{1,3} ?(?:\([0-9]+\))?|\([0-9]{2,4}\))(?:[ -]?[0-9]){7,12}".into(),
        r"(?:©|\(c\)) ?[0-9]{4}(?:-[0-9]{4})?".into(),
    ]
    .map(|text: String| pattern(&format!("(?i){}", text.replace('~', r"(?-u:\b)"))))
    .into()
});

static WORD: LazyLock<Regex> = LazyLock::new(|| pattern("[A-Za-z0-9]+(?:-[A-Za-z0-9]+)*"));
/// A sender's mark or a label before the digits, such as `G-` or `OTP`, or a name after them.
static AFFIXED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        "^(?:(?:[A-Z]{1,2}-|[A-Za-z-]*(?i:code|kod|otp|pin|is)-?)([0-9]{4,8})\
         |[A-Za-z]+-([0-9]{6,8})|([0-9]{6,8})-[A-Za-z]+)$",
    )
});

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Alphabet {
    Digits,
    Mixed,
    /// Capitals alone, in the field's length, in groups or without a vowel.
    Letters,
    /// Any other capitals.
    Word,
}

pub struct Candidate {
    /// With its prefix, if it has one.
    pub place: Range<usize>,
    pub written: String,
    pub alphabet: Alphabet,
}

impl Candidate {
    /// Without spaces and hyphens.
    pub fn len(&self) -> usize {
        length(&self.written)
    }

    pub fn could_be_a_year(&self) -> bool {
        self.written.len() == 4 && self.written.parse().is_ok_and(|n| (1900..2100).contains(&n))
    }
}

/// The text with all that is known to be something else made [`BLANK`].
pub fn blank_other_things(text: &str) -> String {
    let blank = |found: &Captures| BLANK.to_string().repeat(found[0].len());
    OTHER_THINGS.iter().fold(text.into(), |text, thing| thing.replace_all(&text, blank).into())
}

/// In their order in the text.
pub fn candidates(text: &str, wanted: Wanted) -> Vec<Candidate> {
    let mut runs: Vec<Vec<Range<usize>>> = Vec::new();
    for word in WORD.find_iter(text).map(|word| word.range()) {
        let goes_on = |last: &Range<usize>| {
            let (one, other) = (&text[last.clone()], &text[word.clone()]);
            let are_groups =
                one.len() == other.len() && is_mixed_group(one) && is_mixed_group(other);
            &text[last.end..word.start] == " "
                && (are_groups || (is_number(one) && is_number(other)))
        };
        match runs.last_mut() {
            Some(run) if run.last().is_some_and(goes_on) => run.push(word),
            _ => runs.push(vec![word]),
        }
    }
    let places = runs.into_iter().flat_map(|run| places(text, run, wanted));
    places.filter_map(|place| candidate(text, place, wanted)).collect()
}

/// Words with spaces between them are one code in groups, or else each stands for itself.
fn places(text: &str, run: Vec<Range<usize>>, wanted: Wanted) -> Vec<Range<usize>> {
    let [first, .., last] = &run[..] else { return run };
    let whole = first.start..last.end;
    if is_grouped_number(&text[whole.clone()], wanted) || is_mixed_group(&text[first.clone()]) {
        return vec![whole];
    }
    // The groups of a phone or card number are short, and there are several.
    let is_alone = run.iter().filter(|word| word.len() > 2).count() == 1 && run.len() == 2;
    run.into_iter().filter(|word| is_alone || word.len() > 5).collect()
}

fn candidate(text: &str, place: Range<usize>, wanted: Wanted) -> Option<Candidate> {
    let (before, word, after) = (&text[..place.start], &text[place.clone()], &text[place.end..]);
    // The rest of a masked number, or a piece of an app's hash or of a name.
    let is_masked = before.strip_suffix(['-', ' ']).unwrap_or(before).ends_with("**")
        || before.ends_with(['*', '•', '…']);
    if (is_masked && !after.starts_with('*') && word.len() == SHORTEST)
        || before.ends_with(['+', '/'])
        || before.ends_with('_') != after.starts_with('_')
    {
        return None;
    }
    let fills_field = !wanted.digits_only && wanted.length == Some(length(word));
    let digits = AFFIXED.captures(word).and_then(|parts| parts.iter().skip(1).flatten().next());
    let (place, word) = match digits {
        Some(digits) if !fills_field => {
            // A label such as `OTP-` is left outside, to be read as one.
            let start = place.start + if digits.start() > 3 { digits.start() } else { 0 };
            (start..place.end, digits.as_str())
        }
        _ => (place, word),
    };
    let is_in_a_word = before.ends_with(is_spaced_letter) || after.starts_with(is_spaced_letter);
    let alphabet = if is_number(word) {
        let is_plain = !word.contains([' ', '-']);
        (is_plain || is_grouped_number(word, wanted)).then_some(Alphabet::Digits)?
    } else if is_in_a_word {
        return None;
    } else {
        lettered(word, fills_field)?
    };
    if alphabet == Alphabet::Word && !(before.ends_with(": ") && word.len() > 5) {
        return None;
    }
    let is_sized =
        (SHORTEST..=LONGEST).contains(&length(word)) || wanted.length == Some(length(word));
    is_sized.then(|| Candidate { place, written: word.into(), alphabet })
}

fn lettered(word: &str, fills_field: bool) -> Option<Alphabet> {
    let is_grouped = word.contains('-');
    if !has_even_groups(word) && !fills_field {
        return None;
    }
    if word.contains(|c: char| c.is_ascii_digit()) {
        // Such as Office365.
        let is_name = word.contains(|c: char| c.is_ascii_uppercase())
            && word.split(|c: char| !c.is_ascii_lowercase()).any(|run| run.len() > 4);
        return (!is_name || fills_field).then_some(Alphabet::Mixed);
    }
    let is_no_word = word.len() > SHORTEST && !word.contains(['A', 'E', 'I', 'O', 'U']);
    let is_capitals = !word.contains(|c: char| c.is_ascii_lowercase());
    let is_odd = fills_field || is_grouped || is_no_word;
    is_capitals.then_some(if is_odd { Alphabet::Letters } else { Alphabet::Word })
}

fn is_grouped_number(text: &str, wanted: Wanted) -> bool {
    let is_short = text.split([' ', '-']).all(|group| group.len() <= 4);
    let is_usual = has_even_groups(text) && (SHORTEST..=8).contains(&length(text));
    is_short && (is_usual || wanted.length == Some(length(text)))
}

/// Such as each half of `A1B 2C3`.
fn is_mixed_group(word: &str) -> bool {
    let is_capitals = word.bytes().all(|byte| byte.is_ascii_digit() || byte.is_ascii_uppercase());
    is_capitals
        && word.len() <= 4
        && !is_number(word)
        && word.contains(|c: char| c.is_ascii_digit())
}

fn has_even_groups(text: &str) -> bool {
    let mut sizes = text.split([' ', '-']).map(str::len);
    let first = sizes.next();
    sizes.all(|size| Some(size) == first)
}

fn is_number(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit() || b" -".contains(&byte))
}

fn length(text: &str) -> usize {
    text.bytes().filter(u8::is_ascii_alphanumeric).count()
}
