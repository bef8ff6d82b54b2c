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
    Door, Exit,
    dialogs::Dialogs,
    door::{Job, Order},
    driver::{Cues, Driver, FileChooser, Inbox},
    fire,
    front::{self, Place},
    qr,
    sight::Scene,
    storage::{self, Items, Storage},
    tabs::{History, Tab, Tabs},
};
use crate::{
    cdp::{TargetId, targets::TargetInfo},
    handoff::{self, Outcome, life},
    link::{Attachment, Borrowed, Session},
    viewer::{Refusal, ToViewer},
};

/// How long after the ending each step of cleaning up stops waiting for a page: letting go, reading
/// storage and restoring. All are within `CLEAN_UP_TIME`.
const STEPS_MS: [u64; 3] = [2500, 3500, 4500];
/// The least time between two attempts to keep the tab in view in front.
const REFRONT: Duration = Duration::from_secs(1);

/// What lasts from one connection to the next.
pub(super) struct Takeover {
    door: Door,
    driver: Driver,
    inbox: Inbox,
    orders: mpsc::Receiver<Order>,
    borrowed: mpsc::UnboundedReceiver<Borrowed>,
    storage: Storage,
    /// The tab that was in front before the person came.
    front: Option<TargetId>,
    /// The tab that the person was looking at.
    active: Option<TargetId>,
}

/// What is known of the browser on one connection.
struct Visit<'a> {
    door: Door,
    browser: Session,
    tabs: Tabs,
    dialogs: Dialogs,
    storage: &'a mut Storage,
    /// Targets from before this connection. The view does not jump to these.
    older: HashSet<TargetId>,
    /// Popups that are attached or being attached, with their opener.
    family: Vec<(TargetId, TargetId)>,
    returning_to: Option<TargetId>,
    scene: watch::Sender<Scene>,
    file_choosers: mpsc::Sender<FileChooser>,
    /// Not tasks, so that their results are taken in the order of the browser's answers.
    chores: FuturesUnordered<BoxFuture<'static, Option<Done>>>,
    /// Another tab has come in front of the one in view, which is then not drawn.
    covered: bool,
    refront_at: Instant,
}

/// The result of a command that the loop did not wait for.
enum Done {
    History(TargetId, History),
    Storage(String, Items),
}

impl Takeover {
    pub fn new(
        door: Door,
        jobs: mpsc::Receiver<Job>,
        orders: mpsc::Receiver<Order>,
        borrowed: mpsc::UnboundedReceiver<Borrowed>,
    ) -> Self {
        let (driver, inbox, storage) =
            (Driver::new(door.clone()), Inbox::new(jobs), Storage::default());
        Self { door, driver, inbox, orders, borrowed, storage, front: None, active: None }
    }

    pub async fn run(&mut self, mut attachment: Attachment) -> Exit {
        let door = self.door.clone();
        let targets = tokio::select! {
            targets = self.look_around(&attachment) => targets,
            // Nothing has been changed yet, but what the raiser asked for is still owed.
            () = door.brief.ended(), if !door.brief.options.storage_state => Vec::new(),
        };
        let (file_choosers, file_chooser_queue) = mpsc::channel(4);
        let mut visit =
            Visit::begin(door.clone(), &attachment, targets, &mut self.storage, file_choosers);
        visit.returning_to = self.active.take();
        let cues = Cues { scene: visit.scene.subscribe(), file_choosers: file_chooser_queue };

        let following = async {
            loop {
                tokio::select! {
                    biased;
                    event = attachment.events.recv() => match event {
                        None => return Exit::LinkLost,
                        Some(event) if event.method == "Page.screencastFrame" => {
                            door.cast().into_iter().zip([event]).for_each(|(cast, event)| cast.frame(event));
                            continue;
                        }
                        Some(event) if visit.is_the_end(&event) => return Exit::TabGone,
                        Some(event) => drop(visit.follow(&event)),
                    },
                    Some(borrowed) = self.borrowed.recv() => drop(visit.borrow(borrowed)),
                    Some(order) = self.orders.recv() => drop(visit.obey(order)),
                    Some(done) = visit.chores.next() => drop(visit.take(done)),
                    () = sleep_until(visit.refront_at), if visit.covered => visit.refront(),
                }
                visit.publish();
            }
        };
        let exit = tokio::select! {
            biased;
            () = door.brief.ended() => None,
            exit = following => Some(exit),
            never = self.driver.run(&mut self.inbox, cues) => match never {},
        };

        door.film(None);
        self.active = Some(visit.tabs.active().id.clone());
        if let Some(Exit::LinkLost) = exit {
            return Exit::LinkLost;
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

    async fn look_around(&mut self, attachment: &Attachment) -> Vec<TargetInfo> {
        if self.front.is_none() {
            let cover = Place::of(attachment).covered_by().await;
            self.front = Some(cover.unwrap_or_else(|| attachment.tab.clone()));
        }
        super::targets(&attachment.browser).await
    }
}

impl<'a> Visit<'a> {
    fn begin(
        door: Door,
        attachment: &Attachment,
        targets: Vec<TargetInfo>,
        storage: &'a mut Storage,
        file_choosers: mpsc::Sender<FileChooser>,
    ) -> Self {
        let mut raised = Tab::new(attachment.tab.clone(), attachment.page.clone());
        let info = targets.iter().find(|target| target.target_id == raised.id);
        raised.url = info.map(|info| info.url.clone()).unwrap_or_default();
        let mut visit = Self {
            browser: attachment.browser.clone(),
            scene: watch::Sender::new(scene_of(&raised, 0, false)),
            tabs: Tabs::new(raised),
            dialogs: Dialogs::new(door.clone()),
            door,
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
        fire(
            &visit.browser,
            "Target.setDiscoverTargets",
            json!({"discover": true, "filter": [{"type": "page"}]}),
        );
        visit.door.film(Some(attachment.page.clone()));
        visit.publish();
        visit
    }

    fn prepare_tab(&mut self, id: &TargetId) -> Option<()> {
        let (page, brief) =
            (self.tabs.find(|tab| tab.id == *id)?.session.clone(), &self.door.brief);
        self.prepare_frame(&page);
        fire(&page, "Inspector.enable", json!({}));
        if brief.rights.drive {
            // A sign-in prompt is reported only for a request that was paused first.
            let documents = json!([{"resourceType": "Document"}]);
            fire(&page, "Fetch.enable", json!({"handleAuthRequests": true, "patterns": documents}));
        }
        if brief.options.storage_state {
            fire(&page, "DOMStorage.enable", json!({}));
        }
        if let Some(size) = brief.options.mobile {
            // `mobile: true` would shrink a page that has no viewport tag, and not reflow it.
            let metrics = json!({"width": size.width, "height": size.height, "deviceScaleFactor": 0, "mobile": false});
            fire(&page, "Emulation.setDeviceMetricsOverride", metrics);
        }
        self.read_tab(id)
    }

    /// For a tab's own session and for each cross-site frame's.
    fn prepare_frame(&self, session: &Session) {
        fire(session, "Page.enable", json!({}));
        if self.door.brief.rights.drive {
            fire(session, "Page.setInterceptFileChooserDialog", json!({"enabled": true}));
            let frames = json!([{"type": "iframe"}]);
            let attach = json!({"autoAttach": true, "waitForDebuggerOnStart": false, "flatten": true, "filter": frames});
            fire(session, "Target.setAutoAttach", attach);
        }
    }

    /// Asks for what no event tells of a tab's present page.
    fn read_tab(&mut self, id: &TargetId) -> Option<()> {
        let tab = self.tabs.find(|tab| tab.id == *id)?;
        let (id, history) = (id.clone(), tab.session.call("Page.getNavigationHistory", json!({})));
        self.chores.push(async move { Some(Done::History(id, history.await.ok()?)) }.boxed());
        if self.door.brief.options.storage_state {
            let origin = handoff::origin(&tab.url);
            let items = storage::read(&tab.session, &origin);
            self.chores.push(async move { Some(Done::Storage(origin, items.await?)) }.boxed());
        }
        Some(())
    }

    fn take(&mut self, done: Option<Done>) -> Option<()> {
        match done? {
            Done::Storage(origin, items) => self.storage.found(origin, items),
            Done::History(id, history) => self.tabs.find(|tab| tab.id == id)?.remember(history),
        }
        Some(())
    }

    fn refront(&mut self) {
        (self.covered, self.refront_at) = (false, Instant::now() + REFRONT);
        if self.door.cast().is_some() {
            fire(&self.tabs.active().session, "Page.bringToFront", json!({}));
        }
    }

    fn obey(&mut self, order: Order) -> Option<()> {
        let (tab, door) = (self.tabs.active(), self.door.clone());
        let touch = || door.brief.tell(life::Event::Touched).then_some(());
        match order {
            Order::Reply(reply) => self.dialogs.reply(&reply)?,
            Order::SelectTab(id) => self.tabs.select(&id),
            Order::Back => {
                let entry = json!({"entryId": tab.back?});
                touch().map(|()| fire(&tab.session, "Page.navigateToHistoryEntry", entry))?;
            }
            Order::Reload => touch().map(|()| fire(&tab.session, "Page.reload", json!({})))?,
            Order::ScanQr if qr::take_turn(&self.tabs.raised().id).is_err() => {
                door.refuse(Refusal::TooSoon, "Wait two seconds between scans.");
            }
            Order::ScanQr => {
                let scanning = qr::scan(tab.session.clone());
                let reporting = async move {
                    match scanning.await {
                        Ok(codes) => door.say(ToViewer::Qr { codes }),
                        Err(_) => door
                            .refuse(Refusal::Failed, "The page could not be scanned. Try again."),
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
        self.scene.send_if_modified(|scene| {
            let switched = scene.page.id() != tab.session.id();
            if switched {
                self.covered = false;
                self.door.film(Some(tab.session.clone()));
            }
            let next = scene_of(tab, scene.document + u64::from(switched), dialog.is_some());
            let changed = next != *scene;
            *scene = next;
            changed
        });
        self.door.show(|shown| {
            shown.page = Some(ToViewer::Page(self.tabs.page()));
            shown.dialog = dialog.filter(|_| self.door.brief.rights.drive).cloned();
        });
    }

    async fn storage_state(&mut self, deadline: Instant) -> Option<Value> {
        let outcome = self.door.brief.life.borrow().ending().map(|ending| ending.outcome);
        if !self.door.brief.options.storage_state || outcome != Some(Outcome::Resolved) {
            return None;
        }
        while let Some(Some(done)) = self.chores.next().now_or_never() {
            self.take(done);
        }
        let read = |tab: &Tab| {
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
        let reflowed = self.tabs.iter().filter(|_| self.door.brief.options.mobile.is_some());
        let clear = "Emulation.clearDeviceMetricsOverride";
        let cleared: Vec<_> =
            reflowed.map(|tab| tab.session.call::<IgnoredAny>(clear, json!({}))).collect();
        let front = front.filter(|_| self.door.has_fronted());
        join(join_all(cleared), join_all(front.map(|front| front::activate(&self.browser, front))))
    }
}

fn scene_of(tab: &Tab, document: u64, blocked: bool) -> Scene {
    let (page, top, frames) = (tab.session.clone(), tab.id.as_ref().into(), tab.frames.clone());
    Scene { page, top, frames, document, blocked, origin: handoff::origin(&tab.url) }
}
