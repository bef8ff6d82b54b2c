//! A topic on an ntfy server. The end quietly replaces the notification of the start.

use std::time::Duration;

use anyhow::Context;
use futures_util::FutureExt;
use http::Method;
use serde_json::json;
use url::Url;

use super::{
    channel::{Attempt, Channel, ChannelFault, ChannelInfo, Notice, Pace},
    http::{Service, ServiceReply},
    message::{MessageText, inert},
};
use crate::{feed::Entry, net::token::Token};

/// A message over 4,096 bytes becomes an attachment, and a UTF-16 unit takes up to three.
const ROOM: usize = 1350;
const HIGH: u8 = 4;
const LOW: u8 = 2;
const ADVICE: &[(&str, &str)] = &[
    ("HTTP 401", "check --ntfy-token"),
    ("HTTP 403", "the topic needs an --ntfy-token that may write to it"),
];

pub struct Ntfy {
    /// JSON is published to the server's root, not to the topic's address.
    root: Service,
    topic: String,
    token: Option<Token>,
}

impl Ntfy {
    pub fn new(mut url: Url, token: Option<Token>, timeout: Duration) -> anyhow::Result<Self> {
        let path = url.path().trim_end_matches('/').to_owned();
        let is_topic = |name: &str| {
            let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
            is_plain && (1..=64).contains(&name.len())
        };
        let (root, topic) = path.rsplit_once('/').filter(|(_, topic)| is_topic(topic)).context(
            "--ntfy-url must end in a topic of up to 64 letters, digits, - and _, like https://ntfy.sh/my-topic",
        )?;
        url.set_path(&format!("{root}/"));
        Ok(Self { root: Service::new(url, timeout), topic: topic.into(), token })
    }

    async fn publish(&self, entry: &Entry) -> Result<(), ChannelFault> {
        let words = MessageText::new(entry, ROOM, inert);
        let mut message = json!({
            "topic": self.topic,
            "sequence_id": entry.record.handoff_id,
            "title": words.headline,
            "message": words.body(),
            "priority": if entry.is_pending() { HIGH } else { LOW },
        });
        if let Some(url) = &entry.record.url {
            message["click"] = json!(url);
            message["actions"] = json!([{"action": "view", "label": "Open", "url": url}]);
        }
        let mut request = self.root.at(Method::POST, &[])?.json(&message);
        if let Some(token) = &self.token {
            request = request.bearer_auth(token.expose());
        }
        let reply = ServiceReply::to(request).await?.or_fault(Some("/error"));
        if reply.map_err(|fault| fault.advise(ADVICE))?["id"].is_string() {
            Ok(())
        } else {
            Err(ChannelFault::lasting("the reply is not ntfy's; check --ntfy-url"))
        }
    }
}

impl Channel for Ntfy {
    fn about(&self) -> ChannelInfo {
        // Each server sets its own rate, and answers 429 past it.
        ChannelInfo::service("ntfy", Pace::FREE)
    }

    fn announce<'a>(&'a self, notice: &'a Notice) -> Attempt<'a, String> {
        async { self.publish(&notice.entry).await.map(|()| String::new()) }.boxed()
    }

    fn conclude<'a>(&'a self, entry: &'a Entry, _: &'a str) -> Attempt<'a> {
        self.publish(entry).boxed()
    }
}
