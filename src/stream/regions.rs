//! Covers a set of tiles with rectangles.

use super::frame::{Frame, Rect};

/// Each rectangle is an image of its own, with a header to send and a decode to wait for.
const MAX_PATCHES: usize = 24;

/// A few rectangles that hold all of `tiles`, which are in ascending order, and little else.
pub fn loosely(frame: &Frame, tiles: &[usize]) -> Vec<Rect> {
    cover_in_few(frame, tiles, 4)
}

/// The same, with no other tile if that takes only a few.
pub fn closely(frame: &Frame, tiles: &[usize]) -> Vec<Rect> {
    cover_in_few(frame, tiles, 0)
}

fn cover_in_few(frame: &Frame, tiles: &[usize], mut slack: usize) -> Vec<Rect> {
    loop {
        let rects = cover(frame, tiles, slack);
        if rects.len() <= MAX_PATCHES {
            return rects;
        }
        slack = (slack * 2).max(1);
    }
}

/// Rectangles that hold `tiles`, which are in ascending order, and no other tile.
pub fn exactly(frame: &Frame, tiles: &[usize]) -> Vec<Rect> {
    cover(frame, tiles, 0)
}

/// Joins tiles into runs and runs into rectangles, taking in at most `slack` others each time.
fn cover(frame: &Frame, tiles: &[usize], slack: usize) -> Vec<Rect> {
    let columns = frame.columns();
    let area = |rect: Rect| rect.width * rect.height;
    let mut rects: Vec<Rect> = Vec::new();
    for run in tiles.chunk_by(|a, b| a / columns == b / columns && b - a - 1 <= slack) {
        let width = run[run.len() - 1] - run[0] + 1;
        let run = Rect { x: run[0] % columns, y: run[0] / columns, width, height: 1 };
        let near = rects.iter_mut().rev().take(columns);
        let mut fits = near.filter(|rect| area(union(**rect, run)) <= area(**rect) + width + slack);
        match fits.next() {
            Some(rect) => *rect = union(*rect, run),
            None => rects.push(run),
        }
    }
    rects.into_iter().map(|tiles| frame.pixels(tiles)).collect()
}

fn union(a: Rect, b: Rect) -> Rect {
    let (x, y) = (a.x.min(b.x), a.y.min(b.y));
    let width = (a.x + a.width).max(b.x + b.width) - x;
    Rect { x, y, width, height: (a.y + a.height).max(b.y + b.height) - y }
}
