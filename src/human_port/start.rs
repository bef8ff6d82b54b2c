//! The flags of the human port and of all that reaches a person, and the start-up that a sidecar
//! and a hub share.

use std::{io::IsTerminal, net::SocketAddr, sync::Arc};

use secrecy::{ExposeSecret, SecretString};

use super::assets;
use crate::{
    limits::{self, Limits},
    net::{server, token::Token},
    notify::{self, Channels, Sender},
    public_url::{self, PublicUrl},
    store::{Store, StoreArgs},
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

    /// A token that opens only POST /api/codes, for an SMS gateway
    #[arg(long, env = "HANDBACK_CODE_TOKEN", hide_env_values = true, value_name = "TOKEN")]
    code_token: Option<SecretString>,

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
    store: StoreArgs,

    #[command(flatten)]
    pub limits: Limits,
}

/// The checked flags of a human port.
pub struct HumanPort<Port = public_url::Plan> {
    pub port: Port,
    pub channels: Channels,
    pub limits: Arc<Limits>,
    pub store: Arc<Store>,
    pub operator_token: Token,
    pub is_token_random: bool,
    pub code_token: Option<Token>,
}

/// A human port that is bound, and answers nothing yet.
pub type Bound = HumanPort<PublicUrl>;

impl HumanArgs {
    pub async fn check(self, sender: Sender) -> anyhow::Result<HumanPort> {
        let given = self.operator_token.map(|text| Token::parse(&text, "--operator-token"));
        let given = given.transpose()?;
        let code_token = self.code_token.filter(|text| !text.expose_secret().trim().is_empty());
        let code_token = code_token.map(|text| Token::parse(&text, "--code-token")).transpose()?;
        for (token, flag) in [(&given, "--operator-token"), (&code_token, "--code-token")] {
            if let Some((token, exposure)) =
                token.as_ref().zip(self.reach.exposure(self.human_listen))
            {
                token.refuse_if_guessable(flag, exposure)?;
            }
        }
        if let (Some(operator), Some(code)) = (&given, &code_token) {
            anyhow::ensure!(
                !operator.matches(code.expose()),
                "--code-token must differ from --operator-token, or it would open every route"
            );
        }
        self.assets.apply();
        Ok(HumanPort {
            code_token,
            is_token_random: given.is_none(),
            operator_token: given.unwrap_or_else(Token::random),
            channels: Channels::new(self.channels, sender)?,
            port: self.reach.check(self.human_listen).await?,
            limits: Arc::new(self.limits),
            store: Store::new(self.store)?,
        })
    }
}

impl HumanPort {
    pub async fn bind(self) -> anyhow::Result<Bound> {
        let Self { port, channels, limits, store, operator_token, is_token_random, code_token } =
            self;
        store.start().await?;
        let port = PublicUrl::open(port).await?;
        if port.is_local() && channels.has_bot() {
            tracing::info!(
                "approvals and codes are answered in the chat; for links that open on a phone, \
                 add --lan, --tunnel or --public-url"
            );
        } else if port.is_local() && !channels.is_empty() {
            tracing::warn!(
                "the links sent to channels open only on this machine; \
                 add --lan, --tunnel or --public-url"
            );
        }
        Ok(Bound { port, channels, limits, store, operator_token, is_token_random, code_token })
    }
}

impl Bound {
    /// A random token can be learnt in no other way. It goes to a terminal only, never to a log.
    pub fn print_dashboard_link(&self) {
        if !std::io::stderr().is_terminal() {
            return;
        }
        let base = self.port.public_url.borrow();
        if self.is_token_random {
            eprintln!("Dashboard: {}/#{}", *base, self.operator_token.expose());
        } else {
            eprintln!("Dashboard: {}/ (sign in with your --operator-token)", *base);
        }
    }
}
