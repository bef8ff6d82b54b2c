//! Measures the viewer's network from its acknowledgements, and says when it has room.
//!
//! Whatever waits in a network queue is out of date when it arrives and delays all behind it. So
//! an update is made only when the narrowest part of the network is about to fall idle.
//!
//! The viewer acknowledges an update once it has drawn it, which gives the round trip and the rate.
//! Until then the rate is presumed to be 1.6 Mbit/s, or local if the round trip is under
//! 10 ms. Nothing more is sent while a round trip plus 100 ms of bytes, or up to 32 updates, are
//! unacknowledged, or while an acknowledgement is overdue, which is the first sign of a fall in rate.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use super::format::Ack;

/// Bytes a second, until measured.
const MOBILE_RATE: f64 = 200e3;
/// Small updates cannot show how fast a local network is, so it is presumed to carry this many bytes
/// in each round trip, except for `CAUTION` updates after one that was held up.
const LOCAL_WINDOW: f64 = 15e3;
const CAUTION: u32 = 300;
const LOCAL_ROUND_TRIP: Duration = Duration::from_millis(10);
const MIN_RATE: f64 = 12e3;
/// The time of a smaller update says more about jitter than about the rate.
const MIN_SAMPLE: usize = 2000;
/// About the time that making an update takes.
const LEAD: Duration = Duration::from_millis(15);
const PROOF_LIFE: Duration = Duration::from_secs(2);
/// A delay that no busy viewer explains.
const CONGESTED: Duration = Duration::from_millis(200);
/// An acknowledgement is overdue when it is this much later than the rate explains.
const OVERDUE: Duration = Duration::from_millis(60);
/// So few bytes make no queue, and a key's echo must not wait for a packet that was lost before it.
const HARMLESS: usize = 4000;
const MAX_IN_FLIGHT: usize = 32;

struct Sent {
    sequence: u32,
    at: Instant,
    bytes: usize,
}

#[derive(Default)]
pub struct Pacer {
    sequence: u32,
    in_flight: VecDeque<Sent>,
    /// Of an empty network.
    round_trip: Option<Duration>,
    /// When the newest acknowledged update arrived, plus the way back.
    arrived: Option<Instant>,
    /// Fading sums of bytes delivered and of the seconds that the network spent on them.
    delivered: f64,
    busy: f64,
    /// The highest rate that a recent update proves, and when it was sent. On a fast network a busy
    /// viewer's delays outweigh the network's, and would drag the sums far down.
    proven: Option<(f64, Instant)>,
    caution: u32,
    /// The latest large update took far longer than the rate explains.
    stalled: bool,
}

impl Pacer {
    /// Bytes a second.
    pub fn rate(&self) -> f64 {
        let measured = if self.busy > 0.0 { self.delivered / self.busy } else { MOBILE_RATE };
        let proven = self.proven.map_or(0.0, |(rate, _)| rate);
        let local = self.round_trip.filter(|time| *time < LOCAL_ROUND_TRIP && self.caution == 0);
        let presumed = local.map_or(0.0, |time| LOCAL_WINDOW / time.as_secs_f64().max(1e-3));
        measured.max(proven).max(presumed).max(MIN_RATE)
    }

    pub fn has_heard(&self) -> bool {
        self.round_trip.is_some()
    }

    pub fn next_sequence(&self) -> u32 {
        self.sequence.wrapping_add(1)
    }

    pub fn sent(&mut self, bytes: usize, now: Instant) {
        self.sequence = self.next_sequence();
        self.in_flight.push_back(Sent { sequence: self.sequence, at: now, bytes });
    }

    /// Returns how long ago the update was sent, unless it is not in flight.
    pub fn acknowledge(&mut self, ack: Ack, now: Instant) -> Option<Duration> {
        let index = self.in_flight.iter().position(|sent| sent.sequence == ack.sequence)?;
        let at = self.in_flight[index].at;
        let bytes: usize = self.in_flight.drain(..=index).map(|sent| sent.bytes).sum();
        let took = now.saturating_duration_since(at).saturating_sub(ack.held);
        let link_was_empty = |round_trip| self.arrived.is_none_or(|last| last <= at + round_trip);
        let round_trip = match self.round_trip {
            // The route has become longer, which only a small update on an empty network can show.
            Some(known) if took > known && bytes < MIN_SAMPLE / 2 && link_was_empty(known) => {
                known + (took - known) / 8
            }
            Some(known) => known.min(took),
            None => took,
        };
        if bytes >= MIN_SAMPLE && took > round_trip {
            let began = self.arrived.map_or(at + round_trip, |last| last.max(at + round_trip));
            let busy = (at + took).saturating_duration_since(began).as_secs_f64();
            // One stall says little about the rate that follows it. A second in a row is a fall.
            let longest = 4.0 * bytes as f64 / self.rate() + 0.05;
            let has_fallen = std::mem::replace(&mut self.stalled, busy > longest) && self.stalled;
            let (kept, busy) = if has_fallen { (0.0, busy) } else { (0.8, busy.min(longest)) };
            self.delivered = self.delivered * kept + bytes as f64;
            self.busy = self.busy * kept + busy.max(1e-4);
            // Only half the round trip is allowed for, so that its jitter cannot inflate this.
            let least = bytes as f64 / (took - round_trip / 2).as_secs_f64();
            let congested = took > round_trip + CONGESTED;
            self.caution = if congested { CAUTION } else { self.caution.saturating_sub(1) };
            let holds = |&(rate, when): &(f64, Instant)| rate > least && at < when + PROOF_LIFE;
            self.proven = self.proven.filter(|_| !congested).filter(holds).or(Some((least, at)));
        }
        self.round_trip = Some(round_trip);
        self.arrived = Some(at + took);
        Some(now.saturating_duration_since(at))
    }

    /// When to make the next update, or `None` if that must wait for an acknowledgement.
    pub fn ready_at(&self, now: Instant) -> Option<Instant> {
        let rate = self.rate();
        let round_trip = self.round_trip.unwrap_or(Duration::from_millis(200));
        // The rate is only an estimate. This bounds the queue when it is wrong, or the network dies.
        let window = rate * (round_trip.as_secs_f64() + 0.1);
        let bytes: usize = self.in_flight.iter().map(|sent| sent.bytes).sum();
        let max_updates = MAX_IN_FLIGHT.min(3 + round_trip.as_millis() as usize / 16);
        if self.in_flight.len() >= max_updates || bytes as f64 > window {
            return None;
        }
        let is_overdue = |sent: &Sent| {
            now > sent.at + round_trip + Duration::from_secs_f64(sent.bytes as f64 / rate) + OVERDUE
        };
        if bytes > HARMLESS && self.in_flight.front().is_some_and(is_overdue) {
            return None;
        }
        let mut idle = self.arrived.and_then(|arrived| arrived.checked_sub(round_trip));
        for sent in &self.in_flight {
            let start = idle.map_or(sent.at, |idle| idle.max(sent.at));
            idle = Some(start + Duration::from_secs_f64(sent.bytes as f64 / rate));
        }
        Some(idle.and_then(|idle| idle.checked_sub(LEAD)).unwrap_or(now))
    }
}
