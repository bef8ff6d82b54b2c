//! The caller's side of the agent port, for the command line and the MCP server. A plain browser has
//! no such port, so the same routes are then served within this process.

mod codes;
mod logins;
mod operator;
mod remote;

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use anyhow::{Context, anyhow, bail};
use axum::{Router, body::Body};
use chromiumoxide_cdp::cdp::browser_protocol::page::{EnableParams, NavigateParams};
use chromiumoxide_cdp::cdp::browser_protocol::target::{
    CreateBrowserContextParams, CreateTargetParams,
};
use futures_util::{StreamExt, stream::FuturesUnordered};
use http::{Method, Request, StatusCode};
use hyper::service::Service;
use hyper_util::service::TowerToHyperService;
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;
use tokio::sync::watch;

pub use self::codes::CodeDestination;
pub use self::operator::OperatorArgs;
use self::remote::Remote;
use crate::{
    api::{self, Api},
    cdp::TargetId,
    handoff::{HandoffId, Outcome, Record, Refusal, ask::blocks::BlockReport, options::TabChoice},
    human_port::HumanArgs,
    keeper::Keeper,
    lock,
    notify::{Channels, Sender},
    page::walls::Wall,
    registry::ConnectionLease,
    registry::{Caller, Registry, RegistrySettings, TabHint},
    relay::Attachment,
    sidecar::{BrowserArgs, Sidecar},
    upstream::{Address, HeaderArgs, Source, Upstream, local::LocalArgs},
};

/// Load balancers cut a request that is silent for much longer.
pub const LONGEST_WAIT: Duration = Duration::from_secs(20);
const LOAD_TIME: Duration = Duration::from_secs(15);
/// Each takes a connection.
const MOST_WAITS: usize = 16;
const WAIT_RETRIES: usize = 4;
const RETRY_PAUSE: Duration = Duration::from_millis(500);

#[derive(Debug, Clone, clap::Args)]
#[group(id = "client")]
pub struct Args {
    /// A running handback's agent port, or a plain browser's CDP address [default: http://127.0.0.1:9223]
    #[arg(
        long,
        env = "HANDBACK_CDP",
        hide_env_values = true,
        value_name = "URL",
        help_heading = "Browser"
    )]
    cdp: Option<SecretString>,

    /// That handback's --agent-token
    #[arg(
        long,
        env = "HANDBACK_AGENT_TOKEN",
        hide_env_values = true,
        value_name = "TOKEN",
        help_heading = "Browser"
    )]
    agent_token: Option<SecretString>,

    #[command(flatten)]
    headers: HeaderArgs,
}

#[derive(Debug, Clone, Default, clap::Args, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct TabArgs {
    /// The tab whose address contains this [default: the one that the agent used last]
    #[arg(
        long,
        env = "HANDBACK_PAGE_URL",
        hide_env_values = true,
        value_name = "TEXT",
        help_heading = "Browser"
    )]
    pub page_url: Option<String>,

    /// The tab with this CDP target id
    #[arg(long, env = "HANDBACK_TARGET_ID", value_name = "ID", help_heading = "Browser")]
    pub target_id: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Walls {
    pub target_id: TargetId,
    pub walls: Vec<Wall>,
}

#[derive(Serialize, Deserialize)]
pub struct PendingList {
    pub handoffs: Vec<Listed>,
}

#[derive(Serialize, Deserialize)]
pub struct Listed {
    #[serde(flatten)]
    pub record: Record,
    /// What an operator is told beside it.
    #[serde(flatten)]
    pub more: serde_json::Map<String, Value>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Navigated {
    error_text: Option<String>,
}

pub enum Client {
    Handback(Box<Remote>),
    /// A plain browser. Without a sidecar it can be looked at, but has no viewer.
    Plain {
        registry: Arc<Registry>,
        routes: Router,
        sidecar: Mutex<Option<Box<Sidecar>>>,
    },
}

impl Args {
    pub fn names_an_address(&self) -> bool {
        self.cdp.is_some()
    }

    /// With `human`, a plain browser gets a viewer.
    pub async fn connect(&self, human: Option<HumanArgs>) -> anyhow::Result<Client> {
        let cdp = self.cdp.clone().unwrap_or_else(|| "http://127.0.0.1:9223".into());
        let mut address = Address::parse(cdp.expose_secret())
            .map_err(|cause| anyhow!("--cdp is not an address: {cause}"))?;
        address.headers = self.headers.check()?;
        let remote = Remote::agent_port(&address, self.agent_token.as_ref())?;
        if remote.is_handback().await? {
            if let Some(human) = human
                && !Channels::new(human.channels, Sender::Sidecar)?.is_empty()
            {
                tracing::warn!("a running handback uses its own channels, not this command's");
            }
            return Ok(Client::Handback(remote.into()));
        }
        if let Some(human) = human {
            let (headers, local) = (self.headers.clone(), LocalArgs::default());
            return Client::start(Some(cdp), headers, local, human).await;
        }
        Ok(Client::plain(bare_registry(address), None))
    }

    /// For what only a running handback knows.
    pub async fn handback(&self) -> anyhow::Result<Client> {
        match self.connect(None).await? {
            Client::Plain { .. } => {
                bail!("--cdp is not a handback's agent port, so it has no handoffs")
            }
            client => Ok(client),
        }
    }
}

/// For speaking CDP to a browser. It has no viewer.
fn bare_registry(address: Address) -> Arc<Registry> {
    let (limits, public_url) = (Arc::default(), watch::channel(String::new()).1);
    let policy = watch::channel(Arc::default()).1;
    let settings = RegistrySettings {
        limits,
        public_url,
        policy,
        shield: false,
        pod: None,
        labels: Default::default(),
        keeper: Keeper::unused(),
    };
    let upstream = Upstream::new(Source::Remote(address), Duration::ZERO);
    Registry::new(upstream, settings)
}

impl Client {
    fn plain(registry: Arc<Registry>, sidecar: Option<Box<Sidecar>>) -> Self {
        let routes = api::http::routes(Api::new(registry.clone(), Caller::Http));
        Self::Plain { registry, routes, sidecar: sidecar.into() }
    }

    /// Serves the viewer for a plain browser, or without `upstream` for one that it starts.
    pub async fn serve(
        upstream: Option<SecretString>,
        local: LocalArgs,
        human: HumanArgs,
    ) -> anyhow::Result<Self> {
        Self::start(upstream, HeaderArgs::default(), local, human).await
    }

    async fn start(
        upstream: Option<SecretString>,
        headers: HeaderArgs,
        local: LocalArgs,
        human: HumanArgs,
    ) -> anyhow::Result<Self> {
        let browser = BrowserArgs { upstream, headers, upstream_wait: Duration::ZERO, local };
        let sidecar = Sidecar::start(browser, human, None).await?;
        Ok(Self::plain(sidecar.registry.clone(), Some(sidecar.into())))
    }

    /// Whether this process serves the viewer, and has told some channel of each handoff.
    pub fn has_own_channel(&self) -> bool {
        let Self::Plain { sidecar, .. } = self else { return false };
        lock(sidecar).as_ref().is_some_and(|own| own.can_reach_a_person())
    }

    /// Whether this process serves the viewer with no channel and no known operator's token, so that
    /// only the process itself could show an approval to someone.
    pub fn is_unattended(&self, human: &HumanArgs) -> bool {
        matches!(self, Self::Plain { .. })
            && !self.has_own_channel()
            && human.operator_token.is_none()
    }

    pub async fn raise(&self, options: Value) -> anyhow::Result<Record> {
        self.call(Method::POST, "/handoffs", options.to_string()).await
    }

    /// Answers with `pending` after `most`, which must not be over [`LONGEST_WAIT`]. A cut connection
    /// or a gateway's error is tried again, as a person may be in the middle of the step.
    pub async fn wait(&self, id: &HandoffId, most: Duration) -> anyhow::Result<Record> {
        let path = format!("{}?maxWaitMs={}", path_of(id), most.as_millis());
        let ask = || self.call(Method::GET, &path, String::new());
        for _ in 0..WAIT_RETRIES {
            match ask().await {
                Err(fault) if !fault.is::<Refusal>() => tokio::time::sleep(RETRY_PAUSE).await,
                answer => return answer,
            }
        }
        ask().await
    }

    /// Returns after `most`, or sooner if one of the pending handoffs ends.
    pub async fn wait_for_any(&self, most: Duration) {
        let has_ended = async |listed: &Listed| {
            let record = self.wait(&listed.record.handoff_id, most).await;
            record.is_ok_and(|record| record.outcome != Outcome::Pending)
        };
        let due = tokio::time::sleep(most);
        let pending = self.list().await.map(|list| list.handoffs).unwrap_or_default();
        let waits: FuturesUnordered<_> = pending.iter().take(MOST_WAITS).map(has_ended).collect();
        if !waits.any(std::future::ready).await {
            due.await;
        }
    }

    pub async fn cancel(&self, id: &HandoffId) -> anyhow::Result<Record> {
        self.call(Method::DELETE, &path_of(id), String::new()).await
    }

    pub async fn list(&self) -> anyhow::Result<PendingList> {
        self.call(Method::GET, "/handoffs", String::new()).await
    }

    /// What rules have refused since `cursor`. It waits up to `most` for asks that are pending.
    pub async fn blocks(&self, cursor: &str, most: Duration) -> anyhow::Result<BlockReport> {
        let query = url::form_urlencoded::Serializer::new(String::new())
            .append_pair("cursor", cursor)
            .append_pair("maxWaitMs", &most.min(LONGEST_WAIT).as_millis().to_string())
            .finish();
        self.call(Method::GET, &format!("/blocks?{query}"), String::new()).await
    }

    pub async fn walls(&self, tab: &TabArgs) -> anyhow::Result<Walls> {
        let given = [("pageUrl", &tab.page_url), ("targetId", &tab.target_id)];
        let query = url::form_urlencoded::Serializer::new(String::new())
            .extend_pairs(given.iter().filter_map(|(name, value)| Some((name, value.as_ref()?))))
            .finish();
        self.call(Method::GET, &format!("/walls?{query}"), String::new()).await
    }

    /// `None` where the browser's provider has no `/json/list`.
    pub async fn address_of(&self, tab: &TargetId) -> Option<String> {
        if let Self::Plain { registry, .. } = self {
            let choice = TabChoice { target_id: Some(tab.clone()), page_url: None };
            return Some(registry.open_tab(&TabHint::default(), &choice).await.ok()?.url);
        }
        let listed: Vec<Value> = self.call(Method::GET, "/json/list", String::new()).await.ok()?;
        let listed = listed.into_iter().find(|listed| listed["id"] == *tab.as_ref())?;
        listed["url"].as_str().map(Into::into)
    }

    /// Opens a page in a plain browser's tab, and gives it a while to load.
    pub async fn open(&self, url: &url::Url) -> anyhow::Result<()> {
        let Self::Plain { registry, .. } = self else {
            bail!("the agent's browser is not ours to steer")
        };
        let mut tab = registry.open_tab(&TabHint::default(), &TabChoice::default()).await?;
        Self::load(&mut tab.attachment, url).await
    }

    /// Opens a page in a new browser context, which ends when the lease is dropped.
    pub async fn open_apart(&self, url: &url::Url) -> anyhow::Result<(ConnectionLease, TargetId)> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Created {
            browser_context_id: Option<crate::cdp::ContextId>,
            #[serde(default)]
            target_id: TargetId,
        }
        let lease = match self {
            Self::Plain { registry, .. } => registry.dial().await?,
            Self::Handback(remote) => bare_registry(remote.address_with_token()).dial().await?,
        };
        let (relay, root) = (&lease.connection.relay, lease.connection.relay.root());
        let context = CreateBrowserContextParams::builder().dispose_on_detach(true).build();
        let Created { browser_context_id, .. } = root.call(context).await?;
        let blank =
            CreateTargetParams { browser_context_id, ..CreateTargetParams::new("about:blank") };
        let Created { target_id, .. } = root.call(blank).await?;
        Self::load(&mut relay.attach(&target_id).await?, url).await?;
        Ok((lease, target_id))
    }

    /// A takeover's link, if this process serves it.
    pub fn own_link(&self, id: &HandoffId) -> Option<String> {
        let Self::Plain { registry, .. } = self else { return None };
        registry.url(id)
    }

    async fn load(attachment: &mut Attachment, url: &url::Url) -> anyhow::Result<()> {
        attachment.page.send(EnableParams::default()).await?;
        let opened: Navigated = attachment.page.call(NavigateParams::new(url.as_str())).await?;
        // An HTTP sign-in or an error page is still something for a person to see.
        let is_shown = |fault: &&str| fault.contains("AUTH") || fault.contains("RESPONSE_CODE");
        if let Some(fault) = opened.error_text.as_deref().filter(|fault| !is_shown(fault)) {
            bail!("cannot open {}: {fault}", crate::handoff::origin(url.as_str()));
        }
        let loaded = async {
            while attachment.events.recv().await.is_some_and(|e| e.method != "Page.loadEventFired")
            {
            }
        };
        tokio::time::timeout(LOAD_TIME, loaded).await.ok();
        Ok(())
    }

    /// A handoff's link as an operator reads it, for an approval's way to a person. It must reach
    /// neither a model nor an output stream.
    pub async fn operators_link(
        &self,
        id: &HandoffId,
        human: &HumanArgs,
    ) -> anyhow::Result<Option<String>> {
        let record: Record = match self {
            Self::Plain { registry, .. } => registry.snapshot(id)?.entry.record,
            Self::Handback(remote) => {
                let Some(human_port) = remote.human_port(human)? else { return Ok(None) };
                read(human_port.send(Method::GET, &path_of(id), String::new()).await?)?
            }
        };
        Ok(record.url)
    }

    /// Ends what this process serves, and stops a browser that it started.
    pub async fn close(&self) {
        let Self::Plain { registry, sidecar, .. } = self else { return };
        let sidecar = lock(sidecar).take();
        match sidecar {
            Some(sidecar) => sidecar.stop().await,
            None => registry.close().await,
        }
    }

    async fn call<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        body: String,
    ) -> anyhow::Result<T> {
        read(match self {
            Self::Handback(remote) => remote.send(method, path, body).await?,
            Self::Plain { routes, .. } => {
                let request = Request::builder().method(method).uri(path).body(Body::from(body))?;
                let answer = TowerToHyperService::new(routes.clone()).call(request).await?;
                (answer.status(), axum::body::to_bytes(answer.into_body(), usize::MAX).await?)
            }
        })
    }
}

fn path_of(id: &HandoffId) -> String {
    use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
    format!("/handoffs/{}", utf8_percent_encode(id.0.trim(), NON_ALPHANUMERIC))
}

/// A refusal stays one, for callers that tell codes apart.
fn read<T: DeserializeOwned>((status, body): (StatusCode, bytes::Bytes)) -> anyhow::Result<T> {
    if status.is_success() {
        return serde_json::from_slice(&body).ok().context("handback's answer could not be read");
    }
    let refusal = serde_json::from_slice::<Refusal>(&body);
    Err(refusal.map_or_else(|_| anyhow!("handback answered with {status}"), Into::into))
}
