//! Puts the policy in force: on each agent's connection, and once on each browser.
//!
//! Invariant: while a rule gates requests, every agent's connection belongs to a running
//! [enforcer](browser). Without one it is refused, and it is closed when its enforcer ends.

mod blind_spots;
mod browser;
mod json;
mod paused;
mod place;
mod requests;

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use futures_util::{FutureExt, future::join_all};
use tokio::sync::mpsc;

use self::browser::{BrowserId, Enforcer};
use crate::{
    cdp::{ContextId, TargetId},
    handoff::{Code, Refusal, ask::Ruling},
    lock,
    policy::Policy,
    registry::{Caught, Connection, Registry},
    relay::{Announcement, Control, Judge},
    routing::Question,
};

const NOT_IN_FORCE: &str = "The policy's rules are no longer in force on this browser.";

pub struct Enforcement {
    registry: Arc<Registry>,
    enforcers: Mutex<HashMap<BrowserId, Arc<Enforcer>>>,
}

impl Enforcement {
    pub fn start(registry: Arc<Registry>) -> Arc<Self> {
        let enforcement = Arc::new(Self { registry, enforcers: Mutex::default() });
        tokio::spawn(enforcement.clone().guard_before_agents());
        enforcement
    }

    /// Completes once the rules bind this agent, which they then do through every reload.
    pub async fn bind(self: &Arc<Self>, agent: &Arc<Connection>) -> Result<(), Refusal> {
        let mut policies = self.registry.policy.clone();
        let policy = policies.borrow_and_update().clone();
        if !policy.rules.is_empty() {
            self.apply(agent, policy).await?;
        }
        let (enforcement, agent) = (self.clone(), agent.clone());
        tokio::spawn(async move {
            let follow = async {
                while policies.changed().await.is_ok() {
                    let policy = policies.borrow_and_update().clone();
                    if enforcement.apply(&agent, policy).await.is_err() {
                        agent.relay.control(Control::Close(NOT_IN_FORCE));
                    }
                }
            };
            tokio::select! { () = follow => {}, () = agent.relay.closed() => {} }
        });
        Ok(())
    }

    async fn apply(
        self: &Arc<Self>,
        agent: &Arc<Connection>,
        policy: Arc<Policy>,
    ) -> Result<(), Refusal> {
        let (done, mut applied) = mpsc::channel(1);
        let gates_requests = policy.gates_requests();
        agent.relay.control(Control::Rules { policy, judge: self.judge_for(agent), done });
        applied.recv().await;
        if gates_requests { self.guard(agent).await } else { Ok(()) }
    }

    fn judge_for(&self, agent: &Arc<Connection>) -> Judge {
        let (registry, agent) = (self.registry.clone(), agent.clone());
        Box::new(move |Question { rule, method, params, tab, context }| {
            let (registry, agent) = (registry.clone(), agent.clone());
            let subject = registry.show_command(&method, &params);
            let (place, connection) = ((tab.clone(), context.clone()), Some(agent.clone()));
            let ruling = registry.ask_for_rule(Caught { rule, subject, tab, context, connection });
            let ruled = async move {
                let ruling = tokio::select! {
                    ruling = ruling => ruling,
                    () = agent.relay.closed() => return Err(Code::PolicyDenied.because("the agent left")),
                };
                if ruling.is_allowed() {
                    return Ok(());
                }
                announce(&registry.agents(), &ruling, place).await;
                Err(ruling.refusal())
            };
            ruled.boxed()
        })
    }

    /// An earlier agent's pages may still be running. A bare socket may launch a browser for each
    /// connection, so that one waits for its agent.
    async fn guard_before_agents(self: Arc<Self>) {
        let mut policies = self.registry.policy.clone();
        if policies.wait_for(|policy| policy.gates_requests()).await.is_err() {
            return;
        }
        let base = self.registry.upstream.base().await;
        if base.is_ok_and(|base| base.joins_running_browser() || !base.is_socket) {
            self.guard_upstream().await.ok();
        }
    }

    /// Guards the browser that the upstream's address names.
    async fn guard_upstream(self: &Arc<Self>) -> Result<(), Refusal> {
        let own = self.registry.dial().await?;
        if !own.connection.address.joins_running_browser() {
            return Err(not_in_force("this upstream gives each connection a browser of its own"));
        }
        self.guard(&own.connection).await
    }

    /// Completes once an enforcer holds the requests of this connection's browser.
    async fn guard(self: &Arc<Self>, connection: &Arc<Connection>) -> Result<(), Refusal> {
        let guarded = async {
            let enforcer = match connection.address.page() {
                Some(page) => self.enforcer_of_page(connection, &page).await?,
                None => self.enforcer_of(connection).await,
            };
            enforcer.admit(connection).await
        };
        guarded.await.inspect_err(|refusal| tracing::warn!("{}", refusal.message))
    }

    async fn enforcer_of(self: &Arc<Self>, connection: &Arc<Connection>) -> Arc<Enforcer> {
        let id = BrowserId::of(connection).await;
        let mut enforcers = lock(&self.enforcers);
        enforcers.retain(|_, enforcer| enforcer.is_running());
        let start = || Enforcer::start(self.registry.clone(), id.clone(), connection.clone());
        enforcers.entry(id.clone()).or_insert_with(start).clone()
    }

    /// A socket to one page cannot reach the browser's target, so another must.
    async fn enforcer_of_page(
        self: &Arc<Self>,
        connection: &Connection,
        page: &TargetId,
    ) -> Result<Arc<Enforcer>, Refusal> {
        let running: Vec<_> = lock(&self.enforcers).values().cloned().collect();
        let sees = join_all(running.iter().map(|enforcer| enforcer.sees(page))).await;
        if let Some((enforcer, _)) = running.into_iter().zip(sees).find(|(_, sees)| *sees) {
            return Ok(enforcer);
        }
        let own = self.registry.dial_browser_of(connection).await?;
        let own = &own.connection;
        if !own.address.joins_running_browser() || own.describe(page).await.is_err() {
            return Err(not_in_force("handback cannot reach the browser of this page's socket"));
        }
        Ok(self.enforcer_of(own).await)
    }
}

fn not_in_force(cause: impl std::fmt::Display) -> Refusal {
    Code::BrowserUnusable.because(format!("the policy's rules cannot be put in force: {cause}"))
}

/// Sends `Handoff.blocked`. Completes when it is ahead of whatever the agents are sent next.
async fn announce(
    agents: &[Arc<Connection>],
    ruling: &Ruling,
    (tab, context): (Option<TargetId>, Option<ContextId>),
) {
    let params = serde_json::json!(ruling).to_string();
    let event = Announcement { method: "Handoff.blocked", params, tab, context };
    let (done, mut sent) = mpsc::channel(1);
    for agent in agents {
        agent.relay.control(Control::Announce(event.clone(), done.clone()));
    }
    drop(done);
    sent.recv().await;
}
