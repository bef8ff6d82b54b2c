//! A sidecar's `/api`, for the whole fleet. Reads come from the feed; the rest goes to the owner.

use std::sync::Arc;

use axum::{
    Extension, Json, Router,
    body::Bytes,
    extract::{Path, Request, State},
    middleware,
    routing::{MethodRouter, get, post},
};
use http::{HeaderMap, Method, StatusCode, Uri};
use serde_json::{Value, json};

use super::{
    fleet::{CATCH_UP, Fleet},
    member::{Member, MemberRequest},
};
use crate::{
    api::{
        check_raise,
        headers::Headers,
        http::{Query, body_fields},
    },
    feed::Entry,
    handoff::{Code, HandoffId, Refusal},
    human_port::{answer::AnswerQuery, codes::gateway::Gateway, events, logins},
    policy::{Operator, Person},
};

type EntryResult = Result<Json<Entry>, Refusal>;

pub fn routes(fleet: Arc<Fleet>) -> Router {
    let events = events::routes(fleet.feed.clone());
    let logins = logins::routes(fleet.store.clone(), fleet.feed.clone());
    let routes = [
        ("/handoffs", get(list).post(raise)),
        ("/handoffs/{id}", get(wait).delete(cancel)),
        ("/handoffs/{id}/answer", post(answer)),
    ];
    let add = |router: Router<_>, (path, route): (&str, MethodRouter<_>)| {
        router.route(&format!("{path}/"), route.clone()).route(path, route)
    };
    routes
        .into_iter()
        .fold(Router::new(), add)
        .with_state(fleet.clone())
        .merge(events)
        .merge(logins)
        .merge(Gateway::routes(fleet.feed.clone(), fleet.clone(), &fleet.seal.derive("codes")))
        .merge(super::agents::routes(fleet.clone()))
        .route_layer(middleware::map_request_with_state(fleet, await_queue))
}

/// Keeps a starting hub from showing half a queue, but lets no slow sidecar hold it up for long.
async fn await_queue(State(fleet): State<Arc<Fleet>>, request: Request) -> Request {
    tokio::time::timeout(CATCH_UP, fleet.ready()).await.ok();
    request
}

async fn list(
    State(fleet): State<Arc<Fleet>>,
    Extension(operator): Extension<Operator>,
    Query(query): Query,
) -> Result<Json<Value>, Refusal> {
    query.finish()?;
    let pending = fleet.feed.pending();
    let handoffs =
        Vec::from_iter(pending.iter().filter_map(|entry| operator.view(&entry.as_of_now())));
    Ok(Json(json!({"handoffs": handoffs})))
}

async fn raise(
    State(fleet): State<Arc<Fleet>>,
    Extension(operator): Extension<Operator>,
    Query(query): Query,
    headers: HeaderMap,
    body: Bytes,
) -> Result<(StatusCode, Json<Entry>), Refusal> {
    query.finish()?;
    let mut fields = body_fields(&body)?;
    Headers::read(&headers)?.merge_into(&mut fields)?;
    if fields.take("storageState", "true or false")? == Some(true) {
        return Err(Code::InvalidOption
            .because("storageState never passes through the hub; raise on the sidecar itself"));
    }
    let mut pod = fields.take::<String>("pod", "a string")?.map(|pod| pod.trim().to_lowercase());
    if let Some(agent) = fields.take::<String>("agentId", "a string")? {
        let (its_pod, own_id) = agent.trim().rsplit_once('/').unwrap_or_default();
        if pod.get_or_insert_with(|| its_pod.into()) != its_pod {
            return Err(Code::InvalidOption.because("agentId names an agent of another pod"));
        }
        fields.0.insert("agentId".into(), own_id.into());
    }
    let member = fleet.member_for(&operator, pod.as_deref())?;
    check_raise(&operator, &member.scope(), &fields)?;
    let body = Value::from(fields.0).to_string().into();
    let call = MemberRequest {
        method: Method::POST,
        path: "/api/handoffs",
        body,
        person: operator.person.as_ref(),
        ..MemberRequest::default()
    };
    let entry = fleet.accept_reply(&member, ask(&member, call).await?).await?;
    Ok((StatusCode::CREATED, shown(&operator, &entry)?))
}

async fn wait(
    State(fleet): State<Arc<Fleet>>,
    Extension(operator): Extension<Operator>,
    Path(id): Path<String>,
    Query(mut query): Query,
) -> EntryResult {
    let wait = query.millis("maxWaitMs")?.unwrap_or_default();
    query.finish()?;
    shown(&operator, &fleet.wait(&named(&id), wait).await?.entry.as_of_now())
}

async fn cancel(
    State(fleet): State<Arc<Fleet>>,
    Extension(operator): Extension<Operator>,
    Path(id): Path<String>,
    Query(query): Query,
) -> EntryResult {
    query.finish()?;
    let person = operator.person.as_ref();
    let call = MemberRequest { method: Method::DELETE, person, ..MemberRequest::default() };
    shown(&operator, &*ask_owner(&fleet, &named(&id), call).await?)
}

async fn answer(
    State(fleet): State<Arc<Fleet>>,
    Extension(operator): Extension<Operator>,
    Path(id): Path<String>,
    uri: Uri,
    body: Bytes,
) -> EntryResult {
    let not_after = AnswerQuery::read(&uri)?.not_after;
    let query = not_after.map(|time| format!("?notAfter={time}")).unwrap_or_default();
    let entry = pass_answer(&fleet, &named(&id), &query, body, operator.person.as_ref()).await?;
    shown(&operator, &entry)
}

fn shown(operator: &Operator, entry: &Entry) -> EntryResult {
    operator.view(entry).map(Json).ok_or_else(Refusal::unknown_handoff)
}

/// Sends the JSON of an answer to the sidecar that has the handoff.
pub async fn pass_answer(
    fleet: &Fleet,
    id: &HandoffId,
    query: &str,
    body: Bytes,
    person: Option<&Person>,
) -> Result<Arc<Entry>, Refusal> {
    let path = &format!("/answer{query}");
    let call =
        MemberRequest { method: Method::POST, path, body, person, ..MemberRequest::default() };
    ask_owner(fleet, id, call).await
}

fn named(id: &str) -> HandoffId {
    HandoffId(id.trim().to_lowercase())
}

/// Makes a call whose path goes on from the handoff's own. For one that has ended the hub replies
/// by itself, as its pod may be gone.
async fn ask_owner(
    fleet: &Fleet,
    id: &HandoffId,
    call: MemberRequest<'_>,
) -> Result<Arc<Entry>, Refusal> {
    let claim = fleet.owner(id).await?;
    match (claim.entry.is_pending(), call.method == Method::POST) {
        (false, false) => return Ok(claim.entry),
        (false, true) => return Err(claim.entry.record.too_late()),
        (true, _) => {}
    }
    let path = &format!("/api/handoffs/{id}{}", call.path);
    let entry = ask(&claim.member, MemberRequest { path, ..call }).await?;
    if entry.record.handoff_id != *id {
        return Err(claim.member.failed("answered for another handoff"));
    }
    fleet.accept_reply(&claim.member, entry).await
}

async fn ask(member: &Member, call: MemberRequest<'_>) -> Result<Entry, Refusal> {
    let (_, body) = member.call(call).await?;
    serde_json::from_slice(&body).map_err(|_| member.failed("answered with something else"))
}
