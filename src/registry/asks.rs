//! Gives a rule's verdict on something that it has caught, asking a person if the rule says so.
//!
//! An ask is a handoff that holds one request and nothing else. It pauses nobody, so it stands
//! beside any other handoff on its tab, and it lives on if the tab goes.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use tokio::{sync::mpsc, time::sleep_until};

use super::{Connection, Registry, task::HandoffTask};
use crate::{
    cdp::{ContextId, TargetId},
    feed::{self, Activity},
    handoff::{
        Effect, Ending, HandoffId, Mode, Options, Outcome, Refusal, Rights, Terms, Via,
        ask::{
            RuleAsk, Ruling, Subject,
            blocks::{BlockReport, Sender},
            lines::{Leaving, LineId, MOST_IN_LINE, Standing, Ticket},
        },
        life::Life,
        pause::Scope,
    },
    lifecycle::{Facts, Handoff},
    person::PersonSession,
    policy::{Rule, Verdict},
    telemetry::METRICS,
};

/// The `targetId` of an ask for a request that no tab made.
const NO_TAB: &str = "none";
/// How long an ask waits to learn whose tab it is.
const AGENT_TIME: Duration = Duration::from_millis(500);

/// A request or a command that matches a rule.
pub struct Caught {
    pub rule: Arc<Rule>,
    pub subject: Subject,
    /// For the picture. A worker's request has none.
    pub tab: Option<TargetId>,
    pub context: Option<ContextId>,
    /// Any that reaches the browser.
    pub connection: Option<Arc<Connection>>,
}

impl Registry {
    /// Takes its place in line at once. Dropping the future withdraws the ask.
    pub fn ask_for_rule(
        self: &Arc<Self>,
        caught: Caught,
    ) -> impl Future<Output = Ruling> + Send + use<> {
        METRICS.rule_matched(&caught.rule.name, caught.rule.then);
        let (registry, handoff, ticket, agent) = (self.clone(), None, None, None);
        let mut ask =
            Ask { registry, caught, ticket, agent, handoff, ruling: None, waits_as: None };
        ask.ruling = ask.begin();
        ask.count_wait();
        async move {
            if ask.is_for_history() {
                ask.agent = ask.find_agent().await;
                ask.count_wait();
            }
            let ruling = match ask.ruling.clone() {
                Some(ruling) => ruling,
                None => Box::pin(ask.run()).await,
            };
            ask.ruling.insert(ruling).clone()
        }
    }

    /// What rules have refused since `cursor`. It waits up to `most` for asks that are pending.
    pub async fn blocks(&self, reader: &Sender, cursor: u64, most: Duration) -> BlockReport {
        let mut blocks = self.blocks.subscribe();
        let settled = async { blocks.wait_for(|it| it.waiting_for(reader) == 0).await.is_ok() };
        tokio::time::timeout(most, settled).await.ok();
        self.blocks.borrow().report(reader, cursor)
    }
}

struct Ask {
    registry: Arc<Registry>,
    caught: Caught,
    ticket: Option<Ticket>,
    /// The one whose tab it is.
    agent: Option<Arc<Connection>>,
    handoff: Option<Arc<Handoff>>,
    ruling: Option<Ruling>,
    /// How it is counted among those that wait.
    waits_as: Option<Sender>,
}

impl Ask {
    fn line(&self) -> &LineId {
        &self.caught.context
    }

    /// An `allow` rule may match every picture and every command, so of those that it lets through
    /// only the requests that can change something are kept.
    fn is_for_history(&self) -> bool {
        let Caught { rule, subject, .. } = &self.caught;
        let only_reads = ["GET", "HEAD", "OPTIONS"].contains(&subject.method());
        rule.then != Verdict::Allow || (subject.url().is_some() && !only_reads)
    }

    fn sender(&self) -> Sender {
        Sender { agent: self.agent.as_ref().map(|it| it.id.clone()), tab: self.caught.tab.clone() }
    }

    /// Counts it as waiting, or counts it anew once more is known of its sender.
    fn count_wait(&mut self) {
        if self.ticket.is_none() {
            return;
        }
        let sender = self.sender();
        self.registry.blocks.send_modify(|blocks| {
            blocks.begin_wait(&sender);
            if let Some(before) = self.waits_as.replace(sender) {
                blocks.end_wait(&before);
            }
        });
    }

    /// Gives the ruling, if it needs no wait. Otherwise joins the line.
    fn begin(&mut self) -> Option<Ruling> {
        let Rule { name, then, .. } = &*self.caught.rule;
        if *then == Verdict::Deny {
            return Some(Ruling::refused(name, Outcome::Denied, "it is never allowed"));
        }
        if *then == Verdict::Allow || self.is_granted() {
            return Some(Ruling::allowed(name));
        }
        self.registry.lines.send_if_modified(|lines| {
            self.ticket = lines.join(&self.caught.context, Instant::now());
            false
        });
        let why = format!("{MOST_IN_LINE} requests are waiting for approval already");
        self.ticket.is_none().then(|| Ruling::refused(name, Outcome::Denied, &why))
    }

    async fn run(&mut self) -> Ruling {
        let rule = self.caught.rule.clone();
        if !self.wait_for_turn().await {
            return Ruling::answered(&rule.name, Outcome::Timeout, None);
        }
        if self.is_granted() {
            return Ruling::allowed(&rule.name);
        }
        let handoff = match self.raise() {
            Ok(handoff) => self.handoff.insert(handoff).clone(),
            Err(refusal) => return Ruling::refused(&rule.name, Outcome::Denied, &refusal.message),
        };
        handoff.ended().await;
        let record = handoff.record();
        let grant = handoff.ending().and_then(|ending| ending.grant);
        if let (Some(time), Some(context)) = (grant, &self.caught.context) {
            let until = Instant::now() + time;
            self.registry.lines.send_modify(|lines| lines.grant(context, &rule.wording(), until));
        }
        Ruling::answered(&rule.name, record.outcome, record.note.as_deref())
    }

    fn is_granted(&self) -> bool {
        let key = self.caught.rule.wording();
        self.registry.lines.borrow().is_granted(self.line(), &key, Instant::now())
    }

    /// Returns `false` if the line was sent away.
    async fn wait_for_turn(&self) -> bool {
        let Some(ticket) = self.ticket else { return false };
        let mut lines = self.registry.lines.subscribe();
        loop {
            let standing = lines.borrow_and_update().standing(self.line(), ticket);
            match standing {
                Standing::Dismissed => return false,
                Standing::Waiting => drop(lines.changed().await),
                Standing::First(None) => return true,
                Standing::First(Some(from)) => {
                    sleep_until(from.into()).await;
                    return true;
                }
            }
        }
    }

    async fn find_agent(&self) -> Option<Arc<Connection>> {
        let Caught { tab, connection, .. } = &self.caught;
        let last_user = async { self.registry.last_user_of(tab.as_ref()?).await };
        let id = tokio::time::timeout(AGENT_TIME, last_user).await.ok().flatten();
        let user = self.registry.agents().into_iter().find(|one| Some(&one.id) == id.as_ref());
        user.or_else(|| connection.clone().filter(|one| one.agent.is_some()))
    }

    fn raise(&self) -> Result<Arc<Handoff>, Refusal> {
        let (Self { registry, caught, agent, .. }, asked) = (self, Instant::now());
        let Caught { rule, subject, tab, context, connection } = caught;
        let (id, limits) = (HandoffId(feed::new_id()), &registry.limits);
        let said = agent.as_ref().and_then(|one| one.agent.clone()).unwrap_or_default();
        let options = Options {
            mode: Mode::Approval,
            action: Some(subject.action()),
            labels: said.labels.into_iter().chain(registry.feed.scope.clone()).collect(),
            traceparent: said.traceparent,
            ..Options::takeover(
                format!("The rule “{}” needs a person’s approval.", rule.name),
                limits,
            )
        };
        let ask = RuleAsk {
            rule: rule.name.clone(),
            approvers: rule.approvers.clone(),
            subject: subject.clone(),
            max_grant_ms: if context.is_some() { limits.max_timeout.as_millis() as u64 } else { 0 },
        };
        let scope = Scope {
            id: id.clone(),
            context: context.clone().unwrap_or_else(|| ContextId::new("")),
            is_default_context: false,
            tab: tab.clone().unwrap_or_else(|| TargetId::new(NO_TAB)),
            window: None,
            takeover: false,
        };
        let life = Life::new(&options, limits.max_timeout, asked);
        let facts = Facts {
            operator: None,
            listed_id: id.clone(),
            id,
            via: Via::Policy,
            terms: Terms::new(Via::Policy, Mode::Approval),
            options: Arc::new(options),
            scope,
            raiser: None,
            agent: agent.as_ref().map(|one| one.id.clone()),
            raised_at: feed::now_ms(),
            warning: None,
            ask: Some(Arc::new(ask)),
        };
        let (handoff, controls, events) =
            Handoff::new(facts, life, subject.url().unwrap_or_default());
        let (person, link, pause) = registry.prepare(&handoff, Rights::of(Mode::Approval), None);
        let (settled, unsettled) = mpsc::channel(1);
        registry.admit(&link, pause, None, settled)?;
        let way = tab.clone().zip(connection.clone().or(agent.clone()));
        let serve = Box::pin(registry.clone().serve_ask(handoff.clone(), person, way));
        let task =
            HandoffTask { registry: registry.clone(), link, controls, connection: None, asked };
        registry.tasks.spawn(task.run(events, unsettled, Vec::new(), serve));
        Ok(handoff)
    }

    /// What was put to a person is in its handoff's wide event.
    fn report(&self) {
        let Caught { rule, subject, .. } = &self.caught;
        let outcome = self.ruling.as_ref().map_or(Outcome::Cancelled, |ruling| ruling.outcome);
        if rule.then == Verdict::Ask {
            METRICS.ask_ended(&rule.name, outcome);
        }
        if !self.is_for_history() || self.handoff.is_some() {
            return;
        }
        let effect = match (rule.then, outcome) {
            (Verdict::Allow, _) => Effect::Allowed,
            (_, Outcome::Approved) => Effect::Granted,
            _ => Effect::Denied,
        };
        let activity = Activity {
            verdict: Some(rule.then),
            agent_id: self.agent.as_ref().map(|agent| agent.id.clone()),
            ..Activity::rule(&rule.name, effect)
        };
        self.registry.note(match subject.url() {
            Some(url) => activity.request(subject.method(), url),
            None => activity.command(subject.method()),
        });
    }
}

impl Drop for Ask {
    fn drop(&mut self) {
        let gone = Ending::system(Outcome::Cancelled, "The request is no longer waiting.");
        let leaving = match &self.handoff {
            None => Leaving::Unasked,
            Some(handoff) if handoff.begin_ending(gone) => Leaving::Withdrawn,
            Some(handoff) if handoff.record().outcome == Outcome::Timeout => Leaving::TimedOut,
            Some(_) => Leaving::Answered,
        };
        self.report();
        self.registry.blocks.send_modify(|blocks| {
            if let Some(sender) = &self.waits_as {
                blocks.end_wait(sender);
            }
            if let Some(ruling) = self.ruling.clone().filter(|ruling| !ruling.is_allowed()) {
                blocks.add(self.sender(), ruling);
            }
        });
        if let Some(ticket) = self.ticket {
            let now = Instant::now();
            self.registry.lines.send_modify(|lines| lines.leave(self.line(), ticket, leaving, now));
        }
    }
}

impl Registry {
    /// Takes the tab's picture if it can, and completes when the ask has an ending.
    async fn serve_ask(
        self: Arc<Self>,
        handoff: Arc<Handoff>,
        person: PersonSession,
        way: Option<(TargetId, Arc<Connection>)>,
    ) -> Option<serde_json::Value> {
        let attach = async {
            let (tab, connection) = way?;
            self.reattach(&tab, &connection).await
        };
        // A person who has another tab of the context open must not have it covered.
        let may_come_forward = || self.refuse_if_paused(&handoff.scope.context).is_ok();
        tokio::select! {
            () = person.take_still(attach, may_come_forward) => handoff.ended().await,
            () = handoff.ended() => {}
        }
        None
    }
}
