//! Decides, for the takeovers that wait for one login, which is restored, which is asked and which
//! join. The store calls it inside a transaction, so one answer holds for every process.

use serde::{Deserialize, Serialize};

use super::Version;
use crate::handoff::HandoffId;

/// How long a claim lasts unless it is renewed, and so how long joiners wait for a killed process.
pub const LEASE_MS: i64 = 8_000;
/// A younger claim is not renewed, so that most questions write nothing.
const RENEW_AFTER_MS: i64 = 1_500;

/// Who is asking a person for a login.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Claim {
    pub holder: Option<HandoffId>,
    pub expires_at: i64,
    /// The last holder whose ending holds for its joiners. It stays while later ones come and go,
    /// so that a slow joiner still hears of it.
    pub closed: Option<(HandoffId, Closing)>,
}

/// An ending after which no joiner takes the asked one's place.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Closing {
    Aborted,
    Timeout,
    /// The person signed in, and the state could not be saved.
    Unsaved,
}

impl Closing {
    pub const ALL: [Self; 3] = [Self::Aborted, Self::Timeout, Self::Unsaved];

    /// As it is stored.
    pub fn name(self) -> &'static str {
        match self {
            Self::Aborted => "aborted",
            Self::Timeout => "timeout",
            Self::Unsaved => "unsaved",
        }
    }
}

/// A takeover that names the login.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Waiter {
    pub handoff: HandoffId,
    /// The last state that its context was given.
    pub had: Option<Version>,
    pub place: Place,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Place {
    New,
    /// `last_closed` had closed before it joined, and so does not concern it.
    Joined {
        waits_for: HandoffId,
        last_closed: Option<HandoffId>,
    },
    /// Its link is out, so it goes on asking whatever happens.
    Asking,
}

/// All that one sidecar has to say about one login.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Question {
    /// The oldest first.
    pub waiters: Vec<Waiter>,
    /// Those that have ended and may hold the claim.
    pub leavers: Vec<(HandoffId, Option<Closing>)>,
    /// The store was out of reach just now, so a holder that is late may well be alive.
    pub is_after_outage: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Restore,
    Take(Place),
    Closed(Closing),
}

/// Changes the claim, and gives a verdict for each waiter.
pub fn decide(
    claim: &mut Claim,
    saved: Option<&Version>,
    question: &Question,
    now: i64,
) -> Vec<Verdict> {
    for (leaver, closing) in &question.leavers {
        if claim.holder.as_ref() == Some(leaver) {
            claim.holder = None;
            if let Some(closing) = closing {
                claim.closed = Some((leaver.clone(), *closing));
            }
        }
    }
    let mut round = Round { claim, saved, now, is_after_outage: question.is_after_outage };
    // First those that already ask, so that nobody else is asked beside them.
    for waiter in question.waiters.iter().filter(|waiter| waiter.place == Place::Asking) {
        round.keep_claim(&waiter.handoff);
    }
    question.waiters.iter().map(|waiter| round.verdict(waiter)).collect()
}

struct Round<'a> {
    claim: &'a mut Claim,
    saved: Option<&'a Version>,
    now: i64,
    is_after_outage: bool,
}

impl Round<'_> {
    /// The holder, unless it has stopped renewing or has saved.
    fn holder(&self) -> Option<&HandoffId> {
        let is_alive = self.claim.expires_at > self.now || self.is_after_outage;
        self.claim.holder.as_ref().filter(|holder| is_alive && !self.has_saved(holder))
    }

    fn has_saved(&self, handoff: &HandoffId) -> bool {
        self.saved.is_some_and(|saved| saved.sign_in == *handoff)
    }

    /// Takes the claim if it is free, or renews it.
    fn keep_claim(&mut self, handoff: &HandoffId) {
        let expires_at = self.now + LEASE_MS;
        let is_due = match self.holder() {
            Some(holder) => {
                holder == handoff && expires_at - self.claim.expires_at >= RENEW_AFTER_MS
            }
            None => !self.has_saved(handoff),
        };
        if is_due {
            self.claim.holder = Some(handoff.clone());
            self.claim.expires_at = expires_at;
        }
    }

    fn verdict(&mut self, waiter: &Waiter) -> Verdict {
        let had = waiter.had.as_ref();
        let closed = self.claim.closed.clone();
        match &waiter.place {
            Place::Asking => return Verdict::Take(Place::Asking),
            Place::New => {
                if self.saved.is_some_and(|saved| saved.is_worth_trying_after(had)) {
                    return Verdict::Restore;
                }
            }
            // It waits for a person, and a renewal of what has failed is not that.
            Place::Joined { last_closed, .. } => {
                if self
                    .saved
                    .is_some_and(|saved| had.is_none_or(|had| had.sign_in != saved.sign_in))
                {
                    return Verdict::Restore;
                }
                if let Some((by, closing)) = &closed
                    && Some(by) != last_closed.as_ref()
                {
                    return Verdict::Closed(*closing);
                }
            }
        }
        match self.holder().filter(|holder| **holder != waiter.handoff) {
            Some(holder) => Verdict::Take(Place::Joined {
                waits_for: holder.clone(),
                last_closed: closed.map(|(by, _)| by),
            }),
            None => {
                self.keep_claim(&waiter.handoff);
                Verdict::Take(Place::Asking)
            }
        }
    }
}
