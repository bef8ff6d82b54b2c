//! `handback login`: adding a login, and listing and forgetting those of a store, a sidecar or a hub.

use std::{process::ExitCode, sync::Arc};

use serde_json::json;

use super::output::{remark, say};
use crate::{
    client::OperatorArgs,
    feed::iso_time,
    limits,
    sharing::LoginName,
    store::{Listed, Store, StoreArgs},
    text::one_line,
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
#[command(after_help = "Examples:
  handback login list
  handback login list --url https://handback.example.com --operator-token TOKEN    a hub's")]
struct List {
    /// Print JSON
    #[arg(long, env = "HANDBACK_JSON", value_parser = limits::switch)]
    json: bool,

    #[command(flatten)]
    operator: OperatorArgs,

    #[command(flatten)]
    store: StoreArgs,
}

impl List {
    /// The store to open, unless the flags point to a running sidecar or hub.
    fn own_store(&self) -> anyhow::Result<Option<Arc<Store>>> {
        if self.operator.url().is_some() {
            return Ok(None);
        }
        let store = Store::new(self.store.clone())?;
        Ok((store.is_named() || self.operator.token().is_none()).then_some(store))
    }
}

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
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
    let logins = match args.own_store()? {
        Some(store) => store.list_logins().await?,
        None => args.operator.connect().await?.logins().await?,
    };
    if args.json {
        say(json!({"logins": logins}));
        return Ok(());
    }
    if logins.is_empty() {
        remark("No login is saved here. To look elsewhere, give --store or --url.\n");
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
    let owner = owner.as_deref();
    let forgotten = match list.own_store()? {
        Some(store) => store.forget_among(store.list_logins().await?, name.clone(), owner).await?,
        None => list.operator.connect().await?.forget_login(&name, owner).await?,
    };
    if list.json {
        say(json!(forgotten));
    } else {
        say(format_args!("Forgot {name}."));
    }
    Ok(())
}
