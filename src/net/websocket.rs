//! Accepts WebSocket upgrades.

use axum::{body::Body, extract::Request, response::Response};
use http::{HeaderValue, header};
use hyper::upgrade::Upgraded;
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;
use tokio_tungstenite::{
    MaybeTlsStream, WebSocketStream,
    tungstenite::{
        handshake::server::create_response_with_body,
        protocol::{Role, WebSocketConfig},
    },
};

use crate::handoff::{Code, Refusal};

pub type ServerStream = TokioIo<Upgraded>;
pub type ServerSocket = WebSocketStream<ServerStream>;
pub type ClientStream = MaybeTlsStream<TcpStream>;
pub type ClientSocket = WebSocketStream<ClientStream>;

pub fn is_upgrade(request: &Request) -> bool {
    request
        .headers()
        .get(header::UPGRADE)
        .is_some_and(|to| to.as_bytes().eq_ignore_ascii_case(b"websocket"))
}

/// Settings for a socket of small messages.
pub fn config(max_message: usize) -> WebSocketConfig {
    let config = WebSocketConfig::default().read_buffer_size(4 << 10);
    config.max_message_size(Some(max_message)).max_frame_size(Some(max_message))
}

/// Returns the response to send, and the socket that follows it unless the client has gone.
pub fn accept(
    request: &mut Request,
    protocol: Option<&'static str>,
    config: WebSocketConfig,
) -> Result<(Response, impl Future<Output = Option<ServerSocket>> + use<>), Refusal> {
    let mut response = create_response_with_body(request, Body::empty).map_err(|cause| {
        Code::InvalidOption.because(format!("this address is a WebSocket: {cause}"))
    })?;
    if let Some(protocol) = protocol {
        response
            .headers_mut()
            .insert(header::SEC_WEBSOCKET_PROTOCOL, HeaderValue::from_static(protocol));
    }
    let upgrade = hyper::upgrade::on(request);
    Ok((response, async move {
        let stream = TokioIo::new(upgrade.await.ok()?);
        Some(WebSocketStream::from_raw_socket(stream, Role::Server, Some(config)).await)
    }))
}
