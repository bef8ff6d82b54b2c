//! Raises a handoff. It can fail only before the handoff is admitted; after that there are outcomes.

use std::{sync::Arc, time::Instant};

use chromiumoxide_cdp::cdp::browser_protocol::browser::GetWindowForTargetParams;
use futures_util::FutureExt;
use serde::Deserialize;
use tokio::sync::mpsc;

use super::{
    Connection, Link, Registry, TabHint,
    logins::LoginTakeover,
    tabs::{FoundTab, SearchError},
    task::HandoffTask,
};
use crate::{
    cdp::ContextId,
    feed,
    handoff::{
        By, Code, Ending, HandoffId, Mode, Options, Outcome, Owner, Refusal, Rights, Terms, Via,
        admission::{self, Candidate},
        life::Life,
        options::check_labels,
        pause::Scope,
        shield::Typist,
        terms::Rank,
    },
    lifecycle::{Facts, Handoff, Presence},
    lock,
    person::{PersonSession, Secrets, SessionSetup},
    relay::{CdpError, Control, Done, MAX_PROMPTS, Pause, Role},
    sharing::LoginName,
};

/// How often a caller without a connection looks for the tab, if the agents that it borrows leave.
const ATTEMPTS: usize = 4;

/// A handoff that has begun, and the connection on which its tab was found.
#[derive(Clone)]
pub struct Raised {
    pub handoff: Arc<Handoff>,
    pub connection: Arc<Connection>,
}

pub struct Raise {
    pub options: Options,
    pub via: Via,
    pub rights: Rights,
    pub from: TabHint,
    /// The address that the tab is about to show, while the browser still gives the one before.
    pub arriving: Option<String>,
    /// The name of the operator who asks.
    pub operator: Option<String>,
}

impl Raise {
    pub fn new(options: Options, via: Via, from: TabHint) -> Self {
        Self {
            rights: Rights::of(options.mode),
            options,
            via,
            from,
            arriving: None,
            operator: None,
        }
    }
}

impl Registry {
    /// Completes once the pause holds and the link works. Safe to cancel.
    pub async fn raise(self: &Arc<Self>, raise: Raise) -> Result<Raised, Refusal> {
        let (Raise { mut options, via, rights, from, arriving, operator }, asked) =
            (raise, Instant::now());
        self.refuse_if_draining()?;
        let id = HandoffId(super::new_id());
        let (mut tab, scope, browser) = self.find_tab_and_scope(&id, &from, &options).await?;
        if via != Via::Operator {
            self.refuse_if_stopped(&scope.context)?;
        }
        tab.url = arriving.unwrap_or(tab.url);
        let connection = tab.lease.connection.clone();
        if let Some(agent) = &connection.agent {
            options.labels = agent.labels.clone().into_iter().chain(options.labels).collect();
            options.traceparent = options.traceparent.or_else(|| agent.traceparent.clone());
            check_labels(&options.labels, &self.limits)?;
        }
        options.labels.extend(self.feed.scope.clone());
        let terms = Terms::new(via, options.mode);
        let agent = match &from.connection {
            Some(connection) => Some(connection.id.clone()),
            None => self.last_user_of(&scope.tab).await,
        };
        if options.mode == Mode::Takeover && terms.pauses && terms.rank == Rank::Request {
            options.login = options.login.or_else(|| self.login_of(agent.as_ref()?));
        }
        let named = agent.clone().filter(|_| via == Via::Operator && from.connection.is_some());
        let has_private_id = via == Via::Http && options.storage_state;
        let raiser = from.connection.filter(|_| terms.owner == Owner::Agent);
        let life = Life::new(&options, self.limits.max_timeout, Instant::now());
        let facts = Facts {
            listed_id: if has_private_id { HandoffId(super::new_id()) } else { id.clone() },
            id,
            agent,
            via,
            terms,
            scope,
            raiser: raiser.map(|raiser| raiser.id.clone()),
            operator,
            raised_at: feed::now_ms(),
            warning: session_warning(&connection, &options),
            options: Arc::new(options),
            ask: None,
        };
        let (handoff, controls, events) = Handoff::new(facts, life, &tab.url);
        let private_browser = browser.filter(|_| !connection.address.joins_running_browser());
        let (person, link, pause) = self.prepare(&handoff, rights, private_browser);
        let (settled, unsettled) = mpsc::channel(1);
        let replaced = self.admit(&link, pause, named.as_ref(), settled)?;
        if let Some(warning) = &handoff.warning {
            tracing::warn!(handoff = %handoff.id, "{warning}");
        }
        // Boxed, as the task copies it from frame to frame, which can overflow a debug build's stack.
        let serve = match handoff.options.login.clone() {
            Some(name) => {
                LoginTakeover::run(self.clone(), handoff.clone(), name, person, tab).boxed()
            }
            None => self.clone().serve(handoff.clone(), person, tab).boxed(),
        };
        let registry = self.clone();
        let task =
            HandoffTask { registry, link, controls, connection: Some(connection.clone()), asked };
        self.tasks.spawn(task.run(events, unsettled, replaced, serve));
        handoff.begun().await;
        // An automatic one may be holding the page that a restore waits for.
        if via != Via::Auto {
            handoff.decided().await;
        }
        Ok(Raised { handoff, connection })
    }

    /// The one that this agent's headers name.
    fn login_of(&self, agent: &str) -> Option<LoginName> {
        lock(&self.state).connections.get(agent)?.agent.as_ref()?.login.clone()
    }

    /// Makes a new handoff's parts: the person's session, the link to it, and the pause.
    pub(super) fn prepare(
        &self,
        handoff: &Arc<Handoff>,
        rights: Rights,
        private_browser: Option<ContextId>,
    ) -> (PersonSession, Arc<Link>, Pause) {
        let scope = handoff.scope.clone();
        let (tab, context) = (handoff.scope.tab.clone(), handoff.scope.context.clone());
        let typist = Typist { id: handoff.id.clone(), tab, context, private_browser };
        let vault =
            if handoff.options.login.is_some() { &self.logins.typed } else { &self.secrets };
        let setup = SessionSetup {
            trail: Arc::default(),
            options: handoff.options.clone(),
            rights,
            tab: scope.tab.clone(),
            context: scope.context.clone(),
            limits: self.limits.clone(),
            tally: handoff.tally.clone(),
            handoff: Presence::new(handoff.clone()),
            secrets: Arc::new(Secrets::new(vault.clone(), typist, handoff.terms.pauses)),
        };
        let (prompts, agent_prompts) = mpsc::channel(MAX_PROMPTS);
        let (person, viewer) = PersonSession::new(setup, agent_prompts);
        let link = Arc::new(Link::new(rights, handoff.clone(), viewer));
        (person, link, Pause { scope, handoff: handoff.clone(), prompts })
    }

    /// Finds the tab, what its pause covers, and the browser's default context. A caller without a
    /// connection borrows an agent's, and must not fail just because that agent leaves.
    async fn find_tab_and_scope(
        self: &Arc<Self>,
        id: &HandoffId,
        from: &TabHint,
        options: &Options,
    ) -> Result<(FoundTab, Scope, Option<ContextId>), Refusal> {
        let attempt = || async {
            let tab = self.open_tab(from, &options.tab).await?;
            let (scope, browser) = scope(id.clone(), &tab, options.mode).await?;
            Ok::<_, SearchError>((tab, scope, browser))
        };
        let mut attempts_left = if from.connection.is_none() { ATTEMPTS } else { 1 };
        loop {
            attempts_left -= 1;
            match attempt().await {
                Err(SearchError::ConnectionLost) if attempts_left > 0 => {}
                result => return Ok(result?),
            }
        }
    }

    fn refuse_if_draining(&self) -> Result<(), Refusal> {
        if self.draining.is_cancelled() {
            let message = "handback is shutting down and takes no new handoffs";
            return Err(Code::ShuttingDown.because(message));
        }
        Ok(())
    }

    /// Orders the pause, then ends the handoffs that this one replaces, so that there is no gap
    /// between them. Returns all those on the context that must finish first. `named` is the agent that
    /// an operator pauses as a whole.
    pub(super) fn admit(
        &self,
        link: &Arc<Link>,
        pause: Pause,
        named: Option<&String>,
        settled: Done,
    ) -> Result<Vec<Arc<Handoff>>, Refusal> {
        let mut state = lock(&self.state);
        self.refuse_if_draining()?;
        let new = &link.handoff;
        let open: Vec<_> = state.open.iter().map(|handoff| candidate(handoff)).collect();
        let places = admission::admit(&candidate(new), &open, self.limits.max_pending)?;
        let rivals: Vec<_> = places.into_iter().map(|at| state.open[at].clone()).collect();
        state.open.push(new.clone());
        state.links.add(link.clone());
        if new.terms.pauses {
            for connection in state.connections.values().filter(|one| one.agent.is_some()) {
                let role = match (new.raiser.as_ref() == Some(&connection.id), new.via) {
                    _ if named == Some(&connection.id) => Role::Named,
                    (false, _) => Role::Bystander,
                    (true, Via::Header) => Role::HeaderRaiser,
                    (true, _) => Role::Raiser,
                };
                connection.relay.control(Control::Pause {
                    pause: pause.clone(),
                    role,
                    settled: settled.clone(),
                });
            }
            state.pauses.push(pause);
        }
        let by = if new.terms.rank == Rank::Operator { By::Operator } else { By::System };
        for old in &rivals {
            let replaced = Ending::system(
                Outcome::Cancelled,
                format!("Handoff {} replaced it.", new.listed_id),
            );
            old.begin_ending(Ending { by, ..replaced });
        }
        Ok(rivals)
    }
}

fn candidate(handoff: &Handoff) -> Candidate<'_> {
    let Facts { listed_id: id, terms, scope, .. } = &**handoff;
    let is_pending = handoff.is_pending();
    Candidate { id, terms: *terms, context: &scope.context, tab: &scope.tab, is_pending }
}

/// Also returns the browser's default context. Where it will not say, the pause covers more.
async fn scope(
    id: HandoffId,
    tab: &FoundTab,
    mode: Mode,
) -> Result<(Scope, Option<ContextId>), CdpError> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct WindowReply {
        window_id: i64,
    }
    let (browser, target) = (&tab.attachment.browser, &tab.attachment.tab);
    let contexts = browser.contexts();
    let window = browser.call(GetWindowForTargetParams { target_id: Some(target.clone()) });
    let (contexts, window) = tokio::join!(contexts, window);
    let window = match window {
        Ok(WindowReply { window_id }) => Some(window_id),
        Err(gone @ (CdpError::Timeout | CdpError::Closed)) => return Err(gone),
        Err(_) => None,
    };
    let scope = Scope {
        id,
        is_default_context: !contexts.browser_context_ids.contains(&tab.context),
        context: tab.context.clone(),
        tab: target.clone(),
        window,
        takeover: mode == Mode::Takeover,
    };
    Ok((scope, contexts.default_browser_context_id))
}

fn session_warning(connection: &Connection, options: &Options) -> Option<String> {
    let left = connection.address.session_timeout()?.saturating_sub(connection.opened.elapsed());
    (left < options.timeout).then(|| {
        format!(
            "Warning: the browser's ?timeout= ends its session in {} s, before this handoff's {} s are up; connect with a longer one.",
            left.as_secs(),
            options.timeout.as_secs()
        )
    })
}
