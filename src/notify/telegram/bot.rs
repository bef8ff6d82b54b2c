//! The bot itself. It polls for presses and replies, so it needs no public address.

use std::{
    sync::atomic::{AtomicI64, Ordering},
    time::Duration,
};

use futures_util::FutureExt;
use http::Method;
use reqwest::RequestBuilder;
use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::{NAME, result};
use crate::{
    net::token::Token,
    notify::{
        channel::{Attempt, ChannelFault, ChatButton},
        chat::{Act, Bot, Heard, Party},
        http::Service,
        message::units,
    },
};

const POLL_SECONDS: u64 = 25;

pub struct TelegramBot {
    api: Service,
    pub token: Token,
    /// The first update that has not been handled, or 0.
    offset: AtomicI64,
}

impl TelegramBot {
    pub fn new(api: Service, token: Token) -> Self {
        Self { api, token, offset: 0.into() }
    }

    pub(super) fn request(&self, method: &str) -> Result<RequestBuilder, ChannelFault> {
        self.api.at(Method::POST, &[&format!("bot{}", self.token.expose()), method])
    }

    pub(super) async fn call(&self, method: &str, fields: Value) -> Result<Value, ChannelFault> {
        result(self.request(method)?.json(&fields)).await
    }
}

impl Bot for TelegramBot {
    fn listen<'a>(&'a self, heard: &'a mpsc::Sender<Heard>) -> Attempt<'a> {
        async {
            let fields = json!({
                "offset": self.offset.load(Ordering::Relaxed),
                "timeout": POLL_SECONDS,
                "limit": 20,
                // The last list that anyone gave stays in force, so it must be named.
                "allowed_updates": ["callback_query", "message"],
            });
            let patience = self.api.timeout + Duration::from_secs(POLL_SECONDS);
            let updates =
                result(self.request("getUpdates")?.json(&fields).timeout(patience)).await?;
            // All before it is confirmed now, and after an idle week the numbers start anew.
            self.offset.store(0, Ordering::Relaxed);
            for update in updates.as_array().into_iter().flatten() {
                if let Some(one) = press(&update["callback_query"]).or(written(&update["message"]))
                {
                    heard.send(one).await.ok();
                }
                let id = update["update_id"].as_i64().unwrap_or_default();
                self.offset.store(id.saturating_add(1), Ordering::Relaxed);
            }
            Ok(())
        }
        .boxed()
    }

    fn reply<'a>(&'a self, heard: &'a Heard, text: &'a str, counted: bool) -> Attempt<'a> {
        let (method, fields) = match heard.act {
            Act::Write { .. } => {
                // It may name whoever answered first, and Telegram finds no mention inside `code`.
                let length = units(text);
                let fields = json!({
                    "chat_id": heard.chat.id,
                    "text": text,
                    "entities": [{"type": "code", "offset": 0, "length": length}],
                    "link_preview_options": {"is_disabled": true},
                });
                ("sendMessage", fields)
            }
            _ => (
                "answerCallbackQuery",
                json!({"callback_query_id": heard.reply_to, "text": text, "show_alert": !counted}),
            ),
        };
        async { self.call(method, fields).await.map(drop) }.boxed()
    }

    fn erase<'a>(&'a self, heard: &'a Heard) -> Attempt<'a> {
        let id = heard.reply_to.parse::<i64>().unwrap_or_default();
        let fields = json!({"chat_id": heard.chat.id, "message_id": id});
        async {
            match self.call("deleteMessage", fields).await {
                Err(fault) if !fault.cause.contains("to delete not found") => Err(fault),
                _ => Ok(()),
            }
        }
        .boxed()
    }
}

fn press(query: &Value) -> Option<Heard> {
    let act = Act::Press(ChatButton::parse(query["data"].as_str()?)?);
    heard(&query["message"]["chat"], &query["from"], act, query["id"].as_str()?.into())
}

/// A reply to a bot, or anything that is said to this one alone. An admin bot hears all that is
/// said in a group, and the rest is none of its business.
fn written(message: &Value) -> Option<Heard> {
    let replied_to = &message["reply_to_message"];
    // In a topic, every message is a reply to the one that opened it.
    let is_to_bot =
        replied_to["from"]["is_bot"] != false && replied_to.get("forum_topic_created").is_none();
    let receipt = replied_to["message_id"].as_i64().filter(|_| is_to_bot);
    if receipt.is_none() && message["chat"]["type"] != "private" {
        return None;
    }
    let (receipt, text) =
        (receipt.map(|id| format!("text:{id}")), message["text"].as_str()?.into());
    let id = message["message_id"].as_i64()?.to_string();
    heard(&message["chat"], &message["from"], Act::Write { receipt, text }, id)
}

fn heard(chat: &Value, user: &Value, act: Act, reply_to: String) -> Option<Heard> {
    let party = |party: &Value| {
        let name = party["username"].as_str().map(Into::into);
        Some(Party { id: party["id"].as_i64()?.to_string(), name })
    };
    let (chat, user) = (party(chat)?, party(user)?);
    let who = format!("{NAME}:{}", user.name.as_ref().unwrap_or(&user.id));
    Some(Heard { chat, user, who, act, reply_to })
}
