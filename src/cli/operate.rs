//! `handback pause`, `list` and `cancel`: the queue of a running sidecar or hub.

use std::{
    io::{IsTerminal, stderr},
    process::ExitCode,
    time::Duration,
};

use anyhow::bail;
use serde_json::json;

use super::output::{clock, remark, say};
use crate::{
    client::{self, Client, Listed, OperatorArgs},
    handoff::HandoffId,
    limits,
    notify::terminal,
    text::one_line,
};

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples, with HANDBACK_OPERATOR_TOKEN set:
  handback pause                                  the agent of the sidecar on this machine
  handback pause --url https://handback.example.com --pod agent-7

It prints the link and exits. The agent goes on after Hand back, `handback cancel` or --timeout.")]
pub struct Pause {
    /// What the person who opens the link is told
    #[arg(
        long,
        env = "HANDBACK_REASON",
        default_value = "Paused by an operator",
        allow_hyphen_values = true,
        value_name = "TEXT"
    )]
    reason: String,

    /// How long to wait for the person [default: 5m]
    #[arg(long, env = "HANDBACK_TIMEOUT", value_parser = limits::duration, value_name = "DURATION")]
    timeout: Option<Duration>,

    /// On a hub, the pod whose agent to pause, or a --sidecar's host and port
    #[arg(long, env = "HANDBACK_POD", value_name = "NAME")]
    pod: Option<String>,

    /// The agent to pause, by its agentId in the feed
    #[arg(long, env = "HANDBACK_AGENT_ID", value_name = "ID")]
    agent_id: Option<String>,

    /// Print JSON
    #[arg(long, env = "HANDBACK_JSON", value_parser = limits::switch)]
    json: bool,

    #[command(flatten)]
    operator: OperatorArgs,

    #[command(flatten)]
    tab: client::TabArgs,
}

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  handback list
  handback list --json | jq -r '.handoffs[].url'
  handback list --url https://handback.example.com    a hub's, with HANDBACK_OPERATOR_TOKEN set")]
pub struct List {
    /// Print JSON
    #[arg(long, env = "HANDBACK_JSON", value_parser = limits::switch)]
    json: bool,

    #[command(flatten)]
    agent: client::Args,

    #[command(flatten)]
    operator: OperatorArgs,
}

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  handback cancel                         the only pending handoff
  handback cancel 5f0c2a9e41b7d3c8a016    one that `handback list` shows")]
pub struct Cancel {
    /// The handoff's id [default: the only pending one]
    id: Option<String>,

    #[command(flatten)]
    list: List,
}

impl List {
    /// A token that is only in the environment does not overrule an agent's --cdp.
    async fn connect(&self) -> anyhow::Result<Client> {
        let Self { operator, agent, .. } = self;
        if operator.url().is_some() || (operator.token().is_some() && !agent.names_an_address()) {
            return operator.connect().await;
        }
        agent.handback().await
    }
}

pub async fn pause(args: Pause) -> anyhow::Result<ExitCode> {
    let mut options = json!(args.tab);
    options["reason"] = args.reason.into();
    options["timeoutMs"] = json!(args.timeout.map(|time| time.as_millis()));
    options["agentId"] = args.agent_id.into();
    if let Some(pod) = args.pod {
        options["pod"] = pod.into();
    }
    let record = args.operator.connect().await?.raise(options).await?;
    if args.json {
        say(json!(record));
        return Ok(ExitCode::SUCCESS);
    }
    let (id, link) = (one_line(&record.handoff_id.0), one_line(&record.url.unwrap_or_default()));
    say(format_args!("HANDOFF_ID={id}\nHANDOFF_URL={link}"));
    if stderr().is_terminal() {
        let invitation = terminal::invitation(&link);
        remark(format_args!(
            "\n{invitation}\nThe agent is paused until you hand back, or cancel.\n"
        ));
    }
    Ok(ExitCode::SUCCESS)
}

pub async fn list(args: List) -> anyhow::Result<ExitCode> {
    let pending = args.connect().await?.list().await?;
    if args.json {
        say(json!(pending));
        return Ok(ExitCode::SUCCESS);
    }
    if pending.handoffs.is_empty() {
        remark("No handoff is pending.\n");
    }
    for Listed { record, more } in &pending.handoffs {
        let age = clock(Duration::from_millis(record.duration_ms));
        let state = if record.human_seen { "opened" } else { "waiting" };
        let pod = more.get("pod").and_then(|pod| pod.as_str());
        let pod = pod.map(|pod| format!("{}  ", one_line(pod))).unwrap_or_default();
        let (id, mode, reason) = (&record.handoff_id, record.mode, one_line(&record.reason));
        say(format_args!("{id}  {mode}  {state:7}  {age:>5}  {pod}{reason}"));
    }
    Ok(ExitCode::SUCCESS)
}

pub async fn cancel(Cancel { id, list }: Cancel) -> anyhow::Result<ExitCode> {
    let client = list.connect().await?;
    let id = match id {
        Some(id) if id.trim().is_empty() => bail!("the id is empty"),
        Some(id) => HandoffId(id),
        None => match &client.list().await?.handoffs[..] {
            [only] => only.record.handoff_id.clone(),
            [] => bail!("no handoff is pending"),
            several => {
                bail!("{} handoffs are pending: give an id from `handback list`", several.len())
            }
        },
    };
    super::raise::report(&client.cancel(&id).await?, list.json);
    Ok(ExitCode::SUCCESS)
}
