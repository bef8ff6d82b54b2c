//! The input is used twice. Its bytes choose a policy and a request, whose decision must keep its
//! promises. And it is a policy file, which must read the same with a BOM and CRLF.
#![no_main]

#[path = "../../src/policy/model.rs"]
mod model;

use handback::policy::{Body, Policy, Request, Verdict};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    model::run(bytes);

    let Ok(text) = str::from_utf8(bytes) else { return };
    let Ok(policy) = Policy::parse(text) else { return };
    for url in text.split(['\'', ' ']).filter_map(|word| url::Url::parse(word).ok()) {
        let request = Request { method: "POST", url: &url, headers: &[], body: Body::Whole(bytes) };
        policy.rule_for_request(&request);
    }
    if !text.contains(['\r', '\u{feff}']) {
        let saved = Policy::parse(&format!("\u{feff}{}", text.replace('\n', "\r\n")));
        assert_eq!(format!("{:?}", saved.expect("the same policy")), format!("{policy:?}"));
    }
});
