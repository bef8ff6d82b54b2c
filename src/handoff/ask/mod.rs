//! An ask: the approval that a rule raises for one held request or command.

pub mod blocks;
pub mod lines;
mod names;
mod shown;

use serde::{Deserialize, Serialize};

pub use self::shown::{FindSecret, ShownFields, Veil};
use super::{Code, Outcome, Refusal};
use crate::text::spelled_out;

/// What a person is asked. It is for people alone: an agent could test guesses at a secret by
/// seeing which of them are hidden.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RuleAsk {
    pub rule: String,
    /// Groups that alone may approve, once people sign in.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub approvers: Vec<String>,
    #[serde(flatten)]
    pub subject: Subject,
    /// The longest `grantMs` that an answer may have. Zero if the browser context is not known.
    #[serde(rename = "maxGrantMs")]
    pub max_grant_ms: u64,
}

impl RuleAsk {
    /// Whether it is within the bounds that a sidecar keeps, and holds nothing that cannot be seen.
    pub fn is_sound(&self) -> bool {
        let is_plain = |text: &str| text.len() <= 512 && !text.contains(char::is_control);
        let is_address = |url: &str| {
            let origin = super::origin(url);
            url.len() <= 4096
                && url.strip_prefix(&origin).is_some_and(|rest| rest.starts_with('/'))
                && spelled_out(url) == url
        };
        let method = self.subject.method();
        is_plain(&self.rule)
            && is_plain(method)
            && spelled_out(method) == method
            && self.approvers.len() <= 256
            && self.approvers.iter().all(|group| is_plain(group))
            && self.subject.url().is_none_or(is_address)
            && self.subject.fields().is_sound()
    }
}

/// What a rule has caught, with its secrets hidden.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Subject {
    Request { request: ShownRequest },
    Command { command: String, params: ShownFields },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ShownRequest {
    pub method: String,
    /// With its host in punycode, and no user name or fragment.
    pub url: String,
    /// Those of the body, and of the query.
    #[serde(flatten)]
    pub fields: ShownFields,
}

impl Subject {
    /// An HTTP method, or a CDP one.
    pub fn method(&self) -> &str {
        match self {
            Self::Request { request } => &request.method,
            Self::Command { command, .. } => command,
        }
    }

    pub fn url(&self) -> Option<&str> {
        match self {
            Self::Request { request } => Some(&request.url),
            Self::Command { .. } => None,
        }
    }

    pub fn fields(&self) -> &ShownFields {
        match self {
            Self::Request { request } => &request.fields,
            Self::Command { params, .. } => params,
        }
    }

    /// One line for lists, with no query and no field.
    pub fn action(&self) -> String {
        match self.url().and_then(|url| url.split('?').next()) {
            Some(address) => format!("{} {address}", self.method()),
            None => self.method().into(),
        }
    }
}

/// What became of something that a rule caught. Unless it is allowed, it is the agent's
/// `Handoff.blocked` too.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ruling {
    pub rule: String,
    pub outcome: Outcome,
    /// Sentences that a model can act on.
    pub summary: String,
}

impl Ruling {
    pub fn allowed(rule: &str) -> Self {
        let summary = format!("The rule \"{rule}\" let this through.");
        Self { rule: rule.into(), outcome: Outcome::Approved, summary }
    }

    /// `why` goes on from "refused this".
    pub fn refused(rule: &str, outcome: Outcome, why: &str) -> Self {
        let summary = format!(
            "The rule \"{rule}\" refused this: {why}. It was not carried out. Do not try again, \
             and do not look for another way to do it; tell the user."
        );
        Self { rule: rule.into(), outcome, summary }
    }

    /// For an ask that has ended.
    pub fn answered(rule: &str, outcome: Outcome, note: Option<&str>) -> Self {
        let why = match outcome {
            Outcome::Approved => return Self::allowed(rule),
            Outcome::Denied => "a person denied it",
            Outcome::Timeout => "nobody approved it in time",
            _ => "it was cancelled before anybody approved it",
        };
        let mut ruling = Self::refused(rule, outcome, why);
        ruling.summary.extend(note.map(|note| format!(" The person's note: {note}")));
        ruling
    }

    pub fn is_allowed(&self) -> bool {
        self.outcome == Outcome::Approved
    }

    pub fn refusal(&self) -> Refusal {
        Code::PolicyDenied.because(&self.summary)
    }
}
