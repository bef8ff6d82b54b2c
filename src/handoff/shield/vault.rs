//! Decides which secrets there are and for how long, from what the person types and what pages say.
//!
//! A value is a secret while its field holds it. It stays one afterwards only if the site may have
//! been given it. Where a page cannot say, it counts as given.

use std::{
    collections::HashSet,
    sync::Arc,
    time::{Duration, Instant},
};

use base64::{Engine, prelude::BASE64_STANDARD};

use super::{
    Shield,
    document::{Answer, Carrier, Document, Field, PageReport, Stage},
    fold::fold,
    secret::{Home, Life, Secret, Strength, strength},
};
use crate::{
    cdp::{ContextId, TargetId},
    handoff::{
        HandoffId,
        field::{FieldKind, SecretEntry},
        origin,
    },
};

/// How long a one-time code is hidden once it has been sent, and a weak secret in its document once
/// it has left its field.
pub const SHORT_LIFE: Duration = Duration::from_secs(600);
const MAX_VALUE: usize = 256 << 10;
const MAX_LINES: usize = 256;
const MAX_FIELDS: usize = 128;
const MAX_DOCUMENTS: usize = 1024;
/// The earlier values of one field.
const DRAFTS: Budget = Budget { count: 64, bytes: 32 << 10 };
const SENT: Budget = Budget { count: 4096, bytes: 1 << 20 };

struct Budget {
    count: usize,
    bytes: usize,
}

/// The takeover in which something is typed.
#[derive(Clone)]
pub struct Typist {
    pub id: HandoffId,
    pub tab: TargetId,
    pub context: ContextId,
    pub private_browser: Option<ContextId>,
}

/// A new document in a frame.
pub struct Navigation<'a> {
    /// For a top frame, the tab's id.
    pub frame: &'a str,
    pub loader: &'a str,
    pub url: &'a str,
}

#[derive(Default)]
pub struct Vault {
    shield: Shield,
    changed: bool,
}

impl Vault {
    pub fn shield(&self) -> &Shield {
        &self.shield
    }

    /// Whether the shield has changed since this was last asked.
    pub fn take_change(&mut self) -> bool {
        std::mem::take(&mut self.changed)
    }

    pub fn field(&mut self, typist: &Typist, entry: &SecretEntry, now: Instant) {
        let mut document = self.document_for(typist, entry);
        let boxes = entry.place.as_ref().map_or(&[][..], |place| &place.boxes);
        let values = match boxes {
            [_, _, ..] => boxes.iter().map(|one| one.value.clone()).collect(),
            _ => vec![entry.value.clone()],
        };
        let nodes = boxes.iter().map(|one| one.node).collect();
        let (name, kind) = (entry.name.clone(), entry.kind);
        let mut field = Field { name, kind, nodes, values, emptied: Vec::new() };
        if let Some(old) = document.fields.iter_mut().find(|old| old.name == field.name) {
            if old.values != field.values {
                self.keep_draft(&document.home, &old.name);
            }
            if entry.value.is_empty() {
                let was_empty = old.values.concat().is_empty();
                field.emptied = if was_empty { old.emptied.clone() } else { old.values.clone() };
            }
            *old = field;
        } else {
            if document.fields.len() == MAX_FIELDS {
                let oldest = document.fields.remove(0);
                self.keep_sent(&document.home, &oldest, &oldest.values, now);
            }
            document.fields.push(field);
        }
        self.store(document, now);
    }

    pub fn credentials(&mut self, typist: &Typist, user: &str, password: &str, now: Instant) {
        let basic = BASE64_STANDARD.encode(format!("{user}:{password}"));
        for (name, value) in [("http password", password.to_owned()), ("http basic", basic)] {
            let entry = SecretEntry { name: name.into(), kind: FieldKind::Key, value, place: None };
            self.field(typist, &entry, now);
            let mut document = self.document_for(typist, &entry);
            for field in document.fields.extract_if(.., |field| field.name == name) {
                self.keep_sent(&document.home, &field, &field.values, now);
            }
            self.store(document, now);
        }
    }

    /// A script in this execution context watches the document's fields from now on.
    pub fn watched(&mut self, document: &str, world: i64, now: Instant) {
        if let Some(document) = self.document(document) {
            self.store(Document { world: Some(world), ..document }, now);
        }
    }

    /// `None` for a report says that the document has gone.
    pub fn report(&mut self, document: &str, report: Option<PageReport>, now: Instant) {
        let Some(mut document) = self.document(document) else { return };
        let Some(report) = report else {
            self.close(&mut document, now);
            return self.store(document, now);
        };
        let news: Vec<_> =
            report.sent.iter().filter(|sent| sent.number > document.last_sent).collect();
        document.last_sent = news.last().map_or(document.last_sent, |sent| sent.number);
        for field in &mut document.fields {
            for sent in news.iter().filter(|sent| sent.name == field.name) {
                self.keep_sent(&document.home, field, &sent.values, now);
            }
            field.emptied.clear();
            if let Some(held) = &report.held {
                let held = held.iter().find(|held| held.name == field.name);
                field.values = held.map(|held| held.values.clone()).unwrap_or_default();
            }
        }
        for carrier in report.carriers {
            document.add_carrier(carrier);
        }
        for phrase in report.phrases {
            document.add_phrase(phrase);
        }
        // The page knows best: word of a navigation may come late, from a slow connection.
        document.stage = if report.replaced { Stage::Answered } else { Stage::Open };
        (document.masked_since, document.abandoned) = (report.masked_since, false);
        (document.successor, document.answer, document.drawn) = (None, None, report.drawn);
        self.store(document, now);
    }

    /// The agent has asked a tab for another address, or for the same again. A form's answer that is
    /// loaded again is still that answer.
    pub fn abandon(&mut self, tab: &TargetId, is_reload: bool, now: Instant) {
        let is_left =
            |one: &Document| one.home.tab == *tab && !(is_reload && one.stage == Stage::Answered);
        for mut document in self.documents(is_left) {
            document.abandoned = true;
            if document.stage == Stage::Answered {
                document.stage = Stage::Left;
            }
            self.store(document, now);
        }
    }

    /// Each connection may tell of the same navigation.
    pub fn navigated(&mut self, to: &Navigation, now: Instant) {
        // Back has restored the answer as it was.
        let is_restored =
            |one: &Document| one.answer.as_ref().is_some_and(|old| old.loader == to.loader);
        let is_replaced = |document: &Document| {
            (document.frame == to.frame || document.home.tab.as_ref() == to.frame)
                && document.name() != to.loader
                && document.successor.as_deref() != Some(to.loader)
                && (document.stage != Stage::Left || is_restored(document))
        };
        for mut document in self.documents(is_replaced) {
            document.abandoned &= !is_restored(&document);
            let is_reloaded = document.answer.as_ref().is_some_and(|old| old.url == to.url);
            let is_answer = (document.successor.is_none() || is_reloaded || is_restored(&document))
                && !document.abandoned;
            if is_answer {
                self.learn_carriers(&mut document, to.url);
            }
            let is_same_site = [String::new(), origin(to.url)].contains(&document.home.origin);
            document.stage = Stage::Left;
            if is_answer && is_same_site {
                document.stage = Stage::Answered;
                document.answer = Some(Answer { loader: to.loader.into(), url: to.url.into() });
            }
            document.successor = Some(to.loader.into());
            if document.abandoned {
                self.close(&mut document, now);
            }
            self.store(document, now);
        }
    }

    pub fn target_closed(&mut self, target: &TargetId, now: Instant) {
        let is_inside = |one: &Document| one.home.tab == *target || one.home.target == *target;
        for mut document in self.documents(is_inside) {
            self.close(&mut document, now);
            self.store(document, now);
        }
    }

    /// The takeover has ended, so its drafts are forgotten.
    pub fn finish(&mut self, id: &HandoffId, now: Instant) {
        for mut document in self.documents(|document| document.typist.as_ref() == Some(id)) {
            document.typist = None;
            document.masked_since.get_or_insert(0.0);
            if document.world.is_none() {
                self.release_fields(&mut document, now);
            }
            self.remove(|secret| secret.life == Life::Draft && secret.home == document.home);
            self.store(document, now);
        }
    }

    pub fn expire(&mut self, now: Instant) {
        let is_over = |until: Option<Instant>| until.is_some_and(|until| until <= now);
        self.remove(|secret| matches!(secret.life, Life::Sent { until } if is_over(until)));
        let is_unused = |one: &Document| one.stage == Stage::Left && one.until.is_none();
        let is_due =
            |one: &Document| is_over(one.until) || (is_unused(one) && one.typist.is_none());
        for mut document in self.documents(is_due) {
            self.release_fields(&mut document, now);
            self.store(Document { stage: Stage::Left, world: None, ..document }, now);
        }
    }

    fn documents(&self, wanted: impl Fn(&Document) -> bool) -> Vec<Document> {
        let documents = self.shield.documents.iter().filter(|document| wanted(document));
        documents.map(|document| Document::clone(document)).collect()
    }

    fn document(&self, name: &str) -> Option<Document> {
        self.documents(|document| document.name() == name).pop()
    }

    fn document_for(&self, typist: &Typist, entry: &SecretEntry) -> Document {
        let Typist { id, tab, context, private_browser } = typist.clone();
        let (document, tab, target, frame, origin) = match entry.place.clone() {
            Some(place) => (place.document, place.tab, place.target, place.frame, place.origin),
            None => (id.to_string(), tab.clone(), tab, String::new(), String::new()),
        };
        let known = self.document(&document);
        let home = Home { document, tab, target, origin, context, private_browser };
        Document { typist: Some(id), ..known.unwrap_or_else(|| Document::new(home, frame)) }
    }

    fn close(&mut self, document: &mut Document, now: Instant) {
        if document.abandoned {
            document.fields.clear();
        }
        self.release_fields(document, now);
        document.world = None;
        if document.stage == Stage::Open {
            document.stage = if document.abandoned { Stage::Left } else { Stage::Answered };
        }
    }

    /// Nothing can tell any more what became of the fields, so their values count as sent.
    fn release_fields(&mut self, document: &mut Document, now: Instant) {
        for field in std::mem::take(&mut document.fields) {
            self.keep_sent(&document.home, &field, &field.emptied, now);
            self.keep_sent(&document.home, &field, &field.values, now);
        }
        document.drawn.clear();
        document.masked_since.get_or_insert(0.0);
    }

    fn learn_carriers(&self, document: &mut Document, address: &str) {
        let is_secret = |value: &str| {
            let value = fold(value.as_bytes()).0;
            let mut own = self.shield.secrets.iter().filter(|secret| secret.home == document.home);
            own.any(|one| one.life != Life::Draft && fold(one.text.as_bytes()).0 == value)
        };
        let pairs = address.split(['?', '&', '#']).skip(1).filter_map(|pair| pair.split_once('='));
        let names: Vec<_> = pairs.take(64).filter(|(_, value)| is_secret(value)).collect();
        for (name, _) in names {
            document.add_carrier(Carrier { origin: origin(address), name: name.into() });
        }
    }

    /// Puts a document back, with the secrets that its fields hold. One that no longer matters goes.
    fn store(&mut self, mut document: Document, now: Instant) {
        let at = self.shield.documents.iter().position(|old| old.home == document.home);
        let old = at.map(|at| self.shield.documents[at].clone());
        if old.as_ref().is_none_or(|old| old.fields != document.fields) {
            self.keep_held(&document);
        }
        let is_in_use = document.typist.is_some() || document.holds_secret();
        // Nothing says when a frame that held a secret has gone with its page.
        let is_waiting = match document.stage {
            _ if document.typist.is_some() => false,
            Stage::Open => !document.holds_secret(),
            Stage::Answered => true,
            Stage::Left => document.holds_secret(),
        };
        document.until = is_waiting.then(|| document.until.unwrap_or(now + SHORT_LIFE));
        // Until it is left, pictures of it and of its answer are searched for strong secrets too.
        let needs_it = |secret: &Arc<Secret>| {
            let is_bound = secret.strength != Strength::Strong || !secret.boxes.is_empty();
            let is_on_screen = match document.stage {
                Stage::Open => document.world.is_some(),
                Stage::Answered => true,
                Stage::Left => false,
            };
            secret.home == document.home && (is_bound || is_on_screen)
        };
        let is_needed = is_in_use || self.shield.secrets.iter().any(needs_it);
        if is_needed && old.is_some_and(|old| *old == document) {
            return;
        }
        self.changed = true;
        let documents = &mut self.shield.documents;
        documents.retain(|old| old.home != document.home);
        if is_needed {
            documents.push(Arc::new(document));
        }
        if documents.len() > MAX_DOCUMENTS {
            let unused = documents.iter().position(|document| !document.holds_secret());
            let mut oldest = Document::clone(&documents.remove(unused.unwrap_or(0)));
            self.release_fields(&mut oldest, now);
            self.remove(|secret| {
                let is_weak = secret.strength != Strength::Strong;
                secret.home == oldest.home && (is_weak || !matches!(secret.life, Life::Sent { .. }))
            });
        }
    }

    fn keep_held(&mut self, document: &Document) {
        let of_field = |field: &Field| secrets_in(&document.home, field, &field.values, Life::Held);
        let mut held: Vec<_> = document.fields.iter().flat_map(of_field).collect();
        let is_own = |secret: &Secret| secret.life == Life::Held && secret.home == document.home;
        let is_same = |a: &Secret, b: &Secret| {
            (&a.field, &a.text, a.strength) == (&b.field, &b.text, b.strength)
        };
        self.remove(|old| is_own(old) && !held.iter().any(|new| is_same(old, new)));
        let kept: Vec<_> = self.shield.secrets.iter().filter(|old| is_own(old)).collect();
        held.retain(|new| !kept.iter().any(|old| is_same(old, new)));
        self.add(held);
    }

    /// Events that quote a field's last value may still be on their way.
    fn keep_draft(&mut self, home: &Arc<Home>, field: &str) {
        let is_own = |secret: &Secret| secret.home == *home && secret.field == field;
        let mut secrets = self.shield.secrets.iter();
        let Some(held) = secrets.rfind(|one| one.life == Life::Held && is_own(one)).cloned() else {
            return;
        };
        let is_draft = |secret: &Secret| secret.life == Life::Draft && is_own(secret);
        self.remove(|secret| is_draft(secret) && secret.text == held.text);
        let (text, field, home) = (held.text.clone(), field.into(), home.clone());
        let (strength, life, boxes) = (held.strength, Life::Draft, Vec::new());
        self.add(vec![Secret { text, strength, life, home, field, boxes }]);
        self.trim(&DRAFTS, is_draft, is_draft);
    }

    fn keep_sent(&mut self, home: &Arc<Home>, field: &Field, values: &[String], now: Instant) {
        let mut sent = secrets_in(home, field, values, Life::Sent { until: None });
        for secret in &mut sent {
            if field.kind == FieldKind::Code && secret.strength != Strength::Strong {
                secret.life = Life::Sent { until: Some(now + SHORT_LIFE) };
            }
        }
        let is_sent = |secret: &Secret| matches!(secret.life, Life::Sent { .. });
        let replaces = |new: &Secret, old: &Secret| {
            let is_same_browser = old.home.private_browser == home.private_browser;
            new.text == old.text
                && (old.home == *home || (old.strength == Strength::Strong && is_same_browser))
        };
        self.remove(|old| is_sent(old) && sent.iter().any(|new| replaces(new, old)));
        self.add(sent);
        self.trim(&SENT, is_sent, |secret| secret.home == *home && secret.field == field.name);
    }

    /// Forgets secrets until those `counted` are within a budget: the oldest, or for want of bytes
    /// the oldest long ones, and those `at_fault` before any other. The newest always stays.
    fn trim(
        &mut self,
        budget: &Budget,
        counted: impl Fn(&Secret) -> bool,
        at_fault: impl Fn(&Secret) -> bool,
    ) {
        loop {
            let all: Vec<_> = self.shield.secrets.iter().filter(|one| counted(one)).collect();
            let Some((_, older)) = all.split_last() else { return };
            let mut long = older.iter().filter(|one| one.text.len() > budget.bytes / budget.count);
            let victim = if all.len() > budget.count {
                older.first()
            } else if all.iter().map(|one| one.text.len()).sum::<usize>() > budget.bytes {
                long.clone().find(|one| at_fault(one)).or(long.next())
            } else {
                None
            };
            let Some(victim) = victim.map(|victim| Arc::clone(victim)) else { return };
            self.remove(|secret| std::ptr::eq(secret, &*victim));
        }
    }

    fn add(&mut self, secrets: Vec<Secret>) {
        if !secrets.is_empty() {
            let secrets: Vec<_> = secrets.into_iter().map(Arc::new).collect();
            Arc::make_mut(&mut self.shield.index).add(&secrets);
            self.shield.secrets.extend(secrets);
            self.changed = true;
        }
    }

    fn remove(&mut self, is_gone: impl Fn(&Secret) -> bool) {
        let gone: Vec<_> = self.shield.secrets.extract_if(.., |secret| is_gone(secret)).collect();
        if !gone.is_empty() {
            let gone: HashSet<_> = gone.iter().map(Arc::as_ptr).collect();
            Arc::make_mut(&mut self.shield.index).remove(|one| gone.contains(&Arc::as_ptr(one)));
            self.changed = true;
        }
    }
}

/// Each line and each box of a value, and last the value itself.
fn secrets_in(home: &Arc<Home>, field: &Field, values: &[String], life: Life) -> Vec<Secret> {
    let whole = values.concat();
    let whole = whole[..whole.floor_char_boundary(MAX_VALUE)].trim();
    let secret = |text: &str| Secret {
        text: text.into(),
        strength: strength(field.kind, text),
        life,
        home: home.clone(),
        field: field.name.clone(),
        boxes: Vec::new(),
    };
    let mut boxes: Vec<_> = values.iter().filter(|value| !value.is_empty()).cloned().collect();
    if values.len() == 1 {
        boxes.clear();
    }
    // The lines that frame a PEM key are the same for every key.
    let lines = whole.lines().map(str::trim).filter(|line| !line.starts_with("-----"));
    let parts = lines.take(MAX_LINES).chain(boxes.iter().map(String::as_str));
    let mut secrets: Vec<_> =
        parts.filter(|part| part.len() > 2 && *part != whole).map(secret).collect();
    if !whole.is_empty() {
        secrets.push(Secret { boxes, ..secret(whole) });
    }
    secrets
}
