//! Prompts that are the person's to answer: dialogs, file choosers and HTTP sign-in.
//!
//! Playwright dismisses dialogs and browser-use accepts them, so during a takeover the agent is not
//! told. Whatever is still open at the end is delivered late, or the page would hang on it.

use std::collections::BTreeMap;

use chromiumoxide_cdp::cdp::browser_protocol::page::HandleJavaScriptDialogParams;
use serde_json::Value;

use super::{Action, ActivePause, Clock, PauseFilter, Verdict, inside};
use crate::{
    cdp::{
        self, ContextId, SessionId, TargetId,
        envelope::{self, Command, Message},
        sessions::Sessions,
    },
    handoff::HandoffId,
};

const OPENING: &str = "Page.javascriptDialogOpening";
const CLOSED: &str = "Page.javascriptDialogClosed";
const CHOOSER: &str = "Page.fileChooserOpened";
const AUTH: &str = "Fetch.authRequired";
/// Not events: these tell a takeover that a session has begun, or ceased, to hear of sign-ins.
const HEARS: &str = "Fetch.enable";
const HEARS_NO_MORE: &str = "Fetch.disable";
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

/// Whether the session hears of sign-ins after this command, if it has a bearing on that.
pub(super) fn hears_sign_ins_after(command: &Command) -> Option<bool> {
    if !matches!(&*command.method, "Fetch.enable" | "Fetch.disable") {
        return None;
    }
    let params: Value = cdp::decode(command.params()).unwrap_or_default();
    let takes_all = |pattern: &Value| {
        pattern["urlPattern"].as_str().is_none_or(|url| url == "*")
            && pattern["resourceType"].as_str().is_none_or(|kind| kind == "Document")
            && pattern["requestStage"] != "Response"
    };
    Some(
        params["handleAuthRequests"] == true
            && params["patterns"].as_array().is_none_or(|all| all.iter().any(takes_all)),
    )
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
        sessions: &Sessions,
        now: Clock,
    ) -> Verdict {
        let Some(method) = [OPENING, CLOSED, CHOOSER, AUTH].into_iter().find(|m| *m == method)
        else {
            return Verdict::Pass;
        };
        let Some((node, state)) =
            sessions.get(message.session).zip(self.states.get_mut(message.session))
        else {
            return Verdict::Pass;
        };
        let takeover = takeover_of(&self.pauses, node.context.as_ref());
        let params = message.body.to_owned();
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
            let (session, target) = (SessionId::new(message.session), node.target.clone());
            self.actions.push_back(Action::ForwardPrompt { to, session, target, method, params });
        }
        if hidden { Verdict::Taken } else { Verdict::Pass }
    }

    pub(super) fn set_hears_sign_ins(&mut self, session: &str, hears: bool, sessions: &Sessions) {
        let Some((node, state)) = sessions.get(session).zip(self.states.get_mut(session)) else {
            return;
        };
        if std::mem::replace(&mut state.prompts.hears_sign_ins, hears) != hears
            && let Some(to) = takeover_of(&self.pauses, node.context.as_ref())
        {
            let (session, target) = (SessionId::new(session), node.target.clone());
            let (method, params) = (if hears { HEARS } else { HEARS_NO_MORE }, "{}".into());
            self.actions.push_back(Action::ForwardPrompt { to, session, target, method, params });
        }
    }

    fn on_target<'a>(
        &'a self,
        target: &'a TargetId,
        sessions: &'a Sessions,
    ) -> impl Iterator<Item = (&'a SessionId, &'a Prompts)> {
        let on_target = sessions.iter().filter(move |(_, node)| node.target == *target);
        on_target.filter_map(|(id, _)| Some((id, &self.states.get(id)?.prompts)))
    }

    /// Notes a command of our own on the agent's session.
    pub fn we_sent(&mut self, session: &SessionId, method: &str, params: &str) {
        if let (Some(state), "Fetch.continueWithAuth") = (self.states.get_mut(session), method) {
            let answer: Value = cdp::decode(params).unwrap_or_default();
            state.prompts.sign_ins.remove(answer["requestId"].as_str().unwrap_or_default());
        }
    }

    /// A dialog older than the person's session can only be answered on the agent's.
    pub(super) fn forward_open_prompts(&mut self, pause: usize, sessions: &Sessions) {
        let scope = &self.pauses[pause].scope;
        for (session, state) in inside(&mut self.states, sessions, &scope.context) {
            let Some(node) = sessions.get(session.as_ref()) else { continue };
            let hears = (scope.takeover && state.prompts.hears_sign_ins).then_some((HEARS, "{}"));
            let dialog = state.prompts.dialog.as_ref().map(|dialog| (OPENING, &*dialog.params));
            for (method, params) in [hears, dialog].into_iter().flatten() {
                self.actions.push_back(Action::ForwardPrompt {
                    to: scope.id.clone(),
                    session: session.clone(),
                    target: node.target.clone(),
                    method,
                    params: params.into(),
                });
            }
        }
    }

    /// A client does not answer a dialog twice, so one whose answer is refused would stay for good.
    pub(super) fn dismiss_dialog(&mut self, target: &TargetId, sessions: &Sessions) {
        let is_asked = |prompts: &Prompts| prompts.dialog.as_ref().is_some_and(|open| !open.hidden);
        let asked = self.on_target(target, sessions).find(|(_, prompts)| is_asked(prompts));
        if let Some(session) = asked.map(|(session, _)| session.clone()) {
            self.actions
                .push_back(Action::send(session, &HandleJavaScriptDialogParams::new(false)));
        }
    }

    pub(super) fn return_prompts(&mut self, sessions: &Sessions) {
        for (session, state) in &mut self.states {
            let session = session.as_ref();
            if takeover_of(&self.pauses, sessions.context_of(session)).is_some() {
                continue;
            }
            let mut deliver = |method, params: &str| {
                self.actions.push_back(Action::ToAgent(envelope::event(session, method, params)));
            };
            let prompts = &mut state.prompts;
            if let Some(dialog) = prompts.dialog.as_mut().filter(|dialog| dialog.hidden) {
                dialog.hidden = false;
                deliver(OPENING, &dialog.params);
            }
            std::mem::take(&mut prompts.sign_ins).values().for_each(|params| deliver(AUTH, params));
        }
    }
}
