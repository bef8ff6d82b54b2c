//! `handback demo`.

use std::process::ExitCode;

use super::signals::Signals;
use crate::{demo, handoff::Mode, limits, sidecar::SidecarArgs};

#[derive(Debug, clap::Args)]
#[command(after_help = "The exit code is 0 once a person has seen the agent through, and else 1.")]
pub struct Args {
    /// Show a rule stopping an agent that pays without asking, instead of a 2FA wall
    #[arg(long, env = "HANDBACK_APPROVAL", value_parser = limits::switch)]
    approval: bool,

    #[command(flatten)]
    sidecar: SidecarArgs,
}

pub async fn run(mut args: Args) -> anyhow::Result<ExitCode> {
    let mode = if args.approval { Mode::Approval } else { Mode::Takeover };
    if args.approval {
        args.sidecar.use_policy(demo::POLICY);
    }
    let mut signals = Signals::listen()?;
    let sidecar = args.sidecar.start().await?;
    let finished = tokio::select! {
        finished = demo::run(&sidecar, mode) => finished,
        _ = signals.next() => Ok(false),
    };
    sidecar.stop().await;
    Ok(if finished? { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
