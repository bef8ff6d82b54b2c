//! Serves the pages that `build.rs` embedded, with their security and caching headers.
//!
//! A page is one reply, and at most one more script from its own address. So it works under any path
//! prefix, and its content security policy can name each script and style by hash.

use std::ops::Range;
use std::sync::OnceLock;

use axum::response::{IntoResponse, Response};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::header::{self, HeaderMap};
use http::{HeaderValue, StatusCode, Uri};
use ring::digest::{SHA256, digest};
use url::Url;

struct EmbeddedPage {
    name: &'static str,
    scripts: &'static [Range<usize>],
    styles: &'static [Range<usize>],
    html: Encoded,
    /// The script that it fetches once it has shown itself, and the query that asks for that.
    later: Option<(Encoded, &'static str)>,
}

struct Encoded {
    plain: &'static [u8],
    gzip: &'static [u8],
    brotli: &'static [u8],
}

#[allow(clippy::single_range_in_vec_init, reason = "a page may have just one script")]
static PAGES: &[EmbeddedPage] = include!(concat!(env!("OUT_DIR"), "/pages.rs"));
static FRAME_ANCESTORS: OnceLock<Vec<String>> = OnceLock::new();

#[derive(Clone, Debug, Default, clap::Args)]
#[group(id = "assets")]
pub struct Args {
    /// Sites that may show the viewer or the dashboard in a frame, such as https://app.example.com [default: none]
    #[arg(
        long,
        env = "HANDBACK_FRAME_ANCESTORS",
        value_name = "ORIGIN",
        value_delimiter = ',',
        value_parser = origin
    )]
    frame_ancestors: Vec<String>,
}

impl Args {
    /// Sets the framing policy of this process. Call it once, before serving.
    pub fn apply(&self) {
        FRAME_ANCESTORS.get_or_init(|| self.frame_ancestors.clone());
    }
}

fn origin(text: &str) -> Result<String, &'static str> {
    let plain = |c: char| c.is_ascii_alphanumeric() || ":/.-_".contains(c);
    Url::parse(text.trim())
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https") && url.path() == "/")
        .map(|url| url.origin().ascii_serialization())
        // Anything else could end the directive, or widen it to every site.
        .filter(|origin| origin.replacen("//*.", "//", 1).chars().all(plain))
        .ok_or("expected an origin with no path, such as https://app.example.com")
}

/// The page at `web/<name>`, in the smallest encoding that the request accepts.
pub fn serve(name: &str, request: &HeaderMap) -> Response {
    let Some(page) = PAGES.iter().find(|page| page.name == name) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let tag = format!("W/\"{}\"", hash(page.html.gzip));
    let mut response = if lists(request, header::IF_NONE_MATCH, &tag) {
        StatusCode::NOT_MODIFIED.into_response()
    } else {
        page.html.response(request)
    };
    let ancestors = FRAME_ANCESTORS.get().map_or(&[][..], Vec::as_slice);
    for (name, value) in [
        (header::CONTENT_TYPE, "text/html; charset=utf-8"),
        (header::CONTENT_SECURITY_POLICY, &page.policy(ancestors)),
        // A proxy that rewrote the page would break its hashes.
        (header::CACHE_CONTROL, "no-cache, no-transform"),
        (header::ETAG, &tag),
        (header::VARY, "accept-encoding"),
        (header::REFERRER_POLICY, "no-referrer"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ] {
        let Ok(value) = HeaderValue::from_str(value) else {
            return StatusCode::INTERNAL_SERVER_ERROR.into_response();
        };
        response.headers_mut().insert(name, value);
    }
    response
}

/// The later script of the page at `web/<name>`, if `uri` asks for one. That of another version of
/// handback is gone.
pub fn serve_later(name: &str, uri: &Uri, request: &HeaderMap) -> Option<Response> {
    let asked = uri.query().filter(|query| query.starts_with("script="))?;
    let (script, query) = PAGES.iter().find(|page| page.name == name)?.later.as_ref()?;
    if asked != *query {
        return Some((StatusCode::GONE, [(header::CACHE_CONTROL, "no-store")]).into_response());
    }
    let headers = [
        (header::CONTENT_TYPE, "text/javascript; charset=utf-8"),
        (header::CACHE_CONTROL, "max-age=86400, immutable, no-transform"),
        (header::VARY, "accept-encoding"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    Some((headers, script.response(request)).into_response())
}

impl Encoded {
    fn response(&self, request: &HeaderMap) -> Response {
        let encoded = [("br", self.brotli), ("gzip", self.gzip)]
            .into_iter()
            .find(|(coding, _)| lists(request, header::ACCEPT_ENCODING, coding));
        match encoded {
            Some((coding, body)) => ([(header::CONTENT_ENCODING, coding)], body).into_response(),
            None => self.plain.into_response(),
        }
    }
}

impl EmbeddedPage {
    fn policy(&self, ancestors: &[String]) -> String {
        let sources = |list: &[String]| match list {
            [] => "'none'".to_owned(),
            _ => list.join(" "),
        };
        let hashes = |parts: &[Range<usize>], later: Option<&[u8]>| {
            let inlined = parts.iter().map(|part| &self.html.plain[part.clone()]);
            let source = |text| format!("'sha256-{}'", hash(text));
            sources(&inlined.chain(later).map(source).collect::<Vec<_>>())
        };
        format!(
            "default-src 'none'; script-src {}; style-src {}; img-src data: blob:; \
             connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors {}",
            hashes(self.scripts, self.later.as_ref().map(|(script, _)| script.plain)),
            hashes(self.styles, None),
            sources(ancestors),
        )
    }
}

fn hash(bytes: &[u8]) -> String {
    STANDARD.encode(digest(&SHA256, bytes))
}

/// Whether a comma-separated header has `wanted`, with a weight other than zero.
fn lists(request: &HeaderMap, name: header::HeaderName, wanted: &str) -> bool {
    let lines = request.get_all(name).into_iter().filter_map(|line| line.to_str().ok());
    lines.flat_map(|line| line.split(',')).any(|item| {
        let (value, weight) = item.split_once(';').unwrap_or((item, ""));
        let weight = weight.trim().strip_prefix("q=").and_then(|q| q.parse::<f32>().ok());
        value.trim().eq_ignore_ascii_case(wanted) && weight != Some(0.0)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_frame_ancestor_is_one_origin() {
        assert_eq!(origin(" HTTPS://App.Example.com/ ").unwrap(), "https://app.example.com");
        assert_eq!(origin("https://*.example.com:8443").unwrap(), "https://*.example.com:8443");
        for bad in ["*", "https://*", "example.com", "https://a.com/x", "https://a.com;img-src"] {
            assert!(origin(bad).is_err(), "{bad}");
        }
    }

    #[test]
    fn an_encoding_of_weight_zero_is_refused() {
        let value = HeaderValue::from_static("GZIP;q=0.5, br; q=0");
        let request = HeaderMap::from_iter([(header::ACCEPT_ENCODING, value)]);
        assert!(lists(&request, header::ACCEPT_ENCODING, "gzip"));
        assert!(!lists(&request, header::ACCEPT_ENCODING, "br"));
    }
}
