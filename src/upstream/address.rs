//! Where the browser is, and how an agent's path and query combine with it.

use base64::{Engine, prelude::BASE64_STANDARD};
use http::{HeaderMap, HeaderValue};
use percent_encoding::percent_decode_str;
use url::{Host, Url};

use crate::cdp::TargetId;

/// Its query and credentials are secret, so it prints as its origin only.
#[derive(Clone, PartialEq, Eq)]
pub struct Address {
    /// With an `http` or `https` scheme.
    url: Url,
    /// It was written as `ws` or `wss`, so it can be dialled without discovery.
    pub is_socket: bool,
    pub credentials: Option<HeaderValue>,
    /// Those of `--upstream-header`.
    pub headers: HeaderMap,
}

impl Address {
    /// Also takes `host:port`. The error never repeats the text.
    pub fn parse(text: &str) -> Result<Self, String> {
        crate::text::check_scheme(text)?;
        let text = text.trim();
        let (scheme, rest) = text.split_once("://").unwrap_or(("http", text));
        let (scheme, is_socket) = match scheme.to_ascii_lowercase().as_str() {
            "http" => ("http", false),
            "https" => ("https", false),
            "ws" => ("http", true),
            "wss" => ("https", true),
            _ => return Err("it must begin with http://, https://, ws:// or wss://".into()),
        };
        if rest.parse::<u16>().is_ok() {
            return Err("it needs a host as well as a port, like http://127.0.0.1:9222".into());
        }
        let mut url =
            Url::parse(&format!("{scheme}://{rest}")).map_err(|cause| cause.to_string())?;
        let login = format!("{}:{}", url.username(), url.password().unwrap_or_default());
        let basic = BASE64_STANDARD.encode(percent_decode_str(&login).collect::<Vec<u8>>());
        let credentials =
            (login != ":").then(|| format!("Basic {basic}").try_into().ok()).flatten();
        url.set_username("").and(url.set_password(None)).ok();
        url.set_fragment(None);
        let path = url.path().trim_end_matches('/').trim_end_matches("/json/version").to_owned();
        if path.is_empty() || path.starts_with("/devtools/") {
            url.set_path(&path);
        }
        Ok(Self { url, is_socket, credentials, headers: HeaderMap::new() })
    }

    /// This address with another's path, unless that is `/`, and its query over this one's.
    /// Values stay as they were spelt.
    pub fn with(&self, path: &str, query: Option<&str>) -> Self {
        let name = |pair: &str| pair.split('=').next().map(str::to_owned);
        let given: Vec<&str> = pairs(query).collect();
        let defaults =
            pairs(self.url.query()).filter(|pair| !given.iter().any(|own| name(own) == name(pair)));
        let query = given.iter().copied().chain(defaults).collect::<Vec<_>>().join("&");
        let mut merged = self.clone();
        merged.url.set_query(Some(query.as_str()).filter(|query| !query.is_empty()));
        if path != "/" {
            merged.url.set_path(path);
        }
        merged
    }

    pub fn url(&self) -> &Url {
        &self.url
    }

    pub fn socket_url(&self) -> String {
        self.url.as_str().replacen("http", "ws", 1)
    }

    /// An IPv6 address comes without its brackets.
    pub fn host(&self) -> &str {
        self.url.host_str().unwrap_or_default().trim_matches(['[', ']'])
    }

    pub fn port(&self) -> u16 {
        self.url.port_or_known_default().unwrap_or_default()
    }

    pub fn is_this_machine(&self) -> bool {
        let ip = match self.url.host() {
            Some(Host::Ipv4(ip)) => ip.into(),
            Some(Host::Ipv6(ip)) => ip.to_canonical(),
            _ => return self.host().trim_end_matches('.').rsplit('.').next() == Some("localhost"),
        };
        ip.is_loopback() || ip.is_unspecified()
    }

    /// Whether dialling it is sure to reach this listener.
    pub fn is_served_by(&self, listener: std::net::SocketAddr) -> bool {
        let host = if self.host() == "localhost" { "127.0.0.1" } else { self.host() };
        let is_everywhere = listener.ip().is_unspecified() && host == "127.0.0.1";
        self.port() == listener.port() && (is_everywhere || host.parse() == Ok(listener.ip()))
    }

    pub fn path(&self) -> &str {
        self.url.path()
    }

    pub fn is_tls(&self) -> bool {
        self.url.scheme() == "https"
    }

    /// Dialling it again reaches the same browser. Any other address may launch a new one.
    pub fn joins_running_browser(&self) -> bool {
        self.path().starts_with("/devtools/")
    }

    /// The target of a `/devtools/page/` socket.
    pub fn page(&self) -> Option<TargetId> {
        self.path().strip_prefix("/devtools/page/").map(TargetId::new)
    }

    /// Browserless ends the whole session this long after it began.
    pub fn session_timeout(&self) -> Option<std::time::Duration> {
        let (_, millis) = self.url.query_pairs().find(|(name, _)| name == "timeout")?;
        millis.parse().ok().filter(|millis| *millis > 0).map(std::time::Duration::from_millis)
    }
}

pub fn pairs(query: Option<&str>) -> impl Iterator<Item = &str> {
    query.unwrap_or_default().split('&').filter(|pair| !pair.is_empty())
}

impl std::fmt::Display for Address {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.url[url::Position::BeforeHost..url::Position::AfterPort])
    }
}

impl std::fmt::Debug for Address {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Address({self})")
    }
}

#[cfg(test)]
mod tests {
    use super::Address;

    #[test]
    fn addresses_are_read_as_people_type_them() {
        for text in ["chrome:9222", " HTTP://Chrome:9222/\r\n", "http://chrome:9222/json/version/"]
        {
            assert_eq!(
                Address::parse(text).unwrap().url().as_str(),
                "http://chrome:9222/",
                "{text}"
            );
        }
        assert!(Address::parse("9222").unwrap_err().contains("host"));
    }

    #[test]
    fn the_agents_path_and_query_override_the_defaults() {
        let base = Address::parse("wss://u:p@host/chromium?token=a%2Fb&timeout=1").unwrap();
        let url = |path, query| base.with(path, query).socket_url();
        assert_eq!(url("/", None), "wss://host/chromium?token=a%2Fb&timeout=1");
        assert_eq!(url("/edge", Some("timeout=2&x")), "wss://host/edge?timeout=2&x&token=a%2Fb");
        assert_eq!(format!("{base:?}"), "Address(host)");
    }
}
