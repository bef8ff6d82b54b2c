//! One-time codes from programs and chats. From any of them, a code is typed only by [`enter`].

pub mod gateway;
pub mod post;
pub mod token;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use axum::{
    Extension, Json, Router,
    body::Bytes,
    extract::{Path, State},
    routing::post,
};
use http::HeaderMap;
use tokio::time::{sleep, timeout};

use self::gateway::Gateway;
use super::{form::check_rights, guard::Visitor, viewer::OpenedLink};
use crate::{
    code::{self, CodeRequest, CodeTally, Tries},
    handoff::{By, Code, Ending, HandoffId, Mode, Outcome, Refusal},
    net::token::random,
    policy::{Operator, Person},
    registry::{Link, Registry},
    telemetry::METRICS,
    viewer::form::{CodeField, Form, FormReply},
};

/// How long a code waits for a page that is still loading.
const FIELD_TIME: Duration = Duration::from_secs(2);
/// How long a kept code waits for a newer one that another hub replica has kept.
const GATHER_TIME: Duration = Duration::from_millis(500);

/// A sidecar's, under `/api`.
pub fn routes(registry: Arc<Registry>) -> Router {
    let gateway = Gateway::routes(registry.feed.clone(), registry.clone(), &random::<32>());
    Router::new().route("/handoffs/{id}/code", post(from_hub)).with_state(registry).merge(gateway)
}

pub(super) async fn from_link(
    OpenedLink(link): OpenedLink,
    Extension(visitor): Extension<Visitor>,
    headers: HeaderMap,
    body: Bytes,
) -> Result<Json<FormReply>, Refusal> {
    let text = post::read(&headers, &body)?.text;
    enter(link, CodeRequest { text, ..CodeRequest::default() }, visitor.person).await.map(Json)
}

async fn from_hub(
    State(registry): State<Arc<Registry>>,
    Extension(operator): Extension<Operator>,
    Path(id): Path<HandoffId>,
    body: Bytes,
) -> Result<Json<FormReply>, Refusal> {
    let request = serde_json::from_slice(&body)
        .map_err(|_| Code::InvalidOption.because("the body must be JSON with a text"))?;
    enter(registry.link(&id)?, request, operator.person).await.map(Json)
}

/// Types the code in a text and sends the form. It goes on to the end even if the caller leaves.
pub async fn enter(
    link: Arc<Link>,
    request: CodeRequest,
    person: Option<Person>,
) -> Result<FormReply, Refusal> {
    if !link.rights.drive || link.handoff.options.mode != Mode::Takeover {
        return Err(Code::Forbidden.because("only a link that may drive takes a code"));
    }
    let entering = tokio::spawn(async move {
        let age = request.age_ms.map(|ms| Duration::from_millis(ms.into()));
        let posted = age.and_then(|age| Instant::now().checked_sub(age));
        link.handoff.codes.note_post(posted);
        sleep(age.unwrap_or_default().min(GATHER_TIME)).await;
        let mut tries = link.handoff.codes.tries.lock().await;
        let entered = type_once(&link, &mut tries, request, posted).await;
        METRICS.code(entered.as_ref().map_or_else(Into::into, |(_, tally)| *tally));
        let (reply, tally) = entered?;
        let is_attended = link.handoff.status().life.has_viewer();
        if tally == CodeTally::Passed && link.rights.answer && !is_attended {
            let name = person.as_ref().map(|person| &*person.name);
            link.handoff.end(Ending::new(Outcome::Resolved, By::Channel).named(name)).await;
        }
        Ok(reply)
    });
    entering.await.unwrap_or(Ok(FormReply::UNKNOWN))
}

async fn type_once(
    link: &Link,
    tries: &mut Tries,
    CodeRequest { text, origin, tag, .. }: CodeRequest,
    posted: Option<Instant>,
) -> Result<(FormReply, CodeTally), Refusal> {
    if let Some(reply) = tries.earlier(&text) {
        return Ok((reply, CodeTally::Repeated));
    }
    check_rights(link)?;
    tries.check_room()?;
    let (form, field) = code_form(link).await?;
    if origin.is_some_and(|shown| shown != field.origin) {
        return Err(Code::PageChanged.because("another site is asking for a code now"));
    }
    let code = code::find(&text, (&field).into())?;
    if let Some(reply) = tries.reply_to(&code) {
        return Ok((reply, CodeTally::Repeated));
    }
    if posted.is_some() && posted < link.handoff.codes.newest_post() {
        return Err(Code::NoCode.because("a newer code has come for this takeover"));
    }
    if let Some(tag) = tag {
        link.handoff.note_code_tag(tag);
    }
    let reply = link.viewer.submit_form(form.answer_with_code(&code).ok_or_else(no_field)?).await?;
    let result = reply.result;
    tries.add(code, field, reply.clone());
    link.handoff.note_code_result(result);
    Ok((reply, result.into()))
}

async fn code_form(link: &Link) -> Result<(Form, CodeField), Refusal> {
    let mut form = link.viewer.form().await;
    if form.as_ref().is_err_and(|refusal| refusal.code == Code::NoForm) {
        let mut status = link.handoff.watch();
        let has_field = status.wait_for(|status| status.code.is_some());
        if timeout(FIELD_TIME, has_field).await.is_ok() {
            form = link.viewer.form().await;
        }
    }
    let form = form?;
    let field = form.code.clone().ok_or_else(no_field)?;
    Ok((form, field))
}

fn no_field() -> Refusal {
    Code::NoForm.because("the page's form asks for something other than a code")
}
