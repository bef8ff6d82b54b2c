//! The person's CDP session: the picture, input, prompts and walls.
//!
//! A [`PersonSession`] serves one handoff, and the human port reaches it through its [`ViewerHandle`]. In a takeover
//! two things run side by side: `takeover` follows the browser's events and never waits for a page,
//! and `input_loop` carries out input in order, waiting as long as that takes.

mod approval;
mod backlog;

mod dialogs;
mod focus;
mod foreground;
mod forms;
mod input;
mod input_loop;
mod qr;
mod screencast;
mod secrets;
mod session_setup;
mod shrink;
mod storage;
mod tabs;
mod takeover;
mod viewer_handle;
mod watch;

use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use chromiumoxide_cdp::cdp::browser_protocol::{
    page::{CaptureScreenshotFormat as ImageFormat, CaptureScreenshotParams},
    target::GetTargetsParams,
};
use serde::Deserialize;
use tokio::sync::{Semaphore, mpsc};

use self::{approval::Approval, takeover::Takeover};
pub use self::{
    approval::{ApprovalPicture, Image},
    qr::scan_qr,
    secrets::Secrets,
    session_setup::{CLEAN_UP_TIME, Exit, SessionSetup},
    storage::storage_state,
    viewer_handle::{KeptSeat, SeatedViewer, ViewerHandle, ViewerState},
    watch::WatchPicture,
};
use crate::{
    cdp::{
        SessionId,
        targets::{SessionRef, TargetInfo, TargetsReply},
    },
    relay::{AgentPrompt, Attachment, CdpError, Event, Session},
};

/// The browser's side of one handoff. It outlives the connections that carry it.
pub struct PersonSession {
    handle: ViewerHandle,
    kind: SessionKind,
}

enum SessionKind {
    Takeover(Box<Takeover>),
    Approval(Approval),
}

impl PersonSession {
    pub fn new(
        setup: SessionSetup,
        agent_prompts: mpsc::Receiver<AgentPrompt>,
    ) -> (Self, ViewerHandle) {
        let (handle, jobs, orders, form_calls) = ViewerHandle::new(setup);
        let kind = if handle.setup.rights.view {
            SessionKind::Takeover(Box::new(Takeover::new(
                handle.clone(),
                jobs,
                orders,
                form_calls,
                agent_prompts,
            )))
        } else {
            SessionKind::Approval(Approval::new(handle.clone(), agent_prompts))
        };
        (Self { handle: handle.clone(), kind }, handle)
    }

    pub fn trail(&self) -> std::sync::Arc<std::sync::Mutex<crate::browser_state::Trail>> {
        self.handle.setup.trail.clone()
    }

    /// Serves the person until the handoff ends, the tab goes or the connection closes.
    pub async fn run(&mut self, attachment: Attachment) -> Exit {
        match &mut self.kind {
            SessionKind::Takeover(takeover) => takeover.run(attachment).await,
            SessionKind::Approval(approval) => approval.run(attachment).await,
        }
    }
}

impl Drop for PersonSession {
    fn drop(&mut self) {
        self.handle.clear();
    }
}

/// Empty if the connection has closed, which its events will tell.
async fn targets(browser: &Session) -> Vec<TargetInfo> {
    let listed = browser.call::<TargetsReply, _>(GetTargetsParams::default()).await;
    listed.map(|listed| listed.target_infos).unwrap_or_default()
}

/// The part of the viewport that is showing. It is never clipped or scaled: for that Chromium
/// changes the tab's emulation, and does not put the agent's back.
async fn screenshot(page: &Session, format: ImageFormat, quality: u8) -> Result<Bytes, CdpError> {
    #[derive(Deserialize)]
    struct ScreenshotReply {
        data: String,
    }
    let params = CaptureScreenshotParams {
        format: Some(format),
        quality: Some(quality.into()),
        ..Default::default()
    };
    let captured: ScreenshotReply = page.call(params).await?;
    BASE64_STANDARD.decode(captured.data).map(Bytes::from).map_err(|_| CdpError::Unreadable)
}

/// Works on a picture off the async threads. That takes a core and tens of megabytes, so all
/// handoffs take turns.
async fn process_image<T: Send + 'static>(
    work: impl FnOnce() -> Option<T> + Send + 'static,
) -> Option<T> {
    static TURN: Semaphore = Semaphore::const_new(1);
    let turn = TURN.acquire().await;
    let working = tokio::task::spawn_blocking(move || {
        let _turn = turn;
        work()
    });
    working.await.ok().flatten()
}

/// The session that `event` says has closed or crashed.
pub fn ended_session(event: &Event) -> Option<SessionId> {
    match event.method.as_str() {
        "Inspector.targetCrashed" => Some(event.session.clone()),
        "Target.detachedFromTarget" => event.parse::<SessionRef>().map(|named| named.session_id),
        _ => None,
    }
}

/// A frame, as in `Page.frameNavigated` and `Page.getFrameTree`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PageFrame {
    parent_id: Option<String>,
    loader_id: String,
    url: String,
    /// What the browser's error page stands for.
    unreachable_url: Option<String>,
}

#[derive(Deserialize)]
struct FrameReply {
    frame: PageFrame,
}

impl PageFrame {
    /// The new top frame, if `event` is a `Page.frameNavigated` for one.
    fn new_top(event: &Event) -> Option<Self> {
        let FrameReply { mut frame } = event.parse()?;
        frame.url = frame.unreachable_url.take().unwrap_or(frame.url);
        frame.parent_id.is_none().then_some(frame)
    }
}
