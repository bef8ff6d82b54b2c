//! Links: a token and its rights on a tab. A link outlives its handoff, so that it can say how that
//! ended.

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
    time::Instant,
};

use super::{Registry, WatchLink, tab_links::TabLink};
use crate::{
    handoff::{Code, HandoffId, Refusal, Rights, terms::Rank},
    lifecycle::Handoff,
    net::token::Token,
    person::ViewerHandle,
};

/// Links kept after their handoff's end. Each costs many times more than a record in the archive,
/// so an older one reads as expired.
const MOST_SPENT: usize = 128;

/// What an address and its token open. Each kind has a lifetime of its own.
pub enum AnyLink {
    /// Its handoff may have ended.
    Handoff(Arc<Link>),
    Tab(Arc<TabLink>),
    Watch(Arc<WatchLink>),
}

impl Registry {
    /// A wrong id reads like a wrong token.
    pub fn open_link(&self, id: &HandoffId, token: &str) -> Result<AnyLink, Refusal> {
        if let Some(link) = self.tab_link(id, token) {
            return Ok(AnyLink::Tab(link));
        }
        if let Some(link) = self.watch_link(id, token) {
            return Ok(AnyLink::Watch(link));
        }
        match self.link(id) {
            Ok(link) if link.token.matches(token) => Ok(AnyLink::Handoff(link)),
            _ => Err(Code::Unauthorized.because("this link is wrong or has expired")),
        }
    }
}

pub struct Link {
    pub rights: Rights,
    pub handoff: Arc<Handoff>,
    /// The person's session on the tab.
    pub viewer: ViewerHandle,
    token: Token,
    is_on_tab: bool,
}

impl Link {
    pub fn new(rights: Rights, handoff: Arc<Handoff>, viewer: ViewerHandle) -> Self {
        Self { rights, handoff, viewer, token: Token::random(), is_on_tab: false }
    }

    pub fn url(&self, public_url: &str) -> String {
        url(public_url, &self.handoff.id, &self.token)
    }

    /// The same session for the holder of a link on its tab, with the rights that both have.
    pub(super) fn reached_from_tab(&self, rights: Rights, token: Token) -> Self {
        let (handoff, viewer) = (self.handoff.clone(), self.viewer.clone());
        Self { rights: self.rights.and(rights), handoff, viewer, token, is_on_tab: true }
    }

    /// Whether the ending is no news to the viewer, who should connect again and see what the tab
    /// has now: only a plain view has ended.
    pub fn goes_on(&self) -> bool {
        self.is_on_tab && self.handoff.terms.rank == Rank::View
    }
}

pub(super) fn url(public_url: &str, id: &HandoffId, token: &Token) -> String {
    format!("{public_url}/h/{id}#{}", token.expose())
}

#[derive(Default)]
pub(super) struct Links {
    by_id: HashMap<HandoffId, Arc<Link>>,
    /// When each link of an ended handoff expires, soonest first.
    spent: VecDeque<(Instant, HandoffId)>,
}

impl Links {
    pub fn add(&mut self, link: Arc<Link>) {
        self.by_id.insert(link.handoff.id.clone(), link);
    }

    pub fn get(&self, id: &HandoffId) -> Option<&Arc<Link>> {
        self.by_id.get(id)
    }

    /// From now on the link only tells of the ending.
    pub fn spend(&mut self, id: &HandoffId, expiry: Instant) {
        self.spent.push_back((expiry, id.clone()));
    }

    pub fn forget_expired(&mut self, now: Instant) {
        while let Some((expiry, id)) = self.spent.front()
            && (*expiry <= now || self.spent.len() > MOST_SPENT)
        {
            self.by_id.remove(id);
            self.spent.pop_front();
        }
    }
}
