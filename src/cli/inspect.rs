//! `handback detect`, `list`, `cancel` and `completions`.

use std::{process::ExitCode, time::Duration};

use anyhow::bail;
use clap::CommandFactory;
use serde_json::json;

use super::output::{clock, remark, say};
use crate::{client, handoff::HandoffId, limits, text::one_line};

#[derive(Debug, clap::Args)]
pub struct Common {
    /// Print JSON
    #[arg(long, env = "HANDBACK_JSON", value_parser = limits::switch)]
    json: bool,

    #[command(flatten)]
    client: client::Args,
}

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  handback detect                                 the tab that the agent used last
  handback detect --cdp localhost:9222 --json     the front tab of a plain browser

Exits 0 for a wall, 1 for none and 2 on an error.")]
pub struct Detect {
    #[command(flatten)]
    common: Common,

    #[command(flatten)]
    tab: client::TabArgs,
}

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  handback list
  handback list --json | jq -r '.handoffs[].url'")]
pub struct List {
    #[command(flatten)]
    common: Common,
}

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  handback cancel                         the only pending handoff
  handback cancel 5f0c2a9e41b7d3c8a016    one that `handback list` shows")]
pub struct Cancel {
    /// The handoff's id [default: the only pending one]
    id: Option<String>,

    #[command(flatten)]
    common: Common,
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

pub async fn detect(Detect { common, tab }: Detect) -> anyhow::Result<ExitCode> {
    let client = common.client.connect(None).await?;
    let found = client.walls(&tab).await;
    client.close().await;
    let found = found?;
    match common.json {
        true => say(json!(found)),
        false if found.walls.is_empty() => say("NO_WALL"),
        false => found.walls.iter().for_each(|wall| say(format_args!("WALL={}", wall.kind))),
    }
    Ok(ExitCode::from(u8::from(found.walls.is_empty())))
}

pub async fn list(List { common }: List) -> anyhow::Result<ExitCode> {
    let pending = common.client.handback().await?.list().await?;
    if common.json {
        say(json!(pending));
    } else if pending.handoffs.is_empty() {
        remark("No handoff is pending.\n");
    }
    for record in pending.handoffs.iter().filter(|_| !common.json) {
        let age = clock(Duration::from_millis(record.duration_ms));
        let (state, reason) =
            (if record.human_seen { "opened" } else { "waiting" }, one_line(&record.reason));
        say(format_args!("{}  {}  {state:7}  {age:>5}  {reason}", record.handoff_id, record.mode));
    }
    Ok(ExitCode::SUCCESS)
}

pub async fn cancel(Cancel { id, common }: Cancel) -> anyhow::Result<ExitCode> {
    let client = common.client.handback().await?;
    let id = match id {
        Some(id) if id.trim().is_empty() => bail!("the id is empty"),
        Some(id) => HandoffId(id),
        None => match &client.list().await?.handoffs[..] {
            [only] => only.handoff_id.clone(),
            [] => bail!("no handoff is pending"),
            several => {
                bail!("{} handoffs are pending: give an id from `handback list`", several.len())
            }
        },
    };
    super::raise::report(&client.cancel(&id).await?, common.json);
    Ok(ExitCode::SUCCESS)
}
