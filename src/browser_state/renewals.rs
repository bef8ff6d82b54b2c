//! Decides whether a context's cookies are the saved ones renewed, and so worth writing back. No I/O.
//!
//! A site that signs someone out often hands them a new cookie under the same name. So a new value
//! counts only while nothing speaks of a sign-out, and no cookie is ever removed from a state.

use std::{
    collections::{HashMap, HashSet},
    sync::LazyLock,
};

use regex::Regex;
use serde::Deserialize;

use super::{BrowserState, Cookie, Landmarks, web_url};
use crate::{page::standing::Standing, relay::Event};

/// A cookie that only lasts longer is written back once it has gained this much of its life.
const WORTHWHILE_GAIN: f64 = 0.1;

static SIGN_OUT: LazyLock<Regex> = LazyLock::new(|| {
    let words = r"(?i-u)(log|sign)(ged|ed)?[-_]?(out|off)|end[-_]?session|abmelden|deconnexion|cerrar-?sesion";
    Regex::new(words).expect("a valid pattern")
});

/// What one event of a tab's network means.
#[derive(Debug, PartialEq, Eq)]
pub enum Traffic {
    Unrelated,
    /// A script may have changed a cookie.
    Activity,
    /// A response has set one of the state's cookies.
    SetsCookie,
}

pub struct Renewals {
    /// As the store had them when this context was last in step with it.
    known: Vec<Cookie>,
    landmarks: Landmarks,
    /// The site's last document was its sign-in page, or a refusal.
    is_turned_away: bool,
    /// The cookies that have gone, by their place in `known`. That may have been a sign-out, or only
    /// a message that has been shown. One that comes back may be of another account.
    lost: HashSet<usize>,
    /// This is final, as whoever signs in next may be someone else.
    has_signed_out: bool,
}

/// The fields of the `Network` events, each of which has some of them.
#[derive(Default, Deserialize)]
#[serde(default)]
struct NetworkEvent {
    #[serde(rename = "type")]
    kind: String,
    request: Option<Exchange>,
    response: Option<Exchange>,
    headers: HashMap<String, String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Exchange {
    url: String,
    method: String,
    status: u16,
}

impl Renewals {
    pub fn of(state: &BrowserState) -> Self {
        Self {
            known: state.cookies.clone(),
            landmarks: state.landmarks.clone(),
            is_turned_away: false,
            lost: HashSet::new(),
            has_signed_out: false,
        }
    }

    pub fn has_signed_out(&self) -> bool {
        self.has_signed_out
    }

    /// Whether this address is sent any of the state's cookies.
    pub fn concerns(&self, url: &str) -> bool {
        let is_sent = |host: &str| self.known.iter().any(|cookie| cookie.is_sent_to(host));
        web_url(url).is_some_and(|url| url.host_str().is_some_and(is_sent))
    }

    pub fn follow(&mut self, event: &Event) -> Traffic {
        let read = || event.parse::<NetworkEvent>().unwrap_or_default();
        match &*event.method {
            "Network.requestWillBeSent" => {
                let NetworkEvent { kind, request, .. } = read();
                let is_call = matches!(&*kind, "Document" | "XHR" | "Fetch" | "Ping");
                if let Some(request) = request.filter(|one| is_call && self.concerns(&one.url)) {
                    let signs_in =
                        self.is_turned_away && kind == "Document" && request.method == "POST";
                    self.has_signed_out |= signs_in || signs_out(&request);
                }
                Traffic::Unrelated
            }
            "Network.responseReceived" => {
                let NetworkEvent { kind, response, .. } = read();
                let Some(response) = response.filter(|one| self.concerns(&one.url)) else {
                    return Traffic::Unrelated;
                };
                if kind == "Document" {
                    self.is_turned_away = matches!(response.status, 401 | 403)
                        || self.landmarks.is_sign_in_page(&response.url);
                }
                Traffic::Activity
            }
            "Network.responseReceivedExtraInfo" if self.is_set_by(&read().headers) => {
                Traffic::SetsCookie
            }
            _ => Traffic::Unrelated,
        }
    }

    fn is_set_by(&self, headers: &HashMap<String, String>) -> bool {
        let set = headers.iter().filter(|(name, _)| name.eq_ignore_ascii_case("set-cookie"));
        let mut pairs =
            set.flat_map(|(_, lines)| lines.lines()).filter_map(|one| one.split_once('='));
        pairs.any(|(name, _)| self.known.iter().any(|cookie| cookie.name == name.trim()))
    }

    /// The cookies of the jar that differ from the saved ones. `now` is in seconds since 1970.
    pub fn changes(&mut self, jar: &[Cookie], now: f64) -> Vec<Cookie> {
        let mut changed = Vec::new();
        for (place, old) in self.known.iter().enumerate() {
            let is_kept =
                |new: &&Cookie| new.is_same(old) && (!new.value.is_empty() || old.value.is_empty());
            match jar.iter().find(is_kept) {
                Some(new) if new.value != old.value && self.lost.contains(&place) => {
                    self.has_signed_out = true;
                }
                Some(new) if new.value != old.value || lasts_longer(new, old, now) => {
                    changed.push(new.clone());
                }
                None if !old.has_expired(now) => {
                    self.lost.insert(place);
                }
                _ => {}
            }
        }
        changed
    }

    /// Whether to write these changes back, given what the site's open pages show.
    pub fn are_renewals(&mut self, changes: &[Cookie], pages: &[Standing]) -> bool {
        let is_in = pages.iter().any(|page| page.offers_sign_out);
        if self.is_turned_away || pages.iter().any(Standing::looks_signed_out) {
            let has_new_value = changes.iter().any(|new| self.value_of(new) != Some(&new.value));
            self.has_signed_out |= has_new_value || !self.lost.is_empty();
            return false;
        }
        !self.has_signed_out && (is_in || self.lost.is_empty())
    }

    /// Puts the changes into the store's cookies. Returns `false`, and changes none, if another
    /// context has given one of them a new value: this one's may then be of an older session.
    pub fn apply(&self, changes: &[Cookie], stored: &mut [Cookie]) -> bool {
        let is_in_step = |new: &Cookie| {
            let mut same = stored.iter().filter(|one| one.is_same(new));
            same.any(|one| Some(&one.value) == self.value_of(new) || one.value == new.value)
        };
        if !changes.iter().all(is_in_step) {
            return false;
        }
        replace(stored, changes);
        true
    }

    pub fn written(&mut self, changes: &[Cookie]) {
        replace(&mut self.known, changes);
    }

    fn value_of(&self, cookie: &Cookie) -> Option<&String> {
        self.known.iter().find(|old| old.is_same(cookie)).map(|old| &old.value)
    }
}

fn replace(cookies: &mut [Cookie], changes: &[Cookie]) {
    for old in cookies {
        let is_later = |new: &&Cookie| new.value != old.value || new.expires > old.expires;
        if let Some(new) = changes.iter().find(|new| new.is_same(old)).filter(is_later) {
            old.clone_from(new);
        }
    }
}

fn lasts_longer(new: &Cookie, old: &Cookie, now: f64) -> bool {
    old.expires >= 0.0 && new.expires - old.expires > (new.expires - now).max(0.0) * WORTHWHILE_GAIN
}

fn signs_out(Exchange { url, method, .. }: &Exchange) -> bool {
    let Some(url) = web_url(url) else { return false };
    let ends_session = method == "DELETE" && url.path().contains("session");
    ends_session || SIGN_OUT.is_match(&url[url::Position::BeforePath..])
}
