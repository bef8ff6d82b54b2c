//! Keeps one tab's screencast running, and makes sure that its last frame arrives.
//!
//! Every start yields one frame, even of a still page, so restarting is the cure for any doubt.
//! Commands go out unawaited: an open dialog can stall them, and a failure shows as no frame.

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
        (self.run, self.doubt) = (0, false);
    }

    pub fn acknowledge(&mut self, frame_session: i64, now: Instant) {
        self.send("Page.screencastFrameAck", json!({"sessionId": frame_session}));
        self.run = if now < self.last_frame + BURST_GAP { self.run.saturating_add(1) } else { 1 };
        self.doubt |= self.run >= BURST;
        self.last_frame = now;
        self.patience = FIRST_FRAME;
        self.restart_at = self.doubt.then_some(now + AFTER_BURST);
    }

    /// Restarts if that is due, and returns when to poll again.
    pub fn poll(&mut self, now: Instant) -> Option<Instant> {
        if self.restart_at? <= now {
            self.restart(now);
        }
        self.restart_at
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
