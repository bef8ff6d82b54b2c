//! The `Handoff.*` commands, and Browserless's and Cloudflare's. The browser never sees them.

use std::sync::{Arc, OnceLock};

use futures_util::{FutureExt, future::BoxFuture};
use serde_json::Value;

use super::{browserless, cloudflare};
use crate::{
    api::Api,
    cdp::envelope::{self, Command},
    handoff::{Code, HandoffId, Refusal, options::Fields, stop},
    lifecycle::Handoff,
    registry::Proof,
    relay::agent_hooks::{AgentReply, CommandContext, PendingReply, SentinelHandler},
    telemetry::METRICS,
};

/// The result, and an event that follows it.
pub(super) type CommandResult = Result<(Value, Option<BoxFuture<'static, AgentReply>>), Refusal>;

pub struct HandoffCommands {
    pub api: Api,
    /// The handoff that the connection's headers raised or rejoined.
    pub by_header: Arc<OnceLock<HandoffId>>,
    pub pass_browserless: bool,
    pub pass_cloudflare: bool,
}

impl SentinelHandler for HandoffCommands {
    fn handle(&mut self, command: &Command, sender: &CommandContext) -> Option<PendingReply> {
        let is_ours = match &*command.method {
            browserless::OPEN | browserless::CLOSE => !self.pass_browserless,
            method if cloudflare::COMMANDS.contains(&method) => !self.pass_cloudflare,
            method => method.starts_with("Handoff."),
        };
        let name = is_ours.then(|| command.method.to_string())?;
        let (id, session) = (command.id, command.session().to_owned());
        let mut api = self.api.clone();
        api.from.page = sender.page_of(&session);
        api.latest = sender.latest.or(self.by_header.get()).cloned();
        let most = api.registry.limits.max_body_size;
        let fields = match command.params() {
            params if params.len() > most => Err(Code::TooLarge
                .because(format!("the parameters are over {most} bytes (--max-body-size)"))),
            params => Fields::from_json(params),
        };
        let raises = name == "Handoff.raise";
        let reply = async move {
            match async { perform(&api, &name, fields?, &session).await }.await {
                Ok((result, then)) => {
                    AgentReply { text: envelope::result(id, &session, result), then }
                }
                Err(refusal) => {
                    METRICS.refused(refusal.code);
                    AgentReply { text: refusal.over_cdp(id, &session), then: None }
                }
            }
        };
        Some(PendingReply { reply: reply.boxed(), raises })
    }
}

async fn perform(api: &Api, name: &str, fields: Fields, session: &str) -> CommandResult {
    // It may still learn how its handoffs ended.
    let is_stopped = api.from.connection.as_ref().is_some_and(|it| api.registry.is_stopped(&it.id));
    if is_stopped && name != "Handoff.wait" {
        return Err(stop::refusal());
    }
    let result = match name {
        "Handoff.raise" => {
            let handoff = api.raise(fields).await?;
            let record = api.show(&handoff, Proof::KnowsId);
            let ended = ended(api.clone(), handoff, session.into());
            return Ok((record, Some(ended.map(|text| AgentReply { text, then: None }).boxed())));
        }
        "Handoff.wait" => api.wait(fields).await?,
        "Handoff.cancel" => api.cancel(fields).await?,
        "Handoff.scanQr" => api.scan_qr(fields).await?,
        "Handoff.list" => api.list(fields)?,
        "Handoff.blocks" => api.blocks(fields).await?,
        "Handoff.detect" => api.detect(fields).await?,
        browserless::OPEN => return Ok(browserless::open(api, fields, session).await),
        browserless::CLOSE => browserless::close(api, fields).await,
        _ if cloudflare::COMMANDS.contains(&name) => {
            return cloudflare::perform(api, name, fields, session).await;
        }
        _ => {
            let known = "raise, wait, cancel, list, blocks, detect and scanQr";
            return Err(Code::NotFound.because(format!("the Handoff commands are {known}")));
        }
    };
    Ok((result, None))
}

/// The `Handoff.ended` event, once the ending is complete.
pub async fn ended(api: Api, handoff: Arc<Handoff>, session: String) -> String {
    handoff.finished().await;
    envelope::event(&session, "Handoff.ended", api.show(&handoff, Proof::KnowsId))
}
