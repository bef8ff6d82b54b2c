//! The order in which asks are put to people, and the grants that spare them.
//!
//! Each browser context has one line, and only the first in it is asked about. So however many
//! requests a page fires, a person has one question from it at a time.

use std::{
    collections::{HashMap, VecDeque},
    time::{Duration, Instant},
};

use crate::cdp::ContextId;

/// The most that wait in one line, with the one that is being asked about.
pub const MOST_IN_LINE: usize = 32;
/// Asks that a page may take back in a row before the next has to wait.
const FREE_WITHDRAWALS: u32 = 3;
const LONGEST_REST: Duration = Duration::from_secs(60);
/// How long an empty line remembers them.
const MEMORY: Duration = Duration::from_secs(300);

/// Requests whose context is not known share one line.
pub type LineId = Option<ContextId>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Ticket(u64);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Standing {
    Waiting,
    /// It may be asked about, from this time on if there is one.
    First(Option<Instant>),
    /// The whole line was sent away.
    Dismissed,
}

/// How a ticket's time in the line ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Leaving {
    Unasked,
    Answered,
    /// People were told of it, and then the page took it back.
    Withdrawn,
    /// Nobody came, so nobody is asked about those behind it either.
    TimedOut,
}

#[derive(Debug, Default)]
pub struct Lines {
    lines: HashMap<LineId, Line>,
    tickets: u64,
}

#[derive(Debug, Default)]
struct Line {
    waiting: VecDeque<Ticket>,
    withdrawals: u32,
    /// A page that fires a request and aborts it, over and over, must not fill a chat.
    rests_until: Option<Instant>,
    /// When each ends, by the rule's wording, so that an edit of the rule ends it too.
    grants: HashMap<String, Instant>,
}

impl Line {
    fn is_spent(&self, now: Instant) -> bool {
        self.waiting.is_empty()
            && self.rests_until.is_none_or(|until| until + MEMORY <= now)
            && self.grants.values().all(|until| *until <= now)
    }
}

impl Lines {
    /// `None` if the line is full.
    pub fn join(&mut self, id: &LineId, now: Instant) -> Option<Ticket> {
        self.lines.retain(|_, line| !line.is_spent(now));
        let line = self.lines.entry(id.clone()).or_default();
        if line.waiting.len() >= MOST_IN_LINE {
            return None;
        }
        self.tickets += 1;
        line.waiting.push_back(Ticket(self.tickets));
        Some(Ticket(self.tickets))
    }

    pub fn standing(&self, id: &LineId, ticket: Ticket) -> Standing {
        match self.lines.get(id) {
            Some(line) if line.waiting.front() == Some(&ticket) => {
                Standing::First(line.rests_until)
            }
            Some(line) if line.waiting.contains(&ticket) => Standing::Waiting,
            _ => Standing::Dismissed,
        }
    }

    pub fn leave(&mut self, id: &LineId, ticket: Ticket, how: Leaving, now: Instant) {
        let Some(line) = self.lines.get_mut(id) else { return };
        line.waiting.retain(|other| *other != ticket);
        match how {
            Leaving::Unasked => {}
            Leaving::Answered => (line.withdrawals, line.rests_until) = (0, None),
            Leaving::TimedOut => line.waiting.clear(),
            Leaving::Withdrawn => {
                line.withdrawals += 1;
                let seconds =
                    2u64.saturating_pow(line.withdrawals.saturating_sub(FREE_WITHDRAWALS));
                line.rests_until = Some(now + Duration::from_secs(seconds - 1).min(LONGEST_REST));
            }
        }
    }

    pub fn grant(&mut self, context: &ContextId, rule: &str, until: Instant) {
        self.lines.entry(Some(context.clone())).or_default().grants.insert(rule.into(), until);
    }

    pub fn is_granted(&self, id: &LineId, rule: &str, now: Instant) -> bool {
        self.lines.get(id).and_then(|line| line.grants.get(rule)).is_some_and(|until| now < *until)
    }

    /// Ends the grants of the contexts that `is_meant` picks.
    pub fn revoke(&mut self, is_meant: impl Fn(&ContextId) -> bool) {
        for (id, line) in &mut self.lines {
            if id.as_ref().is_some_and(&is_meant) {
                line.grants.clear();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn line(name: &str) -> LineId {
        Some(ContextId::new(name))
    }

    #[test]
    fn one_that_leaves_the_middle_lets_nobody_jump_the_line() {
        let (mut lines, id, now) = (Lines::default(), line("a"), Instant::now());
        let [first, second, third] = [(); 3].map(|()| lines.join(&id, now).unwrap());
        lines.leave(&id, second, Leaving::Unasked, now);
        assert_eq!(lines.standing(&id, third), Standing::Waiting);
        lines.leave(&id, first, Leaving::Answered, now);
        assert_eq!(lines.standing(&id, third), Standing::First(None));
    }

    #[test]
    fn a_full_line_refuses_and_a_timeout_empties_it() {
        let (mut lines, id, now) = (Lines::default(), line("a"), Instant::now());
        let tickets: Vec<_> = (0..100).filter_map(|_| lines.join(&id, now)).collect();
        assert_eq!(tickets.len(), MOST_IN_LINE);
        assert!(lines.join(&line("b"), now).is_some());
        lines.leave(&id, tickets[0], Leaving::TimedOut, now);
        assert_eq!(lines.standing(&id, tickets[1]), Standing::Dismissed);
    }

    #[test]
    fn a_page_that_keeps_taking_requests_back_is_heard_once_a_minute() {
        let (mut lines, id, mut now) = (Lines::default(), line("a"), Instant::now());
        let mut rests = Vec::new();
        for _ in 0..100 {
            let ticket = lines.join(&id, now).unwrap();
            let Standing::First(from) = lines.standing(&id, ticket) else { panic!("not first") };
            rests.push((from.unwrap_or(now) - now).as_secs());
            now = from.unwrap_or(now);
            lines.leave(&id, ticket, Leaving::Withdrawn, now);
        }
        assert_eq!(rests[..10], [0, 0, 0, 0, 1, 3, 7, 15, 31, 60]);
        assert_eq!(rests[99], 60);
    }

    #[test]
    fn a_grant_is_for_one_rule_in_one_context_for_a_time() {
        let (mut lines, now) = (Lines::default(), Instant::now());
        let end = now + Duration::from_secs(5);
        lines.grant(&ContextId::new("a"), "refunds", end);
        lines.join(&line("b"), now);
        assert!(lines.is_granted(&line("a"), "refunds", now));
        assert!(!lines.is_granted(&line("a"), "refunds", end));
        assert!(!lines.is_granted(&line("a"), "deletions", now));
        assert!(!lines.is_granted(&line("b"), "refunds", now));
        assert!(!lines.is_granted(&None, "refunds", now));
    }
}
