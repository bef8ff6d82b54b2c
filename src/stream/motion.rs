//! Finds how far a page or a pane has scrolled, from the pixels alone.
//!
//! A frame's scroll offset says nothing of inner panes and can lag its pixels. So a few busy
//! tiles are looked for along their own row and column, and they vote. A wrong answer costs only
//! bytes: each tile is checked before it is copied.

use super::frame::{Frame, TILE, distance};

const PROBES: usize = 16;
/// Flatter tiles match anywhere.
const MIN_DETAIL: u32 = 200;
/// JPEG noise, summed over a tile.
const MAX_DISTANCE: u32 = 6 * (TILE * TILE) as u32;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Shift {
    pub dx: isize,
    pub dy: isize,
}

impl Shift {
    /// Where the tile with this corner came from, if all of it was inside the frame.
    pub fn source(self, frame: &Frame, (x, y): (usize, usize)) -> Option<(usize, usize)> {
        let along = |at: usize, by: isize, size: usize| {
            at.checked_add_signed(-by).filter(|from| by == 0 || from + TILE <= size)
        };
        Some((along(x, self.dx, frame.width)?, along(y, self.dy, frame.height)?))
    }
}

/// The move that explains most of the `changed` tiles.
pub fn find(old: &Frame, new: &Frame, changed: &[usize]) -> Option<Shift> {
    let probes: Vec<_> = changed
        .chunks(changed.len().div_ceil(PROBES).max(1))
        .filter_map(|group| {
            let sample = group.iter().step_by(group.len() / 8 + 1);
            sample.map(|&tile| (new.detail(tile), tile)).max()
        })
        .filter(|&(detail, _)| detail >= MIN_DETAIL)
        .map(|(_, tile)| new.corner(tile))
        .collect();
    let vote = |size: usize, shift: fn(isize) -> Shift| {
        let votes: Vec<_> = probes
            .iter()
            .filter_map(|&corner| {
                // Nearest first, so that a repeating pattern gets its shortest move.
                let shifts = (1..size as isize).flat_map(|by| [shift(by), shift(-by)]);
                best_match(old, new, corner, shifts)
            })
            .collect();
        let count = |shift: &Shift| votes.iter().filter(|vote| *vote == shift).count();
        votes.iter().copied().max_by_key(count).filter(|shift| count(shift) >= 3)
    };
    vote(new.height, |dy| Shift { dx: 0, dy }).or_else(|| vote(new.width, |dx| Shift { dx, dy: 0 }))
}

fn best_match(
    old: &Frame,
    new: &Frame,
    (x, y): (usize, usize),
    shifts: impl Iterator<Item = Shift>,
) -> Option<Shift> {
    let (mut best, mut least) = (None, MAX_DISTANCE);
    'shifts: for shift in shifts {
        let Some((from_x, from_y)) = shift.source(old, (x, y)) else { continue };
        let mut total = 0;
        // Interleaved, so that blank lines at a tile's top do not put off the refusal.
        for line in (0..TILE).map(|index| (index * 7 + 8) % TILE) {
            let before = old.planes[0].row(from_x, from_y + line, TILE);
            total += distance(before, new.planes[0].row(x, y + line, TILE));
            if total >= least {
                continue 'shifts;
            }
        }
        (best, least) = (Some(shift), total);
    }
    best
}
