//! Tells motion that only decorates a page, such as a film behind a form, from what the person is
//! doing or waiting for.
//!
//! A tile is decoration once it has kept changing for a while, unless:
//! - it is part of something small, such as a spinner or a line being typed;
//! - it began to move when the person began to drag or scroll, and they are still at it;
//! - it is part of what they are dragging or scrolling;
//! - it is where they have just typed or pointed.

use std::time::{Duration, Instant};

use super::change::{TileChange, changes};
use super::frame::{Frame, Rect};

/// Longer than a page's transitions.
const STEADY: Duration = Duration::from_millis(400);
const LEAST_CHANGES: u32 = 4;
/// A tile that has not changed for this long has stopped.
pub const STILL: Duration = Duration::from_millis(700);
/// How long a page takes to react to input.
const REACTION: Duration = Duration::from_millis(300);
/// A flung list goes on for this long after the finger has left.
const COASTING: Duration = Duration::from_millis(1200);
/// The most tiles of one small moving thing, and of all of them together.
const SMALL_MOTION: usize = 160;

/// A tile's changes since it was last still.
#[derive(Clone, Copy)]
struct Run {
    began: Instant,
    latest: Instant,
    changes: u32,
    is_worked: bool,
}

#[derive(Default)]
pub struct Decoration {
    /// Each tile as it was at its latest change.
    seen: Frame,
    runs: Vec<Option<Run>>,
    /// The focused field, or the place of the pointer.
    attention: Option<Rect>,
    input: Option<Instant>,
    drag: Option<Instant>,
}

fn within(event: Option<Instant>, time: Duration, now: Instant) -> bool {
    event.is_some_and(|at| now < at + time)
}

impl Decoration {
    pub fn attend(&mut self, place: Rect) {
        self.attention = Some(place);
    }

    pub fn input(&mut self, now: Instant) {
        self.input = Some(now);
    }

    pub fn drag(&mut self, now: Instant) {
        self.drag = Some(now);
    }

    pub fn awaits_reaction(&self, now: Instant) -> bool {
        within(self.input, REACTION, now)
    }

    /// What moved so far says nothing of the page as it is now.
    pub fn forget(&mut self) {
        self.runs.fill(None);
    }

    /// Takes each frame, and says of each tile whether it is decoration.
    pub fn find(&mut self, page: &Frame, now: Instant) -> Vec<bool> {
        self.note_changes(page, now);
        let is_working = within(self.drag, COASTING, now);
        let is_steady = |run: Run| {
            run.changes >= LEAST_CHANGES
                && run.began + STEADY <= run.latest
                && !(run.is_worked && is_working)
        };
        let mut found: Vec<_> = self.runs.iter().map(|run| run.is_some_and(is_steady)).collect();
        let attended: Vec<_> =
            self.attention.iter().flat_map(|at| page.tiles_in(page.clip(*at))).collect();
        let (small, large): (Vec<_>, Vec<_>) = groups(&found, page.columns())
            .into_iter()
            .partition(|group| group.len() <= SMALL_MOTION);
        let mut exempt = small.concat();
        if exempt.len() > SMALL_MOTION {
            exempt.clear();
        }
        if is_working {
            let is_attended = |tile: &usize| attended.binary_search(tile).is_ok();
            exempt.extend(large.iter().filter(|group| group.iter().any(is_attended)).flatten());
        }
        if self.awaits_reaction(now) {
            exempt.extend(attended);
        }
        for tile in exempt {
            found[tile] = false;
        }
        found
    }

    fn note_changes(&mut self, page: &Frame, now: Instant) {
        if self.seen.whole() != page.whole() {
            self.seen = page.clone();
            self.runs = vec![None; page.tiles()];
        }
        let is_worked = within(self.drag, REACTION, now);
        for (tile, change) in changes(&self.seen, page).into_iter().enumerate() {
            let run = &mut self.runs[tile];
            run.take_if(|run| run.latest + STILL <= now);
            if change != TileChange::None {
                let run = run.get_or_insert(Run { began: now, latest: now, changes: 0, is_worked });
                (run.latest, run.changes) = (now, run.changes.saturating_add(1));
                self.seen.take(page, page.tile(tile));
            }
        }
    }
}

/// The marked tiles, in groups that touch each other.
fn groups(marked: &[bool], columns: usize) -> Vec<Vec<usize>> {
    let mut left = marked.to_vec();
    let mut groups = Vec::new();
    for first in 0..left.len() {
        let (mut group, mut next) = (Vec::new(), Vec::new());
        if left[first] {
            next.push(first);
        }
        while let Some(tile) = next.pop() {
            if left.get_mut(tile).is_some_and(std::mem::take) {
                group.push(tile);
                next.push(tile + columns);
                next.extend(tile.checked_sub(columns));
                next.extend((tile % columns > 0).then(|| tile - 1));
                next.extend((tile % columns + 1 < columns).then_some(tile + 1));
            }
        }
        if !group.is_empty() {
            groups.push(group);
        }
    }
    groups
}
