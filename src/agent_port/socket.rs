//! Accepts an agent's WebSocket. The browser is dialled first, and a raise by header is made first,
//! so that either one's refusal is the answer to the upgrade.

use std::sync::{Arc, OnceLock};

use axum::{
    Extension, RequestExt,
    extract::Request,
    response::{IntoResponse, Response},
};
use futures_util::FutureExt;
use http::header;
use tokio::sync::oneshot;

use super::sentinel::{self, HandoffCommands};
use crate::{
    api::{Api, headers::Headers},
    auto::{self, AutoRaiser},
    enforce::Enforcement,
    handoff::{Code, Options, Refusal, Via, options::check_labels},
    lifecycle::Handoff,
    limits,
    net::websocket::{self, Frames},
    registry::{AgentInfo, Caller, Connection, Raise, Registry, TabHint},
    relay::{agent_hooks::AgentHooks, pump::Arrival},
};

const MAX_USER_AGENT: usize = 200;

/// What handback does for agents that know nothing of it.
#[derive(Debug, Clone, clap::Args)]
pub struct AgentArgs {
    /// Leave the Browserless.liveURL commands to an upstream that has its own
    #[arg(long, env = "HANDBACK_PASS_BROWSERLESS", value_parser = limits::switch, help_heading = "Browser")]
    pass_browserless: bool,

    /// Leave the Cloudflare.* commands to an upstream that has its own
    #[arg(long, env = "HANDBACK_PASS_CLOUDFLARE", value_parser = limits::switch, help_heading = "Browser")]
    pass_cloudflare: bool,

    #[command(flatten)]
    auto: auto::Args,
}

#[derive(Clone)]
pub struct Extras {
    pass_browserless: bool,
    pass_cloudflare: bool,
    auto: Arc<AutoRaiser>,
}

impl Extras {
    pub fn new(registry: &Arc<Registry>, args: AgentArgs) -> Self {
        Self {
            pass_browserless: args.pass_browserless,
            pass_cloudflare: args.pass_cloudflare,
            auto: AutoRaiser::new(registry.clone(), args.auto),
        }
    }
}

pub async fn connect(
    registry: Arc<Registry>,
    rules: &Arc<Enforcement>,
    mut request: Request,
) -> axum::response::Result<Response> {
    registry.refuse_if_closed()?;
    let Extension(Extras { pass_browserless, pass_cloudflare, auto }) =
        request.extract_parts().await?;
    let Headers { options, labels, login, traceparent } = Headers::read(request.headers())?;
    check_labels(&labels, &registry.limits)?;
    let raise =
        (!options.0.is_empty()).then(|| Options::parse(options, &registry.limits)).transpose()?;
    let max_size = registry.limits.max_message_size;
    let (response, upgrade) = websocket::accept_agent(&mut request, max_size)?;
    let (wanted, frames) = (super::wanted(&request), Frames::of(request.headers()));
    let dialled =
        registry.upstream.dial(&wanted, max_size).await.map_err(IntoResponse::into_response)?;

    let user_agent = wanted.headers.get(header::USER_AGENT).and_then(|name| name.to_str().ok());
    let user_agent = user_agent.map(|name| format!("{name:.MAX_USER_AGENT$}"));
    let agent = AgentInfo { labels, user_agent: user_agent.clone(), traceparent, login };
    let (admit, admitted) = oneshot::channel();
    let arrival = async move {
        let later = admitted.await.ok()?;
        Some(Arrival { socket: upgrade.await?, frames, later })
    };
    let by_header = Arc::new(OnceLock::new());
    let client = |connection: &Arc<Connection>| {
        let api = Api::new(registry.clone(), Caller::Cdp(connection.clone()));
        let own = HandoffCommands {
            api,
            by_header: by_header.clone(),
            pass_browserless,
            pass_cloudflare,
        };
        let waits = [registry.login_on_first_use(connection), auto.watch_pages(connection)];
        Some(AgentHooks {
            sentinels: Box::new(own),
            waits: waits.into_iter().flatten().collect(),
            user_agent,
        })
    };
    let connection =
        registry.connect(dialled, wanted.headers, Some(agent), client, arrival.boxed());
    registry.tell_of_stops(&connection).await;
    rules.bind(&connection).await?;
    auto.watch_responses(&connection).await;
    let mut ended = None;
    if let Some(options) = raise {
        let handoff = raise_by_header(&registry, &connection, options).await?;
        by_header.get_or_init(|| handoff.id.clone());
        let api = Api::new(registry, Caller::Cdp(connection));
        ended = Some(sentinel::ended(api, handoff, String::new()).boxed());
    }
    admit.send(ended).ok();
    Ok(response)
}

/// A client that reconnects sends its headers again, and rejoins the handoff that they raised.
async fn raise_by_header(
    registry: &Arc<Registry>,
    connection: &Arc<Connection>,
    options: Options,
) -> Result<Arc<Handoff>, Refusal> {
    let from = TabHint { connection: Some(connection.clone()), page: None };
    let refusal = match registry.raise(Raise::new(options.clone(), Via::Header, from)).await {
        Err(refusal) if refusal.code == Code::AlreadyRaised => refusal,
        raised => return Ok(raised?.handoff),
    };
    let is_same = |handoff: &Arc<Handoff>| {
        let Options { reason, mode, action, .. } = &*handoff.options;
        handoff.via == Via::Header
            && (reason, mode, action) == (&options.reason, &options.mode, &options.action)
    };
    for handoff in registry.pending().into_iter().filter(is_same) {
        if connection.describe(&handoff.scope.tab).await.is_ok()
            && registry.rejoin(connection, &handoff)
        {
            return Ok(handoff);
        }
    }
    Err(refusal)
}
