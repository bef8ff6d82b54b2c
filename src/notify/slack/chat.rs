//! A Slack channel, and the messages that an app keeps there.

use std::{sync::Arc, time::Duration};

use backon::{ConstantBuilder, Retryable};
use futures_util::FutureExt;
use serde_json::{Value, json};

use super::{NAME, PACE, ROOM, SlackBot, SlackMessage, dialog, plain};
use crate::{
    feed::Entry,
    handoff::Outcome,
    notify::{
        channel::{Attempt, Channel, ChannelFault, ChannelInfo, ChatButton, Notice},
        chat::Chat,
        message::{MessageText, inert},
    },
};

/// Slack refuses a message with a new file until it has processed that, which takes seconds.
const PROCESSING: ConstantBuilder =
    ConstantBuilder::new().with_delay(Duration::from_millis(700)).with_max_times(10);

pub struct SlackChat {
    bot: Arc<SlackBot>,
    chat: Chat,
}

impl SlackChat {
    pub fn new(bot: Arc<SlackBot>, id: String, users: Vec<String>) -> Self {
        Self { chat: Chat { bot: bot.clone(), id, users }, bot }
    }

    fn asking(&self, notice: &Notice, file: &str) -> SlackMessage {
        let words = MessageText::asking(notice, "", ROOM, inert);
        let mut message = SlackMessage::of(words, notice.link(&self.chat.users));
        message.blocks.extend(image(file));
        let answers = ChatButton::offered(notice, &message.words);
        let buttons: Vec<_> =
            answers.iter().map(button).chain(dialog::button(&notice.entry)).collect();
        message
            .blocks
            .extend((!buttons.is_empty()).then(|| json!({"type": "actions", "elements": buttons})));
        message
    }

    async fn update(&self, ts: &str, message: SlackMessage) -> Result<(), ChannelFault> {
        let (text, blocks) = (message.words.headline, message.blocks);
        let fields = json!({"channel": self.chat.id, "ts": ts, "text": text, "blocks": blocks});
        self.bot.call("chat.update", fields).await.map(drop)
    }

    async fn post(&self, notice: &Notice) -> Result<String, ChannelFault> {
        let file = match &notice.jpeg {
            Some(jpeg) => notice.upload.get_or_try_init(|| self.bot.upload(jpeg)).await?,
            None => "",
        };
        let message = self.asking(notice, file);
        let mut fields = message.fields();
        fields["channel"] = json!(self.chat.id);
        let posted = (|| self.bot.call("chat.postMessage", fields.clone()))
            .retry(PROCESSING)
            .when(|fault| !file.is_empty() && fault.cause.contains("invalid_blocks"))
            .await?;
        Ok(format!("{} {file}", posted["ts"].as_str().unwrap_or_default()))
    }
}

impl Channel for SlackChat {
    fn about(&self) -> ChannelInfo {
        ChannelInfo::service(NAME, PACE)
    }

    fn announce<'a>(&'a self, notice: &'a Notice) -> Attempt<'a, String> {
        self.post(notice).boxed()
    }

    fn conclude<'a>(&'a self, entry: &'a Entry, receipt: &'a str) -> Attempt<'a> {
        let ((ts, file), mut message) = (pair(receipt), SlackMessage::new(entry, None));
        message.blocks.extend(image(file));
        self.update(ts, message).boxed()
    }

    fn amend<'a>(&'a self, notice: &'a Notice, receipt: &'a str) -> Attempt<'a> {
        let (ts, file) = pair(receipt);
        self.update(ts, self.asking(notice, file)).boxed()
    }

    fn retract<'a>(&'a self, receipt: &'a str) -> Attempt<'a> {
        let fields = json!({"channel": self.chat.id, "ts": pair(receipt).0});
        async { self.bot.call("chat.delete", fields).await.map(drop) }.boxed()
    }

    /// It does not connect, which would take presses away from a handback that is running.
    fn check(&self) -> Attempt<'_> {
        async { self.bot.socket_url().await.and(self.bot.begin_upload(1024).await).map(drop) }
            .boxed()
    }

    fn chat(&self) -> Option<&Chat> {
        Some(&self.chat)
    }
}

fn pair(text: &str) -> (&str, &str) {
    text.split_once(' ').unwrap_or((text, ""))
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
