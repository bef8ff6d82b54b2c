//! Who is an operator: whoever has signed in, or holds the operator token, or a pass that the hub
//! signed for this pod.

use std::{net::SocketAddr, sync::Arc};

use axum::{extract::Request, response::Response};
use http::{HeaderMap, header, request::Parts};
use percent_encoding::percent_decode_str;

use super::{
    codes::token::basic_password,
    pass::Verifier,
    sign_in::{SignIn, Tenure},
    voucher::{self, Proof},
};
use crate::{
    feed::now_ms,
    handoff::{Code, Refusal},
    limits::Limits,
    net::{
        token::{Failures, Token, bearer},
        websocket::{self, ServerSocket},
    },
    policy::{Operator, Person, Policy},
};

/// A browser cannot set headers on a WebSocket, so it offers this subprotocol and then the token.
pub const PROTOCOL: &str = "handback";

/// How a port knows its hub, whose word on who is asking it believes.
pub enum HubProof {
    /// It is a hub itself, or no hub can have its token, or its people sign in with it directly.
    NoHub,
    /// The operator token, which a hub shares with its named sidecars.
    SharedToken,
    Key(Verifier),
}

pub struct Operators {
    token: Token,
    hub: HubProof,
    pub(super) sign_in: Option<Arc<SignIn>>,
    failures: Failures,
    code_token: Option<Token>,
}

impl Operators {
    pub fn new(token: Token, hub: HubProof, sign_in: Option<Arc<SignIn>>, limits: &Limits) -> Self {
        Self {
            token,
            hub,
            sign_in,
            failures: Failures::new(limits.max_failed_tokens),
            code_token: None,
        }
    }

    pub fn with_code_token(self, code_token: Option<Token>) -> Self {
        Self { code_token, ..self }
    }

    /// Whether the request has `--code-token`. A wrong password is refused here.
    pub(super) fn is_gateway(
        &self,
        headers: &HeaderMap,
        peer: SocketAddr,
    ) -> Result<bool, Refusal> {
        let is_right = |given: &str| self.code_token.as_ref().is_some_and(|own| own.matches(given));
        match basic_password(headers) {
            Some(password) if is_right(&password) => Ok(true),
            Some(_) => {
                Err(self.failures.refuse(peer.ip(), "the password must be the --code-token"))
            }
            None => Ok(bearer(headers).is_some_and(is_right)),
        }
    }

    pub fn warn_of_approvers(&self, policy: &Policy) {
        if self.sign_in.is_some() || matches!(self.hub, HubProof::Key(_)) {
            return;
        }
        for rule in policy.rules.iter().filter(|rule| !rule.approvers.is_empty()) {
            tracing::warn!(
                rule = rule.name,
                "nobody can approve a rule with approvers until this sidecar has --oidc-issuer, or \
                 --hub-public-key for a hub that has it"
            );
        }
    }

    /// A token that is given decides, even if there is a cookie too.
    pub(super) async fn identify(
        &self,
        request: &Parts,
        peer: SocketAddr,
    ) -> Result<(Operator, Tenure), Refusal> {
        let given = presented(&request.headers);
        if let (None, Some(sign_in)) = (&given, &self.sign_in) {
            let signed_in = sign_in.signed_in(&request.headers).await?.ok_or_else(|| {
                Code::Unauthorized.because("sign in, or give the operator token as a bearer header")
            })?;
            return Ok((signed_in.operator.clone(), Tenure(Some(signed_in))));
        }
        let admitted = self.admit(&given.unwrap_or_default());
        admitted.map_err(|cause| self.failures.refuse(peer.ip(), cause))?;
        Ok((Operator::admin(self.vouched(request)), Tenure::default()))
    }

    /// The person for whom this sidecar's hub sends the request.
    pub(super) fn vouched(&self, request: &Parts) -> Option<Person> {
        let proof = match &self.hub {
            HubProof::NoHub => return None,
            HubProof::SharedToken => Proof::SharedToken(&self.token),
            HubProof::Key(key) => Proof::HubKey(key),
        };
        let text = request.headers.get(voucher::HEADER)?.to_str().ok()?;
        voucher::read(text, request.uri.path(), proof, now_ms())
    }

    fn admit(&self, given: &str) -> Result<(), &'static str> {
        if self.token.matches(given) {
            return Ok(());
        }
        let verdict = match &self.hub {
            HubProof::Key(key) => key.verify(given, now_ms()),
            _ => None,
        };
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
