//! `handback mcp`.

use std::{process::ExitCode, sync::Arc};

use rmcp::{ServiceExt, service::ServerInitializeError};
use tokio::io;

use super::signals::Signals;
use crate::mcp::{McpSettings, Server};

#[derive(Debug, clap::Args)]
#[command(mut_args = super::raise::for_a_caller, after_help = r#"Example, in an MCP host's settings, with `handback proxy` running:
  "handback":   { "command": "handback", "args": ["mcp"] },
  "playwright": { "command": "npx", "args": ["@playwright/mcp", "--cdp-endpoint", "http://127.0.0.1:9223"] }

The flags for people and channels apply with a plain browser; a running handback uses its own.
Give that handback's --operator-token, and an approval's link is opened for the host's user too."#)]
pub struct Args {
    #[command(flatten)]
    settings: McpSettings,
}

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let mut signals = Signals::listen()?;
    let server = Arc::new(Server::new(args.settings));
    // rmcp lets calls run on for five seconds after the input ends, and a host may kill us sooner.
    let (input, mut feed) = io::duplex(8192);
    let reading = async {
        io::copy(&mut io::stdin(), &mut feed).await.ok();
        drop(feed);
        server.withdraw().await;
        std::future::pending().await
    };
    let serving = async {
        match server.clone().serve((input, io::stdout())).await {
            Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
            running => anyhow::Ok(running?.waiting().await.map(drop)?),
        }
    };
    let ended = tokio::select! {
        ended = serving => ended,
        ended = reading => ended,
        _ = signals.next() => Ok(()),
    };
    server.close().await;
    ended.map(|()| ExitCode::SUCCESS)
}
