//! One sidecar as the hub calls it. Nothing that it sends is trusted: every call is bounded in time
//! and size, no redirect is followed, and none of its headers passes by default.

use std::{io, sync::Arc, time::Duration};

use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Method, header};
use http_body_util::{BodyExt, Limited};
use tokio::{sync::Notify, time::timeout};
use tokio_tungstenite::{
    Connector, connect_async_tls_with_config,
    tungstenite::{Error, client::IntoClientRequest},
};

use crate::{
    feed::now_ms,
    handoff::{Code, Refusal},
    human_port::{auth::PROTOCOL, pass::Signer},
    net::{
        self,
        token::Token,
        websocket::{self, ClientSocket},
    },
};

/// The largest message or reply from a sidecar: a snapshot, a picture or a screenshot.
const MAX_BYTES: usize = 16 << 20;
/// Short, as a link waits for it and a starting hub is not ready until each sidecar has been tried.
const CONNECT_TIME: Duration = Duration::from_secs(5);
const MAX_MESSAGE_CHARS: usize = 400;

pub enum Credential {
    /// For a sidecar that the operator named.
    Shared(Token),
    /// For a pod that only wears the label.
    Signed { signer: Arc<Signer>, pod_uid: String },
}

/// What all members are called with.
#[derive(Clone)]
pub struct MemberClient {
    http: reqwest::Client,
    /// How long a sidecar may take to answer.
    pub patience: Duration,
}

impl MemberClient {
    /// Without `tls` the system's certificates are not read, so none need exist.
    pub fn new(patience: Duration, tls: bool) -> reqwest::Result<Self> {
        let http = reqwest::Client::builder()
            .no_proxy()
            .redirect(reqwest::redirect::Policy::none())
            // A kept connection may be to an address that another pod has by now.
            .pool_max_idle_per_host(0)
            .connect_timeout(CONNECT_TIME);
        let http = if tls { http } else { http.tls_certs_only([]) };
        Ok(Self { http: http.build()?, patience })
    }
}

pub struct Member {
    /// The pod's name, or the address of a named sidecar. The sidecar has no say in it.
    pub name: String,
    /// Its human port, without a trailing slash.
    pub base: String,
    pub credential: Credential,
    pub caller: MemberClient,
    /// Cuts short the wait before it is dialled again.
    pub nudge: Notify,
}

/// Why a socket could not be opened, or has closed.
#[derive(Debug, thiserror::Error)]
pub enum MemberFault {
    /// Its process is gone, and with it every handoff that it had.
    #[error("nothing listens on its human port")]
    Gone,
    #[error("it does not answer")]
    Silent,
    #[error("{0}")]
    Other(String),
}

impl From<Error> for MemberFault {
    fn from(error: Error) -> Self {
        match error {
            Error::Io(cause) if cause.kind() == io::ErrorKind::ConnectionRefused => Self::Gone,
            Error::Http(reply) if matches!(reply.status().as_u16(), 401 | 429) => {
                Self::Other("it refuses the hub's token".into())
            }
            Error::Http(reply) => Self::Other(format!("it answers with {}", reply.status())),
            Error::Io(cause) => Self::Other(cause.to_string()),
            Error::Capacity(_) => Self::Other("it sent a message that is too large".into()),
            // These may quote what was sent.
            _ => Self::Other("its connection broke".into()),
        }
    }
}

/// A request to a member. The default is a GET.
#[derive(Default)]
pub struct MemberRequest<'a> {
    pub method: Method,
    /// With its query.
    pub path: &'a str,
    pub body: Bytes,
    /// A link's token, to present instead of the hub's.
    pub link: Option<&'a Token>,
}

impl Member {
    pub fn new(
        name: String,
        base: String,
        credential: Credential,
        caller: MemberClient,
    ) -> Arc<Self> {
        Arc::new(Self { name, base, credential, caller, nudge: Notify::new() })
    }

    fn token(&self) -> String {
        match &self.credential {
            Credential::Shared(token) => token.expose().into(),
            Credential::Signed { signer, pod_uid } => signer.pass(pod_uid, now_ms()),
        }
    }

    /// Opens a WebSocket as the hub, or with a link's token as a viewer.
    pub async fn open(
        &self,
        path: &str,
        link: Option<&Token>,
    ) -> Result<ClientSocket, MemberFault> {
        let address = format!("{}{path}", self.base.replacen("http", "ws", 1));
        let mut request = address.into_client_request()?;
        let (name, value) = match link {
            Some(link) => {
                (header::SEC_WEBSOCKET_PROTOCOL, format!("{PROTOCOL}, {}", link.expose()))
            }
            None => (header::AUTHORIZATION, format!("Bearer {}", self.token())),
        };
        request.headers_mut().insert(name, HeaderValue::try_from(value).map_err(Error::from)?);
        let connector = match self.base.starts_with("https") {
            true => Connector::Rustls(
                net::client_tls().map_err(|cause| MemberFault::Other(cause.to_string()))?,
            ),
            false => Connector::Plain,
        };
        let config = Some(websocket::config(MAX_BYTES));
        let opening = connect_async_tls_with_config(request, config, true, Some(connector));
        let opened = timeout(CONNECT_TIME.min(self.caller.patience), opening).await;
        Ok(opened.map_err(|_| MemberFault::Silent)??.0)
    }

    /// The headers and the body of a successful reply.
    pub async fn call(&self, call: MemberRequest<'_>) -> Result<(HeaderMap, Bytes), Refusal> {
        let token = call.link.map_or_else(|| self.token(), |link| link.expose().into());
        let request = self.caller.http.request(call.method, format!("{}{}", self.base, call.path));
        let exchange = async {
            let reply = request.bearer_auth(token).body(call.body).send();
            let (head, body) = http::Response::from(reply.await.ok()?).into_parts();
            Some((head, Limited::new(body, MAX_BYTES).collect().await.ok()?.to_bytes()))
        };
        let (head, body) = timeout(self.caller.patience, exchange)
            .await
            .map_err(|_| self.failed("did not answer in time (--sidecar-timeout)"))?
            .ok_or_else(|| self.failed("cannot be reached"))?;
        if head.status.is_success() {
            return Ok((head.headers, body));
        }
        Err(match serde_json::from_slice::<Refusal>(&body) {
            // Passed on, it would tell the operator that their own token is wrong.
            Ok(Refusal { code: Code::Unauthorized | Code::RateLimited, .. }) => {
                self.failed("refuses the hub's token")
            }
            Ok(Refusal { code, message }) => code.because(format!("{message:.MAX_MESSAGE_CHARS$}")),
            Err(_) => self.failed(&format!("answered with {}", head.status)),
        })
    }

    pub fn failed(&self, how: &str) -> Refusal {
        Code::BrowserUnusable.because(format!("the sidecar {} {how}", self.name))
    }
}
