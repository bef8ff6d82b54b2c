//! Handles for speaking CDP on a browser connection without the agent seeing it.

use std::time::Duration;

use chromiumoxide_types::Command;
use futures_util::FutureExt;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};

use super::{Control, Passenger, RelayHandle};
use crate::{
    cdp::{
        self, SessionId, TargetId,
        targets::{Contexts, SessionRef},
    },
    handoff::{Code, Refusal},
};

/// How long a reply is awaited. An open dialog stalls most commands, input included.
const CALL_TIMEOUT: Duration = Duration::from_secs(15);
/// Events that an attachment may have unread before it is dropped as stuck.
const EVENT_QUEUE: usize = 16_384;

#[derive(Debug, Clone, thiserror::Error)]
pub enum CdpError {
    #[error("the browser answered: {0}")]
    Browser(String),
    #[error("the browser's session or connection closed")]
    Closed,
    #[error("the browser did not answer in time")]
    Timeout,
    #[error("the browser's answer could not be read")]
    Unreadable,
}

impl From<CdpError> for Refusal {
    fn from(cause: CdpError) -> Self {
        Code::BrowserUnusable.because(cause.to_string())
    }
}

/// One command of ours, on its way to the connection that carries it.
#[derive(Debug)]
pub struct Call {
    pub session: String,
    pub method: String,
    pub params: String,
    /// Receives the raw `result`.
    pub reply: oneshot::Sender<Result<String, CdpError>>,
    /// For an attach at the root: receives the events of the new session and all below it.
    pub adopt: Option<mpsc::Sender<Event>>,
}

/// A CDP session, or the root of a connection.
///
/// Commands are queued when `send` or `call` is called, in that order, and not when the future is
/// first polled. Drop the future to send without waiting.
#[derive(Debug, Clone)]
pub struct Session {
    relay: RelayHandle,
    id: String,
}

impl Session {
    pub(super) fn new(relay: RelayHandle, id: String) -> Self {
        Self { relay, id }
    }

    /// The flat session's id, or `""` for the root.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// Whether its connection is open, and its agent, if it has one, still there.
    pub fn is_connected(&self) -> bool {
        self.relay.is_open()
    }

    pub fn passenger(&self) -> Passenger {
        self.relay.carrier.passenger()
    }

    /// Another session on the same connection.
    pub fn child(&self, id: &SessionId) -> Self {
        Self::new(self.relay.clone(), id.as_ref().into())
    }

    /// For a command whose reply says only that it worked.
    pub fn send<C: Command>(
        &self,
        command: C,
    ) -> impl Future<Output = Result<(), CdpError>> + use<C> {
        self.call::<IgnoredAny, C>(command).map(|reply| reply.map(drop))
    }

    pub fn send_and_forget(&self, command: impl Command) {
        drop(self.send(command));
    }

    /// `T` names only the fields that the caller reads, as whole replies differ between browsers.
    pub fn call<T: DeserializeOwned, C: Command>(
        &self,
        command: C,
    ) -> impl Future<Output = Result<T, CdpError>> + use<T, C> {
        decoded(self.queue(&command.identifier(), &json!(command), None))
    }

    pub fn call_untyped<T: DeserializeOwned>(
        &self,
        method: &str,
        params: Value,
    ) -> impl Future<Output = Result<T, CdpError>> + use<T> {
        decoded(self.queue(method, &params, None))
    }

    /// Empty where the browser will not say, as on a page socket.
    pub fn contexts(&self) -> impl Future<Output = Contexts> + use<> {
        self.call_untyped("Target.getBrowserContexts", json!({})).map(Result::unwrap_or_default)
    }

    pub(super) fn detach(&self, child: &str) {
        self.queue("Target.detachFromTarget", &json!({"sessionId": child}), None);
    }

    fn queue(&self, method: &str, params: &Value, adopt: Option<mpsc::Sender<Event>>) -> RawReply {
        let (reply, answer) = oneshot::channel();
        let (session, method, params) = (self.id.clone(), method.into(), params.to_string());
        self.relay.control(Control::Call(Call { session, method, params, reply, adopt }));
        answer
    }
}

type RawReply = oneshot::Receiver<Result<String, CdpError>>;

async fn decoded<T: DeserializeOwned>(reply: RawReply) -> Result<T, CdpError> {
    cdp::decode(&raw(reply).await?).map_err(|_| CdpError::Unreadable)
}

async fn raw(reply: RawReply) -> Result<String, CdpError> {
    let reply = tokio::time::timeout(CALL_TIMEOUT, reply).await.map_err(|_| CdpError::Timeout)?;
    reply.map_err(|_| CdpError::Closed)?
}

#[derive(Clone)]
pub struct Event {
    /// The session that it came on.
    pub session: SessionId,
    pub method: String,
    /// The raw `params`.
    pub params: String,
}

impl Event {
    pub fn parse<T: DeserializeOwned>(&self) -> Option<T> {
        cdp::decode(&self.params).ok()
    }
}

/// Leaves out the parameters, which hold frames and page text.
impl std::fmt::Debug for Event {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Event({})", self.method)
    }
}

/// A tree of hidden sessions on one tab. Whatever is attached through them is hidden too.
/// Dropping it detaches them all.
#[derive(Debug)]
pub struct Attachment {
    pub tab: TargetId,
    pub page: Session,
    /// The browser target's session. On a `/devtools/page/` socket, which has none, it is `page`.
    pub browser: Session,
    /// Ends when the connection closes. The tab's own end is a `Target.detachedFromTarget` for
    /// `page`, or on a page socket the end of this channel.
    pub events: mpsc::Receiver<Event>,
    _detach: Detach,
}

impl Attachment {
    pub(super) async fn open(relay: &RelayHandle, tab: &TargetId) -> Result<Self, CdpError> {
        let root = relay.root();
        let (sender, events) = mpsc::channel(EVENT_QUEUE);
        let adopt = |method, params| {
            decoded::<SessionRef>(root.queue(method, params, Some(sender.clone())))
        };
        let (attach, none) = (json!({"targetId": tab, "flatten": true}), json!({}));
        let (top, is_page) = match adopt("Target.attachToBrowserTarget", &none).await {
            Err(CdpError::Browser(_)) => (adopt("Target.attachToTarget", &attach).await?, true),
            browser => (browser?, false),
        };
        let browser = root.child(&top.session_id);
        let detach = Detach(browser.clone());
        let page = match is_page {
            true => top,
            false => browser.call_untyped("Target.attachToTarget", attach.clone()).await?,
        };
        let page = root.child(&page.session_id);
        Ok(Self { tab: tab.clone(), page, browser, events, _detach: detach })
    }
}

#[derive(Debug)]
struct Detach(Session);

impl Drop for Detach {
    fn drop(&mut self) {
        self.0.relay.root().detach(&self.0.id);
    }
}
