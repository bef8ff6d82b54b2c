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
        Mode::Approval => agent.pay_invoice().await,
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
        Some(_) => "type the code into the page, then press \"Hand back\"",
        None => "then approve or deny the payment",
    };
    print(format_args!("\nThe agent is paused. Open the link, {task}."));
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
