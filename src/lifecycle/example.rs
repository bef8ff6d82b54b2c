//! A handoff for unit tests.

use std::sync::atomic::{AtomicU32, Ordering};

use super::*;
use crate::{cdp::ContextId, limits::Limits};

impl Handoff {
    /// An operator's takeover of `tab` in `context`, with an id of its own.
    pub fn example(limits: &Limits) -> (Arc<Self>, TaskControls, HandoffEvents) {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let id = HandoffId(format!("example{}", COUNT.fetch_add(1, Ordering::Relaxed)));
        let options = Options::takeover("test", limits);
        let life = Life::new(&options, limits.max_timeout, Instant::now());
        let facts = Facts {
            operator: None,
            listed_id: id.clone(),
            via: Via::Operator,
            terms: Terms::new(Via::Operator, options.mode),
            scope: Scope {
                id: id.clone(),
                context: ContextId::new("context"),
                is_default_context: true,
                tab: TargetId::new("tab"),
                window: None,
                takeover: true,
            },
            id,
            options: Arc::new(options),
            raiser: None,
            agent: None,
            raised_at: 0,
            warning: None,
            ask: None,
        };
        Self::new(facts, life, "https://first.example/a")
    }
}
