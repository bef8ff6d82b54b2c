//! A Slack app. Its presses come over Socket Mode, so it needs no public address.

use std::time::Duration;

use backon::{ConstantBuilder, Retryable};
use bytes::Bytes;
use futures_util::FutureExt;
use http::Method;
use serde_json::{Value, json};
use tokio::sync::mpsc;
use url::Url;

use super::{PACE, ROOM, SlackMessage, escape, plain, socket};
use crate::{
    feed::Entry,
    handoff::Outcome,
    net::token::Token,
    notify::{
        channel::{Attempt, Bot, Channel, ChannelFault, ChannelInfo, ChatButton, Notice, Press},
        http::{Service, ServiceReply, quote},
        message::{MessageText, inert},
    },
};

const NAME: &str = "slack";
/// Slack refuses a message with a new file until it has processed that, which takes seconds.
const PROCESSING: ConstantBuilder =
    ConstantBuilder::new().with_delay(Duration::from_millis(700)).with_max_times(10);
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
    pub channel: String,
    /// Member ids. If there are none, everyone in the channel may answer.
    pub users: Vec<String>,
}

impl SlackBot {
    async fn call(&self, method: &str, fields: Value) -> Result<Value, ChannelFault> {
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

    async fn begin_upload(&self, length: usize) -> Result<Value, ChannelFault> {
        let file = json!({"filename": "page.jpg", "length": length});
        self.call("files.getUploadURLExternal", file).await
    }

    /// Returns the file's id. It stays private to the app until a message shows it.
    async fn upload(&self, jpeg: &Bytes) -> Result<String, ChannelFault> {
        let place = self.begin_upload(jpeg.len()).await?;
        let request = self.api.request(Method::POST, url_in(&place["upload_url"])?)?;
        ServiceReply::to(request.body(jpeg.clone())).await?.or_fault(None)?;
        let id = place["file_id"].as_str().unwrap_or_default();
        self.call("files.completeUploadExternal", json!({"files": [{"id": id}]})).await?;
        Ok(id.into())
    }

    async fn post(&self, notice: &Notice) -> Result<String, ChannelFault> {
        let words = MessageText::asking(notice, ROOM, inert);
        let mut message = SlackMessage::of(words, notice.link(&self.users));
        let file = match &notice.jpeg {
            Some(jpeg) => notice.upload.get_or_try_init(|| self.upload(jpeg)).await?,
            None => "",
        };
        message.blocks.extend(image(file));
        let buttons: Vec<_> =
            ChatButton::offered(notice, &message.words).iter().map(button).collect();
        message
            .blocks
            .extend((!buttons.is_empty()).then(|| json!({"type": "actions", "elements": buttons})));
        let mut fields = message.fields();
        fields["channel"] = json!(self.channel);
        let posted = (|| self.call("chat.postMessage", fields.clone()))
            .retry(PROCESSING)
            .when(|fault| !file.is_empty() && fault.cause.contains("invalid_blocks"))
            .await?;
        Ok(format!("{} {file}", posted["ts"].as_str().unwrap_or_default()))
    }

    async fn socket_url(&self) -> Result<Url, ChannelFault> {
        url_in(&self.call("apps.connections.open", json!({})).await?["url"])
    }

    fn press(&self, payload: &Value) -> Option<Press> {
        let (user, channel) = (payload["user"]["id"].as_str()?, payload["channel"]["id"].as_str()?);
        let is_named = self.users.is_empty() || self.users.iter().any(|named| named == user);
        Some(Press {
            channel: NAME,
            button: ChatButton::parse(payload["actions"][0]["value"].as_str()?)?,
            who: format!("{NAME}:{}", payload["user"]["username"].as_str().unwrap_or(user)),
            is_allowed: is_named && channel == self.channel,
            reply_to: format!("{channel} {user}"),
        })
    }
}

impl Channel for SlackBot {
    fn about(&self) -> ChannelInfo {
        ChannelInfo::service(NAME, PACE)
    }

    fn announce<'a>(&'a self, notice: &'a Notice) -> Attempt<'a, String> {
        self.post(notice).boxed()
    }

    fn conclude<'a>(&'a self, entry: &'a Entry, receipt: &'a str) -> Attempt<'a> {
        let ((ts, file), mut message) = (pair(receipt), SlackMessage::new(entry, None));
        message.blocks.extend(image(file));
        let (text, blocks) = (message.words.headline, message.blocks);
        let fields = json!({"channel": self.channel, "ts": ts, "text": text, "blocks": blocks});
        async { self.call("chat.update", fields).await.map(drop) }.boxed()
    }

    fn retract<'a>(&'a self, receipt: &'a str) -> Attempt<'a> {
        let fields = json!({"channel": self.channel, "ts": pair(receipt).0});
        async { self.call("chat.delete", fields).await.map(drop) }.boxed()
    }

    /// It does not connect, which would take presses away from a handback that is running.
    fn check(&self) -> Attempt<'_> {
        async { self.socket_url().await.and(self.begin_upload(1024).await).map(drop) }.boxed()
    }

    fn bot(&self) -> Option<&dyn Bot> {
        Some(self)
    }
}

impl Bot for SlackBot {
    fn listen<'a>(&'a self, presses: &'a mpsc::Sender<Press>) -> Attempt<'a> {
        async {
            let mut socket = socket::Socket::open(&self.api, self.socket_url().await?).await?;
            while let Some(payload) = socket.next().await? {
                if let Some(press) = self.press(&payload) {
                    presses.send(press).await.ok();
                }
            }
            Ok(())
        }
        .boxed()
    }

    fn reply<'a>(&'a self, press: &'a Press, text: &'a str, counted: bool) -> Attempt<'a> {
        let ((channel, user), text) = (pair(&press.reply_to), inert(text));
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
}

fn pair(text: &str) -> (&str, &str) {
    text.split_once(' ').unwrap_or((text, ""))
}

fn url_in(field: &Value) -> Result<Url, ChannelFault> {
    let url = field.as_str().and_then(|url| Url::parse(url).ok());
    url.ok_or_else(|| ChannelFault::passing("Slack's reply names no address"))
}

fn image(file: &str) -> Option<Value> {
    let block =
        json!({"type": "image", "slack_file": {"id": file}, "alt_text": "The agent's page"});
    (!file.is_empty()).then_some(block)
}

/// Approving takes a second tap, as it takes a hold in the viewer.
fn button(button: &ChatButton) -> Value {
    let label = button.label();
    let mut block =
        json!({"type": "button", "text": plain(label), "action_id": label, "value": button.data()});
    if button.outcome == Outcome::Approved {
        block["style"] = "primary".into();
        let effect = if button.grants {
            "The agent will go ahead at once, and this rule will not ask again for 15 minutes."
        } else {
            "The agent will go ahead at once."
        };
        block["confirm"] = json!({
            "title": plain("Approve this action?"),
            "text": plain(effect),
            "confirm": plain("Approve"),
            "deny": plain("Back"),
        });
    }
    block
}
