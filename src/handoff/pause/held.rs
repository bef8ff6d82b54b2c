//! The commands that wait out a pause, and which of them have gone stale by its end.

use std::{
    collections::{HashMap, HashSet, VecDeque},
    time::{Duration, Instant},
};

use super::Action;
use crate::{
    cdp::{TargetId, class::Class, envelope::Command},
    handoff::{Code, HandoffId, Outcome},
    limits::Limits,
};

/// Clients give up on an action after 30 seconds without telling the browser, so older input would
/// land after its sender had moved on.
const INPUT_LIFE: Duration = Duration::from_secs(25);

/// How a pause ends.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Release {
    pub id: HandoffId,
    pub outcome: Outcome,
    /// Held commands go out, unless they are stale.
    pub resume: bool,
    /// The person has touched the page.
    pub touched: bool,
    /// Our session set emulation, which wipes the agent's when it detaches.
    pub restore_emulation: bool,
}

#[derive(Debug)]
pub(super) struct Held {
    by: HandoffId,
    text: String,
    class: Class,
    target: Option<TargetId>,
    /// The agent has had its reply already.
    answered: bool,
    since: Instant,
    /// Its target has had a new document since.
    outdated: bool,
}

impl Held {
    pub fn new(
        by: HandoffId,
        text: &str,
        class: Class,
        target: Option<TargetId>,
        answered: bool,
        since: Instant,
    ) -> Self {
        Self { by, text: text.into(), class, target, answered, since, outdated: false }
    }
}

#[derive(Debug)]
pub(super) struct Queue {
    commands: Vec<Held>,
    bytes: usize,
    max_commands: usize,
    max_bytes: usize,
    /// The latest loader of each target, as two sessions may report one navigation.
    documents: HashMap<TargetId, String>,
}

impl Queue {
    pub fn new(limits: &Limits) -> Self {
        Self {
            commands: Vec::new(),
            bytes: 0,
            max_commands: limits.max_held_commands,
            max_bytes: limits.max_held_size,
            documents: HashMap::new(),
        }
    }

    pub fn len(&self) -> usize {
        self.commands.len()
    }

    /// Fails with the limit that the command would pass.
    pub fn push(&mut self, held: Held) -> Result<(), String> {
        let wait = "wait for the handoff to end";
        if self.commands.len() >= self.max_commands {
            return Err(format!("{} commands are held (--max-held-commands); {wait}", self.len()));
        }
        if self.bytes + held.text.len() > self.max_bytes {
            return Err(format!(
                "over {} bytes would be held (--max-held-size); {wait}",
                self.max_bytes
            ));
        }
        self.bytes += held.text.len();
        self.commands.push(held);
        Ok(())
    }

    pub fn navigated(&mut self, target: &TargetId, loader: &str) {
        if self.documents.insert(target.clone(), loader.into()).as_deref() != Some(loader) {
            let on_target = |held: &&mut Held| held.target.as_ref() == Some(target);
            self.commands.iter_mut().filter(on_target).for_each(|held| held.outdated = true);
        }
    }

    /// Answers what must not go out, and returns the rest in order.
    pub fn release(
        &mut self,
        release: &Release,
        now: Instant,
        actions: &mut VecDeque<Action>,
    ) -> VecDeque<String> {
        let mine: Vec<Held> = self.commands.extract_if(.., |held| held.by == release.id).collect();
        self.bytes -= mine.iter().map(|held| held.text.len()).sum::<usize>();
        if self.commands.is_empty() {
            (self.commands, self.documents) = Default::default();
        }
        let stale = staleness(&mine, release.touched, now);
        let mut resumed = VecDeque::new();
        for (held, stale) in mine.into_iter().zip(stale) {
            if release.resume && !stale && !held.answered {
                resumed.push_back(held.text);
                continue;
            }
            let Ok(command) = Command::parse(&held.text) else { continue };
            let (outcome, session) = (release.outcome, command.session());
            let refusal = match (held.answered, release.resume) {
                (true, _) => {
                    let (method, params) = (command.method.to_string(), command.params().into());
                    actions.push_back(Action::Send { session: session.into(), method, params });
                    continue;
                }
                (_, true) => {
                    actions.push_back(Action::Stale(release.id.clone()));
                    Code::HandoffInterrupted.because(format!(
                        "the page may have changed during a handoff ({outcome}); look at it again"
                    ))
                }
                (_, false) => outcome.interruption(),
            };
            actions.push_back(Action::Refused(refusal.code));
            actions.push_back(Action::ToAgent(refusal.over_cdp(command.id, session)));
        }
        resumed
    }
}

/// Input fails for a whole target at once: with only part of a click failed, Playwright clicks twice.
fn staleness(commands: &[Held], touched: bool, now: Instant) -> Vec<bool> {
    let is_old = |held: &&Held| held.class == Class::Input && now - held.since > INPUT_LIFE;
    let old_input: HashSet<_> = commands.iter().filter(is_old).map(|held| &held.target).collect();
    let acts = |held: &Held| matches!(held.class, Class::Input | Class::Script | Class::Navigation);
    let last_act: HashMap<_, _> = commands
        .iter()
        .enumerate()
        .filter(|(_, held)| acts(held))
        .map(|(at, held)| (&held.target, at))
        .collect();
    let is_stale = |(at, held): (usize, &Held)| match held.class {
        Class::Input => touched || old_input.contains(&held.target),
        Class::DialogAnswer => touched,
        Class::Script => touched && held.outdated,
        Class::Navigation => touched && last_act.get(&held.target) != Some(&at),
        Class::Vital | Class::Setting | Class::Preload | Class::Other => false,
    };
    commands.iter().enumerate().map(is_stale).collect()
}
