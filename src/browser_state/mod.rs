//! What keeps a browser signed in: the cookies, local storage and IndexedDB of some sites. This module
//! reads that from a browser context and puts it into another.
//!
//! Invariants: no site is sent a request for it, but for one reload; nothing of another site or
//! context is read or changed; and no type here is `Debug`.

mod blank_page;
mod context;
mod cookies;
mod named;
mod renewals;
mod storage;
mod trail;

use std::ops::Range;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::{
    blank_page::Arrived,
    context::{BrowserContext, Reading},
    cookies::Cookie,
    renewals::{Renewals, Traffic},
    storage::OriginStorage,
    trail::Trail,
};
use crate::relay::CdpError;

#[derive(Debug, thiserror::Error)]
pub enum StateError {
    #[error(transparent)]
    Cdp(#[from] CdpError),
    /// With the name of the exception, as its message could quote the page.
    #[error("the storage of {origin} could not be used ({name})")]
    Storage { origin: String, name: String },
    #[error("the state is over {0} bytes (--max-login-size)")]
    TooLarge(usize),
    #[error("the saved state could not be read")]
    Unreadable,
}

/// This is the format in the store, so a new field needs a default.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct BrowserState {
    pub cookies: Vec<Cookie>,
    pub origins: Vec<OriginStorage>,
    pub landmarks: Landmarks,
}

/// Where the sign-in went. A page is an origin and a path.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Landmarks {
    /// Of all its pages.
    pub origins: Vec<String>,
    pub first_page: Option<String>,
    pub last_page: Option<String>,
    /// The last page's, without digits.
    pub last_title: String,
}

impl Landmarks {
    /// Whether this is where the person began, and not also where they ended.
    pub fn is_sign_in_page(&self, url: &str) -> bool {
        let page = page_of(url);
        page.is_some() && page == self.first_page && page != self.last_page
    }

    pub fn shares_a_site_with(&self, addresses: &[String]) -> bool {
        let mut trail = Trail::default();
        for address in addresses {
            trail.shown(address);
        }
        self.origins.iter().any(|origin| trail.has_site_at(origin))
    }
}

/// The origin and the path of an address on the web.
pub fn page_of(url: &str) -> Option<String> {
    let url = web_url(url)?;
    Some(format!("{}{}", url.origin().ascii_serialization(), url.path()))
}

fn web_url(url: &str) -> Option<url::Url> {
    url::Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
}

/// Gives the places of a person's secrets in a value, in order.
pub type FindSecrets<'a> = &'a dyn Fn(&[u8]) -> Vec<Range<usize>>;

impl BrowserState {
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, StateError> {
        serde_json::from_slice(bytes).map_err(|_| StateError::Unreadable)
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        serde_json::to_vec(self).expect("a state has only strings for keys")
    }

    /// The hosts of the sign-in's pages, for the list of logins.
    pub fn sites(&self) -> Vec<String> {
        let origins = self.landmarks.origins.iter().filter_map(|origin| origin.split_once("://"));
        origins.map(|(_, host)| host.into()).collect()
    }

    pub fn is_empty(&self) -> bool {
        self.cookies.is_empty() && self.origins.is_empty()
    }

    /// Whether it has only what `earlier` has.
    pub fn adds_nothing_to(&self, earlier: &Self) -> bool {
        let was_there = |cookie: &Cookie| {
            earlier.cookies.iter().any(|old| old.is_same(cookie) && old.value == cookie.value)
        };
        self.cookies.iter().all(was_there)
            && self.origins.iter().all(|origin| earlier.origins.contains(origin))
    }

    /// Cuts the secrets out, and leaves the rest of each value. Returns whether there were any.
    pub fn remove_secrets(&mut self, find: FindSecrets) -> bool {
        let mut cutter = Cutter { find, has_cut: false };
        self.cookies.retain_mut(|cookie| {
            let is_emptied = cutter.cut(&mut cookie.value) && cookie.value.is_empty();
            !is_emptied && !cutter.cut(&mut cookie.name) && !cutter.cut(&mut cookie.path)
        });
        for origin in &mut self.origins {
            origin.remove_secrets(&mut cutter);
        }
        let Landmarks { first_page, last_page, last_title, .. } = &mut self.landmarks;
        first_page.take_if(|page| !find(page.as_bytes()).is_empty());
        last_page.take_if(|page| !find(page.as_bytes()).is_empty());
        Cutter { find, has_cut: false }.cut(last_title);
        cutter.has_cut
    }
}

struct Cutter<'a> {
    find: FindSecrets<'a>,
    has_cut: bool,
}

impl Cutter<'_> {
    /// Returns whether the text had a secret.
    fn cut(&mut self, text: &mut String) -> bool {
        let had_typed = self.cut_out((self.find)(text.as_bytes()), text);
        self.cut_out(named::passwords_in_json(text), text) || had_typed
    }

    /// Returns whether `value` is stored under the name of a password.
    fn is_password(&mut self, name: &Value, value: &Value) -> bool {
        let is_password = name.as_str().is_some_and(named::names_a_password)
            && value.as_str().is_some_and(|value| !matches!(value, "" | "true" | "false"));
        self.has_cut |= is_password;
        is_password
    }

    fn cut_out(&mut self, found: Vec<Range<usize>>, text: &mut String) -> bool {
        if found.is_empty() {
            return false;
        }
        let (mut kept, mut from) = (Vec::new(), 0);
        for at in found {
            kept.extend(&text.as_bytes()[from..at.start]);
            from = at.end;
        }
        kept.extend(&text.as_bytes()[from..]);
        *text = String::from_utf8_lossy(&kept).into();
        self.has_cut = true;
        true
    }

    /// For what cannot be cut, and so must go as a whole.
    fn must_go(&mut self, bytes: &[u8]) -> bool {
        let has_secret = !(self.find)(bytes).is_empty();
        self.has_cut |= has_secret;
        has_secret
    }
}
