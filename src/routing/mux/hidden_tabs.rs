//! Keeps the tabs that handback opens for itself from the agent.
//!
//! The browser announces such a tab to every connection, before it tells us the tab's id. So while
//! one is being opened, an announcement that could be of it waits for the id.

use std::sync::Arc;

use chromiumoxide_cdp::cdp::{
    browser_protocol::target::DetachFromTargetParams,
    js_protocol::runtime::RunIfWaitingForDebuggerParams,
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Call, Hidden, Mux, Outputs, Route};
use crate::cdp::{
    self, ContextId, SessionId, TargetId,
    envelope::{self, Message, MessageKind},
    targets::TargetInfo,
};

#[derive(Debug, Clone)]
pub struct HiddenTab {
    pub context: ContextId,
    /// Its page, and the `tab` target round that. Empty while it is being opened.
    pub targets: Vec<TargetId>,
}

/// The fields of the `Target` events, each of which has some of them.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct TargetEvent {
    target_id: Option<TargetId>,
    target_info: Option<TargetInfo>,
    session_id: Option<SessionId>,
}

impl<R, L: Clone> Mux<R, L> {
    /// Returns the messages that waited, which are to be routed again.
    pub(in crate::routing) fn set_hidden_tabs(&mut self, tabs: Arc<[HiddenTab]>) -> Vec<String> {
        self.hidden_tabs = tabs;
        self.take_undecided()
    }

    /// `None` for a message that says nothing of a hidden tab.
    pub(super) fn hide_tabs(
        &mut self,
        text: &str,
        message: &Message,
        outputs: &mut Outputs<R, L>,
    ) -> Option<Route> {
        let method = match message.kind {
            MessageKind::Result(id) => {
                return self.list_without_tabs(id, message).map(Route::Masked);
            }
            MessageKind::Event(method) => method.strip_prefix("Target.")?,
            _ => return None,
        };
        let TargetEvent { target_id, target_info, session_id } = cdp::decode(message.body).ok()?;
        let target = target_info.as_ref().map(|info| info.target_id.clone()).or(target_id)?;
        if !self.is_hidden_tab(&target) {
            self.may_be_opening(&target_info?).then(|| self.undecided.push(text.into()))?;
            return Some(Route::Ours);
        }
        match (method, session_id) {
            ("attachedToTarget", Some(session)) if !self.hidden.contains_key(&session) => {
                self.dismiss(session, message.session, outputs);
            }
            ("detachedFromTarget", Some(session)) => self.forget(|_, hidden| hidden.top == session),
            _ => {}
        }
        Some(Route::Ours)
    }

    fn is_hidden_tab(&self, target: &TargetId) -> bool {
        self.hidden_tabs.iter().any(|tab| tab.targets.contains(target))
    }

    fn may_be_opening(&self, info: &TargetInfo) -> bool {
        let is_opening = |tab: &HiddenTab| {
            tab.targets.is_empty() && info.browser_context_id.as_ref() == Some(&tab.context)
        };
        matches!(&*info.kind, "tab" | "other") && self.hidden_tabs.iter().any(is_opening)
    }

    /// Ends a session that the agent was given unasked. The tab would wait for it to say "run".
    fn dismiss(&mut self, session: SessionId, parent: &str, outputs: &mut Outputs<R, L>) {
        let hidden = Hidden { top: session.clone(), target: None, events: None };
        self.hidden.insert(session.clone(), hidden);
        self.call(Call::unheard(session.clone(), &RunIfWaitingForDebuggerParams {}), None, outputs);
        let detach = DetachFromTargetParams { session_id: Some(session) };
        self.call(Call::unheard(SessionId::new(parent), &detach), None, outputs);
    }

    /// For the reply to `Target.getTargets`.
    fn list_without_tabs(&self, id: i32, message: &Message) -> Option<String> {
        message.body.strip_prefix(r#"{"targetInfos":"#)?;
        let mut reply: Value = cdp::decode(message.body).ok()?;
        reply["targetInfos"].as_array_mut()?.retain(|info| {
            TargetInfo::deserialize(info).is_ok_and(|info| {
                let is_blank = ["", "about:blank"].contains(&&*info.url);
                !(self.is_hidden_tab(&info.target_id) || (is_blank && self.may_be_opening(&info)))
            })
        });
        Some(envelope::result(id, message.session, reply))
    }
}

impl<R, L> Call<R, L> {
    /// A command whose reply is dropped.
    fn unheard(session: SessionId, command: &impl chromiumoxide_types::Command) -> Self {
        let (method, params) = (command.identifier().into(), json!(command).to_string());
        Self { session, method, params, reply: None, adopt: None }
    }
}
