//! A handoff on paper, and who may read what of it.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{Connection, Registry};
use crate::{
    feed::Entry,
    handoff::{By, Code, Mode, Refusal, Via},
    lock,
};

/// Who is asking.
#[derive(Clone)]
pub enum Caller {
    Operator,
    /// An agent, over HTTP.
    Http,
    /// An agent, on this connection.
    Cdp(Arc<Connection>),
}

impl Caller {
    /// In whose name this caller cancels a handoff, if it may.
    pub fn cancels(&self, via: Via) -> Result<By, Refusal> {
        match self {
            Self::Operator => Ok(By::Operator),
            _ if via.is_agents() => Ok(By::Agent),
            _ => Err(Code::Forbidden
                .because("only an operator can end a handoff that the agent did not raise")),
        }
    }
}

/// All that can be read of a handoff at one moment.
#[derive(Clone)]
pub struct Snapshot {
    pub entry: Entry,
    /// The connection that raised it.
    pub(super) raiser: Option<String>,
    pub(super) storage_state: Option<Arc<Value>>,
}

impl Registry {
    /// The record as this caller may read it. An operator also gets the fields of the feed.
    pub fn show(&self, snapshot: Snapshot, caller: &Caller) -> Value {
        let is_raiser = self.is_raiser(&snapshot, caller);
        let Snapshot { mut entry, storage_state, .. } = snapshot;
        let is_takeover = entry.record.mode == Mode::Takeover;
        let may_open = match caller {
            Caller::Operator => true,
            // HTTP names no agent, and is how one that raised by header learns its link.
            Caller::Http => entry.via.is_agents() && is_takeover,
            Caller::Cdp(_) => is_raiser && is_takeover,
        };
        entry.record.url.take_if(|_| !may_open);
        entry.record.storage_state =
            storage_state.filter(|_| is_raiser).map(|state| match caller {
                Caller::Operator => Arc::unwrap_or_clone(state),
                _ => self.scrub_value(&state),
            });
        match caller {
            Caller::Operator => json!(entry),
            _ => json!(entry.record),
        }
    }

    /// Once the raiser's connection has closed, any other may be that agent reconnecting.
    fn is_raiser(&self, snapshot: &Snapshot, caller: &Caller) -> bool {
        match (caller, &snapshot.raiser) {
            (Caller::Operator, _) => snapshot.entry.via == Via::Operator,
            (Caller::Http, _) | (Caller::Cdp(_), None) => snapshot.entry.via == Via::Http,
            (Caller::Cdp(sender), Some(raiser)) => {
                sender.id == *raiser || !lock(&self.state).connections.contains_key(raiser)
            }
        }
    }
}
