//! Raises a handoff. It can fail only before the handoff is admitted; after that there are outcomes.

use std::{
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use backon::{ConstantBuilder, Retryable};
use serde_json::{Value, json};
use tokio::sync::{mpsc, watch};

use super::{
    Connection, Handoff, Registry, TabHint, handoff::Phase, secrets::VaultAccess, tabs::FoundTab,
    task::HandoffTask,
};
use crate::{
    cdp::ContextId,
    feed,
    handoff::{
        By, Code, Ending, HandoffId, Mode, Options, Outcome, Refusal, Rights, Via,
        life::{Life, LifeEvent},
        options::check_labels,
        origin,
        pause::Scope,
    },
    lock,
    net::token::Token,
    person::{Brief, PersonSession},
    relay::{CdpError, Control, Done, Pause, Role},
};

pub struct Raise {
    pub options: Options,
    pub via: Via,
    pub rights: Rights,
    pub from: TabHint,
    /// The address that the tab is about to show, while the browser still gives the one before.
    pub arriving: Option<String>,
}

impl Raise {
    pub fn new(options: Options, via: Via, from: TabHint) -> Self {
        Self { rights: Rights::of(options.mode), options, via, from, arriving: None }
    }
}

impl Registry {
    /// Completes once the pause holds and the link works. Safe to cancel.
    pub async fn raise(self: &Arc<Self>, raise: Raise) -> Result<Arc<Handoff>, Refusal> {
        let (Raise { mut options, via, rights, from, arriving }, asked) = (raise, Instant::now());
        self.refuse_if_draining()?;
        let id = HandoffId(super::new_id());
        let (mut tab, scope, browser) = self.find_tab_and_scope(&id, &from, &options).await?;
        tab.url = arriving.unwrap_or(tab.url);
        let connection = tab.lease.connection.clone();
        if let Some(agent) = &connection.agent {
            options.labels = agent.labels.clone().into_iter().chain(options.labels).collect();
            options.traceparent = options.traceparent.or_else(|| agent.traceparent.clone());
            check_labels(&options.labels, &self.limits)?;
        }
        let (reports, reported) = mpsc::unbounded_channel();
        let (prompts, agent_prompts) = mpsc::unbounded_channel();
        let brief = Brief {
            life: watch::Sender::new(Life::new(
                &options,
                via,
                self.limits.max_timeout,
                Instant::now(),
            )),
            rights,
            tab: scope.tab.clone(),
            context: scope.context.clone(),
            limits: self.limits.clone(),
            tally: Arc::default(),
            reports,
            secrets: Arc::new(VaultAccess {
                shared: self.secrets.clone(),
                id: id.clone(),
                context: tab.context.clone(),
                private_browser: browser.filter(|_| !connection.address.joins_running_browser()),
            }),
            options: Arc::new(options),
        };
        let (person, handle) = PersonSession::new(brief.clone(), agent_prompts);
        let pause = Pause { scope: scope.clone(), tally: brief.tally.clone(), prompts };
        let raiser = from.connection.filter(|_| via.is_agents());
        let handoff = Arc::new(Handoff {
            token: Token::random(),
            public_url: self.public_url.clone(),
            pod: self.pod.clone(),
            raiser: raiser.map(|raiser| raiser.id.clone()),
            raised_at: feed::now_ms(),
            origin: Mutex::new(origin(&tab.url)),
            warning: session_warning(&connection, &brief.options),
            phase: watch::Sender::default(),
            id,
            via,
            brief,
            handle,
            scope,
        });
        let (settled, unsettled) = mpsc::channel(1);
        let replaced = self.admit(&handoff, pause, &settled)?;
        drop(settled);
        handoff
            .warning
            .iter()
            .for_each(|warning| tracing::warn!(handoff = %handoff.id, "{warning}"));
        let driver =
            HandoffTask { registry: self.clone(), handoff: handoff.clone(), asked, reported };
        self.tasks.spawn(driver.run(person, tab, unsettled, replaced));
        handoff.phase.subscribe().wait_for(|phase| !matches!(phase, Phase::Pausing)).await.ok();
        Ok(handoff)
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
            Ok((tab, scope, browser))
        };
        let is_lost = |refusal: &Refusal| {
            from.connection.is_none() && *refusal == Refusal::from(CdpError::Closed)
        };
        let at_once = ConstantBuilder::new().with_delay(Duration::ZERO).with_max_times(3);
        attempt.retry(at_once).when(is_lost).await
    }

    /// Treats a connection as the one that raised this handoff by header. Returns whether its pause
    /// is still in force.
    pub fn rejoin(&self, connection: &Connection, handoff: &Handoff) -> bool {
        let state = lock(&self.state);
        let Some(pause) = state.pauses.iter().find(|pause| pause.scope.id == handoff.id).cloned()
        else {
            return false;
        };
        connection.relay.control(Control::Pause {
            pause,
            role: Role::HeaderRaiser,
            settled: mpsc::channel(1).0,
        });
        true
    }

    fn refuse_if_draining(&self) -> Result<(), Refusal> {
        match self.draining.is_cancelled() {
            true => {
                Err(Code::ShuttingDown
                    .because("handback is shutting down and takes no new handoffs"))
            }
            false => Ok(()),
        }
    }

    /// Orders the pause, then ends the handoffs that this one replaces, so that there is no gap
    /// between them. Returns all those on the context that must finish first.
    fn admit(
        &self,
        new: &Arc<Handoff>,
        pause: Pause,
        settled: &Done,
    ) -> Result<Vec<Arc<Handoff>>, Refusal> {
        let mut state = lock(&self.state);
        self.refuse_if_draining()?;
        let is_rival = |old: &&Arc<Handoff>| match new.via.pauses() || old.via.pauses() {
            true => old.scope.context == new.scope.context,
            false => old.scope.tab == new.scope.tab,
        };
        let rivals: Vec<_> = state.open.iter().filter(is_rival).cloned().collect();
        let yields = |old: &Handoff| {
            !old.via.pauses() || (new.via == Via::Operator && old.via != Via::Operator)
        };
        if let Some(old) = rivals.iter().find(|old| old.is_pending() && !yields(old)) {
            return Err(match new.via.pauses() {
                true => Code::AlreadyRaised.because(format!(
                    "handoff {} is pending on this browser context; wait for it",
                    old.id
                )),
                false => {
                    Code::Forbidden.because("a person has this page; wait for the handoff to end")
                }
            });
        }
        if state.open.len() - rivals.len() >= self.limits.max_pending {
            let most = self.limits.max_pending;
            return Err(Code::ConcurrencyLimit
                .because(format!("{most} handoffs are pending (--max-pending)")));
        }
        state.open.push(new.clone());
        if new.via.pauses() {
            for connection in state.connections.values().filter(|one| one.agent.is_some()) {
                let role = match (new.raiser.as_ref() == Some(&connection.id), new.via) {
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
        let by = if new.via == Via::Operator { By::Operator } else { By::System };
        for old in &rivals {
            let replaced =
                Ending::system(Outcome::Cancelled, format!("Handoff {} replaced it.", new.id));
            old.brief.tell(LifeEvent::End(Ending { by, ..replaced }));
        }
        Ok(rivals)
    }
}

/// Also returns the browser's default context. Where it will not say, the pause covers more.
async fn scope(
    id: HandoffId,
    tab: &FoundTab,
    mode: Mode,
) -> Result<(Scope, Option<ContextId>), CdpError> {
    let (browser, target) = (&tab.attachment.browser, &tab.attachment.tab);
    let contexts = browser.contexts();
    let window =
        browser.call_untyped::<Value>("Browser.getWindowForTarget", json!({"targetId": target}));
    let (contexts, window) = tokio::join!(contexts, window);
    let window = match window {
        Err(gone @ (CdpError::Timeout | CdpError::Closed)) => return Err(gone),
        window => window.unwrap_or_default(),
    };
    let scope = Scope {
        id,
        is_default_context: !contexts.browser_context_ids.contains(&tab.context),
        context: tab.context.clone(),
        tab: target.clone(),
        window: window["windowId"].as_i64(),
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
