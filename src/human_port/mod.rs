//! The human port: the viewer and the operator's API. It is the only port that may be public.

pub mod answer;
mod api;
pub mod assets;
pub mod auth;
mod channels;
mod dashboard;
pub mod events;
pub mod pass;
pub mod screenshot;
mod start;
pub mod viewer;
mod viewer_socket;

use std::sync::Arc;

use axum::{Router, middleware};

use self::auth::Operators;
pub use self::start::{Bound, HumanArgs};
use crate::{api::http::not_found, registry::Registry};

pub fn routes(registry: Arc<Registry>, operators: Arc<Operators>) -> Router {
    port(api::routes(registry.clone()), viewer::routes(registry), operators)
}

/// The layout of a human port, a sidecar's or a hub's.
pub fn port(api: Router, links: Router, operators: Arc<Operators>) -> Router {
    let api =
        api.fallback(not_found).layer(middleware::from_fn_with_state(operators, auth::require));
    Router::new().nest("/api", api).merge(links).merge(dashboard::routes()).fallback(viewer::lost)
}
