//! One viewer's socket. `crate::viewer` defines what it carries.
//!
//! Reading and writing never wait for each other, so a slow picture cannot hold up a key.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use bytes::Bytes;
use futures_util::{
    FutureExt, SinkExt, StreamExt,
    future::Fuse,
    stream::{SplitSink, SplitStream},
};
use serde_json::json;
use tokio::{
    sync::mpsc,
    time::{interval_at, sleep_until, timeout},
};
use tokio_tungstenite::tungstenite::{Error, Message};

use super::answer::{Answer, give_answer};
use crate::{
    handoff::{By, Code, Outcome, Refusal, Via, life::Life, options::Fields},
    net::websocket::ServerSocket,
    person::{ApprovalPicture, Image, KeptSeat, SeatedViewer, ViewerState},
    registry::Link,
    viewer::{
        self, FromViewer, Input, MAX_MESSAGES_PER_SECOND, MAX_TEXT_CHARS, SILENCE, ToViewer,
        ViewerError,
        seat::{Claim, Departure, Standing},
    },
};

/// A browser answers these even while it has slowed a hidden tab's timers.
const PING_EVERY: Duration = Duration::from_secs(5);
const MORE_TIME: Duration = Duration::from_secs(300);
/// How long a last message may take to go out.
const FAREWELL: Duration = Duration::from_secs(5);
/// Replies that wait to be written. Past this the socket is no longer read.
const REPLIES: usize = 64;

/// `link` is `None` for a wrong link.
pub async fn serve(socket: ServerSocket, link: Option<Arc<Link>>, viewer: String) {
    let (sink, stream) = socket.split();
    let mut out = Writer { sink, link: link.clone() };
    let mut reader = Reader { stream, second: Instant::now(), count: 0, end: None };
    let parting = match &link {
        None => Parting::Say(ToViewer::Dead),
        Some(link) => tokio::select! {
            biased;
            () = link.handoff.ended() => {
                link.handoff.finished().await;
                let record = link.handoff.record();
                let ended = ToViewer::Ended { outcome: record.outcome, by: record.by.unwrap_or(By::System) };
                if link.goes_on() { Parting::Close(None) } else { Parting::Say(ended) }
            }
            parting = attend(link, &viewer, &mut reader, &mut out) => parting,
        },
    };
    let (last, kept) = match parting {
        Parting::Say(last) => (Some(last), None),
        Parting::Close(kept) => (None, kept),
    };
    let farewell = async move {
        if let Some(last) = last {
            out.say(&last).await?;
        }
        out.sink.close().await.ok()?;
        // Closing with bytes unread resets the connection, which can take the last message with it.
        while reader.next().await.is_some() {}
        Some(())
    };
    let keep_seat = async {
        if let (Some(kept), Some(link)) = (kept, &link) {
            tokio::select! { () = kept.keep() => {}, () = link.handoff.ended() => {} }
        }
    };
    tokio::join!(timeout(FAREWELL, farewell), keep_seat).0.ok();
}

/// How a socket's time ends.
enum Parting {
    Say(ToViewer),
    /// With no last word, after which a viewer connects again.
    Close(Option<KeptSeat>),
}

async fn attend(link: &Link, viewer: &str, reader: &mut Reader, out: &mut Writer) -> Parting {
    let Some((seated, pictures)) = get_seat(link, viewer, reader, out).await else {
        return Parting::Close(None);
    };
    let (replies, reply_queue) = mpsc::channel(REPLIES);
    let listener = Listener { link, seated: &seated, replies };
    tokio::select! {
        biased;
        standing = seated.lost() => if standing == Standing::Replaced {
            return Parting::Say(ToViewer::Replaced);
        },
        _ = listener.listen(reader) => {}
        _ = out.speak(link, seated.typed, pictures, reply_queue) => {}
    }
    let departure = match reader.end {
        Some(End::Leave) => Departure::Closed,
        // A phone may close the socket of a page in the background.
        _ if seated.is_hidden() => Departure::Hidden,
        Some(End::Closed) => Departure::Closed,
        None => Departure::Cut,
    };
    Parting::Close(seated.depart(departure))
}

/// Waits for the seat if someone else has it. `None` if the socket ends first.
async fn get_seat(
    link: &Link,
    viewer: &str,
    reader: &mut Reader,
    out: &mut Writer,
) -> Option<(SeatedViewer, Option<mpsc::Receiver<Bytes>>)> {
    let mut seat = link.viewer.take_seat(viewer, Claim::Arrived);
    if seat.is_none() {
        out.say(&ToViewer::Busy).await?;
    }
    while seat.is_none() {
        let claim = wait_for_seat(link, reader, out).await?;
        seat = link.viewer.take_seat(viewer, claim);
    }
    seat
}

/// Completes when the seat falls free, or the viewer asks to take over.
async fn wait_for_seat(link: &Link, reader: &mut Reader, out: &mut Writer) -> Option<Claim> {
    loop {
        let message = tokio::select! {
            biased;
            message = reader.next() => message?,
            () = link.viewer.vacant() => return Some(Claim::Waited),
        };
        match message.to_text().ok().and_then(|text| serde_json::from_str(text).ok()) {
            Some(FromViewer::TakeOver) => return Some(Claim::TakeOver),
            Some(FromViewer::Ping) => out.say(&ToViewer::Pong).await?,
            // It was given before this viewer lost the seat, and a denial always counts.
            Some(FromViewer::Answer(answer)) if answer.outcome == Outcome::Denied => {
                if let Ok(answer) = read_answer(answer, link) {
                    give_answer(link, answer).await.ok();
                }
            }
            _ => {}
        }
    }
}

struct Reader {
    stream: SplitStream<ServerSocket>,
    /// Frames read since `second` began.
    count: u32,
    second: Instant,
    /// How the viewer ended the socket, if it did.
    end: Option<End>,
}

#[derive(Clone, Copy)]
enum End {
    Leave,
    /// With a close frame, or a frame that was too large.
    Closed,
}

impl Reader {
    /// `None` once the socket has closed, broken a limit or fallen silent.
    async fn next(&mut self) -> Option<Message> {
        let next_second = self.second + Duration::from_secs(1);
        if self.count >= MAX_MESSAGES_PER_SECOND {
            sleep_until(next_second.into()).await;
        }
        if Instant::now() >= next_second {
            (self.second, self.count) = (Instant::now(), 0);
        }
        self.count += 1;
        match timeout(SILENCE, self.stream.next()).await.ok()?? {
            Ok(Message::Close(_)) | Err(Error::Capacity(_)) => {
                self.end = Some(End::Closed);
                None
            }
            message => message.ok(),
        }
    }
}

struct Listener<'a> {
    link: &'a Link,
    seated: &'a SeatedViewer,
    replies: mpsc::Sender<ToViewer>,
}

impl Listener<'_> {
    async fn listen(&self, reader: &mut Reader) -> Option<()> {
        let mut chunk_follows = false;
        // It waits for the page, and a denial must be able to overtake it.
        let mut approving = Fuse::terminated();
        loop {
            let message = tokio::select! {
                message = reader.next() => message?,
                Some(reply) = &mut approving => {
                    self.replies.send(reply).await.ok()?;
                    continue;
                }
            };
            let reply = match message {
                Message::Binary(bytes) if std::mem::take(&mut chunk_follows) => {
                    self.seated.chunk(bytes).await;
                    None
                }
                Message::Binary(bytes) => {
                    self.seated.acknowledge(&bytes);
                    None
                }
                Message::Text(text) => match crate::cdp::decode(&text) {
                    Ok(FromViewer::Leave) => {
                        reader.end = Some(End::Leave);
                        return None;
                    }
                    Ok(FromViewer::Input(Input::Chunk)) if self.link.rights.drive => {
                        chunk_follows = true;
                        None
                    }
                    Ok(FromViewer::Answer(answer))
                        if self.link.rights.answer && answer.outcome == Outcome::Approved =>
                    {
                        approving = self.answer(answer).boxed().fuse();
                        None
                    }
                    Ok(message) => self.take(message).await,
                    Err(_) => {
                        refused(ViewerError::Invalid, "That is not one of the viewer's messages.")
                    }
                },
                _ => None,
            };
            if let Some(reply) = reply {
                self.replies.send(reply).await.ok()?;
            }
        }
    }

    async fn take(&self, message: FromViewer) -> Option<ToViewer> {
        let Link { rights, handoff, .. } = self.link;
        match message {
            FromViewer::Ping => return Some(ToViewer::Pong),
            FromViewer::TakeOver | FromViewer::Leave => {}
            FromViewer::Visible { visible } => self.seated.set_visible(visible),
            FromViewer::Answer(answer) if rights.answer => return self.answer(answer).await,
            FromViewer::Extend if rights.answer => {
                handoff.extend(MORE_TIME);
                return Some(time(&handoff.status().life, self.link));
            }
            FromViewer::ScanQr if rights.view => self.seated.scan_qr().await,
            FromViewer::Input(input) if rights.drive => return self.input(input).await,
            _ => return refused(ViewerError::Forbidden, "This link cannot do that."),
        }
        None
    }

    async fn input(&self, input: Input) -> Option<ToViewer> {
        let typed = input.seq().map(|seq| ToViewer::Typed { seq });
        if input.longest_text() > MAX_TEXT_CHARS {
            let message = format!("That is over {MAX_TEXT_CHARS} characters, and was not entered.");
            self.replies.send(refused(ViewerError::TooLarge, message)?).await.ok()?;
        } else {
            self.seated.input(input).await;
        }
        typed
    }

    async fn answer(&self, answer: viewer::Answer) -> Option<ToViewer> {
        let given = async {
            let answer = read_answer(answer, self.link)?;
            self.seated.settle().await;
            give_answer(self.link, answer).await
        };
        match given.await.err()? {
            refusal if refusal.code == Code::PageChanged => refused(
                ViewerError::Stale,
                "The page has changed. Look at it again before you approve.",
            ),
            refusal => refused(ViewerError::Invalid, format!("Not sent: {}.", refusal.message)),
        }
    }
}

/// Checks it as an answer from anywhere else is checked.
fn read_answer(answer: viewer::Answer, link: &Link) -> Result<Answer, Refusal> {
    let fields = Fields(serde_json::from_value(json!(answer)).unwrap_or_default());
    Answer::read(fields, By::Human, link.viewer.limits())
}

fn refused(code: ViewerError, message: impl Into<String>) -> Option<ToViewer> {
    Some(ToViewer::Refused { code, message: message.into() })
}

fn time(life: &Life, link: &Link) -> ToViewer {
    let millis = |time: Duration| time.as_millis() as u64;
    ToViewer::Time {
        remaining_ms: millis(life.deadline.saturating_duration_since(Instant::now())),
        can_extend: link.rights.answer && life.deadline < life.limit,
        grace_ms: life.grace.map(millis),
        blocked_ms: life.blocked_since.map(|since| millis(since.elapsed())),
    }
}

struct Writer {
    sink: SplitSink<ServerSocket, Message>,
    link: Option<Arc<Link>>,
}

impl Writer {
    /// Greets a seated viewer and keeps it up to date, until the socket fails.
    async fn speak(
        &mut self,
        link: &Link,
        typed: u64,
        pictures: Option<mpsc::Receiver<Bytes>>,
        mut replies: mpsc::Receiver<ToViewer>,
    ) -> Option<()> {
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
            asked_by: match handoff.via {
                Via::Sentinel | Via::Header | Via::Http | Via::LiveUrl | Via::Cloudflare => {
                    By::Agent
                }
                Via::Operator => By::Operator,
                Via::Auto => By::Auto,
            },
            action: handoff.options.action.clone(),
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
                Some(reply) = replies.recv(), if caught_up => self.say(&reply).await?,
                Ok(news) = news.recv() => self.say(&news).await?,
                Ok(()) = shown.changed() => {
                    let now = shown.borrow_and_update().clone();
                    for message in now.since(&sent) {
                        self.say(&message).await?;
                    }
                    (sent, caught_up) = (now, true);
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

    async fn picture(&mut self, bytes: Bytes) -> Option<()> {
        if let Some(link) = &self.link {
            link.handoff.tally.first_frame.get_or_init(Instant::now);
            link.handoff.tally.frames.add(1);
        }
        self.write(Message::Binary(bytes)).await
    }

    async fn say(&mut self, message: &ToViewer) -> Option<()> {
        self.write(Message::text(serde_json::to_string(message).ok()?)).await
    }

    async fn write(&mut self, message: Message) -> Option<()> {
        if let Some(link) = &self.link {
            link.handoff.tally.bytes.add(message.len() as u64);
        }
        // A phone may take a while over a picture, but not for ever.
        timeout(4 * SILENCE, self.sink.send(message)).await.ok()?.ok()
    }
}
