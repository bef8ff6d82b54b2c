//! Tells the shield what each secret field holds: before an input, after it, and whenever the page
//! has changed it since.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use futures_util::{
    FutureExt,
    future::{BoxFuture, OptionFuture, join_all},
};
use serde_json::json;
use tokio::time::timeout;

use crate::{
    handoff::field::{FieldBox, FieldKind, FieldPlace, SecretEntry},
    page::{entry::Entry, probe::ElementKey, shapes},
    person::{Secrets, focus::FocusedFrame},
    viewer::{Field, MAX_TEXT_CHARS},
};

/// How many of the latest secret fields are read again.
const MOST_FIELDS: usize = 32;
/// A frame that is stuck must not hold up the others.
const READ_TIME: Duration = Duration::from_secs(1);

/// The page's part of a report, where that can be done while the input is on its way.
pub(super) type Watching = OptionFuture<BoxFuture<'static, ()>>;

pub(super) struct SecretFields {
    secrets: Arc<Secrets>,
    known: VecDeque<KnownField>,
    /// What was typed where the page could not say whether it is secret.
    unseen: String,
}

/// A secret field that the person has typed into.
struct KnownField {
    frame: FocusedFrame,
    /// The box that was typed into last.
    key: ElementKey,
    /// The elements that `reported.place` stands for.
    keys: Vec<ElementKey>,
    reported: SecretEntry,
}

impl SecretFields {
    pub fn new(secrets: Arc<Secrets>) -> Self {
        Self { secrets, known: VecDeque::new(), unseen: String::new() }
    }

    pub fn forget(&mut self) {
        self.known.clear();
        self.unseen.clear();
    }

    /// Gives a plain field the kind of the secret that it was found to hold.
    pub fn mark(&self, field: &mut Field) {
        let known = self.known.iter().find(|known| known.reported.name == field.id);
        if let Some(known) = known.filter(|_| !field.kind.is_secret()) {
            field.kind = known.reported.kind;
        }
    }

    /// `values` are what the boxes of `entry` hold, or are about to.
    pub async fn report(&mut self, frame: &FocusedFrame, entry: &Entry, values: Vec<String>) {
        self.begin_report(frame, entry, values).await.await;
    }

    /// The shield knows the values when this returns.
    pub async fn begin_report(
        &mut self,
        frame: &FocusedFrame,
        entry: &Entry,
        values: Vec<String>,
    ) -> Watching {
        let (id, value) = (&entry.field.id, values.concat());
        let at = self.known.iter().position(|known| known.reported.name == *id);
        let earlier = at.and_then(|at| self.known.get(at));
        let found = shapes::secret_in(&value, entry.field.reference);
        let kind = match (entry.field.kind, found, earlier) {
            (kind, ..) if kind.is_secret() => kind,
            (_, Some((kind, secret)), _) if secret == value.trim() => kind,
            (_, Some(_), _) => FieldKind::Secret,
            (_, None, Some(earlier)) => earlier.reported.kind,
            (_, None, None) => return None.into(),
        };

        let keys: Vec<_> = entry.boxes.iter().map(|each| each.key).collect();
        let mut place = earlier
            .filter(|known| known.keys == keys)
            .and_then(|known| known.reported.place.clone());
        if place.is_none() {
            place = place_of(frame, &keys).await;
        }
        for (each, value) in place.iter_mut().flat_map(|place| &mut place.boxes).zip(values) {
            each.value = value;
        }
        let reported = SecretEntry { name: id.clone(), kind, value: value.clone(), place };
        let mut watching = None;
        if earlier.is_none_or(|known| known.reported != reported) {
            self.secrets.field(&reported);
            let (secrets, session, entry) =
                (self.secrets.clone(), frame.world.session.clone(), reported.clone());
            let watch = async move { secrets.watch(&session, &entry).await };
            if self.secrets.is_watching(&reported) {
                watching = Some(watch.boxed());
            } else {
                watch.await;
            }
            if let Some((kind, secret)) = found.filter(|(_, secret)| *secret != value.trim()) {
                let name = format!("{id} part");
                self.secrets.field(&SecretEntry { name, kind, value: secret.into(), place: None });
            }
        }

        self.known.retain(|known| known.reported.name != *id);
        // A plain field is secret only until the secret has been cleared out of it.
        if entry.field.kind.is_secret() || !value.is_empty() {
            self.known.push_front(KnownField {
                frame: frame.clone(),
                key: entry.key(),
                keys,
                reported,
            });
            self.known.truncate(MOST_FIELDS);
        }
        watching.into()
    }

    /// Text that is about to be typed into a field that is unknown, and so counts as secret.
    pub fn report_unseen(&mut self, text: &str) {
        if self.unseen.len() > MAX_TEXT_CHARS {
            self.unseen.clear();
        }
        self.unseen.push_str(text);
        let (name, value) = ("unseen".into(), self.unseen.clone());
        self.secrets.field(&SecretEntry { name, kind: FieldKind::Secret, value, place: None });
    }

    /// Reports what the page has made of each field, as when it regroups a number on leaving it.
    pub async fn read_again(&mut self) {
        let read = |known: &KnownField| {
            let (frame, key, name) = (known.frame.clone(), known.key, known.reported.name.clone());
            async move {
                let entry =
                    timeout(READ_TIME, frame.world.ask::<Entry>("entry", json!([key]))).await;
                (entry, frame, name)
            }
        };
        for (entry, frame, name) in join_all(self.known.iter().rev().map(read)).await {
            match entry {
                Ok(Ok(mut entry)) => {
                    // "Show password" may have put another element in its place.
                    let known = self.known.iter().find(|known| known.reported.name == name);
                    if let Some(known) = known.filter(|_| entry.field.id != name) {
                        entry.field.kind = known.reported.kind;
                    }
                    self.report(&frame, &entry, entry.values()).await;
                }
                // It has gone, with its document or by itself.
                Ok(Err(_)) => self.known.retain(|known| known.reported.name != name),
                Err(_) => {}
            }
        }
    }
}

async fn place_of(frame: &FocusedFrame, keys: &[ElementKey]) -> Option<FieldPlace> {
    let nodes = join_all(keys.iter().map(|key| frame.world.backend_node(*key)));
    let (nodes, document) = tokio::join!(nodes, frame.loader_id());
    let to_box = |node: Result<i64, _>| Some(FieldBox { node: node.ok()?, value: String::new() });
    Some(FieldPlace {
        tab: frame.tab.clone(),
        target: frame.target.clone(),
        frame: frame.id.clone(),
        document: document.ok()?,
        origin: frame.origin.clone(),
        boxes: nodes.into_iter().map(to_box).collect::<Option<_>>()?,
    })
}
