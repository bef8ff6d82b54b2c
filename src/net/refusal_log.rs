//! Logs why connections are turned away, since most clients show only the status. A client that
//! keeps trying, or a page that probes the port, adds one line a minute.

use std::{
    collections::HashMap,
    net::IpAddr,
    sync::{LazyLock, Mutex},
    time::{Duration, Instant},
};

use crate::{lock, text::one_line};

const QUIET_TIME: Duration = Duration::from_secs(60);
const MAX_CAUSES: usize = 32;
const LONGEST_CAUSE: usize = 300;

pub fn warn(from: IpAddr, cause: &str) {
    static LOGGED: LazyLock<Mutex<Logged>> = LazyLock::new(Mutex::default);
    let cause = one_line(&format!("{cause:.LONGEST_CAUSE$}"));
    let skipped = lock(&LOGGED).admit(&cause, Instant::now());
    match skipped {
        Some(0) => tracing::warn!(%from, "refused a connection: {cause}"),
        Some(skipped) => tracing::warn!(%from, skipped, "refused a connection: {cause}"),
        None => {}
    }
}

/// When each cause was last logged, and how often it has come since.
#[derive(Default)]
struct Logged(HashMap<String, (Instant, u64)>);

impl Logged {
    /// If a line is due, the number of those that were skipped since the last.
    fn admit(&mut self, cause: &str, now: Instant) -> Option<u64> {
        if let Some((last, skipped)) = self.0.get_mut(cause) {
            if now - *last < QUIET_TIME {
                *skipped += 1;
                return None;
            }
            *last = now;
            return Some(std::mem::take(skipped));
        }
        if self.0.len() >= MAX_CAUSES {
            self.0.retain(|_, (last, _)| now - *last < QUIET_TIME);
        }
        if self.0.len() >= MAX_CAUSES {
            return None;
        }
        self.0.insert(cause.into(), (now, 0));
        Some(0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cause_is_logged_once_a_minute_with_a_count() {
        let (mut logged, now) = (Logged::default(), Instant::now());
        let lines = ["a", "a", "b", "a"].map(|cause| logged.admit(cause, now));
        assert_eq!(lines, [Some(0), None, Some(0), None]);
        assert_eq!(logged.admit("a", now + QUIET_TIME), Some(2));
    }

    #[test]
    fn ever_new_causes_cannot_flood_the_log_or_silence_it_for_good() {
        let (mut logged, now) = (Logged::default(), Instant::now());
        assert_eq!((0..1000).filter_map(|n| logged.admit(&n.to_string(), now)).count(), MAX_CAUSES);
        assert_eq!(logged.admit("late", now + QUIET_TIME), Some(0));
    }
}
