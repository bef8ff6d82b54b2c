//! A Slack app. Presses and dialogs come over Socket Mode, so it needs no public address.

use bytes::Bytes;
use futures_util::FutureExt;
use http::Method;
use serde_json::{Value, json};
use tokio::sync::mpsc;
use url::Url;

use super::{NAME, dialog, escape, plain, socket};
use crate::{
    feed::Entry,
    net::token::Token,
    notify::{
        channel::{Attempt, ChannelFault, ChatButton},
        chat::{Act, Bot, Heard, Party},
        http::{Service, ServiceReply, quote},
        message::inert,
    },
};

/// Slack has both spellings: the second is for too many messages.
const PASSING: [&str; 6] = [
    "ratelimited",
    "rate_limited",
    "internal_error",
    "fatal_error",
    "service_unavailable",
    "request_timeout",
];
const ADVICE: &[(&str, &str)] = &[
    ("apps.connections.open", "--slack-app-token needs connections:write, and Socket Mode on"),
    ("not_in_channel", "invite the app to the channel"),
    ("channel_not_found", "check --slack-channel, and invite the app to it"),
    ("missing_scope", "the app needs the scopes chat:write and files:write"),
    ("auth", "check --slack-bot-token"),
    ("token", "check --slack-bot-token"),
];

pub struct SlackBot {
    pub api: Service,
    pub bot_token: Token,
    pub app_token: Token,
}

impl SlackBot {
    pub(super) async fn call(&self, method: &str, fields: Value) -> Result<Value, ChannelFault> {
        let token = if method.starts_with("apps.") { &self.app_token } else { &self.bot_token };
        // Every method takes a form, and not every one takes JSON.
        let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), Into::into);
        let fields = fields.as_object().into_iter().flatten();
        let form: Vec<(_, String)> = fields.map(|(name, value)| (name, text(value))).collect();
        let request = self.api.at(Method::POST, &[method])?.bearer_auth(token.expose()).form(&form);
        let body = ServiceReply::to(request).await?.or_fault(Some("/error"))?;
        let Some(error) = body["error"].as_str() else {
            let is_ok = body["ok"] == true;
            return is_ok
                .then_some(body)
                .ok_or_else(|| ChannelFault::passing("the reply is not Slack's"));
        };
        let cause = format!("{method}: {}", quote(error));
        Err(if PASSING.contains(&error) {
            ChannelFault::passing(cause)
        } else {
            ChannelFault::lasting(cause).advise(ADVICE)
        })
    }

    pub(super) async fn begin_upload(&self, length: usize) -> Result<Value, ChannelFault> {
        let file = json!({"filename": "page.jpg", "length": length});
        self.call("files.getUploadURLExternal", file).await
    }

    /// Returns the file's id. It stays private to the app until a message shows it.
    pub(super) async fn upload(&self, jpeg: &Bytes) -> Result<String, ChannelFault> {
        let place = self.begin_upload(jpeg.len()).await?;
        let request = self.api.request(Method::POST, url_in(&place["upload_url"])?)?;
        ServiceReply::to(request.body(jpeg.clone())).await?.or_fault(None)?;
        let id = place["file_id"].as_str().unwrap_or_default();
        self.call("files.completeUploadExternal", json!({"files": [{"id": id}]})).await?;
        Ok(id.into())
    }

    pub(super) async fn socket_url(&self) -> Result<Url, ChannelFault> {
        url_in(&self.call("apps.connections.open", json!({})).await?["url"])
    }
}

impl Bot for SlackBot {
    fn listen<'a>(&'a self, heard: &'a mpsc::Sender<Heard>) -> Attempt<'a> {
        async {
            let mut socket = socket::Socket::open(&self.api, self.socket_url().await?).await?;
            while let Some(payload) = socket.next().await? {
                if let Some(one) = read(&payload) {
                    heard.send(one).await.ok();
                }
            }
            Ok(())
        }
        .boxed()
    }

    fn reply<'a>(&'a self, heard: &'a Heard, text: &'a str, counted: bool) -> Attempt<'a> {
        let (channel, user, text) = (&heard.chat.id, &heard.user.id, inert(text));
        // It names whoever answered first, and this method cannot turn the markup of `text` off.
        let blocks = json!([{"type": "section", "text": plain(&text)}]);
        let fields =
            json!({"channel": channel, "user": user, "text": escape(&text), "blocks": blocks});
        async move {
            // An answer that counted shows in the message itself.
            if counted { Ok(()) } else { self.call("chat.postEphemeral", fields).await.map(drop) }
        }
        .boxed()
    }

    fn ask_for_code<'a>(&'a self, heard: &'a Heard, entry: &'a Entry) -> Attempt<'a> {
        // The trigger is good for three seconds and one use, so there is no second attempt.
        let view = dialog::view(entry, &heard.chat.id);
        let fields = json!({"trigger_id": heard.reply_to, "view": view});
        async { self.call("views.open", fields).await.map(drop) }.boxed()
    }
}

fn read(payload: &Value) -> Option<Heard> {
    let (channel, act) = if payload["type"] == "view_submission" {
        dialog::read(&payload["view"])?
    } else {
        let value = payload["actions"][0]["value"].as_str()?;
        let act = dialog::opened_by(value).or(ChatButton::parse(value).map(Act::Press))?;
        (payload["channel"]["id"].as_str()?.into(), act)
    };
    let user = payload["user"]["id"].as_str()?;
    Some(Heard {
        chat: Party { id: channel, name: None },
        user: Party { id: user.into(), name: None },
        who: format!("{NAME}:{}", payload["user"]["username"].as_str().unwrap_or(user)),
        act,
        reply_to: payload["trigger_id"].as_str().unwrap_or_default().into(),
    })
}

fn url_in(field: &Value) -> Result<Url, ChannelFault> {
    let url = field.as_str().and_then(|url| Url::parse(url).ok());
    url.ok_or_else(|| ChannelFault::passing("Slack's reply names no address"))
}
