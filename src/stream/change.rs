//! Decides whether a person could see that a tile has changed.
//!
//! Tiles are always compared with what the viewer was sent, never with the previous frame, so
//! changes too small to send cannot add up unnoticed.

use super::frame::{Frame, SIDES, TILE};
use super::motion::Shift;

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum TileChange {
    /// Identical, or a repaint that no eye would notice.
    None,
    /// Worth sending once the page rests, but not worth blurring the tile for.
    Faint,
    Clear,
}

/// The most that the samples of one plane of a tile may differ by.
struct Tolerance {
    mean: f32,
    mean_square: f32,
}

const INVISIBLE: Tolerance = Tolerance { mean: 1.0, mean_square: 4.0 };
/// Covers the JPEG noise of the same text on a different block grid, as after a scroll.
const FAINT: Tolerance = Tolerance { mean: 2.0, mean_square: 60.0 };
/// A move by an odd distance puts chroma half a sample out, which sharp colour edges show.
const FAINT_BETWEEN_SAMPLES: Tolerance = Tolerance { mean: 6.0, mean_square: 400.0 };

/// How each tile of `new` differs from `old`, which has the same size.
pub fn changes(old: &Frame, new: &Frame) -> Vec<TileChange> {
    let columns = new.columns();
    let mut changes = vec![TileChange::None; new.tiles()];
    for (row, band) in changes.chunks_mut(columns).enumerate() {
        let same = old.planes.iter().zip(&new.planes).zip(SIDES).all(|((old, new), side)| {
            let length = columns * side * side;
            old.row(0, row * side, length) == new.row(0, row * side, length)
        });
        if !same {
            for (column, change) in band.iter_mut().enumerate() {
                *change = compare(old, new, row * columns + column, Shift::default());
            }
        }
    }
    changes
}

/// How a tile of `new` differs from `old` moved by `shift`.
pub fn compare(old: &Frame, new: &Frame, tile: usize, shift: Shift) -> TileChange {
    let to = new.corner(tile);
    let Some(from) = shift.source(old, to) else { return TileChange::Clear };
    let between_samples = (shift.dx | shift.dy) & 1 == 1;
    let mut worst = TileChange::None;
    for (index, side) in SIDES.into_iter().enumerate() {
        let (sum, squares) = match index {
            0 => differences::<TILE>(old, new, index, from, to),
            _ => differences::<{ TILE / 2 }>(old, new, index, from, to),
        };
        let samples = (side * side) as f32;
        let within = |limit: &Tolerance| {
            sum.abs() as f32 <= limit.mean * samples
                && squares as f32 <= limit.mean_square * samples
        };
        if !within(if between_samples && index > 0 { &FAINT_BETWEEN_SAMPLES } else { &FAINT }) {
            return TileChange::Clear;
        }
        if !within(&INVISIBLE) {
            worst = TileChange::Faint;
        }
    }
    worst
}

/// The sum of the differences in one plane of a tile, and the sum of their squares.
fn differences<const SIDE: usize>(
    old: &Frame,
    new: &Frame,
    plane: usize,
    from: (usize, usize),
    to: (usize, usize),
) -> (i32, i32) {
    let step = TILE / SIDE;
    let (mut sum, mut squares) = (0, 0);
    for line in 0..SIDE {
        let before = old.planes[plane].row(from.0 / step, from.1 / step + line, SIDE);
        let after = new.planes[plane].row(to.0 / step, to.1 / step + line, SIDE);
        if before != after {
            for at in 0..SIDE {
                let difference = after[at] as i32 - before[at] as i32;
                sum += difference;
                squares += difference * difference;
            }
        }
    }
    (sum, squares)
}
