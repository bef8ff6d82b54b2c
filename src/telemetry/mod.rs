//! Logs, wide events, metrics and traces. `docs/telemetry.md` is the reference.
//!
//! Nothing here blocks its caller, whatever the reader of a stream or the collector does. Nothing
//! here is handed a token, a link, typed text or a cookie, and of a page's address only the origin
//! is kept.

mod event;
mod metrics;
mod sink;
mod traces;
mod watch;

use std::{
    io,
    sync::OnceLock,
    time::{Duration, Instant},
};

use opentelemetry_sdk::trace::SdkTracerProvider;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::{Layer, filter::Targets, layer::SubscriberExt, util::SubscriberInitExt};

use self::sink::Sink;
pub use self::{
    event::pod,
    metrics::{
        CHANNELS, Level, METRICS, POLICY_FILE_BAD, Raised, Traffic, UpstreamFault, registry,
    },
    watch::{HandoffTelemetry, gather},
};

/// How long an exit waits for a collector or a reader that is slow.
const FLUSH_TIME: Duration = Duration::from_secs(3);

static EVENTS: OnceLock<Sink> = OnceLock::new();
static STDERR: OnceLock<Sink> = OnceLock::new();

#[derive(Debug, Clone, Default, clap::Args)]
pub struct LogArgs {
    /// How much to log to stderr: off, error, warn, info, debug or trace
    #[arg(long, global = true, env = "HANDBACK_LOG_LEVEL", value_name = "LEVEL", value_parser = level)]
    pub log_level: Option<LevelFilter>,
}

fn level(text: &str) -> Result<LevelFilter, &'static str> {
    text.trim().parse().map_err(|_| "must be off, error, warn, info, debug or trace")
}

/// Sends what is still queued when it is dropped.
pub struct Telemetry {
    logs: Sink,
    traces: Option<SdkTracerProvider>,
}

/// Starts logs, and traces if the `OTEL_*` variables ask for them.
pub fn start(level: LevelFilter) -> anyhow::Result<Telemetry> {
    let logs = Sink::new(io::stderr(), METRICS.dropped_logs.clone())?;
    let (provider, warning) = traces::from_environment();
    // Libraries never log: at their verbose levels they print whole messages and addresses.
    let ours = Targets::new().with_target(env!("CARGO_CRATE_NAME"), level);
    let writer = STDERR.get_or_init(|| logs.clone());
    let lines = tracing_subscriber::fmt::layer().with_ansi(false).with_target(false);
    tracing_subscriber::registry()
        .with(lines.with_writer(move || writer.clone()).with_filter(ours))
        .with(provider.as_ref().map(traces::layer))
        .try_init()?;
    // An agent should not lose its browser over a variable that a cluster put in every container.
    if let Some(warning) = warning {
        tracing::warn!("{warning}");
    }
    Ok(Telemetry { logs, traces: provider })
}

/// Gives the standard output to wide events. Without this call they are written nowhere.
pub fn print_events() -> io::Result<()> {
    let sink = Sink::new(io::stdout(), METRICS.dropped_events.clone())?;
    EVENTS.get_or_init(|| sink);
    Ok(())
}

/// Writes one wide event.
pub fn print_event(fields: serde_json::Map<String, serde_json::Value>) {
    if let Some(events) = EVENTS.get() {
        events.send(format!("{}\n", serde_json::Value::Object(fields)).into());
    }
}

/// Prints text for a person on the standard error, after the lines that are already logged.
pub fn print_after_logs(text: String) {
    if let Some(stderr) = STDERR.get() {
        stderr.send(text.into());
    }
}

impl Drop for Telemetry {
    fn drop(&mut self) {
        let deadline = Instant::now() + FLUSH_TIME;
        if self
            .traces
            .as_ref()
            .is_some_and(|traces| traces.shutdown_with_timeout(FLUSH_TIME).is_err())
        {
            tracing::warn!("the collector did not take the last spans");
        }
        if EVENTS.get().is_some_and(|events| !events.wait_until_written(deadline)) {
            tracing::warn!("the last wide events are lost: nothing reads the standard output");
        }
        // The warnings above may come at the deadline itself.
        self.logs.wait_until_written(deadline.max(Instant::now() + FLUSH_TIME / 3));
    }
}
