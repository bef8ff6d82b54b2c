//! Only the tab in front of its window is drawn, so one that is behind has to come forward to be
//! seen, and the other has to be put back.

use std::time::Duration;

use chromiumoxide_cdp::cdp::browser_protocol::{browser::GetWindowForTargetParams, target};
use futures_util::future::join_all;
use serde_json::{Value, json};
use tokio::time::timeout;

use super::targets;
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
            if window_of(browser, &other).await != window {
                return None;
            }
            let SessionRef { session_id } = browser.call(attach_to(&other)).await.ok()?;
            let visible = is_visible(&browser.child(&session_id), &other).await;
            browser
                .send_and_forget(target::DetachFromTargetParams { session_id: Some(session_id) });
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
) -> impl Future<Output = Result<(), CdpError>> + use<> {
    browser.send(target::ActivateTargetParams::new(tab.clone()))
}

pub fn attach_to(tab: &TargetId) -> target::AttachToTargetParams {
    target::AttachToTargetParams { target_id: tab.clone(), flatten: Some(true) }
}

async fn window_of(browser: &Session, tab: &TargetId) -> Option<i64> {
    let window =
        browser.call::<Value, _>(GetWindowForTargetParams { target_id: Some(tab.clone()) });
    window.await.ok()?["windowId"].as_i64()
}

async fn is_visible(page: &Session, tab: &TargetId) -> Option<bool> {
    let mut worlds = Worlds::default();
    let asked = worlds.ask((page, tab.as_ref()), "isVisible", json!([]));
    Some(timeout(PATIENCE, asked).await.ok()?.ok()?.1)
}
