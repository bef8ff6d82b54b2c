//! `/api/events`: the feed as a WebSocket of JSON texts.
//!
//! `?recent=N` shortens a snapshot's list of ended handoffs. Any text from the consumer is answered
//! with `{"type": "pong", "now": <ms>}`, as a web page sees no pings and its clock may be wrong.

use std::{sync::Arc, time::Duration};

use axum::{
    Router,
    extract::{Query, Request, State, rejection::QueryRejection},
    response::Response,
    routing::get,
};
use futures_util::{SinkExt, StreamExt};
use http::header;
use serde::Deserialize;
use serde_json::json;
use tokio::time::{interval, timeout};
use tokio_tungstenite::tungstenite::Message;

use super::auth::PROTOCOL;
use crate::{
    feed::{Change, Feed, now_ms},
    handoff::{Code, Refusal},
    net::websocket::{self, ServerSocket},
};

const PING_EVERY: Duration = Duration::from_secs(10);
/// A consumer that takes nothing for this long is dropped.
const SEND_TIME: Duration = Duration::from_secs(30);

pub fn routes(feed: Arc<Feed>) -> Router {
    Router::new().route("/events", get(accept)).with_state(feed)
}

#[derive(Deserialize)]
struct Wishes {
    recent: Option<usize>,
}

async fn accept(
    State(feed): State<Arc<Feed>>,
    wishes: Result<Query<Wishes>, QueryRejection>,
    mut request: Request,
) -> Result<Response, Refusal> {
    let wishes =
        wishes.map_err(|_| Code::InvalidOption.because("recent must be a whole number"))?;
    let most_recent = wishes.recent.unwrap_or(usize::MAX);
    let protocol =
        request.headers().contains_key(header::SEC_WEBSOCKET_PROTOCOL).then_some(PROTOCOL);
    let (response, socket) = websocket::accept(&mut request, protocol, websocket::config(1024))?;
    tokio::spawn(async move { follow(socket.await?, feed, most_recent).await });
    Ok(response)
}

async fn follow(mut socket: ServerSocket, feed: Arc<Feed>, most_recent: usize) -> Option<()> {
    let (mut changes, mut pings) = (feed.subscribe(), interval(PING_EVERY));
    loop {
        let message = tokio::select! {
            biased;
            mut change = changes.next() => {
                if let Change::Snapshot { recent, .. } = &mut change {
                    recent.truncate(most_recent);
                }
                Message::text(serde_json::to_string(&change).ok()?)
            }
            _ = pings.tick() => Message::Ping(Default::default()),
            heard = socket.next() => match heard?.ok()? {
                Message::Text(_) => Message::text(json!({"type": "pong", "now": now_ms()}).to_string()),
                _ => continue,
            },
        };
        timeout(SEND_TIME, socket.send(message)).await.ok()?.ok()?;
    }
}
