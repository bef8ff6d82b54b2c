//! One socket of a connection: reads whole messages, and writes an outbox in batches.

use std::{
    mem::take,
    task::{Context, Poll, ready},
    time::Duration,
};

use bytes::Bytes;
use futures_util::{SinkExt, StreamExt};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_tungstenite::{
    WebSocketStream,
    tungstenite::{
        Error, Message,
        error::ProtocolError,
        protocol::{
            CloseFrame, WebSocketConfig,
            frame::{
                Frame,
                coding::{Data, OpCode},
            },
        },
    },
};

use super::outbox::Outbox;
use crate::{
    limits::Limits,
    net::{
        deflate::DeflateStream,
        distance::Distance,
        websocket::{self, Frames},
    },
    telemetry::Traffic,
};

/// How long closing may take for a peer that does not read.
const CLOSE_TIME: Duration = Duration::from_secs(2);
/// A larger message is written in pieces, as the library's write buffer never shrinks.
const WHOLE: usize = 4 << 20;
const PIECE: usize = 256 << 10;
const LONGEST_PING: &[u8] = &[0; 125];
/// Node's `ws` hangs up when it owes 60 pongs.
const MOST_UNANSWERED_PINGS: u8 = 40;
/// An event that every client can parse, since it is the browser's own, and that none acts on.
const IDLE_EVENT: &str = r#"{"method":"Tracing.bufferUsage","params":{}}"#;

/// The library's settings for a browser's socket. It zeroes the read buffer before every read, even
/// one that finds nothing, so a larger buffer speeds up floods and slows down single commands.
pub fn config(limits: &Limits) -> WebSocketConfig {
    agent_config(limits).read_buffer_size(32 << 10)
}

/// The library's settings for an agent's socket, whose messages are nearly all small.
pub fn agent_config(limits: &Limits) -> WebSocketConfig {
    websocket::config(limits.max_message_size)
}

pub struct Peer<S> {
    socket: WebSocketStream<DeflateStream<S>>,
    frames: Frames,
    /// The rest of a message that is being written in pieces.
    rest: Bytes,
    unflushed: bool,
    /// Set by any frame, and cleared by whoever watches for silence.
    pub heard: bool,
    unanswered_pings: u8,
    read: Uncounted,
    /// See [`Peer::release_later`].
    pinned: Option<Bytes>,
    pings_left: usize,
    ping_due: bool,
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
    pub fn new(
        socket: WebSocketStream<DeflateStream<S>>,
        frames: Frames,
        traffic: &'static Traffic,
    ) -> Self {
        let read = Uncounted { traffic, messages: 0, bytes: 0 };
        Self {
            timing_due: socket.get_ref().deflate.is_some() && frames != Frames::WholeText,
            socket,
            frames,
            rest: Bytes::new(),
            unflushed: false,
            heard: true,
            unanswered_pings: 0,
            read,
            pinned: None,
            pings_left: 0,
            ping_due: false,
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
        self.pinned.take_if(|pinned| pinned.is_unique());
        loop {
            let message = ready!(self.socket.poll_next_unpin(cx));
            self.heard = true;
            if let Some(Ok(Message::Pong(pong))) = &message
                && let Some(deflate) = &self.socket.get_ref().deflate
                && deflate.distance.note_pong(pong)
            {
                self.timing_due = deflate.distance.is_far().is_none();
            }
            return Poll::Ready(match message {
                Some(Ok(Message::Pong(pong))) if pong == LONGEST_PING => {
                    self.ping_due = self.pings_left > 0;
                    continue;
                }
                Some(Ok(Message::Ping(_) | Message::Pong(_))) if self.frames != Frames::All => {
                    self.frames = Frames::All;
                    self.ping_due = self.pings_left > 0;
                    continue;
                }
                Some(Ok(Message::Ping(_) | Message::Pong(_) | Message::Frame(_))) => continue,
                Some(Ok(Message::Close(frame))) => Err(End::Closed(frame)),
                Some(Ok(message)) => {
                    if message.len() > WHOLE {
                        self.release_later(message.clone().into_data());
                    }
                    let message = self.reveal(message)?;
                    self.read.messages += 1;
                    self.read.bytes += message.len() as u64;
                    Ok(message)
                }
                Some(Err(error)) => Err(error.into()),
                None => Err(End::Lost),
            });
        }
    }

    fn reveal(&mut self, message: Message) -> Result<Message, End> {
        let Message::Binary(data) = message else { return Ok(message) };
        let max_size = self.socket.get_config().max_message_size.unwrap_or(usize::MAX);
        Ok(self.socket.get_mut().reveal(data, max_size)?)
    }

    /// Sees to it that a large message's memory is given back. It lies in the library's read
    /// buffer, which would reuse it for ever. While we hold a share, the library must allocate a
    /// small buffer when this one runs out. Up to one read's worth is left, which pongs use up.
    /// Each ping waits for the last one's pong: Node's `ws` hangs up when it owes 60.
    fn release_later(&mut self, large: Bytes) {
        self.pinned = Some(large);
        self.ping_due |= self.pings_left == 0 && self.frames == Frames::All;
        self.pings_left = self.socket.get_config().read_buffer_size / LONGEST_PING.len() + 2;
    }

    /// Writes as much of the outbox as the socket takes, and flushes once.
    pub fn write(&mut self, cx: &mut Context, outbox: &mut Outbox) -> Result<(), End> {
        self.read.report();
        while (self.ping_due || self.timing_due || !outbox.is_empty() || !self.rest.is_empty())
            && self.socket.poll_ready_unpin(cx)?.is_ready()
        {
            let Some(message) = self.next_frame(outbox) else { break };
            self.socket.start_send_unpin(message)?;
            self.unflushed = true;
        }
        if self.unflushed {
            self.unflushed = self.socket.poll_flush_unpin(cx)?.is_pending();
        }
        Ok(())
    }

    fn next_frame(&mut self, outbox: &mut Outbox) -> Option<Message> {
        let (mut kind, mut is_compressed) = (Data::Continue, false);
        if self.rest.is_empty() {
            if take(&mut self.timing_due) {
                return Some(Message::Ping(Distance::ping()));
            }
            if outbox.is_empty() && take(&mut self.ping_due) {
                self.pings_left = self.pings_left.saturating_sub(1);
                return Some(Message::Ping(Bytes::from_static(LONGEST_PING)));
            }
            let text = match outbox.pop()? {
                Message::Text(text) => text,
                message => return Some(message),
            };
            let deflate = self.socket.get_mut().deflate.as_mut();
            let compressed = deflate.and_then(|deflate| deflate.compress(text.as_bytes()));
            is_compressed = compressed.is_some();
            (self.rest, kind) = (compressed.unwrap_or(text.into()), Data::Text);
        }
        let is_whole =
            kind == Data::Text && (self.rest.len() <= WHOLE || self.frames == Frames::WholeText);
        let last = is_whole || self.rest.len() <= PIECE;
        let piece = if last { take(&mut self.rest) } else { self.rest.split_to(PIECE) };
        let mut frame = Frame::message(piece, OpCode::Data(kind), last);
        frame.header_mut().rsv1 = is_compressed;
        Some(Message::Frame(frame))
    }

    /// Writes what is left and the close frame, then waits for the peer to close too: closing with
    /// unread data would reset the connection, and the peer could lose the frame.
    pub async fn close(mut self, mut outbox: Outbox, frame: Option<CloseFrame>) {
        let closing = async {
            while let Some(message) = self.next_frame(&mut outbox) {
                self.socket.feed(message).await.ok();
            }
            if self.frames != Frames::WholeText {
                self.socket.close(frame).await.ok();
            }
            self.socket.flush().await.ok();
            tokio::io::AsyncWriteExt::shutdown(self.socket.get_mut()).await.ok();
            tokio::io::copy(self.socket.get_mut(), &mut tokio::io::sink()).await.ok();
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

impl From<Error> for End {
    fn from(error: Error) -> Self {
        match error {
            Error::Capacity(_) => Self::TooLarge,
            Error::Protocol(ProtocolError::ResetWithoutClosingHandshake) => Self::Lost,
            Error::Protocol(_) | Error::Utf8(_) => Self::Garbled,
            _ => Self::Lost,
        }
    }
}

#[cfg(test)]
mod tests {
    use tokio_tungstenite::tungstenite::protocol::Role;

    use super::*;
    use crate::telemetry::METRICS;

    #[tokio::test]
    async fn a_client_that_never_answers_gets_no_pong_and_not_pings_for_ever() {
        let stream = DeflateStream::upgraded(tokio::io::empty(), None);
        let socket = WebSocketStream::from_raw_socket(stream, Role::Server, None).await;
        let mut peer = Peer::new(socket, Frames::Unknown, &METRICS.from_agent);
        let beats: Vec<_> = (0..100).map(|_| peer.heartbeat()).collect();
        assert!(beats[..40].iter().all(Message::is_ping));
        assert!(beats[40..].iter().all(Message::is_text));
    }
}
