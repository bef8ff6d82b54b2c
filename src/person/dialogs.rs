//! What stops a page until someone answers: its dialogs, and HTTP sign-in.
//!
//! Either may reach only the agent's session: a dialog that is older than ours, and a sign-in when
//! the agent intercepts requests. It is then borrowed, and answered there.

use serde::Deserialize;
use serde_json::json;

use super::{ViewerHandle, send_and_forget};
use crate::{
    cdp::TargetId,
    handoff::{self, life},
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
    agent_prompts: bool,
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
        agent_prompts: bool,
    ) -> Option<()> {
        let cut = |text: String| text.chars().take(MOST_CHARS).collect::<String>();
        let (origin, ask, request) = if event.method == "Fetch.authRequired" {
            let AuthRequired { request_id, auth_challenge: challenge } = event.parse()?;
            // A proxy's password is the operator's or the agent's to give.
            if challenge.source.as_deref() == Some("Proxy") || self.open.len() >= MOST_OPEN {
                continue_with_auth(&session, &request_id, json!({"response": "Default"}));
                return None;
            }
            (challenge.origin, Ask::Auth { realm: cut(challenge.realm) }, Some(request_id))
        } else {
            match (agent_prompts, self.heard.contains(tab)) {
                (true, true) => return None,
                (false, false) => self.heard.push(tab.clone()),
                _ => {}
            }
            let old = self.open.iter().position(|open| open.tab == *tab && open.request.is_none());
            let old = old.map(|place| self.open.remove(place));
            let Opening { url, message, kind, default_prompt } = event.parse()?;
            let ask = match (kind.as_str(), cut(message)) {
                ("confirm", message) => Ask::Confirm { message },
                ("prompt", message) => Ask::Prompt { message, value: cut(default_prompt) },
                ("beforeunload", _) => Ask::Beforeunload,
                (_, message) => Ask::Alert { message },
            };
            // The same dialog from another session keeps its id, which the viewer may already have.
            if let Some(old) = old.filter(|old| old.prompt.ask == ask) {
                self.open.insert(0, OpenDialog { session, agent_prompts, ..old });
                return None;
            }
            (url, ask, None)
        };
        let prompt = self.handle.prompt(handoff::origin(&origin), ask);
        self.open.push(OpenDialog { prompt, tab: tab.clone(), session, agent_prompts, request });
        Some(())
    }

    pub fn reply(&mut self, reply: &PromptReply) -> Option<()> {
        let place = self.open.iter().position(|open| open.prompt.id == reply.id)?;
        self.handle.brief.tell(life::LifeEvent::Touched).then_some(())?;
        let open = self.open.remove(place);
        if open.request.is_none() {
            let answer = json!({"accept": reply.accept, "promptText": reply.text});
            send_and_forget(&open.session, "Page.handleJavaScriptDialog", answer);
            return Some(());
        }
        let PromptReply { username, password, .. } = reply;
        let response = if reply.accept {
            self.handle.brief.secrets.credentials(username, password);
            json!({"response": "ProvideCredentials", "username": username, "password": password})
        } else {
            json!({"response": "CancelAuth"})
        };
        // As in a browser, one answer serves every request that waits for the same realm.
        let alike = |other: &mut OpenDialog| {
            (&other.prompt.origin, &other.prompt.ask) == (&open.prompt.origin, &open.prompt.ask)
        };
        let others: Vec<_> = self.open.extract_if(.., alike).collect();
        for OpenDialog { session, request, .. } in others.iter().chain([&open]) {
            request
                .iter()
                .for_each(|request| continue_with_auth(session, request, response.clone()));
        }
        Some(())
    }

    /// A tab has closed, or has left the document that asked.
    pub fn forget(&mut self, tab: &TargetId) {
        self.open.retain(|open| open.tab != *tab);
    }

    /// Cancels what only our session could answer: detaching would leave the page stuck for good.
    /// What is borrowed goes back to the agent. Returns whether the pages can run again.
    pub fn close(&mut self) -> bool {
        for open in self.open.extract_if(.., |open| !open.agent_prompts) {
            match open.request {
                Some(request) => {
                    continue_with_auth(&open.session, &request, json!({"response": "CancelAuth"}))
                }
                None => send_and_forget(
                    &open.session,
                    "Page.handleJavaScriptDialog",
                    json!({"accept": false}),
                ),
            }
        }
        self.open.is_empty()
    }
}

fn continue_with_auth(session: &Session, request: &str, response: serde_json::Value) {
    let params = json!({"requestId": request, "authChallengeResponse": response});
    send_and_forget(session, "Fetch.continueWithAuth", params);
}
