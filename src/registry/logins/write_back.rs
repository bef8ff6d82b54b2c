//! Follows a context that has a login's state, and writes the cookies that its sites renew back.
//!
//! An agent may close its context right after a renewal, so the cookies are read as soon as a
//! response sets one. They are written a moment later, once the page has shown what that meant.

use std::{collections::HashMap, sync::Arc, time::Duration};

use chromiumoxide_cdp::cdp::browser_protocol::target;
use futures_util::future::join_all;
use tokio::time::{Instant, sleep_until, timeout};
use tokio_util::sync::CancellationToken;

use super::{ContextLogin, Had, for_the_store};
use crate::{
    browser_state::{BrowserContext, BrowserState, Cookie, Renewals, Traffic},
    cdp::{
        TargetId,
        targets::{SessionRef, TargetInfoReply},
    },
    feed::now_ms,
    handoff::{Effect, HandoffId},
    page::{requests, standing::Standing},
    person::ended_session,
    registry::{Connection, Registry},
    relay::{CdpError, Event, Session},
    telemetry::METRICS,
};

/// From a response to the look at its page.
const SETTLE_TIME: Duration = Duration::from_millis(300);
/// The least time between two looks, for a site that renews with every response.
const REST: Duration = Duration::from_secs(2);
/// Discovery tells of every tab in the browser. While many agents are released at once, each would
/// hear of all the others' reloads.
const DISCOVERY_DELAY: Duration = Duration::from_secs(3);
const START_TIME: Duration = Duration::from_secs(2);
const MOST_TABS: usize = 64;

struct WriteBack {
    registry: Arc<Registry>,
    login: ContextLogin,
    connection: Arc<Connection>,
    context: BrowserContext,
    /// Of the state that the context has. A later sign-in is none of its business.
    sign_in: HandoffId,
    renewals: Renewals,
    tabs: HashMap<TargetId, Session>,
    /// As of the last reading of the cookies.
    changes: Vec<Cookie>,
    /// The context has been given another state, or is about to be.
    stopped: CancellationToken,
}

impl Registry {
    /// Unless one is running. It lasts as long as the agent's connection. `tab` is one that the context
    /// is known to have.
    pub(super) async fn start_write_back(
        self: &Arc<Self>,
        login: &ContextLogin,
        had: &mut Had,
        state: &BrowserState,
        (connection, tab): (&Arc<Connection>, Option<TargetId>),
    ) {
        let is_connected = |(id, _): &(String, _)| self.agents().iter().any(|one| one.id == *id);
        let is_running = had.write_back.as_ref().is_some_and(is_connected);
        if is_running
            || had.has_signed_out
            || connection.agent.is_none()
            || state.cookies.is_empty()
        {
            return;
        }
        let opening = timeout(START_TIME, self.open_context(connection, &login.context));
        let Ok(Ok(context)) = opening.await else { return };
        let stopped = CancellationToken::new();
        had.write_back = Some((connection.id.clone(), stopped.clone().drop_guard()));
        let write_back = WriteBack {
            registry: self.clone(),
            login: login.clone(),
            connection: connection.clone(),
            context,
            sign_in: had.version.sign_in.clone(),
            renewals: Renewals::of(state),
            tabs: HashMap::new(),
            changes: Vec::new(),
            stopped: stopped.clone(),
        };
        self.tasks.spawn(stopped.run_until_cancelled_owned(write_back.run(tab)));
    }
}

impl WriteBack {
    async fn run(mut self, known: Option<TargetId>) {
        let attachment = self.context.attachment();
        // Keeps the way to the browser open for the last reading, after the agent has left.
        let _passenger = attachment.page.passenger();
        let mut discover_at = Some(Instant::now());
        if self.connection.address.page().is_some() {
            requests::follow(&attachment.page);
            self.tabs.insert(attachment.tab.clone(), attachment.page.clone());
            discover_at = None;
        } else if let Some(tab) = known {
            self.attach(tab).await;
            discover_at = Some(Instant::now() + DISCOVERY_DELAY);
        }
        let (mut rested, mut is_there) = (Instant::now(), true);
        let mut due = Some(Instant::now() + SETTLE_TIME);
        while is_there && !self.renewals.has_signed_out() {
            tokio::select! {
                biased;
                () = sleep_until(due.unwrap_or(rested)), if due.is_some() => {}
                () = sleep_until(discover_at.unwrap_or(rested)), if discover_at.is_some() => {
                    discover_at = None;
                    self.discover_tabs();
                    continue;
                }
                event = self.context.attachment().events.recv() => match event {
                    Some(event) => {
                        if self.follow(&event).await != Traffic::Unrelated {
                            due.get_or_insert((Instant::now() + SETTLE_TIME).max(rested));
                        }
                        continue;
                    }
                    None => is_there = false,
                },
                () = self.connection.relay.closed() => is_there = false,
            }
            is_there &= self.read_cookies().await;
            due = None;
            if !self.changes.is_empty() {
                self.consider().await;
                rested = Instant::now() + REST;
                due = (!self.changes.is_empty()).then_some(rested);
            }
        }
        let mut had = self.login.had().await;
        if let Some(had) = had.as_mut().filter(|_| !self.stopped.is_cancelled()) {
            (had.write_back, had.has_signed_out) = (None, self.renewals.has_signed_out());
        }
    }

    async fn follow(&mut self, event: &Event) -> Traffic {
        if let Some(ended) = ended_session(event) {
            self.tabs.retain(|_, session| *session.id() != ended);
            return Traffic::Activity;
        }
        if event.method == "Target.targetCreated" {
            return self
                .attach_if_ours(event)
                .await
                .map_or(Traffic::Unrelated, |()| Traffic::Activity);
        }
        let traffic = self.renewals.follow(event);
        if traffic == Traffic::SetsCookie {
            self.read_cookies().await;
        }
        traffic
    }

    fn discover_tabs(&mut self) {
        let pages = target::FilterEntry::builder().r#type("page").build();
        let filter = Some(target::TargetFilter::new(vec![pages]));
        let discover = target::SetDiscoverTargetsParams { discover: true, filter };
        self.context.attachment().browser.send_and_forget(discover);
    }

    async fn attach_if_ours(&mut self, created: &Event) -> Option<()> {
        let TargetInfoReply { target_info: tab } = created.parse()?;
        let is_ours = tab.is_page() && tab.browser_context_id.as_ref() == Some(&self.login.context);
        if !is_ours || self.tabs.contains_key(&tab.target_id) || self.tabs.len() >= MOST_TABS {
            return None;
        }
        self.attach(tab.target_id).await
    }

    async fn attach(&mut self, tab: TargetId) -> Option<()> {
        let browser = &self.context.attachment().browser;
        let attach = target::AttachToTargetParams { target_id: tab.clone(), flatten: Some(true) };
        let SessionRef { session_id } = browser.call(attach).await.ok()?;
        let session = browser.child(&session_id);
        requests::follow(&session);
        self.tabs.insert(tab, session);
        Some(())
    }

    /// Returns whether the context is still there.
    async fn read_cookies(&mut self) -> bool {
        match self.context.cookies().await {
            Ok(jar) => self.changes = self.renewals.changes(&jar, now_ms() as f64 / 1000.0),
            Err(CdpError::Timeout) => {}
            Err(_) => return false,
        }
        true
    }

    async fn consider(&mut self) {
        let looks = self.tabs.iter().map(|(tab, session)| Standing::of(session, tab));
        let mut pages: Vec<_> = join_all(looks).await.into_iter().flatten().collect();
        pages.retain(|page| self.renewals.concerns(&page.address));
        // The request that brought these cookies may be among the events that are still unread.
        let changes = std::mem::take(&mut self.changes);
        while let Ok(event) = self.context.attachment().events.try_recv() {
            self.follow(&event).await;
        }
        if self.renewals.are_renewals(&changes, &pages)
            && let Err(error) = self.write(changes).await
        {
            METRICS.login_failed("renew");
            tracing::warn!(login = %self.login.name, "renewed cookies were not saved: {error}");
        }
    }

    async fn write(&mut self, cookies: Vec<Cookie>) -> anyhow::Result<()> {
        let (Self { registry, login, .. }, keeper) = (&*self, &self.registry.keeper);
        let mut changes = BrowserState { cookies, ..BrowserState::default() };
        // A cookie that is saved without its secret would differ for ever.
        let all = changes.cookies.clone();
        registry.logins.remove_secrets(&mut changes, &login.context);
        changes.cookies.retain(|cookie| all.contains(cookie));
        if changes.cookies.is_empty() {
            return Ok(());
        }
        let mut had = login.had().await;
        let saved = keeper.fetch(&login.name).await?;
        let Some(saved) = saved.filter(|saved| saved.version.sign_in == self.sign_in) else {
            return Ok(());
        };
        let mut state = BrowserState::from_bytes(&saved.state.bytes)?;
        let stored = state.cookies.clone();
        if !self.renewals.apply(&changes.cookies, &mut state.cookies) {
            return Ok(());
        }
        if state.cookies != stored {
            let written = keeper.write_back(&login.name, &saved.version, for_the_store(&state));
            let Some(version) = written.await? else { return Ok(()) };
            // A context that renews a session which the site rejects gets no further tries by that.
            if let Some(had) = &mut *had {
                had.version.renewal = version.renewal;
            }
            registry.note(registry.login_used(&login.name, Effect::Renewed, &self.connection));
        }
        drop(had);
        self.renewals.written(&changes.cookies);
        Ok(())
    }
}
