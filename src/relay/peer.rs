//! One socket of a connection: reads whole messages, and writes an outbox in batches.

use std::{
    future::poll_fn,
    mem::take,
    task::{Context, Poll, ready},
    time::Duration,
};

use bytes::Bytes;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_tungstenite::tungstenite::{Message, protocol::CloseFrame};

use super::outbox::Outbox;
use crate::{
    net::{
        cdp_socket::{Broken, CdpSocket},
        distance::Distance,
        websocket::Frames,
    },
    telemetry::Traffic,
};

/// How long closing may take for a peer that does not read.
const CLOSE_TIME: Duration = Duration::from_secs(2);
/// Node's `ws` hangs up when it owes 60 pongs.
const MOST_UNANSWERED_PINGS: u8 = 40;
/// An event that every client can parse, since it is the browser's own, and that none acts on.
const IDLE_EVENT: &str = r#"{"method":"Tracing.bufferUsage","params":{}}"#;

pub struct Peer<S> {
    socket: CdpSocket<S>,
    frames: Frames,
    /// Set by any frame, and cleared by whoever watches for silence.
    pub heard: bool,
    unanswered_pings: u8,
    read: Uncounted,
    /// The answer to its latest ping.
    pong_due: Option<Message>,
    /// The answer to its close, which is all that it may still be sent.
    close_due: Option<Message>,
    /// A ping is to go out, to learn whether compressing pays.
    timing_due: bool,
}

/// Messages read since the last write. The counters are shared by all cores, so adding to them once
/// for a burst is much cheaper than for each message.
struct Uncounted {
    traffic: &'static Traffic,
    messages: u64,
    bytes: u64,
}

impl Uncounted {
    fn report(&mut self) {
        if self.messages > 0 {
            self.traffic.count(take(&mut self.messages), take(&mut self.bytes));
        }
    }
}

impl Drop for Uncounted {
    fn drop(&mut self) {
        self.report();
    }
}

impl<S: AsyncRead + AsyncWrite + Unpin> Peer<S> {
    pub fn new(socket: CdpSocket<S>, frames: Frames, traffic: &'static Traffic) -> Self {
        Self {
            timing_due: socket.deflate.is_some() && frames != Frames::WholeText,
            socket,
            frames,
            heard: true,
            unanswered_pings: 0,
            read: Uncounted { traffic, messages: 0, bytes: 0 },
            pong_due: None,
            close_due: None,
        }
    }

    /// What to send an agent so that no relay on the way takes its socket for idle.
    pub fn heartbeat(&mut self) -> Message {
        let heard = take(&mut self.heard);
        match self.frames {
            Frames::All if heard => Message::Ping(Distance::ping()),
            // It is busy, and pings would pile up. A pong needs no answer.
            Frames::All => Message::Pong(Bytes::new()),
            Frames::Unknown if self.unanswered_pings < MOST_UNANSWERED_PINGS => {
                self.unanswered_pings += 1;
                Message::Ping(Bytes::new())
            }
            Frames::Unknown | Frames::WholeText => Message::text(IDLE_EVENT),
        }
    }

    /// The next data message, or why there will be no more.
    pub fn poll_read(&mut self, cx: &mut Context) -> Poll<Result<Message, End>> {
        loop {
            let message = ready!(self.socket.poll_read(cx))?;
            self.heard = true;
            match message {
                Message::Ping(ping) => self.pong_due = Some(Message::Pong(ping.to_vec().into())),
                Message::Pong(pong) => {
                    if let Some(deflate) = &self.socket.deflate
                        && deflate.distance.note_pong(&pong)
                    {
                        self.timing_due = deflate.distance.is_far().is_none();
                    }
                }
                Message::Close(frame) => {
                    self.close_due = Some(Message::Close(frame.clone()));
                    return Poll::Ready(Err(End::Closed(frame)));
                }
                message => {
                    self.read.messages += 1;
                    self.read.bytes += message.len() as u64;
                    return Poll::Ready(Ok(message));
                }
            }
            // It knows of pings and pongs.
            self.frames = Frames::All;
        }
    }

    /// See [`CdpSocket::shrink`].
    pub fn shrink(&mut self) {
        self.socket.shrink();
    }

    /// Writes as much of the outbox as the socket takes.
    pub fn write(&mut self, cx: &mut Context, outbox: &mut Outbox) -> Result<(), End> {
        self.read.report();
        match self.poll_write(cx, outbox) {
            Poll::Ready(Err(broken)) => Err(broken.into()),
            Poll::Ready(Ok(())) | Poll::Pending => Ok(()),
        }
    }

    fn poll_write(&mut self, cx: &mut Context, outbox: &mut Outbox) -> Poll<Result<(), Broken>> {
        loop {
            while self.socket.has_room() {
                let Some(message) = self.next_message(outbox) else {
                    return self.socket.poll_flush(cx);
                };
                self.socket.queue(message, outbox.bytes());
            }
            ready!(self.socket.poll_flush(cx))?;
        }
    }

    fn next_message(&mut self, outbox: &mut Outbox) -> Option<Message> {
        if self.pong_due.is_some() {
            self.pong_due.take()
        } else if take(&mut self.timing_due) {
            Some(Message::Ping(Distance::ping()))
        } else {
            outbox.pop()
        }
    }

    /// Writes what is left and the close frame, and hangs up.
    pub async fn close(mut self, mut outbox: Outbox, frame: Option<CloseFrame>) {
        if let Some(answer) = self.close_due.take() {
            (outbox, self.timing_due) = (Outbox::default(), false);
            outbox.push(answer);
        } else if self.frames != Frames::WholeText {
            outbox.push(Message::Close(frame));
        }
        let closing = async {
            poll_fn(|cx| self.poll_write(cx, &mut outbox)).await.ok();
            self.socket.hang_up().await;
        };
        tokio::time::timeout(CLOSE_TIME, closing).await.ok();
    }
}

/// Why one side has ended.
#[derive(Debug)]
pub enum End {
    Closed(Option<CloseFrame>),
    Lost,
    Silent,
    TooLarge,
    Garbled,
}

impl From<Broken> for End {
    fn from(broken: Broken) -> Self {
        match broken {
            Broken::Lost => Self::Lost,
            Broken::TooLarge => Self::TooLarge,
            Broken::Garbled => Self::Garbled,
        }
    }
}

#[cfg(test)]
mod tests {
    use tokio_tungstenite::tungstenite::protocol::Role;

    use super::*;
    use crate::telemetry::METRICS;

    #[test]
    fn a_client_that_never_answers_gets_no_pong_and_not_pings_for_ever() {
        let socket = CdpSocket::new(tokio::io::empty(), Role::Server, 0);
        let mut peer = Peer::new(socket, Frames::Unknown, &METRICS.from_agent);
        let beats: Vec<_> = (0..100).map(|_| peer.heartbeat()).collect();
        assert!(beats[..40].iter().all(Message::is_ping));
        assert!(beats[40..].iter().all(Message::is_text));
    }
}
