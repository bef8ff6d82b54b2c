//! `autoResume`: ends a takeover once the wall that was there has been passed.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use serde::Deserialize;
use serde_json::{Value, json};
use tokio::{
    sync::oneshot,
    time::{sleep, timeout},
};

use super::{Obstacle, header::HeaderRule, wall_gone::WallGoneTimer};
use crate::{
    handoff::{By, Ending, Outcome, options::TabChoice},
    page::walls::WallFinder,
    registry::{Handoff, Registry, TabHint},
    relay::{Attachment, CdpError, Event},
};

const LOOK_EVERY: Duration = Duration::from_millis(250);
/// An open dialog stalls every look, and the raise must still be answered.
const START_TIME: Duration = Duration::from_secs(5);

/// Starts watching, if the handoff asks for it.
pub async fn resume(registry: &Arc<Registry>, handoff: &Arc<Handoff>) {
    if handoff.brief.options.auto_resume {
        start(registry, handoff, None).await;
    }
}

/// Completes once the wall is known and the page's requests are followed. A wall that went before
/// that would leave the agent paused until the timeout.
pub(super) async fn start(
    registry: &Arc<Registry>,
    handoff: &Arc<Handoff>,
    known: Option<Obstacle>,
) {
    let (registry, handoff) = (registry.clone(), handoff.clone());
    let (starting, started) = oneshot::channel();
    let (settling, marks) = match known {
        Some(Obstacle::Wall(kind)) => (WallGoneTimer::after(kind), None),
        Some(Obstacle::Marked(marks)) => (WallGoneTimer::after_header(), Some(marks)),
        None => (WallGoneTimer::default(), None),
    };
    let mut watcher = Watcher { settling, marks, starting: Some(starting) };
    tokio::spawn(async move {
        tokio::select! {
            () = handoff.brief.ended() => {}
            () = watcher.until_passed(&registry, &handoff) => {
                handoff.end(Ending::new(Outcome::Resolved, By::Auto)).await;
            }
        }
    });
    drop(timeout(START_TIME, started).await);
}

struct Watcher {
    settling: WallGoneTimer,
    marks: Option<Arc<[HeaderRule]>>,
    /// Dropped to let [`start`] complete.
    starting: Option<oneshot::Sender<()>>,
}

impl Watcher {
    /// Outlives the connection that it rides, as the handoff does.
    async fn until_passed(&mut self, registry: &Arc<Registry>, handoff: &Handoff) {
        let tab = TabChoice { target_id: Some(handoff.brief.tab.clone()), page_url: None };
        loop {
            if let Ok(mut tab) = registry.open_tab(&TabHint::default(), &tab).await
                && self.follow(&mut tab.attachment).await.is_ok()
            {
                return;
            }
            self.settling.start_over();
            sleep(LOOK_EVERY).await;
        }
    }

    async fn follow(&mut self, attachment: &mut Attachment) -> Result<(), CdpError> {
        // Only the start and end of requests matter, so the browser need keep no bodies.
        let small =
            json!({"maxTotalBufferSize": 1, "maxResourceBufferSize": 1, "maxPostDataSize": 1});
        drop(attachment.page.call_untyped::<Value>("Network.enable", small));
        // A marked response is held until then, and nothing can be looked at while it is.
        self.starting.take_if(|_| self.settling.has_met_a_wall());
        let mut finder = WallFinder::new(attachment);
        loop {
            let began = Instant::now();
            let sighting = finder.look(true).await;
            while let Ok(event) = attachment.events.try_recv() {
                self.note(attachment.tab.as_ref(), &event);
            }
            match sighting {
                _ if attachment.events.is_closed() => return Err(CdpError::Closed),
                Ok(sighting) if self.settling.saw(&sighting, Instant::now()) => return Ok(()),
                Ok(_) => {}
                Err(_) => self.settling.start_over(),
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
            self.settling.start_over();
        }
        match event.method.as_str() {
            "Network.requestWillBeSent" if is_top || kind == "XHR" || kind == "Fetch" => {
                self.settling.request_began(request_id, Instant::now());
            }
            "Network.loadingFinished" | "Network.loadingFailed" => {
                self.settling.request_ended(&request_id);
            }
            "Network.responseReceived" if is_top => {
                self.settling.request_ended(&request_id);
                if let (Some(marks), Some(ResponseEvent { headers })) = (&self.marks, response) {
                    let is_marked = |(name, value): (&String, &String)| {
                        marks.iter().any(|mark| mark.fits(name, value))
                    };
                    self.settling.marked = Some(headers.iter().any(is_marked));
                }
            }
            _ => {}
        }
    }
}
