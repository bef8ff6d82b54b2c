//! The operator's rules, and what they make of a request or a command. No I/O.
//!
//! Invariant: doubt never allows. A rule that asks or denies matches every way in which a server
//! might read a request, and whatever cannot be read. A rule that allows matches only the plain form.

mod address;
mod command;
mod condition;
mod cookies;
mod fields;
mod file;
#[cfg(test)]
mod model;
mod operator;
mod request;
mod selector;
#[cfg(test)]
mod tests;

use std::{collections::BTreeMap, sync::Arc};

use serde::{Deserialize, Serialize};

use self::request::Reading;
pub use self::{
    address::AddressPattern,
    cookies::HIDDEN,
    fields::{Field, FieldValue, json_fields},
    file::{MAX_FILE_BYTES, PolicyError},
    operator::{NAMESPACE, Operator, Person, ScopedRole},
    request::{Body, Request},
};
use self::{command::CommandPattern, request::RequestPattern};

/// Where a held request is addressed to. Chromium refuses to dial this port.
pub const PARKING: &str = "http://127.0.0.1:1/held-by-handback/";

#[derive(Debug, Default)]
pub struct Policy {
    /// The first that matches decides. None means allow.
    pub rules: Vec<Arc<Rule>>,
    pub walls: Vec<SiteWall>,
    pub people: Vec<People>,
}

#[derive(Debug)]
pub struct Rule {
    pub name: String,
    pub then: Verdict,
    /// Groups that alone may approve, once people sign in.
    pub approvers: Vec<String>,
    subject: Subject,
}

impl Rule {
    /// The same for two rules only if they say the same.
    pub fn wording(&self) -> String {
        format!("{self:?}")
    }
}

#[derive(Debug)]
enum Subject {
    Request(RequestPattern),
    Commands(Vec<CommandPattern>),
}

/// From the mildest to the strictest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Allow,
    Ask,
    Deny,
}

impl std::fmt::Display for Verdict {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// A page that only a person can pass. With both `url` and `selector`, both must fit.
#[derive(Debug)]
pub struct SiteWall {
    pub name: String,
    pub url: Option<AddressPattern>,
    pub selector: Option<String>,
    pub reason: Option<String>,
}

/// A group, or one address, and what it may do once people sign in.
#[derive(Debug)]
pub struct People {
    pub group: Option<String>,
    pub email: Option<String>,
    pub role: Role,
    pub scope: BTreeMap<String, String>,
}

/// Each may do all that the one before may.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Watcher,
    Responder,
    Admin,
}

impl Policy {
    /// The rule that decides this request, if any.
    pub fn rule_for_request(&self, request: &Request) -> Option<&Arc<Rule>> {
        let reading = Reading::new(request);
        self.rules.iter().find(|rule| match &rule.subject {
            Subject::Request(pattern) if rule.then == Verdict::Allow => {
                pattern.surely_fits(&reading)
            }
            Subject::Request(pattern) => pattern.may_fit(&reading),
            Subject::Commands(_) => false,
        })
    }

    /// The rule that decides this CDP method, if any.
    pub fn rule_for_command(&self, method: &str) -> Option<&Arc<Rule>> {
        self.rules.iter().find(|rule| match &rule.subject {
            Subject::Commands(patterns) if rule.then == Verdict::Allow => {
                patterns.iter().any(|pattern| pattern.names(method))
            }
            Subject::Commands(patterns) => patterns.iter().any(|pattern| pattern.covers(method)),
            Subject::Request(_) => false,
        })
    }

    /// Whether any rule asks or denies. If none does, there is nothing to enforce.
    pub fn restricts(&self) -> bool {
        self.rules.iter().any(|rule| rule.then != Verdict::Allow)
    }

    /// Patterns for `Fetch.enable` that let through only what no rule could ask about or deny.
    pub fn fetch_patterns(&self) -> Vec<String> {
        let mut patterns: Vec<_> =
            self.gated_addresses().map(AddressPattern::fetch_pattern).collect();
        patterns.sort();
        patterns.dedup();
        patterns
    }

    /// Whether any rule asks about or denies a request.
    pub fn gates_requests(&self) -> bool {
        self.gated_addresses().next().is_some()
    }

    /// The names of the fields that any rule tests.
    pub fn tested_fields(&self) -> Vec<&str> {
        let conditions = self.rules.iter().flat_map(|rule| match &rule.subject {
            Subject::Request(pattern) => &pattern.conditions[..],
            Subject::Commands(_) => &[],
        });
        let mut names: Vec<_> = conditions.map(|(_, condition)| &*condition.name).collect();
        names.sort_unstable();
        names.dedup();
        names
    }

    fn gated_addresses(&self) -> impl Iterator<Item = &AddressPattern> {
        self.rules.iter().filter_map(|rule| match &rule.subject {
            Subject::Request(pattern) if rule.then != Verdict::Allow => Some(&pattern.url),
            _ => None,
        })
    }
}
