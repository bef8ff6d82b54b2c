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
//! | Decoration, such as a film | A few coarse frames a second, and none while an input awaits its echo |
//! | Tiles that have rested, and are in sight | Their sharp version, in steps that a key's echo can pass between |

use std::time::{Duration, Instant};

use super::change::{TileChange, changes, compare};
use super::decoration::{Decoration, STILL};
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
const PICTURE_TIME: f64 = 0.05;
const CHANGE_TIME: f64 = 0.07;
const SHARPEN_TIME: f64 = 0.04;
/// Decoration gets this share of the network, in steps of this many seconds.
const DECORATION_SHARE: f64 = 0.1;
const DECORATION_TIME: f64 = 0.03;
/// Bounds the time that one step of sharpening keeps the encoder from a new frame.
const SHARPEN_TILES: usize = 600;
/// A patch up to this many tiles is a key, a caret or a tick, and is sent at its best.
const SMALL: usize = 12;
const SECONDS_TO_ENCODE_TILE: f64 = 15e-6;
/// Bytes a second from which a resting picture can afford the best grade.
pub const FAST: f64 = 1.5e6;

#[derive(Default)]
pub struct Mirror {
    page: Frame,
    /// The browser's own encoding of `page`.
    jpeg: Vec<u8>,
    /// `jpeg` went to the viewer undecoded, so `page` and `shown` are out of date.
    is_passed: bool,
    /// How many tiles had changed, if the latest update was the browser's own frame.
    sent_whole: Option<usize>,
    /// The pixels that each tile of the viewer's canvas was made from.
    shown: Frame,
    /// For each tile that the viewer has only roughly, when it may be sharpened.
    rough: Vec<Option<Instant>>,
    /// The same for each tile that is sharp, but not enough for a viewer that has zoomed in.
    plain: Vec<Option<Instant>>,
    codec: Codec,
    /// The part that the viewer shows, if it has said.
    pub sight: Option<Rect>,
    pub decoration: Decoration,
    /// When decoration may next be sent, and the tile to go on from.
    next_decoration: Option<(Instant, usize)>,
    has_only_decoration: bool,
    /// The latest frame moved much of the picture.
    pub has_scrolled: bool,
}

impl Mirror {
    /// Takes a new frame and returns its size. Call [`Self::follow`] next.
    pub fn load(&mut self, jpeg: Vec<u8>) -> Result<(usize, usize), Error> {
        if std::mem::take(&mut self.is_passed) && self.shown.decode(&self.jpeg).is_err() {
            self.forget();
        }
        (self.jpeg, self.sent_whole) = (jpeg, None);
        self.page.decode(&self.jpeg).inspect_err(|_| self.forget())?;
        Ok((self.page.width, self.page.height))
    }

    pub fn sent_whole(&self) -> bool {
        self.sent_whole.is_some()
    }

    /// Whether this frame can follow the last one whole, if as much has changed again.
    pub fn can_pass(&self, jpeg: &[u8], rate: f64) -> bool {
        self.sent_whole.is_some_and(|tiles| self.own_frame_is_quicker(tiles, rate))
            && Frame::size_of(jpeg) == Some((self.page.width, self.page.height))
    }

    /// Sends a frame on without decoding it.
    pub fn pass(&mut self, jpeg: Vec<u8>) -> Steps {
        let mut steps = Steps::default();
        steps.image(Format::Jpeg, self.page.whole(), &jpeg);
        (self.jpeg, self.is_passed) = (jpeg, true);
        steps
    }

    /// Assumes nothing about the viewer's canvas any more.
    pub fn forget(&mut self) {
        self.shown = Frame::default();
        self.rough.clear();
        (self.is_passed, self.sent_whole) = (false, None);
    }

    /// Shows every clear change, as well as a network of `rate` bytes a second allows.
    pub fn follow(&mut self, rate: f64, now: Instant) -> Result<Steps, Error> {
        let mut steps = Steps::default();
        self.has_scrolled = false;
        if self.shown.whole() != self.page.whole() {
            self.shown = self.page.clone();
            self.rough = vec![None; self.page.tiles()];
            self.plain = self.rough.clone();
            let all: Vec<_> = (0..self.page.tiles()).collect();
            self.patch(&mut steps, &all, rate, rate * PICTURE_TIME, Grade::Half, now)?;
            return Ok(steps);
        }
        let mut changes = changes(&self.shown, &self.page);
        let mut decoration = Vec::new();
        if !self.own_frame_is_quicker(at_least(&changes, TileChange::Faint).len(), rate) {
            let is_decoration = self.decoration.find(&self.page, now);
            for tile in (0..changes.len()).filter(|&tile| is_decoration[tile]) {
                self.rough[tile] = Some(now + STILL);
                changes[tile] = TileChange::None;
                decoration.push(tile);
            }
        }
        let mut changed = at_least(&changes, TileChange::Faint);
        if changed.len() > 4 * SMALL {
            for &tile in &changed {
                self.rough[tile].get_or_insert(now + REST);
            }
            changed = at_least(&changes, TileChange::Clear);
            if changed.len() > 2 * SMALL && !self.own_frame_is_quicker(changed.len(), rate) {
                self.copy(&mut steps, &mut changed, &changes, now);
            }
        }
        self.has_only_decoration = changed.is_empty() && !decoration.is_empty();
        self.patch(&mut steps, &changed, rate, rate * CHANGE_TIME, Grade::Quarter, now + REST)?;
        self.decorate(&mut steps, decoration, rate, now)?;
        Ok(steps)
    }

    pub fn only_decoration_moves(&self, now: Instant) -> bool {
        self.has_only_decoration && !self.decoration.awaits_reaction(now)
    }

    /// Sends the next rows of these tiles, if they are due. Text may lie over them, so they are
    /// sent seldom rather than smaller than half size.
    fn decorate(
        &mut self,
        steps: &mut Steps,
        mut tiles: Vec<usize>,
        rate: f64,
        now: Instant,
    ) -> Result<(), Error> {
        let (due, from) = *self.next_decoration.get_or_insert((now, 0));
        let due = if self.decoration.awaits_reaction(now) { due + STILL } else { due };
        if tiles.is_empty() || now < due {
            return Ok(());
        }
        let in_sight: Vec<_> = self.in_sight(rate).collect();
        tiles.retain(|tile| in_sight.binary_search(tile).is_ok());
        let budget = rate * DECORATION_TIME;
        let grade = self.best_grade(self.detail(tiles.iter().copied()), rate, budget, Grade::Half);
        if tiles.last().is_some_and(|&last| last >= from) {
            tiles.retain(|&tile| tile >= from);
        }
        tiles.truncate(self.rows_within(&tiles, grade, budget, usize::MAX));
        let before = steps.len();
        for rect in regions::closely(&self.page, &tiles) {
            self.send(
                steps,
                rect,
                if self.is_small(rect) { Grade::Fine } else { grade },
                now + STILL,
            )?;
        }
        let pause = (steps.len() - before) as f64 / (rate * DECORATION_SHARE);
        let next = tiles.last().map_or(0, |last| last + 1);
        self.next_decoration = Some((now + Duration::from_secs_f64(pause), next));
        Ok(())
    }

    /// In ascending order. A fast network has room for all, so that a pan shows no blur.
    fn in_sight(&self, rate: f64) -> impl Iterator<Item = usize> + use<> {
        let sight = self.sight.filter(|_| rate < FAST).unwrap_or(self.shown.whole());
        self.shown.tiles_in(self.shown.clip(sight))
    }

    /// A viewer that has zoomed in enlarges every flaw, and needs few tiles.
    fn is_zoomed(&self) -> bool {
        let tiles = |sight| self.shown.tiles_in(self.shown.clip(sight)).count();
        self.sight.is_some_and(|sight| tiles(sight) <= self.shown.tiles() / 4)
    }

    /// The tiles in sight that could be sharper, and from when.
    fn blurred(&self, rate: f64) -> impl Iterator<Item = (usize, Instant)> {
        let is_zoomed = self.is_zoomed();
        self.in_sight(rate).filter_map(move |tile| {
            Some((tile, self.rough[tile].or(self.plain[tile].filter(|_| is_zoomed))?))
        })
    }

    pub fn sharpen_at(&self, rate: f64) -> Option<Instant> {
        self.blurred(rate).map(|(_, at)| at).min()
    }

    /// Replaces some of the rough tiles that have rested.
    pub fn sharpen(&mut self, rate: f64, now: Instant) -> Result<Steps, Error> {
        let mut steps = Steps::default();
        let grade = if self.is_zoomed() { Grade::Fine } else { resting_grade(rate) };
        let rested = self.blurred(rate).filter(|(_, at)| *at <= now);
        let mut rested: Vec<_> = rested.map(|(tile, _)| tile).collect();
        if !self.own_frame_is_quicker(rested.len(), rate) {
            rested.truncate(self.rows_within(&rested, grade, rate * SHARPEN_TIME, SHARPEN_TILES));
        }
        self.patch(&mut steps, &rested, rate, 0.0, grade, now)?;
        Ok(steps)
    }

    /// How many of `tiles` make about `budget` bytes, in whole rows, which make the fewest rectangles.
    fn rows_within(&self, tiles: &[usize], grade: Grade, budget: f64, most: usize) -> usize {
        let (mut detail, mut count) = (0, 0);
        for row in tiles.chunk_by(|a, b| a / self.page.columns() == b / self.page.columns()) {
            if self.codec.predict(grade, detail) as f64 > budget * 0.8 || count >= most {
                break;
            }
            detail += self.detail(row.iter().copied());
            count += row.len();
        }
        count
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
        if copied.len() > changed.len() / 2 {
            self.decoration.forget();
        }
        self.has_scrolled = copied.len() > all.len() / 3;
        changed.retain(|tile| copied.binary_search(tile).is_err());
        let rects = regions::exactly(&self.page, &copied);
        steps.copy(shift, &rects);
        // A copy is only known to be close, so it counts as rough and is replaced at rest.
        rects.into_iter().for_each(|rect| self.record(rect, Grade::Soft, now + REST_AFTER_SCROLL));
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
            self.record(self.page.whole(), Grade::Fine, rested_at);
            self.sent_whole = Some(tiles.len());
            return Ok(());
        }
        let rects = regions::loosely(&self.page, tiles);
        let detail = self.detail(rects.iter().flat_map(|rect| self.page.tiles_in(*rect)));
        let grade = self.best_grade(detail, rate, budget, worst);
        let (small, large): (Vec<_>, _) = rects.into_iter().partition(|rect| self.is_small(*rect));
        let detail = self.detail(small.iter().flat_map(|rect| self.page.tiles_in(*rect)));
        // A scroll leaves many scraps round whatever stays in place.
        let are_scraps =
            grade >= Grade::Soft && self.codec.predict(Grade::Fine, detail) as f64 > budget / 4.0;
        for rect in large {
            self.send(steps, rect, grade, rested_at)?;
        }
        for rect in small {
            self.send(steps, rect, if are_scraps { Grade::Soft } else { Grade::Fine }, rested_at)?;
        }
        Ok(())
    }

    fn is_small(&self, rect: Rect) -> bool {
        self.page.tiles_in(rect).count() <= SMALL
    }

    fn best_grade(&self, detail: u64, rate: f64, budget: f64, worst: Grade) -> Grade {
        let best = resting_grade(rate);
        let fits =
            |grade: &Grade| *grade >= best && self.codec.predict(*grade, detail) as f64 <= budget;
        Grade::ALL.into_iter().find(|grade| *grade >= worst || fits(grade)).unwrap_or(worst)
    }

    fn send(
        &mut self,
        steps: &mut Steps,
        rect: Rect,
        grade: Grade,
        rested_at: Instant,
    ) -> Result<(), Error> {
        let detail = self.detail(self.page.tiles_in(rect));
        steps.image(Format::WebP, rect, &self.codec.encode(&self.page, rect, detail, grade)?);
        self.record(rect, grade, rested_at);
        Ok(())
    }

    /// On a fast network, sending the browser's whole JPEG takes less time than encoding a part.
    fn own_frame_is_quicker(&self, tiles: usize, rate: f64) -> bool {
        self.jpeg.len() as f64 / rate < tiles as f64 * SECONDS_TO_ENCODE_TILE
    }

    fn detail(&self, tiles: impl Iterator<Item = usize>) -> u64 {
        tiles.map(|tile| u64::from(self.page.detail(tile))).sum()
    }

    fn record(&mut self, rect: Rect, grade: Grade, rested_at: Instant) {
        self.shown.take(&self.page, rect);
        for tile in self.page.tiles_in(rect) {
            self.rough[tile] = (grade > Grade::Sharp).then_some(rested_at);
            self.plain[tile] = (grade == Grade::Sharp).then_some(rested_at);
        }
    }
}

fn resting_grade(rate: f64) -> Grade {
    if rate >= FAST { Grade::Fine } else { Grade::Sharp }
}

fn at_least(changes: &[TileChange], least: TileChange) -> Vec<usize> {
    (0..changes.len()).filter(|&tile| changes[tile] >= least).collect()
}
