//! How a pause ends. After a yes, held commands go out unless they are stale. After any other ending
//! they are refused, and so is the rest of each action that they are part of.
//!
//! A client may be between two commands of an action, with nothing held. So a refusal takes effect
//! only when that next command has had time to come. The agent hears of the ending after that, and
//! what it does next is not mistaken for the refused action.

use std::time::{Duration, Instant};

use super::{
    Action, ActivePause, PauseFilter,
    holds::{Fate, Release},
    scope::Intent,
    step::{self, Step},
};
use crate::{
    cdp::{
        SessionId,
        class::{self, Class},
        client::Client,
        envelope::{self, Command},
        sessions::Sessions,
    },
    handoff::{Code, Outcome},
};

/// What the agent sent just before the ending may still be on its way.
pub(super) const ON_THE_WIRE: Duration = Duration::from_millis(25);
/// The longest that a refusal waits for the browser to answer a step of an action or to place a target.
const LONGEST_ENDING: Duration = Duration::from_secs(5);
/// agent-browser gives up on a command after 30 seconds, whatever its settings.
const AGENT_BROWSER_PATIENCE: Duration = Duration::from_secs(29);

/// A refusal that has yet to take effect. The person has left the page.
#[derive(Debug)]
pub(super) struct Refusing {
    release: Release,
    since: Instant,
}

impl PauseFilter {
    /// Ends a pause. [`Action::Released`] follows, at once or within a few seconds.
    pub fn release(&mut self, release: &Release, sessions: &Sessions, now: Instant) {
        let Some(at) = self.pauses.iter().position(|pause| pause.scope.id == release.id) else {
            return self.actions.push_back(Action::Released(release.id.clone(), release.outcome));
        };
        let (pause, mut release) = (&mut self.pauses[at], release.clone());
        if let Some(outcome) = pause.owed_refusal.filter(|_| release.resume) {
            (release.outcome, release.resume) = (outcome, false);
        }
        (pause.scope.takeover, pause.settling) = (false, None);
        let context = pause.scope.context.clone();
        if release.restore_emulation {
            self.restore_emulation(&context, sessions);
        }
        if release.resume {
            self.return_prompts(sessions);
            return self.lift(at, &release, sessions, now);
        }
        for target in self.holds.dialog_answers(&release.id) {
            self.dismiss_dialog(&target, sessions);
        }
        self.return_prompts(sessions);
        let spared = self.holds.take_spared(&release.id);
        self.pauses[at].refusing = Some(Refusing { release, since: now });
        self.admit_first(spared, sessions, now);
    }

    /// When this pause's refusal takes effect, if it is ending in one.
    pub(super) fn refusal_time(&self, pause: &ActivePause, sessions: &Sessions) -> Option<Instant> {
        let since = pause.refusing.as_ref()?.since;
        let latest = since + LONGEST_ENDING;
        if self.locating {
            return Some(latest);
        }
        let inside =
            self.states.iter().filter(|(id, _)| pause.has(sessions.context_of(id.as_ref())));
        let expected = inside.filter_map(|(_, state)| state.attempts.expected_until(latest));
        let expected = expected.chain(self.fallbacks.expected_until());
        Some(expected.fold(since + ON_THE_WIRE, Instant::max).min(latest))
    }

    pub(super) fn finish_refusals(&mut self, sessions: &Sessions, now: Instant) {
        while let Some(at) = (self.pauses.iter())
            .position(|pause| self.refusal_time(pause, sessions).is_some_and(|time| time <= now))
            && let Some(Refusing { release, .. }) = self.pauses[at].refusing.take()
        {
            self.interrupt_actions(at, release.outcome, sessions, now);
            // Another pause keeps a helper from loading, so what needs it is refused at that one's end.
            for other in self.holds.holders_of_helpers(&release.id) {
                if let Some(pause) = self.pauses.iter_mut().find(|pause| pause.scope.id == other) {
                    pause.owed_refusal = Some(release.outcome);
                }
            }
            self.lift(at, &release, sessions, now);
        }
    }

    fn interrupt_actions(
        &mut self,
        pause: usize,
        outcome: Outcome,
        sessions: &Sessions,
        now: Instant,
    ) {
        let pause = &self.pauses[pause];
        for (session, state) in &mut self.states {
            if !pause.has(sessions.context_of(session.as_ref())) {
                continue;
            }
            for (id, is_playwrights) in state.attempts.interrupt(outcome, now) {
                self.actions.extend(refusal(id, session.as_ref(), is_playwrights, outcome));
            }
        }
        self.banning = true;
    }

    fn lift(&mut self, pause: usize, release: &Release, sessions: &Sessions, now: Instant) {
        self.pauses.remove(pause);
        let patience = (self.client == Client::AgentBrowser).then_some(AGENT_BROWSER_PATIENCE);
        let mut resumed = Vec::new();
        for (waiting, fate) in self.holds.release(release, patience, now) {
            let Ok(command) = Command::parse(&waiting.text) else { continue };
            let why = match fate {
                Fate::Runs => {
                    resumed.push(waiting);
                    continue;
                }
                Fate::Refused => {
                    self.refuse(&command, release.outcome, sessions, now);
                    continue;
                }
                Fate::Stale => "the page may have changed",
                Fate::Abandoned => "this command timed out or was sent again",
            };
            let refusal = Code::HandoffInterrupted.because(format!(
                "{why} during a handoff ({}); look at the page again",
                release.outcome
            ));
            self.actions.extend([
                Action::Stale(release.id.clone()),
                Action::Refused(refusal.code),
                Action::ToAgent(refusal.over_cdp(command.id, command.session())),
            ]);
        }
        self.admit_first(resumed, sessions, now);
        if self.pauses.is_empty() {
            self.places.clear();
        }
        self.actions.push_back(Action::Released(release.id.clone(), release.outcome));
    }

    /// Answers a command that an ending refuses, and bans what its client would try next.
    pub(super) fn refuse(
        &mut self,
        command: &Command,
        outcome: Outcome,
        sessions: &Sessions,
        now: Instant,
    ) {
        let (method, params) = (&*command.method, command.params());
        if self.client == Client::BrowserUse {
            self.fallbacks.note_refusal(method, params, outcome, now);
        }
        for session in sessions_behind(command, sessions) {
            if let Some(state) = self.states.get_mut(session) {
                state.attempts.note_refusal(method, params, outcome, now);
            }
        }
        self.banning = true;
        let is_playwrights = step::is_playwrights(params);
        self.actions.extend(refusal(command.id, command.session(), is_playwrights, outcome));
    }

    /// The ending that bans this command, if it continues a refused action.
    pub(super) fn banned(
        &mut self,
        command: &Command,
        sessions: &Sessions,
        now: Instant,
    ) -> Option<Outcome> {
        let (method, params) = (&*command.method, command.params());
        if !self.banning || class::class(method) == Class::Vital {
            return None;
        }
        let mut outcome = self.fallbacks.banned(method, params, now);
        for session in sessions_behind(command, sessions) {
            let attempts = self.states.get_mut(session).map(|state| &mut state.attempts);
            outcome = outcome.or_else(|| attempts?.banned(method, params, now));
        }
        self.banning = self.fallbacks.has_ban(now)
            || self.states.values().any(|state| state.attempts.has_bans(now));
        outcome
    }
}

/// The sessions whose actions a command can be part of. An action in a cross-site frame sends its
/// input, and asks where the frame is, on the sessions above it.
fn sessions_behind<'a>(
    command: &'a Command,
    sessions: &'a Sessions,
) -> impl Iterator<Item = &'a SessionId> {
    let page = sessions.page_of(command.session());
    let is_behind =
        move |id: &str| id == command.session() || (page.is_some() && sessions.page_of(id) == page);
    sessions.iter().map(|(id, _)| id).filter(move |id| is_behind(id.as_ref()))
}

/// What no ending refuses, as the client could not go on without it.
pub(super) fn is_spared(intent: &Intent) -> bool {
    matches!(Step::of(&intent.method, &intent.params), Step::Helper | Step::Cleanup)
}

/// Playwright's locators try again after an error, but not after a script that throws. Other
/// clients get the error, as browser-use does not look whether its script threw.
fn refusal(id: i32, session: &str, is_playwrights: bool, outcome: Outcome) -> [Action; 2] {
    let refusal = outcome.interruption();
    let reply = if is_playwrights {
        envelope::exception(id, session, &refusal.to_string())
    } else {
        refusal.over_cdp(id, session)
    };
    [Action::Refused(refusal.code), Action::ToAgent(reply)]
}
