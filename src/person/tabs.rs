//! The tabs that the person may see: the raised one and those that it opened, and no other.

use std::collections::HashMap;

use chromiumoxide_cdp::cdp::browser_protocol::{fetch, page};
use serde::Deserialize;

use crate::{
    cdp::{SessionId, TargetId},
    handoff,
    page::blocked::{DETOUR, TabFrames},
    relay::Session,
    viewer::{self, Obstacle, PageInfo},
};

/// Further popups are not offered.
const MOST_TABS: usize = 32;
const MOST_TITLE_CHARS: usize = 120;

pub struct PersonTab {
    pub id: TargetId,
    pub session: Session,
    /// The sessions of its cross-site frames, by frame id.
    pub frames: HashMap<String, Session>,
    pub opener: Option<TargetId>,
    pub url: String,
    pub title: String,
    pub loading: bool,
    /// The history entry before this one.
    pub back: Option<i64>,
    pub intercepted: bool,
    /// The response that waits to replace its document.
    pub next_document: Option<fetch::RequestId>,
    /// Where its page has asked to go, unless that was by a POST.
    pub destination: Option<String>,
    /// How it was last sent there again.
    pub navigated_as_link: bool,
    /// It is away on [`DETOUR`], and has yet to load its own page again.
    pub on_detour: bool,
    /// Its next popup is for a link to an app.
    pub opens_app: bool,
}

/// The reply to `Page.getNavigationHistory`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct History {
    current_index: usize,
    entries: Vec<HistoryEntry>,
}

#[derive(Deserialize)]
struct HistoryEntry {
    id: i64,
    url: String,
    title: String,
}

impl PersonTab {
    pub fn new(id: TargetId, session: Session) -> Self {
        let (url, title, frames) = Default::default();
        Self {
            id,
            session,
            frames,
            opener: None,
            url,
            title,
            loading: false,
            back: None,
            intercepted: false,
            next_document: None,
            destination: None,
            navigated_as_link: false,
            on_detour: false,
            opens_app: false,
        }
    }

    pub fn all_frames(&self) -> TabFrames {
        TabFrames { page: self.session.clone(), frames: self.frames.values().cloned().collect() }
    }

    /// Closes whichever window of the browser's blocks the tab. Its page loads again.
    pub fn take_detour(&mut self) {
        self.on_detour = true;
        self.session.send_and_forget(page::NavigateParams::new(DETOUR));
    }

    pub fn remember(&mut self, mut history: History) {
        let before = history.current_index.checked_sub(1).and_then(|at| history.entries.get(at));
        // The blank page that a tab starts with is a dead end, as the viewer has no Forward.
        self.back = before.filter(|entry| entry.url != "about:blank").map(|entry| entry.id);
        if let Some(entry) = history.entries.get_mut(history.current_index) {
            self.title = std::mem::take(&mut entry.title);
            // Chromium hides a tab's address while it waits for HTTP sign-in.
            if self.url.is_empty() {
                self.url = std::mem::take(&mut entry.url);
            }
        }
    }

    pub fn carries(&self, session: &SessionId) -> bool {
        self.session.id() == session || self.frames.values().any(|frame| frame.id() == session)
    }

    fn short_title(&self) -> String {
        self.title.chars().take(MOST_TITLE_CHARS).collect()
    }
}

/// The raised tab is first, and is never removed.
pub struct Tabs {
    all: Vec<PersonTab>,
    active: usize,
}

impl Tabs {
    pub fn new(raised: PersonTab) -> Self {
        Self { all: vec![raised], active: 0 }
    }

    pub fn raised(&self) -> &PersonTab {
        &self.all[0]
    }

    pub fn active(&self) -> &PersonTab {
        &self.all[self.active]
    }

    pub fn iter(&self) -> impl Iterator<Item = &PersonTab> {
        self.all.iter()
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut PersonTab> {
        self.all.iter_mut()
    }

    pub fn active_mut(&mut self) -> &mut PersonTab {
        &mut self.all[self.active]
    }

    pub fn find(&mut self, is_it: impl Fn(&PersonTab) -> bool) -> Option<&mut PersonTab> {
        self.all.iter_mut().find(|tab| is_it(tab))
    }

    pub fn has_room(&self) -> bool {
        self.all.len() < MOST_TABS
    }

    pub fn add(&mut self, tab: PersonTab) {
        self.all.push(tab);
    }

    pub fn select(&mut self, id: &str) {
        self.active = self.all.iter().position(|tab| tab.id.as_ref() == id).unwrap_or(self.active);
    }

    /// Removes the popup on `session`. If it was in view, the view returns to its opener.
    pub fn remove(&mut self, session: &SessionId) -> Option<PersonTab> {
        let place =
            self.all.iter().position(|tab| tab.session.id() == session).filter(|at| *at > 0)?;
        let in_view = self.active().id.clone();
        let gone = self.all.remove(place);
        self.active = 0;
        self.select(
            gone.opener.as_ref().filter(|_| gone.id == in_view).unwrap_or(&in_view).as_ref(),
        );
        Some(gone)
    }

    pub fn page(&self, obstacle: Option<Obstacle>) -> PageInfo {
        let active = self.active();
        let describe = |tab: &PersonTab| viewer::TabInfo {
            id: tab.id.as_ref().into(),
            title: tab.short_title(),
            origin: handoff::origin(&tab.url),
            active: tab.id == active.id,
        };
        PageInfo {
            origin: handoff::origin(&active.url),
            title: active.short_title(),
            loading: active.loading,
            can_go_back: active.back.is_some(),
            tabs: self.all.iter().map(describe).collect(),
            obstacle,
        }
    }
}
