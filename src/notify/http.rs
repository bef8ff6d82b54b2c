//! Requests to a channel's service. Its address is a secret, and its replies may repeat a link, so
//! neither is ever put in a fault as it is.

use std::{sync::OnceLock, time::Duration};

use anyhow::{Context, anyhow, ensure};
use http::{Method, StatusCode, header};
use reqwest::{Client, RequestBuilder, Response};
use serde_json::Value;
use url::Url;

use super::{
    channel::{ChannelFault, Retry},
    message::clip,
};
use crate::{
    net, public_url,
    text::{check_scheme, one_line},
};

/// The most that is read of a reply. A batch of Telegram's updates is the longest.
const MAX_REPLY_BYTES: usize = 1 << 20;

/// Parses a flag's address. The error does not repeat it.
pub fn address(text: &str, flag: &str) -> anyhow::Result<Url> {
    check_scheme(text).map_err(|cause| anyhow!("{flag} is not an address: {cause}"))?;
    let url = Url::parse(text.trim()).with_context(|| format!("{flag} is not a whole address"))?;
    ensure!(matches!(url.scheme(), "http" | "https"), "{flag} must begin with https:// or http://");
    Ok(url)
}

pub struct Service {
    pub url: Url,
    pub timeout: Duration,
    /// Made on first use, so that an idle proxy has read no certificates.
    client: OnceLock<Result<Client, ChannelFault>>,
}

impl Service {
    pub fn new(url: Url, timeout: Duration) -> Self {
        Self { url, timeout, client: OnceLock::new() }
    }

    /// A request to `path` under the service's address, with its query kept.
    pub fn at(&self, method: Method, path: &[&str]) -> Result<RequestBuilder, ChannelFault> {
        let mut url = self.url.clone();
        if let (false, Ok(mut segments)) = (path.is_empty(), url.path_segments_mut()) {
            segments.pop_if_empty().extend(path);
        }
        self.request(method, url)
    }

    pub fn request(&self, method: Method, url: Url) -> Result<RequestBuilder, ChannelFault> {
        let client =
            self.client.get_or_init(|| self.client()).as_ref().map_err(ChannelFault::clone)?;
        Ok(client.request(method, url).timeout(self.timeout))
    }

    fn client(&self) -> Result<Client, ChannelFault> {
        let client = public_url::http_client(&self.url);
        let client = client.map_err(|cause| ChannelFault::lasting(cause.to_string()))?;
        client.build().map_err(|cause| ChannelFault::lasting(net::explain(cause)))
    }
}

pub fn unreachable(error: reqwest::Error) -> ChannelFault {
    if error.is_timeout() {
        return ChannelFault::passing("no answer in time (--channel-timeout)");
    }
    let error = anyhow::Error::new(error.without_url());
    ChannelFault::passing(format!(
        "the connection failed: {}",
        quote(&error.root_cause().to_string())
    ))
}

pub struct ServiceReply {
    pub status: StatusCode,
    /// A body that is not JSON is a string.
    pub body: Value,
    retry_after: Option<Duration>,
}

impl ServiceReply {
    pub async fn to(request: RequestBuilder) -> Result<Self, ChannelFault> {
        let response = request.send().await.map_err(unreachable)?;
        let (status, retry_after) = (response.status(), retry_after(&response));
        // The status alone says whether a message was taken, and a retry would send it twice.
        let body = read(response).await.unwrap_or_default();
        let body = serde_json::from_slice(&body)
            .unwrap_or_else(|_| String::from_utf8_lossy(&body).trim().into());
        Ok(Self { status, body, retry_after })
    }

    /// The body of a success. `explanation` is the JSON pointer to the service's words for a failure.
    pub fn or_fault(self, explanation: Option<&str>) -> Result<Value, ChannelFault> {
        if self.status.is_success() {
            return Ok(self.body);
        }
        let words = explanation.and_then(|pointer| self.body.pointer(pointer)?.as_str());
        let cause = match words.map(quote).filter(|words| !words.is_empty()) {
            Some(words) => format!("HTTP {}: {words}", self.status.as_u16()),
            None => format!("HTTP {}", self.status),
        };
        // Discord's and Telegram's own figures, which are finer than the header's.
        let stated = ["/retry_after", "/parameters/retry_after"]
            .into_iter()
            .find_map(|pointer| seconds(self.body.pointer(pointer)?.as_f64()?));
        let retry = match (self.status.as_u16(), stated.or(self.retry_after)) {
            (429 | 503, Some(wait)) => Retry::After(wait),
            (408 | 425 | 429 | 500.., _) => Retry::Soon,
            _ => Retry::Never,
        };
        let advice = [("HTTP 3", "redirects are not followed, so give the final address")];
        Err(ChannelFault { cause, retry }.advise(&advice))
    }
}

async fn read(mut response: Response) -> reqwest::Result<Vec<u8>> {
    let mut body = Vec::new();
    while body.len() < MAX_REPLY_BYTES
        && let Some(chunk) = response.chunk().await?
    {
        body.extend(chunk);
    }
    Ok(body)
}

fn retry_after(response: &Response) -> Option<Duration> {
    let text = response.headers().get(header::RETRY_AFTER)?.to_str().ok()?.trim();
    text.parse().ok().and_then(seconds).or_else(|| {
        let date = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(text).ok()?;
        date.duration_since(jiff::Timestamp::now()).try_into().ok()
    })
}

fn seconds(seconds: f64) -> Option<Duration> {
    Duration::try_from_secs_f64(seconds).ok()
}

/// A service's words, without any that could be an address or a token.
pub fn quote(words: &str) -> String {
    let is_name = |word: &str| {
        let has_one_case = word == word.to_lowercase() || word == word.to_uppercase();
        has_one_case && word.chars().all(|c| c.is_ascii_alphabetic() || c == '_')
    };
    let is_safe = |word: &str| !word.contains(['/', '#']) && (word.len() < 24 || is_name(word));
    let words = one_line(words);
    let words: Vec<_> =
        words.split(' ').map(|word| if is_safe(word) { word } else { "…" }).collect();
    clip(&words.join(" "), 160)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn fault(status: u16, body: Value) -> ChannelFault {
        let status = StatusCode::from_u16(status).unwrap();
        ServiceReply { status, body, retry_after: None }.or_fault(Some("/description")).unwrap_err()
    }

    #[test]
    fn a_refusal_that_repeats_the_link_is_quoted_without_it() {
        let description = "Bad Request: button URL 'https://a.example/h/1#token' is invalid";
        let fault = fault(400, json!({"description": description}));
        assert_eq!(fault, ChannelFault::lasting("HTTP 400: Bad Request: button URL … is invalid"));
        assert_eq!(quote("bad xoxb-1234567890-abcdefghijklmnop"), "bad …");
    }

    #[test]
    fn only_what_may_pass_is_retried() {
        let wait = |ms| Retry::After(Duration::from_millis(ms));
        for (status, body, retry) in [
            (429, json!({"retry_after": 0.25}), wait(250)),
            (429, json!({"parameters": {"retry_after": 3}}), wait(3000)),
            (429, json!({"retry_after": -1}), Retry::Soon),
            (502, json!("<html>"), Retry::Soon),
            (302, json!(""), Retry::Never),
            (410, json!(""), Retry::Never),
        ] {
            assert_eq!(fault(status, body).retry, retry, "{status}");
        }
    }
}
