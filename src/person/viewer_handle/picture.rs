//! Which screencast shows which tab, and to whom.
//!
//! A viewer may ask for its first picture before its socket has opened. The screencast that is
//! started for that waits for the socket, which goes on from the same picture.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use tokio::{
    sync::mpsc,
    time::{sleep, timeout},
};

use super::ViewerHandle;
use crate::{person::screencast::Screencast, relay::Session, viewer::seat::Claim};

/// How long the browser may take over a first picture, and the viewer's socket to follow it.
const PICTURE_TIME: Duration = Duration::from_secs(2);
const SOCKET_TIME: Duration = Duration::from_secs(10);

pub type Updates = mpsc::Receiver<Bytes>;

#[derive(Default)]
pub(super) struct Picture {
    pub cast: Option<Arc<Screencast>>,
    pub hidden: bool,
    pub tab: Option<Session>,
    /// Some tab has been brought to the front.
    pub fronted: bool,
    /// `cast` was started for a viewer that has no socket yet.
    early: Option<Early>,
}

struct Early {
    viewer: String,
    /// What follows the first picture, once that has been handed out.
    updates: Option<Updates>,
}

impl Picture {
    pub fn refresh(&mut self) {
        match (&self.cast, &self.tab) {
            (Some(cast), Some(tab)) if !self.hidden => {
                cast.show(tab.clone());
                self.fronted = true;
            }
            (Some(cast), _) => cast.hide(),
            (None, _) => {}
        }
    }

    /// The screencast for a socket that has just been seated.
    pub fn open(&mut self, viewer: &str) -> (Arc<Screencast>, Updates) {
        let early = self.early.take().filter(|early| early.viewer == viewer);
        match (self.cast.clone(), early.and_then(|early| early.updates)) {
            (Some(cast), Some(updates)) => {
                cast.change_network();
                (cast, updates)
            }
            _ => self.start(),
        }
    }

    fn start(&mut self) -> (Arc<Screencast>, Updates) {
        self.stop();
        let (cast, updates) = Screencast::new();
        let cast = Arc::new(cast);
        (self.cast, self.hidden) = (Some(cast.clone()), false);
        self.refresh();
        (cast, updates)
    }

    pub fn stop(&mut self) {
        self.early = None;
        if let Some(cast) = self.cast.take() {
            cast.hide();
        }
    }

    fn early_of(&mut self, viewer: &str) -> Option<&mut Early> {
        self.early.as_mut().filter(|early| early.viewer == viewer)
    }
}

impl ViewerHandle {
    /// The first update of the picture, for a viewer that is about to be seated. `None` if the seat
    /// is not to be had, or the viewer's socket has come first.
    pub async fn first_picture(&self, viewer: &str) -> Option<Bytes> {
        let mut updates = self.start_early(viewer)?;
        let (handle, expected) = (self.clone(), viewer.to_owned());
        tokio::spawn(async move {
            tokio::select! { () = sleep(SOCKET_TIME) => {}, () = handle.setup.handoff.ended() => {} }
            let mut picture = handle.picture();
            if picture.early_of(&expected).is_some() {
                picture.stop();
            }
        });
        let drawn = async {
            let _probe = updates.recv().await?;
            updates.recv().await
        };
        let update = timeout(PICTURE_TIME, drawn).await.ok()??;
        self.picture().early_of(viewer)?.updates = Some(updates);
        Some(update)
    }

    fn start_early(&self, viewer: &str) -> Option<Updates> {
        let mut picture = self.picture();
        let is_open = self.seat.borrow().is_open_to(viewer, Claim::Arrived);
        if !self.setup.rights.view || !is_open || picture.cast.is_some() {
            return None;
        }
        let (_, updates) = picture.start();
        picture.early = Some(Early { viewer: viewer.into(), updates: None });
        Some(updates)
    }
}
