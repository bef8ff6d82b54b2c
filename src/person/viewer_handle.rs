//! How the human port reaches the browser's side of a handoff. It outlives sockets on both sides.
//!
//! What the viewer shows is state, not a stream: a socket sends whatever differs from what it sent
//! last, so a slow or returning viewer gets the present and nothing queues.

mod picture;

use std::sync::{
    Arc, Mutex, MutexGuard,
    atomic::{AtomicU32, Ordering},
};

use bytes::Bytes;
use chromiumoxide_cdp::cdp::browser_protocol::page::BringToFrontParams;
use tokio::{
    sync::{Notify, broadcast, mpsc, oneshot, watch},
    time::timeout,
};

use self::picture::{Picture, Updates};
use super::{
    SessionSetup,
    approval::Shots,
    forms::{FormCall, FormPort},
    input_loop::Filling,
    screencast::Screencast,
};
use crate::{
    handoff::{Code, Refusal},
    lifecycle::{Absence, Attendance},
    limits::Limits,
    relay::Session,
    viewer::{
        Ask, Input, ObstacleKind, Prompt, PromptReply, ToViewer, ViewerError,
        form::Form,
        seat::{Claim, Departure, Seat, Standing, Ticket},
    },
};

/// Input waiting for the browser. Past this the viewer's socket is no longer read.
pub(super) const JOBS: usize = 64;
const ORDERS: usize = 16;

/// Work for the person's hands, done strictly in order.
pub(super) enum InputJob {
    Input(Input),
    Chunk(Bytes),
    Fill(Box<Filling>, oneshot::Sender<Result<(), Refusal>>),
    /// Answered once all before it has reached the page.
    Settle(oneshot::Sender<()>),
}

/// Tells that a form has been sent, or why it was not. It closes if the typing was cut short.
pub(super) type Filled = oneshot::Receiver<Result<(), Refusal>>;

/// What must work while the page is stuck, and so does not queue behind input.
pub(super) enum UrgentInput {
    Back,
    Reload,
    SelectTab(String),
    Reply(PromptReply),
    ScanQr,
}

#[derive(Clone, Default, PartialEq)]
pub struct ViewerState {
    pub(super) page: Option<ToViewer>,
    pub(super) focus: Option<ToViewer>,
    pub(super) echo: Option<ToViewer>,
    pub(super) targets: Option<ToViewer>,
    pub(super) form: Option<ToViewer>,
    /// A dialog or a sign-in, which blocks the page.
    pub(super) dialog: Option<Prompt>,
    /// A picker or a file chooser.
    pub(super) chooser: Option<Prompt>,
}

impl ViewerState {
    /// The messages that bring a viewer from `old` to this.
    pub fn since(&self, old: &Self) -> Vec<ToViewer> {
        let pairs = [
            (&self.page, &old.page),
            (&self.form, &old.form),
            (&self.focus, &old.focus),
            (&self.echo, &old.echo),
            (&self.targets, &old.targets),
        ];
        let changed = pairs.into_iter().filter(|(new, old)| new != old);
        let mut messages: Vec<_> = changed.filter_map(|(new, _)| new.clone()).collect();
        if self.prompt() != old.prompt() {
            messages.extend(old.prompt().map(|old| ToViewer::PromptClosed { id: old.id }));
            messages.extend(self.prompt().cloned().map(ToViewer::Prompt));
        }
        messages
    }

    fn prompt(&self) -> Option<&Prompt> {
        self.dialog.as_ref().or(self.chooser.as_ref())
    }
}

pub struct ViewerShared {
    pub(super) setup: SessionSetup,
    pub(super) shown: watch::Sender<ViewerState>,
    pub(super) shots: Shots,
    pub(super) forms: FormPort,
    /// The seat has changed hands or emptied, or its viewer was hidden or shown.
    pub(super) reseated: Notify,
    /// The page has handled some input.
    pub(super) progress: watch::Sender<()>,
    seat: watch::Sender<Seat>,
    picture: Mutex<Picture>,
    news: broadcast::Sender<ToViewer>,
    jobs: mpsc::Sender<InputJob>,
    orders: mpsc::Sender<UrgentInput>,
    prompts: AtomicU32,
}

#[derive(Clone)]
pub struct ViewerHandle(Arc<ViewerShared>);

impl std::ops::Deref for ViewerHandle {
    type Target = ViewerShared;

    fn deref(&self) -> &ViewerShared {
        &self.0
    }
}

impl ViewerHandle {
    pub(super) fn new(
        setup: SessionSetup,
    ) -> (Self, mpsc::Receiver<InputJob>, mpsc::Receiver<UrgentInput>, mpsc::Receiver<FormCall>)
    {
        let (forms, form_calls) = FormPort::new();
        let ((jobs, job_queue), (orders, order_queue)) =
            (mpsc::channel(JOBS), mpsc::channel(ORDERS));
        let shared = ViewerShared {
            setup,
            shown: watch::Sender::default(),
            shots: Shots::default(),
            forms,
            reseated: Notify::new(),
            progress: watch::Sender::default(),
            seat: watch::Sender::default(),
            picture: Mutex::default(),
            news: broadcast::Sender::new(ORDERS),
            jobs,
            orders,
            prompts: AtomicU32::new(1),
        };
        (Self(Arc::new(shared)), job_queue, order_queue, form_calls)
    }

    /// Seats a viewer, unless another has the seat. The receiver has a takeover's picture.
    pub fn take_seat(&self, viewer: &str, claim: Claim) -> Option<(SeatedViewer, Option<Updates>)> {
        // Held throughout, so that the seat and the picture never belong to different sockets.
        let mut picture = self.picture();
        let (mut claimed, mut returning) = (None, false);
        self.seat.send_if_modified(|seat| {
            returning = seat.knows(viewer);
            claimed = seat.claim(viewer, claim);
            claimed.is_some()
        });
        let (ticket, typed) = claimed?;
        self.setup.tally.reconnects.add(returning.into());
        let _attendance = self.setup.handoff.attend();
        picture.hidden = false;
        let (cast, updates) = self.setup.rights.view.then(|| picture.open(viewer)).unzip();
        self.reseated.notify_one();
        Some((
            SeatedViewer {
                handle: self.clone(),
                viewer: viewer.into(),
                ticket,
                typed,
                cast,
                _attendance,
            },
            updates,
        ))
    }

    pub fn limits(&self) -> &Limits {
        &self.setup.limits
    }

    /// Completes when nobody has the seat, and it is kept for nobody.
    pub async fn vacant(&self) {
        self.seat.subscribe().wait_for(Seat::is_free).await.ok();
    }

    pub fn watch(&self) -> (watch::Receiver<ViewerState>, broadcast::Receiver<ToViewer>) {
        (self.shown.subscribe(), self.news.subscribe())
    }

    /// The form as it was last read.
    pub fn offered_form(&self) -> Option<Form> {
        match &self.shown.borrow().form {
            Some(ToViewer::Form { form }) => form.as_deref().cloned(),
            _ => None,
        }
    }

    /// Lets go of all that was seen of the page, as a viewer handle is kept for a while after the ending.
    pub(super) fn clear(&self) {
        self.set_picture_tab(None);
        self.shown.send_replace(ViewerState::default());
        self.shots.clear();
    }

    /// Sets the tab that the picture shows.
    pub(super) fn set_picture_tab(&self, tab: Option<Session>) {
        let mut picture = self.picture();
        picture.tab = tab;
        picture.refresh();
    }

    /// The picture, while someone is looking at it.
    pub(super) fn screencast(&self) -> Option<Arc<Screencast>> {
        let picture = self.picture();
        picture.cast.clone().filter(|_| !picture.hidden)
    }

    /// For typing with nobody looking: the timers of a tab in the background run late.
    pub(super) fn bring_to_front(&self) {
        let picture = &mut *self.picture();
        if let Some(tab) = &picture.tab {
            tab.send_and_forget(BringToFrontParams {});
            picture.fronted = true;
        }
    }

    /// Has a form filled in, after all input so far.
    pub(super) fn fill(&self, filling: Filling) -> Result<Filled, Refusal> {
        let (done, filled) = oneshot::channel();
        let queued = self.jobs.try_send(InputJob::Fill(Box::new(filling), done));
        queued
            .map(|()| filled)
            .map_err(|_| Code::BrowserUnusable.because("the page takes no input"))
    }

    /// Closes an `alert` that no person is there to close, and returns its words.
    pub(super) fn dismiss_unseen_alert(&self) -> Option<String> {
        let dialog = self.shown.borrow().dialog.clone().filter(|_| self.seat.borrow().is_free());
        let Prompt { id, ask: Ask::Alert { message }, .. } = dialog? else { return None };
        let reply = PromptReply { id, accept: true, ..PromptReply::default() };
        self.orders.try_send(UrgentInput::Reply(reply)).ok().map(|()| message)
    }

    pub(super) fn has_fronted(&self) -> bool {
        self.picture().fronted
    }

    pub(super) fn show(&self, change: impl FnOnce(&mut ViewerState)) {
        self.shown.send_if_modified(|shown| {
            let before = shown.clone();
            change(shown);
            *shown != before
        });
    }

    pub(super) fn prompt(&self, origin: String, ask: Ask) -> Prompt {
        Prompt { id: self.prompts.fetch_add(1, Ordering::Relaxed), origin, ask }
    }

    /// Sends the seated viewer, if any, something that is not state.
    pub(super) fn say(&self, message: ToViewer) {
        self.news.send(message).ok();
    }

    pub(super) fn refuse(&self, code: ViewerError, message: impl Into<String>) {
        self.say(ToViewer::Refused { code, message: message.into() });
    }

    fn picture(&self) -> MutexGuard<'_, Picture> {
        crate::lock(&self.picture)
    }
}

/// One socket's hold on the seat. Dropping it leaves the seat and stops the picture.
pub struct SeatedViewer {
    handle: ViewerHandle,
    viewer: String,
    ticket: Ticket,
    /// The last `seq` that had been taken from this viewer when it sat down.
    pub typed: u64,
    cast: Option<Arc<Screencast>>,
    _attendance: Attendance,
}

impl SeatedViewer {
    /// Completes when another socket has taken the seat.
    pub async fn lost(&self) -> Standing {
        self.handle.seat.subscribe().wait_for(|seat| !seat.holds(self.ticket)).await.ok();
        self.handle.seat.borrow().standing(self.ticket, &self.viewer)
    }

    /// Passes input on, waiting for room. Typing that was taken before is dropped.
    pub async fn input(&self, input: Input) {
        let is_dialog = |id| self.handle.shown.borrow().dialog.as_ref().is_some_and(|d| d.id == id);
        let order = match input {
            Input::Reply(reply) if is_dialog(reply.id) => {
                return self.order(UrgentInput::Reply(reply)).await;
            }
            Input::Back => UrgentInput::Back,
            Input::Reload => UrgentInput::Reload,
            Input::SelectTab { id } => UrgentInput::SelectTab(id),
            input => return self.queue(input.seq(), InputJob::Input(input)).await,
        };
        // What was typed for this page must not land on the next.
        self.settle().await;
        self.order(order).await;
    }

    /// More of an upload.
    pub async fn chunk(&self, bytes: Bytes) {
        self.queue(None, InputJob::Chunk(bytes)).await;
    }

    pub async fn scan_qr(&self) {
        self.order(UrgentInput::ScanQr).await;
    }

    /// Waits until earlier input has reached the page, for as long as the page keeps taking it.
    pub async fn settle(&self) {
        const PATIENCE: std::time::Duration = std::time::Duration::from_secs(5);
        let (done, settled) = oneshot::channel();
        let wait = async {
            self.queue(None, InputJob::Settle(done)).await;
            settled.await
        };
        let mut progress = self.handle.progress.subscribe();
        let stuck = async { while let Ok(Ok(())) = timeout(PATIENCE, progress.changed()).await {} };
        if self.handle.setup.rights.drive {
            tokio::select! { _ = wait => {}, () = stuck => {}, () = self.page_hangs() => {} }
        }
    }

    pub fn acknowledge(&self, message: &[u8]) {
        if let Some(cast) = &self.cast {
            cast.acknowledge(message);
        }
    }

    pub fn set_visible(&self, visible: bool) {
        let mut picture = self.handle.picture();
        if self.handle.seat.borrow().holds(self.ticket) && picture.hidden == visible {
            picture.hidden = !visible;
            picture.refresh();
            self.handle.reseated.notify_one();
        }
    }

    pub fn is_hidden(&self) -> bool {
        self.handle.picture().hidden
    }

    /// Stops the picture, but keeps the seat for this viewer. `None` if it had lost the seat.
    pub fn depart(self, departure: Departure) -> Option<KeptSeat> {
        if !self.stand_up(|seat| seat.keep(self.ticket, departure)) {
            return None;
        }
        let (handle, ticket) = (self.handle.clone(), self.ticket);
        let is_expected = departure != Departure::Closed;
        let _absence = is_expected.then(|| handle.setup.handoff.expect_back());
        Some(KeptSeat { handle, ticket, departure, _absence })
    }

    /// Makes a change to the seat, and stops the picture if that says that this socket had it.
    fn stand_up(&self, change: impl FnOnce(&mut Seat) -> bool) -> bool {
        let mut picture = self.handle.picture();
        let had_seat = self.handle.seat.send_if_modified(change);
        if had_seat {
            picture.stop();
            self.handle.reseated.notify_one();
        }
        had_seat
    }

    async fn queue(&self, seq: Option<u64>, job: InputJob) {
        // Room first: a `seq` is counted only together with its input, whenever the socket dies.
        let room = tokio::select! {
            biased;
            room = self.handle.jobs.reserve() => room.ok(),
            // Hand back and Reload come after it on the socket, and must get through.
            () = self.page_hangs() => None,
        };
        self.handle.seat.send_if_modified(|seat| {
            if seat.admit(self.ticket, seq)
                && let Some(room) = room
            {
                room.send(job);
            }
            false
        });
    }

    async fn page_hangs(&self) {
        let hangs = |shown: &ViewerState| match &shown.page {
            Some(ToViewer::Page(page)) => {
                page.obstacle.as_ref().is_some_and(|one| one.kind == ObstacleKind::Hung)
            }
            _ => false,
        };
        self.handle.shown.subscribe().wait_for(hangs).await.ok();
    }

    async fn order(&self, order: UrgentInput) {
        if self.handle.seat.borrow().holds(self.ticket) {
            self.handle.orders.send(order).await.ok();
        }
    }
}

impl Drop for SeatedViewer {
    fn drop(&mut self) {
        self.stand_up(|seat| seat.holds(self.ticket) && seat.leave(self.ticket));
    }
}

/// The seat of a viewer that has no socket. Dropping it frees the seat.
pub struct KeptSeat {
    handle: ViewerHandle,
    ticket: Ticket,
    departure: Departure,
    _absence: Option<Absence>,
}

impl KeptSeat {
    /// Completes when someone has sat down, or the seat has been kept for long enough.
    pub async fn keep(self) {
        let longest = self.departure.keeps_seat_for(self.handle.setup.handoff.is_touched());
        let mut seat = self.handle.seat.subscribe();
        timeout(longest, seat.wait_for(|seat| !seat.is_kept_for(self.ticket))).await.ok();
    }
}

impl Drop for KeptSeat {
    fn drop(&mut self) {
        self.handle.seat.send_if_modified(|seat| seat.leave(self.ticket));
    }
}
