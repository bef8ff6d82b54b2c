//! `POST /api/agents/<id>/watch` on a hub. The agent's sidecar makes the link.

use std::sync::Arc;

use axum::{
    Extension, Json,
    extract::{Path, State},
};
use http::Method;

use super::{fleet::Fleet, member::MemberRequest};
use crate::{
    handoff::{HandoffId, Refusal},
    human_port::watch::WatchReply,
    policy::Operator,
};

pub async fn watch(
    State(fleet): State<Arc<Fleet>>,
    Extension(operator): Extension<Operator>,
    Path(parts): Path<Vec<String>>,
) -> Result<Json<WatchReply>, Refusal> {
    let agent = fleet.feed.agent(&parts.join("/").trim().to_lowercase());
    let agent = agent.ok_or_else(Refusal::unknown_agent)?;
    let (pod, own_id) = agent.agent_id.rsplit_once('/').unwrap_or_default();
    let member = fleet.member(Some(pod))?;
    let path = &format!("/api/agents/{own_id}/watch");
    let person = operator.person.as_ref();
    let call = MemberRequest { method: Method::POST, path, person, ..MemberRequest::default() };
    let (_, body) = member.call(call).await?;

    // The link that is handed out is the one that the hub built from this sidecar's feed.
    let failed = || member.failed("answered with something else");
    let WatchReply { url } = serde_json::from_slice(&body).map_err(|_| failed())?;
    let key = url.rsplit_once("/h/").and_then(|(_, key)| key.split_once('#'));
    let (id, token) = key.ok_or_else(failed)?;
    let claim = fleet.open_link(&HandoffId(id.into()), token).await.map_err(|_| failed())?;
    let is_its_own = Arc::ptr_eq(&claim.member, &member) && claim.entry.is_live_link();
    let url = claim.entry.record.url.clone().filter(|_| is_its_own).ok_or_else(failed)?;
    Ok(Json(WatchReply { url }))
}
