//! `handback proxy`.

use std::{process::ExitCode, time::Duration};

use super::signals::{Signals, Stop};
use crate::{limits, sidecar::SidecarArgs};

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  handback proxy                                    run a local browser
  handback proxy --upstream http://127.0.0.1:9222   use a running one

Then point the agent at http://127.0.0.1:9223.")]
pub struct Args {
    /// How long traffic and pending handoffs go on after SIGTERM
    #[arg(long, env = "HANDBACK_DRAIN_TIMEOUT", default_value = "20s", value_parser = limits::duration, value_name = "DURATION")]
    drain_timeout: Duration,

    /// Stop when the standard input closes, so as never to outlive the program that started it
    #[arg(long, env = "HANDBACK_EXIT_WITH_STDIN", value_parser = limits::switch)]
    exit_with_stdin: bool,

    #[command(flatten)]
    sidecar: SidecarArgs,
}

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    crate::telemetry::print_events()?;
    let mut signals = Signals::listen()?;
    let sidecar = tokio::select! {
        started = args.sidecar.start() => started?,
        _ = signals.next() => return Ok(ExitCode::SUCCESS),
    };
    sidecar.warn_if_unheard();
    let (mut input, mut nowhere) = (tokio::io::stdin(), tokio::io::sink());
    let stop = tokio::select! {
        stop = signals.next() => stop,
        _ = tokio::io::copy(&mut input, &mut nowhere), if args.exit_with_stdin => Stop::Now,
    };
    if stop == Stop::Gently {
        tracing::info!("draining");
        tokio::select! {
            _ = tokio::time::timeout(args.drain_timeout, sidecar.drain()) => {}
            _ = signals.next() => {}
        }
    }
    sidecar.stop().await;
    Ok(ExitCode::SUCCESS)
}
