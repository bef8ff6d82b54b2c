//! A captured picture as planes of luma and chroma, cut into tiles.
//!
//! A tile is one JPEG block group and one WebP macroblock. JPEG codes each on its own, so a tile
//! that the page left alone decodes to the same bytes in every frame. Planes are padded to whole
//! tiles.

use zune_jpeg::JpegDecoder;
use zune_jpeg::zune_core::bytestream::ZCursor;
use zune_jpeg::zune_core::options::DecoderOptions;

use super::{Error, MAX_SIDE};

pub const TILE: usize = 16;

/// In pixels, or in tiles where a name says so.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rect {
    pub x: usize,
    pub y: usize,
    pub width: usize,
    pub height: usize,
}

#[derive(Clone, Default)]
pub struct Plane {
    samples: Vec<u8>,
    stride: usize,
}

impl Plane {
    pub fn row(&self, x: usize, y: usize, length: usize) -> &[u8] {
        let start = y * self.stride + x;
        &self.samples[start..start + length]
    }
}

#[derive(Clone, Default)]
pub struct Frame {
    pub width: usize,
    pub height: usize,
    /// Luma, then the two chroma planes at half its resolution.
    pub planes: [Plane; 3],
}

/// The side of a tile in each plane.
pub const SIDES: [usize; 3] = [TILE, TILE / 2, TILE / 2];

impl Frame {
    /// Replaces this frame, keeping its memory. After an error the pixels are unspecified.
    pub fn decode(&mut self, jpeg: &[u8]) -> Result<(), Error> {
        let options = DecoderOptions::new_fast().set_max_width(MAX_SIDE).set_max_height(MAX_SIDE);
        let mut decoder = JpegDecoder::new_with_options(ZCursor::new(jpeg), options);
        decoder.decode_headers()?;
        let (width, height) = decoder.dimensions().ok_or(Error::Layout)?;
        let mut raw = decoder.raw_output();
        let sampling = raw.layout().ok_or(Error::Layout)?;
        let sampling = sampling.map(|p| (p.horizontal_sampling_factor, p.vertical_sampling_factor));
        if width == 0 || height == 0 || sampling[..3] != [(2, 2), (1, 1), (1, 1)] {
            return Err(Error::Layout);
        }
        if (width, height) != (self.width, self.height) {
            (self.width, self.height) = (width, height);
            self.planes = SIDES.map(|side| Plane {
                samples: vec![0; self.tiles() * side * side],
                stride: self.columns() * side,
            });
        }
        let strides = self.planes.each_ref().map(|plane| plane.stride);
        let mut planes = self.planes.each_mut().map(|plane| plane.samples.as_mut_slice());
        Ok(raw.decode_into_planes_strided(&mut planes, &strides)?)
    }

    pub fn size_of(jpeg: &[u8]) -> Option<(usize, usize)> {
        let mut decoder = JpegDecoder::new(ZCursor::new(jpeg));
        decoder.decode_headers().ok()?;
        decoder.dimensions()
    }

    pub fn columns(&self) -> usize {
        self.width.div_ceil(TILE)
    }

    pub fn tiles(&self) -> usize {
        self.columns() * self.height.div_ceil(TILE)
    }

    /// The top left pixel of a tile.
    pub fn corner(&self, tile: usize) -> (usize, usize) {
        (tile % self.columns() * TILE, tile / self.columns() * TILE)
    }

    pub fn whole(&self) -> Rect {
        Rect { x: 0, y: 0, width: self.width, height: self.height }
    }

    pub fn tile(&self, tile: usize) -> Rect {
        self.pixels(Rect {
            x: tile % self.columns(),
            y: tile / self.columns(),
            width: 1,
            height: 1,
        })
    }

    /// The part of `rect` that is in the frame.
    pub fn clip(&self, rect: Rect) -> Rect {
        let (x, y) = (rect.x.min(self.width), rect.y.min(self.height));
        Rect {
            x,
            y,
            width: rect.width.min(self.width - x),
            height: rect.height.min(self.height - y),
        }
    }

    /// The pixels of a rectangle of tiles.
    pub fn pixels(&self, tiles: Rect) -> Rect {
        let (x, y) = (tiles.x * TILE, tiles.y * TILE);
        let width = (tiles.width * TILE).min(self.width - x);
        Rect { x, y, width, height: (tiles.height * TILE).min(self.height - y) }
    }

    /// The tiles that a rectangle of pixels covers.
    pub fn tiles_in(&self, rect: Rect) -> impl Iterator<Item = usize> + use<> {
        let columns = self.columns();
        let across = rect.x / TILE..(rect.x + rect.width).div_ceil(TILE);
        (rect.y / TILE..(rect.y + rect.height).div_ceil(TILE))
            .flat_map(move |row| across.clone().map(move |column| row * columns + column))
    }

    /// Takes a rectangle of whole tiles from a frame of the same size.
    pub fn take(&mut self, from: &Frame, rect: Rect) {
        for ((plane, source), side) in self.planes.iter_mut().zip(&from.planes).zip(SIDES) {
            let step = TILE / side;
            let (x, length) = (rect.x / step, rect.width.div_ceil(step));
            for y in rect.y / step..(rect.y + rect.height).div_ceil(step) {
                let start = y * plane.stride + x;
                plane.samples[start..start + length].copy_from_slice(source.row(x, y, length));
            }
        }
    }

    /// How busy a tile is, which predicts its encoded size.
    pub fn detail(&self, tile: usize) -> u32 {
        let (x, y) = self.corner(tile);
        let row = |line| self.planes[0].row(x, y + line, TILE);
        let steps = |line: usize| {
            let (upper, lower) = (row(line), row(line + 1));
            distance(upper, lower) + distance(&upper[..TILE / 2], &upper[1..=TILE / 2]) * 2
        };
        steps(1) + steps(5) + steps(9) + steps(13)
    }
}

/// The sum of absolute differences, which compiles to one vector instruction for a tile's row.
#[inline]
pub fn distance(a: &[u8], b: &[u8]) -> u32 {
    a.iter().zip(b).map(|(a, b)| u32::from(a.abs_diff(*b))).sum()
}
