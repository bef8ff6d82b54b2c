//! Which sidecar has which handoff. No I/O.
//!
//! Invariants:
//! - An id that two sidecars say is pending is on no queue and takes no operator's answer, so what
//!   an operator sees is always what they answer, whichever sidecar a replica heard first.
//! - A link leads only to a sidecar that has itself shown the link's token, so claiming an id earns
//!   neither the token nor the person.

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
};

use super::sanitize::Sanitized;
use crate::{
    feed::{Entry, Feed},
    handoff::{Code, HandoffId, Refusal},
    net::token::Token,
};

/// Ended handoffs stay readable for this long, within this much memory.
const KEEP_MS: u64 = 600_000;
const KEEP_BYTES: usize = 16 << 20;

pub struct Claim<M> {
    pub member: Arc<M>,
    pub entry: Arc<Entry>,
    pub token: Option<Token>,
}

impl<M> Clone for Claim<M> {
    fn clone(&self) -> Self {
        Self { member: self.member.clone(), entry: self.entry.clone(), token: self.token.clone() }
    }
}

pub struct Claims<M> {
    feed: Arc<Feed>,
    by_id: HashMap<HandoffId, Vec<Claim<M>>>,
    /// With the time at which each was heard of, oldest first.
    ended: VecDeque<(u64, Arc<Entry>)>,
    ended_bytes: usize,
}

impl<M> Claims<M> {
    pub fn new(feed: Arc<Feed>) -> Self {
        Self { feed, by_id: HashMap::new(), ended: VecDeque::new(), ended_bytes: 0 }
    }

    /// Takes a member's word on a handoff, and tells the feed. `is_news` is false for the ended
    /// ones of a snapshot. Returns whether this has made its id contested.
    pub fn hear(&mut self, member: &Arc<M>, heard: Sanitized, is_news: bool, now: u64) -> bool {
        let Sanitized { entry, token } = heard;
        let id = &entry.record.handoff_id;
        let claims = self.by_id.entry(id.clone()).or_default();
        let own = claims.iter().position(|claim| Arc::ptr_eq(&claim.member, member));
        let before = own.map(|place| claims.remove(place));
        let was_pending = before.as_ref().map(|claim| claim.entry.is_pending());
        let token = token.or(before.and_then(|claim| claim.token));
        // Once all have ended the first counts: the last to have been pending, as on the feed.
        let place = if was_pending == Some(true) { 0 } else { own.unwrap_or(claims.len()) };
        claims.insert(place, Claim { member: member.clone(), entry: entry.clone(), token });

        let mut pending = claims.iter().filter(|claim| claim.entry.is_pending());
        let mut contested = false;
        match (pending.next(), pending.next()) {
            (Some(only), None) => self.feed.publish(only.entry.clone()),
            (Some(_), Some(_)) => {
                contested = entry.is_pending() && was_pending != Some(true);
                self.feed.withdraw(id);
            }
            // Nor may a second claimant rewrite how it ended.
            (None, _) if claims.len() > 1 && was_pending != Some(true) => {}
            (None, _) if was_pending.unwrap_or(is_news) => self.feed.publish(entry.clone()),
            (None, _) => self.feed.add_earlier(entry.clone()),
        }
        if !entry.is_pending() {
            self.ended_bytes += weight(&entry);
            self.ended.push_back((now, entry));
        }
        self.forget_old(now);
        contested
    }

    /// The claim that an operator's call on this id means, if there is one.
    pub fn owner(&mut self, id: &HandoffId, now: u64) -> Option<Result<Claim<M>, Refusal>> {
        self.forget_old(now);
        let claims = self.by_id.get(id)?;
        let mut pending = claims.iter().filter(|claim| claim.entry.is_pending());
        match (pending.next(), pending.next()) {
            (Some(_), Some(_)) => Some(Err(Code::AlreadyRaised
                .because("two sidecars claim this id, so the hub takes no answer for it"))),
            (only, _) => only.or(claims.first()).cloned().map(Ok),
        }
    }

    /// The claim that a link leads to.
    pub fn of_link(&self, id: &HandoffId, token: &str) -> Option<Claim<M>> {
        let shown = |claim: &&Claim<M>| claim.token.as_ref().is_some_and(|own| own.matches(token));
        let mut claims = self.by_id.get(id)?.iter().filter(shown);
        claims.next().filter(|_| claims.next().is_none()).cloned()
    }

    fn forget_old(&mut self, now: u64) {
        while let Some((heard, entry)) = self.ended.front()
            && (heard + KEEP_MS < now || self.ended_bytes > KEEP_BYTES)
        {
            self.ended_bytes -= weight(entry);
            let id = &entry.record.handoff_id;
            if let Some(claims) = self.by_id.get_mut(id) {
                claims.retain(|claim| !Arc::ptr_eq(&claim.entry, entry));
                if claims.is_empty() {
                    self.by_id.remove(id);
                }
            }
            self.ended.pop_front();
        }
    }
}

/// About the memory that keeping it takes.
fn weight(entry: &Entry) -> usize {
    let record = &entry.record;
    let optional = [&record.action, &record.note, &entry.who].into_iter().flatten();
    let texts = optional.chain([&record.reason, &record.summary, &entry.origin]);
    let labels = record.labels.iter().flat_map(|(name, value)| [name, value]);
    1024 + texts.chain(labels).map(|text| text.len() + size_of::<String>()).sum::<usize>()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{
        hub::{receipts::ReceiptKey, sanitize::Sanitizer},
        limits::Limits,
    };

    fn heard(id: &str, outcome: &str, token: &str, reason: &str) -> Sanitized {
        let entry = json!({
            "handoffId": id, "mode": "takeover", "reason": reason, "targetId": "T", "summary": "",
            "outcome": outcome, "durationMs": 0, "humanSeen": false, "endedEarly": false,
            "url": format!("http://x/h/{id}#{token}"), "via": "http", "origin": "about:",
            "raisedAt": 0, "expiresAt": 1, "viewing": false,
        });
        let sanitizer = Sanitizer {
            pod: "pod",
            namespace: None,
            public_url: "http://hub",
            limits: &Limits::default(),
            seal: &ReceiptKey::new(b""),
            now: 0,
        };
        sanitizer.handoff(serde_json::from_value(entry).unwrap()).unwrap()
    }

    #[test]
    fn a_contested_id_is_refused_whoever_came_first() {
        let (id, real, thief) = (HandoffId("a".into()), Arc::new("real"), Arc::new("thief"));
        for order in [[&real, &thief], [&thief, &real]] {
            let feed = Arc::new(Feed::default());
            let mut claims = Claims::new(feed.clone());
            let mut claim = |who: &Arc<&'static str>| {
                claims.hear(who, heard("a", "pending", who, who), true, 0)
            };
            assert_eq!(order.map(&mut claim), [false, true]);
            assert!(feed.pending().is_empty());
            assert_eq!(claims.owner(&id, 0).unwrap().err().unwrap().code, Code::AlreadyRaised);
            assert_eq!(claims.of_link(&id, "real").unwrap().member, real);

            claims.hear(&thief, heard("a", "approved", "", "thief"), true, 0);
            assert_eq!(feed.pending()[0].record.reason, "real");
            assert_eq!(claims.owner(&id, 0).unwrap().unwrap().member, real);

            for (who, outcome) in [(&real, "denied"), (&thief, "approved"), (&real, "denied")] {
                claims.hear(who, heard("a", outcome, "", who), true, 0);
                assert_eq!(claims.owner(&id, 0).unwrap().unwrap().member, real);
                assert_eq!(feed.get(&id).unwrap().record.reason, "real");
            }
        }
    }

    #[test]
    fn ended_handoffs_are_kept_within_a_time_and_a_size() {
        let (mut claims, member) = (Claims::new(Arc::default()), Arc::new(()));
        let known = |claims: &mut Claims<()>, id: &str, now| {
            claims.owner(&HandoffId(id.into()), now).is_some()
        };
        claims.hear(&member, heard("open", "pending", "t", ""), true, 0);
        let long = "語".repeat(4096);
        for n in 0..2000 {
            claims.hear(&member, heard(&n.to_string(), "denied", "", &long), true, 0);
        }
        assert!(!known(&mut claims, "0", 0) && known(&mut claims, "1999", KEEP_MS));
        assert!(
            !known(&mut claims, "1999", KEEP_MS + 1) && known(&mut claims, "open", KEEP_MS + 1)
        );
        assert_eq!((claims.by_id.len(), claims.ended_bytes), (1, 0));
    }
}
