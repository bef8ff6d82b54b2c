//! `--code-token`, which opens `POST /api/codes` and no other route.

use axum::response::{IntoResponse, Response};
use base64::{Engine, prelude::BASE64_STANDARD};
use http::{HeaderMap, HeaderValue, StatusCode, header};

use crate::handoff::Refusal;

/// Many gateways can only put a name and a password in their webhook's address.
pub fn basic_password(headers: &HeaderMap) -> Option<String> {
    let (scheme, pair) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    let pair = BASE64_STANDARD.decode(pair.trim()).ok();
    let pair = String::from_utf8(pair.filter(|_| scheme.eq_ignore_ascii_case("basic"))?).ok()?;
    Some(pair.split_once(':')?.1.into())
}

/// Such a gateway may send its password only once it has been asked for it.
pub fn challenge(refusal: Refusal) -> Response {
    let mut response = refusal.into_response();
    if response.status() == StatusCode::UNAUTHORIZED {
        let scheme = HeaderValue::from_static("Basic realm=\"handback\"");
        response.headers_mut().insert(header::WWW_AUTHENTICATE, scheme);
    }
    response
}
