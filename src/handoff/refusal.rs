//! The errors of the public contract: a stable code, and a message that names the cause.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Code {
    InvalidOption,
    InvalidMode,
    EmptyAction,
    BrowserUnusable,
    NoSuchTab,
    AlreadyRaised,
    AlreadyEnded,
    PageChanged,
    ConcurrencyLimit,
    UnknownHandoff,
    Forbidden,
    HandoffInterrupted,
    HeldLimit,
    PolicyDenied,
    AgentStopped,
    Unauthorized,
    RateLimited,
    TooLarge,
    RequestTimeout,
    NotFound,
    NoForm,
    NoCode,
    TooManyTries,
    SeveralTakeovers,
    ShuttingDown,
    StoreUnavailable,
}

impl Code {
    pub const ALL: [Self; 26] = [
        Self::InvalidOption,
        Self::InvalidMode,
        Self::EmptyAction,
        Self::BrowserUnusable,
        Self::NoSuchTab,
        Self::AlreadyRaised,
        Self::AlreadyEnded,
        Self::PageChanged,
        Self::ConcurrencyLimit,
        Self::UnknownHandoff,
        Self::Forbidden,
        Self::HandoffInterrupted,
        Self::HeldLimit,
        Self::PolicyDenied,
        Self::AgentStopped,
        Self::Unauthorized,
        Self::RateLimited,
        Self::TooLarge,
        Self::RequestTimeout,
        Self::NotFound,
        Self::NoForm,
        Self::NoCode,
        Self::TooManyTries,
        Self::SeveralTakeovers,
        Self::ShuttingDown,
        Self::StoreUnavailable,
    ];

    pub fn http_status(self) -> u16 {
        match self {
            Self::InvalidOption | Self::InvalidMode | Self::EmptyAction | Self::NoCode => 400,
            Self::Unauthorized => 401,
            Self::Forbidden | Self::PolicyDenied | Self::AgentStopped => 403,
            Self::NoSuchTab | Self::UnknownHandoff | Self::NotFound | Self::NoForm => 404,
            Self::RequestTimeout => 408,
            Self::AlreadyRaised
            | Self::AlreadyEnded
            | Self::PageChanged
            | Self::SeveralTakeovers
            | Self::HandoffInterrupted => 409,
            Self::TooLarge => 413,
            Self::ConcurrencyLimit | Self::HeldLimit | Self::RateLimited | Self::TooManyTries => {
                429
            }
            Self::BrowserUnusable => 502,
            Self::ShuttingDown | Self::StoreUnavailable => 503,
        }
    }

    pub fn because(self, message: impl Into<String>) -> Refusal {
        Refusal { code: self, message: message.into() }
    }
}

super::record::display_as_serialized!(Code);

/// Over CDP it reads `<code>: <message>`; over HTTP it is the JSON body.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{code}: {message}")]
pub struct Refusal {
    pub code: Code,
    pub message: String,
}

impl Refusal {
    pub fn unknown_handoff() -> Self {
        Code::UnknownHandoff.because("no handoff has that id, or it ended over 10 minutes ago")
    }

    pub fn unknown_agent() -> Self {
        Code::NoSuchTab.because("no agent with that agentId is connected")
    }

    /// The reply to a command.
    pub fn over_cdp(&self, id: i32, session: &str) -> String {
        crate::cdp::envelope::error(id, session, -32000, &self.to_string())
    }
}
