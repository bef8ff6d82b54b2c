//! The one place where a human port decides who may call a route. `routes` says what each needs.

use std::{net::SocketAddr, sync::Arc};

use axum::{
    extract::{ConnectInfo, Request, State},
    middleware::Next,
    response::{IntoResponse, Response},
};
use futures_util::{FutureExt, future::BoxFuture};
use http::{HeaderValue, Method, StatusCode, header, request::Parts};
use serde_json::json;
use tokio_tungstenite::tungstenite::Message;

use super::{
    auth::{Operators, accept_socket},
    codes::token::challenge,
    routes::{self, Found, Need, Target},
    sign_in::Tenure,
    viewer::{LinkKey, lost},
};
use crate::{
    api::http::not_found,
    handoff::{Code, HandoffId, Labels, Refusal},
    net::websocket::{close_gently, is_upgrade},
    policy::{Operator, Person, Role},
    registry::Registry,
    viewer::{MAX_MESSAGE_BYTES, ToViewer},
};

/// The labels by which things are in a scope. What is not known has none, and so is in the scope
/// only of an operator who has no limit.
pub trait Scopes: Send + Sync {
    fn of_everything(&self) -> Labels;
    fn of_pod(&self, name: &str) -> Labels;
    fn of_handoff<'a>(&'a self, id: &'a HandoffId) -> BoxFuture<'a, Labels>;
    /// With the role that it takes to use the link.
    fn of_link<'a>(&'a self, key: &'a LinkKey) -> BoxFuture<'a, Result<(Role, Labels), Refusal>>;
}

/// All that a sidecar has is in one scope.
impl Scopes for Registry {
    fn of_everything(&self) -> Labels {
        self.feed.scope.clone()
    }

    fn of_pod(&self, _: &str) -> Labels {
        self.of_everything()
    }

    fn of_handoff<'a>(&'a self, _: &'a HandoffId) -> BoxFuture<'a, Labels> {
        async { self.of_everything() }.boxed()
    }

    fn of_link<'a>(&'a self, key: &'a LinkKey) -> BoxFuture<'a, Result<(Role, Labels), Refusal>> {
        let only_watches = self.feed.live_link(&key.id).is_some_and(|link| link.is_watch_link());
        let role = if only_watches { Role::Watcher } else { Role::Responder };
        async move { Ok((role, self.of_everything())) }.boxed()
    }
}

/// Who has opened a link, if handback knows. A link's handlers get it as an `Extension`.
#[derive(Clone, Default)]
pub struct Visitor {
    pub person: Option<Person>,
}

pub struct Guard {
    pub operators: Operators,
    pub scopes: Arc<dyn Scopes>,
}

pub async fn enforce(
    State(guard): State<Arc<Guard>>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    request: Request,
    next: Next,
) -> Result<Response, Refusal> {
    let (mut head, body) = request.into_parts();
    let is_api = head.uri.path().split('/').nth(1) == Some("api");
    let is_private = is_api || head.uri.path().starts_with("/auth/");
    let tenure = match routes::find(&head.method, head.uri.path()) {
        Found::Route(Need::Nothing, _) => Tenure::default(),
        Found::Route(Need::Link, _) => match guard.visitor(&mut head).await {
            Ok((visitor, tenure)) => {
                head.extensions.insert(visitor);
                tenure
            }
            Err(barred) => return turn_away(Request::from_parts(head, body), barred),
        },
        Found::Route(Need::Operator(role, target), named) => {
            let (operator, tenure) = guard.operators.identify(&head, peer).await?;
            guard.check(&operator, role, target, &named).await?;
            head.extensions.insert(operator);
            tenure
        }
        Found::Route(Need::Gateway, _) => {
            if let Err(refusal) = guard.admit_gateway(&head, peer).await {
                return Ok(challenge(refusal));
            }
            Tenure::default()
        }
        Found::Route(Need::Hub, _) => {
            let (operator, tenure) = guard.operators.identify(&head, peer).await?;
            if tenure.0.is_some() {
                return Err(Code::Forbidden.because("this is for the hub alone"));
            }
            head.extensions.insert(operator);
            tenure
        }
        missing => {
            if is_api {
                guard.operators.identify(&head, peer).await?;
            }
            return match missing {
                Found::OtherMethod => Ok(StatusCode::METHOD_NOT_ALLOWED.into_response()),
                _ if is_api => Err(not_found().await),
                _ => Ok(lost(head.uri, head.headers).await),
            };
        }
    };
    head.extensions.insert(tenure.clone());
    // A GET may wait for long. Anything else is better finished than cut short.
    let may_wait = head.method == Method::GET;
    let mut response = tokio::select! {
        response = next.run(Request::from_parts(head, body)) => response,
        () = tenure.over(), if may_wait => {
            return Err(Code::Unauthorized.because("your sign-in or your role ended meanwhile"));
        }
    };
    if is_private {
        let headers = response.headers_mut();
        headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
        headers.insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    }
    Ok(response)
}

/// Why `--require-sign-in` keeps someone from a link.
enum Barred {
    NotSignedIn,
    NoRole,
    Other(Refusal),
}

/// A page cannot read why its socket was refused, so the socket opens, says why, and closes.
fn turn_away(mut request: Request, barred: Barred) -> Result<Response, Refusal> {
    let (refusal, last) = match barred {
        Barred::NotSignedIn => (
            Code::Unauthorized.because("this link needs a sign-in as well (--require-sign-in)"),
            ToViewer::SignIn { is_signed_in: false },
        ),
        Barred::NoRole => (
            Code::Forbidden.because("you have no role that covers this link"),
            ToViewer::SignIn { is_signed_in: true },
        ),
        Barred::Other(wrong) if wrong.code == Code::Unauthorized => (wrong, ToViewer::Dead),
        Barred::Other(refusal) => return Err(refusal),
    };
    if !is_upgrade(&request) {
        return Err(refusal);
    }
    let (response, socket) = accept_socket(&mut request, MAX_MESSAGE_BYTES)?;
    tokio::spawn(async move {
        if let Some(socket) = socket.await {
            close_gently(socket, Some(Message::text(json!(last).to_string()))).await;
        }
    });
    Ok(response)
}

impl Guard {
    async fn admit_gateway(&self, request: &Parts, peer: SocketAddr) -> Result<(), Refusal> {
        if self.operators.is_gateway(&request.headers, peer)? {
            return Ok(());
        }
        let (operator, _) = self.operators.identify(request, peer).await?;
        self.check(&operator, Role::Responder, Target::Everything, "").await
    }

    async fn check(
        &self,
        operator: &Operator,
        role: Role,
        target: Target,
        named: &str,
    ) -> Result<(), Refusal> {
        if operator.may_everywhere(role) {
            return Ok(());
        }
        if operator.scopes(role).is_empty() {
            return Err(if operator.roles.is_empty() { Role::Watcher } else { role }.is_needed());
        }
        let named = named.trim().to_lowercase();
        let (scope, unknown) = match target {
            Target::Chosen => return Ok(()),
            Target::Handoff => {
                (self.scopes.of_handoff(&HandoffId(named)).await, Refusal::unknown_handoff())
            }
            Target::Agent => {
                let (pod, _) = named.rsplit_once('/').unwrap_or_default();
                (self.scopes.of_pod(pod), Refusal::unknown_agent())
            }
            Target::Everything => {
                (self.scopes.of_everything(), Code::Forbidden.because("this is beyond your scope"))
            }
        };
        operator.check(role, &scope, unknown)
    }

    /// Without `--require-sign-in` a link needs only its token, and a sign-in adds only a name and,
    /// with a role that covers the link, the groups by which a rule knows its approvers.
    async fn visitor(&self, request: &mut Parts) -> Result<(Visitor, Tenure), Barred> {
        let vouched = self.operators.vouched(request);
        let Some(sign_in) = self.operators.sign_in.as_ref().filter(|_| vouched.is_none()) else {
            return Ok((Visitor { person: vouched }, Tenure::default()));
        };
        let is_required = sign_in.is_required();
        let signed_in = match sign_in.signed_in(&request.headers).await {
            Ok(Some(signed_in)) => signed_in,
            _ if !is_required => return Ok(Default::default()),
            Ok(None) => return Err(Barred::NotSignedIn),
            Err(refusal) => return Err(Barred::Other(refusal)),
        };
        let operator = &signed_in.operator;
        let person = match self.scopes.of_link(&LinkKey::of(request).await).await {
            Ok((role, scope)) if operator.may(role, &scope) => operator.person.clone(),
            _ if !is_required => operator.name().map(|name| Person::named(name.into())),
            Ok(_) => return Err(Barred::NoRole),
            Err(refusal) => return Err(Barred::Other(refusal)),
        };
        Ok((Visitor { person }, Tenure(Some(signed_in))))
    }
}
