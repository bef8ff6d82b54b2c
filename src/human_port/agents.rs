//! `/api/agents`: the list, on a sidecar or a hub, and a sidecar's Stop.

use std::sync::Arc;

use axum::{
    Extension, Json, Router,
    extract::{Path, Request, State},
    middleware::map_request_with_state,
    routing::{get, post},
};
use http::Method;
use serde_json::json;

use crate::{
    api::http::Query,
    feed::{Agent, Feed},
    handoff::Refusal,
    policy::{Operator, Role},
    registry::Registry,
};

pub fn list(feed: Arc<Feed>) -> Router {
    let list = get(async move |Extension(operator): Extension<Operator>, Query(query)| {
        query.finish()?;
        let mut agents = feed.agents();
        agents.retain(|agent| operator.may(Role::Watcher, &agent.scope));
        Ok::<_, Refusal>(Json(json!({"agents": agents})))
    });
    Router::new().route("/agents", list.clone()).route("/agents/", list)
}

pub(super) fn routes(registry: Arc<Registry>) -> Router {
    let stop = post(stop).delete(stop);
    let routes = Router::new().route("/agents/{id}/stop", stop.clone());
    routes
        .route("/agents/{id}/stop/", stop)
        .with_state(registry.clone())
        .merge(super::watch::routes(registry.clone()))
        .merge(list(registry.feed.clone()).layer(map_request_with_state(registry, survey)))
}

/// Agents' sites and states are kept up to date only while someone follows the feed.
async fn survey(State(registry): State<Arc<Registry>>, request: Request) -> Request {
    registry.survey().await;
    request
}

async fn stop(
    State(registry): State<Arc<Registry>>,
    Extension(operator): Extension<Operator>,
    Path(id): Path<String>,
    method: Method,
) -> Result<Json<Arc<Agent>>, Refusal> {
    // In a task of its own, so that a caller who hangs up cannot leave half a stop.
    let change = tokio::spawn(async move {
        let id = id.trim().to_lowercase();
        if method == Method::POST {
            registry.stop_agent(&id, operator.name()).await
        } else {
            registry.lift_stop(&id, operator.name()).await
        }
    });
    change.await.unwrap_or_else(|_| Err(Refusal::unknown_agent())).map(Json)
}
