//! A handoff as callers read it, and who may read what of it.

use std::{sync::Arc, time::Instant};

use serde_json::{Value, json};

use super::{Connection, Link, Registry};
use crate::{
    feed::Entry,
    handoff::{Owner, Terms, Via},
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
    pub fn owner(&self) -> Owner {
        match self {
            Self::Operator => Owner::Operator,
            Self::Http | Self::Cdp(_) => Owner::Agent,
        }
    }
}

/// All that can be read of a handoff at one moment.
#[derive(Clone)]
pub struct Snapshot {
    pub entry: Entry,
    pub terms: Terms,
    /// The connection that raised it.
    pub(super) raiser: Option<String>,
    pub(super) storage_state: Option<Arc<Value>>,
}

impl Registry {
    /// The operator's record: with the link while it works, and without `storageState`.
    pub(super) fn entry(&self, link: &Link) -> Entry {
        let (handoff, status) = (&link.handoff, link.handoff.status());
        let (mut record, life) = (handoff.record_at(&status), &status.life);
        if life.ended.is_none() {
            record.url = Some(link.url(&self.public_url.borrow()));
        }
        let clock_time = |at: Instant| handoff.raised_at + (at - life.raised).as_millis() as u64;
        Entry {
            record,
            via: handoff.via,
            origin: status.origin.clone(),
            raised_at: handoff.raised_at,
            expires_at: clock_time(life.deadline),
            blocked_since: life.blocked_since.map(clock_time),
            viewing: life.has_viewer(),
            who: life.ending().and_then(|ending| ending.who.clone()),
            who_verified: life.ending().is_some_and(|ending| ending.who_verified),
            pod: self.pod.clone(),
            receipts: Default::default(),
        }
    }

    pub(super) fn snapshot_of(&self, link: &Link) -> Snapshot {
        let (terms, raiser) = (link.handoff.terms, link.handoff.raiser.clone());
        Snapshot { entry: self.entry(link), terms, raiser, storage_state: None }
    }

    /// The record as this caller may read it. An operator also gets the fields of the feed.
    pub fn show(&self, snapshot: Snapshot, caller: &Caller) -> Value {
        let is_raiser = self.is_raiser(&snapshot, caller);
        let Snapshot { mut entry, terms, storage_state, .. } = snapshot;
        let may_open = match caller {
            Caller::Operator => true,
            // HTTP names no agent, and is how one that raised by header learns its link.
            Caller::Http => terms.raiser_gets_link,
            Caller::Cdp(_) => is_raiser && terms.raiser_gets_link,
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
