//! Reaches the human port of a sidecar or a hub, as its operator.

use anyhow::{Context, anyhow, bail};
use secrecy::{ExposeSecret, SecretString};

use super::{Client, Remote};
use crate::{
    handoff::{Code, Refusal},
    upstream::Address,
};

const DEFAULT_URL: &str = "http://127.0.0.1:9224";

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Operator")]
pub struct OperatorArgs {
    /// The dashboard's address, a sidecar's or a hub's, with or without its #token [default: http://127.0.0.1:9224]
    #[arg(long, env = "HANDBACK_URL", hide_env_values = true, value_name = "URL")]
    url: Option<SecretString>,

    /// That sidecar's or hub's --operator-token
    #[arg(long, env = "HANDBACK_OPERATOR_TOKEN", hide_env_values = true, value_name = "TOKEN")]
    operator_token: Option<SecretString>,
}

/// An empty variable, as a template leaves it, is one that is not set.
fn given(text: &Option<SecretString>) -> Option<&str> {
    text.as_ref().map(|text| text.expose_secret().trim()).filter(|text| !text.is_empty())
}

impl OperatorArgs {
    pub fn url(&self) -> Option<&str> {
        given(&self.url)
    }

    pub fn token(&self) -> Option<&str> {
        given(&self.operator_token)
    }

    /// With the token after its `#`, if it has one.
    pub(super) fn address(&self) -> anyhow::Result<(Address, Option<SecretString>)> {
        let url = self.url().unwrap_or(DEFAULT_URL);
        let address =
            Address::parse(url).map_err(|cause| anyhow!("--url is not an address: {cause}"))?;
        let in_url = url.split_once('#').map(|(_, token)| token).filter(|token| !token.is_empty());
        let in_url =
            in_url.map(|token| percent_encoding::percent_decode_str(token).decode_utf8_lossy());
        Ok((address, in_url.as_deref().map(SecretString::from)))
    }

    pub async fn connect(&self) -> anyhow::Result<Client> {
        let (address, in_url) = self.address()?;
        let token = in_url.or(self.token().map(SecretString::from));
        let token =
            token.context("give --operator-token, or the dashboard's whole link as --url")?;
        let client = Client::Handback(Remote::operator(address.clone(), &token)?.into());
        let Err(fault) = client.list().await else { return Ok(client) };
        match fault.downcast_ref::<Refusal>().map(|refusal| refusal.code) {
            Some(Code::Unauthorized) => bail!("{address} refuses this --operator-token"),
            Some(Code::NotFound) | None => {
                bail!("{fault}\nGive the address of a sidecar's or a hub's dashboard as --url.")
            }
            Some(_) => Err(fault),
        }
    }
}
