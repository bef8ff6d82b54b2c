//! Which cookies an agent may not read: the HttpOnly ones of a host that a rule asks about or denies.

use serde_json::Value;

use super::Policy;

/// What stands for a hidden cookie's value.
pub const HIDDEN: &str = "[redacted]";

impl Policy {
    /// Whether a cookie with this domain is sent to a gated host. A leading dot means subdomains
    /// too, as in CDP.
    pub fn gates_cookie(&self, domain: &str) -> bool {
        let domain = domain.trim_end_matches('.').to_lowercase();
        self.gated_addresses().any(|address| address.gets_cookie(&domain))
    }

    /// Whether this host could be sent a cookie that a gated host is sent too.
    pub fn shares_cookies(&self, host: &str) -> bool {
        let dotted = format!(".{}", host.trim_end_matches('.'));
        let is_name = matches!(url::Host::parse(host), Ok(url::Host::Domain(_)));
        let parents = dotted.match_indices('.').map(|(at, _)| &dotted[at..]);
        let mut parents = parents.filter(|parent| is_name && parent[1..].contains('.'));
        self.gates_cookie(host) || parents.any(|parent| self.gates_cookie(parent))
    }

    /// `cookie` is in CDP's form or Playwright's.
    pub fn hides_cookie(&self, cookie: &Value) -> bool {
        cookie["httpOnly"] == true
            && cookie["domain"].as_str().is_some_and(|domain| self.gates_cookie(domain))
    }

    /// Returns the value, if it has been hidden.
    pub fn hide_cookie(&self, cookie: &mut Value) -> Option<String> {
        if !self.hides_cookie(cookie) {
            return None;
        }
        let Value::String(value) = cookie.get_mut("value")? else { return None };
        Some(std::mem::replace(value, HIDDEN.into()))
    }
}
