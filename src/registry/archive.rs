//! Ended handoffs, which stay readable for a while.

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
    time::{Duration, Instant},
};

use super::{Handoff, Snapshot};
use crate::handoff::HandoffId;

const KEEP_FOR: Duration = Duration::from_secs(600);
const MOST_FILES: usize = 10_000;
/// The latest are kept whole, which costs many times more, so that their links can say how they
/// ended. An older link reads as expired.
const MOST_WHOLE: usize = 128;

#[derive(Default)]
pub(super) struct Archive {
    snapshots: HashMap<HandoffId, Box<Snapshot>>,
    /// Both oldest first.
    ended: VecDeque<(Instant, HandoffId)>,
    whole: VecDeque<Arc<Handoff>>,
}

impl Archive {
    pub fn add(&mut self, handoff: Arc<Handoff>, now: Instant) {
        self.snapshots.insert(handoff.id.clone(), handoff.snapshot().into());
        self.ended.push_back((now, handoff.id.clone()));
        self.whole.push_back(handoff);
        self.forget_old(now);
    }

    pub fn snapshot(&self, id: &HandoffId) -> Option<Snapshot> {
        self.snapshots.get(id).map(|snapshot| Snapshot::clone(snapshot))
    }

    pub fn whole(&self, id: &HandoffId) -> Option<&Arc<Handoff>> {
        self.whole.iter().find(|handoff| handoff.id == *id)
    }

    pub fn forget_old(&mut self, now: Instant) {
        while let Some((at, id)) = self.ended.front()
            && (now - *at > KEEP_FOR || self.ended.len() > MOST_FILES)
        {
            self.snapshots.remove(id);
            self.ended.pop_front();
        }
        self.whole.drain(..self.whole.len().saturating_sub(self.ended.len().min(MOST_WHOLE)));
    }
}
