//! The flags of sign-in.

use std::time::Duration;

use anyhow::{Context, ensure};
use openidconnect::{ClientId, ClientSecret, IssuerUrl};
use secrecy::{ExposeSecret, SecretString};

use super::provider::Provider;
use crate::{limits, public_url};

const DISCOVERY_PATH: &str = "/.well-known/openid-configuration";

#[derive(Debug, Clone, clap::Args)]
#[group(id = "sign-in")]
#[command(next_help_heading = "Sign-in")]
pub struct SignInArgs {
    /// Let people sign in with this OpenID Connect provider; `people` in --policy gives them roles
    #[arg(long, env = "HANDBACK_OIDC_ISSUER", requires = "oidc_client_id", value_name = "URL")]
    oidc_issuer: Option<String>,

    /// The provider's id for handback, whose redirect address is /auth/callback under --public-url
    #[arg(long, env = "HANDBACK_OIDC_CLIENT_ID", requires = "oidc_issuer", value_name = "ID")]
    oidc_client_id: Option<String>,

    /// That client's secret, unless it is a public client
    #[arg(
        long,
        env = "HANDBACK_OIDC_CLIENT_SECRET",
        hide_env_values = true,
        allow_hyphen_values = true,
        requires = "oidc_issuer",
        value_name = "SECRET"
    )]
    oidc_client_secret: Option<SecretString>,

    /// The claim that lists a person's groups
    #[arg(long, env = "HANDBACK_OIDC_GROUPS_CLAIM", default_value = "groups", value_name = "NAME")]
    oidc_groups_claim: String,

    /// How long a sign-in lasts, and so how long a change of groups at the provider may go unseen
    #[arg(long, env = "HANDBACK_SIGN_IN_LIFETIME", default_value = "12h", value_parser = limits::duration, value_name = "DURATION")]
    sign_in_lifetime: Duration,

    /// Make a link need a sign-in, with a role that covers it, as well as its token
    #[arg(long, env = "HANDBACK_REQUIRE_SIGN_IN", value_parser = limits::switch)]
    require_sign_in: bool,
}

/// The checked flags.
pub struct SignInSettings {
    pub(super) provider: Provider,
    pub(super) lifetime: Duration,
    pub(super) is_required: bool,
}

impl SignInArgs {
    /// Asks the provider nothing, so that handback starts while it is down.
    pub fn check(&self) -> anyhow::Result<Option<SignInSettings>> {
        let (Some(issuer), Some(id)) = (&self.oidc_issuer, &self.oidc_client_id) else {
            ensure!(!self.require_sign_in, "--require-sign-in needs --oidc-issuer");
            return Ok(None);
        };
        ensure!(!id.trim().is_empty(), "--oidc-client-id is empty");
        ensure!(self.sign_in_lifetime.as_secs() > 0, "--sign-in-lifetime must be at least 1s");
        let secret = self.oidc_client_secret.as_ref().map(|text| text.expose_secret().trim());
        let provider = Provider::new(
            parse_issuer(issuer)?,
            ClientId::new(id.trim().into()),
            secret.filter(|text| !text.is_empty()).map(|text| ClientSecret::new(text.into())),
            self.oidc_groups_claim.trim().into(),
        )?;
        let (lifetime, is_required) = (self.sign_in_lifetime, self.require_sign_in);
        Ok(Some(SignInSettings { provider, lifetime, is_required }))
    }
}

fn parse_issuer(text: &str) -> anyhow::Result<IssuerUrl> {
    let text = text.trim();
    let issuer = IssuerUrl::new(text.strip_suffix(DISCOVERY_PATH).unwrap_or(text).into()).ok();
    let is_safe = |issuer: &IssuerUrl| match issuer.url().scheme() {
        "https" => true,
        "http" => public_url::is_local(issuer.url()),
        _ => false,
    };
    issuer.filter(is_safe).context(
        "--oidc-issuer must be an https address, such as https://id.example.com; http is only for this machine",
    )
}
