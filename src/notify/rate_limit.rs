//! The queue in front of one channel: it keeps to the service's rate and to its requests to wait.

use std::{sync::Mutex, time::Duration};

use backon::{BackoffBuilder, ExponentialBuilder};
use tokio::{
    sync::{Semaphore, SemaphorePermit},
    time::{Instant, sleep_until},
};

use super::channel::{ChannelFault, Pace, Retry};
use crate::lock;

const IN_FLIGHT: usize = 16;
/// End messages that may wait for one channel. Announcements are bounded by what is pending.
const WAITING_ENDS: usize = 1024;
/// A service that asks for a longer wait is tried again after this long.
const LONGEST_HOLD: Duration = Duration::from_secs(600);

pub struct RateLimiter {
    pace: Pace,
    /// When the next message would be due if there were no bursts.
    due: Mutex<Instant>,
    line: tokio::sync::Mutex<()>,
    side_line: tokio::sync::Mutex<()>,
    in_flight: Semaphore,
    pub room_for_ends: Semaphore,
}

impl RateLimiter {
    pub fn new(pace: Pace) -> Self {
        Self {
            pace,
            due: Mutex::new(Instant::now()),
            line: Default::default(),
            side_line: Default::default(),
            in_flight: Semaphore::new(IN_FLIGHT),
            room_for_ends: Semaphore::new(WAITING_ENDS),
        }
    }

    /// Waits until a message may go. Hold the result until it has. Safe to cancel.
    pub async fn turn(&self) -> Option<SemaphorePermit<'_>> {
        let _first = self.line.lock().await;
        let permit = self.in_flight.acquire().await.ok();
        loop {
            let wait = {
                let (mut due, now) = (lock(&self.due), Instant::now());
                let wait = due.duration_since(now + self.pace.slack());
                if wait.is_zero() {
                    *due = now.max(*due) + self.pace.gap;
                    return permit;
                }
                now + wait
            };
            sleep_until(wait).await;
        }
    }

    /// For what nobody is waiting on: only one such message at a time stands in line.
    pub async fn spare_turn(&self) -> Option<SemaphorePermit<'_>> {
        let _first = self.side_line.lock().await;
        self.turn().await
    }

    /// Holds back every message if the fault asks for that.
    pub fn heed(&self, fault: &ChannelFault) {
        if let Retry::After(_) = fault.retry {
            let mut due = lock(&self.due);
            *due = (Instant::now() + asked_wait(fault) + self.pace.slack()).max(*due);
        }
    }
}

pub fn asked_wait(fault: &ChannelFault) -> Duration {
    match fault.retry {
        Retry::After(wait) => wait.min(LONGEST_HOLD),
        Retry::Never | Retry::Soon => Duration::ZERO,
    }
}

/// The pauses between attempts, without end.
pub fn backoff() -> impl Iterator<Item = Duration> {
    let doubling = ExponentialBuilder::new().with_jitter().without_max_times();
    doubling
        .with_min_delay(Duration::from_millis(250))
        .with_max_delay(Duration::from_secs(15))
        .build()
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[tokio::test]
    async fn only_a_burst_goes_at_once_and_none_of_it_after_a_request_to_wait() {
        let goes = |limiter: &RateLimiter| limiter.turn().now_or_never().is_some();
        let limiter = RateLimiter::new(Pace::every(600, 3));
        assert_eq!([(); 4].map(|()| goes(&limiter)), [true, true, true, false]);

        let limiter = RateLimiter::new(Pace::every(600, 3));
        limiter.heed(&ChannelFault { cause: String::new(), retry: Retry::After(Duration::MAX) });
        assert!(!goes(&limiter));
    }

    #[tokio::test]
    async fn a_fault_that_asks_for_no_wait_holds_nothing_back() {
        let limiter = RateLimiter::new(Pace::every(600, 3));
        limiter.heed(&ChannelFault::passing(""));
        assert_eq!([(); 3].map(|()| limiter.turn().now_or_never().is_some()), [true; 3]);
    }
}
