//! One sidecar as the hub calls it. Nothing that it sends is trusted: every call is bounded in time
//! and size, no redirect is followed, and none of its headers passes by default.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Method, header, response::Parts};
use http_body_util::{BodyExt, Full, Limited};
use hyper_util::rt::TokioIo;
use tokio::{sync::Notify, time::timeout};
use tokio_tungstenite::{
    client_async_with_config,
    tungstenite::{Error, client::IntoClientRequest},
};
use tokio_util::task::AbortOnDropHandle;
use url::{Position, Url};

use super::{
    sanitize::with_namespace,
    transport::{MemberFault, Transport},
};
use crate::{
    feed::now_ms,
    handoff::{Code, Labels, Refusal},
    human_port::{auth::PROTOCOL, pass::Signer, voucher},
    lock,
    net::{
        token::Token,
        websocket::{self, ClientSocket},
    },
    policy::Person,
    public_url::is_local,
    sharing::Owner,
};

/// The largest message or reply from a sidecar: a snapshot, a picture or a screenshot.
const MAX_BYTES: usize = 16 << 20;
/// Short, as a link waits for it and a starting hub is not ready until each sidecar has been tried.
const CONNECT_TIME: Duration = Duration::from_secs(5);
const MAX_MESSAGE_CHARS: usize = 400;

pub enum Credential {
    /// For a sidecar that the operator named.
    Shared { token: Token, signer: Option<Arc<Signer>> },
    /// For a pod that only wears the label.
    Signed { signer: Arc<Signer>, pod_uid: String },
}

pub struct Member {
    /// The pod's name, or the address of a named sidecar. The sidecar has no say in it.
    pub name: String,
    /// The pod's namespace and service account, as Kubernetes reports them.
    pub owner: Owner,
    /// Its `--label`s, as it last gave them.
    labels: Mutex<Labels>,
    pub address: Url,
    transport: Transport,
    pub credential: Credential,
    /// How long it may take to answer.
    pub patience: Duration,
    /// Cuts short the wait before it is dialled again.
    pub nudge: Notify,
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
    /// Who is asking, if the hub has established that.
    pub person: Option<&'a Person>,
}

impl Member {
    pub fn new(
        name: String,
        owner: Owner,
        address: Url,
        transport: Transport,
        credential: Credential,
        patience: Duration,
    ) -> Arc<Self> {
        let (labels, nudge) = Default::default();
        Arc::new(Self { name, owner, labels, address, transport, credential, patience, nudge })
    }

    /// Whether nobody on the network can read what it is sent, or take its place.
    pub fn is_private(&self) -> bool {
        match self.transport {
            Transport::Pod { .. } => true,
            Transport::AsAddressed => {
                self.owner.is_shared()
                    && (self.address.scheme() == "https" || is_local(&self.address))
            }
            Transport::Refused => false,
        }
    }

    pub fn set_labels(&self, labels: Labels) {
        *lock(&self.labels) = labels;
    }

    /// The labels by which it is in a scope.
    pub fn scope(&self) -> Labels {
        with_namespace(lock(&self.labels).clone(), self.owner.namespace())
    }

    fn vouch(&self, person: &Person, path: &str) -> String {
        let keys = match &self.credential {
            Credential::Shared { token, signer } => (Some(token), signer.as_deref()),
            Credential::Signed { signer, .. } => (None, Some(&**signer)),
        };
        voucher::write(person, path.split('?').next().unwrap_or_default(), keys, now_ms())
    }

    fn token(&self) -> String {
        match &self.credential {
            Credential::Shared { token, .. } => token.expose().into(),
            Credential::Signed { signer, pod_uid } => signer.pass(pod_uid, now_ms()),
        }
    }

    /// Opens a WebSocket as the hub, or with a link's token as a viewer.
    pub async fn open(
        &self,
        path: &str,
        link: Option<&Token>,
        person: Option<&Person>,
    ) -> Result<ClientSocket, MemberFault> {
        let base = self.address.as_str().trim_end_matches('/').replacen("http", "ws", 1);
        let mut request = format!("{base}{path}").into_client_request()?;
        let (name, value) = match link {
            Some(link) => {
                (header::SEC_WEBSOCKET_PROTOCOL, format!("{PROTOCOL}, {}", link.expose()))
            }
            None => (header::AUTHORIZATION, format!("Bearer {}", self.token())),
        };
        request.headers_mut().insert(name, HeaderValue::try_from(value).map_err(Error::from)?);
        if let Some(person) = person {
            let value = HeaderValue::try_from(self.vouch(person, path)).map_err(Error::from)?;
            request.headers_mut().insert(voucher::HEADER, value);
        }
        // Unboxed, the handshakes would take their room for as long as the caller keeps the socket.
        let opening = Box::pin(async {
            let stream = self.transport.connect(&self.address).await?;
            let config = Some(websocket::config(MAX_BYTES));
            Ok(client_async_with_config(request, stream, config).await?.0)
        });
        timeout(CONNECT_TIME.min(self.patience), opening).await.map_err(|_| MemberFault::Silent)?
    }

    async fn exchange(&self, call: MemberRequest<'_>) -> anyhow::Result<(Parts, Bytes)> {
        let token = call.link.map_or_else(|| self.token(), |link| link.expose().into());
        let mut request = http::Request::builder()
            .method(call.method)
            .uri(format!("{}{}", self.address.path().trim_end_matches('/'), call.path))
            .header(header::HOST, &self.address[Position::BeforeHost..Position::AfterPort])
            .header(header::AUTHORIZATION, format!("Bearer {token}"));
        if let Some(person) = call.person {
            request = request.header(voucher::HEADER, self.vouch(person, call.path));
        }
        let request = request.body(Full::new(call.body))?;
        let stream = timeout(CONNECT_TIME, self.transport.connect(&self.address)).await??;
        let (mut sender, connection) =
            hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
        let _connection = AbortOnDropHandle::new(tokio::spawn(connection));
        let (head, body) = sender.send_request(request).await?.into_parts();
        let body = Limited::new(body, MAX_BYTES).collect().await;
        Ok((head, body.map_err(anyhow::Error::from_boxed)?.to_bytes()))
    }

    /// The headers and the body of a successful reply.
    pub async fn call(&self, call: MemberRequest<'_>) -> Result<(HeaderMap, Bytes), Refusal> {
        let (head, body) = timeout(self.patience, self.exchange(call))
            .await
            .map_err(|_| self.failed("did not answer in time (--sidecar-timeout)"))?
            .map_err(|_| self.failed("cannot be reached"))?;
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
