//! The one record that every answer and event carries, and the ways in which a handoff ends.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Code, Labels, Mode, Refusal, Via};
use crate::{cdp::TargetId, sharing::LoginName};

/// Gives a unit-only enum the same name in text as in JSON.
macro_rules! display_as_serialized {
    ($($name:ty),+) => {$(
        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                serde::Serialize::serialize(self, f)
            }
        }
    )+};
}
pub(crate) use display_as_serialized;

display_as_serialized!(HandoffId, Outcome, By, Mode, Via);

/// Unique across a fleet, and no secret: the link's token is the secret.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct HandoffId(pub String);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Pending,
    Resolved,
    Aborted,
    Approved,
    Denied,
    Timeout,
    Cancelled,
    Disconnected,
}

impl Outcome {
    /// The two answers that a person can give, the good one first.
    pub fn answers(mode: Mode) -> [Self; 2] {
        match mode {
            Mode::Takeover => [Self::Resolved, Self::Aborted],
            Mode::Approval => [Self::Approved, Self::Denied],
        }
    }

    /// Every way in which a handoff of this mode can end.
    pub fn endings(mode: Mode) -> [Self; 5] {
        let [yes, no] = Self::answers(mode);
        [yes, no, Self::Timeout, Self::Cancelled, Self::Disconnected]
    }

    /// The error for what was held during a handoff that ended this way and does not resume.
    pub fn interruption(self) -> Refusal {
        Code::HandoffInterrupted
            .because(format!("the handoff ended as {self}, so this command was not run"))
    }

    pub fn is_success(self) -> bool {
        matches!(self, Self::Resolved | Self::Approved)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum By {
    Human,
    Operator,
    Channel,
    Agent,
    Auto,
    /// A login's saved state.
    Saved,
    System,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Ending {
    pub outcome: Outcome,
    pub by: By,
    /// From the person, for the agent.
    pub note: Option<String>,
    /// Who answered, for the audit record: `telegram:<username>`.
    pub who: Option<String>,
    /// handback itself established `who`. Otherwise it is only what the caller said.
    pub who_verified: bool,
    /// A sentence for the summary on why handback ended it.
    pub cause: Option<String>,
    /// The person left and stayed away past the grace.
    pub early: bool,
    /// How long an ask's approval also allows its rule, in its browser context.
    pub grant: Option<std::time::Duration>,
}

impl Ending {
    pub fn new(outcome: Outcome, by: By) -> Self {
        Self {
            outcome,
            by,
            note: None,
            who: None,
            who_verified: false,
            cause: None,
            early: false,
            grant: None,
        }
    }

    pub fn system(outcome: Outcome, cause: impl Into<String>) -> Self {
        Self { cause: Some(cause.into()), ..Self::new(outcome, By::System) }
    }

    /// The same by someone whom handback has identified, if it has.
    pub fn named(self, name: Option<&str>) -> Self {
        match name {
            Some(name) => Self { who: Some(name.into()), who_verified: true, ..self },
            None => self,
        }
    }

    /// A sentence that a model can act on.
    pub fn summary(&self) -> String {
        let summary = match (self.outcome, self.by) {
            (Outcome::Pending, _) => {
                "A person has been asked and has not finished. Keep waiting, and leave the page alone."
            }
            (Outcome::Resolved, By::Auto) => {
                "The wall is gone. Look at the page again, then continue the task."
            }
            (Outcome::Resolved, By::Saved) => {
                "A saved sign-in was restored. Look at the page again, then continue the task. If it still asks you to sign in, ask once more."
            }
            (Outcome::Resolved, _) => {
                "A person finished the step and handed the browser back. Look at the page again, then continue the task."
            }
            (Outcome::Aborted, _) => {
                "A person could not complete the step. Do not retry it; try another way or report the problem."
            }
            (Outcome::Approved, _) => "A person approved the action. Go ahead with it.",
            (Outcome::Denied, _) => "A person denied the action. Do not perform it.",
            (Outcome::Timeout, _) if self.early => {
                "A person opened the handoff but left without finishing. Treat the step as not done and not approved."
            }
            (Outcome::Timeout, _) => {
                "Nobody finished in time. Treat the step as not done and not approved."
            }
            (Outcome::Cancelled, _) => {
                "The handoff was cancelled. Treat the step as not done and not approved."
            }
            (Outcome::Disconnected, _) => {
                "The tab or the browser is gone. Open the page again before you continue."
            }
        };
        match &self.cause {
            Some(cause) => format!("{summary} {cause}"),
            None => summary.into(),
        }
    }
}

/// A field without a value is left out.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    pub handoff_id: HandoffId,
    pub mode: Mode,
    pub reason: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub action: Option<String>,
    #[serde(default, skip_serializing_if = "Labels::is_empty")]
    pub labels: Labels,
    pub target_id: TargetId,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub login: Option<LoginName>,
    /// The takeover in which a person is asked for the same login.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waits_for: Option<HandoffId>,
    /// Whether the sign-in that a person finished was saved.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub saved: Option<bool>,
    pub outcome: Outcome,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub by: Option<By>,
    pub summary: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    pub duration_ms: u64,
    pub human_seen: bool,
    pub ended_early: bool,
    /// The link, with its token. Never log it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub storage_state: Option<Value>,
}

impl Record {
    /// Of a takeover that has just begun and says nothing.
    pub fn pending(handoff_id: HandoffId, target_id: TargetId) -> Self {
        Self {
            handoff_id,
            mode: Mode::Takeover,
            reason: String::new(),
            action: None,
            labels: Labels::new(),
            target_id,
            login: None,
            waits_for: None,
            saved: None,
            outcome: Outcome::Pending,
            by: None,
            summary: String::new(),
            note: None,
            duration_ms: 0,
            human_seen: false,
            ended_early: false,
            url: None,
            storage_state: None,
        }
    }

    /// Whether people are told nothing of it: it waits for another, or a saved state has ended it.
    pub fn asks_nobody(&self) -> bool {
        self.waits_for.is_some() || self.by == Some(By::Saved)
    }

    /// The error for an answer to a handoff that has ended.
    pub fn too_late(&self) -> Refusal {
        let (outcome, by) = (self.outcome, self.by.unwrap_or(By::System));
        Code::AlreadyEnded.because(format!("it has already ended as {outcome}, by {by}"))
    }
}

/// Leaves out the link, the note and the cookies.
impl std::fmt::Debug for Record {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Record({} {} {})", self.handoff_id, self.mode, self.outcome)
    }
}
