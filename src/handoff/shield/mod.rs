//! The privacy shield: what the person typed into a secret field is replaced in all that the
//! browser tells the agent. It stops accidents, not an agent that transforms the value.
//!
//! The [`Vault`] learns the secrets and makes a new [`Shield`] for each change. Without a secret
//! there is no shield, and traffic pays nothing.

mod pattern;
mod restore;
mod scan;
#[cfg(test)]
mod tests;
mod vault;

use std::sync::Arc;

use regex::bytes::Regex;

pub use self::{restore::Intercepted, scan::Removed, vault::Vault};
use crate::cdp::{
    ContextId,
    envelope::{Kind, Message},
};

const REDACTED: &str = "[redacted]";

#[derive(Default, Clone)]
pub struct Shield {
    /// Whole secrets from takeovers that have ended.
    kept: Option<Regex>,
    live: Vec<Arc<Live>>,
}

/// What is being typed in one takeover.
struct Live {
    context: ContextId,
    whole: Option<Regex>,
    /// Every value that a field has had, of a length that is unlikely to appear by chance.
    partial: Option<Regex>,
    /// The shorter ones, which count only where they stand alone.
    tiny: Option<Regex>,
}

impl Shield {
    pub fn is_empty(&self) -> bool {
        self.kept.is_none() && self.live.is_empty()
    }

    /// Returns the message without secrets, if it had any. `context` is that of its session.
    pub fn scrub(
        &self,
        text: &str,
        message: &Message,
        context: Option<&ContextId>,
    ) -> Option<(String, Vec<Removed>)> {
        let typing = |live: &&Arc<Live>| context.is_none_or(|context| *context == live.context);
        let mut rules = self.rules();
        for live in self.live.iter().filter(typing) {
            rules.partial.extend(&live.partial);
            if matches!(message.kind, Kind::Event(_)) {
                rules.tiny.extend(&live.tiny);
            }
        }
        scan::scrub(text, &rules)
    }

    /// For JSON that is not a CDP message, such as `/json/list`.
    pub fn scrub_json(&self, text: String) -> String {
        let mut rules = self.rules();
        rules.partial.extend(self.live.iter().filter_map(|live| live.partial.as_ref()));
        scan::scrub(&text, &rules).map_or(text, |(clean, _)| clean)
    }

    fn rules(&self) -> scan::Rules<'_> {
        let live = self.live.iter().filter_map(|live| live.whole.as_ref());
        scan::Rules { whole: self.kept.iter().chain(live).collect(), ..scan::Rules::default() }
    }
}

impl std::fmt::Debug for Shield {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Shield")
    }
}
