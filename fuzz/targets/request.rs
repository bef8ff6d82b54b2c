//! An address, a content type and a body, each on a line. What is shown of them is what a hub
//! accepts. And the body, as a field's value in each format, never gets another field past a rule.
#![no_main]

use std::sync::LazyLock;

use handback::{
    handoff::ask::Veil,
    policy::{Body, Field, FieldValue, Policy, Request},
    text::spelled_out,
};
use serde_json::json;
use url::{Url, form_urlencoded};

static POLICY: LazyLock<Policy> = LazyLock::new(|| {
    let request = "{ url: 'https://shop.example/*', body: { amount: { over: 50 } } }";
    Policy::parse(&format!("rules: [{{ name: large, request: {request}, then: deny }}]")).unwrap()
});

fn post<T>(url: &Url, kind: &str, body: &[u8], with: impl Fn(&Request) -> T) -> T {
    let headers = [("Content-Type".into(), kind.into())];
    with(&Request { method: "POST", url, headers: &headers, body: Body::Whole(body) })
}

fn pair(Field { name, value }: Field) -> (String, String) {
    let (FieldValue::Text(text) | FieldValue::File { name: text, .. }) = value;
    (name, text)
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let [path, kind, body] = data.splitn(3, |byte| *byte == b'\n').collect::<Vec<_>>()[..] else {
        return;
    };
    let [path, kind, text] = [path, kind, body].map(String::from_utf8_lossy);
    let Ok(url) = Url::parse(&format!("https://shop.example/{path}")) else { return };

    let (fields, is_whole) = post(&url, &kind, body, |request| {
        POLICY.rule_for_request(request);
        request.all_fields()
    });
    let fields: Vec<_> = fields.into_iter().map(pair).collect();
    let veil = Veil { tested: &["amount"], hide: &str::to_owned, was_typed: &|_| false };
    let (shown, address) = (veil.fields(&fields, !is_whole), veil.url(&url));
    assert!(shown.is_sound(), "{shown:?}");
    assert_eq!(shown.fields.len() + shown.omitted, fields.len());
    assert!(address.starts_with("https://shop.example/") && address.len() <= 4096);
    assert_eq!(spelled_out(&address), address);

    let pairs = [("note", &*text), ("amount", "900")];
    let part = |(name, value)| {
        format!("--cut\r\nContent-Disposition: form-data; name=\"{name}\"\r\n\r\n{value}\r\n")
    };
    let form = form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish();
    for (kind, body) in [
        ("application/x-www-form-urlencoded", form),
        ("application/json", json!({"note": text, "amount": 900}).to_string()),
        ("multipart/form-data; boundary=cut", pairs.map(part).concat() + "--cut--\r\n"),
    ] {
        let is_caught = |request: &Request| POLICY.rule_for_request(request).is_some();
        assert!(post(&url, kind, body.as_bytes(), is_caught), "{body:?} gets past");
    }
});
