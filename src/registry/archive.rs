//! Ended handoffs, which stay readable for a while.

use std::{
    collections::{HashMap, VecDeque},
    time::{Duration, Instant},
};

use super::Snapshot;
use crate::handoff::HandoffId;

pub(super) const KEEP_FOR: Duration = Duration::from_secs(600);
const MOST_KEPT: usize = 10_000;

#[derive(Default)]
pub(super) struct Archive {
    snapshots: HashMap<HandoffId, Box<Snapshot>>,
    /// When each expires, soonest first.
    expiries: VecDeque<(Instant, HandoffId)>,
}

impl Archive {
    pub fn add(&mut self, snapshot: Snapshot, now: Instant) {
        let id = snapshot.entry.record.handoff_id.clone();
        self.snapshots.insert(id.clone(), snapshot.into());
        self.expiries.push_back((now + KEEP_FOR, id));
        self.forget_expired(now);
    }

    pub fn get(&self, id: &HandoffId) -> Option<&Snapshot> {
        self.snapshots.get(id).map(Box::as_ref)
    }

    pub fn forget_expired(&mut self, now: Instant) {
        while let Some((expiry, id)) = self.expiries.front()
            && (*expiry <= now || self.expiries.len() > MOST_KEPT)
        {
            self.snapshots.remove(id);
            self.expiries.pop_front();
        }
    }
}
