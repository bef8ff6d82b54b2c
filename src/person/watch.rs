//! Shows a tab to someone who only watches.
//!
//! The agent must not notice. So no CDP domain is enabled, which keeps dialogs the agent's, the tab
//! is never brought forward, and nothing is emulated.

mod masks;

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use serde::Deserialize;
use tokio::{
    sync::{mpsc, watch},
    time::sleep,
};

use self::masks::Masks;
use super::{ImageFormat, ended_session, screencast::Screencast, screenshot};
use crate::{
    cdp::ContextId,
    relay::{Attachment, Session, SharedVault},
};

/// How often a tab in the background is made to draw.
const REDRAW_EVERY: Duration = Duration::from_millis(500);

/// One watcher's picture.
pub struct WatchPicture(Screencast);

/// Stops the capture when it is dropped.
struct Capturing<'a>(&'a Screencast);

impl Drop for Capturing<'_> {
    fn drop(&mut self) {
        self.0.hide();
    }
}

impl WatchPicture {
    pub fn new() -> (Self, mpsc::Receiver<Bytes>) {
        let (cast, updates) = Screencast::new();
        (Self(cast), updates)
    }

    pub fn acknowledge(&self, message: &[u8]) {
        self.0.acknowledge(message);
    }

    /// Shows the tab until it is gone, or until `may_show` fails, which is asked for every frame.
    pub async fn show(
        &self,
        mut tab: Attachment,
        context: ContextId,
        vault: Arc<SharedVault>,
        may_show: impl Fn() -> bool,
    ) {
        #[derive(Deserialize)]
        struct Visibility {
            visible: bool,
        }
        let (page, is_visible) = (tab.page.clone(), watch::Sender::new(true));
        let mut masks = Masks::new(vault, page.clone(), tab.tab.clone(), context);
        self.0.show_where_it_is(page.clone());
        let _capturing = Capturing(&self.0);
        let follow = async {
            while let Some(event) = tab.events.recv().await {
                if ended_session(&event).is_some() {
                    return;
                }
                if event.method == "Page.screencastVisibilityChanged" {
                    is_visible
                        .send_replace(event.parse().is_none_or(|Visibility { visible }| visible));
                } else if event.method == "Page.screencastFrame" {
                    match (masks.cover(&event).await, may_show()) {
                        (_, false) => return,
                        (true, true) => self.0.frame(event),
                        (false, true) => self.0.navigated(),
                    }
                }
            }
        };
        tokio::select! {
            () = follow => {}
            () = draw_while_hidden(&page, is_visible.subscribe()) => {}
        }
    }
}

async fn draw_while_hidden(page: &Session, mut is_visible: watch::Receiver<bool>) {
    while is_visible.wait_for(|visible| !visible).await.is_ok() {
        redraw(page).await;
        sleep(REDRAW_EVERY).await;
    }
}

/// Chromium's screencast of a background tab repeats the last frame that was drawn. A screenshot
/// makes it draw a new one, and the page stays hidden. Returns whether it did.
async fn redraw(page: &Session) -> bool {
    screenshot(page, ImageFormat::Jpeg, 1).await.is_ok()
}
