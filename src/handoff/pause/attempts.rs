//! Follows the locator actions on one session, so that one that is refused stays refused.
//!
//! An action is many commands, and a locator that gets an error starts again by itself. Playwright's
//! gives up when a script throws, so its next script is made to. Puppeteer's gives up only at its
//! timeout, so its tries are refused for as long as they keep coming. Only that action's commands
//! are banned: they are known by its lookup and by its element's handle.
//!
//! An action on a Playwright `ElementHandle` has no lookup. Each of its scripts begins by adopting
//! the handle into Playwright's own world, and some errors in that are ignored.

use std::time::{Duration, Instant};

use super::step::{self, Locator, Step};
use crate::handoff::Outcome;

/// A client that is in the middle of an action sends its next command within this time.
/// Playwright sleeps for up to 500 ms between two tries.
pub(super) const REST: Duration = Duration::from_secs(1);
/// A ban ends when nothing has run into it for this long.
pub(super) const QUIET: Duration = Duration::from_secs(2);
/// Puppeteer tries again after 100 ms. What comes sooner is the agent's own next step.
const TOO_SOON: Duration = Duration::from_millis(80);
/// Actions that waited for the same helper go on within this time of each other.
const BURST: Duration = Duration::from_millis(100);
/// How long a refused action's input is banned if Playwright does not release its element.
const LONGEST_ACTION: Duration = Duration::from_secs(10);
/// Of attempts, awaited replies and bans, each.
const MOST: usize = 256;
/// The first step in moving a handle to another world.
const ADOPT: &str = "DOM.describeNode";

#[derive(Debug, Default)]
pub(super) struct Attempts {
    /// Oldest lookup first.
    attempts: Vec<Attempt>,
    awaited: Vec<(i32, Awaited)>,
    /// Until then, an action that has no attempt is expected to go on: it has loaded a helper, or
    /// found its element not ready.
    resumes_by: Option<Instant>,
    /// The handle that was adopted last, unless a lookup has followed.
    adopted: Option<String>,
    bans: Vec<Ban>,
}

#[derive(Debug)]
struct Attempt {
    locator: Locator,
    lookup: u64,
    element: Element,
    /// Input has followed its latest step, so it is over or at its last.
    acted: bool,
    active: Instant,
}

#[derive(Debug, PartialEq, Eq)]
enum Element {
    Sought,
    Asked(i32),
    Found { handle: String, used: bool },
}

#[derive(Debug)]
enum Awaited {
    Helper,
    /// A step that a busy page may keep waiting.
    Step,
    /// Puppeteer's wait in the page, and what it would send if that failed.
    Wait(Vec<Retry>),
    PlaywrightWait,
    /// A wait that has been refused, whose real reply is dropped.
    Refused,
}

#[derive(Debug)]
struct Ban {
    on: Banned,
    outcome: Outcome,
    from: Instant,
    until: Instant,
    /// Something has run into it since the latest pause began.
    hit: bool,
}

#[derive(Debug, PartialEq, Eq)]
enum Banned {
    Lookup(u64),
    Element(String),
    /// What names this element, and all input to the page, until Playwright releases it.
    Action(String),
    /// The script that this handle is next adopted for. The adoption turns it into `NextScript`.
    AdoptedFor(String),
    NextScript,
}

/// What a client sends after a failure, and how soon at the earliest.
type Retry = (Banned, Duration);

impl Attempt {
    fn handle(&self) -> Option<&str> {
        match &self.element {
            Element::Found { handle, .. } => Some(handle),
            Element::Sought | Element::Asked(_) => None,
        }
    }

    fn is_named_in(&self, params: &str) -> bool {
        self.handle().is_some_and(|handle| step::names_handle(params, handle))
    }

    fn is_certainly_under_way(&self) -> bool {
        self.locator == Locator::PlaywrightAction && self.handle().is_some()
    }
}

fn push_bounded<T>(list: &mut Vec<T>, item: T) {
    if list.len() >= MOST {
        list.remove(0);
    }
    list.push(item);
}

/// Following.
impl Attempts {
    /// Notes a command that goes to the browser.
    pub fn note_command(&mut self, id: i32, method: &str, params: &str, now: Instant) {
        let step = Step::of(method, params);
        if method.starts_with("Runtime.") && step != Step::Helper {
            self.resumes_by = None;
        }
        for attempt in self.attempts.iter_mut().rev().take(8) {
            if let Element::Found { handle, used } = &mut attempt.element
                && step::names_handle(params, handle)
            {
                (*used, attempt.acted, attempt.active) = (true, false, now);
            }
        }
        match step {
            Step::Helper => self.await_reply(id, Awaited::Helper),
            Step::Lookup(locator) => self.begin(locator, step::fingerprint(params), now),
            Step::TakeElement => self.ask_element(id, |locator| locator != Locator::Puppeteer),
            Step::Wait if step::is_playwrights(params) => {
                self.await_reply(id, Awaited::PlaywrightWait);
            }
            Step::Wait => self.await_reply(id, Awaited::Wait(self.retries_of(method, params))),
            // Puppeteer moves what it has found to the page's own world.
            Step::Other if method == "DOM.resolveNode" => {
                self.ask_element(id, |locator| locator == Locator::Puppeteer);
            }
            Step::Other if method.starts_with("Input.") => {
                if let Some(latest) = self.attempts.last_mut() {
                    latest.acted |= latest.handle().is_some();
                }
            }
            Step::Other if method == ADOPT => {
                self.note_adoption(params, now);
            }
            Step::Cleanup | Step::Other => {}
        }
        let is_step = match step {
            Step::Lookup(_) => true,
            Step::Other if self.attempts.last().is_some_and(|latest| !latest.acted) => {
                !method.starts_with("Input.") && step::is_retried_by_locators(method, params)
            }
            _ => false,
        };
        if is_step {
            self.await_reply(id, Awaited::Step);
        }
    }

    fn begin(&mut self, locator: Locator, lookup: u64, now: Instant) {
        self.attempts.retain(|old| old.lookup != lookup || old.is_certainly_under_way());
        self.adopted = None;
        let element = Element::Sought;
        let attempt = Attempt { locator, lookup, element, acted: false, active: now };
        push_bounded(&mut self.attempts, attempt);
    }

    fn note_adoption(&mut self, params: &str, now: Instant) {
        self.adopted = step::handle_in(params).map(String::from);
        for ban in &mut self.bans {
            if let Banned::AdoptedFor(handle) = &ban.on
                && self.adopted.as_ref() == Some(handle)
                && now < ban.until
            {
                (ban.on, ban.until) = (Banned::NextScript, now + QUIET);
            }
        }
    }

    fn ask_element(&mut self, id: i32, is_sender: impl Fn(Locator) -> bool) {
        let is_seeking = |one: &&mut Attempt| one.element == Element::Sought;
        if let Some(attempt) = self.attempts.iter_mut().rfind(is_seeking)
            && is_sender(attempt.locator)
        {
            attempt.element = Element::Asked(id);
        }
    }

    fn await_reply(&mut self, id: i32, awaited: Awaited) {
        if self.awaited.len() < MOST {
            self.awaited.push((id, awaited));
        }
    }

    /// Notes a `Runtime.releaseObject`. Returns whether it ends one of Playwright's actions.
    pub fn note_release(&mut self, params: &str, now: Instant) -> bool {
        let is_over = |one: &Attempt| one.is_certainly_under_way() && one.is_named_in(params);
        let Some(at) = self.attempts.iter().position(is_over) else { return false };
        let over = self.attempts.remove(at);
        let is_its =
            |ban: &mut Ban| matches!(&ban.on, Banned::Action(of) if over.handle() == Some(of));
        let refused = self.bans.extract_if(.., is_its).last();
        if !over.acted {
            // It looks again if it takes the element for replaced, as after some scripts that throw.
            self.begin(over.locator, over.lookup, now);
            if let Some(Ban { outcome, .. }) = refused {
                self.ban(Banned::Lookup(over.lookup), outcome, now, now + QUIET);
            }
        }
        true
    }

    /// Notes a command that a pause holds.
    pub fn note_held(&mut self, step: Step, now: Instant) {
        if step != Step::Helper {
            self.resumes_by = self.resumes_by.map(|until| until.min(now + BURST));
        }
    }

    /// Returns whether the agent is still owed this reply.
    pub fn note_reply(&mut self, id: i32, result: &str, now: impl Fn() -> Instant) -> bool {
        let mut recent = self.attempts.iter_mut().rev().take(8);
        if let Some(attempt) = recent.find(|one| one.element == Element::Asked(id)) {
            let found = |handle: &str| Element::Found { handle: handle.into(), used: false };
            attempt.element = step::handle_in(result).map_or(Element::Sought, found);
            attempt.active = now();
        }
        let Some(at) = self.awaited.iter().position(|(to, _)| *to == id) else { return true };
        match self.awaited.remove(at).1 {
            Awaited::Helper => self.resumes_by = Some(now() + REST),
            Awaited::Step | Awaited::Wait(_) => {
                if let Some(latest) = self.attempts.last_mut() {
                    latest.active = now();
                }
            }
            Awaited::PlaywrightWait => {
                if self.adopted.is_some() && result.contains("missingState") {
                    self.resumes_by = Some(now() + REST);
                }
            }
            Awaited::Refused => return false,
        }
        true
    }

    /// Until when an action that has nothing held may yet send its next command.
    pub fn expected_until(&self, latest: Instant) -> Option<Instant> {
        if self
            .awaited
            .iter()
            .any(|(_, awaited)| matches!(awaited, Awaited::Helper | Awaited::Step))
        {
            return Some(latest);
        }
        let resting = self.attempts.iter().filter(|a| !a.acted && !a.is_certainly_under_way());
        resting.map(|attempt| attempt.active + REST).chain(self.resumes_by).max()
    }

    /// The attempts that a command in the middle of an action may belong to.
    fn senders_of(&self, method: &str, params: &str) -> impl Iterator<Item = &Attempt> {
        let is_input = method.starts_with("Input.");
        let newest = self.attempts.iter().map(|attempt| attempt.active).max();
        self.attempts.iter().rev().enumerate().filter_map(move |(age, attempt)| {
            let is_recent = newest.is_some_and(|newest| newest - attempt.active < REST);
            let is_idle = matches!(attempt.element, Element::Found { used: false, .. });
            let may_be_sender = match attempt.locator {
                Locator::PlaywrightAction => attempt.handle().is_some(),
                Locator::PlaywrightQuery => !is_input && age == 0,
                Locator::Puppeteer if attempt.acted => is_input && age == 0,
                Locator::Puppeteer => age == 0 || (is_recent && !is_idle),
            };
            (may_be_sender || attempt.is_named_in(params)).then_some(attempt)
        })
    }
}

/// Refusing.
impl Attempts {
    /// Refuses what is under way with nothing held. Returns the id of each wait that the caller must
    /// answer, and whether it is Playwright's.
    pub fn interrupt(&mut self, outcome: Outcome, now: Instant) -> Vec<(i32, bool)> {
        let under_way = self.attempts.iter().filter(|attempt| attempt.is_certainly_under_way());
        let handles: Vec<String> = under_way.filter_map(|a| Some(a.handle()?.into())).collect();
        for handle in handles {
            self.ban(Banned::Action(handle), outcome, now, now + LONGEST_ACTION);
        }
        let (mut waits, mut retries) = (Vec::new(), Vec::new());
        for (id, awaited) in &mut self.awaited {
            match awaited {
                Awaited::Wait(retried) => retries.append(retried),
                Awaited::PlaywrightWait => {}
                Awaited::Helper | Awaited::Step | Awaited::Refused => continue,
            }
            waits.push((*id, matches!(awaited, Awaited::PlaywrightWait)));
            *awaited = Awaited::Refused;
        }
        for (on, delay) in retries {
            self.ban(on, outcome, now + delay, now + QUIET);
        }
        waits
    }

    /// Bans what the client will send when this command fails.
    pub fn note_refusal(&mut self, method: &str, params: &str, outcome: Outcome, now: Instant) {
        for (on, delay) in self.retries_of(method, params) {
            self.ban(on, outcome, now + delay, now + QUIET);
        }
    }

    fn retries_of(&self, method: &str, params: &str) -> Vec<Retry> {
        let mut bans = Vec::new();
        match Step::of(method, params) {
            Step::Lookup(Locator::Puppeteer) => {
                bans.push((Banned::Lookup(step::fingerprint(params)), TOO_SOON));
            }
            _ if step::is_retried_by_locators(method, params) => {
                for attempt in self.senders_of(method, params) {
                    if attempt.locator == Locator::Puppeteer {
                        bans.push((Banned::Lookup(attempt.lookup), TOO_SOON));
                        let element = attempt.handle().map(|handle| Banned::Element(handle.into()));
                        bans.extend(element.map(|element| (element, TOO_SOON)));
                    } else {
                        bans.push((Banned::Lookup(attempt.lookup), Duration::ZERO));
                    }
                }
            }
            _ => {}
        }
        if method.starts_with("DOM.") || step::is_playwrights_scroll(params) {
            let named = step::handle_in(params).filter(|_| method == ADOPT);
            let handle = named.or(self.adopted.as_deref());
            bans.extend(handle.map(|handle| (Banned::AdoptedFor(handle.into()), Duration::ZERO)));
        }
        if let Some(handle) = step::handle_in(params) {
            if method == "DOM.scrollIntoViewIfNeeded" {
                // Puppeteer scrolls by script instead, at once.
                bans.push((Banned::Element(handle.into()), Duration::ZERO));
            } else if step::is_retried_in_place(params) {
                bans.push((Banned::Element(handle.into()), TOO_SOON));
            }
        }
        bans
    }

    fn ban(&mut self, on: Banned, outcome: Outcome, from: Instant, until: Instant) {
        self.bans.retain(|ban| from < ban.until);
        match self.bans.iter_mut().find(|ban| ban.on == on) {
            Some(ban) => (ban.from, ban.until) = (ban.from.min(from), until),
            None => push_bounded(&mut self.bans, Ban { on, outcome, from, until, hit: false }),
        }
    }

    /// The ending that bans this command, if it belongs to a refused action.
    pub fn banned(&mut self, method: &str, params: &str, now: Instant) -> Option<Outcome> {
        self.bans.retain(|ban| now < ban.until);
        if self.bans.is_empty() {
            return None;
        }
        let step = Step::of(method, params);
        let at = self.bans.iter().position(|ban| {
            ban.from <= now
                && match (&ban.on, step) {
                    (_, Step::Helper | Step::Cleanup) => false,
                    (Banned::Lookup(lookup), Step::Lookup(_)) => {
                        *lookup == step::fingerprint(params)
                    }
                    (Banned::Lookup(_) | Banned::AdoptedFor(_), _) => false,
                    (Banned::NextScript, _) => step::is_playwrights(params),
                    (Banned::Action(_), _) if method.starts_with("Input.") => true,
                    (Banned::Action(handle) | Banned::Element(handle), _) => {
                        step::names_handle(params, handle)
                    }
                }
        })?;
        let ban = &mut self.bans[at];
        (ban.hit, ban.until) = (true, ban.until.max(now + QUIET));
        let outcome = ban.outcome;
        if matches!(ban.on, Banned::Lookup(_) | Banned::NextScript) && step::is_playwrights(params)
        {
            self.bans.remove(at);
        }
        Some(outcome)
    }

    pub fn has_bans(&self, now: Instant) -> bool {
        self.bans.iter().any(|ban| now < ban.until)
    }

    /// A new pause asks a person anew. A ban outlasts it only if the refused action still tries,
    /// which shows while the pause settles.
    pub fn question_bans(&mut self) {
        for ban in &mut self.bans {
            ban.hit = false;
        }
    }

    pub fn has_questioned_bans(&self, now: Instant) -> bool {
        self.bans.iter().any(|ban| !ban.hit && now < ban.until)
    }

    pub fn lift_questioned_bans(&mut self) {
        self.bans.retain(|ban| ban.hit || matches!(ban.on, Banned::Action(_)));
    }
}
