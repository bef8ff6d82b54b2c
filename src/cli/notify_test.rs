//! `handback notify-test`.

use std::{io::Write, process::ExitCode};

use anyhow::ensure;

use crate::notify::{self, Channels, Sender};

#[derive(Debug, clap::Args)]
#[command(after_help = "The exit code is 0 if every channel works, and else 1.")]
pub struct Args {
    #[command(flatten)]
    channels: notify::Args,
}

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let channels = Channels::new(args.channels, Sender::Sidecar)?;
    ensure!(!channels.is_empty(), "no channel is set; `handback notify-test --help` lists them");
    let mut code = ExitCode::SUCCESS;
    for (name, result) in channels.test().await {
        if result.is_err() {
            code = ExitCode::FAILURE;
        }
        let verdict = result.map_or_else(|cause| format!("failed: {cause}"), |()| "ok".into());
        writeln!(std::io::stdout(), "{name}: {verdict}")?;
    }
    Ok(code)
}
