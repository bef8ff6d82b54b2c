//! Keeps one tab's screencast running, and makes sure that its last frame arrives.
//!
//! Every start yields one frame, even of a still page, so restarting is the cure for any doubt.
//! Commands go out unawaited: an open dialog can stall them.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use chromiumoxide_cdp::cdp::browser_protocol::page;
use chromiumoxide_types::{Command, Method, MethodId};
use futures_util::FutureExt;
use serde::Serialize;
use tokio::{runtime::Handle, task::JoinHandle};

use super::quality::Quality;
use super::schedule::{BURST, Schedule};
use crate::cdp::SessionId;
use crate::relay::Session;
use crate::stream::{MAX_SIDE, Pace};

/// How often the answer to a start is looked for.
const LISTEN: Duration = Duration::from_millis(10);

/// With parameters that are newer than the crate.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct StartScreencast {
    #[serde(flatten)]
    options: page::StartScreencastParams,
    send_last_frame: bool,
    max_frames_in_flight: u32,
}

impl Method for StartScreencast {
    fn identifier(&self) -> MethodId {
        self.options.identifier()
    }
}

impl Command for StartScreencast {
    type Response = page::StartScreencastReturns;
}

pub struct Recorder {
    session: Session,
    /// Awaits the browser's answers, as the picture's thread cannot.
    runtime: Handle,
    /// Whether the browser accepted the latest start.
    answer: Option<JoinHandle<bool>>,
    schedule: Schedule,
    /// The frames not yet acknowledged, by the number of the start that they came from.
    owed: VecDeque<i64>,
    last_ack: Instant,
    /// No frame is acknowledged before this, which stops the browser after a few.
    pub rests_until: Instant,
    quality: Quality,
    /// That of the latest start.
    capturing_at: u8,
}

impl Recorder {
    pub fn start(session: Session, now: Instant) -> Self {
        let quality = Quality::new(session.carrier().far_browser().is_some());
        let mut recorder = Self {
            session,
            runtime: Handle::current(),
            answer: None,
            schedule: Schedule::default(),
            owed: VecDeque::new(),
            last_ack: now,
            rests_until: now,
            capturing_at: quality.get(false),
            quality,
        };
        recorder.restart(now);
        recorder
    }

    pub fn is_of(&self, session: &SessionId) -> bool {
        self.session.id() == session
    }

    pub fn restart(&mut self, now: Instant) {
        self.session.send_and_forget(page::StopScreencastParams {});
        let options = page::StartScreencastParams::builder()
            .format(page::StartScreencastFormat::Jpeg)
            .quality(self.capturing_at);
        let options = options.max_width(MAX_SIDE as i64).max_height(MAX_SIDE as i64).build();
        // From a far browser, a key's echo would wait behind every frame that is on its way.
        let is_far = self.session.carrier().far_browser().is_some();
        let max_frames_in_flight = if is_far { 1 } else { BURST };
        let answer = self.session.send(StartScreencast {
            options,
            send_last_frame: true,
            max_frames_in_flight,
        });
        self.answer = Some(self.runtime.spawn(answer.map(|answer| answer.is_ok())));
        self.schedule.started(now);
        self.owed.clear();
    }

    /// Notes a frame, which [`Self::poll`] acknowledges, and returns whether to show it.
    pub fn captured(&mut self, start: i64, drawn: Option<f64>, bytes: usize, now: Instant) -> bool {
        match self.session.carrier().far_browser() {
            Some(distance) => self.quality.captured(bytes, distance.rate()),
            None => self.quality = Quality::new(false),
        }
        self.owed.push_back(start);
        if self.owed.len() > BURST as usize {
            self.acknowledge(now);
        }
        self.schedule.captured(drawn, now)
    }

    /// Lets the browser capture again at once, so that an animation cannot delay an input's effect.
    pub fn hurry(&mut self, now: Instant) {
        while !self.owed.is_empty() && self.rests_until <= now {
            self.acknowledge(now);
        }
    }

    /// Does what is due, and returns when to poll again. Acknowledgements go out a gap apart, which
    /// is what limits the browser's frame rate.
    pub fn poll(&mut self, Pace { gap, is_light }: Pace, now: Instant) -> Option<Instant> {
        while !self.owed.is_empty() && self.ack_at(gap) <= now {
            self.acknowledge(now);
        }
        if let Some(accepted) = self.answer.as_mut().and_then(FutureExt::now_or_never) {
            self.answer = None;
            self.schedule.answered(accepted.unwrap_or(false), now);
        }
        let quality = self.quality.get(is_light);
        let has_changed = std::mem::replace(&mut self.capturing_at, quality) != quality;
        if has_changed || self.schedule.restart_at().is_some_and(|at| at <= now) {
            self.restart(now);
        }
        let ack_at = self.owed.front().map(|_| self.ack_at(gap));
        let listen_at = self.answer.as_ref().map(|_| now + LISTEN);
        [ack_at, listen_at, self.schedule.restart_at()].into_iter().flatten().min()
    }

    fn ack_at(&self, gap: Duration) -> Instant {
        self.rests_until.max(self.last_ack + gap)
    }

    fn acknowledge(&mut self, now: Instant) {
        self.last_ack = now;
        if let Some(start) = self.owed.pop_front() {
            self.session.send_and_forget(page::ScreencastFrameAckParams::new(start));
        }
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        self.session.send_and_forget(page::StopScreencastParams {});
    }
}
