//! The pauses in force, and their release. A `/json/*` request has no connection whose filter could
//! hold it, so it is held here, by the same [`Pause`](crate::relay::Pause) until the same [`Release`].

use std::sync::Arc;

use tokio::sync::{mpsc, oneshot};

use super::{Connection, Registry};
use crate::{
    cdp::{ContextId, TargetId},
    handoff::{
        Code, Outcome, Refusal, admission,
        pause::{Release, TargetLocation},
    },
    lifecycle::Handoff,
    lock,
    relay::{Control, Role},
    telemetry::METRICS,
};

impl Registry {
    /// Every handoff whose pause is in force. It outlasts the ending by the time that clean-up takes.
    pub fn pausing(&self) -> Vec<Arc<Handoff>> {
        lock(&self.state).open.iter().filter(|handoff| handoff.terms.pauses).cloned().collect()
    }

    pub fn refuse_if_paused(&self, context: &ContextId) -> Result<(), Refusal> {
        if self.pausing().iter().any(|handoff| handoff.scope.context == *context) {
            return Err(admission::page_is_taken());
        }
        Ok(())
    }

    /// Treats a connection as the one that raised this handoff by header. Returns whether its pause
    /// is still in force.
    pub fn rejoin(&self, connection: &Connection, handoff: &Handoff) -> bool {
        let state = lock(&self.state);
        let Some(pause) = state.pauses.iter().find(|pause| pause.scope.id == handoff.id).cloned()
        else {
            return false;
        };
        connection.relay.control(Control::Pause {
            pause,
            role: Role::HeaderRaiser,
            settled: mpsc::channel(1).0,
        });
        true
    }

    /// Completes once no pause or stop keeps a request from this target. With none it opens a tab.
    pub async fn hold_request(self: &Arc<Self>, target: Option<&TargetId>) -> Result<(), Refusal> {
        self.refuse_if_stopped_at(target).await?;
        let place = match target {
            None => TargetLocation::InDefaultContext,
            Some(_) if lock(&self.state).pauses.is_empty() => return Ok(()),
            Some(target) => {
                self.context_of(target).await.map_or(TargetLocation::Anywhere, TargetLocation::In)
            }
        };
        while let Some(release) = self.join_pause_over(&place)? {
            let _held = METRICS.held_commands.raise();
            if let Ok(Release { resume: false, outcome, .. }) = release.await {
                return Err(outcome.interruption());
            }
        }
        self.refuse_if_stopped_at(target).await
    }

    fn join_pause_over(
        &self,
        place: &TargetLocation,
    ) -> Result<Option<oneshot::Receiver<Release>>, Refusal> {
        let mut state = lock(&self.state);
        let covering = state.pauses.iter().find(|pause| pause.scope.covers(place));
        let Some(handoff) = covering.map(|pause| pause.handoff.clone()) else { return Ok(None) };
        state.held_requests.retain(|(_, request)| !request.is_closed());
        let most = self.limits.max_held_commands;
        if state.held_requests.len() >= most {
            return Err(Code::HeldLimit.because(format!(
                "{most} requests are held (--max-held-commands); wait for the handoff to end"
            )));
        }
        let (request, release) = oneshot::channel();
        state.held_requests.push((handoff.id.clone(), request));
        drop(state);
        handoff.note_held_command();
        Ok(Some(release))
    }

    /// Completes when every connection has dealt with what it held.
    pub(super) async fn unpause(&self, handoff: &Handoff) {
        let life = handoff.status().life;
        let release = Release {
            id: handoff.id.clone(),
            outcome: life.ending().map_or(Outcome::Cancelled, |ending| ending.outcome),
            resume: life.ending().is_some_and(|ending| handoff.terms.resumes(ending)),
            touched: life.touched,
            restore_emulation: handoff.options.mobile.is_some(),
        };
        let (done, mut undone) = mpsc::channel(1);
        {
            let mut state = lock(&self.state);
            state.pauses.retain(|pause| pause.scope.id != handoff.id);
            for (_, request) in state.held_requests.extract_if(.., |(by, _)| *by == handoff.id) {
                request.send(release.clone()).ok();
            }
            for connection in state.connections.values() {
                connection.relay.control(Control::Release(release.clone(), done.clone()));
            }
        }
        drop(done);
        undone.recv().await;
    }
}
