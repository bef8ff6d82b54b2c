//! The last line of an origin-bound message: `@shop.example #482913`, and after it the host of an
//! embedded frame if the code is for one. See <https://wicg.github.io/sms-one-time-codes/>.

use std::sync::LazyLock;

use regex::Regex;
use url::{Host, Url};

static LINE: LazyLock<Regex> = LazyLock::new(|| {
    // Gateways turn line breaks into spaces, and senders add an app's hash.
    Regex::new(r"(?:^|\s)@([^\s@#]+) #([A-Za-z0-9-]{4,20})(?: [@%]([^\s@#]+))?(?:\s+\S+)?$")
        .expect("a valid pattern")
});

/// The host that a message names.
pub struct Site(String);

/// The code, and where it may go.
pub fn read(text: &str) -> Option<(&str, Site)> {
    let parts = LINE.captures(text)?;
    let (host, code) = (parts.get(3).or(parts.get(1))?.as_str(), parts.get(2)?.as_str());
    // `@shop #sale` is a mention and a tag.
    let is_code = code.contains(|c: char| c.is_ascii_digit()) || host.contains('.');
    is_code.then(|| (code, Site(host.into())))
}

impl Site {
    /// The host that it names, or one under that.
    pub fn has(&self, origin: &str) -> bool {
        let (Ok(origin), Ok(named)) = (Url::parse(origin), Host::parse(&self.0)) else {
            return false;
        };
        let (host, named) = (origin.host_str().unwrap_or_default(), named.to_string());
        host == named || (named.contains('.') && host.ends_with(&format!(".{named}")))
    }
}
