//! The `Handoff.*` commands, which handback answers and the browser never sees.

use std::sync::{Arc, OnceLock};

use futures_util::{FutureExt, future::BoxFuture};
use serde_json::Value;

use crate::{
    api::Api,
    cdp::envelope::{self, Command},
    desk::Handoff,
    handoff::{Code, HandoffId, Refusal, options::Fields},
    link::wire::{Answer, Asker, Reply, Sentinels},
    telemetry::METRICS,
};

/// The result, and an event that follows it.
type Outcome = Result<(Value, Option<BoxFuture<'static, String>>), Refusal>;

pub struct Own {
    api: Api,
    /// The handoff that the connection's headers raised or rejoined.
    by_header: Arc<OnceLock<HandoffId>>,
}

impl Own {
    pub fn new(api: Api, by_header: Arc<OnceLock<HandoffId>>) -> Self {
        Self { api, by_header }
    }
}

impl Sentinels for Own {
    fn handle(&mut self, command: &Command, asker: &Asker) -> Option<Answer> {
        let name = command.method.strip_prefix("Handoff.")?.to_owned();
        let (id, session) = (command.id, command.session().to_owned());
        let mut api = self.api.clone();
        api.from.page = asker.page_of(&session);
        api.latest = asker.latest.or(self.by_header.get()).cloned();
        let most = api.desk.limits.max_body_size;
        let fields = match command.params() {
            params if params.len() > most => Err(Code::TooLarge
                .because(format!("the parameters are over {most} bytes (--max-body-size)"))),
            params => Fields::from_json(params),
        };
        let raises = name == "raise";
        let reply = async move {
            match async { perform(&api, &name, fields?, &session).await }.await {
                Ok((result, then)) => Reply { text: envelope::result(id, &session, result), then },
                Err(refusal) => {
                    METRICS.refused(refusal.code);
                    Reply { text: refusal.over_cdp(id, &session), then: None }
                }
            }
        };
        Some(Answer { reply: reply.boxed(), raises })
    }
}

async fn perform(api: &Api, name: &str, fields: Fields, session: &str) -> Outcome {
    let result = match name {
        "raise" => {
            let handoff = api.raise(fields).await?;
            return Ok((
                api.show(&handoff),
                Some(ended(api.clone(), handoff, session.into()).boxed()),
            ));
        }
        "wait" => api.wait(fields).await?,
        "cancel" => api.cancel(fields).await?,
        "scanQr" => api.scan_qr(fields).await?,
        "list" => api.list(fields)?,
        _ => {
            let known = "raise, wait, cancel, list, detect and scanQr";
            return Err(Code::NotFound.because(format!("the Handoff commands are {known}")));
        }
    };
    Ok((result, None))
}

/// The `Handoff.ended` event, once the ending is complete.
pub async fn ended(api: Api, handoff: Arc<Handoff>, session: String) -> String {
    handoff.finished().await;
    envelope::event(&session, "Handoff.ended", api.show(&handoff))
}
