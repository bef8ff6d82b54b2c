//! What each of the browser's events means for a takeover. `None` is an event that means nothing.

use std::time::Duration;

use futures_util::FutureExt;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::sleep;

use super::AttachedTakeover;
use crate::{
    cdp::{
        TargetId,
        targets::{Attached, TargetInfoReply},
    },
    person::{
        PageFrame, Report, ended_session, input_loop::FileChooser, send_and_forget, tabs::PersonTab,
    },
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

impl AttachedTakeover<'_> {
    pub(super) fn is_the_end(&self, event: &Event) -> bool {
        ended_session(event).is_some_and(|session| session == self.tabs.raised().session.id())
    }

    pub(super) fn follow(&mut self, event: &Event) -> Option<()> {
        match event.method.as_str() {
            "Target.targetCreated" | "Target.targetInfoChanged" => self.discovered(event),
            "Target.attachedToTarget" => self.attached(event),
            "Target.detachedFromTarget" | "Inspector.targetCrashed" => self.detached(event),
            _ => self.happened_in_tab(event),
        }
    }

    pub(super) fn show_agent_prompt(
        &mut self,
        AgentPrompt { session, target, event }: AgentPrompt,
    ) -> Option<()> {
        let has_it = |tab: &PersonTab| tab.id == target || tab.frames.contains_key(target.as_ref());
        let popup = self.family.iter().map(|(popup, _)| popup).find(|popup| **popup == target);
        let tab = self.tabs.find(has_it).map(|tab| &tab.id).or(popup)?;
        self.dialogs.follow(tab, session, &event, true)
    }

    fn discovered(&mut self, event: &Event) -> Option<()> {
        let TargetInfoReply { target_info: info } = event.parse()?;
        if let Some(tab) = self.tabs.find(|tab| tab.id == info.target_id) {
            // A popup may navigate before its session is listening.
            if !info.url.is_empty() {
                (tab.title, tab.url) = (info.title, info.url);
            }
            return None;
        }
        let is_family = |id: &TargetId| self.family.iter().any(|(popup, _)| popup == id);
        let opener =
            info.opener_id.clone().filter(|id| *id == self.tabs.raised().id || is_family(id))?;
        if info.is_page() && self.tabs.has_room() && !is_family(&info.target_id) {
            let attach = json!({"targetId": info.target_id, "flatten": true});
            send_and_forget(&self.browser, "Target.attachToTarget", attach);
            self.family.push((info.target_id, opener));
        }
        Some(())
    }

    fn attached(&mut self, event: &Event) -> Option<()> {
        let Attached { session_id, target_info: info, .. } = event.parse()?;
        let (session, id) = (self.browser.child(&session_id), info.target_id);
        if info.kind == "iframe" {
            let tab = self.tabs.find(|tab| tab.carries(event.session.as_ref()))?;
            tab.frames.insert(id.into(), session.clone());
            self.prepare_frame(&session);
            return Some(());
        }
        let (_, opener) = self.family.iter().find(|(popup, _)| *popup == id)?;
        let opener = Some(opener.clone());
        self.tabs.add(PersonTab {
            opener,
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
            send_and_forget(&session, "Runtime.runIfWaitingForDebugger", json!({}));
            None
        };
        self.chores.push(letting_run.boxed());
        Some(())
    }

    fn detached(&mut self, event: &Event) -> Option<()> {
        let session = ended_session(event)?;
        if let Some(gone) = self.tabs.remove(&session) {
            self.family.retain(|(popup, _)| *popup != gone.id);
            self.dialogs.forget(&gone.id);
        }
        self.tabs
            .find(|tab| tab.carries(&session))?
            .frames
            .retain(|_, frame| frame.id() != session);
        Some(())
    }

    fn happened_in_tab(&mut self, event: &Event) -> Option<()> {
        let session = self.browser.child(&event.session);
        let in_view = self.tabs.active().carries(session.id());
        let tab = self.tabs.find(|tab| tab.carries(session.id()))?;
        let id = tab.id.clone();
        let is_top_frame = || event.parse::<Value>().is_some_and(|of| of["frameId"] == id.as_ref());
        match event.method.as_str() {
            "Fetch.requestPaused" => {
                let request = json!({"requestId": event.parse::<Value>()?["requestId"]});
                send_and_forget(&session, "Fetch.continueRequest", request);
            }
            "Page.javascriptDialogOpening"
            | "Page.javascriptDialogClosed"
            | "Fetch.authRequired" => {
                // A link that may only watch leaves dialogs to the script that is still running.
                self.handle.brief.rights.drive.then_some(())?;
                self.dialogs.follow(&id, session, event, false)?;
            }
            "Page.fileChooserOpened" if in_view => {
                let ChooserOpened { frame_id: frame, mode, backend_node_id: node } =
                    event.parse()?;
                let multiple = mode == "selectMultiple";
                self.file_choosers.try_send(FileChooser { session, frame, node, multiple }).ok()?;
            }
            "Page.frameNavigated" => {
                let PageFrame { loader_id: loader, url, .. } = PageFrame::new_top(event)?;
                tab.url.clone_from(&url);
                self.dialogs.forget(&id);
                if in_view {
                    self.handle.screencast().iter().for_each(|cast| cast.navigated());
                    self.frame_tree.send_modify(|frame_tree| frame_tree.document += 1);
                }
                self.read_tab(&id);
                self.handle.brief.report(Report::Navigated { target: id, loader, url });
            }
            "Page.frameStartedLoading" if is_top_frame() => tab.loading = true,
            "Page.frameStoppedLoading" if is_top_frame() => {
                tab.loading = false;
                self.read_tab(&id);
            }
            "Page.navigatedWithinDocument" if is_top_frame() => self.read_tab(&id)?,
            "Page.screencastVisibilityChanged" if in_view => {
                self.covered = event.parse::<Value>()?["visible"] == false;
            }
            method if method.starts_with("DOMStorage.") => self.storage.follow(event),
            _ => {}
        }
        Some(())
    }
}
