//! permessage-deflate (RFC 7692) for the two sockets of an agent's connection.

use std::sync::Arc;

use bytes::Bytes;
use http::{HeaderMap, HeaderValue, header::SEC_WEBSOCKET_EXTENSIONS};
use sockudo_ws::deflate::{
    DeflateConfig, DeflateContext, DeflateDecoder, DeflateEncoder, negotiate_server_deflate,
    parse_deflate_offer,
};

use super::distance::Distance;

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

    pub fn inflate(&mut self, data: &[u8], max_size: usize) -> sockudo_ws::Result<Bytes> {
        let decoder =
            self.decoder.get_or_insert_with(|| (self.context)(self.config.clone()).decoder);
        run(data.len(), || decoder.decompress(data, max_size))
    }
}

fn run<T>(bytes: usize, work: impl FnOnce() -> T) -> T {
    if bytes > LONG_WORK { tokio::task::block_in_place(work) } else { work() }
}
