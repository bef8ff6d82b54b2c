//! Finds another way to a tab when the connection that reached it has closed.

use std::{sync::Arc, time::Duration};

use tokio::time::{sleep, timeout};

use super::{Connection, ConnectionLease, Registry};
use crate::{cdp::TargetId, relay::Attachment};

/// How long it may take before the tab counts as gone: after the browser's side failed, when the
/// agent is waiting to be told, and after the agent left.
const AFTER_LOSS: Duration = Duration::from_secs(2);
const AFTER_LEAVING: Duration = Duration::from_secs(20);
/// A context that dies with its connection takes a moment to do so.
const DELAY: Duration = Duration::from_millis(100);

impl Registry {
    /// Attaches on `known` while that is open. Otherwise on any agent's connection that reaches the
    /// tab, or on a new one that is dialled as `known` was, with its path and token.
    pub async fn reattach(
        self: &Arc<Self>,
        tab: &TargetId,
        known: &Arc<Connection>,
    ) -> Option<(Attachment, ConnectionLease)> {
        let attempts = async {
            loop {
                self.bypass_stalled_agents().await;
                let lease = self.connection_to(tab, known).await?;
                let relay = lease.connection.our_relay().clone();
                match relay.attach(tab).await {
                    Ok(attachment) => return Some((attachment, lease)),
                    Err(_) if relay.is_open() => return None,
                    Err(_) => {}
                }
            }
        };
        let patience = if known.relay.loss().is_some() { AFTER_LOSS } else { AFTER_LEAVING };
        timeout(patience, attempts).await.ok()?
    }

    async fn connection_to(
        self: &Arc<Self>,
        tab: &TargetId,
        known: &Arc<Connection>,
    ) -> Option<ConnectionLease> {
        if known.relay.is_open() {
            return Some(known.clone().into());
        }
        sleep(DELAY).await;
        match timeout(AFTER_LOSS / 2, self.agent_near(tab)).await {
            Ok(Some((connection, _))) => Some(connection.into()),
            _ => self.dial_again(known).await,
        }
    }
}
