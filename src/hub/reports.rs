//! Takes one sidecar's journal into the hub's history and output.
//!
//! The sidecar keeps each record until it is told that the record is stored, and sends what it still
//! has to any hub that comes. So a hub may restart, or wait for its database, and lose nothing.
//!
//! Records are lost only if the sidecar goes before any hub can store them, and then nobody is left
//! to say so. So the hub stores a gap in advance, dated ahead, and postpones it for as long as it
//! hears the sidecar. It withdraws the gap when the sidecar has closed and all is stored.

use std::{collections::VecDeque, sync::Arc};

use serde_json::{Map, value::RawValue};
use tokio::time::Instant;

use super::{fleet::Fleet, member::Member, sanitize::is_word, sanitize_report::wide_event};
use crate::{
    feed::{Batch, EndedHandoff, Entry, Gap, HistoryRecord, Position, Report, now_ms},
    telemetry::print_event,
};

const MOST_AWAITED: usize = 1024;
/// In times `--sidecar-timeout`: how far ahead the gap is dated, and how often it is postponed.
const GAP_AHEAD: u32 = 8;
const POSTPONE_EVERY: u32 = 6;

pub struct Reports {
    fleet: Arc<Fleet>,
    member: Arc<Member>,
    /// How far this hub has read. `None` while the sidecar has shown no journal.
    reached: Option<Position>,
    /// The oldest and the newest position that the sidecar is to be told of, each with the number
    /// in the hub's own journal that must be stored first.
    unconfirmed: VecDeque<(u64, Position)>,
    /// Endings from the feed whose records have not come yet.
    awaited: VecDeque<Arc<Entry>>,
    postponed_at: Option<Instant>,
}

impl Reports {
    pub fn new(fleet: Arc<Fleet>, member: Arc<Member>) -> Self {
        Self {
            fleet,
            member,
            reached: None,
            unconfirmed: VecDeque::new(),
            awaited: VecDeque::new(),
            postponed_at: None,
        }
    }

    /// What asks the sidecar's feed for the rest of its journal.
    pub fn query(&self) -> String {
        let Position { journal, number } = self.reached.clone().unwrap_or_default();
        format!("journal={journal}&after={number}")
    }

    /// Returns why a record was refused, if one was. The history then has a gap in its place.
    pub fn take(&mut self, batch: Batch<&RawValue>) -> Result<(), &'static str> {
        let Batch { items, gap, mut end } = batch;
        if !is_word(&end.journal) {
            end.journal.clear();
        }
        let (mut refused, mut verdict) = (0, Ok(()));
        let gap = gap.map(|gap| Ok(Report { record: HistoryRecord::Gap(gap), event: Map::new() }));
        let reports = items.into_iter().map(|item| serde_json::from_str(item.get()));
        for report in reports.chain(gap) {
            let report = report.or(Err("a record of its history cannot be read"));
            let sanitize = |report| self.fleet.with_sanitizer(&self.member, |it| it.report(report));
            match report.and_then(sanitize) {
                Ok(report) => self.accept(report),
                Err(cause) => (refused, verdict) = (refused + 1, Err(cause)),
            }
        }
        if refused > 0 {
            let gap = self.fleet.with_sanitizer(&self.member, |it| it.refused(refused, &end));
            self.fleet.feed.journals.keep(HistoryRecord::Gap(gap));
        }
        let own = self.fleet.feed.journals.for_store().map_or(0, |journal| journal.last());
        self.unconfirmed.truncate(1);
        self.unconfirmed.push_back((own, end.clone()));
        if self.reached.as_ref().is_some_and(|reached| reached.journal != end.journal) {
            self.stop_waiting();
            self.postponed_at = None;
        }
        self.reached = Some(end);
        verdict
    }

    /// Call it whenever the sidecar is heard.
    pub fn postpone_gap(&mut self) {
        let patience = self.member.patience;
        let is_due = self.postponed_at.is_none_or(|at| at.elapsed() > patience * POSTPONE_EVERY);
        if is_due && self.reached.is_some() {
            self.postponed_at = Some(Instant::now());
            self.keep_gap(now_ms() + (patience * GAP_AHEAD).as_millis() as u64, None);
        }
    }

    /// The sidecar has sent its last record. This is stored after that, or not at all.
    pub fn withdraw_gap(&self) {
        self.keep_gap(0, Some(0));
    }

    fn keep_gap(&self, at: u64, dropped: Option<u64>) {
        let Some(Position { journal, .. }) = &self.reached else { return };
        let (id, pod) = (format!("{journal}-end"), Some(self.member.name.clone()));
        self.fleet.feed.journals.keep(HistoryRecord::Gap(Gap { id, at, dropped, pod }));
    }

    fn accept(&mut self, Report { record, event }: Report) {
        match &record {
            HistoryRecord::Handoff(handoff) => {
                let id = &handoff.entry.record.handoff_id;
                self.awaited.retain(|entry| entry.record.handoff_id != *id);
                print_event(wide_event(handoff, event));
            }
            HistoryRecord::Activity(activity) => print_event(activity.wide_event()),
            HistoryRecord::Gap(_) => {}
        }
        self.fleet.feed.journals.keep(record);
    }

    /// Completes with what to tell the sidecar, once more of its records are stored. Safe to cancel.
    pub async fn confirmation(&mut self) -> Vec<u8> {
        let Some((own, _)) = self.unconfirmed.front() else { return std::future::pending().await };
        if let Some(journal) = self.fleet.feed.journals.for_store() {
            journal.confirmed(*own).await;
        }
        let position = self.unconfirmed.pop_front().map(|(_, position)| position);
        serde_json::to_vec(&position).unwrap_or_default()
    }

    /// An ending that the feed has told of. Its record follows, unless the sidecar dies first.
    pub fn expect(&mut self, ended: Arc<Entry>) {
        if !ended.is_live_link() {
            self.awaited.push_back(ended);
        }
        if self.reached.is_none() || self.awaited.len() > MOST_AWAITED {
            self.stop_waiting();
        }
    }

    /// The sidecar is gone or has restarted, so the records that have not come never will.
    pub fn stop_waiting(&mut self) {
        for entry in std::mem::take(&mut self.awaited) {
            self.presume(&entry);
        }
    }

    /// Writes an ending from what the feed said of it.
    pub fn presume(&mut self, ended: &Entry) {
        if !ended.is_live_link() {
            let record = HistoryRecord::Handoff(EndedHandoff::provisional(ended.clone()).into());
            self.accept(Report { record, event: Map::new() });
        }
    }
}
