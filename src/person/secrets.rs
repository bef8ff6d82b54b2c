//! One takeover's way to the privacy shield. Each call is in force on every connection when it returns.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use futures_util::future::join_all;
use tokio::time::timeout;

use super::focus::FrameTree;
use crate::{
    cdp::TargetId,
    handoff::{
        field::{FieldPlace, SecretEntry},
        shield::{Navigation, Typist},
    },
    lock,
    page::shield::Watcher,
    relay::{CdpError, Session, SharedVault},
};

/// A page that does not answer must not hold up the person's keys.
const WATCH_TIME: Duration = Duration::from_secs(2);
const MOST_DOCUMENTS: usize = 64;

pub struct Secrets {
    vault: Arc<SharedVault>,
    typist: Typist,
    /// The agent takes no pictures meanwhile, so the person may see what they type.
    is_agent_paused: bool,
    /// By their `loaderId`.
    documents: Mutex<HashMap<String, WatchedDocument>>,
}

struct WatchedDocument {
    watcher: Watcher,
    target: TargetId,
    /// The nodes of each field that the watcher has.
    fields: HashMap<String, Vec<i64>>,
}

impl Secrets {
    pub fn new(vault: Arc<SharedVault>, typist: Typist, is_agent_paused: bool) -> Self {
        Self { vault, typist, is_agent_paused, documents: Mutex::default() }
    }

    /// False with `--no-shield`.
    pub fn is_on(&self) -> bool {
        self.vault.is_on()
    }

    /// Called before each input with the value foreseen, and after it with what the page made of it.
    pub fn field(&self, entry: &SecretEntry) {
        self.vault.change(|vault, now| vault.field(&self.typist, entry, now));
    }

    /// Called after [`Secrets::field`], to hide the field by its place. `session` carries its frame.
    pub async fn watch(&self, session: &Session, entry: &SecretEntry) {
        if let Some(place) = entry.place.as_ref().filter(|_| self.is_on()) {
            // Without a watcher the value still counts as a secret, and as sent.
            timeout(WATCH_TIME, self.watch_at(session, &entry.name, place)).await.ok();
        }
    }

    /// Whether [`Secrets::watch`] may go beside a key, and need not go before it: the page watches
    /// these very boxes, and no agent's look can have told it that the person has left.
    pub fn is_watching(&self, entry: &SecretEntry) -> bool {
        let has_boxes = |place: &FieldPlace| {
            let documents = lock(&self.documents);
            let nodes = documents.get(&place.document).and_then(|one| one.fields.get(&entry.name));
            nodes.is_some_and(|nodes| nodes.iter().eq(place.boxes.iter().map(|one| &one.node)))
        };
        self.is_agent_paused && entry.place.as_ref().is_some_and(has_boxes)
    }

    /// A page's words, without the secrets that the shield knows.
    pub fn scrub(&self, text: String) -> String {
        let shield = self.vault.shield();
        if shield.is_empty() {
            return text;
        }
        let clean = shield.scrub_json(serde_json::json!([text]).to_string());
        crate::cdp::decode::<[String; 1]>(&clean).map(|[text]| text).unwrap_or_default()
    }

    /// What the person entered at an HTTP sign-in prompt.
    pub fn credentials(&self, user: &str, password: &str) {
        self.vault.change(|vault, now| vault.credentials(&self.typist, user, password, now));
    }

    /// A tab's top frame has a new document.
    pub fn navigated(&self, tab: &TargetId, loader: &str, url: &str) {
        let to = Navigation { frame: tab.as_ref(), loader, url };
        self.vault.change(|vault, now| vault.navigated(&to, now));
    }

    /// Masks the fields that still hold a secret. `in_view` has sessions that are sure to be open.
    pub async fn hand_back(&self, in_view: Option<&FrameTree>) {
        let documents = std::mem::take(&mut *lock(&self.documents));
        join_all(documents.into_iter().map(|(name, document)| async move {
            let WatchedDocument { mut watcher, target, .. } = document;
            if let Some(tree) = in_view {
                let top = (tree.top == target.as_ref()).then_some(&tree.page);
                watcher.session =
                    top.or(tree.frames.get(target.as_ref())).unwrap_or(&watcher.session).clone();
            }
            if let Ok(report) = watcher.hand_back().await {
                self.vault.change(|vault, now| vault.report(&name, report, now));
            }
        }))
        .await;
    }

    async fn watch_at(
        &self,
        session: &Session,
        field: &str,
        place: &FieldPlace,
    ) -> Result<(), CdpError> {
        let nodes: Vec<_> = place.boxes.iter().map(|one| one.node).collect();
        let known = lock(&self.documents)
            .get(&place.document)
            .map(|known| (known.watcher.clone(), known.fields.get(field) == Some(&nodes)));
        let (mut watcher, has_field) = match known {
            Some(known) => known,
            None => (Watcher::open(session, place).await?, false),
        };
        watcher.session = session.clone();
        let new_nodes = if has_field { &[][..] } else { &nodes };
        let Some(report) = watcher.watch(field, new_nodes, self.is_agent_paused).await? else {
            return Ok(());
        };
        watcher.last_sent = report.sent.last().map_or(watcher.last_sent, |sent| sent.number);
        self.vault.change(|vault, now| {
            vault.watched(&place.document, watcher.world, now);
            vault.report(&place.document, Some(report), now);
        });
        let mut documents = lock(&self.documents);
        let mut fields =
            documents.remove(&place.document).map(|old| old.fields).unwrap_or_default();
        fields.insert(field.into(), nodes);
        if documents.len() >= MOST_DOCUMENTS {
            // Most have gone by now. The agent's first look masks any that has not.
            documents.clear();
        }
        let target = place.target.clone();
        documents.insert(place.document.clone(), WatchedDocument { watcher, target, fields });
        Ok(())
    }
}
