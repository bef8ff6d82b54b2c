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

use super::{Carrier, Connection, Desk, Handoff, handoff::Phase, tabs::Tab};
use crate::{
    browser::{CLEAN_UP_TIME, Exit, Report, Stage},
    handoff::{Ending, Outcome, life::Event, origin, pause::Release},
    link::{Attachment, Order},
    lock,
    telemetry::Watch,
};

/// How long finding another way to the tab may take before it counts as gone: after the browser's
/// side failed, when the agent is waiting to be told, and after the agent left.
const REATTACH_TIME: Duration = Duration::from_secs(2);
const PATIENT_REATTACH_TIME: Duration = Duration::from_secs(20);
/// Reattaching more often than this means that something keeps breaking the session.
const REATTACH_PAUSE: Duration = Duration::from_millis(100);

pub(super) struct Driver {
    pub desk: Arc<Desk>,
    pub handoff: Arc<Handoff>,
    pub asked: Instant,
    pub reported: mpsc::UnboundedReceiver<Report>,
}

impl Driver {
    /// `unsettled` closes when every connection enforces the pause.
    pub async fn run(
        self,
        stage: Stage,
        tab: Tab,
        mut unsettled: mpsc::Receiver<()>,
        replaced: Vec<Arc<Handoff>>,
    ) {
        let Self { desk, handoff, asked, mut reported } = self;
        let brief = &handoff.brief;
        unsettled.recv().await;
        join_all(replaced.into_iter().map(|old| async move { old.finished().await })).await;
        let watch = Watch::begin(
            &handoff.id,
            &brief.options,
            handoff.via,
            &tab.url,
            asked,
            brief.life.subscribe(),
            brief.tally.clone(),
        );
        desk.announce_pending(&handoff);
        handoff.phase.send_replace(Phase::Live);

        let first = tab.carrier.connection.clone();
        let overdue = async {
            tokio::select! {
                () = brief.ended() => {}
                () = keep_time(&desk, &handoff) => {}
                () = follow_agent(&desk, &handoff, first) => {}
            }
            sleep(CLEAN_UP_TIME).await;
        };
        let follow_page = async {
            while let Some(report) = reported.recv().await {
                desk.note(&handoff, report);
            }
        };
        let storage_state = tokio::select! {
            state = serve(&desk, &handoff, stage, tab) => state,
            () = overdue => None,
            () = follow_page => None,
        };
        while let Ok(report) = reported.try_recv() {
            desk.note(&handoff, report);
        }
        desk.secrets.finish(&handoff.id);
        desk.unpause(&handoff).await;
        watch.finish(&handoff.record());
        desk.retire(&handoff, storage_state);
    }
}

/// Runs the person's session until the handoff has an ending. Returns the storage state.
async fn serve(desk: &Arc<Desk>, handoff: &Handoff, mut stage: Stage, tab: Tab) -> Option<Value> {
    let Tab { mut attachment, mut carrier, .. } = tab;
    let cause = loop {
        let exit = stage.run(attachment).await;
        let lost = carrier.connection.clone();
        match exit {
            Exit::Ended { storage_state } => return storage_state,
            Exit::TabGone => {
                break explain(&lost);
            }
            Exit::LinkLost => {}
        }
        let patience = lost.link.loss().map_or(PATIENT_REATTACH_TIME, |_| REATTACH_TIME);
        match timeout(patience, reattach(desk, handoff, &lost)).await {
            Ok(Some(again)) => (attachment, carrier) = again,
            _ => break explain(&lost),
        }
    };
    handoff.brief.tell(Event::End(Ending::system(Outcome::Disconnected, cause)));
    None
}

fn explain(connection: &Connection) -> String {
    match connection.link.loss() {
        Some(loss) if connection.address.joins_running_browser() || loss.contains("timeout") => {
            loss.into()
        }
        // A short timeout answer from such a service looks like any other lost connection.
        Some(loss) => format!(
            "{loss} A hosted browser may have reached its session limit, such as Browserless's ?timeout=."
        ),
        None if connection.link.is_open() => "The tab closed or crashed.".into(),
        None => "The tab ended with the agent's connection.".into(),
    }
}

async fn reattach(
    desk: &Arc<Desk>,
    handoff: &Handoff,
    lost: &Connection,
) -> Option<(Attachment, Carrier)> {
    let tab = &handoff.scope.tab;
    // A context that dies with its connection takes a moment to do so.
    sleep(REATTACH_PAUSE).await;
    let carrier = match timeout(REATTACH_TIME / 2, desk.agent_near(tab)).await {
        Ok(Some((connection, _))) => connection.into(),
        _ => desk.dial_again(lost).await?,
    };
    match carrier.connection.link.attach(tab).await {
        Ok(attachment) => Some((attachment, carrier)),
        Err(_) if !carrier.connection.link.is_open() => {
            Box::pin(reattach(desk, handoff, lost)).await
        }
        Err(_) => None,
    }
}

/// Ticks the life at its deadlines, and tells the feed what an operator can see change.
async fn keep_time(desk: &Desk, handoff: &Handoff) {
    let mut life = handoff.brief.life.subscribe();
    let mut public_url = handoff.public_url.clone();
    public_url.mark_unchanged();
    let mut shown = (false, life.borrow().deadline);
    loop {
        let now = life.borrow_and_update().clone();
        if std::mem::replace(&mut shown, (now.has_viewer(), now.deadline)) != shown {
            desk.announce_pending(handoff);
        }
        let deadline = OptionFuture::from(now.next_deadline().map(|at| sleep_until(at.into())));
        tokio::select! {
            Some(()) = deadline => drop(handoff.brief.tell(Event::Tick)),
            Ok(()) = public_url.changed() => desk.announce_pending(handoff),
            _ = life.changed() => {}
        }
    }
}

/// Tells the life whether any agent is connected to the handoff's browser. Never completes.
async fn follow_agent(desk: &Desk, handoff: &Handoff, first: Arc<Connection>) {
    let mut changed = desk.changed.subscribe();
    let mut agent = Some(first);
    while handoff.via.needs_agent() {
        match agent {
            Some(agent) => agent.link.closed().await,
            None => drop(changed.changed().await),
        }
        handoff.brief.tell(Event::Agent { connected: false });
        changed.mark_unchanged();
        agent = desk.agent_near(&handoff.scope.tab).await.map(|(connection, _)| connection);
        handoff.brief.tell(Event::Agent { connected: agent.is_some() });
    }
    std::future::pending().await
}

impl Desk {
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
                .link
                .order(Order::Navigated { target: target.clone(), loader: loader.clone() });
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
                connection.link.order(Order::Release(release.clone(), done.clone()));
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
