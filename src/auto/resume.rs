//! `autoResume`: ends a takeover once the wall that was there has been passed.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use serde::Deserialize;
use tokio::{
    sync::oneshot,
    time::{sleep, timeout},
};

use super::{Obstacle, header::HeaderRule, wall_gone::WallGoneTimer};
use crate::{
    handoff::{By, Ending, Outcome},
    lifecycle::Handoff,
    page::{
        requests,
        walls::{WallFinder, WallKind},
    },
    registry::{Raised, Registry},
    relay::{Attachment, CdpError, Event},
};

const LOOK_EVERY: Duration = Duration::from_millis(250);
/// An open dialog stalls every look, and the raise must still be answered.
const START_TIME: Duration = Duration::from_secs(5);

/// Starts watching, if the handoff asks for it.
pub async fn resume(registry: &Arc<Registry>, raised: &Raised) {
    if raised.handoff.options.auto_resume {
        start(registry, raised, None).await;
    }
}

/// Completes once the wall is known and the page's requests are followed. A wall that went before
/// that would leave the agent paused until the timeout.
pub(super) async fn start(registry: &Arc<Registry>, raised: &Raised, known: Option<Obstacle>) {
    let (registry, raised) = (registry.clone(), raised.clone());
    let (starting, started) = oneshot::channel();
    let (timer, marks) = match known {
        Some(Obstacle::Wall(kind)) => (WallGoneTimer::after(kind), None),
        Some(Obstacle::Arriving) => (WallGoneTimer::after(WallKind::Site), None),
        Some(Obstacle::Marked(marks)) => (WallGoneTimer::after_header(), Some(marks)),
        None => (WallGoneTimer::default(), None),
    };
    let mut watcher = Watcher { timer, marks, starting: Some(starting) };
    tokio::spawn(async move {
        tokio::select! {
            () = raised.handoff.ended() => {}
            () = watcher.until_passed(&registry, &raised) => {
                // A code that is on its way ends it first, in the name of whoever sent it.
                let _turn = raised.handoff.codes.tries.lock().await;
                raised.handoff.end(Ending::new(Outcome::Resolved, By::Auto)).await;
            }
        }
    });
    drop(timeout(START_TIME, started).await);
}

struct Watcher {
    timer: WallGoneTimer,
    marks: Option<Arc<[HeaderRule]>>,
    /// Dropped to let [`start`] complete.
    starting: Option<oneshot::Sender<()>>,
}

impl Watcher {
    /// Outlives the connection that it rides, as the handoff does.
    async fn until_passed(&mut self, registry: &Arc<Registry>, raised: &Raised) {
        let Raised { handoff, connection } = raised;
        // Until then a saved state may be restored, and the page changes with no person on it.
        if !handoff.status().asks_a_person() {
            self.starting = None;
            handoff.asking().await;
        }
        loop {
            if let Some((attachment, _lease)) =
                &mut registry.reattach(&handoff.tab(), connection).await
                && self.follow(attachment, registry, handoff).await.is_ok()
            {
                return;
            }
            self.timer.start_over();
            sleep(LOOK_EVERY).await;
        }
    }

    async fn follow(
        &mut self,
        attachment: &mut Attachment,
        registry: &Registry,
        handoff: &Handoff,
    ) -> Result<(), CdpError> {
        requests::follow(&attachment.page);
        // A marked response is held until then, and nothing can be looked at while it is.
        if self.timer.has_met_a_wall() {
            self.starting = None;
        }
        let mut finder = WallFinder::new(attachment, registry.policy.clone());
        loop {
            let began = Instant::now();
            let report = finder.look(true).await;
            while let Ok(event) = attachment.events.try_recv() {
                self.note(attachment.tab.as_ref(), &event);
            }
            match report {
                _ if attachment.events.is_closed() || attachment.tab != handoff.tab() => {
                    return Err(CdpError::Closed);
                }
                Ok(report) if self.timer.saw(&report, Instant::now()) => return Ok(()),
                Ok(_) => {}
                Err(_) => self.timer.start_over(),
            }
            self.starting = None;
            // The person's page comes first, however large it is.
            sleep((began.elapsed() * 4).clamp(LOOK_EVERY, LOOK_EVERY * 4)).await;
        }
    }

    fn note(&mut self, tab: &str, event: &Event) {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct RequestEvent {
            request_id: String,
            #[serde(rename = "type", default)]
            kind: String,
            frame_id: Option<String>,
            response: Option<ResponseEvent>,
        }
        #[derive(Deserialize)]
        struct ResponseEvent {
            headers: HashMap<String, String>,
        }
        let Some(RequestEvent { request_id, kind, frame_id, response }) = event.parse() else {
            return;
        };
        let is_top = kind == "Document" && frame_id.as_deref() == Some(tab);
        if is_top {
            self.timer.start_over();
            self.timer.needs_other_way = false;
        }
        match event.method.as_str() {
            "Network.requestWillBeSent" if is_top || kind == "XHR" || kind == "Fetch" => {
                self.timer.request_began(request_id, Instant::now());
            }
            "Network.loadingFinished" | "Network.loadingFailed" => {
                self.timer.request_ended(&request_id);
            }
            "Network.responseReceived" if is_top => {
                self.timer.request_ended(&request_id);
                if let (Some(marks), Some(ResponseEvent { headers })) = (&self.marks, response) {
                    let is_marked = |(name, value): (&String, &String)| {
                        marks.iter().any(|mark| mark.fits(name, value))
                    };
                    self.timer.marked = Some(headers.iter().any(is_marked));
                }
            }
            _ => {}
        }
    }
}
