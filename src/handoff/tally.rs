//! What happened during one handoff, counted where it happens and read for its wide event.

use std::{
    collections::BTreeMap,
    sync::{
        Mutex, OnceLock,
        atomic::{AtomicU64, Ordering},
    },
    time::Instant,
};

#[derive(Debug, Default)]
pub struct Tally {
    pub first_frame: OnceLock<Instant>,
    pub frames: Count,
    /// Bytes sent to viewers.
    pub bytes: Count,
    pub keys: Count,
    pub clicks: Count,
    pub scrolls: Count,
    pub reconnects: Count,
    pub commands_held: Count,
    pub commands_stale: Count,
    /// Each channel's latest result for the announcement, by channel name.
    pub channels: Mutex<BTreeMap<String, String>>,
}

#[derive(Debug, Default)]
pub struct Count(AtomicU64);

impl Count {
    pub fn add(&self, more: u64) {
        self.0.fetch_add(more, Ordering::Relaxed);
    }

    pub fn get(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }
}
