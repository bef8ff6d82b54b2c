//! Puts a sidecar together from its flags, and takes it down. Every subcommand that serves a viewer
//! starts one.

use std::{io::IsTerminal, net::SocketAddr, sync::Arc, time::Duration};

use anyhow::{anyhow, ensure};
use axum::Router;
use clap::Args;
use secrecy::{ExposeSecret, SecretString};
use tokio::task::JoinSet;
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use crate::{
    desk::{Desk, Settings},
    human::{self, assets, auth::Operators},
    limits::{self, Limits},
    net::{server, token::Token},
    notify::{self, Channels, Sender},
    proxy,
    reach::{self, Reach},
    telemetry,
    upstream::{
        Address, Source, Upstream,
        local::{LocalArgs, LocalBrowser},
    },
};

/// Time for the last answers and screens to be written after a handoff is cancelled by shutdown.
const LAST_WORDS: Duration = Duration::from_millis(250);

/// Which browser the agents get.
#[derive(Debug, Clone, Args)]
pub struct BrowserArgs {
    /// The browser's http, https, ws or wss address [default: run a local browser]
    #[arg(
        long,
        env = "HANDBACK_UPSTREAM",
        hide_env_values = true,
        value_name = "URL",
        help_heading = "Browser"
    )]
    pub upstream: Option<SecretString>,

    /// How long an agent's connection waits for a browser that is not listening yet
    #[arg(long, env = "HANDBACK_UPSTREAM_WAIT", default_value = "5s", value_parser = limits::duration, value_name = "DURATION", help_heading = "Browser")]
    pub upstream_wait: Duration,

    #[command(flatten)]
    pub local: LocalArgs,
}

/// The human port, and all that reaches a person.
#[derive(Debug, Clone, Args)]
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
    pub assets: assets::Args,

    #[command(flatten)]
    pub reach: reach::Args,

    #[command(flatten)]
    pub channels: notify::Args,

    #[command(flatten)]
    pub limits: Limits,
}

/// The agent port and the admin port.
#[derive(Debug, Clone, Args)]
#[command(next_help_heading = "Ports")]
pub struct PortArgs {
    /// Where agents connect
    #[arg(long, env = "HANDBACK_LISTEN", default_value = "127.0.0.1:9223", value_parser = server::address, value_name = "ADDRESS")]
    pub listen: SocketAddr,

    /// The token that agents must give; required unless --listen is a loopback address
    #[arg(long, env = "HANDBACK_AGENT_TOKEN", hide_env_values = true, value_name = "TOKEN")]
    pub agent_token: Option<SecretString>,

    /// Where /metrics, /healthz and /readyz listen
    #[arg(long, env = "HANDBACK_ADMIN_LISTEN", default_value = "127.0.0.1:9225", value_parser = server::address, value_name = "ADDRESS")]
    pub admin_listen: SocketAddr,

    #[command(flatten)]
    pub agents: proxy::AgentArgs,

    #[command(flatten)]
    pub hub: human::pass::Args,
}

impl BrowserArgs {
    /// Starts the local browser, if there is to be one.
    async fn upstream(self) -> anyhow::Result<Arc<Upstream>> {
        let source = match self.upstream {
            Some(text) => {
                if self.local.is_used() {
                    tracing::warn!(
                        "--browser-path, --browser-arg, --headful and --profile do nothing with --upstream"
                    );
                }
                Source::Remote(
                    Address::parse(text.expose_secret()).map_err(|cause| {
                        anyhow!("--upstream is not a browser's address: {cause}")
                    })?,
                )
            }
            None => Source::Local(LocalBrowser::start(self.local).await?),
        };
        Ok(Upstream::new(source, self.upstream_wait))
    }
}

pub struct Sidecar {
    pub desk: Arc<Desk>,
    /// `None` when it was started without [`PortArgs`].
    pub agent_address: Option<SocketAddr>,
    pub agent_token: Option<Token>,
    audience: Audience,
    tasks: JoinSet<()>,
    /// The channels, and what stops them.
    telling: AbortOnDropHandle<()>,
    quiet: CancellationToken,
}

/// Who learns of a handoff, apart from the agent.
#[derive(PartialEq)]
enum Audience {
    /// A channel, the terminal or a hub tells someone.
    Told,
    /// Whoever has the operator token can look.
    Dashboard,
    Nobody,
}

impl Sidecar {
    /// Every flag is checked and every port is bound before the browser starts, and nothing is
    /// answered until it has.
    pub async fn start(
        browser: BrowserArgs,
        human: HumanArgs,
        ports: Option<PortArgs>,
    ) -> anyhow::Result<Self> {
        let token = |text: Option<&SecretString>, flag| {
            text.map(|text| Token::parse(text, flag)).transpose()
        };
        let operator_token =
            token(human.operator_token.as_ref(), "--operator-token")?.unwrap_or_else(Token::random);
        let agent_token =
            token(ports.as_ref().and_then(|ports| ports.agent_token.as_ref()), "--agent-token")?;
        ensure!(
            !agent_token.as_ref().is_some_and(|token| operator_token.matches(token.expose())),
            "--agent-token must differ from --operator-token, or agents could approve themselves"
        );
        let hub = ports.as_ref().map(|ports| ports.hub.verifier()).transpose()?.flatten();
        let mut listeners = None;
        if let Some(ports) = &ports {
            ensure!(
                agent_token.is_some() || ports.listen.ip().is_loopback(),
                "--listen {} is not a loopback address, so --agent-token is required",
                ports.listen
            );
            listeners = Some((
                server::bind(ports.listen, "--listen").await?,
                server::bind(ports.admin_listen, "--admin-listen").await?,
            ));
        }
        let mut channels = Channels::new(human.channels, Sender::Sidecar)?;
        let reach = Reach::open(human.reach, human.human_listen, "--human-listen").await?;
        let human_address = reach.address;
        if reach.is_local() && !channels.is_empty() {
            tracing::warn!(
                "the links sent to channels open only on this machine; \
                 add --lan, --tunnel or --public-url"
            );
        }
        human.assets.apply();

        let limits = Arc::new(human.limits);
        let settings = Settings {
            limits: limits.clone(),
            public_url: reach.public_url.clone(),
            shield: !human.no_shield,
            pod: telemetry::pod(),
        };
        let desk = Desk::new(browser.upstream().await?, settings);
        // Without ports it is an agent's own command, and the terminal may be the agent's too.
        if ports.is_some() && std::io::stderr().is_terminal() {
            channels.add_terminal();
            if human.operator_token.is_none() {
                eprintln!("Dashboard: {}/#{}", *reach.public_url.borrow(), operator_token.expose());
            }
        }
        let audience = match (channels.is_empty() && hub.is_none(), &human.operator_token) {
            (false, _) => Audience::Told,
            (true, Some(_)) => Audience::Dashboard,
            (true, None) => Audience::Nobody,
        };
        let (mut tasks, quiet) = (JoinSet::new(), CancellationToken::new());
        let (feed, handoffs, stop) = (desk.feed.clone(), desk.clone(), quiet.clone());
        let telling = async move { channels.run(feed, handoffs, stop).await };
        let telling = AbortOnDropHandle::new(tokio::spawn(telling));
        let operators = Operators::new(operator_token, hub, &limits);
        tasks.spawn(reach.serve(human::routes(desk.clone(), operators), limits.clone()));
        let mut serve = |listener, routes: Router| {
            drop(tasks.spawn(server::serve(listener, routes, limits.clone(), None)))
        };
        let mut agent_address = None;
        if let Some(((agent, admin), ports)) = listeners.zip(ports) {
            let (address, admin_address) = (agent.local_addr()?, admin.local_addr()?);
            serve(agent, proxy::routes(desk.clone(), agent_token.clone(), ports.agents));
            serve(admin, telemetry::admin_routes(desk.draining.clone(), telemetry::gather));
            tracing::info!(agent = %address, human = %human_address, admin = %admin_address, "listening");
            agent_address = Some(address);
        }
        Ok(Self { desk, agent_address, agent_token, audience, tasks, telling, quiet })
    }

    /// Whether a person hears of each handoff without looking for it.
    pub fn can_reach_a_person(&self) -> bool {
        self.audience == Audience::Told
    }

    pub fn warn_if_unheard(&self) {
        const CURE: &str = "set a channel such as --ntfy-url, or run in a terminal";
        match self.audience {
            Audience::Told => {}
            Audience::Dashboard => tracing::info!("only the dashboard will show handoffs; {CURE}"),
            Audience::Nobody => tracing::warn!("no person will hear of a handoff; {CURE}"),
        }
    }

    /// Cancels what is pending, closes every connection and stops a local browser.
    pub async fn stop(mut self) {
        let had_pending = !self.desk.pending().is_empty();
        self.desk.close().await;
        self.quiet.cancel();
        let last_words = tokio::time::sleep(if had_pending { LAST_WORDS } else { Duration::ZERO });
        drop(tokio::join!(last_words, self.telling));
        self.tasks.shutdown().await;
    }
}
