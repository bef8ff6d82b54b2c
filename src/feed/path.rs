//! What may be kept of a page's path.

use percent_encoding::percent_decode_str;

pub const MAX_PATH_CHARS: usize = 256;
const HIDDEN: &str = "[redacted]";
/// Shorter runs of letters and digits are order numbers and names, not keys.
const SHORTEST_KEY: usize = 16;

/// The path of a web address, without the parts that could let a reader in: a reset link's token,
/// or a session id after a semicolon.
pub fn page_path(url: &str) -> Option<String> {
    let url = url::Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"))?;
    let segments = url.path().split('/').take(MAX_PATH_CHARS);
    let plain: Vec<_> = segments.filter_map(|segment| segment.split(';').next()).collect();
    Some(hide_segments(&plain.join("/"), looks_like_a_key))
}

/// Hides each segment of which `is_secret` holds, once it is decoded. The result is bounded.
pub fn hide_segments(path: &str, is_secret: impl Fn(&str) -> bool) -> String {
    let shown = |segment| {
        if is_secret(&percent_decode_str(segment).decode_utf8_lossy()) { HIDDEN } else { segment }
    };
    let path = path.split('/').map(shown).collect::<Vec<_>>().join("/");
    format!("{path:.MAX_PATH_CHARS$}")
}

/// Long, and not made of words and numbers. An address inside a path may carry a query of its own.
fn looks_like_a_key(segment: &str) -> bool {
    let is_plain = |piece: &str| {
        let is_number = piece.chars().all(|c| c.is_ascii_digit());
        let capitals = piece.chars().filter(char::is_ascii_uppercase).count();
        let is_word = !piece.chars().any(|c| c.is_ascii_digit()) && capitals <= 4;
        let length = piece.chars().count();
        length <= 3 || (is_number && length < SHORTEST_KEY) || (is_word && length < 32)
    };
    let is_long = segment.chars().nth(SHORTEST_KEY - 1).is_some();
    segment.contains(['?', '#'])
        || (is_long && !segment.split(|c: char| !c.is_alphanumeric()).all(is_plain))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_keeps_its_words_and_loses_its_keys() {
        for (given, kept) in [
            ("/orders/1042/refund?code=250000#top", "/orders/1042/refund"),
            ("/blog/2026-how-to-sign-in-with-2fa.html", "/blog/2026-how-to-sign-in-with-2fa.html"),
            ("/user/twoFactorAuthentication", "/user/twoFactorAuthentication"),
            ("/cart;jsessionid=A1/pay", "/cart/pay"),
            ("/reset/MQ/c9x1ab-0f3c5d7e9a1b2c3d4e5f/", "/reset/MQ/[redacted]/"),
            ("/invite/123e4567-e89b-12d3-a456-426614174000", "/invite/[redacted]"),
            ("/magic/xKqPzRwYbNmVcLsTdG", "/magic/[redacted]"),
            ("/pay/4111111111111111", "/pay/[redacted]"),
            ("/go/x%3Fkey=1", "/go/[redacted]"),
        ] {
            assert_eq!(page_path(&format!("https://a:b@shop.example{given}")).unwrap(), kept);
        }
        assert_eq!(page_path("data:text/html,secret"), None);
        let long = format!("https://shop.example{}", "/a".repeat(100_000));
        assert_eq!(page_path(&long).unwrap().len(), MAX_PATH_CHARS);
    }
}
