//! Follows one sidecar's feed, in a task of its own, so that a dead or slow one affects no other.

use std::{
    collections::{HashMap, HashSet},
    convert::Infallible,
    sync::Arc,
    time::Duration,
};

use backon::{BackoffBuilder, ExponentialBuilder};
use futures_util::{SinkExt, StreamExt};
use tokio::time::{Instant, sleep, sleep_until, timeout_at};
use tokio_tungstenite::tungstenite::Message;
use tokio_util::{
    sync::{CancellationToken, DropGuard},
    task::task_tracker::TaskTrackerToken,
};

use super::{
    fleet::Fleet,
    member::Member,
    metrics::Dropped,
    reports::Reports,
    sanitize::{Sanitized, agent_id},
    transport::MemberFault,
};
use crate::{
    feed::{Agent, Batch, Entry, FeedMessage, RECENT},
    handoff::{HandoffId, Labels, options::check_labels},
    registry::MOST_WATCH_LINKS,
    telemetry::Raised,
};

/// Few ended handoffs, as a starting hub reads this from every sidecar.
const FIRST_FEED: &str = "/api/events?links=true&recent=10";
/// All of them, as any may have ended while the hub was cut off.
const FEED: &str = "/api/events?links=true";
/// A sidecar is given up after this many times `--sidecar-timeout`.
const TIMEOUTS_UNTIL_LOST: u32 = 4;
pub const RETRY: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(100))
    .with_max_delay(Duration::from_secs(2))
    .with_jitter()
    .without_max_times();
/// One sidecar may report 200 things or 2 MB a second, and five seconds' worth at once.
const COST_OF_ITEM: Duration = Duration::from_millis(5);
const COST_OF_BYTE: Duration = Duration::from_nanos(500);
const COST_OF_RECORD: Duration = Duration::from_micros(200);
const MOST_IN_BATCH: usize = 2000;
const BURST: Duration = Duration::from_secs(5);

/// Follows the member until the guard is dropped, which means that its pod is gone.
pub fn follow(fleet: &Arc<Fleet>, member: Arc<Member>) -> DropGuard {
    fleet.join(&member);
    let mut follower = Follower {
        first_try: Some(fleet.starting.token()),
        reports: Reports::new(fleet.clone(), member.clone()),
        fleet: fleet.clone(),
        member,
        pending: HashMap::new(),
        agents: HashSet::new(),
        heard_at: Instant::now(),
        paid_until: Instant::now(),
        complained: false,
        path: FIRST_FEED,
    };
    let gone = CancellationToken::new();
    let guard = gone.clone().drop_guard();
    tokio::spawn(async move {
        let _counted = follower.fleet.metrics.sidecars.raise();
        gone.run_until_cancelled(follower.run()).await;
        follower.lose("Its pod is gone.");
        follower.fleet.feed.set_fault(&follower.member.name, None);
        follower.fleet.leave(&follower.member);
    });
    guard
}

struct Follower {
    fleet: Arc<Fleet>,
    member: Arc<Member>,
    first_try: Option<TaskTrackerToken>,
    pending: HashMap<HandoffId, Arc<Entry>>,
    agents: HashSet<String>,
    reports: Reports,
    heard_at: Instant,
    /// When what it has sent so far would have been sent at the allowed rate.
    paid_until: Instant,
    /// Bad records are logged once for each connection.
    complained: bool,
    path: &'static str,
}

impl Follower {
    async fn run(&mut self) {
        let (patience, mut delays) = (self.member.patience, RETRY.build());
        loop {
            let dialled = Instant::now();
            let Err(fault) = self.listen().await;
            self.first_try = None;
            let silence = self.heard_at.elapsed();
            if matches!(fault, MemberFault::Gone) || silence >= patience * TIMEOUTS_UNTIL_LOST {
                self.lose("The hub has lost its sidecar.");
            }
            // A pod that is starting or stopping has an address and no sidecar for a while.
            if (silence >= patience || matches!(fault, MemberFault::Untrusted(_)))
                && self.fleet.feed.set_fault(&self.member.name, Some(fault.to_string()))
            {
                tracing::warn!(pod = %self.member.name, "cannot follow a sidecar: {fault}");
            }
            if self.heard_at > dialled + Duration::from_secs(1) {
                delays = RETRY.build();
            }
            tokio::select! {
                () = sleep(delays.next().unwrap_or_default()) => {}
                () = self.member.nudge.notified() => {}
            }
        }
    }

    async fn listen(&mut self) -> Result<Infallible, MemberFault> {
        let path = format!("{}&{}", self.path, self.reports.query());
        let mut socket = self.member.open(&path, None, None).await?;
        let _logins = super::logins::offer(&self.fleet.store, &self.member);
        let patience = self.member.patience;
        let (mut deadline, mut following) = (Instant::now() + patience, None);
        self.complained = false;
        loop {
            let quiet = deadline.min(Instant::now() + patience / 3);
            let heard = tokio::select! {
                heard = timeout_at(quiet, socket.next()) => heard,
                stored = self.reports.confirmation() => {
                    // A sidecar that has closed may have sent more, so a failure ends nothing yet.
                    timeout_at(deadline, socket.send(Message::binary(stored))).await.ok();
                    continue;
                }
            };
            let Ok(message) = heard else {
                if quiet == deadline {
                    return Err(MemberFault::Silent);
                }
                let ping = socket.send(Message::Ping(Default::default()));
                timeout_at(deadline, ping).await.map_err(|_| MemberFault::Silent)??;
                continue;
            };
            let message =
                message.ok_or_else(|| MemberFault::Other("it closed the feed".into()))??;
            self.pay(COST_OF_ITEM + COST_OF_BYTE * message.len() as u32);
            if let Message::Text(text) = message {
                match serde_json::from_str(&text) {
                    Ok(change) => self.apply(change),
                    // The parser's own words would quote the text, which holds links.
                    Err(_) => return Err(MemberFault::Other("its feed cannot be read".into())),
                }
                following.get_or_insert_with(|| self.begin());
            } else if let Message::Binary(batch) = message {
                self.take_reports(&batch);
            } else if message.is_close() {
                self.reports.withdraw_gap();
            }
            // Pings alone are no sign of a sidecar.
            if following.is_some() {
                if self.paid_until > Instant::now() + BURST {
                    sleep_until(self.paid_until - BURST).await;
                }
                self.reports.postpone_gap();
                self.heard_at = Instant::now();
                deadline = self.heard_at + patience;
            } else if Instant::now() > deadline {
                return Err(MemberFault::Silent);
            }
        }
    }

    fn begin(&mut self) -> Raised {
        (self.first_try, self.path) = (None, FEED);
        if self.fleet.feed.set_fault(&self.member.name, None) {
            tracing::info!(pod = %self.member.name, "following a sidecar again");
        }
        self.fleet.metrics.following.raise()
    }

    fn take_reports(&mut self, batch: &[u8]) {
        let taken = match serde_json::from_slice::<Batch<_>>(batch) {
            Ok(batch) if batch.items.len() <= MOST_IN_BATCH => {
                self.pay(COST_OF_RECORD * batch.items.len() as u32);
                self.reports.take(batch)
            }
            _ => Err("its history cannot be read"),
        };
        if let Err(cause) = taken {
            self.complain(Dropped::Malformed, cause);
        }
    }

    fn pay(&mut self, cost: Duration) {
        self.paid_until = self.paid_until.max(Instant::now()) + cost;
    }

    fn apply(&mut self, change: FeedMessage) {
        match change {
            FeedMessage::Snapshot { handoffs, recent, agents, links, scope, .. } => {
                let is_sound = check_labels(&scope, &self.fleet.limits).is_ok();
                self.member.set_labels(if is_sound { scope } else { Labels::new() });
                self.replace([handoffs, links].concat(), recent, agents);
            }
            FeedMessage::Handoff { handoff } | FeedMessage::Link { link: handoff } => {
                self.handoff(handoff, true)
            }
            FeedMessage::Earlier { handoff } => self.handoff(handoff, false),
            FeedMessage::Agent { agent } => self.agent(agent),
            FeedMessage::AgentLeft { agent_id: own_id } => {
                if self.agents.remove(&own_id) {
                    self.fleet.feed.agent_left(&agent_id(&self.member.name, &own_id));
                }
            }
            FeedMessage::Withdrawn { .. } | FeedMessage::Fault { .. } => {}
        }
    }

    /// Makes what the hub has of this sidecar equal to its snapshot.
    fn replace(
        &mut self,
        pending: Vec<Arc<Entry>>,
        ended: Vec<Arc<Entry>>,
        agents: Vec<Arc<Agent>>,
    ) {
        let most = self.fleet.limits.max_pending;
        let items = pending.len() + ended.len() + agents.len();
        self.pay(COST_OF_ITEM * items.min(most * 2 + RECENT) as u32);
        for entry in ended.into_iter().take(RECENT) {
            self.handoff(entry, false);
        }
        let listed: HashSet<_> = pending.iter().map(|entry| &entry.record.handoff_id).collect();
        self.end_all_but(&listed, "The sidecar no longer has it, and may have restarted.");
        self.drop_agents_but(&agents.iter().map(|agent| &agent.agent_id).collect());
        for entry in pending {
            self.handoff(entry, true);
        }
        for agent in agents {
            self.agent(agent);
        }
    }

    fn handoff(&mut self, entry: Arc<Entry>, is_news: bool) {
        let id = entry.record.handoff_id.clone();
        if entry.is_pending() && !self.pending.contains_key(&id) && self.has_no_room_for(&entry) {
            return self.complain(Dropped::OverLimit, "it has too many (--max-pending)");
        }
        let has_ended = !entry.is_pending();
        match self.fleet.with_sanitizer(&self.member, |sanitizer| {
            sanitizer.handoff(Arc::unwrap_or_clone(entry))
        }) {
            Ok(heard) => {
                if has_ended {
                    if self.pending.remove(&id).is_some() || is_news {
                        self.reports.expect(heard.entry.clone());
                    }
                } else {
                    self.pending.insert(id, heard.entry.clone());
                }
                self.fleet.hear(&self.member, heard, is_news);
            }
            Err(cause) => {
                self.complain(Dropped::Malformed, cause);
                if has_ended && let Some(last) = self.pending.remove(&id) {
                    self.end(&last, "It has ended, but the hub could not read how.");
                }
            }
        }
    }

    /// Live links are counted apart, so that watchers never take a raise's place.
    fn has_no_room_for(&self, entry: &Entry) -> bool {
        let is_link = entry.is_live_link();
        let most = self.fleet.limits.max_pending + if is_link { MOST_WATCH_LINKS } else { 0 };
        self.pending.values().filter(|other| other.is_live_link() == is_link).count() >= most
    }

    fn agent(&mut self, agent: Arc<Agent>) {
        let own_id = agent.agent_id.clone();
        if self.agents.len() >= self.fleet.limits.max_pending && !self.agents.contains(&own_id) {
            return self.complain(Dropped::OverLimit, "it has too many agents (--max-pending)");
        }
        match self
            .fleet
            .with_sanitizer(&self.member, |sanitizer| sanitizer.agent(Arc::unwrap_or_clone(agent)))
        {
            Ok(agent) => {
                self.agents.insert(own_id);
                self.fleet.feed.agent_joined(agent);
            }
            Err(cause) => self.complain(Dropped::Malformed, cause),
        }
    }

    fn complain(&mut self, kind: Dropped, cause: &str) {
        self.fleet.metrics.dropped(kind);
        if !std::mem::replace(&mut self.complained, true) {
            tracing::warn!(pod = %self.member.name, "dropped a record from a sidecar: {cause}");
        }
    }

    fn lose(&mut self, cause: &str) {
        self.end_all_but(&HashSet::new(), cause);
        self.drop_agents_but(&HashSet::new());
        self.reports.stop_waiting();
    }

    fn end_all_but(&mut self, kept: &HashSet<&HandoffId>, cause: &str) {
        let lost: Vec<_> = self.pending.extract_if(|id, _| !kept.contains(id)).collect();
        lost.iter().for_each(|(_, last)| self.end(last, cause));
    }

    fn drop_agents_but(&mut self, kept: &HashSet<&String>) {
        for own_id in self.agents.extract_if(|id| !kept.contains(id)) {
            self.fleet.feed.agent_left(&agent_id(&self.member.name, &own_id));
        }
    }

    /// Ends a handoff on this hub alone. Should its sidecar list it again, it is pending again.
    fn end(&mut self, last: &Entry, cause: &str) {
        let entry = Arc::new(last.lost(cause));
        self.reports.presume(&entry);
        self.fleet.hear(&self.member, Sanitized { entry, token: None }, true);
    }
}
