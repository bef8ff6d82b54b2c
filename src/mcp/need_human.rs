//! The `need_human` tool. A person may take longer than a host lets a call last, so a call can end
//! as `pending`, and the same call made again waits on the same handoff.

use std::{
    sync::{Arc, Weak},
    time::{Duration, Instant},
};

use anyhow::{bail, ensure};
use rmcp::{
    RoleServer,
    model::{CallToolRequestParams, CallToolResponse, CallToolResult, ProgressNotificationParam},
    service::RequestContext,
};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::{
    Server,
    invite::{Invitation, Invited},
};
use crate::handoff::{Code, Mode, Outcome, Record, options::Fields, options::keyword};

const CANCELLED: &str = "the host cancelled this call";
const PROGRESS_EVERY: Duration = Duration::from_secs(2);
/// If a takeover's link may have reached nobody, the model is given it to pass on after this long.
const UNOPENED_WAIT: Duration = Duration::from_secs(20);

#[derive(PartialEq)]
struct NeedHumanInput {
    mode: Mode,
    reason: Option<String>,
    action: Option<String>,
    login: Option<String>,
}

impl NeedHumanInput {
    /// Takes no other option, so that a model cannot ask for cookies.
    fn parse(mut fields: Fields) -> anyhow::Result<Self> {
        let mut text = |name| {
            let text = fields.take::<String>(name, "a string")?;
            anyhow::Ok(text.map(|text| text.trim().to_owned()))
        };
        let (reason, action, login) = (text("reason")?, text("action")?, text("login")?);
        let mode = text("mode")?.map_or(Some(Mode::Takeover), |mode| keyword(&mode.into()));
        let mode =
            mode.ok_or_else(|| Code::InvalidMode.because("mode must be takeover or approval"))?;
        fields.finish()?;
        Ok(Self { mode, reason, action, login })
    }

    /// A model may reword the reason while it waits, but an answer is only for what was asked.
    fn continues(&self, earlier: &Self, is_pending: bool) -> bool {
        self == earlier
            || (is_pending
                && self.mode == earlier.mode
                && (&self.action, &self.login) == (&earlier.action, &earlier.login))
    }
}

pub(super) struct OpenRequest {
    invitation: Arc<Invitation>,
    request: NeedHumanInput,
    /// Only the answer to the raise has it.
    link: Option<String>,
    /// The latest call, while it lasts. Only its cancellation ends the handoff.
    call: Weak<CancellationToken>,
}

impl OpenRequest {
    pub async fn cancel(&self) {
        self.invitation.client.cancel(&self.invitation.id).await.ok();
    }

    fn is_abandoned(&self) -> bool {
        self.call.upgrade().is_some_and(|call| call.is_cancelled())
    }
}

/// Whichever call comes first does this, so one that follows a cancelled call never rejoins it.
async fn drop_abandoned(open: &mut Option<OpenRequest>) {
    if let Some(abandoned) = open.take_if(|open| open.is_abandoned()) {
        abandoned.cancel().await;
    }
}

impl Server {
    pub(super) async fn need_human(
        &self,
        fields: Fields,
        params: &CallToolRequestParams,
        context: &RequestContext<RoleServer>,
    ) -> anyhow::Result<CallToolResponse> {
        let (began, call) = (Instant::now(), Arc::new(context.ct.clone()));
        let (record, invitation) =
            self.raise_or_rejoin(NeedHumanInput::parse(fields)?, &call).await?;
        tokio::select! {
            biased;
            () = call.cancelled() => {
                drop_abandoned(&mut *self.open.lock().await).await;
                bail!(CANCELLED)
            }
            answer = self.wait_for_outcome(record, &invitation, (params, context), began) => answer,
        }
    }

    /// Gets the link to the user, and waits for as long as a call may last.
    async fn wait_for_outcome(
        &self,
        mut record: Record,
        invitation: &Arc<Invitation>,
        (params, context): (&CallToolRequestParams, &RequestContext<RoleServer>),
        began: Instant,
    ) -> anyhow::Result<CallToolResponse> {
        let Self { settings, open, .. } = self;
        let is_ours = |open: &mut OpenRequest| Arc::ptr_eq(&open.invitation, invitation);
        let mut unopened = settings.max_wait;
        match invitation.extend(settings, &record, params, context).await {
            Invited::ByRetry(ask) => return Ok(ask.into()),
            Invited::Surely => {}
            _ if record.url.is_some() => unopened = unopened.min(UNOPENED_WAIT),
            Invited::No
                if record.mode == Mode::Approval
                    && invitation.client.is_unattended(&settings.human) =>
            {
                if let Some(open) = open.lock().await.take_if(is_ours) {
                    open.cancel().await;
                }
                bail!(
                    "nobody could be shown this approval, so the action is not approved: tell the \
                     user to give `handback mcp` a channel, or to run `handback proxy`"
                )
            }
            Invited::Perhaps | Invited::No => {}
        }
        let left = |record: &Record| {
            let most = if record.human_seen { settings.max_wait } else { unopened };
            most.saturating_sub(began.elapsed())
        };
        loop {
            report_progress(&record, began, context).await;
            // Rounded up, or the last millisecond would be spent in a burst of calls.
            let most = (left(&record) + Duration::from_millis(1)).min(PROGRESS_EVERY);
            let had_joined = record.waits_for.is_some();
            record =
                Record { url: record.url, ..invitation.client.wait(&invitation.id, most).await? };
            // One that is now asked in another's place is invited by the next call.
            let is_now_asked = had_joined && record.waits_for.is_none();
            if record.outcome != Outcome::Pending {
                open.lock().await.take_if(is_ours);
            } else if !left(&record).is_zero() && !is_now_asked {
                continue;
            }
            let mut result = result(&record);
            for (name, news) in self.news_of_rules(&invitation.client, Duration::ZERO).await {
                result[name] = news;
            }
            return Ok(CallToolResult::structured(result).into());
        }
    }

    async fn raise_or_rejoin(
        &self,
        request: NeedHumanInput,
        call: &Arc<CancellationToken>,
    ) -> anyhow::Result<(Record, Arc<Invitation>)> {
        let client = self.client().await?;
        let mut open = self.open.lock().await;
        ensure!(!call.is_cancelled(), CANCELLED);
        drop_abandoned(&mut open).await;
        let call = Arc::downgrade(call);
        if let Some(earlier) = &mut *open
            && let Ok(record) = client.wait(&earlier.invitation.id, Duration::ZERO).await
        {
            let is_pending = record.outcome == Outcome::Pending;
            if request.continues(&earlier.request, is_pending) {
                (earlier.request, earlier.call) = (request, call);
                let url = earlier.link.clone().filter(|_| is_pending);
                return Ok((Record { url, ..record }, earlier.invitation.clone()));
            }
            if is_pending {
                let message = "your earlier request is pending; repeat that call to wait for it";
                return Err(Code::AlreadyRaised.because(message).into());
            }
        }
        let NeedHumanInput { mode, reason, action, login } = &request;
        let login =
            self.settings.login.as_ref().or(login.as_ref()).filter(|_| *mode == Mode::Takeover);
        let timeout = self.settings.timeout.map(|time| time.as_millis());
        let options = json!({"mode": mode, "reason": reason, "action": action, "login": login, "timeoutMs": timeout});
        let record = client.raise(options).await?;
        let invitation = Invitation::new(client, record.handoff_id.clone());
        *open = Some(OpenRequest {
            invitation: invitation.clone(),
            request,
            link: record.url.clone(),
            call,
        });
        Ok((record, invitation))
    }
}

async fn report_progress(record: &Record, began: Instant, context: &RequestContext<RoleServer>) {
    let Some(token) = context.meta.get_progress_token() else { return };
    let message = match (record.human_seen, &record.url) {
        (true, _) => "A person has opened the handoff".into(),
        (false, Some(link)) => format!("Waiting for a person to open {link}"),
        (false, None) => "Waiting for a person's answer".into(),
    };
    let progress = ProgressNotificationParam::new(token, began.elapsed().as_secs_f64());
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
            (false, None) if record.mode == Mode::Takeover => {}
            (false, None) => {
                summary += " Tell the user that an approval is waiting for them in handback."
            }
        }
        summary += " Call need_human again with the same arguments to keep waiting.";
    }
    result["summary"] = summary.into();
    if let Some(by) = record.by {
        result["by"] = json!(by);
    }
    if let Some(note) = &record.note {
        result["note"] = json!(note);
    }
    result
}
