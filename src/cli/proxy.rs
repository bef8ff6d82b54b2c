//! `handback proxy`.

use std::{
    io::{IsTerminal, stderr, stdout},
    process::ExitCode,
    time::Duration,
};

use super::signals::{Signals, Stop};
use crate::{
    limits,
    public_url::dialable,
    sidecar::{Sidecar, SidecarArgs},
    telemetry,
};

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
    if !stdout().is_terminal() {
        telemetry::print_events()?;
    }
    let mut signals = Signals::listen()?;
    let sidecar = tokio::select! {
        started = args.sidecar.start() => started?,
        _ = signals.next() => return Ok(ExitCode::SUCCESS),
    };
    sidecar.warn_if_unheard();
    if stderr().is_terminal() {
        say_what_next(&sidecar);
    }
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

fn say_what_next(sidecar: &Sidecar) {
    let Some(mut address) = sidecar.agent_address else { return };
    address.set_ip(dialable(address.ip()));
    let (query, token_flag) = match sidecar.agent_token {
        Some(_) => ("/?handback_token=<your --agent-token>", " --agent-token …"),
        None => ("", ""),
    };
    let scheme = if sidecar.agent_token.is_some() { "ws" } else { "http" };
    telemetry::print_after_logs(format!(
        "
handback is ready. Next:
  1. Connect your agent here, in place of its browser. In Playwright:
       chromium.connectOverCDP('{scheme}://{address}{query}')
  2. Have it ask for a person. To try that now, run this in another terminal:
       handback raise --cdp {address}{token_flag} --reason 'Try it out'
  3. Open the link, which appears here and on the dashboard.
Ctrl-C stops handback.
"
    ));
}
