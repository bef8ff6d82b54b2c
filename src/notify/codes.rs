//! A one-time code from a chat: a reply on Telegram, a dialog on Slack. It goes only to a page that
//! asks for a code and nothing else, and no message repeats it.

use std::{sync::Arc, time::Duration};

use backon::{ExponentialBuilder, Retryable};
use tokio::time::timeout;

use super::{
    Outlet,
    answers::{Answering, OVER},
    channel::Retry,
    message::{self, CodeNote},
    rate_limit::asked_wait,
};
use crate::{
    code::{self, CodeRequest, Wanted},
    feed::Entry,
    handoff::{Code, HandoffId, Mode, Refusal},
    policy::Person,
    viewer::form::{FormReply, FormResult},
};

/// A message's receipt reaches the feed a moment after the message reaches the chat.
const RECEIPT_TIME: Duration = Duration::from_secs(2);
const NOT_DELETED: &str = " The reply could not be deleted: delete it yourself.";
const NO_FIELD: &str = "Nothing was typed: the page is not asking for a code. \
    Passwords and cards never go through a chat.";
const NOT_A_REPLY: &str =
    "Nothing was typed. Send a code as a reply to the message of an agent that is waiting for one.";

pub async fn open_dialog(answering: &Answering, id: &HandoffId) {
    if answering.admitted(id).await.is_none() {
        return;
    }
    let entry = answering.feed.get(id);
    let Some(entry) = entry.as_ref().filter(|entry| entry.is_pending()) else {
        return answering.reply(&message::too_late(entry.as_deref()), false).await;
    };
    if entry.code.is_none() {
        return answering.reply(NO_FIELD, false).await;
    }
    if let Err(fault) = answering.bot.ask_for_code(&answering.heard, entry).await {
        tracing::warn!(%id, "could not open the dialog for a code: {}", fault.cause);
        answering.reply("The dialog did not open. Press again.", false).await;
    }
}

pub async fn take_dialog(answering: &Answering, id: &HandoffId, origin: &str, text: &str) {
    if let Some(outlet) = answering.admitted(id).await {
        let entered = enter(answering, id, origin, text).await;
        tell(answering, outlet, id, entered, "").await;
    }
}

pub async fn take_reply(answering: &Answering, receipt: Option<&str>, text: &str) {
    let holds_code = code::find(text, Wanted::default()).is_ok();
    // People also talk under a request: "on it". A password is seldom several plain words.
    if !holds_code && text.trim().contains(' ') && !text.contains(char::is_numeric) {
        return;
    }
    let Some(entry) = announced(answering, receipt).await else {
        if holds_code {
            let warning = erase(answering).await;
            answering.reply(&format!("{NOT_A_REPLY}{warning}"), false).await;
        }
        return;
    };
    let id = &entry.record.handoff_id;
    let origin = entry.code.as_ref().map_or(&entry.origin, |field| &field.origin);
    let entering = async {
        let outlet = answering.admitted(id).await?;
        Some((outlet, enter(answering, id, origin, text).await))
    };
    if let (Some((outlet, entered)), warning) = tokio::join!(entering, erase(answering)) {
        tell(answering, outlet, id, entered, warning).await;
    }
}

/// The pending takeover whose message in this chat has that receipt.
async fn announced(answering: &Answering, receipt: Option<&str>) -> Option<Arc<Entry>> {
    let receipt = receipt?;
    let is_it = |entry: &Arc<Entry>| {
        let mut receipts = answering.outlets.iter().filter_map(|one| entry.receipts.get(&one.key));
        entry.record.mode == Mode::Takeover && receipts.any(|own| own == receipt)
    };
    let mut changes = answering.feed.subscribe();
    let search = async {
        loop {
            changes.next().await;
            if let Some(entry) = answering.feed.pending().into_iter().find(is_it) {
                return entry;
            }
        }
    };
    timeout(RECEIPT_TIME, search).await.ok()
}

/// Returns a warning for the person, if it failed.
async fn erase(answering: &Answering) -> &'static str {
    let erased = (|| answering.bot.erase(&answering.heard))
        .retry(ExponentialBuilder::new().with_min_delay(Duration::from_millis(250)))
        .when(|fault| fault.retry != Retry::Never && asked_wait(fault) <= RECEIPT_TIME)
        .adjust(|fault, pause| pause.map(|pause| pause.max(asked_wait(fault))))
        .await;
    let Err(fault) = erased else { return "" };
    tracing::warn!(who = answering.heard.who, "could not delete a reply: {}", fault.cause);
    NOT_DELETED
}

async fn enter(
    answering: &Answering,
    id: &HandoffId,
    origin: &str,
    text: &str,
) -> Result<FormReply, Refusal> {
    let request =
        CodeRequest { text: text.into(), origin: Some(origin.into()), ..CodeRequest::default() };
    answering
        .handoffs
        .enter_code(id, request, Some(Person::named(answering.heard.who.clone())))
        .await
}

/// Says what came of it in the handoff's own message, which is the one to answer again.
async fn tell(
    answering: &Answering,
    outlet: &Outlet,
    id: &HandoffId,
    entered: Result<FormReply, Refusal>,
    warning: &str,
) {
    let has_passed = entered.as_ref().is_ok_and(|reply| reply.result == FormResult::Passed);
    let entry = answering.feed.get(id);
    let (verdict, page_says) = match entered {
        Ok(FormReply { result, message }) => (verdict(result).into(), message),
        Err(refusal) => (explain(&refusal, entry.as_deref()), None),
    };
    let verdict = verdict + warning;
    let amendments = outlet.amendments(id);
    if (amendments.is_none() && !has_passed) || (has_passed && !warning.is_empty()) {
        answering.reply(&verdict, false).await;
    }
    if let Some(amendments) = amendments {
        amendments.code_note.send_replace(Some(CodeNote { verdict, page_says }));
    }
}

fn verdict(result: FormResult) -> &'static str {
    match result {
        FormResult::Passed => "The code passed.",
        FormResult::Next => "The code passed, and the page now asks for something more.",
        FormResult::Refused => "The site refused the code.",
        FormResult::Unknown => "The code was typed, but the page does not say whether it passed.",
    }
}

/// In our own words, as a hub does not trust a sidecar's.
fn explain(refusal: &Refusal, entry: Option<&Entry>) -> String {
    match refusal.code {
        Code::NoCode => "Nothing was typed: no one code in that fits the field.".into(),
        Code::NoForm => NO_FIELD.into(),
        Code::PageChanged => "Nothing was typed: the page has changed. Look again.".into(),
        Code::TooManyTries => {
            "Nothing was typed: too many codes have failed. Use the link or the dashboard.".into()
        }
        Code::AlreadyEnded => message::too_late(entry),
        Code::UnknownHandoff => OVER.into(),
        code => format!("The code may not have arrived ({code}). Send it again."),
    }
}
