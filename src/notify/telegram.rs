//! A Telegram bot. It polls for presses, so it needs no public address.

use std::sync::atomic::{AtomicI64, Ordering};

use futures_util::FutureExt;
use http::Method;
use reqwest::{RequestBuilder, multipart};
use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::{
    channel::{Attempt, Bot, Channel, ChannelFault, ChannelInfo, ChatButton, Notice, Pace, Press},
    http::{Service, ServiceReply},
    message::{MessageText, units},
};
use crate::{feed::Entry, net::token::Token, public_url};

const NAME: &str = "telegram";
const CAPTION_ROOM: usize = 1024;
const TEXT_ROOM: usize = 4096;
const POLL_SECONDS: u64 = 25;
const CHECK_TOKEN: &str = "check --telegram-token";
const HAS_WEBHOOK: &str = "remove the bot's webhook with deleteWebhook, or use another bot";
const ADVICE: &[(&str, &str)] = &[
    ("HTTP 401", CHECK_TOKEN),
    ("HTTP 404", CHECK_TOKEN),
    ("chat not found", "check --telegram-chat, and send the bot /start or add it to the group"),
    ("supergroup", "the group has a new id now; change --telegram-chat"),
    ("HTTP 403", "send the bot /start, or add it to the group"),
    ("webhook", HAS_WEBHOOK),
    ("HTTP 409", "only one program can poll a bot; give each its own, or set it once on a hub"),
];

pub struct Telegram {
    pub api: Service,
    pub token: Token,
    /// A number, or a public `@name`.
    pub chat: String,
    /// Ids and usernames, without the `@`. If there are none, everyone in the chat may answer.
    pub users: Vec<String>,
    /// The first update that has not been handled, or 0.
    pub offset: AtomicI64,
}

impl Telegram {
    fn request(&self, method: &str) -> Result<RequestBuilder, ChannelFault> {
        self.api.at(Method::POST, &[&format!("bot{}", self.token.expose()), method])
    }

    async fn call(&self, method: &str, fields: Value) -> Result<Value, ChannelFault> {
        result(self.request(method)?.json(&fields)).await
    }

    async fn send(&self, notice: &Notice) -> Result<String, ChannelFault> {
        let (link_button, link_text) = match notice.link(&self.users) {
            Some(url) if !fits_a_button(url) => (None, format!("\n{url}")),
            link => (link.map(|url| json!({"text": "Open", "url": url})), String::new()),
        };
        let room = if notice.jpeg.is_some() { CAPTION_ROOM } else { TEXT_ROOM };
        let words =
            MessageText::asking(notice, room.saturating_sub(units(&link_text)), str::to_owned);
        let (text, entities) = compose(&words);
        let text = text + &link_text;
        let answer =
            |button: ChatButton| json!({"text": button.label(), "callback_data": button.data()});
        let answers = ChatButton::offered(notice, &words).into_iter().map(answer).collect();
        let mut rows: Vec<Vec<Value>> = vec![answers, link_button.into_iter().collect()];
        rows.retain(|row| !row.is_empty());
        let keyboard = json!({"inline_keyboard": rows});

        let (kind, sent) = match &notice.jpeg {
            None => {
                let fields = json!({
                    "chat_id": self.chat,
                    "text": text,
                    "entities": entities,
                    "reply_markup": keyboard,
                    "link_preview_options": {"is_disabled": true},
                });
                ("text", self.call("sendMessage", fields).await?)
            }
            Some(jpeg) => {
                let form = multipart::Form::new()
                    .text("chat_id", self.chat.clone())
                    .text("caption", text)
                    .text("caption_entities", entities.to_string())
                    .text("reply_markup", keyboard.to_string())
                    .part("photo", multipart::Part::bytes(jpeg.to_vec()).file_name("page.jpg"));
                ("photo", result(self.request("sendPhoto")?.multipart(form)).await?)
            }
        };
        Ok(format!("{kind}:{}", sent["message_id"]))
    }

    /// An edit that names no buttons removes them.
    async fn edit(&self, entry: &Entry, receipt: &str) -> Result<(), ChannelFault> {
        let (is_photo, mut fields) = self.find(receipt)?;
        let (method, room, text, entities) = if is_photo {
            ("editMessageCaption", CAPTION_ROOM, "caption", "caption_entities")
        } else {
            ("editMessageText", TEXT_ROOM, "text", "entities")
        };
        let (words, marks) = compose(&MessageText::new(entry, room, str::to_owned));
        (fields[text], fields[entities]) = (words.into(), marks);
        if !is_photo {
            fields["link_preview_options"] = json!({"is_disabled": true});
        }
        match self.call(method, fields).await {
            Err(fault) if !fault.cause.contains("not modified") => Err(fault),
            _ => Ok(()),
        }
    }

    /// Whether a receipt's message is a photo, and the fields that name it.
    fn find(&self, receipt: &str) -> Result<(bool, Value), ChannelFault> {
        let parts = receipt.split_once(':').and_then(|(kind, id)| Some((kind, id.parse().ok()?)));
        let (kind, id): (_, i64) =
            parts.ok_or_else(|| ChannelFault::lasting("the message has no id"))?;
        Ok((kind == "photo", json!({"chat_id": self.chat, "message_id": id})))
    }

    fn press(&self, query: &Value) -> Option<Press> {
        let (user, chat) = (&query["from"], &query["message"]["chat"]);
        let is = |party: &Value, name: &str| {
            let username = party["username"].as_str();
            name.parse::<i64>().is_ok_and(|id| party["id"] == id)
                || username.is_some_and(|username| username.eq_ignore_ascii_case(name))
        };
        let is_named = self.users.is_empty() || self.users.iter().any(|name| is(user, name));
        let name = user["username"].as_str().map_or_else(|| user["id"].to_string(), Into::into);
        Some(Press {
            channel: NAME,
            button: ChatButton::parse(query["data"].as_str()?)?,
            who: format!("{NAME}:{name}"),
            is_allowed: is_named && is(chat, self.chat.trim_start_matches('@')),
            reply_to: query["id"].as_str()?.into(),
        })
    }
}

impl Channel for Telegram {
    fn about(&self) -> ChannelInfo {
        // One message a second to a person, and twenty a minute to a group.
        let is_group = self.chat.starts_with(['-', '@']);
        ChannelInfo::service(NAME, Pace::every(if is_group { 3 } else { 1 }, 3))
    }

    fn announce<'a>(&'a self, notice: &'a Notice) -> Attempt<'a, String> {
        self.send(notice).boxed()
    }

    fn conclude<'a>(&'a self, entry: &'a Entry, receipt: &'a str) -> Attempt<'a> {
        self.edit(entry, receipt).boxed()
    }

    fn retract<'a>(&'a self, receipt: &'a str) -> Attempt<'a> {
        async { self.call("deleteMessage", self.find(receipt)?.1).await.map(drop) }.boxed()
    }

    /// It does not poll, which would cut off a handback that is running.
    fn check(&self) -> Attempt<'_> {
        async {
            match self.call("getWebhookInfo", json!({})).await?["url"].as_str() {
                None | Some("") => Ok(()),
                Some(_) => {
                    Err(ChannelFault::lasting(format!("answers cannot arrive; {HAS_WEBHOOK}")))
                }
            }
        }
        .boxed()
    }

    fn bot(&self) -> Option<&dyn Bot> {
        Some(self)
    }
}

impl Bot for Telegram {
    fn listen<'a>(&'a self, presses: &'a mpsc::Sender<Press>) -> Attempt<'a> {
        async {
            let fields = json!({
                "offset": self.offset.load(Ordering::Relaxed),
                "timeout": POLL_SECONDS,
                "limit": 20,
                // The last list that anyone gave stays in force, so it must be named.
                "allowed_updates": ["callback_query"],
            });
            let patience = self.api.timeout + std::time::Duration::from_secs(POLL_SECONDS);
            let updates =
                result(self.request("getUpdates")?.json(&fields).timeout(patience)).await?;
            // All before it is confirmed now, and after an idle week the numbers start anew.
            self.offset.store(0, Ordering::Relaxed);
            for update in updates.as_array().into_iter().flatten() {
                if let Some(press) = self.press(&update["callback_query"]) {
                    presses.send(press).await.ok();
                }
                let id = update["update_id"].as_i64().unwrap_or_default();
                self.offset.store(id.saturating_add(1), Ordering::Relaxed);
            }
            Ok(())
        }
        .boxed()
    }

    fn reply<'a>(&'a self, press: &'a Press, text: &'a str, counted: bool) -> Attempt<'a> {
        let fields =
            json!({"callback_query_id": press.reply_to, "text": text, "show_alert": !counted});
        async { self.call("answerCallbackQuery", fields).await.map(drop) }.boxed()
    }
}

async fn result(request: RequestBuilder) -> Result<Value, ChannelFault> {
    let reply = ServiceReply::to(request).await?.or_fault(Some("/description"));
    let body = reply.map_err(|fault| fault.advise(ADVICE))?;
    body.get("result").cloned().ok_or_else(|| ChannelFault::passing("the reply is not Telegram's"))
}

/// A button whose host has no dot, such as `localhost`, makes Telegram refuse the whole message.
fn fits_a_button(link: &str) -> bool {
    let url = url::Url::parse(link).ok().filter(|url| !public_url::is_local(url));
    url.is_some_and(|url| url.host_str().is_some_and(|host| host.contains('.')))
}

/// There is no markup to escape, and Telegram looks for no link or mention inside `code`.
fn compose(words: &MessageText) -> (String, Value) {
    let mut text = words.headline.to_owned();
    let mut entities = vec![json!({"type": "bold", "offset": 0, "length": units(&text)})];
    for (label, fact) in &words.facts {
        text += &format!("\n{label}: ");
        entities.push(json!({"type": "code", "offset": units(&text), "length": units(fact)}));
        text += fact;
    }
    (format!("{text}\n{}", words.footer), entities.into())
}
