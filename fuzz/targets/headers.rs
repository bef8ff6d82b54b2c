//! Header lines, a blank line and a body. What is accepted as a raise is within the limits.
#![no_main]

use std::sync::LazyLock;

use handback::{
    api::{headers::Headers, http::body_fields},
    handoff::{Options, Refusal},
    limits::Limits,
};
use http::{HeaderMap, HeaderName, HeaderValue};

static LIMITS: LazyLock<Limits> = LazyLock::new(Limits::default);

fn raise(data: &[u8]) -> Result<Options, Refusal> {
    let mut lines = data.split(|byte| *byte == b'\n');
    let header = |line: &[u8]| {
        let (name, value) = line.split_at(line.iter().position(|byte| *byte == b':')?);
        HeaderName::from_bytes(name).ok().zip(HeaderValue::from_bytes(&value[1..]).ok())
    };
    let headers: HeaderMap = lines.by_ref().map_while(header).collect();
    let mut fields = body_fields(lines.next().unwrap_or_default())?;
    Headers::read(&headers)?.merge_into(&mut fields)?;
    Options::parse(fields, &LIMITS)
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    if let Ok(options) = raise(data) {
        assert!((1..=LIMITS.max_text_length).contains(&options.reason.chars().count()));
        assert!(!options.timeout.is_zero() && options.timeout <= LIMITS.max_timeout);
        assert!(options.labels.len() <= LIMITS.max_labels);
    }
});
