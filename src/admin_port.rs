//! The admin port. It holds no secrets, and its probes never depend on the browser.

use std::net::SocketAddr;

use axum::{
    Router,
    http::{StatusCode, header},
    routing::get,
};
use prometheus::{TextEncoder, proto::MetricFamily};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use crate::net::server;

#[derive(Debug, Clone, clap::Args)]
pub struct AdminArgs {
    /// Where /metrics, /healthz and /readyz listen
    #[arg(long, env = "HANDBACK_ADMIN_LISTEN", default_value = "127.0.0.1:9225", value_parser = server::address, value_name = "ADDRESS")]
    admin_listen: SocketAddr,
}

impl AdminArgs {
    pub async fn bind(&self) -> anyhow::Result<TcpListener> {
        server::bind(self.admin_listen, "--admin-listen").await
    }
}

pub fn routes(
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
        if draining.is_cancelled() {
            (StatusCode::SERVICE_UNAVAILABLE, "shutting down\n")
        } else {
            (StatusCode::OK, "ready\n")
        }
    };
    Router::new()
        .route("/metrics", get(metrics))
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(ready))
}
