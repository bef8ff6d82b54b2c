//! Prompts that are the person's to answer: dialogs, file choosers and HTTP sign-in.
//!
//! Playwright dismisses dialogs and browser-use accepts them, so during a takeover the agent is not
//! told. Whatever is still open at the end is delivered late, or the page would hang on it.

use std::{collections::BTreeMap, time::Instant};

use serde_json::Value;

use super::{Action, ActivePause, PauseFilter, Verdict};
use crate::{
    cdp::{
        self, ContextId, TargetId,
        envelope::{self, Command, Message},
    },
    handoff::HandoffId,
};

const OPENING: &str = "Page.javascriptDialogOpening";
const CLOSED: &str = "Page.javascriptDialogClosed";
const CHOOSER: &str = "Page.fileChooserOpened";
const AUTH: &str = "Fetch.authRequired";
const MAX_SIGN_INS: usize = 64;

#[derive(Debug, Default)]
pub(super) struct Prompts {
    dialog: Option<Dialog>,
    /// The session is asked about the sign-in of any document.
    hears_sign_ins: bool,
    /// The parameters of each hidden challenge, by request id.
    sign_ins: BTreeMap<String, String>,
}

#[derive(Debug)]
struct Dialog {
    params: String,
    hidden: bool,
}

impl Prompts {
    pub fn note_command(&mut self, command: &Command) {
        if matches!(&*command.method, "Fetch.enable" | "Fetch.disable") {
            let params: Value = cdp::decode(command.params()).unwrap_or_default();
            let takes_all = |pattern: &Value| {
                pattern["urlPattern"].as_str().is_none_or(|url| url == "*")
                    && pattern["resourceType"].as_str().is_none_or(|kind| kind == "Document")
                    && pattern["requestStage"] != "Response"
            };
            self.hears_sign_ins = params["handleAuthRequests"] == true
                && params["patterns"].as_array().is_none_or(|all| all.iter().any(takes_all));
        }
    }
}

fn takeover_of(pauses: &[ActivePause], context: Option<&ContextId>) -> Option<HandoffId> {
    let mut scopes = pauses.iter().rev().map(|pause| &pause.scope);
    scopes.find(|scope| scope.takeover && Some(&scope.context) == context).map(|s| s.id.clone())
}

impl PauseFilter {
    pub(super) fn prompted(
        &mut self,
        method: &str,
        message: &Message,
        now: impl Fn() -> Instant,
    ) -> Verdict {
        let Some(method) = [OPENING, CLOSED, CHOOSER, AUTH].into_iter().find(|m| *m == method)
        else {
            return Verdict::Pass;
        };
        let Some(node) = self.sessions.get_mut(message.session) else { return Verdict::Pass };
        let takeover = takeover_of(&self.pauses, node.context.as_ref());
        let (state, params) = (&mut node.state, message.body.to_owned());
        let hidden = match method {
            OPENING => {
                let hidden = takeover.is_some();
                state.prompts.dialog = Some(Dialog { params: params.clone(), hidden });
                if !hidden {
                    (state.gesture.answering_dialog, state.gesture.latest) = (true, Some(now()));
                }
                hidden
            }
            CLOSED => {
                state.gesture.answering_dialog = false;
                state.prompts.dialog.take().is_some_and(|dialog| dialog.hidden)
            }
            CHOOSER if takeover.is_some() => return Verdict::Taken,
            AUTH if takeover.is_some() && state.prompts.sign_ins.len() < MAX_SIGN_INS => {
                let event: Value = cdp::decode(&params).unwrap_or_default();
                // The credentials for a proxy are the agent's to give.
                if event["authChallenge"]["source"] == "Proxy" {
                    return Verdict::Pass;
                }
                let request = event["requestId"].as_str().unwrap_or_default();
                state.prompts.sign_ins.insert(request.into(), params.clone());
                true
            }
            _ => return Verdict::Pass,
        };
        // An approval only shows a dialog, which stays the agent's to answer.
        let covering =
            self.pauses.iter().rfind(|pause| Some(&pause.scope.context) == node.context.as_ref());
        if let Some(to) = takeover.or(covering.map(|pause| pause.scope.id.clone())) {
            let (session, target) = (message.session.into(), node.target.clone());
            self.actions.push_back(Action::ForwardPrompt { to, session, target, method, params });
        }
        if hidden { Verdict::Taken } else { Verdict::Pass }
    }

    pub fn hears_sign_ins(&self, tab: &TargetId) -> bool {
        self.sessions
            .iter()
            .any(|(_, node)| node.target == *tab && node.state.prompts.hears_sign_ins)
    }

    /// Notes a command of our own on the agent's session.
    pub fn we_sent(&mut self, session: &str, method: &str, params: &str) {
        if let (Some(node), "Fetch.continueWithAuth") = (self.sessions.get_mut(session), method) {
            let answer: Value = cdp::decode(params).unwrap_or_default();
            node.state.prompts.sign_ins.remove(answer["requestId"].as_str().unwrap_or_default());
        }
    }

    /// A dialog older than the person's session can only be answered on the agent's.
    pub(super) fn forward_open_dialogs(&mut self, pause: usize) {
        let scope = &self.pauses[pause].scope;
        for (session, node) in self.sessions.in_context(&scope.context) {
            if let Some(dialog) = &node.state.prompts.dialog {
                self.actions.push_back(Action::ForwardPrompt {
                    to: scope.id.clone(),
                    session: session.clone(),
                    target: node.target.clone(),
                    method: OPENING,
                    params: dialog.params.clone(),
                });
            }
        }
    }

    /// A client does not answer a dialog twice, so one whose answer is refused would stay for good.
    pub(super) fn dismiss_dialog(&mut self, target: &TargetId) {
        let is_asked = |dialog: &Dialog| !dialog.hidden;
        let mut sessions = self.sessions.iter().filter(|(_, node)| node.target == *target);
        if let Some((session, _)) =
            sessions.find(|(_, node)| node.state.prompts.dialog.as_ref().is_some_and(is_asked))
        {
            self.actions.push_back(Action::Send {
                session: session.clone(),
                method: "Page.handleJavaScriptDialog".into(),
                params: r#"{"accept":false}"#.into(),
            });
        }
    }

    pub(super) fn return_prompts(&mut self) {
        for (session, node) in self.sessions.iter_mut() {
            if takeover_of(&self.pauses, node.context.as_ref()).is_some() {
                continue;
            }
            let mut deliver = |method, params: &str| {
                self.actions.push_back(Action::ToAgent(envelope::event(session, method, params)));
            };
            let prompts = &mut node.state.prompts;
            if let Some(dialog) = prompts.dialog.as_mut().filter(|dialog| dialog.hidden) {
                dialog.hidden = false;
                deliver(OPENING, &dialog.params);
            }
            std::mem::take(&mut prompts.sign_ins).values().for_each(|params| deliver(AUTH, params));
        }
    }
}
