//! `--raise-on-wall` and the policy's walls: keeps an eye on the tab that an agent used last, and
//! looks once more before the agent leaves a page.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use futures_util::FutureExt;
use tokio::{
    sync::{mpsc, oneshot},
    time::{sleep, timeout},
};

use super::{
    AutoRaiser, Obstacle, Site, Trigger,
    leaving::{Step, Steps},
};
use crate::{
    cdp::{ContextId, TargetId},
    lock,
    page::walls::{WallFinder, WallKind, WallReport},
    registry::Connection,
    relay::{Attachment, Control, agent_hooks::Wait},
};

const LOOK_EVERY: Duration = Duration::from_millis(500);
/// A large page is looked at less often, so that looking takes this small a part of its time.
const REST_FACTOR: u32 = 20;
const LONGEST_REST: Duration = Duration::from_secs(3);
/// The longest that a command waits for a look. A page with a dialog open never answers.
const LONGEST_WAIT: Duration = Duration::from_secs(4);
/// How long a page that is being left gets to show its wall, if its HTML is still arriving.
const PARSING_TIME: Duration = Duration::from_millis(1500);
const PARSING_GAP: Duration = Duration::from_millis(50);

/// How long a wall must stand before a person is asked. Some pass a browser by themselves.
fn patience(kind: WallKind, step: Option<Step>) -> Duration {
    Duration::from_secs(match kind {
        WallKind::Cloudflare | WallKind::Turnstile | WallKind::Datadome => 5,
        WallKind::Site => 0,
        _ if matches!(step, Some(Step::Leaves | Step::Presses)) => 0,
        _ => 1,
    })
}

/// A command waits until `_waiting` is dropped.
struct LastLook {
    tab: TargetId,
    step: Step,
    _waiting: oneshot::Sender<()>,
}

struct Watched {
    attachment: Attachment,
    context: ContextId,
    finder: WallFinder,
    /// The wall in view, and since when.
    standing: Option<(WallKind, Instant)>,
}

/// Watches until the connection closes, whenever there are walls to look for.
pub fn watch(auto: Arc<AutoRaiser>, connection: Arc<Connection>) -> Wait {
    let (last_looks, mut asked) = mpsc::channel::<LastLook>(1);
    let mut watcher = Watcher { auto: auto.clone(), connection: connection.clone(), watched: None };
    let watching = async move {
        let mut rest = Duration::ZERO;
        loop {
            if !watcher.auto.looks_for_walls() {
                watcher.watched = None;
                watcher.auto.until_policy(|policy| !policy.walls.is_empty()).await;
            }
            let last_look =
                tokio::select! { Some(one) = asked.recv() => Some(one), () = sleep(rest) => None };
            let began = Instant::now();
            match last_look {
                Some(one) => drop(watcher.look(one.tab.clone(), Some(one.step)).await),
                None => drop(watcher.look_at_last_used().await),
            }
            rest = (began.elapsed() * REST_FACTOR).clamp(LOOK_EVERY, LONGEST_REST);
        }
    };
    tokio::spawn(async move {
        tokio::select! { () = connection.relay.closed() => {}, () = watching => {} }
    });
    let mut steps = Steps::default();
    Box::new(move |command, sessions| {
        let step = steps.next(&command.method, command.params())?;
        let is_wanted = auto.has_own_walls() || (step != Step::Submits && auto.looks_for_walls());
        let tab = sessions.page_of(command.session()).filter(|_| is_wanted)?.clone();
        let (_waiting, looked) = oneshot::channel();
        last_looks.try_send(LastLook { tab, step, _waiting }).ok()?;
        Some(timeout(LONGEST_WAIT, looked).map(drop).boxed())
    })
}

struct Watcher {
    auto: Arc<AutoRaiser>,
    connection: Arc<Connection>,
    /// Kept for the next look.
    watched: Option<Watched>,
}

impl Watcher {
    async fn look_at_last_used(&mut self) -> Option<()> {
        let (reply, used) = oneshot::channel();
        self.connection.relay.control(Control::TabsUsed(reply));
        let last = used.await.ok()?.into_iter().max_by_key(|(_, at)| *at);
        if last.is_none() {
            self.watched = None;
        }
        self.look(last?.0, None).await
    }

    /// `step` is what the agent is about to do, if it is waiting for this look.
    async fn look(&mut self, tab: TargetId, step: Option<Step>) -> Option<()> {
        let Self { auto, connection, watched } = self;
        let kept = watched
            .take()
            .filter(|it| it.attachment.tab == tab && !it.attachment.events.is_closed());
        let watched = watched.insert(match kept {
            Some(same) => same,
            None => {
                let context = connection.describe(&tab).await.ok()?.browser_context_id?;
                let attachment = connection.relay.attach(&tab).await.ok()?;
                let finder = WallFinder::new(&attachment, auto.registry.policy.clone());
                Watched { finder, attachment, context, standing: None }
            }
        });
        while watched.attachment.events.try_recv().is_ok() {}
        // The pause holds the command anyway.
        if step.is_some() && auto.registry.refuse_if_paused(&watched.context).is_err() {
            return None;
        }
        let sighting = sight(&mut watched.finder, step).await?;
        let (site, now) =
            (Site { context: watched.context.clone(), origin: sighting.origin }, Instant::now());
        let is_wanted = |kind| kind == WallKind::Site || auto.kinds.contains(&kind);
        let wanted = sighting.walls.iter().filter(|wall| is_wanted(wall.kind));
        let standing = watched.standing.take();
        match wanted.min_by_key(|wall| (!wall.in_view, patience(wall.kind, None))) {
            // A wall that is being reloaded has not gone.
            None if sighting.loading => {}
            None => lock(&auto.throttle).is_clear(&site, Trigger::Wall),
            Some(_) if auto.registry.refuse_if_paused(&site.context).is_err() => {
                lock(&auto.throttle).was_shown(&site, now);
            }
            Some(wall) if wall.in_view => {
                let same = standing.filter(|(kind, _)| *kind == wall.kind);
                let (kind, since) = *watched.standing.insert(same.unwrap_or((wall.kind, now)));
                if now >= since + patience(kind, step) {
                    auto.raise(connection, (&tab, site), Obstacle::Wall(kind), &wall.reason).await;
                }
            }
            Some(_) => {}
        }
        Some(())
    }
}

async fn sight(finder: &mut WallFinder, step: Option<Step>) -> Option<WallReport> {
    let began = Instant::now();
    loop {
        let sighting = finder.look(false).await.ok()?;
        let may_come = step == Some(Step::Leaves) && sighting.parsing && sighting.walls.is_empty();
        if !may_come || began.elapsed() > PARSING_TIME {
            return Some(sighting);
        }
        sleep(PARSING_GAP).await;
    }
}
