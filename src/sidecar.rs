//! Puts a sidecar together from its flags, and takes it down. Every subcommand that serves a viewer
//! starts one.

use std::{io::IsTerminal, net::SocketAddr, sync::Arc, time::Duration};

use anyhow::{anyhow, ensure};
use axum::{
    Extension, Router,
    extract::Request,
    middleware::{self, Next},
};
use clap::Args;
use secrecy::{ExposeSecret, SecretString};
use tokio::task::JoinSet;
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use crate::{
    admin_port, agent_port,
    handoff::{
        Labels,
        options::{check_labels, parse_labels},
    },
    history::HistoryWriter,
    human_port::{
        self, Bound, HumanArgs,
        auth::{HubProof, Operators},
        sign_in::{SignIn, SignInArgs},
    },
    keeper::{HubExpected, Keeper},
    limits::{self, Limits},
    net::{
        server::{self, Encryption},
        token::Token,
    },
    notify::Sender,
    policy_source::PolicyArgs,
    registry::{Registry, RegistrySettings},
    telemetry,
    upstream::{
        Address, HeaderArgs, LOOP, Source, Upstream,
        local::{LocalArgs, LocalBrowser},
    },
};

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

    #[command(flatten)]
    pub headers: HeaderArgs,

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

    /// A label on every agent and handoff, which no agent can change; repeat it, or put one on each line of the variable
    #[arg(
        long,
        env = "HANDBACK_LABEL",
        value_delimiter = '\n',
        value_name = "NAME=VALUE",
        help_heading = "People"
    )]
    label: Vec<String>,

    #[command(flatten)]
    admin: admin_port::AdminArgs,

    #[command(flatten)]
    pub agents: agent_port::AgentArgs,

    #[command(flatten)]
    pub hub: human_port::pass::Args,

    #[command(flatten)]
    pub policy: PolicyArgs,

    #[command(flatten)]
    sign_in: SignInArgs,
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
    pub fn use_policy(&mut self, text: &'static str) {
        self.ports.policy.built_in = Some(text);
    }

    pub async fn start(self) -> anyhow::Result<Sidecar> {
        Sidecar::start(self.browser, self.human, Some(self.ports)).await
    }
}

/// The checked flags of the browser.
enum Browser {
    Remote(Address),
    Local(LocalArgs),
}

impl BrowserArgs {
    fn check(&self) -> anyhow::Result<Browser> {
        let headers = self.headers.check()?;
        let Some(text) = &self.upstream else {
            if !headers.is_empty() {
                tracing::warn!("--upstream-header does nothing without --upstream");
            }
            return self.local.check().map(Browser::Local);
        };
        if self.local.is_used() {
            tracing::warn!(
                "--browser-path, --browser-arg, --headful and --profile do nothing with --upstream"
            );
        }
        let mut address = Address::parse(text.expose_secret())
            .map_err(|cause| anyhow!("--upstream is not a browser's address: {cause}"))?;
        address.headers = headers;
        Ok(Browser::Remote(address))
    }
}

impl PortArgs {
    fn check_labels(&self, limits: &Limits) -> anyhow::Result<Labels> {
        let labels = parse_labels(&self.label).map_err(|refusal| anyhow!(refusal.message))?;
        check_labels(&labels, limits).map_err(|refusal| anyhow!("--label: {}", refusal.message))?;
        Ok(labels)
    }

    fn hub_expected(&self, human: &HumanArgs) -> HubExpected {
        if self.hub.is_for_pod() {
            HubExpected::Yes
        } else if human.operator_token.is_some() && human.reach.public_url.is_some() {
            HubExpected::Perhaps
        } else {
            HubExpected::No
        }
    }

    fn check_agent_token(&self, operator: &Token) -> anyhow::Result<Option<Token>> {
        let Some(text) = &self.agent_token else {
            ensure!(
                self.listen.ip().is_loopback(),
                "--listen {} is not a loopback address, so --agent-token is required",
                self.listen
            );
            return Ok(None);
        };
        let token = Token::parse(text, "--agent-token")?;
        if !self.listen.ip().is_loopback() {
            token.refuse_if_guessable("--agent-token", "--listen")?;
        }
        ensure!(
            !operator.matches(token.expose()),
            "--agent-token must differ from --operator-token, or agents could approve themselves"
        );
        Ok(Some(token))
    }
}

pub struct Sidecar {
    pub registry: Arc<Registry>,
    /// `None` when it was started without [`PortArgs`].
    pub agent_address: Option<SocketAddr>,
    pub agent_token: Option<Token>,
    audience: Audience,
    tasks: JoinSet<()>,
    history: Option<HistoryWriter>,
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
    /// Checks every flag, binds every port, starts the browser, and only then answers anything.
    pub async fn start(
        browser: BrowserArgs,
        human: HumanArgs,
        ports: Option<PortArgs>,
    ) -> anyhow::Result<Self> {
        let shield = !human.no_shield;
        let hub_expected =
            ports.as_ref().map_or(HubExpected::No, |ports| ports.hub_expected(&human));
        let human = human.check(Sender::Sidecar).await?;
        let (agent_token, hub) = match &ports {
            Some(ports) => (ports.check_agent_token(&human.operator_token)?, ports.hub.verifier()?),
            None => (None, None),
        };
        let hub_port = ports.as_ref().map(|ports| ports.hub.hub_port()).transpose()?.flatten();
        let policy = ports.as_ref().map(|ports| ports.policy.clone()).unwrap_or_default();
        let (has_policy, policy) = (policy.policy.is_some(), policy.follow().await?);
        let labels = ports.as_ref().map(|ports| ports.check_labels(&human.limits)).transpose()?;
        let sign_in = ports.as_ref().map(|ports| ports.sign_in.check()).transpose()?.flatten();
        let source = browser.check()?;
        if let (Browser::Remote(address), Some(ports)) = (&source, &ports) {
            ensure!(!address.is_served_by(ports.listen), LOOP);
        }

        let mut listeners = None;
        if let Some(ports) = &ports {
            listeners =
                Some((server::bind(ports.listen, "--listen").await?, ports.admin.bind().await?));
        }
        let hub_port = match hub_port {
            Some((address, tls)) => Some((server::bind(address, "--hub-listen").await?, tls)),
            None => None,
        };
        let bound = human.bind().await?;
        let source = match source {
            Browser::Remote(address) => Source::Remote(address),
            Browser::Local(mut args) => {
                if has_policy {
                    args.disable_background_fetch();
                }
                Source::Local(LocalBrowser::start(args).await?)
            }
        };
        let sign_in = sign_in.map(|settings| {
            SignIn::start(settings, &bound.store, policy.clone(), bound.port.public_url.clone())
        });
        let settings = RegistrySettings {
            limits: bound.limits.clone(),
            public_url: bound.port.public_url.clone(),
            shield,
            pod: telemetry::pod(),
            policy: policy.clone(),
            labels: labels.unwrap_or_default(),
            keeper: Keeper::new(bound.store.clone(), hub_expected),
        };
        let registry = Registry::new(Upstream::new(source, browser.upstream_wait), settings);
        let history = HistoryWriter::start(&bound.store, &registry.feed).await;
        // Without ports it is an agent's own command, and the terminal may be the agent's too.
        let has_terminal = ports.is_some() && std::io::stderr().is_terminal();
        if has_terminal {
            bound.print_dashboard_link();
        }
        let Bound {
            port, mut channels, limits, operator_token, is_token_random, code_token, ..
        } = bound;
        if has_terminal {
            channels.add_terminal();
        }
        let human_address = port.address;
        let audience = match (channels.is_empty() && hub.is_none(), is_token_random) {
            (false, _) => Audience::Told,
            (true, false) => Audience::Dashboard,
            (true, true) => Audience::Nobody,
        };
        let (mut tasks, quiet) = (JoinSet::new(), CancellationToken::new());
        let (feed, handoffs, stop) = (registry.feed.clone(), registry.clone(), quiet.clone());
        let telling = async move { channels.run(feed, handoffs, stop).await };
        let telling = AbortOnDropHandle::new(tokio::spawn(telling));
        let hub = match hub {
            Some(key) => HubProof::Key(key),
            None if is_token_random || sign_in.is_some() => HubProof::NoHub,
            None => HubProof::SharedToken,
        };
        let operators =
            Operators::new(operator_token, hub, sign_in, &limits).with_code_token(code_token);
        operators.warn_of_approvers(&policy.borrow());
        let routes = answered_before_exit(
            &registry,
            human_port::routes(registry.clone(), operators, history.as_ref()),
        );
        if let Some((listener, tls)) = hub_port {
            tracing::info!("the hub's port is {}", listener.local_addr()?);
            let tls = Some(Encryption::HubOnly(tls));
            let routes = routes.clone().layer(Extension(human_port::logins::ThroughHubPort));
            tasks.spawn(server::serve(listener, routes, limits.clone(), tls));
        }
        tasks.spawn(port.serve(routes, limits.clone()));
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
        Ok(Self { registry, agent_address, agent_token, audience, tasks, history, telling, quiet })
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
    pub async fn drain(&self) {
        self.registry.drain().await;
    }

    /// Cancels what is pending, closes every connection and stops a local browser.
    pub async fn stop(mut self) {
        self.registry.close().await;
        self.registry.keeper.close().await;
        self.quiet.cancel();
        self.telling.await.ok();
        self.registry.feed.close().await;
        if let Some(history) = self.history {
            history.stop().await;
        }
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
