//! `handback login add`: a person signs in ahead of any agent.

use std::{process::ExitCode, time::Duration};

use serde_json::json;

use super::{
    raise::{Waiting, for_a_caller, page, report, see_through, unless_stopped},
    signals::Signals,
};
use crate::{
    client::{self, Client},
    human_port::HumanArgs,
    limits,
    sharing::LoginName,
    upstream::local::LocalArgs,
};

#[derive(Debug, clap::Args)]
#[command(mut_args = for_a_caller, after_help = "Examples:
  handback login add git/ops-bot https://git.example/user/login
  handback login add git/ops-bot https://git.example/user/login --cdp localhost:9223

It starts a browser, and saves to --store. With --cdp it opens a new context in the browser of a
running handback, which saves to its own store or its hub's.
Exits 0 if the login was saved, 1 if it was not and 2 on an error.")]
pub struct Args {
    /// The login's name, such as git/ops-bot
    name: String,

    /// The page on which to sign in
    #[arg(value_name = "URL")]
    page: String,

    /// How long to wait for the person [default: 5m]
    #[arg(long, env = "HANDBACK_TIMEOUT", value_parser = limits::duration, value_name = "DURATION")]
    timeout: Option<Duration>,

    /// Print the final record as JSON, and the other lines on the standard error
    #[arg(long, env = "HANDBACK_JSON", value_parser = limits::switch)]
    json: bool,

    #[command(flatten)]
    client: client::Args,

    #[command(flatten)]
    local: LocalArgs,

    #[command(flatten)]
    human: HumanArgs,
}

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let (name, url) = (LoginName::parse(&args.name)?, page(&args.page, "the URL")?);
    let mut signals = Signals::listen()?;
    let connecting = async {
        if args.client.names_an_address() {
            return args.client.connect(Some(args.human.clone())).await;
        }
        Client::serve(None, args.local.clone(), args.human.clone()).await
    };
    let Some(client) = unless_stopped(&mut signals, connecting).await? else {
        return Ok(ExitCode::FAILURE);
    };
    let adding = async {
        let Some((_context, tab)) = unless_stopped(&mut signals, client.open_apart(&url)).await?
        else {
            return Ok(false);
        };
        let options = json!({
            "reason": format!("Sign in as {name}, then hand back"),
            "login": name,
            "signInAgain": true,
            "targetId": tab,
            "timeoutMs": args.timeout.map(|time| time.as_millis()),
        });
        let waiting = Waiting { json: args.json, timeout: args.timeout };
        let record = see_through(waiting, &client, options, &mut signals).await?;
        report(&record, args.json);
        // It may have joined an agent's sign-in, which was saved.
        anyhow::Ok(record.outcome.is_success() && record.saved != Some(false))
    };
    let is_saved = adding.await;
    client.close().await;
    Ok(ExitCode::from(u8::from(!is_saved?)))
}
