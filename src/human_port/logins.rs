//! `/api/logins`, a sidecar's or a hub's, and the socket over which a hub keeps a sidecar's logins.

use std::sync::Arc;

use axum::{
    Extension, Json, Router,
    extract::{Path, Request, State},
    middleware,
    response::Response,
    routing::{delete, get},
};
use serde_json::{Value, json};

use super::{auth::accept_socket, guard::Scopes};
use crate::{
    api::http::Query,
    feed::{Activity, Feed},
    handoff::{Code, Effect, Labels, Refusal},
    keeper::{Keeper, calls::MAX_MESSAGE_BYTES},
    policy::{NAMESPACE, Operator, Role},
    registry::Registry,
    sharing::{LoginName, Owner},
    store::{Listed, Store},
};

/// Marks a request that came to `--hub-listen`, where only the hub can connect.
#[derive(Clone)]
pub struct ThroughHubPort;

#[derive(Clone)]
struct Logins {
    store: Arc<Store>,
    feed: Arc<Feed>,
}

pub fn routes(store: Arc<Store>, feed: Arc<Feed>) -> Router {
    Router::new()
        .route("/logins", get(list))
        .route("/logins/", get(list))
        .route("/logins/{name}", delete(forget))
        .route("/logins/{name}/", delete(forget))
        .with_state(Logins { store, feed })
}

pub fn sidecar_routes(registry: &Registry) -> Router {
    let keeper = &registry.keeper;
    routes(keeper.store.clone(), registry.feed.clone())
        .route_layer(middleware::map_request_with_state(keeper.clone(), refuse_under_hub))
        .route("/store", get(accept_hub).with_state(keeper.clone()))
}

/// An empty list would be a wrong answer.
async fn refuse_under_hub(
    State(keeper): State<Arc<Keeper>>,
    request: Request,
) -> Result<Request, Refusal> {
    if keeper.uses_hub() {
        return Err(Code::NotFound.because("this sidecar's logins are kept by its hub; ask there"));
    }
    Ok(request)
}

async fn accept_hub(
    State(keeper): State<Arc<Keeper>>,
    mut request: Request,
) -> Result<Response, Refusal> {
    if keeper.store.is_named() {
        return Err(Code::NotFound.because("this sidecar has a --store of its own"));
    }
    // Whoever has the socket is sent every state that is saved.
    let is_hub_port = request.extensions().get::<ThroughHubPort>().is_some();
    if keeper.is_in_pod() && !is_hub_port {
        return Err(Code::Forbidden.because("this is for the hub alone"));
    }
    let (response, socket) = accept_socket(&mut request, MAX_MESSAGE_BYTES)?;
    tokio::spawn(async move {
        if let Some(socket) = socket.await {
            keeper.serve_hub(socket).await;
        }
    });
    Ok(response)
}

/// A pod's login is in the scope of its namespace, and any other in that of the whole port.
fn scope_of(owner: &Owner, scopes: &dyn Scopes) -> Labels {
    match owner.namespace() {
        Some(namespace) => Labels::from([(NAMESPACE.into(), namespace.into())]),
        None => scopes.of_everything(),
    }
}

impl Logins {
    async fn visible(
        &self,
        operator: &Operator,
        scopes: &dyn Scopes,
    ) -> Result<Vec<Listed>, Refusal> {
        let mut logins = self.store.list_logins().await?;
        logins.retain(|login| operator.may(Role::Admin, &scope_of(&login.owner, scopes)));
        Ok(logins)
    }
}

async fn list(
    State(logins): State<Logins>,
    Extension(operator): Extension<Operator>,
    Extension(scopes): Extension<Arc<dyn Scopes>>,
    Query(query): Query,
) -> Result<Json<Value>, Refusal> {
    query.finish()?;
    Ok(Json(json!({"logins": logins.visible(&operator, &*scopes).await?})))
}

/// Answers with the login as it was listed.
async fn forget(
    State(logins): State<Logins>,
    Extension(operator): Extension<Operator>,
    Extension(scopes): Extension<Arc<dyn Scopes>>,
    Path(name): Path<String>,
    Query(mut query): Query,
) -> Result<Json<Listed>, Refusal> {
    let name = LoginName::parse(&name)?;
    let owner = query.take::<String>("owner", "a string")?;
    query.finish()?;
    let visible = logins.visible(&operator, &*scopes).await?;
    let login = logins.store.forget_among(visible, name, owner.as_deref()).await?;
    let who = operator.name().map(Into::into);
    let activity = Activity::login(&login.name, Effect::Forgotten).by(who, true);
    logins.feed.note(Activity { scope: scope_of(&login.owner, &*scopes), ..activity });
    Ok(Json(login))
}
