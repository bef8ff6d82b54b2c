//! The headers of `--upstream-header`. They are credentials, so no error, log or agent gets a value.

use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue, Response, header};
use secrecy::{ExposeSecret, SecretString};

const HIDDEN: &str = "[redacted]";
/// Anything shorter is a setting, and would be found in text that has nothing to do with it.
const SHORTEST_SECRET: usize = 8;

#[derive(Debug, Clone, Default, clap::Args)]
pub struct HeaderArgs {
    /// A header for the browser, hidden from agents; repeat it, or put one on each line of the variable
    #[arg(
        long,
        env = "HANDBACK_UPSTREAM_HEADER",
        hide_env_values = true,
        value_delimiter = '\n',
        value_name = "'NAME: VALUE'",
        help_heading = "Browser"
    )]
    upstream_header: Vec<SecretString>,
}

impl HeaderArgs {
    pub fn check(&self) -> anyhow::Result<HeaderMap> {
        let lines = self.upstream_header.iter().map(|line| line.expose_secret().trim());
        let mut headers = HeaderMap::new();
        for (place, line) in (1..).zip(lines.filter(|line| !line.is_empty())) {
            let (name, value) = parse(line)
                .map_err(|cause| anyhow::anyhow!("--upstream-header number {place} {cause}"))?;
            if name == header::HOST || !super::failure::is_per_connection(&name) {
                headers.append(name, value);
            }
        }
        Ok(headers)
    }
}

fn parse(line: &str) -> Result<(HeaderName, HeaderValue), &'static str> {
    if line.starts_with(['"', '\'', '“', '‘']) {
        return Err("has quotes round it, which would be part of the header; leave them out");
    }
    let (name, value) = line.split_once(':').ok_or("has no colon; write it as 'Name: value'")?;
    let name = name.trim().parse().map_err(|_| "has no valid name; write it as 'Name: value'")?;
    let value = value.trim();
    if value.is_empty() || value.eq_ignore_ascii_case("bearer") {
        return Err("has no value; is a shell variable unset?");
    }
    let mut value = HeaderValue::from_str(value).map_err(|_| "has a control character")?;
    value.set_sensitive(true);
    Ok((name, value))
}

/// Takes what was `sent` out of an answer, since a service may quote the key that it refuses.
pub fn hide(sent: &HeaderMap, answer: &mut Response<Bytes>) {
    hide_each(secrets(sent), answer);
}

/// The same for a key in the address's query.
pub fn hide_query(query: Option<&str>, answer: &mut Response<Bytes>) {
    let values = super::address::pairs(query).filter_map(|pair| Some(pair.split_once('=')?.1));
    hide_each(values.filter(|value| value.len() >= SHORTEST_SECRET), answer);
}

fn hide_each<'a>(secrets: impl Iterator<Item = &'a str>, answer: &mut Response<Bytes>) {
    for secret in secrets {
        let is_in = |text: &[u8]| memchr::memmem::find(text, secret.as_bytes()).is_some();
        if is_in(answer.body()) {
            let body = String::from_utf8_lossy(answer.body()).replace(secret, HIDDEN);
            *answer.body_mut() = body.into();
        }
        for value in answer.headers_mut().values_mut().filter(|value| is_in(value.as_bytes())) {
            *value = HeaderValue::from_static(HIDDEN);
        }
    }
}

/// Each whole value, then its words, such as the token after `Bearer` or one cookie.
fn secrets(sent: &HeaderMap) -> impl Iterator<Item = &str> {
    let values = sent.iter().filter(|(name, _)| *name != header::HOST);
    let values = values.filter_map(|(_, value)| str::from_utf8(value.as_bytes()).ok());
    let parts =
        values.flat_map(|value| [value].into_iter().chain(value.split([' ', ',', ';', '='])));
    parts.filter(|part| part.len() >= SHORTEST_SECRET)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(lines: &[&str]) -> anyhow::Result<HeaderMap> {
        HeaderArgs { upstream_header: lines.iter().map(|&line| line.into()).collect() }.check()
    }

    #[test]
    fn headers_are_read_as_people_type_them() {
        let headers = check(&[" X-Key :a:b \r", "", "x-key:c", "Upgrade: websocket"]).unwrap();
        assert_eq!(headers.get_all("x-key").iter().collect::<Vec<_>>(), ["a:b", "c"]);
        assert_eq!(headers.len(), 2);
    }

    #[test]
    fn a_key_that_a_service_quotes_from_the_query_is_hidden() {
        let mut answer = Response::new(Bytes::from("bad token k3y-k3y-k3y for timeout 5"));
        hide_query(Some("token=k3y-k3y-k3y&timeout=5"), &mut answer);
        assert_eq!(answer.body(), "bad token [redacted] for timeout 5");
    }

    #[test]
    fn a_bad_header_is_named_by_its_place_and_never_quoted() {
        for (line, cause) in [
            ("hush", "no colon"),
            ("Bearer hush: x", "no valid name"),
            ("'Key: hush'", "quotes"),
            ("Authorization: Bearer ", "no value"),
            ("Key: hush\rOther: x", "control character"),
        ] {
            let error = check(&["Good: one", line]).unwrap_err().to_string();
            assert!(error.contains("number 2") && error.contains(cause), "{error}");
            assert!(!error.contains("hush"), "{error}");
        }
    }
}
