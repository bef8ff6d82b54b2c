//! A text on its way to a takeover's code field, and what becomes of it.

use serde::{Deserialize, Serialize};

use crate::{
    handoff::{Code, Refusal, record::display_as_serialized},
    viewer::form::FormResult,
};

/// It holds a code, so it cannot be printed.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CodeRequest {
    pub text: String,
    /// The origin that the sender was shown. The code goes to no other.
    pub origin: Option<String>,
    /// Stands for a gateway's post, so that every hub replica knows a repeat of it.
    pub tag: Option<String>,
    /// How long ago a gateway posted it. Of those that hub replicas have kept, the newest is typed.
    pub age_ms: Option<u32>,
}

/// The `result` in the metric of codes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum CodeTally {
    Passed,
    Next,
    Refused,
    Unknown,
    Repeated,
    NoCode,
    NoForm,
    TooManyTries,
    SeveralTakeovers,
    /// It was kept, and no takeover came for it.
    Unused,
    /// Any other refusal.
    Failed,
}

display_as_serialized!(CodeTally);

impl CodeTally {
    pub const ALL: [Self; 11] = [
        Self::Passed,
        Self::Next,
        Self::Refused,
        Self::Unknown,
        Self::Repeated,
        Self::NoCode,
        Self::NoForm,
        Self::TooManyTries,
        Self::SeveralTakeovers,
        Self::Unused,
        Self::Failed,
    ];
    /// Those that never reach a takeover, which are all that a hub counts.
    pub const UNDELIVERED: [Self; 3] = [Self::NoCode, Self::SeveralTakeovers, Self::Unused];
}

impl From<FormResult> for CodeTally {
    fn from(result: FormResult) -> Self {
        match result {
            FormResult::Passed => Self::Passed,
            FormResult::Next => Self::Next,
            FormResult::Refused => Self::Refused,
            FormResult::Unknown => Self::Unknown,
        }
    }
}

impl From<&Refusal> for CodeTally {
    fn from(refusal: &Refusal) -> Self {
        match refusal.code {
            Code::NoCode => Self::NoCode,
            Code::NoForm => Self::NoForm,
            Code::TooManyTries => Self::TooManyTries,
            Code::SeveralTakeovers => Self::SeveralTakeovers,
            _ => Self::Failed,
        }
    }
}
