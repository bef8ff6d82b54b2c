//! Opens a byte stream to the browser, through the network proxy that the environment names.

use std::{error::Error, sync::LazyLock};

use http::Uri;
use hyper::service::Service;
use hyper_util::{
    client::{
        legacy::connect::{HttpConnector, proxy::Tunnel},
        proxy::matcher::{Intercept, Matcher},
    },
    service::TowerToHyperService,
};
use rustls::pki_types::ServerName;
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_tungstenite::MaybeTlsStream;

use super::{Address, Failure};
use crate::net::{self, websocket::ClientStream};

pub async fn tcp(address: &Address) -> Result<TcpStream, Failure> {
    let unreachable = |cause: std::io::Error| Failure::at(address, cause);
    let stream = match network_proxy(address) {
        Some(proxy) => tunnel(address, &proxy).await?,
        None => TcpStream::connect((address.host(), address.port())).await.map_err(unreachable)?,
    };
    stream.set_nodelay(true).map_err(unreachable)?;
    Ok(stream)
}

/// Adds TLS if the address asks for it.
pub async fn secure(address: &Address, stream: TcpStream) -> Result<ClientStream, Failure> {
    if !address.is_tls() {
        return Ok(MaybeTlsStream::Plain(stream));
    }
    let config = net::client_tls().map_err(|cause| Failure::at(address, cause))?;
    let name = ServerName::try_from(address.host().to_owned())
        .map_err(|cause| Failure::at(address, cause))?;
    let secured = TlsConnector::from(config).connect(name, stream).await;
    secured.map(MaybeTlsStream::Rustls).map_err(|cause| Failure::at(address, cause))
}

/// What `HTTPS_PROXY`, `HTTP_PROXY`, `ALL_PROXY` and `NO_PROXY` say. A proxy's loopback is not ours.
pub fn network_proxy(address: &Address) -> Option<Intercept> {
    static RULES: LazyLock<Matcher> = LazyLock::new(Matcher::from_env);
    if address.is_this_machine() {
        return None;
    }
    RULES.intercept(&origin(address))
}

async fn tunnel(address: &Address, proxy: &Intercept) -> Result<TcpStream, Failure> {
    let failed = |cause: &str| {
        format!(
            "cannot reach the browser at {address} through the network proxy {}: {cause}. \
             To go round it, add {} to NO_PROXY",
            proxy.uri(),
            address.host(),
        )
    };
    if proxy.uri().scheme_str() != Some("http") {
        return Err(Failure::Unusable(failed("only an http:// proxy is supported")));
    }
    let mut tunnel = Tunnel::new(proxy.uri().clone(), HttpConnector::new());
    if let Some(credentials) = proxy.basic_auth() {
        tunnel = tunnel.with_auth(credentials.clone());
    }
    match TowerToHyperService::new(tunnel).call(origin(address)).await {
        Ok(stream) => Ok(stream.into_inner()),
        // It is the proxy's own answer. Repeating a wrong password could lock the account.
        Err(cause) if cause.source().is_none() => {
            Err(Failure::Unusable(failed(&cause.to_string())))
        }
        Err(cause) => Err(Failure::Unreachable(failed(&net::explain(cause)))),
    }
}

fn origin(address: &Address) -> Uri {
    address.url().origin().ascii_serialization().parse().unwrap_or_default()
}
