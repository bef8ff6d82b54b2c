//! Encodes parts of a frame as WebP, and predicts how large they will be.
//!
//! A resting picture is about as sharp as JPEG at quality 60 on photographs, and sharper on text.
//! From 12 Mbit/s up it gets the best grade.

use webp::{Encoder, WebPConfig, WebPMemory};

use super::Error;
use super::frame::{Frame, Rect};

/// From best to smallest.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Grade {
    /// For small patches and fast links.
    Fine,
    /// The least that a resting picture gets: a little better than JPEG at quality 60.
    Sharp,
    Soft,
    /// Half the size each way, at which body text can still be read.
    Half,
    /// Only for a picture in motion.
    Quarter,
}

impl Grade {
    pub const ALL: [Self; 5] = [Self::Fine, Self::Sharp, Self::Soft, Self::Half, Self::Quarter];

    /// The WebP quality, and the side of the square of pixels that becomes one.
    fn settings(self, detail_per_tile: f32) -> (f32, usize) {
        match self {
            Self::Fine => (88.0, 1),
            // JPEG does well on smooth photographs and badly on text, so the quality that matches
            // it falls with detail. The curve is fitted to nine photographs and six pages.
            Self::Sharp => ((85.0 - (detail_per_tile / 240.0).powi(2)).max(22.0), 1),
            Self::Soft => (8.0, 1),
            Self::Half => (12.0, 2),
            Self::Quarter => (30.0, 4),
        }
    }
}

/// Learns from each patch how many bytes a unit of [`Frame::detail`] costs on this page.
pub struct Codec {
    bytes_per_detail: [f64; Grade::ALL.len()],
}

impl Default for Codec {
    fn default() -> Self {
        Self { bytes_per_detail: [0.06, 0.025, 0.011, 0.004, 0.0015] }
    }
}

impl Codec {
    pub fn predict(&self, grade: Grade, detail: u64) -> usize {
        (self.bytes_per_detail[grade as usize] * detail as f64) as usize
    }

    pub fn encode(
        &mut self,
        frame: &Frame,
        rect: Rect,
        detail: u64,
        grade: Grade,
    ) -> Result<WebPMemory, Error> {
        let (quality, shrink) = grade.settings(detail as f32 / frame.tiles_in(rect).count() as f32);
        let mut config = WebPConfig::new().map_err(|()| Error::Encode)?;
        config.quality = quality;
        // Method 3 is a fifth smaller than 2 and takes twice as long. Later ones gain nothing.
        config.method = if grade == Grade::Fine { 2 } else { 3 };
        // Moving bits away from busy areas suits photographs, but here those areas are text.
        config.sns_strength = 0;
        config.segments = 1;
        let (width, height) = (rect.width.div_ceil(shrink), rect.height.div_ceil(shrink));
        let rgb = match shrink {
            1 => rgb::<1>(frame, rect),
            2 => rgb::<2>(frame, rect),
            _ => rgb::<4>(frame, rect),
        };
        let encoder = Encoder::from_rgb(&rgb, width as u32, height as u32);
        let image = encoder.encode_advanced(&config).map_err(|_| Error::Encode)?;
        // A small image is mostly header, and a flat one has no detail to charge for.
        if image.len() > 1500 && detail > 20_000 {
            let cost = &mut self.bytes_per_detail[grade as usize];
            *cost = cost.midpoint(image.len() as f64 / detail as f64);
        }
        Ok(image)
    }
}

/// A rectangle of whole tiles, with each square of `SHRINK` pixels averaged into one.
fn rgb<const SHRINK: usize>(frame: &Frame, rect: Rect) -> Vec<u8> {
    let (width, height) = (rect.width.div_ceil(SHRINK), rect.height.div_ceil(SHRINK));
    let [luma, blue, red] = &frame.planes;
    let mut rgb = vec![0; width * height * 3];
    let mut sums = vec![0; width];
    for (line, out) in rgb.chunks_exact_mut(width * 3).enumerate() {
        let top = rect.y + line * SHRINK;
        sums.fill(0);
        for y in top..top + SHRINK {
            let row = luma.row(rect.x, y.min(frame.height - 1), width * SHRINK);
            for (sum, square) in sums.iter_mut().zip(row.as_chunks::<SHRINK>().0) {
                *sum += square.iter().map(|&sample| sample as i32).sum::<i32>();
            }
        }
        let length = (width * SHRINK).div_ceil(2);
        let (blue, red) =
            (blue.row(rect.x / 2, top / 2, length), red.row(rect.x / 2, top / 2, length));
        for (x, pixel) in out.as_chunks_mut::<3>().0.iter_mut().enumerate() {
            // The JFIF conversion, in sixteen bits of fraction.
            let y = (sums[x] << 16) / (SHRINK * SHRINK) as i32 + (1 << 15);
            let (cb, cr) = (blue[x * SHRINK / 2] as i32 - 128, red[x * SHRINK / 2] as i32 - 128);
            let byte = |value: i32| (value >> 16).clamp(0, 255) as u8;
            *pixel = [
                byte(y + 91_881 * cr),
                byte(y - 22_554 * cb - 46_802 * cr),
                byte(y + 116_130 * cb),
            ];
        }
    }
    rgb
}
