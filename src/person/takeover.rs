//! A takeover on one connection, from setting a tab up for the person to leaving it as it was.
//!
//! The loop here never waits for a page: one with an open dialog or a slow navigation answers
//! nothing, and the way out of both passes through this loop.

mod events;

use std::{collections::HashSet, time::Duration};

use futures_util::{
    FutureExt, StreamExt,
    future::{BoxFuture, join, join_all},
    stream::FuturesUnordered,
};
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use tokio::{
    sync::{mpsc, watch},
    time::{Instant, sleep_until, timeout_at},
};

use super::{
    Exit, ViewerHandle,
    dialogs::Dialogs,
    focus::FrameTree,
    foreground::{self, TabSessions},
    input_loop::{Cues, FileChooser, Inbox, InputLoop},
    qr, send_and_forget,
    storage::{self, Items, Storage},
    tabs::{History, PersonTab, Tabs},
    viewer_handle::{InputJob, UrgentInput},
};
use crate::{
    cdp::{TargetId, targets::TargetInfo},
    handoff::{self, Outcome, life},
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
    driver: InputLoop,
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
        let (driver, inbox, storage) =
            (InputLoop::new(handle.clone()), Inbox::new(jobs), Storage::default());
        Self { handle, driver, inbox, orders, agent_prompts, storage, front: None, active: None }
    }

    pub async fn run(&mut self, mut attachment: Attachment) -> Exit {
        let handle = self.handle.clone();
        let targets = tokio::select! {
            targets = self.find_opened_tabs(&attachment) => targets,
            // Nothing has been changed yet, but what the raiser asked for is still owed.
            () = handle.brief.ended(), if !handle.brief.options.storage_state => Vec::new(),
        };
        let (file_choosers, file_chooser_queue) = mpsc::channel(4);
        let mut visit = AttachedTakeover::begin(
            handle.clone(),
            &attachment,
            targets,
            &mut self.storage,
            file_choosers,
        );
        visit.returning_to = self.active.take();
        let cues =
            Cues { frame_tree: visit.frame_tree.subscribe(), file_choosers: file_chooser_queue };

        let following = async {
            loop {
                tokio::select! {
                    biased;
                    event = attachment.events.recv() => match event {
                        None => return Exit::ConnectionLost,
                        Some(event) if event.method == "Page.screencastFrame" => {
                            handle.screencast().into_iter().zip([event]).for_each(|(cast, event)| cast.frame(event));
                            continue;
                        }
                        Some(event) if visit.is_the_end(&event) => return Exit::TabGone,
                        Some(event) => drop(visit.follow(&event)),
                    },
                    Some(agent_prompts) = self.agent_prompts.recv() => drop(visit.show_agent_prompt(agent_prompts)),
                    Some(order) = self.orders.recv() => drop(visit.handle_urgent(order)),
                    Some(done) = visit.chores.next() => drop(visit.take(done)),
                    () = sleep_until(visit.refront_at), if visit.covered => visit.return_to_front(),
                }
                visit.publish();
            }
        };
        let exit = tokio::select! {
            biased;
            () = handle.brief.ended() => None,
            exit = following => Some(exit),
            never = self.driver.run(&mut self.inbox, cues) => match never {},
        };

        handle.set_picture_tab(None);
        self.active = Some(visit.tabs.active().id.clone());
        if let Some(Exit::ConnectionLost) = exit {
            return Exit::ConnectionLost;
        }
        while let Ok(event) = attachment.events.try_recv() {
            visit.follow(&event);
        }
        let running = visit.dialogs.close();
        let [let_go_by, read_by, restored_by] =
            STEPS_MS.map(|ms| Instant::now() + Duration::from_millis(if running { ms } else { 0 }));
        timeout_at(let_go_by, self.driver.finish()).await.ok();
        let storage_state = visit.storage_state(read_by).await;
        timeout_at(restored_by, visit.restore(self.front.as_ref())).await.ok();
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
        let mut visit = Self {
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
        visit.prepare_tab(&attachment.tab);
        send_and_forget(
            &visit.browser,
            "Target.setDiscoverTargets",
            json!({"discover": true, "filter": [{"type": "page"}]}),
        );
        visit.handle.set_picture_tab(Some(attachment.page.clone()));
        visit.publish();
        visit
    }

    fn prepare_tab(&mut self, id: &TargetId) -> Option<()> {
        let (page, brief) =
            (self.tabs.find(|tab| tab.id == *id)?.session.clone(), &self.handle.brief);
        self.prepare_frame(&page);
        send_and_forget(&page, "Inspector.enable", json!({}));
        if brief.rights.drive {
            // A sign-in prompt is reported only for a request that was paused first.
            let documents = json!([{"resourceType": "Document"}]);
            send_and_forget(
                &page,
                "Fetch.enable",
                json!({"handleAuthRequests": true, "patterns": documents}),
            );
        }
        if brief.options.storage_state {
            send_and_forget(&page, "DOMStorage.enable", json!({}));
        }
        if let Some(size) = brief.options.mobile {
            // `mobile: true` would shrink a page that has no viewport tag, and not reflow it.
            let metrics = json!({"width": size.width, "height": size.height, "deviceScaleFactor": 0, "mobile": false});
            send_and_forget(&page, "Emulation.setDeviceMetricsOverride", metrics);
        }
        self.read_tab(id)
    }

    /// For a tab's own session and for each cross-site frame's.
    fn prepare_frame(&self, session: &Session) {
        send_and_forget(session, "Page.enable", json!({}));
        if self.handle.brief.rights.drive {
            send_and_forget(
                session,
                "Page.setInterceptFileChooserDialog",
                json!({"enabled": true}),
            );
            let frames = json!([{"type": "iframe"}]);
            let attach = json!({"autoAttach": true, "waitForDebuggerOnStart": false, "flatten": true, "filter": frames});
            send_and_forget(session, "Target.setAutoAttach", attach);
        }
    }

    /// Asks for what no event tells of a tab's present page.
    fn read_tab(&mut self, id: &TargetId) -> Option<()> {
        let tab = self.tabs.find(|tab| tab.id == *id)?;
        let (id, history) =
            (id.clone(), tab.session.call_untyped("Page.getNavigationHistory", json!({})));
        self.chores
            .push(async move { Some(BackgroundResult::History(id, history.await.ok()?)) }.boxed());
        if self.handle.brief.options.storage_state {
            let origin = handoff::origin(&tab.url);
            let items = storage::read(&tab.session, &origin);
            self.chores
                .push(async move { Some(BackgroundResult::Storage(origin, items.await?)) }.boxed());
        }
        Some(())
    }

    fn take(&mut self, done: Option<BackgroundResult>) -> Option<()> {
        match done? {
            BackgroundResult::Storage(origin, items) => self.storage.found(origin, items),
            BackgroundResult::History(id, history) => {
                self.tabs.find(|tab| tab.id == id)?.remember(history)
            }
        }
        Some(())
    }

    fn return_to_front(&mut self) {
        (self.covered, self.refront_at) = (false, Instant::now() + REFRONT);
        if self.handle.screencast().is_some() {
            send_and_forget(&self.tabs.active().session, "Page.bringToFront", json!({}));
        }
    }

    fn handle_urgent(&mut self, order: UrgentInput) -> Option<()> {
        let (tab, handle) = (self.tabs.active(), self.handle.clone());
        let touch = || handle.brief.tell(life::LifeEvent::Touched).then_some(());
        match order {
            UrgentInput::Reply(reply) => self.dialogs.reply(&reply)?,
            UrgentInput::SelectTab(id) => self.tabs.select(&id),
            UrgentInput::Back => {
                let entry = json!({"entryId": tab.back?});
                touch().map(|()| {
                    send_and_forget(&tab.session, "Page.navigateToHistoryEntry", entry)
                })?;
            }
            UrgentInput::Reload => {
                touch().map(|()| send_and_forget(&tab.session, "Page.reload", json!({})))?
            }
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
        Some(())
    }

    /// Brings the picture, the driver and the viewer up to date.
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
        let outcome = self.handle.brief.life.borrow().ending().map(|ending| ending.outcome);
        if !self.handle.brief.options.storage_state || outcome != Some(Outcome::Resolved) {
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
        let clear = "Emulation.clearDeviceMetricsOverride";
        let cleared: Vec<_> =
            reflowed.map(|tab| tab.session.call_untyped::<IgnoredAny>(clear, json!({}))).collect();
        let front = front.filter(|_| self.handle.has_fronted());
        join(
            join_all(cleared),
            join_all(front.map(|front| foreground::activate(&self.browser, front))),
        )
    }
}

fn frame_tree_of(tab: &PersonTab, document: u64, blocked: bool) -> FrameTree {
    let (page, top, frames) = (tab.session.clone(), tab.id.as_ref().into(), tab.frames.clone());
    FrameTree { page, top, frames, document, blocked, origin: handoff::origin(&tab.url) }
}
