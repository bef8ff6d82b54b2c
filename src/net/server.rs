//! Serves HTTP on one port, within the limits on connections, bodies and slow requests.

use std::{
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use anyhow::Context;
use axum::{
    Extension, Router,
    body::{Body, HttpBody},
    extract::{ConnectInfo, Request, State},
    middleware::{self, Next},
    response::Response,
};
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use rustix::process::{Resource, getrlimit, setrlimit};
use tokio::{
    io::{AsyncRead, AsyncWrite, AsyncWriteExt},
    net::{TcpListener, TcpSocket, TcpStream},
    sync::Semaphore,
    time::timeout,
};
use tokio_rustls::TlsAcceptor;
use tokio_util::io::InspectWriter;

use super::pod_tls::PodAcceptor;
use crate::{
    handoff::{Code, Refusal},
    limits::Limits,
    telemetry::METRICS,
};

const MAX_HEADER_BYTES: usize = 128 << 10;
const FULL: &str = r#"{"code":"concurrency_limit","message":"this port has too many connections (--max-connections)"}"#;

/// How a port is encrypted.
#[derive(Clone)]
pub enum Encryption {
    Certificate(TlsAcceptor),
    HubOnly(PodAcceptor),
}

/// `flag` names the setting in the error. `[::]` is every address, of IPv4 too.
pub async fn bind(address: SocketAddr, flag: &str) -> anyhow::Result<TcpListener> {
    let bound = if address.ip() == Ipv6Addr::UNSPECIFIED {
        bind_everywhere(address).await
    } else {
        TcpListener::bind(address).await
    };
    bound.with_context(|| format!("cannot listen on {address} ({flag})"))
}

async fn bind_everywhere(address: SocketAddr) -> std::io::Result<TcpListener> {
    // Some nodes run a kernel without IPv6, and one manifest must fit all.
    let Ok(socket) = TcpSocket::new_v6() else {
        return TcpListener::bind((Ipv4Addr::UNSPECIFIED, address.port())).await;
    };
    socket2::SockRef::from(&socket).set_only_v6(false)?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(1024)
}

/// An agent takes two descriptors and a hub's sidecar one, and the usual soft limit is 1,024.
fn allow_many_sockets() {
    // Some containers allow a billion, and children that close each one in turn would hang.
    const MOST: u64 = 1 << 20;
    // macOS reports no hard limit, and refuses a soft one above this.
    const UNSTATED: u64 = 10_240;
    let mut limit = getrlimit(Resource::Nofile);
    let wanted = limit.maximum.unwrap_or(UNSTATED).min(MOST);
    limit.current = limit.current.map(|current| current.max(wanted));
    setrlimit(Resource::Nofile, limit).ok();
}

/// Runs until it is dropped. Handlers can extract `ConnectInfo<SocketAddr>`.
pub async fn serve(
    listener: TcpListener,
    routes: Router,
    limits: Arc<Limits>,
    tls: Option<Encryption>,
) {
    allow_many_sockets();
    let routes = routes.layer(middleware::from_fn_with_state(limits.clone(), read_body));
    let room = Arc::new(Semaphore::new(limits.max_connections));
    loop {
        let (stream, peer) = match listener.accept().await {
            Ok(accepted) => accepted,
            Err(error) => {
                tracing::warn!(%error, "cannot accept a connection");
                tokio::time::sleep(Duration::from_millis(100)).await;
                continue;
            }
        };
        let Ok(permit) = room.clone().try_acquire_owned() else {
            super::refusal_log::warn(peer.ip(), "a port has too many (--max-connections)");
            tokio::spawn(turn_away(stream));
            continue;
        };
        stream.set_nodelay(true).ok();
        // The permit lives in the stream, because an upgrade takes that away from this task.
        let stream = InspectWriter::new(stream, move |_| _ = &permit);
        let (routes, tls, patience) = (routes.clone(), tls.clone(), limits.request_timeout);
        tokio::spawn(async move {
            let Some(tls) = tls else { return connection(stream, peer, routes, patience).await };
            let accepted = match tls {
                Encryption::Certificate(tls) => timeout(patience, tls.accept(stream)).await,
                Encryption::HubOnly(tls) => timeout(patience, tls.accept(stream)).await,
            };
            if let Ok(Ok(stream)) = accepted {
                connection(stream, peer, routes, patience).await;
            }
        });
    }
}

async fn connection<S>(stream: S, peer: SocketAddr, routes: Router, patience: Duration)
where
    S: AsyncRead + AsyncWrite + Unpin + Send + 'static,
{
    let service =
        TowerToHyperService::new(tower_layer::Layer::layer(&Extension(ConnectInfo(peer)), routes));
    let mut http = hyper::server::conn::http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(patience).max_buf_size(MAX_HEADER_BYTES);
    http.serve_connection(TokioIo::new(stream), service).with_upgrades().await.ok();
}

async fn turn_away(mut stream: TcpStream) {
    METRICS.refused(Code::ConcurrencyLimit);
    let head =
        "HTTP/1.1 503 Service Unavailable\r\nconnection: close\r\ncontent-type: application/json";
    let refusal = async {
        stream
            .write_all(format!("{head}\r\ncontent-length: {}\r\n\r\n{FULL}", FULL.len()).as_bytes())
            .await?;
        stream.shutdown().await?;
        // Closing with the request unread would reset the connection before the answer is read.
        tokio::io::copy(&mut stream, &mut tokio::io::sink()).await
    };
    timeout(Duration::from_millis(250), refusal).await.ok();
}

async fn read_body(
    State(limits): State<Arc<Limits>>,
    request: Request,
    next: Next,
) -> Result<Response, Refusal> {
    let (head, body) = request.into_parts();
    let most = limits.max_body_size;
    let too_large =
        || Code::TooLarge.because(format!("the body is over {most} bytes (--max-body-size)"));
    if body.size_hint().lower() > most as u64 {
        return Err(too_large());
    }
    let body = timeout(limits.request_timeout, axum::body::to_bytes(body, most))
        .await
        .map_err(|_| Code::RequestTimeout.because("the body came too slowly (--request-timeout)"))?
        .map_err(|_| too_large())?;
    Ok(next.run(Request::from_parts(head, Body::from(body))).await)
}

/// Parses a flag such as `127.0.0.1:9223`, `localhost:9223` or `[::1]:9223`.
pub fn address(text: &str) -> Result<SocketAddr, String> {
    let text = text.trim().to_lowercase().replace("localhost:", "127.0.0.1:");
    text.parse().map_err(|_| "write an IP address and a port, like 127.0.0.1:9223".into())
}
