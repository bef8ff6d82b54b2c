//! A sidecar's takeovers of one login, and the task that asks the store about them all.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use tokio::{
    sync::{Notify, oneshot, watch},
    time::timeout,
};

use super::{Keeper, Turn};
use crate::{
    handoff::{HandoffId, Outcome},
    lock,
    sharing::{Closing, LoginName, Place, Question, Saved, Verdict, Version, Waiter},
    store::StoreError,
};

/// How often joiners ask whether the person is done. A sidecar hears of its own at once.
const JOINED_PAUSE: Duration = Duration::from_millis(200);
/// How often an asked one renews its claim.
const ASKING_PAUSE: Duration = Duration::from_secs(1);
/// How long joiners wait for a store that has gone, before each asks for itself.
const OUTAGE_PATIENCE: Duration = Duration::from_secs(15);
/// When the store is back, how long an asked one elsewhere has to renew its claim.
const AFTER_OUTAGE: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Group {
    /// The oldest first.
    members: Vec<Member>,
    leavers: Vec<Leaver>,
    wake: Arc<Notify>,
}

struct Member {
    waiter: Waiter,
    trouble: Option<StoreError>,
    turns: watch::Sender<Option<Turn>>,
}

struct Leaver {
    handoff: HandoffId,
    closing: Option<Closing>,
    /// Dropped once the store knows.
    _told: oneshot::Sender<()>,
}

/// What one round has found out for a member.
#[derive(Clone)]
enum News {
    Take(Place),
    Closed(Closing),
    Restore(Saved),
    Damaged(Version),
    /// It is to ask without the store.
    Alone(StoreError),
}

impl Member {
    /// Returns whether it stays in the group.
    fn hear(&mut self, name: &LoginName, news: News) -> bool {
        let turn = match news {
            News::Take(place) if place == self.waiter.place => return true,
            News::Take(Place::New) => return true,
            News::Take(Place::Joined { waits_for, last_closed }) => {
                self.waiter.place = Place::Joined { waits_for: waits_for.clone(), last_closed };
                Turn::Join(waits_for)
            }
            News::Take(Place::Asking) => self.ask(name, None),
            News::Closed(Closing::Unsaved) => self.ask(name, Some(StoreError::NotShared)),
            News::Alone(error) => self.ask(name, Some(error)),
            News::Closed(Closing::Aborted) => Turn::Ended(Outcome::Aborted),
            News::Closed(Closing::Timeout) => Turn::Ended(Outcome::Timeout),
            News::Restore(Saved { version, state }) => Turn::Restore(Saved {
                version: version.tried_after(self.waiter.had.as_ref()),
                state,
            }),
            // As a state that has failed, so one of them asks and the others join.
            News::Damaged(version) => {
                (self.waiter.had, self.trouble) = (Some(version), Some(StoreError::Damaged));
                return true;
            }
        };
        let stays = matches!(turn, Turn::Join(_) | Turn::Ask { .. });
        self.turns.send_replace(Some(turn));
        stays
    }

    fn ask(&mut self, name: &LoginName, trouble: Option<StoreError>) -> Turn {
        self.waiter.place = Place::Asking;
        let trouble = trouble.or(self.trouble.take());
        if let Some(trouble) = &trouble {
            tracing::warn!(login = %name, handoff = %self.waiter.handoff, "asking a person: {trouble}");
        }
        Turn::Ask { trouble }
    }
}

impl Keeper {
    pub(super) fn add_member(
        self: &Arc<Self>,
        name: &LoginName,
        handoff: HandoffId,
        had: Option<Version>,
    ) -> watch::Receiver<Option<Turn>> {
        let (turns, receiver) = watch::channel(None);
        let mut groups = lock(&self.groups);
        let group = groups.entry(name.clone()).or_insert_with(|| {
            self.tasks.spawn(GroupTask::new(self.clone(), name.clone()).run());
            Group::default()
        });
        let waiter = Waiter { handoff, had, place: Place::New };
        group.members.push(Member { waiter, trouble: None, turns });
        group.wake.notify_one();
        receiver
    }

    /// If it was still a member, returns what completes once the store knows that it has left.
    pub(super) fn remove_member(
        &self,
        name: &LoginName,
        handoff: &HandoffId,
        closing: Option<Closing>,
    ) -> Option<oneshot::Receiver<()>> {
        let mut groups = lock(&self.groups);
        let group = groups.get_mut(name)?;
        let index = group.members.iter().position(|member| member.waiter.handoff == *handoff)?;
        group.members.remove(index);
        // Even a joiner, as the answer that is on its way may give it the claim.
        let (_told, receiver) = oneshot::channel();
        group.leavers.push(Leaver { handoff: handoff.clone(), closing, _told });
        group.wake.notify_one();
        Some(receiver)
    }
}

struct GroupTask {
    keeper: Arc<Keeper>,
    name: LoginName,
    failing_since: Option<Instant>,
    failed_at: Option<Instant>,
}

impl GroupTask {
    fn new(keeper: Arc<Keeper>, name: LoginName) -> Self {
        Self { keeper, name, failing_since: None, failed_at: None }
    }

    async fn run(mut self) {
        while let Some(question) = self.question() {
            let began = Instant::now();
            let (news, told_leavers) = match self.ask_store(&question).await {
                Ok(news) => {
                    self.failing_since = None;
                    (news, question.leavers.len())
                }
                Err(error) => self.do_without_store(&question, error).await,
            };
            // A question that hung was as good as an outage for the holder too.
            if self.failing_since.is_some() || began.elapsed() > 2 * ASKING_PAUSE {
                self.failed_at = Some(Instant::now());
            }
            let (pause, wake) = self.tell(news, told_leavers);
            timeout(pause, wake.notified()).await.ok();
        }
    }

    /// Ends the group if nothing is left of it.
    fn question(&self) -> Option<Question> {
        let mut groups = lock(&self.keeper.groups);
        let group = groups.get(&self.name)?;
        if group.members.is_empty() && group.leavers.is_empty() {
            groups.remove(&self.name);
            return None;
        }
        Some(Question {
            waiters: group.members.iter().map(|member| member.waiter.clone()).collect(),
            leavers: group.leavers.iter().map(|it| (it.handoff.clone(), it.closing)).collect(),
            is_after_outage: self.failed_at.is_some_and(|at| at.elapsed() < AFTER_OUTAGE),
        })
    }

    /// The state is fetched once, however many restore it.
    async fn ask_store(&self, question: &Question) -> Result<HashMap<HandoffId, News>, StoreError> {
        let answer = self.keeper.turns(&self.name, question.clone()).await?;
        let mut restore = None;
        if answer.verdicts.contains(&Verdict::Restore) {
            restore = match self.keeper.fetch(&self.name).await {
                Err(StoreError::Damaged) => answer.saved.map(News::Damaged),
                fetched => fetched?.map(News::Restore),
            };
        }
        let news = question.waiters.iter().zip(answer.verdicts).filter_map(|(waiter, verdict)| {
            let news = match verdict {
                Verdict::Restore => restore.clone()?,
                Verdict::Take(place) => News::Take(place),
                Verdict::Closed(closing) => News::Closed(closing),
            };
            Some((waiter.handoff.clone(), news))
        });
        Ok(news.collect())
    }

    /// A new takeover asks at once. Joiners and leavers wait a while for the store to come back.
    async fn do_without_store(
        &mut self,
        question: &Question,
        error: StoreError,
    ) -> (HashMap<HandoffId, News>, usize) {
        let since = *self.failing_since.get_or_insert_with(Instant::now);
        let gives_up = !error.may_pass() || since.elapsed() > OUTAGE_PATIENCE;
        let stranded =
            Vec::from_iter(question.waiters.iter().filter(|waiter| match waiter.place {
                Place::New => true,
                Place::Joined { .. } => gives_up,
                Place::Asking => false,
            }));
        // A store that is full or read-only can note no claim, but still gives what it has.
        let mut saved = None;
        if matches!(error, StoreError::Failed(_)) && !stranded.is_empty() {
            saved = self.keeper.fetch(&self.name).await.ok().flatten();
        }
        let news = stranded.into_iter().map(|waiter| {
            let news = match &saved {
                Some(saved) if saved.version.is_worth_trying_after(waiter.had.as_ref()) => {
                    News::Restore(saved.clone())
                }
                _ => News::Alone(error.clone()),
            };
            (waiter.handoff.clone(), news)
        });
        (news.collect(), if gives_up { question.leavers.len() } else { 0 })
    }

    /// Returns how long to wait before the next round, and what cuts that short.
    fn tell(
        &self,
        mut news: HashMap<HandoffId, News>,
        told_leavers: usize,
    ) -> (Duration, Arc<Notify>) {
        let mut groups = lock(&self.keeper.groups);
        let group = groups.entry(self.name.clone()).or_default();
        group.leavers.drain(..told_leavers);
        group.members.retain_mut(|member| match news.remove(&member.waiter.handoff) {
            Some(news) => member.hear(&self.name, news),
            None => true,
        });
        let all_ask = group.members.iter().all(|member| member.waiter.place == Place::Asking);
        let pause = match (group.members.is_empty() && group.leavers.is_empty(), all_ask) {
            (true, _) => Duration::ZERO,
            (false, true) => ASKING_PAUSE,
            (false, false) => JOINED_PAUSE,
        };
        (pause, group.wake.clone())
    }
}
