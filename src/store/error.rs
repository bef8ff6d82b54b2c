//! Why the store could not do something, in words that fit an agent's summary and a log.

use serde::{Deserialize, Serialize};

use crate::handoff::{Code, Refusal};

/// None of them quotes a state, a key or the database's password.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
pub enum StoreError {
    #[error("the store cannot be reached: {0}")]
    Unreachable(String),
    #[error("no hub with a store is in reach")]
    NoHub,
    #[error("the store failed: {0}")]
    Failed(String),
    #[error("the store was written by a newer handback; upgrade this one, or name another --store")]
    Newer,
    #[error(
        "the login is sealed with another key; set HANDBACK_STORE_KEY to it, or forget the login"
    )]
    WrongKey,
    #[error("the saved login is damaged; the next sign-in replaces it")]
    Damaged,
    #[error("the login's state has {size} bytes, and the limit is {most} (--max-login-size)")]
    TooLarge { size: usize, most: usize },
    #[error("the limit of {0} logins is reached (--max-logins); forget one")]
    TooMany(usize),
    #[error("the sign-in could not be saved for the agents that waited")]
    NotShared,
    #[error("a newer sign-in was saved meanwhile")]
    Overtaken,
}

impl StoreError {
    /// Whether the same call may well work in a moment, or through another replica.
    pub fn may_pass(&self) -> bool {
        matches!(self, Self::Unreachable(_) | Self::NoHub | Self::Failed(_))
    }
}

impl From<sqlx::Error> for StoreError {
    fn from(error: sqlx::Error) -> Self {
        match error {
            sqlx::Error::Database(cause) => Self::Failed(cause.message().into()),
            sqlx::Error::Io(cause) => Self::Unreachable(cause.to_string()),
            sqlx::Error::Tls(cause) => Self::Unreachable(cause.to_string()),
            sqlx::Error::PoolTimedOut => Self::Unreachable("no connection could be made".into()),
            other => Self::Failed(other.to_string()),
        }
    }
}

impl From<StoreError> for Refusal {
    fn from(error: StoreError) -> Self {
        Code::StoreUnavailable.because(error.to_string())
    }
}
