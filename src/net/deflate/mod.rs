//! permessage-deflate (RFC 7692) for the two sockets of an agent's connection.
//!
//! tungstenite has no extensions, so the offer and the codec are sockudo-ws's. [`DeflateStream`] lies
//! under tungstenite and joins the two. On a socket that has not agreed to it, it does nothing.

mod frames;

use std::{
    io,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, ready},
    time::Instant,
};

use bytes::Bytes;
use http::{HeaderMap, HeaderValue, header::SEC_WEBSOCKET_EXTENSIONS};
use sockudo_ws::deflate::{
    DeflateConfig, DeflateContext, DeflateDecoder, DeflateEncoder, negotiate_server_deflate,
    parse_deflate_offer,
};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio_tungstenite::tungstenite::{Error, Message, error::CapacityError};

use self::frames::{Disguiser, Sent};
use super::distance::{Distance, RateMeter};

/// To the browser, each message is compressed alone and small ones not at all. So the size of a
/// person's keystroke says nothing of how much it has in common with what an agent sent.
pub const OFFER: HeaderValue =
    HeaderValue::from_static("permessage-deflate; client_no_context_takeover");
const SMALLEST_TO_BROWSER: usize = 1024;
/// Work on more bytes than this lets the thread's other tasks move to another.
const LONG_WORK: usize = 256 << 10;

/// What two ends have agreed on.
pub struct Deflate {
    config: DeflateConfig,
    context: fn(DeflateConfig) -> DeflateContext,
    /// Each is made for the first message that needs it. An encoder takes a third of a megabyte.
    encoder: Option<DeflateEncoder>,
    decoder: Option<DeflateDecoder>,
    pub distance: Arc<Distance>,
}

impl Deflate {
    /// Accepts an agent's offer, if it makes one. Also returns the header that says so.
    pub fn accept(request: &HeaderMap) -> Option<(Self, HeaderValue)> {
        let offers = request.get(SEC_WEBSOCKET_EXTENSIONS)?.to_str().ok()?;
        let agreed = negotiate_server_deflate(offers, &DeflateConfig::default())?;
        let header = agreed.to_response_header().try_into().ok()?;
        let (context, distance) = (DeflateContext::server, Arc::default());
        Some((
            Self { config: agreed.config, context, encoder: None, decoder: None, distance },
            header,
        ))
    }

    /// Reads a browser's answer to [`OFFER`].
    pub fn agreed(answer: &HeaderMap, distance: Arc<Distance>) -> Option<Self> {
        let params = parse_deflate_offer(answer.get(SEC_WEBSOCKET_EXTENSIONS)?.to_str().ok()?)?;
        let config = DeflateConfig {
            client_no_context_takeover: true,
            compression_threshold: SMALLEST_TO_BROWSER,
            ..DeflateConfig::from_params(&params).ok()?
        };
        Some(Self {
            config,
            context: DeflateContext::client,
            encoder: None,
            decoder: None,
            distance,
        })
    }

    /// `None` if it is better sent as it is.
    pub fn compress(&mut self, text: &[u8]) -> Option<Bytes> {
        if self.distance.is_far() != Some(true) {
            return None;
        }
        let encoder =
            self.encoder.get_or_insert_with(|| (self.context)(self.config.clone()).encoder);
        run(text.len(), || encoder.compress(text)).ok()?
    }

    fn inflate(&mut self, data: &[u8], max_size: usize) -> Result<Bytes, Error> {
        let decoder =
            self.decoder.get_or_insert_with(|| (self.context)(self.config.clone()).decoder);
        run(data.len(), || decoder.decompress(data, max_size)).map_err(|cause| match cause {
            sockudo_ws::Error::MessageTooLarge => {
                CapacityError::MessageTooLong { size: max_size + 1, max_size }.into()
            }
            _ => Error::Utf8("it cannot be inflated".into()),
        })
    }
}

fn run<T>(bytes: usize, work: impl FnOnce() -> T) -> T {
    if bytes > LONG_WORK { tokio::task::block_in_place(work) } else { work() }
}

/// The bytes under a WebSocket that may carry compressed messages.
pub struct DeflateStream<S> {
    stream: S,
    disguiser: Option<Disguiser>,
    pub deflate: Option<Deflate>,
    /// On a far browser's socket.
    pub meter: Option<RateMeter>,
}

impl<S> DeflateStream<S> {
    /// For a socket whose upgrade is through.
    pub fn upgraded(stream: S, deflate: Option<Deflate>) -> Self {
        Self {
            stream,
            disguiser: deflate.is_some().then(Disguiser::at_frame),
            deflate,
            meter: None,
        }
    }

    /// For a socket that is about to ask for an upgrade. Frames can arrive with the answer.
    pub fn dialled(stream: S, far: Option<Arc<Distance>>) -> Self {
        let disguiser = far.is_some().then(Disguiser::at_answer);
        Self { stream, disguiser, deflate: None, meter: far.map(RateMeter::new) }
    }

    /// Takes each binary message that tungstenite has read, and returns what the peer meant.
    pub fn reveal(&mut self, data: Bytes, max_size: usize) -> Result<Message, Error> {
        let sent = self.disguiser.as_mut().and_then(Disguiser::next_message);
        match (sent, &mut self.deflate) {
            (None | Some(Sent::Binary), _) => Ok(Message::Binary(data)),
            (Some(_), None) => Err(Error::Utf8("compression was not agreed on".into())),
            (Some(Sent::CompressedBinary), Some(deflate)) => {
                Ok(Message::Binary(deflate.inflate(&data, max_size)?))
            }
            (Some(Sent::CompressedText), Some(deflate)) => {
                Ok(Message::Text(deflate.inflate(&data, max_size)?.try_into()?))
            }
        }
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for DeflateStream<S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        let before = buffer.filled().len();
        ready!(Pin::new(&mut self.stream).poll_read(cx, buffer))?;
        if let Some(disguiser) = &mut self.disguiser {
            disguiser.pass(&mut buffer.filled_mut()[before..]);
        }
        if let Some(meter) = &mut self.meter {
            meter.read(buffer.filled().len() - before, Instant::now());
        }
        Poll::Ready(Ok(()))
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for DeflateStream<S> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(cx, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}
