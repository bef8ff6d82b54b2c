//! A link's routes: the viewer's page and socket, and the two that let a channel show an approval
//! and answer it. The page is the same for every link, so fetching it needs and changes nothing.

use std::{net::SocketAddr, sync::Arc};

use axum::{
    Extension, Json, Router,
    body::Bytes,
    extract::{ConnectInfo, FromRequestParts, Path, Request, State},
    response::{IntoResponse, Response},
    routing::{get, post},
};
use http::{HeaderMap, StatusCode, Uri, header, request::Parts};
use serde_json::{Value, json};

use super::{
    answer::{Answer, give_answer},
    assets,
    auth::{accept_socket, presented},
    guard::Visitor,
    sign_in::Tenure,
    viewer_socket,
};
use crate::{
    api::http::{body_fields, not_found},
    handoff::{By, Code, HandoffId, Refusal},
    net::token::Failures,
    registry::{AnyLink, Link, Registry},
    viewer::MAX_MESSAGE_BYTES,
};

#[derive(Clone)]
struct Links {
    registry: Arc<Registry>,
    failures: Arc<Failures>,
}

pub fn routes(registry: Arc<Registry>) -> Router {
    let failures = Arc::new(Failures::new(registry.limits.max_failed_tokens));
    Router::new()
        .route("/h/{id}/first", get(super::first::serve))
        .route("/h/{id}/ws", get(socket))
        .route("/h/{id}/screenshot", get(screenshot))
        .route("/h/{id}/answer", post(answer))
        .route("/h/{id}/code", post(super::codes::from_link))
        .route("/h/{id}/form", get(super::form::read).post(super::form::submit))
        .with_state(Links { registry, failures })
        .merge(pages())
}

pub fn pages() -> Router {
    let page = get(async |uri: Uri, headers: HeaderMap| {
        assets::serve_later("index.html", &uri, &headers)
            .unwrap_or_else(|| assets::serve("index.html", &headers))
    });
    Router::new().route("/h/{id}", page.clone()).route("/h/{id}/", page)
}

/// For an address that leads nowhere. A person most likely has a link that was cut off, which the
/// viewer's page tells them.
pub async fn lost(uri: Uri, headers: HeaderMap) -> Response {
    if let Some(script) = assets::serve_later("index.html", &uri, &headers) {
        return script;
    }
    let accept = headers.get(header::ACCEPT).and_then(|accept| accept.to_str().ok());
    if accept.is_some_and(|accept| accept.contains("text/html")) {
        (StatusCode::NOT_FOUND, assets::serve("index.html", &HeaderMap::new())).into_response()
    } else {
        not_found().await.into_response()
    }
}

/// What a request to a link's route offers, on a sidecar or on the hub.
pub struct LinkKey {
    pub id: HandoffId,
    pub token: String,
    peer: Option<SocketAddr>,
}

impl LinkKey {
    pub async fn of(request: &mut Parts) -> Self {
        let id = Path::<String>::from_request_parts(request, &()).await;
        Self {
            id: HandoffId(id.map(|Path(id)| id.to_lowercase()).unwrap_or_default()),
            token: presented(&request.headers).unwrap_or_default(),
            peer: request.extensions.get().map(|ConnectInfo(peer)| *peer),
        }
    }

    /// Counts a wrong token against its sender. Any other refusal stays as it is.
    pub fn refuse(&self, refusal: Refusal, failures: &Failures) -> Refusal {
        match self.peer {
            Some(peer) if refusal.code == Code::Unauthorized => {
                failures.refuse(peer.ip(), &refusal.message)
            }
            _ => refusal,
        }
    }
}

/// The link whose token the request carries. Its handoff may have ended.
pub(super) struct OpenedLink(pub Arc<Link>);

impl FromRequestParts<Links> for OpenedLink {
    type Rejection = Refusal;

    async fn from_request_parts(request: &mut Parts, links: &Links) -> Result<Self, Refusal> {
        match links.open(&LinkKey::of(request).await)? {
            AnyLink::Handoff(link) => Ok(Self(link)),
            AnyLink::Tab(_) | AnyLink::Watch(_) => {
                Err(Code::Unauthorized.because("this link belongs to no handoff"))
            }
        }
    }
}

/// The same for a form, which only a pending link that may drive has. A link on a tab may have one too.
pub(super) struct DrivingLink(pub Arc<Link>);

impl FromRequestParts<Links> for DrivingLink {
    type Rejection = Refusal;

    async fn from_request_parts(request: &mut Parts, links: &Links) -> Result<Self, Refusal> {
        let link = match links.open(&LinkKey::of(request).await)? {
            AnyLink::Handoff(link) => link,
            AnyLink::Tab(link) => links.registry.follow_tab_link(&link).await?,
            AnyLink::Watch(_) => return Err(super::form::forbidden()),
        };
        super::form::check_rights(&link).map(|()| Self(link))
    }
}

/// The same for a viewer that has just loaded. It asks on every link, so a right token is never refused.
pub(super) struct ArrivingLink(pub Option<Arc<Link>>);

impl FromRequestParts<Links> for ArrivingLink {
    type Rejection = Refusal;

    async fn from_request_parts(request: &mut Parts, links: &Links) -> Result<Self, Refusal> {
        Ok(Self(match links.open(&LinkKey::of(request).await)? {
            AnyLink::Handoff(link) => super::form::check_rights(&link).is_ok().then_some(link),
            // The viewer's socket is following such a link at this moment.
            AnyLink::Tab(_) | AnyLink::Watch(_) => None,
        }))
    }
}

impl Links {
    fn open(&self, key: &LinkKey) -> Result<AnyLink, Refusal> {
        let opened = self.registry.open_link(&key.id, &key.token);
        opened.map_err(|refusal| key.refuse(refusal, &self.failures))
    }
}

async fn socket(
    State(links): State<Links>,
    Extension(visitor): Extension<Visitor>,
    Extension(tenure): Extension<Tenure>,
    request: Request,
) -> Result<Response, Refusal> {
    let (mut head, body) = request.into_parts();
    let key = LinkKey::of(&mut head).await;
    let mut request = Request::from_parts(head, body);
    let viewer = viewer_id(request.uri().query().unwrap_or_default())?;
    let (response, socket) = accept_socket(&mut request, MAX_MESSAGE_BYTES)?;
    let link = match links.open(&key) {
        Ok(AnyLink::Handoff(link)) => Some(link),
        Ok(AnyLink::Tab(link)) => match links.registry.follow_tab_link(&link).await {
            Err(refusal) if refusal.code == Code::NoSuchTab => None,
            // On any other refusal, such as a pause, the viewer keeps trying.
            followed => Some(followed?),
        },
        Ok(AnyLink::Watch(link)) => {
            let registry = links.registry.clone();
            tokio::spawn(links.registry.finish_before_exit(async move {
                if let Some(socket) = socket.await {
                    tenure.limit(viewer_socket::watcher::serve(socket, registry, link)).await;
                }
            }));
            return Ok(response);
        }
        // The socket opens, so that the viewer can be told.
        Err(_) => None,
    };
    tokio::spawn(links.registry.finish_before_exit(async move {
        if let Some(socket) = socket.await {
            tenure.limit(viewer_socket::serve(socket, link, viewer, visitor)).await;
        }
    }));
    Ok(response)
}

pub fn viewer_id(query: &str) -> Result<String, Refusal> {
    let mut pairs = url::form_urlencoded::parse(query.as_bytes());
    let id = pairs.find(|(name, _)| name == "viewer").map(|(_, id)| id.into_owned());
    id.filter(|id| (1..=64).contains(&id.len())).ok_or_else(|| {
        Code::InvalidOption.because("add ?viewer= with a random id of at most 64 characters")
    })
}

async fn screenshot(OpenedLink(link): OpenedLink, uri: Uri) -> Result<Response, Refusal> {
    if link.rights.view {
        return Err(Code::InvalidMode.because("only an approval has a screenshot"));
    }
    super::screenshot::reply(super::channels::picture(&link).await?, &uri)
}

async fn answer(
    State(links): State<Links>,
    Extension(visitor): Extension<Visitor>,
    OpenedLink(link): OpenedLink,
    body: Bytes,
) -> Result<Json<Value>, Refusal> {
    let answer = Answer::read(body_fields(&body)?, By::Channel, &links.registry.limits)?;
    give_answer(&link, answer.from(visitor.person.as_ref())).await?;
    Ok(Json(json!(link.handoff.record())))
}
