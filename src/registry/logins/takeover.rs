//! A takeover that names a login. It takes the turn that the keeper gives it: restore, join or ask.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use serde_json::Value;
use tokio::time::timeout;

use super::{ContextLogin, Had};
use crate::{
    browser_state::{Arrived, BrowserContext, BrowserState, Landmarks, StateError, page_of},
    cdp::TargetId,
    feed::Activity,
    handoff::{By, Effect, Ending, Outcome, Via},
    keeper::{Ticket, Turn},
    lifecycle::{Handoff, LoginStage, Presence},
    page::standing::Standing,
    person::{self, PersonSession},
    registry::{Connection, ConnectionLease, Registry, tabs::FoundTab, task::explain},
    relay::{Attachment, CdpError},
    sharing::{LoginName, Saved, Version},
    telemetry::METRICS,
};

/// How much longer than other takeovers this one may take to clean up.
pub const LOGIN_TIME: Duration = Duration::from_secs(40);
/// For reading a state, and for putting one in.
pub(super) const STATE_TIME: Duration = Duration::from_secs(20);

pub struct LoginTakeover {
    pub(super) registry: Arc<Registry>,
    pub(super) handoff: Arc<Handoff>,
    pub(super) login: ContextLogin,
    pub(super) lease: ConnectionLease,
    has_joined: bool,
}

impl LoginTakeover {
    /// Runs until the handoff has an ending. Returns the storage state.
    pub async fn run(
        registry: Arc<Registry>,
        handoff: Arc<Handoff>,
        name: LoginName,
        person: PersonSession,
        tab: FoundTab,
    ) -> Option<Value> {
        let FoundTab { mut attachment, lease, .. } = tab;
        let login = registry.logins.of(&handoff.scope.context, &name);
        let mut this = Self { registry, handoff, login, lease, has_joined: false };
        let mut had = this.failed_version().await;
        if this.handoff.options.is_new_sign_in {
            had = this.registry.keeper.fetch(&name).await.ok().flatten().map(|saved| saved.version);
        } else if had.is_some() && this.is_signed_in_after_all().await {
            this.end_as_restored();
            return this.storage_state(&attachment, &BrowserState::default()).await;
        }
        // What changes from here on is a sign-in, and no renewal.
        if let Some(had) = &mut *this.login.had().await {
            (had.write_back, had.has_signed_out) = (None, true);
        }
        let mut ticket = this.enter(had);
        loop {
            let handoff = this.handoff.clone();
            let turn = tokio::select! {
                biased;
                () = handoff.ended() => return None,
                () = lose(&mut attachment) => None,
                turn = ticket.next() => Some(turn),
            };
            match turn {
                None => attachment = this.find_tab_again().await?,
                Some(Turn::Join(asked)) => {
                    this.has_joined = true;
                    handoff.set_login_stage(LoginStage::Waiting(asked));
                }
                Some(Turn::Ended(outcome)) => {
                    let cause =
                        format!("That is how the sign-in to {name} ended, for which it waited.");
                    handoff.begin_ending(Ending::system(outcome, cause));
                }
                Some(Turn::Restore(saved)) => match this.restore(&saved).await {
                    Ok(state) => return this.storage_state(&attachment, &state).await,
                    Err(error) => {
                        METRICS.login_failed("restore");
                        tracing::warn!(login = %name, "a saved state could not be restored: {error}");
                        drop(ticket);
                        ticket = this.enter(Some(saved.version));
                    }
                },
                Some(Turn::Ask { trouble }) => {
                    if let Some(trouble) = trouble {
                        METRICS.login_failed("store");
                        handoff.remark(format!("No saved sign-in could be used: {trouble}."));
                    }
                    return Box::pin(this.ask(ticket, person, attachment)).await;
                }
            }
        }
    }

    fn enter(&self, had: Option<Version>) -> Ticket {
        self.registry.keeper.enter(self.login.name.clone(), self.handoff.id.clone(), had)
    }

    /// Sessions of their own, so that what is set up on them is gone before a person comes.
    pub(super) async fn open_context(&mut self) -> Result<BrowserContext, CdpError> {
        let (tab, known) = (self.handoff.tab(), self.lease.connection.clone());
        let (attachment, lease) =
            self.registry.reattach(&tab, &known).await.ok_or(CdpError::Closed)?;
        if !Arc::ptr_eq(&lease.connection, &known) {
            self.lease = lease;
        }
        let (context, hidden) = (self.login.context.clone(), self.registry.hidden_tabs.clone());
        Ok(BrowserContext::of_tab(attachment, context, hidden))
    }

    async fn find_tab_again(&mut self) -> Option<Attachment> {
        let is_tab_gone = self.lease.connection.relay.is_open();
        if !is_tab_gone && let Ok(context) = self.open_context().await {
            return Some(context.into_attachment());
        }
        self.lose_tab()
    }

    pub(super) fn lose_tab<T>(&self) -> Option<T> {
        let cause = explain(&self.lease.connection);
        self.handoff.begin_ending(Ending::system(Outcome::Disconnected, cause));
        None
    }

    /// The state that the tab's page has been loaded with, and that so has failed.
    async fn failed_version(&mut self) -> Option<Version> {
        let (version, put_at) = {
            let had = self.login.had().await;
            let had = had.as_ref()?;
            (had.version.clone(), had.put_at)
        };
        let Some(put_at) = put_at else { return Some(version) };
        let is_untried = self.standing().await.is_some_and(|page| {
            page_of(&page.address).is_none() || page.age_ms > put_at.elapsed().as_secs_f64() * 1e3
        });
        Some(version).filter(|_| !is_untried)
    }

    async fn standing(&mut self) -> Option<Standing> {
        self.open_context().await.ok()?.standing().await
    }

    /// Some sites show their sign-in form to someone who is signed in. That proves nothing against the
    /// state, so once, before a person is asked, the page at which the sign-in ended is tried.
    async fn is_signed_in_after_all(&mut self) -> bool {
        let landmarks = match &*self.login.had().await {
            Some(had) if !had.has_tried_last_page => had.landmarks.clone(),
            _ => return false,
        };
        let Landmarks { last_page: Some(last_page), last_title, .. } = &landmarks else {
            return false;
        };
        let Ok(mut context) = self.open_context().await else { return false };
        let is_in_doubt = |page: &Standing| {
            page.offers_sign_in && !page.was_redirected && landmarks.is_sign_in_page(&page.address)
        };
        let Some(form) = context.standing().await.filter(is_in_doubt) else { return false };
        if let Some(had) = &mut *self.login.had().await {
            had.has_tried_last_page = true;
        }
        if !Presence::new(self.handoff.clone()).touch() {
            return false;
        }
        self.navigated(context.go_to(last_page).await);
        let is_in = context.standing().await.is_some_and(|page| {
            page_of(&page.address).as_ref() == Some(last_page)
                && (page.status, &page.title) == (200, last_title)
                && !page.looks_signed_out()
        });
        if !is_in {
            self.navigated(context.go_to(&form.address).await);
        }
        is_in
    }

    async fn restore(&mut self, saved: &Saved) -> Result<BrowserState, StateError> {
        let began = Instant::now();
        let state = BrowserState::from_bytes(&saved.state.bytes)?;
        let login = self.login.clone();
        let mut had = login.take_sites(&state.landmarks.origins).await;
        let mut context = self.open_context().await?;
        // `--raise-on-header` raises before the page has come.
        if self.handoff.via == Via::Auto {
            context.standing().await;
        }
        // What the agent meant for the old page must not reach the new one.
        if !Presence::new(self.handoff.clone()).touch() {
            return Err(CdpError::Closed.into());
        }
        let put = timeout(STATE_TIME, context.put_under_tab(&state)).await;
        let time = began.elapsed();
        self.navigated(context.reload().await);
        put.map_err(|_| CdpError::Timeout)??;
        METRICS.login_restore.observe(time.as_secs_f64());
        let had = had.insert(Had::new(saved.version.clone(), &state));
        self.registry.start_write_back(&login, had, &state, self.place()).await;
        self.end_as_restored();
        Ok(state)
    }

    fn end_as_restored(&self) {
        self.registry.note(self.activity(Effect::Restored));
        if self.handoff.begin_ending(Ending::new(Outcome::Resolved, By::Saved)) {
            METRICS.ask_saved(if self.has_joined { "joined" } else { "restored" });
        }
    }

    pub(super) fn place(&self) -> (&Arc<Connection>, Option<TargetId>) {
        (&self.lease.connection, Some(self.handoff.tab()))
    }

    pub(super) fn activity(&self, effect: Effect) -> Activity {
        let Self { registry, handoff, login, lease, .. } = self;
        let activity = registry.login_used(&login.name, effect, &lease.connection);
        let activity = activity.handoff(handoff.id.clone()).page(&handoff.status().origin);
        Activity { agent_id: handoff.agent.clone(), ..activity }
    }

    fn navigated(&self, arrived: Option<Arrived>) {
        if let Some(Arrived { loader_id, url, .. }) = arrived {
            Presence::new(self.handoff.clone()).navigated(self.handoff.tab(), loader_id, &url);
        }
    }

    /// If the raiser asked for it.
    async fn storage_state(&self, tab: &Attachment, state: &BrowserState) -> Option<Value> {
        if !self.handoff.options.storage_state {
            return None;
        }
        let others = state.origins.iter().map(|one| (one.origin.clone(), one.items()));
        person::storage_state(&tab.page, self.handoff.status().origin, others).await
    }
}

/// Completes when the tab has closed or crashed, or its connection has.
async fn lose(tab: &mut Attachment) {
    while let Some(event) = tab.events.recv().await {
        if person::ended_session(&event).as_ref() == Some(tab.page.id()) {
            return;
        }
    }
}
