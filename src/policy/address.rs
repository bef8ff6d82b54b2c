//! URL Patterns, and the ways in which a server might read an address.

use percent_encoding::percent_decode_str;
use regex::{Regex, RegexBuilder};
use url::Url;
use urlpattern::{RegexSyntax, UrlPattern, UrlPatternInit, component::Component, regexp::RegExp};

/// A gateway and the server behind it may each decode a path. More layers than this match anything.
const MOST_DECODINGS: usize = 4;

#[derive(Debug)]
pub struct AddressPattern {
    http: bool,
    https: bool,
    host: Regex,
    /// The port and the path, as [`port_and_path`] joins them.
    exact: Regex,
    any_case: Regex,
    /// What every host that fits ends with.
    host_suffix: String,
    /// What every path that fits holds, in lower case.
    path_words: Vec<String>,
    /// If only one port fits, and addresses spell it out.
    port: Option<u16>,
}

/// Keeps an expression as text. `urlpattern` would compile eight for each rule, and with the `regex`
/// crate it drops the flag that ignores case.
#[derive(Debug)]
struct Source(String);

impl RegExp for Source {
    fn syntax() -> RegexSyntax {
        RegexSyntax::Rust
    }

    fn parse(pattern: &str, _flags: &str, _force_eval: bool) -> Result<Self, ()> {
        Ok(Self(pattern.into()))
    }

    fn matches<'a>(&self, text: &'a str) -> Option<Vec<Option<&'a str>>> {
        Regex::new(&self.0).ok()?.is_match(text).then(Vec::new)
    }

    fn pattern_string(&self) -> &str {
        &self.0
    }
}

impl AddressPattern {
    pub fn parse(text: &str) -> Result<Self, String> {
        let bad = |cause: &dyn std::fmt::Display| format!("this is no URL Pattern: {cause}");
        let mut parts = match UrlPatternInit::parse_constructor_string::<Source>(text.trim(), None)
        {
            Err(urlpattern::Error::BaseUrlRequired) => return Err("begin it with https://".into()),
            parts => parts.map_err(|cause| bad(&cause))?,
        };
        let is_given = |part: &Option<String>| !matches!(part.as_deref(), None | Some("" | "*"));
        if is_given(&parts.search) {
            return Err("name the query's fields under `query`, as they come in any order".into());
        }
        if is_given(&parts.hash) || is_given(&parts.username) || is_given(&parts.password) {
            return Err("a #fragment or a user name could never match; leave it out".into());
        }
        parts.protocol = parts.protocol.map(|scheme| scheme.to_lowercase());
        parts.hostname = parts.hostname.map(|host| host.trim_end_matches('.').to_owned());
        // As the standard says, which the crate does not follow here: no port is the default port.
        parts.port.get_or_insert_default();
        let pattern =
            UrlPattern::<Source>::parse(parts, Default::default()).map_err(|cause| bad(&cause))?;
        let [http, https] =
            ["http", "https"].map(|name| pattern.protocol.matcher.matches(name).is_some());
        if !http && !https {
            return Err(
                "only http and https requests can be held, so this could never match".into()
            );
        }
        if pattern.hostname().is_empty() {
            return Err("it names no host; begin it with https://".into());
        }
        let compile = |source: &str, any_case| {
            let built = RegexBuilder::new(source).case_insensitive(any_case).build();
            built.map_err(|_| bad(&"a (group) in it is no regular expression"))
        };
        let rest = format!("(?m)\\A{}\n{}\\z", source(&pattern.port), source(&pattern.pathname));
        let port = pattern.port().parse::<u16>().ok().filter(|port| ![80, 443].contains(port));
        Ok(Self {
            http,
            https,
            host: compile(source(&pattern.hostname), false)?,
            exact: compile(&rest, false)?,
            any_case: compile(&rest, true)?,
            host_suffix: literal_suffix(pattern.hostname()),
            path_words: literal_words(pattern.pathname()),
            port,
        })
    }

    /// Whether the address fits just as it is written, and no server could read it otherwise.
    pub(super) fn surely_fits(&self, address: &Address) -> bool {
        let scheme_fits = if address.is_https { self.https } else { self.http };
        scheme_fits
            && address.is_plain
            && self.has_words(address)
            && self.fits_host(&address.host)
            && self.exact.is_match(&address.spellings[0])
    }

    /// Whether some server could read the address as one that fits. Either scheme may reach it.
    pub(super) fn may_fit(&self, address: &Address) -> bool {
        self.has_words(address)
            && self.fits_host(&address.host)
            && self.port.is_none_or(|port| address.port == Some(port))
            && (address.is_unreadable
                || address.spellings.iter().any(|one| self.any_case.is_match(one)))
    }

    pub fn may_fit_url(&self, url: &Url) -> bool {
        self.may_fit(&Address::new(url))
    }

    /// A wildcard for Chromium that covers all that [may fit](Self::may_fit). It names no path,
    /// because Chromium's own matching misses other spellings of one.
    pub fn fetch_pattern(&self) -> String {
        let port = self.port.map(|port| format!(":{port}/*")).unwrap_or_default();
        format!("*{}*{port}", self.host_suffix)
    }

    /// `domain` is in lower case, without a trailing dot.
    pub(super) fn gets_cookie(&self, domain: &str) -> bool {
        match domain.strip_prefix('.') {
            None => self.fits_host(domain),
            Some(parent) => {
                self.fits_host(parent)
                    || self.host_suffix.ends_with(domain)
                    || (domain.ends_with(&self.host_suffix) && self.is_wildcard())
            }
        }
    }

    /// Spares most of one host's rules their expressions.
    fn has_words(&self, address: &Address) -> bool {
        address.is_unreadable || self.path_words.iter().all(|word| address.words.contains(word))
    }

    /// The suffix spares most rules their expression.
    fn fits_host(&self, host: &str) -> bool {
        host.ends_with(&self.host_suffix) && self.host.is_match(host)
    }

    fn is_wildcard(&self) -> bool {
        !self.host.is_match(&self.host_suffix)
            || self.host.is_match(&format!("x.x{}", self.host_suffix))
    }
}

fn source(component: &Component<Source>) -> &str {
    component.regexp.as_ref().map_or("", Source::pattern_string)
}

/// The end of a host's pattern that has no wildcard, group or name in it.
fn literal_suffix(pattern: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || ".-_".contains(c);
    let start = pattern.rfind(|c| !is_plain(c)).map_or(0, |at| at + 1);
    let suffix = pattern.get(start..).unwrap_or_default();
    if pattern[..start].ends_with(':') {
        return suffix.find('.').map_or("", |dot| &suffix[dot..]).into();
    }
    suffix.into()
}

/// The plain text of a path's pattern, up to where a group or a name could make some optional.
fn literal_words(pattern: &str) -> Vec<String> {
    let plain = pattern.split(['{', '(', ':', '\\']).next().unwrap_or_default();
    let words = plain.split(|c: char| !c.is_ascii_alphanumeric());
    words.filter(|word| !word.is_empty()).map(str::to_ascii_lowercase).collect()
}

/// One request's address, read in every way at once.
pub(super) struct Address {
    is_https: bool,
    host: String,
    port: Option<u16>,
    /// As [`port_and_path`] joins them. The first is as it was written.
    spellings: Vec<String>,
    /// All the spellings as one text, in lower case.
    words: String,
    is_plain: bool,
    is_unreadable: bool,
}

impl Address {
    pub fn new(url: &Url) -> Self {
        let written_host = url.host_str().unwrap_or_default();
        let host = written_host.trim_end_matches('.');
        let mut spellings = vec![port_and_path(url, url.path())];
        let (mut path, mut is_unreadable, mut tidied) = (url.path().to_owned(), true, url.clone());
        let mut is_plain =
            host == written_host && url.username().is_empty() && url.password().is_none();
        for _ in 0..=MOST_DECODINGS {
            let decoded = percent_decode_str(&path).decode_utf8_lossy().into_owned();
            for (nth, spelling) in
                [tidy(&decoded), tidy(&decoded.to_lowercase()), tidy(&path)].iter().enumerate()
            {
                tidied.set_path(spelling);
                let bare = tidied.path().trim_end_matches('/');
                is_plain &= nth == 1 || bare == url.path().strip_suffix('/').unwrap_or(url.path());
                spellings
                    .extend([port_and_path(url, bare), port_and_path(url, &format!("{bare}/"))]);
            }
            if decoded == path {
                is_unreadable = false;
                break;
            }
            path = decoded;
        }
        spellings[1..].sort();
        spellings.dedup();
        Self {
            is_https: url.scheme() == "https",
            host: host.into(),
            port: url.port(),
            words: spellings.concat().to_ascii_lowercase(),
            spellings,
            is_plain,
            is_unreadable,
        }
    }

    /// From now on it may have any path.
    pub fn forget_path(&mut self) {
        (self.is_plain, self.is_unreadable) = (false, true);
    }
}

fn port_and_path(url: &Url, path: &str) -> String {
    format!("{}\n{path}", url.port().map(|port| port.to_string()).unwrap_or_default())
}

/// The path without what servers drop: empty segments, `;parameters`, a segment's trailing dots
/// and spaces, and all after a NUL. Setting it on a `Url` then resolves `..`.
fn tidy(path: &str) -> String {
    let path = path.split('\0').next().unwrap_or_default();
    let mut tidy = String::new();
    for segment in path.split(['/', '\\']) {
        let segment = segment.split(';').next().unwrap_or_default().trim();
        let segment = if segment == ".." { segment } else { segment.trim_end_matches(['.', ' ']) };
        if !segment.is_empty() {
            tidy.extend(["/", segment]);
        }
    }
    tidy
}
