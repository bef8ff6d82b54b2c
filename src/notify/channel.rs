//! What a channel is. It makes single attempts: queueing and retries are not its concern.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use futures_util::{FutureExt, future::BoxFuture};
use tokio::sync::OnceCell;

use super::{ChannelPicture, Remarks, chat::Chat, message::CodeNote};
use crate::{
    feed::{Entry, now_ms},
    handoff::{HandoffId, Mode, Outcome, Record, Via},
};

pub type Attempt<'a, T = ()> = BoxFuture<'a, Result<T, ChannelFault>>;

pub trait Channel: Send + Sync {
    fn about(&self) -> ChannelInfo;

    /// Tells of a pending handoff. Returns a receipt, which finds the message again.
    fn announce<'a>(&'a self, notice: &'a Notice) -> Attempt<'a, String>;

    /// Rewrites a bot's announcement of a takeover where it stands.
    fn amend<'a>(&'a self, _notice: &'a Notice, _receipt: &'a str) -> Attempt<'a> {
        async { Ok(()) }.boxed()
    }

    /// Tells of the end.
    fn conclude<'a>(&'a self, entry: &'a Entry, receipt: &'a str) -> Attempt<'a>;

    /// Removes an announcement that a newer one has replaced.
    fn retract<'a>(&'a self, _receipt: &'a str) -> Attempt<'a> {
        async { Ok(()) }.boxed()
    }

    /// Finds what is wrong with the settings that one message would not show.
    fn check(&self) -> Attempt<'_> {
        async { Ok(()) }.boxed()
    }

    /// For a bot's channel, which shows an approval's screenshot and takes answers.
    fn chat(&self) -> Option<&Chat> {
        None
    }
}

/// All that an answer needs, so that any process can act on it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ChatButton {
    pub outcome: Outcome,
    pub id: HandoffId,
    pub shot: Option<u32>,
    /// It also allows the rule that asks, for a while.
    pub grants: bool,
}

/// One message in each `gap`, after a `burst` without any.
#[derive(Debug, Clone, Copy)]
pub struct Pace {
    pub gap: Duration,
    burst: u32,
}

impl Pace {
    pub const FREE: Self = Self::every(0, 1);

    pub const fn every(seconds: u64, burst: u32) -> Self {
        Self { gap: Duration::from_secs(seconds), burst }
    }

    pub fn slack(self) -> Duration {
        self.gap * self.burst.saturating_sub(1)
    }
}

pub struct ChannelInfo {
    /// In logs and wide events.
    pub name: &'static str,
    /// The label of its metrics, if it has any.
    pub service: Option<&'static str>,
    pub pace: Pace,
    /// Told of an end even if it never heard of the start.
    pub hears_every_end: bool,
}

impl ChannelInfo {
    pub fn service(name: &'static str, pace: Pace) -> Self {
        Self { name, service: Some(name), pace, hears_every_end: false }
    }
}

/// One announcement, kept across its attempts.
pub struct Notice {
    pub entry: Arc<Entry>,
    /// The number of the page that an answer is for.
    pub shot: Option<u32>,
    pub jpeg: Option<Bytes>,
    pub remarks: Remarks,
    /// It replaces a message whose page has changed.
    pub is_changed: bool,
    /// What came of the last code from this chat.
    pub code_note: Option<CodeNote>,
    /// Where the service keeps the picture, so that a retry does not upload it again.
    pub upload: OnceCell<String>,
}

/// No real handoff has this id.
const TEST: &str = "test";

pub fn is_test(entry: &Entry) -> bool {
    entry.record.handoff_id.0 == TEST
}

impl Notice {
    pub fn new(entry: Arc<Entry>, picture: Option<ChannelPicture>) -> Self {
        let (remarks, code_note, upload) = Default::default();
        let mut notice =
            Self { entry, shot: None, jpeg: None, remarks, is_changed: false, code_note, upload };
        if let Some(ChannelPicture { id, origin, jpeg, remarks }) = picture {
            if notice.entry.ask.is_none() {
                Arc::make_mut(&mut notice.entry).origin = origin;
            }
            (notice.shot, notice.remarks) = (Some(id), remarks);
            notice.jpeg = Some(jpeg).filter(|jpeg| !jpeg.is_empty());
        }
        notice
    }

    /// Whether it has what is to be approved: a rule's request, or else a picture of the page or
    /// the dialog that covers it.
    pub fn shows_page(&self) -> bool {
        self.entry.ask.is_some() || self.jpeg.is_some() || self.remarks.dialog.is_some()
    }

    /// The link, for a chat in which only `users` may answer if it names any. Whoever has an
    /// approval's link can answer it, named or not.
    pub fn link(&self, users: &[String]) -> Option<&str> {
        let record = &self.entry.record;
        record.url.as_deref().filter(|_| record.mode != Mode::Approval || users.is_empty())
    }

    pub fn test() -> Self {
        let reason = "This channel works. Nobody is waiting.";
        let blank = Record::pending(HandoffId(TEST.into()), TEST.to_owned().into());
        let record = Record { reason: reason.into(), summary: reason.into(), ..blank };
        let entry = Entry::new(record, Via::Operator, now_ms());
        Self::new(Arc::new(entry), None)
    }
}

/// Why an attempt failed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ChannelFault {
    /// Fit for logs: it holds no address, token or link.
    pub cause: String,
    pub retry: Retry,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Retry {
    Never,
    Soon,
    /// The service has asked that nothing be sent for this long.
    After(Duration),
}

impl ChannelFault {
    pub fn lasting(cause: impl Into<String>) -> Self {
        Self { cause: cause.into(), retry: Retry::Never }
    }

    pub fn passing(cause: impl Into<String>) -> Self {
        Self { cause: cause.into(), retry: Retry::Soon }
    }

    /// Adds the advice of the first pair whose words the cause contains.
    pub fn advise(mut self, advice: &[(&str, &str)]) -> Self {
        if let Some((_, advice)) = advice.iter().find(|(sign, _)| self.cause.contains(sign)) {
            self.cause = format!("{}; {advice}", self.cause);
        }
        self
    }
}
