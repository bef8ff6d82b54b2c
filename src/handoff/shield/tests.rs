use std::time::Duration;

use base64::{
    Engine,
    prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD},
};
use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::{Value, json};

use super::{
    secret::{Strength, strength},
    vault::SHORT_LIFE,
    *,
};
use crate::{
    cdp::{
        ContextId, TargetId,
        envelope::{self, Command},
    },
    handoff::{
        HandoffId,
        field::{FieldBox, FieldKind, FieldPlace, SecretEntry},
    },
};

const TAB: &str = "0123456789ABCDEF0123456789ABCDEF";
const OTHER_TAB: &str = "FEDCBA9876543210FEDCBA9876543210";

/// A person typing in the document `login` at `http://site`.
struct Rig {
    vault: Vault,
    typist: Typist,
    now: Instant,
}

impl Rig {
    fn new() -> Self {
        let (id, tab, context) = (HandoffId("h".into()), TargetId::new(TAB), ContextId::new("a"));
        let typist = Typist { id, tab, context, private_browser: None };
        Self { vault: Vault::default(), typist, now: Instant::now() }
    }

    /// After a takeover that ended with these values in their fields.
    fn holding(values: &[&str]) -> Self {
        let mut rig = Self::new();
        for (name, value) in values.iter().enumerate() {
            rig.enter(&name.to_string(), FieldKind::Password, &[value]);
        }
        rig.finish();
        rig
    }

    fn enter(&mut self, name: &str, kind: FieldKind, values: &[&str]) {
        let to_box = |(value, node): (&&str, i64)| FieldBox { node, value: value.to_string() };
        let place = Some(FieldPlace {
            tab: TargetId::new(TAB),
            target: TargetId::new(TAB),
            frame: TAB.into(),
            document: "login".into(),
            origin: "http://site".into(),
            boxes: values.iter().zip(10..).map(to_box).collect(),
        });
        let entry = SecretEntry { name: name.into(), kind, value: values.concat(), place };
        self.vault.field(&self.typist, &entry, self.now);
        self.vault.watched("login", 1, self.now);
        self.report(json!({}));
    }

    fn pass_through(&mut self, values: &[&str]) {
        for value in values {
            self.enter("f", FieldKind::Password, &[value]);
        }
    }

    fn report(&mut self, mut report: Value) {
        for (key, usual) in
            [("sent", json!([])), ("carriers", json!([])), ("replaced", json!(false))]
        {
            report.as_object_mut().unwrap().entry(key).or_insert(usual);
        }
        self.vault.report("login", serde_json::from_value(report).unwrap(), self.now);
    }

    fn send(&mut self, field: &str, value: &str) {
        self.enter(field, FieldKind::Password, &[value]);
        let number = self.vault.shield().documents[0].last_sent + 1;
        self.report(json!({"sent": [{"name": field, "values": [value], "number": number}]}));
    }

    fn finish(&mut self) {
        self.vault.finish(&self.typist.id, self.now);
    }

    fn go(&mut self, url: &str) {
        self.vault.navigated(&Navigation { frame: TAB, loader: url, url }, self.now);
        self.vault.report("login", None, self.now);
    }

    fn view(&self, tab: &str) -> View {
        let (tab, context) = (Some(TargetId::new(tab)), Some(ContextId::new("a")));
        let source = Source { target: tab.clone(), tab, context, ..Source::default() };
        View::new(Arc::new(self.vault.shield().clone()), source)
    }

    /// The parameters of an event in the tab, as the agent reads them.
    fn event(&self, params: &Value) -> Value {
        shown(&self.view(TAB), envelope::event("S", "Fetch.requestPaused", params), false)["params"]
            .take()
    }

    fn reply(&self, result: &Value, reads_fields: bool) -> Value {
        shown(&self.view(TAB), envelope::result(1, "S", result), reads_fields)["result"].take()
    }

    fn read_in(&self, tab: &str, text: &str) -> String {
        // Chromium escapes all that is not ASCII.
        let escape = |unit: u16| match u8::try_from(unit) {
            Ok(byte @ ..0x80) => char::from(byte).to_string(),
            _ => format!("\\u{unit:04x}"),
        };
        let result: String =
            json!({"value": text}).to_string().encode_utf16().map(escape).collect();
        let read = shown(&self.view(tab), envelope::result(1, "S", result), false);
        read["result"]["value"].as_str().unwrap().into()
    }

    fn read(&self, text: &str) -> String {
        self.read_in(TAB, text)
    }

    fn read_elsewhere(&self, text: &str) -> String {
        self.read_in(OTHER_TAB, text)
    }
}

fn shown(view: &View, text: String, reads_fields: bool) -> Value {
    let clean =
        view.scrub(&text, &Message::peek(&text), Reads { fields: reads_fields, storage: false });
    serde_json::from_str(&clean.map_or(text, |(clean, _)| clean)).unwrap()
}

/// Hidden at each offset from the index's samples, in a tab that has no secrets of its own.
#[track_caller]
fn assert_hidden(rig: &Rig, spelling: &str) {
    for lead in ["<", "<<", "<<<", "<<<<", "<<<<<"] {
        let read = rig.read_elsewhere(&format!("{lead}{spelling}>"));
        assert_eq!(read, format!("{lead}[redacted]>"), "{spelling}");
    }
}

#[test]
fn a_strong_secret_is_found_in_each_spelling() {
    let rig = Rig::holding(&["p\"ä ss&w\\rd😀"]);
    for spelling in [
        "p\"ä ss&w\\rd😀",
        "P\"Ä SS&W\\RD😀",
        r#"p\"\u00e4 ss\u0026w\\rd\ud83d\ude00"#,
        "p&quot;&#228; ss&amp;w\\rd&#x1F600;",
        "p%22%C3%A4+ss%26w%5Crd%F0%9F%98%80",
        "p%2522%25c3%25a4%2520ss%2526w%255crd%25f0%259f%2598%2580",
    ] {
        assert_hidden(&rig, spelling);
    }
    let body = |text: &str| json!({"postDataEntries": [{"bytes": BASE64_STANDARD.encode(text)}]});
    assert_eq!(rig.event(&body("a=p%22%C3%A4+ss%26w%5Crd%F0%9F%98%80&b")), body("a=[redacted]&b"));
}

#[test]
fn a_strong_secret_is_found_trimmed_regrouped_in_capitals_and_in_base64() {
    let rig = Rig::holding(&[
        "Tr4iling-space ",
        "4539578763621486",
        "a1b2c3d4e5",
        "078051120",
        "Straße-99x",
    ]);
    for spelling in [
        "Tr4iling-space",
        "TR4ILING-SPACE",
        "4539 5787 6362 1486",
        "4539-5787-6362-1486",
        "4539%205787%206362%201486",
        "4539\u{a0}5787\u{a0}6362\u{a0}1486",
        "A1B2C-3D4E5",
        "078-05-1120",
        "STRASSE-99X",
    ] {
        assert_hidden(&rig, spelling);
    }
    for user in ["a", "ab", "abc"] {
        assert_hidden(&rig, &BASE64_STANDARD.encode(format!("{user}:Tr4iling-space ")));
        let claims = json!({"user": user.repeat(300), "password": "Straße-99x"}).to_string();
        assert_hidden(&rig, &BASE64_URL_SAFE_NO_PAD.encode(claims));
    }
    assert_eq!(rig.read("Tr4iling-space "), REDACTED);
}

#[test]
fn a_strong_secret_is_found_at_every_place_up_to_the_last_byte() {
    let rig = Rig::holding(&["kQ7#zp2W"]);
    for before in 0..700 {
        for after in ["", "; more"] {
            let (text, mut found) = (format!("{}kQ7#zp2W{after}", ";".repeat(before)), Vec::new());
            rig.vault.shield().index.search(text.as_bytes(), &mut found);
            let places: Vec<_> = found.iter().map(|found| (found.at.start, found.at.end)).collect();
            assert_eq!(places, [(before, before + 8)]);
        }
    }
}

#[test]
fn text_that_only_resembles_a_password_stays() {
    let rig = Rig::holding(&["Summer2024", "alice.johnson", "jsmith42"]);
    for text in
        ["Summer 2024 sale", "Alice Johnson", "Summer202", "http://other/jsmith42?u=jsmith42"]
    {
        assert_eq!(rig.read_elsewhere(text), text);
    }
    assert_eq!(rig.read_elsewhere("http://site/?p=jsmith42"), "http://site/?p=[redacted]");
}

#[test]
fn strength_follows_the_chance_of_meeting_the_same_text() {
    use {FieldKind as Kind, Strength::*};
    for (kind, text, meant) in [
        (Kind::Password, "welcome", Word),
        (Kind::Password, "Welcome!", Word),
        (Kind::Password, "administrator", Word),
        (Kind::Password, "alice@example.com", Word),
        (Kind::Password, "alice.smith", Word),
        (Kind::Password, "пароль", Word),
        (Kind::Answer, "San Francisco", Word),
        (Kind::Password, "password1", Code),
        (Kind::Code, "250000", Code),
        (Kind::Code, "XKCDQT", Code),
        (Kind::Pin, "4821", Code),
        (Kind::Password, "P@ssw0rd", Strong),
        (Kind::Password, "hunter22", Strong),
        (Kind::Password, "SuperSecret", Strong),
        (Kind::Password, "qzxvbnrtkw", Strong),
        (Kind::Password, "correct horse", Strong),
        (Kind::Password, "春眠不觉晓处处闻", Strong),
        (Kind::CardNumber, "4242 4242 4242 4242", Strong),
        (Kind::Identity, "078-05-1120", Strong),
    ] {
        assert_eq!(strength(kind, text), meant, "{text}");
    }
}

#[test]
fn a_word_is_hidden_in_its_document_and_its_requests_only() {
    let mut rig = Rig::holding(&["welcome"]);
    assert_eq!(
        rig.read("typed welcome. Welcome, welcomed!"),
        "typed [redacted]. Welcome, welcomed!"
    );
    assert_eq!(rig.read_elsewhere("welcome"), "welcome");
    rig.go("http://site/welcome?pw=welcome");
    assert_eq!(rig.read("welcome back"), "welcome back");
    let request = |body: &str| json!({"requestId": "1", "postData": body});
    assert_eq!(rig.event(&request("p=welcome")), request("p=[redacted]"));
    rig.go("http://site/next");
    assert_eq!(rig.event(&request("message=welcome")), request("message=welcome"));
    assert_eq!(
        rig.reply(&json!({"postData": "p=welcome"}), false),
        json!({"postData": "p=[redacted]"})
    );
    for (sent, meant) in [
        ("http://site/welcome?pw=welcome", "http://site/welcome?pw=[redacted]"),
        ("http://ads/?from=%2F%3Fpw%3Dwelcome", "http://ads/?from=%2F%3Fpw%3D[redacted]"),
        ("http://site/?q=welcome", "http://site/?q=welcome"),
        ("http://other/?pw=welcome", "http://other/?pw=welcome"),
        ("Basic YTp3ZWxjb21l", "Basic [redacted]"),
    ] {
        assert_eq!(rig.read_elsewhere(sent), meant);
    }
}

#[test]
fn a_code_reaches_the_sites_answer_and_expires() {
    let entered = || {
        let mut rig = Rig::new();
        rig.enter("f", FieldKind::Code, &["250000"]);
        rig.finish();
        rig
    };
    let mut rig = entered();
    rig.go("http://other/invoice");
    assert_eq!(rig.read("Invoice total: 250000"), "Invoice total: 250000");

    let mut rig = entered();
    rig.go("http://site/verify?otp=250000");
    assert_eq!(rig.read("Code 250 000 is right"), "Code [redacted] is right");
    rig.go("http://site/invoice");
    assert_eq!(rig.read("250000 at /?otp=250000"), "250000 at /?otp=[redacted]");
    assert_eq!(rig.vault.shield().next_deadline(), Some(rig.now + SHORT_LIFE));
    rig.vault.expire(rig.now + SHORT_LIFE - Duration::from_secs(1));
    assert!(!rig.vault.shield().is_empty());
    rig.vault.expire(rig.now + SHORT_LIFE);
    assert!(rig.vault.shield().is_empty());
}

#[test]
fn the_browsers_list_of_targets_is_judged_target_by_target() {
    let rig = Rig::holding(&["250000"]);
    let list = |own: &str| json!([{"id": TAB, "title": own}, {"id": OTHER_TAB, "title": "250000"}]);
    let shield = Arc::new(rig.vault.shield().clone());
    assert_eq!(shield.scrub_json(list("250000").to_string()), list(REDACTED).to_string());
}

#[test]
fn what_was_never_sent_is_forgotten_and_a_first_try_is_not() {
    let mut rig = Rig::new();
    rig.pass_through(&["Never-s3nt", ""]);
    rig.send("f", "First-try-1");
    rig.pass_through(&["Left-beh1nd"]);
    rig.finish();
    let text = "Never-s3nt First-try-1 Left-beh1nd";
    assert_eq!(rig.read(text), "Never-s3nt [redacted] [redacted]");
    rig.vault.abandon(&TargetId::new(TAB), false, rig.now);
    rig.go("http://site/other");
    assert_eq!(rig.read(text), "Never-s3nt [redacted] Left-beh1nd");

    let mut rig = Rig::holding(&["Cle4red-by-agent"]);
    rig.report(json!({"held": []}));
    assert!(rig.vault.shield().is_empty());
}

#[test]
fn ids_binary_data_and_mere_beginnings_are_never_touched() {
    let mut rig = Rig::new();
    rig.pass_through(&["1", "12", "123", "1234", "12345", "123456"]);
    rig.finish();
    let picture = format!("AA123456{}", "A".repeat(400));
    let untouched = json!({
        "requestId": "123456.7",
        "timestamp": 123456.5,
        "strings": ["AB123456CDEF0123ABCDEF0123ABCDEF", "12345"],
        "data": picture,
        "value": "url(data:image/png;base64,123456AA)",
        "123456": true,
    });
    assert_eq!(rig.event(&untouched), untouched);
    let short = json!({"body": "123456AA", "base64Encoded": true});
    assert_eq!(rig.event(&short), short);
    let by_value =
        json!({"value": {"userId": "123456", "123456": ["x123456"]}, "frameId": "123456"});
    let clean =
        json!({"value": {"userId": REDACTED, REDACTED: ["x[redacted]"]}, "frameId": "123456"});
    assert_eq!(rig.event(&by_value), clean);
}

#[test]
fn a_code_leaves_longer_numbers_alone_and_json_valid() {
    let rig = Rig::holding(&["482913"]);
    for (sent, meant) in [
        ("[1798000482913,0.482913,482913.5]", "[1798000482913,0.482913,482913.5]"),
        (r#"{"a":-482913,"b":"482913"}"#, r#"{"a":"[redacted]","b":"[redacted]"}"#),
        ("%22482913%22 code482913.", "%22[redacted]%22 code[redacted]."),
    ] {
        assert_eq!(rig.read(sent), meant);
    }
    let sent = json!({"a": {"value": 482913}, "value": {"v": [482913, 1482913]}, "line": 482913});
    let meant =
        json!({"a": {"value": REDACTED}, "value": {"v": [REDACTED, 1482913]}, "line": 482913});
    assert_eq!(rig.event(&sent), meant);
}

#[test]
fn a_short_number_is_not_taken_out_of_measurements() {
    let rig = Rig::holding(&["737"]);
    let measured = json!({"value": {"x": 737, "width": "737px", "price": "7.37"}});
    assert_eq!(rig.reply(&measured, false), measured);
    assert_eq!(rig.reply(&json!({"value": 737}), true), json!({"value": REDACTED}));
    assert_eq!(rig.read("cvc=737"), "cvc=[redacted]");
}

#[test]
fn the_part_typed_so_far_is_hidden_only_during_the_takeover() {
    let mut rig = Rig::new();
    rig.pass_through(&["l", "lo", "loa", "load", ""]);
    for (sent, meant) in [
        ("l", REDACTED),
        ("typed: lo", "typed: [redacted]"),
        ("-load-", "-[redacted]-"),
        ("hello", "hello"),
        (r#"{"l":"l"}"#, r#"{"l":"[redacted]"}"#),
        ("http://x/?page=l", "http://x/?page=l"),
    ] {
        assert_eq!(rig.event(&json!({"value": sent})), json!({"value": meant}));
    }
    let request = |url: &str| json!({"requestId": "1", "url": url});
    assert_eq!(rig.event(&request("http://load/loa?l")), request("http://load/loa?[redacted]"));
    let protocol =
        json!({"name": "load", "url": "https://load.example/l", "payload": r#"{"seq":1}"#});
    assert_eq!(rig.event(&protocol), protocol);
    assert_eq!(rig.read_elsewhere("load"), "load");
    rig.finish();
    assert!(rig.vault.shield().is_empty());
}

#[test]
fn a_secret_of_one_private_browser_leaves_the_others_alone() {
    let mut rig = Rig::new();
    rig.typist.private_browser = Some(ContextId::new("one"));
    rig.send("f", "Str0ng-one");
    let is_redacted = |browser: Option<&str>| {
        let source = Source { private_browser: browser.map(ContextId::new), ..Source::default() };
        let view = View::new(Arc::new(rig.vault.shield().clone()), source);
        shown(&view, envelope::result(1, "S", json!({"value": "Str0ng-one"})), false)["result"]["value"]
            == REDACTED
    };
    assert_eq!([Some("one"), Some("other"), None].map(is_redacted), [true, false, true]);
}

#[test]
fn split_boxes_are_hidden_where_they_stand_together_and_a_stray_digit_is_not() {
    let mut rig = Rig::new();
    rig.enter("f", FieldKind::Code, &["4", "8", "8", "1"]);
    rig.finish();
    for stray in ["4", "4 items", "<td>8</td>", r#"<input maxlength="1">"#] {
        assert_eq!(rig.read(stray), stray);
    }
    assert_eq!(rig.read(r#"<input value="4">"#), r#"<input value="[redacted]">"#);
    assert_eq!(rig.reply(&json!({"value": "4"}), true), json!({"value": REDACTED}));
    let all = json!({"value": ["4", "8", "8", "1"]});
    assert_eq!(rig.reply(&all, false), json!({"value": vec![REDACTED; 4]}));
    assert_eq!(rig.read("4,8,8,1"), REDACTED);
    rig.go("http://site/done");
    assert!(!rig.read("http://site/?a=4&b=8&c=8&d=1").contains(['4', '8', '1']));
    assert_eq!(rig.reply(&json!({"value": "4"}), true), json!({"value": "4"}));
}

#[test]
fn a_snapshot_keeps_a_string_that_another_node_shares() {
    let mut rig = Rig::new();
    rig.enter("f", FieldKind::Code, &["4", "8"]);
    rig.finish();
    let snapshot = |values: [u8; 3], strings: &[&str]| {
        let inputs = json!({"index": [0, 1, 2], "value": values});
        let nodes = json!({"backendNodeId": [10, 11, 99], "inputValue": inputs});
        json!({"documents": [{"nodes": nodes}], "strings": strings})
    };
    let clean = snapshot([2, 2, 0], &["4", REDACTED, REDACTED]);
    assert_eq!(rig.reply(&snapshot([0, 1, 0], &["4", "8"]), false), clean);
}

#[test]
fn a_form_in_an_older_character_set_is_covered() {
    for (typed, sent) in [
        ("pässwort€", "p%E4sswort%80"),
        ("пароль1", "%EF%E0%F0%EE%EB%FC1"),
        ("secretЖ", "secret%26%231046%3B"),
        ("パスワード1", "%83p%83X%83%8F%81%5B%83h1"),
    ] {
        assert_eq!(Rig::holding(&[typed]).read(&format!("p={sent}")), "p=[redacted]");
    }
}

/// Text that never repeats itself.
fn noise(seed: u64, length: usize) -> String {
    let next = |state: &u64| Some(state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1));
    let bytes: Vec<_> = std::iter::successors(Some(seed), next)
        .skip(2)
        .take(length)
        .map(|state| (state >> 56) as u8)
        .collect();
    BASE64_STANDARD.encode(bytes)[..length].into()
}

#[test]
fn a_long_secret_is_hidden_whole_and_line_by_line() {
    let lines: Vec<_> = (0..200).map(|seed| noise(seed, 64)).collect();
    let (key, paste) = (lines.join("\n"), noise(999, 16_000));
    let rig = Rig::holding(&[&key, &paste]);
    for text in [&key, &key.replace('\n', "\r\n"), &paste] {
        assert_eq!(rig.read_elsewhere(text), REDACTED);
    }
    assert_eq!(rig.read_elsewhere(&lines[150]), REDACTED);
    assert!(!rig.read_elsewhere(&paste[9000..]).contains(&paste[15_950..]));
}

#[test]
fn editing_a_long_secret_evicts_no_other() {
    let mut rig = Rig::new();
    let (other, mut paste) = (noise(1, 1000), noise(2, 60_000));
    rig.send("password", "0ld-password");
    rig.send("key", &other);
    for _ in 0..20 {
        paste.insert(0, 'x');
        rig.send("paste", &paste);
    }
    rig.finish();
    rig.go("http://site/done");
    for text in ["0ld-password", &other, &paste] {
        assert_eq!(rig.read_elsewhere(text), REDACTED);
    }
    assert!(rig.vault.shield().secrets.len() < 22);
}

#[test]
fn http_credentials_are_hidden_in_the_header() {
    let mut rig = Rig::new();
    rig.vault.credentials(&rig.typist, "user", "pw", rig.now);
    rig.finish();
    assert_eq!(rig.read_elsewhere("Basic dXNlcjpwdw=="), "Basic [redacted]");
}

#[test]
fn a_continued_request_gets_its_real_values_back() {
    let rig = Rig::holding(&["first secret", "second", "482913"]);
    let body = |text: &str| BASE64_STANDARD.encode(text);
    let request = json!({
        "url": "https://x/?p=first+secret",
        "headers": {"X-Key": "second"},
        "postDataEntries": [{"bytes": body(r#"{"a":"first secret","b":"second","c":482913}"#)}],
    });
    let event =
        envelope::event("S", "Fetch.requestPaused", json!({"requestId": "7", "request": request}));
    let (message, mut intercepted) = (Message::peek(&event), Intercepted::default());
    intercepted
        .remember(message.body, rig.view(TAB).scrub(&event, &message, Reads::default()).unwrap().1);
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
    #![proptest_config(ProptestConfig { cases: 300, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_strong_secret_goes_however_it_is_escaped(secret in "([!-~]{8,12}|[^\\s\\p{C}]{8,12})", around in "\\PC{0,12}") {
        prop_assume!(strength(FieldKind::Password, &secret) == Strength::Strong);
        let rig = Rig::holding(&[&secret]);
        let quoted = json!(secret).to_string();
        let form: String = url::form_urlencoded::byte_serialize(secret.as_bytes()).collect();
        let html = secret.replace('&', "&amp;").replace('<', "&lt;").replace('"', "&quot;");
        for spelling in [&secret, &quoted[1..quoted.len() - 1], &form, &html] {
            let clean = rig.read_elsewhere(&format!("{around}{spelling} {around}"));
            prop_assert!(clean.contains(REDACTED) && !clean.contains(spelling), "{}", clean);
        }
    }
}
