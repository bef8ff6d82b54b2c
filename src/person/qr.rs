//! Finds QR codes in a fresh screenshot of a tab. Nothing that a code names is ever fetched.

use std::{
    collections::{HashMap, HashSet},
    sync::{LazyLock, Mutex},
    time::Duration,
};

use rxing::{
    BarcodeFormat, BinaryBitmap, DecodeHints, Luma8LuminanceSource, common::HybridBinarizer,
    multi::MultipleBarcodeReader, qrcode::cpp_port::QrReader,
};
use tokio::time::Instant;
use zune_jpeg::{
    JpegDecoder,
    zune_core::{bytestream::ZCursor, colorspace::ColorSpace, options::DecoderOptions},
};

use super::{ImageFormat, foreground::TabSessions, process_image, screenshot};
use crate::{
    cdp::TargetId,
    relay::{Attachment, CdpError, Session},
    viewer::QrCode,
};

/// The least time between two scans of one tab.
const INTERVAL: Duration = Duration::from_secs(2);
const MOST_CODES: usize = 16;
/// A small code has under two pixels to a module, which reads only when enlarged.
const ZOOMS: [usize; 3] = [1, 2, 3];
const MOST_PIXELS: usize = 9_000_000;

/// When each recently scanned tab may be scanned again.
static TURNS: LazyLock<Mutex<HashMap<TargetId, Instant>>> = LazyLock::new(Mutex::default);

/// For `Handoff.scanQr`. A call that comes too soon after another waits its turn.
pub async fn scan_qr(attachment: &Attachment) -> Result<Vec<QrCode>, CdpError> {
    while let Err(next) = take_turn(&attachment.tab) {
        tokio::time::sleep_until(next).await;
    }
    let _displaced = TabSessions::of(attachment).come_forward().await;
    scan(attachment.page.clone()).await
}

/// Fails with the time of the tab's next turn.
pub(super) fn take_turn(tab: &TargetId) -> Result<(), Instant> {
    let (mut turns, now) = (crate::lock(&TURNS), Instant::now());
    turns.retain(|_, next| *next > now);
    if let Some(next) = turns.get(tab) {
        return Err(*next);
    }
    turns.insert(tab.clone(), now + INTERVAL);
    Ok(())
}

pub(super) async fn scan(page: Session) -> Result<Vec<QrCode>, CdpError> {
    let jpeg = screenshot(&page, ImageFormat::Jpeg, 100).await?;
    process_image(move || Some(Grey::decode(&jpeg)?.codes())).await.ok_or(CdpError::Unreadable)
}

struct Grey {
    pixels: Vec<u8>,
    width: usize,
    height: usize,
}

impl Grey {
    fn decode(jpeg: &[u8]) -> Option<Self> {
        let options = DecoderOptions::default().jpeg_set_out_colorspace(ColorSpace::Luma);
        let mut decoder = JpegDecoder::new_with_options(ZCursor::new(jpeg), options);
        let pixels = decoder.decode().ok()?;
        let (width, height) = decoder.dimensions()?;
        Some(Self { pixels, width, height })
    }

    /// In reading order.
    fn codes(&self) -> Vec<QrCode> {
        let hints = DecodeHints {
            TryHarder: Some(true),
            PossibleFormats: Some(HashSet::from([BarcodeFormat::QR_CODE])),
            ..DecodeHints::default()
        };
        let mut found = Vec::new();
        for zoom in ZOOMS {
            if zoom > 1 && self.pixels.len() * zoom * zoom > MOST_PIXELS {
                break;
            }
            let (width, height) = ((self.width * zoom) as u32, (self.height * zoom) as u32);
            let Ok(source) = Luma8LuminanceSource::new(self.enlarged(zoom), width, height) else {
                break;
            };
            let mut bitmap = BinaryBitmap::new(HybridBinarizer::new(source));
            // Dark pages draw light codes.
            for _ in 0..2 {
                for code in
                    QrReader.decode_multiple_with_hints(&mut bitmap, &hints).unwrap_or_default()
                {
                    let corner = code
                        .getPoints()
                        .first()
                        .map_or((0, 0), |at| (at.y as usize, at.x as usize));
                    found
                        .push(((corner.0 / zoom / 64, corner.1 / zoom), code.getText().to_owned()));
                }
                bitmap.get_black_matrix_mut().flip_self();
            }
        }
        found.sort();
        let mut seen = HashSet::new();
        let texts =
            found.into_iter().map(|(_, text)| text).filter(|text| seen.insert(text.clone()));
        texts.take(MOST_CODES).map(QrCode::new).collect()
    }

    /// Bilinear, which keeps where an edge falls within a pixel.
    fn enlarged(&self, zoom: usize) -> Vec<u8> {
        if zoom == 1 {
            return self.pixels.clone();
        }
        let blend = |a: u8, b: u8, step: usize| {
            ((a as usize * (zoom - step) + b as usize * step) / zoom) as u8
        };
        let widened = |y: usize| {
            let row = &self.pixels[y.min(self.height - 1) * self.width..][..self.width];
            let mut wide = vec![row[self.width - 1]; self.width * zoom];
            for x in 0..self.width - 1 {
                for step in 0..zoom {
                    wide[x * zoom + step] = blend(row[x], row[x + 1], step);
                }
            }
            wide
        };
        let mut pixels = Vec::with_capacity(self.pixels.len() * zoom * zoom);
        let mut above = widened(0);
        for y in 0..self.height {
            let below = widened(y + 1);
            pixels.extend_from_slice(&above);
            for step in 1..zoom {
                pixels.extend(above.iter().zip(&below).map(|(a, b)| blend(*a, *b, step)));
            }
            above = below;
        }
        pixels
    }
}
