//! `/api/agents` for the whole fleet. A stop is passed on to the agent's sidecar, which keeps it.

use std::sync::Arc;

use axum::{
    Extension, Json, Router,
    extract::{Path, State},
    routing::post,
};
use http::Method;

use super::{fleet::Fleet, member::MemberRequest, watches::watch};
use crate::{feed::Agent, handoff::Refusal, human_port, policy::Operator};

pub fn routes(fleet: Arc<Fleet>) -> Router {
    let mut router = Router::new();
    // An id is `pod/own` or `namespace/pod/own`, and its slashes may be percent-encoded.
    for id in ["{a}", "{a}/{b}", "{a}/{b}/{c}"] {
        for end in ["", "/"] {
            router = router
                .route(&format!("/agents/{id}/stop{end}"), post(stop).delete(stop))
                .route(&format!("/agents/{id}/watch{end}"), post(watch));
        }
    }
    let list = human_port::agents::list(fleet.feed.clone());
    router.with_state(fleet).merge(list)
}

async fn stop(
    State(fleet): State<Arc<Fleet>>,
    Extension(operator): Extension<Operator>,
    Path(parts): Path<Vec<String>>,
    method: Method,
) -> Result<Json<Agent>, Refusal> {
    let id = parts.join("/").trim().to_lowercase();
    let named =
        id.rsplit_once('/').filter(|(_, own)| own.bytes().all(|b| b.is_ascii_alphanumeric()));
    let (pod, own_id) = named.ok_or_else(Refusal::unknown_agent)?;
    let member = fleet.member_for(&operator, Some(pod))?;
    let (path, person) = (&format!("/api/agents/{own_id}/stop"), operator.person.as_ref());
    let (_, body) =
        member.call(MemberRequest { method, path, person, ..Default::default() }).await?;
    let agent = serde_json::from_slice(&body).ok();
    let agent = agent.and_then(|agent| fleet.with_sanitizer(&member, |it| it.agent(agent).ok()));
    agent.map(Json).ok_or_else(|| member.failed("answered with something else"))
}
