//! Cloudflare Browser Run's commands, for scripts written against it. Its live view is a link on a
//! tab, and its handoff is a takeover that pauses nothing: the script keeps driving.

use std::{ops::RangeInclusive, sync::Arc, time::Duration};

use futures_util::FutureExt;
use serde::Deserialize;
use serde_json::{Value, json};

use super::sentinel::CommandResult;
use crate::{
    api::Api,
    cdp::{TargetId, envelope},
    handoff::{
        By, Code, Ending, Options, Outcome, Refusal, Via,
        options::{Fields, TabChoice},
    },
    lifecycle::Handoff,
    registry::Raise,
    relay::agent_hooks::AgentReply,
};

pub const COMMANDS: [&str; 5] = [
    "Cloudflare.getLiveView",
    "Cloudflare.handoff",
    "Cloudflare.getHandoffState",
    "Cloudflare.handoffComplete",
    "Cloudflare.getSessionId",
];

const VIEW_LASTS: Duration = Duration::from_secs(300);
const VIEW_MAY_LAST: RangeInclusive<Duration> = Duration::from_secs(60)..=Duration::from_secs(3600);
const NO_INSTRUCTIONS: &str = "A script needs a person on this page";

/// Options that mean nothing here are ignored, as newer scripts may send more of them.
pub async fn perform(api: &Api, name: &str, mut fields: Fields, session: &str) -> CommandResult {
    if name == "Cloudflare.getSessionId" {
        let id = api.from.connection.as_ref().map(|connection| &connection.id);
        return Ok((json!({"sessionId": id}), None));
    }
    let tab = tab(api, &mut fields).await?;
    let result = match name {
        "Cloudflare.getLiveView" => live_view(api, tab, fields)?,
        "Cloudflare.handoff" => return handoff(api, tab, fields, session.into()).await,
        "Cloudflare.getHandoffState" => state(api, &tab),
        _ => complete(api, &tab, fields).await?,
    };
    Ok((result, None))
}

/// Unlike handback's own commands, these may name another tab than their session's.
async fn tab(api: &Api, fields: &mut Fields) -> Result<TargetId, Refusal> {
    let choice = TabChoice::take(fields)?;
    let mut from = api.from.clone();
    if choice.target_id.is_some() && choice.target_id != from.page {
        from.page = None;
    }
    match from.page {
        Some(page) => Ok(page),
        None => Ok(api.registry.open_tab(&from, &choice).await?.attachment.tab.clone()),
    }
}

fn live_view(api: &Api, tab: TargetId, mut fields: Fields) -> Result<Value, Refusal> {
    #[derive(Deserialize)]
    struct Guardrails {
        mode: Option<String>,
    }
    let lasts = fields.millis("expiresInMs")?.unwrap_or(VIEW_LASTS);
    if !VIEW_MAY_LAST.contains(&lasts) {
        return Err(Code::InvalidOption.because("expiresInMs must be from 60000 to 3600000"));
    }
    let guardrails = fields.take::<Guardrails>("guardrails", "an object")?;
    let may_drive = match guardrails.and_then(|guardrails| guardrails.mode) {
        None => true,
        Some(mode) if mode.trim().eq_ignore_ascii_case("readonly") => false,
        Some(_) => return Err(Code::InvalidOption.because("guardrails.mode must be readonly")),
    };
    let maker = api.from.connection.as_ref().map(|connection| connection.id.clone());
    let url = api.registry.link_to_tab(tab.clone(), maker, may_drive, lasts)?;
    // The viewer's own socket. A link never gives CDP.
    let socket = url.replacen("http", "ws", 1).split('#').next().map(|base| format!("{base}/ws"));
    let options = json!({"mode": "tab"});
    Ok(
        json!({"devtoolsFrontendUrl": url, "webSocketDebuggerUrl": socket, "id": tab, "options": options}),
    )
}

async fn handoff(api: &Api, tab: TargetId, mut fields: Fields, session: String) -> CommandResult {
    let limits = &api.registry.limits;
    let instructions = fields.text("instructions", limits)?;
    let mut options = Options::takeover(instructions.as_deref().unwrap_or(NO_INSTRUCTIONS), limits);
    options.timeout = fields.timeout("timeout", options.timeout, limits)?;
    let mut from = api.from.clone();
    from.page = Some(tab.clone());
    let handoff = api.registry.raise(Raise::new(options, Via::Cloudflare, from)).await?.handoff;
    let result = json!({"targetId": tab, "handoffId": handoff.id});
    let completed = async move {
        handoff.finished().await;
        let mut params = ending_of(&handoff);
        params["durationMs"] = handoff.record().duration_ms.into();
        let text = envelope::event(&session, "Cloudflare.handoffComplete", params);
        AgentReply { text, then: None }
    };
    Ok((result, Some(completed.boxed())))
}

fn active(api: &Api, tab: &TargetId) -> Option<Arc<Handoff>> {
    let is_it =
        |handoff: &Arc<Handoff>| handoff.via == Via::Cloudflare && handoff.scope.tab == *tab;
    api.registry.pending().into_iter().find(is_it)
}

fn state(api: &Api, tab: &TargetId) -> Value {
    let Some(handoff) = active(api, tab) else { return json!({"active": false, "targetId": tab}) };
    json!({
        "active": true,
        "targetId": tab,
        "handoffId": handoff.id,
        "instructions": handoff.options.reason,
        "timeout": handoff.options.timeout.as_millis(),
        "durationMs": handoff.record().duration_ms,
    })
}

async fn complete(api: &Api, tab: &TargetId, mut fields: Fields) -> Result<Value, Refusal> {
    let success = fields.take("success", "true or false")?.unwrap_or(true);
    let note = fields.text("reason", &api.registry.limits)?;
    let Some(handoff) = active(api, tab) else {
        return Ok(json!({"targetId": tab, "success": false, "reason": "No active handoff"}));
    };
    let outcome = if success { Outcome::Resolved } else { Outcome::Cancelled };
    handoff.end(Ending { note, ..Ending::new(outcome, By::Agent) }).await;
    Ok(ending_of(&handoff))
}

fn ending_of(handoff: &Handoff) -> Value {
    let record = handoff.record();
    let mut ending = json!({
        "targetId": record.target_id,
        "handoffId": record.handoff_id,
        "instructions": record.reason,
        "success": record.outcome.is_success(),
    });
    ending["reason"] = match (record.note, record.outcome, record.by) {
        (Some(note), ..) => note.into(),
        (None, _, Some(By::Agent)) => return ending,
        (None, Outcome::Resolved, _) => "User clicked 'Done'".into(),
        (None, ..) => record.summary.into(),
    };
    ending
}
