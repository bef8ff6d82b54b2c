//! An approval's picture as the human port sees it, and the one test that every approval must pass.

use std::time::Duration;

use bytes::Bytes;
use tokio::{sync::watch, time::timeout};

use crate::{
    handoff::{Code, Refusal},
    person::ViewerHandle,
};

/// How long an approval waits to learn what the page says. Less than a hub waits for a sidecar.
const CHECK_TIME: Duration = Duration::from_secs(14);

#[derive(Clone, PartialEq)]
pub struct ApprovalPicture {
    /// Starts at 1. It rises as soon as the page is known to have changed, before there is a new
    /// picture, so that an approval of the old one can never be taken for it.
    pub id: u32,
    /// `None` while this page is being captured.
    pub image: Option<Image>,
}

impl Default for ApprovalPicture {
    fn default() -> Self {
        Self { id: 1, image: None }
    }
}

/// What a person is shown of the page. The picture is empty if the browser could not take one.
#[derive(Clone, Default, PartialEq)]
pub struct Image {
    pub origin: String,
    pub width: u32,
    pub height: u32,
    /// Small, for the viewer.
    pub webp: Bytes,
    /// For chats, which all take this format.
    pub jpeg: Bytes,
    /// The words of an open dialog, which stand in for the picture.
    pub dialog: Option<String>,
    /// Amounts outside the picture that are new since the first one.
    pub out_of_view: Option<String>,
}

impl Image {
    /// It shows nothing of the page, and so cannot be approved.
    pub fn is_blank(&self) -> bool {
        self.jpeg.is_empty() && self.dialog.is_none()
    }
}

#[derive(Default)]
pub struct Shots {
    pub(super) picture: watch::Sender<ApprovalPicture>,
    /// How many checks have been asked for, and up to which they are done. One serves all who wait.
    pub(super) asked: watch::Sender<u64>,
    pub(super) checked: watch::Sender<u64>,
}

impl Shots {
    pub fn clear(&self) {
        self.picture.send_modify(|picture| picture.image = None);
    }

    async fn captured(&self) -> (u32, Image) {
        let mut pictures = self.picture.subscribe();
        loop {
            if let ApprovalPicture { id, image: Some(image) } = pictures.borrow_and_update().clone()
            {
                return (id, image);
            }
            pictures.changed().await.ok();
        }
    }

    async fn replaced(&self, id: u32) {
        self.picture.subscribe().wait_for(|picture| picture.id != id).await.ok();
    }

    /// Has the page read afresh. Returns whether picture `id` still shows it.
    async fn check(&self, id: u32) -> bool {
        let (mut ticket, mut checked) = (0, self.checked.subscribe());
        self.asked.send_modify(|asked| {
            *asked += 1;
            ticket = *asked;
        });
        tokio::select! {
            () = self.replaced(id) => {}
            _ = checked.wait_for(|checked| *checked >= ticket) => {}
        }
        self.picture.borrow().id == id
    }
}

impl ViewerHandle {
    /// Waits for a picture of the present page. `None` in a takeover and after the ending.
    pub async fn shot(&self) -> Option<(u32, Image)> {
        if self.setup.rights.view {
            return None;
        }
        let fresh = async {
            let ApprovalPicture { id, image } = self.shots.picture.borrow().clone();
            if image.is_some_and(|image| !image.is_blank()) {
                self.shots.check(id).await;
            }
            self.shots.captured().await
        };
        tokio::select! {
            biased;
            () = self.setup.handoff.ended() => None,
            shot = fresh => Some(shot),
        }
    }

    pub fn watch_shots(&self) -> watch::Receiver<ApprovalPicture> {
        self.shots.picture.subscribe()
    }

    /// Succeeds if picture `id` showed what the page says now. It also succeeds once the handoff
    /// has ended, when any answer is too late.
    pub async fn confirm_shot(&self, id: u32) -> Result<(), Refusal> {
        let changed =
            || Code::PageChanged.because("the page has changed; look at it again before approving");
        let unseen = || {
            Code::BrowserUnusable.because(
                "the page does not answer, so it cannot be approved yet; try again, or deny",
            )
        };
        let confirm = async {
            let image = tokio::select! {
                biased;
                () = self.shots.replaced(id) => return Err(changed()),
                (_, image) = self.shots.captured() => image,
            };
            if image.is_blank() {
                return Err(unseen());
            }
            if self.shots.check(id).await { Ok(()) } else { Err(changed()) }
        };
        tokio::select! {
            biased;
            () = self.setup.handoff.ended() => Ok(()),
            confirmed = timeout(CHECK_TIME, confirm) => confirmed.map_err(|_| unseen())?,
        }
    }
}
