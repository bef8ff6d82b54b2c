//! What stops a page until someone answers: its dialogs, HTTP sign-in, and the browser's chooser of
//! an account with an identity provider (FedCM).
//!
//! The first two may reach only the agent's session: a dialog that is older than ours, and a sign-in
//! when the agent intercepts requests. It is then borrowed, and answered there.

mod events;

use chromiumoxide_cdp::cdp::browser_protocol::{
    fed_cm,
    fetch::{
        AuthChallengeResponse, AuthChallengeResponseResponse as AuthAnswer, ContinueWithAuthParams,
    },
    page::HandleJavaScriptDialogParams,
};
use futures_util::{FutureExt, future::BoxFuture, stream::FuturesUnordered};

use super::ViewerHandle;
use crate::{
    cdp::TargetId,
    relay::{CdpError, Session},
    viewer::{Ask, Prompt, PromptReply, ViewerError},
};

struct OpenDialog {
    prompt: Prompt,
    tab: TargetId,
    session: Session,
    on_agents_session: bool,
    asker: Asker,
}

#[derive(PartialEq)]
enum Asker {
    Script,
    Server { request: String, realm: String },
    AccountChooser { dialog: String },
}

/// The oldest is shown first.
pub struct Dialogs {
    handle: ViewerHandle,
    open: Vec<OpenDialog>,
    /// Tabs whose dialogs have begun to reach our own session, so that borrowed ones are copies.
    heard: Vec<TargetId>,
    /// The requests that were given the last password. One that asks again was refused it.
    tried: Vec<String>,
    /// Answers on their way to a script. One gives its tab if a navigation stood in its way.
    pub answers: FuturesUnordered<BoxFuture<'static, Option<TargetId>>>,
}

impl Dialogs {
    pub fn new(handle: ViewerHandle) -> Self {
        let (open, heard, tried, answers) = Default::default();
        Self { handle, open, heard, tried, answers }
    }

    pub fn showing(&self) -> Option<&Prompt> {
        self.open.first().map(|open| &open.prompt)
    }

    pub fn stops_script_of(&self, tab: &TargetId) -> bool {
        self.open.iter().any(|open| open.tab == *tab && open.asker == Asker::Script)
    }

    pub fn reply(&mut self, reply: &PromptReply) {
        let Some(place) = self.open.iter().position(|open| open.prompt.id == reply.id) else {
            return;
        };
        if !self.handle.setup.handoff.touch() {
            return;
        }
        let open = self.open.remove(place);
        match (&open.asker, &open.prompt.ask, reply.choice) {
            _ if !reply.accept => self.cancel_all_like(open),
            (Asker::Script, ..) => self.answer_script(open, true, &reply.text),
            (Asker::Server { .. }, ..) => self.sign_in(open, reply),
            (Asker::AccountChooser { dialog }, Ask::Accounts { accounts, .. }, Some(choice))
                if choice < accounts.len() =>
            {
                open.session
                    .send_and_forget(fed_cm::SelectAccountParams::new(dialog, choice as i64));
            }
            (Asker::AccountChooser { .. }, ..) => self.cancel(open),
        }
    }

    /// A tab has closed, or has left the document that asked.
    pub fn forget(&mut self, tab: &TargetId) {
        self.open.retain(|open| open.tab != *tab);
    }

    /// Cancels what only our session could answer: detaching would leave the page stuck for good.
    /// What is borrowed goes back to the agent. A page that objects to being left is left all the
    /// same if `must_leave`. Returns whether the pages can run again.
    pub fn close(&mut self, must_leave: bool) -> bool {
        let ours: Vec<_> = self.open.extract_if(.., |open| !open.on_agents_session).collect();
        for open in ours {
            if must_leave && open.prompt.ask == Ask::Beforeunload {
                self.answer_script(open, true, "");
            } else {
                self.cancel(open);
            }
        }
        self.open.is_empty()
    }

    fn answer_script(&self, open: OpenDialog, accept: bool, text: &str) {
        let answer = HandleJavaScriptDialogParams { accept, prompt_text: Some(text.into()) };
        let (sent, handle) = (open.session.send(answer), self.handle.clone());
        let answering = async move {
            // Chromium's words once the next document is ready to replace the one that asks.
            let is_late =
                matches!(sent.await, Err(CdpError::Browser(why)) if why.contains("active page"));
            if is_late && accept && !matches!(open.prompt.ask, Ask::Alert { .. }) {
                handle.refuse(
                    ViewerError::Failed,
                    "The page was already leaving, and took that as Cancel.",
                );
            }
            is_late.then_some(open.tab)
        };
        self.answers.push(answering.boxed());
    }

    fn sign_in(&mut self, open: OpenDialog, reply: &PromptReply) {
        self.handle.setup.secrets.credentials(&reply.username, &reply.password);
        let response = AuthChallengeResponse {
            response: AuthAnswer::ProvideCredentials,
            username: Some(reply.username.clone()),
            password: Some(reply.password.clone()),
        };
        self.tried.clear();
        for OpenDialog { session, asker, .. } in self.with_same_realm(open) {
            if let Asker::Server { request, .. } = asker {
                session.send_and_forget(ContinueWithAuthParams::new(
                    request.clone(),
                    response.clone(),
                ));
                self.tried.push(request);
            }
        }
    }

    fn cancel_all_like(&mut self, open: OpenDialog) {
        for alike in self.with_same_realm(open) {
            self.cancel(alike);
        }
    }

    fn cancel(&self, open: OpenDialog) {
        match &open.asker {
            Asker::Script => self.answer_script(open, false, ""),
            Asker::Server { request, .. } => {
                let cancel = AuthChallengeResponse::new(AuthAnswer::CancelAuth);
                open.session.send_and_forget(ContinueWithAuthParams::new(request.clone(), cancel));
            }
            Asker::AccountChooser { dialog } => {
                open.session.send_and_forget(fed_cm::DismissDialogParams::new(dialog));
            }
        }
    }

    /// As in a browser, one answer serves every request that waits for the same realm.
    fn with_same_realm(&mut self, open: OpenDialog) -> Vec<OpenDialog> {
        let is_alike = |other: &mut OpenDialog| match (&open.asker, &other.asker) {
            (Asker::Server { realm, .. }, Asker::Server { realm: other_realm, .. }) => {
                realm == other_realm && open.prompt.origin == other.prompt.origin
            }
            _ => false,
        };
        let mut all: Vec<_> = self.open.extract_if(.., is_alike).collect();
        all.push(open);
        all
    }
}
