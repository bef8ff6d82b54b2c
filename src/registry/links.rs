//! Links: a token and its rights on a tab. A link outlives its handoff, so that it can say how that
//! ended.

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
    time::Instant,
};

use crate::{
    handoff::{HandoffId, Rights},
    lifecycle::Handoff,
    net::token::Token,
    person::ViewerHandle,
};

/// Links kept after their handoff's end. Each costs many times more than a record in the archive,
/// so an older one reads as expired.
const MOST_SPENT: usize = 128;

pub struct Link {
    pub rights: Rights,
    pub handoff: Arc<Handoff>,
    /// The person's session on the tab.
    pub viewer: ViewerHandle,
    token: Token,
}

impl Link {
    pub fn new(rights: Rights, handoff: Arc<Handoff>, viewer: ViewerHandle) -> Self {
        Self { rights, handoff, viewer, token: Token::random() }
    }

    pub fn url(&self, public_url: &str) -> String {
        format!("{public_url}/h/{}#{}", self.handoff.id, self.token.expose())
    }

    pub fn is_opened_by(&self, token: &str) -> bool {
        self.token.matches(token)
    }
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
