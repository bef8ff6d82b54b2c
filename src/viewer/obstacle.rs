//! What is, or was, in the person's way, and that no picture shows.

use std::sync::atomic::{AtomicU32, Ordering};

use serde::Serialize;

#[derive(Clone, PartialEq, Serialize)]
pub struct Obstacle {
    /// Tells it from an earlier one of the same kind, which the person may have dismissed.
    id: u32,
    #[serde(flatten)]
    pub kind: ObstacleKind,
}

#[derive(Clone, PartialEq, Serialize)]
#[serde(tag = "kind", rename_all = "camelCase")]
pub enum ObstacleKind {
    /// A request for a passkey was cancelled.
    Passkey { origin: String },
    /// A link to an app was not followed.
    AppLink { scheme: String },
    /// The browser is dropping all input. `reload` frees the tab.
    Blocked,
    /// The page is too busy to take input. `reload` stops it.
    Hung,
}

impl Obstacle {
    pub fn new(kind: ObstacleKind) -> Self {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        Self { id: COUNT.fetch_add(1, Ordering::Relaxed), kind }
    }
}
