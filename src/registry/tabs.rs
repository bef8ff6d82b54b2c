//! Finds the tab that a caller means, and a connection that reaches it.

use std::{collections::HashSet, sync::Arc, time::Duration};

use chromiumoxide_cdp::cdp::browser_protocol::target::GetTargetsParams;
use futures_util::future::join_all;
use http::Method;
use serde::Deserialize;
use tokio::{sync::oneshot, time::timeout};

use super::{Connection, ConnectionLease, Registry};
use crate::{
    cdp::{self, ContextId, TargetId, targets::TargetInfo},
    handoff::origin,
    handoff::{Code, Refusal, options::TabChoice},
    relay::{Attachment, CdpError, Control},
};

const MAX_CANDIDATES: usize = 20;
const LIST_TIME: Duration = Duration::from_secs(1);

/// What is known about a caller's browser before its options are read.
#[derive(Clone, Default)]
pub struct TabHint {
    pub connection: Option<Arc<Connection>>,
    /// The page whose session the request came on.
    pub page: Option<TargetId>,
}

pub struct FoundTab {
    pub attachment: Attachment,
    pub context: ContextId,
    pub url: String,
    // Declared last, so that the attachment detaches before a dialled connection closes.
    pub lease: ConnectionLease,
}

/// Why no tab was found.
#[derive(Debug, thiserror::Error)]
pub enum SearchError {
    /// The connection closed meanwhile. Another may reach the tab.
    #[error("{}", CdpError::Closed)]
    ConnectionLost,
    #[error(transparent)]
    Refused(#[from] Refusal),
}

impl From<CdpError> for SearchError {
    fn from(cause: CdpError) -> Self {
        match cause {
            CdpError::Closed => Self::ConnectionLost,
            other => Self::Refused(other.into()),
        }
    }
}

impl From<SearchError> for Refusal {
    fn from(error: SearchError) -> Self {
        match error {
            SearchError::ConnectionLost => CdpError::Closed.into(),
            SearchError::Refused(refusal) => refusal,
        }
    }
}

/// The connections to one browser, and its tabs that fit the caller's choice.
struct Browser {
    connections: Vec<Arc<Connection>>,
    targets: HashSet<TargetId>,
    tabs: Vec<TargetInfo>,
}

impl Registry {
    /// Attaches a hidden session to the tab.
    pub async fn open_tab(
        self: &Arc<Self>,
        from: &TabHint,
        choice: &TabChoice,
    ) -> Result<FoundTab, SearchError> {
        self.bypass_stalled_agents().await;
        let mut dialled = None;
        if from.connection.is_none() && self.agents().is_empty() {
            dialled = Some(self.dial().await?);
        }
        let only = from.connection.as_ref().or(dialled.as_ref().map(|own| &own.connection));
        if from.page.is_some() && choice.target_id.is_some() && from.page != choice.target_id {
            return Err(Code::InvalidOption
                .because("targetId is not the page whose session this was sent on")
                .into());
        }
        let (connection, info) = match (from.page.as_ref().or(choice.target_id.as_ref()), only) {
            (Some(target), Some(only)) => match only.describe(target).await {
                Err(CdpError::Browser(_)) => return Err(no_target()),
                described => (only.clone(), described?),
            },
            (Some(target), None) => match self.agent_near(target).await {
                None if self.agents().is_empty() => return Err(CdpError::Closed.into()),
                near => near.ok_or_else(no_target)?,
            },
            (None, _) => {
                let connections = only.map_or_else(|| self.agents(), |only| vec![only.clone()]);
                self.search(connections, choice.page_url.as_deref()).await?
            }
        };
        let (true, Some(context)) = (info.is_page(), info.browser_context_id) else {
            return Err(Code::NoSuchTab
                .because(format!("that target is a {}, not a tab", info.kind))
                .into());
        };
        // On Browserless, the dial has launched a browser that no agent will ever see.
        let is_new = dialled.is_some() && !connection.address.joins_running_browser();
        if is_new && info.url == "about:blank" {
            return Err(Code::NoSuchTab.because(
                "no agent is connected, and this upstream gives each connection a new, empty browser",
            ).into());
        }
        let attachment = connection.our_relay().attach(&info.target_id).await?;
        Ok(FoundTab {
            attachment,
            context,
            url: info.url,
            lease: dialled.unwrap_or(connection.into()),
        })
    }

    /// `None` if no browser will say.
    pub async fn context_of(self: &Arc<Self>, target: &TargetId) -> Option<ContextId> {
        if self.agents().is_empty() {
            let own = self.dial().await.ok()?;
            return own.connection.describe(target).await.ok()?.browser_context_id;
        }
        self.agent_near(target).await?.1.browser_context_id
    }

    async fn search(
        &self,
        connections: Vec<Arc<Connection>>,
        page_url: Option<&str>,
    ) -> Result<(Arc<Connection>, TargetInfo), SearchError> {
        let mut browsers = browsers(connections).await?;
        let all = candidates(&browsers);
        for browser in &mut browsers {
            browser.tabs.retain(|tab| page_url.is_none_or(|part| tab.url.contains(part)));
        }
        browsers.retain(|browser| !browser.tabs.is_empty());
        if browsers.len() > 1 {
            let several = candidates(&browsers);
            let message =
                format!("several browsers are connected; name one tab by targetId: {several}");
            return Err(Code::NoSuchTab.because(message).into());
        }
        let Some(Browser { mut connections, mut tabs, .. }) = browsers.pop() else {
            let what = if page_url.is_some() {
                "no tab's address contains pageUrl"
            } else {
                "no tab is open"
            };
            return Err(Code::NoSuchTab.because(format!("{what}; the tabs are: [{all}]")).into());
        };
        connections.sort_by_key(|one| one.address.page().is_some());
        let (connection, tab) = match last_used(&connections, &tabs).await {
            Some((user, tab)) if connections[user].address.page().is_none() => (user, tab),
            Some((_, tab)) => (0, tab),
            None => (0, self.in_front(&connections[0], &tabs).await.unwrap_or(0)),
        };
        Ok((connections.swap_remove(connection), tabs.swap_remove(tab)))
    }

    /// CDP does not say which tab is in front, but `/json/list` is sorted by latest activity.
    async fn in_front(&self, connection: &Connection, tabs: &[TargetInfo]) -> Option<usize> {
        #[derive(Deserialize)]
        struct ListedTab {
            id: TargetId,
        }
        let Connection { address, headers, .. } = connection;
        if let Some(page) = address.page() {
            return tabs.iter().position(|tab| tab.target_id == page);
        }
        if tabs.len() < 2 || !address.joins_running_browser() {
            return None;
        }
        let address = address.with("/json/list", None);
        let answer = timeout(LIST_TIME, self.upstream.fetch_once(Method::GET, &address, headers));
        let answer = answer.await.ok()?.ok()?;
        let listed: Vec<ListedTab> = cdp::decode(str::from_utf8(answer.body()).ok()?).ok()?;
        listed.iter().find_map(|listed| tabs.iter().position(|tab| tab.target_id == listed.id))
    }
}

fn no_target() -> SearchError {
    Code::NoSuchTab.because("no connected browser has a tab with that targetId").into()
}

/// Connections share a browser when they share a target.
async fn browsers(connections: Vec<Arc<Connection>>) -> Result<Vec<Browser>, SearchError> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct TargetsReply {
        target_infos: Vec<TargetInfo>,
    }
    let ask = |one: &Arc<Connection>| {
        one.our_relay().root().call::<TargetsReply, _>(GetTargetsParams::default())
    };
    let answers = join_all(connections.iter().map(ask)).await;
    let (mut browsers, is_alone) = (Vec::<Browser>::new(), connections.len() == 1);
    for (connection, answer) in connections.into_iter().zip(answers) {
        let infos =
            match answer {
                Err(CdpError::Closed) if !is_alone => continue,
                // The tab could be in the silent one, and a guess could give a person another agent's.
                Err(CdpError::Timeout) if !is_alone => {
                    return Err(Code::BrowserUnusable.because(
                    "one of the connected browsers does not answer; name the tab by targetId",
                ).into());
                }
                answer => answer?.target_infos,
            };
        let shares =
            |known: &&mut Browser| infos.iter().any(|info| known.targets.contains(&info.target_id));
        match browsers.iter_mut().find(shares) {
            Some(known) => known.connections.push(connection),
            None => browsers.push(Browser {
                connections: vec![connection],
                targets: infos.iter().map(|info| info.target_id.clone()).collect(),
                tabs: infos.into_iter().filter(TargetInfo::is_page).collect(),
            }),
        }
    }
    Ok(browsers)
}

/// The indexes of the connection that used one of these tabs last, and of that tab.
async fn last_used(connections: &[Arc<Connection>], tabs: &[TargetInfo]) -> Option<(usize, usize)> {
    let ask = |one: &Arc<Connection>| {
        let (reply, used) = oneshot::channel();
        one.relay.control(Control::TabsUsed(reply));
        used
    };
    let used = join_all(connections.iter().map(ask)).await.into_iter().enumerate();
    let used = used.flat_map(|(user, used)| used.into_iter().flatten().map(move |one| (user, one)));
    let index = |target| tabs.iter().position(|tab| tab.target_id == target);
    let used = used.filter_map(|(user, (target, at))| Some((at, user, index(target)?)));
    used.max().map(|(_, user, tab)| (user, tab))
}

/// Origins only: an address can hold a secret.
fn candidates(browsers: &[Browser]) -> String {
    let tabs = browsers.iter().flat_map(|browser| &browser.tabs).take(MAX_CANDIDATES);
    let named = tabs.map(|tab| format!("{} ({})", tab.target_id.as_ref(), origin(&tab.url)));
    named.collect::<Vec<_>>().join(", ")
}
