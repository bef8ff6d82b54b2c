//! Accepts WebSocket upgrades, and writes to and closes sockets within a time.

use std::time::Duration;

use axum::{body::Body, extract::Request, response::Response};
use bytes::Bytes;
use futures_util::{Sink, SinkExt, StreamExt};
use http::{HeaderMap, HeaderName, HeaderValue, header};
use hyper::upgrade::Upgraded;
use hyper_util::rt::TokioIo;
use tokio::{net::TcpStream, time::timeout};
use tokio_tungstenite::{
    MaybeTlsStream, WebSocketStream,
    tungstenite::{
        Message,
        handshake::{derive_accept_key, server::create_response_with_body},
        protocol::{
            Role, WebSocketConfig,
            frame::{
                Frame,
                coding::{Data, OpCode},
            },
        },
    },
};

use super::{cdp_socket::CdpSocket, deflate::Deflate};
use crate::handoff::{Code, Refusal};

pub type ServerStream = TokioIo<Upgraded>;
pub type ServerSocket = WebSocketStream<ServerStream>;
pub type ClientStream = MaybeTlsStream<TcpStream>;
pub type ClientSocket = WebSocketStream<ClientStream>;
pub type AgentSocket = CdpSocket<ServerStream>;
pub type BrowserSocket = CdpSocket<ClientStream>;

pub fn is_upgrade(request: &Request) -> bool {
    request
        .headers()
        .get(header::UPGRADE)
        .is_some_and(|to| to.as_bytes().eq_ignore_ascii_case(b"websocket"))
}

/// Which frames a client can be sent. Chromium sends only whole text messages, and some clients were
/// written for nothing else.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Frames {
    All,
    /// It has yet to answer a ping.
    Unknown,
    /// go-rod parses every frame as JSON. chromedp hangs up at a pong, and logs an error at a ping.
    WholeText,
}

impl Frames {
    pub fn of(headers: &HeaderMap) -> Self {
        /// chromedp sends no name, and just these, in this order.
        const CHROMEDP: [HeaderName; 5] = [
            header::HOST,
            header::UPGRADE,
            header::CONNECTION,
            header::SEC_WEBSOCKET_VERSION,
            header::SEC_WEBSOCKET_KEY,
        ];
        let value = |name| headers.get(name).map(HeaderValue::as_bytes).unwrap_or_default();
        let is_rod = value(header::SEC_WEBSOCKET_KEY) == b"nil"
            || value(header::USER_AGENT).starts_with(b"Go-http-client/");
        if is_rod || headers.keys().take(CHROMEDP.len()).eq(&CHROMEDP) {
            Self::WholeText
        } else {
            Self::Unknown
        }
    }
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
    let mut response = switch_protocols(request)?;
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

/// The same for an agent, which may ask for compression.
pub fn accept_agent(
    request: &mut Request,
    max_size: usize,
) -> Result<(Response, impl Future<Output = Option<AgentSocket>> + use<>), Refusal> {
    let mut response = switch_protocols(request)?;
    let (deflate, agreed) = Deflate::accept(request.headers()).unzip();
    response.headers_mut().extend(agreed.map(|agreed| (header::SEC_WEBSOCKET_EXTENSIONS, agreed)));
    let upgrade = hyper::upgrade::on(request);
    Ok((response, async move {
        let mut socket = CdpSocket::new(TokioIo::new(upgrade.await.ok()?), Role::Server, max_size);
        socket.deflate = deflate;
        Some(socket)
    }))
}

fn switch_protocols(request: &Request) -> Result<Response, Refusal> {
    // Chromium takes any key, and go-rod's is `nil`. The library wants 16 bytes in base64.
    let (mut strict, mut accept) = (http::Request::new(()), None);
    (*strict.method_mut(), *strict.version_mut()) = (request.method().clone(), request.version());
    *strict.headers_mut() = request.headers().clone();
    if let Some(key) = strict.headers_mut().get_mut(header::SEC_WEBSOCKET_KEY) {
        accept = HeaderValue::try_from(derive_accept_key(key.as_bytes())).ok();
        *key = HeaderValue::from_static("AAAAAAAAAAAAAAAAAAAAAA==");
    }
    let mut response = create_response_with_body(&strict, Body::empty).map_err(|cause| {
        Code::InvalidOption.because(format!("this address is a WebSocket: {cause}"))
    })?;
    if let Some(accept) = accept {
        response.headers_mut().insert(header::SEC_WEBSOCKET_ACCEPT, accept);
    }
    Ok(response)
}

/// How long a last message may take to go out.
pub const FAREWELL: Duration = Duration::from_secs(5);

/// The socket has closed, failed or fallen silent.
#[derive(Debug)]
pub struct SocketEnded;

pub async fn send_within(
    socket: &mut (impl Sink<Message> + Unpin),
    message: Message,
    most: Duration,
) -> Result<(), SocketEnded> {
    match timeout(most, socket.send(message)).await {
        Ok(Ok(())) => Ok(()),
        _ => Err(SocketEnded),
    }
}

/// The same, but a long text goes in fragments: the library copies each frame into a buffer that
/// never shrinks. If this is cancelled, nothing more can be sent on the socket.
pub async fn send_in_pieces(
    socket: &mut (impl Sink<Message> + Unpin),
    message: Message,
    most: Duration,
) -> Result<(), SocketEnded> {
    const PIECE: usize = 16 << 10;
    let mut rest = match message {
        Message::Text(text) if text.len() > PIECE => Bytes::from(text),
        short => return send_within(socket, short, most).await,
    };
    let sending = async {
        let mut kind = Data::Text;
        while !rest.is_empty() {
            let piece = rest.split_to(rest.len().min(PIECE));
            let frame = Frame::message(piece, OpCode::Data(kind), rest.is_empty());
            socket.send(Message::Frame(frame)).await.or(Err(SocketEnded))?;
            kind = Data::Continue;
        }
        Ok(())
    };
    timeout(most, sending).await.or(Err(SocketEnded))?
}

/// Sends `last` and closes. Then it reads to the end, since closing with bytes unread resets the
/// connection, which can take the last message with it.
pub async fn close_gently(mut socket: ServerSocket, last: Option<Message>) {
    let farewell = async {
        if let Some(last) = last {
            socket.send(last).await.ok();
        }
        socket.close(None).await.ok();
        while let Some(Ok(_)) = socket.next().await {}
    };
    timeout(FAREWELL, farewell).await.ok();
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_long_text_arrives_whole_though_no_frame_is_long() {
        let (ours, theirs) = tokio::io::duplex(1 << 20);
        let short_frames = WebSocketConfig::default().max_frame_size(Some(16 << 10));
        let mut ours = WebSocketStream::from_raw_socket(ours, Role::Server, None).await;
        let mut theirs =
            WebSocketStream::from_raw_socket(theirs, Role::Client, Some(short_frames)).await;
        for characters in [1, 5462, 16_384, 50_000] {
            let text = Message::text("語".repeat(characters));
            send_in_pieces(&mut ours, text.clone(), FAREWELL).await.unwrap();
            assert!(theirs.next().await.unwrap().unwrap() == text);
        }
    }
}
