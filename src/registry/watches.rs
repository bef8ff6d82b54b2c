//! Links that watch an agent. A watch is no handoff: it holds nothing, is in no queue, and is in
//! nobody's way. It follows the agent from tab to tab, and shows nothing while a person may drive.

use std::{sync::Arc, time::Duration};

use tokio::{
    sync::{Semaphore, watch},
    time::sleep,
};
use tokio_util::sync::CancellationToken;

use super::{Connection, Registry, links::url};
use crate::{
    cdp::{ContextId, TargetId},
    feed::{Activity, WATCH_TARGET, new_id},
    handoff::{HandoffId, Outcome, Refusal, origin},
    lock,
    net::token::Token,
    person::WatchPicture,
    viewer::Withheld,
};

const LINK_LIFE: Duration = Duration::from_secs(3600);
/// A further link ends the oldest.
pub const MOST_WATCH_LINKS: usize = 128;
/// Each picture has a thread, and costs the browser an encoding of every frame.
static PICTURES: Semaphore = Semaphore::const_new(16);
const LOOK_EVERY: Duration = Duration::from_millis(250);
/// An agent that works in two tabs by turns is shown in one of them.
const SWITCH_AFTER: Duration = Duration::from_secs(1);

pub struct WatchLink {
    id: HandoffId,
    token: Token,
    agent: Arc<Connection>,
    ended: CancellationToken,
}

/// What a watcher is shown.
#[derive(Debug, Clone, PartialEq)]
pub enum Sight {
    Page { origin: String },
    Withheld(Withheld),
}

impl WatchLink {
    /// Completes when the link has expired, or the agent has left.
    pub async fn ended(&self) -> Outcome {
        self.ended.cancelled().await;
        if self.agent.relay.is_open() { Outcome::Timeout } else { Outcome::Disconnected }
    }
}

impl Registry {
    /// Returns the address of a new link. `who` is an operator's verified name.
    pub fn watch(self: &Arc<Self>, agent_id: &str, who: Option<String>) -> Result<String, Refusal> {
        let agent = self.agents().into_iter().find(|agent| agent.id == agent_id);
        let agent = agent.ok_or_else(Refusal::unknown_agent)?;
        let (id, token) = (HandoffId(new_id()), Token::random());
        let address = url(&self.public_url.borrow(), &id, &token);
        let mut entry = self.tab_link_entry(&id, &TargetId::new(WATCH_TARGET), &address, LINK_LIFE);
        entry.agent_id = Some(agent.id.clone());
        let site = self.feed.agent(&agent.id).and_then(|agent| agent.origin.clone());
        self.note(Activity { origin: site, ..Activity::watch() }.agent(&agent.id).by(who, true));

        let link = Arc::new(WatchLink { id, token, agent, ended: CancellationToken::new() });
        let mut state = lock(&self.state);
        if state.watch_links.len() >= MOST_WATCH_LINKS {
            state.watch_links.remove(0).ended.cancel();
        }
        state.watch_links.push(link.clone());
        self.feed.publish(entry.clone());
        let registry = self.clone();
        tokio::spawn(async move {
            tokio::select! {
                () = sleep(LINK_LIFE) => {}
                () = link.agent.relay.closed() => {}
                () = link.ended.cancelled() => {}
            }
            link.ended.cancel();
            lock(&registry.state).watch_links.retain(|other| other.id != link.id);
            (entry.record.outcome, entry.record.url) = (link.ended().await, None);
            registry.feed.publish(entry);
        });
        Ok(address)
    }

    pub(super) fn watch_link(&self, id: &HandoffId, token: &str) -> Option<Arc<WatchLink>> {
        let state = lock(&self.state);
        state.watch_links.iter().find(|link| link.id == *id && link.token.matches(token)).cloned()
    }

    /// Keeps one watcher's picture on the agent's tab. Never completes.
    pub async fn show_agent(
        self: &Arc<Self>,
        link: &WatchLink,
        picture: &WatchPicture,
        sight: watch::Sender<Option<Sight>>,
    ) {
        let show = |now| {
            sight.send_if_modified(|shown| shown.replace(Sight::clone(&now)) != Some(now));
        };
        if PICTURES.available_permits() == 0 {
            show(Sight::Withheld(Withheld::Full));
        }
        let _place = PICTURES.acquire().await;
        loop {
            if let Err(cause) = self.show_tab(&link.agent, picture, &show).await {
                show(Sight::Withheld(cause));
            }
            sleep(LOOK_EVERY).await;
        }
    }

    /// Shows the agent's present tab, for as long as it is that and may be shown.
    async fn show_tab(
        self: &Arc<Self>,
        agent: &Arc<Connection>,
        picture: &WatchPicture,
        show: &impl Fn(Sight),
    ) -> Result<(), Withheld> {
        let tab = self.tab_of(agent, None).await.or(Err(Withheld::NoTab))?;
        let info = agent.describe(&tab).await.or(Err(Withheld::NoTab))?;
        let context = info.browser_context_id.ok_or(Withheld::NoTab)?;
        let may_show = || !self.may_a_person_drive(&context);
        if !may_show() {
            return Err(Withheld::Takeover);
        }
        let attachment = agent.our_relay().attach(&tab).await.or(Err(Withheld::NoTab))?;
        let follow = async {
            while let Ok(info) = agent.describe(&tab).await
                && may_show()
                && !has_moved_on(agent, &tab).await
            {
                show(Sight::Page { origin: origin(&info.url) });
                sleep(LOOK_EVERY).await;
            }
        };
        tokio::select! {
            () = follow => {}
            () = picture.show(attachment, context.clone(), self.secrets.clone(), may_show) => {}
        }
        if may_show() { Ok(()) } else { Err(Withheld::Takeover) }
    }

    /// From a takeover's raise until its secrets are masked. A live link that drives counts too.
    fn may_a_person_drive(&self, context: &ContextId) -> bool {
        let state = lock(&self.state);
        let mut near = state.open.iter().filter(|handoff| handoff.scope.context == *context);
        near.any(|handoff| state.links.get(&handoff.id).is_none_or(|link| link.rights.drive))
    }
}

async fn has_moved_on(agent: &Connection, tab: &TargetId) -> bool {
    let uses = agent.tabs_used().await;
    let here = uses.iter().filter(|(used, _)| used == tab).map(|(_, at)| *at).max();
    let latest = uses.iter().map(|(_, at)| *at).max();
    latest > here && here.is_none_or(|here| here.elapsed() > SWITCH_AFTER)
}
