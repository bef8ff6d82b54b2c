//! Links on a tab that belong to no handoff. Until a viewer opens one, it costs the tab nothing.
//! Then it leads to the takeover that its maker has on the tab, or else to a plain view.

use std::{sync::Arc, time::Duration};

use super::{Link, Raise, Registry, TabHint, links::url};
use crate::{
    cdp::TargetId,
    feed::{self, Entry},
    handoff::{Code, HandoffId, Options, Outcome, Record, Refusal, Rights, Via, terms::Rank},
    lifecycle::Handoff,
    lock,
    net::token::Token,
};

const MOST_TAB_LINKS: usize = 1024;
/// A plain view ends this long after its viewer has gone.
const VIEW_GRACE: Duration = Duration::from_secs(5);

pub struct TabLink {
    token: Token,
    rights: Rights,
    tab: TargetId,
    /// The id of the agent's connection that made it.
    maker: Option<String>,
}

impl TabLink {
    /// Never to an operator's pause or an approval: the agent has this link.
    fn may_lead_to(&self, Link { handoff, rights, .. }: &Link) -> bool {
        let fits = match handoff.terms.rank {
            Rank::View => rights.drive || !self.rights.drive,
            _ if handoff.ask.is_some() => false,
            _ if !handoff.terms.pauses => true,
            _ => {
                handoff.terms.raiser_gets_link
                    && self.maker.is_some()
                    && handoff.raiser == self.maker
            }
        };
        fits && handoff.scope.tab == self.tab && handoff.is_pending()
    }
}

impl Registry {
    /// Returns the link's address. When it expires, viewers who are on it stay.
    pub fn link_to_tab(
        self: &Arc<Self>,
        tab: TargetId,
        maker: Option<String>,
        may_drive: bool,
        lasts: Duration,
    ) -> Result<String, Refusal> {
        let (id, token) = (HandoffId(super::new_id()), Token::random());
        let address = url(&self.public_url.borrow(), &id, &token);
        let mut entry = self.tab_link_entry(&id, &tab, &address, lasts);
        let mut state = lock(&self.state);
        if state.tab_links.len() >= MOST_TAB_LINKS {
            let message = format!("{MOST_TAB_LINKS} live views have not expired yet");
            return Err(Code::ConcurrencyLimit.because(message));
        }
        let rights = Rights { answer: may_drive, view: true, drive: may_drive };
        state.tab_links.insert(id.clone(), Arc::new(TabLink { token, rights, tab, maker }));
        self.feed.publish(entry.clone());
        let registry = self.clone();
        tokio::spawn(async move {
            tokio::time::sleep(lasts).await;
            lock(&registry.state).tab_links.remove(&id);
            (entry.record.outcome, entry.record.url) = (Outcome::Timeout, None);
            registry.feed.publish(entry);
        });
        Ok(address)
    }

    pub(super) fn tab_link(&self, id: &HandoffId, token: &str) -> Option<Arc<TabLink>> {
        lock(&self.state).tab_links.get(id).filter(|link| link.token.matches(token)).cloned()
    }

    /// What a viewer who opens this link gets now.
    pub async fn follow_tab_link(self: &Arc<Self>, link: &TabLink) -> Result<Arc<Link>, Refusal> {
        let open = lock(&self.state).open.clone();
        let mut links = open.iter().filter_map(|handoff| self.link(&handoff.id).ok());
        let current = match links.find(|current| link.may_lead_to(current)) {
            Some(current) => current,
            None => self.link(&self.raise_view(link).await?.id)?,
        };
        Ok(Arc::new(current.reached_from_tab(link.rights, link.token.clone())))
    }

    async fn raise_view(self: &Arc<Self>, link: &TabLink) -> Result<Arc<Handoff>, Refusal> {
        let options = Options {
            timeout: self.limits.max_timeout,
            grace: Some(VIEW_GRACE),
            ..Options::default()
        };
        let from = TabHint { connection: None, page: Some(link.tab.clone()) };
        let rights = Rights { answer: false, ..link.rights };
        Ok(self.raise(Raise { rights, ..Raise::new(options, Via::LiveUrl, from) }).await?.handoff)
    }

    /// Tells a hub which sidecar the link leads to.
    pub(super) fn tab_link_entry(
        &self,
        id: &HandoffId,
        tab: &TargetId,
        url: &str,
        lasts: Duration,
    ) -> Entry {
        let record = Record { url: Some(url.into()), ..Record::pending(id.clone(), tab.clone()) };
        let entry = Entry::new(record, Via::LiveUrl, feed::now_ms());
        Entry {
            expires_at: entry.raised_at + lasts.as_millis() as u64,
            pod: self.pod.clone(),
            scope: self.feed.scope.clone(),
            ..entry
        }
    }
}
