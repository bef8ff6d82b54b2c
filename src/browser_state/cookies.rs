//! Cookies, with all that makes each one the same cookie in another browser.

use chromiumoxide_cdp::cdp::browser_protocol::{network, storage};
use serde::{Deserialize, Serialize};

use crate::{
    cdp::{ContextId, cookies::GetAllCookies},
    relay::{CdpError, Session},
};

/// As CDP gives it.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Cookie {
    pub name: String,
    pub value: String,
    /// With a dot in front if subdomains are sent it too.
    pub domain: String,
    pub path: String,
    /// Seconds since 1970, or -1 for a session cookie.
    pub expires: f64,
    pub http_only: bool,
    pub secure: bool,
    pub same_site: Option<network::CookieSameSite>,
    pub priority: Option<network::CookiePriority>,
    pub source_scheme: Option<network::CookieSourceScheme>,
    pub source_port: Option<i64>,
    pub partition_key: Option<network::CookiePartitionKey>,
}

impl Cookie {
    /// Whether one would replace the other.
    pub fn is_same(&self, other: &Self) -> bool {
        (&self.name, &self.domain, &self.path, &self.partition_key)
            == (&other.name, &other.domain, &other.path, &other.partition_key)
    }

    /// `now` is in seconds since 1970.
    pub fn has_expired(&self, now: f64) -> bool {
        (0.0..=now).contains(&self.expires)
    }

    pub(super) fn is_sent_to(&self, host: &str) -> bool {
        match self.domain.strip_prefix('.') {
            Some(parent) => host == parent || host.ends_with(&self.domain),
            None => host == self.domain,
        }
    }

    fn to_set(&self) -> network::CookieParam {
        network::CookieParam {
            domain: Some(self.domain.clone()),
            path: Some(self.path.clone()),
            expires: (self.expires >= 0.0).then(|| network::TimeSinceEpoch::new(self.expires)),
            http_only: Some(self.http_only),
            secure: Some(self.secure),
            same_site: self.same_site.clone(),
            priority: self.priority.clone(),
            // A browser keeps a secure cookie from `http://localhost`, but will not be given one.
            source_scheme: self.source_scheme.clone().filter(|_| !self.secure),
            source_port: self.source_port,
            partition_key: self.partition_key.clone(),
            ..network::CookieParam::new(&self.name, &self.value)
        }
    }
}

/// The way to one context's cookies.
pub(super) enum Jar {
    Tab(Session),
    /// The browser's session, and the context unless it is the default one.
    Context(Session, Option<ContextId>),
}

impl Jar {
    pub async fn read(&self) -> Result<Vec<Cookie>, CdpError> {
        #[derive(Deserialize)]
        struct CookieList {
            cookies: Vec<Cookie>,
        }
        let list: CookieList = match self {
            Self::Tab(page) => page.call(GetAllCookies {}).await?,
            Self::Context(browser, id) => {
                browser.call(storage::GetCookiesParams { browser_context_id: id.clone() }).await?
            }
        };
        Ok(list.cookies)
    }

    /// Leaves out those that have expired, each of which would delete its namesake.
    pub async fn add(&self, cookies: &[Cookie]) -> Result<(), CdpError> {
        let now = crate::feed::now_ms() as f64 / 1000.0;
        let live = cookies.iter().filter(|cookie| !cookie.has_expired(now));
        let cookies: Vec<_> = live.map(Cookie::to_set).collect();
        match self {
            _ if cookies.is_empty() => Ok(()),
            Self::Tab(page) => page.send(network::SetCookiesParams { cookies }).await,
            Self::Context(browser, id) => {
                let browser_context_id = id.clone();
                browser.send(storage::SetCookiesParams { cookies, browser_context_id }).await
            }
        }
    }
}
