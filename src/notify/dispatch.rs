//! Follows the feed, and gives each handoff a delivery task for each channel. It never waits on one.

use std::{collections::HashMap, sync::Arc, time::Duration};

use futures_util::{FutureExt, StreamExt, stream};
use tokio::{
    sync::{mpsc, watch},
    task::{JoinSet, coop::unconstrained},
    time::timeout,
};
use tokio_util::sync::CancellationToken;

use super::{
    Delivery, Handoffs, Outlet,
    answers::{self, Amendments, Answering},
    chat::{Bot, Heard},
    delivery::DeliveryTask,
};
use crate::{
    feed::{Entry, Feed, FeedMessage, now_ms},
    handoff::{HandoffId, Outcome},
    lock,
};

/// How long a stop waits for the last messages.
const FLUSH_TIME: Duration = Duration::from_secs(2);
/// An end that nobody has told of is still told if it is at most this many milliseconds old.
const CATCH_UP_MS: u64 = 120_000;
/// Answers being handled at once. Further ones wait at their service.
const ANSWERS: usize = 64;
const NOTE_TIME: Duration = Duration::from_secs(2);
const UNHEARD: &str = "no channel is for its labels";

struct Dispatch<'a> {
    outlets: &'a [Arc<Outlet>],
    handoffs: Arc<dyn Handoffs>,
    pending: HashMap<HandoffId, watch::Sender<Arc<Entry>>>,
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
    let mut bots: Vec<(Arc<dyn Bot>, mpsc::Receiver<Heard>)> = Vec::new();
    for outlet in outlets {
        // A second listener would cut the first off, or take half of its answers.
        if let Some(chat) = outlet.channel.chat()
            && !bots.iter().any(|(bot, _)| Arc::ptr_eq(bot, &chat.bot))
        {
            let (tell, heard) = mpsc::channel(1);
            listeners.spawn(answers::listen(chat.bot.clone(), outlet.key.clone(), tell));
            bots.push((chat.bot.clone(), heard));
        }
    }
    let mut heard = stream::select_all(bots.into_iter().map(|(bot, mut heard)| {
        stream::poll_fn(move |context| heard.poll_recv(context)).map(move |one| (bot.clone(), one))
    }));
    let (pending, told, deliveries) = Default::default();
    let mut dispatch = Dispatch { outlets, handoffs, pending, told, deliveries };
    let mut changes = feed.subscribe();
    loop {
        tokio::select! {
            () = stop.cancelled() => break,
            change = changes.next() => dispatch.apply(change),
            Some((bot, heard)) = heard.next(), if replies.len() < ANSWERS => {
                if let Some(answering) = dispatch.answering(bot, heard, &feed) {
                    replies.spawn(answering.run());
                }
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
            Some(followed) => drop(followed.send_replace(entry.clone())),
            None if entry.record.asks_nobody() => return,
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
        let entry = followed.borrow().lost("handback lost track of the handoff.");
        self.update(Arc::new(entry));
    }

    fn follow(&mut self, first: &Arc<Entry>, wants: impl Fn(&Outlet) -> bool) {
        let id = &first.record.handoff_id;
        // One that returns after it was given up for lost has only closed messages.
        let is_back = self.told.remove(id).is_some() && first.is_pending();
        let entry = watch::Sender::new(first.clone());
        let hears = |outlet: &&Arc<Outlet>| outlet.audience.includes(Some(&first.scope));
        if first.is_pending() && !self.outlets.iter().any(|outlet| hears(&outlet)) {
            self.report_unheard(first);
        }
        for outlet in self.outlets.iter().filter(hears).filter(|outlet| wants(outlet)) {
            let amendments = Amendments::default();
            let delivery = DeliveryTask {
                outlet: outlet.clone(),
                handoffs: self.handoffs.clone(),
                id: id.clone(),
                entry: entry.subscribe(),
                stale: amendments.stale.subscribe(),
                code_note: amendments.code_note.subscribe(),
                said_of_code: (None, None),
                shot: None,
                notes: Default::default(),
                receipt: first.receipts.get(&outlet.key).filter(|_| !is_back).cloned(),
            };
            lock(&outlet.messages).insert(id.clone(), amendments);
            self.deliveries.spawn(delivery.run(first.clone()));
        }
        self.pending.insert(id.clone(), entry);
    }

    /// It is still on the dashboard. The log, a metric and its wide event say that nobody was told.
    fn report_unheard(&mut self, entry: &Entry) {
        let (id, handoffs) = (entry.record.handoff_id.clone(), self.handoffs.clone());
        let labels = &entry.scope;
        tracing::warn!(%id, ?labels, "nobody was told: {UNHEARD}; add a team with `otherwise: true`");
        handoffs.count_unheard();
        let (channel, result) = ("none".into(), format!("failed: {UNHEARD}"));
        let delivery = Delivery { channel, result, receipt: None, closed: false };
        self.deliveries.spawn(async move {
            timeout(NOTE_TIME, handoffs.note(&id, delivery)).await.ok();
        });
    }

    fn close(&mut self, entry: &Entry) {
        let (id, now) = (&entry.record.handoff_id, now_ms());
        self.pending.remove(id);
        for outlet in self.outlets {
            lock(&outlet.messages).remove(id);
        }
        // Pruning only when the table would grow keeps this constant in time on average.
        if self.told.len() == self.told.capacity() {
            self.told.retain(|_, until| *until > now);
        }
        let may_return = entry.record.outcome == Outcome::Disconnected;
        let until = if may_return { entry.expires_at.max(now) } else { now };
        self.told.insert(id.clone(), until.saturating_add(CATCH_UP_MS));
    }

    /// `None` for what a stranger writes to the bot. A press is always answered.
    fn answering(&self, bot: Arc<dyn Bot>, heard: Heard, feed: &Arc<Feed>) -> Option<Answering> {
        let is_there = |outlet: &&Arc<Outlet>| {
            let chat = outlet.channel.chat();
            chat.is_some_and(|chat| Arc::ptr_eq(&chat.bot, &bot) && heard.chat.is(&chat.id))
        };
        let outlets: Vec<_> = self.outlets.iter().filter(is_there).cloned().collect();
        let (feed, handoffs) = (feed.clone(), self.handoffs.clone());
        (!outlets.is_empty() || heard.act.handoff().is_some()).then_some(Answering {
            heard,
            bot,
            outlets,
            feed,
            handoffs,
        })
    }
}

/// A hub that has lost the Lease may lead again, with the same outlets.
impl Drop for Dispatch<'_> {
    fn drop(&mut self) {
        for outlet in self.outlets {
            lock(&outlet.messages).clear();
        }
    }
}
