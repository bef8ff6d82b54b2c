use proptest::{prelude::*, test_runner::RngSeed};
use url::Url;

use super::*;

const SHOP: &str = r#"
rules:
  - name: small-refunds
    request: { method: POST, url: 'https://shop.example/orders/*/refund', body: { amount: { at-most: 50 } } }
    then: allow
  - name: refunds
    request: { method: POST, url: 'https://shop.example/orders/*/refund' }
    then: ask
    approvers: [billing-leads]
  - name: deletions
    request: { method: [POST, DELETE], url: 'https://git.example/*', body: { action: { is: delete } } }
    then: ask
  - name: large-orders
    request: { url: 'https://shop.example/checkout', body: { order.total: { over: 100 } } }
    then: ask
  - name: removals
    request: { method: DELETE, url: 'http://127.0.0.1:3000/items/:id' }
    then: deny
  - name: help
    request: { method: GET, url: 'https://docs.example/admin/help/*' }
    then: allow
  - name: no-admin
    request: { url: 'https://*.example/admin/*' }
    then: deny
  - name: no-uploads
    command: [DOM.setFileInputFiles, Storage.*]
    then: deny
walls:
  - { name: git-2fa, url: 'https://git.example/user/two_factor', reason: Enter the code }
  - { name: own-captcha, selector: '#captcha' }
people:
  - { group: billing-leads, role: responder, scope: { team: billing } }
  - { group: platform, role: admin }
"#;
const FORM: &str = "content-type: application/x-www-form-urlencoded";
const JSON: &str = "Content-Type: application/json";
const MULTIPART: &str = "content-type: multipart/form-data; boundary=B";
const REFUND: &str = "POST https://shop.example/orders/7/refund";

static POLICY: std::sync::LazyLock<Policy> =
    std::sync::LazyLock::new(|| Policy::parse(SHOP).unwrap());

/// The name of the rule that decides, or nothing.
fn decide(line: &str, headers: &[&str], body: Body) -> String {
    let (method, url) = line.split_once(' ').unwrap();
    let headers = headers.iter().map(|header| header.split_once(':').unwrap());
    let headers: Vec<_> = headers.map(|(name, value)| (name.into(), value.into())).collect();
    let request = Request { method, url: &Url::parse(url).unwrap(), headers: &headers, body };
    POLICY.rule_for_request(&request).map(|rule| rule.name.clone()).unwrap_or_default()
}

#[track_caller]
fn check(line: &str, header: &str, bodies: &[&str], expected: &str) {
    for body in bodies {
        assert_eq!(
            decide(line, &[header], Body::Whole(body.as_bytes())),
            expected,
            "{line} {body}"
        );
    }
}

fn multipart(parts: &[(&str, &str)]) -> String {
    let part = |(head, value): &(&str, &str)| {
        format!("--B\r\nContent-Disposition: form-data; {head}\r\n\r\n{value}\r\n")
    };
    parts.iter().map(part).collect::<String>() + "--B--\r\n"
}

#[test]
fn the_first_rule_that_matches_decides() {
    check(REFUND, FORM, &["amount=50", "amount=12.50&note=a%3Bb", "amount=0.125"], "small-refunds");
    check(REFUND, JSON, &[r#"{"amount": 49.99}"#, r#"{"amount": "5"}"#], "small-refunds");
    check(
        REFUND,
        MULTIPART,
        &[&multipart(&[(r#"name="amount""#, "5"), (r#"name="f"; filename="a.pdf""#, "x")])],
        "small-refunds",
    );
    check(REFUND, FORM, &["amount=50.01", "", "other=1"], "refunds");
    check("GET https://shop.example/orders/7/refund", FORM, &[""], "");
    check("POST https://shop.example:8443/orders/7/refund", FORM, &[""], "");
    check("POST https://shop.example.evil.test/orders/7/refund", FORM, &[""], "");
    check("POST https://git.example/a/b/settings", FORM, &["action=update", "", "x=delete"], "");
    check("GET https://docs.example/admin/help/caf%C3%A9%20au/", FORM, &[""], "help");
    check("GET https://docs.example/administration", FORM, &[""], "");
}

#[test]
fn what_cannot_be_read_is_never_allowed() {
    let forms = [
        "amount=5&amount=900",
        "amount=5&Amount=900",
        "amount=5&amount[]=900",
        "amount=5&x=1;amount=900",
        "amount=1.000,50",
        "amount=1.000",
        "amount=1e3",
        "amount=0x10",
        "amount=",
        "amount=NaN",
        "amount=٩٠٠",
        "amount=+5",
        "AMOUNT=5",
        "amount=5&_method=DELETE",
        r#"{"amount":900,"x":"&amount=5&"}"#,
    ];
    check(REFUND, FORM, &forms, "refunds");
    let json = [
        r#"{"amount":5,"amount":900}"#,
        r#"{"amount":[5,900]}"#,
        r#"{"amount":5} {}"#,
        r#"{"amount":5,"\u0061mount":900}"#,
        "amount=5",
    ];
    check(REFUND, JSON, &json, "refunds");
    check(REFUND, "content-type: text/plain", &[r#"{"amount":5,"x":"&amount=900&"}"#], "refunds");
    check(REFUND, "content-type: application/json; charset=utf-7", &[r#"{"amount":5}"#], "refunds");
    check(&format!("{REFUND}?amount=900"), FORM, &["amount=5"], "refunds");
    check(&format!("{REFUND}?amount=5"), FORM, &[""], "refunds");
    let small = multipart(&[(r#"name="amount""#, "5")]);
    let parts = [
        small.replace("--B--\r\n", ""),
        format!(
            "{small}--B\r\nContent-Disposition: form-data; name=\"amount\"\r\n\r\n900\r\n--B--"
        ),
        multipart(&[(r#"name="amount""#, "5"), (r#"name="x"; name*=utf-8''amount"#, "900")]),
        multipart(&[
            (r#"name="amount""#, "5"),
            (r#"name="x""#, "\n--B\nContent-Disposition: form-data; name=amount\n\n900"),
        ]),
        multipart(&[("name=\"amount\"\r\nContent-Transfer-Encoding: base64", "10")]),
    ];
    check(REFUND, MULTIPART, &parts.each_ref().map(String::as_str), "refunds");
    assert_eq!(
        decide(REFUND, &[FORM, "content-encoding: gzip"], Body::Whole(b"amount=5")),
        "refunds"
    );
    assert_eq!(decide(REFUND, &[FORM], Body::Unknown), "refunds");
}

#[test]
fn a_rule_that_asks_sees_every_spelling_of_a_field() {
    let settings = "POST https://git.example/a/b/settings";
    let forms = [
        "action=delete",
        "%61ction=%44ELETE",
        "action=+delete%00",
        "Action[]=delete",
        "x=1;action=delete",
        "action=a&action=b",
        r#"{"action":"delete"}"#,
    ];
    check(settings, FORM, &forms, "deletions");
    check(
        settings,
        JSON,
        &[r#"{"ACTION":"delete"}"#, r#"{"action":["delete"]}"#, "{", &"[".repeat(500)],
        "deletions",
    );
    check(
        settings,
        MULTIPART,
        &[&multipart(&[(r#"name="action""#, "delete")]), "junk"],
        "deletions",
    );
    check(settings, "content-type: text/plain", &["action=delete"], "deletions");
    check(&format!("{settings}?action=delete"), FORM, &["", "action=update"], "deletions");
    check(settings, FORM, &[&("a=1&".repeat(10_000) + "action=x")], "deletions");

    let checkout = "PUT https://shop.example/checkout";
    check(
        checkout,
        JSON,
        &[r#"{"order":{"total":101}}"#, r#"{"order":{"total":1e400}}"#],
        "large-orders",
    );
    check(
        checkout,
        FORM,
        &["order[total]=100.5", "order[total]=1,000", "order_total=900"],
        "large-orders",
    );
    check(checkout, FORM, &["order[total]=100", "total=900"], "");
}

#[test]
fn a_rule_that_denies_sees_every_spelling_of_an_address_and_a_method() {
    let paths = [
        "admin/",
        "admin",
        "ADMIN/users",
        "%61dmin/x",
        "%2561dmin/x",
        "/admin//x",
        "admin%2Fx",
        "admin;v=1/x",
        "admin./x",
        "x/..%2Fadmin/x",
        "x/..;/admin/x",
        "admin%5Cx",
        "admin%00.png",
        "admin/help/..%2Fusers",
        "admin/help//x",
        "ADMIN/help/x",
        "%252525252561dmin/x",
    ];
    for path in paths {
        check(&format!("GET https://docs.example/{path}"), FORM, &[""], "no-admin");
    }
    for start in [
        "https://docs.example.",
        "https://user:pw@docs.example",
        "http://DOCS.example",
        "https://a.b.example:443",
    ] {
        check(&format!("GET {start}/admin/help/x?q#f"), FORM, &[""], "no-admin");
    }
    let item = "POST http://2130706433:3000/items/4/";
    check(item, "X-HTTP-Method-Override: delete", &[""], "removals");
    check(item, FORM, &["_method=DELETE"], "removals");
    check(item, FORM, &["method=card"], "");
    check("GET https://docs.example/", "X-Original-URL: /admin/x", &[""], "no-admin");
    check(REFUND, "X_Rewrite_URL: /other", &[""], "refunds");
}

#[test]
fn a_command_rule_covers_aliases() {
    let rule = |method| POLICY.rule_for_command(method).map(|rule| rule.then);
    for method in [
        "DOM.setFileInputFiles",
        "Input.dispatchDragEvent",
        "Storage.getCookies",
        "Network.getAllCookies",
    ] {
        assert_eq!(rule(method), Some(Verdict::Deny), "{method}");
    }
    assert_eq!([rule("DOM.getDocument"), rule("DOMStorage.clear"), rule("")], [None; 3]);
}

#[test]
fn only_gated_hosts_are_intercepted_and_have_their_cookies_hidden() {
    assert_eq!(
        POLICY.fetch_patterns(),
        ["*.example*", "*127.0.0.1*:3000/*", "*git.example*", "*shop.example*"]
    );
    let one = |url| {
        Policy::parse(&format!("rules: [{{name: a, request: {{url: '{url}'}}, then: ask}}]"))
            .unwrap()
    };
    let domains = [
        "git.corp.test",
        ".git.corp.test",
        ".corp.test",
        "corp.test",
        ".a.git.corp.test",
        ".other.test",
    ];
    let gated = |url| domains.map(|domain| one(url).gates_cookie(domain));
    assert_eq!(gated("https://git.corp.test/x"), [true, true, true, false, false, false]);
    assert_eq!(gated("https://*.corp.test/x"), [true, true, true, false, true, false]);
    assert_eq!(gated("https://*/x"), [true; 6]);
    assert_eq!(one("http{s}?://:team.Bücher.test").fetch_patterns(), ["*.xn--bcher-kva.test*"]);
    assert_eq!(one("https://(git|code).corp.test").fetch_patterns(), ["*.corp.test*"]);
}

#[test]
fn a_host_shares_cookies_with_a_gated_one_under_the_same_domain() {
    let rules = "rules: [{name: a, request: {url: 'https://git.corp.test/x'}, then: ask}]";
    let hosts = ["git.corp.test", "wiki.corp.test", "corp.test.", "other.test", "127.0.0.1"];
    let shares = hosts.map(|host| Policy::parse(rules).unwrap().shares_cookies(host));
    assert_eq!(shares, [true, true, true, false, false]);
}

#[test]
fn the_file_reads_the_same_as_people_save_it() {
    let typed = format!(
        "\u{feff}{}",
        SHOP.replace("POST", "post").replace("then: ask", "then: Ask ").replace('\n', "\r\n")
    );
    assert_eq!(format!("{:?}", Policy::parse(&typed).unwrap()), format!("{:?}", *POLICY));
    assert!(!Policy::parse("rules: []").unwrap().restricts());
}

#[test]
fn a_bad_file_is_refused_with_its_line_and_its_cause() {
    let cases = [
        ("request: {url: 'wss://a.test/*'}", "could never match"),
        ("request: {url: 'a.test/*'}", "https://"),
        ("request: {url: 'https://a.test/x#y'}", "#fragment"),
        ("request: {url: 'https://a.test/x\\?y=1'}", "under `query`"),
        ("request: {url: 'https://a.test/(x'}", "no URL Pattern"),
        ("request: {url: 'https://a.te]t/x'}", "no URL Pattern"),
        ("request: {url: 'https://a.test', metod: POST}", "metod"),
        ("request: {url: 'https://a.test', method: PSOT}", "no HTTP method"),
        ("request: {url: 'https://a.test', method: []}", "at least one"),
        ("request: {url: 'https://a.test', body: {a: {}}}", "needs `is`"),
        ("request: {url: 'https://a.test', body: {a: {over: 5, at-most: 5}}}", "could never match"),
        ("request: {url: 'https://a.test', body: {a: {matches: '('}}}", "no regular expression"),
        ("command: setFileInputFiles", "no CDP command"),
        ("then: deny", "duplicate"),
    ];
    for (line, cause) in cases {
        let error = Policy::parse(&format!("rules:\n  - name: a\n    then: ask\n    {line}\n"))
            .unwrap_err()
            .to_string();
        assert!(error.contains(cause) && error.contains("line 4, column"), "{line}: {error}");
    }
    for (text, cause) in [
        ("", "empty"),
        ("# soon\n", "empty"),
        ("rule: []", "rule"),
        ("rules: [{name: a, then: ask}]", "either"),
    ] {
        let error = Policy::parse(text).unwrap_err().to_string();
        assert!(error.contains(cause), "{text}: {error}");
    }
}

/// Spells a path as `twists` say: letters in capitals or percent-encoded, slashes doubled.
fn respell(path: &str, twists: &[u8]) -> String {
    let twist = |(c, twist): (char, &u8)| match (c, twist % 4) {
        ('/', 1) => "//".into(),
        ('/', 2) => "/./".into(),
        ('/', _) | (_, 0) => c.to_string(),
        (_, 1) => c.to_uppercase().to_string(),
        _ => format!("%{:02x}", c as u32),
    };
    path.chars().zip(twists.iter().cycle()).map(twist).collect()
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn only_the_plain_spelling_of_a_small_refund_is_allowed(twists in prop::collection::vec(0..4u8, 1..24), cents in 0..10_000u32) {
        let path = respell("/orders/seven/refund", &twists);
        let url = Url::parse(&format!("https://shop.example{path}")).unwrap();
        let body = format!("amount={}.{:02}", cents / 100, cents % 100);
        let is_plain = url.path().starts_with("/orders/") && url.path().ends_with("/refund")
            && !url.path().contains('%') && !url.path().contains("//");
        let expected = if is_plain && cents <= 5000 { "small-refunds" } else { "refunds" };
        prop_assert_eq!(decide(&format!("POST {url}"), &[FORM], Body::Whole(body.as_bytes())), expected);
    }

    #[test]
    fn nothing_round_a_deletion_hides_it(before in "[a-z%&=;\\[\\]{\"]{0,12}", after in "[a-z%&=;\\[\\]}\"]{0,12}") {
        let body = format!("{before}&action=delete&{after}");
        prop_assert_eq!(decide("POST https://git.example/x", &[FORM], Body::Whole(body.as_bytes())), "deletions");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 96, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn the_decision_keeps_its_promises(steps in prop::collection::vec(any::<u8>(), 16..160)) {
        super::model::run(&steps);
    }
}
