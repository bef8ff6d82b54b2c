//! `autoResume`: ends a takeover once the wall that was there has been passed.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::sleep;

use super::{header::Mark, settling::Settling};
use crate::{
    browser::walls::Finder,
    desk::{Desk, Handoff, Whereabouts},
    handoff::{By, Ending, Outcome, options::TabChoice},
    link::{Attachment, CdpError, Event},
};

const LOOK_EVERY: Duration = Duration::from_millis(250);

/// Starts watching, if the handoff asks for it.
pub fn resume(desk: &Arc<Desk>, handoff: &Arc<Handoff>) {
    if handoff.brief.options.auto_resume {
        start(desk, handoff, None);
    }
}

/// With `marks`, the wall is a document that came with one of those headers.
pub(super) fn start(desk: &Arc<Desk>, handoff: &Arc<Handoff>, marks: Option<Arc<[Mark]>>) {
    let (desk, handoff) = (desk.clone(), handoff.clone());
    tokio::spawn(async move {
        let mut settling = Settling::default();
        settling.marked = marks.is_some().then_some(true);
        let mut watcher = Watcher { settling, marks };
        tokio::select! {
            () = handoff.brief.ended() => {}
            () = watcher.until_passed(&desk, &handoff) => {
                handoff.end(Ending::new(Outcome::Resolved, By::Auto)).await;
            }
        }
    });
}

struct Watcher {
    settling: Settling,
    marks: Option<Arc<[Mark]>>,
}

impl Watcher {
    /// Outlives the connection that it rides, as the handoff does.
    async fn until_passed(&mut self, desk: &Arc<Desk>, handoff: &Handoff) {
        let tab = TabChoice { target_id: Some(handoff.brief.tab.clone()), page_url: None };
        loop {
            if let Ok(mut tab) = desk.open_tab(&Whereabouts::default(), &tab).await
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
        drop(attachment.page.call::<Value>("Network.enable", small));
        let mut finder = Finder::new(attachment);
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
            // The person's page comes first, however large it is.
            sleep((began.elapsed() * 4).clamp(LOOK_EVERY, LOOK_EVERY * 4)).await;
        }
    }

    fn note(&mut self, tab: &str, event: &Event) {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Request {
            request_id: String,
            #[serde(rename = "type", default)]
            kind: String,
            frame_id: Option<String>,
            response: Option<Response>,
        }
        #[derive(Deserialize)]
        struct Response {
            headers: HashMap<String, String>,
        }
        let Some(Request { request_id, kind, frame_id, response }) = event.parse() else { return };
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
                if let (Some(marks), Some(Response { headers })) = (&self.marks, response) {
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
