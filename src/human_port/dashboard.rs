//! The dashboard's page. It is public, and holds nothing until it is given the operator token.

use axum::{Router, routing::get};
use http::HeaderMap;

use super::assets;

pub fn routes() -> Router {
    let page = async |headers: HeaderMap| assets::serve("dashboard/index.html", &headers);
    Router::new().route("/", get(page))
}
