//! Why the browser could not be reached, and how its own answers are passed to the agent.

use axum::response::IntoResponse;
use bytes::Bytes;
use http::{HeaderMap, Response, header};

use super::Address;
use crate::{
    handoff::{Code, Refusal},
    telemetry::{METRICS, UpstreamFault},
};

const REDIRECTS: &str =
    "the browser's address redirects; give --upstream the final one, which may begin https://";

pub enum Failure {
    Unreachable(String),
    /// The upstream's own answer, which the agent gets as it was.
    Refused(Box<Response<Bytes>>),
}

impl Failure {
    pub(super) fn at(address: &Address, cause: String) -> Self {
        Self::Unreachable(format!("cannot reach the browser at {address}: {cause}"))
    }

    pub(super) fn count(&self) {
        METRICS.upstream_failed(match self {
            Self::Unreachable(_) => UpstreamFault::Unreachable,
            Self::Refused(_) => UpstreamFault::Refused,
        });
        tracing::warn!("{}", Refusal::from(self).message);
    }
}

impl From<&Failure> for Refusal {
    fn from(failure: &Failure) -> Self {
        Code::BrowserUnusable.because(match failure {
            Failure::Unreachable(cause) => cause.clone(),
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
    let listed = headers.get_all(header::CONNECTION).iter().filter_map(|value| value.to_str().ok());
    let listed: Vec<&str> =
        listed.flat_map(|names| names.split(',')).map(str::trim).chain(OWN).collect();
    let kept = headers.iter().filter(|(name, _)| {
        let name = name.as_str();
        !name.starts_with("sec-websocket-")
            && !listed.iter().any(|own| own.eq_ignore_ascii_case(name))
    });
    kept.map(|(name, value)| (name.clone(), value.clone())).collect()
}
