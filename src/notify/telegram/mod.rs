//! A Telegram chat, and the messages that a bot keeps there.

mod bot;

use std::sync::Arc;

use futures_util::FutureExt;
use reqwest::{RequestBuilder, multipart};
use serde_json::{Value, json};

pub use self::bot::TelegramBot;
use super::{
    channel::{Attempt, Channel, ChannelFault, ChannelInfo, ChatButton, Notice, Pace},
    chat::Chat,
    http::ServiceReply,
    message::{MessageText, units},
};
use crate::{feed::Entry, public_url};

const NAME: &str = "telegram";
const CAPTION_ROOM: usize = 1024;
const TEXT_ROOM: usize = 4096;
const FOR_CODE: &str = "Reply to this message with the code.";
const CHECK_TOKEN: &str = "check --telegram-token";
const HAS_WEBHOOK: &str = "remove the bot's webhook with deleteWebhook, or use another bot";
const ADVICE: &[(&str, &str)] = &[
    ("HTTP 401", CHECK_TOKEN),
    ("HTTP 404", CHECK_TOKEN),
    ("chat not found", "check --telegram-chat, and send the bot /start or add it to the group"),
    ("can't be deleted", "make the bot an admin of the group who may delete messages"),
    ("supergroup", "the group has a new id now; change --telegram-chat"),
    ("HTTP 403", "send the bot /start, or add it to the group"),
    ("webhook", HAS_WEBHOOK),
    ("HTTP 409", "only one program can poll a bot; give each its own, or set it once on a hub"),
];

pub struct TelegramChat {
    bot: Arc<TelegramBot>,
    chat: Chat,
}

impl TelegramChat {
    pub fn new(bot: Arc<TelegramBot>, id: String, users: Vec<String>) -> Self {
        Self { chat: Chat { bot: bot.clone(), id, users }, bot }
    }

    /// The text, its entities and its buttons. It never forces a reply, as Telegram lets no such
    /// message be edited.
    fn asking(&self, notice: &Notice) -> (String, Value, Value) {
        let (link_button, link_text) = match notice.link(&self.chat.users) {
            Some(url) if !fits_a_button(url) => (None, format!("\n{url}")),
            link => (link.map(|url| json!({"text": "Open", "url": url})), String::new()),
        };
        let room = if notice.jpeg.is_some() { CAPTION_ROOM } else { TEXT_ROOM };
        let room = room.saturating_sub(units(&link_text));
        let words = MessageText::asking(notice, FOR_CODE, room, str::to_owned);
        let (text, entities) = compose(&words);
        let text = text + &link_text;
        let answer =
            |button: ChatButton| json!({"text": button.label(), "callback_data": button.data()});
        let answers = ChatButton::offered(notice, &words).into_iter().map(answer).collect();
        let mut rows: Vec<Vec<Value>> = vec![answers, link_button.into_iter().collect()];
        rows.retain(|row| !row.is_empty());
        (text, entities, json!({"inline_keyboard": rows}))
    }

    async fn send(&self, notice: &Notice) -> Result<String, ChannelFault> {
        let (text, entities, keyboard) = self.asking(notice);
        let (kind, sent) = match &notice.jpeg {
            None => {
                let fields = json!({
                    "chat_id": self.chat.id,
                    "text": text,
                    "entities": entities,
                    "reply_markup": keyboard,
                    "link_preview_options": {"is_disabled": true},
                });
                ("text", self.bot.call("sendMessage", fields).await?)
            }
            Some(jpeg) => {
                let form = multipart::Form::new()
                    .text("chat_id", self.chat.id.clone())
                    .text("caption", text)
                    .text("caption_entities", entities.to_string())
                    .text("reply_markup", keyboard.to_string())
                    .part("photo", multipart::Part::bytes(jpeg.to_vec()).file_name("page.jpg"));
                ("photo", result(self.bot.request("sendPhoto")?.multipart(form)).await?)
            }
        };
        Ok(format!("{kind}:{}", sent["message_id"]))
    }

    /// An edit without a `keyboard` removes the buttons.
    async fn edit(
        &self,
        receipt: &str,
        (words, marks): (String, Value),
        keyboard: Option<Value>,
    ) -> Result<(), ChannelFault> {
        let (is_photo, mut fields) = self.find(receipt)?;
        let (method, text, entities) = if is_photo {
            ("editMessageCaption", "caption", "caption_entities")
        } else {
            ("editMessageText", "text", "entities")
        };
        if let Some(keyboard) = keyboard {
            fields["reply_markup"] = keyboard;
        }
        (fields[text], fields[entities]) = (words.into(), marks);
        if !is_photo {
            fields["link_preview_options"] = json!({"is_disabled": true});
        }
        match self.bot.call(method, fields).await {
            Err(fault) if !fault.cause.contains("not modified") => Err(fault),
            _ => Ok(()),
        }
    }

    /// Whether a receipt's message is a photo, and the fields that name it.
    fn find(&self, receipt: &str) -> Result<(bool, Value), ChannelFault> {
        let parts = receipt.split_once(':').and_then(|(kind, id)| Some((kind, id.parse().ok()?)));
        let (kind, id): (_, i64) =
            parts.ok_or_else(|| ChannelFault::lasting("the message has no id"))?;
        Ok((kind == "photo", json!({"chat_id": self.chat.id, "message_id": id})))
    }
}

impl Channel for TelegramChat {
    fn about(&self) -> ChannelInfo {
        // One message a second to a person, and twenty a minute to a group.
        let is_group = self.chat.id.starts_with(['-', '@']);
        ChannelInfo::service(NAME, Pace::every(if is_group { 3 } else { 1 }, 3))
    }

    fn announce<'a>(&'a self, notice: &'a Notice) -> Attempt<'a, String> {
        self.send(notice).boxed()
    }

    fn amend<'a>(&'a self, notice: &'a Notice, receipt: &'a str) -> Attempt<'a> {
        let (text, entities, keyboard) = self.asking(notice);
        self.edit(receipt, (text, entities), Some(keyboard)).boxed()
    }

    fn conclude<'a>(&'a self, entry: &'a Entry, receipt: &'a str) -> Attempt<'a> {
        let room = if receipt.starts_with("photo") { CAPTION_ROOM } else { TEXT_ROOM };
        self.edit(receipt, compose(&MessageText::new(entry, room, str::to_owned)), None).boxed()
    }

    fn retract<'a>(&'a self, receipt: &'a str) -> Attempt<'a> {
        async { self.bot.call("deleteMessage", self.find(receipt)?.1).await.map(drop) }.boxed()
    }

    /// It does not poll, which would cut off a handback that is running.
    fn check(&self) -> Attempt<'_> {
        async {
            match self.bot.call("getWebhookInfo", json!({})).await?["url"].as_str() {
                None | Some("") => Ok(()),
                Some(_) => {
                    Err(ChannelFault::lasting(format!("answers cannot arrive; {HAS_WEBHOOK}")))
                }
            }
        }
        .boxed()
    }

    fn chat(&self) -> Option<&Chat> {
        Some(&self.chat)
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
