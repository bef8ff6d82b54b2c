//! The routes under `/auth`.

use std::{sync::Arc, time::Duration};

use axum::{
    Json, Router,
    extract::State,
    response::{AppendHeaders, Html, IntoResponse, Redirect, Response},
    routing::{get, post},
};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use http::{HeaderMap, StatusCode, Uri, header};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    SignIn,
    provider::{Attempt, Discovered},
    site::Cookie,
    store_is_away,
};
use crate::handoff::Refusal;

/// How long a person may take at the provider.
const ATTEMPT_TIME: Duration = Duration::from_secs(900);
/// Someone without a role is kept only for long enough to be told so.
const ROLELESS_TIME: Duration = Duration::from_secs(900);
/// A cookie holds about 4,000 bytes.
const MAX_NEXT_BYTES: usize = 1024;

/// Without sign-in there is only `/auth/me`, which tells a page so.
pub fn routes(sign_in: Option<Arc<SignIn>>) -> Router {
    let Some(sign_in) = sign_in else {
        return Router::new().route("/auth/me", get(async || Json(json!({}))));
    };
    Router::new()
        .route("/auth/login", get(login))
        .route("/auth/callback", get(callback))
        .route("/auth/me", get(me))
        .route("/auth/logout", post(logout))
        .with_state(sign_in)
}

/// What the browser keeps while it is at the provider, so that it may come back to any replica.
#[derive(Serialize, Deserialize)]
struct Trip {
    attempt: Attempt,
    next: String,
}

/// Why a sign-in failed, in words for the person. The provider's own words go only to the log.
struct Failure(StatusCode, &'static str);

const UNREACHABLE: Failure = Failure(
    StatusCode::BAD_GATEWAY,
    "The sign-in provider cannot be reached. handback’s log has the cause.",
);
const NOT_BEGUN: Failure = Failure(
    StatusCode::BAD_REQUEST,
    "This sign-in took too long, or was begun in another browser or at another address.",
);
const DECLINED: Failure = Failure(StatusCode::FORBIDDEN, "The provider did not sign you in.");
const NOT_VALID: Failure = Failure(
    StatusCode::FORBIDDEN,
    "The provider’s answer was not accepted. handback’s log has the cause.",
);
const NOT_SAVED: Failure =
    Failure(StatusCode::SERVICE_UNAVAILABLE, "handback’s store cannot be reached.");

fn parameter(uri: &Uri, name: &str) -> Option<String> {
    let mut pairs = url::form_urlencoded::parse(uri.query()?.as_bytes());
    pairs.find(|(given, _)| given == name).map(|(_, value)| value.into())
}

/// `?next=` is the page to come back to, and `?anew=true` has the provider ask who it is.
async fn login(State(sign_in): State<Arc<SignIn>>, uri: Uri) -> Response {
    let next = parameter(&uri, "next").filter(|next| next.len() <= MAX_NEXT_BYTES);
    let next = next.unwrap_or_default();
    let provider = match discover(&sign_in).await {
        Ok(provider) => provider,
        Err(failure) => return failure.page(&next),
    };
    let (address, attempt) = provider.begin(parameter(&uri, "anew").as_deref() == Some("true"));
    let trip = Trip { attempt, next };
    let value = BASE64_URL_SAFE_NO_PAD.encode(json!(trip).to_string());
    let cookie = sign_in.site().write(Cookie::Attempt(&trip.attempt.state), &value, ATTEMPT_TIME);
    ([cookie], Redirect::to(address.as_str())).into_response()
}

async fn callback(State(sign_in): State<Arc<SignIn>>, uri: Uri, headers: HeaderMap) -> Response {
    let (site, state) = (sign_in.site(), parameter(&uri, "state").unwrap_or_default());
    let read = |text| serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(text).ok()?).ok();
    let trip: Option<Trip> = site.read(Cookie::Attempt(&state), &headers).and_then(read);
    let Some(Trip { attempt, next }) = trip.filter(|trip| trip.attempt.state == state) else {
        return NOT_BEGUN.page("");
    };
    let spent = site.clear(Cookie::Attempt(&state));
    match open_session(&sign_in, &uri, attempt).await {
        Ok(session) => {
            (AppendHeaders([session, spent]), Redirect::to(&site.page(&next))).into_response()
        }
        Err(failure) => ([spent], failure.page(&next)).into_response(),
    }
}

/// Returns the header that sets its cookie.
async fn open_session(
    sign_in: &SignIn,
    uri: &Uri,
    attempt: Attempt,
) -> Result<(http::HeaderName, String), Failure> {
    let Some(code) = parameter(uri, "code") else {
        let error = format!("{:.64}", parameter(uri, "error").unwrap_or_default());
        tracing::info!(?error, "the provider declined a sign-in");
        return Err(DECLINED);
    };
    let person = discover(sign_in).await?.finish(code, attempt).await;
    let person = person.map_err(|error| NOT_VALID.because(&error))?;
    let (name, roles) = (person.name.clone(), sign_in.operator(person.clone()).roles.len());
    let lifetime = sign_in.settings.lifetime;
    let lasts = if roles == 0 { lifetime.min(ROLELESS_TIME) } else { lifetime };
    let cookie = sign_in.sessions.open(person, lasts).await;
    let cookie = cookie.map_err(|error| NOT_SAVED.because(&error.into()))?;
    tracing::info!(who = ?name, roles, "signed in");
    Ok(sign_in.site().write(Cookie::Session, cookie.expose(), lasts))
}

async fn discover(sign_in: &SignIn) -> Result<Discovered<'_>, Failure> {
    let callback = format!("{}/auth/callback", sign_in.site().base);
    sign_in.settings.provider.discover(callback).await.map_err(|error| UNREACHABLE.because(&error))
}

/// Where to sign in, and who has.
async fn me(
    State(sign_in): State<Arc<SignIn>>,
    headers: HeaderMap,
) -> Result<Json<Value>, Refusal> {
    let mut reply = json!({"signIn": format!("{}/auth/login", sign_in.site().base)});
    if sign_in.site().is_own(&headers)
        && let Some(signed_in) = sign_in.signed_in(&headers).await?
    {
        reply["person"] = json!(signed_in.operator.person);
        reply["roles"] = json!(signed_in.operator.roles);
    }
    Ok(Json(reply))
}

async fn logout(
    State(sign_in): State<Arc<SignIn>>,
    headers: HeaderMap,
) -> Result<Response, Refusal> {
    let Some(id) = sign_in.session_id(&headers)? else {
        return Ok(StatusCode::NO_CONTENT.into_response());
    };
    sign_in.sessions.close(&id).await.map_err(store_is_away)?;
    Ok((StatusCode::NO_CONTENT, [sign_in.site().clear(Cookie::Session)]).into_response())
}

impl Failure {
    fn because(self, error: &anyhow::Error) -> Self {
        tracing::warn!(cause = ?format!("{:.400}", format!("{error:#}")), "a sign-in failed");
        self
    }

    fn page(self, next: &str) -> Response {
        let page = include_str!("failure.html")
            .replace("{message}", self.1)
            .replace("{next}", &utf8_percent_encode(next, NON_ALPHANUMERIC).to_string());
        let policy = "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'";
        let headers =
            [(header::CONTENT_SECURITY_POLICY, policy), (header::REFERRER_POLICY, "no-referrer")];
        (self.0, headers, Html(page)).into_response()
    }
}
