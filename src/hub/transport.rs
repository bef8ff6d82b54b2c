//! How the hub connects to a sidecar. For a pod, Kubernetes says which way that is, so nobody on the
//! network can talk the hub down to a weaker one.

use std::{io, sync::Arc};

use rustls::{AlertDescription, pki_types::ServerName};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_tungstenite::{MaybeTlsStream, tungstenite::Error};
use url::Url;

use super::pod_token::ClusterKeys;
use crate::net::{self, pod_tls::PodConnector, websocket::ClientStream};

const NO_TLS_PORT: &str = "its pod has no port named handback-tls, so what people type would \
    cross the network unencrypted; update its manifest, or give the hub --allow-unencrypted-pods";

pub enum Transport {
    /// In clear for an `http` address, and with the system's certificates for an `https` one.
    AsAddressed,
    Pod {
        trust: Arc<PodTrust>,
        pod_uid: String,
    },
    /// The pod offers no encryption, so it is never dialled.
    Refused,
}

/// What the hub shows to pods, and what it checks them against.
pub struct PodTrust {
    pub connector: PodConnector,
    pub keys: ClusterKeys,
}

/// Why a socket could not be opened, or has closed.
#[derive(Debug, thiserror::Error)]
pub enum MemberFault {
    /// Its process is gone, and with it every handoff that it had.
    #[error("nothing listens on its port")]
    Gone,
    #[error("it does not answer")]
    Silent,
    #[error("it answers with 404 Not Found")]
    NoSuchRoute,
    /// One end will not trust the other.
    #[error("{0}")]
    Untrusted(String),
    #[error("{0}")]
    Other(String),
}

impl From<io::Error> for MemberFault {
    fn from(error: io::Error) -> Self {
        let tls = error.get_ref().and_then(|cause| cause.downcast_ref::<rustls::Error>());
        match tls {
            Some(rustls::Error::AlertReceived(AlertDescription::UnknownCA)) => {
                Self::Untrusted("its --hub-public-key is not this hub's".into())
            }
            Some(cause) => Self::Untrusted(format!("TLS with it failed: {cause}")),
            None if error.kind() == io::ErrorKind::ConnectionRefused => Self::Gone,
            None => Self::Other(error.to_string()),
        }
    }
}

impl From<Error> for MemberFault {
    fn from(error: Error) -> Self {
        match error {
            Error::Http(reply) if matches!(reply.status().as_u16(), 401 | 429) => {
                Self::Other("it refuses the hub's token".into())
            }
            Error::Http(reply) if reply.status() == 404 => Self::NoSuchRoute,
            Error::Http(reply) => Self::Other(format!("it answers with {}", reply.status())),
            Error::Io(cause) => cause.into(),
            Error::Capacity(_) => Self::Other("it sent a message that is too large".into()),
            // These may quote what was sent.
            _ => Self::Other("its connection broke".into()),
        }
    }
}

impl Transport {
    /// Each call has a connection of its own, as a kept one may lead to another pod by now.
    pub async fn connect(&self, url: &Url) -> Result<ClientStream, MemberFault> {
        if matches!(self, Self::Refused) {
            return Err(MemberFault::Untrusted(NO_TLS_PORT.into()));
        }
        let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
        let tcp = TcpStream::connect((host, url.port_or_known_default().unwrap_or(80))).await?;
        tcp.set_nodelay(true)?;
        if let Self::Pod { trust, pod_uid } = self {
            let (stream, token) = trust.connector.connect(tcp).await?;
            trust.keys.verify(&token, pod_uid).await.map_err(MemberFault::Untrusted)?;
            return Ok(MaybeTlsStream::Rustls(stream));
        }
        if url.scheme() == "http" {
            return Ok(MaybeTlsStream::Plain(tcp));
        }
        let connector = TlsConnector::from(net::client_tls().map_err(io::Error::other)?);
        let name = ServerName::try_from(host.to_owned()).map_err(io::Error::other)?;
        Ok(MaybeTlsStream::Rustls(connector.connect(name, tcp).await?))
    }
}
