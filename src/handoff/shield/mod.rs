//! The privacy shield: what the person typed into a secret field is replaced in what the browser
//! tells the agent. It stops accidents, not an agent that transforms the value.
//!
//! The [`Vault`] learns the secrets and makes a new [`Shield`] for each change. A [`View`] applies it
//! to one session: by place (`nodes`, `boxes`) and by value (`index`), as far as each secret reaches.
//! Without a secret the shield is empty, and traffic pays nothing.

mod boxes;
mod document;
mod find;
mod fold;
mod index;
mod neighbours;
mod nodes;
mod restore;
mod scan;
mod secret;
mod spellings;
mod stored;
#[cfg(test)]
mod tests;
mod vault;
mod view;

use std::{sync::Arc, time::Instant};

pub use self::{
    document::{Document, FieldValues, PageReport},
    restore::Intercepted,
    scan::{Reads, Removed},
    vault::{Navigation, Typist, Vault},
    view::{Source, View},
};
use self::{
    index::Index,
    scan::About,
    secret::{Life, Secret},
};
use crate::cdp::envelope::{Message, MessageKind};

pub const REDACTED: &str = "[redacted]";

#[derive(Default, Clone)]
pub struct Shield {
    /// Oldest first.
    secrets: Vec<Arc<Secret>>,
    index: Arc<Index>,
    /// Those that hold a secret in a field, or on which a weak secret's reach depends.
    documents: Vec<Arc<Document>>,
}

impl Shield {
    pub fn is_empty(&self) -> bool {
        self.secrets.is_empty() && self.documents.is_empty()
    }

    /// Without one there is no weak secret.
    pub fn has_documents(&self) -> bool {
        !self.documents.is_empty()
    }

    /// Whether a field with this `backendNodeId` holds a secret, in any target.
    pub fn hides_node(&self, node: i64) -> bool {
        self.documents.iter().any(|document| document.nodes().any(|one| one == node))
    }

    /// Whether a short text shows any secret, however weak and wherever it was typed.
    pub fn is_found_in(&self, text: &str) -> bool {
        self.secrets.iter().any(|secret| {
            let is_telling = secret.text.len() >= 4;
            text.eq_ignore_ascii_case(&secret.text) || (is_telling && text.contains(&secret.text))
        })
    }

    /// Whether this is the whole of a secret, however weak. One or two characters could be anything.
    pub fn is_secret(&self, text: &str) -> bool {
        text.len() > 2 && self.secrets.iter().any(|secret| secret.text == text)
    }

    /// When to call [`Vault::expire`].
    pub fn next_deadline(&self) -> Option<Instant> {
        let secrets = self.secrets.iter().filter_map(|secret| match secret.life {
            Life::Sent { until } => until,
            Life::Draft | Life::Held => None,
        });
        secrets.chain(self.documents.iter().filter_map(|document| document.until)).min()
    }

    /// For JSON that is not a CDP message, such as `/json/list`.
    pub fn scrub_json(self: Arc<Self>, text: String) -> String {
        let view = View::new(self, Source { is_browser: true, ..Source::default() });
        let reads = Reads { storage: text.contains(r#""cookies":"#), fields: false };
        scan::scrub(&text, &view, About { event: None, reads }).map_or(text, |(clean, _)| clean)
    }
}

impl View {
    /// Returns the message without secrets, if it had any.
    pub fn scrub(
        &self,
        text: &str,
        message: &Message,
        reads: Reads,
    ) -> Option<(String, Vec<Removed>)> {
        // Pictures are masked in the page.
        if message.body.strip_prefix(r#"{"data":""#).is_some_and(scan::is_picture) {
            return None;
        }
        let event = match message.kind {
            MessageKind::Event(method) => Some(method),
            _ => None,
        };
        let about = About { event, reads };
        let placed = if self.nodes.is_empty() { None } else { nodes::hide(text, &self.nodes) };
        let scrubbed = if scan::may_hold_secret(message.body, self, about) {
            scan::scrub(placed.as_deref().unwrap_or(text), self, about)
        } else {
            None
        };
        scrubbed.or(placed.map(|clean| (clean, Vec::new())))
    }
}

impl std::fmt::Debug for Shield {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Shield")
    }
}
