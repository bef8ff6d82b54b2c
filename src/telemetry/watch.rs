//! Follows each handoff from its link to its ending. The gauges are read off the pending handoffs
//! at each scrape, so no failure can leave one wrong.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard},
    time::Instant,
};

use prometheus::proto::MetricFamily;
use serde_json::{Map, Value};

use super::{
    METRICS,
    event::{self, Counted, RaiseFacts},
    metrics::MODES,
    traces::{self, Trace},
};
use crate::{
    handoff::{By, HandoffId, Record, life::Life},
    lifecycle::Handoff,
};

static PENDING: Mutex<BTreeMap<HandoffId, PendingHandoff>> = Mutex::new(BTreeMap::new());

fn pending() -> MutexGuard<'static, BTreeMap<HandoffId, PendingHandoff>> {
    crate::lock(&PENDING)
}

struct PendingHandoff {
    handoff: Arc<Handoff>,
    /// How much of the tally is in the counters already.
    counted: Counted,
}

impl PendingHandoff {
    fn count(&mut self) {
        let (tally, counted) = (&self.handoff.tally, &mut self.counted);
        for (count, counter, counted) in [
            (&tally.frames, &METRICS.viewer_frames, &mut counted.frames),
            (&tally.bytes, &METRICS.viewer_bytes, &mut counted.bytes),
            (&tally.reconnects, &METRICS.viewer_reconnects, &mut counted.reconnects),
            (&tally.commands_stale, &METRICS.stale_commands, &mut counted.commands_stale),
        ] {
            let now = count.get();
            counter.inc_by(now - std::mem::replace(counted, now));
        }
    }
}

/// The sidecar's metrics as they are now.
pub fn gather() -> Vec<MetricFamily> {
    let mut pending = pending();
    pending.values_mut().for_each(PendingHandoff::count);
    for mode in MODES {
        let count = pending.values().filter(|one| one.handoff.options.mode == mode).count();
        METRICS.pending.with_label_values(&[mode.to_string()]).set(count as i64);
    }
    // One that waits for another is no work for a person.
    let asking = || pending.values().filter(|one| one.handoff.record().waits_for.is_none());
    let lives = || asking().map(|one| one.handoff.status().life);
    let oldest = lives().map(|life| life.raised.elapsed()).max();
    METRICS.oldest.set(oldest.unwrap_or_default().as_secs_f64());
    let unattended =
        lives().filter(|life| !life.has_viewer()).map(|life| life.raised.elapsed()).max();
    METRICS.oldest_unattended.set(unattended.unwrap_or_default().as_secs_f64());
    METRICS.viewers.set(lives().filter(|life| life.has_viewer()).count() as i64);
    drop(pending);
    METRICS.tasks.set(tokio::runtime::Handle::current().metrics().num_alive_tasks() as i64);
    METRICS.registry.gather()
}

/// The telemetry of one handoff.
pub struct HandoffTelemetry {
    handoff: Arc<Handoff>,
    asked: Instant,
    begun: Option<(RaiseFacts, Trace)>,
}

impl HandoffTelemetry {
    /// `asked` is when the request for the handoff arrived.
    pub fn new(handoff: Arc<Handoff>, asked: Instant) -> Self {
        Self { handoff, asked, begun: None }
    }

    pub fn begin(&mut self) {
        let handoff = self.handoff.clone();
        let (id, via, options) = (handoff.id.clone(), handoff.via, &handoff.options);
        let (trace, trace_id) = traces::begin(options.traceparent.as_deref());
        let (origin, time_to_link) = (handoff.status().origin, self.asked.elapsed());
        METRICS.raised.with_label_values(&[via.to_string()]).inc();
        METRICS.time_to_link.observe(time_to_link.as_secs_f64());
        tracing::info!(%id, mode = %options.mode, %via, origin, "handoff raised");
        let rule = handoff.ask.as_ref().map(|ask| ask.rule.clone());
        pending().insert(id, PendingHandoff { handoff, counted: Counted::default() });
        let raise =
            RaiseFacts { via, rule, origin, at: jiff::Timestamp::now(), time_to_link, trace_id };
        self.begun = Some((raise, trace));
    }

    /// Emits the wide event, which it returns, and ends the span.
    pub fn finish(&mut self) -> Option<Map<String, Value>> {
        let (raise, trace) = self.begun.take()?;
        let PendingHandoff { handoff, counted } = self.take()?;
        let (record, life, tally) = (&handoff.record(), handoff.status().life, &handoff.tally);
        let first_frame = tally.first_frame.get().copied();
        observe(record, &life, first_frame);
        tracing::info!(id = %handoff.id, outcome = %record.outcome, "handoff ended");

        let fields = event::describe(&raise, record, &handoff, &counted);
        let stages = [
            ("viewer opened", life.first_viewer),
            ("first frame", first_frame),
            ("ended", life.ended.as_ref().map(|(at, _)| *at)),
        ];
        traces::finish(&trace, record.outcome, &fields, stages);
        super::print_event(fields.clone());
        Some(fields)
    }

    fn take(&self) -> Option<PendingHandoff> {
        let mut handoff = pending().remove(&self.handoff.id)?;
        handoff.count();
        Some(handoff)
    }
}

impl Drop for HandoffTelemetry {
    fn drop(&mut self) {
        self.take();
    }
}

fn observe(record: &Record, life: &Life, first_frame: Option<Instant>) {
    let (mode, duration) = (record.mode.to_string(), life.duration(Instant::now()));
    METRICS.ended.with_label_values(&[&mode, &record.outcome.to_string()]).inc();
    METRICS.duration.with_label_values(&[&mode]).observe(duration.as_secs_f64());

    let opened = life.first_viewer.map(|at| at.saturating_duration_since(life.raised));
    if let Some(time) = opened.or((record.by == Some(By::Channel)).then_some(duration)) {
        METRICS.time_to_human.with_label_values(&[&mode]).observe(time.as_secs_f64());
    }
    if let Some((viewer, frame)) = life.first_viewer.zip(first_frame) {
        METRICS.time_to_frame.observe(frame.saturating_duration_since(viewer).as_secs_f64());
    }
}
