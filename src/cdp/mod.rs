//! The Chrome DevTools Protocol as far as routing needs it: envelopes, ids and command classes.
//! No I/O. Payloads stay raw, so unknown methods and lone surrogates pass untouched.

pub mod class;
pub mod client;
pub mod cookies;
pub mod envelope;
pub mod sessions;
pub mod targets;
pub mod touch;
pub mod wrapping;

pub use chromiumoxide_cdp::cdp::browser_protocol::browser::BrowserContextId as ContextId;
pub use chromiumoxide_cdp::cdp::browser_protocol::target::{SessionId, TargetId};

use serde::de::DeserializeOwned;

/// The name of the isolated worlds in which our own scripts run.
pub const WORLD_NAME: &str = "handback";

/// Decodes a payload from the browser, whose strings may hold lone surrogate escapes.
pub fn decode<T: DeserializeOwned>(json: &str) -> serde_json::Result<T> {
    static ESCAPES: std::sync::LazyLock<regex::Regex> = std::sync::LazyLock::new(|| {
        let (high, low) = (r"\\u[dD][89abAB][0-9a-fA-F]{2}", r"\\u[dD][c-fC-F][0-9a-fA-F]{2}");
        regex::Regex::new(&format!(r"(\\\\|{high}{low})|{high}|{low}")).expect("a valid pattern")
    });
    serde_json::from_str(json).or_else(|_| {
        let kept = |found: &regex::Captures| {
            found.get(1).map_or("\u{fffd}", |whole| whole.as_str()).to_owned()
        };
        serde_json::from_str(&ESCAPES.replace_all(json, kept))
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn decode_replaces_only_lone_surrogates() {
        let text: String = super::decode(r#""a\ud800 \ud83d\ude00 \\ud800""#).unwrap();
        assert_eq!(text, "a\u{fffd} 😀 \\ud800");
    }
}
