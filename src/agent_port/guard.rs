//! Who may use the agent port. Web pages can reach a loopback port, directly or by pointing a name
//! of theirs at it, so anything that a browser sent is refused.

use std::{net::SocketAddr, sync::Arc};

use axum::{
    extract::{ConnectInfo, Request, State},
    middleware::Next,
    response::{IntoResponse, Response},
};
use http::{HeaderMap, StatusCode, header, uri::Authority};
use percent_encoding::percent_decode_str;
use url::Host;

use crate::{
    handoff::{Code, Refusal},
    net::{
        refusal_log,
        token::{Failures, Token, bearer},
        websocket,
    },
    registry::Registry,
    upstream::{self, Upstream, address::pairs},
};

const PARAMETER: &str = "handback_token=";

pub struct Guard {
    token: Option<Token>,
    failures: Failures,
    upstream: Arc<Upstream>,
}

/// The query as the agent sent it, token and all, for the addresses that it is sent back to.
#[derive(Clone)]
pub struct SentQuery(pub String);

impl Guard {
    pub fn new(token: Option<Token>, registry: &Registry) -> Self {
        let failures = Failures::new(registry.limits.max_failed_tokens);
        Self { token, failures, upstream: registry.upstream.clone() }
    }

    /// Takes the agent token out of a request that may pass.
    fn admit(&self, request: &mut Request, peer: SocketAddr) -> Result<(), Refusal> {
        let headers = request.headers();
        if let Some(sign) = sign_of_a_page(headers) {
            let message = format!("web pages may not use the agent port, and {sign}");
            return Err(Code::Forbidden.because(message));
        }
        let sent = request.uri().query().unwrap_or_default().to_owned();
        let (tokens, rest): (Vec<_>, Vec<_>) =
            pairs(Some(&sent)).partition(|pair| pair.starts_with(PARAMETER));
        let mut in_query = tokens
            .iter()
            .map(|pair| percent_decode_str(&pair[PARAMETER.len()..]).decode_utf8_lossy());
        match &self.token {
            None if is_loopback(headers) || self.is_signed_for_upstream(request) => {}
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
                let is_missing = tokens.is_empty() && bearer(headers).is_none();
                let fault = if is_missing { "missing" } else { "wrong" };
                let message = format!(
                    "the agent token is {fault}; give it as a bearer header or as ?handback_token="
                );
                return Err(self.failures.refuse(peer.ip(), &message));
            }
        }
        let query = if rest.is_empty() { String::new() } else { format!("?{}", rest.join("&")) };
        *request.uri_mut() = format!("{}{query}", request.uri().path()).parse().unwrap_or_default();
        request.extensions_mut().insert(SentQuery(sent));
        Ok(())
    }

    /// AWS's signed headers include the service's own `Host`. Only an upgrade may have it, because
    /// a page cannot make one without an `Origin`.
    fn is_signed_for_upstream(&self, request: &Request) -> bool {
        let host = request.headers().get(header::HOST);
        websocket::is_upgrade(request) && host.is_some_and(|host| self.upstream.is_named(host))
    }
}

/// Passes on what may pass, and logs why a client could not connect.
pub async fn check(
    State(guard): State<Arc<Guard>>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    mut request: Request,
    next: Next,
) -> Response {
    if guard.upstream.sent(request.headers()) {
        return (StatusCode::LOOP_DETECTED, upstream::LOOP).into_response();
    }
    if let Err(refusal) = guard.admit(&mut request, peer) {
        refusal_log::warn(peer.ip(), &refusal.message);
        return refusal.into_response();
    }
    let is_upgrade = websocket::is_upgrade(&request);
    let response = next.run(request).await;
    if is_upgrade && let Some(Refusal { code, message }) = response.extensions().get() {
        match code {
            // The upstream has logged it.
            Code::BrowserUnusable => {}
            // Its message lists the tabs' addresses.
            Code::NoSuchTab => refusal_log::warn(peer.ip(), "its headers found no tab to raise on"),
            _ => refusal_log::warn(peer.ip(), message),
        }
    }
    response
}

/// What shows that a browser sent the request for a page.
fn sign_of_a_page(headers: &HeaderMap) -> Option<&'static str> {
    let has = |name, value| headers.get(name).is_some_and(|given| given == value);
    if headers.contains_key(header::ORIGIN) {
        return Some("this request has an Origin header; have the client leave it out");
    }
    // ChromeDriver fetches with Chromium's network code. `none` alone is not enough: an address that
    // was typed keeps it through a site's redirects, and so does a prefetch.
    let is_driver = has("sec-fetch-site", "none")
        && has("sec-fetch-mode", "no-cors")
        && has("sec-fetch-dest", "empty")
        && !headers.contains_key("sec-purpose");
    if headers.contains_key("sec-fetch-site") && !is_driver {
        return Some("this request's Sec-Fetch headers say that a browser sent it for one");
    }
    None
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
