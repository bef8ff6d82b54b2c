//! `--raise-on-wall`: keeps an eye on the tab that an agent used last.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use tokio::{sync::oneshot, time::sleep};

use super::{AutoRaiser, Obstacle, Site, Trigger};
use crate::{
    cdp::{ContextId, TargetId},
    lock,
    page::walls::{WallFinder, WallKind},
    registry::Connection,
    relay::{Attachment, Control},
};

const LOOK_EVERY: Duration = Duration::from_millis(500);
/// A large page is looked at less often, so that looking takes this small a part of its time.
const REST_FACTOR: u32 = 20;
const LONGEST_REST: Duration = Duration::from_secs(3);

/// How long a wall must stand before a person is asked. Some pass a browser by themselves.
fn patience(kind: WallKind) -> Duration {
    let clears_itself =
        matches!(kind, WallKind::Cloudflare | WallKind::Turnstile | WallKind::Datadome);
    Duration::from_secs(if clears_itself { 5 } else { 1 })
}

struct Watched {
    attachment: Attachment,
    context: ContextId,
    finder: WallFinder,
    /// The wall in view, and since when.
    standing: Option<(WallKind, Instant)>,
}

pub async fn watch(auto: Arc<AutoRaiser>, connection: Arc<Connection>) {
    let watching = async {
        let mut watched = None;
        loop {
            let began = Instant::now();
            watched = look(&auto, &connection, watched).await;
            sleep((began.elapsed() * REST_FACTOR).clamp(LOOK_EVERY, LONGEST_REST)).await;
        }
    };
    tokio::select! {
        () = connection.relay.closed() => {}
        () = watching => {}
    }
}

/// Returns what to keep for the next look.
async fn look(
    auto: &Arc<AutoRaiser>,
    connection: &Arc<Connection>,
    watched: Option<Watched>,
) -> Option<Watched> {
    let tab = last_used(connection).await?;
    let mut watched = match watched {
        Some(same) if same.attachment.tab == tab && !same.attachment.events.is_closed() => same,
        _ => {
            let context = connection.describe(&tab).await.ok()?.browser_context_id?;
            let attachment = connection.relay.attach(&tab).await.ok()?;
            Watched { finder: WallFinder::new(&attachment), attachment, context, standing: None }
        }
    };
    while watched.attachment.events.try_recv().is_ok() {}
    let Ok(sighting) = watched.finder.look(false).await else { return Some(watched) };
    let (site, now) =
        (Site { context: watched.context.clone(), origin: sighting.origin }, Instant::now());
    let wanted = sighting.walls.iter().filter(|wall| auto.kinds.contains(&wall.kind));
    let standing = watched.standing.take();
    match wanted.min_by_key(|wall| (!wall.in_view, patience(wall.kind))) {
        // A wall that is being reloaded has not gone.
        None if sighting.loading => {}
        None => lock(&auto.throttle).is_clear(&site, Trigger::Wall),
        Some(_) if auto.registry.refuse_if_paused(&site.context).is_err() => {
            lock(&auto.throttle).was_shown(&site, now);
        }
        Some(wall) if wall.in_view => {
            let same = standing.filter(|(kind, _)| *kind == wall.kind);
            let (kind, since) = *watched.standing.insert(same.unwrap_or((wall.kind, now)));
            if now >= since + patience(kind) {
                auto.raise(connection, (&tab, site), Obstacle::Wall(kind), &wall.reason).await;
            }
        }
        Some(_) => {}
    }
    Some(watched)
}

async fn last_used(connection: &Connection) -> Option<TargetId> {
    let (reply, used) = oneshot::channel();
    connection.relay.control(Control::TabsUsed(reply));
    used.await.ok()?.into_iter().max_by_key(|(_, at)| *at).map(|(tab, _)| tab)
}
