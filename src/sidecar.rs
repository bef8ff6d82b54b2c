//! Puts a sidecar together from its flags, and takes it down. Every subcommand that serves a viewer
//! starts one.

use std::{io::IsTerminal, net::SocketAddr, sync::Arc, time::Duration};

use anyhow::{anyhow, ensure};
use axum::{
    Router,
    extract::Request,
    middleware::{self, Next},
};
use clap::Args;
use secrecy::{ExposeSecret, SecretString};
use tokio::task::JoinSet;
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use crate::{
    admin_port, agent_port,
    human_port::{self, Bound, HumanArgs, auth::Operators},
    limits,
    net::{server, token::Token},
    notify::Sender,
    registry::{Registry, RegistrySettings},
    telemetry,
    upstream::{
        Address, Source, Upstream,
        local::{LocalArgs, LocalBrowser},
    },
};

/// Time for the feed to tell dashboards and hubs how the last handoffs ended.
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

    #[command(flatten)]
    admin: admin_port::AdminArgs,

    #[command(flatten)]
    pub agents: agent_port::AgentArgs,

    #[command(flatten)]
    pub hub: human_port::pass::Args,
}

/// All the flags of a sidecar that agents connect to.
#[derive(Debug, Clone, Args)]
pub struct SidecarArgs {
    #[command(flatten)]
    browser: BrowserArgs,

    #[command(flatten)]
    ports: PortArgs,

    #[command(flatten)]
    human: HumanArgs,
}

impl SidecarArgs {
    pub async fn start(self) -> anyhow::Result<Sidecar> {
        Sidecar::start(self.browser, self.human, Some(self.ports)).await
    }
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
    pub registry: Arc<Registry>,
    /// `None` when it was started without [`PortArgs`].
    pub agent_address: Option<SocketAddr>,
    pub agent_token: Option<Token>,
    audience: Audience,
    tasks: JoinSet<()>,
    /// The channels, and what stops them.
    telling: AbortOnDropHandle<()>,
    quiet: CancellationToken,
    /// Whether a handoff was pending when draining began.
    had_pending: bool,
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
        let agent_token = ports.as_ref().and_then(|ports| ports.agent_token.as_ref());
        let agent_token =
            agent_token.map(|text| Token::parse(text, "--agent-token")).transpose()?;
        if let Some((operator, agent)) = human.given_token()?.zip(agent_token.as_ref()) {
            ensure!(
                !operator.matches(agent.expose()),
                "--agent-token must differ from --operator-token, or agents could approve themselves"
            );
        }
        let hub = ports.as_ref().map(|ports| ports.hub.verifier()).transpose()?.flatten();
        let mut listeners = None;
        if let Some(ports) = &ports {
            ensure!(
                agent_token.is_some() || ports.listen.ip().is_loopback(),
                "--listen {} is not a loopback address, so --agent-token is required",
                ports.listen
            );
            listeners =
                Some((server::bind(ports.listen, "--listen").await?, ports.admin.bind().await?));
        }
        let shield = !human.no_shield;
        let bound = human.bind(Sender::Sidecar).await?;
        let settings = RegistrySettings {
            limits: bound.limits.clone(),
            public_url: bound.reach.public_url.clone(),
            shield,
            pod: telemetry::pod(),
        };
        let registry = Registry::new(browser.upstream().await?, settings);
        // Without ports it is an agent's own command, and the terminal may be the agent's too.
        let has_terminal = ports.is_some() && std::io::stderr().is_terminal();
        if has_terminal {
            bound.print_dashboard_link();
        }
        let Bound { reach, mut channels, limits, operator_token, is_token_random } = bound;
        if has_terminal {
            channels.add_terminal();
        }
        let human_address = reach.address;
        let audience = match (channels.is_empty() && hub.is_none(), is_token_random) {
            (false, _) => Audience::Told,
            (true, false) => Audience::Dashboard,
            (true, true) => Audience::Nobody,
        };
        let (mut tasks, quiet) = (JoinSet::new(), CancellationToken::new());
        let (feed, handoffs, stop) = (registry.feed.clone(), registry.clone(), quiet.clone());
        let telling = async move { channels.run(feed, handoffs, stop).await };
        let telling = AbortOnDropHandle::new(tokio::spawn(telling));
        let operators = Operators::new(operator_token, hub, &limits);
        let routes =
            answered_before_exit(&registry, human_port::routes(registry.clone(), operators));
        tasks.spawn(reach.serve(routes, limits.clone()));
        let mut serve = |listener, routes: Router| {
            drop(tasks.spawn(server::serve(listener, routes, limits.clone(), None)))
        };
        let mut agent_address = None;
        if let Some(((agent, admin), ports)) = listeners.zip(ports) {
            let (address, admin_address) = (agent.local_addr()?, admin.local_addr()?);
            let routes = agent_port::routes(registry.clone(), agent_token.clone(), ports.agents);
            serve(agent, answered_before_exit(&registry, routes));
            serve(admin, admin_port::routes(registry.draining.clone(), telemetry::gather));
            tracing::info!(agent = %address, human = %human_address, admin = %admin_address, "listening");
            agent_address = Some(address);
        }
        Ok(Self {
            registry,
            agent_address,
            agent_token,
            audience,
            tasks,
            telling,
            quiet,
            had_pending: false,
        })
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

    /// Refuses new handoffs, and completes once no agent is connected and no handoff is open.
    pub async fn drain(&mut self) {
        self.had_pending = !self.registry.pausing().is_empty();
        self.registry.drain().await;
    }

    /// Cancels what is pending, closes every connection and stops a local browser.
    pub async fn stop(mut self) {
        let had_pending = self.had_pending || !self.registry.pausing().is_empty();
        self.registry.close().await;
        self.quiet.cancel();
        let last_words = tokio::time::sleep(if had_pending { LAST_WORDS } else { Duration::ZERO });
        drop(tokio::join!(last_words, self.telling));
        self.tasks.shutdown().await;
    }
}

/// The ending of the last handoff lets a draining sidecar exit, just as its waiters are answered.
fn answered_before_exit(registry: &Arc<Registry>, routes: Router) -> Router {
    let registry = registry.clone();
    routes.layer(middleware::from_fn(move |request: Request, next: Next| {
        registry.finish_before_exit(next.run(request))
    }))
}
