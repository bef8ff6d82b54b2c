//! `handback policy check`.

use std::{path::PathBuf, process::ExitCode};

use anyhow::{Context, anyhow, ensure};
use url::Url;

use super::output::say;
use crate::{
    policy::{Body, Policy, Request},
    policy_source,
};

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Check a policy file, and tell what it makes of a request or a command
    Check(Check),
}

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  handback policy check policy.yaml
  handback policy check policy.yaml --request 'POST https://shop.example/refund' --body amount=90

Exits 0 for a good file, whatever the verdict, and 2 for a bad one.")]
pub struct Check {
    /// The policy file
    file: PathBuf,

    /// A method and an address, such as 'POST https://shop.example/refund'
    #[arg(long, value_name = "REQUEST")]
    request: Option<String>,

    /// The request's body: a form or JSON
    #[arg(long, requires = "request", allow_hyphen_values = true, value_name = "TEXT")]
    body: Option<String>,

    /// The body's Content-Type [default: JSON if it begins with { or [, and otherwise a form]
    #[arg(long, requires = "body", value_name = "TYPE")]
    content_type: Option<String>,

    /// A CDP command, such as DOM.setFileInputFiles
    #[arg(long, conflicts_with = "request", value_name = "METHOD")]
    command: Option<String>,
}

pub async fn run(Command::Check(check): Command) -> anyhow::Result<ExitCode> {
    let file = check.file.display();
    let text =
        policy_source::read(&check.file).await.map_err(|cause| anyhow!("{file}: {cause}"))?;
    let policy = Policy::parse(&text).with_context(|| file.to_string())?;
    let rule = if let Some(line) = &check.request {
        let (method, url) = request_line(line)?;
        let body = check.body.unwrap_or_default();
        let content_type = check.content_type.unwrap_or_else(|| usual_type(&body).into());
        let (headers, body) =
            (&[("content-type".into(), content_type)], Body::Whole(body.as_ref()));
        policy.rule_for_request(&Request { method: &method, url: &url, headers, body })
    } else if let Some(method) = &check.command {
        policy.rule_for_command(method.trim())
    } else {
        let (rules, walls, people) = (policy.rules.len(), policy.walls.len(), policy.people.len());
        say(format_args!("{file} is good. Rules: {rules}. Walls: {walls}. People: {people}."));
        return Ok(ExitCode::SUCCESS);
    };
    match rule {
        Some(rule) => say(format_args!("{}: {}", rule.name, rule.then)),
        None => say("no rule matches: allow"),
    }
    Ok(ExitCode::SUCCESS)
}

/// An address alone is a GET.
fn request_line(line: &str) -> anyhow::Result<(String, Url)> {
    const FORM: &str = "--request is a method and an address, like 'POST https://shop.example/pay'";
    let line = line.trim();
    let (method, address) = line.split_once(char::is_whitespace).unwrap_or(("GET", line));
    let url = Url::parse(address.trim()).context(FORM)?;
    ensure!(method.bytes().all(|byte| byte.is_ascii_alphabetic()), FORM);
    ensure!(["http", "https"].contains(&url.scheme()), FORM);
    Ok((method.to_uppercase(), url))
}

fn usual_type(body: &str) -> &'static str {
    if body.trim_start().starts_with(['{', '[']) {
        "application/json"
    } else {
        "application/x-www-form-urlencoded"
    }
}
