//! A takeover on one connection, from setting a tab up for the person to leaving it as it was.
//!
//! The loop here never waits for a page: one with an open dialog or a slow navigation answers
//! nothing, and the way out of both passes through this loop.

mod ending;
mod events;
mod lookout;
mod moving;
mod requests;
mod setup;

use std::{collections::HashSet, time::Duration};

use chromiumoxide_cdp::cdp::{browser_protocol::page, js_protocol::runtime};
use futures_util::{FutureExt, StreamExt, future::BoxFuture, stream::FuturesUnordered};
use tokio::{
    sync::{mpsc, watch},
    time::{Instant, sleep_until},
};

use self::{lookout::Lookout, moving::drive, requests::SignInListeners};
use super::{
    Exit, ViewerHandle,
    dialogs::Dialogs,
    focus::FrameTree,
    foreground::TabSessions,
    forms::{FormCall, Forms},
    input_loop::{Cues, FileChooser, Inbox, InputLoop},
    qr,
    storage::{Items, Storage},
    tabs::{History, PersonTab, Tabs},
    viewer_handle::{InputJob, UrgentInput},
};
use crate::{
    cdp::{TargetId, targets::TargetInfo},
    handoff,
    relay::{AgentPrompt, Attachment, Session},
    viewer::{ObstacleKind, ToViewer, ViewerError},
};

/// The least time between two attempts to keep the tab in view in front.
const REFRONT: Duration = Duration::from_secs(1);

pub(super) struct Takeover {
    handle: ViewerHandle,
    input_loop: InputLoop,
    inbox: Inbox,
    forms: Forms,
    orders: mpsc::Receiver<UrgentInput>,
    agent_prompts: mpsc::Receiver<AgentPrompt>,
    lasting: Lasting,
}

/// What is known of the browser from one connection to the next.
#[derive(Default)]
struct Lasting {
    storage: Storage,
    listeners: SignInListeners,
    /// The tab that was in front before the person came.
    front: Option<TargetId>,
    /// The tab that the person was looking at.
    active: Option<TargetId>,
}

/// What is known of the browser on one connection.
struct AttachedTakeover<'a> {
    handle: ViewerHandle,
    browser: Session,
    tabs: Tabs,
    dialogs: Dialogs,
    lookout: Lookout,
    lasting: &'a mut Lasting,
    /// Targets from before this connection. The view does not jump to these.
    older: HashSet<TargetId>,
    /// Popups that are attached or being attached, with their opener.
    family: Vec<(TargetId, TargetId)>,
    /// Pages that were prerendered before we forbade it.
    prerenders: HashSet<TargetId>,

    frame_tree: watch::Sender<FrameTree>,
    file_choosers: mpsc::Sender<FileChooser>,
    /// Not tasks, so that their results are taken in the order of the browser's answers.
    chores: FuturesUnordered<BoxFuture<'static, Option<BackgroundResult>>>,
    /// Another tab has come in front of the one in view, which is then not drawn.
    covered: bool,
    refront_at: Instant,
}

/// The result of a command that the loop did not wait for.
enum BackgroundResult {
    History(TargetId, History),
    Storage(String, Items),
    ScriptEnded(TargetId),
}

impl Takeover {
    pub fn new(
        handle: ViewerHandle,
        jobs: mpsc::Receiver<InputJob>,
        orders: mpsc::Receiver<UrgentInput>,
        form_calls: mpsc::Receiver<FormCall>,
        agent_prompts: mpsc::Receiver<AgentPrompt>,
    ) -> Self {
        let (input_loop, inbox) = (InputLoop::new(handle.clone()), Inbox::new(jobs));
        let forms = Forms::new(handle.clone(), form_calls);
        Self {
            handle,
            input_loop,
            inbox,
            forms,
            orders,
            agent_prompts,
            lasting: Lasting::default(),
        }
    }

    pub async fn run(&mut self, mut attachment: Attachment) -> Exit {
        let (handle, passenger) = (self.handle.clone(), attachment.page.passenger());
        let targets = tokio::select! {
            targets = self.find_opened_tabs(&attachment) => targets,
            // Nothing has been changed yet, but what the raiser asked for is still owed.
            () = handle.setup.handoff.ended(), if !handle.setup.options.storage_state => Vec::new(),
        };
        let (file_choosers, file_chooser_queue) = mpsc::channel(4);
        let mut attached = AttachedTakeover::begin(
            handle.clone(),
            &attachment,
            targets,
            &mut self.lasting,
            file_choosers,
        );
        while let Ok(prompt) = self.agent_prompts.try_recv() {
            attached.show_agent_prompt(prompt);
        }
        attached.publish();
        let mut cues = Cues {
            frame_tree: attached.frame_tree.subscribe(),
            file_choosers: file_chooser_queue,
            passenger,
        };

        let forms = self.forms.run(attached.frame_tree.subscribe());
        let following = async {
            loop {
                tokio::select! {
                    biased;
                    event = attachment.events.recv() => match event {
                        None => return Exit::ConnectionLost,
                        Some(event) if event.method == "Page.screencastFrame" => {
                            if let Some(cast) = handle.screencast() { cast.frame(event); }
                            continue;
                        }
                        Some(event) if attached.is_the_end(&event) => return attached.lose_tab(&event),
                        Some(event) => attached.follow(&event),
                    },
                    Some(prompt) = self.agent_prompts.recv() => attached.show_agent_prompt(prompt),
                    Some(order) = self.orders.recv() => attached.handle_urgent(order),
                    Some(late) = attached.dialogs.answers.next() => attached.navigate_again(late),
                    Some(done) = attached.chores.next() => attached.take(done),
                    finding = attached.lookout.next() => {
                        attached.lookout.advance(finding, attached.tabs.active().all_frames());
                    }
                    () = sleep_until(attached.refront_at), if attached.covered => attached.return_to_front(),
                }
                attached.publish();
            }
        };
        let exit = tokio::select! {
            biased;
            () = handle.setup.handoff.ended() => None,
            exit = following => Some(exit),
            () = drive(&mut self.input_loop, &mut self.inbox, &mut cues, &handle) => Some(Exit::ConnectionLost),
            () = forms => None,
        };

        handle.set_picture_tab(None);
        attached.lasting.active = Some(attached.tabs.active().id.clone());
        if let Some(moving @ (Exit::ConnectionLost | Exit::Moved)) = exit {
            return moving;
        }
        let storage_state = attached.end(&mut attachment.events, &mut self.input_loop).await;
        exit.unwrap_or(Exit::Ended { storage_state })
    }

    async fn find_opened_tabs(&mut self, attachment: &Attachment) -> Vec<TargetInfo> {
        if self.lasting.front.is_none() {
            let cover = TabSessions::of(attachment).covered_by().await;
            self.lasting.front = Some(cover.unwrap_or_else(|| attachment.tab.clone()));
        }
        super::targets(&attachment.browser).await
    }
}

impl<'a> AttachedTakeover<'a> {
    fn begin(
        handle: ViewerHandle,
        attachment: &Attachment,
        targets: Vec<TargetInfo>,
        lasting: &'a mut Lasting,
        file_choosers: mpsc::Sender<FileChooser>,
    ) -> Self {
        let mut raised = PersonTab::new(attachment.tab.clone(), attachment.page.clone());
        let info = targets.iter().find(|target| target.target_id == raised.id);
        raised.url = info.map(|info| info.url.clone()).unwrap_or_default();
        raised.opener = info.and_then(|info| info.opener_id.clone());
        let mut attached = Self {
            browser: attachment.browser.clone(),
            frame_tree: watch::Sender::new(frame_tree_of(&raised, 0, false)),
            tabs: Tabs::new(raised),
            dialogs: Dialogs::new(handle.clone()),
            lookout: Lookout::default(),
            handle,
            lasting,
            older: targets.into_iter().map(|target| target.target_id).collect(),
            family: Vec::new(),
            prerenders: HashSet::new(),

            file_choosers,
            chores: FuturesUnordered::new(),
            covered: false,
            refront_at: Instant::now(),
        };
        if attachment.tab != attached.handle.setup.tab {
            attached.handle.setup.handoff.shows(&attached.tabs.raised().url);
        }
        attached.prepare_tab(&attachment.tab);
        attached.discover_tabs();
        attached.handle.set_picture_tab(Some(attachment.page.clone()));
        attached
    }

    fn take(&mut self, done: Option<BackgroundResult>) {
        match done {
            Some(BackgroundResult::Storage(origin, items)) => {
                self.lasting.storage.found(origin, items)
            }
            Some(BackgroundResult::ScriptEnded(id)) => self.admit_next_document(&id),
            Some(BackgroundResult::History(id, history)) => {
                if let Some(tab) = self.tabs.find(|tab| tab.id == id) {
                    tab.remember(history);
                }
            }
            None => {}
        }
    }

    fn return_to_front(&mut self) {
        (self.covered, self.refront_at) = (false, Instant::now() + REFRONT);
        if self.handle.screencast().is_some() {
            self.tabs.active().session.send_and_forget(page::BringToFrontParams {});
        }
    }

    fn handle_urgent(&mut self, order: UrgentInput) {
        let (tab, handle) = (self.tabs.active(), self.handle.clone());
        let touch = || handle.setup.handoff.touch();
        match order {
            UrgentInput::Reply(reply) => self.dialogs.reply(&reply),
            UrgentInput::SelectTab(id) => self.tabs.select(&id),
            UrgentInput::Back => {
                if let Some(entry) = tab.back
                    && touch()
                {
                    tab.session.send_and_forget(page::NavigateToHistoryEntryParams::new(entry));
                }
            }
            UrgentInput::Reload if touch() => self.reload(),
            UrgentInput::Reload => {}
            UrgentInput::ScanQr if qr::take_turn(&self.tabs.raised().id).is_err() => {
                handle.refuse(ViewerError::TooSoon, "Wait two seconds between scans.");
            }
            UrgentInput::ScanQr => {
                let scanning = qr::scan(tab.session.clone());
                let reporting = async move {
                    match scanning.await {
                        Ok(codes) => handle.say(ToViewer::Qr { codes }),
                        Err(_) => handle.refuse(
                            ViewerError::Failed,
                            "The page could not be scanned. Try again.",
                        ),
                    }
                    None
                };
                self.chores.push(reporting.boxed());
            }
        }
    }

    /// The way out of a tab that takes no input.
    fn reload(&mut self) {
        let tab = self.tabs.active_mut();
        if self.lookout.stands(&ObstacleKind::Blocked) {
            return tab.take_detour();
        }
        if self.lookout.stands(&ObstacleKind::Hung) {
            for session in [&tab.session].into_iter().chain(tab.frames.values()) {
                session.send_and_forget(runtime::TerminateExecutionParams {});
            }
        }
        tab.session.send_and_forget(page::ReloadParams::default());
    }

    /// Brings the browser, the picture, the input loop and the viewer up to date.
    fn publish(&mut self) {
        self.update_interception();
        let (tab, dialog) = (self.tabs.active(), self.dialogs.showing());
        self.frame_tree.send_if_modified(|frame_tree| {
            let switched = frame_tree.page.id() != tab.session.id();
            if switched {
                self.covered = false;
                self.handle.set_picture_tab(Some(tab.session.clone()));
            }
            let next =
                frame_tree_of(tab, frame_tree.document + u64::from(switched), dialog.is_some());
            let changed = next != *frame_tree;
            *frame_tree = next;
            changed
        });
        let is_in_use = self.handle.setup.rights.drive
            && self.handle.screencast().is_some()
            && dialog.is_none();
        self.lookout.watch(is_in_use.then(|| self.frame_tree.borrow().document));
        self.handle.show(|shown| {
            shown.page = Some(ToViewer::Page(self.tabs.page(self.lookout.obstacle().cloned())));
            shown.dialog = dialog.filter(|_| self.handle.setup.rights.drive).cloned();
        });
    }
}

fn frame_tree_of(tab: &PersonTab, document: u64, blocked: bool) -> FrameTree {
    let (page, top, frames) = (tab.session.clone(), tab.id.as_ref().into(), tab.frames.clone());
    FrameTree { page, top, frames, document, blocked, origin: handoff::origin(&tab.url) }
}
