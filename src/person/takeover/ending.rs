//! Leaves the tabs as the agent needs them: nothing held down, no dialog of ours open, taking input,
//! and set up as they were.

use std::time::Duration;

use chromiumoxide_cdp::cdp::browser_protocol::emulation;
use futures_util::{
    FutureExt, StreamExt,
    future::{BoxFuture, OptionFuture, join, join_all},
};
use serde_json::Value;
use tokio::{
    sync::mpsc,
    time::{Instant, sleep, sleep_until, timeout_at},
};

use super::{
    AttachedTakeover,
    lookout::{CHECK_AGAIN, Finding, check},
    requests::{DIALOG_CLOSING, abort},
};
use crate::{
    cdp::TargetId,
    handoff::{self, Outcome},
    page::blocked::{DETOUR, TabFrames},
    person::{foreground, input_loop::InputLoop, storage, tabs::PersonTab},
    relay::Event,
    viewer::ObstacleKind,
};

/// How long after the ending each step stops waiting for a page: letting go, reading storage and
/// restoring. All are within `CLEAN_UP_TIME`.
const STEPS_MS: [u64; 3] = [2500, 3500, 4500];

impl AttachedTakeover<'_> {
    /// Returns the storage state, if it was asked for.
    pub(super) async fn end(
        &mut self,
        events: &mut mpsc::Receiver<Event>,
        input_loop: &mut InputLoop,
    ) -> Option<Value> {
        while let Ok(event) = events.try_recv() {
            self.follow(&event);
        }
        // The person may have chosen to stay on the page.
        for tab in self.tabs.iter_mut() {
            tab.on_detour &= tab.loading || tab.url == DETOUR;
        }
        let running = self.dialogs.close(false) && !self.lookout.stands(&ObstacleKind::Hung);
        let [let_go_by, read_by, restored_by] =
            STEPS_MS.map(|ms| Instant::now() + Duration::from_millis(if running { ms } else { 0 }));
        let guarded = self.tabs.iter().filter(|_| self.handle.setup.rights.drive);
        let guarded: Vec<_> = guarded.map(PersonTab::all_frames).collect();
        let _ = join(timeout_at(let_go_by, input_loop.finish()), self.free_tabs(events, let_go_by))
            .await;
        // After the tabs are free, since a detour loads their documents again.
        let apps = timeout_at(read_by, join_all(guarded.iter().map(TabFrames::allow_apps)));
        let (_, storage_state) = join(apps, self.storage_state(read_by)).await;
        timeout_at(restored_by, self.restore()).await.ok();
        storage_state
    }

    /// Cancels dialogs until the pages stop opening them, then frees each tab that is blocked.
    async fn free_tabs(&mut self, events: &mut mpsc::Receiver<Event>, deadline: Instant) {
        let mut checks = Some(self.blocked_tabs());
        let mut had_dialog = !self.dialogs.answers.is_empty();
        loop {
            let is_returning = self.tabs.iter().any(|tab| tab.on_detour);
            self.dialogs.close(is_returning);
            let is_answering = !self.dialogs.answers.is_empty();
            if is_answering {
                had_dialog = true;
            } else if std::mem::take(&mut had_dialog) {
                let again = self.blocked_tabs();
                checks = Some(sleep(DIALOG_CLOSING).then(|()| again).boxed());
            }
            let is_loading = self.tabs.iter().any(|tab| tab.next_document.is_some());
            if checks.is_none() && !is_answering && !is_returning && !is_loading {
                return;
            }
            tokio::select! {
                biased;
                () = sleep_until(deadline) => break,
                event = events.recv() => match event {
                    Some(event) => self.follow(&event),
                    None => return,
                },
                Some(late) = self.dialogs.answers.next() => self.navigate_again(late),
                Some(done) = self.chores.next() => self.take(done),
                Some(blocked) = OptionFuture::from(checks.as_mut()), if !is_answering => {
                    checks = None;
                    // What blocked a tab that nobody saw is the agent's own, as is the page's state.
                    let has_been_seen = self.handle.has_fronted() && !is_returning;
                    for tab in self.tabs.iter_mut().filter(|tab| has_been_seen && blocked.contains(&tab.id)) {
                        tab.take_detour();
                    }
                }
            }
        }
        // A page that asks for ever must not be left with a document waiting behind its dialog.
        for tab in self.tabs.iter_mut().filter(|_| had_dialog) {
            if let Some(request) = tab.next_document.take() {
                tab.session.send_and_forget(abort(request));
            }
        }
    }

    fn blocked_tabs(&self) -> BoxFuture<'static, Vec<TargetId>> {
        let setup = &self.handle.setup;
        let is_owed = self.handle.has_fronted() || setup.handoff.outcome() == Outcome::Resolved;
        let if_blocked = |tab: &PersonTab| {
            let (id, frames) = (tab.id.clone(), tab.all_frames());
            async move { stays_blocked(frames).await.then_some(id) }
        };
        let tabs = self.tabs.iter().filter(|_| setup.rights.drive && is_owed);
        join_all(tabs.map(if_blocked)).map(|ids| ids.into_iter().flatten().collect()).boxed()
    }

    async fn storage_state(&mut self, deadline: Instant) -> Option<Value> {
        let outcome = self.handle.setup.handoff.outcome();
        if !self.handle.setup.options.storage_state || outcome != Outcome::Resolved {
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
            self.lasting.storage.replace(origin, items);
        }
        let state = self.lasting.storage.state(&self.tabs.raised().session).await;
        state.inspect_err(|error| tracing::warn!(%error, "storageState could not be read")).ok()
    }

    /// Sends at once. The future is for waiting until the browser has done it.
    fn restore(&self) -> impl Future + use<> {
        let reflowed = self.tabs.iter().filter(|_| self.handle.setup.options.mobile.is_some());
        let clear = || emulation::ClearDeviceMetricsOverrideParams {};
        let cleared: Vec<_> = reflowed.map(|tab| tab.session.send(clear())).collect();
        let front = self.lasting.front.as_ref().filter(|_| self.handle.has_fronted());
        join(
            join_all(cleared),
            join_all(front.map(|front| foreground::activate(&self.browser, front))),
        )
    }
}

async fn stays_blocked(tab: TabFrames) -> bool {
    let mut seemed_blocked = false;
    loop {
        match check(tab.clone()).await {
            Finding::TakesInput | Finding::Hung => return false,
            Finding::Blocked if seemed_blocked => return true,
            finding => seemed_blocked = matches!(finding, Finding::Blocked),
        }
        sleep(CHECK_AGAIN).await;
    }
}
