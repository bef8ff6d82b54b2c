//! Why the browser could not be reached, and how its own answers are passed to the agent.

use axum::response::IntoResponse;
use bytes::Bytes;
use http::{HeaderMap, HeaderName, Response, StatusCode, header};

use super::Address;
use crate::{
    handoff::{Code, Refusal},
    telemetry::{METRICS, UpstreamFault},
};

const REDIRECTS: &str =
    "the browser's address redirects; give --upstream the final one, which may begin https://";
pub const LOOP: &str = "--upstream leads back to this handback's own agent port. Name the browser's \
    port, or move --listen: the chromedp/headless-shell image, for one, forwards 9222 to 9223";

pub enum Failure {
    /// The browser may yet come up.
    Unreachable(String),
    /// Trying again would change nothing.
    Unusable(String),
    /// The upstream's own answer, which the agent gets as it was.
    Refused(Box<Response<Bytes>>),
}

impl Failure {
    pub(super) fn at(address: &Address, cause: impl std::fmt::Display) -> Self {
        Self::Unreachable(format!("cannot reach the browser at {address}: {cause}"))
    }

    /// An answer that is not the one that was asked for.
    pub(super) fn refused(address: &Address, mut answer: Response<Bytes>) -> Self {
        if answer.status() == StatusCode::LOOP_DETECTED {
            return Self::Unusable(LOOP.into());
        }
        // The agent chose the path and we gave the key, so this could be any page of a service's API.
        if answer.status().is_success() {
            return Self::Unusable(format!("{address} has a page at that path, not a WebSocket"));
        }
        super::headers::hide(&address.headers, &mut answer);
        super::headers::hide_query(address.url().query(), &mut answer);
        Self::Refused(answer.into())
    }

    pub(super) fn status(&self) -> Option<StatusCode> {
        match self {
            Self::Refused(answer) => Some(answer.status()),
            Self::Unreachable(_) | Self::Unusable(_) => None,
        }
    }

    pub(super) fn count(&self) {
        METRICS.upstream_failed(match self {
            Self::Unreachable(_) | Self::Unusable(_) => UpstreamFault::Unreachable,
            Self::Refused(_) => UpstreamFault::Refused,
        });
        tracing::warn!("{}", Refusal::from(self).message);
    }
}

impl From<&Failure> for Refusal {
    fn from(failure: &Failure) -> Self {
        Code::BrowserUnusable.because(match failure {
            Failure::Unreachable(cause) | Failure::Unusable(cause) => cause.clone(),
            Failure::Refused(answer) if answer.status().is_redirection() => REDIRECTS.into(),
            Failure::Refused(answer) => {
                format!("the browser refused the connection with {}", answer.status())
            }
        })
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> axum::response::Response {
        match self {
            Self::Refused(answer) => relay(*answer),
            unreachable => Refusal::from(&unreachable).into_response(),
        }
    }
}

/// The upstream's answer, without the headers that were about its own connection.
pub fn relay(answer: Response<Bytes>) -> axum::response::Response {
    // An agent that followed it would go round the pause, and learn any token in the address.
    if answer.status().is_redirection() {
        return Code::BrowserUnusable.because(REDIRECTS).into_response();
    }
    let (head, body) = answer.into_parts();
    (head.status, end_to_end(&head.headers), body).into_response()
}

pub fn end_to_end(headers: &HeaderMap) -> HeaderMap {
    let listed = headers.get_all(header::CONNECTION).iter().filter_map(|value| value.to_str().ok());
    let listed: Vec<&str> = listed.flat_map(|names| names.split(',')).map(str::trim).collect();
    let kept = headers.iter().filter(|(name, _)| {
        !is_per_connection(name)
            && !listed.iter().any(|own| own.eq_ignore_ascii_case(name.as_str()))
    });
    kept.map(|(name, value)| (name.clone(), value.clone())).collect()
}

/// Whether handback sets this header itself, for each connection that it makes.
pub(super) fn is_per_connection(name: &HeaderName) -> bool {
    const OWN: [&str; 11] = [
        "connection",
        "keep-alive",
        "proxy-authenticate",
        "proxy-authorization",
        "te",
        "trailer",
        "transfer-encoding",
        "upgrade",
        "host",
        "content-length",
        "accept-encoding",
    ];
    OWN.contains(&name.as_str()) || name.as_str().starts_with("sec-websocket-")
}
