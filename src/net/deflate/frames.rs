//! tungstenite refuses a frame that is marked as compressed. So such a message is disguised as a
//! binary one on its way there, by changing its first byte in place, and what it was is kept here.

use std::{collections::VecDeque, io::Cursor};

use tokio_tungstenite::tungstenite::protocol::frame::FrameHeader;

const FINAL: u8 = 0x80;
const COMPRESSED: u8 = 0x40;
const TEXT: u8 = 1;
const BINARY: u8 = 2;

/// What a message that arrives as binary was sent as.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Sent {
    Binary,
    CompressedBinary,
    CompressedText,
}

enum Place {
    /// In the HTTP answer to the upgrade.
    Answer,
    Header,
    Payload {
        left: u64,
    },
    /// The upgrade was refused or the frames are broken, and tungstenite will say so.
    Lost,
}

pub struct Disguiser {
    place: Place,
    /// What has arrived of the answer or of a frame's header.
    head: Vec<u8>,
    /// No more than tungstenite has in its buffer.
    messages: VecDeque<Sent>,
}

impl Disguiser {
    pub fn at_answer() -> Self {
        Self { place: Place::Answer, ..Self::at_frame() }
    }

    pub fn at_frame() -> Self {
        Self { place: Place::Header, head: Vec::new(), messages: VecDeque::new() }
    }

    pub fn next_message(&mut self) -> Option<Sent> {
        self.messages.pop_front()
    }

    pub fn pass(&mut self, bytes: &mut [u8]) {
        let mut at = 0;
        while at < bytes.len() {
            match self.place {
                Place::Lost => return,
                Place::Answer => self.in_answer(bytes[at]),
                Place::Header => self.in_header(&mut bytes[at]),
                Place::Payload { left } => {
                    let skipped = left.min((bytes.len() - at) as u64);
                    self.place = Place::before(left - skipped);
                    at += skipped as usize;
                    continue;
                }
            }
            at += 1;
        }
    }

    fn in_answer(&mut self, byte: u8) {
        self.head.push(byte);
        if self.head.ends_with(b"\n\r\n") || self.head.ends_with(b"\n\n") {
            let is_upgraded = std::mem::take(&mut self.head).starts_with(b"HTTP/1.1 101");
            self.place = if is_upgraded { Place::Header } else { Place::Lost };
        }
    }

    fn in_header(&mut self, byte: &mut u8) {
        if self.head.is_empty() {
            let sent = match *byte & !FINAL {
                BINARY => Some(Sent::Binary),
                kind if kind == COMPRESSED | BINARY => Some(Sent::CompressedBinary),
                kind if kind == COMPRESSED | TEXT => Some(Sent::CompressedText),
                _ => None,
            };
            if let Some(sent) = sent {
                self.messages.push_back(sent);
                *byte = *byte & FINAL | BINARY;
            }
        }
        self.head.push(*byte);
        match FrameHeader::parse(&mut Cursor::new(&self.head)) {
            Ok(None) => {}
            Ok(Some((_, length))) => {
                self.head.clear();
                self.place = Place::before(length);
            }
            Err(_) => self.place = Place::Lost,
        }
    }
}

impl Place {
    fn before(payload: u64) -> Self {
        if payload == 0 { Self::Header } else { Self::Payload { left: payload } }
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};
    use tokio_tungstenite::tungstenite::protocol::frame::{
        Frame,
        coding::{Data, OpCode},
    };

    use super::*;

    const UPGRADED: &[u8] = b"HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\n\r\n";

    /// Its payload looks like the start of a compressed frame.
    fn write(to: &mut Vec<u8>, kind: Data, compressed: bool, length: usize, masked: bool) {
        let mut frame =
            Frame::message(vec![0xc1; length], OpCode::Data(kind), length.is_multiple_of(2));
        (frame.header_mut().rsv1, frame.header_mut().mask) = (compressed, masked.then_some([0; 4]));
        frame.format(to).unwrap();
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn only_the_first_byte_of_a_compressed_message_changes_however_the_bytes_arrive(
            frames in prop::collection::vec((0..3usize, any::<bool>(), 0..5usize, any::<bool>()), 0..12),
            read_size in 1..300usize,
        ) {
            let (mut wire, mut wanted, mut sent) = (UPGRADED.to_vec(), UPGRADED.to_vec(), vec![]);
            for (kind, compressed, length, masked) in frames {
                let kind = [Data::Text, Data::Binary, Data::Continue][kind];
                let length = [0, 1, 125, 126, 65_537][length];
                write(&mut wire, kind, compressed, length, masked);
                let what = match (kind, compressed) {
                    (Data::Text, true) => Sent::CompressedText,
                    (Data::Binary, true) => Sent::CompressedBinary,
                    (Data::Binary, false) => Sent::Binary,
                    _ => {
                        write(&mut wanted, kind, compressed, length, masked);
                        continue;
                    }
                };
                sent.push(what);
                write(&mut wanted, Data::Binary, false, length, masked);
            }
            let mut disguiser = Disguiser::at_answer();
            for read in wire.chunks_mut(read_size) {
                disguiser.pass(read);
            }
            prop_assert!(wire == wanted);
            prop_assert_eq!(Vec::from(disguiser.messages), sent);
        }
    }

    #[test]
    fn the_body_of_a_refusal_is_left_alone() {
        let refusal = *b"HTTP/1.1 403 Forbidden\r\n\r\nAccess denied";
        let mut read = refusal;
        Disguiser::at_answer().pass(&mut read);
        assert_eq!(read, refusal);
    }
}
