//! Keeps automatic handoffs from looping or flooding a person. No I/O.
//!
//! A wall is asked about once, until it has been seen gone. A site is asked about three times in
//! ten minutes, and not again in that time after a request that came to nothing.

use std::{
    collections::{HashMap, VecDeque},
    time::{Duration, Instant},
};

use crate::cdp::ContextId;

const PERIOD: Duration = Duration::from_secs(600);
const MOST_FOR_A_SITE: usize = 3;
const MOST_SITES: usize = 4096;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Site {
    pub context: ContextId,
    pub origin: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Trigger {
    Wall,
    Header,
}

pub struct Throttle {
    most: usize,
    asked: VecDeque<(Instant, Site)>,
    declined: HashMap<Site, Instant>,
    /// The walls that a person has been shown and that still stand, and when each was last seen.
    standing: HashMap<Site, (Trigger, Instant)>,
    warned: Option<Instant>,
    full_since: Option<Instant>,
}

impl Throttle {
    pub fn new(most: usize) -> Self {
        let (declined, standing) = Default::default();
        Self { most, asked: VecDeque::new(), declined, standing, warned: None, full_since: None }
    }

    /// Counts the request if it is allowed.
    pub fn may_ask(&mut self, site: &Site, trigger: Trigger, now: Instant) -> bool {
        self.forget_old(now);
        if let Some((_, seen)) = self.standing.get_mut(site) {
            *seen = now;
            return false;
        }
        let for_site = self.asked.iter().filter(|(_, asked)| asked == site).count();
        if self.declined.contains_key(site) {
            return false;
        }
        if for_site >= MOST_FOR_A_SITE || self.asked.len() >= self.most {
            if self.warned.is_none() {
                tracing::warn!(origin = site.origin, "holding back automatic handoffs: too many");
                self.warned = Some(now);
            }
            return false;
        }
        self.asked.push_back((now, site.clone()));
        self.standing.insert(site.clone(), (trigger, now));
        true
    }

    /// A person has the page through some other handoff, and sees whatever wall is on it.
    pub fn was_shown(&mut self, site: &Site, now: Instant) {
        self.forget_old(now);
        if self.standing.len() < MOST_SITES {
            self.standing.entry(site.clone()).or_insert((Trigger::Wall, now)).1 = now;
        }
    }

    /// Nobody was shown the wall, so it may be asked about again, and for free if there was only no
    /// room. Returns whether this is news.
    pub fn was_refused(&mut self, site: &Site, by: Trigger, is_full: bool, now: Instant) -> bool {
        self.is_clear(site, by);
        if !is_full {
            return true;
        }
        if let Some(place) = self.asked.iter().rposition(|(_, asked)| asked == site) {
            self.asked.remove(place);
        }
        let is_news = self.full_since.is_none();
        self.full_since.get_or_insert(now);
        is_news
    }

    pub fn was_declined(&mut self, site: &Site, now: Instant) {
        self.declined.insert(site.clone(), now);
    }

    /// The site was seen without what `trigger` looks for.
    pub fn is_clear(&mut self, site: &Site, trigger: Trigger) {
        if self.standing.get(site).is_some_and(|(asked_by, _)| *asked_by == trigger) {
            self.standing.remove(site);
        }
    }

    fn forget_old(&mut self, now: Instant) {
        let is_recent = |at: &Instant| now.saturating_duration_since(*at) < PERIOD;
        self.asked.retain(|(at, _)| is_recent(at));
        self.declined.retain(|_, at| is_recent(at));
        self.standing.retain(|_, (_, at)| is_recent(at));
        self.warned = self.warned.filter(is_recent);
        self.full_since = self.full_since.filter(is_recent);
    }
}

#[cfg(test)]
mod tests {
    use super::{Trigger::*, *};

    fn site(origin: impl ToString) -> Site {
        Site { context: ContextId::new("context"), origin: origin.to_string() }
    }

    #[test]
    fn waiting_for_room_uses_up_nothing_and_is_said_once() {
        let (mut throttle, now) = (Throttle::new(2), Instant::now());
        for attempt in 0..20 {
            assert!(throttle.may_ask(&site("a"), Wall, now));
            assert_eq!(throttle.was_refused(&site("a"), Wall, true, now), attempt == 0);
        }
    }

    /// The minutes at which a person is asked, when `then` follows each sighting.
    fn asked_at(then: impl Fn(&mut Throttle, bool, Instant)) -> Vec<u64> {
        let (mut throttle, start) = (Throttle::new(10), Instant::now());
        let sight = |minute: &u64| {
            let now = start + Duration::from_secs(minute * 60);
            let asked = throttle.may_ask(&site("a"), Header, now);
            then(&mut throttle, asked, now);
            asked
        };
        (0..25).filter(sight).collect()
    }

    #[test]
    fn a_wall_that_stays_is_asked_about_once() {
        assert_eq!(asked_at(|_, _, _| {}), [0]);
        assert_eq!(asked_at(|throttle, _, _| throttle.is_clear(&site("a"), Wall)), [0]);
    }

    #[test]
    fn a_wall_that_keeps_returning_is_asked_about_three_times_in_ten_minutes() {
        let asked = asked_at(|throttle, _, _| throttle.is_clear(&site("a"), Header));
        assert_eq!(asked, [0, 1, 2, 10, 11, 12, 20, 21, 22]);
    }

    #[test]
    fn a_request_that_came_to_nothing_is_not_repeated_for_ten_minutes() {
        let asked = asked_at(|throttle, asked, now| {
            throttle.is_clear(&site("a"), Header);
            if asked {
                throttle.was_declined(&site("a"), now);
            }
        });
        assert_eq!(asked, [0, 10, 20]);
    }

    #[test]
    fn many_sites_share_one_limit() {
        let (mut throttle, now) = (Throttle::new(10), Instant::now());
        assert_eq!((0..100).filter(|n| throttle.may_ask(&site(n), Wall, now)).count(), 10);
    }

    #[test]
    fn a_wall_that_a_person_left_standing_in_another_handoff_is_not_asked_about() {
        let (mut throttle, now) = (Throttle::new(10), Instant::now());
        throttle.was_shown(&site("a"), now);
        assert!(!throttle.may_ask(&site("a"), Wall, now));
        throttle.is_clear(&site("a"), Wall);
        assert!(throttle.may_ask(&site("a"), Wall, now));
    }
}
