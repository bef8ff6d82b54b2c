//! Serves every link. The page is the hub's own: from a sidecar come only socket messages, pictures,
//! a form and a record, so nothing that a pod says can run on the origin that holds the operator
//! token.

use std::{sync::Arc, time::Duration};

use axum::{
    Extension, Json, Router,
    body::Bytes,
    extract::{FromRequestParts, Request, State},
    response::{IntoResponse, Response},
    routing::{get, post},
};
use futures_util::{Sink, Stream, StreamExt};
use http::{HeaderMap, Method, Uri, request::Parts};
use serde::de::DeserializeOwned;
use serde_json::json;
use tokio::time::timeout;
use tokio_tungstenite::tungstenite::{Error, Message};

use super::{
    fleet::{Claim, Fleet},
    member::MemberRequest,
};
use crate::{
    code::CodeRequest,
    feed::Entry,
    handoff::{By, Code, Record, Refusal, Via},
    human_port::{
        auth::accept_socket,
        codes, first, form,
        guard::Visitor,
        screenshot,
        sign_in::Tenure,
        viewer::{LinkKey, pages, viewer_id},
    },
    net::{
        token::Failures,
        websocket::{FAREWELL, ServerSocket, SocketEnded, close_gently, send_within},
    },
    notify::ChannelPicture,
    viewer::{MAX_MESSAGE_BYTES, SILENCE, ToViewer, form::FormReply},
};

/// A phone may take a while over a picture, but not for ever.
const SEND_TIME: Duration = Duration::from_secs(60);

#[derive(Clone)]
struct HubLinks {
    fleet: Arc<Fleet>,
    failures: Arc<Failures>,
}

pub fn routes(fleet: Arc<Fleet>) -> Router {
    let failures = Arc::new(Failures::new(fleet.limits.max_failed_tokens));
    Router::new()
        .route("/h/{id}/first", get(first))
        .route("/h/{id}/ws", get(socket))
        .route("/h/{id}/screenshot", get(screenshot))
        .route("/h/{id}/answer", post(answer))
        .route("/h/{id}/code", post(enter_code))
        .route("/h/{id}/form", get(read_form).post(submit_form))
        .with_state(HubLinks { fleet, failures })
        .merge(pages())
}

/// The claim whose token the request carries. It may have ended.
struct OpenedClaim(Claim);

impl FromRequestParts<HubLinks> for OpenedClaim {
    type Rejection = Refusal;

    async fn from_request_parts(request: &mut Parts, links: &HubLinks) -> Result<Self, Refusal> {
        let key = LinkKey::of(request).await;
        let opened = links.fleet.open_link(&key.id, &key.token).await;
        opened.map(Self).map_err(|refusal| key.refuse(refusal, &links.failures))
    }
}

impl Claim {
    /// Calls one of the link's own routes on its sidecar.
    async fn call(
        &self,
        route: &str,
        call: MemberRequest<'_>,
    ) -> Result<(HeaderMap, Bytes), Refusal> {
        if !self.entry.is_pending() {
            return Err(self.entry.record.too_late());
        }
        let path = &format!("/h/{}/{route}", self.entry.record.handoff_id);
        self.member.call(MemberRequest { path, link: self.token.as_ref(), ..call }).await
    }

    /// The same for a route that answers with JSON, of which only what `T` has is passed on.
    pub(super) async fn call_for<T: DeserializeOwned>(
        &self,
        route: &str,
        call: MemberRequest<'_>,
    ) -> Result<T, Refusal> {
        let (_, reply) = self.call(route, call).await?;
        serde_json::from_slice(&reply)
            .map_err(|_| self.member.failed("answered with something else"))
    }

    pub async fn screenshot(&self) -> Result<ChannelPicture, Refusal> {
        let route = format!("screenshot?{}", screenshot::WITH_TEXT);
        let (headers, jpeg) = self.call(&route, MemberRequest::default()).await?;
        screenshot::read(&headers, jpeg)
            .ok_or_else(|| self.member.failed("sent something that is no screenshot"))
    }
}

async fn screenshot(OpenedClaim(claim): OpenedClaim, uri: Uri) -> Result<Response, Refusal> {
    screenshot::reply(claim.screenshot().await?, &uri)
}

async fn enter_code(
    Extension(visitor): Extension<Visitor>,
    OpenedClaim(claim): OpenedClaim,
    headers: HeaderMap,
    body: Bytes,
) -> Result<Json<FormReply>, Refusal> {
    // The sidecar is asked as the hub, and so cannot tell what a live link may do.
    if claim.entry.via == Via::LiveUrl {
        return Err(Code::Forbidden.because("only a takeover's link takes a code"));
    }
    let request =
        CodeRequest { text: codes::post::read(&headers, &body)?.text, ..CodeRequest::default() };
    claim.enter_code(&request, visitor.person.as_ref()).await.map(Json)
}

async fn answer(
    State(HubLinks { fleet, .. }): State<HubLinks>,
    Extension(visitor): Extension<Visitor>,
    OpenedClaim(claim): OpenedClaim,
    body: Bytes,
) -> Result<Json<Record>, Refusal> {
    let person = visitor.person.as_ref();
    let call = MemberRequest { method: Method::POST, body, person, ..MemberRequest::default() };
    let (_, reply) = claim.call("answer", call).await?;
    let record = serde_json::from_slice::<Record>(&reply).ok();
    let record = record.filter(|record| record.handoff_id == claim.entry.record.handoff_id);
    let record = record.ok_or_else(|| claim.member.failed("answered with something else"))?;
    let entry =
        fleet.accept_reply(&claim.member, Entry { record, ..(*claim.entry).clone() }).await?;
    Ok(Json(entry.record.clone()))
}

async fn first(OpenedClaim(claim): OpenedClaim, uri: Uri) -> Result<Response, Refusal> {
    let viewer = viewer_query(&viewer_id(uri.query().unwrap_or_default())?);
    let [form, picture] = ["form", "picture"].map(|part| format!("first?{viewer}&part={part}"));
    let claim = Arc::new(claim);
    let for_form = claim.clone();
    Ok(first::reply(
        async move { for_form.call_for(&form, MemberRequest::default()).await.ok()? },
        async move { Some(claim.call(&picture, MemberRequest::default()).await.ok()?.1) },
    ))
}

fn viewer_query(viewer: &str) -> String {
    url::form_urlencoded::Serializer::new(String::new()).append_pair("viewer", viewer).finish()
}

async fn read_form(OpenedClaim(claim): OpenedClaim) -> Result<impl IntoResponse, Refusal> {
    claim.call_for("form", MemberRequest::default()).await.map(form::reply)
}

async fn submit_form(
    OpenedClaim(claim): OpenedClaim,
    body: Bytes,
) -> Result<Json<FormReply>, Refusal> {
    let call = MemberRequest { method: Method::POST, body, ..MemberRequest::default() };
    claim.call_for("form", call).await.map(Json)
}

async fn socket(
    State(HubLinks { fleet, .. }): State<HubLinks>,
    Extension(visitor): Extension<Visitor>,
    Extension(tenure): Extension<Tenure>,
    opened: Result<OpenedClaim, Refusal>,
    mut request: Request,
) -> Result<Response, Refusal> {
    let viewer = viewer_id(request.uri().query().unwrap_or_default())?;
    let (response, socket) = accept_socket(&mut request, MAX_MESSAGE_BYTES)?;
    tokio::spawn(async move {
        let Some(mut socket) = socket.await else { return };
        // Without a last word, the viewer connects again.
        let last = match opened {
            Ok(OpenedClaim(claim)) if claim.entry.is_pending() => {
                let _counted = fleet.metrics.viewers.raise();
                tenure.limit(relay(&mut socket, &claim, &viewer, &visitor)).await;
                None
            }
            Ok(OpenedClaim(Claim { entry, .. })) => Some(ToViewer::Ended {
                outcome: entry.record.outcome,
                by: entry.record.by.unwrap_or(By::System),
            }),
            Err(refusal) => (refusal.code != Code::BrowserUnusable).then_some(ToViewer::Dead),
        };
        close_gently(socket, last.map(|last| Message::text(json!(last).to_string()))).await;
    });
    Ok(response)
}

/// Passes messages both ways, until either side closes or falls silent. It holds one message for
/// each direction, so a slow phone slows the sidecar's pacing rather than filling the hub.
async fn relay(socket: &mut ServerSocket, claim: &Claim, viewer: &str, visitor: &Visitor) {
    let path = format!("/h/{}/ws?{}", claim.entry.record.handoff_id, viewer_query(viewer));
    let Ok(sidecar) = claim.member.open(&path, claim.token.as_ref(), visitor.person.as_ref()).await
    else {
        return;
    };
    let ((to_sidecar, from_sidecar), (to_viewer, from_viewer)) = (sidecar.split(), socket.split());
    tokio::select! {
        _ = pass(from_viewer, to_sidecar, SILENCE) => {}
        _ = pass(from_sidecar, to_viewer, SEND_TIME) => {}
    }
}

/// The hub's own socket answers the sidecar's pings, so the sidecar cannot tell that a phone has
/// gone. The pings are therefore passed on, and the hub judges the silence.
async fn pass(
    mut from: impl Stream<Item = Result<Message, Error>> + Unpin,
    mut to: impl Sink<Message> + Unpin,
    silence: Duration,
) -> Result<(), SocketEnded> {
    while let Ok(Some(Ok(message))) = timeout(silence, from.next()).await {
        match message {
            // A viewer that closes its socket gives up the seat, and one that is cut off keeps it.
            Message::Close(_) => return send_within(&mut to, Message::Close(None), FAREWELL).await,
            Message::Pong(_) | Message::Frame(_) => {}
            message => send_within(&mut to, message, SEND_TIME).await?,
        }
    }
    Err(SocketEnded)
}
