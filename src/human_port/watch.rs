//! `POST /api/agents/<id>/watch`.

use std::sync::Arc;

use axum::{
    Extension, Json, Router,
    extract::{Path, State},
    routing::post,
};
use serde::{Deserialize, Serialize};

use crate::{handoff::Refusal, policy::Operator, registry::Registry};

#[derive(Serialize, Deserialize)]
pub struct WatchReply {
    pub url: String,
}

pub fn routes(registry: Arc<Registry>) -> Router {
    Router::new()
        .route("/agents/{id}/watch", post(watch))
        .route("/agents/{id}/watch/", post(watch))
        .with_state(registry)
}

async fn watch(
    State(registry): State<Arc<Registry>>,
    Extension(operator): Extension<Operator>,
    Path(id): Path<String>,
) -> Result<Json<WatchReply>, Refusal> {
    let url = registry.watch(&id.trim().to_lowercase(), operator.name().map(Into::into))?;
    Ok(Json(WatchReply { url }))
}
