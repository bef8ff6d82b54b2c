//! `handback detect` and `completions`.

use std::process::ExitCode;

use clap::CommandFactory;
use serde_json::json;

use super::output::say;
use crate::{client, limits};

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  handback detect                                 the tab that the agent used last
  handback detect --cdp localhost:9222 --json     the front tab of a plain browser

Exits 0 for a wall, 1 for none and 2 on an error.")]
pub struct Detect {
    /// Print JSON
    #[arg(long, env = "HANDBACK_JSON", value_parser = limits::switch)]
    json: bool,

    #[command(flatten)]
    client: client::Args,

    #[command(flatten)]
    tab: client::TabArgs,
}

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  source <(handback completions bash)
  handback completions fish > ~/.config/fish/completions/handback.fish")]
pub struct Completions {
    #[arg(ignore_case = true)]
    shell: clap_complete::Shell,
}

pub fn completions(args: &Completions) -> anyhow::Result<ExitCode> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut super::Cli::command(), "handback", &mut script);
    say(String::from_utf8(script)?.trim_end());
    Ok(ExitCode::SUCCESS)
}

pub async fn detect(Detect { json, client, tab }: Detect) -> anyhow::Result<ExitCode> {
    let client = client.connect(None).await?;
    let found = client.walls(&tab).await;
    client.close().await;
    let found = found?;
    if json {
        say(json!(found));
    } else if found.walls.is_empty() {
        say("NO_WALL");
    } else {
        for wall in &found.walls {
            say(format_args!("WALL={}", wall.kind));
        }
    }
    Ok(ExitCode::from(u8::from(found.walls.is_empty())))
}
