//! Finds the tab that a caller means, and a connection that reaches it.

use std::{
    cmp::Reverse,
    collections::HashSet,
    sync::Arc,
    time::{Duration, Instant},
};

use chromiumoxide_cdp::cdp::browser_protocol::target::GetTargetsParams;
use futures_util::future::join_all;
use http::Method;
use serde::Deserialize;
use tokio::time::timeout;

use super::{Connection, ConnectionLease, Registry};
use crate::{
    cdp::{
        self, ContextId, TargetId,
        targets::{TargetInfo, TargetsReply},
    },
    handoff::origin,
    handoff::{Code, Refusal, options::TabChoice},
    relay::{Attachment, CdpError},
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
    pub(super) async fn context_of(self: &Arc<Self>, target: &TargetId) -> Option<ContextId> {
        if self.agents().is_empty() {
            let own = self.dial().await.ok()?;
            return own.connection.describe(target).await.ok()?.browser_context_id;
        }
        self.agent_near(target).await?.1.browser_context_id
    }

    /// The id of the agent that used this tab last.
    pub(super) async fn last_user_of(&self, tab: &TargetId) -> Option<String> {
        let uses = tab_uses(&self.agents()).await;
        let latest = uses.into_iter().filter(|one| one.tab == *tab).max_by_key(|one| one.at)?;
        Some(latest.connection.id.clone())
    }

    /// The tab on which to pause this agent: the one that it used last. If it has used none, the one
    /// in front, unless another agent shares the browser and so may own that.
    pub async fn tab_of(
        &self,
        agent: &Arc<Connection>,
        page_url: Option<&str>,
    ) -> Result<TargetId, SearchError> {
        let (_, tab) = self.search(vec![agent.clone()], page_url).await?;
        let tab = tab.target_id;
        if tab_uses(std::slice::from_ref(agent)).await.iter().any(|one| one.tab == tab) {
            return Ok(tab);
        }
        let others: Vec<_> = self.agents().into_iter().filter(|one| one.id != agent.id).collect();
        if join_all(others.iter().map(|other| other.describe(&tab))).await.iter().any(Result::is_ok)
        {
            let message = "this agent has no page of its own to take over";
            return Err(Code::NoSuchTab.because(message).into());
        }
        Ok(tab)
    }

    async fn search(
        &self,
        connections: Vec<Arc<Connection>>,
        page_url: Option<&str>,
    ) -> Result<(Arc<Connection>, TargetInfo), SearchError> {
        let mut browsers = browsers(connections).await?;
        let all = candidates(&browsers);
        for browser in &mut browsers {
            browser.tabs.retain(|tab| fits(tab, page_url));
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
        let (connection, place) = match last_used(tab_uses(&connections).await, &tabs) {
            Some((user, place)) if user.address.page().is_none() => (user, place),
            Some((_, place)) => (connections.swap_remove(0), place),
            None => {
                (connections[0].clone(), self.in_front(&connections[0], &tabs).await.unwrap_or(0))
            }
        };
        Ok((connection, tabs.swap_remove(place)))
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

fn fits(tab: &TargetInfo, page_url: Option<&str>) -> bool {
    page_url.is_none_or(|part| tab.url.contains(part))
}

/// The last time that one agent acted on or looked at one tab.
struct TabUse {
    connection: Arc<Connection>,
    tab: TargetId,
    at: Instant,
}

async fn tab_uses(connections: &[Arc<Connection>]) -> Vec<TabUse> {
    let answers = join_all(connections.iter().map(|one| one.tabs_used())).await;
    let mut uses = Vec::new();
    for (connection, answer) in connections.iter().zip(answers) {
        for (tab, at) in answer {
            uses.push(TabUse { connection: connection.clone(), tab, at });
        }
    }
    uses
}

/// The connection that used one of these tabs last, and that tab's place among them.
fn last_used(mut uses: Vec<TabUse>, tabs: &[TargetInfo]) -> Option<(Arc<Connection>, usize)> {
    uses.sort_by_key(|one| Reverse(one.at));
    uses.into_iter().find_map(|one| {
        Some((one.connection, tabs.iter().position(|tab| tab.target_id == one.tab)?))
    })
}

/// Origins only: an address can hold a secret.
fn candidates(browsers: &[Browser]) -> String {
    let tabs = browsers.iter().flat_map(|browser| &browser.tabs).take(MAX_CANDIDATES);
    let named = tabs.map(|tab| format!("{} ({})", tab.target_id.as_ref(), origin(&tab.url)));
    named.collect::<Vec<_>>().join(", ")
}
