//! The public address as a browser sees it: its cookies, and which requests come from its own pages.

use std::time::Duration;

use http::{HeaderMap, HeaderName, header};
use url::Url;

/// A cookie's name is one of these, and for a sign-in that has begun, its `state`.
#[derive(Clone, Copy)]
pub enum Cookie<'a> {
    Session,
    Attempt(&'a str),
}

pub struct Site {
    /// Without a trailing slash.
    pub base: String,
    origin: String,
    is_secure: bool,
    port: Option<u16>,
}

impl Site {
    pub fn new(base: String) -> Self {
        let url = Url::parse(&base).ok();
        Self {
            origin: url.as_ref().map(|url| url.origin().ascii_serialization()).unwrap_or_default(),
            is_secure: url.as_ref().is_some_and(|url| url.scheme() == "https"),
            port: url.and_then(|url| url.port()),
            base,
        }
    }

    /// `__Host-` keeps a sibling subdomain from setting it. Cookies know no ports, so the name does.
    fn name(&self, cookie: Cookie) -> String {
        let prefix = if self.is_secure { "__Host-" } else { "" };
        let port = self.port.map(|port| format!("-{port}")).unwrap_or_default();
        match cookie {
            Cookie::Session => format!("{prefix}handback{port}"),
            Cookie::Attempt(state) => format!("{prefix}handback{port}-attempt-{state}"),
        }
    }

    /// Two of one name mean that someone else has set one, and then neither counts.
    pub fn read<'a>(&self, cookie: Cookie, request: &'a HeaderMap) -> Option<&'a str> {
        let name = self.name(cookie);
        let lines = request.get_all(header::COOKIE).into_iter();
        let pairs = lines.flat_map(|line| line.as_bytes().split(|byte| *byte == b';'));
        let mut values = pairs.filter_map(|pair| {
            str::from_utf8(pair).ok()?.trim().strip_prefix(&*name)?.strip_prefix('=')
        });
        values.next().filter(|_| values.next().is_none())
    }

    /// An attempt's cookie must come along when the provider sends the browser back.
    pub fn write(&self, cookie: Cookie, value: &str, lasts: Duration) -> (HeaderName, String) {
        let same_site = if matches!(cookie, Cookie::Session) { "Strict" } else { "Lax" };
        let (name, seconds) = (self.name(cookie), lasts.as_secs());
        let secure = if self.is_secure { "; Secure" } else { "" };
        let text = format!(
            "{name}={value}; Path=/; Max-Age={seconds}; HttpOnly; SameSite={same_site}{secure}"
        );
        (header::SET_COOKIE, text)
    }

    pub fn clear(&self, cookie: Cookie) -> (HeaderName, String) {
        self.write(cookie, "", Duration::ZERO)
    }

    /// `SameSite` lets a sibling subdomain or another port through, and this does not. A browser
    /// gives `Origin` with every WebSocket, and every request that changes or can read anything.
    pub fn is_own(&self, request: &HeaderMap) -> bool {
        let mut origins = request.get_all(header::ORIGIN).into_iter();
        let mut relations = request.get_all("sec-fetch-site").into_iter();
        origins.all(|origin| *origin == self.origin)
            && relations.all(|relation| relation == "same-origin" || relation == "none")
    }

    /// The address of the dashboard or of a link's page, and for anything else the dashboard's.
    pub fn page(&self, path: &str) -> String {
        let is_word = |id: &str| id.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
        let is_query = |query: &str| query.chars().all(|c| c.is_ascii_graphic() && c != '#');
        let is_link = path.strip_prefix("/h/").is_some_and(|id| is_word(id.trim_end_matches('/')));
        let is_known = is_link || path.strip_prefix("/?").is_some_and(is_query);
        format!("{}{}", self.base, if is_known { path } else { "/" })
    }
}
