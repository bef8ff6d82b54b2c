//! `X-Handoff-Login`: puts the saved state into each context that a connection uses.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use futures_util::FutureExt;
use tokio::time::timeout;

use super::Had;
use crate::{
    browser_state::{BrowserContext, BrowserState},
    cdp::ContextId,
    handoff::Effect,
    registry::{Connection, Registry},
    relay::{CdpError, UsedContext, agent_hooks::Wait, on_first_use},
    sharing::LoginName,
    telemetry::METRICS,
};

/// How long the agent's first command may wait. Clients give up on one after 30 seconds.
const PUT_TIME: Duration = Duration::from_secs(20);

impl Registry {
    /// `None` for a connection that names no login.
    pub fn login_on_first_use(self: &Arc<Self>, connection: &Arc<Connection>) -> Option<Wait> {
        let name = connection.agent.as_ref()?.login.clone()?;
        let (registry, connection) = (self.clone(), connection.clone());
        Some(on_first_use(move |used| {
            let (registry, connection, name) = (registry.clone(), connection.clone(), name.clone());
            // A task of its own, as reading a large state would hold the connection up.
            let putting = tokio::spawn(async move {
                let put = timeout(PUT_TIME, registry.put_login(&connection, used, &name)).await;
                if let Err(error) = put.unwrap_or_else(|_| Err(CdpError::Timeout.into())) {
                    METRICS.login_failed("restore");
                    tracing::warn!(login = %name, "the agent goes on signed out: {error}");
                }
            });
            putting.map(drop).boxed()
        }))
    }

    async fn put_login(
        self: &Arc<Self>,
        connection: &Arc<Connection>,
        used: UsedContext,
        name: &LoginName,
    ) -> anyhow::Result<()> {
        let Some(context) = find_context(connection, used).await else { return Ok(()) };
        // A takeover for this login is about to put it in, or a person is signing in there.
        let is_being_signed_in = self.pausing().iter().any(|handoff| {
            handoff.scope.context == context && handoff.options.login.as_ref() == Some(name)
        });
        if is_being_signed_in {
            return Ok(());
        }
        let login = self.logins.of(&context, name);
        let Some(saved) = self.keeper.fetch(name).await? else { return Ok(()) };
        let state = BrowserState::from_bytes(&saved.state.bytes)?;
        let mut had = login.take_sites(&state.landmarks.origins).await;
        let had = match &mut *had {
            Some(had) if had.version.is_as_new_as(&saved.version) => had,
            had => {
                self.open_context(connection, &context).await?.put(&state).await?;
                self.note(self.login_used(name, Effect::Restored, connection));
                METRICS.ask_saved("header");
                had.insert(Had { put_at: Some(Instant::now()), ..Had::new(saved.version, &state) })
            }
        };
        self.start_write_back(&login, had, &state, (connection, None)).await;
        Ok(())
    }

    /// For a context that may have no tab.
    pub(super) async fn open_context(
        &self,
        connection: &Connection,
        context: &ContextId,
    ) -> Result<BrowserContext, CdpError> {
        let (relay, context, hidden) =
            (&connection.relay, context.clone(), self.hidden_tabs.clone());
        Ok(match connection.address.page() {
            Some(tab) => BrowserContext::of_tab(relay.attach(&tab).await?, context, hidden),
            None => {
                BrowserContext::of_browser(relay.attach_to_browser().await?, context, hidden).await
            }
        })
    }
}

/// A page socket reaches the cookies of its own context only.
async fn find_context(connection: &Connection, used: UsedContext) -> Option<ContextId> {
    if let Some(tab) = connection.address.page() {
        let own = connection.describe(&tab).await.ok()?.browser_context_id?;
        let is_own = [UsedContext::OfTab(tab), UsedContext::Named(own.clone())].contains(&used);
        return is_own.then_some(own);
    }
    match used {
        UsedContext::Named(context) => Some(context),
        UsedContext::Default => connection.relay.root().contexts().await.default_browser_context_id,
        UsedContext::OfTab(tab) => connection.describe(&tab).await.ok()?.browser_context_id,
    }
}
