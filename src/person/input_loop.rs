//! Carries out the person's input, one thing at a time and in order, and between inputs looks at
//! what has the keyboard.
//!
//! Anything here may be cut short by a dialog, another tab or the ending, so state is recorded
//! before the command that makes it true is sent.

mod choosers;
mod typing;

use std::time::Duration;

use serde_json::json;
use tokio::{
    sync::{mpsc, watch},
    time::{Instant, sleep_until},
};

pub(super) use self::choosers::FileChooser;
use self::{choosers::Chooser, typing::SplitBoxes};
use super::{
    backlog::Backlog,
    focus::{Focus, FrameTree},
    input::{Handled, InputDevices, Point},
    send_and_forget,
    viewer_handle::{InputJob, JOBS, ViewerHandle},
};
use crate::{
    page::probe::Worlds,
    relay::Passenger,
    viewer::{Field, Input, Mouse, MouseAction, MouseButton, PageRect, Targets, ToViewer},
};

/// How often focus is checked when nothing is happening: pages move it on timers.
const GLANCE: Duration = Duration::from_millis(400);
/// How soon after input the page is checked again, for what it did a moment later.
const SETTLE: Duration = Duration::from_millis(120);
const TYPING_PAUSE: Duration = Duration::from_millis(600);
/// How often all that is in view is listed when nothing is happening.
const SURVEY: Duration = Duration::from_secs(2);
/// On a huge page, surveys rest for this many times as long as they take.
const SURVEY_REST: u32 = 20;
/// How often the first picture of a view is checked for, without which nothing can be placed.
const NO_PICTURE: Duration = Duration::from_millis(30);

/// Input on its way from the viewer. It survives a change of connection.
pub(super) struct Inbox {
    jobs: mpsc::Receiver<InputJob>,
    backlog: Backlog,
}

impl Inbox {
    pub fn new(jobs: mpsc::Receiver<InputJob>) -> Self {
        Self { jobs, backlog: Backlog::default() }
    }

    async fn next(&mut self) -> InputJob {
        loop {
            while self.backlog.len() < JOBS
                && let Ok(job) = self.jobs.try_recv()
            {
                self.backlog.push(job);
            }
            match self.backlog.pop() {
                Some(job) => return job,
                None => self.receive().await,
            }
        }
    }

    /// Gathers motion while the page is busy with some, until anything else arrives.
    async fn urgent(&mut self) {
        while !self.backlog.is_urgent() && self.backlog.len() < JOBS {
            self.receive().await;
        }
    }

    async fn receive(&mut self) {
        match self.jobs.recv().await {
            Some(job) => self.backlog.push(job),
            None => std::future::pending().await,
        }
    }
}

pub(super) struct InputLoop {
    handle: ViewerHandle,
    devices: InputDevices,
    worlds: Worlds,
    chooser: Option<Chooser>,
    /// Where the last click ended, until focus has been looked at.
    clicked: Option<Point>,
    touch: bool,
    /// The page has been looked at since the person first came.
    arrived: bool,
    /// What was typed where the page could not say whether it is secret.
    unseen: String,
    boxes: SplitBoxes,
    glance_at: Instant,
    survey_at: Instant,
    /// When the page should have finished with the last input.
    settled_at: Instant,
}

/// What the rest of the takeover tells the driver.
pub(super) struct Cues {
    pub frame_tree: watch::Receiver<FrameTree>,
    pub file_choosers: mpsc::Receiver<FileChooser>,
    pub passenger: Passenger,
}

enum NextWork {
    Job(InputJob),
    FileChooser(FileChooser),
    Reseated,
    Looked,
}

impl InputLoop {
    pub fn new(handle: ViewerHandle) -> Self {
        Self {
            devices: InputDevices::new(handle.progress.clone()),
            handle,
            worlds: Worlds::default(),
            chooser: None,
            clicked: None,
            touch: false,
            arrived: false,
            unseen: String::new(),
            boxes: SplitBoxes::default(),
            glance_at: Instant::now(),
            survey_at: Instant::now(),
            settled_at: Instant::now(),
        }
    }

    /// Returns between two inputs, with no dialog open, once the connection is to be left.
    pub async fn run(&mut self, inbox: &mut Inbox, cues: &mut Cues) {
        let mut document = None;
        loop {
            let frame_tree = cues.frame_tree.borrow_and_update().clone();
            self.devices.reach(&frame_tree.page);
            if document.replace(frame_tree.document) != Some(frame_tree.document) {
                self.forget_document();
            }
            if frame_tree.blocked {
                self.wait_out_dialog(inbox, &mut cues.frame_tree).await;
                continue;
            }
            let handle = self.handle.clone();
            let next = tokio::select! {
                            biased;
                            Ok(()) = cues.frame_tree.changed() => continue,
            () = cues.passenger.must_move() => return,
                            () = handle.reseated.notified() => NextWork::Reseated,
                            Some(chooser) = cues.file_choosers.recv() => NextWork::FileChooser(chooser),
                            job = inbox.next() => NextWork::Job(job),
                            () = self.look(&frame_tree) => NextWork::Looked,
                        };
            let mut latest = cues.frame_tree.clone();
            let interrupted = latest.wait_for(|now| now.blocked || now.top != frame_tree.top);
            tokio::select! {
                biased;
                () = self.act(next, &cues.frame_tree, inbox) => {}
                _ = interrupted => {}
            }
        }
    }

    /// Lets go of everything and closes any popup of the browser's.
    pub async fn finish(&mut self) {
        self.devices.release().await;
        self.dismiss_chooser().await;
    }

    fn forget_document(&mut self) {
        self.worlds.forget();
        (self.chooser, self.clicked) = (None, None);
        (self.glance_at, self.survey_at) = (Instant::now(), Instant::now());
        self.handle.show(|shown| {
            shown.chooser = None;
            shown.targets = Some(ToViewer::Targets(Targets::default()));
        });
    }

    /// Drops input while a dialog is open, as the browser's own window would.
    async fn wait_out_dialog(
        &mut self,
        inbox: &mut Inbox,
        frame_tree: &mut watch::Receiver<FrameTree>,
    ) {
        loop {
            tokio::select! {
                biased;
                _ = frame_tree.wait_for(|frame_tree| !frame_tree.blocked) => return drop(self.devices.release()),
                _ = inbox.next() => {}
            }
        }
    }

    async fn act(
        &mut self,
        next: NextWork,
        frame_tree: &watch::Receiver<FrameTree>,
        inbox: &mut Inbox,
    ) {
        match next {
            NextWork::Looked | NextWork::Job(InputJob::Input(Input::Chunk)) => {}
            NextWork::Reseated => {
                drop(self.devices.release());
                (self.glance_at, self.survey_at) = (Instant::now(), Instant::now());
            }
            NextWork::FileChooser(chooser) => self.offer_files(chooser, &latest(frame_tree)).await,
            NextWork::Job(InputJob::Settle(done)) => drop(done),
            NextWork::Job(InputJob::Chunk(bytes)) => self.receive_chunk(&bytes).await,
            NextWork::Job(job @ InputJob::Input(_)) => {
                let is_motion = job.is_motion();
                let InputJob::Input(input) = job else { return };
                self.look_after(&input);
                let Some(handled) = self.send_input(input, frame_tree).await else { return };
                // A finger that stayed down until the page had answered would make a long press.
                if !(is_motion || self.devices.is_touching()) {
                    handled.await;
                } else if self.devices.holds_button() && !inbox.backlog.starts_with_move() {
                    // The browser drops nothing if the button comes up before it knows of the drag.
                    handled.await;
                } else if inbox.backlog.len() == 0 {
                    tokio::select! { () = handled => {}, () = inbox.urgent() => {} }
                }
            }
        }
    }

    /// Plans the looks that follow an input.
    fn look_after(&mut self, input: &Input) {
        let now = Instant::now();
        self.survey_at = match input {
            Input::Mouse(Mouse { action: MouseAction::Move, .. }) => return,
            // A survey keeps the page busy, and would delay the next key.
            Input::Text { .. } => now + TYPING_PAUSE,
            Input::Key(key) if !["Enter", "Tab", "Escape"].contains(&&*key.key) => {
                now + TYPING_PAUSE
            }
            _ => now + SETTLE,
        };
        (self.glance_at, self.settled_at) = (now, now + SETTLE);
    }

    /// Returns pointer input that is still on its way.
    async fn send_input(
        &mut self,
        input: Input,
        frame_tree: &watch::Receiver<FrameTree>,
    ) -> Option<Handled> {
        match input {
            Input::Mouse(mouse) => return self.point(mouse).await,
            Input::Wheel(wheel) => {
                let scale = self.handle.screencast()?.geometry(wheel.view)?.scale;
                self.touch_page()?;
                self.handle.brief.tally.scrolls.add(1);
                return Some(self.devices.wheel(&wheel, scale));
            }
            Input::Key(key) => self.key(key, frame_tree).await,
            Input::Text { text, .. } => self.text(&text, frame_tree).await,
            Input::Clear { .. } => self.clear(frame_tree).await,
            Input::Copy => self.copy(&latest(frame_tree)).await,
            Input::Reply(reply) => self.choose(reply).await,
            Input::Upload { id, files } => self.begin_upload(id, files).await,
            Input::Chunk | Input::Back | Input::Reload | Input::SelectTab { .. } => None,
        };
        None
    }

    async fn point(&mut self, mouse: Mouse) -> Option<Handled> {
        let Some(geometry) = self.handle.screencast().and_then(|cast| cast.geometry(mouse.view))
        else {
            return (mouse.action == MouseAction::Up).then(|| self.devices.release_pointer());
        };
        let at = (mouse.x * geometry.scale, mouse.y * geometry.scale);
        match mouse.action {
            MouseAction::Down => {
                self.dismiss_chooser().await;
                self.boxes = SplitBoxes::default();
                self.handle.brief.tally.clicks.add(1);
            }
            MouseAction::Up if mouse.button == MouseButton::Left => self.clicked = Some(at),
            _ => {}
        }
        self.touch_page()?;
        Some(self.devices.mouse(&mouse, at, self.touch))
    }

    /// Call before each input. `None` once the handoff has ended: the page is the agent's again.
    fn touch_page(&self) -> Option<()> {
        self.handle.screencast().iter().for_each(|cast| cast.input());
        self.handle.brief.handoff.touch().then_some(())
    }

    /// An agent that meets HTTP sign-in is left on an error page. Loading it again brings the
    /// prompt, and repeats only a request that the server refused.
    async fn retry_sign_in(&mut self, frame_tree: &FrameTree, focus: &Focus) {
        let Ok(Some(wanted)) = focus.world.ask("wantsSignIn", json!([])).await else { return };
        self.arrived = true;
        if wanted && self.touch_page().is_some() {
            send_and_forget(&frame_tree.page, "Page.reload", json!({}));
        }
    }

    /// Waits until a look is due, and takes it.
    async fn look(&mut self, frame_tree: &FrameTree) {
        let Some(cast) = self.handle.screencast().filter(|_| self.handle.brief.rights.drive) else {
            return std::future::pending().await;
        };
        let due = self.glance_at.min(self.survey_at);
        if due > Instant::now() {
            sleep_until(due).await;
        }
        let Some((_, geometry)) = cast.current() else {
            return tokio::time::sleep(NO_PICTURE).await;
        };
        let on_canvas = |rect: PageRect| {
            let PageRect { x, y, width, height } = rect.scaled(geometry.scale.recip());
            PageRect { x: x.round(), y: y.round(), width: width.round(), height: height.round() }
        };
        let placed = |field: Field| Field { rect: on_canvas(field.rect), ..field };

        let (mut field, mut origin) = (None, frame_tree.origin.clone());
        if let Ok(mut focus) = frame_tree.focus(&mut self.worlds, self.clicked.is_some()).await {
            (field, origin) = (focus.field.take().map(placed), focus.origin.clone());
            self.touch = focus.touch;
            if !self.arrived {
                self.retry_sign_in(frame_tree, &focus).await;
            }
            self.offer_picker(focus);
        }
        self.clicked = None;
        self.handle.show(|shown| shown.focus = Some(ToViewer::Focus { field, origin }));
        let now = Instant::now();
        self.glance_at = if now < self.settled_at { self.settled_at } else { now + GLANCE };

        if self.survey_at <= now {
            let targets =
                frame_tree.targets(&mut self.worlds).await.placed(|rect| Some(on_canvas(rect)));
            let mut changed = false;
            self.handle.show(|shown| {
                let targets = Some(ToViewer::Targets(targets));
                changed = std::mem::replace(&mut shown.targets, targets) != shown.targets;
            });
            // A page that has just changed is likely to be still loading or moving.
            let rest = if changed { GLANCE } else { SURVEY };
            self.survey_at = Instant::now() + rest.max(now.elapsed() * SURVEY_REST).min(5 * SURVEY);
        }
    }
}

fn latest(frame_tree: &watch::Receiver<FrameTree>) -> FrameTree {
    frame_tree.borrow().clone()
}
