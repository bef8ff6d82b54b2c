//! Finds the tab and the context that a request came from. The browser names only its frame.

use std::collections::HashMap;

use chromiumoxide_cdp::cdp::browser_protocol::{
    page::FrameId, storage::GetStorageKeyParams, target::GetTargetInfoParams,
};
use futures_util::future::join_all;

use super::blind_spots::{targets, visit};
use crate::{
    cdp::{
        ContextId, TargetId,
        targets::{TargetInfo, TargetInfoReply},
    },
    relay::{CdpError, Session},
};

const MOST_FRAMES: usize = 1024;

/// A service worker has no tab, and a tab that has closed has neither.
pub(super) type Place = (Option<TargetId>, Option<ContextId>);

pub(super) struct Places {
    browser: Session,
    known: HashMap<TargetId, Place>,
}

impl Places {
    pub fn new(browser: Session) -> Self {
        Self { browser, known: HashMap::new() }
    }

    pub async fn find(&mut self, frame: TargetId) -> Place {
        if let Some(place) = self.known.get(&frame) {
            return place.clone();
        }
        let described = self.browser.call(GetTargetInfoParams { target_id: Some(frame.clone()) });
        let found = match described.await {
            Ok(TargetInfoReply { target_info }) if target_info.kind != "iframe" => {
                Some(target_info)
            }
            _ => self.tab_with(&frame).await,
        };
        let place = found.map_or((None, None), |info| {
            (info.is_page().then(|| info.target_id.clone()), info.browser_context_id)
        });
        if self.known.len() >= MOST_FRAMES {
            self.known.clear();
        }
        self.known.insert(frame, place.clone());
        place
    }

    /// The browser's own process answers this, so a busy page does not delay it as it would a
    /// reading of the frame tree.
    async fn tab_with(&self, frame: &TargetId) -> Option<TargetInfo> {
        let has_frame = async |tab: TargetInfo| {
            let key = GetStorageKeyParams { frame_id: Some(FrameId::new(frame.as_ref())) };
            match visit(&self.browser, &tab.target_id, async |page| page.send(key).await).await {
                Ok(()) => Some(tab),
                Err(CdpError::Browser(cause)) if cause.contains("opaque") => Some(tab),
                Err(_) => None,
            }
        };
        let tabs = targets(&self.browser).await.ok()?.into_iter().filter(TargetInfo::is_page);
        join_all(tabs.map(has_frame)).await.into_iter().flatten().next()
    }
}
