//! `handback code`.

use std::process::ExitCode;

use anyhow::{Context, ensure};
use secrecy::{ExposeSecret, SecretString};
use serde_json::json;
use tokio::io::AsyncReadExt;

use super::output::{remark, say};
use crate::{
    client::{self, OperatorArgs},
    code::MAX_MESSAGE_BYTES,
    handoff::options::parse_labels,
    limits,
    text::one_line,
};

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  handback code 482913                       with HANDBACK_CODE_TOKEN or HANDBACK_OPERATOR_TOKEN set
  handback code --label account=ops <a.eml   a whole email, for the takeover with that label
  handback code --url \"$HANDOFF_URL\" 482913  for the takeover of that link

It prints passed, next or kept and exits with 0, or refused or unknown and exits with 1.")]
pub struct Args {
    /// The code, or the text or email that it is in [default: the standard input]
    text: Vec<SecretString>,

    /// A label that the takeover must have; repeatable
    #[arg(long, env = "HANDBACK_LABEL", value_name = "NAME=VALUE")]
    label: Vec<String>,

    /// Print JSON
    #[arg(long, env = "HANDBACK_JSON", value_parser = limits::switch)]
    json: bool,

    /// The sidecar's or hub's --code-token, in place of its operator token
    #[arg(long, env = "HANDBACK_CODE_TOKEN", hide_env_values = true, value_name = "TOKEN")]
    code_token: Option<SecretString>,

    #[command(flatten)]
    operator: OperatorArgs,
}

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let labels = parse_labels(&args.label)?;
    // A label that came out empty would let the code go to any takeover.
    let is_blank = args.label.iter().any(|label| label.trim().is_empty());
    ensure!(!is_blank, "a label is empty; write it like team=billing, or leave it out");
    let destination = client::CodeDestination::new(&args.operator, &args.code_token)?;
    let mut text = Vec::from_iter(args.text.iter().map(ExposeSecret::expose_secret)).join(" ");
    if args.text.is_empty() || text == "-" {
        text = read_input().await?;
    }
    ensure!(!text.trim().is_empty(), "give the code as an argument, or on the standard input");
    let reply = destination.send(&text, &labels).await?;
    if args.json {
        say(json!(reply));
    } else {
        say(one_line(&reply.result));
        if let Some(message) = &reply.message {
            remark(format_args!("The page says: {}\n", one_line(message)));
        }
    }
    let is_good = ["passed", "next", "kept"].contains(&&*reply.result);
    Ok(if is_good { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

async fn read_input() -> anyhow::Result<String> {
    let mut bytes = Vec::new();
    let mut input = tokio::io::stdin().take(MAX_MESSAGE_BYTES as u64 + 1);
    input.read_to_end(&mut bytes).await.context("the standard input cannot be read")?;
    ensure!(bytes.len() <= MAX_MESSAGE_BYTES, "the text is over {MAX_MESSAGE_BYTES} bytes");
    Ok(String::from_utf8_lossy(&bytes).into())
}
