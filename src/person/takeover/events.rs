//! What each of the browser's events means for a takeover.

use std::time::Duration;

use chromiumoxide_cdp::cdp::{browser_protocol::fetch, js_protocol::runtime};
use futures_util::FutureExt;
use serde::Deserialize;

use tokio::time::sleep;

use super::AttachedTakeover;
use crate::{
    cdp::{
        TargetId,
        targets::{Attached, TargetInfo, TargetInfoReply},
    },
    person::{PageFrame, ended_session, foreground, input_loop::FileChooser, tabs::PersonTab},
    relay::{AgentPrompt, Event},
};

/// How long the agent's client gets to set a popup up and let it run. Some never let it run.
const AGENTS_TURN: Duration = Duration::from_secs(1);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ChooserOpened {
    frame_id: String,
    mode: String,
    backend_node_id: Option<i64>,
}

/// The fields of small events, each of which has one of them.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct SmallEvent {
    frame_id: String,
    request_id: String,
    visible: bool,
}

impl AttachedTakeover<'_> {
    pub(super) fn is_the_end(&self, event: &Event) -> bool {
        ended_session(event).is_some_and(|session| session == self.tabs.raised().session.id())
    }

    pub(super) fn follow(&mut self, event: &Event) {
        if let Some(session) = ended_session(event) {
            self.detached(&session);
        } else if !event.method.starts_with("Target.") {
            self.happened_in_tab(event);
        } else if let Some(attached) = event.parse() {
            self.attached(event.session.as_ref(), attached);
        } else if let Some(TargetInfoReply { target_info }) = event.parse() {
            self.discovered(target_info);
        }
    }

    pub(super) fn show_agent_prompt(&mut self, prompt: AgentPrompt) {
        let AgentPrompt { session, target, event } = prompt;
        let has_it = |tab: &PersonTab| tab.id == target || tab.frames.contains_key(target.as_ref());
        let popup = self.family.iter().map(|(popup, _)| popup).find(|popup| **popup == target);
        if let Some(tab) = self.tabs.find(has_it).map(|tab| &tab.id).or(popup) {
            self.dialogs.follow(tab, session, &event, true);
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

    fn attached(&mut self, parent: &str, attached: Attached) {
        let Attached { session_id, target_info: info, .. } = attached;
        let (session, id) = (self.browser.child(&session_id), info.target_id);
        if info.kind == "iframe" {
            let Some(tab) = self.tabs.find(|tab| tab.carries(parent)) else { return };
            tab.frames.insert(id.into(), session.clone());
            return self.prepare_frame(&session);
        }
        let Some((_, opener)) = self.family.iter().find(|(popup, _)| *popup == id) else { return };
        self.tabs.add(PersonTab {
            opener: Some(opener.clone()),
            url: info.url,
            title: info.title,
            ..PersonTab::new(id.clone(), session.clone())
        });
        self.prepare_tab(&id);
        if !self.older.contains(&id) || self.returning_to.as_ref() == Some(&id) {
            self.tabs.select(id.as_ref());
        }
        let letting_run = async move {
            sleep(AGENTS_TURN).await;
            session.send_and_forget(runtime::RunIfWaitingForDebuggerParams {});
            None
        };
        self.chores.push(letting_run.boxed());
    }

    fn detached(&mut self, session: &str) {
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
            "Fetch.requestPaused" => {
                session.send_and_forget(fetch::ContinueRequestParams::new(small().request_id));
            }
            // A link that may only watch leaves dialogs to the script that is still running.
            "Page.javascriptDialogOpening"
            | "Page.javascriptDialogClosed"
            | "Fetch.authRequired"
                if self.handle.brief.rights.drive =>
            {
                self.dialogs.follow(&id, session, event, false);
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
                self.dialogs.forget(&id);
                if in_view {
                    if let Some(cast) = self.handle.screencast() {
                        cast.navigated();
                    }
                    self.frame_tree.send_modify(|frame_tree| frame_tree.document += 1);
                }
                self.read_tab(&id);
                self.handle.brief.secrets.navigated(&id, &loader, &url);
                self.handle.brief.handoff.navigated(id, loader, &url);
            }
            "Page.frameStartedLoading" if is_top_frame() => tab.loading = true,
            "Page.frameStoppedLoading" if is_top_frame() => {
                tab.loading = false;
                self.read_tab(&id);
            }
            "Page.navigatedWithinDocument" if is_top_frame() => self.read_tab(&id),
            "Page.screencastVisibilityChanged" if in_view => self.covered = !small().visible,
            method if method.starts_with("DOMStorage.") => self.storage.follow(event),
            _ => {}
        }
    }
}
