//! The person's CDP session: the picture, input, prompts and walls.

mod brief;
pub mod screencast;

use tokio::sync::mpsc;

pub use self::brief::{Brief, CLEAN_UP_TIME, Exit, Report, Secrets};
use crate::link::{Attachment, Borrowed};

/// The browser's side of one handoff. It outlives the connections that carry it.
pub struct Stage {
    brief: Brief,
}

/// How the viewer's socket and the human port reach a [`Stage`].
#[derive(Clone)]
pub struct Door;

impl Stage {
    pub fn new(brief: Brief, _borrowed: mpsc::UnboundedReceiver<Borrowed>) -> (Self, Door) {
        (Self { brief }, Door)
    }

    /// Serves the person until the handoff ends, the tab goes or the connection closes.
    pub async fn run(&mut self, mut attachment: Attachment) -> Exit {
        loop {
            tokio::select! {
                () = self.brief.ended() => return Exit::Ended { storage_state: None },
                event = attachment.events.recv() => match event {
                    None => return Exit::LinkLost,
                    Some(event) if event.method == "Target.detachedFromTarget" => return Exit::TabGone,
                    Some(_) => {}
                },
            }
        }
    }
}
