//! Captures the tab that a viewer is looking at, and makes that viewer's picture updates.
//!
//! The browser captures only while a [`Screencast`] is showing a tab. The codecs run on a thread
//! of their own, so that no agent's traffic ever waits for them.

mod quality;
mod recorder;
mod schedule;

use std::borrow::Cow;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use bytes::Bytes;
use chromiumoxide_cdp::cdp::browser_protocol::page::BringToFrontParams;
use serde::Deserialize;
use tokio::sync::mpsc;

use self::recorder::Recorder;
use crate::relay::{Event, Session};
use crate::stream::{Ack, Capture, Geometry, NextUpdate, Pace, Rect, Stream, View, parse_sight};
use crate::telemetry::METRICS;
use crate::viewer::PageRect;

/// More than the stream ever has in flight. It bounds both updates and acknowledgements.
const QUEUE: usize = 64;
/// How far round the pointer its effect is looked for, in pixels.
const REACH: f64 = 48.0;

/// One viewer socket's picture. No method waits. Dropping it stops the capture, so drop it before
/// another shows the same session.
pub struct Screencast(Arc<ScreencastShared>);

#[derive(Default)]
struct ScreencastShared {
    state: Mutex<ScreencastState>,
    changed: Condvar,
}

#[derive(Default)]
struct ScreencastState {
    recorder: Option<Recorder>,
    /// Counts the tabs and documents shown.
    document: u64,
    news: News,
    closed: bool,
    view: Option<View>,
}

/// What has happened since the codec thread last looked.
#[derive(Default)]
struct News {
    frame: Option<Capture>,
    input: Option<Instant>,
    drag: Option<Instant>,
    attention: Option<Rect>,
    sight: Option<Rect>,
    acks: Vec<(Ack, Instant)>,
    has_new_network: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct FrameEvent<'a> {
    #[serde(borrow)]
    data: Cow<'a, str>,
    metadata: Metadata,
    session_id: i64,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Metadata {
    device_width: f64,
    page_scale_factor: f64,
    timestamp: Option<f64>,
}

impl Screencast {
    /// Each update is one binary message, to be sent at once and in order.
    pub fn new() -> (Self, mpsc::Receiver<Bytes>) {
        let (sender, updates) = mpsc::channel(QUEUE);
        let shared = Arc::new(ScreencastShared::default());
        let codec = Arc::clone(&shared);
        let thread = std::thread::Builder::new().name("picture".into());
        if let Err(error) = thread.spawn(move || codec.run(&sender)) {
            tracing::error!(%error, "could not start the picture's thread");
        }
        (Self(shared), updates)
    }

    /// Brings a tab to the front and shows it in place of any other.
    pub fn show(&self, session: Session) {
        // A background tab draws nothing.
        session.send_and_forget(BringToFrontParams {});
        self.show_where_it_is(session);
    }

    pub fn show_where_it_is(&self, session: Session) {
        self.change(|state| {
            state.recorder = None;
            state.document += 1;
            state.recorder = Some(Recorder::start(session, Instant::now()));
        });
    }

    /// Stops capturing until the next [`Self::show`].
    pub fn hide(&self) {
        self.change(|state| state.recorder = None);
    }

    /// Further updates go another way, to a viewer that should have had those so far.
    pub fn change_network(&self) {
        self.change(|state| state.news.has_new_network = true);
    }

    /// The tab has a new document, at which no earlier picture can aim.
    pub fn navigated(&self) {
        self.change(|state| {
            state.document += 1;
            // The new document may have been drawn already, or look just like the old one.
            if let Some(recorder) = &mut state.recorder {
                recorder.restart(Instant::now());
            }
        });
    }

    /// Takes a `Page.screencastFrame` event.
    pub fn frame(&self, event: Event) {
        let params = Bytes::from(event.params);
        let Ok(frame) = serde_json::from_slice::<FrameEvent>(&params) else { return };
        let data = match frame.data {
            Cow::Borrowed(data) => params.slice_ref(data.as_bytes()),
            Cow::Owned(data) => data.into(),
        };
        let css_width = frame.metadata.device_width / frame.metadata.page_scale_factor;
        self.change(|state| {
            let recorder =
                state.recorder.as_mut().filter(|recorder| recorder.is_of(&event.session));
            let Some(recorder) = recorder else { return };
            let is_new = recorder.captured(
                frame.session_id,
                frame.metadata.timestamp,
                data.len() * 3 / 4,
                Instant::now(),
            );
            if is_new && css_width.is_normal() {
                state.news.frame = Some(Capture { data, css_width, document: state.document });
            }
        });
    }

    /// Takes a binary message from the viewer, an acknowledgement, or what it has in sight.
    pub fn acknowledge(&self, message: &[u8]) {
        if let Some(sight) = parse_sight(message) {
            self.change(|state| state.news.sight = Some(sight));
        }
        let Some(ack) = Ack::parse(message) else { return };
        self.change(|state| {
            if state.news.acks.len() < QUEUE {
                state.news.acks.push((ack, Instant::now()));
            }
        });
    }

    /// The person's input has just gone to the page, so its effect should find the network free.
    pub fn input(&self) {
        let (mut state, now) = (self.0.lock(), Instant::now());
        state.news.input = Some(now);
        if let Some(recorder) = &mut state.recorder {
            recorder.hurry(now);
        }
    }

    /// Leaves the browser's time to the page for this long, in place of any earlier rest.
    pub fn rest(&self, time: Duration) {
        self.change(|state| {
            if let Some(recorder) = &mut state.recorder {
                recorder.rests_until = Instant::now() + time;
            }
        });
    }

    /// Where the next input will show, in pixels of the canvas.
    pub fn attend(&self, PageRect { x, y, width, height }: PageRect) {
        let [x, y, width, height] = [x, y, width, height].map(|value| value.ceil() as usize);
        self.0.lock().news.attention = Some(Rect { x, y, width, height });
    }

    /// The pointer is at this point of the canvas, and may be dragging or scrolling.
    pub fn point(&self, x: f64, y: f64, is_dragging: bool) {
        self.attend(PageRect {
            x: x - REACH,
            y: y - REACH,
            width: 2.0 * REACH,
            height: 2.0 * REACH,
        });
        if is_dragging {
            self.0.lock().news.drag = Some(Instant::now());
        }
    }

    /// `None` if `view` shows another tab, document or size than the present one.
    pub fn geometry(&self, view: u32) -> Option<Geometry> {
        self.current().filter(|(id, _)| *id == view).map(|(_, geometry)| geometry)
    }

    /// The view of the present tab and document, once it has a picture.
    pub fn current(&self) -> Option<(u32, Geometry)> {
        let state = self.0.lock();
        let view = state.view.filter(|view| view.document == state.document)?;
        Some((view.id, view.geometry))
    }

    fn change(&self, change: impl FnOnce(&mut ScreencastState)) {
        change(&mut self.0.lock());
        self.0.changed.notify_one();
    }
}

impl Drop for Screencast {
    fn drop(&mut self) {
        self.change(|state| {
            state.recorder = None;
            state.closed = true;
        });
    }
}

impl ScreencastShared {
    fn lock(&self) -> MutexGuard<'_, ScreencastState> {
        crate::lock(&self.state)
    }

    fn run(&self, updates: &mpsc::Sender<Bytes>) {
        let mut stream = Stream::default();
        let mut due = Some(Instant::now());
        let mut warned = false;
        while let Some(news) = self.wait(due, stream.pace(Instant::now())) {
            if news.has_new_network {
                stream.change_network();
            }
            if let Some(capture) = news.frame {
                stream.frame(capture);
            }
            if let Some(at) = news.input {
                stream.input(at);
            }
            if let Some(at) = news.drag {
                stream.drag(at);
            }
            if let Some(place) = news.attention {
                stream.attend(place);
            }
            if let Some(sight) = news.sight {
                stream.show(sight);
            }
            for took in news.acks.into_iter().filter_map(|(ack, at)| stream.acknowledge(ack, at)) {
                METRICS.viewer_round_trip.observe(took.as_secs_f64());
            }
            due = Some(Instant::now());
            match stream.poll(Instant::now) {
                Ok(NextUpdate::Wait(until)) => due = until,
                Ok(NextUpdate::Send(update)) => {
                    self.lock().view = stream.view();
                    if updates.blocking_send(update).is_err() {
                        return;
                    }
                }
                Err(error) if !std::mem::replace(&mut warned, true) => {
                    tracing::warn!(%error, "a frame could not be shown");
                }
                Err(_) => {}
            }
        }
    }

    /// Sleeps until there is news or `due` has come. `None` once the screencast is dropped.
    fn wait(&self, due: Option<Instant>, pace: Pace) -> Option<News> {
        let mut state = self.lock();
        while !state.closed {
            let now = Instant::now();
            let check = state.recorder.as_mut().and_then(|recorder| recorder.poll(pace, now));
            let News { frame, sight, acks, has_new_network, .. } = &state.news;
            let news = frame.is_some() || sight.is_some() || !acks.is_empty() || *has_new_network;
            if news || due.is_some_and(|due| due <= now) {
                return Some(std::mem::take(&mut state.news));
            }
            let sleep = due.into_iter().chain(check).min().map_or(Duration::MAX, |at| at - now);
            state =
                self.changed.wait_timeout(state, sleep).unwrap_or_else(PoisonError::into_inner).0;
        }
        None
    }
}
