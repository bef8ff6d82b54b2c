//! A page, a network and a viewer around one stream, on a virtual clock and with the real codecs.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use base64::Engine;
use bytes::{Buf, Bytes};
use jpeg_encoder::{ColorType, SamplingFactor};
use zune_jpeg::zune_core::bytestream::ZCursor;

use crate::stream::{Ack, Capture, NextUpdate, Stream};

#[derive(Clone, Default)]
pub struct Image {
    pub width: usize,
    pub height: usize,
    pub pixels: Vec<[u8; 3]>,
}

impl Image {
    pub fn drawn(width: usize, height: usize, pixel: impl Fn(usize, usize) -> [u8; 3]) -> Self {
        let pixels = (0..width * height).map(|at| pixel(at % width, at / width)).collect();
        Self { width, height, pixels }
    }

    fn of(width: usize, height: usize, rgb: &[u8]) -> Self {
        Self { width, height, pixels: rgb.as_chunks().0.to_vec() }
    }

    pub fn at(&self, x: usize, y: usize) -> [u8; 3] {
        self.pixels[y * self.width + x]
    }

    /// Repaints the part of `[x, y, width, height]` that is inside the image.
    pub fn paint(&mut self, rect: [usize; 4], pixel: impl Fn(usize, usize) -> [u8; 3]) {
        for y in rect[1]..(rect[1] + rect[3]).min(self.height) {
            for x in rect[0]..(rect[0] + rect[2]).min(self.width) {
                self.pixels[y * self.width + x] = pixel(x, y);
            }
        }
    }

    fn jpeg(&self) -> Vec<u8> {
        let mut jpeg = Vec::new();
        let mut encoder = jpeg_encoder::Encoder::new(&mut jpeg, 90);
        encoder.set_sampling_factor(SamplingFactor::F_2_2);
        let (width, height) = (self.width as u16, self.height as u16);
        encoder.encode(self.pixels.as_flattened(), width, height, ColorType::Rgb).unwrap();
        jpeg
    }

    /// The mean error of the worst square of 8 pixels. A stale patch stands out in it.
    pub fn worst_error(&self, other: &Self) -> usize {
        assert_eq!((self.width, self.height), (other.width, other.height));
        let luma = |[r, g, b]: [u8; 3]| (r as usize * 3 + g as usize * 6 + b as usize) / 10;
        let mut squares = vec![0; self.width.div_ceil(8) * self.height.div_ceil(8)];
        for (at, (a, b)) in self.pixels.iter().zip(&other.pixels).enumerate() {
            let square = at / self.width / 8 * self.width.div_ceil(8) + at % self.width / 8;
            squares[square] += luma(*a).abs_diff(luma(*b));
        }
        squares.into_iter().max().unwrap() / 64
    }
}

/// An endless sheet of marks that never repeat, standing in for text.
pub fn text(x: usize, y: usize) -> [u8; 3] {
    let mark = (x / 3).wrapping_mul(0x9E37_79B9) ^ (y / 3).wrapping_mul(0x85EB_CA6B);
    if (mark ^ mark >> 13).wrapping_mul(0xC2B2_AE35) >> 16 & 3 == 0 { [40; 3] } else { [225; 3] }
}

pub struct Rig {
    pub stream: Stream,
    pub page: Image,
    pub canvas: Image,
    pub now: Instant,
    pub document: u64,
    /// Bytes a second.
    pub rate: f64,
    pub round_trip: Duration,
    /// No acknowledgement gets through before this time.
    pub stalled_until: Instant,
    pub sent: usize,
    /// The longest that an update has waited for the network.
    pub longest_wait: Duration,
    link_idle: Instant,
    in_flight: VecDeque<(Instant, Bytes)>,
}

impl Rig {
    pub fn new(page: Image, rate: f64, round_trip_ms: u64) -> Self {
        let now = Instant::now();
        let mut rig = Self {
            stream: Stream::default(),
            page,
            canvas: Image::default(),
            now,
            document: 0,
            rate,
            round_trip: Duration::from_millis(round_trip_ms),
            stalled_until: now,
            sent: 0,
            longest_wait: Duration::ZERO,
            link_idle: now,
            in_flight: VecDeque::new(),
        };
        rig.capture();
        rig
    }

    pub fn capture(&mut self) {
        let data = base64::engine::general_purpose::STANDARD.encode(self.page.jpeg()).into();
        let (css_width, document) = (self.page.width as f64, self.document);
        self.stream.frame(Capture { data, css_width, document });
    }

    /// What was on its way is lost, and the canvas keeps what it had.
    pub fn reconnect(&mut self) {
        self.in_flight.clear();
        self.stream = Stream::default();
        self.capture();
    }

    pub fn run(&mut self, ms: u64) {
        let end = self.now + Duration::from_millis(ms);
        while let Some(next) = self.step().filter(|next| *next <= end) {
            self.now = next;
        }
        self.now = end;
    }

    /// How long an update that was sent now would wait for the network.
    pub fn backlog(&self) -> Duration {
        self.link_idle - self.now
    }

    /// Runs until the stream has nothing more to send.
    pub fn settle(&mut self) {
        for _ in 0..10_000 {
            let Some(next) = self.step() else { return };
            self.now = next;
        }
        panic!("the stream never came to rest");
    }

    /// Does all that is due, and returns when more will be.
    fn step(&mut self) -> Option<Instant> {
        let now = self.now;
        while let Some((_, update)) =
            self.in_flight.pop_front_if(|(at, _)| self.stalled_until.max(*at) <= now)
        {
            let sequence = draw(&mut self.canvas, update);
            self.stream.acknowledge(Ack { sequence, held: Duration::ZERO, lost: false }, now);
        }
        loop {
            match self.stream.poll(|| now).unwrap() {
                NextUpdate::Send(update) => {
                    self.sent += update.len();
                    self.longest_wait = self.longest_wait.max(self.link_idle - now);
                    let time = Duration::from_secs_f64(update.len() as f64 / self.rate);
                    self.link_idle = self.link_idle.max(now) + time;
                    self.in_flight.push_back((self.link_idle + self.round_trip, update));
                }
                NextUpdate::Wait(until) => {
                    let ack = self.in_flight.front().map(|(at, _)| self.stalled_until.max(*at));
                    return until.into_iter().chain(ack).min();
                }
            }
        }
    }
}

/// What `web/picture.js` does with an update.
fn draw(canvas: &mut Image, mut update: Bytes) -> u32 {
    let (sequence, view) = (update.get_u32(), update.get_u32());
    let size = (update.get_u16() as usize, update.get_u16() as usize);
    update.get_f32();
    if view != 0 && size != (canvas.width, canvas.height) {
        *canvas = Image::drawn(size.0, size.1, |_, _| [0; 3]);
    }
    let rect = |update: &mut Bytes| [(); 4].map(|()| update.get_u16() as usize);
    while let Ok(kind) = update.try_get_u8() {
        if kind == 1 {
            let (dx, dy) = (update.get_i16() as isize, update.get_i16() as isize);
            let before = canvas.clone();
            for _ in 0..update.get_u16() {
                canvas.paint(rect(&mut update), |x, y| {
                    before.at((x as isize - dx) as usize, (y as isize - dy) as usize)
                });
            }
            continue;
        }
        let to @ [left, top, width, height] = rect(&mut update);
        let length = update.get_u32() as usize;
        let bytes = update.split_to(length);
        let image = if kind == 2 {
            let image = webp::Decoder::new(&bytes).decode().unwrap();
            Image::of(image.width() as usize, image.height() as usize, &image)
        } else {
            let rgb = zune_jpeg::JpegDecoder::new(ZCursor::new(&bytes[..])).decode().unwrap();
            Image::of(width, height, &rgb)
        };
        canvas.paint(to, |x, y| {
            image.at((x - left) * image.width / width, (y - top) * image.height / height)
        });
    }
    sequence
}
