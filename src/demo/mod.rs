//! `handback demo`: a bank, an agent that gets stuck there, and the terminal as the authenticator.
//! Nothing is staged: the agent goes through the agent port, and the bank checks the code.

mod agent;
mod site;
mod tab;
mod totp;

use std::{
    io::{self, IsTerminal, Write},
    net::Ipv4Addr,
    time::SystemTime,
};

use anyhow::{Context, Result};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

use self::{agent::DemoAgent, site::Bank, totp::Totp};
use crate::{
    handoff::Mode,
    net::{server, token::Token},
    sidecar::Sidecar,
};

/// The bank's port is not known yet.
pub const POLICY: &str = "rules:
  - name: payments
    request: { method: POST, url: 'http://127.0.0.1:*/pay' }
    then: ask
";

/// Runs the agent's task, and returns whether a person saw it through.
pub async fn run(sidecar: &Sidecar, mode: Mode) -> Result<bool> {
    let password = Token::random();
    let totp = (mode == Mode::Takeover).then(|| Totp::new(Token::random().expose().as_bytes()));
    let bank = Bank::new(password.clone(), totp.clone());
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let site = format!("http://{}/", listener.local_addr()?);
    let serving = server::serve(listener, bank.routes(), sidecar.registry.limits.clone(), None);
    let _serving = AbortOnDropHandle::new(tokio::spawn(serving));

    // The link comes from the operator's side, as an agent never gets an approval's.
    let prompt = async |id| {
        if let Some(link) = sidecar.registry.url(&id) {
            prompt(&link, totp.as_ref()).await;
        }
    };
    let mut agent =
        DemoAgent::sign_in(&cdp_address(sidecar)?, site, password.expose(), prompt).await?;
    match mode {
        Mode::Takeover => agent.read_balance().await,
        Mode::Approval => {
            let announce = async {
                announce_ask(sidecar).await;
                std::future::pending().await
            };
            tokio::select! { paid = agent.pay_invoice() => paid, never = announce => never }
        }
    }
}

/// The agent knows nothing of the rule, so this side tells of it.
async fn announce_ask(sidecar: &Sidecar) {
    let mut feed = sidecar.registry.feed.subscribe();
    loop {
        if let Some(link) =
            sidecar.registry.feed.pending().first().and_then(|it| it.record.url.clone())
        {
            print(format_args!(
                "\nhandback stopped that request before it reached the bank, by this policy:\n\n{POLICY}"
            ));
            return prompt(&link, None).await;
        }
        feed.next().await;
    }
}

fn cdp_address(sidecar: &Sidecar) -> Result<String> {
    let address = sidecar.agent_address.context("the sidecar has no agent port")?;
    let token = sidecar.agent_token.as_ref().map(Token::expose).unwrap_or_default();
    Ok(format!("ws://{address}/?handback_token={}", utf8_percent_encode(token, NON_ALPHANUMERIC)))
}

/// With a second factor this never returns, but prints each new code.
async fn prompt(link: &str, totp: Option<&Totp>) {
    let task = match totp {
        Some(_) => {
            "\nThe agent is paused. Open the link, type the code into the page, then press \"Hand back\"."
        }
        None => "Open the link, then approve or deny the payment.",
    };
    print(task);
    // On a terminal the sidecar prints each link itself.
    if !(io::stdout().is_terminal() && io::stderr().is_terminal()) {
        print(format_args!("  Link: {link}"));
    }
    let Some(totp) = totp else { return };
    let mut shown = String::new();
    loop {
        let (code, left) = totp.code(SystemTime::now());
        if code != shown {
            print(format_args!("  Current code: {code}"));
            shown = code;
        }
        tokio::time::sleep(left).await;
    }
}

/// `println!` would panic once a reader such as `head` has left.
fn print(line: impl std::fmt::Display) {
    writeln!(io::stdout(), "{line}").ok();
}
