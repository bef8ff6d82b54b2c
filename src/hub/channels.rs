//! Runs the channels for the whole fleet, on one replica at a time.

use std::sync::Arc;

use futures_util::{FutureExt, future::BoxFuture};
use http::Method;
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::{
    api::pass_answer,
    fleet::{Claim, Fleet},
    lease::Election,
    member::MemberRequest,
};
use crate::{
    code::{CodeRequest, CodeTally},
    handoff::{By, HandoffId, Refusal},
    notify::{ChannelPicture, Channels, ChatAnswer, Delivery, Handoffs},
    policy::Person,
    viewer::form::FormReply,
};

/// Completes soon after `stop`, with the Lease given up.
pub async fn run(
    fleet: Arc<Fleet>,
    channels: Channels,
    election: Option<Election>,
    stop: CancellationToken,
) {
    // A replica that cannot see the pods must not take the Lease from one that can.
    if stop.run_until_cancelled(fleet.ready()).await.is_none() || channels.is_empty() {
        return;
    }
    let lead = || async {
        let _counted = fleet.metrics.leader.raise();
        channels.run(fleet.feed.clone(), fleet.clone(), stop.clone()).await;
    };
    match election {
        Some(election) => election.run(lead, &stop).await,
        None => lead().await,
    }
}

impl Handoffs for Fleet {
    fn screenshot<'a>(
        &'a self,
        id: &'a HandoffId,
    ) -> BoxFuture<'a, Result<ChannelPicture, Refusal>> {
        async { self.owner(id).await?.screenshot().await }.boxed()
    }

    fn answer<'a>(
        &'a self,
        id: &'a HandoffId,
        answer: ChatAnswer,
    ) -> BoxFuture<'a, Result<(), Refusal>> {
        let mut body = json!(answer);
        body["by"] = json!(By::Channel);
        let person = Person::named(answer.who);
        async move {
            pass_answer(self, id, "?chat=true", body.to_string().into(), Some(&person))
                .await
                .map(drop)
        }
        .boxed()
    }

    fn enter_code<'a>(
        &'a self,
        id: &'a HandoffId,
        request: CodeRequest,
        person: Option<Person>,
    ) -> BoxFuture<'a, Result<FormReply, Refusal>> {
        async move { self.owner(id).await?.enter_code(&request, person.as_ref()).await }.boxed()
    }

    fn note<'a>(&'a self, id: &'a HandoffId, mut delivery: Delivery) -> BoxFuture<'a, ()> {
        async move {
            let Ok(claim) = self.owner(id).await else { return };
            let subject = (&*claim.member.name, id, &*delivery.channel);
            delivery.receipt = delivery.receipt.map(|receipt| self.seal.close(subject, &receipt));
            let (path, body) =
                (&format!("/api/handoffs/{id}/delivery"), json!(delivery).to_string());
            let call = MemberRequest {
                method: Method::POST,
                path,
                body: body.into(),
                ..MemberRequest::default()
            };
            // Without its receipt the worst is that the next leader tells of it again.
            claim.member.call(call).await.ok();
        }
        .boxed()
    }

    fn count(&self, channel: &'static str, ok: bool) {
        self.metrics.delivered(channel, ok);
    }

    fn count_unheard(&self) {
        self.metrics.unheard.inc();
    }

    fn has_label(&self, name: &str, value: &str) -> bool {
        self.scopes().iter().any(|scope| scope.get(name).is_some_and(|own| own == value))
    }

    fn count_code(&self, tally: CodeTally) {
        self.metrics.codes.with_label_values(&[tally.to_string()]).inc();
    }
}

impl Claim {
    /// The sidecar is asked even about one that has ended, as only it knows a repeated code.
    pub async fn enter_code(
        &self,
        request: &CodeRequest,
        person: Option<&Person>,
    ) -> Result<FormReply, Refusal> {
        let record = &self.entry.record;
        let path = &format!("/api/handoffs/{}/code", record.handoff_id);
        let body = json!(request).to_string().into();
        let call = MemberRequest { method: Method::POST, path, body, person, link: None };
        match self.member.call(call).await {
            Ok((_, reply)) => serde_json::from_slice(&reply)
                .map_err(|_| self.member.failed("answered with something else")),
            Err(_) if !self.entry.is_pending() => Err(record.too_late()),
            Err(refusal) => Err(refusal),
        }
    }
}
