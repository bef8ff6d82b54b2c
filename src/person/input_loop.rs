//! Carries out the person's input, one thing at a time and in order, and between inputs looks at
//! what has the keyboard.
//!
//! Anything here may be cut short by a dialog, another tab or the ending, so state is recorded
//! before the command that makes it true is sent.

mod choosers;
mod clickers;
mod clipboard;
mod filling;
mod keyboard;
mod look;
mod secrets;
mod typing;

use tokio::{
    sync::{mpsc, watch},
    time::Instant,
};

use self::{
    choosers::Chooser,
    keyboard::{Intent, SplitBoxes},
    look::{Errand, Looks},
    secrets::SecretFields,
};
pub(super) use self::{choosers::FileChooser, filling::Filling};
use super::{
    backlog::Backlog,
    focus::{FrameTree, Pickers},
    input::{Handled, InputDevices, Point},
    viewer_handle::{InputJob, JOBS, ViewerHandle},
};
use crate::{
    page::probe::Worlds,
    relay::Passenger,
    viewer::{
        Input, Mouse, MouseAction, MouseButton, Targets, ToViewer,
        aim::{Aim, Aiming, Pointer},
        echo::Echo,
        keys::{CTRL, META},
    },
};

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
    /// The browser's own zoom of this document.
    zoom: Option<f64>,
    /// A list of several choices is in view.
    has_lists: bool,
    looks: Looks,
    /// The `seq` of the last typing that was dealt with.
    carried_out: u64,
    aiming: Aiming,
    aimed_at: Instant,
    boxes: SplitBoxes,
    echo: Echo,
    secret_fields: SecretFields,
    /// The person has pressed something in this document, which may be a Copy button.
    may_have_copied: bool,
    /// The browser's clipboard has yet to be wiped.
    clipboard_used: bool,
    clicker: clickers::Clicker,
    /// Of the last connection, for cleaning up.
    frame_tree: Option<FrameTree>,
}

/// What the rest of the takeover tells the input loop.
pub(super) struct Cues {
    pub frame_tree: watch::Receiver<FrameTree>,
    pub file_choosers: mpsc::Receiver<FileChooser>,
    pub passenger: Passenger,
}

enum NextWork {
    Job(InputJob),
    FileChooser(FileChooser),
    Reseated,
    Errand(Errand),
}

impl InputLoop {
    pub fn new(handle: ViewerHandle) -> Self {
        Self {
            devices: InputDevices::new(handle.progress.clone()),
            secret_fields: SecretFields::new(handle.setup.secrets.clone()),
            handle,
            worlds: Worlds::default(),
            chooser: None,
            clicked: None,
            touch: false,
            arrived: false,
            zoom: None,
            has_lists: false,
            looks: Looks::now(),
            carried_out: 0,
            aiming: Aiming::default(),
            aimed_at: Instant::now(),
            boxes: SplitBoxes::default(),
            echo: Echo::default(),
            may_have_copied: false,
            clipboard_used: false,
            clicker: clickers::Clicker::new(),
            frame_tree: None,
        }
    }

    /// Returns between two inputs, with no dialog open, once the connection is to be left.
    pub async fn run(&mut self, inbox: &mut Inbox, cues: &mut Cues) {
        let mut document = None;
        loop {
            let frame_tree = cues.frame_tree.borrow_and_update().clone();
            self.devices.reach(&frame_tree.page);
            self.frame_tree = Some(frame_tree.clone());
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
                errand = self.look(&frame_tree) => NextWork::Errand(errand),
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
    pub async fn let_go(&mut self) {
        self.devices.release().await;
        self.dismiss_chooser().await;
    }

    /// Leaves the page as the agent is to find it.
    pub async fn finish(&mut self) {
        self.let_go().await;
        if let Some(frame_tree) = self.frame_tree.clone().filter(|_| self.clipboard_used)
            && let Ok(focus) = frame_tree.focus(&mut self.worlds, Pickers::None).await
        {
            self.wipe_clipboard(&focus.frame.world).await;
        }
        self.secret_fields.read_again().await;
        self.secret_fields.forget();
        self.handle.setup.secrets.hand_back(self.frame_tree.take().as_ref()).await;
        self.echo.reset();
    }

    fn forget_document(&mut self) {
        self.worlds.forget();
        (self.chooser, self.clicked, self.zoom) = (None, None, None);
        (self.has_lists, self.may_have_copied, self.looks) = (false, false, Looks::now());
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
                job = inbox.next() => if let InputJob::Input(input) = job {
                    self.carried_out = input.seq().unwrap_or(self.carried_out);
                    if let Input::Aim(aim) = input {
                        self.aim(aim);
                    }
                },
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
            NextWork::Errand(Errand::None) | NextWork::Job(InputJob::Input(Input::Chunk)) => {}
            NextWork::Errand(Errand::MakeUpForPress) => {
                drop(self.aimed_focus(frame_tree, Intent::Press).await)
            }
            NextWork::Errand(Errand::FetchCopy(focus)) => self.fetch_copy(&focus.frame.world).await,
            NextWork::Reseated => {
                drop(self.devices.release());
                self.looks = Looks::now();
            }
            NextWork::FileChooser(chooser) => self.offer_files(chooser, &latest(frame_tree)).await,
            NextWork::Job(InputJob::Settle(done)) => drop(done),
            NextWork::Job(InputJob::Fill(filling, done)) => {
                done.send(self.fill(&filling, frame_tree).await).ok();
                self.looks = Looks::now();
            }
            NextWork::Job(InputJob::Chunk(bytes)) => self.receive_chunk(&bytes).await,
            NextWork::Job(job @ InputJob::Input(_)) => {
                let is_motion = job.is_motion();
                let InputJob::Input(input) = job else { return };
                self.looks.follow(&input);
                self.carried_out = input.seq().unwrap_or(self.carried_out);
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

    /// Returns pointer input that is still on its way.
    async fn send_input(
        &mut self,
        input: Input,
        frame_tree: &watch::Receiver<FrameTree>,
    ) -> Option<Handled> {
        match input {
            Input::Mouse(mouse) => return self.point(mouse, &latest(frame_tree)).await,
            Input::Wheel(wheel) => {
                let scale = self.scale_of(wheel.view, &latest(frame_tree)).await?;
                if self.touch_page() {
                    self.handle.screencast()?.point(wheel.x, wheel.y, true);
                    self.handle.setup.tally.scrolls.add(1);
                    return Some(self.devices.wheel(&wheel, scale));
                }
            }
            Input::Aim(aim) => self.aim(aim),
            Input::Key(key) => self.key(key, frame_tree).await,
            Input::Text { text, .. } => self.text(&text, frame_tree).await,
            Input::Paste { text, .. } => self.paste(&text, frame_tree).await,
            Input::Clear { .. } => self.clear(frame_tree).await,
            Input::Hide { .. } => self.hide(frame_tree).await,
            Input::Copy => self.copy(frame_tree).await,
            Input::Cut { text } => self.cut(&text, frame_tree).await,
            Input::Reply(reply) => self.choose(reply).await,
            Input::Upload { id, files } => self.begin_upload(id, files).await,
            Input::Chunk | Input::Back | Input::Reload | Input::SelectTab { .. } => {}
        }
        None
    }

    fn aim(&mut self, aim: Aim) {
        self.aiming.aim(aim);
        self.aimed_at = Instant::now();
    }

    /// The CSS pixels in one pixel of the canvas. `None` if `view` is no longer what the page shows.
    async fn scale_of(&mut self, view: u32, frame_tree: &FrameTree) -> Option<f64> {
        if self.zoom.is_none() {
            self.zoom = Some(frame_tree.zoom().await.unwrap_or(1.0));
        }
        Some(self.handle.screencast()?.geometry(view)?.scale / self.zoom?)
    }

    async fn point(&mut self, mut mouse: Mouse, frame_tree: &FrameTree) -> Option<Handled> {
        let Some(scale) = self.scale_of(mouse.view, frame_tree).await else {
            self.aiming.pressed_too_late();
            return (mouse.action == MouseAction::Up).then(|| self.devices.release_pointer());
        };
        let at = (mouse.x * scale, mouse.y * scale);
        let is_held = self.devices.holds_button() || self.devices.is_touching();
        let is_dragging = is_held && mouse.action == MouseAction::Move;
        self.handle.screencast()?.point(mouse.x, mouse.y, is_dragging);
        match mouse.action {
            MouseAction::Down => {
                let pointer = self.aiming.pressed();
                self.dismiss_chooser().await;
                self.boxes.forget();
                self.echo.reset();
                self.handle.setup.tally.clicks.add(1);
                self.clicker.clicked();
                if let Some(list) = self.list_at(at, frame_tree).await {
                    // A finger has no Ctrl to add a choice with.
                    if pointer == Some(Pointer::Finger) {
                        self.offer_list(list).await;
                        return None;
                    }
                    // The browser may run on another system than the person's.
                    if mouse.modifiers & (CTRL | META) != 0 {
                        mouse.modifiers |= CTRL | META;
                    }
                }
            }
            MouseAction::Up if mouse.button == MouseButton::Left => {
                (self.clicked, self.may_have_copied) = (Some(at), true);
            }
            _ => {}
        }
        self.touch_page().then(|| self.devices.mouse(&mouse, at, self.touch))
    }

    /// Call before each input. False once the handoff has ended: the page is the agent's again.
    fn touch_page(&self) -> bool {
        if let Some(cast) = self.handle.screencast() {
            cast.input();
        }
        self.handle.setup.handoff.touch()
    }
}

fn latest(frame_tree: &watch::Receiver<FrameTree>) -> FrameTree {
    frame_tree.borrow().clone()
}
