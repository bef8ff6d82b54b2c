//! Leaving a connection whose agent has gone or stalled, at a moment when nothing is lost by it.

use std::time::Duration;

use tokio::time::sleep;

use crate::{
    page::blocked,
    person::{
        ViewerHandle,
        input_loop::{Cues, Inbox, InputLoop},
    },
    viewer::ViewerError,
};

/// How long the page may take no input before the old connection is given up on.
const PATIENCE: Duration = Duration::from_secs(5);

/// Carries out the person's input, and returns when the takeover should move to another connection.
pub(super) async fn drive(
    input_loop: &mut InputLoop,
    inbox: &mut Inbox,
    cues: &mut Cues,
    handle: &ViewerHandle,
) {
    let (mut passenger, frame_tree) = (cues.passenger.clone(), cues.frame_tree.clone());
    let is_blocked = || frame_tree.borrow().blocked;
    let orderly = async {
        loop {
            input_loop.run(inbox, cues).await;
            input_loop.let_go().await;
            // The last input, or the answer to a dialog, may yet open one.
            let page = frame_tree.borrow().page.clone();
            let mut changes = frame_tree.clone();
            tokio::select! {
                _ = blocked::round_trip(&page) => {}
                _ = changes.wait_for(|now| now.blocked) => {}
            }
            if !is_blocked() {
                return;
            }
        }
    };
    let stuck = async {
        passenger.must_move().await;
        let (mut progress, mut changes) = (handle.progress.subscribe(), frame_tree.clone());
        loop {
            changes.wait_for(|now| !now.blocked).await.ok();
            tokio::select! {
                _ = progress.changed() => continue,
                () = sleep(PATIENCE) => {}
                () = passenger.jammed() => {}
            }
            if !is_blocked() {
                return;
            }
        }
    };
    tokio::select! {
        () = orderly => {}
        () = stuck => {
            let warning = "The connection to the page broke. Check that it has all that you typed.";
            handle.refuse(ViewerError::Failed, warning);
        }
    }
}
