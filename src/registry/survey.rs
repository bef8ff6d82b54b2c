//! Tells the feed where each agent is and what it is doing. It asks from outside, once a second and
//! only while someone follows the feed, so the relay does no work for it.

use std::{
    sync::{Arc, Weak},
    time::Duration,
};

use futures_util::future::join_all;
use tokio::time::{sleep, timeout};

use super::{Connection, Registry};
use crate::{
    cdp::{ContextId, targets::TargetInfo},
    feed::AgentState,
    handoff::{Via, origin},
};

const SURVEY_EVERY: Duration = Duration::from_secs(1);
/// A browser that is slower than this keeps the site that it had.
const PATIENCE: Duration = Duration::from_secs(1);

pub(super) async fn keep_surveying(registry: Weak<Registry>) {
    loop {
        sleep(SURVEY_EVERY).await;
        let Some(registry) = registry.upgrade() else { return };
        if !registry.feed.writers.is_empty() {
            registry.survey().await;
        }
    }
}

impl Registry {
    /// Brings every agent's `origin` and `state` up to date.
    pub async fn survey(&self) {
        join_all(self.agents().iter().map(|agent| self.survey_agent(agent))).await;
    }

    async fn survey_agent(&self, agent: &Arc<Connection>) {
        let tab = timeout(PATIENCE, present_tab(agent)).await;
        let context = tab.iter().flatten().find_map(|tab| tab.browser_context_id.as_ref());
        let state = self.state_of(agent, context);
        self.feed.change_agent(&agent.id, |agent| {
            agent.state = if agent.stopped { AgentState::Stopped } else { state };
            if let Ok(tab) = &tab {
                agent.origin = tab.as_ref().map(|tab| origin(&tab.url));
            }
        });
    }

    fn state_of(&self, agent: &Connection, context: Option<&ContextId>) -> AgentState {
        let mut state = AgentState::Working;
        for handoff in self.pending() {
            let is_its_own = handoff.agent.as_ref() == Some(&agent.id);
            let is_in_its_way = handoff.terms.pauses && Some(&handoff.scope.context) == context;
            if is_its_own && handoff.via != Via::Operator {
                return AgentState::Waiting;
            }
            if is_its_own || is_in_its_way {
                state = AgentState::Paused;
            }
        }
        state
    }
}

/// The tab that the agent used last.
async fn present_tab(agent: &Connection) -> Option<TargetInfo> {
    let (tab, _) = agent.tabs_used().await.into_iter().max_by_key(|(_, at)| *at)?;
    agent.describe(&tab).await.ok()
}
