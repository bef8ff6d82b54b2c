//! Knows a secret by its own shape, whatever the field that it is typed into is called.
//!
//! Only shapes that ordinary text hardly ever has are here: most have a check digit.

use std::sync::LazyLock;

use regex::Regex;

use crate::handoff::field::FieldKind;

struct Shape {
    kind: FieldKind,
    pattern: &'static str,
    /// Is given the match without its separators, in capitals.
    check: fn(&str) -> bool,
    /// It is digits alone, so an order or tracking number has it now and then.
    by_chance: bool,
}

const fn shape(kind: FieldKind, pattern: &'static str, check: fn(&str) -> bool) -> Shape {
    Shape { kind, pattern, check, by_chance: false }
}

const fn number(kind: FieldKind, pattern: &'static str, check: fn(&str) -> bool) -> Shape {
    Shape { kind, pattern, check, by_chance: true }
}

/// `<` and `>` are the edges of a word, and `~` a separator that may be missing.
const SHAPES: [Shape; 16] = {
    use FieldKind::{CardNumber, Identity, Key};
    [
        shape(Key, r"(?s)-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----.*", |_| true),
        shape(Key, r"<eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*", |_| true),
        shape(
            Key,
            r"<(sk-|[sr]k_(live|test)_|gh[pousr]_|github_pat_|glpat-|xox[abprs]-|hf_|npm_|pypi-|whsec_|AIza|xprv|AGE-SECRET-KEY-)[\w-]{16,}",
            |key| key.contains(|c: char| c.is_ascii_digit()),
        ),
        shape(Key, r"<A[KS]IA[A-Z0-9]{16}>|otpauth://\S+", |_| true),
        // A Chinese resident's id. Its first digits can be a card's.
        number(Identity, r"<[1-8]\d{5}(19|20)\d\d[01]\d[0-3]\d{4}[\dXx]>", is_chinese_id),
        number(
            CardNumber,
            r"<[2-6]\d{3}~\d{4}~\d{4}~\d{4}(\d{3})?>|<3\d{3}~\d{6}~\d{4,5}>",
            is_card,
        ),
        shape(Identity, r"(?i)<[A-Z]{2}\d\d( ?[A-Z0-9]{4}){2,7}( ?[A-Z0-9]{1,3})?>", is_iban),
        // The United States, South Korea, Brazil and India, as each is printed.
        number(Identity, r"<[0-8]\d\d-\d\d-\d{4}>", |_| true),
        number(Identity, r"<\d\d[01]\d[0-3]\d-[1-4]\d{6}>", |_| true),
        shape(Identity, r"<\d{3}\.\d{3}\.\d{3}-\d\d>", is_cpf),
        number(Identity, r"^[2-9]\d{3} \d{4} \d{4}$", is_aadhaar),
        // Spain, France, Italy and the United Kingdom.
        number(Identity, r"(?i)<[XYZ\d]\d{7}-?[A-Z]>", is_dni),
        number(Identity, r"<[12] ?\d\d ?[01]\d ?\d\d ?\d{3} ?\d{3} ?\d\d>", is_nir),
        shape(Identity, r"(?i)<[A-Z]{6}\d\d[A-EHLMPRST][0-7]\d[A-Z]\d{3}[A-Z]>", |_| true),
        number(Identity, r"<[A-CEGHJ-PR-TW-Z]{2} ?\d\d ?\d\d ?\d\d ?[A-D]>", |_| true),
        // A wallet's recovery phrase is 12 to 24 short words, with none of those that join a sentence.
        shape(Key, r"^\s*([a-z]{3,8}\s+){11,23}[a-z]{3,8}\s*$", |_| true),
    ]
};

/// Words that are common in sentences, and in no list of words for recovery phrases.
const JOINING_WORDS: [&str; 36] = [
    "the", "and", "for", "with", "are", "was", "were", "not", "but", "your", "our", "his", "her",
    "has", "had", "would", "could", "should", "thanks", "der", "die", "das", "und", "ist", "nicht",
    "les", "des", "une", "pour", "que", "los", "por", "una", "che", "het", "yang",
];

static PATTERNS: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    let compile = |shape: &Shape| {
        let pattern = shape.pattern.replace(['<', '>'], r"(?-u:\b)").replace('~', "[ -]?");
        let pattern = pattern.replace(r"\d", "[0-9]").replace(r"\w", "0-9A-Za-z_");
        Regex::new(&pattern).expect("a valid pattern")
    };
    SHAPES.iter().map(compile).collect()
});

/// The first secret in `text`, and its kind. With `reference`, the field asks for a public number.
pub fn secret_in(text: &str, reference: bool) -> Option<(FieldKind, &str)> {
    for (shape, pattern) in SHAPES.iter().zip(PATTERNS.iter()) {
        if reference && shape.by_chance {
            continue;
        }
        for found in pattern.find_iter(text).map(|found| found.as_str()) {
            let bare = found.replace([' ', '-', '.'], "").to_ascii_uppercase();
            if (shape.check)(&bare) && !is_sentence(found) {
                return Some((shape.kind, found));
            }
        }
    }
    None
}

fn is_sentence(text: &str) -> bool {
    !text.starts_with('-') && text.split_whitespace().any(|word| JOINING_WORDS.contains(&word))
}

fn digits(text: &str) -> impl DoubleEndedIterator<Item = u32> {
    text.chars().filter_map(|c| c.to_digit(10))
}

/// Of the number that `text` spells, where A is 10 and Z is 35.
fn remainder(text: &str, divisor: u32) -> u32 {
    let step = |rest, value| (rest * if value < 10 { 10 } else { 100 } + value) % divisor;
    text.chars().filter_map(|c| c.to_digit(36)).fold(0, step)
}

fn is_card(number: &str) -> bool {
    let luhn = |(place, digit): (usize, u32)| match place % 2 {
        0 => digit,
        _ => digit * 2 % 10 + digit / 5,
    };
    digits(number).rev().enumerate().map(luhn).sum::<u32>() % 10 == 0
}

fn is_iban(iban: &str) -> bool {
    let Some((head, account)) = iban.split_at_checked(4) else { return false };
    iban.len() >= 15
        && digits(account).count() >= 8
        && remainder(&format!("{account}{head}"), 97) == 1
}

fn is_chinese_id(id: &str) -> bool {
    id.chars().fold(0, |sum, c| (sum * 2 + c.to_digit(10).unwrap_or(10)) % 11) == 1
}

fn is_cpf(cpf: &str) -> bool {
    let weighted =
        |length: u32| digits(cpf).zip((2..=length + 1).rev()).map(|(d, w)| d * w).sum::<u32>();
    [9, 10].into_iter().all(|at| digits(cpf).nth(at as usize) == Some(weighted(at) * 10 % 11 % 10))
}

/// Verhoeff's check, which multiplies the symmetries of a pentagon.
fn is_aadhaar(number: &str) -> bool {
    const SHUFFLE: [u32; 10] = [1, 5, 7, 6, 2, 8, 3, 0, 9, 4];
    let product = |a: u32, b: u32| {
        let turn = if a < 5 { (a + b) % 5 } else { (a + 10 - b) % 5 };
        turn + 5 * u32::from((a < 5) != (b < 5))
    };
    let shuffled = |(place, digit)| (0..place).fold(digit, |digit, _| SHUFFLE[digit as usize]);
    digits(number).rev().enumerate().map(shuffled).fold(0, product) == 0
}

fn is_dni(id: &str) -> bool {
    let Some((number, letter)) = id.split_at_checked(8) else { return false };
    let number = number.replace('X', "0").replace('Y', "1").replace('Z', "2");
    "TRWAGMYFPDXBNJZSQVHLCKE".find(letter) == Some(remainder(&number, 23) as usize)
}

fn is_nir(nir: &str) -> bool {
    let Some((number, key)) = nir.split_at_checked(13) else { return false };
    key.parse() == Ok(97 - remainder(number, 97))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The numbers are the samples that their issuers and standards publish, or made up.
    #[test]
    fn secrets_are_known_by_their_shape() {
        use FieldKind::{CardNumber, Identity, Key};
        let phrase = "legal winner thank year wave sausage worth useful legal winner thank yellow";
        for (kind, secret) in [
            (CardNumber, "4242424242424242"),
            (CardNumber, "5555 5555 5555 4444"),
            (CardNumber, "3782-822463-10005"),
            (Identity, "DE89 3704 0044 0532 0130 00"),
            (Identity, "gb82west12345698765432"),
            (Identity, "078-05-1120"),
            (Identity, "11010519491231002X"),
            (Identity, "529.982.247-25"),
            (Identity, "9999 4105 7058"),
            (Identity, "12345678Z"),
            (Identity, "X1234567L"),
            (Identity, "2 69 05 49 588 157 80"),
            (Identity, "RSSMRA85T10A562S"),
            (Identity, "AB 12 34 56 C"),
            (Identity, "900101-1234568"),
            (Key, "sk-made-up-0123456789abcdef"),
            (Key, "AKIAIOSFODNN7EXAMPLE"),
            (Key, "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.c2ln"),
            (Key, "-----BEGIN OPENSSH PRIVATE KEY-----\nb3Bl\n"),
            (Key, phrase),
        ] {
            assert_eq!(secret_in(secret, false), Some((kind, secret)));
        }
    }

    #[test]
    fn a_secret_is_found_within_a_message() {
        for message in ["Use 4242 4242 4242 4242, please", "卡号4242 4242 4242 4242。"] {
            assert_eq!(secret_in(message, false).unwrap().1, "4242 4242 4242 4242");
        }
    }

    #[test]
    fn ordinary_values_have_no_such_shape() {
        for text in [
            "4242424242424241",
            "42424242424242424242",
            "DE88 3704 0044 0532 0130 00",
            "529.982.247-26",
            "9999 4105 7059",
            "12345678A",
            "+1 415-555-0132",
            "2027-01-02",
            "250000",
            "1Z999AA10123456784",
            "sk-learn-is-not-a-secret-at-all",
            "please leave the parcel with our kind neighbor next door thank you",
            "ann@example.com",
        ] {
            assert_eq!(secret_in(text, false), None, "{text}");
        }
        assert_eq!(secret_in("4242424242424242", true), None);
    }
}
