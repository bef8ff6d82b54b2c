//! Who is an operator.

use std::{net::SocketAddr, sync::Arc};

use axum::{
    extract::{ConnectInfo, Request, State},
    middleware::Next,
    response::Response,
};
use http::{HeaderMap, header};
use percent_encoding::percent_decode_str;

use crate::{
    handoff::Refusal,
    limits::Limits,
    net::token::{Failures, Token, bearer},
};

/// A browser cannot set headers on a WebSocket, so it offers this subprotocol and then the token.
pub const PROTOCOL: &str = "handback";

pub struct Operators {
    token: Token,
    failures: Failures,
}

impl Operators {
    pub fn new(token: Token, limits: &Limits) -> Arc<Self> {
        Arc::new(Self { token, failures: Failures::new(limits.max_failed_tokens) })
    }
}

/// The bearer token, or else the percent-encoded one among a WebSocket's subprotocols.
pub fn presented(headers: &HeaderMap) -> Option<String> {
    bearer(headers).map(Into::into).or_else(|| {
        let offered = headers.get(header::SEC_WEBSOCKET_PROTOCOL)?.to_str().ok()?;
        let token = offered.split(',').map(str::trim).find(|offer| *offer != PROTOCOL)?;
        Some(percent_decode_str(token).decode_utf8_lossy().into())
    })
}

pub async fn require(
    State(operators): State<Arc<Operators>>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    request: Request,
    next: Next,
) -> Result<Response, Refusal> {
    if !presented(request.headers()).is_some_and(|given| operators.token.matches(&given)) {
        return Err(operators
            .failures
            .refuse(peer.ip(), "give the operator token as a bearer header"));
    }
    let mut response = next.run(request).await;
    response
        .headers_mut()
        .insert(header::CACHE_CONTROL, http::HeaderValue::from_static("no-store"));
    Ok(response)
}
