//! Only the tab in front of its window is drawn, so one that is behind has to come forward to be
//! seen, and the other has to be put back.

use std::time::Duration;

use futures_util::future::join_all;
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use tokio::time::timeout;

use super::{send_and_forget, targets};
use crate::{
    cdp::{TargetId, targets::SessionRef},
    page::probe::Worlds,
    relay::{Attachment, CdpError, Session},
};

/// A page with an open dialog never says whether it is visible, and on a busy machine one in the
/// background is the last to get the processor.
const PATIENCE: Duration = Duration::from_secs(4);
const MOST_TABS: usize = 256;

/// A tab and the sessions that reach it.
#[derive(Clone)]
pub struct TabSessions {
    pub tab: TargetId,
    pub page: Session,
    pub browser: Session,
}

/// Puts a tab back in front when it is dropped.
pub struct DisplacedTab(Session, TargetId);

impl Drop for DisplacedTab {
    fn drop(&mut self) {
        drop(activate(&self.0, &self.1));
    }
}

impl TabSessions {
    pub fn of(Attachment { tab, page, browser, .. }: &Attachment) -> Self {
        Self { tab: tab.clone(), page: page.clone(), browser: browser.clone() }
    }

    /// Keeps the tab in front for as long as the result is kept. A screenshot of one behind hangs.
    pub async fn come_forward(&self) -> Option<DisplacedTab> {
        let displaced = DisplacedTab(self.browser.clone(), self.covered_by().await?);
        activate(&self.browser, &self.tab).await.ok();
        Some(displaced)
    }

    /// The tab in front of this one, if any.
    ///
    /// CDP does not name a window's active tab, so each page is asked whether it is visible. A
    /// client that emulates focus makes them all say yes, but then cannot tell the difference either.
    pub async fn covered_by(&self) -> Option<TargetId> {
        let Self { tab, page, browser } = self;
        let mut others = targets(browser).await;
        let own = others.iter().position(|target| target.target_id == *tab)?;
        let own = others.swap_remove(own);
        others
            .retain(|other| other.is_page() && other.browser_context_id == own.browser_context_id);
        if others.is_empty() || is_visible(page, tab).await? {
            return None;
        }
        let window = window_of(browser, tab).await;
        let if_in_front = async |other: TargetId| {
            (window_of(browser, &other).await == window).then_some(())?;
            let attach = json!({"targetId": other, "flatten": true});
            let SessionRef { session_id } =
                browser.call_untyped("Target.attachToTarget", attach).await.ok()?;
            let visible = is_visible(&browser.child(&session_id), &other).await;
            send_and_forget(browser, "Target.detachFromTarget", json!({"sessionId": session_id}));
            visible?.then_some(other)
        };
        let asked: Vec<_> =
            others.into_iter().take(MOST_TABS).map(|other| if_in_front(other.target_id)).collect();
        join_all(asked).await.into_iter().flatten().next()
    }
}

pub fn activate(
    browser: &Session,
    tab: &TargetId,
) -> impl Future<Output = Result<IgnoredAny, CdpError>> + use<> {
    browser.call_untyped("Target.activateTarget", json!({"targetId": tab}))
}

async fn window_of(browser: &Session, tab: &TargetId) -> Option<i64> {
    let window =
        browser.call_untyped::<Value>("Browser.getWindowForTarget", json!({"targetId": tab}));
    window.await.ok()?["windowId"].as_i64()
}

async fn is_visible(page: &Session, tab: &TargetId) -> Option<bool> {
    let mut worlds = Worlds::default();
    let asked = worlds.ask((page, tab.as_ref()), "isVisible", json!([]));
    Some(timeout(PATIENCE, asked).await.ok()?.ok()?.1)
}
