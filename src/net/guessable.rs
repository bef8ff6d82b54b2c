//! Judges whether a token could be guessed, by adding up how surprising each character is.
//!
//! It errs on the side of a token that a program made. No judge can tell a well-known random text,
//! such as the hash of a word, from a secret one.

/// At 10,000 guesses a second, this many bits last for centuries.
const LEAST_BITS: f64 = 48.0;
const LEAST_LENGTH: usize = 16;
/// Only the start is judged, which bounds the search for repeats.
const JUDGED_LENGTH: usize = 256;
/// What a whole one of [`FAMILIAR`], or a year, is worth.
const FAMILIAR_BITS: f64 = 6.0;
/// What people write into tokens, or copy from examples. Of two that begin alike, the first wins.
const FAMILIAR: &str = "handback operator password passw0rd passphrase secret token agent admin \
    changeme change replace please example insecure default production staging development test \
    super secure letmein welcome browser dashboard random string long your here deadbeef cafebabe \
    correct horse battery staple quick brown jumps over lazy lorem ipsum 3141592653589793 \
    123e4567-e89b-12d3-a456-426614174000 550e8400-e29b-41d4-a716-446655440000";
/// Pairs of letters that words have, beside a vowel next to a consonant.
const PAIRS: &str = "th ch sh ph wh ck ng nd nt nc ns st sp sc ct pt rt rd rk rn rs rm mp ld lt ts \
    tr pr cr br gr dr fr pl cl bl fl ll ss tt ee oo ea ou io ai ie oa";
const KEYBOARD: [&str; 5] = ["1234567890", "qwertyuiop", "asdfghjkl;", "zxcvbnm,./", "!@#$%^&*()"];

pub fn is_guessable(token: &str) -> bool {
    token.len() < LEAST_LENGTH || bits(token.as_bytes()) < LEAST_BITS
}

fn bits(token: &[u8]) -> f64 {
    let token = &token[..token.len().min(JUDGED_LENGTH)];
    let lower = token.to_ascii_lowercase();
    let is_hex = token.iter().all(|byte| byte.is_ascii_hexdigit() || *byte == b'-');
    let is_number = token.iter().all(u8::is_ascii_digit);
    let (mut at, mut bits) = (0, 0.0);
    while at < token.len() {
        if let Some(length) = familiar_length(&lower[at..]) {
            let is_repeat = lower[..at].windows(length).any(|old| *old == lower[at..at + length]);
            bits += if is_repeat { 1.0 } else { FAMILIAR_BITS };
            at += length;
            continue;
        }
        at += 1;
        bits += match token[at - 1] {
            _ if is_repeat(&lower[..at]) => 0.1,
            _ if continues_a_pattern(&lower[..at]) => 0.5,
            b'-' | b'_' | b'.' => 0.5,
            _ if is_hex && !is_number => 4.0,
            b'0'..=b'9' => 3.3,
            _ if continues_a_word(&token[..at]) => 1.5,
            _ => 4.7,
        };
    }
    bits
}

/// The length of the familiar word or the year that `text` begins with. `s3cr3t` counts too.
fn familiar_length(text: &[u8]) -> Option<usize> {
    let spells = |(given, letter): (&u8, u8)| {
        let stand_ins = [*b"0o", *b"1i", *b"1l", *b"3e", *b"4a", *b"@a", *b"5s", *b"$s", *b"7t"];
        *given == letter || stand_ins.contains(&[*given, letter])
    };
    if let [b'2', b'0', b'1'..=b'3', b'0'..=b'9', ..] = text {
        return Some(4);
    }
    let mut words = FAMILIAR.split(' ').filter(|word| word.len() <= text.len());
    words.find(|word| text.iter().zip(word.bytes()).all(spells)).map(str::len)
}

/// Whether the last three characters have come before.
fn is_repeat(text: &[u8]) -> bool {
    text.windows(3).rev().skip(1).any(|earlier| text.ends_with(earlier))
}

/// Whether `text` ends like `abc`, `987`, `a1b2c` or `qwe`.
fn continues_a_pattern(text: &[u8]) -> bool {
    let counts = |a: u8, b: u8, c: u8| a.abs_diff(b) <= 1 && a + c == 2 * b;
    let key = |byte: u8| {
        let rows = KEYBOARD.iter().enumerate();
        rows.filter_map(|(row, keys)| Some((row % 4, keys.find(char::from(byte))?))).next()
    };
    let touch =
        |a, b| key(a).zip(key(b)).is_some_and(|(a, b)| a.0.abs_diff(b.0) + a.1.abs_diff(b.1) == 1);
    let follows = |a, b, c| counts(a, b, c) || (touch(a, b) && touch(b, c));
    matches!(*text, [.., a, b, c] if follows(a, b, c))
        || matches!(*text, [.., a, _, b, _, c] if follows(a, b, c))
}

fn continues_a_word(text: &[u8]) -> bool {
    let [.., a, b] = *text else { return false };
    let keeps_case = b.is_ascii_lowercase() || (a.is_ascii_uppercase() && b.is_ascii_uppercase());
    let pair = [a, b].map(|letter| letter.to_ascii_lowercase());
    let [first, second] = pair.map(|letter| b"aeiouy".contains(&letter));
    let is_common = first != second || PAIRS.split(' ').any(|common| common.as_bytes() == pair);
    a.is_ascii_alphabetic() && keeps_case && is_common
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, strategy::ValueTree, test_runner::TestRunner};

    use super::*;

    #[test]
    fn what_people_think_of_is_guessable_however_long() {
        let tokens = "1234 x7Kq9Zp2 aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa 12345678901234567890123456789012 \
            abcdefghijklmnopqrstuvwxyz 0123456789abcdef0123456789abcdef passwordpasswordpassword \
            P@ssw0rd-P@ssw0rd-2026! my-super-secret-operator-token operator-token-0123456789 \
            CHANGE_ME_TO_A_LONG_RANDOM_STRING qwertyuiopasdfghjklzxcvbnm 1qaz2wsx3edc4rfv \
            1q2w3e4r5t6y7u8i9o0p a1b2c3d4e5f6a7b8 x7Kqx7Kqx7Kqx7Kqx7Kqx7Kq correcthorsebatterystaple \
            AcmeCorpProduction2027 00000000-0000-0000-0000-000000000000 deadbeefdeadbeefdeadbeef \
            123e4567-e89b-12d3-a456-426614174000 summervacation123456 iloveyouiloveyou1 \
            zyxwvutsrqponmlkjihgfedcba 11112222333344445555 hunter2hunter2hunter2";
        let passed = tokens.split(' ').filter(|token| !is_guessable(token));
        assert_eq!(Vec::from_iter(passed.map(|token| (token, bits(token.as_bytes())))), []);
        assert!(is_guessable(&"ab".repeat(50_000)));
    }

    #[test]
    fn what_a_program_makes_is_not() {
        let mut runner = TestRunner::deterministic();
        for (shape, most_refused) in [
            ("[0-9a-f]{32}", 0),
            ("[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", 0),
            ("[A-Za-z0-9+/]{22}==", 0),
            ("[a-z]{32}", 0),
            ("prod-token-[0-9a-f]{24}", 0),
            ("[0-9a-f]{16}", 10),
            ("[A-Za-z0-9]{16}", 10),
        ] {
            let tokens = (0..500).map(|_| shape.new_tree(&mut runner).unwrap().current());
            let refused = Vec::from_iter(tokens.filter(|token| is_guessable(token)));
            assert!(refused.len() <= most_refused, "{shape}: {refused:?}");
        }
    }
}
