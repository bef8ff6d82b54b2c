//! The human port: the viewer and the operator's API. It is the only port that may be public.

pub mod api;
pub mod assets;
pub mod auth;
pub mod events;
pub mod viewer;
mod viewer_socket;

use std::sync::Arc;

use axum::{Router, middleware};

use self::auth::Operators;
use crate::{api::http::not_found, desk::Desk};

pub fn routes(desk: Arc<Desk>, operators: Arc<Operators>) -> Router {
    let guard = middleware::from_fn_with_state(operators, auth::require);
    let api = api::routes(desk.clone()).fallback(not_found).layer(guard);
    Router::new().nest("/api", api).merge(viewer::routes(desk)).fallback(not_found)
}
