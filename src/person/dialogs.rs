//! What stops a page until someone answers: its dialogs, and HTTP sign-in.
//!
//! Either may reach only the agent's session: a dialog that is older than ours, and a sign-in when
//! the agent intercepts requests. It is then borrowed, and answered there.

use chromiumoxide_cdp::cdp::browser_protocol::{
    fetch::{
        AuthChallengeResponse, AuthChallengeResponseResponse as AuthAnswer, ContinueWithAuthParams,
    },
    page::HandleJavaScriptDialogParams,
};
use serde::Deserialize;

use super::ViewerHandle;
use crate::{
    cdp::TargetId,
    handoff::{self},
    relay::{Event, Session},
    viewer::{Ask, Prompt, PromptReply},
};

/// Further sign-ins are cancelled.
const MOST_OPEN: usize = 32;
const MOST_CHARS: usize = 4096;

struct OpenDialog {
    prompt: Prompt,
    tab: TargetId,
    session: Session,
    on_agents_session: bool,
    /// The paused request, for a sign-in.
    request: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Opening {
    url: String,
    message: String,
    #[serde(rename = "type")]
    kind: String,
    #[serde(default)]
    default_prompt: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct AuthRequired {
    request_id: String,
    auth_challenge: Challenge,
}

#[derive(Deserialize)]
struct Challenge {
    source: Option<String>,
    origin: String,
    realm: String,
}

/// The oldest is shown first.
pub struct Dialogs {
    handle: ViewerHandle,
    open: Vec<OpenDialog>,
    /// Tabs whose dialogs have begun to reach our own session, so that borrowed ones are copies.
    heard: Vec<TargetId>,
}

impl Dialogs {
    pub fn new(handle: ViewerHandle) -> Self {
        Self { handle, open: Vec::new(), heard: Vec::new() }
    }

    pub fn showing(&self) -> Option<&Prompt> {
        self.open.first().map(|open| &open.prompt)
    }

    /// Takes a dialog's opening or closing, or a `Fetch.authRequired`, that came on `session`.
    pub fn follow(
        &mut self,
        tab: &TargetId,
        session: Session,
        event: &Event,
        on_agents_session: bool,
    ) {
        let cut = |text: String| text.chars().take(MOST_CHARS).collect::<String>();
        let (origin, ask, request) = if event.method == "Fetch.authRequired" {
            let Some(AuthRequired { request_id, auth_challenge: challenge }) = event.parse() else {
                return;
            };
            // A proxy's password is the operator's or the agent's to give.
            if challenge.source.as_deref() == Some("Proxy") || self.open.len() >= MOST_OPEN {
                return continue_with_auth(
                    &session,
                    &request_id,
                    AuthChallengeResponse::new(AuthAnswer::Default),
                );
            }
            (challenge.origin, Ask::Auth { realm: cut(challenge.realm) }, Some(request_id))
        } else {
            match (on_agents_session, self.heard.contains(tab)) {
                (true, true) => return,
                (false, false) => self.heard.push(tab.clone()),
                _ => {}
            }
            let old = self.open.iter().position(|open| open.tab == *tab && open.request.is_none());
            let old = old.map(|place| self.open.remove(place));
            let Some(Opening { url, message, kind, default_prompt }) = event.parse() else {
                return;
            };
            let ask = match (kind.as_str(), cut(message)) {
                ("confirm", message) => Ask::Confirm { message },
                ("prompt", message) => Ask::Prompt { message, value: cut(default_prompt) },
                ("beforeunload", _) => Ask::Beforeunload,
                (_, message) => Ask::Alert { message },
            };
            // The same dialog from another session keeps its id, which the viewer may already have.
            if let Some(old) = old.filter(|old| old.prompt.ask == ask) {
                self.open.insert(0, OpenDialog { session, on_agents_session, ..old });
                return;
            }
            (url, ask, None)
        };
        let prompt = self.handle.prompt(handoff::origin(&origin), ask);
        self.open.push(OpenDialog {
            prompt,
            tab: tab.clone(),
            session,
            on_agents_session,
            request,
        });
    }

    pub fn reply(&mut self, reply: &PromptReply) {
        let Some(place) = self.open.iter().position(|open| open.prompt.id == reply.id) else {
            return;
        };
        if !self.handle.brief.handoff.touch() {
            return;
        }
        let open = self.open.remove(place);
        if open.request.is_none() {
            let (accept, prompt_text) = (reply.accept, Some(reply.text.clone()));
            return open
                .session
                .send_and_forget(HandleJavaScriptDialogParams { accept, prompt_text });
        }
        let mut response = AuthChallengeResponse::new(AuthAnswer::CancelAuth);
        if reply.accept {
            self.handle.brief.secrets.credentials(&reply.username, &reply.password);
            response.response = AuthAnswer::ProvideCredentials;
            response.username = Some(reply.username.clone());
            response.password = Some(reply.password.clone());
        }
        // As in a browser, one answer serves every request that waits for the same realm.
        let alike = |other: &mut OpenDialog| {
            (&other.prompt.origin, &other.prompt.ask) == (&open.prompt.origin, &open.prompt.ask)
        };
        let others: Vec<_> = self.open.extract_if(.., alike).collect();
        for OpenDialog { session, request, .. } in others.iter().chain([&open]) {
            if let Some(request) = request {
                continue_with_auth(session, request, response.clone());
            }
        }
    }

    /// A tab has closed, or has left the document that asked.
    pub fn forget(&mut self, tab: &TargetId) {
        self.open.retain(|open| open.tab != *tab);
    }

    /// Cancels what only our session could answer: detaching would leave the page stuck for good.
    /// What is borrowed goes back to the agent. Returns whether the pages can run again.
    pub fn close(&mut self) -> bool {
        for open in self.open.extract_if(.., |open| !open.on_agents_session) {
            match open.request {
                Some(request) => continue_with_auth(
                    &open.session,
                    &request,
                    AuthChallengeResponse::new(AuthAnswer::CancelAuth),
                ),
                None => open.session.send_and_forget(HandleJavaScriptDialogParams::new(false)),
            }
        }
        self.open.is_empty()
    }
}

fn continue_with_auth(session: &Session, request: &str, response: AuthChallengeResponse) {
    session.send_and_forget(ContinueWithAuthParams::new(request.to_owned(), response));
}
