//! How far away a peer is, which decides whether compressing for it pays. A loopback address can be
//! a tunnel, so only a round trip tells.

use std::{
    sync::{
        Arc, LazyLock,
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

/// Reads that follow each other this closely, and come to this many bytes, show a network's rate.
const BURST_GAP: Duration = Duration::from_millis(20);
const BURST_BYTES: usize = 32 << 10;

/// The shortest round trip so far, and the latest rate.
#[derive(Debug)]
pub struct Distance {
    least_micros: AtomicU64,
    samples: AtomicU64,
    bytes_a_second: AtomicU64,
}

impl Default for Distance {
    fn default() -> Self {
        Self {
            least_micros: AtomicU64::new(u64::MAX),
            samples: AtomicU64::new(0),
            bytes_a_second: AtomicU64::new(0),
        }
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

    /// Bytes a second from a peer that is far, once it has sent something large.
    pub fn rate(&self) -> Option<f64> {
        let rate = self.bytes_a_second.load(Ordering::Relaxed);
        (rate > 0 && self.is_far() == Some(true)).then_some(rate as f64)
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

/// Times the reads of one socket.
pub struct RateMeter {
    pub distance: Arc<Distance>,
    began: Instant,
    latest: Instant,
    /// Since the burst's first read, whose bytes took an unknown time.
    bytes: usize,
}

impl RateMeter {
    pub fn new(distance: Arc<Distance>) -> Self {
        Self { distance, began: *EPOCH, latest: *EPOCH, bytes: 0 }
    }

    pub fn read(&mut self, bytes: usize, now: Instant) {
        if std::mem::replace(&mut self.latest, now) + BURST_GAP < now {
            (self.began, self.bytes) = (now, 0);
            return;
        }
        self.bytes += bytes;
        if self.bytes >= BURST_BYTES {
            let rate = self.bytes as f64 / (now - self.began).as_secs_f64().max(1e-4);
            // A burst can have idle moments, and one that was read late seems too quick.
            let known = self.distance.bytes_a_second.load(Ordering::Relaxed) as f64;
            let rate = if known > 0.0 { (known * 3.0 + rate.min(2.0 * known)) / 4.0 } else { rate };
            self.distance.bytes_a_second.store(rate as u64, Ordering::Relaxed);
            (self.began, self.bytes) = (now, 0);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_rate_is_that_of_a_burst_whatever_the_silence_before() {
        let mut meter = RateMeter::new(Arc::default());
        for _ in 0..3 {
            meter.distance.note(Duration::from_millis(40));
        }
        for millisecond in (1000..1050).chain(5000..5050) {
            meter.read(2500, *EPOCH + Duration::from_millis(millisecond));
        }
        assert_eq!(meter.distance.rate().map(|rate| (rate / 1e4).round()), Some(250.0));
    }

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
