//! Carries one handoff to one channel: the announcement, any that replace it, and the end. One task
//! sends them all, so they never overtake each other.

use std::{sync::Arc, time::Duration};

use tokio::{
    sync::{Mutex, watch},
    time::{sleep, timeout},
};

use super::{
    ChannelPicture, Delivery, Handoffs, Outlet,
    channel::{ChannelFault, Notice, Retry},
    rate_limit::backoff,
};
use crate::{
    feed::Entry,
    handoff::{HandoffId, Mode},
};

/// How long an end message is tried for.
const END_TIME: Duration = Duration::from_secs(300);
/// How long the handoff's sidecar gets to give a screenshot, and to take a note.
const SHOT_TIME: Duration = Duration::from_secs(10);
const SHOT_PAUSE: Duration = Duration::from_secs(2);
const NOTE_TIME: Duration = Duration::from_secs(2);

pub struct DeliveryTask {
    pub outlet: Arc<Outlet>,
    pub handoffs: Arc<dyn Handoffs>,
    pub id: HandoffId,
    pub entry: watch::Receiver<Arc<Entry>>,
    /// The screenshot of an approval that was refused because its page has changed.
    pub stale: watch::Receiver<Option<u32>>,
    /// The present message, and the screenshot in it where that is known.
    pub receipt: Option<String>,
    pub shot: Option<u32>,
    /// Held for each note, so that `sending` never overtakes and hides a later one.
    pub notes: Mutex<()>,
}

impl DeliveryTask {
    /// `first` is the entry as it was when the handoff came to light.
    pub async fn run(mut self, first: Arc<Entry>) {
        let (mut shown, mut awaits_picture) = (first, false);
        if shown.is_pending() && self.receipt.is_none() {
            awaits_picture = self.announce(shown.clone(), false).await;
        }
        while shown.is_pending() {
            // A restarted tunnel changes the link, and an ending removes it.
            let is_news =
                |now: &Arc<Entry>| now.record.url != shown.record.url || !now.is_pending();
            // A second press on a message that is being replaced asks for nothing new.
            let outdated = async {
                while self.stale.changed().await.is_ok() {
                    if *self.stale.borrow_and_update() >= self.shot {
                        return true;
                    }
                }
                false
            };
            let pictured = async {
                while picture(&*self.handoffs, &self.id).await.is_none() {
                    sleep(SHOT_PAUSE).await;
                }
            };
            let is_changed = tokio::select! {
                news = self.entry.wait_for(is_news) => if news.is_ok() { false } else { return },
                true = outdated => true,
                () = pictured, if awaits_picture => false,
            };
            shown = self.entry.borrow().clone();
            if shown.is_pending() {
                awaits_picture = self.announce(shown.clone(), is_changed).await;
            }
        }
        self.conclude(&shown).await;
    }

    /// Returns whether the message went without a picture that is still to come.
    async fn announce(&mut self, entry: Arc<Entry>, is_changed: bool) -> bool {
        let wants_picture =
            entry.record.mode == Mode::Approval && self.outlet.channel.bot().is_some();
        // A rule's picture is taken once, and may not be there.
        let may_come_later = wants_picture && entry.ask.is_none();
        let sending = async {
            let mut shot = None;
            if wants_picture {
                shot = self.while_pending(picture(&*self.handoffs, &self.id)).await.ok_or(None)?;
            }
            self.send(Notice { is_changed, ..Notice::new(entry, shot) }).await
        };
        let ((), sent) = tokio::join!(biased; self.note("sending", None, false), sending);
        match sent {
            Ok((receipt, shot)) => {
                self.shot = shot;
                self.note("ok", Some(receipt.clone()), false).await;
                self.count(true);
                if let Some(old) = self.receipt.replace(receipt) {
                    let _turn = self.outlet.limiter.spare_turn().await;
                    self.outlet.channel.retract(&old).await.ok();
                }
                return may_come_later && shot.is_none();
            }
            Err(Some(fault)) => {
                self.note(&format!("failed: {}", fault.cause), None, false).await;
                self.give_up("the start", &fault);
            }
            Err(None) => {}
        }
        false
    }

    /// Tries until the handoff ends, for a receipt and the screenshot that was sent. `Err(None)`: it
    /// ended before the first attempt. An attempt is never cut short, as its message may arrive all
    /// the same and must then be closed.
    async fn send(
        &self,
        mut notice: Notice,
    ) -> Result<(String, Option<u32>), Option<ChannelFault>> {
        let Outlet { channel, limiter, key } = &*self.outlet;
        let (mut pauses, mut last) = (backoff(), None);
        loop {
            let Some(turn) = self.while_pending(limiter.turn()).await else { return Err(last) };
            let fault = match channel.announce(&notice).await {
                Ok(receipt) => return Ok((receipt, notice.shot)),
                Err(fault) => fault,
            };
            limiter.heed(&fault);
            drop(turn);
            // It may be only the picture that the service will not take.
            if fault.retry == Retry::Never && notice.jpeg.take().is_none() {
                return Err(Some(fault));
            }
            if last.as_ref().is_none_or(|last: &ChannelFault| last.cause != fault.cause) {
                self.note(&format!("retrying: {}", fault.cause), None, false).await;
                tracing::warn!(channel = key, id = %self.id, "trying again: {}", fault.cause);
            }
            last = Some(fault);
            if self.while_pending(sleep(pauses.next().unwrap_or_default())).await.is_none() {
                return Err(last);
            }
        }
    }

    async fn conclude(&self, entry: &Entry) {
        let Outlet { channel, limiter, .. } = &*self.outlet;
        let Some(receipt) =
            self.receipt.as_deref().or(channel.about().hears_every_end.then_some(""))
        else {
            return;
        };
        let mut last = ChannelFault::lasting("too many messages are waiting");
        let attempts = async {
            let _room = limiter.room_for_ends.try_acquire().ok()?;
            for pause in backoff() {
                let turn = limiter.spare_turn().await;
                let Err(fault) = channel.conclude(entry, receipt).await else { return Some(()) };
                limiter.heed(&fault);
                drop(turn);
                last = fault;
                if last.retry == Retry::Never {
                    break;
                }
                sleep(pause).await;
            }
            None
        };
        if timeout(END_TIME, attempts).await.ok().flatten().is_none() {
            return self.give_up("the end", &last);
        }
        self.note("ok", None, true).await;
        self.count(true);
    }

    async fn while_pending<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let mut entry = self.entry.clone();
        tokio::select! {
            biased;
            done = work => Some(done),
            _ = entry.wait_for(|entry| !entry.is_pending()) => None,
        }
    }

    async fn note(&self, result: &str, receipt: Option<String>, closed: bool) {
        let (channel, result) = (self.outlet.key.clone(), result.into());
        let delivery = Delivery { channel, result, receipt, closed };
        let _turn = self.notes.lock().await;
        timeout(NOTE_TIME, self.handoffs.note(&self.id, delivery)).await.ok();
    }

    fn give_up(&self, what: &str, fault: &ChannelFault) {
        let channel = &self.outlet.key;
        tracing::warn!(channel, id = %self.id, "could not tell of {what}: {}", fault.cause);
        self.count(false);
    }

    fn count(&self, ok: bool) {
        if let Some(service) = self.outlet.channel.about().service {
            self.handoffs.count(service, ok);
        }
    }
}

/// `None` if it is late, or shows nothing of the page.
async fn picture(handoffs: &dyn Handoffs, id: &HandoffId) -> Option<ChannelPicture> {
    let picture = timeout(SHOT_TIME, handoffs.screenshot(id)).await.ok()?.ok();
    picture.filter(|picture| !picture.jpeg.is_empty() || picture.remarks.dialog.is_some())
}
