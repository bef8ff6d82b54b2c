//! A handoff as callers read it, and who may read what of it.
//!
//! The link and the cookies go to whoever raised and nobody else. Over CDP that is a connection.
//! HTTP names no agent, so there the link comes only in the answer to the raise, and cookies only
//! for an id that no other agent is ever told.

use std::{sync::Arc, time::Instant};

use serde_json::{Value, json};

use super::{Connection, Link, Registry};
use crate::{
    feed::Entry,
    handoff::{HandoffId, Owner, Terms, Via},
    lifecycle::Facts,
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

/// What a request shows of its sender's part in a handoff.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Proof {
    /// This very request raised it.
    Raised,
    /// It names the handoff by the id that the raise gave.
    KnowsId,
    None,
}

/// All that can be read of a handoff at one moment.
#[derive(Clone)]
pub struct Snapshot {
    pub entry: Entry,
    pub terms: Terms,
    pub(super) listed_id: HandoffId,
    /// The connection that raised it.
    pub(super) raiser: Option<String>,
    pub storage_state: Option<Arc<Value>>,
}

impl Registry {
    /// The operator's record: with the link while it works, and without `storageState`.
    pub(super) fn entry(&self, link: &Link) -> Entry {
        let (handoff, status) = (&link.handoff, link.handoff.status());
        let (mut record, life) = (handoff.record_at(&status), &status.life);
        if status.asks_a_person() {
            record.url = Some(link.url(&self.public_url.borrow()));
        }
        let clock_time = |at: Instant| handoff.raised_at + (at - life.raised).as_millis() as u64;
        let (who, who_verified) = status.who();
        Entry {
            record,
            via: handoff.via,
            ask: handoff.ask.clone(),
            grant_ms: life.ending().and_then(|it| it.grant).map(|time| time.as_millis() as u64),
            agent_id: handoff.agent.clone(),
            raised_by: Some(handoff.raised_by()),
            scope: self.feed.scope.clone(),
            origin: status.origin.clone(),
            code: status.code.clone().filter(|_| life.ended.is_none()),
            code_result: handoff.codes.result(),
            code_tags: handoff.codes.tags(),
            raised_at: handoff.raised_at,
            expires_at: clock_time(life.expires()),
            blocked_since: life.blocked_since.map(clock_time),
            viewing: life.has_viewer(),
            away: life.is_person_away(),
            person: status.person.clone().filter(|_| life.has_viewer() || life.is_person_away()),
            who,
            who_verified,
            pod: self.pod.clone(),
            receipts: Default::default(),
        }
    }

    pub(super) fn snapshot_of(&self, link: &Link) -> Snapshot {
        let Facts { terms, listed_id, raiser, .. } = &**link.handoff;
        let (listed_id, raiser) = (listed_id.clone(), raiser.clone());
        Snapshot { entry: self.entry(link), terms: *terms, listed_id, raiser, storage_state: None }
    }

    /// The record as this caller may read it. An operator also gets the fields of the feed.
    pub fn show(&self, snapshot: Snapshot, caller: &Caller, proof: Proof) -> Value {
        let is_raiser = snapshot.was_raised_by(caller, proof);
        let Snapshot { mut entry, terms, listed_id, storage_state, .. } = snapshot;
        let storage_state = storage_state.filter(|_| is_raiser);
        if let Caller::Operator = caller {
            entry.record.storage_state = storage_state.map(Arc::unwrap_or_clone);
            return json!(entry);
        }
        let mut record = entry.record;
        record.storage_state = storage_state.map(|state| self.scrub_value(&state));
        let cookies = record.storage_state.as_mut().and_then(|state| state.get_mut("cookies"));
        for cookie in cookies.and_then(Value::as_array_mut).into_iter().flatten() {
            self.policy.borrow().hide_cookie(cookie);
        }
        if !(is_raiser && terms.raiser_gets_link) {
            record.url = None;
        }
        record.waits_for = record.waits_for.map(|asked| self.listed_id_of(asked));
        if proof == Proof::None {
            record.handoff_id = listed_id;
        }
        json!(record)
    }

    fn listed_id_of(&self, id: HandoffId) -> HandoffId {
        self.snapshot(&id).map_or(id, |snapshot| snapshot.listed_id)
    }
}

impl Snapshot {
    fn was_raised_by(&self, caller: &Caller, proof: Proof) -> bool {
        let id_is_private = self.listed_id != self.entry.record.handoff_id;
        match caller {
            Caller::Operator => self.entry.via == Via::Operator,
            Caller::Cdp(connection) => self.raiser.as_ref() == Some(&connection.id),
            Caller::Http => proof == Proof::Raised || (proof == Proof::KnowsId && id_is_private),
        }
    }
}
