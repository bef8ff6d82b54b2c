//! Who may use the agent port. Web pages can reach a loopback port, directly or by pointing a name
//! of theirs at it, so anything that a browser sent is refused.

use std::{net::SocketAddr, sync::Arc};

use axum::{
    extract::{ConnectInfo, Request, State},
    middleware::Next,
    response::Response,
};
use http::{HeaderMap, header, uri::Authority};
use percent_encoding::percent_decode_str;
use url::Host;

use crate::{
    handoff::{Code, Refusal},
    limits::Limits,
    net::token::{Failures, Token, bearer},
    upstream::address::pairs,
};

const PARAMETER: &str = "handback_token=";

pub struct Guard {
    token: Option<Token>,
    failures: Failures,
}

/// The query as the agent sent it, token and all, for the addresses that it is sent back to.
#[derive(Clone)]
pub struct SentQuery(pub String);

impl Guard {
    pub fn new(token: Option<Token>, limits: &Limits) -> Self {
        Self { token, failures: Failures::new(limits.max_failed_tokens) }
    }
}

/// Passes the request on without the agent token.
pub async fn check(
    State(guard): State<Arc<Guard>>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    mut request: Request,
    next: Next,
) -> Result<Response, Refusal> {
    let headers = request.headers();
    if headers.contains_key(header::ORIGIN) || headers.contains_key("sec-fetch-site") {
        return Err(
            Code::Forbidden.because("web pages may not use the agent port; send no Origin header")
        );
    }
    let sent = request.uri().query().unwrap_or_default().to_owned();
    let (tokens, rest): (Vec<_>, Vec<_>) =
        pairs(Some(&sent)).partition(|pair| pair.starts_with(PARAMETER));
    let mut in_query =
        tokens.iter().map(|pair| percent_decode_str(&pair[PARAMETER.len()..]).decode_utf8_lossy());
    match &guard.token {
        None if is_loopback(headers) => {}
        None => {
            return Err(Code::Forbidden.because(
                "the Host must be localhost or a loopback address, unless --agent-token is set",
            ));
        }
        Some(token) if bearer(headers).is_some_and(|given| token.matches(given)) => {
            request.headers_mut().remove(header::AUTHORIZATION);
        }
        Some(token) if in_query.any(|given| token.matches(&given)) => {}
        Some(_) => {
            let message = "give the agent token as a bearer header or as ?handback_token=";
            return Err(guard.failures.refuse(peer.ip(), message));
        }
    }
    let query = if rest.is_empty() { String::new() } else { format!("?{}", rest.join("&")) };
    *request.uri_mut() = format!("{}{query}", request.uri().path()).parse().unwrap_or_default();
    request.extensions_mut().insert(SentQuery(sent.clone()));
    Ok(next.run(request).await)
}

pub fn authority(headers: &HeaderMap) -> Option<Authority> {
    headers.get(header::HOST)?.as_bytes().try_into().ok()
}

fn is_loopback(headers: &HeaderMap) -> bool {
    match authority(headers).and_then(|authority| Host::parse(authority.host()).ok()) {
        Some(Host::Domain(name)) => name.trim_end_matches('.') == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}
