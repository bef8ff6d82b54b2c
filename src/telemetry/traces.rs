//! One span for each handoff, exported as OTLP over HTTP by a thread of its own. Only that span is
//! exported: no log line becomes part of a trace.

use std::{
    collections::HashMap,
    env,
    time::{Duration, Instant, SystemTime},
};

use opentelemetry::{
    Key,
    propagation::TextMapPropagator,
    trace::{Status, TraceContextExt, TracerProvider},
};
use opentelemetry_sdk::{
    Resource,
    error::OTelSdkResult,
    propagation::TraceContextPropagator,
    trace::{SdkTracerProvider, SpanData, SpanExporter},
};
use serde_json::{Map, Value};
use tracing::{Level, Span, Subscriber};
use tracing_opentelemetry::OpenTelemetrySpanExt;
use tracing_subscriber::{Layer, filter::Targets, registry::LookupSpan};
use url::Url;

use super::METRICS;
use crate::handoff::Outcome;

/// Outside this crate's own targets, so that the logger passes it by.
const TARGET: &str = "otlp";
const SERVICE: &str = "handback";

const WRONG_PROTOCOL: &str = "traces are off: handback sends OTLP over neither gRPC nor JSON; \
    set OTEL_EXPORTER_OTLP_PROTOCOL to http/protobuf, which collectors take on port 4318";
const WRONG_ENDPOINT: &str = "traces are off: OTEL_EXPORTER_OTLP_ENDPOINT must be a whole \
    address, like http://collector:4318";
const GRPC_PORT: &str = "traces may be lost: OTEL_EXPORTER_OTLP_ENDPOINT names port 4317, which \
    is gRPC's; handback sends http/protobuf, which collectors take on port 4318";

fn setting(name: &str) -> Option<String> {
    let value = env::var(format!("OTEL_{name}")).ok()?.trim().to_lowercase();
    (!value.is_empty()).then_some(value)
}

fn exporter_setting(name: &str) -> Option<String> {
    setting(&format!("EXPORTER_OTLP_TRACES_{name}"))
        .or_else(|| setting(&format!("EXPORTER_OTLP_{name}")))
}

/// A provider if the environment asks for traces, and a warning if it asks for them wrongly. That
/// quotes no value: one may hold a key.
pub fn from_environment() -> (Option<SdkTracerProvider>, Option<&'static str>) {
    let endpoint = exporter_setting("ENDPOINT");
    let wanted = match setting("TRACES_EXPORTER") {
        Some(exporters) => exporters.split(',').any(|exporter| exporter.trim() == "otlp"),
        None => endpoint.is_some(),
    };
    if !wanted || setting("SDK_DISABLED").is_some_and(|value| value == "true") {
        return (None, None);
    }
    let protocol = exporter_setting("PROTOCOL");
    if protocol.as_ref().is_some_and(|protocol| protocol != "http/protobuf") {
        return (None, Some(WRONG_PROTOCOL));
    }
    // The exporter would take `collector:4318`, and then fail to send each batch.
    let is_http = |url: &Url| matches!(url.scheme(), "http" | "https");
    let Some(url) =
        Url::parse(endpoint.as_deref().unwrap_or("http://localhost")).ok().filter(is_http)
    else {
        return (None, Some(WRONG_ENDPOINT));
    };
    let Ok(exporter) = opentelemetry_otlp::SpanExporter::builder().with_http().build() else {
        return (None, Some(WRONG_ENDPOINT));
    };
    let provider = SdkTracerProvider::builder().with_resource(resource());
    let means_grpc = protocol.is_none() && url.port() == Some(4317);
    (
        Some(provider.with_batch_exporter(CountingExporter(exporter)).build()),
        means_grpc.then_some(GRPC_PORT),
    )
}

fn resource() -> Resource {
    let name = Resource::builder().build().get(&Key::from_static_str("service.name"));
    let name = name.filter(|name| !name.as_str().starts_with("unknown_service"));
    Resource::builder().with_service_name(name.unwrap_or(SERVICE.into())).build()
}

pub fn layer<S: Subscriber + for<'a> LookupSpan<'a>>(
    provider: &SdkTracerProvider,
) -> impl Layer<S> + use<S> {
    tracing_opentelemetry::layer()
        .with_tracer(provider.tracer(SERVICE))
        .with_location(false)
        .with_threads(false)
        .with_target(false)
        .with_tracked_inactivity(false)
        .with_filter(Targets::new().with_target(TARGET, Level::INFO))
}

/// A handoff's span, and its start on both clocks: stages timed from one reading stay in order.
pub struct Trace {
    span: Span,
    began: Instant,
    wall: SystemTime,
}

/// Starts a handoff's span. The trace id is the agent's even when nothing is exported.
pub fn begin(traceparent: Option<&str>) -> (Trace, Option<String>) {
    let span = tracing::info_span!(target: TARGET, parent: None, "handoff");
    let header = traceparent.map(|value| ("traceparent".to_owned(), value.to_lowercase()));
    let parent = TraceContextPropagator::new().extract(&HashMap::<_, _>::from_iter(header));
    // This fails only when traces are off.
    span.set_parent(parent.clone()).ok();
    span.add_event("link ready", Vec::new());
    let contexts = [span.context(), parent].map(|context| context.span().span_context().clone());
    let trace = contexts.into_iter().find(|context| context.is_valid());
    let id = trace.map(|context| context.trace_id().to_string());
    (Trace { span, wall: SystemTime::now(), began: Instant::now() }, id)
}

pub fn finish(
    Trace { span, began, wall }: &Trace,
    outcome: Outcome,
    fields: &Map<String, Value>,
    stages: [(&'static str, Option<Instant>); 3],
) {
    // The span has its own name, times and trace id.
    let own = ["event", "time", "raisedAt", "traceId"];
    for (name, value) in fields.iter().filter(|(name, _)| !own.contains(&name.as_str())) {
        set_attribute(span, format!("{SERVICE}.{name}"), value);
    }
    for (person, at) in stages {
        if let Some(at) = at {
            span.add_event_with_timestamp(person, *wall + at.duration_since(*began), Vec::new());
        }
    }
    // A person's "no" and a withdrawal are answers, not faults.
    if matches!(outcome, Outcome::Timeout | Outcome::Disconnected) {
        span.set_status(Status::error(outcome.to_string()));
    }
}

fn set_attribute(span: &Span, key: String, value: &Value) {
    match value {
        Value::Bool(flag) => span.set_attribute(key, *flag),
        Value::String(text) => span.set_attribute(key, text.clone()),
        Value::Number(number) => match number.as_i64() {
            Some(whole) => span.set_attribute(key, whole),
            None => span.set_attribute(key, number.as_f64().unwrap_or_default()),
        },
        Value::Object(entries) => {
            entries
                .iter()
                .for_each(|(name, value)| set_attribute(span, format!("{key}.{name}"), value));
        }
        Value::Null | Value::Array(_) => {}
    }
}

/// Makes a dead collector visible, as the SDK's own logs are off.
#[derive(Debug)]
struct CountingExporter(opentelemetry_otlp::SpanExporter);

impl SpanExporter for CountingExporter {
    async fn export(&self, batch: Vec<SpanData>) -> OTelSdkResult {
        let spans = batch.len() as u64;
        self.0.export(batch).await.inspect_err(|cause| {
            METRICS.dropped_spans.inc_by(spans);
            // The exporter's errors name a status or a kind of failure, and never the address.
            tracing::warn!(spans, "the collector took no spans: {cause}");
        })
    }

    fn shutdown_with_timeout(&self, timeout: Duration) -> OTelSdkResult {
        self.0.shutdown_with_timeout(timeout)
    }

    fn set_resource(&mut self, resource: &Resource) {
        self.0.set_resource(resource);
    }
}
