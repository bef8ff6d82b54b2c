//! How a person's device gets to the human port: what links begin with, where the port listens,
//! its TLS and its tunnel. No other port is ever exposed from here.

mod lan;
mod programs;
mod tls;
mod tunnel;

use std::{
    net::{IpAddr, Ipv4Addr, SocketAddr},
    path::PathBuf,
    sync::Arc,
};

use anyhow::{bail, ensure};
use axum::Router;
use futures_util::future::{OptionFuture, join_all};
use tokio::{net::TcpListener, sync::watch};
use url::{Host, Url};

use self::{
    programs::{Program, TunnelChoice},
    tls::Tls,
    tunnel::Tunnel,
};
use crate::{
    limits::{self, Limits},
    net::server::{self, Encryption},
};

#[derive(Debug, Clone, clap::Args)]
#[group(id = "reach")]
#[command(next_help_heading = "Reaching the link")]
pub struct Args {
    /// What links begin with, a path included [default: the human port's own address]
    #[arg(long, env = "HANDBACK_PUBLIC_URL", value_parser = parse_public_url, value_name = "URL")]
    pub public_url: Option<Url>,

    /// Let a phone on this machine's private network open links
    #[arg(long, env = "HANDBACK_LAN", value_parser = limits::switch)]
    lan: bool,

    /// Serve the human port over TLS with this PEM certificate chain
    #[arg(long, env = "HANDBACK_TLS_CERT", value_name = "FILE")]
    tls_cert: Option<PathBuf>,

    /// That certificate's PEM key
    #[arg(
        long,
        env = "HANDBACK_TLS_KEY",
        hide_env_values = true,
        value_name = "FILE",
        allow_hyphen_values = true
    )]
    tls_key: Option<PathBuf>,

    /// Make the human port public through this program from PATH
    #[arg(long, env = "HANDBACK_TUNNEL", ignore_case = true, value_name = "PROGRAM")]
    tunnel: Option<TunnelChoice>,
}

pub fn parse_public_url(text: &str) -> Result<Url, String> {
    const EXAMPLE: &str = "like https://example.com or https://example.com/handback";
    crate::text::check_scheme(text)?;
    let url = Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url.ok_or(format!("write a whole address, {EXAMPLE}"))?;
    let has_user = !url.username().is_empty() || url.password().is_some();
    if has_user || url.query().is_some() || url.fragment().is_some() {
        return Err(format!("write it without a user, a query or a fragment, {EXAMPLE}"));
    }
    if ip(&url).is_some_and(|ip| ip.is_unspecified()) {
        Err("that is an address to listen on, and no browser can open it".into())
    } else {
        Ok(url)
    }
}

fn ip(url: &Url) -> Option<IpAddr> {
    match url.host()? {
        Host::Ipv4(ip) => Some(ip.into()),
        Host::Ipv6(ip) => Some(ip.into()),
        Host::Domain(_) => None,
    }
}

/// Whether only this machine can open the address.
pub fn is_local(url: &Url) -> bool {
    let is_localhost = |name: &str| name.rsplit('.').next() == Some("localhost");
    ip(url).is_some_and(|ip| ip.is_loopback()) || url.domain().is_some_and(is_localhost)
}

/// A client for a service at `url`. It follows no redirect, which would hand a secret to an address
/// that the operator did not name.
pub fn http_client(url: &Url) -> Result<reqwest::ClientBuilder, rustls::Error> {
    let mut client = reqwest::Client::builder()
        .user_agent(concat!("handback/", env!("CARGO_PKG_VERSION")))
        .redirect(reqwest::redirect::Policy::none())
        .http1_only();
    if is_local(url) {
        client = client.no_proxy();
    }
    if url.scheme() != "https" {
        return Ok(client.tls_certs_only([]));
    }
    let tls = crate::net::client_tls()?;
    Ok(client.tls_backend_preconfigured(rustls::ClientConfig::clone(&tls)))
}

/// The human port, bound and reachable.
pub struct PublicUrl {
    pub address: SocketAddr,
    /// Without a trailing slash. A restarted tunnel changes it.
    pub public_url: watch::Receiver<String>,
    listeners: Vec<TcpListener>,
    tls: Option<Tls>,
    tunnel: Option<Tunnel>,
}

/// The checked flags.
pub struct Plan {
    listen: SocketAddr,
    public_url: Option<Url>,
    /// With `--lan`, where a phone finds a port that would else be on loopback alone.
    lan: Option<Ipv4Addr>,
    tls: Option<Tls>,
    tunnel: Option<(&'static Program, PathBuf)>,
}

impl Args {
    /// The flag, if any, through which others can reach a human port on `listen`.
    pub fn exposure(&self, listen: SocketAddr) -> Option<&'static str> {
        let flags = [
            ("--human-listen", !listen.ip().is_loopback()),
            ("--lan", self.lan),
            ("--tunnel", self.tunnel.is_some()),
            ("--public-url", self.public_url.is_some()),
        ];
        flags.into_iter().find(|(_, is_set)| *is_set).map(|(flag, _)| flag)
    }

    pub async fn check(self, listen: SocketAddr) -> anyhow::Result<Plan> {
        let tls = match (self.tls_cert, self.tls_key) {
            (Some(cert), Some(key)) => Some(Tls::open(cert, key).await?),
            (None, None) => None,
            _ => bail!("--tls-cert and --tls-key go together"),
        };
        ensure!(
            self.tunnel.is_none() || (self.public_url.is_none() && !self.lan && tls.is_none()),
            "--tunnel brings its own address and TLS, so leave out --public-url, --lan and --tls-cert"
        );
        let lan =
            (self.lan && dialable(listen.ip()).is_loopback()).then(lan::address).transpose()?;
        let tunnel = self.tunnel.map(TunnelChoice::find).transpose()?;
        Ok(Plan { listen, public_url: self.public_url, lan, tls, tunnel })
    }
}

impl PublicUrl {
    /// Completes when links would work.
    pub async fn open(plan: Plan) -> anyhow::Result<Self> {
        let Plan { listen, public_url, lan, tls, tunnel } = plan;
        let mut listeners = vec![server::bind(listen, "--human-listen").await?];
        let address = listeners[0].local_addr()?;
        let host = SocketAddr::new(lan.map_or(dialable(address.ip()), IpAddr::V4), address.port());
        // One more listener and not 0.0.0.0, as the machine may have a public address too.
        if lan.is_some() && address.ip().is_loopback() {
            listeners.push(server::bind(host, "--lan").await?);
        }
        let tunnel = tunnel.map(|(program, path)| Tunnel::start(program, path, host));
        let tunnel = OptionFuture::from(tunnel).await.transpose()?;
        let public_url = match (&tunnel, public_url) {
            (Some(tunnel), _) => tunnel.url(),
            (None, Some(url)) => watch::channel(url.as_str().trim_end_matches('/').into()).1,
            (None, None) if tls.is_some() => watch::channel(format!("https://{host}")).1,
            (None, None) => watch::channel(format!("http://{host}")).1,
        };
        let port = Self { address, public_url, listeners, tls, tunnel };
        let url = port.public_url.borrow().clone();
        if !port.is_local() {
            tracing::info!("links begin with {url}");
            if url.starts_with("http:") {
                tracing::warn!(
                    "links are unencrypted: anyone on the network can read what a person types; \
                     add --tls-cert and --tls-key, or use an https address"
                );
            }
        }
        Ok(port)
    }

    /// Whether links open only on this machine.
    pub fn is_local(&self) -> bool {
        Url::parse(&self.public_url.borrow()).is_ok_and(|url| is_local(&url))
    }

    /// Serves the port and keeps its certificate fresh and its tunnel up, until it is dropped.
    pub async fn serve(self, routes: Router, limits: Arc<Limits>) {
        let tls = self.tls.as_ref().map(|tls| Encryption::Certificate(tls.acceptor.clone()));
        let serve = |listener| server::serve(listener, routes.clone(), limits.clone(), tls.clone());
        let servers = join_all(self.listeners.into_iter().map(serve));
        let renewals = OptionFuture::from(self.tls.map(Tls::follow_files));
        tokio::join!(servers, renewals, OptionFuture::from(self.tunnel.map(Tunnel::keep_up)));
    }
}

/// Where this machine reaches a listener on `ip`.
pub fn dialable(ip: IpAddr) -> IpAddr {
    if ip.is_unspecified() { Ipv4Addr::LOCALHOST.into() } else { ip }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_public_url_is_one_that_a_link_can_begin_with() {
        for (typed, read) in [
            (" HTTPS://Example.com/Team/ \n", "https://example.com/Team/"),
            ("https://bücher.example:443/a b", "https://xn--bcher-kva.example/a%20b"),
        ] {
            assert_eq!(parse_public_url(typed).unwrap().as_str(), read);
        }
        let bad = ["", "example.com", "example.com:9224", "ws://a.example", "http://0.0.0.0:9224"];
        for typed in bad.into_iter().chain(["https://a/?b", "https://a/#b", "https://b:c@a"]) {
            assert!(parse_public_url(typed).is_err(), "{typed}");
        }
    }

    #[test]
    fn only_loopback_names_and_addresses_are_local() {
        let is = |host| is_local(&format!("http://{host}/").parse().unwrap());
        assert!(["127.0.0.2:1", "[::1]", "LOCALHOST", "a.localhost"].into_iter().all(is));
        assert!(!["192.168.1.2", "localhost.example", "notlocalhost"].into_iter().any(is));
    }
}
