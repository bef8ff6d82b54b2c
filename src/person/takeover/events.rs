//! What each of the browser's events means for a takeover.

use std::time::Duration;

use chromiumoxide_cdp::cdp::{browser_protocol::target, js_protocol::runtime};
use futures_util::FutureExt;
use serde::Deserialize;

use tokio::time::sleep;

use super::{
    AttachedTakeover,
    requests::{self, DIALOG_CLOSING},
};
use crate::{
    cdp::{
        SessionId, TargetId,
        targets::{Attached, TargetInfo, TargetInfoReply},
    },
    lock,
    page::blocked::{DETOUR, app_scheme},
    person::{
        Exit, PageFrame, ended_session, foreground, forms, input_loop::FileChooser, tabs::PersonTab,
    },
    relay::{AgentPrompt, Event, Session},
    viewer::ObstacleKind,
};

/// How long the agent's client gets to set a popup up and let it run. Some never let it run.
const AGENTS_TURN: Duration = Duration::from_secs(1);
const MOST_SCHEME_CHARS: usize = 40;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ChooserOpened {
    frame_id: String,
    mode: String,
    backend_node_id: Option<i64>,
}

/// The fields of small events, each of which has some of them.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct SmallEvent {
    frame_id: String,
    url: String,
    reason: String,
    visible: bool,
}

impl AttachedTakeover<'_> {
    pub(super) fn is_the_end(&self, event: &Event) -> bool {
        ended_session(event).is_some_and(|session| session == *self.tabs.raised().session.id())
    }

    /// A sign-in popup closes itself when it has done its work, and its opener goes on.
    pub(super) fn lose_tab(&mut self, event: &Event) -> Exit {
        let raised = self.tabs.raised();
        let has_closed = event.method == "Target.detachedFromTarget";
        match raised.opener.clone() {
            Some(opener) if has_closed && self.handle.setup.handoff.move_to(opener.clone()) => {
                self.lasting.front.take_if(|front| *front == raised.id);
                Exit::Moved
            }
            _ => Exit::TabGone,
        }
    }

    /// Tells the person, if this is a link to an app.
    pub(super) fn decline_app(&mut self, address: &str) -> bool {
        let Some(scheme) = app_scheme(address).filter(|_| self.handle.setup.rights.drive) else {
            return false;
        };
        self.lookout.declined(ObstacleKind::AppLink {
            scheme: scheme.chars().take(MOST_SCHEME_CHARS).collect(),
        });
        true
    }

    pub(super) fn follow(&mut self, event: &Event) {
        if let Some(session) = ended_session(event) {
            self.detached(&session);
        } else if !event.method.starts_with("Target.") {
            self.happened_in_tab(event);
        } else if let Some(attached) = event.parse() {
            self.attached(&event.session, attached);
        } else if let Some(TargetInfoReply { target_info }) = event.parse() {
            self.discovered(target_info);
        }
    }

    pub(super) fn show_agent_prompt(&mut self, prompt: AgentPrompt) {
        let AgentPrompt { session, target, event } = prompt;
        if let "Fetch.enable" | "Fetch.disable" = event.method.as_str() {
            return self.lasting.listeners.set(session, target, event.method == "Fetch.enable");
        }
        let has_it = |tab: &PersonTab| tab.id == target || tab.frames.contains_key(target.as_ref());
        let popup = self.family.iter().map(|(popup, _)| popup).find(|popup| **popup == target);
        if let Some(tab) = self.tabs.find(has_it).map(|tab| &tab.id).or(popup).cloned() {
            self.follow_dialog(&tab, session, &event, true);
        }
    }

    fn follow_dialog(
        &mut self,
        tab: &TargetId,
        session: Session,
        event: &Event,
        on_agents_session: bool,
    ) {
        self.dialogs.follow(tab, session, event, on_agents_session);
        if event.method == "Page.javascriptDialogClosed" {
            self.offer_next_document(tab, DIALOG_CLOSING);
        }
    }

    fn discovered(&mut self, info: TargetInfo) {
        if let Some(tab) = self.tabs.find(|tab| tab.id == info.target_id) {
            // A popup may navigate before its session is listening.
            if !info.url.is_empty() {
                (tab.title, tab.url) = (info.title, info.url);
            }
            return;
        }
        if self.is_prerender_in_the_way(&info) && self.prerenders.insert(info.target_id.clone()) {
            return self.browser.send_and_forget(foreground::attach_to(&info.target_id));
        }
        // It would be a blank tab that takes no input.
        if let Some(opener) =
            self.tabs.find(|tab| tab.opens_app && Some(&tab.id) == info.opener_id.as_ref())
            && !self.older.contains(&info.target_id)
            && info.url.is_empty()
        {
            opener.opens_app = false;
            self.browser.send_and_forget(target::CloseTargetParams::new(info.target_id));
            return;
        }
        let is_family = |id: &TargetId| self.family.iter().any(|(popup, _)| popup == id);
        let is_new = info.is_page() && self.tabs.has_room() && !is_family(&info.target_id);
        if let Some(opener) = info.opener_id
            && is_new
            && (opener == self.tabs.raised().id || is_family(&opener))
        {
            self.browser.send_and_forget(foreground::attach_to(&info.target_id));
            self.family.push((info.target_id, opener));
        }
    }

    fn is_prerender_in_the_way(&self, info: &TargetInfo) -> bool {
        let setup = &self.handle.setup;
        setup.rights.drive
            && info.subtype.as_deref() == Some("prerender")
            && info.browser_context_id.as_ref() == Some(&setup.context)
    }

    fn attached(&mut self, parent: &SessionId, attached: Attached) {
        let Attached { session_id, target_info: info, .. } = attached;
        let (session, id) = (self.browser.child(&session_id), info.target_id);
        if info.kind == "iframe" {
            let Some(tab) = self.tabs.find(|tab| tab.carries(parent)) else { return };
            tab.frames.insert(id.into(), session.clone());
            if tab.intercepted {
                requests::intercept(&session);
            }
            return self.prepare_frame(&session);
        }
        if self.prerenders.contains(&id) {
            // This discards it. `Target.closeTarget` would close the tab that it waits behind.
            return session.send_and_forget(runtime::EvaluateParams::new("window.close()"));
        }
        let Some((_, opener)) = self.family.iter().find(|(popup, _)| *popup == id) else { return };
        self.tabs.add(PersonTab {
            opener: Some(opener.clone()),
            url: info.url,
            title: info.title,
            ..PersonTab::new(id.clone(), session.clone())
        });
        self.prepare_tab(&id);
        if !self.older.contains(&id) || self.lasting.active.as_ref() == Some(&id) {
            self.tabs.select(id.as_ref());
        }
        let letting_run = async move {
            sleep(AGENTS_TURN).await;
            session.send_and_forget(runtime::RunIfWaitingForDebuggerParams {});
            None
        };
        self.chores.push(letting_run.boxed());
    }

    fn detached(&mut self, session: &SessionId) {
        if let Some(gone) = self.tabs.remove(session) {
            self.family.retain(|(popup, _)| *popup != gone.id);
            self.dialogs.forget(&gone.id);
        }
        if let Some(tab) = self.tabs.find(|tab| tab.carries(session)) {
            tab.frames.retain(|_, frame| frame.id() != session);
        }
    }

    fn happened_in_tab(&mut self, event: &Event) {
        let session = self.browser.child(&event.session);
        let in_view = self.tabs.active().carries(session.id());
        let Some(tab) = self.tabs.find(|tab| tab.carries(session.id())) else { return };
        let id = tab.id.clone();
        let small = || event.parse::<SmallEvent>().unwrap_or_default();
        let is_top_frame = || small().frame_id == id.as_ref();
        match event.method.as_str() {
            "Fetch.requestPaused" => self.request_paused(&id, &session, event),
            // A link that may only watch leaves dialogs to the script that is still running.
            "Page.javascriptDialogOpening"
            | "Page.javascriptDialogClosed"
            | "Fetch.authRequired"
                if self.handle.setup.rights.drive =>
            {
                self.follow_dialog(&id, session, event, false);
            }
            "Network.requestWillBeSent" => {
                lock(&self.handle.setup.trail).requested(id.as_ref(), event);
                forms::note_request(&mut lock(&self.handle.forms.traffic), event);
            }
            "FedCm.dialogShown" | "FedCm.dialogClosed" => {
                self.dialogs.follow_chooser(&id, &tab.url, session, event)
            }
            // The only event that tells of a navigation that our script has refused.
            "Page.frameScheduledNavigation" => drop(self.decline_app(&small().url)),
            "Page.windowOpen" => {
                let opens_app = self.decline_app(&small().url);
                if let Some(tab) = self.tabs.find(|tab| tab.id == id) {
                    tab.opens_app = opens_app;
                }
            }
            "Page.frameRequestedNavigation" if is_top_frame() => {
                let SmallEvent { url, reason, .. } = small();
                tab.destination = Some(url).filter(|_| reason != "formSubmissionPost");
            }
            "Page.fileChooserOpened" if in_view => {
                let Some(opened) = event.parse() else { return };
                let ChooserOpened { frame_id: frame, mode, backend_node_id: node } = opened;
                let multiple = mode == "selectMultiple";
                self.file_choosers.try_send(FileChooser { session, frame, node, multiple }).ok();
            }
            "Page.frameNavigated" => {
                let Some(PageFrame { loader_id: loader, url, .. }) = PageFrame::new_top(event)
                else {
                    return;
                };
                tab.url.clone_from(&url);
                (tab.destination, tab.next_document) = (None, None);
                tab.on_detour &= url == DETOUR;
                self.dialogs.forget(&id);
                if in_view {
                    if let Some(cast) = self.handle.screencast() {
                        cast.navigated();
                    }
                    self.frame_tree.send_modify(|frame_tree| frame_tree.document += 1);
                }
                self.read_tab(&id);
                self.handle.setup.secrets.navigated(&id, &loader, &url);
                self.handle.setup.handoff.navigated(id, loader, &url);
            }
            "Page.frameStartedLoading" if is_top_frame() => tab.loading = true,
            "Page.frameStoppedLoading" if is_top_frame() => {
                (tab.loading, tab.destination) = (false, None);
                self.read_tab(&id);
            }
            "Page.navigatedWithinDocument" if is_top_frame() => {
                self.handle.setup.handoff.visited(&small().url);
                self.read_tab(&id);
            }
            "Page.screencastVisibilityChanged" if in_view => self.covered = !small().visible,
            method if method.starts_with("Network.") => {
                forms::note_request(&mut lock(&self.handle.forms.traffic), event);
            }
            method if method.starts_with("DOMStorage.") => self.lasting.storage.follow(event),
            _ => {}
        }
    }
}
