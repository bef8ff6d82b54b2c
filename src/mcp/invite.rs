//! Gets a link to the host's user, past the model, by opening it in their own browser. With
//! `--elicit-link`, URL elicitation comes before that, and a form's message after.

use std::{
    process::Stdio,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use rmcp::{
    Peer, RoleServer, ServiceError,
    model::{
        CallToolRequestParams, ClientResult, CustomNotification, ElicitRequest,
        ElicitRequestParams, ElicitationAction, InputRequest, InputRequiredResult, ProtocolVersion,
        ServerNotification, ServerRequest,
    },
    service::{PeerRequestOptions, RequestContext},
};
use serde_json::json;

use super::McpSettings;
use crate::{
    client::{Client, LONGEST_WAIT},
    handoff::{HandoffId, Mode, Outcome, Record},
};

const INPUT_NAME: &str = "link";
/// An opener that has not failed by now has become the browser.
const OPENER_TIME: Duration = Duration::from_secs(2);

pub(super) enum Invited {
    /// Or there is no need, in this call.
    Surely,
    /// The link may have reached nobody.
    Perhaps,
    /// There is no way from here.
    No,
    /// Since 2026-07-28 a server sends no requests: the host asks its user, then repeats the call.
    ByRetry(InputRequiredResult),
}

/// The showing of one handoff's link, across the calls that wait for it.
pub(super) struct Invitation {
    pub client: Arc<Client>,
    pub id: HandoffId,
    /// At first, and again after the user dismissed the question or the host failed to ask it.
    is_due: AtomicBool,
}

impl Invitation {
    pub fn new(client: Arc<Client>, id: HandoffId) -> Arc<Self> {
        Arc::new(Self { client, id, is_due: true.into() })
    }

    pub async fn extend(
        self: &Arc<Self>,
        settings: &McpSettings,
        record: &Record,
        call: &CallToolRequestParams,
        context: &RequestContext<RoleServer>,
    ) -> Invited {
        if let Some(answer) = call.input_responses.as_ref().and_then(|all| all.get(INPUT_NAME)) {
            self.heard(serde_json::from_value(answer["action"].clone()).ok()).await;
            return Invited::Surely;
        }
        let is_needed =
            record.outcome == Outcome::Pending && !record.human_seen && !record.asks_nobody();
        if !is_needed || self.client.has_own_channel() || !self.is_due.swap(false, Relaxed) {
            return Invited::Surely;
        }
        let link = match &record.url {
            Some(link) => Ok(Some(link.clone())),
            None => self.client.operators_link(&self.id, &settings.human).await,
        };
        let link =
            link.inspect_err(|fault| tracing::warn!("cannot get the approval's link: {fault}"));
        let Ok(Some(link)) = link else { return Invited::No };
        let modes = context.client_capabilities().and_then(|can| can.elicitation);
        let modes = modes.filter(|_| settings.elicit_link);
        let reason = &record.reason;
        let ask = if modes.as_ref().is_some_and(|modes| modes.url.is_some()) {
            json!({"mode": "url", "url": link, "elicitationId": self.id, "message": reason})
        } else if !settings.no_open && open_in_browser(&link).await {
            return Invited::Perhaps;
        } else if modes.is_some() && record.mode == Mode::Takeover {
            // A host may show a form to its model, so an approval's link never goes into one.
            let message = format!("{reason}\n\nOpen this link to take over the browser:\n{link}");
            json!({"message": message, "requestedSchema": {"type": "object", "properties": {}}})
        } else {
            return Invited::No;
        };
        let Ok(ask) = serde_json::from_value(ask).map(ElicitRequest::new) else {
            return Invited::No;
        };
        let stateless = ProtocolVersion::V_2026_07_28;
        if context.protocol_version().is_some_and(|version| version.as_str() >= stateless.as_str())
        {
            let asks = [(INPUT_NAME.into(), InputRequest::Elicitation(ask))];
            return Invited::ByRetry(InputRequiredResult::from_input_requests(asks.into()));
        }
        tokio::spawn(self.clone().elicit(context.peer.clone(), ask));
        Invited::Surely
    }

    /// Lasts as long as the handoff, which may be longer than the call.
    async fn elicit(
        self: Arc<Self>,
        host: Peer<RoleServer>,
        ask: ElicitRequest,
    ) -> Result<(), ServiceError> {
        let is_url = matches!(ask.params, ElicitRequestParams::UrlElicitationParams { .. });
        let (ask, options) = (ServerRequest::ElicitRequest(ask), PeerRequestOptions::no_options());
        let mut question = host.send_cancellable_request(ask, options).await?;
        let answer = tokio::select! {
            answer = &mut question.rx => answer,
            // Or the host would go on showing a dead link.
            () = self.ended() => return question.cancel(Some("the handoff ended".into())).await,
        };
        let action = match answer {
            Ok(Ok(ClientResult::ElicitResult(answer))) => Some(answer.action),
            _ => None,
        };
        let is_opened = is_url && action == Some(ElicitationAction::Accept);
        self.heard(action).await;
        if !is_opened {
            return Ok(());
        }
        self.ended().await;
        let params = Some(json!({"elicitationId": self.id}));
        let done = CustomNotification::new("notifications/elicitation/complete", params);
        host.send_notification(ServerNotification::CustomNotification(done)).await
    }

    /// Refusing the link ends the handoff, unless it is open somewhere else.
    async fn heard(&self, action: Option<ElicitationAction>) {
        let Self { client, id, is_due } = self;
        match action {
            Some(ElicitationAction::Accept) => {}
            Some(ElicitationAction::Decline) => {
                if client.wait(id, Duration::ZERO).await.is_ok_and(|record| !record.human_seen) {
                    client.cancel(id).await.ok();
                }
            }
            _ => is_due.store(true, Relaxed),
        }
    }

    async fn ended(&self) {
        let is_pending = |record: Record| record.outcome == Outcome::Pending;
        while self.client.wait(&self.id, LONGEST_WAIT).await.is_ok_and(is_pending) {}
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
