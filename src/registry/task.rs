//! The task of one handoff. It keeps the person's session on some connection, runs the clock, and
//! takes every ending down the same path.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use futures_util::future::{OptionFuture, join_all};
use serde_json::Value;
use tokio::{
    sync::mpsc,
    time::{sleep, sleep_until, timeout},
};

use super::{Connection, ConnectionLease, Handoff, Registry, handoff::Phase, tabs::FoundTab};
use crate::{
    handoff::{Ending, Outcome, life::LifeEvent, origin, pause::Release},
    lock,
    person::{CLEAN_UP_TIME, Exit, PersonSession, Report},
    relay::{Attachment, Control},
    telemetry::HandoffTelemetry,
};

/// How long finding another way to the tab may take before it counts as gone: after the browser's
/// side failed, when the agent is waiting to be told, and after the agent left.
const REATTACH_TIME: Duration = Duration::from_secs(2);
const PATIENT_REATTACH_TIME: Duration = Duration::from_secs(20);
/// Reattaching more often than this means that something keeps breaking the session.
const REATTACH_PAUSE: Duration = Duration::from_millis(100);

pub(super) struct HandoffTask {
    pub registry: Arc<Registry>,
    pub handoff: Arc<Handoff>,
    pub asked: Instant,
    pub reported: mpsc::UnboundedReceiver<Report>,
}

impl HandoffTask {
    /// `unsettled` closes when every connection enforces the pause.
    pub async fn run(
        self,
        person: PersonSession,
        tab: FoundTab,
        mut unsettled: mpsc::Receiver<()>,
        replaced: Vec<Arc<Handoff>>,
    ) {
        let Self { registry, handoff, asked, mut reported } = self;
        let brief = &handoff.brief;
        unsettled.recv().await;
        join_all(replaced.into_iter().map(|old| async move { old.finished().await })).await;
        let watch = HandoffTelemetry::begin(
            &handoff.id,
            &brief.options,
            handoff.via,
            &tab.url,
            asked,
            brief.life.subscribe(),
            brief.tally.clone(),
        );
        registry.announce_pending(&handoff);
        handoff.phase.send_replace(Phase::Live);

        let first = tab.lease.connection.clone();
        let overdue = async {
            tokio::select! {
                () = brief.ended() => {}
                () = run_clock(&registry, &handoff) => {}
                () = follow_agent(&registry, &handoff, first) => {}
            }
            sleep(CLEAN_UP_TIME).await;
        };
        let follow_page = async {
            while let Some(report) = reported.recv().await {
                registry.note(&handoff, report);
            }
        };
        let storage_state = tokio::select! {
            state = serve(&registry, &handoff, person, tab) => state,
            () = overdue => None,
            () = follow_page => None,
        };
        while let Ok(report) = reported.try_recv() {
            registry.note(&handoff, report);
        }
        registry.secrets.finish(&handoff.id);
        registry.unpause(&handoff).await;
        watch.finish(&handoff.record());
        registry.retire(&handoff, storage_state);
    }
}

/// Runs the person's session until the handoff has an ending. Returns the storage state.
async fn serve(
    registry: &Arc<Registry>,
    handoff: &Handoff,
    mut person: PersonSession,
    tab: FoundTab,
) -> Option<Value> {
    let FoundTab { mut attachment, mut lease, .. } = tab;
    let cause = loop {
        let exit = person.run(attachment).await;
        let lost = lease.connection.clone();
        match exit {
            Exit::Ended { storage_state } => return storage_state,
            Exit::TabGone => {
                break explain(&lost);
            }
            Exit::ConnectionLost => {}
        }
        let patience = lost.relay.loss().map_or(PATIENT_REATTACH_TIME, |_| REATTACH_TIME);
        match timeout(patience, reattach(registry, handoff, &lost)).await {
            Ok(Some(again)) => (attachment, lease) = again,
            _ => break explain(&lost),
        }
    };
    handoff.brief.tell(LifeEvent::End(Ending::system(Outcome::Disconnected, cause)));
    None
}

fn explain(connection: &Connection) -> String {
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

async fn reattach(
    registry: &Arc<Registry>,
    handoff: &Handoff,
    lost: &Connection,
) -> Option<(Attachment, ConnectionLease)> {
    let tab = &handoff.scope.tab;
    // A context that dies with its connection takes a moment to do so.
    sleep(REATTACH_PAUSE).await;
    let lease = match timeout(REATTACH_TIME / 2, registry.agent_near(tab)).await {
        Ok(Some((connection, _))) => connection.into(),
        _ => registry.dial_again(lost).await?,
    };
    match lease.connection.relay.attach(tab).await {
        Ok(attachment) => Some((attachment, lease)),
        Err(_) if !lease.connection.relay.is_open() => {
            Box::pin(reattach(registry, handoff, lost)).await
        }
        Err(_) => None,
    }
}

/// Ticks the life at its deadlines, and tells the feed what an operator can see change.
async fn run_clock(registry: &Registry, handoff: &Handoff) {
    let mut life = handoff.brief.life.subscribe();
    let mut public_url = handoff.public_url.clone();
    public_url.mark_unchanged();
    let mut shown = (false, life.borrow().deadline);
    loop {
        let now = life.borrow_and_update().clone();
        if std::mem::replace(&mut shown, (now.has_viewer(), now.deadline)) != shown {
            registry.announce_pending(handoff);
        }
        let deadline = OptionFuture::from(now.next_deadline().map(|at| sleep_until(at.into())));
        tokio::select! {
            Some(()) = deadline => drop(handoff.brief.tell(LifeEvent::Tick)),
            Ok(()) = public_url.changed() => registry.announce_pending(handoff),
            _ = life.changed() => {}
        }
    }
}

/// Tells the life whether any agent is connected to the handoff's browser. Never completes.
async fn follow_agent(registry: &Registry, handoff: &Handoff, first: Arc<Connection>) {
    let mut changed = registry.changed.subscribe();
    let mut agent = Some(first);
    while handoff.via.needs_agent() {
        match agent {
            Some(agent) => agent.relay.closed().await,
            None => drop(changed.changed().await),
        }
        handoff.brief.tell(LifeEvent::Agent { connected: false });
        changed.mark_unchanged();
        agent = registry.agent_near(&handoff.scope.tab).await.map(|(connection, _)| connection);
        handoff.brief.tell(LifeEvent::Agent { connected: agent.is_some() });
    }
    std::future::pending().await
}

impl Registry {
    /// The feed hears of the ending only once it is complete.
    fn announce_pending(&self, handoff: &Handoff) {
        let entry = handoff.entry();
        if entry.record.outcome == Outcome::Pending {
            self.feed.publish(entry);
        }
    }

    fn note(&self, handoff: &Handoff, report: Report) {
        let Report::Navigated { target, loader, url } = report;
        for connection in self.agents() {
            connection
                .relay
                .control(Control::Navigated { target: target.clone(), loader: loader.clone() });
        }
        let origin = origin(&url);
        if target == handoff.scope.tab
            && std::mem::replace(&mut *lock(&handoff.origin), origin.clone()) != origin
        {
            self.announce_pending(handoff);
        }
    }

    /// Completes when every connection has dealt with what it held.
    async fn unpause(&self, handoff: &Handoff) {
        let (life, options) = (handoff.brief.life.borrow().clone(), &handoff.brief.options);
        let release = Release {
            id: handoff.id.clone(),
            outcome: life.ending().map_or(Outcome::Cancelled, |ending| ending.outcome),
            resume: life.ending().is_some_and(|ending| ending.resumes(options.mode, handoff.via)),
            touched: life.touched,
            restore_emulation: options.mobile.is_some(),
        };
        let (done, mut undone) = mpsc::channel(1);
        {
            let mut state = lock(&self.state);
            state.pauses.retain(|pause| pause.scope.id != handoff.id);
            for connection in state.connections.values() {
                connection.relay.control(Control::Release(release.clone(), done.clone()));
            }
        }
        drop(done);
        undone.recv().await;
    }

    /// Under one lock, so that whoever learns of the end finds the context free and the file whole.
    fn retire(&self, handoff: &Arc<Handoff>, storage_state: Option<Value>) {
        let mut state = lock(&self.state);
        state.open.retain(|open| open.id != handoff.id);
        self.feed.publish(handoff.entry());
        handoff.phase.send_replace(Phase::Finished { storage_state: storage_state.map(Arc::new) });
        state.archive.add(handoff.clone(), Instant::now());
        drop(state);
        self.changed.send_replace(());
    }
}
