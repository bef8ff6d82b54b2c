//! Records on their way to the history: numbered, and kept until a reader confirms that they are
//! stored. Adding one never waits. Past its size it drops some, and each reader is told how many.

use std::{collections::VecDeque, sync::Mutex, time::Duration};

use serde::{Deserialize, Serialize};
use tokio::{sync::watch, time::timeout};

use super::{Gap, new_id, now_ms};
use crate::lock;

/// A confirmed record stays this long, for a second hub replica that is a little behind.
const LINGER_MS: u64 = 10_000;

pub struct Journal<T> {
    id: String,
    most_bytes: usize,
    state: Mutex<JournalState<T>>,
    /// The number of the latest record. The first is 1.
    last: watch::Sender<u64>,
    confirmed: watch::Sender<u64>,
}

struct JournalState<T> {
    kept: VecDeque<Kept<T>>,
    bytes: usize,
    last_drop_at: u64,
    has_had_a_reader: bool,
}

struct Kept<T> {
    number: u64,
    added_at: u64,
    bytes: usize,
    item: T,
}

/// Which records give way when there is no room.
#[derive(Clone, Copy, PartialEq)]
pub enum Priority {
    /// An agent can cause any number of these, so they never take more than half of the room.
    Low,
    High,
}

/// A place in one journal. A sidecar that restarts has a new one.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Position {
    pub journal: String,
    pub number: u64,
}

/// The records after a reader's position, up to `end`.
#[derive(Serialize, Deserialize)]
pub struct Batch<T> {
    pub items: Vec<T>,
    /// Those among them that are no longer there.
    pub gap: Option<Gap>,
    pub end: Position,
}

impl<T: Clone> Journal<T> {
    pub fn new(most_bytes: usize) -> Self {
        let state = Mutex::new(JournalState {
            kept: VecDeque::new(),
            bytes: 0,
            last_drop_at: 0,
            has_had_a_reader: false,
        });
        let (last, confirmed) = Default::default();
        Self { id: new_id(), most_bytes, state, last, confirmed }
    }

    pub fn add(&self, item: T, bytes: usize, priority: Priority) {
        let (mut state, now) = (lock(&self.state), now_ms());
        let (number, half) = (self.last() + 1, self.most_bytes / 2);
        let confirmed = *self.confirmed.borrow();
        while let Some(oldest) = state.kept.front()
            && oldest.number <= confirmed
            && (oldest.added_at + LINGER_MS < now || state.bytes + bytes > half)
        {
            state.forget_oldest();
        }
        if priority == Priority::Low && state.bytes + bytes > half {
            state.last_drop_at = now;
        } else {
            while state.bytes + bytes > self.most_bytes && state.forget_oldest() {
                state.last_drop_at = now;
            }
            state.bytes += bytes;
            state.kept.push_back(Kept { number, added_at: now, bytes, item });
        }
        self.last.send_replace(number);
    }

    pub fn last(&self) -> u64 {
        *self.last.borrow()
    }

    /// Where a reader goes on that has got this far before, or never.
    pub fn resume(&self, reached: &Position) -> u64 {
        let own = if reached.journal == self.id { reached.number.min(self.last()) } else { 0 };
        own.max(*self.confirmed.borrow())
    }

    /// Completes when there is something after this number.
    pub async fn has_more(&self, after: u64) {
        self.last.subscribe().wait_for(|last| *last > after).await.ok();
    }

    /// Reads on from a number, for about so many bytes.
    pub fn read(&self, after: u64, most_bytes: usize) -> Batch<T> {
        let mut state = lock(&self.state);
        state.has_had_a_reader = true;
        let first = state.kept.partition_point(|kept| kept.number <= after);
        // What another reader has stored is not lost, even if it is gone from here.
        let safe = after.max(*self.confirmed.borrow());
        let (mut items, mut bytes, mut end, mut found) = (Vec::new(), 0, self.last(), 0);
        for kept in state.kept.range(first..) {
            items.push(kept.item.clone());
            found += u64::from(kept.number > safe);
            bytes += kept.bytes;
            if bytes >= most_bytes {
                end = kept.number;
                break;
            }
        }
        let dropped = end.saturating_sub(safe) - found;
        let gap = (dropped > 0).then(|| Gap {
            id: format!("{}-{safe}-{end}", self.id),
            at: state.last_drop_at,
            dropped: Some(dropped),
            pod: None,
        });
        Batch { items, gap, end: Position { journal: self.id.clone(), number: end } }
    }

    /// All up to here is in the history.
    pub fn confirm(&self, reached: &Position) {
        let _state = lock(&self.state);
        self.confirmed.send_replace(self.resume(reached));
    }

    pub async fn confirmed(&self, number: u64) {
        self.confirmed.subscribe().wait_for(|confirmed| *confirmed >= number).await.ok();
    }

    pub fn has_had_a_reader(&self) -> bool {
        lock(&self.state).has_had_a_reader
    }

    /// For an exit: waits a while for all to be stored, and logs what is not.
    pub async fn settle(&self, patience: Duration) {
        if timeout(patience, self.confirmed(self.last())).await.is_err() {
            let records = self.last().saturating_sub(*self.confirmed.borrow());
            tracing::warn!(records, "exiting with records that the history has not stored yet");
        }
    }
}

impl<T> JournalState<T> {
    fn forget_oldest(&mut self) -> bool {
        self.kept.pop_front().map(|oldest| self.bytes -= oldest.bytes).is_some()
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn a_flood_of_low_priority_pushes_no_ending_out() {
        let journal = Journal::new(100);
        journal.add("ending", 10, Priority::High);
        (0..1000).for_each(|_| journal.add("rule", 10, Priority::Low));
        journal.add("ending", 10, Priority::High);
        let Batch { items, gap, .. } = journal.read(0, usize::MAX);
        assert_eq!(items, ["ending", "rule", "rule", "rule", "rule", "ending"]);
        assert_eq!(gap.unwrap().dropped, Some(996));
    }

    #[test]
    fn a_new_reader_gets_all_that_is_not_confirmed() {
        let journal = Journal::new(100);
        (1..=3).for_each(|n| journal.add(n, 10, Priority::High));
        journal.confirm(&journal.read(0, 10).end);
        journal.confirm(&Position { journal: "an earlier one".into(), number: 3 });
        assert_eq!(journal.read(journal.resume(&Position::default()), 100).items, [2, 3]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn each_record_is_read_once_or_counted_as_dropped(
            steps in prop::collection::vec((0..5u8, 1..40usize), 0..200),
        ) {
            let (journal, mut reached) = (Journal::new(100), 0);
            let (mut read, mut dropped) = (Vec::new(), 0);
            for (what, bytes) in steps.into_iter().chain([(4, usize::MAX)]) {
                if what < 4 {
                    let priority = if what < 2 { Priority::Low } else { Priority::High };
                    journal.add(journal.last(), bytes, priority);
                    prop_assert!(lock(&journal.state).bytes <= 100);
                    continue;
                }
                let batch = journal.read(reached, bytes);
                journal.confirm(&batch.end);
                reached = batch.end.number;
                read.extend(batch.items);
                dropped += batch.gap.and_then(|gap| gap.dropped).unwrap_or(0);
            }
            prop_assert!(read.is_sorted_by(|a, b| a < b));
            prop_assert_eq!(read.len() as u64 + dropped, journal.last());
        }
    }
}
