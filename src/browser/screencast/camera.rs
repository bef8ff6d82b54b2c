//! Keeps one tab's screencast running, and makes sure that its last frame arrives.
//!
//! Every start yields one frame, even of a still page, so restarting is the cure for any doubt.
//! Commands go out unawaited: an open dialog can stall them, and a failure shows as no frame.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::cdp::SessionId;
use crate::link::Session;
use crate::stream::MAX_SIDE;

/// High enough that encoding the picture again loses little, and that scrolled text matches.
const QUALITY: u8 = 90;
/// A start fails while the tab is between documents. The wait doubles up to its maximum.
const FIRST_FRAME: Duration = Duration::from_millis(500);
const MAX_FIRST_FRAME: Duration = Duration::from_secs(8);
/// Chromium drops what it draws while this many frames are unacknowledged, and versions without
/// `sendLastFrame` never make up for it. So the end of a burst is checked with a restart.
const BURST: u32 = 3;
const BURST_GAP: Duration = Duration::from_millis(100);
const AFTER_BURST: Duration = Duration::from_millis(400);

pub struct Camera {
    session: Session,
    restart_at: Option<Instant>,
    patience: Duration,
    last_frame: Instant,
    /// Frames in a row that came within `BURST_GAP` of each other.
    run: u32,
    /// Whether there has been a burst since the last start.
    doubt: bool,
    /// The frames not yet acknowledged, by the number of the start that they came from.
    owed: VecDeque<i64>,
    last_ack: Instant,
}

impl Camera {
    pub fn start(session: Session, now: Instant) -> Self {
        let mut camera = Self {
            session,
            restart_at: None,
            patience: FIRST_FRAME,
            last_frame: now,
            run: 0,
            doubt: false,
            owed: VecDeque::new(),
            last_ack: now,
        };
        // A background tab draws nothing.
        camera.send("Page.bringToFront", json!({}));
        camera.restart(now);
        camera
    }

    pub fn films(&self, session: &SessionId) -> bool {
        self.session.id() == session.as_ref()
    }

    pub fn restart(&mut self, now: Instant) {
        self.send("Page.stopScreencast", json!({}));
        let options = json!({
            "format": "jpeg",
            "quality": QUALITY,
            "maxWidth": MAX_SIDE,
            "maxHeight": MAX_SIDE,
            "sendLastFrame": true,
        });
        self.send("Page.startScreencast", options);
        self.restart_at = Some(now + self.patience);
        self.patience = (self.patience * 2).min(MAX_FIRST_FRAME);
        self.owed.clear();
        (self.run, self.doubt) = (0, false);
    }

    /// Notes a frame, which [`Self::poll`] acknowledges.
    pub fn captured(&mut self, start: i64, now: Instant) {
        self.owed.push_back(start);
        if self.owed.len() > BURST as usize {
            self.acknowledge(now);
        }
        self.run = if now < self.last_frame + BURST_GAP { self.run.saturating_add(1) } else { 1 };
        self.doubt |= self.run >= BURST;
        self.last_frame = now;
        self.patience = FIRST_FRAME;
        self.restart_at = self.doubt.then_some(now + AFTER_BURST);
    }

    /// Lets the browser capture again at once, so that an animation cannot delay an input's effect.
    pub fn hurry(&mut self, now: Instant) {
        while !self.owed.is_empty() {
            self.acknowledge(now);
        }
    }

    /// Does what is due, and returns when to poll again. Acknowledgements go out `gap` apart, which
    /// is what limits the browser's frame rate.
    pub fn poll(&mut self, gap: Duration, now: Instant) -> Option<Instant> {
        while !self.owed.is_empty() && self.last_ack + gap <= now {
            self.acknowledge(now);
        }
        if self.restart_at.is_some_and(|at| at <= now) {
            self.restart(now);
        }
        self.owed.front().map(|_| self.last_ack + gap).into_iter().chain(self.restart_at).min()
    }

    fn acknowledge(&mut self, now: Instant) {
        self.last_ack = now;
        if let Some(start) = self.owed.pop_front() {
            self.send("Page.screencastFrameAck", json!({"sessionId": start}));
        }
    }

    fn send(&self, method: &str, params: Value) {
        drop(self.session.call::<Value>(method, params));
    }
}

impl Drop for Camera {
    fn drop(&mut self) {
        self.send("Page.stopScreencast", json!({}));
    }
}
