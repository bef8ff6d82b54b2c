//! A Discord webhook. Its message is edited at the end. Such a webhook cannot carry buttons.

use std::time::Duration;

use futures_util::FutureExt;
use http::Method;
use reqwest::RequestBuilder;
use serde_json::{Value, json};
use url::Url;

use super::{
    channel::{Attempt, Channel, ChannelFault, ChannelInfo, Notice, Pace},
    http::{Service, ServiceReply},
    message::MessageText,
};
use crate::feed::Entry;

/// An embed's description holds 4,096 characters.
const ROOM: usize = 4000;
const ADVICE: &[(&str, &str)] = &[
    ("thread", "for a forum channel, add ?thread_id= to --discord-webhook-url"),
    ("Webhook", "copy --discord-webhook-url again from the channel's settings"),
];

pub struct Discord(Service);

impl Discord {
    /// The address that Discord hands out names no version of its API. That means an old one, which
    /// has given the wait after a 429 in milliseconds, where the present ones give seconds.
    pub fn new(mut url: Url, timeout: Duration) -> Self {
        let site = url.domain().and_then(|name| name.strip_suffix(".com")?.rsplit('.').next());
        if let (Some("discord" | "discordapp"), Some(webhook)) =
            (site, url.path().strip_prefix("/api/webhooks/"))
        {
            url.set_path(&format!("/api/v10/webhooks/{webhook}"));
        }
        Self(Service::new(url, timeout))
    }
}

impl Channel for Discord {
    fn about(&self) -> ChannelInfo {
        ChannelInfo::service("discord", Pace::every(2, 5))
    }

    fn announce<'a>(&'a self, notice: &'a Notice) -> Attempt<'a, String> {
        async {
            // Without `wait` the reply is a success even if the message is lost.
            let request = self.0.at(Method::POST, &[])?.query(&[("wait", "true")]);
            let sent = call(request.json(&message(&notice.entry))).await?;
            let id = sent["id"].as_str().map(Into::into);
            id.ok_or_else(|| {
                ChannelFault::lasting("the reply is not Discord's; check --discord-webhook-url")
            })
        }
        .boxed()
    }

    fn conclude<'a>(&'a self, entry: &'a Entry, receipt: &'a str) -> Attempt<'a> {
        async move {
            let request = self.0.at(Method::PATCH, &["messages", receipt])?;
            call(request.json(&message(entry))).await.map(drop)
        }
        .boxed()
    }

    fn retract<'a>(&'a self, receipt: &'a str) -> Attempt<'a> {
        async move { call(self.0.at(Method::DELETE, &["messages", receipt])?).await.map(drop) }
            .boxed()
    }
}

async fn call(request: RequestBuilder) -> Result<Value, ChannelFault> {
    ServiceReply::to(request)
        .await?
        .or_fault(Some("/message"))
        .map_err(|fault| fault.advise(ADVICE))
}

/// Nothing is formatted or linked in inline code, and only a backtick could end that.
fn message(entry: &Entry) -> Value {
    let words = MessageText::new(entry, ROOM, |text| text.replace('`', "\u{2cb}"));
    let facts = words.facts.iter().map(|(label, text)| format!("{label}: ` {text} `\n"));
    let description: String = facts.chain([words.footer.clone()]).collect();
    // The angle brackets keep Discord from fetching a preview.
    let link = entry.record.url.as_ref().map(|url| format!("\n<{url}>")).unwrap_or_default();
    json!({
        "content": format!("**{}**{link}", words.headline),
        "embeds": [{"description": description}],
        "allowed_mentions": {"parse": []},
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_discords_own_address_without_a_version_is_given_one() {
        for (host, given, used) in [
            ("discord.com", "api", "api/v10"),
            ("canary.discordapp.com", "api", "api/v10"),
            ("discord.com", "api/v9", "api/v9"),
            ("notdiscord.com", "api", "api"),
        ] {
            let address = |api| format!("https://{host}/{api}/webhooks/1/token?thread_id=5");
            let discord = Discord::new(address(given).parse().unwrap(), Duration::MAX);
            assert_eq!(discord.0.url.as_str(), address(used));
        }
    }
}
