//! A takeover on one connection, from setting a tab up for the person to leaving it as it was.
//!
//! The loop here never waits for a page: one with an open dialog or a slow navigation answers
//! nothing, and the way out of both passes through this loop.

mod events;
mod moving;

use std::{collections::HashSet, time::Duration};

use chromiumoxide_cdp::cdp::browser_protocol::{
    dom_storage, emulation, fetch, inspector, network::ResourceType, page, target,
};
use futures_util::{
    FutureExt, StreamExt,
    future::{BoxFuture, join, join_all},
    stream::FuturesUnordered,
};
use serde_json::Value;
use tokio::{
    sync::{mpsc, watch},
    time::{Instant, sleep_until, timeout_at},
};

use self::moving::drive;
use super::{
    Exit, ViewerHandle,
    dialogs::Dialogs,
    focus::FrameTree,
    foreground::{self, TabSessions},
    input_loop::{Cues, FileChooser, Inbox, InputLoop},
    qr,
    storage::{self, Items, Storage},
    tabs::{History, PersonTab, Tabs},
    viewer_handle::{InputJob, UrgentInput},
};
use crate::{
    cdp::{TargetId, targets::TargetInfo},
    handoff::{self, Outcome},
    relay::{AgentPrompt, Attachment, Session},
    viewer::{ToViewer, ViewerError},
};

/// How long after the ending each step of cleaning up stops waiting for a page: letting go, reading
/// storage and restoring. All are within `CLEAN_UP_TIME`.
const STEPS_MS: [u64; 3] = [2500, 3500, 4500];
/// The least time between two attempts to keep the tab in view in front.
const REFRONT: Duration = Duration::from_secs(1);

/// What lasts from one connection to the next.
pub(super) struct Takeover {
    handle: ViewerHandle,
    input_loop: InputLoop,
    inbox: Inbox,
    orders: mpsc::Receiver<UrgentInput>,
    agent_prompts: mpsc::UnboundedReceiver<AgentPrompt>,
    storage: Storage,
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
    storage: &'a mut Storage,
    /// Targets from before this connection. The view does not jump to these.
    older: HashSet<TargetId>,
    /// Popups that are attached or being attached, with their opener.
    family: Vec<(TargetId, TargetId)>,
    returning_to: Option<TargetId>,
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
}

impl Takeover {
    pub fn new(
        handle: ViewerHandle,
        jobs: mpsc::Receiver<InputJob>,
        orders: mpsc::Receiver<UrgentInput>,
        agent_prompts: mpsc::UnboundedReceiver<AgentPrompt>,
    ) -> Self {
        let (input_loop, inbox, storage) =
            (InputLoop::new(handle.clone()), Inbox::new(jobs), Storage::default());
        Self {
            handle,
            input_loop,
            inbox,
            orders,
            agent_prompts,
            storage,
            front: None,
            active: None,
        }
    }

    pub async fn run(&mut self, mut attachment: Attachment) -> Exit {
        let (handle, passenger) = (self.handle.clone(), attachment.page.passenger());
        let targets = tokio::select! {
            targets = self.find_opened_tabs(&attachment) => targets,
            // Nothing has been changed yet, but what the raiser asked for is still owed.
            () = handle.brief.handoff.ended(), if !handle.brief.options.storage_state => Vec::new(),
        };
        let (file_choosers, file_chooser_queue) = mpsc::channel(4);
        let mut attached = AttachedTakeover::begin(
            handle.clone(),
            &attachment,
            targets,
            &mut self.storage,
            file_choosers,
        );
        attached.returning_to = self.active.take();
        let mut cues = Cues {
            frame_tree: attached.frame_tree.subscribe(),
            file_choosers: file_chooser_queue,
            passenger,
        };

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
                        Some(event) if attached.is_the_end(&event) => return Exit::TabGone,
                        Some(event) => attached.follow(&event),
                    },
                    Some(prompt) = self.agent_prompts.recv() => attached.show_agent_prompt(prompt),
                    Some(order) = self.orders.recv() => attached.handle_urgent(order),
                    Some(done) = attached.chores.next() => attached.take(done),
                    () = sleep_until(attached.refront_at), if attached.covered => attached.return_to_front(),
                }
                attached.publish();
            }
        };
        let exit = tokio::select! {
            biased;
            () = handle.brief.handoff.ended() => None,
            exit = following => Some(exit),
            () = drive(&mut self.input_loop, &mut self.inbox, &mut cues, &handle) => Some(Exit::ConnectionLost),
        };

        handle.set_picture_tab(None);
        self.active = Some(attached.tabs.active().id.clone());
        if let Some(Exit::ConnectionLost) = exit {
            return Exit::ConnectionLost;
        }
        while let Ok(event) = attachment.events.try_recv() {
            attached.follow(&event);
        }
        let running = attached.dialogs.close();
        let [let_go_by, read_by, restored_by] =
            STEPS_MS.map(|ms| Instant::now() + Duration::from_millis(if running { ms } else { 0 }));
        timeout_at(let_go_by, self.input_loop.finish()).await.ok();
        let storage_state = attached.storage_state(read_by).await;
        timeout_at(restored_by, attached.restore(self.front.as_ref())).await.ok();
        exit.unwrap_or(Exit::Ended { storage_state })
    }

    async fn find_opened_tabs(&mut self, attachment: &Attachment) -> Vec<TargetInfo> {
        if self.front.is_none() {
            let cover = TabSessions::of(attachment).covered_by().await;
            self.front = Some(cover.unwrap_or_else(|| attachment.tab.clone()));
        }
        super::targets(&attachment.browser).await
    }
}

impl<'a> AttachedTakeover<'a> {
    fn begin(
        handle: ViewerHandle,
        attachment: &Attachment,
        targets: Vec<TargetInfo>,
        storage: &'a mut Storage,
        file_choosers: mpsc::Sender<FileChooser>,
    ) -> Self {
        let mut raised = PersonTab::new(attachment.tab.clone(), attachment.page.clone());
        let info = targets.iter().find(|target| target.target_id == raised.id);
        raised.url = info.map(|info| info.url.clone()).unwrap_or_default();
        let mut attached = Self {
            browser: attachment.browser.clone(),
            frame_tree: watch::Sender::new(frame_tree_of(&raised, 0, false)),
            tabs: Tabs::new(raised),
            dialogs: Dialogs::new(handle.clone()),
            handle,
            storage,
            older: targets.into_iter().map(|target| target.target_id).collect(),
            family: Vec::new(),
            returning_to: None,
            file_choosers,
            chores: FuturesUnordered::new(),
            covered: false,
            refront_at: Instant::now(),
        };
        attached.prepare_tab(&attachment.tab);
        let pages = target::SetDiscoverTargetsParams { discover: true, filter: only("page") };
        attached.browser.send_and_forget(pages);
        attached.handle.set_picture_tab(Some(attachment.page.clone()));
        attached.publish();
        attached
    }

    fn prepare_tab(&mut self, id: &TargetId) {
        let Some(tab) = self.tabs.find(|tab| tab.id == *id) else { return };
        let (page, brief) = (tab.session.clone(), &self.handle.brief);
        self.prepare_frame(&page);
        page.send_and_forget(inspector::EnableParams {});
        if brief.rights.drive {
            // A sign-in prompt is reported only for a request that was paused first.
            let documents = fetch::RequestPattern::builder().resource_type(ResourceType::Document);
            let enable = fetch::EnableParams::builder().pattern(documents.build());
            page.send_and_forget(enable.handle_auth_requests(true).build());
        }
        if brief.options.storage_state {
            page.send_and_forget(dom_storage::EnableParams {});
        }
        if let Some(size) = brief.options.mobile {
            // `mobile: true` would shrink a page that has no viewport tag, and not reflow it.
            page.send_and_forget(emulation::SetDeviceMetricsOverrideParams::new(
                size.width,
                size.height,
                0.0,
                false,
            ));
        }
        self.read_tab(id);
    }

    /// For a tab's own session and for each cross-site frame's.
    fn prepare_frame(&self, session: &Session) {
        session.send_and_forget(page::EnableParams::default());
        if self.handle.brief.rights.drive {
            session.send_and_forget(page::SetInterceptFileChooserDialogParams::new(true));
            session.send_and_forget(target::SetAutoAttachParams {
                flatten: Some(true),
                filter: only("iframe"),
                ..target::SetAutoAttachParams::new(true, false)
            });
        }
    }

    /// Asks for what no event tells of a tab's present page.
    fn read_tab(&mut self, id: &TargetId) {
        let Some(tab) = self.tabs.find(|tab| tab.id == *id) else { return };
        let (id, history) = (id.clone(), tab.session.call(page::GetNavigationHistoryParams {}));
        self.chores
            .push(async move { Some(BackgroundResult::History(id, history.await.ok()?)) }.boxed());
        if self.handle.brief.options.storage_state {
            let origin = handoff::origin(&tab.url);
            let items = storage::read(&tab.session, &origin);
            self.chores
                .push(async move { Some(BackgroundResult::Storage(origin, items.await?)) }.boxed());
        }
    }

    fn take(&mut self, done: Option<BackgroundResult>) {
        match done {
            Some(BackgroundResult::Storage(origin, items)) => self.storage.found(origin, items),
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
        let touch = || handle.brief.handoff.touch();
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
            UrgentInput::Reload if touch() => {
                tab.session.send_and_forget(page::ReloadParams::default())
            }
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

    /// Brings the picture, the input loop and the viewer up to date.
    fn publish(&mut self) {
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
        self.handle.show(|shown| {
            shown.page = Some(ToViewer::Page(self.tabs.page()));
            shown.dialog = dialog.filter(|_| self.handle.brief.rights.drive).cloned();
        });
    }

    async fn storage_state(&mut self, deadline: Instant) -> Option<Value> {
        let outcome = self.handle.brief.handoff.outcome();
        if !self.handle.brief.options.storage_state || outcome != Outcome::Resolved {
            return None;
        }
        while let Some(Some(done)) = self.chores.next().now_or_never() {
            self.take(done);
        }
        let read = |tab: &PersonTab| {
            let origin = handoff::origin(&tab.url);
            let items = timeout_at(deadline, storage::read(&tab.session, &origin));
            async move { Some((origin, items.await.ok()??)) }
        };
        let readings: Vec<_> = self.tabs.iter().map(read).collect();
        for (origin, items) in join_all(readings).await.into_iter().flatten() {
            self.storage.replace(origin, items);
        }
        let state = self.storage.state(&self.tabs.raised().session).await;
        state.inspect_err(|error| tracing::warn!(%error, "storageState could not be read")).ok()
    }

    /// Sends at once. The future is for waiting until the browser has done it.
    fn restore(&self, front: Option<&TargetId>) -> impl Future + use<> {
        let reflowed = self.tabs.iter().filter(|_| self.handle.brief.options.mobile.is_some());
        let clear = || emulation::ClearDeviceMetricsOverrideParams {};
        let cleared: Vec<_> = reflowed.map(|tab| tab.session.send(clear())).collect();
        let front = front.filter(|_| self.handle.has_fronted());
        join(
            join_all(cleared),
            join_all(front.map(|front| foreground::activate(&self.browser, front))),
        )
    }
}

fn only(kind: &str) -> Option<target::TargetFilter> {
    Some(target::TargetFilter::new(vec![target::FilterEntry::builder().r#type(kind).build()]))
}

fn frame_tree_of(tab: &PersonTab, document: u64, blocked: bool) -> FrameTree {
    let (page, top, frames) = (tab.session.clone(), tab.id.as_ref().into(), tab.frames.clone());
    FrameTree { page, top, frames, document, blocked, origin: handoff::origin(&tab.url) }
}
