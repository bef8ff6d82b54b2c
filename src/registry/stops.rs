//! An operator's stops. A stop is on the browser contexts that an agent has used, so it outlasts
//! the agent's connection and binds every other.

use std::{
    collections::{BTreeMap, HashSet},
    sync::Arc,
    time::Duration,
};

use chromiumoxide_cdp::cdp::browser_protocol::target::GetTargetsParams;
use futures_util::future::join_all;
use tokio::{
    sync::{mpsc, oneshot},
    time::timeout,
};

use super::{Connection, Registry};
use crate::{
    cdp::{
        ContextId, TargetId,
        sessions::UsedContexts,
        targets::{TargetInfo, TargetsReply},
    },
    feed::{Activity, Agent, AgentState},
    handoff::{
        By, Code, Effect, Ending, Outcome, Owner, Refusal,
        stop::{self, Stopped},
    },
    lock,
    relay::Control,
};

const MOST_STOPS: usize = 128;
/// After this long, a browser that does not say which contexts it has counts as having them all.
const BROWSER_TIME: Duration = Duration::from_secs(2);

/// The stopped contexts, by the id of the agent that was named.
pub(super) type Stops = BTreeMap<String, HashSet<ContextId>>;

/// What one browser has.
struct Inventory {
    targets: Vec<TargetInfo>,
    created: Vec<ContextId>,
    default: Option<ContextId>,
}

impl Registry {
    /// Completes when the stop is in force on every connection. `who` has signed in.
    pub async fn stop_agent(&self, id: &str, who: Option<&str>) -> Result<Arc<Agent>, Refusal> {
        let _turn = self.stopping.lock().await;
        if !lock(&self.state).stops.contains_key(id) {
            let agent = self.agents().into_iter().find(|agent| agent.id == id);
            let agent = agent.ok_or_else(Refusal::unknown_agent)?;
            self.add_stop(id)?;
            // At once, as the rest waits for the browser.
            order(&agent, Stopped { is_named: true, ..Stopped::default() }).await;
            let contexts = self.contexts_used_by(&agent).await;
            lock(&self.state).stops.insert(id.into(), contexts.clone());
            self.lines.send_modify(|lines| lines.revoke(|context| contexts.contains(context)));
            self.tell_all_of_stops().await;
            self.end_agents_handoffs(&contexts, who);
            self.note(Activity::stop(Effect::Stopped).agent(id).by(who.map(Into::into), true));
        }
        self.feed.agent(id).ok_or_else(Refusal::unknown_agent)
    }

    fn add_stop(&self, id: &str) -> Result<(), Refusal> {
        let mut state = lock(&self.state);
        if state.stops.len() >= MOST_STOPS {
            let message = format!("{MOST_STOPS} agents are stopped; resume one that has left");
            return Err(Code::ConcurrencyLimit.because(message));
        }
        let agent = self.feed.agent(id).ok_or_else(Refusal::unknown_agent)?;
        state.stops.insert(id.into(), HashSet::new());
        self.feed.agent_joined(Agent {
            stopped: true,
            state: AgentState::Stopped,
            ..Agent::clone(&agent)
        });
        Ok(())
    }

    /// Lifting a stop that is not there changes nothing.
    pub async fn lift_stop(&self, id: &str, who: Option<&str>) -> Result<Arc<Agent>, Refusal> {
        let _turn = self.stopping.lock().await;
        let agent = self.feed.agent(id).ok_or_else(Refusal::unknown_agent)?;
        if !agent.stopped {
            return Ok(agent);
        }
        self.note(Activity::stop(Effect::Lifted).agent(id).by(who.map(Into::into), true));
        let lifted = Agent { stopped: false, state: AgentState::Working, ..Agent::clone(&agent) };
        {
            let mut state = lock(&self.state);
            state.stops.remove(id);
            if state.connections.contains_key(id) {
                self.feed.agent_joined(lifted.clone());
            } else {
                self.feed.agent_left(id);
            }
        }
        self.tell_all_of_stops().await;
        Ok(Arc::new(lifted))
    }

    /// Call before a new connection's first command is read.
    pub async fn tell_of_stops(&self, connection: &Connection) {
        if lock(&self.state).stops.is_empty() {
            return;
        }
        let _turn = self.stopping.lock().await;
        order(connection, self.stopped_for(connection).await).await;
    }

    pub fn is_stopped(&self, agent_id: &str) -> bool {
        lock(&self.state).stops.contains_key(agent_id)
    }

    pub fn refuse_if_stopped(&self, context: &ContextId) -> Result<(), Refusal> {
        if lock(&self.state).stops.values().any(|contexts| contexts.contains(context)) {
            return Err(stop::refusal());
        }
        Ok(())
    }

    /// For `/json/*`. With no target it opens a tab, in the default context.
    pub(super) async fn refuse_if_stopped_at(
        self: &Arc<Self>,
        target: Option<&TargetId>,
    ) -> Result<(), Refusal> {
        if lock(&self.state).stops.is_empty() {
            return Ok(());
        }
        let stopped = self.stopped_for(&self.dial().await?.connection).await;
        let is_stopped = match target {
            Some(target) => stopped.targets.contains(target),
            None => stopped.has_default_context,
        };
        if is_stopped { Err(stop::refusal()) } else { Ok(()) }
    }

    async fn tell_all_of_stops(&self) {
        let tell = async |one: Arc<Connection>| order(&one, self.stopped_for(&one).await).await;
        join_all(self.agents().into_iter().map(tell)).await;
    }

    async fn stopped_for(&self, connection: &Connection) -> Stopped {
        let stops = lock(&self.state).stops.clone();
        let is_named = stops.contains_key(&connection.id);
        let mut contexts: HashSet<_> = stops.into_values().flatten().collect();
        if contexts.is_empty() {
            return Stopped { is_named, ..Stopped::default() };
        }
        let Some(Inventory { targets, created, default }) = inventory(connection).await else {
            let targets = connection.address.page().into_iter().collect();
            return Stopped { is_named, contexts, has_default_context: true, targets };
        };
        let is_in = |info: &TargetInfo, one| info.browser_context_id.as_ref() == Some(one);
        let is_here = |one| targets.iter().any(|info| is_in(info, one));
        let here = contexts
            .iter()
            .filter(|one| created.contains(one) || default.as_ref() == Some(one) || is_here(one));
        contexts = here.cloned().collect();
        let is_stopped = |info: &&TargetInfo| {
            info.browser_context_id.as_ref().is_some_and(|one| contexts.contains(one))
        };
        Stopped {
            is_named,
            has_default_context: contexts.iter().any(|one| !created.contains(one)),
            targets: targets.iter().filter(is_stopped).map(|info| info.target_id.clone()).collect(),
            contexts,
        }
    }

    /// One that has used none yet would begin in the default context, unless another agent has that.
    async fn contexts_used_by(&self, agent: &Arc<Connection>) -> HashSet<ContextId> {
        let UsedContexts { mut named, default: mut uses_default } = used_contexts(agent).await;
        let Some(Inventory { targets, created, default }) = inventory(agent).await else {
            return named;
        };
        if let Some(page) = agent.address.page() {
            let own = targets.into_iter().find(|info| info.target_id == page);
            named.extend(own.and_then(|info| info.browser_context_id));
            return named;
        }
        let mut of_tabs = targets.into_iter().filter_map(|info| info.browser_context_id);
        let default = default.or_else(|| of_tabs.find(|one| !created.contains(one)));
        if let (Some(default), true) = (&default, named.is_empty() && !uses_default) {
            let others = self.agents().into_iter().filter(|one| one.id != agent.id);
            let others = join_all(others.map(async |one| used_contexts(&one).await)).await;
            uses_default = !others.iter().any(|used| used.default || used.named.contains(default));
        }
        named.extend(default.filter(|_| uses_default));
        named
    }

    /// An agent has the links of its own takeovers, and could go on driving through one.
    fn end_agents_handoffs(&self, contexts: &HashSet<ContextId>, who: Option<&str>) {
        let cause = Ending::system(Outcome::Cancelled, "An operator has stopped the agent.");
        let ending = Ending { by: By::Operator, ..cause }.named(who);
        for handoff in lock(&self.state).open.clone() {
            if handoff.terms.owner == Owner::Agent && contexts.contains(&handoff.scope.context) {
                handoff.begin_ending(ending.clone());
            }
        }
    }
}

/// Completes when the connection has taken the order.
async fn order(connection: &Connection, stopped: Stopped) {
    let (done, mut undone) = mpsc::channel(1);
    connection.relay.control(Control::Stop(stopped, done));
    undone.recv().await;
}

async fn used_contexts(connection: &Connection) -> UsedContexts {
    let (reply, used) = oneshot::channel();
    connection.relay.control(Control::ContextsUsed(reply));
    used.await.unwrap_or_default()
}

async fn inventory(connection: &Connection) -> Option<Inventory> {
    let root = connection.our_relay().root();
    let targets = root.call::<TargetsReply, _>(GetTargetsParams::default());
    let both = async { tokio::join!(targets, root.contexts()) };
    let (targets, contexts) = timeout(BROWSER_TIME, both).await.ok()?;
    Some(Inventory {
        targets: targets.ok()?.target_infos,
        created: contexts.browser_context_ids,
        default: contexts.default_browser_context_id,
    })
}
