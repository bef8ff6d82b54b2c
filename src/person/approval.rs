//! An approval's one picture. Nothing here can send input to the page.
//!
//! Each page has a number. It rises the moment that the tab navigates, before there is a picture of
//! the new page, so that an approval of the old one can never be taken for it.

use std::time::Duration;

use bytes::Bytes;
use futures_util::{FutureExt, future::BoxFuture};
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use super::{
    Exit, PageFrame, ViewerHandle, ended_session,
    foreground::TabSessions,
    process_image, screenshot, send_and_forget,
    shrink::{Shrunk, shrink},
};
use crate::{
    cdp::targets::TargetInfoReply,
    handoff,
    relay::{Attachment, Event},
};

/// The quality at which Chromium's WebP is lossless.
const LOSSLESS: u8 = 100;
const JPEG_QUALITY: u8 = 85;
/// How long a new page gets to load before it is shown as it is.
const LOADING: Duration = Duration::from_millis(1500);
/// A page with an open dialog cannot be captured at all.
const CAPTURE_TIME: Duration = Duration::from_secs(4);
const RETRY: Duration = Duration::from_secs(2);

#[derive(Clone, PartialEq)]
pub struct ApprovalPicture {
    /// Starts at 1, and rises with each navigation.
    pub id: u32,
    /// `None` while this page is being captured.
    pub image: Option<Image>,
}

impl Default for ApprovalPicture {
    fn default() -> Self {
        Self { id: 1, image: None }
    }
}

/// All but `origin` is empty if the browser could not capture the page.
#[derive(Clone, Default, PartialEq)]
pub struct Image {
    pub origin: String,
    pub width: u32,
    pub height: u32,
    /// Small, for the viewer.
    pub webp: Bytes,
    /// For chats, which all take this format.
    pub jpeg: Bytes,
}

impl ViewerHandle {
    /// The number of the page that an approval must name.
    pub fn shot_id(&self) -> u32 {
        self.shot.borrow().id
    }

    /// Waits for a picture of the present page. `None` in a takeover and after the ending.
    pub async fn shot(&self) -> Option<(u32, Image)> {
        let mut shots = self.watch_shots();
        tokio::select! {
            biased;
            () = self.brief.handoff.ended() => None,
            () = async {}, if self.brief.rights.view => None,
            shot = shots.wait_for(|shot| shot.image.is_some()) => {
                shot.ok().and_then(|shot| Some((shot.id, shot.image.clone()?)))
            }
        }
    }

    pub fn watch_shots(&self) -> tokio::sync::watch::Receiver<ApprovalPicture> {
        self.shot.subscribe()
    }
}

pub(super) struct Approval {
    handle: ViewerHandle,
    /// The loader and the address of the page that has the present number.
    loader: Option<String>,
    url: Option<String>,
}

struct PageCapture {
    loader: Option<String>,
    url: Option<String>,
    image: Image,
}

impl Approval {
    pub fn new(handle: ViewerHandle) -> Self {
        Self { handle, loader: None, url: None }
    }

    pub async fn run(&mut self, mut attachment: Attachment) -> Exit {
        let (place, page, handle) =
            (TabSessions::of(&attachment), attachment.page.clone(), self.handle.clone());
        send_and_forget(&page, "Page.enable", json!({}));
        send_and_forget(&page, "Inspector.enable", json!({}));
        let mut capturing = capture(place.clone(), Duration::ZERO);
        loop {
            tokio::select! {
                biased;
                () = handle.brief.handoff.ended() => return Exit::Ended { storage_state: None },
                event = attachment.events.recv() => match event {
                    None => return Exit::ConnectionLost,
                    Some(event) if ended_session(&event).as_deref() == Some(page.id()) => return Exit::TabGone,
                    Some(event) => if let Some(delay) = self.follow(&event) {
                        capturing = capture(place.clone(), delay);
                    },
                },
                captured = &mut capturing => {
                    capturing = match captured.image.webp.is_empty() {
                        true => capture(place.clone(), RETRY),
                        false => std::future::pending().boxed(),
                    };
                    self.publish(captured);
                }
            }
        }
    }

    /// Returns how soon to capture the page again, if `event` calls for that.
    fn follow(&mut self, event: &Event) -> Option<Duration> {
        match event.method.as_str() {
            "Page.frameNavigated" => {
                let PageFrame { loader_id: loader, url, .. } = PageFrame::new_top(event)?;
                (self.loader, self.url) = (None, None);
                self.next_picture();
                let target = self.handle.brief.tab.clone();
                self.handle.brief.handoff.navigated(target, loader, &url);
                Some(LOADING)
            }
            "Page.navigatedWithinDocument" => {
                let moved: Value = event.parse()?;
                let url = moved["url"].as_str().map(str::to_owned);
                (moved["frameId"] == self.handle.brief.tab.as_ref() && url != self.url).then(|| {
                    self.url = url;
                    self.next_picture();
                    LOADING / 3
                })
            }
            "Page.loadEventFired" => Some(Duration::ZERO),
            _ => None,
        }
    }

    fn publish(&mut self, PageCapture { loader, url, image }: PageCapture) {
        // The tab may have navigated while no connection was there to tell of it.
        let differs = |old: &Option<String>, new: &Option<String>| {
            old.is_some() && new.is_some() && old != new
        };
        if differs(&self.loader, &loader) || differs(&self.url, &url) {
            self.next_picture();
        }
        self.loader = loader.or(self.loader.take());
        self.url = url.or(self.url.take());
        self.handle.shot.send_if_modified(|shot| {
            let worse = image.webp.is_empty() && shot.image.is_some();
            !worse && shot.image.replace(image) != shot.image
        });
    }

    fn next_picture(&self) {
        self.handle
            .shot
            .send_modify(|shot| *shot = ApprovalPicture { id: shot.id + 1, image: None });
    }
}

fn capture(place: TabSessions, delay: Duration) -> BoxFuture<'static, PageCapture> {
    async move {
        sleep(delay).await;
        let page = &place.page;
        let info = page.call_untyped::<TargetInfoReply>("Target.getTargetInfo", json!({})).await;
        let url = info.ok().map(|described| described.target_info.url);
        let origin = handoff::origin(url.as_deref().unwrap_or_default());
        let tree =
            timeout(CAPTURE_TIME, page.call_untyped::<Value>("Page.getFrameTree", json!({}))).await;
        let loader = tree
            .ok()
            .and_then(Result::ok)
            .and_then(|tree| tree["frameTree"]["frame"]["loaderId"].as_str().map(str::to_owned));
        let image = match loader {
            Some(_) => pictures(&place).await.unwrap_or_default(),
            None => Image::default(),
        };
        PageCapture { loader, url, image: Image { origin, ..image } }
    }
    .boxed()
}

async fn pictures(place: &TabSessions) -> Option<Image> {
    let displaced = place.come_forward().await;
    let lossless = screenshot(&place.page, "webp", LOSSLESS).await.ok()?;
    let jpeg = screenshot(&place.page, "jpeg", JPEG_QUALITY).await.ok()?;
    drop(displaced);
    let Shrunk { width, height, webp } = process_image(move || shrink(lossless)).await?;
    Some(Image { origin: String::new(), width, height, webp, jpeg })
}
