//! Follows the feed, and gives each handoff a delivery task for each channel. It never waits on one.

use std::{collections::HashMap, sync::Arc, time::Duration};

use futures_util::FutureExt;
use tokio::{
    sync::{mpsc, watch},
    task::{JoinSet, coop::unconstrained},
    time::timeout,
};
use tokio_util::sync::CancellationToken;

use super::{
    Handoffs, Outlet,
    buttons::{self, Stale},
    channel::Press,
    delivery::DeliveryTask,
};
use crate::{
    feed::{Entry, Feed, FeedMessage, now_ms},
    handoff::{HandoffId, Outcome},
};

/// How long a stop waits for the last messages.
const FLUSH_TIME: Duration = Duration::from_secs(2);
/// An end that nobody has told of is still told if it is at most this many milliseconds old.
const CATCH_UP_MS: u64 = 120_000;
/// Presses being handled at once. Further ones wait at their service.
const PRESSES: usize = 32;

struct Followed {
    entry: watch::Sender<Arc<Entry>>,
    /// One for each outlet.
    stale: Vec<Stale>,
}

struct Dispatch<'a> {
    outlets: &'a [Arc<Outlet>],
    handoffs: Arc<dyn Handoffs>,
    pending: HashMap<HandoffId, Followed>,
    /// The ends told here, each with the time until which its receipts might still turn up.
    told: HashMap<HandoffId, u64>,
    deliveries: JoinSet<()>,
}

pub async fn run(
    outlets: &[Arc<Outlet>],
    feed: Arc<Feed>,
    handoffs: Arc<dyn Handoffs>,
    stop: CancellationToken,
) {
    let (mut listeners, mut replies) = (JoinSet::new(), JoinSet::new());
    let (pressed, mut presses) = mpsc::channel(1);
    for outlet in outlets {
        listeners.spawn(buttons::listen(outlet.clone(), pressed.clone()));
    }
    let (pending, told, deliveries) = Default::default();
    let mut dispatch = Dispatch { outlets, handoffs, pending, told, deliveries };
    let mut changes = feed.subscribe();
    loop {
        tokio::select! {
            () = stop.cancelled() => break,
            change = changes.next() => dispatch.apply(change),
            Some(press) = presses.recv(), if replies.len() < PRESSES => {
                let Some((outlet, stale)) = dispatch.origin_of(&press) else { continue };
                let (feed, handoffs) = (feed.clone(), dispatch.handoffs.clone());
                replies.spawn(buttons::handle(press, outlet, feed, handoffs, stale));
            }
            Some(_) = replies.join_next() => {}
            Some(_) = dispatch.deliveries.join_next() => {}
        }
    }
    drop(listeners);
    while let Some(change) = unconstrained(changes.next()).now_or_never() {
        dispatch.apply(change);
    }
    // What is still pending is left to the next leader.
    dispatch.pending.clear();
    let flush = async { while dispatch.deliveries.join_next().await.is_some() {} };
    let answer = async { while replies.join_next().await.is_some() {} };
    if timeout(FLUSH_TIME, async { tokio::join!(flush, answer) }).await.is_err() {
        tracing::warn!("stopping before every channel has had its last message");
    }
}

impl Dispatch<'_> {
    fn apply(&mut self, change: FeedMessage) {
        match change {
            FeedMessage::Handoff { handoff } => self.update(handoff),
            FeedMessage::Earlier { handoff } => self.catch_up(handoff),
            FeedMessage::Withdrawn { handoff_id } => self.lose(&handoff_id),
            FeedMessage::Snapshot { handoffs, recent, .. } => {
                for entry in recent {
                    self.catch_up(entry);
                }
                let mut gone: std::collections::HashSet<_> = self.pending.keys().cloned().collect();
                for entry in handoffs {
                    gone.remove(&entry.record.handoff_id);
                    self.update(entry);
                }
                gone.iter().for_each(|id| self.lose(id));
            }
            _ => {}
        }
    }

    fn update(&mut self, entry: Arc<Entry>) {
        let id = entry.record.handoff_id.clone();
        match self.pending.get(&id) {
            Some(followed) => drop(followed.entry.send_replace(entry.clone())),
            None => self.follow(&entry, |_| true),
        }
        if !entry.is_pending() {
            self.close(&entry);
        }
    }

    /// An end that is no news in the feed. A receipt left in it means that a channel was not told.
    fn catch_up(&mut self, entry: Arc<Entry>) {
        let id = &entry.record.handoff_id;
        if self.pending.contains_key(id) {
            self.update(entry);
        } else if !self.told.contains_key(id)
            && now_ms().saturating_sub(entry.ended_at()) < CATCH_UP_MS
        {
            self.follow(&entry, |outlet| entry.receipts.contains_key(&outlet.key));
            self.close(&entry);
        }
    }

    /// Closes the messages of a handoff that has left the feed without an ending.
    fn lose(&mut self, id: &HandoffId) {
        let Some(followed) = self.pending.get(id) else { return };
        let entry = followed.entry.borrow().lost("handback lost track of the handoff.");
        self.update(Arc::new(entry));
    }

    fn follow(&mut self, first: &Arc<Entry>, wants: impl Fn(&Outlet) -> bool) {
        let id = &first.record.handoff_id;
        // One that returns after it was given up for lost has only closed messages.
        let is_back = self.told.remove(id).is_some() && first.is_pending();
        let entry = watch::Sender::new(first.clone());
        let stale: Vec<_> = self.outlets.iter().map(|_| Stale::default()).collect();
        for (outlet, stale) in self.outlets.iter().zip(&stale).filter(|(outlet, _)| wants(outlet)) {
            let delivery = DeliveryTask {
                outlet: outlet.clone(),
                handoffs: self.handoffs.clone(),
                id: id.clone(),
                entry: entry.subscribe(),
                stale: stale.subscribe(),
                shot: None,
                notes: Default::default(),
                receipt: first.receipts.get(&outlet.key).filter(|_| !is_back).cloned(),
            };
            self.deliveries.spawn(delivery.run(first.clone()));
        }
        self.pending.insert(id.clone(), Followed { entry, stale });
    }

    fn close(&mut self, entry: &Entry) {
        let (id, now) = (&entry.record.handoff_id, now_ms());
        self.pending.remove(id);
        // Pruning only when the table would grow keeps this constant in time on average.
        if self.told.len() == self.told.capacity() {
            self.told.retain(|_, until| *until > now);
        }
        let may_return = entry.record.outcome == Outcome::Disconnected;
        let until = if may_return { entry.expires_at.max(now) } else { now };
        self.told.insert(id.clone(), until.saturating_add(CATCH_UP_MS));
    }

    /// The outlet that a press came from, and how to ask its delivery task for a new picture.
    fn origin_of(&self, press: &Press) -> Option<(Arc<Outlet>, Option<Stale>)> {
        let place =
            self.outlets.iter().position(|one| one.channel.about().name == press.channel)?;
        let stale = self.pending.get(&press.button.id).and_then(|one| one.stale.get(place));
        Some((self.outlets.get(place)?.clone(), stale.cloned()))
    }
}
