//! Keeps a takeover's form on offer, and takes answers to it, one at a time.
//!
//! It runs beside the input loop, so reading never holds up a key, and the person can use the picture
//! while a sent form is judged. Only the typing is the input loop's.

mod calls;
mod reader;
mod requests;
mod sending;

use std::{collections::VecDeque, time::Duration};

use tokio::{
    sync::{mpsc, watch},
    time::{Instant, sleep, sleep_until, timeout},
};

pub(super) use self::{
    calls::{FormCall, FormPort},
    reader::PlacedForm,
    requests::note as note_request,
};
use self::{reader::Reading, sending::Sending};
use super::{ViewerHandle, focus::FrameTree};
use crate::{
    handoff::shield::REDACTED,
    page::probe::Worlds,
    viewer::{
        ToViewer,
        form::{Form, ledger::Ledger},
    },
};

/// The rest between two readings. It doubles for as long as nothing happens.
const SHORTEST_REST: Duration = Duration::from_millis(150);
const LONGEST_REST: Duration = Duration::from_secs(2);
/// On a huge page, it is this many times as long as a reading takes.
const REST_FACTOR: u32 = 20;
/// A reading keeps the page busy, so it waits for a pause in the person's input.
const INPUT_PAUSE: Duration = Duration::from_millis(500);
/// How long the frames of a tab may take to get their sessions.
const ATTACH_TIME: Duration = Duration::from_secs(2);
const MOVE_TIME: Duration = Duration::from_secs(1);
/// A reading fails when its document is replaced under it.
const READ_ATTEMPTS: usize = 3;

type Tree = watch::Receiver<FrameTree>;

pub(super) struct Forms {
    handle: ViewerHandle,
    calls: mpsc::Receiver<FormCall>,
    /// The call that is being served and the form that is on its way, which outlive a connection.
    serving: Option<FormCall>,
    sending: Option<Sending>,
    attached_at: Option<Instant>,
    worlds: Worlds,
    ledger: Ledger,
    offered: Option<Form>,
    /// The latest secrets that were sent, which a page may quote in its error.
    secrets: VecDeque<String>,
}

impl Forms {
    pub fn new(handle: ViewerHandle, calls: mpsc::Receiver<FormCall>) -> Self {
        let (serving, sending, worlds, ledger, offered, secrets) = Default::default();
        Self {
            handle,
            calls,
            serving,
            sending,
            attached_at: None,
            worlds,
            ledger,
            offered,
            secrets,
        }
    }

    /// Never completes. It may be dropped at any moment, and run again on another connection.
    pub async fn run(&mut self, mut tree: Tree) {
        if !self.handle.setup.rights.drive {
            self.calls.close();
            return std::future::pending().await;
        }
        self.attached_at = Some(Instant::now());
        let handle = self.handle.clone();
        let mut progress = handle.progress.subscribe();
        let (mut due, mut rest) = (Instant::now(), SHORTEST_REST);
        loop {
            self.serve(&tree).await;
            // A live link's page is the agent's, and is left alone until somebody looks.
            let is_wanted = async {
                sleep_until(due).await;
                if handle.setup.handoff.is_live_link() {
                    handle.setup.handoff.attended().await;
                }
            };
            tokio::select! {
                biased;
                Some(call) = self.calls.recv() => self.serving = Some(call),
                Ok(()) = tree.changed() => (due, rest) = (Instant::now(), SHORTEST_REST),
                Ok(()) = progress.changed() => (due, rest) = (Instant::now() + INPUT_PAUSE, SHORTEST_REST),
                () = is_wanted => {
                    let began = Instant::now();
                    let reading = self.read(&tree, false).await;
                    let is_loading = reading.as_ref().is_some_and(|reading| reading.loading);
                    let has_changed = self.publish(reading.as_ref());
                    let longest = if is_loading { 2 * SHORTEST_REST } else { LONGEST_REST };
                    rest = if has_changed { SHORTEST_REST } else { (2 * rest).min(longest) };
                    due = Instant::now() + rest.max(began.elapsed() * REST_FACTOR).min(2 * LONGEST_REST);
                }
            }
        }
    }

    async fn serve(&mut self, tree: &Tree) {
        match &self.serving {
            Some(FormCall::Read(_)) => {
                let reading = self.read(tree, false).await;
                self.publish(reading.as_ref());
                if let Some(FormCall::Read(reply)) = self.serving.take() {
                    reply.send(self.offered.clone()).ok();
                }
            }
            Some(FormCall::Submit(answer, _)) => {
                let result = self.submit(&answer.clone(), tree).await;
                if let Some(FormCall::Submit(_, reply)) = self.serving.take() {
                    reply.send(result).ok();
                }
            }
            None => {}
        }
    }

    async fn read(&mut self, tree: &Tree, thorough: bool) -> Option<Reading> {
        for _ in 0..READ_ATTEMPTS {
            let (now, mut changes) = (tree.borrow().clone(), tree.clone());
            if now.blocked {
                break;
            }
            let reading = tokio::select! {
                reading = reader::read(&now, &mut self.worlds, thorough) => reading,
                _ = changes.wait_for(|next| next.blocked || next.document != now.document) => None,
            };
            if reading.is_none() && !now.page.is_connected() {
                // The takeover is about to move, and the reading is then done again.
                sleep(MOVE_TIME).await;
            }
            let is_early =
                reading.as_ref().is_some_and(|one| one.form.is_none() && one.lacks_frame);
            if is_early && self.attached_at.is_some_and(|at| at.elapsed() < ATTACH_TIME) {
                timeout(ATTACH_TIME / 4, changes.changed()).await.ok();
                continue;
            }
            if reading.is_some() || tree.borrow().document == now.document {
                return reading;
            }
        }
        None
    }

    /// Tells the viewer and the feed. Returns whether that was news.
    fn publish(&mut self, reading: Option<&Reading>) -> bool {
        let form = reading.and_then(|reading| reading.form.as_ref()).map(|form| self.offer(form));
        if form == self.offered {
            return false;
        }
        self.handle.setup.handoff.asks_for_code(form.as_ref().and_then(|form| form.code.clone()));
        let message = ToViewer::Form { form: form.clone().map(Box::new) };
        self.handle.show(|shown| shown.form = Some(message));
        self.offered = form;
        true
    }

    fn offer(&self, form: &PlacedForm) -> Form {
        let form_id = self.ledger.form_id(form.identity());
        let shielded = self.handle.setup.secrets.is_on();
        form.found.offer(form_id, form.origin.clone(), shielded, |text| self.scrub(text))
    }

    fn scrub(&self, text: &str) -> String {
        let text =
            self.secrets.iter().fold(text.into(), |text: String, one| text.replace(one, REDACTED));
        self.handle.setup.secrets.scrub(text)
    }
}
