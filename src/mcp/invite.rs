//! Gets a link to the host's user, past the model: by URL elicitation, in their own browser, or
//! failing both in a form's message.

use std::{process::Stdio, sync::Arc, time::Duration};

use rmcp::{
    Peer, RoleServer,
    model::{
        CallToolRequestParams, CustomNotification, ElicitRequest, ElicitRequestParams,
        ElicitationAction, InputRequest, InputRequiredResult, ProtocolVersion, ServerNotification,
    },
    service::RequestContext,
};
use serde_json::json;

use super::Settings;
use crate::{
    client::{Client, LONGEST_WAIT},
    handoff::{HandoffId, Mode, Outcome, Record},
};

const INPUT_NAME: &str = "link";
/// An opener that has not failed by now has become the browser.
const OPENER_TIME: Duration = Duration::from_secs(2);

pub(super) enum Invited {
    Surely,
    /// The link may have reached nobody.
    Perhaps,
    /// Since 2026-07-28 a server sends no requests: the host asks its user, then repeats the call.
    ByRetry(InputRequiredResult),
}

pub(super) async fn invite(
    settings: &Settings,
    client: &Arc<Client>,
    record: &Record,
    context: &RequestContext<RoleServer>,
) -> Invited {
    if client.has_own_channel() {
        return Invited::Surely;
    }
    let link = match &record.url {
        Some(link) => Ok(Some(link.clone())),
        None => client.operators_link(&record.handoff_id, &settings.human).await,
    };
    let link = link.inspect_err(|fault| tracing::warn!("cannot get the approval's link: {fault}"));
    let Ok(Some(link)) = link else { return Invited::Perhaps };
    let modes = context.client_capabilities().and_then(|can| can.elicitation);
    let (id, reason) = (&record.handoff_id, &record.reason);
    let ask = if modes.as_ref().is_some_and(|modes| modes.url.is_some()) {
        json!({"mode": "url", "url": link, "elicitationId": id, "message": reason})
    } else if !settings.no_open && open_in_browser(&link).await {
        return Invited::Perhaps;
    } else if modes.is_some() && record.mode == Mode::Takeover {
        // A host may show a form to its model, so an approval's link never goes into one.
        let message = format!("{reason}\n\nOpen this link to take over the browser:\n{link}");
        json!({"message": message, "requestedSchema": {"type": "object", "properties": {}}})
    } else {
        return Invited::Perhaps;
    };
    let Ok(ask) = serde_json::from_value(ask) else { return Invited::Perhaps };
    let stateless = ProtocolVersion::V_2026_07_28;
    if context.protocol_version().is_some_and(|version| version.as_str() >= stateless.as_str()) {
        let asks = [(INPUT_NAME.into(), InputRequest::Elicitation(ElicitRequest::new(ask)))];
        return Invited::ByRetry(InputRequiredResult::from_input_requests(asks.into()));
    }
    tokio::spawn(elicit(context.peer.clone(), ask, client.clone(), id.clone()));
    Invited::Surely
}

/// Lasts as long as the handoff, which may be longer than the call.
async fn elicit(
    host: Peer<RoleServer>,
    ask: ElicitRequestParams,
    client: Arc<Client>,
    id: HandoffId,
) {
    let is_url = matches!(ask, ElicitRequestParams::UrlElicitationParams { .. });
    let answered = async {
        let answer = host.create_elicitation(ask).await;
        if answer.is_ok_and(|answer| answer.action == ElicitationAction::Decline) {
            withdraw(&client, &id).await;
        }
        std::future::pending().await
    };
    let is_pending = |record: Record| record.outcome == Outcome::Pending;
    let ended = async { while client.wait(&id, LONGEST_WAIT).await.is_ok_and(is_pending) {} };
    tokio::select! {
        () = answered => {}
        () = ended => {}
    }
    if is_url {
        let params = Some(json!({"elicitationId": id}));
        let done = CustomNotification::new("notifications/elicitation/complete", params);
        host.send_notification(ServerNotification::CustomNotification(done)).await.ok();
    }
}

/// Whether this call is the repeat after [`Invited::ByRetry`], and the user refused.
pub(super) fn was_declined(call: &CallToolRequestParams) -> bool {
    let answer = call.input_responses.as_ref().and_then(|answers| answers.get(INPUT_NAME));
    answer.is_some_and(|answer| answer["action"] == "decline")
}

/// The user refused the link. That ends the handoff, unless it is open somewhere else.
pub(super) async fn withdraw(client: &Client, id: &HandoffId) {
    if client.wait(id, Duration::ZERO).await.is_ok_and(|record| !record.human_seen) {
        client.cancel(id).await.ok();
    }
}

async fn open_in_browser(link: &str) -> bool {
    let usual = if cfg!(target_os = "macos") { "open" } else { "xdg-open" };
    let program = std::env::var_os("BROWSER").filter(|name| !name.is_empty());
    let mut opener = tokio::process::Command::new(program.unwrap_or(usual.into()));
    // Our standard streams are the protocol's, and the user's browser must outlive us.
    opener.arg(link).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    let Ok(mut opener) = opener.process_group(0).spawn() else { return false };
    let exited = tokio::time::timeout(OPENER_TIME, opener.wait()).await;
    exited.map_or(true, |status| status.is_ok_and(|status| status.success()))
}
