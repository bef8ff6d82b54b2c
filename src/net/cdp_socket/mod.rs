//! The WebSocket to an agent or to a browser, once its upgrade is through.
//!
//! The frame codec is sockudo-ws's, and the buffers are ours. tungstenite, which serves every other
//! socket, cannot read compressed frames, zeroes its buffer before each read, and never gives back
//! what a large message took.

mod reader;
#[cfg(test)]
mod tests;
mod writer;

use std::{
    io,
    pin::Pin,
    task::{Context, Poll, ready},
    time::Instant,
};

use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio_tungstenite::{
    client_async_with_config,
    tungstenite::{
        Error, Message,
        handshake::{
            client::{Request, Response},
            machine::TryParse,
        },
        protocol::Role,
    },
};
use tokio_util::io::{InspectReader, poll_read_buf, poll_write_buf};

use self::{reader::Reader, writer::Writer};
use super::{deflate::Deflate, distance::RateMeter, websocket};

/// Why a socket can be used no more.
#[derive(Debug, PartialEq, Eq)]
pub enum Broken {
    Lost,
    TooLarge,
    Garbled,
}

impl From<io::Error> for Broken {
    fn from(_: io::Error) -> Self {
        Self::Lost
    }
}

impl From<sockudo_ws::Error> for Broken {
    fn from(error: sockudo_ws::Error) -> Self {
        use sockudo_ws::Error::{FrameTooLarge, MessageTooLarge};
        match error {
            FrameTooLarge | MessageTooLarge => Self::TooLarge,
            _ => Self::Garbled,
        }
    }
}

/// It answers nothing by itself: its owner sends the pong for a ping, and the close for a close.
pub struct CdpSocket<S> {
    stream: S,
    reader: Reader,
    writer: Writer,
    is_flushed: bool,
    pub deflate: Option<Deflate>,
    /// On a far browser's socket.
    pub meter: Option<RateMeter>,
}

impl<S: AsyncRead + AsyncWrite + Unpin> CdpSocket<S> {
    /// `role` is ours.
    pub fn new(stream: S, role: Role, max_size: usize) -> Self {
        let (reader, writer) = (Reader::new(role, max_size), Writer::new(role));
        Self { stream, reader, writer, is_flushed: true, deflate: None, meter: None }
    }

    /// Asks for the upgrade, and returns the answer too.
    pub async fn dial(
        request: Request,
        mut stream: S,
        max_size: usize,
    ) -> Result<(Self, Response), Error> {
        let mut heard = Vec::new();
        let noted = InspectReader::new(&mut stream, |bytes| heard.extend_from_slice(bytes));
        let config = Some(websocket::config(max_size));
        let answer = client_async_with_config(request, noted, config).await?.1;
        let mut socket = Self::new(stream, Role::Client, max_size);
        // Frames can arrive with the answer.
        if let Some((answer_length, _)) = Response::try_parse(&heard)? {
            socket.reader.room().extend_from_slice(&heard[answer_length..]);
        }
        Ok((socket, answer))
    }

    /// The next whole message. After a close or an error there is none.
    pub fn poll_read(&mut self, cx: &mut Context) -> Poll<Result<Message, Broken>> {
        loop {
            if let Some(message) = self.reader.next(self.deflate.as_mut())? {
                return Poll::Ready(Ok(message));
            }
            let read = ready!(poll_read_buf(Pin::new(&mut self.stream), cx, self.reader.room()))?;
            if read == 0 {
                return Poll::Ready(Err(Broken::Lost));
            }
            if let Some(meter) = &mut self.meter {
                meter.read(read, Instant::now());
            }
        }
    }

    /// Gives back what a burst took. Call it when the messages that were read have been dropped.
    pub fn shrink(&mut self) {
        self.reader.shrink();
    }

    /// Whether another message may be queued before the next flush.
    pub fn has_room(&self) -> bool {
        self.writer.has_room()
    }

    /// Call it only while there is room. `following` is about how many bytes will be queued next.
    pub fn queue(&mut self, message: Message, following: usize) {
        self.writer.queue(message, following, self.deflate.as_mut());
        self.is_flushed = false;
    }

    /// Writes all that is queued.
    pub fn poll_flush(&mut self, cx: &mut Context) -> Poll<Result<(), Broken>> {
        if self.is_flushed {
            return Poll::Ready(Ok(()));
        }
        while let Some(mut unwritten) = self.writer.unwritten() {
            if ready!(poll_write_buf(Pin::new(&mut self.stream), cx, &mut unwritten))? == 0 {
                return Poll::Ready(Err(Broken::Lost));
            }
        }
        ready!(Pin::new(&mut self.stream).poll_flush(cx))?;
        self.is_flushed = true;
        Poll::Ready(Ok(()))
    }

    /// Waits for the peer to hang up too: closing with unread data would reset the connection, and
    /// the peer could lose what was sent last.
    pub async fn hang_up(self) {
        let mut stream = self.stream;
        stream.shutdown().await.ok();
        tokio::io::copy(&mut stream, &mut tokio::io::sink()).await.ok();
    }
}
