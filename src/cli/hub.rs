//! `handback hub`.

use std::{
    io::{IsTerminal, stdout},
    process::ExitCode,
    time::Duration,
};

use super::signals::{Signals, Stop};
use crate::{
    hub::{Hub, HubSettings},
    limits, telemetry,
};

/// The shield and the limits on CDP traffic, pauses and uploads, which only a sidecar enforces.
const SIDECAR_ONLY: [&str; 7] = [
    "no_shield",
    "max_message_size",
    "max_held_commands",
    "max_held_size",
    "max_timeout",
    "max_upload_size",
    "browser_timeout",
];

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  handback hub --sidecar http://10.0.0.5:9224 --sidecar http://10.0.0.6:9224
  handback hub --pod-selector handback/sidecar=true --namespace agents

Give every sidecar the hub's address as its --public-url. Limits apply to each sidecar's records.")]
#[command(mut_args = |arg| { let hide = SIDECAR_ONLY.contains(&arg.get_id().as_str()); arg.hide(hide) })]
pub struct Args {
    /// How long requests are served after SIGTERM, while a load balancer moves on
    #[arg(long, env = "HANDBACK_DRAIN_TIMEOUT", default_value = "0s", value_parser = limits::duration, value_name = "DURATION")]
    drain_timeout: Duration,

    #[command(flatten)]
    settings: HubSettings,
}

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    if !stdout().is_terminal() {
        telemetry::print_events()?;
    }
    let mut signals = Signals::listen()?;
    let mut hub = Hub::start(args.settings).await?;
    if signals.next().await == Stop::Gently {
        tracing::info!("draining");
        tokio::join!(hub.drain(), tokio::time::timeout(args.drain_timeout, signals.next())).1.ok();
    }
    hub.stop().await;
    Ok(ExitCode::SUCCESS)
}
