//! A request as the browser reports it in `Fetch.requestPaused`.

use std::collections::BTreeMap;

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::Deserialize;
use url::Url;

use crate::{
    cdp::TargetId,
    policy::{Body, Request},
};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Paused {
    pub request_id: String,
    /// A top frame's id is its tab's, and a service worker's its target's.
    pub frame_id: TargetId,
    pub request: PausedRequest,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct PausedRequest {
    pub url: String,
    method: String,
    headers: BTreeMap<String, String>,
    #[serde(default)]
    has_post_data: bool,
    post_data_entries: Option<Vec<BodyPart>>,
}

#[derive(Deserialize)]
struct BodyPart {
    bytes: Option<String>,
}

impl PausedRequest {
    /// Lends it as the rules read it. `None` if its address cannot be read.
    pub fn read<T>(&self, with: impl FnOnce(&Request) -> T) -> Option<T> {
        let url = Url::parse(&self.url).ok()?;
        let headers: Vec<_> = self.headers.clone().into_iter().collect();
        let whole = self.body();
        let body = whole.as_deref().map_or(Body::Unknown, Body::Whole);
        Some(with(&Request { method: &self.method, url: &url, headers: &headers, body }))
    }

    /// The browser's own question before a cross-origin request, which is then judged itself.
    pub fn is_preflight(&self) -> bool {
        let has = |wanted: &str| self.headers.keys().any(|name| name.eq_ignore_ascii_case(wanted));
        self.method == "OPTIONS"
            && !self.has_post_data
            && has("access-control-request-method")
            && !["cookie", "authorization"].into_iter().any(has)
    }

    /// `None` if any of it is missing, as of a stream.
    fn body(&self) -> Option<Vec<u8>> {
        let parts = self.post_data_entries.as_deref().unwrap_or_default();
        if self.has_post_data && parts.is_empty() {
            return None;
        }
        let mut body = Vec::new();
        for part in parts {
            BASE64_STANDARD.decode_vec(part.bytes.as_ref()?, &mut body).ok()?;
        }
        Some(body)
    }
}
