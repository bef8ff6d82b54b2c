use base64::{Engine, prelude::BASE64_STANDARD};
use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::{Value, json};

use super::*;
use crate::{
    cdp::envelope::{self, Command},
    handoff::HandoffId,
};

fn id() -> HandoffId {
    HandoffId("h".into())
}

fn place(context: &ContextId) -> SecretScope<'_> {
    SecretScope { context: Some(context), private_browser: None }
}

/// A takeover in which each field passes through these values.
fn typing(fields: &[(&str, &[&str])]) -> Vault {
    let mut vault = Vault::default();
    for (field, values) in fields {
        values
            .iter()
            .for_each(|value| _ = vault.field(&id(), place(&ContextId::new("a")), field, value));
    }
    vault
}

fn after(fields: &[(&str, &[&str])]) -> Vault {
    let mut vault = typing(fields);
    vault.finish(&id());
    vault
}

/// The parameters of an event, as the agent reads them.
fn read(vault: &Vault, params: &Value) -> Value {
    let text = envelope::event("S", "Some.event", params);
    let clean = vault.shield().scrub(&text, &Message::peek(&text), SecretScope::default());
    serde_json::from_str::<Value>(&clean.map_or(text, |(clean, _)| clean)).unwrap()["params"].take()
}

fn read_text(vault: &Vault, text: &str) -> String {
    read(vault, &json!({"value": text}))["value"].as_str().unwrap().into()
}

#[test]
fn a_whole_secret_is_found_in_each_spelling() {
    let vault = after(&[("f", &["p\"ä ss&w\\rd😀"])]);
    for spelling in [
        "p\"ä ss&w\\rd😀",
        r#"p\"\u00e4 ss\u0026w\\rd\ud83d\ude00"#,
        "p&quot;&#228; ss&amp;w\\rd&#x1F600;",
        "p%22%C3%A4+ss%26w%5Crd%F0%9F%98%80",
        "p%2522%25c3%25a4%2520ss%2526w%255crd%25f0%259f%2598%2580",
    ] {
        assert_eq!(read_text(&vault, &format!("<{spelling}>")), "<[redacted]>", "{spelling}");
    }
    let body = |text: &str| json!({"postDataEntries": [{"bytes": BASE64_STANDARD.encode(text)}]});
    assert_eq!(
        read(&vault, &body("a=p%22%C3%A4+ss%26w%5Crd%F0%9F%98%80&b")),
        body("a=[redacted]&b")
    );
}

#[test]
fn ids_binary_data_and_mere_beginnings_are_never_touched() {
    let vault = after(&[("f", &["1", "12", "123", "1234", "12345", "123456"])]);
    let picture = format!("AA123456{}", "A".repeat(400));
    let untouched = json!({
        "requestId": "123456.7",
        "timestamp": 123456.5,
        "strings": ["AB123456CDEF0123ABCDEF0123ABCDEF", "12345"],
        "data": picture,
        "value": format!("url(data:image/png;base64,123456AA)"),
        "123456": true,
    });
    assert_eq!(read(&vault, &untouched), untouched);
    let short = json!({"body": "123456AA", "base64Encoded": true});
    assert_eq!(read(&vault, &short), short);
    let by_value =
        json!({"value": {"userId": "123456", "123456": ["x123456"]}, "frameId": "123456"});
    let clean =
        json!({"value": {"userId": REDACTED, REDACTED: ["x[redacted]"]}, "frameId": "123456"});
    assert_eq!(read(&vault, &by_value), clean);
}

#[test]
fn a_code_leaves_longer_numbers_alone_and_json_valid() {
    let vault = after(&[("f", &["482913"])]);
    for (sent, meant) in [
        ("[1798000482913,0.482913,482913.5]", "[1798000482913,0.482913,482913.5]"),
        (r#"{"a":-482913,"b":"482913"}"#, r#"{"a":"[redacted]","b":"[redacted]"}"#),
        ("%22482913%22 code482913.", "%22[redacted]%22 code[redacted]."),
    ] {
        assert_eq!(read_text(&vault, sent), meant);
    }
}

#[test]
fn a_stray_digit_stays_in_the_pages_address_and_a_split_code_does_not() {
    let vault = typing(&[("a", &["1"]), ("b", &["2"])]);
    assert_eq!(read_text(&vault, "http://x/?page=1&tab=2"), "http://x/?page=1&tab=2");
    assert!(!read_text(&vault, "http://x/?a=1&b=2&c=1&d=2&e=1&f=2").contains(['1', '2']));
}

#[test]
fn the_part_typed_so_far_is_hidden_only_during_the_takeover() {
    let mut vault = typing(&[("f", &["l", "lo", "loa", "load"])]);
    for (sent, meant) in [
        ("l", REDACTED),
        ("typed: lo", "typed: [redacted]"),
        ("-load-", "-[redacted]-"),
        ("hello", "hello"),
    ] {
        assert_eq!(read_text(&vault, sent), meant);
    }
    let request = |url: &str| json!({"requestId": "1", "url": url});
    assert_eq!(read(&vault, &request("http://load/loa?l")), request("http://load/loa?[redacted]"));
    assert_eq!(
        read(&vault, &request("http://load/load/lo")),
        request("http://load/[redacted]/[redacted]")
    );
    let protocol =
        json!({"name": "load", "url": "https://load.example/l", "payload": r#"{"seq":1}"#});
    assert_eq!(read(&vault, &protocol), protocol);
    let text = envelope::event("S", "Some.event", json!({"value": "load"}));
    assert!(
        vault.shield().scrub(&text, &Message::peek(&text), place(&ContextId::new("b"))).is_none()
    );
    vault.finish(&id());
    assert!(vault.shield().is_empty());
}

#[test]
fn a_first_try_stays_secret_and_what_was_passed_through_does_not() {
    let vault = after(&[(
        "f",
        &["hunter", "hunter2", "hunter22", "hunter2", "hunter", "hunte", "swordfish"],
    )]);
    assert_eq!(read_text(&vault, "hunter22 swordfish hunter2"), "[redacted] [redacted] hunter2");
}

#[test]
fn a_secret_of_one_private_browser_leaves_the_others_alone() {
    let [one, other] = ["one", "other"].map(ContextId::new);
    let private = |browser| SecretScope { context: None, private_browser: browser };
    let mut vault = Vault::default();
    vault.field(&id(), private(Some(&one)), "f", "123456");
    vault.finish(&id());
    let text = envelope::result(1, "S", json!({"value": "order 123456"}));
    let is_redacted =
        |browser| vault.shield().scrub(&text, &Message::peek(&text), private(browser)).is_some();
    assert_eq!([Some(&one), Some(&other), None].map(is_redacted), [true, false, true]);
}

#[test]
fn boxes_make_one_secret() {
    let digits = ["4", "8", "1", "5", "1", "6", "2", "3", "4", "2", "0", "7"].map(|digit| [digit]);
    let names: Vec<String> = (0..12).map(|n| n.to_string()).collect();
    let boxes: Vec<(&str, &[&str])> =
        names.iter().zip(&digits).map(|(name, digit)| (&**name, &digit[..])).collect();
    assert_eq!(read_text(&after(&boxes), "481516 then 234207"), "[redacted] then [redacted]");
    let card = after(&[
        ("a", &["4242"]),
        ("b", &["1111"]),
        ("c", &["2222"]),
        ("d", &["3333"]),
        ("cvc", &["123"]),
    ]);
    assert_eq!(read_text(&card, "4242 1111-2222+3333, 123"), "[redacted], 123");
}

#[test]
fn a_code_is_found_whatever_boxes_were_filled_before_it() {
    for (before, code) in [("1234", "482913"), ("777", "482913"), ("1234", "48291375")] {
        let mut vault = Vault::default();
        for (name, digit) in format!("{before}{code}").chars().enumerate() {
            vault.field(&id(), SecretScope::default(), &name.to_string(), &digit.to_string());
        }
        vault.finish(&id());
        assert_eq!(read_text(&vault, &format!("code={code}")), "code=[redacted]");
    }
}

#[test]
fn a_form_in_an_older_character_set_is_covered() {
    for (typed, sent) in [
        ("pässwort€", "p%E4sswort%80"),
        ("пароль1", "%EF%E0%F0%EE%EB%FC1"),
        ("secretЖ", "secret%26%231046%3B"),
        ("パスワード1", "%83p%83X%83%8F%81%5B%83h1"),
    ] {
        assert_eq!(read_text(&after(&[("f", &[typed])]), &format!("p={sent}")), "p=[redacted]");
    }
}

#[test]
fn a_code_that_the_page_holds_as_a_number_is_hidden() {
    let vault = after(&[("f", &["482913"])]);
    let sent = json!({"a": {"value": 482913}, "value": {"v": [482913, 1482913]}, "line": 482913});
    let meant =
        json!({"a": {"value": REDACTED}, "value": {"v": [REDACTED, 1482913]}, "line": 482913});
    assert_eq!(read(&vault, &sent), meant);
}

#[test]
fn the_first_letter_of_a_password_leaves_json_keys_alone() {
    let vault = typing(&[("f", &["k"])]);
    assert_eq!(read_text(&vault, r#"{"k":"k"}"#), r#"{"k":"[redacted]"}"#);
}

#[test]
fn a_first_try_that_ended_with_backspace_stays_secret() {
    for retry in ["s", "h"] {
        let vault = after(&[("f", &["hunter22", "hunter2", retry])]);
        assert_eq!(read_text(&vault, "hunter2"), REDACTED);
    }
}

#[test]
fn http_credentials_are_hidden_in_the_header() {
    let mut vault = Vault::default();
    vault.credentials(&id(), SecretScope::default(), "user", "pw");
    vault.finish(&id());
    let headers = |value| json!({"headers": {"Authorization": value}});
    assert_eq!(read(&vault, &headers("Basic dXNlcjpwdw==")), headers("Basic [redacted]"));
}

#[test]
fn a_continued_request_gets_its_real_values_back() {
    let vault = after(&[("a", &["first secret"]), ("b", &["second"]), ("c", &["482913"])]);
    let body = |text: &str| BASE64_STANDARD.encode(text);
    let request = json!({
        "url": "https://x/?p=first+secret",
        "headers": {"X-Key": "second"},
        "postDataEntries": [{"bytes": body(r#"{"a":"first secret","b":"second","c":482913}"#)}],
    });
    let event =
        envelope::event("S", "Fetch.requestPaused", json!({"requestId": "7", "request": request}));
    let (message, mut intercepted) = (Message::peek(&event), Intercepted::default());
    intercepted.remember(
        message.body,
        vault.shield().scrub(&event, &message, SecretScope::default()).unwrap().1,
    );
    let continued = |url: &str, key: &str, data: &str| {
        let headers = json!([{"name": "x-key", "value": key}]);
        let params =
            json!({"requestId": "7", "url": url, "headers": headers, "postData": body(data)});
        envelope::command(1, "S", "Fetch.continueRequest", &params.to_string())
    };
    let sent = continued(
        "https://x/?q&p=%5Bredacted%5D",
        REDACTED,
        r#"{"c":"[redacted]","b":"[redacted]","a":"[redacted]"}"#,
    );
    let real = continued(
        "https://x/?q&p=first+secret",
        "second",
        r#"{"c":482913,"b":"second","a":"first secret"}"#,
    );
    assert_eq!(intercepted.restore(&Command::parse(&sent).unwrap()), Some(real));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 100, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_secret_goes_and_the_message_stays_json(secret in "[^\\s\\p{C}]{6,12}", around in "\\PC{0,12}") {
        let text = format!("{around}{secret}{around}");
        let clean = read_text(&after(&[("f", &[&secret])]), &text);
        prop_assert!(clean.contains(REDACTED) && !clean.contains(&secret), "{}", clean);
    }
}
