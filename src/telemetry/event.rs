//! The wide event: one flat description of an ended handoff, for its log line and for its span.
//! Fields are copied from the record by name, so the link, the note and the cookies cannot slip in.

use std::{
    env,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use serde_json::{Map, Value, json};

use crate::{
    handoff::{Record, Via},
    lifecycle::Handoff,
};

/// What is known of a handoff at its raise, beside its record.
pub struct RaiseFacts {
    pub via: Via,
    pub rule: Option<String>,
    pub origin: String,
    pub at: Timestamp,
    pub time_to_link: Duration,
    pub trace_id: Option<String>,
}

/// The part of a tally that the metrics count too. The event repeats the reading that they were
/// given, as a viewer is still being sent its last message, and the two must agree.
#[derive(Default)]
pub struct Counted {
    pub frames: u64,
    pub bytes: u64,
    pub reconnects: u64,
    pub commands_stale: u64,
}

pub fn describe(
    raise: &RaiseFacts,
    record: &Record,
    handoff: &Handoff,
    counted: &Counted,
) -> Map<String, Value> {
    let (status, tally) = (handoff.status(), &handoff.tally);
    let (life, (who, who_verified)) = (&status.life, status.who());
    let since_raise = |time: Instant| millis(time.saturating_duration_since(life.raised));
    let channels = crate::lock(&tally.channels).clone();
    let fields = [
        ("event", json!("handoff")),
        ("time", json!(format!("{:.3}", Timestamp::now()))),
        ("raisedAt", json!(format!("{:.3}", raise.at))),
        ("handoffId", json!(record.handoff_id)),
        ("mode", json!(record.mode)),
        ("via", json!(raise.via)),
        ("agentId", json!(handoff.agent)),
        ("raisedBy", json!(handoff.raised_by())),
        ("reason", json!(record.reason)),
        // A rule's action holds a path.
        ("action", json!(record.action.as_ref().filter(|_| raise.rule.is_none()))),
        ("rule", json!(raise.rule)),
        ("labels", json!(record.labels)),
        ("targetId", json!(record.target_id)),
        ("origin", json!(raise.origin)),
        ("login", json!(record.login)),
        ("waitsFor", json!(record.waits_for)),
        ("saved", json!(record.saved)),
        ("outcome", json!(record.outcome)),
        ("by", json!(record.by)),
        ("who", json!(who)),
        ("whoVerified", json!(who_verified)),
        ("grantMs", json!(life.ending().and_then(|it| it.grant).map(|it| it.as_millis() as u64))),
        ("summary", json!(record.summary)),
        ("humanSeen", json!(record.human_seen)),
        ("endedEarly", json!(record.ended_early)),
        ("durationMs", json!(record.duration_ms)),
        ("timeToLinkMs", json!(millis(raise.time_to_link))),
        ("timeToViewerMs", json!(life.first_viewer.map(since_raise))),
        ("timeToFirstFrameMs", json!(tally.first_frame.get().copied().map(since_raise))),
        ("frames", json!(counted.frames)),
        ("bytes", json!(counted.bytes)),
        ("keys", json!(tally.keys.get())),
        ("clicks", json!(tally.clicks.get())),
        ("scrolls", json!(tally.scrolls.get())),
        ("reconnects", json!(counted.reconnects)),
        ("commandsHeld", json!(tally.commands_held.get())),
        ("commandsStale", json!(counted.commands_stale)),
        ("channels", json!(channels)),
        ("pod", json!(pod())),
        ("traceId", json!(raise.trace_id)),
        ("version", json!(env!("CARGO_PKG_VERSION"))),
    ];
    let has_value =
        |value: &Value| !value.is_null() && !value.as_object().is_some_and(Map::is_empty);
    fields
        .into_iter()
        .filter(|(_, value)| has_value(value))
        .map(|(name, value)| (name.into(), value))
        .collect()
}

/// To a tenth, as the time to a link is only a few milliseconds.
fn millis(time: Duration) -> f64 {
    (time.as_secs_f64() * 1e4).round() / 10.0
}

/// Kubernetes names a pod's host after the pod, unless the pod is on the node's network.
pub fn pod() -> Option<String> {
    let in_a_pod = env::var_os("KUBERNETES_SERVICE_HOST").is_some();
    env::var("POD_NAME").ok().or_else(|| env::var("HOSTNAME").ok().filter(|_| in_a_pod))
}
