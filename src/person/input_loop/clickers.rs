//! Who has just clicked. The browser does not say which page wrote to its clipboard, so while two
//! people are clicking, a copy could be the other's.

use std::{
    sync::{Arc, Mutex, Weak},
    time::{Duration, Instant},
};

use crate::lock;

/// As in `clipboard.js`: how long after a click a page may copy.
const COPY_TIME: Duration = Duration::from_secs(3);

type LastClick = Mutex<Option<Instant>>;

/// Of all browsers, as those with windows share the desktop's clipboard.
static EVERYONE: Mutex<Vec<Weak<LastClick>>> = Mutex::new(Vec::new());

/// One person, for as long as their takeover lasts.
pub struct Clicker(Arc<LastClick>);

impl Clicker {
    pub fn new() -> Self {
        let own = Arc::default();
        let mut everyone = lock(&EVERYONE);
        everyone.retain(|other| other.strong_count() > 0);
        everyone.push(Arc::downgrade(&own));
        Self(own)
    }

    pub fn clicked(&self) {
        *lock(&self.0) = Some(Instant::now());
    }

    pub fn is_alone(&self) -> bool {
        let everyone: Vec<_> = lock(&EVERYONE).iter().filter_map(Weak::upgrade).collect();
        let mut others = everyone.iter().filter(|other| !Arc::ptr_eq(other, &self.0));
        others.all(|other| lock(other).is_none_or(|at| at.elapsed() > COPY_TIME))
    }
}
