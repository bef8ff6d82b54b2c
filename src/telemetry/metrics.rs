//! Every metric of a sidecar. Each series exists from the start, and each label value comes from a
//! closed set in this crate or from the policy, never from an agent or a page.

use std::{fmt::Display, sync::LazyLock};

use prometheus::{
    Gauge, Histogram, HistogramOpts, HistogramVec, IntCounter, IntCounterVec, IntGauge,
    IntGaugeVec, Opts, Registry, Result,
    core::{Collector, MetricVec, MetricVecBuilder},
};

use crate::{
    code::CodeTally,
    handoff::{Code, Effect, Mode, Outcome, Via},
    policy::Verdict,
};

pub(super) const MODES: [Mode; 2] = [Mode::Takeover, Mode::Approval];
const VIAS: [Via; 8] = [
    Via::Sentinel,
    Via::Header,
    Via::Http,
    Via::Operator,
    Via::Auto,
    Via::LiveUrl,
    Via::Cloudflare,
    Via::Policy,
];
pub const CHANNELS: [&str; 5] = ["webhook", "slack", "discord", "telegram", "ntfy"];
const ASKS_SAVED: [&str; 3] = ["restored", "joined", "header"];
const LOGIN_USES: [Effect; 3] = [Effect::Saved, Effect::Restored, Effect::Renewed];
const LOGIN_STEPS: [&str; 4] = ["store", "save", "restore", "renew"];
const FAULTS: [&str; 3] = ["unreachable", "refused", "lost"];

/// In seconds: the time that people take, and the time that networks and machines take.
const HUMAN_BUCKETS: &[f64] =
    &[1.0, 2.5, 5.0, 10.0, 20.0, 30.0, 60.0, 120.0, 180.0, 300.0, 600.0, 1800.0, 3600.0];
const MACHINE_BUCKETS: &[f64] = &[0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1.0, 2.0, 5.0];

pub static METRICS: LazyLock<Metrics> =
    LazyLock::new(|| Metrics::new().expect("the metrics' names are valid and distinct"));

/// A sidecar's and a hub's alike.
pub static POLICY_FILE_BAD: LazyLock<IntGauge> = LazyLock::new(|| {
    let help = "1 while the policy file has a bad edit, and an older policy is in force.";
    IntGauge::new("policy_file_bad", help).expect("a valid name")
});

#[derive(Debug, Clone, Copy)]
pub enum UpstreamFault {
    /// No connection could be made.
    Unreachable,
    /// The upstream answered with an error, such as 401 or 429.
    Refused,
    /// An open connection broke.
    Lost,
}

pub struct Metrics {
    pub agent_connections: Level,
    pub held_commands: Level,
    pub from_agent: Traffic,
    pub from_browser: Traffic,
    pub viewer_round_trip: Histogram,
    pub login_restore: Histogram,
    asks_saved: IntCounterVec,
    login_uses: IntCounterVec,
    login_failures: IntCounterVec,
    refusals: IntCounterVec,
    rule_matches: IntCounterVec,
    asks: IntCounterVec,
    upstream_failures: IntCounterVec,
    deliveries: IntCounterVec,
    pub unheard: IntCounter,
    codes: IntCounterVec,
    pub(super) registry: Registry,
    pub(super) pending: IntGaugeVec,
    pub(super) oldest: Gauge,
    pub(super) oldest_unattended: Gauge,
    pub(super) raised: IntCounterVec,
    pub(super) ended: IntCounterVec,
    pub(super) duration: HistogramVec,
    pub(super) time_to_link: Histogram,
    pub(super) time_to_human: HistogramVec,
    pub(super) time_to_frame: Histogram,
    pub(super) stale_commands: IntCounter,
    pub(super) viewers: IntGauge,
    pub(super) tasks: IntGauge,
    pub(super) viewer_frames: IntCounter,
    pub(super) viewer_bytes: IntCounter,
    pub(super) viewer_reconnects: IntCounter,
    pub(super) dropped_events: IntCounter,
    pub(super) dropped_logs: IntCounter,
    pub(super) dropped_spans: IntCounter,
}

impl Metrics {
    #[rustfmt::skip]
    fn new() -> Result<Self> {
        let r = Declare(registry("handback")?);
        let modes = || MODES.map(|mode| [mode]);
        let sides = [["agent"], ["browser"]];
        let endings = MODES.into_iter().flat_map(|mode| Outcome::endings(mode).map(|end| [mode.to_string(), end.to_string()]));
        let results = CHANNELS.into_iter().flat_map(|channel| [[channel, "ok"], [channel, "failed"]]);

        let messages = r.counters("messages_total", "CDP messages received.", ["from"], sides)?;
        let bytes = r.counters("message_bytes_total", "Bytes of CDP messages received.", ["from"], sides)?;
        let traffic = |side| Traffic { messages: messages.with_label_values(&[side]), bytes: bytes.with_label_values(&[side]) };
        let dropped = r.counters("telemetry_dropped_total", "Records that their reader or collector did not take.", ["kind"], [["event"], ["log"], ["span"]])?;
        Ok(Self {
            pending: r.series(IntGaugeVec::new(Opts::new("handoffs_pending", "Handoffs that have not ended."), &["mode"])?, modes())?,
            oldest: r.add(Gauge::new("oldest_pending_handoff_seconds", "Age of the oldest pending handoff, or 0.")?)?,
            oldest_unattended: r.add(Gauge::new("oldest_unattended_handoff_seconds", "Age of the oldest pending handoff that nobody has open, or 0.")?)?,
            raised: r.counters("handoffs_raised_total", "Handoffs raised.", ["via"], VIAS.map(|via| [via]))?,
            ended: r.counters("handoffs_total", "Handoffs ended.", ["mode", "outcome"], endings)?,
            duration: r.human_time("handoff_duration_seconds", "Time from the raise to the ending.")?,
            time_to_human: r.human_time("time_to_human_seconds", "Time from the raise until a person opened the link or answered in a chat.")?,
            time_to_link: r.machine_time("time_to_link_seconds", "Time from the request until the pause held and the link worked.")?,
            time_to_frame: r.machine_time("time_to_first_frame_seconds", "Time from the first viewer's arrival to its first picture.")?,

            asks_saved: r.counters("asks_saved_total", "Times that a saved sign-in served an agent, and nobody was asked.", ["by"], ASKS_SAVED.map(|by| [by]))?,
            login_uses: r.counters("login_uses_total", "States saved, restored and renewed.", ["outcome"], LOGIN_USES.map(|effect| [effect]))?,
            login_failures: r.counters("login_failures_total", "Steps of a login that failed.", ["step"], LOGIN_STEPS.map(|step| [step]))?,
            login_restore: r.machine_time("login_restore_seconds", "Time that a takeover took to put a state in, before the reload.")?,

            held_commands: Level(r.add(IntGauge::new("held_commands", "Commands that a pause is holding.")?)?),
            stale_commands: r.add(IntCounter::new("stale_commands_total", "Held commands refused as stale.")?)?,

            agent_connections: Level(r.add(IntGauge::new("agent_connections", "Open CDP connections from agents.")?)?),
            from_agent: traffic("agent"),
            from_browser: traffic("browser"),
            upstream_failures: r.counters("upstream_failures_total", "Failed and broken connections to the browser.", ["cause"], FAULTS.map(|fault| [fault]))?,
            refusals: r.counters("refusals_total", "Requests and commands refused.", ["code"], Code::ALL.map(|code| [code]))?,

            rule_matches: r.counters("policy_decisions_total", "Requests and commands that a rule decided.", ["rule", "verdict"], [["", "deny"]])?,
            asks: r.counters("policy_asks_total", "Requests and commands that a rule asked about, by their end.", ["rule", "outcome"], [["", "denied"]])?,

            viewers: r.add(IntGauge::new("viewers", "Pending handoffs that a person has open.")?)?,
            viewer_frames: r.add(IntCounter::new("viewer_frames_total", "Picture updates sent to viewers.")?)?,
            viewer_bytes: r.add(IntCounter::new("viewer_bytes_total", "Bytes sent to viewers.")?)?,
            viewer_reconnects: r.add(IntCounter::new("viewer_reconnects_total", "Viewers that came back after losing their connection.")?)?,
            viewer_round_trip: r.machine_time("viewer_round_trip_seconds", "Time from sending a picture update to its acknowledgement.")?,

            deliveries: r.counters("channel_deliveries_total", "Messages to channels, by their final result.", ["channel", "result"], results)?,
            unheard: r.add(IntCounter::new("handoffs_unheard_total", "Handoffs that no channel is for.")?)?,
            codes: r.counters("codes_total", "Codes from chats and programs, by what came of them.", ["result"], CodeTally::ALL.map(|tally| [tally]))?,
            dropped_events: dropped.with_label_values(&["event"]),
            dropped_logs: dropped.with_label_values(&["log"]),
            dropped_spans: dropped.with_label_values(&["span"]),
            tasks: r.add(IntGauge::new("tasks", "Asynchronous tasks that are alive.")?)?,
            registry: r.0,
        })
    }

    pub fn refused(&self, code: Code) {
        self.refusals.with_label_values(&[code.to_string()]).inc();
    }

    /// Starts a rule's series at zero, so that its first match shows as an increase.
    pub fn add_rule(&self, rule: &str, verdict: Verdict) {
        self.rule_matches.with_label_values(&[rule, &verdict.to_string()]);
        if verdict == Verdict::Ask {
            for outcome in
                [Outcome::Approved, Outcome::Denied, Outcome::Timeout, Outcome::Cancelled]
            {
                self.asks.with_label_values(&[rule, &outcome.to_string()]);
            }
        }
    }

    pub fn rule_matched(&self, rule: &str, verdict: Verdict) {
        self.rule_matches.with_label_values(&[rule, &verdict.to_string()]).inc();
    }

    pub fn ask_ended(&self, rule: &str, outcome: Outcome) {
        self.asks.with_label_values(&[rule, &outcome.to_string()]).inc();
    }

    pub fn ask_saved(&self, by: &'static str) {
        self.asks_saved.with_label_values(&[by]).inc();
    }

    pub fn login_used(&self, effect: Effect) {
        self.login_uses.with_label_values(&[effect.to_string()]).inc();
    }

    pub fn login_failed(&self, step: &'static str) {
        self.login_failures.with_label_values(&[step]).inc();
    }

    pub fn upstream_failed(&self, fault: UpstreamFault) {
        self.upstream_failures.with_label_values(&[FAULTS[fault as usize]]).inc();
    }

    pub fn code(&self, tally: CodeTally) {
        self.codes.with_label_values(&[tally.to_string()]).inc();
    }

    /// Counts a message once its retries are over.
    pub fn delivered(&self, channel: &'static str, ok: bool) {
        self.deliveries.with_label_values(&[channel, if ok { "ok" } else { "failed" }]).inc();
    }
}

/// A registry that holds the build and process metrics, and puts `prefix` before every name.
pub fn registry(prefix: &str) -> Result<Registry> {
    let declare = Declare(Registry::new_custom(Some(prefix.into()), None)?);
    let build =
        Opts::new("build_info", "Always 1.").const_label("version", env!("CARGO_PKG_VERSION"));
    declare.add(IntGauge::with_opts(build)?)?.set(1);
    declare.add(POLICY_FILE_BAD.clone())?;
    #[cfg(target_os = "linux")]
    declare.0.register(Box::new(prometheus::process_collector::ProcessCollector::for_self()))?;
    Ok(declare.0)
}

struct Declare(Registry);

impl Declare {
    fn add<C: Collector + Clone + 'static>(&self, metric: C) -> Result<C> {
        self.0.register(Box::new(metric.clone())).map(|()| metric)
    }

    fn series<B: MetricVecBuilder + 'static, const N: usize>(
        &self,
        family: MetricVec<B>,
        values: impl IntoIterator<Item = [impl Display; N]>,
    ) -> Result<MetricVec<B>> {
        for values in values {
            family.get_metric_with_label_values(&values.map(|value| value.to_string()))?;
        }
        self.add(family)
    }

    fn counters<const N: usize>(
        &self,
        name: &str,
        help: &str,
        labels: [&str; N],
        values: impl IntoIterator<Item = [impl Display; N]>,
    ) -> Result<IntCounterVec> {
        self.series(IntCounterVec::new(Opts::new(name, help), &labels)?, values)
    }

    fn human_time(&self, name: &str, help: &str) -> Result<HistogramVec> {
        let options = HistogramOpts::new(name, help).buckets(HUMAN_BUCKETS.into());
        self.series(HistogramVec::new(options, &["mode"])?, MODES.map(|mode| [mode]))
    }

    fn machine_time(&self, name: &str, help: &str) -> Result<Histogram> {
        self.add(Histogram::with_opts(
            HistogramOpts::new(name, help).buckets(MACHINE_BUCKETS.into()),
        )?)
    }
}

/// The messages from one side.
pub struct Traffic {
    messages: IntCounter,
    bytes: IntCounter,
}

impl Traffic {
    pub fn count(&self, messages: u64, bytes: u64) {
        self.messages.inc_by(messages);
        self.bytes.inc_by(bytes);
    }
}

/// A gauge that only guards can move, so that it is right after a failure or a cancellation.
pub struct Level(pub IntGauge);

impl Level {
    /// Adds one until the guard is dropped.
    pub fn raise(&self) -> Raised {
        self.raise_by(1)
    }

    pub fn raise_by(&self, amount: usize) -> Raised {
        let mut raised = Raised { gauge: self.0.clone(), amount: 0 };
        raised.set(amount);
        raised
    }
}

#[derive(Debug)]
#[must_use = "the gauge falls again when this is dropped"]
pub struct Raised {
    gauge: IntGauge,
    amount: i64,
}

impl Raised {
    /// Changes this guard's share of the gauge.
    pub fn set(&mut self, amount: usize) {
        self.gauge.add(amount as i64 - self.amount);
        self.amount = amount as i64;
    }
}

impl Drop for Raised {
    fn drop(&mut self) {
        self.gauge.sub(self.amount);
    }
}
