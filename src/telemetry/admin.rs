//! The admin port. It holds no secrets, and its probes never depend on the browser.

use axum::{
    Router,
    http::{StatusCode, header},
    routing::get,
};
use prometheus::{TextEncoder, proto::MetricFamily};
use tokio_util::sync::CancellationToken;

pub fn admin_routes(
    draining: CancellationToken,
    gather: impl Fn() -> Vec<MetricFamily> + Clone + Send + Sync + 'static,
) -> Router {
    let metrics = move || async move {
        match TextEncoder::new().encode_to_string(&gather()) {
            Ok(text) => Ok(([(header::CONTENT_TYPE, prometheus::TEXT_FORMAT)], text)),
            Err(cause) => Err((StatusCode::INTERNAL_SERVER_ERROR, cause.to_string())),
        }
    };
    let ready = move || async move {
        match draining.is_cancelled() {
            true => (StatusCode::SERVICE_UNAVAILABLE, "shutting down\n"),
            false => (StatusCode::OK, "ready\n"),
        }
    };
    Router::new()
        .route("/metrics", get(metrics))
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(ready))
}
