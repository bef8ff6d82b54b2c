//! The picture's binary messages. `web/picture.js` is the other end; numbers are big-endian.
//!
//! ```text
//! update  sequence:u32 view:u32 width:u16 height:u16 scale:f32 step*
//! step    1 dx:i16 dy:i16 count:u16 rect*      move the canvas by dx, dy inside the rects
//!         2|3 rect length:u32 bytes            stretch a WebP (2) or JPEG (3) over the rect
//! rect    x:u16 y:u16 width:u16 height:u16
//! ack     0 lost:u8 sequence:u32 held_microseconds:u32
//! sight   1 rect                               the part of the canvas that the viewer shows
//! ```
//!
//! A socket's first update is a probe, which has no steps and measures the round trip. Its view is 0,
//! or that of the picture that the viewer was sent before the socket opened.

use std::time::Duration;

use bytes::{Buf, BufMut, Bytes};

use super::Geometry;
use super::frame::Rect;
use super::motion::Shift;

#[derive(Clone, Copy)]
pub enum Format {
    WebP = 2,
    Jpeg = 3,
}

/// The steps of an update.
#[derive(Default)]
pub struct Steps(Vec<u8>);

impl Steps {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn copy(&mut self, shift: Shift, rects: &[Rect]) {
        self.0.put_u8(1);
        self.0.put_i16(shift.dx as i16);
        self.0.put_i16(shift.dy as i16);
        self.0.put_u16(rects.len() as u16);
        rects.iter().for_each(|rect| self.rect(*rect));
    }

    pub fn image(&mut self, format: Format, rect: Rect, bytes: &[u8]) {
        self.0.put_u8(format as u8);
        self.rect(rect);
        self.0.put_u32(bytes.len() as u32);
        self.0.put_slice(bytes);
    }

    fn rect(&mut self, rect: Rect) {
        for number in [rect.x, rect.y, rect.width, rect.height] {
            self.0.put_u16(number as u16);
        }
    }

    pub fn into_update(self, sequence: u32, view: u32, geometry: Geometry) -> Bytes {
        let mut update = Vec::with_capacity(16 + self.0.len());
        update.put_u32(sequence);
        update.put_u32(view);
        update.put_u16(geometry.width as u16);
        update.put_u16(geometry.height as u16);
        update.put_f32(geometry.scale as f32);
        update.put_slice(&self.0);
        update.into()
    }
}

/// The viewer has drawn every update up to `sequence`.
#[derive(Clone, Copy, Debug)]
pub struct Ack {
    pub sequence: u32,
    /// From the update's arrival to its drawing.
    pub held: Duration,
    /// The viewer's picture is damaged and must be sent afresh.
    pub lost: bool,
}

impl Ack {
    pub fn parse(message: &[u8]) -> Option<Self> {
        let [0, lost, rest @ ..] = <[u8; 10]>::try_from(message).ok()? else { return None };
        let mut rest = &rest[..];
        let sequence = rest.get_u32();
        Some(Self { sequence, held: Duration::from_micros(rest.get_u32().into()), lost: lost != 0 })
    }
}

/// Reads a `sight` message.
pub fn parse_sight(message: &[u8]) -> Option<Rect> {
    let [1, rest @ ..] = <[u8; 9]>::try_from(message).ok()? else { return None };
    let mut rest = &rest[..];
    let [x, y, width, height] = [(); 4].map(|()| rest.get_u16().into());
    Some(Rect { x, y, width, height })
}
