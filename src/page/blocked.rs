//! Tabs that take no input: finding them, freeing them, and keeping them from becoming so.
//!
//! While the browser shows a window of its own over a tab, as for a passkey or a link to an app, it
//! drops all input to that tab and reports success. No event or picture shows such a window.

use std::time::Duration;

use chromiumoxide_cdp::cdp::{
    browser_protocol::{
        input::{DispatchKeyEventParams, DispatchKeyEventType},
        page, target,
    },
    js_protocol::runtime,
};
use futures_util::{FutureExt, StreamExt, future::join_all, stream::FuturesUnordered};
use serde::Deserialize;
use serde_json::Value;
use tokio::time::{error::Elapsed, sleep, timeout};

use crate::{
    cdp::WORLD_NAME,
    handoff::origin,
    relay::{CdpError, Session},
};

const SCRIPT: &str = include_str!("blocked.js");
const MOST_FRAMES: usize = 64;
/// A page answers no script while it is busy, has a dialog open or is navigating.
const FRAME_TIME: Duration = Duration::from_secs(1);
/// Keys to send, and how many of them must seem dropped before the page is asked. On a busy machine
/// any one answer can be wrong, either way.
const ROUNDS: [(usize, usize); 5] = [(2, 1), (16, 14), (16, 14), (16, 14), (16, 14)];
/// Wrong answers come in runs.
const BETWEEN_ROUNDS: Duration = Duration::from_millis(15);

/// Only a move to another site closes the browser's windows. This page comes straight back.
pub const DETOUR: &str = "data:text/html,<script>history.back()</script>";

/// Sends input that the page's main thread takes in turn, but makes no event of. Unlike a script, it
/// is answered during a navigation.
pub fn round_trip(page: &Session) -> impl Future<Output = Result<(), CdpError>> + use<> {
    let key = DispatchKeyEventParams::new(DispatchKeyEventType::Char);
    page.send(DispatchKeyEventParams { is_system_key: Some(true), ..key })
}

/// Whether a key is answered before a later command that never leaves the browser's own process.
async fn seems_dropped(page: &Session) -> Result<bool, CdpError> {
    let key = round_trip(page).map(|sent| sent.map(|()| true));
    let later = page.send(target::GetTargetInfoParams::default()).map(|sent| sent.map(|()| false));
    // They come out in the order of their answers.
    let answers = FuturesUnordered::from_iter([later.boxed(), key.boxed()]);
    Ok(answers.collect::<Vec<_>>().await.into_iter().collect::<Result<Vec<_>, _>>()?[0])
}

/// A tab's own session, and those of its cross-site frames.
#[derive(Clone)]
pub struct TabFrames {
    pub page: Session,
    pub frames: Vec<Session>,
}

impl TabFrames {
    /// Fails if a frame will not say. Waits for as long as the page is busy.
    /// A page that takes input almost never sees this.
    pub async fn drops_input(&self) -> Result<bool, CdpError> {
        for (tries, needed) in ROUNDS {
            let answers = join_all((0..tries).map(|_| seems_dropped(&self.page))).await;
            let answers = answers.into_iter().collect::<Result<Vec<_>, _>>()?;
            if answers.iter().filter(|dropped| **dropped).count() < needed {
                return Ok(false);
            }
            sleep(BETWEEN_ROUNDS).await;
        }
        if !self.ask_all("listenForKey").await? {
            return Err(CdpError::Unreadable);
        }
        self.page.send(DispatchKeyEventParams::new(DispatchKeyEventType::KeyUp)).await?;
        Ok(!self.ask_all("heardKey").await?)
    }

    /// An offer to fill in a passkey also waits, but leaves the page usable and so does not count.
    pub async fn waits_for_passkey(&self) -> bool {
        self.ask("waitsForPasskey").await.is_some() && self.drops_input().await.unwrap_or(false)
    }

    /// The page's request fails as `AbortError`. Returns the origin that had made one.
    pub async fn cancel_passkey(&self) -> Option<String> {
        self.ask("cancelPasskey").await
    }

    /// Undoes [`refuse_apps`] in the present documents.
    pub async fn allow_apps(&self) {
        self.ask("allowApps").await;
    }

    /// Calls a function of the script in every frame. Returns the origin of one that says yes.
    async fn ask(&self, function: &str) -> Option<String> {
        self.answers(function).await.into_iter().find_map(|answer| answer.ok()?)
    }

    /// Whether any frame says yes, once all have answered.
    async fn ask_all(&self, function: &str) -> Result<bool, CdpError> {
        let answers: Result<Vec<_>, _> = self.answers(function).await.into_iter().collect();
        Ok(answers.map_err(|_| CdpError::Timeout)?.iter().any(Option::is_some))
    }

    async fn answers(&self, function: &str) -> Vec<Result<Option<String>, Elapsed>> {
        let sessions = [&self.page].into_iter().chain(&self.frames).take(MOST_FRAMES);
        join_all(sessions.map(|session| timeout(FRAME_TIME, ask_session(session, function)))).await
    }
}

/// Stops a session's frames from following links to apps, now and in documents to come.
pub fn refuse_apps(session: &Session) {
    session.send_and_forget(page::AddScriptToEvaluateOnNewDocumentParams {
        world_name: Some(WORLD_NAME.into()),
        run_immediately: Some(true),
        ..page::AddScriptToEvaluateOnNewDocumentParams::new(call_of("refuseApps"))
    });
}

/// The scheme of an address that the browser would pass to another program.
pub fn app_scheme(address: &str) -> Option<String> {
    const WEB: [&str; 8] =
        ["http", "https", "about", "blob", "data", "file", "filesystem", "javascript"];
    let url = url::Url::parse(address).ok()?;
    let is_web = WEB.contains(&url.scheme()) || url.scheme().starts_with("chrome");
    (!is_web).then(|| url.scheme().into())
}

fn call_of(function: &str) -> String {
    format!("{SCRIPT}blocked.{function}()")
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct FrameNode {
    frame: Frame,
    #[serde(default)]
    child_frames: Vec<FrameNode>,
}

#[derive(Deserialize)]
struct Frame {
    id: page::FrameId,
    url: String,
}

async fn ask_session(session: &Session, function: &str) -> Option<String> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct FrameTreeReply {
        frame_tree: FrameNode,
    }
    let FrameTreeReply { frame_tree } = session.call(page::GetFrameTreeParams {}).await.ok()?;
    let (mut nodes, mut asked) = (vec![frame_tree], Vec::new());
    while let Some(FrameNode { frame, child_frames }) =
        nodes.pop().filter(|_| asked.len() < MOST_FRAMES)
    {
        nodes.extend(child_frames);
        asked.push(ask_frame(session, frame, function));
    }
    join_all(asked).await.into_iter().flatten().next()
}

async fn ask_frame(session: &Session, frame: Frame, function: &str) -> Option<String> {
    let world = page::CreateIsolatedWorldParams {
        world_name: Some(WORLD_NAME.into()),
        ..page::CreateIsolatedWorldParams::new(frame.id)
    };
    let world: page::CreateIsolatedWorldReturns = session.call(world).await.ok()?;
    let script = runtime::EvaluateParams {
        context_id: Some(world.execution_context_id),
        await_promise: Some(true),
        silent: Some(true),
        ..runtime::EvaluateParams::new(call_of(function))
    };
    let answer: Value = session.call(script).await.ok()?;
    (answer["result"]["value"] == true).then(|| origin(&frame.url))
}
