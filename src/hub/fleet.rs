//! What a hub knows of its sidecars, from which it is rebuilt at every start.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use futures_util::{FutureExt, future::BoxFuture};
use tokio::{sync::watch, time::timeout};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::{
    claims::{self, Claims},
    member::Member,
    metrics::{Dropped, HubMetrics},
    receipts::ReceiptKey,
    sanitize::{Sanitized, Sanitizer},
};
use crate::{
    feed::{Entry, Feed, now_ms},
    handoff::{Code, HandoffId, Labels, Refusal},
    human_port::{guard::Scopes, viewer::LinkKey},
    limits::Limits,
    lock,
    policy::{Operator, Role},
    store::Store,
};

/// How long a call waits to hear of a handoff, as its link can outrun the feed.
pub const CATCH_UP: Duration = Duration::from_secs(2);

pub type Claim = claims::Claim<Member>;

pub struct Fleet {
    pub feed: Arc<Feed>,
    pub limits: Arc<Limits>,
    pub metrics: HubMetrics,
    pub seal: ReceiptKey,
    pub store: Arc<Store>,
    /// Each first list of pods, and each first try of a sidecar, holds a token of this.
    pub starting: TaskTracker,
    public_url: watch::Receiver<String>,
    members: Mutex<HashMap<String, Arc<Member>>>,
    claims: Mutex<Claims<Member>>,
    heard: watch::Sender<()>,
    ready: CancellationToken,
}

impl Fleet {
    pub fn new(
        limits: Arc<Limits>,
        public_url: watch::Receiver<String>,
        seal: ReceiptKey,
        store: Arc<Store>,
    ) -> anyhow::Result<Self> {
        let feed = Arc::new(Feed::default());
        Ok(Self {
            claims: Mutex::new(Claims::new(feed.clone())),
            feed,
            limits,
            metrics: HubMetrics::new()?,
            starting: TaskTracker::new(),
            public_url,
            seal,
            store,
            members: Mutex::default(),
            heard: watch::Sender::new(()),
            ready: CancellationToken::new(),
        })
    }

    /// Completes once the queue has been as whole as it can be.
    pub async fn ready(&self) {
        self.ready.cancelled().await;
    }

    pub fn is_ready(&self) -> bool {
        self.ready.is_cancelled()
    }

    /// Call it after every source has started.
    pub async fn become_ready(self: Arc<Self>) {
        self.starting.close();
        self.starting.wait().await;
        self.ready.cancel();
    }

    pub fn join(&self, member: &Arc<Member>) {
        lock(&self.members).insert(member.name.clone(), member.clone());
    }

    pub fn leave(&self, member: &Arc<Member>) {
        let mut members = lock(&self.members);
        // A StatefulSet gives the same name to the next pod, which may have joined by now.
        if members.get(&member.name).is_some_and(|known| Arc::ptr_eq(known, member)) {
            members.remove(&member.name);
        }
    }

    /// Of each sidecar.
    pub fn scopes(&self) -> Vec<Labels> {
        let members: Vec<_> = lock(&self.members).values().cloned().collect();
        members.iter().map(|member| member.scope()).collect()
    }

    /// The sidecar of that name, or without a name the only one.
    pub fn member(&self, name: Option<&str>) -> Result<Arc<Member>, Refusal> {
        let members = lock(&self.members);
        let found = match name {
            Some(name) => members.get(name),
            None => members.values().next().filter(|_| members.len() == 1),
        };
        found.cloned().ok_or_else(|| no_member(name))
    }

    /// The same, among those that the operator can see.
    pub fn member_for(
        &self,
        operator: &Operator,
        name: Option<&str>,
    ) -> Result<Arc<Member>, Refusal> {
        let member = self.member(name)?;
        if operator.may(Role::Watcher, &member.scope()) { Ok(member) } else { Err(no_member(name)) }
    }

    pub fn with_sanitizer<T>(&self, member: &Member, check: impl FnOnce(Sanitizer) -> T) -> T {
        let public_url = &self.public_url.borrow();
        check(Sanitizer {
            pod: &member.name,
            namespace: member.owner.namespace(),
            public_url,
            limits: &self.limits,
            seal: &self.seal,
            now: now_ms(),
        })
    }

    pub fn hear(&self, member: &Arc<Member>, heard: Sanitized, is_news: bool) {
        let entry = heard.entry.clone();
        if lock(&self.claims).hear(member, heard, is_news, now_ms()) {
            self.metrics.dropped(Dropped::Contested);
            let handoff = &entry.record.handoff_id;
            tracing::warn!(%handoff, pod = %member.name, "refused: another sidecar claims this id too");
        }
        self.heard.send_replace(());
    }

    /// The claim that an operator's call on this id means.
    pub async fn owner(&self, id: &HandoffId) -> Result<Claim, Refusal> {
        self.look_for(CATCH_UP, |claims| claims.owner(id, now_ms()))
            .await
            .unwrap_or_else(|| Err(self.unless_starting(Refusal::unknown_handoff())))
    }

    /// The claim on this id once it has ended, or after `most`. The sidecar is not asked, so a pod
    /// that dies meanwhile gives an outcome like any other.
    pub async fn wait(&self, id: &HandoffId, most: Duration) -> Result<Claim, Refusal> {
        self.owner(id).await?;
        let has_ended = |claim: &Claim| !claim.entry.is_pending();
        self.look_for(most, |claims| claims.owner(id, now_ms())?.ok().filter(has_ended)).await;
        self.owner(id).await
    }

    /// The claim that a link leads to. A wrong id reads like a wrong token.
    pub async fn open_link(&self, id: &HandoffId, token: &str) -> Result<Claim, Refusal> {
        self.look_for(CATCH_UP, |claims| claims.of_link(id, token)).await.ok_or_else(|| {
            self.unless_starting(Code::Unauthorized.because("this link is wrong or has expired"))
        })
    }

    /// Sanitizes the record in a member's reply, and gives the feed a moment to show the same.
    pub async fn accept_reply(&self, member: &Member, entry: Entry) -> Result<Arc<Entry>, Refusal> {
        let sanitized = self.with_sanitizer(member, |sanitizer| sanitizer.handoff(entry));
        let Sanitized { entry, .. } =
            sanitized.map_err(|cause| member.failed(&format!("sent a bad record: {cause}")))?;
        let is_current = |claim: Claim| entry.is_pending() || !claim.entry.is_pending();
        let id = &entry.record.handoff_id;
        self.look_for(CATCH_UP, |claims| {
            claims.owner(id, now_ms())?.map_or(true, is_current).then_some(())
        })
        .await;
        Ok(entry)
    }

    async fn look_for<T>(
        &self,
        most: Duration,
        find: impl Fn(&mut Claims<Member>) -> Option<T>,
    ) -> Option<T> {
        let mut heard = self.heard.subscribe();
        let search = async {
            loop {
                if let Some(found) = find(&mut lock(&self.claims)) {
                    return Some(found);
                }
                heard.changed().await.ok()?;
            }
        };
        timeout(most, search).await.ok()?
    }

    /// A hub that has not heard from everyone cannot say that something does not exist.
    fn unless_starting(&self, refusal: Refusal) -> Refusal {
        if self.is_ready() {
            refusal
        } else {
            Code::BrowserUnusable.because("the hub is still finding its sidecars")
        }
    }
}

fn no_member(name: Option<&str>) -> Refusal {
    match name {
        Some(_) => Code::NoSuchTab.because("the hub knows no such pod or agent"),
        None => Code::NoSuchTab.because("on a hub, say which browser with agentId or pod"),
    }
}

impl Scopes for Fleet {
    fn of_everything(&self) -> Labels {
        Labels::new()
    }

    fn of_pod(&self, name: &str) -> Labels {
        self.member(Some(name)).map(|member| member.scope()).unwrap_or_default()
    }

    fn of_link<'a>(&'a self, key: &'a LinkKey) -> BoxFuture<'a, Result<(Role, Labels), Refusal>> {
        async {
            let entry = self.open_link(&key.id, &key.token).await?.entry;
            let role = if entry.is_watch_link() { Role::Watcher } else { Role::Responder };
            Ok((role, entry.scope.clone()))
        }
        .boxed()
    }

    fn of_handoff<'a>(&'a self, id: &'a HandoffId) -> BoxFuture<'a, Labels> {
        async { self.owner(id).await.map(|claim| claim.entry.scope.clone()).unwrap_or_default() }
            .boxed()
    }
}
