//! `/api/events`: the feed as a WebSocket of JSON texts.
//!
//! `?recent=N` shortens the first snapshot's list of ended handoffs; a later one must tell all that
//! was missed. `?links=true` adds live links. Any text from the consumer is answered with
//! `{"type": "pong", "now": <ms>}`, as a web page sees no pings and its clock may be wrong.
//! `?journal=ID&after=N` adds the records for a hub's history.

mod journal;

use std::{sync::Arc, time::Duration};

use axum::{
    Extension, Router,
    extract::{Query, Request, State, rejection::QueryRejection},
    response::Response,
    routing::get,
};
use futures_util::{StreamExt, future::OptionFuture};
use serde::Deserialize;
use serde_json::json;
use tokio::time::interval;
use tokio_tungstenite::tungstenite::Message;

use self::journal::JournalSender;
use super::{auth::accept_socket, guard::Scopes, sign_in::Tenure};
use crate::{
    feed::{Feed, Position, Sight, now_ms},
    handoff::{Code, Labels, Refusal},
    net::websocket::{ServerSocket, close_gently, send_in_pieces, send_within},
    policy::Operator,
};

const PING_EVERY: Duration = Duration::from_secs(10);
/// A consumer that takes nothing for this long is dropped.
const SEND_TIME: Duration = Duration::from_secs(30);

pub fn routes(feed: Arc<Feed>) -> Router {
    Router::new().route("/events", get(accept)).with_state(feed)
}

#[derive(Deserialize)]
struct FeedQuery {
    recent: Option<usize>,
    #[serde(default)]
    links: bool,
    journal: Option<String>,
    after: Option<u64>,
}

async fn accept(
    State(feed): State<Arc<Feed>>,
    Extension(operator): Extension<Operator>,
    Extension(scopes): Extension<Arc<dyn Scopes>>,
    Extension(tenure): Extension<Tenure>,
    query: Result<Query<FeedQuery>, QueryRejection>,
    mut request: Request,
) -> Result<Response, Refusal> {
    let Query(query) = query.map_err(|_| {
        Code::InvalidOption.because("recent must be a whole number, and links true or false")
    })?;
    // Whoever reads the journal can confirm records, which the sidecar then forgets.
    if query.journal.is_some() && operator != Operator::admin(None) {
        return Err(Code::Forbidden.because("only a hub may read the journal"));
    }
    let reached =
        query.journal.map(|journal| Position { journal, number: query.after.unwrap_or(0) });
    let (response, socket) = accept_socket(&mut request, 1024)?;
    let sight = Sight::new(operator, move |pod| scopes.of_pod(pod), query.links, query.recent);
    feed.writers.clone().spawn(async move {
        if let Some(socket) = socket.await {
            tenure.limit(follow(socket, feed, sight, reached)).await;
        }
    });
    Ok(response)
}

async fn follow(
    mut socket: ServerSocket,
    feed: Arc<Feed>,
    mut sight: Sight<impl Fn(&str) -> Labels>,
    reached: Option<Position>,
) {
    let mut journal = reached.map(|reached| JournalSender::new(&feed, &reached));
    let (mut changes, mut pings) = (feed.subscribe(), interval(PING_EVERY));
    loop {
        let message = tokio::select! {
            biased;
            change = changes.next_shared() => match sight.show(&change) {
                Some(text) => Message::Text(text),
                None => continue,
            },
            () = feed.closed.cancelled() => break,
            Some(batch) = OptionFuture::from(journal.as_mut().map(JournalSender::next)) => batch,
            _ = pings.tick() => Message::Ping(Default::default()),
            heard = socket.next() => match heard {
                Some(Ok(Message::Text(_))) => Message::text(json!({"type": "pong", "now": now_ms()}).to_string()),
                Some(Ok(Message::Binary(stored))) => {
                    if let Some(journal) = &journal {
                        journal.confirm(&stored);
                    }
                    continue;
                }
                Some(Ok(_)) => continue,
                _ => return,
            },
        };
        if send_in_pieces(&mut socket, message, SEND_TIME).await.is_err() {
            return;
        }
    }
    while let Some(batch) = journal.as_mut().and_then(JournalSender::rest) {
        if send_within(&mut socket, batch, SEND_TIME).await.is_err() {
            return;
        }
    }
    // The consumer answers the close once it has read all that came before.
    close_gently(socket, None).await;
}
