//! Handles for speaking CDP on a browser connection without the agent seeing it.

use std::time::Duration;

use chromiumoxide_cdp::cdp::browser_protocol::target::{
    AttachToBrowserTargetParams, AttachToTargetParams, DetachFromTargetParams,
    GetBrowserContextsParams,
};
use chromiumoxide_types::Command;
use futures_util::FutureExt;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};

use super::{Carrier, CdpError, Control, Event, Passenger, RelayHandle};
use crate::{
    cdp::{
        self, SessionId, TargetId,
        targets::{Contexts, SessionRef},
    },
    handoff::{Code, Refusal},
    routing,
};

/// How long a reply is awaited. An open dialog stalls most commands, input included.
const CALL_TIMEOUT: Duration = Duration::from_secs(15);
/// Events that an attachment may have unread before it is dropped as stuck.
const EVENT_QUEUE: usize = 16_384;

impl From<CdpError> for Refusal {
    fn from(cause: CdpError) -> Self {
        Code::BrowserUnusable.because(cause.to_string())
    }
}

pub type Call = routing::Call<ReplySender, EventSender>;
pub type ReplySender = oneshot::Sender<Result<String, CdpError>>;
pub type EventSender = mpsc::Sender<Event>;

/// A CDP session, or the root of a connection.
///
/// Commands are queued when `send` or `call` is called, in that order, and not when the future is
/// first polled. Drop the future to send without waiting.
#[derive(Debug, Clone)]
pub struct Session {
    relay: RelayHandle,
    id: SessionId,
}

impl Session {
    pub(super) fn new(relay: RelayHandle, id: SessionId) -> Self {
        Self { relay, id }
    }

    /// The flat session's id, which is empty for the root.
    pub fn id(&self) -> &SessionId {
        &self.id
    }

    /// Whether its connection is open, and its agent, if it has one, still there.
    pub fn is_connected(&self) -> bool {
        self.relay.is_open()
    }

    pub fn carrier(&self) -> &Carrier {
        &self.relay.carrier
    }

    pub fn passenger(&self) -> Passenger {
        self.relay.carrier.passenger()
    }

    /// Another session on the same connection.
    pub fn child(&self, id: &SessionId) -> Self {
        Self::new(self.relay.clone(), id.clone())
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

    /// Empty where the browser will not say, as on a page socket.
    pub fn contexts(&self) -> impl Future<Output = Contexts> + use<> {
        self.call(GetBrowserContextsParams {}).map(Result::unwrap_or_default)
    }

    pub(super) fn detach(&self, child: &SessionId) {
        self.send_and_forget(DetachFromTargetParams { session_id: Some(child.clone()) });
    }

    /// Attaches at the root. `events` gets those of the new session and of all below it.
    async fn adopt(
        &self,
        attach: impl Command,
        events: &EventSender,
    ) -> Result<SessionRef, CdpError> {
        decoded(self.queue(&attach.identifier(), &json!(attach), Some(events.clone()))).await
    }

    fn queue(&self, method: &str, params: &Value, adopt: Option<EventSender>) -> RawReply {
        let (reply, answer) = oneshot::channel();
        let (session, method, params) = (self.id.clone(), method.into(), params.to_string());
        self.relay.control(Control::Call(Call {
            session,
            method,
            params,
            reply: Some(reply),
            adopt,
        }));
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
    pub(super) async fn open_browser(relay: &RelayHandle) -> Result<Self, CdpError> {
        let (root, (sender, events)) = (relay.root(), mpsc::channel(EVENT_QUEUE));
        let top = root.adopt(AttachToBrowserTargetParams {}, &sender).await?;
        let browser = root.child(&top.session_id);
        let (page, detach) = (browser.clone(), Detach(browser.clone()));
        Ok(Self { tab: TargetId::default(), page, browser, events, _detach: detach })
    }

    pub(super) async fn open(relay: &RelayHandle, tab: &TargetId) -> Result<Self, CdpError> {
        let root = relay.root();
        let (sender, events) = mpsc::channel(EVENT_QUEUE);
        let attach = AttachToTargetParams { target_id: tab.clone(), flatten: Some(true) };
        let (top, is_page) = match root.adopt(AttachToBrowserTargetParams {}, &sender).await {
            Err(CdpError::Browser(_)) => (root.adopt(attach.clone(), &sender).await?, true),
            browser => (browser?, false),
        };
        let browser = root.child(&top.session_id);
        let detach = Detach(browser.clone());
        let page = if is_page { top } else { browser.call(attach).await? };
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
