//! Who is an operator: whoever holds the operator token, or a pass that the hub signed for this pod.

use std::net::SocketAddr;

use axum::{extract::Request, response::Response};
use http::{HeaderMap, header, request::Parts};
use percent_encoding::percent_decode_str;

use super::{
    pass::Verifier,
    voucher::{self, Proof},
};
use crate::{
    feed::now_ms,
    handoff::Refusal,
    limits::Limits,
    net::{
        token::{Failures, Token, bearer},
        websocket::{self, ServerSocket},
    },
    policy::{Operator, Person},
};

/// A browser cannot set headers on a WebSocket, so it offers this subprotocol and then the token.
pub const PROTOCOL: &str = "handback";

pub struct Operators {
    token: Token,
    hub: Option<Verifier>,
    failures: Failures,
}

impl Operators {
    pub fn new(token: Token, hub: Option<Verifier>, limits: &Limits) -> Self {
        Self { token, hub, failures: Failures::new(limits.max_failed_tokens) }
    }

    pub(super) fn identify(&self, request: &Parts, peer: SocketAddr) -> Result<Operator, Refusal> {
        let given = presented(&request.headers).unwrap_or_default();
        self.admit(&given).map_err(|cause| self.failures.refuse(peer.ip(), cause))?;
        Ok(Operator::admin(self.vouched(request)))
    }

    /// The person for whom this sidecar's hub sends the request.
    pub(super) fn vouched(&self, request: &Parts) -> Option<Person> {
        let text = request.headers.get(voucher::HEADER)?.to_str().ok()?;
        let proof = self.hub.as_ref().map_or(Proof::SharedToken(&self.token), Proof::HubKey);
        voucher::read(text, request.uri.path(), proof, now_ms())
    }

    fn admit(&self, given: &str) -> Result<(), &'static str> {
        if self.token.matches(given) {
            return Ok(());
        }
        let verdict = self.hub.as_ref().and_then(|hub| hub.verify(given, now_ms()));
        verdict.unwrap_or(Err("give the operator token as a bearer header"))
    }
}

fn offers(headers: &HeaderMap) -> impl Iterator<Item = &str> {
    let lines = headers.get_all(header::SEC_WEBSOCKET_PROTOCOL).into_iter();
    lines.filter_map(|line| line.to_str().ok()).flat_map(|line| line.split(',')).map(str::trim)
}

/// The bearer token, or else the percent-encoded one among a WebSocket's subprotocols.
pub fn presented(headers: &HeaderMap) -> Option<String> {
    bearer(headers).map(Into::into).or_else(|| {
        let token = offers(headers).find(|offer| *offer != PROTOCOL)?;
        Some(percent_decode_str(token).decode_utf8_lossy().into())
    })
}

/// Accepts a WebSocket on the human port. A client must fail a reply that names a subprotocol which
/// it did not offer.
pub fn accept_socket(
    request: &mut Request,
    max_message: usize,
) -> Result<(Response, impl Future<Output = Option<ServerSocket>> + use<>), Refusal> {
    let protocol = offers(request.headers()).any(|offer| offer == PROTOCOL).then_some(PROTOCOL);
    websocket::accept(request, protocol, websocket::config(max_message))
}
