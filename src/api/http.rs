//! The calls as HTTP routes: `/handoffs` on the agent port, and the same under `/api` for operators.

use std::convert::Infallible;

use axum::{
    Json, Router,
    body::Bytes,
    extract::{FromRequestParts, Path},
    routing::{MethodRouter, get},
};
use http::{HeaderMap, StatusCode, request::Parts};
use serde_json::Value;

use super::{
    Api,
    headers::{Headers, number},
};
use crate::{
    handoff::{Code, Refusal, options::Fields},
    registry::Proof,
};

type JsonResult = Result<Json<Value>, Refusal>;

pub fn routes(api: Api) -> Router {
    let list = async |api: Api, Query(fields)| api.list(fields).map(Json);
    let qr = async |api: Api, Query(fields)| api.scan_qr(fields).await.map(Json);
    let walls = async |api: Api, Query(fields)| api.detect(fields).await.map(Json);
    let blocks = async |api: Api, Query(fields)| api.blocks(fields).await.map(Json);
    let routes = [
        ("/walls", get(walls)),
        ("/blocks", get(blocks)),
        ("/qr", get(qr)),
        ("/handoffs", get(list).post(raise)),
        ("/handoffs/{id}", get(wait).delete(cancel)),
    ];
    let add = |router: Router<Api>, (path, route): (&str, MethodRouter<Api>)| {
        router.route(&format!("{path}/"), route.clone()).route(path, route)
    };
    routes.into_iter().fold(Router::new(), add).with_state(api)
}

pub async fn not_found() -> Refusal {
    Code::NotFound.because("there is nothing at this address")
}

/// The port's own, for the operator whom the human port's guard has let in.
impl FromRequestParts<Api> for Api {
    type Rejection = Infallible;

    async fn from_request_parts(request: &mut Parts, api: &Api) -> Result<Self, Infallible> {
        Ok(Self { operator: request.extensions.get().cloned(), ..api.clone() })
    }
}

/// A request's query as the fields of a call.
pub struct Query(pub Fields);

impl<S: Sync> FromRequestParts<S> for Query {
    type Rejection = Refusal;

    async fn from_request_parts(request: &mut Parts, _: &S) -> Result<Self, Refusal> {
        let pairs = url::form_urlencoded::parse(request.uri.query().unwrap_or_default().as_bytes());
        let typed = pairs.map(|(name, text)| {
            let value = if name.ends_with("Ms") { number(&text) } else { text.into() };
            (name.into_owned(), value)
        });
        Ok(Self(Fields(typed.collect())))
    }
}

/// A JSON body, whatever its `Content-Type`: `curl -d` sends a wrong one.
pub fn body_fields(body: &[u8]) -> Result<Fields, Refusal> {
    Fields::from_json(
        str::from_utf8(body).map_err(|_| Code::InvalidOption.because("the body must be UTF-8"))?,
    )
}

async fn raise(
    api: Api,
    Query(query): Query,
    headers: HeaderMap,
    body: Bytes,
) -> Result<(StatusCode, Json<Value>), Refusal> {
    query.finish()?;
    let mut fields = body_fields(&body)?;
    Headers::read(&headers)?.merge_into(&mut fields)?;
    let handoff = api.raise(fields).await?;
    Ok((StatusCode::CREATED, Json(api.show(&handoff, Proof::Raised))))
}

async fn wait(api: Api, Path(id): Path<String>, Query(mut fields): Query) -> JsonResult {
    fields.0.insert("handoffId".into(), id.into());
    fields.0.entry("maxWaitMs").or_insert(0.into());
    api.wait(fields).await.map(Json)
}

async fn cancel(api: Api, Path(id): Path<String>, Query(mut fields): Query) -> JsonResult {
    fields.0.insert("handoffId".into(), id.into());
    api.cancel(fields).await.map(Json)
}
