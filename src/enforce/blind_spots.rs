//! What the browser would send without showing it to an interception on its own target.

use std::{
    collections::HashSet,
    pin::pin,
    time::{Duration, Instant},
};

use chromiumoxide_cdp::cdp::{
    browser_protocol::{fetch, network, page, target},
    js_protocol::runtime::EvaluateParams,
};
use futures_util::future::join_all;
use serde::{Deserialize, de::IgnoredAny};
use tokio::time::timeout;

use crate::{
    cdp::{
        TargetId,
        targets::{SessionRef, TargetInfo, TargetsReply},
    },
    handoff::origin,
    policy::PARKING,
    relay::{CdpError, Session},
    upstream::local::NO_BACKGROUND_FETCH,
};

/// How long a tab that waits for a slow site may keep the agents out.
const ARRIVAL_TIME: Duration = Duration::from_secs(3);
const CLOSING_TIME: Duration = Duration::from_secs(10);
/// Has the settings page's powers, and none of its weight.
const SETTINGS: &str = "chrome://settings/strings.m.js";
/// Switches "Preload pages" off.
const SWITCH_OFF: &str = "(async () => ({
  preloads: !(await globalThis.chrome?.settingsPrivate?.setPref('net.network_prediction_options', 2)),
  fetchesInBackground: 'BackgroundFetchManager' in globalThis,
}))()";

/// The requests that the browser can still make unseen.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Unseen {
    preloads: bool,
    fetches_in_background: bool,
}

/// Completes once no page that was there before the interception can get past it. The error names
/// one that could.
pub(super) async fn cover(browser: &Session) -> Result<(), String> {
    let cover_all = || with_each_target(browser, |info| cover_target(browser, info));
    cover_all().await?;
    let arrivals = with_each_target(browser, |info| await_document(browser, info));
    let (unseen, arrived) = tokio::join!(switch_off_preloading(browser), arrivals);
    arrived?;
    // A document that was just arriving had been given the old loaders, and could not be reached.
    cover_all().await?;
    let unseen = unseen.ok();
    if unseen.as_ref().is_none_or(|unseen| unseen.preloads) {
        tracing::warn!("this browser's preloading cannot be switched off, and gets past the rules");
    }
    if unseen.is_some_and(|unseen| unseen.fetches_in_background) {
        tracing::warn!(
            "Background Fetch gets past the rules; start the browser with {NO_BACKGROUND_FETCH}"
        );
    }
    Ok(())
}

/// The error names a target that did not answer.
async fn with_each_target<F: Future<Output = Result<(), CdpError>>>(
    browser: &Session,
    work: impl Fn(TargetInfo) -> F,
) -> Result<(), String> {
    let with = async |info: TargetInfo| match work(info.clone()).await {
        // It has closed or crashed meanwhile.
        Ok(()) | Err(CdpError::Browser(_) | CdpError::Closed) => Ok(()),
        Err(_) => Err(format!("{} does not answer; close it, or its dialog", origin(&info.url))),
    };
    let targets = targets(browser).await.map_err(|cause| cause.to_string())?;
    join_all(targets.into_iter().map(with)).await.into_iter().collect()
}

/// The browser keeps a question for a frame back until the frame's navigation is over.
async fn await_document(browser: &Session, info: TargetInfo) -> Result<(), CdpError> {
    if info.kind != "page" && info.kind != "iframe" {
        return Ok(());
    }
    let ask = async |frame: &Session| {
        let mut answer = pin!(frame.send(page::GetFrameTreeParams {}));
        if let Ok(answered) = timeout(ARRIVAL_TIME, &mut answer).await {
            return answered;
        }
        // Only a tab that still waits for its site says this. It will be given new loaders.
        if frame.send(page::GetNavigationHistoryParams {}).await.is_ok() {
            return Ok(());
        }
        answer.await
    };
    visit(browser, &info.target_id, ask).await
}

async fn cover_target(browser: &Session, info: TargetInfo) -> Result<(), CdpError> {
    let target = &info.target_id;
    match info.kind.as_str() {
        // Nothing gives one new loaders. Its pages start it again when they next load.
        "shared_worker" => browser.send(target::CloseTargetParams::new(target.clone())).await,
        "page" => {
            let both = async |page: &Session| {
                renew_loaders(page).await?;
                forget_kept_pages(page).await
            };
            visit(browser, target, both).await
        }
        "iframe" | "service_worker" | "background_page" | "webview" => {
            visit(browser, target, renew_loaders).await
        }
        _ => Ok(()),
    }
}

/// An interception of its own gives a target and its dedicated workers new loaders, which pass ours.
async fn renew_loaders(session: &Session) -> Result<(), CdpError> {
    let nothing = fetch::RequestPattern::builder().url_pattern(PARKING).build();
    session.send(fetch::EnableParams::builder().pattern(nothing).build()).await
}

/// Back would wake a page with its old loaders. Such pages go when the cache is cleared.
async fn forget_kept_pages(tab: &Session) -> Result<(), CdpError> {
    #[derive(Deserialize)]
    struct History {
        entries: Vec<IgnoredAny>,
    }
    let History { entries } = tab.call(page::GetNavigationHistoryParams {}).await?;
    if entries.len() > 1 {
        tab.send(network::ClearBrowserCacheParams {}).await?;
    }
    Ok(())
}

/// No command stops a page's prefetches and prerenders, but the profile's setting does.
async fn switch_off_preloading(browser: &Session) -> Result<Unseen, CdpError> {
    #[derive(Deserialize)]
    struct Evaluated {
        result: Returned,
    }
    #[derive(Deserialize)]
    struct Returned {
        value: Unseen,
    }
    let target_id = open_blank(browser).await?;
    let switch_off = async |tab: &Session| {
        tab.send(page::NavigateParams::new(SETTINGS)).await?;
        let mut script = EvaluateParams::new(SWITCH_OFF);
        (script.await_promise, script.return_by_value) = (Some(true), Some(true));
        tab.call(script).await.map(|Evaluated { result }| result.value)
    };
    let switched = visit(browser, &target_id, switch_off).await;
    close(browser, [target_id].into()).await;
    switched
}

/// Leaves nothing running that could send a request once the interception has gone.
pub(super) async fn close_pages(browser: &Session) {
    let Ok(targets) = targets(browser).await else { return };
    // A browser may exit with its last tab.
    open_blank(browser).await.ok();
    let runs = |info: &TargetInfo| {
        ["page", "shared_worker", "service_worker"].contains(&info.kind.as_str())
    };
    close(browser, targets.into_iter().filter(runs).map(|info| info.target_id).collect()).await;
}

async fn open_blank(browser: &Session) -> Result<TargetId, CdpError> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Created {
        target_id: TargetId,
    }
    // Not `hidden`: Chromium crashes when a hidden target opens one of its own pages.
    let mut blank = target::CreateTargetParams::new("about:blank");
    blank.background = Some(true);
    browser.call(blank).await.map(|Created { target_id }| target_id)
}

/// The browser answers before a tab has gone, and the tab may open another meanwhile. A stopped
/// service worker can stay listed, so only tabs are waited for.
async fn close(browser: &Session, mut closing: HashSet<TargetId>) {
    let (mut told, give_up) = (HashSet::new(), Instant::now() + CLOSING_TIME);
    while Instant::now() < give_up {
        let mut left = targets(browser).await.unwrap_or_default();
        let is_meant = |id: Option<&TargetId>| id.is_some_and(|id| closing.contains(id));
        left.retain(|info| is_meant(Some(&info.target_id)) || is_meant(info.opener_id.as_ref()));
        closing.extend(left.iter().map(|info| info.target_id.clone()));
        for info in left.iter().filter(|info| told.insert(info.target_id.clone())) {
            browser.send_and_forget(target::CloseTargetParams::new(info.target_id.clone()));
        }
        if left.iter().all(|info| info.kind != "page") {
            return;
        }
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

pub(super) async fn targets(browser: &Session) -> Result<Vec<TargetInfo>, CdpError> {
    let listed = browser.call(target::GetTargetsParams::default()).await;
    listed.map(|TargetsReply { target_infos }| target_infos)
}

/// Attaches to a target for the length of some work.
pub(super) async fn visit<T>(
    browser: &Session,
    target: &TargetId,
    work: impl AsyncFnOnce(&Session) -> Result<T, CdpError>,
) -> Result<T, CdpError> {
    let attach = target::AttachToTargetParams { target_id: target.clone(), flatten: Some(true) };
    let SessionRef { session_id } = browser.call(attach).await?;
    let done = work(&browser.child(&session_id)).await;
    browser.send_and_forget(target::DetachFromTargetParams { session_id: Some(session_id) });
    done
}
