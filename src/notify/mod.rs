//! Tells people of handoffs, and takes their answers from chats. `docs/channels.md` is the reference.
//!
//! Channels only read the feed, so nothing that they do can delay or fail a handoff. They keep no
//! state of their own: a sidecar holds the receipts, and a button names its handoff and its
//! screenshot, so a hub's next leader carries on where the last one stopped.

mod answers;
mod args;
mod buttons;
mod channel;
mod chat;
mod codes;
mod delivery;
mod discord;
mod dispatch;
mod http;
mod message;
mod ntfy;
mod rate_limit;
mod slack;
pub mod teams;
mod telegram;
pub mod terminal;
#[cfg(test)]
mod tests;
mod webhook;

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use bytes::Bytes;
use futures_util::future::{BoxFuture, join_all};
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use self::{
    answers::Amendments,
    channel::Channel,
    rate_limit::RateLimiter,
    teams::{Audience, Team},
};
pub use self::{args::Args, channel::ChatButton};
use crate::{
    code::{CodeRequest, CodeTally},
    feed::Feed,
    handoff::{HandoffId, Outcome, Refusal},
    lock,
    policy::Person,
    viewer::form::FormReply,
};

/// What channels and gateways need of the handoffs in their feed.
pub trait Handoffs: Send + Sync {
    /// Waits for the picture of an approval's present page.
    fn screenshot<'a>(
        &'a self,
        id: &'a HandoffId,
    ) -> BoxFuture<'a, Result<ChannelPicture, Refusal>>;

    fn answer<'a>(
        &'a self,
        id: &'a HandoffId,
        answer: ChatAnswer,
    ) -> BoxFuture<'a, Result<(), Refusal>>;

    /// Types the code in a text into a takeover's code field.
    fn enter_code<'a>(
        &'a self,
        id: &'a HandoffId,
        request: CodeRequest,
        person: Option<Person>,
    ) -> BoxFuture<'a, Result<FormReply, Refusal>>;

    /// Hands a delivery to the handoff's sidecar, for its wide event and its entry.
    fn note<'a>(&'a self, id: &'a HandoffId, delivery: Delivery) -> BoxFuture<'a, ()>;

    /// Counts a message once its retries are over.
    fn count(&self, channel: &'static str, ok: bool);

    /// Counts a handoff that no channel is for.
    fn count_unheard(&self);

    fn count_code(&self, tally: CodeTally);

    /// Whether some sidecar of a hub has this `--label`. A sidecar's are on each of its entries.
    fn has_label(&self, _name: &str, _value: &str) -> bool {
        false
    }
}

pub struct ChannelPicture {
    pub id: u32,
    /// Of the page in the picture, which may be newer than the feed's entry.
    pub origin: String,
    /// Empty if the page cannot be captured.
    pub jpeg: Bytes,
    pub remarks: Remarks,
}

/// What a page says that its picture does not show.
#[derive(Default)]
pub struct Remarks {
    /// The words of an open dialog, which stand in for the picture.
    pub dialog: Option<String>,
    /// New amounts outside the picture.
    pub out_of_view: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct ChatAnswer {
    pub outcome: Outcome,
    pub who: String,
    /// The screenshot that they saw.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shot: Option<u32>,
    #[serde(rename = "grantMs", skip_serializing_if = "Option::is_none")]
    pub grant_ms: Option<u64>,
}

/// How telling one channel of one handoff is going.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Delivery {
    pub channel: String,
    /// `sending`, `ok`, `retrying: <cause>` or `failed: <cause>`.
    pub result: String,
    /// Finds the message again, once there is one.
    pub receipt: Option<String>,
    /// The channel has been told of the end, so its receipt is spent.
    pub closed: bool,
}

/// A hub and its sidecars may each have a channel of one kind, so their receipts are kept apart.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Sender {
    Sidecar,
    Hub,
}

/// One channel, with the queue in front of it.
struct Outlet {
    channel: Box<dyn Channel>,
    /// Its name in logs, receipts and wide events, such as `hub/billing/telegram`.
    key: String,
    audience: Audience,
    limiter: RateLimiter,
    /// For each pending handoff that it is told of.
    messages: Mutex<HashMap<HandoffId, Amendments>>,
}

impl Outlet {
    fn new(channel: Box<dyn Channel>, sender: Sender, team: Option<&Team>) -> Arc<Self> {
        let (hub, about) = ((sender == Sender::Hub).then_some("hub"), channel.about());
        let names = [hub, team.map(|team| &*team.name), Some(about.name)];
        Arc::new(Self {
            key: names.into_iter().flatten().collect::<Vec<_>>().join("/"),
            audience: team.map_or(Audience::All, |team| team.audience.clone()),
            limiter: RateLimiter::new(about.pace),
            messages: Mutex::default(),
            channel,
        })
    }

    fn amendments(&self, id: &HandoffId) -> Option<Amendments> {
        lock(&self.messages).get(id).cloned()
    }
}

pub struct Channels(Vec<Arc<Outlet>>);

impl Channels {
    /// Checks the flags and the file. Nothing is connected, and no error repeats a value.
    pub fn new(args: Args, sender: Sender) -> anyhow::Result<Self> {
        args.outlets(sender).map(Self)
    }

    /// Whether a chat takes approvals and codes, which then need no public address.
    pub fn has_bot(&self) -> bool {
        self.0.iter().any(|outlet| outlet.channel.chat().is_some())
    }

    /// Prints every link on the standard error too, which an agent must not be reading.
    pub fn add_terminal(&mut self) {
        self.0.push(Outlet::new(Box::new(terminal::Terminal), Sender::Sidecar, None));
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Runs until `stop`, and then gives the last messages a moment. Dropping it stops it at once.
    pub async fn run(&self, feed: Arc<Feed>, handoffs: Arc<dyn Handoffs>, stop: CancellationToken) {
        if self.is_empty() {
            return stop.cancelled().await;
        }
        dispatch::run(&self.0, feed, handoffs, stop).await;
    }

    /// Sends each channel one test message, without retries. An error says what is wrong.
    pub async fn test(&self) -> Vec<(&str, Result<(), String>)> {
        join_all(self.0.iter().map(async |outlet| {
            let tried = async {
                outlet.channel.announce(&channel::Notice::test()).await?;
                outlet.channel.check().await
            };
            (outlet.key.as_str(), tried.await.map_err(|fault| fault.cause))
        }))
        .await
    }
}
