//! One address and one queue for a fleet of sidecars.
//!
//! The hub stores nothing and decides nothing: Kubernetes knows which pods exist, and each sidecar
//! is the only truth about its own handoffs. So any replica serves any link, and no agent depends
//! on one. A sidecar is not trusted: all that it says passes `vet` and `claims`.

mod api;
mod channels;
mod claims;
mod fleet;
mod follow;
mod lease;
mod links;
mod member;
mod metrics;
mod pods;
mod seal;
mod sources;
mod vet;

use std::{io::IsTerminal, net::SocketAddr, sync::Arc};

use axum::{
    Router,
    extract::{Request, State},
    middleware::{self, Next},
    response::{IntoResponse, Response},
};
use http::StatusCode;
use rustix::process::{Resource, getrlimit, setrlimit};
use secrecy::SecretString;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use self::{fleet::Fleet, sources::Sources};
use crate::{
    human::{self, assets, auth::Operators},
    limits::Limits,
    net::{server, token::Token},
    notify::{self, Channels, Sender},
    reach::{self, Reach},
    telemetry,
};

#[derive(Debug, Clone, clap::Args)]
#[group(id = "hub-settings")]
pub struct Settings {
    /// Where links, the dashboard and the operator's API listen
    #[arg(long, env = "HANDBACK_HUMAN_LISTEN", default_value = "127.0.0.1:9224", value_parser = server::address, value_name = "ADDRESS")]
    human_listen: SocketAddr,

    /// Where /metrics, /healthz and /readyz listen
    #[arg(long, env = "HANDBACK_ADMIN_LISTEN", default_value = "127.0.0.1:9225", value_parser = server::address, value_name = "ADDRESS")]
    admin_listen: SocketAddr,

    /// The token of the dashboard and of /api [default: random]
    #[arg(long, env = "HANDBACK_OPERATOR_TOKEN", hide_env_values = true, value_name = "TOKEN")]
    operator_token: Option<SecretString>,

    #[command(flatten)]
    assets: assets::Args,

    #[command(flatten)]
    sources: sources::Args,

    #[command(flatten)]
    reach: reach::Args,

    #[command(flatten)]
    channels: notify::Args,

    #[command(flatten)]
    limits: Limits,
}

pub struct Hub {
    draining: CancellationToken,
    tasks: JoinSet<()>,
    /// Ends by itself once draining has begun.
    telling: JoinSet<()>,
}

impl Hub {
    pub async fn start(settings: Settings) -> anyhow::Result<Self> {
        let given = settings.operator_token.as_ref();
        let given = given.map(|text| Token::parse(text, "--operator-token")).transpose()?;
        let sources = Sources::check(settings.sources, given.as_ref()).await?;
        let channels = Channels::new(settings.channels, Sender::Hub)?;
        let admin = server::bind(settings.admin_listen, "--admin-listen").await?;
        let reach = Reach::open(settings.reach, settings.human_listen, "--human-listen").await?;
        let (human_address, admin_address) = (reach.address, admin.local_addr()?);
        if reach.is_local() && !channels.is_empty() {
            tracing::warn!(
                "the links sent to channels open only on this machine; add --public-url"
            );
        }
        settings.assets.apply();
        allow_many_sockets();

        let token = given.unwrap_or_else(|| {
            let random = Token::random();
            if std::io::stderr().is_terminal() {
                eprintln!("Dashboard: {}/#{}", *reach.public_url.borrow(), random.expose());
            }
            random
        });
        let limits = Arc::new(settings.limits);
        let fleet =
            Arc::new(Fleet::new(limits.clone(), reach.public_url.clone(), sources.seal(&token))?);
        let (mut tasks, mut telling) = (JoinSet::new(), JoinSet::new());
        let draining = CancellationToken::new();
        let election = sources.start(&fleet, &mut tasks);
        let operators = Operators::new(token, None, &limits);
        let routes =
            human::port(api::routes(fleet.clone()), links::routes(fleet.clone()), operators);
        tasks.spawn(reach.serve(routes, limits.clone()));
        tasks.spawn(server::serve(admin, admin_routes(&fleet, &draining), limits, None));
        telling.spawn(channels::run(fleet.clone(), channels, election, draining.clone()));
        tracing::info!(human = %human_address, admin = %admin_address, "listening");
        Ok(Self { draining, tasks, telling })
    }

    /// Fails readiness and hands the channels on. Links and the dashboard still work.
    pub async fn drain(&mut self) {
        self.draining.cancel();
        self.telling.join_next().await;
    }

    pub async fn stop(mut self) {
        self.drain().await;
        self.tasks.shutdown().await;
    }
}

/// Each sidecar takes a descriptor, and the usual soft limit is 1,024.
fn allow_many_sockets() {
    let mut limit = getrlimit(Resource::Nofile);
    // macOS reports no hard limit, and refuses a soft one above this.
    limit.current = limit.maximum.or(limit.current.max(Some(10_240)));
    setrlimit(Resource::Nofile, limit).ok();
}

/// A replica is not ready before it has the queue. After that it stays so, even without the API
/// server, as it still serves every pod that it knows.
fn admin_routes(fleet: &Arc<Fleet>, draining: &CancellationToken) -> Router {
    async fn gate(State(fleet): State<Arc<Fleet>>, request: Request, next: Next) -> Response {
        match request.uri().path() == "/readyz" && !fleet.is_ready() {
            true => (StatusCode::SERVICE_UNAVAILABLE, "finding the sidecars\n").into_response(),
            false => next.run(request).await,
        }
    }
    let measured = fleet.clone();
    telemetry::admin_routes(draining.clone(), move || measured.metrics.gather(&measured.feed))
        .layer(middleware::from_fn_with_state(fleet.clone(), gate))
}
