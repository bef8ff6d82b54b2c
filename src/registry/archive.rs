//! Ended handoffs, which stay readable for a while.

use std::{
    collections::{HashMap, VecDeque},
    time::Instant,
};

use super::Snapshot;
use crate::handoff::HandoffId;

const MOST_KEPT: usize = 10_000;

#[derive(Default)]
pub(super) struct Archive {
    snapshots: HashMap<HandoffId, Box<Snapshot>>,
    /// By listed id, where the two differ.
    private_ids: HashMap<HandoffId, HandoffId>,
    /// When each expires, soonest first.
    expiries: VecDeque<(Instant, HandoffId)>,
}

impl Archive {
    pub fn add(&mut self, snapshot: Snapshot, expiry: Instant) {
        let id = snapshot.entry.record.handoff_id.clone();
        if snapshot.listed_id != id {
            self.private_ids.insert(snapshot.listed_id.clone(), id.clone());
        }
        self.snapshots.insert(id.clone(), snapshot.into());
        self.expiries.push_back((expiry, id));
    }

    pub fn get(&self, id: &HandoffId) -> Option<&Snapshot> {
        self.snapshots.get(id).map(Box::as_ref)
    }

    /// The id of the handoff that other agents know as `listed`.
    pub fn id_listed_as(&self, listed: &HandoffId) -> Option<&HandoffId> {
        self.private_ids.get(listed)
    }

    pub fn next_expiry(&self) -> Option<Instant> {
        self.expiries.front().map(|(expiry, _)| *expiry)
    }

    pub fn forget_expired(&mut self, now: Instant) {
        while let Some((expiry, id)) = self.expiries.front()
            && (*expiry <= now || self.expiries.len() > MOST_KEPT)
        {
            if let Some(snapshot) = self.snapshots.remove(id) {
                self.private_ids.remove(&snapshot.listed_id);
            }
            self.expiries.pop_front();
        }
    }
}
