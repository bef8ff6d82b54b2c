//! Turns messages into the bytes of a socket, each as one frame, as Chromium does. It keeps no memory
//! once they are written.

use bytes::{Buf, Bytes, BytesMut};
use sockudo_ws::{
    OpCode,
    frame::{encode_frame_header_with_rsv, encode_frame_with_rsv},
    mask::apply_mask,
};
use tokio_tungstenite::tungstenite::{
    Message,
    protocol::{Role, frame::Frame},
};

use crate::net::{deflate::Deflate, token};

/// About how much is gathered for one write. A multiple of a mask's length.
const BATCH: usize = 128 << 10;
/// A longer payload is written from where it lies.
const MOST_COPIED: usize = 32 << 10;
const LONGEST_HEADER: usize = 14;

pub struct Writer {
    role: Role,
    batch: BytesMut,
    /// What is left of a long payload, whose header ends `batch`.
    long: Bytes,
    /// Yet to be applied to `long`.
    mask: Option<[u8; 4]>,
}

impl Writer {
    pub fn new(role: Role) -> Self {
        Self { role, batch: BytesMut::new(), long: Bytes::new(), mask: None }
    }

    pub fn has_room(&self) -> bool {
        self.long.is_empty() && self.batch.len() < BATCH
    }

    pub fn queue(&mut self, message: Message, following: usize, deflate: Option<&mut Deflate>) {
        let compressed = match (&message, deflate) {
            (Message::Text(text), Some(deflate)) => deflate.compress(text.as_bytes()),
            _ => None,
        };
        let (opcode, plain) = match message {
            Message::Text(text) => (OpCode::Text, text.into()),
            Message::Binary(data) => (OpCode::Binary, data),
            Message::Ping(data) => (OpCode::Ping, data),
            Message::Pong(data) => (OpCode::Pong, data),
            Message::Close(frame) => (OpCode::Close, Frame::close(frame).into_payload()),
            Message::Frame(_) => unreachable!("no reader gives a bare frame"),
        };
        let is_compressed = compressed.is_some();
        let payload = compressed.unwrap_or(plain);
        let mask = (self.role == Role::Client).then(token::random);
        let (batch, length) = (&mut self.batch, payload.len());
        if length > MOST_COPIED {
            encode_frame_header_with_rsv(batch, opcode, length, true, mask, is_compressed);
            (self.long, self.mask) = (payload, mask);
            return;
        }
        if batch.is_empty() {
            // The later headers seldom add more than a quarter.
            batch.reserve(LONGEST_HEADER + length + following.min(BATCH) * 5 / 4);
        }
        encode_frame_with_rsv(batch, opcode, &payload, true, mask, is_compressed);
    }

    /// The next bytes for the socket. Advance them by what it has taken.
    pub fn unwritten(&mut self) -> Option<impl Buf> {
        if self.batch.is_empty() && self.long.is_empty() {
            *self = Self::new(self.role);
            return None;
        }
        let mut as_it_lies = usize::MAX;
        if let Some(mask) = self.mask {
            as_it_lies = 0;
            if self.batch.len() <= LONGEST_HEADER {
                let start = self.batch.len();
                self.batch.extend_from_slice(&self.long.split_to(self.long.len().min(BATCH)));
                apply_mask(&mut self.batch[start..], mask);
            }
        }
        Some((&mut self.batch).chain((&mut self.long).take(as_it_lies)))
    }
}
