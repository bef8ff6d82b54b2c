//! Which sites a sign-in went through, and so which cookies and storage belong to it. No I/O.

use std::collections::BTreeSet;

use serde::Deserialize;

use super::{Cookie, web_url};
use crate::relay::Event;

/// Of each kind of place.
const MOST_PLACES: usize = 256;

#[derive(Clone, Default)]
pub struct Trail {
    /// The origins that the person's tabs showed.
    shown: BTreeSet<String>,
    /// The hosts that those tabs went to, redirects included, and those that were typed at.
    passed: BTreeSet<String>,
    /// The origins of frames, and the hosts of all other requests. They count only within a site
    /// that was passed, which leaves out advertisers.
    framed: BTreeSet<String>,
    called: BTreeSet<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RequestSent {
    request: Request,
    #[serde(rename = "type", default)]
    kind: String,
    #[serde(default)]
    frame_id: String,
}

#[derive(Deserialize)]
struct Request {
    url: String,
}

fn add(places: &mut BTreeSet<String>, place: Option<String>) {
    if places.len() < MOST_PLACES {
        places.extend(place);
    }
}

fn host(url: &str) -> Option<String> {
    web_url(url)?.host_str().map(Into::into)
}

fn origin(url: &str) -> Option<String> {
    Some(web_url(url)?.origin().ascii_serialization())
}

/// The registrable domain. An IP address, or a name such as `localhost`, is a site by itself.
fn site(host: &str) -> &str {
    if host.parse::<std::net::Ipv4Addr>().is_ok() {
        return host;
    }
    psl::domain_str(host).unwrap_or(host)
}

impl Trail {
    pub fn shown(&mut self, url: &str) {
        add(&mut self.shown, origin(url));
        self.passed(url);
    }

    /// A secret was typed at this origin. That counts for a frame of the sign-in's pages.
    pub fn typed_at(&mut self, origin: &str) {
        if self.framed.contains(origin) {
            self.passed(origin);
        }
    }

    fn passed(&mut self, url: &str) {
        add(&mut self.passed, host(url));
    }

    /// Takes a `Network.requestWillBeSent` from this tab or one of its frames.
    pub fn requested(&mut self, tab: &str, event: &Event) {
        let Some(RequestSent { request, kind, frame_id }) = event.parse() else { return };
        add(&mut self.called, host(&request.url));
        match &*kind {
            "Document" if frame_id == tab => self.passed(&request.url),
            "Document" => add(&mut self.framed, origin(&request.url)),
            _ => {}
        }
    }

    /// The origins whose storage belongs to the sign-in.
    pub fn origins(&self) -> BTreeSet<String> {
        let is_ours = |origin: &&String| self.has_site_at(origin);
        self.shown.iter().chain(self.framed.iter().filter(is_ours)).cloned().collect()
    }

    pub fn owns(&self, cookie: &Cookie) -> bool {
        if let Some(key) = &cookie.partition_key {
            return self.has_site_at(&key.top_level_site);
        }
        self.passed.iter().any(|host| cookie.is_sent_to(host))
            || self.called.iter().any(|host| cookie.is_sent_to(host) && self.has_site_of(host))
    }

    pub(super) fn has_site_at(&self, url: &str) -> bool {
        host(url).is_some_and(|host| self.has_site_of(&host))
    }

    fn has_site_of(&self, host: &str) -> bool {
        self.passed.iter().any(|passed| site(passed) == site(host))
    }
}
