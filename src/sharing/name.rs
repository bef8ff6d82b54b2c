//! A login's name, and whose it is.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{
    handoff::{Code, Refusal},
    text::one_line,
};

const MAX_CHARS: usize = 128;

/// Such as `git/ops-bot`. Letter case, and spaces or slashes at its ends, make no other name.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct LoginName(String);

impl LoginName {
    pub fn parse(text: &str) -> Result<Self, Refusal> {
        let refuse = |cause: &str| Err(Code::InvalidOption.because(format!("login {cause}")));
        let name = text.trim_matches(|c: char| c.is_whitespace() || c == '/').to_lowercase();
        // A browser would take a name of dots out of the address that forgets it.
        if name.chars().all(|c| c == '.') {
            return refuse("must be a name, such as git/ops-bot");
        }
        if name.chars().count() > MAX_CHARS {
            return refuse(&format!("must be at most {MAX_CHARS} characters"));
        }
        if one_line(&name) != name {
            return refuse("must be one line, without control characters or doubled spaces");
        }
        Ok(Self(name))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for LoginName {
    type Error = Refusal;

    fn try_from(text: String) -> Result<Self, Refusal> {
        Self::parse(&text)
    }
}

impl fmt::Display for LoginName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Who can get a login: `<namespace>/<service account>`, or by default the one space that a lone
/// sidecar has and static sidecars share.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Owner(pub String);

impl Owner {
    pub fn of_pod(namespace: &str, service_account: &str) -> Self {
        Self(format!("{namespace}/{service_account}"))
    }

    pub fn is_shared(&self) -> bool {
        self.0.is_empty()
    }

    /// The namespace of a pod's login.
    pub fn namespace(&self) -> Option<&str> {
        self.0.split_once('/').map(|(namespace, _)| namespace)
    }
}
