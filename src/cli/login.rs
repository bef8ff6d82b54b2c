//! `handback login`: adding a login, and listing and forgetting those of a running sidecar or hub.

use std::process::ExitCode;

use serde_json::json;

use super::output::{remark, say};
use crate::{
    client::OperatorArgs, feed::iso_time, limits, sharing::LoginName, store::Listed, text::one_line,
};

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: LoginCommand,
}

#[derive(Debug, clap::Subcommand)]
enum LoginCommand {
    /// Have a person sign in, and save that for agents
    Add(Box<super::login_add::Args>),
    /// List the saved logins
    List(List),
    /// Delete a saved login, so that its next takeover asks a person
    Forget(Forget),
}

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples, with HANDBACK_OPERATOR_TOKEN set:
  handback login list
  handback login list --url https://handback.example.com    a hub's")]
struct List {
    /// Print JSON
    #[arg(long, env = "HANDBACK_JSON", value_parser = limits::switch)]
    json: bool,

    #[command(flatten)]
    operator: OperatorArgs,
}

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples, with HANDBACK_OPERATOR_TOKEN set:
  handback login forget git/ops-bot

Agents that are signed in stay so. To end their session, sign out on the site.")]
struct Forget {
    /// The login's name
    name: String,

    /// Whose login, if several have one of that name, as `handback login list` shows it
    #[arg(long, env = "HANDBACK_OWNER", value_name = "NAMESPACE/ACCOUNT")]
    owner: Option<String>,

    #[command(flatten)]
    list: List,
}

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    match args.command {
        LoginCommand::Add(args) => return super::login_add::run(*args).await,
        LoginCommand::List(args) => list(args).await?,
        LoginCommand::Forget(args) => forget(args).await?,
    }
    Ok(ExitCode::SUCCESS)
}

async fn list(args: List) -> anyhow::Result<()> {
    let logins = args.operator.connect().await?.logins().await?;
    if args.json {
        say(json!({"logins": logins}));
        return Ok(());
    }
    if logins.is_empty() {
        remark("No login is saved.\n");
    }
    let width = logins.iter().map(|login| login.name.chars().count()).max().unwrap_or_default();
    for Listed { name, owner, sites, used_at, .. } in &logins {
        let owner =
            if owner.is_shared() { String::new() } else { format!("{}  ", one_line(&owner.0)) };
        let (name, sites) = (one_line(name), one_line(&sites.join(", ")));
        say(format_args!("{name:width$}  used {:.16}Z  {owner}{sites}", iso_time(*used_at as u64)));
    }
    Ok(())
}

async fn forget(Forget { name, owner, list }: Forget) -> anyhow::Result<()> {
    let name = LoginName::parse(&name)?;
    let forgotten = list.operator.connect().await?.forget_login(&name, owner.as_deref()).await?;
    if list.json {
        say(json!(forgotten));
    } else {
        say(format_args!("Forgot {name}."));
    }
    Ok(())
}
