//! Reaches the browser: a remote one by its address, or a local one that handback runs.

pub mod address;
mod connect;
mod dial_queue;
mod failure;
mod headers;
pub mod local;
mod scratch;

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use axum::body::Body;
use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Method, Request, Response, StatusCode, header};
use hyper_util::rt::TokioIo;
use serde::Deserialize;
use tokio::time::timeout;
use tokio_tungstenite::tungstenite::{Error, client::IntoClientRequest};
use tokio_util::task::AbortOnDropHandle;
use url::{Position, Url};

pub use self::{
    address::Address,
    failure::{Failure, LOOP, end_to_end, relay},
    headers::HeaderArgs,
};
use self::{dial_queue::DialQueue, local::LocalBrowser};
use crate::net::{
    self,
    deflate::{self, Deflate},
    distance::{Distance, RateMeter},
    websocket::{BrowserSocket, ClientStream},
};

const RETRY_EVERY: Duration = Duration::from_millis(100);
/// `/json/protocol`, the largest answer, is under 2 MiB.
const MAX_ANSWER: usize = 32 << 20;
/// All that a desktop Chrome serves when it was switched on at `chrome://inspect`.
const DESKTOP_SOCKET: &str = "/devtools/browser";
/// No browser has it, so the answer is a quick 404.
const TIMED_PATH: &str = "/handback-round-trip";
const TIMED_PATIENCE: Duration = Duration::from_millis(300);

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
    queue: DialQueue,
    distance: Arc<Distance>,
    /// Our entry in each request's `Via`, by which we know one that comes back.
    via: String,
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
            queue: DialQueue::new(),
            distance: Arc::default(),
            via: format!("1.1 handback-{:x}", u64::from_be_bytes(net::token::random())),
        })
    }

    /// Whether a request with these headers is one of our own.
    pub fn sent(&self, headers: &HeaderMap) -> bool {
        let mut hops = headers.get_all(header::VIA).iter().filter_map(|hops| hops.to_str().ok());
        hops.any(|hops| hops.contains(&self.via))
    }

    /// Whether `host` is the `Host` that the remote browser is sent.
    pub fn is_named(&self, host: &HeaderValue) -> bool {
        let Source::Remote(address) = &self.source else { return false };
        host.as_bytes().eq_ignore_ascii_case(address.to_string().as_bytes())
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

    /// Opens a socket, and returns the address that it turned out to have. `max_size` is for a message.
    pub async fn dial(
        &self,
        wanted: &UpstreamRequest,
        max_size: usize,
    ) -> Result<(BrowserSocket, Address), Failure> {
        let dialled = self.patiently(|| self.dial_once(wanted, max_size)).await;
        dialled.inspect_err(Failure::count)
    }

    async fn dial_once(
        &self,
        wanted: &UpstreamRequest,
        max_size: usize,
    ) -> Result<(BrowserSocket, Address), Failure> {
        let address =
            self.base().await?.with(wanted.path.as_deref().unwrap_or("/"), wanted.query.as_deref());
        let (is_bare, headers) = (address.path() == "/", &wanted.headers);
        if is_bare && !address.is_socket {
            return self.discover(&address, headers, max_size).await;
        }
        let refusal = match self.open(&address, headers, max_size).await {
            Ok(socket) => return Ok((socket, address)),
            Err(failure) if wanted.path.is_some() => return Err(failure),
            Err(failure) => failure,
        };
        match refusal.status() {
            // Chromium has no socket at `/`, and a new id after each restart.
            Some(StatusCode::NOT_FOUND)
                if is_bare || address.path().starts_with("/devtools/browser/") =>
            {
                self.discover(&address, headers, max_size).await
            }
            // This is what a desktop Chrome says at `/`, and a service to a wrong key.
            Some(StatusCode::FORBIDDEN) if is_bare => {
                self.discover(&address, headers, max_size).await.or(Err(refusal))
            }
            _ => Err(refusal),
        }
    }

    /// Opens the advertised socket. Only its path and query are used: its host is often `0.0.0.0`.
    async fn discover(
        &self,
        base: &Address,
        headers: &HeaderMap,
        max_size: usize,
    ) -> Result<(BrowserSocket, Address), Failure> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Version {
            web_socket_debugger_url: String,
        }
        let answer = self.request(Method::GET, &base.with("/json/version", None), headers).await?;
        let address = if answer.status() == StatusCode::NOT_FOUND {
            tracing::info!(
                "{base} has no /json/version; a desktop Chrome now asks you to allow us"
            );
            base.with(DESKTOP_SOCKET, None)
        } else if answer.status().is_success() {
            let version = serde_json::from_slice::<Version>(answer.body()).ok();
            let url = version.and_then(|version| Url::parse(&version.web_socket_debugger_url).ok());
            let url = url.ok_or_else(|| {
                Failure::Unreachable(format!(
                    "{base} names no webSocketDebuggerUrl in /json/version"
                ))
            })?;
            base.with(url.path(), url.query())
        } else {
            return Err(Failure::refused(base, answer));
        };
        Ok((self.open(&address, headers, max_size).await?, address))
    }

    /// Opens exactly this address, once.
    pub async fn open(
        &self,
        address: &Address,
        headers: &HeaderMap,
        max_size: usize,
    ) -> Result<BrowserSocket, Failure> {
        let unreachable = |cause: Error| Failure::at(address, cause);
        let is_far = self.is_far(address, headers).await?;
        loop {
            let mut request = address.socket_url().into_client_request().map_err(unreachable)?;
            let as_localhost = self.add_headers(request.headers_mut(), address, headers);
            if is_far {
                request.headers_mut().insert(header::SEC_WEBSOCKET_EXTENSIONS, deflate::OFFER);
            }
            let upgrade =
                |stream| async { Ok(BrowserSocket::dial(request, stream, max_size).await) };
            match self.exchange(address, upgrade).await? {
                Ok((mut socket, answer)) => {
                    if is_far {
                        socket.deflate = Deflate::agreed(answer.headers(), self.distance.clone());
                        socket.meter = Some(RateMeter::new(self.distance.clone()));
                    }
                    return Ok(socket);
                }
                Err(Error::Http(answer)) => {
                    let answer = answer.map(|body| Bytes::from(body.unwrap_or_default()));
                    if !self.refuses_host(address, &answer, as_localhost) {
                        return Err(Failure::refused(address, answer));
                    }
                }
                Err(cause) => return Err(unreachable(cause)),
            }
        }
    }

    /// A browser that agrees to compress then compresses everything, which slows a near one down. So
    /// the first dial times a few requests that cost it nothing. A hosted browser is not timed, as
    /// the service's edge would answer for it.
    async fn is_far(&self, address: &Address, headers: &HeaderMap) -> Result<bool, Failure> {
        if matches!(self.source, Source::Local(_)) {
            return Ok(false);
        }
        if address.is_tls() && !address.is_this_machine() {
            return Ok(true);
        }
        loop {
            if let Some(is_far) = self.distance.is_far() {
                return Ok(is_far);
            }
            let (timed, asked) = (address.with(TIMED_PATH, None), Instant::now());
            match timeout(TIMED_PATIENCE, self.request(Method::OPTIONS, &timed, headers)).await {
                Ok(Ok(answer)) if answer.status() == StatusCode::LOOP_DETECTED => {
                    return Err(Failure::refused(address, answer));
                }
                // The upgrade will meet the same fault, or show that only upgrades are served.
                Ok(Err(_)) => return Ok(false),
                _ => self.distance.note(asked.elapsed()),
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
        let mut answer = self.request(method, address, headers).await?;
        if answer.status() == StatusCode::LOOP_DETECTED {
            return Err(Failure::refused(address, answer));
        }
        headers::hide(&address.headers, &mut answer);
        Ok(answer)
    }

    async fn request(
        &self,
        method: Method,
        address: &Address,
        headers: &HeaderMap,
    ) -> Result<Response<Bytes>, Failure> {
        loop {
            let request = Request::builder()
                .method(&method)
                .uri(&address.url()[Position::BeforePath..])
                .header(header::HOST, address.to_string());
            let mut request =
                request.body(Body::empty()).map_err(|cause| Failure::at(address, cause))?;
            let as_localhost = self.add_headers(request.headers_mut(), address, headers);
            let answer = self.exchange(address, |stream| send(address, request, stream)).await?;
            if !self.refuses_host(address, &answer, as_localhost) {
                return Ok(answer);
            }
        }
    }

    /// Each exchange has a connection of its own, as a kept one may be to a browser that has gone.
    async fn exchange<T, F: Future<Output = Result<T, Failure>>>(
        &self,
        address: &Address,
        talk: impl FnOnce(ClientStream) -> F,
    ) -> Result<T, Failure> {
        let talk = |stream| async { talk(connect::secure(address, stream).await?).await };
        self.queue.run(address, || connect::tcp(address), talk).await
    }

    /// Returns whether `Host` was set to `localhost`.
    fn add_headers(&self, to: &mut HeaderMap, address: &Address, agents: &HeaderMap) -> bool {
        to.extend(address.credentials.clone().map(|basic| (header::AUTHORIZATION, basic)));
        to.extend(agents.clone());
        let as_localhost = self.wants_localhost.load(Ordering::Relaxed);
        if as_localhost {
            to.insert(header::HOST, HeaderValue::from_static("localhost"));
        }
        to.extend(address.headers.clone());
        if let Ok(via) = HeaderValue::from_str(&self.via) {
            to.append(header::VIA, via);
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

async fn send(
    address: &Address,
    request: Request<Body>,
    stream: ClientStream,
) -> Result<Response<Bytes>, Failure> {
    let unreachable = |cause: hyper::Error| Failure::at(address, net::explain(cause));
    let (mut sender, connection) =
        hyper::client::conn::http1::handshake(TokioIo::new(stream)).await.map_err(unreachable)?;
    let _connection = AbortOnDropHandle::new(tokio::spawn(connection));
    let (head, body) = sender.send_request(request).await.map_err(unreachable)?.into_parts();
    let body = axum::body::to_bytes(Body::new(body), MAX_ANSWER).await;
    Ok(Response::from_parts(head, body.map_err(|_| Failure::at(address, "its answer broke off"))?))
}

/// For asking an address whether it is a handback, and for talking to one that is.
pub fn client(address: &Address) -> Result<reqwest::Client, String> {
    let mut client = reqwest::Client::builder()
        .redirect(reqwest::redirect::Policy::none())
        // A kept connection may be to a handback that has since restarted.
        .pool_max_idle_per_host(0)
        .connect_timeout(dial_queue::CONNECT_TIME)
        .timeout(dial_queue::ANSWER_TIME);
    if connect::network_proxy(address).is_none() {
        client = client.no_proxy();
    }
    if !address.is_tls() {
        client = client.tls_certs_only([]);
    }
    client.build().map_err(net::explain)
}
