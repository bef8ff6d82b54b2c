//! The life of one handoff, from the raise to its single ending. The first ending wins.

use std::time::{Duration, Instant};

use super::{Ending, Mode, Options, Outcome};

/// How long a handoff raised over CDP waits for its agent to reconnect.
pub const AGENT_GRACE: Duration = Duration::from_secs(10);

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum LifeEvent {
    ViewerJoined,
    ViewerLeft,
    /// The seat is being kept for a person who is expected back, or no longer is.
    SeatKept(bool),
    /// The person's input is about to reach the page.
    Touched,
    /// One of an agent's commands has begun to wait.
    CommandHeld,
    /// The person asks for this much more time.
    Extend(Duration),
    /// Whether any agent is connected to the browser of a handoff that needs one.
    Agent {
        connected: bool,
    },
    End(Ending),
    /// Time has passed.
    Tick,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Life {
    pub raised: Instant,
    pub deadline: Instant,
    /// The latest deadline that more time can reach.
    pub limit: Instant,
    pub first_viewer: Option<Instant>,
    pub touched: bool,
    /// When the first of an agent's commands began to wait.
    pub blocked_since: Option<Instant>,
    pub ended: Option<(Instant, Ending)>,
    /// `None` for an approval too: whoever only looked and left may still answer in a chat.
    pub grace: Option<Duration>,
    viewers: usize,
    kept_seats: usize,
    person_left: Option<Instant>,
    agent_left: Option<Instant>,
}

impl Life {
    pub fn new(options: &Options, max_timeout: Duration, now: Instant) -> Self {
        Self {
            raised: now,
            deadline: now + options.timeout,
            limit: now + max_timeout.max(options.timeout),
            first_viewer: None,
            touched: false,
            blocked_since: None,
            ended: None,
            viewers: 0,
            kept_seats: 0,
            grace: options.grace.filter(|_| options.mode == Mode::Takeover),
            person_left: None,
            agent_left: None,
        }
    }

    pub fn ending(&self) -> Option<&Ending> {
        self.ended.as_ref().map(|(_, ending)| ending)
    }

    pub fn has_viewer(&self) -> bool {
        self.viewers > 0 && self.ended.is_none()
    }

    /// Nobody is looking, but a person has the seat and is expected back.
    pub fn is_person_away(&self) -> bool {
        self.kept_seats > 0 && self.viewers == 0 && self.ended.is_none()
    }

    /// When it times out: the deadline, or sooner while a person's grace is running.
    pub fn expires(&self) -> Instant {
        match (self.person_left, self.grace) {
            (Some(left), Some(grace)) => left + grace.min(self.deadline - left),
            _ => self.deadline,
        }
    }

    pub fn duration(&self, now: Instant) -> Duration {
        self.ended.as_ref().map_or(now, |(at, _)| *at).saturating_duration_since(self.raised)
    }

    /// When to send [`LifeEvent::Tick`] if nothing else happens.
    pub fn next_deadline(&self) -> Option<Instant> {
        self.ended.is_none().then(|| self.next_expiry().0)
    }

    /// Returns whether the event counted. Nothing counts once a deadline has passed or it has ended.
    pub fn apply(&mut self, event: LifeEvent, now: Instant) -> bool {
        if self.next_deadline().is_some_and(|deadline| deadline <= now) {
            self.ended = Some(self.next_expiry());
        }
        if self.ended.is_some() {
            return false;
        }
        match event {
            LifeEvent::ViewerJoined => {
                self.viewers += 1;
                self.person_left = None;
                self.first_viewer.get_or_insert(now);
            }
            LifeEvent::ViewerLeft if self.viewers > 0 => {
                self.viewers -= 1;
                self.person_left = (self.viewers == 0).then_some(now);
            }
            LifeEvent::SeatKept(true) => self.kept_seats += 1,
            LifeEvent::SeatKept(false) => self.kept_seats = self.kept_seats.saturating_sub(1),
            LifeEvent::Touched => self.touched = true,
            LifeEvent::CommandHeld => self.blocked_since = self.blocked_since.or(Some(now)),
            LifeEvent::Extend(more) => {
                self.deadline += more.min(self.limit.saturating_duration_since(self.deadline));
            }
            LifeEvent::Agent { connected: true } => self.agent_left = None,
            LifeEvent::Agent { connected: false } => {
                self.agent_left.get_or_insert(now);
            }
            LifeEvent::End(ending) => self.ended = Some((now, ending)),
            LifeEvent::ViewerLeft | LifeEvent::Tick => {}
        }
        true
    }

    fn next_expiry(&self) -> (Instant, Ending) {
        let expires = self.expires();
        if let Some(gone) = self.agent_left.map(|left| left + AGENT_GRACE)
            && gone < expires
        {
            let cause = "The agent disconnected and did not return.";
            return (gone, Ending::system(Outcome::Cancelled, cause));
        }
        let timeout = Ending::new(Outcome::Timeout, super::By::System);
        (expires, Ending { early: expires < self.deadline, ..timeout })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::handoff::By;

    /// Plays events at the given seconds, and returns when and how the handoff ends.
    fn check(mode: Mode, events: &[(u64, LifeEvent)]) -> (u64, Outcome, bool) {
        let secs = Duration::from_secs;
        let grace = Some(secs(60));
        let options = Options { mode, timeout: secs(300), grace, ..Options::default() };
        let start = Instant::now();
        let mut life = Life::new(&options, secs(600), start);
        for (at, event) in events {
            life.apply(event.clone(), start + secs(*at));
        }
        if let Some(deadline) = life.next_deadline() {
            life.apply(LifeEvent::Tick, deadline);
        }
        let ending = life.ending().unwrap();
        (life.duration(start).as_secs(), ending.outcome, ending.early)
    }

    fn takeover(events: &[(u64, LifeEvent)]) -> (u64, Outcome, bool) {
        check(Mode::Takeover, events)
    }

    fn end(outcome: Outcome) -> LifeEvent {
        LifeEvent::End(Ending::new(outcome, By::Human))
    }

    #[test]
    fn the_first_ending_wins() {
        let events = [(5, end(Outcome::Aborted)), (5, end(Outcome::Resolved))];
        assert_eq!(takeover(&events), (5, Outcome::Aborted, false));
        assert_eq!(takeover(&[(301, end(Outcome::Resolved))]), (300, Outcome::Timeout, false));
    }

    #[test]
    fn a_person_who_stays_away_ends_a_takeover_early() {
        let left = [
            (10, LifeEvent::ViewerJoined),
            (20, LifeEvent::ViewerLeft),
            (79, LifeEvent::ViewerJoined),
        ];
        assert_eq!(takeover(&left[..2]), (80, Outcome::Timeout, true));
        assert_eq!(takeover(&left), (300, Outcome::Timeout, false));
        assert_eq!(check(Mode::Approval, &left[..2]), (300, Outcome::Timeout, false));
    }

    #[test]
    fn a_person_who_leaves_moves_the_expiry_only_if_there_is_a_grace() {
        let (secs, start) = (Duration::from_secs, Instant::now());
        for (grace, expires) in [(None, 300), (Some(secs(60)), 80), (Some(Duration::MAX), 300)] {
            let options = Options { timeout: secs(300), grace, ..Options::default() };
            let mut life = Life::new(&options, secs(600), start);
            life.apply(LifeEvent::ViewerJoined, start + secs(10));
            life.apply(LifeEvent::ViewerLeft, start + secs(20));
            assert_eq!(life.expires(), start + secs(expires));
            assert_eq!(life.next_deadline(), Some(life.expires()));
            life.apply(LifeEvent::ViewerJoined, start + secs(30));
            assert_eq!(life.expires(), start + secs(300));
        }
    }

    #[test]
    fn more_time_stops_at_the_limit() {
        let more = |at| (at, LifeEvent::Extend(Duration::from_secs(200)));
        assert_eq!(takeover(&[more(10)]).0, 500);
        assert_eq!(takeover(&[more(10), more(20), (30, LifeEvent::Extend(Duration::MAX))]).0, 600);
    }

    #[test]
    fn an_agent_that_left_has_ten_seconds_to_return() {
        let agent =
            [(1, LifeEvent::Agent { connected: false }), (9, LifeEvent::Agent { connected: true })];
        assert_eq!(takeover(&agent[..1]), (11, Outcome::Cancelled, false));
        assert_eq!(takeover(&agent).0, 300);
    }
}
