use proptest::prelude::*;

use super::*;

const SHOP: Wanted = Wanted {
    origin: Some("https://www.shop.example"),
    length: None,
    max_length: None,
    digits_only: false,
};

/// The lines of a labelled set that give the right answer, no code, and a wrong code.
fn judge(set: &str) -> [Vec<&str>; 3] {
    let [mut right, mut none, mut wrong] = [vec![], vec![], vec![]];
    for line in set.lines().filter(|line| !line.starts_with('#')) {
        let (label, message) = line.split_once(" | ").unwrap();
        let (code, field) = label.split_once(' ').unwrap_or((label, ""));
        let size = |sign| field.strip_prefix(sign)?.trim_end_matches('d').parse().ok();
        let digits_only = field.ends_with('d');
        let wanted = Wanted { length: size('='), max_length: size('<'), digits_only, ..SHOP };
        match find(&message.replace("\\n", "\n").replace("\\r", "\r"), wanted).as_deref() {
            found if found.unwrap_or("-") == code => right.push(line),
            Ok(_) => wrong.push(line),
            Err(_) => none.push(line),
        }
    }
    println!("{} right, {} none, {} wrong", right.len(), none.len(), wrong.len());
    [right, none, wrong]
}

#[test]
fn every_labelled_message_gives_its_code_or_none() {
    let [right, none, wrong] = judge(include_str!("messages.txt"));
    assert!(right.len() > 100 && none.is_empty() && wrong.is_empty(), "{none:#?} {wrong:#?}");
}

#[test]
fn no_held_out_message_gives_a_wrong_code() {
    let [right, none, wrong] = judge(include_str!("held-out.txt"));
    assert!(wrong.is_empty() && none.len() * 10 < right.len(), "{none:#?} {wrong:#?}");
}

#[test]
fn a_refusal_names_its_cause() {
    for (message, cause) in [
        ("Hello".into(), NoCode::Absent),
        ("Code: 482913. Code: 771204.".into(), NoCode::Several),
        ("Code: 4821".into(), NoCode::Unfit),
        ("@notshop.example #482913".into(), NoCode::OtherSite),
        ("@hop.example #482913".into(), NoCode::OtherSite),
        (format!("Code: 482913 {}", "a".repeat(MAX_TEXT_BYTES)), NoCode::TooLong),
        (format!("Code: 482913{}", " ".repeat(MAX_MESSAGE_BYTES)), NoCode::TooLong),
    ] {
        assert_eq!(find(&message, Wanted { length: Some(6), ..SHOP }), Err(cause));
    }
}

const SENTENCES: [&str; 6] = [
    "Your code is {}.",
    "{} is your verification code.",
    "Ihr Bestätigungscode lautet {}.",
    "Код подтверждения: {}.",
    "验证码：{}。",
    "رمز التحقق هو {}.",
];
const NOISE: [&str; 9] = [
    "Order #{} has shipped.",
    "You paid ${}.",
    "It costs {} EUR.",
    "Call +1 415 {}.",
    "Card ending in {}.",
    "Ref: {}.",
    "See https://shop.example/{} now.",
    "Sent 2025-03-14 at 14:35.",
    "© 2025 Shop.",
];

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        cases: 256,
        ..ProptestConfig::default()
    })]

    #[test]
    fn other_numbers_neither_hide_a_code_nor_pass_for_one(
        code in "[0-9]{4,8}",
        zero in prop::sample::select(vec![0x30, 0x660, 0x6f0, 0x966, 0xe50, 0xff10]),
        sentence in prop::sample::select(&SENTENCES[..]),
        noise in prop::collection::vec((prop::sample::select(&NOISE[..]), "[0-9]{4,8}"), 0..5),
        place in any::<prop::sample::Index>(),
    ) {
        let mut parts: Vec<_> = noise.iter().map(|(text, n)| text.replace("{}", n)).collect();
        let without = format!("Never share a code. {}", parts.join(" "));
        prop_assert!(find(&without, SHOP).is_err());
        let digit = |byte: u8| char::from_u32(zero + u32::from(byte - b'0')).unwrap();
        let written: String = code.bytes().map(digit).collect();
        parts.insert(place.index(parts.len() + 1), sentence.replace("{}", &written));
        prop_assert_eq!(find(&parts.join(" "), SHOP), Ok(code));
    }

    #[test]
    fn whatever_is_found_fits_the_field(
        text in "(code|is|[0-9]{1,6}|[A-Z]{3}|[ :.\n@#-]|<p>|</p>|=\n|码|İ|\\PC){0,24}",
        length in prop::option::of(4..9usize),
        digits_only: bool,
    ) {
        if let Ok(code) = find(&text, Wanted { length, digits_only, ..SHOP }) {
            prop_assert!(length.is_none_or(|length| code.len() == length));
            let is_typable = |c: char| c.is_ascii_digit() || (!digits_only && c.is_ascii_graphic());
            prop_assert!(code.chars().all(is_typable));
        }
    }
}
