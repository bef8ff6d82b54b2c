//! Carries one handoff to one channel: the announcement, any that amend or replace it, and the end.
//! One task sends them all, so they never overtake each other.

use std::{sync::Arc, time::Duration};

use futures_util::FutureExt;
use tokio::{
    sync::{Mutex, watch},
    time::{sleep, timeout},
};

use super::{
    ChannelPicture, Delivery, Handoffs, Outlet,
    channel::{ChannelFault, Notice, Retry},
    message::CodeNote,
    rate_limit::backoff,
};
use crate::{
    feed::Entry,
    handoff::{HandoffId, Mode},
    viewer::form::CodeField,
};

/// How long an end message is tried for.
const END_TIME: Duration = Duration::from_secs(300);
/// How long the handoff's sidecar gets to give a screenshot, and to take a note.
const SHOT_TIME: Duration = Duration::from_secs(10);
const SHOT_PAUSE: Duration = Duration::from_secs(2);
const NOTE_TIME: Duration = Duration::from_secs(2);
/// A takeover's page is read just after the raise. Waiting for that spares a chat an edit, and lets
/// the notification ask for the code. A field also goes for a moment whenever its form is sent.
const FIELD_TIME: Duration = Duration::from_millis(500);

/// What a bot's message says of a code.
pub type CodeState = (Option<CodeField>, Option<CodeNote>);

pub struct DeliveryTask {
    pub outlet: Arc<Outlet>,
    pub handoffs: Arc<dyn Handoffs>,
    pub id: HandoffId,
    pub entry: watch::Receiver<Arc<Entry>>,
    /// The screenshot of an approval that was refused because its page has changed.
    pub stale: watch::Receiver<Option<u32>>,
    pub code_note: watch::Receiver<Option<CodeNote>>,
    pub said_of_code: CodeState,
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
            if self.takes_codes() {
                shown = self.with_field().await.unwrap_or(shown);
            }
            awaits_picture = self.announce(shown.clone(), false).await;
        }
        while shown.is_pending() {
            // A restarted tunnel changes the link, and an ending removes it.
            let is_news =
                |now: &Arc<Entry>| now.record.url != shown.record.url || !now.is_pending();
            let (entry, note) = (self.entry.clone(), self.code_note.clone());
            let amends = self.takes_codes() && self.receipt.is_some();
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
                is_open = self.entry.wait_for(is_news).map(|news| news.is_ok()) => if is_open { false } else { return },
                true = outdated => true,
                () = pictured, if awaits_picture => false,
                () = code_news(entry, note, &self.said_of_code), if amends => {
                    self.amend().await;
                    continue;
                }
            };
            shown = self.entry.borrow().clone();
            if shown.is_pending() {
                awaits_picture = self.announce(shown.clone(), is_changed).await;
            }
        }
        self.conclude(&shown).await;
    }

    fn takes_codes(&self) -> bool {
        self.outlet.channel.chat().is_some() && self.entry.borrow().record.mode == Mode::Takeover
    }

    /// The entry once it has a code field, if that is soon and it is still pending.
    async fn with_field(&self) -> Option<Arc<Entry>> {
        let mut entry = self.entry.clone();
        let is_known = |entry: &Arc<Entry>| entry.code.is_some() || !entry.is_pending();
        let known = timeout(FIELD_TIME, entry.wait_for(is_known)).await.ok()?.ok()?.clone();
        known.is_pending().then_some(known)
    }

    /// Makes the message say what is true of a code now. It is tried until the handoff ends.
    async fn amend(&mut self) {
        let Outlet { channel, limiter, key, .. } = &*self.outlet;
        self.with_field().await;
        for pause in backoff() {
            let Some(turn) = self.while_pending(limiter.turn()).await else { return };
            let (entry, code_note) = (self.entry.borrow().clone(), self.code_note.borrow().clone());
            let now = (entry.code.clone(), code_note.clone());
            if !entry.is_pending() || now == self.said_of_code {
                return;
            }
            let notice = Notice { code_note, ..Notice::new(entry, None) };
            match channel.amend(&notice, self.receipt.as_deref().unwrap_or_default()).await {
                Err(fault) if fault.retry != Retry::Never => limiter.heed(&fault),
                amended => {
                    if let Err(ChannelFault { cause, .. }) = amended {
                        tracing::warn!(channel = key, id = %self.id, "could not edit: {cause}");
                    }
                    self.said_of_code = now;
                    return;
                }
            }
            drop(turn);
            self.while_pending(sleep(pause)).await;
        }
    }

    /// Returns whether the message went without a picture that is still to come.
    async fn announce(&mut self, entry: Arc<Entry>, is_changed: bool) -> bool {
        let wants_picture =
            entry.record.mode == Mode::Approval && self.outlet.channel.chat().is_some();
        // A rule's picture is taken once, and may not be there.
        let may_come_later = wants_picture && entry.ask.is_none();
        let said_of_code = (entry.code.clone(), None);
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
                (self.shot, self.said_of_code) = (shot, said_of_code);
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
        let Outlet { channel, limiter, key, .. } = &*self.outlet;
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

/// Completes when what a pending handoff's message `said` of a code is out of date.
async fn code_news(
    mut entry: watch::Receiver<Arc<Entry>>,
    mut note: watch::Receiver<Option<CodeNote>>,
    said: &CodeState,
) {
    tokio::select! {
        true = async { entry.wait_for(|now| now.is_pending() && now.code != said.0).await.is_ok() } => {}
        true = async { note.wait_for(|now| *now != said.1).await.is_ok() } => {}
        else => std::future::pending().await,
    }
}

/// `None` if it is late, or shows nothing of the page.
async fn picture(handoffs: &dyn Handoffs, id: &HandoffId) -> Option<ChannelPicture> {
    let picture = timeout(SHOT_TIME, handoffs.screenshot(id)).await.ok()?.ok();
    picture.filter(|picture| !picture.jpeg.is_empty() || picture.remarks.dialog.is_some())
}
