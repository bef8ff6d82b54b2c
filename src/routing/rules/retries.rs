//! Keeps a locator from trying a refused command again, which would ask a person once for each try.
//!
//! Every try begins with the same lookup. Playwright gives up when that throws. Puppeteer gives up
//! only at its timeout, so its lookups are refused for as long as they keep coming.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use super::Unwrapped;
use crate::{
    cdp::SessionId,
    handoff::{Refusal, pause::Lookup},
};

/// A ban ends when nothing has run into it for this long.
const QUIET: Duration = Duration::from_secs(2);
const MOST_SESSIONS: usize = 4096;

/// Each session's latest lookup, and the ban on it.
#[derive(Default)]
pub(super) struct Retries(HashMap<SessionId, (Lookup, Option<Ban>)>);

struct Ban {
    refusal: Refusal,
    until: Instant,
}

impl Retries {
    /// The refusal, if this command begins another try of a refused action.
    pub fn check(&mut self, command: &Unwrapped, now: Instant) -> Option<Refusal> {
        let lookup = Lookup::of(&command.inner.method, command.inner.params())?;
        if let Some((latest, banned)) = self.0.get_mut(command.session)
            && let Some(ban) = banned.as_mut().filter(|ban| now < ban.until)
        {
            if *latest != lookup {
                return None;
            }
            ban.until = if lookup.stops_at_exception { now } else { now + QUIET };
            return Some(ban.refusal.clone());
        }
        if self.0.len() >= MOST_SESSIONS {
            self.0.clear();
        }
        self.0.insert(SessionId::new(command.session), (lookup, None));
        None
    }

    pub fn refused(&mut self, session: &str, refusal: &Refusal, now: Instant) {
        if let Some((_, ban)) = self.0.get_mut(session) {
            *ban = Some(Ban { refusal: refusal.clone(), until: now + QUIET });
        }
    }

    pub fn forget(&mut self, session: &SessionId) {
        self.0.remove(session);
    }
}
