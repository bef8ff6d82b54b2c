//! Keeps what a person typed out of a watcher's picture.
//!
//! A page may draw a secret again at any time. So while the tab is near one, each frame is followed
//! by a look at the page, and is shown only if that look found nothing new to mask.

use std::{sync::Arc, time::Duration};

use chromiumoxide_cdp::cdp::browser_protocol::page::CreateIsolatedWorldParams;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::json;
use tokio::time::{Instant, sleep_until};

use super::redraw;
use crate::{
    cdp::{ContextId, TargetId, WORLD_NAME},
    handoff::shield::{Source, View},
    relay::{Event, Session, SharedVault, watcher},
};

/// A look reads all of the page's text, which the agent should not feel.
const LOOK_EVERY: Duration = Duration::from_millis(150);

pub struct Masks {
    vault: Arc<SharedVault>,
    page: Session,
    tab: TargetId,
    context: ContextId,
    /// The masks at the last look, and since when they are drawn, in the browser's seconds.
    drawn: Option<(MaskState, f64)>,
    next_look: Instant,
}

#[derive(PartialEq)]
struct MaskState {
    /// When the document began, which tells it from the next.
    document: f64,
    /// How often it has had something new to mask.
    changes: u64,
}

impl Masks {
    pub fn new(vault: Arc<SharedVault>, page: Session, tab: TargetId, context: ContextId) -> Self {
        Self { vault, page, tab, context, drawn: None, next_look: Instant::now() }
    }

    /// Whether a `Page.screencastFrame` may be shown. If not, a newer one may.
    pub async fn cover(&mut self, frame: &Event) -> bool {
        #[derive(Deserialize)]
        struct Frame {
            metadata: Metadata,
        }
        #[derive(Deserialize)]
        struct Metadata {
            timestamp: f64,
        }
        let view = self.view();
        if view.guarded_tab().is_none() && view.masked_for_watchers().next().is_none() {
            return true;
        }
        sleep_until(self.next_look).await;
        let masked_since = self.look().await;
        self.next_look = Instant::now() + LOOK_EVERY;
        let taken = frame.parse().map(|Frame { metadata }| metadata.timestamp);
        masked_since
            .zip(taken)
            .is_some_and(|(since, taken)| taken >= since && !self.view().is_visible_at(taken))
    }

    fn view(&self) -> View {
        let source = Source {
            target: Some(self.tab.clone()),
            tab: Some(self.tab.clone()),
            context: Some(self.context.clone()),
            ..Source::default()
        };
        View::new(self.vault.shield(), source)
    }

    /// Masks the page, and says since when it has been drawn so. `None` if the page will not say.
    async fn look(&mut self) -> Option<f64> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Created {
            execution_context_id: i64,
        }
        let mut create = CreateIsolatedWorldParams::new(self.tab.as_ref().to_owned());
        create.world_name = Some(WORLD_NAME.into());
        let Created { execution_context_id: world } = self.page.call(create).await.ok()?;
        let (origin, document): (String, f64) =
            self.evaluate(world, "[location.origin, performance.timeOrigin]".into()).await?;

        let view = self.view();
        let own = view.masked_for_watchers().filter(|(home, _)| *home == origin);
        let secrets: Vec<_> = own.map(|(_, secret)| secret).collect();
        let mut state = MaskState { document, changes: 0 };
        if !secrets.is_empty() {
            let (origin, script, secrets) = (json!(origin), watcher::start(), json!(secrets));
            let mask = format!("location.origin === {origin} && {script}.maskEchoes({secrets})");
            state.changes = self.evaluate(world, mask).await?;
        }
        if self.drawn.as_ref().is_none_or(|(drawn, _)| *drawn != state) {
            if !redraw(&self.page).await {
                return None;
            }
            self.drawn = Some((state, self.evaluate(world, "Date.now() / 1000".into()).await?));
        }
        self.drawn.as_ref().map(|(_, since)| *since)
    }

    async fn evaluate<T: DeserializeOwned>(&self, world: i64, expression: String) -> Option<T> {
        #[derive(Deserialize)]
        struct Evaluated<T> {
            result: Returned<T>,
        }
        #[derive(Deserialize)]
        struct Returned<T> {
            value: T,
        }
        let Evaluated { result } =
            self.page.call(watcher::evaluate(world, expression)).await.ok()?;
        Some(result.value)
    }
}
