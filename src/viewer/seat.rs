//! One person at a time, and each thing that they type taken once.

use std::collections::VecDeque;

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

#[derive(Debug, Default)]
pub struct Seat {
    /// Each viewer's id and last `seq`. The latest to sit is last.
    viewers: VecDeque<(String, u64)>,
    tickets: u64,
    taken: bool,
}

impl Seat {
    pub fn is_taken(&self) -> bool {
        self.taken
    }

    /// Whether `viewer` has had the seat before.
    pub fn knows(&self, viewer: &str) -> bool {
        self.viewers.iter().any(|(id, _)| id == viewer)
    }

    /// Returns a ticket and the last `seq` taken from `viewer`, or `None` if someone else is here.
    pub fn claim(&mut self, viewer: &str, take_over: bool) -> Option<(Ticket, u64)> {
        if self.taken && !take_over && !self.is_latest(viewer) {
            return None;
        }
        let place = self.viewers.iter().position(|(id, _)| id == viewer);
        let typed = place.and_then(|place| self.viewers.remove(place)).map_or(0, |(_, seq)| seq);
        if self.viewers.len() == REMEMBERED {
            self.viewers.pop_front();
        }
        self.viewers.push_back((viewer.into(), typed));
        self.tickets += 1;
        self.taken = true;
        Some((Ticket(self.tickets), typed))
    }

    pub fn holds(&self, ticket: Ticket) -> bool {
        self.taken && ticket.0 == self.tickets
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

    /// Returns whether `ticket` had the seat.
    pub fn leave(&mut self, ticket: Ticket) -> bool {
        let held = self.holds(ticket);
        self.taken &= !held;
        held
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
        let (first, _) = seat.claim("phone", false).unwrap();
        assert!(seat.claim("laptop", false).is_none());
        let (second, _) = seat.claim("laptop", true).unwrap();
        assert_eq!(seat.standing(first, "phone"), Standing::Replaced);
        assert!(!seat.admit(first, None) && !seat.leave(first));
        assert!(seat.leave(second));
        assert!(seat.claim("phone", false).is_some());
    }

    #[test]
    fn typing_that_is_sent_again_counts_once() {
        let mut seat = Seat::default();
        let (old, _) = seat.claim("phone", false).unwrap();
        assert!(seat.admit(old, Some(1)));
        let (new, typed) = seat.claim("phone", false).unwrap();
        assert_eq!((typed, seat.standing(old, "phone")), (1, Standing::Reconnected));
        assert!(!seat.admit(old, Some(2)), "the old socket may still have this in its buffer");
        assert!(!seat.admit(new, Some(1)) && seat.admit(new, Some(2)));
        assert_eq!(seat.claim("laptop", true).unwrap().1, 0);
        assert_eq!(seat.claim("phone", true).unwrap().1, 2);
    }

    #[test]
    fn only_recent_viewers_are_remembered() {
        let mut seat = Seat::default();
        for viewer in 0..=REMEMBERED {
            seat.claim(&viewer.to_string(), true).unwrap();
        }
        assert!(!seat.knows("0") && seat.knows("1"));
    }
}
