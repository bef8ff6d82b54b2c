//! One viewer's socket. `crate::viewer` defines what it carries.
//!
//! Reading and writing never wait for each other, so a slow picture cannot hold up a key.

pub mod watcher;
mod writer;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use bytes::Bytes;
use futures_util::{FutureExt, StreamExt, future::Fuse, stream::SplitStream};
use tokio::{
    sync::mpsc,
    time::{sleep_until, timeout},
};
use tokio_tungstenite::tungstenite::{Error, Message};

use self::writer::{Writer, time};
use super::{
    answer::{Answer, check_approver, give_answer},
    guard::Visitor,
};
use crate::{
    handoff::{By, Code, Outcome},
    net::websocket::{FAREWELL, ServerSocket, SocketEnded, close_gently},
    person::{KeptSeat, SeatedViewer},
    policy::Person,
    registry::Link,
    viewer::{
        self, FromViewer, Input, MAX_MESSAGES_PER_SECOND, MAX_TEXT_CHARS, SILENCE, ToViewer,
        ViewerError,
        seat::{Claim, Departure, Standing},
    },
};

const MORE_TIME: Duration = Duration::from_secs(300);
/// Replies that wait to be written. Past this the socket is no longer read.
const REPLIES: usize = 64;

/// `link` is `None` for a wrong link.
pub async fn serve(
    socket: ServerSocket,
    link: Option<Arc<Link>>,
    viewer: String,
    visitor: Visitor,
) {
    let person = visitor.person.as_ref();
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
            parting = attend(link, &viewer, person, &mut reader, &mut out) => parting,
        },
    };
    let (last, kept) = match parting {
        Parting::Say(last) => (Some(last), None),
        Parting::Close(kept) => (None, kept),
    };
    let farewell = async {
        if let Some(last) = last {
            timeout(FAREWELL, out.say(&last)).await.ok();
        }
        if let Ok(socket) = reader.stream.reunite(out.sink) {
            close_gently(socket, None).await;
        }
    };
    let keep_seat = async {
        if let (Some(kept), Some(link)) = (kept, &link) {
            tokio::select! { () = kept.keep() => {}, () = link.handoff.ended() => {} }
        }
    };
    tokio::join!(farewell, keep_seat);
}

/// How a socket's time ends.
enum Parting {
    Say(ToViewer),
    /// With no last word, after which a viewer connects again.
    Close(Option<KeptSeat>),
}

async fn attend(
    link: &Link,
    viewer: &str,
    person: Option<&Person>,
    reader: &mut Reader,
    out: &mut Writer,
) -> Parting {
    let Some((seated, pictures)) = get_seat(link, viewer, person, reader, out).await else {
        return Parting::Close(None);
    };
    link.handoff.seat(person.map(|person| person.name.clone()));
    let (replies, reply_queue) = mpsc::channel(REPLIES);
    if let Some(ask) = link.handoff.ask.as_ref().filter(|_| check_approver(link, person).is_err()) {
        let message = format!("Only {} may approve this.", ask.approvers.join(" or "));
        replies.try_send(ToViewer::Refused { code: ViewerError::NotApprover, message }).ok();
    }
    let listener = Listener { link, person, seated: &seated, replies };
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
    person: Option<&Person>,
    reader: &mut Reader,
    out: &mut Writer,
) -> Option<(SeatedViewer, Option<mpsc::Receiver<Bytes>>)> {
    let mut seat = link.viewer.take_seat(viewer, Claim::Arrived);
    if seat.is_none() {
        out.say(&ToViewer::Busy).await.ok()?;
    }
    while seat.is_none() {
        let claim = wait_for_seat(link, person, reader, out).await?;
        seat = link.viewer.take_seat(viewer, claim);
    }
    seat
}

/// Completes when the seat falls free, or the viewer asks to take over.
async fn wait_for_seat(
    link: &Link,
    person: Option<&Person>,
    reader: &mut Reader,
    out: &mut Writer,
) -> Option<Claim> {
    loop {
        let message = tokio::select! {
            biased;
            message = reader.next() => message?,
            () = link.viewer.vacant() => return Some(Claim::Waited),
        };
        match message.to_text().ok().and_then(|text| serde_json::from_str(text).ok()) {
            Some(FromViewer::TakeOver) => return Some(Claim::TakeOver),
            Some(FromViewer::Ping) => out.say(&ToViewer::Pong).await.ok()?,
            // It was given before this viewer lost the seat, and a denial always counts.
            Some(FromViewer::Answer(answer)) if answer.outcome == Outcome::Denied => {
                if let Ok(answer) = Answer::from_viewer(answer, link.viewer.limits()) {
                    give_answer(link, answer.from(person)).await.ok();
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
    person: Option<&'a Person>,
    seated: &'a SeatedViewer,
    replies: mpsc::Sender<ToViewer>,
}

impl Listener<'_> {
    async fn listen(&self, reader: &mut Reader) -> Result<(), SocketEnded> {
        let mut chunk_follows = false;
        // It waits for the page, and a denial must be able to overtake it.
        let mut approving = Fuse::terminated();
        let mut submitting = Fuse::terminated();
        loop {
            let message = tokio::select! {
                message = reader.next() => message.ok_or(SocketEnded)?,
                reply = &mut submitting => {
                    self.replies.send(reply).await.or(Err(SocketEnded))?;
                    continue;
                }
                Some(reply) = &mut approving => {
                    self.replies.send(reply).await.or(Err(SocketEnded))?;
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
                        return Ok(());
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
                    Ok(FromViewer::SubmitForm(answer)) if self.link.rights.drive => {
                        submitting =
                            super::form::submit_for_viewer(self.link, answer).boxed().fuse();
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
                self.replies.send(reply).await.or(Err(SocketEnded))?;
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
            let answer = Answer::from_viewer(answer, self.link.viewer.limits())?;
            self.seated.settle().await;
            give_answer(self.link, answer.from(self.person)).await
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

fn refused(code: ViewerError, message: impl Into<String>) -> Option<ToViewer> {
    Some(ToViewer::Refused { code, message: message.into() })
}
