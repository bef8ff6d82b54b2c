//! Writes to one viewer's socket: its greeting, and then whatever has changed.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use bytes::Bytes;
use futures_util::stream::SplitSink;
use tokio::{
    sync::{mpsc, watch},
    time::interval_at,
};
use tokio_tungstenite::tungstenite::Message;

use crate::{
    handoff::life::Life,
    net::websocket::{ServerSocket, SocketEnded, send_within},
    person::{ApprovalPicture, Image, ViewerState},
    registry::Link,
    viewer::{SILENCE, ToViewer},
};

/// A browser answers these even while it has slowed a hidden tab's timers.
pub const PING_EVERY: Duration = Duration::from_secs(5);

pub fn time(life: &Life, link: &Link) -> ToViewer {
    let millis = |time: Duration| time.as_millis() as u64;
    ToViewer::Time {
        remaining_ms: millis(life.deadline.saturating_duration_since(Instant::now())),
        can_extend: link.rights.answer && life.deadline < life.limit,
        grace_ms: life.grace.map(millis),
        blocked_ms: life.blocked_since.map(|since| millis(since.elapsed())),
    }
}

pub struct Writer {
    pub sink: SplitSink<ServerSocket, Message>,
    pub link: Option<Arc<Link>>,
}

impl Writer {
    /// Greets a seated viewer and keeps it up to date, until the socket fails.
    pub async fn speak(
        &mut self,
        link: &Link,
        typed: u64,
        pictures: Option<mpsc::Receiver<Bytes>>,
        mut replies: mpsc::Receiver<ToViewer>,
    ) -> Result<(), SocketEnded> {
        let Link { rights, handoff, viewer: handle, .. } = link;
        let (mut shown, mut news) = handle.watch();
        let (mut shots, mut life) = (handle.watch_shots(), handoff.watch());
        let mut pictures = pictures.unwrap_or_else(|| mpsc::channel(1).1);
        let mut pings = interval_at((Instant::now() + PING_EVERY).into(), PING_EVERY);
        let (mut sent, mut times, mut caught_up) = (ViewerState::default(), None, false);
        life.mark_changed();
        shown.mark_changed();
        shots.mark_changed();
        self.say(&ToViewer::Hello {
            mode: handoff.options.mode,
            reason: Some(handoff.options.reason.clone()).filter(|reason| !reason.is_empty()),
            asked_by: handoff.terms.asked_by,
            action: handoff.options.action.clone(),
            ask: handoff.ask.clone(),
            can_answer: rights.answer,
            can_drive: rights.drive,
            typed,
        })
        .await?;
        loop {
            tokio::select! {
                biased;
                Ok(()) = life.changed() => {
                    let life = life.borrow_and_update().life.clone();
                    let now = (life.deadline, life.blocked_since);
                    if times.replace(now) != Some(now) {
                        self.say(&time(&life, link)).await?;
                    }
                }
                // A form's result comes after the form that it led to.
                Some(reply) = replies.recv(), if caught_up => {
                    if let ToViewer::FormResult { .. } = reply {
                        self.catch_up(&mut shown, &mut sent, rights.drive).await?;
                    }
                    self.say(&reply).await?;
                }
                Ok(news) = news.recv() => self.say(&news).await?,
                Ok(()) = shown.changed() => {
                    self.catch_up(&mut shown, &mut sent, rights.drive).await?;
                    caught_up = true;
                }
                Ok(()) = shots.changed() => {
                    let ApprovalPicture { id, image } = shots.borrow_and_update().clone();
                    if let Some(Image { origin, width, height, webp, dialog, out_of_view, .. }) = image {
                        self.say(&ToViewer::Shot { id, origin, width, height, dialog, out_of_view }).await?;
                        self.picture(webp).await?;
                    }
                }
                _ = pings.tick() => self.write(Message::Ping(Bytes::new())).await?,
                Some(update) = pictures.recv() => self.picture(update).await?,
            }
        }
    }

    /// Sends whatever differs from what was `sent`.
    async fn catch_up(
        &mut self,
        shown: &mut watch::Receiver<ViewerState>,
        sent: &mut ViewerState,
        may_drive: bool,
    ) -> Result<(), SocketEnded> {
        let now = shown.borrow_and_update().clone();
        for message in now.since(sent) {
            if may_drive || !matches!(message, ToViewer::Form { .. }) {
                self.say(&message).await?;
            }
        }
        *sent = now;
        Ok(())
    }

    async fn picture(&mut self, bytes: Bytes) -> Result<(), SocketEnded> {
        if let Some(link) = &self.link {
            link.handoff.tally.first_frame.get_or_init(Instant::now);
            link.handoff.tally.frames.add(1);
        }
        self.write(Message::Binary(bytes)).await
    }

    pub async fn say(&mut self, message: &ToViewer) -> Result<(), SocketEnded> {
        self.write(Message::text(serde_json::to_string(message).unwrap_or_default())).await
    }

    pub async fn write(&mut self, message: Message) -> Result<(), SocketEnded> {
        if let Some(link) = &self.link {
            link.handoff.tally.bytes.add(message.len() as u64);
        }
        // A phone may take a while over a picture, but not for ever.
        send_within(&mut self.sink, message, 4 * SILENCE).await
    }
}
