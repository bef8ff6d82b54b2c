//! The task of one handoff. It keeps the person's session on some connection, runs the clock, takes
//! every ending down the same path, and hands the handoff's events to those who follow them.

use std::{panic::AssertUnwindSafe, sync::Arc, time::Instant};

use futures_util::{FutureExt, future::join_all};
use serde_json::Value;
use tokio::{sync::mpsc, time::sleep};

use super::{
    Connection, ConnectionLease, Link, Registry, Snapshot, chronicle::Chronicle,
    logins::LOGIN_TIME, tabs::FoundTab,
};
use crate::{
    handoff::{Ending, Outcome},
    lifecycle::{Handoff, HandoffEvent, HandoffEvents, TaskControls},
    lock,
    person::{CLEAN_UP_TIME, Exit, PersonSession},
    relay::{Attachment, Control},
    telemetry::HandoffTelemetry,
};

pub(super) struct HandoffTask {
    pub registry: Arc<Registry>,
    pub link: Arc<Link>,
    pub controls: TaskControls,
    /// The connection on which the tab was found. An ask needs none.
    pub connection: Option<Arc<Connection>>,
    /// When the request for the handoff arrived.
    pub asked: Instant,
}

impl HandoffTask {
    /// `unsettled` closes when every connection enforces the pause. `serve` runs the person's
    /// session, and gives the storage state.
    pub async fn run(
        self,
        events: HandoffEvents,
        mut unsettled: mpsc::Receiver<()>,
        replaced: Vec<Arc<Handoff>>,
        serve: impl Future<Output = Option<Value>>,
    ) {
        let Self { registry, link, controls, .. } = &self;
        unsettled.recv().await;
        join_all(replaced.into_iter().map(|old| async move { old.finished().await })).await;
        let work = async {
            let overdue = async {
                tokio::select! {
                    () = controls.run_clock() => {}
                    () = self.follow_agent() => {}
                }
                let has_login = link.handoff.options.login.is_some();
                sleep(if has_login { CLEAN_UP_TIME + LOGIN_TIME } else { CLEAN_UP_TIME }).await;
            };
            let served = async {
                tokio::select! { storage_state = serve => storage_state, () = overdue => None }
            };
            let storage_state = self.contain_panic(served).await.flatten();
            registry.secrets.change(|vault, now| vault.finish(&link.handoff.id, now));
            storage_state
        };
        let ending = async {
            let storage_state = self.contain_panic(work).await.flatten();
            registry.unpause(&link.handoff).await;
            controls.emit_ended();
            storage_state
        };
        let (chronicle, storage_state) =
            tokio::join!(biased; self.contain_panic(self.publish(events)), ending);
        self.retire(storage_state, chronicle.unwrap_or_default());
    }

    /// A fault in one handoff must not leave its agents paused for ever.
    async fn contain_panic<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let result = AssertUnwindSafe(work).catch_unwind().await;
        if result.is_err() {
            let cause = "handback met an internal error; its log has the details.";
            self.link.handoff.begin_ending(Ending::system(Outcome::Cancelled, cause));
        }
        result.ok()
    }

    /// Hands each event to the connections, the feed, telemetry and the timeline, up to the last.
    async fn publish(&self, mut events: HandoffEvents) -> Chronicle {
        let Self { registry, link, .. } = self;
        let mut telemetry = HandoffTelemetry::new(link.handoff.clone(), self.asked);
        let mut chronicle = Chronicle::default();
        let mut public_url = registry.public_url.clone();
        public_url.mark_unchanged();
        loop {
            let event = tokio::select! {
                Some(event) = events.recv() => event,
                Ok(()) = public_url.changed() => {
                    self.update_feed();
                    continue;
                }
            };
            chronicle.follow(&event, &link.handoff, registry);
            match event {
                HandoffEvent::Began => {
                    telemetry.begin();
                    self.update_feed();
                    self.controls.mark_begun();
                }
                HandoffEvent::Navigated { target, loader, origin_changed } => {
                    for connection in registry.agents() {
                        let (target, loader) = (target.clone(), loader.clone());
                        connection.relay.control(Control::Navigated { target, loader });
                    }
                    if origin_changed {
                        self.update_feed();
                    }
                }
                HandoffEvent::Viewing(_)
                | HandoffEvent::Away(_)
                | HandoffEvent::Seated { is_another: true, .. }
                | HandoffEvent::DeadlineMoved
                | HandoffEvent::LoginStage
                | HandoffEvent::Moved
                | HandoffEvent::CodeFieldChanged
                | HandoffEvent::CodeSent
                | HandoffEvent::AgentBlocked => {
                    self.update_feed();
                }
                HandoffEvent::Seated { .. } | HandoffEvent::Visited(_) => {}
                HandoffEvent::Ended => {
                    chronicle.wide_event = telemetry.finish().unwrap_or_default();
                    return chronicle;
                }
            }
        }
    }

    /// The feed hears of the ending only once it is complete.
    fn update_feed(&self) {
        let entry = self.registry.entry(&self.link);
        if entry.is_pending() && !self.link.handoff.status().is_deciding() {
            self.registry.feed.publish(entry);
        }
    }

    /// Tells the handoff whether any agent is connected to its browser. Never completes.
    async fn follow_agent(&self) {
        let Self { registry, link, controls, .. } = self;
        if !link.handoff.terms.needs_agent {
            return std::future::pending().await;
        }
        let mut changed = registry.changed.subscribe();
        let mut agent = self.connection.clone();
        loop {
            match agent {
                Some(agent) => agent.relay.closed().await,
                None => drop(changed.changed().await),
            }
            controls.set_agent_connected(false);
            changed.mark_unchanged();
            let near = registry.agent_near(&link.handoff.tab()).await;
            agent = near.map(|(connection, _)| connection);
            controls.set_agent_connected(agent.is_some());
        }
    }

    /// Under one lock, so that whoever learns of the end finds the context free and the record whole.
    fn retire(&self, storage_state: Option<Value>, chronicle: Chronicle) {
        let Self { registry, link, controls, .. } = self;
        let storage_state = storage_state.map(Arc::new);
        let snapshot = Snapshot { storage_state, ..registry.snapshot_of(link) };
        let report = chronicle.finish(snapshot.entry.clone(), registry);
        let (mut state, now) = (lock(&registry.state), Instant::now());
        state.open.retain(|open| open.id != link.handoff.id);
        registry.feed.publish(snapshot.entry.clone());
        registry.feed.journals.report(report);
        state.archive.add(snapshot, now + registry.keep_ended_for);
        state.links.spend(&link.handoff.id, now + registry.keep_ended_for);
        state.forget_expired(now);
        controls.mark_finished();
        drop(state);
        registry.changed.send_replace(());
    }
}

impl Registry {
    /// Runs the person's session until the handoff has an ending. Returns the storage state.
    pub(super) async fn serve(
        self: Arc<Self>,
        handoff: Arc<Handoff>,
        person: PersonSession,
        tab: FoundTab,
    ) -> Option<Value> {
        let FoundTab { attachment, mut lease, .. } = tab;
        self.serve_on(&handoff, person, attachment, &mut lease).await
    }

    /// The same, and leaves the caller with the connection that carried it last.
    pub(super) async fn serve_on(
        self: &Arc<Self>,
        handoff: &Handoff,
        mut person: PersonSession,
        mut attachment: Attachment,
        lease: &mut ConnectionLease,
    ) -> Option<Value> {
        let lost = loop {
            let exit = person.run(attachment).await;
            let lost = lease.connection.clone();
            match exit {
                Exit::Ended { storage_state } => return storage_state,
                Exit::TabGone => break lost,
                Exit::ConnectionLost | Exit::Moved => {}
            }
            match self.reattach(&handoff.tab(), &lost).await {
                Some(again) => (attachment, *lease) = again,
                None => break lost,
            }
        };
        handoff.begin_ending(Ending::system(Outcome::Disconnected, explain(&lost)));
        None
    }
}

pub(super) fn explain(connection: &Connection) -> String {
    match connection.relay.loss() {
        Some(loss) if connection.address.joins_running_browser() || loss.contains("timeout") => {
            loss.into()
        }
        // A short timeout answer from such a service looks like any other lost connection.
        Some(loss) => format!(
            "{loss} A hosted browser may have reached its session limit, such as Browserless's ?timeout=."
        ),
        None if connection.relay.is_open() => "The tab closed or crashed.".into(),
        None => "The tab ended with the agent's connection.".into(),
    }
}
