//! Slack: an incoming webhook, a bot, and the message that they share.

mod bot;
mod chat;
mod dialog;
mod socket;

use futures_util::FutureExt;
use http::Method;
use serde_json::{Value, json};

pub use self::{bot::SlackBot, chat::SlackChat};
use super::{
    channel::{Attempt, Channel, ChannelFault, ChannelInfo, Notice, Pace},
    http::{Service, ServiceReply},
    message::{MessageText, clip, inert},
};
use crate::feed::Entry;

const NAME: &str = "slack";
/// A section's text holds 3,000 characters.
const ROOM: usize = 3000;
const PACE: Pace = Pace::every(1, 3);

/// It cannot edit its messages, so the end is a second one.
pub struct SlackWebhook(pub Service);

impl SlackWebhook {
    async fn post(&self, entry: &Entry) -> Result<(), ChannelFault> {
        let body = SlackMessage::new(entry, entry.record.url.as_deref()).fields();
        let reply = ServiceReply::to(self.0.at(Method::POST, &[])?.json(&body)).await?;
        let advice = [("HTTP 4", "check --slack-webhook-url, and that its channel still exists")];
        // The body of a refusal is one word.
        match reply.or_fault(Some("")) {
            Ok(_) => Ok(()),
            Err(fault) if fault.cause.starts_with("HTTP 429") => Err(fault),
            Err(fault) => Err(fault.advise(&advice)),
        }
    }
}

impl Channel for SlackWebhook {
    fn about(&self) -> ChannelInfo {
        ChannelInfo { name: "slack-webhook", ..ChannelInfo::service(NAME, PACE) }
    }

    fn announce<'a>(&'a self, notice: &'a Notice) -> Attempt<'a, String> {
        async { self.post(&notice.entry).await.map(|()| String::new()) }.boxed()
    }

    fn conclude<'a>(&'a self, entry: &'a Entry, _: &'a str) -> Attempt<'a> {
        self.post(entry).boxed()
    }
}

struct SlackMessage {
    words: MessageText,
    blocks: Vec<Value>,
}

impl SlackMessage {
    fn new(entry: &Entry, link: Option<&str>) -> Self {
        Self::of(MessageText::new(entry, ROOM, inert), link)
    }

    fn of(words: MessageText, link: Option<&str>) -> Self {
        let mut blocks = vec![
            json!({"type": "header", "text": plain(words.headline)}),
            // Otherwise Slack may hide the end of an action behind "see more".
            json!({"type": "section", "text": plain(&words.body()), "expand": true}),
        ];
        // Not a button, whose press an app without interactivity would show as failed.
        blocks.extend(link.map(|link| {
            let text = format!("*<{}|Open>*", escape(link));
            json!({"type": "section", "text": {"type": "mrkdwn", "text": text, "verbatim": true}})
        }));
        Self { words, blocks }
    }

    fn fields(&self) -> Value {
        // `text` is what a notification shows.
        let what = self.words.facts.first().map(|(_, text)| clip(text, 150)).unwrap_or_default();
        json!({
            "text": format!("{}: {}", self.words.headline, escape(&what)),
            "blocks": self.blocks,
            "mrkdwn": false,
            "unfurl_links": false,
            "unfurl_media": false,
        })
    }
}

fn plain(text: &str) -> Value {
    json!({"type": "plain_text", "text": text, "emoji": false})
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
