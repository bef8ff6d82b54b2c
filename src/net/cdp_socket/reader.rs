//! Turns the bytes of a socket into whole messages, which share the buffer that they were read into.

use bytes::{Bytes, BytesMut};
use sockudo_ws::{Frame, OpCode, frame::FrameParser};
use tokio_tungstenite::tungstenite::{
    Message, Utf8Bytes,
    protocol::{CloseFrame, Role, frame::coding::CloseCode},
};

use super::Broken;
use crate::net::deflate::Deflate;

/// The buffer of a quiet socket.
const SMALL: usize = 4 << 10;
/// The buffer in a burst. A longer frame gets one of its own.
const LARGE: usize = 128 << 10;
/// Less room than this is not worth a read, unless it completes a frame.
const LEAST_ROOM: usize = 1 << 10;

pub struct Reader {
    parser: FrameParser,
    buffer: BytesMut,
    /// What `buffer` was made to hold.
    size: usize,
    fragmented: Option<Fragmented>,
    max_size: usize,
}

/// A message whose last frame is still to come.
struct Fragmented {
    kind: Kind,
    data: Vec<u8>,
}

#[derive(Clone, Copy)]
struct Kind {
    is_text: bool,
    is_compressed: bool,
}

impl Reader {
    pub fn new(role: Role, max_size: usize) -> Self {
        Self {
            parser: FrameParser::with_compression(max_size, role == Role::Server),
            buffer: BytesMut::with_capacity(SMALL),
            size: SMALL,
            fragmented: None,
            max_size,
        }
    }

    /// The buffer, with room to read into.
    pub fn room(&mut self) -> &mut BytesMut {
        let (filled, room) = (self.buffer.len(), self.buffer.capacity() - self.buffer.len());
        let frame = self.parser.pending_payload().map(|payload| payload.total);
        let needed = frame.map_or(LEAST_ROOM, |frame| frame - filled);
        if room < needed {
            // A frame that was cut off is the sign of a burst.
            let size = frame.map_or(self.size.min(LARGE), |frame| frame.max(LARGE));
            if size != self.size || !self.buffer.try_reclaim(size - filled) {
                self.move_to_new_buffer(size);
            }
        }
        &mut self.buffer
    }

    pub fn shrink(&mut self) {
        if self.size > SMALL && self.buffer.is_empty() && self.parser.pending_payload().is_none() {
            self.move_to_new_buffer(SMALL);
        }
    }

    fn move_to_new_buffer(&mut self, size: usize) {
        let old = std::mem::replace(&mut self.buffer, BytesMut::with_capacity(size));
        self.buffer.extend_from_slice(&old);
        self.size = size;
    }

    /// `None` if more must be read first.
    pub fn next(&mut self, deflate: Option<&mut Deflate>) -> Result<Option<Message>, Broken> {
        let (kind, data) = loop {
            let Some(Frame { header, payload }) = self.parser.parse(&mut self.buffer)? else {
                return Ok(None);
            };
            let mut message = match (header.opcode, &mut self.fragmented) {
                (OpCode::Ping, _) => return Ok(Some(Message::Ping(payload))),
                (OpCode::Pong, _) => return Ok(Some(Message::Pong(payload))),
                (OpCode::Close, _) => return Ok(Some(Message::Close(close_frame(payload)?))),
                (OpCode::Continuation, begun) => begun.take().ok_or(Broken::Garbled)?,
                (OpCode::Text | OpCode::Binary, Some(_)) => return Err(Broken::Garbled),
                (opcode, None) => {
                    let kind = Kind { is_text: opcode == OpCode::Text, is_compressed: header.rsv1 };
                    if header.fin {
                        break (kind, payload);
                    }
                    Fragmented { kind, data: Vec::new() }
                }
            };
            if message.data.len() + payload.len() > self.max_size {
                return Err(Broken::TooLarge);
            }
            message.data.extend_from_slice(&payload);
            if header.fin {
                break (message.kind, message.data.into());
            }
            self.fragmented = Some(message);
        };
        let data = if kind.is_compressed {
            deflate.ok_or(Broken::Garbled)?.inflate(&data, self.max_size)?
        } else {
            data
        };
        Ok(Some(if kind.is_text { Message::Text(text(data)?) } else { Message::Binary(data) }))
    }
}

fn text(data: Bytes) -> Result<Utf8Bytes, Broken> {
    data.try_into().or(Err(Broken::Garbled))
}

fn close_frame(payload: Bytes) -> Result<Option<CloseFrame>, Broken> {
    if payload.is_empty() {
        return Ok(None);
    }
    let code = CloseCode::from(u16::from_be_bytes(*payload.first_chunk().ok_or(Broken::Garbled)?));
    let reason = text(payload.slice(2..))?;
    // The frame is passed on, and the other side would refuse such a code.
    Ok(Some(if code.is_allowed() {
        CloseFrame { code, reason }
    } else {
        CloseFrame { code: CloseCode::Protocol, reason: "Protocol violation".into() }
    }))
}
