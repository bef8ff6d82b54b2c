//! Makes an approval's screenshot small without blurring it. No I/O.
//!
//! Text on flat colours is both smaller and sharper when it is kept losslessly, the more so with
//! fewer shades at the letters' edges. Only a page with photographs is better off lossy.

use std::collections::HashMap;

use bytes::Bytes;
use webp::{Decoder, Encoder, WebPConfig};

/// With the viewer's own page, this keeps an approval under 60 KB.
const BUDGET: usize = 35_000;
/// More than this and the page has photographs.
const MOST_COLOURS: usize = 20_000;
const PALETTES: [usize; 3] = [32, 16, 8];
/// The mean squared distance in RGB past which a palette would change how the page reads.
const MOST_ERROR: u64 = 250;
/// Nor may a colour that covers about a word stray this far, however little it adds to the mean.
const MOST_STRAY: u64 = 3 * 64 * 64;
const WORD_PIXELS: u64 = 30;
/// Below the last, small text blurs. A page that still does not fit costs more instead.
const QUALITIES: [f32; 4] = [75.0, 50.0, 25.0, 10.0];

type Colour = [u8; 3];

pub struct Shrunk {
    pub width: u32,
    pub height: u32,
    pub webp: Bytes,
}

/// The sharpest version of a lossless WebP that fits the budget, or else the smallest.
pub fn shrink(lossless: Bytes) -> Option<Shrunk> {
    let image = Decoder::new(&lossless).decode()?;
    let (width, height) = (image.width(), image.height());
    let pixels: Vec<Colour> = if image.is_alpha() {
        image.as_chunks::<4>().0.iter().map(|&[r, g, b, _]| [r, g, b]).collect()
    } else {
        image.as_chunks::<3>().0.to_vec()
    };
    let encode = |pixels: &[Colour], quality: Option<f32>| {
        let mut config = WebPConfig::new().ok()?;
        (config.lossless, config.quality) = (quality.is_none().into(), quality.unwrap_or(75.0));
        let encoded =
            Encoder::from_rgb(pixels.as_flattened(), width, height).encode_advanced(&config);
        Some(Bytes::copy_from_slice(&encoded.ok()?))
    };
    let counts = count(&pixels);
    let flat = PALETTES
        .iter()
        .map_while(|size| encode(&recoloured(&pixels, counts.as_ref()?, *size)?, None));
    let lossy = QUALITIES.iter().filter_map(|quality| encode(&pixels, Some(*quality)));
    let (mut webp, mut smaller) = (lossless.clone(), flat.chain(lossy));
    while webp.len() > BUDGET
        && let Some(next) = smaller.next()
    {
        webp = std::cmp::min_by_key(webp, next, Bytes::len);
    }
    Some(Shrunk { width, height, webp })
}

/// How many pixels have each colour, unless there are too many colours.
fn count(pixels: &[Colour]) -> Option<Vec<(Colour, u64)>> {
    let mut counts = HashMap::new();
    for run in pixels.chunk_by(|a, b| a == b) {
        *counts.entry(run[0]).or_default() += run.len() as u64;
        if counts.len() > MOST_COLOURS {
            return None;
        }
    }
    Some(counts.into_iter().collect())
}

/// The picture in `size` of its own colours, unless that strays too far from it.
fn recoloured(pixels: &[Colour], counts: &[(Colour, u64)], size: usize) -> Option<Vec<Colour>> {
    // For each colour, the nearest in the palette and the error that all its pixels add up to.
    let mut nearest: Vec<_> = counts.iter().map(|(colour, count)| (*colour, count << 18)).collect();
    for _ in 0..size {
        let worst =
            counts.iter().zip(&nearest).max_by_key(|((colour, _), (_, error))| (*error, *colour));
        let ((added, _), _) = worst?;
        for ((colour, count), nearest) in counts.iter().zip(&mut nearest) {
            let distance: u64 =
                colour.iter().zip(added).map(|(a, b)| u64::from(a.abs_diff(*b)).pow(2)).sum();
            *nearest =
                std::cmp::min_by_key(*nearest, (*added, distance * count), |(_, error)| *error);
        }
    }
    let error: u64 = nearest.iter().map(|(_, error)| error).sum();
    let mut each = counts.iter().zip(&nearest);
    let strays =
        each.any(|((_, count), (_, error))| *count >= WORD_PIXELS && *error > MOST_STRAY * count);
    if strays || error > MOST_ERROR * pixels.len() as u64 {
        return None;
    }
    let palette: HashMap<_, _> =
        counts.iter().zip(nearest).map(|(from, to)| (from.0, to.0)).collect();
    let mut recoloured = pixels.to_vec();
    for run in recoloured.chunk_by_mut(|a, b| a == b) {
        run.fill(palette[&run[0]]);
    }
    Some(recoloured)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_palette_keeps_flat_colours_exactly_and_merges_edges() {
        let flats = [[255, 255, 255], [0, 0, 0], [200, 0, 0]];
        let edges = (1..=20).map(|shade| [shade; 3]);
        let pixels: Vec<_> = flats.iter().flat_map(|flat| [*flat; 500]).chain(edges).collect();
        let few = recoloured(&pixels, &count(&pixels).unwrap(), 3).unwrap();
        assert_eq!(few[..1500], pixels[..1500]);
        assert_eq!(few[1500..], [[0; 3]; 20]);
    }

    #[test]
    fn a_palette_that_would_lose_one_small_word_is_not_used() {
        let pixels = [&[[255; 3]; 50_000][..], &[[0; 3]; 500], &[[200, 0, 0]; 40]].concat();
        assert!(recoloured(&pixels, &count(&pixels).unwrap(), 2).is_none());
    }
}
