//! The hub's metrics. Every replica sees the whole fleet, so take the `max` over replicas.

use prometheus::{
    IntCounter, IntCounterVec, IntGauge, IntGaugeVec, Opts, Registry, proto::MetricFamily,
};

use crate::{
    code::CodeTally,
    feed::Feed,
    handoff::Mode,
    telemetry::{self, Level},
};

const CAUSES: [&str; 3] = ["contested", "malformed", "over_limit"];

/// Why a sidecar's record is not shown.
#[derive(Clone, Copy)]
pub enum Dropped {
    Contested,
    Malformed,
    OverLimit,
}

pub struct HubMetrics {
    pub sidecars: Level,
    pub following: Level,
    pub viewers: Level,
    pub leader: Level,
    pub unheard: IntCounter,
    pub codes: IntCounterVec,
    pending: IntGaugeVec,
    dropped: IntCounterVec,
    deliveries: IntCounterVec,
    registry: Registry,
}

impl HubMetrics {
    pub fn new() -> prometheus::Result<Self> {
        let registry = telemetry::registry("handback_hub")?;
        let level = |name: &str, help: &str| {
            let gauge = IntGauge::new(name, help)?;
            registry.register(Box::new(gauge.clone())).map(|()| Level(gauge))
        };
        let pending = Opts::new("handoffs_pending", "Handoffs on the queue.");
        let pending = IntGaugeVec::new(pending, &["mode"])?;
        registry.register(Box::new(pending.clone()))?;
        let dropped =
            Opts::new("dropped_records_total", "Records from sidecars that were refused.");
        let dropped = IntCounterVec::new(dropped, &["cause"])?;
        registry.register(Box::new(dropped.clone()))?;
        for cause in CAUSES {
            dropped.with_label_values(&[cause]);
        }
        let deliveries =
            Opts::new("channel_deliveries_total", "Messages to channels, by their final result.");
        let deliveries = IntCounterVec::new(deliveries, &["channel", "result"])?;
        registry.register(Box::new(deliveries.clone()))?;
        for channel in telemetry::CHANNELS {
            deliveries.with_label_values(&[channel, "ok"]);
            deliveries.with_label_values(&[channel, "failed"]);
        }
        let unheard =
            IntCounter::new("handoffs_unheard_total", "Handoffs that no channel is for.")?;
        registry.register(Box::new(unheard.clone()))?;
        let codes = Opts::new("codes_total", "Gateways' codes that reached no takeover.");
        let codes = IntCounterVec::new(codes, &["result"])?;
        registry.register(Box::new(codes.clone()))?;
        for tally in CodeTally::UNDELIVERED {
            codes.with_label_values(&[tally.to_string()]);
        }
        Ok(Self {
            unheard,
            codes,
            sidecars: level("sidecars", "Sidecars that the hub knows of.")?,
            following: level("sidecars_followed", "Sidecars whose feed the hub is reading.")?,
            viewers: level("viewers", "Viewers' sockets that this replica relays.")?,
            leader: level("leader", "1 on the replica that runs the channels.")?,
            pending,
            dropped,
            deliveries,
            registry,
        })
    }

    pub fn dropped(&self, cause: Dropped) {
        self.dropped.with_label_values(&[CAUSES[cause as usize]]).inc();
    }

    pub fn delivered(&self, channel: &str, ok: bool) {
        self.deliveries.with_label_values(&[channel, if ok { "ok" } else { "failed" }]).inc();
    }

    pub fn gather(&self, feed: &Feed) -> Vec<MetricFamily> {
        let mut pending = feed.pending();
        pending.retain(|entry| entry.record.waits_for.is_none());
        for mode in [Mode::Takeover, Mode::Approval] {
            let count = pending.iter().filter(|entry| entry.record.mode == mode).count();
            self.pending.with_label_values(&[mode.to_string()]).set(count as i64);
        }
        self.registry.gather()
    }
}
