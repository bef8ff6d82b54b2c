//! One person at a time, and each thing that they type taken once.
//!
//! A viewer that has lost its socket has not always left: it may be reloading, or its person may be
//! fetching a code from another app. So its seat is kept for a while.

use std::{collections::VecDeque, time::Duration};

/// Long enough for a reload, or for a network to come back.
const KEPT_BRIEFLY: Duration = Duration::from_secs(10);
/// A phone does not always say that a tab was closed, and one who only looked may well have gone.
const KEPT_FOR_A_LOOKER: Duration = Duration::from_secs(120);
/// Viewers whose typing is remembered. The one seated longest ago is forgotten first.
const REMEMBERED: usize = 32;

/// One socket's time in the seat.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ticket(u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    Seated,
    /// The same viewer has a newer socket.
    Reconnected,
    /// Another viewer took over.
    Replaced,
}

/// How a viewer comes to ask for the seat.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Claim {
    /// It has just connected.
    Arrived,
    /// It was told that someone else is here.
    Waited,
    TakeOver,
}

/// How a seated viewer's socket ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Departure {
    /// Its page was closed or reloaded. The seat is kept only from viewers that were waiting.
    Closed,
    /// The network failed while the person was looking.
    Cut,
    /// The person was in another app or tab.
    Hidden,
}

impl Departure {
    /// How long the seat is kept. `touched` is whether a person has worked on the page.
    pub fn keeps_seat_for(self, touched: bool) -> Duration {
        match self {
            Self::Closed | Self::Cut => KEPT_BRIEFLY,
            Self::Hidden if touched => Duration::MAX,
            Self::Hidden => KEPT_FOR_A_LOOKER,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum State {
    #[default]
    Free,
    Taken,
    Kept(Departure),
}

#[derive(Debug, Default)]
pub struct Seat {
    /// Each viewer's id and last `seq`. The latest to sit is last.
    viewers: VecDeque<(String, u64)>,
    tickets: u64,
    state: State,
}

impl Seat {
    pub fn is_free(&self) -> bool {
        self.state == State::Free
    }

    /// Whether `viewer` has had the seat before.
    pub fn knows(&self, viewer: &str) -> bool {
        self.viewers.iter().any(|(id, _)| id == viewer)
    }

    pub fn is_open_to(&self, viewer: &str, claim: Claim) -> bool {
        let is_open = match self.state {
            State::Free => true,
            State::Kept(Departure::Closed) => claim == Claim::Arrived,
            State::Taken | State::Kept(_) => false,
        };
        is_open || claim == Claim::TakeOver || self.is_latest(viewer)
    }

    /// Returns a ticket and the last `seq` taken from `viewer`, or `None` if someone else is here.
    pub fn claim(&mut self, viewer: &str, claim: Claim) -> Option<(Ticket, u64)> {
        if !self.is_open_to(viewer, claim) {
            return None;
        }
        let place = self.viewers.iter().position(|(id, _)| id == viewer);
        let typed = place.and_then(|place| self.viewers.remove(place)).map_or(0, |(_, seq)| seq);
        if self.viewers.len() == REMEMBERED {
            self.viewers.pop_front();
        }
        self.viewers.push_back((viewer.into(), typed));
        self.tickets += 1;
        self.state = State::Taken;
        Some((Ticket(self.tickets), typed))
    }

    pub fn holds(&self, ticket: Ticket) -> bool {
        self.state == State::Taken && ticket.0 == self.tickets
    }

    pub fn is_kept_for(&self, ticket: Ticket) -> bool {
        matches!(self.state, State::Kept(_)) && ticket.0 == self.tickets
    }

    pub fn standing(&self, ticket: Ticket, viewer: &str) -> Standing {
        if self.holds(ticket) {
            Standing::Seated
        } else if self.is_latest(viewer) {
            Standing::Reconnected
        } else {
            Standing::Replaced
        }
    }

    /// Keeps the seat for its viewer to return to. Returns whether `ticket` had it.
    pub fn keep(&mut self, ticket: Ticket, departure: Departure) -> bool {
        let held = self.holds(ticket);
        if held {
            self.state = State::Kept(departure);
        }
        held
    }

    /// Frees the seat, unless someone has sat down since `ticket`. Returns whether it did.
    pub fn leave(&mut self, ticket: Ticket) -> bool {
        let frees = ticket.0 == self.tickets && !self.is_free();
        if frees {
            self.state = State::Free;
        }
        frees
    }

    /// Whether input counts: it comes from the seat and, if it is typing, is not a repeat.
    pub fn admit(&mut self, ticket: Ticket, seq: Option<u64>) -> bool {
        let held = self.holds(ticket);
        match (seq, self.viewers.back_mut()) {
            (Some(seq), Some((_, typed))) if held && seq > *typed => {
                *typed = seq;
                true
            }
            (seq, _) => held && seq.is_none(),
        }
    }

    fn is_latest(&self, viewer: &str) -> bool {
        self.viewers.back().is_some_and(|(id, _)| id == viewer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_second_viewer_waits_or_takes_over() {
        let mut seat = Seat::default();
        let (first, _) = seat.claim("phone", Claim::Arrived).unwrap();
        assert!(seat.claim("laptop", Claim::Arrived).is_none());
        let (second, _) = seat.claim("laptop", Claim::TakeOver).unwrap();
        assert_eq!(seat.standing(first, "phone"), Standing::Replaced);
        assert!(!seat.admit(first, None) && !seat.leave(first));
        assert!(seat.leave(second));
        assert!(seat.claim("phone", Claim::Arrived).is_some());
    }

    #[test]
    fn a_kept_seat_goes_to_its_viewer_and_not_to_one_that_waits() {
        for departure in [Departure::Closed, Departure::Cut, Departure::Hidden] {
            let mut seat = Seat::default();
            let (old, _) = seat.claim("phone", Claim::Arrived).unwrap();
            assert!(seat.keep(old, departure) && !seat.admit(old, None));
            assert!(seat.claim("laptop", Claim::Waited).is_none());
            let (new, _) = seat.claim("phone", Claim::Arrived).unwrap();
            assert!(!seat.leave(old) && seat.holds(new), "the old socket's time is over");
            assert!(seat.keep(new, departure) && seat.leave(new));
            assert!(seat.claim("laptop", Claim::Waited).is_some());
        }
    }

    #[test]
    fn only_a_closed_page_gives_way_to_a_new_arrival() {
        for departure in [Departure::Closed, Departure::Cut, Departure::Hidden] {
            let mut seat = Seat::default();
            let (ticket, _) = seat.claim("phone", Claim::Arrived).unwrap();
            seat.keep(ticket, departure);
            let arrived = seat.claim("laptop", Claim::Arrived);
            assert_eq!(arrived.is_some(), departure == Departure::Closed);
            assert!(seat.claim("laptop", Claim::TakeOver).is_some());
        }
    }

    #[test]
    fn typing_that_is_sent_again_counts_once() {
        let mut seat = Seat::default();
        let (old, _) = seat.claim("phone", Claim::Arrived).unwrap();
        assert!(seat.admit(old, Some(1)));
        let (new, typed) = seat.claim("phone", Claim::Arrived).unwrap();
        assert_eq!((typed, seat.standing(old, "phone")), (1, Standing::Reconnected));
        assert!(!seat.admit(old, Some(2)), "the old socket may still have this in its buffer");
        assert!(!seat.admit(new, Some(1)) && seat.admit(new, Some(2)));
        assert_eq!(seat.claim("laptop", Claim::TakeOver).unwrap().1, 0);
        assert_eq!(seat.claim("phone", Claim::TakeOver).unwrap().1, 2);
    }

    #[test]
    fn only_recent_viewers_are_remembered() {
        let mut seat = Seat::default();
        for viewer in 0..=REMEMBERED {
            seat.claim(&viewer.to_string(), Claim::TakeOver).unwrap();
        }
        assert!(!seat.knows("0") && seat.knows("1"));
    }
}
