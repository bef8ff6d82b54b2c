//! HTTP and WebSocket plumbing shared by every port: bounded serving, upgrades, tokens and TLS.

mod guessable;
pub mod pod_tls;
pub mod server;
pub mod token;
pub mod websocket;

use std::sync::{Arc, OnceLock};

use axum::{
    Json,
    response::{IntoResponse, Response},
};
use http::{StatusCode, header};
use rustls_platform_verifier::ConfigVerifierExt;

use crate::{
    handoff::{Code, Refusal},
    telemetry::METRICS,
};

/// Trusts the system's certificates, which are read on first use. `SSL_CERT_FILE` names others.
pub fn client_tls() -> Result<Arc<rustls::ClientConfig>, rustls::Error> {
    static CONFIG: OnceLock<Result<Arc<rustls::ClientConfig>, rustls::Error>> = OnceLock::new();
    CONFIG.get_or_init(|| rustls::ClientConfig::with_platform_verifier().map(Arc::new)).clone()
}

/// An error with all of its causes, such as `dns error: name not known`.
pub fn explain(error: impl std::error::Error + Send + Sync + 'static) -> String {
    format!("{:#}", anyhow::Error::new(error))
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        METRICS.refused(self.code);
        let status = StatusCode::from_u16(self.code.http_status()).unwrap_or_default();
        let challenge =
            (self.code == Code::Unauthorized).then_some([(header::WWW_AUTHENTICATE, "Bearer")]);
        (status, challenge, Json(self)).into_response()
    }
}
