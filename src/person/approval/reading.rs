//! What a page says at one moment, and the rule for whether it still says what was shown. No I/O.

use std::{sync::Arc, time::Instant};

use super::{
    clocks::{Clock, PageText},
    habits::Habits,
    pixels::{Area, Motion, Pixels},
};

#[derive(Clone)]
pub struct Reading {
    pub at: Instant,
    /// Without its fragment.
    pub address: String,
    /// Differs after a reload. `None` if the page could not be read.
    pub document: Option<i64>,
    /// The words of an open dialog, behind which nothing can be read.
    pub dialog: Option<String>,
    /// The lines in view, and those of every slide of a carousel.
    pub in_view: String,
    /// The lines out of view that hold an amount.
    pub out_of_view: Vec<String>,
    /// Both together.
    pub text: PageText,
    /// The hashes of the addresses of the images in view.
    pub images: Vec<u64>,
    /// A hash of all else that is not read as text: the origins of frames, ticks and choices.
    pub marks: u64,
    pub areas: Vec<Area>,
}

impl Reading {
    /// Of a page whose content is not known.
    pub fn of_address(url: &str) -> Self {
        Self {
            at: Instant::now(),
            address: url.split('#').next().unwrap_or_default().into(),
            document: None,
            dialog: None,
            text: PageText::default(),
            out_of_view: Vec::new(),
            in_view: String::new(),
            images: Vec::new(),
            marks: 0,
            areas: Vec::new(),
        }
    }

    /// Whether both are the same, whatever their clocks and pixels.
    pub fn is_like(&self, other: &Self) -> bool {
        self.address == other.address
            && self.document == other.document
            && self.dialog == other.dialog
            && self.text.rest == other.text.rest
            && self.images == other.images
            && self.marks == other.marks
            && self.areas.len() == other.areas.len()
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Same,
    Changed,
    /// Something differs that may be a clock or an animation. Further samples can tell.
    Unsure,
}

/// Compares what was shown with samples of the page, taken a moment apart.
pub struct Comparison {
    shown: Arc<Reading>,
    shown_pixels: Option<Pixels>,
    habits: Habits,
    last_clocks: Vec<Clock>,
    last_pixels: Option<Pixels>,
    /// For each clock, whether it has been seen to tick.
    ticking: Vec<bool>,
    /// For each area.
    motions: Vec<Motion>,
}

impl Comparison {
    /// Without pixels, only the text is compared.
    pub fn new(shown: Arc<Reading>, shown_pixels: Option<Pixels>, habits: Habits) -> Self {
        let shown = habits.lasting_part(shown);
        Self {
            ticking: habits.ticking(shown.text.clocks.len()),
            motions: shown.areas.iter().map(|_| Motion::default()).collect(),
            last_clocks: Vec::new(),
            last_pixels: None,
            shown,
            shown_pixels,
            habits,
        }
    }

    pub fn add(&mut self, now: Reading, pixels: Option<Pixels>) -> Verdict {
        let now = &*self.habits.lasting_part(now.into());
        let is_comparable = match (&self.shown_pixels, &pixels) {
            (Some(shown), Some(now)) => shown.has_size_of(now),
            (shown, _) => shown.is_none(),
        };
        if !is_comparable || !now.is_like(&self.shown) {
            return Verdict::Changed;
        }
        let (clocks, areas) = (self.clocks_follow(now), self.areas_match(now, pixels));
        if clocks && areas { Verdict::Same } else { Verdict::Unsure }
    }

    fn clocks_follow(&mut self, now: &Reading) -> bool {
        let clocks = &now.text.clocks;
        for ((ticking, last), clock) in self.ticking.iter_mut().zip(&self.last_clocks).zip(clocks) {
            *ticking |= clock.has_ticked(*last);
        }
        self.last_clocks.clone_from(clocks);
        let elapsed = now.at.saturating_duration_since(self.shown.at);
        let mut each = clocks.iter().zip(&self.shown.text.clocks).zip(&self.ticking);
        each.all(|((clock, shown), ticking)| clock.follows(*shown, elapsed, *ticking))
    }

    fn areas_match(&mut self, now: &Reading, pixels: Option<Pixels>) -> bool {
        let (Some(shown), Some(pixels)) = (&self.shown_pixels, pixels) else { return true };
        let mut all_match = true;
        for ((area, present), motion) in
            self.shown.areas.iter().zip(&now.areas).zip(&mut self.motions)
        {
            if let Some(last) = &self.last_pixels {
                motion.watch(*area, last, &pixels);
            }
            // A clock that grows wider pushes its neighbours along.
            let has_only_moved = !area.is_canvas && area.rect != present.rect;
            all_match &= has_only_moved || motion.explains(*area, shown, &pixels);
        }
        self.last_pixels = Some(pixels);
        all_match
    }
}
