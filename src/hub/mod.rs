//! One address and one queue for a fleet of sidecars.
//!
//! The hub decides nothing about a handoff: Kubernetes knows which pods exist, and each sidecar
//! is the only truth about its own handoffs. So any replica serves any link, and no agent depends
//! on one. A sidecar is not trusted: all that it says passes `sanitize` and `claims`.

mod agents;
mod api;
mod channels;
mod claims;
mod fleet;
mod follow;
mod lease;
mod links;
mod logins;
mod member;
mod metrics;
mod pod_token;
mod pods;
mod receipts;
mod reports;
mod sanitize;
mod sanitize_report;
mod sources;
mod transport;
mod watches;

use std::sync::Arc;

use axum::{
    Router,
    extract::{Request, State},
    middleware::{self, Next},
    response::{IntoResponse, Response},
};
use http::StatusCode;
use tokio::{sync::watch, task::JoinSet};
use tokio_util::sync::CancellationToken;

use self::{fleet::Fleet, sources::Sources};
pub use self::{receipts::ReceiptKey, sanitize::Sanitizer};
use crate::{
    admin_port,
    history::HistoryWriter,
    human_port::{
        self, Bound, HumanArgs,
        auth::{HubProof, Operators},
        sign_in::{SignIn, SignInArgs},
    },
    net::server,
    notify::Sender,
    policy::Policy,
    policy_source::PolicyArgs,
};

#[derive(Debug, Clone, clap::Args)]
#[group(id = "hub-settings")]
pub struct HubSettings {
    #[command(flatten)]
    admin: admin_port::AdminArgs,

    #[command(flatten)]
    sources: sources::Args,

    #[command(flatten)]
    human: HumanArgs,

    #[command(flatten)]
    policy: PolicyArgs,

    #[command(flatten)]
    sign_in: SignInArgs,
}

pub struct Hub {
    /// The file is followed for as long as this is kept.
    _policy: watch::Receiver<Arc<Policy>>,
    draining: CancellationToken,
    tasks: JoinSet<()>,
    history: Option<HistoryWriter>,
    /// Ends by itself once draining has begun.
    telling: JoinSet<()>,
}

impl Hub {
    pub async fn start(settings: HubSettings) -> anyhow::Result<Self> {
        let human = settings.human.check(Sender::Hub).await?;
        let policy = settings.policy.follow().await?;
        let sign_in = settings.sign_in.check()?;
        let given = (!human.is_token_random).then_some(&human.operator_token);
        let sources = Sources::check(settings.sources, given).await?;

        let admin = settings.admin.bind().await?;
        let bound = human.bind().await?;
        bound.print_dashboard_link();
        let sign_in = sign_in.map(|settings| {
            sources.warn_if_keyless();
            SignIn::start(settings, &bound.store, policy.clone(), bound.port.public_url.clone())
        });
        let Bound { port, channels, limits, store, operator_token: token, code_token, .. } = bound;
        let (human_address, admin_address) = (port.address, admin.local_addr()?);
        let fleet = Arc::new(Fleet::new(
            limits.clone(),
            port.public_url.clone(),
            sources.seal(&token),
            store,
        )?);
        let (mut tasks, mut telling) = (JoinSet::new(), JoinSet::new());
        let draining = CancellationToken::new();
        let history = HistoryWriter::start(&fleet.store, &fleet.feed).await;
        let election = sources.start(&fleet, &mut tasks);
        let operators =
            Operators::new(token, HubProof::NoHub, sign_in, &limits).with_code_token(code_token);
        let routes = human_port::port(
            api::routes(fleet.clone()).merge(human_port::history::routes(history.as_ref())),
            links::routes(fleet.clone()),
            operators,
            fleet.clone(),
        );
        tasks.spawn(port.serve(routes, limits.clone()));
        tasks.spawn(server::serve(admin, admin_routes(&fleet, &draining), limits, None));
        telling.spawn(channels::run(fleet.clone(), channels, election, draining.clone()));
        tracing::info!(human = %human_address, admin = %admin_address, "listening");
        Ok(Self { _policy: policy, draining, tasks, history, telling })
    }

    /// Fails readiness and hands the channels on. Links and the dashboard still work.
    pub async fn drain(&mut self) {
        self.draining.cancel();
        self.telling.join_next().await;
    }

    pub async fn stop(mut self) {
        self.drain().await;
        if let Some(history) = self.history {
            history.stop().await;
        }
        self.tasks.shutdown().await;
    }
}

/// A replica is not ready before it has the queue. After that it stays so, even without the API
/// server, as it still serves every pod that it knows.
fn admin_routes(fleet: &Arc<Fleet>, draining: &CancellationToken) -> Router {
    async fn readiness_guard(
        State(fleet): State<Arc<Fleet>>,
        request: Request,
        next: Next,
    ) -> Response {
        if request.uri().path() == "/readyz" && !fleet.is_ready() {
            (StatusCode::SERVICE_UNAVAILABLE, "finding the sidecars\n").into_response()
        } else {
            next.run(request).await
        }
    }
    let measured = fleet.clone();
    admin_port::routes(draining.clone(), move || measured.metrics.gather(&measured.feed))
        .layer(middleware::from_fn_with_state(fleet.clone(), readiness_guard))
}
