//! The human port: the viewer and the operator's API. It is the only port that may be public.

pub mod agents;
pub mod answer;
mod api;
pub mod assets;
pub mod auth;
mod channels;
pub mod codes;
mod dashboard;
pub mod events;
pub mod first;
pub mod form;
pub mod guard;
pub mod history;
pub mod logins;
pub mod pass;
mod routes;
pub mod screenshot;
pub mod sign_in;
mod start;
pub mod viewer;
mod viewer_socket;
pub mod voucher;
pub mod watch;

use std::sync::Arc;

use axum::{Extension, Router, middleware};

pub use self::start::{Bound, HumanArgs};
use self::{
    auth::Operators,
    guard::{Guard, Scopes},
};
use crate::{api::http::not_found, history::HistoryWriter, registry::Registry};

pub fn routes(
    registry: Arc<Registry>,
    operators: Operators,
    history: Option<&HistoryWriter>,
) -> Router {
    let api = api::routes(registry.clone()).merge(history::routes(history));
    port(api, viewer::routes(registry.clone()), operators, registry)
}

/// The layout of a human port, a sidecar's or a hub's. Every request passes the guard.
pub fn port(api: Router, links: Router, operators: Operators, scopes: Arc<dyn Scopes>) -> Router {
    let auth = sign_in::routes(operators.sign_in.clone());
    let guard = Arc::new(Guard { operators, scopes: scopes.clone() });
    Router::new()
        .nest("/api", api.fallback(not_found))
        .merge(auth)
        .merge(links)
        .merge(dashboard::routes())
        .fallback(viewer::lost)
        .layer(Extension(scopes))
        .layer(middleware::from_fn_with_state(guard, guard::enforce))
}
