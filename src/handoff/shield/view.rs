//! The shield as it applies to one of the agent's sessions: which secrets reach that far.

use std::sync::Arc;

use super::{
    Shield,
    document::{Carrier, Document, Stage},
    fold::fold,
    index::SHORTEST,
    neighbours::Phrase,
    secret::{Life, Secret, Strength},
};
use crate::{
    cdp::{ContextId, TargetId},
    handoff::field::FieldKind,
};

/// Where a message comes from, as far as that is known.
#[derive(Debug, Clone, Default)]
pub struct Source {
    pub target: Option<TargetId>,
    pub tab: Option<TargetId>,
    pub context: Option<ContextId>,
    /// As [`Home::private_browser`](super::secret::Home::private_browser).
    pub private_browser: Option<ContextId>,
    /// The browser itself, whose messages are about any of its targets.
    pub is_browser: bool,
}

/// How far a secret reaches into a session's messages.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Reach {
    Nowhere,
    /// Only in a form's address and a Basic header.
    Address,
    /// Also in the body of an old request, when the agent asks for that.
    OldRequests,
    Requests,
    /// Also where the answer to a form seems to repeat it.
    Echoes,
    /// Wherever pages put what is typed.
    Typed,
    Everywhere,
}

pub struct View {
    pub(super) shield: Arc<Shield>,
    pub(super) source: Source,
    /// Those of the session's tab.
    documents: Vec<Arc<Document>>,
    /// Those of the session's browser context.
    pub(super) carriers: Vec<Carrier>,
    /// Values too short for the index, in the fields of the session's target.
    pub(super) tiny_held: Vec<String>,
    /// Such values that a person has typed in the tab during this takeover.
    pub(super) tiny_typed: Vec<String>,
    /// What split boxes have held in the documents that the tab shows.
    pub(super) boxes: Vec<Vec<String>>,
    /// And in those that it has left.
    pub(super) sent_boxes: Vec<Vec<String>>,
    /// The parts in which the session's target draws a secret again.
    pub(super) drawn: Vec<String>,
    pub(super) nodes: Vec<i64>,
    /// The furthest that any weak secret reaches.
    pub(super) weak_reach: Reach,
}

fn may_be_same(one: Option<&ContextId>, other: Option<&ContextId>) -> bool {
    one.zip(other).is_none_or(|(one, other)| one == other)
}

fn is_tiny(value: &str) -> bool {
    value.len() < 64 && fold(value.as_bytes()).0.chars().count() < SHORTEST
}

impl View {
    pub fn new(shield: Arc<Shield>, source: Source) -> Self {
        let mut view = Self {
            shield: shield.clone(),
            source,
            documents: Vec::new(),
            carriers: Vec::new(),
            tiny_held: Vec::new(),
            tiny_typed: Vec::new(),
            boxes: Vec::new(),
            sent_boxes: Vec::new(),
            drawn: Vec::new(),
            nodes: Vec::new(),
            weak_reach: Reach::Nowhere,
        };
        for document in &shield.documents {
            view.add_document(document);
        }
        if !view.documents.is_empty() || !view.carriers.is_empty() {
            for secret in &shield.secrets {
                view.add_secret(secret);
            }
        }
        view
    }

    fn add_document(&mut self, document: &Arc<Document>) {
        let home = &document.home;
        if may_be_same(Some(&home.context), self.source.context.as_ref()) {
            for carrier in &document.carriers {
                if !self.carriers.contains(carrier) {
                    self.carriers.push(carrier.clone());
                }
            }
        }
        let is_own_target = self.source.target.as_ref() == Some(&home.target);
        if is_own_target || self.source.tab.as_ref() == Some(&home.tab) {
            self.documents.push(document.clone());
            let tiny = || document.values().filter(|value| is_tiny(value)).map(String::from);
            if document.typist.is_some() {
                self.tiny_typed.extend(tiny());
                // A page may draw each digit of a code in a cell of its own.
                let codes = document.fields.iter().filter(|field| field.kind == FieldKind::Code);
                let digits =
                    codes.flat_map(|field| &field.values).flat_map(|value| value.chars().take(16));
                self.tiny_typed.extend(digits.map(String::from));
            }
            if is_own_target {
                self.tiny_held.extend(tiny());
                self.boxes.extend(document.drawn.iter().filter(|parts| parts.len() >= 3).cloned());
                self.drawn.extend(document.drawn.concat());
                self.nodes.extend(document.nodes());
            }
        }
    }

    fn add_secret(&mut self, secret: &Secret) {
        let document = self.document_of(secret);
        let stage = document.map(|document| document.stage);
        let is_typing = document.is_some_and(|document| document.typist.is_some());
        if is_typing && is_tiny(&secret.text) {
            self.tiny_typed.push(secret.text.clone());
        }
        let boxes = if stage == Some(Stage::Open) { &mut self.boxes } else { &mut self.sent_boxes };
        if stage.is_some() && secret.boxes.len() >= 3 && !boxes.contains(&secret.boxes) {
            boxes.push(secret.boxes.clone());
        }
        if secret.strength != Strength::Strong {
            self.weak_reach = self.weak_reach.max(self.reach(secret));
        }
    }

    /// Whether more than the strong secrets can be in this session's messages.
    #[inline]
    pub(super) fn is_near_secrets(&self) -> bool {
        !self.documents.is_empty()
            || !self.carriers.is_empty()
            || (self.source.is_browser && !self.shield.documents.is_empty())
    }

    /// The documents that this session can ask about their fields.
    pub fn watched(&self) -> impl Iterator<Item = &Arc<Document>> {
        let is_own = |one: &&Arc<Document>| self.source.target.as_ref() == Some(&one.home.target);
        self.documents.iter().filter(is_own).filter(|document| document.world.is_some())
    }

    /// Whether the session's target shows the answer to a form that had secrets.
    pub fn shows_answer(&self) -> bool {
        self.shown().any(|document| document.stage == Stage::Answered)
    }

    /// The latest submitted secrets that the session's target may show again, with their origin.
    pub fn echoes(&self) -> impl Iterator<Item = (&str, Vec<&str>)> {
        const MOST_ECHOES: usize = 32;
        let all = self.shown().map(|document| {
            let is_sent = |secret: &Secret| match secret.life {
                Life::Draft => false,
                Life::Held => document.stage == Stage::Answered,
                Life::Sent { .. } => true,
            };
            let secrets = self.shield.secrets.iter().rev();
            let own = secrets.filter(|one| one.home == document.home && is_sent(one));
            let texts: Vec<_> = own.take(MOST_ECHOES).map(|secret| secret.text.as_str()).collect();
            (document.home.origin.as_str(), texts)
        });
        all.filter(|(_, texts)| !texts.is_empty())
    }

    /// What a watcher's picture must not show, each with the origin that may draw it: the echoes,
    /// and on any later page the strong secrets of this browser context.
    pub fn masked_for_watchers(&self) -> impl Iterator<Item = (&str, &str)> {
        let echoes =
            self.echoes().flat_map(|(origin, all)| all.into_iter().map(move |one| (origin, one)));
        let strong = self.shield.secrets.iter().rev().filter(|secret| {
            secret.strength == Strength::Strong
                && secret.life != Life::Draft
                && self.source.context.as_ref() == Some(&secret.home.context)
        });
        echoes.chain(strong.map(|secret| (secret.home.origin.as_str(), secret.text.as_str())))
    }

    /// The documents that the session's target is known to show, or to show the answer to.
    fn shown(&self) -> impl Iterator<Item = &Arc<Document>> {
        self.documents.iter().filter(|one| {
            self.source.target.as_ref() == Some(&one.home.target)
                && one.stage != Stage::Left
                && (one.answer.is_some() || one.world.is_some())
        })
    }

    /// Those that have this secret in them by chance.
    pub(super) fn phrases(&self, secret: &Secret) -> impl Iterator<Item = &Phrase> {
        let phrases = self.document_of(secret).into_iter().flat_map(|document| &document.phrases);
        phrases.filter(|phrase| phrase.secret == secret.text)
    }

    /// The session's tab, if secrets were typed there that depend on what it shows.
    pub fn guarded_tab(&self) -> Option<&TargetId> {
        self.documents.first().map(|document| &document.home.tab)
    }

    /// Whether a picture of the tab, taken at this time on the browser's clock, may show a secret.
    pub fn is_visible_at(&self, time: f64) -> bool {
        self.documents.iter().any(|document| document.is_visible_at(time))
    }

    /// Whether a field of this session's target holds a value that begins so.
    pub(super) fn holds_value_beginning(&self, text: &str) -> bool {
        let mut fields = self.watched().flat_map(|document| &document.fields);
        !text.is_empty() && fields.any(|field| field.values.concat().starts_with(text))
    }

    pub(super) fn is_in_tab(&self, secret: &Secret) -> bool {
        self.source.tab.as_ref() == Some(&secret.home.tab)
    }

    fn document_of(&self, secret: &Secret) -> Option<&Document> {
        let found = self.documents.iter().find(|document| document.name() == secret.home.document);
        found.map(|document| &**document)
    }

    pub(super) fn reach(&self, secret: &Secret) -> Reach {
        let (home, source) = (&secret.home, &self.source);
        if !may_be_same(home.private_browser.as_ref(), source.private_browser.as_ref()) {
            return Reach::Nowhere;
        }
        let is_in_context = may_be_same(Some(&home.context), source.context.as_ref());
        let is_strong = secret.strength == Strength::Strong;
        if is_strong && secret.life != Life::Draft {
            return Reach::Everywhere;
        }
        let Some(document) = self.document_of(secret) else {
            return match (is_in_context, is_strong, secret.life) {
                (true, true, _) => Reach::Typed,
                (true, false, Life::Held | Life::Sent { .. }) => Reach::Address,
                _ => Reach::Nowhere,
            };
        };
        let is_own_target = source.target.as_ref() == Some(&home.target);
        match document.stage {
            _ if secret.life == Life::Draft => Reach::Typed,
            Stage::Open if is_own_target => Reach::Everywhere,
            Stage::Answered if is_own_target && secret.is_long_code() => Reach::Everywhere,
            Stage::Answered if is_own_target => Reach::Echoes,
            Stage::Open if document.typist.is_some() => Reach::Typed,
            Stage::Open | Stage::Answered => Reach::Requests,
            Stage::Left => Reach::OldRequests,
        }
    }
}
