//! Turns the browser's frames into the smallest updates that keep one viewer current. No I/O.
//!
//! Frames are never queued: the newest replaces any that the network had no room for. Changes go
//! first, coarsely if they are large, and the picture is sharpened as it rests. Once frames stop
//! and acknowledgements arrive, the viewer's picture converges on the last frame, in the
//! part that the viewer shows.

mod change;
mod decoration;
mod encode;
mod format;
mod frame;
mod mirror;
mod motion;
mod pacer;
mod regions;
#[cfg(test)]
mod tests;

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bytes::Bytes;

use format::Steps;
pub use format::{Ack, parse_sight};
pub use frame::Rect;
use mirror::Mirror;
use pacer::Pacer;

/// The browser shrinks a larger viewport to fit this many pixels each way.
pub const MAX_SIDE: usize = 2560;
/// How long sharpening leaves the network free for the frame that an input should cause.
const ECHO: Duration = Duration::from_millis(60);
/// How long an animation may keep the rest of the picture from being sharpened.
const STARVED: Duration = Duration::from_millis(250);
/// This many whole frames in a row, each this soon after the last, are a rush. Then frames are
/// captured lighter and passed on undecoded, but for one in `CHECK_EVERY`, which may end it.
const RUSH: u32 = 3;
const RUSH_GAP: Duration = Duration::from_millis(150);
const CHECK_EVERY: u32 = 12;

/// Shared by all streams, so that a tap from before a reconnect matches no later view.
static NEXT_VIEW: AtomicU32 = AtomicU32::new(1);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the browser's frame is not base64")]
    Base64,
    #[error("the browser's frame is not a readable JPEG: {0}")]
    Jpeg(#[from] zune_jpeg::errors::DecodeErrors),
    #[error("the browser's frame is not a 4:2:0 colour JPEG")]
    Layout,
    #[error("the WebP encoder failed")]
    Encode,
}

/// A frame as the browser sent it.
#[derive(Clone)]
pub struct Capture {
    /// A JPEG in base64.
    pub data: Bytes,
    /// Of the visible part of the page.
    pub css_width: f64,
    /// Differs for each tab and document.
    pub document: u64,
}

/// The size of the viewer's canvas, and its relation to the page.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Geometry {
    pub width: u32,
    pub height: u32,
    /// CSS pixels, as input commands take them, per canvas pixel.
    pub scale: f64,
}

/// A run of pictures in which a point keeps its meaning.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct View {
    pub id: u32,
    pub document: u64,
    pub geometry: Geometry,
}

/// What is worth capturing.
#[derive(Clone, Copy)]
pub struct Pace {
    /// The least time between frames.
    pub gap: Duration,
    /// Frames go to the viewer as they are, too quickly for their quality to be seen.
    pub is_light: bool,
}

pub enum NextUpdate {
    Send(Bytes),
    /// Poll again at this time, and after any other call.
    Wait(Option<Instant>),
}

#[derive(Default)]
pub struct Stream {
    mirror: Mirror,
    pacer: Pacer,
    probed: bool,
    newest: Option<Capture>,
    /// Whether `newest` has yet to be shown.
    behind: bool,
    view: View,
    echo_until: Option<Instant>,
    /// Since when changes have gone ahead of tiles that are ready to be sharpened.
    passed_over: Option<Instant>,
    /// Whole frames in a row, and when that run is over.
    run: Option<(u32, Instant)>,
}

impl Stream {
    pub fn frame(&mut self, capture: Capture) {
        self.newest = Some(capture);
        self.behind = true;
    }

    pub fn input(&mut self, now: Instant) {
        self.echo_until = Some(now + ECHO);
        self.mirror.decoration.input(now);
    }

    /// The input was a drag or a scroll.
    pub fn drag(&mut self, now: Instant) {
        self.mirror.decoration.drag(now);
    }

    /// Where the next input will show: the focused field, or round the pointer.
    pub fn attend(&mut self, place: Rect) {
        self.mirror.decoration.attend(place);
    }

    /// The viewer shows only this part of its canvas.
    pub fn show(&mut self, sight: Rect) {
        self.mirror.sight = Some(sight);
    }

    /// Measures afresh. The probe names the view so far, and a viewer that lacks it says so.
    pub fn change_network(&mut self) {
        (self.pacer, self.probed) = (Pacer::default(), false);
    }

    /// Returns the time from sending the update to this acknowledgement.
    pub fn acknowledge(&mut self, ack: Ack, now: Instant) -> Option<Duration> {
        if ack.lost {
            self.mirror.forget();
            self.behind = true;
        }
        self.pacer.acknowledge(ack, now)
    }

    /// A slow network gets 30 frames a second, which halves both the browser's work and the phone's
    /// data for an animation, and 10 while only decoration moves.
    pub fn pace(&self, now: Instant) -> Pace {
        let gap = match self.pacer.rate() {
            mirror::FAST.. => 0,
            _ if self.mirror.only_decoration_moves(now) => 100,
            _ => 33,
        };
        Pace { gap: Duration::from_millis(gap), is_light: self.whole_frames(now) >= RUSH }
    }

    fn whole_frames(&self, now: Instant) -> u32 {
        self.run.filter(|(_, over)| now < *over).map_or(0, |(frames, _)| frames)
    }

    /// The view of the latest update.
    pub fn view(&self) -> Option<View> {
        (self.view.id != 0).then_some(self.view)
    }

    /// Makes the next update if one is due. This runs the codecs, so `clock` is read again after.
    /// An error costs one frame, and the next is sent whole.
    pub fn poll(&mut self, clock: impl Fn() -> Instant) -> Result<NextUpdate, Error> {
        if !std::mem::replace(&mut self.probed, true) {
            return Ok(self.send(Steps::default(), clock()));
        }
        // The viewer may still be fetching the script that draws, and more would go ahead of that.
        if self.view.id != 0 && !self.pacer.has_heard() {
            return Ok(NextUpdate::Wait(None));
        }
        loop {
            let now = clock();
            let Some(ready) = self.pacer.ready_at(now) else { return Ok(NextUpdate::Wait(None)) };
            if ready > now {
                return Ok(NextUpdate::Wait(Some(ready)));
            }
            let rested = self.mirror.sharpen_at(self.pacer.rate());
            self.passed_over =
                rested.filter(|at| *at <= now).map(|_| self.passed_over.unwrap_or(now));
            let starved = self.passed_over.is_some_and(|since| since + STARVED <= now);
            let due = rested.map(|at| self.echo_until.map_or(at, |echo| echo.max(at)));
            let view = self.view;
            let steps = if self.behind && !starved {
                self.follow(now)
            } else if starved || due.is_some_and(|due| due <= now) {
                self.passed_over = None;
                self.mirror.sharpen(self.pacer.rate(), now)
            } else {
                let rush_over = self.run.map(|(_, over)| over).filter(|over| now < *over);
                return Ok(NextUpdate::Wait(due.into_iter().chain(rush_over).min()));
            };
            let steps = steps.inspect_err(|_| self.mirror.forget())?;
            if !steps.is_empty() || self.view != view {
                return Ok(self.send(steps, clock()));
            }
        }
    }

    fn follow(&mut self, now: Instant) -> Result<Steps, Error> {
        self.behind = false;
        let Some(capture) = &self.newest else { return Ok(Steps::default()) };
        let jpeg = STANDARD.decode(&capture.data).map_err(|_| Error::Base64)?;
        let (frames, rate) = (self.whole_frames(now) + 1, self.pacer.rate());
        let Geometry { width, scale, .. } = self.view.geometry;
        let is_same_view =
            capture.document == self.view.document && capture.css_width / width as f64 == scale;
        self.run = Some((frames, now + RUSH_GAP));
        if frames > RUSH
            && frames % CHECK_EVERY > 0
            && is_same_view
            && self.mirror.can_pass(&jpeg, rate)
        {
            return Ok(self.mirror.pass(jpeg));
        }
        let (width, height) = self.mirror.load(jpeg)?;
        let scale = capture.css_width / width as f64;
        let geometry = Geometry { width: width as u32, height: height as u32, scale };
        if self.view.id == 0
            || (capture.document, geometry) != (self.view.document, self.view.geometry)
        {
            let id = NEXT_VIEW.fetch_add(1, Ordering::Relaxed);
            self.mirror.decoration.forget();
            self.view = View { id, document: capture.document, geometry };
        }
        let steps = self.mirror.follow(rate, now);
        self.run.take_if(|_| !self.mirror.sent_whole());
        // What is sharpened during a scroll is gone a moment later.
        self.passed_over.take_if(|_| self.mirror.has_scrolled);
        steps
    }

    fn send(&mut self, steps: Steps, now: Instant) -> NextUpdate {
        let update =
            steps.into_update(self.pacer.next_sequence(), self.view.id, self.view.geometry);
        self.pacer.sent(update.len(), now);
        NextUpdate::Send(update)
    }
}
