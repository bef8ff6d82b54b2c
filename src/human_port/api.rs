//! The operator's routes, under `/api`: those of the agent port, answering, and the feed.

use std::sync::Arc;

use axum::{Extension, Json, Router, body::Bytes, extract::Path, routing::post};
use http::Uri;
use serde_json::Value;

use super::answer::{Answer, AnswerQuery, give_answer};
use crate::{
    api::{self, Api, http::body_fields},
    handoff::{By, Code, HandoffId, Refusal},
    policy::Operator,
    registry::{Caller, Proof, Registry},
};

pub fn routes(registry: Arc<Registry>) -> Router {
    let events = super::events::routes(registry.feed.clone());
    let deliveries = super::channels::routes(registry.clone());
    let codes = super::codes::routes(registry.clone());
    let agents = super::agents::routes(registry.clone());
    let logins = super::logins::sidecar_routes(&registry);
    let api = Api::new(registry, Caller::Operator);
    let answer = Router::new().route("/handoffs/{id}/answer", post(answer)).with_state(api.clone());
    api::http::routes(api)
        .merge(answer)
        .merge(agents)
        .merge(events)
        .merge(deliveries)
        .merge(logins)
        .merge(codes)
}

async fn answer(
    api: Api,
    Extension(operator): Extension<Operator>,
    Path(id): Path<HandoffId>,
    uri: Uri,
    body: Bytes,
) -> Result<Json<Value>, Refusal> {
    let mut fields = body_fields(&body)?;
    // The hub passes on the answers of its channels this way.
    let by = match fields.take("by", "operator or channel")? {
        Some(By::Channel) => By::Channel,
        None | Some(By::Operator) => By::Operator,
        Some(_) => return Err(Code::InvalidOption.because("by must be operator or channel")),
    };
    let AnswerQuery { not_after, chat } = AnswerQuery::read(&uri)?;
    let answer = Answer { not_after, ..Answer::read(fields, by, &api.registry.limits)? };
    let link = api.registry.link(&id)?;
    let answer = if chat { answer.pressed() } else { answer };
    give_answer(&link, answer.from(operator.person.as_ref())).await?;
    Ok(Json(api.show(&link.handoff, Proof::KnowsId)))
}
