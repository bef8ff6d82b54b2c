//! What the viewer has, and the steps that bring it closer to the page.
//!
//! Invariant: each tile of the viewer's canvas either looks like `shown` or is listed in `rough`,
//! and after [`Mirror::follow`] each tile of `shown` looks like the page or is listed there too.
//! So the viewer has the page once nothing is rough.
//!
//! | On the page | What is sent |
//! |---|---|
//! | A key, a caret, a tick | A WebP patch of a few hundred bytes |
//! | A scroll | A move of part of the canvas, and the new strip |
//! | A large change | The best grade that the network carries in `CHANGE_TIME` |
//! | The first picture | The same in `PICTURE_TIME`, and never below half size |
//! | A large change on a fast network | The browser's own JPEG, which saves encoding again |
//! | A faint change over a wide area | Nothing until the tiles rest |
//! | Tiles that have rested | Their sharp version, in steps that a key's echo can pass between |

use std::time::{Duration, Instant};

use super::change::{TileChange, changes, compare};
use super::encode::{Codec, Grade};
use super::format::{Format, Steps};
use super::frame::{Frame, Rect};
use super::{Error, motion, regions};

/// How long a tile stays unchanged before it is sharpened.
const REST: Duration = Duration::from_millis(100);
/// A scroll often stutters, and sharpening a whole screen in each gap would slow it further.
const REST_AFTER_SCROLL: Duration = Duration::from_millis(250);
/// Seconds of the network that one update may take: a new picture, a change, and a step of
/// sharpening, behind which the echo of a key may have to wait.
const PICTURE_TIME: f64 = 0.1;
const CHANGE_TIME: f64 = 0.07;
const SHARPEN_TIME: f64 = 0.04;
/// Bounds the time that one step of sharpening keeps the encoder from a new frame.
const SHARPEN_TILES: usize = 600;
/// A patch up to this many tiles is a key, a caret or a tick. It is always sent at its best.
const SMALL: usize = 12;
const SECONDS_TO_ENCODE_TILE: f64 = 15e-6;
/// Bytes a second from which a resting picture can afford the best grade.
pub const FAST: f64 = 1.5e6;

#[derive(Default)]
pub struct Mirror {
    page: Frame,
    /// The browser's own encoding of `page`.
    jpeg: Vec<u8>,
    /// The pixels that each tile of the viewer's canvas was made from.
    shown: Frame,
    /// For each tile that the viewer has only roughly, when it may be sharpened.
    rough: Vec<Option<Instant>>,
    codec: Codec,
}

impl Mirror {
    /// Takes a new frame and returns its size. Call [`Self::follow`] next.
    pub fn load(&mut self, jpeg: Vec<u8>) -> Result<(usize, usize), Error> {
        self.jpeg = jpeg;
        self.page.decode(&self.jpeg).inspect_err(|_| self.forget())?;
        Ok((self.page.width, self.page.height))
    }

    /// Assumes nothing about the viewer's canvas any more.
    pub fn forget(&mut self) {
        self.shown = Frame::default();
        self.rough.clear();
    }

    /// Shows every clear change, as well as a network of `rate` bytes a second allows.
    pub fn follow(&mut self, rate: f64, now: Instant) -> Result<Steps, Error> {
        let mut steps = Steps::default();
        if self.shown.whole() != self.page.whole() {
            self.shown = self.page.clone();
            self.rough = vec![None; self.page.tiles()];
            let all: Vec<_> = (0..self.page.tiles()).collect();
            self.patch(&mut steps, &all, rate, rate * PICTURE_TIME, Grade::Half, now)?;
            return Ok(steps);
        }
        let changes = changes(&self.shown, &self.page);
        let at_least = |least: TileChange| -> Vec<usize> {
            (0..changes.len()).filter(|&tile| changes[tile] >= least).collect()
        };
        let mut changed = at_least(TileChange::Faint);
        if changed.len() > 4 * SMALL {
            for &tile in &changed {
                self.rough[tile].get_or_insert(now + REST);
            }
            changed = at_least(TileChange::Clear);
            if changed.len() > 2 * SMALL && !self.own_frame_is_quicker(changed.len(), rate) {
                self.copy(&mut steps, &mut changed, &changes, now);
            }
        }
        self.patch(&mut steps, &changed, rate, rate * CHANGE_TIME, Grade::Quarter, now + REST)?;
        Ok(steps)
    }

    pub fn sharpen_at(&self) -> Option<Instant> {
        self.rough.iter().flatten().min().copied()
    }

    /// Replaces some of the rough tiles that have rested.
    pub fn sharpen(&mut self, rate: f64, now: Instant) -> Result<Steps, Error> {
        let mut steps = Steps::default();
        let mut rested: Vec<_> = (0..self.rough.len())
            .filter(|&tile| self.rough[tile].is_some_and(|at| at <= now))
            .collect();
        if !self.own_frame_is_quicker(rested.len(), rate) {
            let (mut detail, mut count) = (0, 0);
            // Whole rows of tiles, which make the fewest rectangles.
            for row in rested.chunk_by(|a, b| a / self.page.columns() == b / self.page.columns()) {
                let bytes = self.codec.predict(resting_grade(rate), detail);
                if bytes as f64 > rate * SHARPEN_TIME * 0.8 || count >= SHARPEN_TILES {
                    break;
                }
                detail += self.detail(row.iter().copied());
                count += row.len();
            }
            rested.truncate(count);
        }
        self.patch(&mut steps, &rested, rate, 0.0, resting_grade(rate), now)?;
        Ok(steps)
    }

    /// Moves the tiles that have scrolled, and takes them out of `changed`.
    fn copy(
        &mut self,
        steps: &mut Steps,
        changed: &mut Vec<usize>,
        all: &[TileChange],
        now: Instant,
    ) {
        let Some(shift) = motion::find(&self.shown, &self.page, changed) else { return };
        let moved =
            |tile: &usize| compare(&self.shown, &self.page, *tile, shift) < TileChange::Clear;
        let copied: Vec<_> =
            (0..all.len()).filter(|&tile| all[tile] != TileChange::None).filter(moved).collect();
        changed.retain(|tile| copied.binary_search(tile).is_err());
        let rects = regions::exactly(&self.page, &copied);
        steps.copy(shift, &rects);
        // A copy is only known to be close, so it counts as rough and is replaced at rest.
        rects.into_iter().for_each(|rect| self.record(rect, Some(now + REST_AFTER_SCROLL)));
    }

    /// Sends `tiles` at the best grade that fits `budget` bytes, or else at `worst`.
    fn patch(
        &mut self,
        steps: &mut Steps,
        tiles: &[usize],
        rate: f64,
        budget: f64,
        worst: Grade,
        rested_at: Instant,
    ) -> Result<(), Error> {
        if self.own_frame_is_quicker(tiles.len(), rate) {
            *steps = Steps::default();
            steps.image(Format::Jpeg, self.page.whole(), &self.jpeg);
            self.record(self.page.whole(), None);
            return Ok(());
        }
        let rects = regions::loosely(&self.page, tiles);
        let details: Vec<_> = rects.iter().map(|r| self.detail(self.page.tiles_in(*r))).collect();
        let total = details.iter().sum();
        let fits = |grade: &Grade| self.codec.predict(*grade, total) as f64 <= budget;
        let mut grades = Grade::ALL.into_iter().filter(|grade| *grade >= resting_grade(rate));
        let grade = grades.find(|grade| *grade >= worst || fits(grade)).unwrap_or(worst);
        for (rect, detail) in rects.into_iter().zip(details) {
            let small = self.page.tiles_in(rect).count() <= SMALL;
            let grade = if small { Grade::Fine } else { grade };
            steps.image(Format::WebP, rect, &self.codec.encode(&self.page, rect, detail, grade)?);
            self.record(rect, (grade > Grade::Sharp).then_some(rested_at));
        }
        Ok(())
    }

    /// On a fast network, sending the browser's whole JPEG takes less time than encoding a part.
    fn own_frame_is_quicker(&self, tiles: usize, rate: f64) -> bool {
        self.jpeg.len() as f64 / rate < tiles as f64 * SECONDS_TO_ENCODE_TILE
    }

    fn detail(&self, tiles: impl Iterator<Item = usize>) -> u64 {
        tiles.map(|tile| u64::from(self.page.detail(tile))).sum()
    }

    fn record(&mut self, rect: Rect, sharpen_at: Option<Instant>) {
        self.shown.take(&self.page, rect);
        self.page.tiles_in(rect).for_each(|tile| self.rough[tile] = sharpen_at);
    }
}

fn resting_grade(rate: f64) -> Grade {
    if rate >= FAST { Grade::Fine } else { Grade::Sharp }
}
