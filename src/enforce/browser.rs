//! One browser's enforcer, from its start to its end.
//!
//! It has a connection of its own where the browser can be joined, and so outlives the agents. Where
//! it cannot, it rides its first agent's, and closes the pages before it lets that go.

use std::sync::Arc;

use tokio::sync::watch;

use super::{NOT_IN_FORCE, blind_spots, not_in_force, requests::Interception};
use crate::{
    cdp::{ContextId, TargetId},
    handoff::Refusal,
    registry::{Connection, ConnectionLease, Registry},
    relay::Control,
};

/// What tells one browser from another.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum BrowserId {
    DefaultContext(ContextId),
    /// For an older Chromium, which does not name that context.
    Path(String),
    Connection(String),
}

impl BrowserId {
    pub async fn of(connection: &Connection) -> Self {
        match connection.relay.root().contexts().await.default_browser_context_id {
            Some(context) => Self::DefaultContext(context),
            None if connection.address.joins_running_browser() => {
                Self::Path(connection.address.path().into())
            }
            None => Self::Connection(connection.id.clone()),
        }
    }
}

#[derive(Clone)]
enum Stage {
    Starting,
    InForce(Arc<Connection>),
    Ended(Refusal),
}

struct State {
    stage: Stage,
    agents: Vec<Arc<Connection>>,
}

pub(super) struct Enforcer(watch::Sender<State>);

impl Enforcer {
    /// `first` is a connection to the browser's own target.
    pub fn start(registry: Arc<Registry>, id: BrowserId, first: Arc<Connection>) -> Arc<Self> {
        let agents = first.agent.iter().map(|_| first.clone()).collect();
        let enforcer = Arc::new(Self(watch::Sender::new(State { stage: Stage::Starting, agents })));
        let running = EndsOnDrop(enforcer.clone());
        tokio::spawn(async move {
            if let Err(refusal) = running.0.run(&registry, &id, first).await {
                running.0.end(refusal);
            }
        });
        enforcer
    }

    pub fn is_running(&self) -> bool {
        !matches!(self.0.borrow().stage, Stage::Ended(_))
    }

    /// Completes once the rules are in force. An agent's connection is closed when they cease to be.
    pub async fn admit(&self, connection: &Arc<Connection>) -> Result<(), Refusal> {
        self.0.send_modify(|state| {
            state.agents.retain(|known| known.id != connection.id && known.relay.is_open());
            state.agents.extend(connection.agent.iter().map(|_| connection.clone()));
        });
        self.in_force().await.map(drop)
    }

    pub async fn sees(&self, target: &TargetId) -> bool {
        let Ok(connection) = self.in_force().await else { return false };
        connection.describe(target).await.is_ok()
    }

    /// The open connections of this browser's agents.
    pub fn agents(&self) -> Vec<Arc<Connection>> {
        self.0.borrow().agents.iter().filter(|agent| agent.relay.is_open()).cloned().collect()
    }

    /// An open connection to this browser, if there is any.
    pub fn connection(&self) -> Option<Arc<Connection>> {
        let Stage::InForce(own) = self.0.borrow().stage.clone() else { return None };
        if own.relay.is_open() { Some(own) } else { self.agents().into_iter().next() }
    }

    async fn in_force(&self) -> Result<Arc<Connection>, Refusal> {
        let mut states = self.0.subscribe();
        let started = states.wait_for(|state| !matches!(state.stage, Stage::Starting)).await;
        match started.map(|state| state.stage.clone()) {
            Ok(Stage::InForce(connection)) => Ok(connection),
            Ok(Stage::Ended(refusal)) => Err(refusal),
            Ok(Stage::Starting) | Err(_) => Err(lost()),
        }
    }

    async fn run(
        self: &Arc<Self>,
        registry: &Arc<Registry>,
        id: &BrowserId,
        first: Arc<Connection>,
    ) -> Result<(), Refusal> {
        let lease = match dial_own(registry, id, &first).await {
            Some(own) => own,
            None if first.agent.is_some() => first.into(),
            None => return Err(not_in_force("the browser takes no second connection")),
        };
        let connection = &lease.connection;
        let _keeps_the_socket = connection.relay.root().passenger();
        let mut interception =
            Interception::begin(registry, self, connection).await.map_err(not_in_force)?;
        let browser = interception.browser().clone();
        let life = async {
            blind_spots::cover(&browser).await.map_err(not_in_force)?;
            self.0.send_modify(|state| state.stage = Stage::InForce(connection.clone()));
            if connection.agent.is_none() {
                return std::future::pending().await;
            }
            while let Some(agent) = self.agents().pop() {
                agent.relay.closed().await;
            }
            self.end(lost());
            blind_spots::close_pages(&browser).await;
            Ok(())
        };
        tokio::select! {
            ended = life => {
                interception.serve_until_quiet().await;
                return ended;
            }
            () = interception.serve() => self.end(lost()),
        }
        // If only its events have stopped, to detach would send the requests that they were about.
        connection.relay.closed().await;
        Ok(())
    }

    fn end(&self, refusal: Refusal) {
        self.0.send_modify(|state| {
            if let Stage::InForce(_) = state.stage {
                for agent in state.agents.iter().filter(|agent| agent.relay.is_open()) {
                    agent.relay.control(Control::Close(NOT_IN_FORCE));
                }
            }
            if !matches!(state.stage, Stage::Ended(_)) {
                state.stage = Stage::Ended(refusal);
            }
        });
    }
}

/// A panic too must not leave agents unguarded.
struct EndsOnDrop(Arc<Enforcer>);

impl Drop for EndsOnDrop {
    fn drop(&mut self) {
        self.0.end(lost());
    }
}

fn lost() -> Refusal {
    not_in_force("handback lost its hold on the browser")
}

async fn dial_own(
    registry: &Arc<Registry>,
    id: &BrowserId,
    first: &Connection,
) -> Option<ConnectionLease> {
    let own = registry.dial_for_rules(first).await?;
    (BrowserId::of(&own.connection).await == *id).then_some(own)
}
