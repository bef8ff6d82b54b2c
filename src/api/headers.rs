//! Reads the `X-Handoff-*` headers. Values are UTF-8, raw or percent-encoded.

use http::{HeaderMap, HeaderValue};
use percent_encoding::percent_decode_str;
use serde_json::Value;

use crate::{
    handoff::{
        Code, Labels, Mode, Refusal,
        options::{Fields, is_traceparent, keyword},
    },
    sharing::LoginName,
};

pub const PREFIX: &str = "x-handoff-";

#[derive(Debug, Default)]
pub struct Headers {
    /// The options of a raise, by their JSON names. Empty if the headers raise nothing.
    pub options: Fields,
    pub labels: Labels,
    /// For takeovers. By itself it raises nothing.
    pub login: Option<LoginName>,
    /// A malformed one is ignored, as W3C Trace Context requires.
    pub traceparent: Option<String>,
}

impl Headers {
    pub fn read(headers: &HeaderMap) -> Result<Self, Refusal> {
        let traceparent = headers.get("traceparent").and_then(|value| value.to_str().ok());
        let traceparent = traceparent.filter(|text| is_traceparent(text)).map(Into::into);
        let mut read = Self { traceparent, ..Self::default() };
        for (name, value) in headers {
            let Some(suffix) = name.as_str().strip_prefix(PREFIX) else { continue };
            let invalid =
                |fault: &str| Code::InvalidOption.because(format!("the header {name} {fault}"));
            let text =
                text(value).ok_or_else(|| invalid("must be UTF-8, raw or percent-encoded"))?;
            let (option, value) = match suffix {
                "reason" | "mode" | "action" => (suffix, Value::from(decoded(text))),
                "timeout-ms" => ("timeoutMs", number(text)),
                "labels" => {
                    read.labels.extend(
                        labels(text)
                            .ok_or_else(|| invalid("must read like team=billing,job=42"))?,
                    );
                    continue;
                }
                "login" => {
                    let login = LoginName::parse(&decoded(text))?;
                    if read.login.replace(login.clone()).is_some_and(|other| other != login) {
                        return Err(invalid("is given twice"));
                    }
                    continue;
                }
                _ => return Err(invalid("is unknown")),
            };
            if read
                .options
                .0
                .insert(option.into(), value.clone())
                .is_some_and(|other| other != value)
            {
                return Err(invalid("is given twice"));
            }
        }
        Ok(read)
    }

    /// Adds these to the options in a request's body.
    pub fn merge_into(self, body: &mut Fields) -> Result<(), Refusal> {
        for (name, value) in self.options.0 {
            if body
                .0
                .insert(name.clone(), value.clone())
                .is_some_and(|other| !other.is_null() && other != value)
            {
                return Err(Code::InvalidOption
                    .because(format!("{name} differs between the header and the body")));
            }
        }
        let is_approval = body.0.get("mode").and_then(keyword) == Some(Mode::Approval);
        if !is_approval && body.0.get("login").is_none_or(Value::is_null) {
            body.0.insert("login".into(), self.login.map(|name| name.to_string()).into());
        }
        let own: Labels = body.take("labels", "an object of strings")?.unwrap_or_default();
        body.0.insert("labels".into(), self.labels.into_iter().chain(own).collect());
        if body.0.get("traceparent").is_none_or(Value::is_null) {
            body.0.insert("traceparent".into(), self.traceparent.into());
        }
        Ok(())
    }
}

/// Text that is no number stays text, for the option's own error to name.
pub fn number(text: &str) -> Value {
    text.trim().parse().map_or_else(|_| text.into(), Value::Number)
}

fn text(value: &HeaderValue) -> Option<&str> {
    str::from_utf8(value.as_bytes()).ok().map(str::trim)
}

/// Raw text in which a `%` happens to precede two hex digits, such as `100%ab`, stays as it is.
fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8().unwrap_or(text.into()).into()
}

fn labels(text: &str) -> Option<Labels> {
    let pairs = text.split(',').filter(|pair| !pair.trim().is_empty());
    let label = |pair: &str| {
        pair.split_once('=').map(|(name, value)| (decoded(name.trim()), decoded(value.trim())))
    };
    pairs.map(label).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(name: &'static str, value: &[u8]) -> Result<Headers, Refusal> {
        let header = (http::HeaderName::from_static(name), HeaderValue::from_bytes(value).unwrap());
        Headers::read(&HeaderMap::from_iter([header]))
    }

    #[test]
    fn a_value_may_be_raw_or_encoded() {
        for (sent, meant) in
            [("確認 1+1", "確認 1+1"), ("%E7%A2%BA%20x", "確 x"), ("50% off%ab", "50% off%ab")]
        {
            assert_eq!(
                read("x-handoff-reason", sent.as_bytes()).unwrap().options.0["reason"],
                meant
            );
        }
        assert!(read("x-handoff-reason", b"caf\xe9").unwrap_err().message.contains("UTF-8"));
    }

    #[test]
    fn labels_are_split_before_they_are_decoded() {
        let labels = read("x-handoff-labels", b" team = a%2Cb , job=4=2,").unwrap().labels;
        assert_eq!(
            Vec::from_iter(labels),
            [("job".into(), "4=2".into()), ("team".into(), "a,b".into())]
        );
        assert!(read("x-handoff-labels", b"billing").is_err());
        assert!(read("x-handoff-timeout", b"5").unwrap_err().message.contains("unknown"));
    }
}
