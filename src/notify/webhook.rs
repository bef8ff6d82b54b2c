//! The record as JSON, signed as <https://www.standardwebhooks.com> lays down.

use anyhow::Context;
use base64::{
    Engine,
    prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD},
};
use futures_util::FutureExt;
use http::{Method, header};
use jiff::Timestamp;
use ring::{digest, hmac};
use serde_json::json;

use super::{
    channel::{Attempt, Channel, ChannelFault, ChannelInfo, Notice, Pace, is_test},
    http::{Service, ServiceReply},
};
use crate::feed::Entry;

/// The least that the standard allows.
const MIN_KEY_BYTES: usize = 24;

pub struct Webhook {
    pub service: Service,
    pub key: Option<hmac::Key>,
}

/// The key is what the secret decodes to, not its text.
pub fn key(secret: &str) -> anyhow::Result<hmac::Key> {
    let encoded = secret.strip_prefix("whsec_").unwrap_or(secret).trim_end_matches('=');
    let key = BASE64_STANDARD_NO_PAD.decode(encoded).ok().filter(|key| key.len() >= MIN_KEY_BYTES);
    key.map(|key| hmac::Key::new(hmac::HMAC_SHA256, &key)).context(
        "--webhook-secret must be whsec_ and then at least 24 bytes in base64; \
         make one with: echo whsec_$(openssl rand -base64 32)",
    )
}

impl Webhook {
    async fn post(&self, entry: &Entry) -> Result<(), ChannelFault> {
        let (id, body, now) = (message_id(entry), body(entry), Timestamp::now().as_second());
        let mut request = self.service.at(Method::POST, &[])?;
        if let Some(key) = &self.key {
            let tag = hmac::sign(key, format!("{id}.{now}.{body}").as_bytes());
            request =
                request.header("webhook-signature", format!("v1,{}", BASE64_STANDARD.encode(tag)));
        }
        let request = request.header("webhook-id", id).header("webhook-timestamp", now);
        let request = request.header(header::CONTENT_TYPE, "application/json").body(body);
        ServiceReply::to(request).await?.or_fault(None).map(drop)
    }
}

impl Channel for Webhook {
    fn about(&self) -> ChannelInfo {
        ChannelInfo { hears_every_end: true, ..ChannelInfo::service("webhook", Pace::FREE) }
    }

    fn announce<'a>(&'a self, notice: &'a Notice) -> Attempt<'a, String> {
        async { self.post(&notice.entry).await.map(|()| String::new()) }.boxed()
    }

    fn conclude<'a>(&'a self, entry: &'a Entry, _: &'a str) -> Attempt<'a> {
        self.post(entry).boxed()
    }
}

/// The same for every attempt at one message, whichever process makes it.
fn message_id(entry: &Entry) -> String {
    let record = &entry.record;
    let event = json!([record.handoff_id, entry.raised_at, record.outcome, record.url]);
    let hash = digest::digest(&digest::SHA256, event.to_string().as_bytes());
    format!("msg_{}", BASE64_URL_SAFE_NO_PAD.encode(&hash.as_ref()[..18]))
}

fn body(entry: &Entry) -> String {
    let (kind, at) = match entry.is_pending() {
        _ if is_test(entry) => ("handoff.test", entry.raised_at),
        true => ("handoff.raised", entry.raised_at),
        false => ("handoff.ended", entry.ended_at()),
    };
    let mut body =
        json!(Entry { receipts: Default::default(), code_tags: vec![], ..entry.clone() });
    body["type"] = kind.into();
    body["timestamp"] = json!(Timestamp::from_millisecond(at.cast_signed()).unwrap_or_default());
    body.to_string()
}
