//! The `need_human` tool. A person may take longer than a host lets a call last, so a call can end
//! as `pending`, and the same call made again waits on the same handoff.

use std::time::{Duration, Instant};

use rmcp::{
    RoleServer,
    model::{CallToolRequestParams, CallToolResponse, CallToolResult, ProgressNotificationParam},
    service::RequestContext,
};
use serde_json::{Value, json};

use super::{
    Server,
    invite::{self, Invited},
};
use crate::{
    client::Client,
    handoff::{Code, HandoffId, Mode, Outcome, Record, options::Fields, options::keyword},
};

const PROGRESS_EVERY: Duration = Duration::from_secs(2);
/// If a takeover's link may have reached nobody, the model is given it to pass on after this long.
const UNOPENED_WAIT: Duration = Duration::from_secs(20);

#[derive(PartialEq)]
struct Request {
    mode: Mode,
    reason: Option<String>,
    action: Option<String>,
}

impl Request {
    /// Takes no other option, so that a model cannot ask for cookies.
    fn parse(mut fields: Fields) -> anyhow::Result<Self> {
        let mut text = |name| {
            let text = fields.take::<String>(name, "a string")?;
            anyhow::Ok(text.map(|text| text.trim().to_owned()).filter(|text| !text.is_empty()))
        };
        let (reason, action) = (text("reason")?, text("action")?);
        let mode = text("mode")?.map_or(Some(Mode::Takeover), |mode| keyword(&mode.into()));
        let mode =
            mode.ok_or_else(|| Code::InvalidMode.because("mode must be takeover or approval"))?;
        fields.finish()?;
        Ok(Self { mode, reason, action })
    }

    /// A model may reword the reason while it waits, but an answer is only for what was asked.
    fn continues(&self, earlier: &Self, is_pending: bool) -> bool {
        self == earlier
            || (is_pending && self.mode == earlier.mode && self.action == earlier.action)
    }
}

pub(super) struct Open {
    pub id: HandoffId,
    request: Request,
}

impl Server {
    pub(super) async fn need_human(
        &self,
        fields: Fields,
        call: &CallToolRequestParams,
        context: &RequestContext<RoleServer>,
    ) -> anyhow::Result<CallToolResponse> {
        let (began, request) = (Instant::now(), Request::parse(fields)?);
        let client = self.client().await?;
        let (mut record, is_new) = self.raise_or_rejoin(&client, request).await?;
        let mut most = self.settings.max_wait;
        if is_new && !context.ct.is_cancelled() {
            match invite::invite(&self.settings, &client, &record, context).await {
                Invited::ByRetry(ask) => return Ok(ask.into()),
                Invited::Surely => {}
                Invited::Perhaps if record.url.is_some() => most = most.min(UNOPENED_WAIT),
                Invited::Perhaps => {}
            }
        } else if invite::was_declined(call) {
            invite::withdraw(&client, &record.handoff_id).await;
        }
        loop {
            let most = if record.human_seen { self.settings.max_wait } else { most };
            let left = most.saturating_sub(began.elapsed());
            let waiting = async {
                report_progress(&record, context).await;
                client.wait(&record.handoff_id, left.min(PROGRESS_EVERY)).await
            };
            record = tokio::select! {
                biased;
                () = context.ct.cancelled() => {
                    // Under the lock, so that a call made right after it raises anew.
                    let mut open = self.open.lock().await;
                    open.take_if(|open| open.id == record.handoff_id);
                    client.cancel(&record.handoff_id).await?
                }
                record = waiting => record?,
            };
            if record.outcome != Outcome::Pending {
                self.open.lock().await.take_if(|open| open.id == record.handoff_id);
            } else if !left.is_zero() {
                continue;
            }
            return Ok(CallToolResult::structured(result(&record)).into());
        }
    }

    /// Also returns whether the handoff is new.
    async fn raise_or_rejoin(
        &self,
        client: &Client,
        request: Request,
    ) -> anyhow::Result<(Record, bool)> {
        let mut open = self.open.lock().await;
        if let Some(earlier) = &*open
            && let Ok(record) = client.wait(&earlier.id, Duration::ZERO).await
        {
            let is_pending = record.outcome == Outcome::Pending;
            if request.continues(&earlier.request, is_pending) {
                return Ok((record, false));
            }
            if is_pending {
                let message = "your earlier request is pending; repeat that call to wait for it";
                return Err(Code::AlreadyRaised.because(message).into());
            }
        }
        let Request { mode, reason, action } = &request;
        let timeout = self.settings.timeout.map(|time| time.as_millis());
        let options =
            json!({"mode": mode, "reason": reason, "action": action, "timeoutMs": timeout});
        let record = client.raise(options).await?;
        *open = Some(Open { id: record.handoff_id.clone(), request });
        Ok((record, true))
    }
}

async fn report_progress(record: &Record, context: &RequestContext<RoleServer>) {
    let Some(token) = context.meta.get_progress_token() else { return };
    let message = match (record.human_seen, &record.url) {
        (true, _) => "A person has opened the handoff".into(),
        (false, Some(link)) => format!("Waiting for a person to open {link}"),
        (false, None) => "Waiting for a person's answer".into(),
    };
    let progress = ProgressNotificationParam::new(token, record.duration_ms as f64 / 1000.0);
    context.peer.notify_progress(progress.with_message(message)).await.ok();
}

fn result(record: &Record) -> Value {
    let mut result = json!({"handoffId": record.handoff_id, "outcome": record.outcome});
    let mut summary = record.summary.clone();
    if record.outcome == Outcome::Pending {
        match (record.human_seen, &record.url) {
            (true, _) => {}
            (false, Some(link)) => {
                summary += " Nobody has opened it yet: show the user the url, and do not open it yourself.";
                result["url"] = link.as_str().into();
            }
            (false, None) => {
                summary += " Tell the user that an approval is waiting for them in handback."
            }
        }
        summary += " Call need_human again with the same arguments to keep waiting.";
    }
    result["summary"] = summary.into();
    record.by.iter().for_each(|by| result["by"] = json!(by));
    record.note.iter().for_each(|note| result["note"] = json!(note));
    result
}
