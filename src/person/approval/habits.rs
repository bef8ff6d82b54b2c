//! What a page does by itself while its approval waits. No I/O.
//!
//! One comparison watches for a few seconds, which is too short to see a slide come round again or
//! a slow clock tick. So every reading of the document is noted here.

use std::{
    collections::{HashMap, HashSet},
    hash::{DefaultHasher, Hash, Hasher},
    sync::Arc,
    time::Instant,
};

use super::{
    clocks::{Clock, PageText},
    reading::Reading,
};

/// A line or an image that has gone away this often takes turns with others.
const TURNS: u8 = 2;
/// Lines and images that are remembered. Any further ones always count.
const MOST: usize = 4096;

#[derive(Clone, Default)]
pub struct Habits {
    document: Option<i64>,
    last_read: Option<Instant>,
    /// The hashes of the lines and images in the latest reading.
    present: HashSet<u64>,
    departures: HashMap<u64, u8>,
    clocks: Vec<WatchedClock>,
}

#[derive(Clone)]
struct WatchedClock {
    latest: Clock,
    changed_at: Option<Instant>,
    keeps_time: bool,
}

impl Habits {
    /// A reading that `began` before the last one was done may be the older, so it is left out.
    pub fn note(&mut self, reading: &Reading, began: Instant) {
        if reading.document.is_none() || self.last_read.is_some_and(|last| began < last) {
            return;
        }
        if reading.document != self.document {
            *self = Self { document: reading.document, ..Self::default() };
        }
        self.last_read = Some(reading.at);
        self.note_departures(reading);
        self.note_clocks(&reading.text.clocks, reading.at);
    }

    fn note_departures(&mut self, reading: &Reading) {
        // A live price may also return to an earlier value, so a number never takes turns.
        let words = reading.in_view.lines().filter(|line| !line.contains(char::is_numeric));
        let present = words.map(hash_of).chain(reading.images.iter().copied()).collect();
        for gone in self.present.difference(&present) {
            if let Some(times) = self.departures.get_mut(gone) {
                *times = times.saturating_add(1);
            } else if self.departures.len() < MOST {
                self.departures.insert(*gone, 1);
            }
        }
        self.present = present;
    }

    fn note_clocks(&mut self, clocks: &[Clock], at: Instant) {
        if clocks.len() != self.clocks.len() {
            let watch = |&latest| WatchedClock { latest, changed_at: None, keeps_time: false };
            self.clocks = clocks.iter().map(watch).collect();
        }
        for (watched, &clock) in self.clocks.iter_mut().zip(clocks) {
            if clock == watched.latest {
                continue;
            }
            if let Some(before) = watched.changed_at {
                watched.keeps_time |= clock.has_kept_time(watched.latest, at - before);
            }
            (watched.latest, watched.changed_at) = (clock, Some(at));
        }
    }

    /// For each of a reading's `count` clocks, whether it is known to tick.
    pub fn ticking(&self, count: usize) -> Vec<bool> {
        if count != self.clocks.len() {
            return vec![false; count];
        }
        self.clocks.iter().map(|clock| clock.keeps_time).collect()
    }

    /// The reading without the lines and images that take turns.
    pub fn lasting_part(&self, reading: Arc<Reading>) -> Arc<Reading> {
        if self.departures.values().all(|times| *times < TURNS) {
            return reading;
        }
        let lasts = |hash: &u64| self.departures.get(hash).is_none_or(|times| *times < TURNS);
        let mut part = Arc::unwrap_or_clone(reading);
        let lines: Vec<_> = part.in_view.lines().filter(|line| lasts(&hash_of(line))).collect();
        part.text = PageText::of_page(&lines.join("\n"), &part.out_of_view);
        part.images.retain(lasts);
        part.areas.retain(|area| area.image.as_ref().is_none_or(lasts));
        part.into()
    }
}

/// Of a line, or of an image's address.
pub fn hash_of(text: &str) -> u64 {
    let mut hasher = DefaultHasher::new();
    text.trim().hash(&mut hasher);
    hasher.finish()
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::person::approval::reading::{Comparison, Verdict};

    /// Whether the last of these texts passes for the first. They are read five seconds apart.
    fn passes(texts: &[&str]) -> bool {
        let (mut habits, mut at, mut readings) = (Habits::default(), Instant::now(), Vec::new());
        for text in texts {
            at += Duration::from_secs(5);
            let (in_view, text) = (text.to_string(), PageText::of_page(text, &[]));
            let reading =
                Reading { at, document: Some(1), in_view, text, ..Reading::of_address("") };
            habits.note(&reading, at);
            readings.push(reading);
        }
        let mut comparison = Comparison::new(readings.remove(0).into(), None, habits);
        comparison.add(readings.pop().unwrap(), None) == Verdict::Same
    }

    #[test]
    fn only_words_that_keep_coming_back_take_turns() {
        let (a, b) = ("Pay Ada\nSale", "Pay Ada\nFree returns");
        assert!(passes(&[a, b, a, b, a, b]));
        assert!(!passes(&[a, b, a, b]));
        assert!(!passes(&[a, b, a, b, a, "Pay Eve\nSale"]));
        assert!(!passes(&[a, b, a, b, a, "Pay Ada\nEvery month"]));
        assert!(!passes(&["Ada", "Bob", "Cy", "Di", "Ed", "Eve"]));
        assert!(!passes(&["90", "900", "90", "900", "90", "900"]));
    }

    #[test]
    fn a_slow_clock_is_known_by_keeping_time() {
        assert!(passes(&["Held for 9:55", "Held for 9:50", "Held for 9:45"]));
        assert!(!passes(&["Leaves at 9:55", "Leaves at 9:55", "Leaves at 9:50"]));
        assert!(!passes(&["Leaves at 9:00", "Leaves at 9:15", "Leaves at 9:30"]));
    }
}
