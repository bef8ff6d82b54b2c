//! The channels' flags. Secrets are checked here and not by clap, whose errors repeat the value.

use std::{sync::Arc, time::Duration};

use anyhow::{Context, ensure};
use secrecy::{ExposeSecret, SecretString};

use super::{
    Outlet, Sender,
    channel::Channel,
    discord::Discord,
    http::{Service, address},
    ntfy::Ntfy,
    slack::{SlackBot, SlackChat, SlackWebhook},
    teams,
    telegram::{TelegramBot, TelegramChat},
    webhook::{self, Webhook},
};
use crate::{limits, net::token::Token};

#[derive(Debug, Clone, clap::Args)]
#[group(id = "channel-flags")]
#[command(next_help_heading = "Channels")]
pub struct Args {
    #[command(flatten)]
    for_all: Settings,

    /// A YAML file that gives teams channels of their own
    #[arg(long, env = "HANDBACK_CHANNELS", value_name = "FILE")]
    channels: Option<String>,

    /// Where Slack's API is
    #[arg(
        long,
        env = "HANDBACK_SLACK_API_URL",
        hide_env_values = true,
        default_value = "https://slack.com/api",
        value_name = "URL"
    )]
    slack_api_url: SecretString,

    /// Where Telegram's Bot API is
    #[arg(
        long,
        env = "HANDBACK_TELEGRAM_API_URL",
        hide_env_values = true,
        default_value = "https://api.telegram.org",
        value_name = "URL"
    )]
    telegram_api_url: SecretString,

    /// How long a channel has to answer one request
    #[arg(long, env = "HANDBACK_CHANNEL_TIMEOUT", default_value = "10s", value_parser = limits::duration, value_name = "DURATION")]
    channel_timeout: Duration,
}

/// One channel of each kind. A team in the `--channels` file has the same.
#[derive(Debug, Clone, clap::Args)]
#[group(id = "channel-settings")]
pub struct Settings {
    /// Post each handoff's start and end here, as JSON
    #[arg(long, env = "HANDBACK_WEBHOOK_URL", hide_env_values = true, value_name = "URL")]
    webhook_url: Option<SecretString>,

    /// Sign those posts as Standard Webhooks with this whsec_ secret
    #[arg(long, env = "HANDBACK_WEBHOOK_SECRET", hide_env_values = true, value_name = "SECRET")]
    webhook_secret: Option<SecretString>,

    /// Send links to this ntfy topic, like https://ntfy.sh/my-topic
    #[arg(long, env = "HANDBACK_NTFY_URL", hide_env_values = true, value_name = "URL")]
    ntfy_url: Option<SecretString>,

    /// The access token of a protected ntfy topic
    #[arg(long, env = "HANDBACK_NTFY_TOKEN", hide_env_values = true, value_name = "TOKEN")]
    ntfy_token: Option<SecretString>,

    /// Send links to this Discord webhook
    #[arg(long, env = "HANDBACK_DISCORD_WEBHOOK_URL", hide_env_values = true, value_name = "URL")]
    discord_webhook_url: Option<SecretString>,

    /// Send links to this Slack incoming webhook
    #[arg(long, env = "HANDBACK_SLACK_WEBHOOK_URL", hide_env_values = true, value_name = "URL")]
    slack_webhook_url: Option<SecretString>,

    /// Send links, and take approvals and codes, as the Slack app with this xoxb- token
    #[arg(long, env = "HANDBACK_SLACK_BOT_TOKEN", hide_env_values = true, value_name = "TOKEN")]
    slack_bot_token: Option<SecretString>,

    /// That app's xapp- token, for Socket Mode
    #[arg(long, env = "HANDBACK_SLACK_APP_TOKEN", hide_env_values = true, value_name = "TOKEN")]
    slack_app_token: Option<SecretString>,

    /// The id of the Slack channel that the app posts to and takes answers from
    #[arg(long, env = "HANDBACK_SLACK_CHANNEL", value_name = "ID")]
    slack_channel: Option<String>,

    /// The ids of the only Slack members who may answer, with commas between [default: anyone there]
    #[arg(long, env = "HANDBACK_SLACK_USERS", value_name = "IDS")]
    slack_users: Vec<String>,

    /// Send links, and take approvals and codes, as the Telegram bot with this token
    #[arg(long, env = "HANDBACK_TELEGRAM_TOKEN", hide_env_values = true, value_name = "TOKEN")]
    telegram_token: Option<SecretString>,

    /// The id of the Telegram chat that the bot writes to and takes answers from
    #[arg(long, env = "HANDBACK_TELEGRAM_CHAT", allow_negative_numbers = true, value_name = "ID")]
    telegram_chat: Option<String>,

    /// The ids or @names of the only Telegram users who may answer, with commas between [default: anyone there]
    #[arg(long, env = "HANDBACK_TELEGRAM_USERS", value_name = "USERS")]
    telegram_users: Vec<String>,
}

impl Args {
    pub(super) fn outlets(&self, sender: Sender) -> anyhow::Result<Vec<Arc<Outlet>>> {
        ensure!(!self.channel_timeout.is_zero(), "--channel-timeout must be more than 0s");
        let path = given(self.channels.as_deref());
        let in_file = || format!("--channels {}", path.unwrap_or_default());
        let teams =
            path.map(|path| teams::read(path.as_ref())).transpose().with_context(in_file)?;
        let mut maker = Maker { args: self, slack_bots: vec![], telegram_bots: vec![] };
        let mut outlets = Vec::new();
        // The teams come first, as the flags may give a bot only for them to use.
        for team in teams.iter().flatten() {
            let made = maker.channels(&team.settings).and_then(|channels| {
                ensure!(!channels.is_empty(), "it has no channel");
                Ok(channels)
            });
            let made = made.with_context(|| team.name.clone()).with_context(in_file)?;
            outlets.extend(made.into_iter().map(|one| Outlet::new(one, sender, Some(team))));
        }
        let for_all = maker.channels(&self.for_all)?;
        outlets.extend(for_all.into_iter().map(|one| Outlet::new(one, sender, None)));
        Ok(outlets)
    }
}

/// Makes channels, and one bot for each token however many chats it serves.
struct Maker<'a> {
    args: &'a Args,
    slack_bots: Vec<Arc<SlackBot>>,
    telegram_bots: Vec<Arc<TelegramBot>>,
}

impl Maker<'_> {
    fn channels(&mut self, own: &Settings) -> anyhow::Result<Vec<Box<dyn Channel>>> {
        let timeout = self.args.channel_timeout;
        let hook = |url, flag| secret(url).map(|url| address(url, flag)).transpose();
        let discord = |url| Discord::new(url, timeout);
        let slack = |url| SlackWebhook(Service::new(url, timeout));
        let channels = [
            boxed(self.webhook(own)?),
            boxed(self.ntfy(own)?),
            boxed(hook(&own.discord_webhook_url, "--discord-webhook-url")?.map(discord)),
            boxed(hook(&own.slack_webhook_url, "--slack-webhook-url")?.map(slack)),
            boxed(self.slack(own)?),
            boxed(self.telegram(own)?),
        ];
        Ok(channels.into_iter().flatten().collect())
    }

    fn service(&self, url: &str, flag: &str) -> anyhow::Result<Service> {
        Ok(Service::new(address(url, flag)?, self.args.channel_timeout))
    }

    fn webhook(&self, own: &Settings) -> anyhow::Result<Option<Webhook>> {
        let key = secret(&own.webhook_secret).map(webhook::key).transpose()?;
        let Some(url) = secret(&own.webhook_url) else {
            ensure!(key.is_none(), "--webhook-secret needs --webhook-url");
            return Ok(None);
        };
        Ok(Some(Webhook { service: self.service(url, "--webhook-url")?, key }))
    }

    fn ntfy(&self, own: &Settings) -> anyhow::Result<Option<Ntfy>> {
        let token = secret(&own.ntfy_token).map(|text| token(text, "--ntfy-token")).transpose()?;
        let Some(url) = secret(&own.ntfy_url) else {
            ensure!(token.is_none(), "--ntfy-token needs --ntfy-url");
            return Ok(None);
        };
        Ntfy::new(address(url, "--ntfy-url")?, token, self.args.channel_timeout).map(Some)
    }

    fn slack(&mut self, own: &Settings) -> anyhow::Result<Option<SlackChat>> {
        let (bot, app) = (secret(&own.slack_bot_token), secret(&own.slack_app_token));
        let (channel, users) = (given(own.slack_channel.as_deref()), list(&own.slack_users));
        let is_used = |bot| self.slack_bots.iter().any(|made| made.bot_token.matches(bot));
        let is_for_teams = bot.is_some_and(is_used);
        if channel.is_none() && users.is_empty() && (bot.or(app).is_none() || is_for_teams) {
            return Ok(None);
        }
        let shared = &self.args.for_all;
        let (bot, app) = match (bot, app) {
            (None, None) => (secret(&shared.slack_bot_token), secret(&shared.slack_app_token)),
            own => own,
        };
        let ((bot, app), channel) = bot.zip(app).zip(channel).context(
            "the Slack bot needs all of --slack-bot-token, --slack-app-token and --slack-channel",
        )?;
        ensure!(bot.starts_with("xoxb-"), "--slack-bot-token must begin with xoxb-");
        ensure!(app.starts_with("xapp-"), "--slack-app-token must begin with xapp-");
        // A name can change hands, and a press carries only the id for certain.
        let id = |text: &str, first: &[char]| {
            let id = text.to_ascii_uppercase();
            let is_id = id.starts_with(first) && id.chars().all(|c| c.is_ascii_alphanumeric());
            (is_id && (id == text || id.contains(|c: char| c.is_ascii_digit()))).then_some(id)
        };
        let channel = id(channel, &['C', 'G', 'D']).context(
            "--slack-channel must be an id like C0123456789, from the channel's details, not a name",
        )?;
        let users = users.iter().map(|user| id(user, &['U', 'W'])).collect::<Option<_>>().context(
            "--slack-users must be member ids like U0123456789, from their profiles, not names",
        )?;
        let made = SlackBot {
            api: self.service(self.args.slack_api_url.expose_secret(), "--slack-api-url")?,
            bot_token: token(bot, "--slack-bot-token")?,
            app_token: token(app, "--slack-app-token")?,
        };
        let made = one_of(&mut self.slack_bots, made, |other| other.app_token.matches(app));
        ensure!(
            made.bot_token.matches(bot),
            "one --slack-app-token goes with one --slack-bot-token"
        );
        Ok(Some(SlackChat::new(made, channel, users)))
    }

    fn telegram(&mut self, own: &Settings) -> anyhow::Result<Option<TelegramChat>> {
        let (text, chat) = (secret(&own.telegram_token), given(own.telegram_chat.as_deref()));
        let users = list(&own.telegram_users);
        // As it stands in the API's addresses, it has `bot` before it.
        let bare = |text| str::trim_start_matches(text, "bot");
        let is_used = |text| self.telegram_bots.iter().any(|made| made.token.matches(bare(text)));
        if chat.is_none() && users.is_empty() && text.is_none_or(is_used) {
            return Ok(None);
        }
        let (text, chat) = (text.or(secret(&self.args.for_all.telegram_token)).map(bare))
            .zip(chat)
            .context("the Telegram bot needs both --telegram-token and --telegram-chat")?;
        let is_name = |name: &str, more: &str| {
            !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || more.contains(c))
        };
        ensure!(
            text.split_once(':')
                .is_some_and(|(id, key)| id.parse::<u64>().is_ok() && is_name(key, "_-")),
            "--telegram-token must be as BotFather gave it: a number, a colon and a key"
        );
        ensure!(
            chat.parse::<i64>().is_ok()
                || chat.strip_prefix('@').is_some_and(|name| is_name(name, "_")),
            "--telegram-chat must be a chat's number, or a public group's @name"
        );
        let users: Vec<_> =
            users.iter().map(|user| user.trim_start_matches('@').to_owned()).collect();
        ensure!(
            users.iter().all(|user| is_name(user, "_")),
            "--telegram-users must be users' numbers or @names"
        );
        let made = TelegramBot::new(
            self.service(self.args.telegram_api_url.expose_secret(), "--telegram-api-url")?,
            token(text, "--telegram-token")?,
        );
        let made = one_of(&mut self.telegram_bots, made, |other| other.token.matches(text));
        Ok(Some(TelegramChat::new(made, chat.into(), users)))
    }
}

/// The bot that is the same as `new`, if there is one already.
fn one_of<T>(made: &mut Vec<Arc<T>>, new: T, is_same: impl Fn(&T) -> bool) -> Arc<T> {
    let known = made.iter().find(|other| is_same(other)).cloned();
    known.unwrap_or_else(|| made.push_mut(Arc::new(new)).clone())
}

fn boxed(channel: Option<impl Channel + 'static>) -> Option<Box<dyn Channel>> {
    channel.map(|channel| Box::new(channel) as _)
}

/// An empty variable, as a Compose file or a template leaves it, is one that is not set.
fn given(text: Option<&str>) -> Option<&str> {
    text.map(str::trim).filter(|text| !text.is_empty())
}

fn secret(text: &Option<SecretString>) -> Option<&str> {
    given(text.as_ref().map(ExposeSecret::expose_secret))
}

fn token(text: &str, flag: &str) -> anyhow::Result<Token> {
    Token::parse(&text.into(), flag)
}

fn list(texts: &[String]) -> Vec<&str> {
    let items = texts.iter().flat_map(|text| text.split(|c: char| c == ',' || c.is_whitespace()));
    items.filter(|item| !item.is_empty()).collect()
}
