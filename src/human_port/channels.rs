//! A sidecar's handoffs as channels see them: its own directly, and a hub's through `/api`.

use std::sync::Arc;

use axum::{
    Router,
    body::Bytes,
    extract::{Path, State},
    routing::post,
};
use futures_util::{FutureExt, future::BoxFuture};
use http::StatusCode;

use super::{answer::give_answer, codes};
use crate::{
    code::{CodeRequest, CodeTally},
    handoff::{Code, HandoffId, Refusal},
    lock,
    notify::{ChannelPicture, ChatAnswer, Delivery, Handoffs, Remarks},
    person::Image,
    policy::Person,
    registry::{Link, Registry},
    telemetry::METRICS,
    viewer::form::FormReply,
};

const MAX_DELIVERY_BYTES: usize = 2048;
/// For one handoff, between a sidecar, its hub and their teams.
const MAX_CHANNELS: usize = 64;

pub fn routes(registry: Arc<Registry>) -> Router {
    Router::new().route("/handoffs/{id}/delivery", post(take_note)).with_state(registry)
}

async fn take_note(
    State(registry): State<Arc<Registry>>,
    Path(id): Path<HandoffId>,
    body: Bytes,
) -> Result<StatusCode, Refusal> {
    if body.len() > MAX_DELIVERY_BYTES {
        return Err(
            Code::TooLarge.because(format!("a delivery is at most {MAX_DELIVERY_BYTES} bytes"))
        );
    }
    let delivery = serde_json::from_slice(&body)
        .map_err(|cause| Code::InvalidOption.because(format!("this is no delivery: {cause}")))?;
    note(&registry, &id, delivery).map(|()| StatusCode::NO_CONTENT)
}

fn note(registry: &Registry, id: &HandoffId, delivery: Delivery) -> Result<(), Refusal> {
    let Delivery { channel, result, receipt, closed } = delivery;
    let handoff = registry.get(id)?;
    let mut results = lock(&handoff.tally.channels);
    if results.len() >= MAX_CHANNELS && !results.contains_key(&channel) {
        return Err(
            Code::TooLarge.because(format!("a handoff has at most {MAX_CHANNELS} channels"))
        );
    }
    if closed || receipt.is_some() {
        registry.feed.set_receipt(id, &channel, receipt.filter(|_| !closed));
    }
    if !closed {
        results.insert(channel, result);
    }
    Ok(())
}

/// Waits for the picture of an approval's present page.
pub async fn picture(link: &Link) -> Result<ChannelPicture, Refusal> {
    let shot = link.viewer.shot().await;
    let (id, image) = shot.ok_or_else(|| Code::AlreadyEnded.because("it has already ended"))?;
    let Image { origin, jpeg, dialog, out_of_view, .. } = image;
    Ok(ChannelPicture { id, origin, jpeg, remarks: Remarks { dialog, out_of_view } })
}

impl Handoffs for Registry {
    fn screenshot<'a>(
        &'a self,
        id: &'a HandoffId,
    ) -> BoxFuture<'a, Result<ChannelPicture, Refusal>> {
        async { picture(&*self.link(id)?).await }.boxed()
    }

    fn answer<'a>(
        &'a self,
        id: &'a HandoffId,
        answer: ChatAnswer,
    ) -> BoxFuture<'a, Result<(), Refusal>> {
        async move { give_answer(&*self.link(id)?, answer.into()).await }.boxed()
    }

    fn enter_code<'a>(
        &'a self,
        id: &'a HandoffId,
        request: CodeRequest,
        person: Option<Person>,
    ) -> BoxFuture<'a, Result<FormReply, Refusal>> {
        async { codes::enter(self.link(id)?, request, person).await }.boxed()
    }

    fn note<'a>(&'a self, id: &'a HandoffId, delivery: Delivery) -> BoxFuture<'a, ()> {
        async { drop(note(self, id, delivery)) }.boxed()
    }

    fn count(&self, channel: &'static str, ok: bool) {
        METRICS.delivered(channel, ok);
    }

    fn count_unheard(&self) {
        METRICS.unheard.inc();
    }

    fn count_code(&self, tally: CodeTally) {
        METRICS.code(tally);
    }
}
