//! The one place where a human port decides who may call a route. `routes` says what each needs.

use std::{net::SocketAddr, sync::Arc};

use axum::{
    extract::{ConnectInfo, Request, State},
    middleware::Next,
    response::{IntoResponse, Response},
};
use futures_util::{FutureExt, future::BoxFuture};
use http::{HeaderValue, StatusCode, header, request::Parts};

use super::{
    auth::Operators,
    routes::{self, Found, Need, Target},
    viewer::lost,
};
use crate::{
    api::http::not_found,
    handoff::{Code, HandoffId, Labels, Refusal},
    policy::{Operator, Person, Role},
    registry::Registry,
};

/// The labels by which things are in a scope. What is not known has none, and so is in the scope
/// only of an operator who has no limit.
pub trait Scopes: Send + Sync {
    fn of_everything(&self) -> Labels;
    fn of_pod(&self, name: &str) -> Labels;
    fn of_handoff<'a>(&'a self, id: &'a HandoffId) -> BoxFuture<'a, Labels>;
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
    match routes::find(&head.method, head.uri.path()) {
        Found::Route(Need::Nothing, _) => {}
        Found::Route(Need::Link, _) => {
            let visitor = guard.visitor(&head);
            head.extensions.insert(visitor);
        }
        Found::Route(Need::Operator(role, target), named) => {
            let operator = guard.operators.identify(&head, peer)?;
            guard.check(&operator, role, target, &named).await?;
            head.extensions.insert(operator);
        }
        missing => {
            if is_api {
                guard.operators.identify(&head, peer)?;
            }
            return match missing {
                Found::OtherMethod => Ok(StatusCode::METHOD_NOT_ALLOWED.into_response()),
                _ if is_api => Err(not_found().await),
                _ => Ok(lost(head.headers).await),
            };
        }
    }
    let mut response = next.run(Request::from_parts(head, body)).await;
    if is_api {
        response.headers_mut().insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    }
    Ok(response)
}

impl Guard {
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

    fn visitor(&self, request: &Parts) -> Visitor {
        Visitor { person: self.operators.vouched(request) }
    }
}
