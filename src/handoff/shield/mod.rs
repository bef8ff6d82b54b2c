//! The privacy shield: what the person typed into a secret field is replaced in all that the
//! browser tells the agent. It stops accidents, not an agent that transforms the value.
//!
//! The [`Vault`] learns the secrets and makes a new [`Shield`] for each change. Without a secret
//! there is no shield, and traffic pays nothing.

mod find;
mod pattern;
mod restore;
mod scan;
#[cfg(test)]
mod tests;
mod vault;

use std::{collections::HashMap, sync::Arc};

use regex::bytes::Regex;

pub use self::{restore::Intercepted, scan::Removed, vault::Vault};
use crate::cdp::{
    ContextId,
    envelope::{Message, MessageKind},
};

const REDACTED: &str = "[redacted]";

/// Where a secret was typed, or where a message comes from, as far as that is known.
#[derive(Debug, Clone, Copy, Default)]
pub struct SecretScope<'a> {
    pub context: Option<&'a ContextId>,
    /// Names a browser that a service started for one connection, by its default context. Its
    /// secrets are not applied to other such browsers, where a match could only be by chance.
    pub private_browser: Option<&'a ContextId>,
}

fn may_be_same(one: Option<&ContextId>, other: Option<&ContextId>) -> bool {
    one.zip(other).is_none_or(|(one, other)| one == other)
}

#[derive(Default, Clone)]
pub struct Shield {
    /// Whole secrets from takeovers that have ended, by [`SecretScope::private_browser`].
    kept: HashMap<Option<ContextId>, Arc<Regex>>,
    live: Vec<Arc<Live>>,
}

/// What is being typed in one takeover.
struct Live {
    context: Option<ContextId>,
    private_browser: Option<ContextId>,
    whole: Option<Regex>,
    /// Every value that a field has had, of a length that is unlikely to appear by chance.
    partial: Option<Regex>,
    /// The shorter ones, which count only where they stand alone.
    tiny: Option<Regex>,
}

impl Shield {
    pub fn is_empty(&self) -> bool {
        self.kept.is_empty() && self.live.is_empty()
    }

    /// Returns the message without secrets, if it had any.
    pub fn scrub(
        &self,
        text: &str,
        message: &Message,
        from: SecretScope,
    ) -> Option<(String, Vec<Removed>)> {
        scan::scrub(text, &self.rules(from, matches!(message.kind, MessageKind::Event(_))))
    }

    /// For JSON that is not a CDP message, such as `/json/list`.
    pub fn scrub_json(&self, text: String) -> String {
        scan::scrub(&text, &self.rules(SecretScope::default(), false))
            .map_or(text, |(clean, _)| clean)
    }

    fn rules(&self, from: SecretScope, is_event: bool) -> find::Rules<'_> {
        let applies =
            |browser: &Option<ContextId>| may_be_same(browser.as_ref(), from.private_browser);
        let kept = self.kept.iter().filter(|(browser, _)| applies(browser));
        let mut rules =
            find::Rules { whole: kept.map(|(_, regex)| &**regex).collect(), ..Default::default() };
        for live in self.live.iter().filter(|live| applies(&live.private_browser)) {
            rules.whole.extend(&live.whole);
            if may_be_same(live.context.as_ref(), from.context) {
                rules.partial.extend(&live.partial);
                rules.tiny.extend(live.tiny.as_ref().filter(|_| is_event));
            }
        }
        rules
    }
}

impl std::fmt::Debug for Shield {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Shield")
    }
}
