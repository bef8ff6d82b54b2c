//! Reaches the browser: a remote one by its address, or a local one that handback runs.

pub mod address;
mod failure;
pub mod local;
mod scratch;

use std::{
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Method, Response, StatusCode, header};
use serde_json::Value;
use tokio::net::TcpStream;
use tokio_tungstenite::{
    Connector,
    tungstenite::{Error, client::IntoClientRequest, protocol::WebSocketConfig},
};

use self::local::LocalBrowser;
pub use self::{
    address::Address,
    failure::{Failure, end_to_end, relay},
};
use crate::net::{self, websocket::ClientSocket};

/// Browserless keeps an upgrade waiting while its queue is full, so this is generous.
const ANSWER_TIME: Duration = Duration::from_secs(300);
/// For a host that drops packets, which the system would keep trying for minutes.
const CONNECT_TIME: Duration = Duration::from_secs(10);
const RETRY_EVERY: Duration = Duration::from_millis(100);
/// `/json/protocol`, the largest answer, is under 2 MiB.
const MAX_ANSWER: usize = 32 << 20;

pub enum Source {
    Remote(Address),
    Local(LocalBrowser),
}

pub struct Upstream {
    source: Source,
    /// How long a browser that is not listening yet is waited for.
    wait: Duration,
    /// Chromium refuses a `Host` that is a name, and virtual hosts need it. Its refusal tells which.
    wants_localhost: AtomicBool,
    http: OnceLock<Result<reqwest::Client, String>>,
}

/// What an agent asked for. The default is the upstream's own browser.
#[derive(Debug, Clone, Default)]
pub struct UpstreamRequest {
    pub path: Option<String>,
    pub query: Option<String>,
    /// End-to-end headers only.
    pub headers: HeaderMap,
}

impl Upstream {
    pub fn new(source: Source, wait: Duration) -> Arc<Self> {
        Arc::new(Self {
            source,
            wait,
            wants_localhost: AtomicBool::new(false),
            http: OnceLock::new(),
        })
    }

    pub async fn base(&self) -> Result<Address, Failure> {
        match &self.source {
            Source::Remote(address) => Ok(address.clone()),
            Source::Local(browser) => {
                browser.address().await.map_err(|cause| Failure::Unreachable(format!("{cause:#}")))
            }
        }
    }

    /// Stops a local browser.
    pub async fn close(&self) {
        if let Source::Local(browser) = &self.source {
            browser.stop().await;
        }
    }

    /// Opens a socket, and returns the address that it turned out to have.
    pub async fn dial(
        &self,
        wanted: &UpstreamRequest,
        config: WebSocketConfig,
    ) -> Result<(ClientSocket, Address), Failure> {
        let dialled = self.patiently(|| self.dial_once(wanted, config)).await;
        dialled.inspect_err(Failure::count)
    }

    async fn dial_once(
        &self,
        wanted: &UpstreamRequest,
        config: WebSocketConfig,
    ) -> Result<(ClientSocket, Address), Failure> {
        let address =
            self.base().await?.with(wanted.path.as_deref().unwrap_or("/"), wanted.query.as_deref());
        let is_bare = address.path() == "/";
        if address.is_socket || !is_bare {
            // Chromium has no socket at `/`, and a new id after each restart.
            let may_have_moved = wanted.path.is_none()
                && (is_bare || address.path().starts_with("/devtools/browser/"));
            match self.open(&address, &wanted.headers, config).await {
                Err(Failure::Refused(answer))
                    if may_have_moved && answer.status() == StatusCode::NOT_FOUND => {}
                opened => return opened.map(|socket| (socket, address)),
            }
        }
        let address = self.discover(&address, &wanted.headers).await?;
        Ok((self.open(&address, &wanted.headers, config).await?, address))
    }

    /// Takes only the path and query of the advertised socket: its host is often `0.0.0.0`.
    async fn discover(&self, base: &Address, headers: &HeaderMap) -> Result<Address, Failure> {
        let answer =
            self.fetch_once(Method::GET, &base.with("/json/version", None), headers).await?;
        if !answer.status().is_success() {
            return Err(Failure::Refused(answer.into()));
        }
        let version: Value = serde_json::from_slice(answer.body()).unwrap_or_default();
        let advertised =
            version["webSocketDebuggerUrl"].as_str().and_then(|url| url::Url::parse(url).ok());
        let advertised = advertised.ok_or_else(|| {
            Failure::Unreachable(format!("{base} names no webSocketDebuggerUrl in /json/version"))
        })?;
        Ok(base.with(advertised.path(), advertised.query()))
    }

    /// Opens exactly this address, once.
    pub async fn open(
        &self,
        address: &Address,
        headers: &HeaderMap,
        config: WebSocketConfig,
    ) -> Result<ClientSocket, Failure> {
        let unreachable = |cause: Error| Failure::at(address, cause.to_string());
        loop {
            let mut request = address.socket_url().into_client_request().map_err(unreachable)?;
            let as_localhost = self.add_headers(request.headers_mut(), address, headers);
            let connector = match address.is_tls() {
                true => Connector::Rustls(
                    net::client_tls().map_err(|e| Failure::at(address, e.to_string()))?,
                ),
                false => Connector::Plain,
            };
            let stream = connect(address).await.map_err(|e| Failure::at(address, e.to_string()))?;
            let opening = tokio_tungstenite::client_async_tls_with_config(
                request,
                stream,
                Some(config),
                Some(connector),
            );
            let opened = tokio::time::timeout(ANSWER_TIME, opening).await;
            match opened.map_err(|_| Failure::at(address, "no answer".into()))? {
                Ok((socket, _)) => return Ok(socket),
                Err(Error::Http(answer)) => {
                    let answer = answer.map(|body| Bytes::from(body.unwrap_or_default()));
                    if !self.refuses_host(address, &answer, as_localhost) {
                        return Err(Failure::Refused(answer.into()));
                    }
                }
                Err(cause) => return Err(unreachable(cause)),
            }
        }
    }

    /// One of the browser's `/json/*` requests. Any status is an answer.
    pub async fn fetch(
        &self,
        method: Method,
        wanted: &UpstreamRequest,
    ) -> Result<Response<Bytes>, Failure> {
        let fetch = || async {
            let address = self
                .base()
                .await?
                .with(wanted.path.as_deref().unwrap_or("/"), wanted.query.as_deref());
            self.fetch_once(method.clone(), &address, &wanted.headers).await
        };
        self.patiently(fetch).await.inspect_err(Failure::count)
    }

    pub async fn fetch_once(
        &self,
        method: Method,
        address: &Address,
        headers: &HeaderMap,
    ) -> Result<Response<Bytes>, Failure> {
        let unreachable = |cause| Failure::at(address, cause);
        let client = self.http.get_or_init(|| client(address)).clone().map_err(unreachable)?;
        loop {
            let mut all = HeaderMap::new();
            let as_localhost = self.add_headers(&mut all, address, headers);
            let sent =
                client.request(method.clone(), address.url().clone()).headers(all).send().await;
            let answer = sent.map_err(|cause| unreachable(net::explain(cause.without_url())))?;
            let (head, body) = Response::from(answer).into_parts();
            let body = axum::body::to_bytes(axum::body::Body::new(body), MAX_ANSWER).await;
            let answer = Response::from_parts(
                head,
                body.map_err(|_| unreachable("its answer broke off".into()))?,
            );
            if !self.refuses_host(address, &answer, as_localhost) {
                return Ok(answer);
            }
        }
    }

    /// Returns whether `Host` was set to `localhost`.
    fn add_headers(&self, to: &mut HeaderMap, address: &Address, agents: &HeaderMap) -> bool {
        to.extend(address.credentials.clone().map(|basic| (header::AUTHORIZATION, basic)));
        to.extend(agents.clone());
        let as_localhost = self.wants_localhost.load(Ordering::Relaxed);
        if as_localhost {
            to.insert(header::HOST, HeaderValue::from_static("localhost"));
        }
        as_localhost
    }

    /// Returns whether to try again as `localhost`. The text of Chromium's refusal may not have
    /// arrived with its status, and an empty one is no proof, so any refusal of `localhost` undoes it.
    fn refuses_host(
        &self,
        address: &Address,
        answer: &Response<Bytes>,
        as_localhost: bool,
    ) -> bool {
        let is_name = address.url().domain().is_some_and(|name| name != "localhost");
        let (status, body) = (answer.status(), answer.body());
        let refuses = is_name
            && !as_localhost
            && status == StatusCode::INTERNAL_SERVER_ERROR
            && (body.is_empty() || body.starts_with(b"Host header"));
        if !status.is_success() {
            self.wants_localhost.store(refuses, Ordering::Relaxed);
        }
        refuses
    }

    async fn patiently<T, F>(&self, attempt: impl Fn() -> F) -> Result<T, Failure>
    where
        F: Future<Output = Result<T, Failure>>,
    {
        let give_up = Instant::now() + self.wait;
        loop {
            match attempt().await {
                Err(Failure::Unreachable(_)) if Instant::now() < give_up => {
                    tokio::time::sleep(RETRY_EVERY).await
                }
                result => return result,
            }
        }
    }
}

async fn connect(address: &Address) -> std::io::Result<TcpStream> {
    let url = address.url();
    let (host, port) = (url.host_str(), url.port_or_known_default());
    let target = format!("{}:{}", host.unwrap_or_default(), port.unwrap_or_default());
    let stream = tokio::time::timeout(CONNECT_TIME, TcpStream::connect(target)).await??;
    stream.set_nodelay(true)?;
    Ok(stream)
}

pub fn client(address: &Address) -> Result<reqwest::Client, String> {
    let client = reqwest::Client::builder()
        .no_proxy()
        .redirect(reqwest::redirect::Policy::none())
        // A kept connection may be to a browser that has since restarted.
        .pool_max_idle_per_host(0)
        .connect_timeout(CONNECT_TIME)
        .timeout(ANSWER_TIME);
    let client = if address.is_tls() { client } else { client.tls_certs_only([]) };
    client.build().map_err(net::explain)
}
