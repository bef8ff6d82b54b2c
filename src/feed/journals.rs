//! The feed's two journals: one that a hub reads, and one for this process's own store.

use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};
use serde_json::{
    Map, Value,
    value::{RawValue, to_raw_value},
};

use super::{ActivityKind, HistoryRecord, Journal, Priority};

/// Some 2,000 handoffs, for a hub that is away.
const FOR_HUB_BYTES: usize = 4 << 20;
/// Some 60,000 records, for a database that is away.
const FOR_STORE_BYTES: usize = 64 << 20;

/// What a sidecar tells its hub of one record.
#[derive(Serialize, Deserialize)]
pub struct Report {
    pub record: HistoryRecord,
    /// A handoff's wide event, which has measurements that the record lacks.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub event: Map<String, Value>,
}

pub struct Journals {
    /// Each a [`Report`], as the text that is sent, which takes a fraction of the memory.
    pub for_hub: Journal<Arc<RawValue>>,
    for_store: OnceLock<Journal<Arc<HistoryRecord>>>,
}

impl Default for Journals {
    fn default() -> Self {
        Self { for_hub: Journal::new(FOR_HUB_BYTES), for_store: OnceLock::new() }
    }
}

impl Journals {
    /// From now on, records are kept for the caller to store.
    pub fn open_for_store(&self) -> &Journal<Arc<HistoryRecord>> {
        self.for_store.get_or_init(|| Journal::new(FOR_STORE_BYTES))
    }

    /// `None` without `--store`.
    pub fn for_store(&self) -> Option<&Journal<Arc<HistoryRecord>>> {
        self.for_store.get()
    }

    /// For what has happened in this process.
    pub fn report(&self, report: Report) {
        if let Ok(text) = to_raw_value(&report) {
            let bytes = text.get().len();
            self.for_hub.add(text.into(), bytes, priority(&report.record));
        }
        self.keep(report.record);
    }

    /// For this process's store alone.
    pub fn keep(&self, record: HistoryRecord) {
        if let Some(journal) = self.for_store() {
            let bytes = serde_json::to_vec(&record).map_or(0, |text| text.len());
            let priority = priority(&record);
            journal.add(Arc::new(record), bytes, priority);
        }
    }
}

fn priority(record: &HistoryRecord) -> Priority {
    match record {
        HistoryRecord::Activity(activity) if activity.kind == ActivityKind::Rule => Priority::Low,
        _ => Priority::High,
    }
}
