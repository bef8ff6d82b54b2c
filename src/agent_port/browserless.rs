//! Browserless's live-link commands, for scripts written against its paid service. Such a link
//! pauses nothing, and a failure comes back in the result's `error` field.

use std::{sync::Arc, time::Duration};

use futures_util::{FutureExt, future::BoxFuture};
use serde_json::{Value, json};
use tokio::time::timeout;

use crate::{
    api::Api,
    cdp::envelope,
    handoff::{
        By, Code, Ending, HandoffId, Options, Outcome, Refusal, Rights, Via, options::Fields,
    },
    lifecycle::{Handoff, Status},
    registry::Raise,
    relay::agent_hooks::AgentReply,
    telemetry::METRICS,
};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);
/// A reload or a change of network is not the viewer leaving.
const VIEWER_GRACE: Duration = Duration::from_secs(5);

pub const OPEN: &str = "Browserless.liveURL";
pub const CLOSE: &str = "Browserless.closeLiveURL";

/// The result of [`OPEN`], and the events that follow it.
pub async fn open(
    api: &Api,
    fields: Fields,
    session: &str,
) -> (Value, Option<BoxFuture<'static, AgentReply>>) {
    match link(api, fields).await {
        Ok(handoff) => {
            let (url, timeout) =
                (api.registry.url(&handoff.id), handoff.options.timeout.as_millis());
            let result =
                json!({"error": null, "liveURLId": handoff.id, "liveURL": url, "timeout": timeout});
            (result, Some(completed(handoff, session.into())))
        }
        Err(refusal) => (failure(&refusal), None),
    }
}

/// The result of [`CLOSE`]. Closing a link twice is no error.
pub async fn close(api: &Api, mut fields: Fields) -> Value {
    let closed = async {
        let id = fields.take::<String>("liveURLId", "a string")?.unwrap_or_default();
        let handoff = api.registry.get(&HandoffId(id)).ok().filter(|one| one.via == Via::LiveUrl);
        let handoff =
            handoff.ok_or_else(|| Code::UnknownHandoff.because("no link has that liveURLId"))?;
        handoff.end(Ending::new(Outcome::Cancelled, By::Agent)).await;
        Ok(json!({"error": null, "liveURLId": handoff.id}))
    };
    closed.await.unwrap_or_else(|refusal| failure(&refusal))
}

/// Scripts send options for the picture and the interface too, which do not apply here.
async fn link(api: &Api, mut fields: Fields) -> Result<Arc<Handoff>, Refusal> {
    let timeout = fields.timeout("timeout", DEFAULT_TIMEOUT, &api.registry.limits)?;
    let interactable = fields.take("interactable", "true or false")?.unwrap_or(true);
    let options = Options {
        reason: fields.text("instructions", &api.registry.limits)?.unwrap_or_default(),
        timeout,
        ..Options::default()
    };
    let rights = Rights { answer: interactable, view: true, drive: interactable };
    let raise = Raise { rights, ..Raise::new(options, Via::LiveUrl, api.from.clone()) };
    Ok(api.registry.raise(raise).await?.handoff)
}

fn failure(refusal: &Refusal) -> Value {
    METRICS.refused(refusal.code);
    json!({"error": refusal.to_string(), "liveURLId": null, "liveURL": null})
}

/// `Browserless.liveComplete`, each time that a viewer leaves and once more when the link ends.
fn completed(handoff: Arc<Handoff>, session: String) -> BoxFuture<'static, AgentReply> {
    async move {
        let reason = tokio::select! {
            biased;
            () = handoff.finished() => Some(match handoff.record().outcome {
                Outcome::Resolved => "userDone",
                Outcome::Aborted => "userFailed",
                Outcome::Timeout => "timeout",
                _ => "closed",
            }),
            () = viewer_left(&handoff) => None,
        };
        let params =
            json!({"liveURLId": handoff.id, "reason": reason.unwrap_or("viewerDisconnected")});
        let text = envelope::event(&session, "Browserless.liveComplete", params);
        AgentReply { text, then: reason.is_none().then(|| completed(handoff, session)) }
    }
    .boxed()
}

async fn viewer_left(handoff: &Handoff) {
    let mut status = handoff.watch();
    status.wait_for(|Status { life, .. }| life.has_viewer()).await.ok();
    loop {
        status
            .wait_for(|Status { life, .. }| !life.has_viewer() && life.ended.is_none())
            .await
            .ok();
        let is_back =
            status.wait_for(|Status { life, .. }| life.has_viewer() || life.ended.is_some());
        if timeout(VIEWER_GRACE, is_back).await.is_err() {
            return;
        }
    }
}
