//! Keeps an approval's picture true to the page. Nothing here can send input to the page.
//!
//! Each picture is kept with a reading of what the page said. The page is read again for every
//! approval, and now and then while a person is looking. If it says something else, the picture's
//! number rises and a new one is taken. `reading` has the rule.

mod clocks;
mod habits;
mod pixels;
mod reader;
mod reading;
mod shots;
mod snapshot;
mod still;

use std::{collections::HashSet, sync::Arc, time::Duration};

use chromiumoxide_cdp::cdp::browser_protocol::{inspector, page};
use futures_util::{FutureExt, future::BoxFuture};
use serde::Deserialize;
use tokio::{
    sync::mpsc,
    time::{Instant, sleep},
};

pub use self::shots::{ApprovalPicture, Image, Shots};
use self::{
    clocks::PageText,
    reader::{Capture, REST, Reader},
    reading::Reading,
};
use super::{Exit, PageFrame, ViewerHandle, ended_session, foreground::TabSessions};
use crate::relay::{AgentPrompt, Attachment, Event};

/// How long a new page gets to load before it is shown as it is.
const LOADING: Duration = Duration::from_millis(1500);
/// The pause after a failed capture, and the least between two looks for a waiting person.
const PAUSE: Duration = Duration::from_millis(1500);
const MOST_OUT_OF_VIEW_CHARS: usize = 300;

pub(super) struct Approval {
    handle: ViewerHandle,
    /// Tells of a dialog that is older than our session.
    agent_prompts: mpsc::Receiver<AgentPrompt>,
    hears_dialogs: bool,
    dialog: Option<String>,
    /// The present picture, unless it is blank.
    shown: Option<Arc<Capture>>,
    /// The amounts that were out of view in this document's first picture.
    first_amounts: Option<HashSet<String>>,
}

enum Step {
    Captured(Box<Capture>),
    /// The page was compared with its picture, for all who had asked up to `ticket`.
    Checked {
        is_same: bool,
        ticket: u64,
        took: Duration,
    },
}

impl Approval {
    pub fn new(handle: ViewerHandle, agent_prompts: mpsc::Receiver<AgentPrompt>) -> Self {
        Self {
            handle,
            agent_prompts,
            hears_dialogs: false,
            dialog: None,
            shown: None,
            first_amounts: None,
        }
    }

    pub async fn run(&mut self, mut attachment: Attachment) -> Exit {
        let (reader, handle) = (Reader::new(TabSessions::of(&attachment)), self.handle.clone());
        let page = attachment.page.clone();
        page.send_and_forget(page::EnableParams::default());
        page.send_and_forget(inspector::EnableParams::default());
        self.hears_dialogs = false;
        let mut step = self.next_step(&reader, Duration::ZERO);
        let mut learning = reader.clone().learn_habits().boxed();
        loop {
            let restart_in = tokio::select! {
                biased;
                () = handle.setup.handoff.ended() => return Exit::Ended { storage_state: None },
                event = attachment.events.recv() => match event {
                    None => return Exit::ConnectionLost,
                    Some(event) if ended_session(&event).as_ref() == Some(page.id()) => return Exit::TabGone,
                    Some(event) => {
                        reader.follow(&event);
                        if event.method == "Page.loadEventFired" {
                            learning = reader.clone().learn_habits().boxed();
                        }
                        self.follow(&event)
                    }
                },
                Some(prompt) = self.agent_prompts.recv() => self.follow_agent(&prompt),
                done = &mut step => Some(self.take(done)),
                never = &mut learning => match never {},
            };
            if let Some(delay) = restart_in {
                step = self.next_step(&reader, delay);
            }
        }
    }

    /// Takes a picture if there is none, after `delay`. Otherwise checks the page: at once if that
    /// is asked for, or after `delay` if a person is looking.
    fn next_step(&self, reader: &Reader, delay: Duration) -> BoxFuture<'static, Step> {
        let (reader, handle) = (reader.clone(), self.handle.clone());
        let (shown, dialog) = (self.shown.clone(), self.dialog.clone());
        async move {
            let Some(shown) = shown else {
                sleep(delay).await;
                return Step::Captured(reader.capture(dialog).await.into());
            };
            let check = async |ticket, with_pixels| {
                let began = Instant::now();
                let is_same = reader.still_says(&shown, dialog.clone(), with_pixels).await;
                Step::Checked { is_same, ticket, took: began.elapsed() }
            };
            let checked = *handle.shots.checked.borrow();
            let unasked = async {
                sleep(delay).await;
                handle.setup.handoff.attended().await;
                // A tab is not pulled to the front over and over.
                check(checked, !shown.is_behind).await
            };
            let asked = async {
                handle.shots.asked.subscribe().wait_for(|asked| *asked > checked).await.ok();
            };
            tokio::select! {
                biased;
                () = asked => {}
                step = unasked => return step,
            }
            let ticket = *handle.shots.asked.borrow();
            check(ticket, true).await
        }
        .boxed()
    }

    /// Returns the delay of the next step.
    fn take(&mut self, step: Step) -> Duration {
        match step {
            Step::Captured(capture) => {
                self.publish(*capture);
                PAUSE
            }
            Step::Checked { is_same, ticket, took } => {
                if !is_same {
                    self.withdraw_picture();
                }
                self.handle.shots.checked.send_replace(ticket);
                if is_same { PAUSE.max(took * REST) } else { Duration::ZERO }
            }
        }
    }

    /// Returns how soon to begin the next step anew, if `event` calls for that.
    fn follow(&mut self, event: &Event) -> Option<Duration> {
        match event.method.as_str() {
            "Page.frameNavigated" => {
                let PageFrame { loader_id: loader, url, .. } = PageFrame::new_top(event)?;
                (self.dialog, self.first_amounts) = (None, None);
                self.withdraw_picture();
                let target = self.handle.setup.tab.clone();
                self.handle.setup.handoff.navigated(target, loader, &url);
                Some(LOADING)
            }
            "Page.loadEventFired" if self.shown.is_none() => Some(Duration::ZERO),
            "Page.javascriptDialogOpening" | "Page.javascriptDialogClosed" => {
                self.hears_dialogs = true;
                self.follow_dialog(event)
            }
            _ => None,
        }
    }

    fn follow_agent(
        &mut self,
        AgentPrompt { target, event, .. }: &AgentPrompt,
    ) -> Option<Duration> {
        if self.hears_dialogs || *target != self.handle.setup.tab {
            return None;
        }
        self.follow_dialog(event)
    }

    fn follow_dialog(&mut self, event: &Event) -> Option<Duration> {
        /// The event for its closing has no message.
        #[derive(Deserialize)]
        struct Dialog {
            message: Option<String>,
        }
        let Dialog { message } = event.parse()?;
        if message == self.dialog {
            return None;
        }
        self.dialog = message;
        if self.shown.is_some() {
            self.withdraw_picture();
        }
        Some(Duration::ZERO)
    }

    fn publish(&mut self, mut capture: Capture) {
        capture.image.out_of_view = self.new_amounts(&capture.reading);
        let image = Some(capture.image.clone());
        self.handle.shots.picture.send_if_modified(|picture| {
            std::mem::replace(&mut picture.image, image) != picture.image
        });
        if !capture.image.is_blank() {
            self.shown = Some(Arc::new(capture));
        }
    }

    /// A new picture would not show these, so the person is told of them.
    fn new_amounts(&mut self, reading: &Reading) -> Option<String> {
        reading.document?;
        let without_clocks = |line: &String| PageText::of(line).rest;
        let lines = &reading.out_of_view;
        let first =
            self.first_amounts.get_or_insert_with(|| lines.iter().map(without_clocks).collect());
        let new: Vec<_> =
            lines.iter().filter(|line| !first.contains(&without_clocks(line))).cloned().collect();
        let mut text = new.join(" · ");
        if let Some((end, _)) = text.char_indices().nth(MOST_OUT_OF_VIEW_CHARS) {
            text.replace_range(end.., "…");
        }
        Some(text).filter(|text| !text.is_empty())
    }

    fn withdraw_picture(&mut self) {
        self.shown = None;
        self.handle.shots.picture.send_modify(|picture| {
            *picture = ApprovalPicture { id: picture.id + 1, image: None };
        });
    }
}
