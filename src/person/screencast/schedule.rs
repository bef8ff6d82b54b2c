//! Says when a screencast must be started again, and which frames are too old to show. No I/O.
//!
//! Chromium encodes frames on a thread pool. So a frame can arrive after a newer one, or after the
//! screencast that it came from has stopped, and is no proof that the latest start worked.

use std::time::{Duration, Instant};

/// How long a start gets to yield a frame.
const FIRST_FRAME: Duration = Duration::from_millis(500);
/// A start is refused while the tab is between documents, which is most often so just as it
/// reports the new one.
const AFTER_REFUSAL: Duration = Duration::from_millis(20);
/// Both waits double up to this.
const LONGEST_WAIT: Duration = Duration::from_secs(8);
/// Chromium drops what it draws while this many frames are unacknowledged, and versions without
/// `sendLastFrame` never make up for it. So the end of a burst is checked with a restart.
pub const BURST: u32 = 3;
const BURST_GAP: Duration = Duration::from_millis(100);
const AFTER_BURST: Duration = Duration::from_millis(400);

#[derive(Default)]
pub struct Schedule {
    /// Starts in a row that gave no frame, and that were refused.
    fruitless: u32,
    refusals: u32,
    run: Run,
}

/// What has happened since the latest start.
#[derive(Default)]
struct Run {
    check_at: Option<Instant>,
    retry_at: Option<Instant>,
    last_frame: Option<Instant>,
    /// Frames in a row that came within `BURST_GAP` of each other.
    in_a_row: u32,
    had_burst: bool,
    /// When the newest frame was drawn, by the browser's clock.
    newest: Option<f64>,
}

impl Schedule {
    pub fn started(&mut self, now: Instant) {
        let check_at = Some(now + doubled(FIRST_FRAME, self.fruitless));
        self.fruitless = self.fruitless.saturating_add(1);
        self.run = Run { check_at, ..Run::default() };
    }

    /// Takes the browser's answer to the latest start.
    pub fn answered(&mut self, accepted: bool, now: Instant) {
        if accepted {
            self.refusals = 0;
        } else {
            self.run.retry_at = Some(now + doubled(AFTER_REFUSAL, self.refusals));
            (self.fruitless, self.refusals) = (0, self.refusals.saturating_add(1));
        }
    }

    /// Returns whether to show the frame.
    pub fn captured(&mut self, drawn: Option<f64>, now: Instant) -> bool {
        let run = &mut self.run;
        if drawn.zip(run.newest).is_some_and(|(drawn, newest)| drawn < newest) {
            // Or the browser's clock was set back, and only a restart will let a frame through.
            run.check_at.get_or_insert(now + AFTER_BURST);
            return false;
        }
        run.newest = drawn;
        let follows = run.last_frame.replace(now).is_some_and(|last| now < last + BURST_GAP);
        run.in_a_row = if follows { run.in_a_row.saturating_add(1) } else { 1 };
        run.had_burst |= run.in_a_row >= BURST;
        run.check_at = run.had_burst.then_some(now + AFTER_BURST);
        self.fruitless = 0;
        true
    }

    pub fn restart_at(&self) -> Option<Instant> {
        self.run.retry_at.or(self.run.check_at)
    }
}

fn doubled(wait: Duration, times: u32) -> Duration {
    wait.saturating_mul(2u32.saturating_pow(times)).min(LONGEST_WAIT)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn started() -> (Schedule, Instant) {
        let (mut schedule, now) = (Schedule::default(), Instant::now());
        schedule.started(now);
        (schedule, now)
    }

    #[test]
    fn a_late_frame_does_not_hide_a_refused_start() {
        for frame_first in [true, false] {
            let (mut schedule, now) = started();
            for is_frame in [frame_first, !frame_first] {
                if is_frame {
                    assert!(schedule.captured(Some(1.0), now));
                } else {
                    schedule.answered(false, now);
                }
            }
            assert_eq!(schedule.restart_at(), Some(now + AFTER_REFUSAL));
        }
    }

    #[test]
    fn a_tab_that_refuses_or_draws_nothing_is_asked_ever_less_often() {
        for accepted in [true, false] {
            let (mut schedule, now) = started();
            for _ in 0..100 {
                schedule.started(now);
                schedule.answered(accepted, now);
            }
            assert_eq!(schedule.restart_at(), Some(now + LONGEST_WAIT));
        }
    }

    #[test]
    fn an_overtaken_frame_is_dropped_and_a_clock_set_back_costs_one_restart() {
        let (mut schedule, now) = started();
        assert!(schedule.captured(Some(9.0), now));
        assert!(!schedule.captured(Some(1.0), now));
        assert!(!schedule.captured(Some(2.0), now + BURST_GAP));
        assert_eq!(schedule.restart_at(), Some(now + AFTER_BURST));
        schedule.started(now);
        assert!(schedule.captured(Some(3.0), now));
    }

    #[test]
    fn only_the_end_of_a_burst_is_checked() {
        let (mut schedule, now) = started();
        schedule.answered(true, now);
        for _ in 1..BURST {
            schedule.captured(None, now);
        }
        assert_eq!(schedule.restart_at(), None);
        schedule.captured(None, now);
        assert_eq!(schedule.restart_at(), Some(now + AFTER_BURST));
    }
}
