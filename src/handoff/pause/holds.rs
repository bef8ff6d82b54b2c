//! The commands that wait out a pause, and what becomes of each at its end.

use std::{
    collections::{HashMap, HashSet},
    time::{Duration, Instant},
};

use serde::Deserialize;

use super::{ending::is_spared, scope::Intent, step::Step};
use crate::{
    cdp::{self, TargetId, class::Class, envelope::Command},
    handoff::{Code, HandoffId, Outcome, Refusal},
    limits::Limits,
};

/// Clients give up on an action after 30 seconds without telling the browser, so older input would
/// land after its sender had moved on.
const INPUT_LIFE: Duration = Duration::from_secs(25);
/// Equal commands that are closer together were sent as a batch. Further apart, they are tries.
const BATCH: Duration = Duration::from_millis(100);

/// How a pause ends.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Release {
    pub id: HandoffId,
    pub outcome: Outcome,
    /// Hold commands go out, unless they are stale.
    pub resume: bool,
    /// The person has touched the page.
    pub touched: bool,
    /// Our session set emulation, which wipes the agent's when it detaches.
    pub restore_emulation: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Fate {
    Runs,
    Refused,
    /// The page is no longer the one that it was meant for.
    Stale,
    /// Its sender has given up on it.
    Abandoned,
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
    pub sent: Instant,
    /// It is a setting whose reply the agent has had already.
    pub answered: bool,
}

/// One command that is kept waiting.
#[derive(Debug)]
pub(super) struct Hold {
    by: HandoffId,
    /// The other pauses that cover it. It fails with any of them.
    pub also: Vec<HandoffId>,
    command: Waiting,
    class: Class,
    step: Step,
    spared: bool,
    target: Option<TargetId>,
    /// Its target has had a new document since.
    outdated: bool,
    abandoned: bool,
}

impl Hold {
    pub fn new(by: HandoffId, command: Waiting, intent: &Intent, target: Option<TargetId>) -> Self {
        Self {
            by,
            also: Vec::new(),
            command,
            class: intent.class,
            step: Step::of(&intent.method, &intent.params),
            spared: is_spared(intent),
            target,
            outdated: false,
            abandoned: false,
        }
    }

    fn is_under(&self, pause: &HandoffId) -> bool {
        self.by == *pause || self.also.contains(pause)
    }
}

#[derive(Debug)]
pub(super) struct Holds {
    commands: Vec<Hold>,
    bytes: usize,
    max_commands: usize,
    max_bytes: usize,
    /// The latest loader of each target, as two sessions may report one navigation.
    documents: HashMap<TargetId, String>,
    /// The session and domain of each held `disable`.
    disables: HashMap<(String, String), HandoffId>,
}

impl Holds {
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

    pub fn push(&mut self, hold: Hold, intent: &Intent) -> Result<(), Refusal> {
        let full =
            |limit| Err(Code::HeldLimit.because(format!("{limit}; wait for the handoff to end")));
        if self.commands.len() >= self.max_commands {
            return full(format!("{} commands are held (--max-held-commands)", self.len()));
        }
        if self.bytes + hold.command.text.len() > self.max_bytes {
            return full(format!("over {} bytes would be held (--max-held-size)", self.max_bytes));
        }
        if let Some(domain) = intent.method.strip_suffix(".disable") {
            self.disables.insert((intent.session.to_string(), domain.into()), hold.by.clone());
        }
        self.bytes += hold.command.text.len();
        let turn = |hold: &Hold| hold.command.ticket.turn;
        let place = self.commands.partition_point(|earlier| turn(earlier) < turn(&hold));
        self.commands.insert(place, hold);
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
            let on_target = |hold: &&mut Hold| hold.target.as_ref() == Some(target);
            self.commands.iter_mut().filter(on_target).for_each(|hold| hold.outdated = true);
        }
    }

    /// The action that sent this target's input has timed out.
    pub fn abandon_input(&mut self, target: &TargetId) {
        for hold in &mut self.commands {
            hold.abandoned |= hold.class == Class::Input && hold.target.as_ref() == Some(target);
        }
    }

    /// The targets whose dialog a held command would answer.
    pub fn dialog_answers(&self, pause: &HandoffId) -> HashSet<TargetId> {
        let answers = |hold: &&Hold| hold.class == Class::DialogAnswer && hold.is_under(pause);
        self.commands.iter().filter(answers).filter_map(|hold| hold.target.clone()).collect()
    }

    /// The other pauses that hold a helper which this one covers.
    pub fn holders_of_helpers(&self, pause: &HandoffId) -> HashSet<HandoffId> {
        let is_kept = |hold: &&Hold| hold.step == Step::Helper && hold.also.contains(pause);
        self.commands.iter().filter(is_kept).map(|hold| hold.by.clone()).collect()
    }

    /// Takes out what no ending refuses.
    pub fn take_spared(&mut self, pause: &HandoffId) -> Vec<Waiting> {
        let spared = self.take(|hold| hold.spared && hold.is_under(pause));
        spared.into_iter().map(|hold| hold.command).collect()
    }

    fn take(&mut self, is_wanted: impl Fn(&Hold) -> bool) -> Vec<Hold> {
        let taken: Vec<Hold> = self.commands.extract_if(.., |hold| is_wanted(hold)).collect();
        self.bytes -= taken.iter().map(|hold| hold.command.text.len()).sum::<usize>();
        taken
    }

    /// Takes out, in order, what this ending decides. `patience` is the client's fixed timeout.
    pub fn release(
        &mut self,
        release: &Release,
        patience: Option<Duration>,
        now: Instant,
    ) -> Vec<(Waiting, Fate)> {
        let is_refused =
            |hold: &Hold| !release.resume && !hold.spared && !hold.command.ticket.answered;
        let mut mine = self
            .take(|hold| hold.by == release.id || (is_refused(hold) && hold.is_under(&release.id)));
        self.disables.retain(|_, by| *by != release.id);
        if self.commands.is_empty() {
            (self.commands, self.documents) = Default::default();
        }
        mark_earlier_tries(&mut mine);
        let stale = staleness(&mine, release.touched, now);
        let fate = |hold: &Hold, is_stale| {
            let Turn { sent, answered, .. } = hold.command.ticket;
            if is_refused(hold) {
                Fate::Refused
            } else if answered || !release.resume {
                Fate::Runs
            } else if is_stale {
                Fate::Stale
            } else if hold.abandoned || patience.is_some_and(|patience| now - sent > patience) {
                Fate::Abandoned
            } else {
                Fate::Runs
            }
        };
        let fates: Vec<_> = mine.iter().zip(stale).map(|(hold, stale)| fate(hold, stale)).collect();
        mine.into_iter().map(|hold| hold.command).zip(fates).collect()
    }
}

/// A client that times out sends no cancel, so a later try is the only sign that it has given up.
fn mark_earlier_tries(commands: &mut [Hold]) {
    #[derive(Deserialize, Default)]
    #[serde(default, rename_all = "camelCase")]
    struct Destination {
        url: String,
        frame_id: Option<TargetId>,
    }
    let mut navigated = HashSet::new();
    let mut last_tries = HashMap::new();
    for hold in commands.iter_mut().rev().filter(|hold| !hold.spared) {
        let Ok(command) = Command::parse(&hold.command.text) else { continue };
        let Intent { session, method, params, class, .. } = Intent::of(&command);
        let destination = || cdp::decode::<Destination>(&params).unwrap_or_default();
        let acts = match &*method {
            // Two tasks may each open a blank tab.
            "Target.createTarget" => !matches!(&*destination().url, "" | "about:blank"),
            "DOM.setFileInputFiles" => true,
            _ => matches!(class, Class::Script | Class::Input),
        };
        if class == Class::Navigation {
            let frame = destination().frame_id.or_else(|| hold.target.clone());
            hold.abandoned |= !navigated.insert(frame);
        } else if acts {
            let sent = hold.command.ticket.sent;
            let same = [session, method, params].map(|part| part.into_owned());
            hold.abandoned |= *last_tries.entry(same).or_insert(sent) - sent > BATCH;
        }
    }
}

/// Input fails for a whole target at once: with only part of a click failed, Playwright clicks twice.
fn staleness(commands: &[Hold], touched: bool, now: Instant) -> Vec<bool> {
    let is_old =
        |hold: &&Hold| hold.class == Class::Input && now - hold.command.ticket.sent > INPUT_LIFE;
    let old_input: HashSet<_> = commands.iter().filter(is_old).map(|hold| &hold.target).collect();
    let acts = |hold: &Hold| matches!(hold.class, Class::Input | Class::Script | Class::Navigation);
    let last_act: HashMap<_, _> = commands
        .iter()
        .enumerate()
        .filter(|(_, hold)| acts(hold))
        .map(|(at, hold)| (&hold.target, at))
        .collect();
    let is_stale = |(at, hold): (usize, &Hold)| match hold.class {
        Class::Input => touched || old_input.contains(&hold.target),
        Class::DialogAnswer => touched,
        Class::Script => touched && hold.outdated,
        Class::Navigation => touched && last_act.get(&hold.target) != Some(&at),
        Class::Vital | Class::Setting | Class::Preload | Class::Other => false,
    };
    commands.iter().enumerate().map(is_stale).collect()
}
