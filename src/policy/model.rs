//! Makes a policy and a request out of bytes, and checks what the decision promises. The property
//! test and the fuzzer both run it.

use url::Url;

use super::{Body, Policy, Request, Verdict};

const SITES: [&str; 5] = [
    "https://shop.example",
    "https://*.example",
    "http://shop.example:8080",
    "http{s}?://:team.shop.example",
    "https://*",
];
const PATHS: [&str; 5] = ["/*", "/pay", "/pay/*", "/orders/:id/pay", "/"];
const RULE_METHODS: [&str; 4] = ["", "method: POST,", "method: [get, delete],", "method: PUT,"];
const CONDITIONS: [&str; 5] = [
    "",
    "body: {amount: {at-most: 50}},",
    "body: {amount: {over: 50}},",
    "body: {action: {is: delete}},",
    "query: {action: {matches: '^del'}},",
];

const ORIGINS: [&str; 7] = [
    "https://shop.example",
    "http://shop.example:8080",
    "https://a.shop.example",
    "https://shop.example.",
    "https://me@shop.example",
    "http://shop.example",
    "https://other.test",
];
const SEGMENTS: [&str; 10] =
    ["pay", "pay", "orders", "7", "PAY", "%70ay", "", "..%2f", "pay;x", "%2570ay"];
const METHODS: [&str; 5] = ["POST", "GET", "DELETE", "HEAD", "PUT"];
const HEADERS: [(&str, &str); 7] = [
    ("content-type", "application/x-www-form-urlencoded"),
    ("content-type", "application/x-www-form-urlencoded"),
    ("Content-Type", "application/json"),
    ("content-type", "multipart/form-data; boundary=B"),
    ("content-encoding", "gzip"),
    ("x-http-method-override", "DELETE"),
    ("x-original-url", "/pay"),
];
const FIELDS: [&str; 10] = [
    "amount=5",
    "amount=900",
    "action=delete",
    "Action[]=Delete",
    "_method=PUT",
    "&",
    ";",
    r#"{"amount":5}"#,
    r#"{"action":"delete"}"#,
    "--B\r\nContent-Disposition: form-data; name=\"amount\"\r\n\r\n5\r\n--B--\r\n",
];

struct Choices<'a>(std::slice::Iter<'a, u8>);

impl Choices<'_> {
    fn one<T: Copy>(&mut self, of: &[T]) -> T {
        of[self.0.next().map_or(0, |byte| usize::from(*byte) % of.len())]
    }

    fn some<T: Copy>(&mut self, of: &[T]) -> Vec<T> {
        (0..self.one(&[1, 1, 0, 2, 3])).map(|_| self.one(of)).collect()
    }
}

/// What the choices leave of `bytes` may become the body.
pub fn run(bytes: &[u8]) {
    let mut choose = Choices(bytes.iter());
    let mut rules = Vec::new();
    for _ in 0..choose.one(&[1, 2, 3]) {
        let (method, condition) = (choose.one(&RULE_METHODS), choose.one(&CONDITIONS));
        let (site, path) = (choose.one(&SITES), choose.one(&PATHS));
        let then = choose.one(&[Verdict::Allow, Verdict::Ask, Verdict::Deny]);
        rules.push((format!("{{{method} {condition} url: '{site}{path}'}}"), then));
    }
    let (origin, path) = (choose.one(&ORIGINS), choose.some(&SEGMENTS).join("/"));
    let url = format!("{origin}/{path}?{}", choose.some(&FIELDS[..7]).concat());
    let url = Url::parse(&url).expect("an address");
    let headers = choose.some(&HEADERS).into_iter();
    let headers: Vec<_> = headers.map(|(name, value)| (name.into(), value.into())).collect();
    let (method, fields) = (choose.one(&METHODS), choose.some(&FIELDS).concat());
    let body =
        if choose.one(&[true, true, false]) { fields.as_bytes() } else { choose.0.as_slice() };
    check(&rules, &Request { method, url: &url, headers: &headers, body: Body::Whole(body) });
}

fn check(rules: &[(String, Verdict)], request: &Request) {
    let mut first_to_match = None;
    for (place, (pattern, then)) in rules.iter().enumerate() {
        let [allowing, denying] =
            [Verdict::Allow, Verdict::Deny].map(|then| policy(&[(pattern.clone(), then)]));
        let matches = |policy: &Policy, request| policy.rule_for_request(request).is_some();
        let (is_allowed, is_denied) = (matches(&allowing, request), matches(&denying, request));
        assert!(!is_allowed || is_denied, "{pattern} allows what it would not deny");

        let unread = Request { body: Body::Unknown, ..*request };
        assert!(!matches(&allowing, &unread) || !pattern.contains("body:"), "doubt allows");
        assert!(!is_denied || matches(&denying, &unread), "hiding the body gets past {pattern}");
        if is_denied {
            let host = request.url.host_str().unwrap_or_default();
            assert!(denying.gates_cookie(host), "the cookies of {host} are readable");
            let is_paused = |wildcard: &String| fits_wildcard(wildcard, request.url.as_str());
            assert!(denying.fetch_patterns().iter().any(is_paused), "the browser lets it by");
        }
        if (if *then == Verdict::Allow { is_allowed } else { is_denied })
            && first_to_match.is_none()
        {
            first_to_match = Some(format!("rule-{place}"));
        }
    }
    let decider = policy(rules).rule_for_request(request).map(|rule| rule.name.clone());
    assert_eq!(decider, first_to_match);
}

fn policy(rules: &[(String, Verdict)]) -> Policy {
    let line = |(place, (pattern, then)): (usize, &(String, Verdict))| {
        format!("\n  - {{name: rule-{place}, request: {pattern}, then: {then}}}")
    };
    let lines: String = rules.iter().enumerate().map(line).collect();
    Policy::parse(&format!("rules:{lines}")).expect("a policy")
}

/// For a wildcard that begins and ends with `*`.
fn fits_wildcard(wildcard: &str, text: &str) -> bool {
    wildcard.split('*').try_fold(text, |rest, part| Some(rest.split_once(part)?.1)).is_some()
}
