//! The socket of someone who watches an agent. It has no seat, and takes nothing but pings and
//! acknowledgements of the picture.

use std::{sync::Arc, time::Instant};

use bytes::Bytes;
use futures_util::StreamExt;
use tokio::{
    sync::{mpsc, watch},
    time::{interval, timeout},
};
use tokio_tungstenite::tungstenite::Message;

use super::{
    REPLIES, Reader, refused,
    writer::{PING_EVERY, Writer},
};
use crate::{
    handoff::{By, Mode},
    net::websocket::{FAREWELL, ServerSocket, SocketEnded, close_gently},
    person::WatchPicture,
    registry::{Registry, Sight, WatchLink},
    viewer::{FromViewer, PageInfo, ToViewer, ViewerError},
};

pub async fn serve(socket: ServerSocket, registry: Arc<Registry>, link: Arc<WatchLink>) {
    let (sink, stream) = socket.split();
    let mut out = Writer { sink, link: None };
    let mut reader = Reader { stream, second: Instant::now(), count: 0, end: None };
    let ((picture, updates), (sight, sights)) = (WatchPicture::new(), watch::channel(None));
    let (replies, reply_queue) = mpsc::channel(REPLIES);
    let ending = tokio::select! {
        biased;
        outcome = link.ended() => Some(outcome),
        _ = speak(&mut out, sights, updates, reply_queue) => None,
        _ = listen(&mut reader, &picture, replies) => None,
        () = registry.show_agent(&link, &picture, sight) => None,
    };
    if let Some(outcome) = ending {
        timeout(FAREWELL, out.say(&ToViewer::Ended { outcome, by: By::System })).await.ok();
    }
    if let Ok(socket) = reader.stream.reunite(out.sink) {
        close_gently(socket, None).await;
    }
}

async fn listen(
    reader: &mut Reader,
    picture: &WatchPicture,
    replies: mpsc::Sender<ToViewer>,
) -> Option<()> {
    loop {
        let reply = match reader.next().await? {
            Message::Binary(bytes) => {
                picture.acknowledge(&bytes);
                None
            }
            Message::Text(text) => match crate::cdp::decode(&text) {
                Ok(FromViewer::Leave) => return None,
                Ok(FromViewer::Ping) => Some(ToViewer::Pong),
                Ok(FromViewer::Visible { .. }) => None,
                _ => refused(ViewerError::Forbidden, "This link only watches."),
            },
            _ => None,
        };
        if let Some(reply) = reply {
            replies.send(reply).await.ok()?;
        }
    }
}

async fn speak(
    out: &mut Writer,
    mut sights: watch::Receiver<Option<Sight>>,
    mut updates: mpsc::Receiver<Bytes>,
    mut replies: mpsc::Receiver<ToViewer>,
) -> Result<(), SocketEnded> {
    out.say(&ToViewer::Hello {
        mode: Mode::Takeover,
        reason: None,
        asked_by: By::Operator,
        action: None,
        ask: None,
        can_answer: false,
        can_drive: false,
        typed: 0,
    })
    .await?;
    out.say(&ToViewer::Watching).await?;
    let mut pings = interval(PING_EVERY);
    loop {
        tokio::select! {
            biased;
            Ok(()) = sights.changed() => {
                let sight = sights.borrow_and_update().clone();
                if let Some(sight) = sight {
                    out.say(&describe(sight)).await?;
                }
            }
            Some(reply) = replies.recv() => out.say(&reply).await?,
            _ = pings.tick() => out.write(Message::Ping(Bytes::new())).await?,
            Some(update) = updates.recv() => out.write(Message::Binary(update)).await?,
        }
    }
}

/// Without the page's title, which may repeat what a person typed.
fn describe(sight: Sight) -> ToViewer {
    match sight {
        Sight::Withheld(cause) => ToViewer::Withheld { cause },
        Sight::Page { origin } => ToViewer::Page(PageInfo {
            origin,
            title: String::new(),
            loading: false,
            can_go_back: false,
            tabs: Vec::new(),
            obstacle: None,
        }),
    }
}
