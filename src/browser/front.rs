//! Finds the tab that was in front, so that it can be put back. Only a tab in front is drawn.

use std::time::Duration;

use futures_util::future::join_all;
use serde_json::{Value, json};
use tokio::time::timeout;

use super::{fire, probe::Worlds};
use crate::{
    cdp::{
        TargetId,
        targets::{Named, TargetInfo},
    },
    link::{Attachment, CdpError, Session},
};

/// A page with an open dialog never says whether it is visible.
const PATIENCE: Duration = Duration::from_millis(1500);
const MOST_TABS: usize = 64;

/// CDP does not name a window's active tab, so each page is asked whether it is visible. A client
/// that emulates focus makes them all say yes, but then cannot tell the difference either.
pub async fn in_front(attachment: &Attachment, targets: &[TargetInfo]) -> TargetId {
    let Attachment { tab, page, browser, .. } = attachment;
    let others = targets.iter().filter(|other| other.is_page() && other.target_id != *tab);
    let others: Vec<_> = others.map(|other| &other.target_id).take(MOST_TABS).collect();
    if others.is_empty() || is_visible(page, tab).await != Some(false) {
        return tab.clone();
    }
    let window = window_of(browser, tab).await;
    let is_front = async |other: &TargetId| {
        if window_of(browser, other).await != window {
            return Ok(false);
        }
        let attach = json!({"targetId": other, "flatten": true});
        let Named { session_id } = browser.call("Target.attachToTarget", attach).await?;
        let visible = is_visible(&browser.child(&session_id), other).await;
        fire(browser, "Target.detachFromTarget", json!({"sessionId": session_id}));
        Ok::<_, CdpError>(visible == Some(true))
    };
    let answers = join_all(others.iter().map(|other| is_front(other)).collect::<Vec<_>>()).await;
    let front = others.into_iter().zip(answers).find(|(_, is_front)| matches!(is_front, Ok(true)));
    front.map_or(tab, |(front, _)| front).clone()
}

async fn window_of(browser: &Session, tab: &TargetId) -> Option<i64> {
    let window = browser.call::<Value>("Browser.getWindowForTarget", json!({"targetId": tab}));
    window.await.ok()?["windowId"].as_i64()
}

async fn is_visible(page: &Session, tab: &TargetId) -> Option<bool> {
    let mut worlds = Worlds::default();
    let asked = worlds.ask((page, tab.as_ref()), "isVisible", json!([]));
    Some(timeout(PATIENCE, asked).await.ok()?.ok()?.1)
}
