//! `/api/events`: the feed as a WebSocket of JSON texts.

use std::{sync::Arc, time::Duration};

use axum::{
    Router,
    extract::{Request, State},
    response::Response,
    routing::get,
};
use futures_util::{SinkExt, StreamExt};
use http::header;
use serde_json::json;
use tokio::time::{interval, timeout};
use tokio_tungstenite::tungstenite::Message;

use super::auth::PROTOCOL;
use crate::{
    feed::Feed,
    handoff::Refusal,
    net::websocket::{self, ServerSocket},
};

const PING_EVERY: Duration = Duration::from_secs(10);
/// A consumer that takes nothing for this long is dropped.
const SEND_TIME: Duration = Duration::from_secs(30);

pub fn routes(feed: Arc<Feed>) -> Router {
    Router::new().route("/events", get(accept)).with_state(feed)
}

async fn accept(State(feed): State<Arc<Feed>>, mut request: Request) -> Result<Response, Refusal> {
    let protocol =
        request.headers().contains_key(header::SEC_WEBSOCKET_PROTOCOL).then_some(PROTOCOL);
    let (response, socket) = websocket::accept(&mut request, protocol, websocket::config(1024))?;
    tokio::spawn(async move { follow(socket.await?, feed).await });
    Ok(response)
}

async fn follow(mut socket: ServerSocket, feed: Arc<Feed>) -> Option<()> {
    let (mut changes, mut pings) = (feed.subscribe(), interval(PING_EVERY));
    loop {
        let message = tokio::select! {
            biased;
            change = changes.next() => Message::text(json!(change).to_string()),
            _ = pings.tick() => Message::Ping(Default::default()),
            heard = socket.next() => {
                heard?.ok()?;
                continue;
            }
        };
        timeout(SEND_TIME, socket.send(message)).await.ok()?.ok()?;
    }
}
