//! HTTP and WebSocket plumbing shared by every port: bounded serving, upgrades, tokens and TLS.

pub mod cdp_socket;
pub mod deflate;
pub mod distance;
mod guessable;
pub mod pod_tls;
pub mod refusal_log;
pub mod server;
pub mod token;
pub mod websocket;

use std::sync::{Arc, OnceLock};

use axum::{
    Extension, Json,
    response::{IntoResponse, Response},
};
use http::{StatusCode, header};
use rustls::crypto::CryptoProvider;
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

pub fn provider() -> Result<&'static Arc<CryptoProvider>, rustls::Error> {
    CryptoProvider::get_default().ok_or(rustls::Error::General("no crypto provider".into()))
}

/// PEM as it comes out of editors and YAML: perhaps indented, or after a byte order mark.
pub fn tidy_pem(pem: &str) -> String {
    let lines = pem.split(['\n', '\r']).map(|line| line.trim_start_matches('\u{feff}').trim());
    lines.filter(|line| !line.is_empty()).flat_map(|line| [line, "\n"]).collect()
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
        // The extension lets a layer further out log it.
        (status, challenge, Extension(self.clone()), Json(self)).into_response()
    }
}
