//! The commands that wait out a pause, and which of them have gone stale by its end.

use std::{
    collections::{HashMap, HashSet, VecDeque},
    time::{Duration, Instant},
};

use super::{Action, scope::Intent};
use crate::{
    cdp::{TargetId, class::Class, envelope::Command},
    handoff::{Code, HandoffId, Outcome, Refusal},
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

/// A command that has not been sent yet.
#[derive(Debug)]
pub(super) struct Waiting {
    pub text: String,
    pub ticket: Turn,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Turn {
    /// Its place among the agent's commands, which it keeps from one pause to another.
    pub turn: u64,
    /// It is a setting whose reply the agent has had already.
    pub answered: bool,
}

#[derive(Debug)]
pub(super) struct Held {
    by: HandoffId,
    /// The other pauses that cover it. It fails with any of them.
    pub also: Vec<HandoffId>,
    command: Waiting,
    class: Class,
    target: Option<TargetId>,
    since: Instant,
    /// Its target has had a new document since.
    outdated: bool,
}

impl Held {
    pub fn new(
        by: HandoffId,
        command: Waiting,
        class: Class,
        target: Option<TargetId>,
        since: Instant,
    ) -> Self {
        Self { by, also: Vec::new(), command, class, target, since, outdated: false }
    }
}

#[derive(Debug)]
pub(super) struct HeldQueue {
    commands: Vec<Held>,
    bytes: usize,
    max_commands: usize,
    max_bytes: usize,
    /// The latest loader of each target, as two sessions may report one navigation.
    documents: HashMap<TargetId, String>,
    /// The session and domain of each held `disable`.
    disables: HashMap<(String, String), HandoffId>,
}

impl HeldQueue {
    pub fn new(limits: &Limits) -> Self {
        Self {
            commands: Vec::new(),
            bytes: 0,
            max_commands: limits.max_held_commands,
            max_bytes: limits.max_held_size,
            documents: HashMap::new(),
            disables: HashMap::new(),
        }
    }

    pub fn len(&self) -> usize {
        self.commands.len()
    }

    pub fn push(&mut self, held: Held, intent: &Intent) -> Result<(), Refusal> {
        let full =
            |limit| Err(Code::HeldLimit.because(format!("{limit}; wait for the handoff to end")));
        if self.commands.len() >= self.max_commands {
            return full(format!("{} commands are held (--max-held-commands)", self.len()));
        }
        if self.bytes + held.command.text.len() > self.max_bytes {
            return full(format!("over {} bytes would be held (--max-held-size)", self.max_bytes));
        }
        if let Some(domain) = intent.method.strip_suffix(".disable") {
            self.disables.insert((intent.session.to_string(), domain.into()), held.by.clone());
        }
        self.bytes += held.command.text.len();
        let turn = |held: &Held| held.command.ticket.turn;
        let place = self.commands.partition_point(|earlier| turn(earlier) < turn(&held));
        self.commands.insert(place, held);
        Ok(())
    }

    /// Whether this is an `enable` that a held `disable` would undo, were it to go first.
    pub fn would_undo(&self, intent: &Intent) -> bool {
        let domain = intent.method.strip_suffix(".enable");
        domain.is_some_and(|domain| {
            self.disables.contains_key(&(intent.session.to_string(), domain.into()))
        })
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
    ) -> VecDeque<Waiting> {
        let is_mine = |held: &mut Held| {
            let can_fail = !release.resume && !held.command.ticket.answered;
            held.by == release.id || (can_fail && held.also.contains(&release.id))
        };
        let mine: Vec<Held> = self.commands.extract_if(.., is_mine).collect();
        self.bytes -= mine.iter().map(|held| held.command.text.len()).sum::<usize>();
        self.disables.retain(|_, by| *by != release.id);
        if self.commands.is_empty() {
            (self.commands, self.documents) = Default::default();
        }
        let stale = staleness(&mine, release.touched, now);
        let mut resumed = VecDeque::new();
        for (held, stale) in mine.into_iter().zip(stale) {
            if held.command.ticket.answered || (release.resume && !stale) {
                resumed.push_back(held.command);
                continue;
            }
            let mut refusal = release.outcome.interruption();
            if release.resume {
                actions.push_back(Action::Stale(release.id.clone()));
                refusal.message = format!(
                    "the page may have changed during a handoff ({}); look at it again",
                    release.outcome
                );
            }
            let Ok(command) = Command::parse(&held.command.text) else { continue };
            actions.push_back(Action::Refused(refusal.code));
            actions.push_back(Action::ToAgent(refusal.over_cdp(command.id, command.session())));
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
