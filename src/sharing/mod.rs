//! How agents share a login: its name, the versions of its state, and who is asked.

mod name;
#[cfg(test)]
mod tests;
mod turns;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

pub use self::{
    name::{LoginName, Owner},
    turns::{Claim, Closing, LEASE_MS, Place, Question, Verdict, Waiter, decide},
};
use crate::handoff::HandoffId;

/// Which state of a login a browser context has had.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Version {
    /// The handoff in which a person signed in.
    pub sign_in: HandoffId,
    /// How often the state has been written back since.
    pub renewal: u32,
    /// The context has failed once with this sign-in already.
    pub is_last_try: bool,
}

impl Version {
    pub fn new(sign_in: HandoffId, renewal: u32) -> Self {
        Self { sign_in, renewal, is_last_try: false }
    }

    pub fn is_same_state(&self, other: &Self) -> bool {
        self.sign_in == other.sign_in && self.renewal == other.renewal
    }

    /// The same state, or a later renewal of it.
    pub fn is_as_new_as(&self, other: &Self) -> bool {
        self.sign_in == other.sign_in && self.renewal >= other.renewal
    }

    /// Whether a context in which `had` has failed should try this one. A site may renew its cookies
    /// for a session that it rejects, so of one sign-in's renewals a context tries only one.
    pub fn is_worth_trying_after(&self, had: Option<&Self>) -> bool {
        match had {
            Some(had) if had.sign_in == self.sign_in => {
                self.renewal > had.renewal && !had.is_last_try
            }
            _ => true,
        }
    }

    /// What that context has had once it is given this one.
    pub fn tried_after(&self, had: Option<&Self>) -> Self {
        Self { is_last_try: had.is_some_and(|had| had.sign_in == self.sign_in), ..self.clone() }
    }
}

/// A login's cookies and storage. The store does not look inside.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct State {
    /// Never part of any JSON.
    #[serde(skip)]
    pub bytes: Bytes,
    /// For the list of logins.
    pub sites: Vec<String>,
}

impl std::fmt::Debug for State {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "State({} bytes)", self.bytes.len())
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Saved {
    pub version: Version,
    pub state: State,
}
