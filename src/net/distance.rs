//! How far away a peer is, which decides whether compressing for it pays. A loopback address can be
//! a tunnel, so only a round trip tells.

use std::{
    sync::{
        LazyLock,
        atomic::{AtomicU64, Ordering},
    },
    time::{Duration, Instant},
};

use bytes::Bytes;

/// A network with a shorter round trip carries text faster than it can be compressed.
const FAR: Duration = Duration::from_millis(5);
/// A peer that is near can be busy, so one slow answer proves nothing.
const LEAST_SAMPLES: u64 = 3;

static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);

/// The shortest round trip so far.
#[derive(Debug)]
pub struct Distance {
    least_micros: AtomicU64,
    samples: AtomicU64,
}

impl Default for Distance {
    fn default() -> Self {
        Self { least_micros: AtomicU64::new(u64::MAX), samples: AtomicU64::new(0) }
    }
}

impl Distance {
    pub fn note(&self, round_trip: Duration) {
        self.least_micros.fetch_min(round_trip.as_micros() as u64, Ordering::Relaxed);
        self.samples.fetch_add(1, Ordering::Relaxed);
    }

    /// `None` until it is known.
    pub fn is_far(&self) -> Option<bool> {
        if Duration::from_micros(self.least_micros.load(Ordering::Relaxed)) < FAR {
            return Some(false);
        }
        (self.samples.load(Ordering::Relaxed) >= LEAST_SAMPLES).then_some(true)
    }

    /// What a ping carries, so that its pong can be timed.
    pub fn ping() -> Bytes {
        Bytes::copy_from_slice(&(EPOCH.elapsed().as_micros() as u64).to_be_bytes())
    }

    /// Returns whether it answers such a ping.
    pub fn note_pong(&self, pong: &[u8]) -> bool {
        let Ok(sent) = pong.try_into() else { return false };
        self.note(EPOCH.elapsed().saturating_sub(Duration::from_micros(u64::from_be_bytes(sent))));
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn three_slow_answers_make_a_peer_far_until_one_is_quick() {
        let distance = Distance::default();
        for _ in 0..3 {
            assert_eq!(distance.is_far(), None);
            distance.note(Duration::from_millis(40));
        }
        assert_eq!(distance.is_far(), Some(true));
        distance.note(Duration::from_millis(1));
        distance.note(Duration::from_millis(40));
        assert_eq!(distance.is_far(), Some(false));
    }
}
