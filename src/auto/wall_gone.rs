//! Decides when a wall has gone for good, and not for the gap between two steps. No I/O.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use crate::page::walls::{WallKind, WallReport};

/// How long the page must stay clear after a captcha, and after a step of a sign-in.
const QUIET: Duration = Duration::from_millis(1500);
const QUIET_AFTER_FORM: Duration = Duration::from_secs(3);
/// A request that begins this soon after the wall went may bring the next step.
const CONSEQUENCE: Duration = Duration::from_secs(1);
/// One that stays open for this long is a long poll, which the page is not waiting for.
const LONG_POLL: Duration = Duration::from_secs(20);
const MOST_REQUESTS: usize = 256;

#[derive(Default)]
pub struct WallGoneTimer {
    /// The kinds of wall that have stood in the way.
    met: Vec<WallKind>,
    /// Whether the present document came with a `--raise-on-header` header, once any has.
    pub marked: Option<bool>,
    /// A passkey request is cancelled when the person comes, which does not pass it. Its wall stands
    /// until the page shows another, or another document comes.
    pub needs_other_way: bool,
    requests: HashMap<String, Instant>,
    /// When the last wall went, or the document after it came.
    gone: Option<Instant>,
    calm: Option<Instant>,
}

impl WallGoneTimer {
    /// For a wall that was seen before the watching began.
    pub fn after(kind: WallKind) -> Self {
        Self { met: vec![kind], needs_other_way: kind == WallKind::Passkey, ..Self::default() }
    }

    pub fn after_header() -> Self {
        Self { marked: Some(true), ..Self::default() }
    }

    pub fn has_met_a_wall(&self) -> bool {
        !self.met.is_empty() || self.marked.is_some()
    }

    pub fn request_began(&mut self, id: String, now: Instant) {
        self.requests.retain(|_, began| now < *began + LONG_POLL);
        if self.requests.len() < MOST_REQUESTS {
            self.requests.insert(id, now);
        }
    }

    pub fn request_ended(&mut self, id: &str) {
        self.requests.remove(id);
    }

    /// The tab is on its way to another document, or could not be looked at.
    pub fn start_over(&mut self) {
        (self.gone, self.calm) = (None, None);
    }

    /// Returns whether the agent may have the page back.
    pub fn saw(&mut self, sighting: &WallReport, now: Instant) -> bool {
        // A form far down the page that follows is no part of the wall.
        let is_first = !self.has_met_a_wall();
        let mut stands = self.marked == Some(true);
        for wall in &sighting.walls {
            let is_met = self.met.contains(&wall.kind);
            stands |= is_met;
            if !is_met && (wall.in_view || is_first) {
                self.met.push(wall.kind);
                stands = true;
            }
        }
        let in_view = || sighting.walls.iter().filter(|wall| wall.in_view);
        if in_view().next().is_some() {
            self.needs_other_way = in_view().all(|wall| wall.kind == WallKind::Passkey);
        }
        if stands || is_first || self.needs_other_way {
            self.start_over();
            return false;
        }
        let gone = *self.gone.get_or_insert(now);
        let awaited = |began: &Instant| *began < gone + CONSEQUENCE && now < *began + LONG_POLL;
        if sighting.unfinished || self.requests.values().any(awaited) {
            self.calm = None;
            return false;
        }
        let had_form = self.met.iter().any(|kind| kind.is_form());
        now >= *self.calm.get_or_insert(now) + if had_form { QUIET_AFTER_FORM } else { QUIET }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::page::walls::Wall;

    /// Plays one character a second, and returns the second at which the agent resumes.
    /// `c`aptcha, `p`assword, `f`ar form, `u`nfinished, a request `(` and its end `)`, or clear.
    fn resumes_at(script: &str) -> Option<usize> {
        let (mut settling, start) = (WallGoneTimer::default(), Instant::now());
        script.chars().zip(0..).position(|(step, second)| {
            let now = start + Duration::from_secs(second);
            let wall = |kind, in_view| vec![Wall { kind, in_view, reason: String::new() }];
            let mut sighting = WallReport { unfinished: step == 'u', ..WallReport::default() };
            match step {
                'c' => sighting.walls = wall(WallKind::Recaptcha, true),
                'p' => sighting.walls = wall(WallKind::SignIn, true),
                'f' => sighting.walls = wall(WallKind::SignIn, false),
                '(' => settling.request_began("request".into(), now),
                ')' => settling.request_ended("request"),
                _ => {}
            }
            settling.saw(&sighting, now)
        })
    }

    #[test]
    fn a_page_that_never_had_a_wall_is_left_to_the_person() {
        assert_eq!(resumes_at(".........."), None);
        assert_eq!(resumes_at(".....c..."), Some(8));
    }

    #[test]
    fn a_wall_that_went_before_the_first_look_has_been_passed() {
        let (mut settling, now) = (WallGoneTimer::after(WallKind::Turnstile), Instant::now());
        assert!(!settling.saw(&WallReport::default(), now));
        assert!(settling.saw(&WallReport::default(), now + QUIET));
    }

    #[test]
    fn the_gap_between_two_steps_is_waited_out() {
        assert_eq!(resumes_at("p...p...."), Some(8));
        assert_eq!(resumes_at("puuuuuuuup...."), Some(13));
        assert_eq!(resumes_at("p(........)p...."), Some(15));
    }

    #[test]
    fn what_belongs_to_the_next_page_does_not_keep_the_agent_waiting() {
        assert_eq!(resumes_at("cfff"), Some(3));
        assert_eq!(resumes_at("p.(.."), Some(4));
        assert_eq!(resumes_at(&format!("c({}", ".".repeat(30))), Some(23));
        assert_eq!(resumes_at("ffffff"), None);
    }
}
