//! One Socket Mode connection.

use std::time::Duration;

use futures_util::{SinkExt, StreamExt};
use http::{Method, StatusCode, header};
use serde_json::{Value, json};
use tokio::time::timeout;
use tokio_tungstenite::{
    WebSocketStream,
    tungstenite::{Message, handshake::client::generate_key, protocol::Role},
};
use url::Url;

use crate::{
    net::websocket,
    notify::{
        channel::ChannelFault,
        http::{Service, quote, unreachable},
    },
};

const MAX_MESSAGE_BYTES: usize = 1 << 20;
const ADVICE: &[(&str, &str)] = &[
    ("link_disabled", "turn Socket Mode on in the app's settings"),
    ("too_many_websockets", "give each handback its own app, or set it once on a hub"),
];

pub struct Socket {
    stream: WebSocketStream<reqwest::Upgraded>,
    patience: Duration,
}

impl Socket {
    /// It goes through the HTTP client, and so through the same proxy as the other requests.
    pub async fn open(api: &Service, mut url: Url) -> Result<Self, ChannelFault> {
        url.set_scheme(if url.scheme() == "ws" { "http" } else { "https" }).ok();
        let request = api
            .request(Method::GET, url)?
            .header(header::CONNECTION, "Upgrade")
            .header(header::UPGRADE, "websocket")
            .header(header::SEC_WEBSOCKET_VERSION, "13")
            .header(header::SEC_WEBSOCKET_KEY, generate_key());
        let response = request.send().await.map_err(unreachable)?;
        if response.status() != StatusCode::SWITCHING_PROTOCOLS {
            return Err(ChannelFault::passing(format!(
                "the socket got HTTP {}",
                response.status()
            )));
        }
        let (stream, config) =
            (response.upgrade().await.map_err(unreachable)?, websocket::config(MAX_MESSAGE_BYTES));
        let stream = WebSocketStream::from_raw_socket(stream, Role::Client, Some(config)).await;
        Ok(Self { stream, patience: api.timeout })
    }

    /// The next payload, which has been acknowledged: that also closes a sent dialog. `None` when Slack asks for a new connection.
    pub async fn next(&mut self) -> Result<Option<Value>, ChannelFault> {
        loop {
            let Message::Text(text) = self.receive().await? else { continue };
            let envelope: Value = serde_json::from_str(&text).unwrap_or_default();
            if envelope["type"] == "disconnect" {
                // Only a routine renewal is followed by a new connection without a pause.
                return match envelope["reason"].as_str().unwrap_or_default() {
                    "warning" | "refresh_requested" => Ok(None),
                    reason => {
                        let cause = format!("Slack closed the socket: {}", quote(reason));
                        Err(ChannelFault::passing(cause).advise(ADVICE))
                    }
                };
            }
            if let Some(id) = envelope.get("envelope_id") {
                self.send(Message::text(json!({"envelope_id": id}).to_string())).await?;
                return Ok(Some(envelope["payload"].clone()));
            }
        }
    }

    /// A silent connection is pinged, and given up if it stays silent.
    async fn receive(&mut self) -> Result<Message, ChannelFault> {
        for _ in 0..2 {
            match timeout(self.patience, self.stream.next()).await {
                Ok(message) => return message.and_then(Result::ok).ok_or_else(closed),
                Err(_) => self.send(Message::Ping(Default::default())).await?,
            }
        }
        Err(ChannelFault::passing("the socket went silent"))
    }

    async fn send(&mut self, message: Message) -> Result<(), ChannelFault> {
        timeout(self.patience, self.stream.send(message))
            .await
            .ok()
            .and_then(Result::ok)
            .ok_or_else(closed)
    }
}

fn closed() -> ChannelFault {
    ChannelFault::passing("the socket closed")
}
