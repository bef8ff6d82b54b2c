//! The flags of the human port and of all that reaches a person, and the start-up that a sidecar
//! and a hub share.

use std::{io::IsTerminal, net::SocketAddr, sync::Arc};

use secrecy::SecretString;

use super::assets;
use crate::{
    limits::{self, Limits},
    net::{server, token::Token},
    notify::{self, Channels, Sender},
    public_url::{self, PublicUrl},
};

#[derive(Debug, Clone, clap::Args)]
#[command(next_help_heading = "People")]
pub struct HumanArgs {
    /// Where the viewer, the dashboard and the operator's API listen
    #[arg(long, env = "HANDBACK_HUMAN_LISTEN", default_value = "127.0.0.1:9224", value_parser = server::address, value_name = "ADDRESS")]
    pub human_listen: SocketAddr,

    /// The token of the dashboard and of /api [default: random]
    #[arg(long, env = "HANDBACK_OPERATOR_TOKEN", hide_env_values = true, value_name = "TOKEN")]
    pub operator_token: Option<SecretString>,

    /// Let the agent read what the person types into password, code and card fields
    #[arg(long, env = "HANDBACK_NO_SHIELD", value_parser = limits::switch)]
    pub no_shield: bool,

    #[command(flatten)]
    assets: assets::Args,

    #[command(flatten)]
    pub reach: public_url::Args,

    #[command(flatten)]
    pub channels: notify::Args,

    #[command(flatten)]
    pub limits: Limits,
}

/// A human port that is bound, and answers nothing yet.
pub struct Bound {
    pub reach: PublicUrl,
    pub channels: Channels,
    pub limits: Arc<Limits>,
    pub operator_token: Token,
    pub is_token_random: bool,
}

impl HumanArgs {
    pub fn given_token(&self) -> anyhow::Result<Option<Token>> {
        self.operator_token.as_ref().map(|text| Token::parse(text, "--operator-token")).transpose()
    }

    pub async fn bind(self, sender: Sender) -> anyhow::Result<Bound> {
        let given = self.given_token()?;
        let channels = Channels::new(self.channels, sender)?;
        let reach = PublicUrl::open(self.reach, self.human_listen, "--human-listen").await?;
        if reach.is_local() && !channels.is_empty() {
            tracing::warn!(
                "the links sent to channels open only on this machine; \
                 add --lan, --tunnel or --public-url"
            );
        }
        if !reach.is_local() && given.as_ref().is_some_and(|token| token.expose().len() < 16) {
            tracing::warn!("--operator-token is short enough to guess; use `openssl rand -hex 24`");
        }
        self.assets.apply();
        Ok(Bound {
            reach,
            channels,
            limits: Arc::new(self.limits),
            is_token_random: given.is_none(),
            operator_token: given.unwrap_or_else(Token::random),
        })
    }
}

impl Bound {
    /// A random token can be learnt in no other way. It goes to a terminal only, never to a log.
    pub fn print_dashboard_link(&self) {
        if self.is_token_random && std::io::stderr().is_terminal() {
            let (base, token) = (self.reach.public_url.borrow(), self.operator_token.expose());
            eprintln!("Dashboard: {}/#{token}", *base);
        }
    }
}
