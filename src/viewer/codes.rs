//! What may be done with a QR code's text. The page chose it, so only the plainly safe opens.

use std::sync::LazyLock;

use percent_encoding::percent_decode_str;
use regex::Regex;
use serde::Serialize;
use url::{Host, Url};

/// A QR code in the page, also an element of `Handoff.scanQr`'s `codes`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct QrCode {
    /// Exactly what the code holds.
    pub text: String,
    pub kind: QrKind,
    /// Where the Open button goes. Only for `url` and `email`; all else can only be copied.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub open: Option<String>,
    /// The host that `open` really leads to, in punycode.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum QrKind {
    /// `http` or `https`.
    Url,
    /// `mailto`.
    Email,
    /// `tel`.
    Phone,
    Sms,
    /// `otpauth`: the secret of an authenticator app.
    Otp,
    Wifi,
    /// `FIDO:`, a passkey sign-in, which needs Bluetooth beside the browser.
    Passkey,
    /// Any other scheme.
    App,
    /// Has invisible or direction-changing characters, so it may not be what it seems.
    Hidden,
    Text,
}

static INVISIBLE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"[\p{Cc}\p{Cf}\p{Z}\p{Default_Ignorable_Code_Point}--[ \t\r\n]]")
        .expect("a valid pattern")
});

impl QrCode {
    pub fn new(text: String) -> Self {
        let (kind, link) = classify(text.trim_ascii());
        let (open, host) = link.map(|(url, host)| (url.into(), host)).unzip();
        Self { text, kind, open, host }
    }
}

fn classify(text: &str) -> (QrKind, Option<(Url, String)>) {
    if INVISIBLE.is_match(text) {
        return (QrKind::Hidden, None);
    }
    let Ok(mut url) = Url::parse(text) else { return (QrKind::Text, None) };
    let kind = match url.scheme() {
        // A URL parser drops tabs and line breaks, and so would open something else than is shown.
        "http" | "https" | "mailto" if text.contains(['\t', '\r', '\n']) => QrKind::Hidden,
        "http" | "https" => QrKind::Url,
        "mailto" => QrKind::Email,
        "tel" => QrKind::Phone,
        "sms" | "smsto" | "mms" => QrKind::Sms,
        "otpauth" | "otpauth-migration" => QrKind::Otp,
        "wifi" => QrKind::Wifi,
        "fido" => QrKind::Passkey,
        _ if text.contains(char::is_whitespace) => QrKind::Text,
        _ => QrKind::App,
    };
    let host = match kind {
        QrKind::Url => {
            // `https://bank.example@evil.example` is how a link lies about its host.
            url.set_username("").and_then(|()| url.set_password(None)).ok();
            url.host_str().map(str::to_owned)
        }
        QrKind::Email => mail_hosts(&url),
        _ => None,
    };
    (kind, host.map(|host| (url, host)))
}

/// The domains of all who would get the mail, copies included.
fn mail_hosts(url: &Url) -> Option<String> {
    let mut lists = vec![percent_decode_str(url.path()).decode_utf8_lossy()];
    let is_recipient = |name: &str| ["to", "cc", "bcc"].contains(&&*name.to_lowercase());
    lists.extend(url.query_pairs().filter(|(name, _)| is_recipient(name)).map(|(_, list)| list));
    let addresses = lists.iter().flat_map(|list| list.split([',', ';'])).filter(|a| !a.is_empty());
    let host =
        |address: &str| Some(Host::parse(address.split_once('@')?.1.trim()).ok()?.to_string());
    let mut hosts = addresses.map(host).collect::<Option<Vec<_>>>()?;
    hosts.dedup();
    (!hosts.is_empty()).then(|| hosts.join(", "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn links_open_under_their_real_host() {
        for (text, open, host) in [
            ("HTTPS://Example.COM/A\n", "https://example.com/A", "example.com"),
            ("https://bank.example:x@evil.example/", "https://evil.example/", "evil.example"),
            ("http://аpple.com", "http://xn--pple-43d.com/", "xn--pple-43d.com"),
            ("mailto:a@b.example?BCC=c@d.example", "", "b.example, d.example"),
        ] {
            let code = QrCode::new(text.into());
            assert_eq!(code.open.unwrap(), if open.is_empty() { text } else { open });
            assert_eq!(code.host.unwrap(), host);
        }
    }

    #[test]
    fn all_else_is_named_and_never_opens() {
        for (text, kind) in [
            ("tel:+15550100", QrKind::Phone),
            ("SMSTO:15550100:STOP now", QrKind::Sms),
            ("otpauth://totp/x?secret=ABC", QrKind::Otp),
            ("WIFI:S:Home net;T:WPA;P:x;;", QrKind::Wifi),
            ("FIDO:/0123", QrKind::Passkey),
            ("javascript:alert(1)", QrKind::App),
            ("https://example.com/\u{202e}gpj.exe", QrKind::Hidden),
            ("https://exam\u{200b}ple.com/", QrKind::Hidden),
            ("https://bank.example\n.evil.example/", QrKind::Hidden),
            ("mailto:nobody", QrKind::Email),
            ("Note: two\nlines", QrKind::Text),
            ("123456", QrKind::Text),
        ] {
            let code = QrCode::new(text.into());
            assert_eq!((code.kind, code.open, code.host), (kind, None, None), "{text:?}");
        }
    }
}
