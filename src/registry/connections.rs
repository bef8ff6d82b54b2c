//! The open connections to browsers: agents', and those that handback dials when there is none.

use std::{
    sync::{Arc, OnceLock},
    time::Instant,
};

use chromiumoxide_cdp::cdp::browser_protocol::target::GetTargetInfoParams;
use futures_util::{FutureExt, StreamExt, future::BoxFuture, stream::FuturesUnordered};
use http::HeaderMap;
use tokio::sync::{mpsc, oneshot};

use super::Registry;
use crate::{
    cdp::{
        TargetId,
        targets::{TargetInfo, TargetInfoReply},
    },
    feed,
    handoff::{Labels, Refusal},
    lock,
    net::websocket::BrowserSocket,
    relay::{
        CdpError, Control, RelayHandle, Role,
        agent_hooks::AgentHooks,
        dispatcher::Dispatcher,
        pump::{self, Arrival},
    },
    sharing::LoginName,
    telemetry::METRICS,
    upstream::{Address, UpstreamRequest},
};

pub struct Connection {
    pub id: String,
    pub relay: RelayHandle,
    pub address: Address,
    /// What it was dialled with, which dialling it again needs too.
    pub headers: HeaderMap,
    pub opened: Instant,
    /// `None` for one of handback's own.
    pub agent: Option<AgentInfo>,
    /// Our own connection to the same browser, dialled when the agent stopped reading.
    pub(super) stand_in: OnceLock<ConnectionLease>,
}

/// What an agent said of itself when it connected.
#[derive(Debug, Clone, Default)]
pub struct AgentInfo {
    pub labels: Labels,
    pub user_agent: Option<String>,
    pub traceparent: Option<String>,
    pub login: Option<LoginName>,
}

/// A connection that our sessions may ride. One that we dialled closes when this is dropped.
pub struct ConnectionLease {
    pub connection: Arc<Connection>,
    _dialled: Option<oneshot::Sender<()>>,
}

impl From<Arc<Connection>> for ConnectionLease {
    fn from(connection: Arc<Connection>) -> Self {
        Self { connection, _dialled: None }
    }
}

impl Connection {
    /// The way to its browser for our own commands.
    pub fn our_relay(&self) -> &RelayHandle {
        match self.stand_in.get() {
            Some(own) if self.relay.carrier.should_avoid() => &own.connection.relay,
            _ => &self.relay,
        }
    }

    /// When the agent last acted on or looked at each tab.
    pub(super) async fn tabs_used(&self) -> Vec<(TargetId, Instant)> {
        let (reply, used) = oneshot::channel();
        self.relay.control(Control::TabsUsed(reply));
        used.await.unwrap_or_default()
    }

    pub async fn describe(&self, target: &TargetId) -> Result<TargetInfo, CdpError> {
        let described =
            self.our_relay().root().call(GetTargetInfoParams { target_id: Some(target.clone()) });
        described.await.map(|TargetInfoReply { target_info }| target_info)
    }
}

impl Registry {
    /// Starts relaying. `client` makes the agent's side, and `arrival` gives its socket.
    pub fn connect(
        self: &Arc<Self>,
        (socket, address): (BrowserSocket, Address),
        headers: HeaderMap,
        agent: Option<AgentInfo>,
        client: impl FnOnce(&Arc<Connection>) -> Option<AgentHooks>,
        arrival: BoxFuture<'static, Option<Arrival>>,
    ) -> Arc<Connection> {
        let ((relay, controls), id, opened) = (RelayHandle::new(), super::new_id(), Instant::now());
        if !address.joins_running_browser() {
            relay.carrier.mark_irreplaceable();
        }
        let stand_in = OnceLock::new();
        let connection =
            Arc::new(Connection { id, relay, address, headers, opened, agent, stand_in });
        let relay = connection.relay.clone();
        let dispatcher = Dispatcher::new(
            relay.clone(),
            &connection.address,
            client(&connection),
            self.secrets.clone(),
            &self.limits,
        );
        let registration = self.register(connection.clone());
        let limits = self.limits.clone();
        self.tasks.spawn(async move {
            let closing = pump::run(dispatcher, (relay, controls), socket, arrival, &limits).await;
            drop(registration);
            closing.await;
        });
        connection
    }

    fn register(self: &Arc<Self>, connection: Arc<Connection>) -> impl Send + use<> {
        let mut state = lock(&self.state);
        if state.is_closed {
            connection.relay.control(Control::Close(super::SHUTTING_DOWN));
        }
        if let Some(agent) = &connection.agent {
            self.hidden_tabs.hide_from(&connection.relay);
            for pause in state.pauses.iter().cloned() {
                let settled = mpsc::channel(1).0;
                connection.relay.control(Control::Pause { pause, role: Role::Joiner, settled });
            }
            self.feed.agent_joined(feed::Agent {
                agent_id: connection.id.clone(),
                connected_at: feed::now_ms(),
                labels: agent.labels.clone().into_iter().chain(self.feed.scope.clone()).collect(),
                scope: self.feed.scope.clone(),
                client: agent.user_agent.clone(),
                pod: self.pod.clone(),
                ..feed::Agent::default()
            });
        }
        state.connections.insert(connection.id.clone(), connection.clone());
        drop(state);
        self.changed.send_replace(());
        let counted = connection.agent.is_some().then(|| METRICS.agent_connections.raise());
        (counted, Registration { registry: self.clone(), id: connection.id.clone() })
    }

    /// The agents' connections that still reach a browser.
    pub fn agents(&self) -> Vec<Arc<Connection>> {
        let state = lock(&self.state);
        let is_live = |one: &&Arc<Connection>| one.agent.is_some() && one.relay.is_open();
        state.connections.values().filter(is_live).cloned().collect()
    }

    /// Any agent's connection that can see the target.
    pub(super) async fn agent_near(
        &self,
        target: &TargetId,
    ) -> Option<(Arc<Connection>, TargetInfo)> {
        let ask = |one: Arc<Connection>| async {
            one.describe(target).await.ok().map(|info| (one, info))
        };
        // A page socket cannot follow popups, so it is the last choice.
        let (pages, browsers): (Vec<_>, _) =
            self.agents().into_iter().partition(|one| one.address.page().is_some());
        for group in [browsers, pages] {
            let mut answers: FuturesUnordered<_> = group.into_iter().map(ask).collect();
            while let Some(answer) = answers.next().await {
                if answer.is_some() {
                    return answer;
                }
            }
        }
        None
    }

    /// Dials the upstream's own browser.
    pub async fn dial(self: &Arc<Self>) -> Result<ConnectionLease, Refusal> {
        let dialled =
            self.upstream.dial(&UpstreamRequest::default(), self.limits.max_message_size).await;
        Ok(self.own(dialled.map_err(|failure| Refusal::from(&failure))?, HeaderMap::new()))
    }

    /// Dials the browser of a closed connection, if its address is sure to reach the same one.
    pub(super) async fn dial_again(self: &Arc<Self>, lost: &Connection) -> Option<ConnectionLease> {
        self.dial_beside(lost, self.limits.max_message_size).await
    }

    /// Dials the browser that a socket to one page belongs to, with the same key.
    pub async fn dial_browser_of(
        self: &Arc<Self>,
        page: &Connection,
    ) -> Result<ConnectionLease, Refusal> {
        let (query, headers) = (page.address.url().query().map(Into::into), page.headers.clone());
        let wanted = UpstreamRequest { path: None, query, headers };
        let dialled = self.upstream.dial(&wanted, self.limits.max_message_size).await;
        Ok(self.own(dialled.map_err(|failure| Refusal::from(&failure))?, wanted.headers))
    }

    /// Like [`Self::dial_again`], but no message is too large for it. A request's body comes in one,
    /// and the browser sends the request if that closes the connection.
    pub async fn dial_for_rules(self: &Arc<Self>, beside: &Connection) -> Option<ConnectionLease> {
        /// Chromium drops what does not fit in its buffer of 256 MiB.
        const LARGEST_MESSAGE: usize = 512 << 20;
        self.dial_beside(beside, LARGEST_MESSAGE).await
    }

    async fn dial_beside(
        self: &Arc<Self>,
        other: &Connection,
        max_size: usize,
    ) -> Option<ConnectionLease> {
        let Connection { address, headers, .. } = other;
        if !address.joins_running_browser() {
            return None;
        }
        let socket = self.upstream.open(address, headers, max_size).await.ok()?;
        Some(self.own((socket, address.clone()), headers.clone()))
    }

    /// Dials a stand-in for each agent that has stopped reading.
    pub(super) async fn bypass_stalled_agents(self: &Arc<Self>) {
        let bypass = async |one: Arc<Connection>| {
            one.relay.carrier.decided().await;
            if !one.relay.carrier.should_avoid() || one.stand_in.get().is_some() {
                return;
            }
            // Unboxed, its 20 kB would be taken for every agent at every raise.
            match Box::pin(self.dial_again(&one)).await {
                Some(own) => drop(one.stand_in.set(own)),
                None => one.relay.carrier.mark_irreplaceable(),
            }
        };
        futures_util::future::join_all(self.agents().into_iter().map(bypass)).await;
    }

    fn own(
        self: &Arc<Self>,
        dialled: (BrowserSocket, Address),
        headers: HeaderMap,
    ) -> ConnectionLease {
        let (keep, dropped) = oneshot::channel();
        let connection =
            self.connect(dialled, headers, None, |_| None, dropped.map(|_| None).boxed());
        ConnectionLease { connection, _dialled: Some(keep) }
    }
}

struct Registration {
    registry: Arc<Registry>,
    id: String,
}

impl Drop for Registration {
    fn drop(&mut self) {
        let (mut state, feed) = (lock(&self.registry.state), &self.registry.feed);
        state.connections.remove(&self.id);
        match feed.agent(&self.id).filter(|_| state.stops.contains_key(&self.id)) {
            Some(agent) => {
                feed.agent_joined(feed::Agent { disconnected: true, ..(*agent).clone() })
            }
            None => feed.agent_left(&self.id),
        }
        drop(state);
        self.registry.changed.send_replace(());
    }
}
