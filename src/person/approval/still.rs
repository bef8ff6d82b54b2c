//! The picture beside a rule's ask. What is approved there is the request, so the picture is taken
//! once, is never compared with the page, and may be missing.

use std::time::Duration;

use chromiumoxide_cdp::cdp::browser_protocol::target::GetTargetInfoParams;
use tokio::time::timeout;

use super::{Image, reader::Reader};
use crate::{
    cdp::targets::TargetInfoReply,
    handoff,
    person::{PersonSession, foreground::TabSessions},
    relay::Attachment,
};

/// A chat's message waits for the picture, so it is given up after this long.
const PICTURE_TIME: Duration = Duration::from_secs(8);
/// A tab that has not been photographed by then may be behind another.
const FRONT_TIME: Duration = Duration::from_secs(1);

impl PersonSession {
    /// `attach` also gives whatever keeps its connection open.
    pub async fn take_still<T>(
        &self,
        attach: impl Future<Output = Option<(Attachment, T)>>,
        may_come_forward: impl Fn() -> bool,
    ) {
        let (shots, presence) = (&self.handle.shots, &self.handle.setup.handoff);
        shots.checked.send_replace(u64::MAX);
        let mut image = Image::default();
        let take = async {
            let (attachment, _connection) = attach.await?;
            let tab = TabSessions::of(&attachment);
            let info = tab.page.call::<TargetInfoReply, _>(GetTargetInfoParams::default()).await;
            let url = info.ok()?.target_info.url;
            image.origin = handoff::origin(&url);
            presence.found_page(&url);
            let reader = Reader::new(tab.clone());
            let come_forward = async {
                tokio::time::sleep(FRONT_TIME).await;
                let _displaced = if may_come_forward() { tab.come_forward().await } else { None };
                std::future::pending().await
            };
            let pictures = tokio::select! { taken = reader.pictures() => taken, never = come_forward => never };
            image = image.clone().with_pictures(pictures).await;
            Some(())
        };
        timeout(PICTURE_TIME, take).await.ok();
        shots.picture.send_modify(|picture| picture.image = Some(image));
    }
}
