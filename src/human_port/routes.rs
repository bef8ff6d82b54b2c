//! Every route of a human port, a sidecar's or a hub's, and what it needs. A request that fits no
//! line here reaches no handler.

use http::Method;
use percent_encoding::percent_decode_str;

use self::{
    Need::{Gateway, Hub, Link, Nothing, Operator},
    Target::{Agent, Chosen, Everything, Handoff},
};
use crate::policy::Role::{self, Admin, Responder, Watcher};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Need {
    /// A page that holds nothing, or a step of signing in.
    Nothing,
    /// The link's token, which the handler checks, and with `--require-sign-in` a role as well.
    Link,
    /// At least this role, in a scope that has the target.
    Operator(Role, Target),
    /// `--code-token`, or else a responder for everything.
    Gateway,
    /// What a hub shows a sidecar. No sign-in will do.
    Hub,
}

/// What must be in the operator's scope.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Target {
    /// The one that the path names.
    Handoff,
    /// The one that the path names.
    Agent,
    /// All that this port serves.
    Everything,
    /// Whatever the handler lists or picks, for each of which it must ask the `Operator`.
    Chosen,
}

/// `{id}` is one part of a path. `{agent}` may be several, as on a hub it begins with the pod.
const ROUTES: &[(&str, &str, Need)] = &[
    ("GET", "/", Nothing),
    ("GET", "/auth/login", Nothing),
    ("GET", "/auth/callback", Nothing),
    ("GET", "/auth/me", Nothing),
    ("POST", "/auth/logout", Nothing),
    ("GET", "/h/{id}", Nothing),
    ("GET", "/h/{id}/first", Link),
    ("GET", "/h/{id}/ws", Link),
    ("GET", "/h/{id}/screenshot", Link),
    ("POST", "/h/{id}/answer", Link),
    ("GET", "/h/{id}/form", Link),
    ("POST", "/h/{id}/form", Link),
    ("POST", "/h/{id}/code", Link),
    ("GET", "/api/events", Operator(Watcher, Chosen)),
    ("GET", "/api/handoffs", Operator(Watcher, Chosen)),
    ("POST", "/api/handoffs", Operator(Responder, Chosen)),
    ("GET", "/api/handoffs/{id}", Operator(Watcher, Handoff)),
    ("DELETE", "/api/handoffs/{id}", Operator(Responder, Handoff)),
    ("POST", "/api/handoffs/{id}/answer", Operator(Responder, Handoff)),
    ("POST", "/api/handoffs/{id}/delivery", Hub),
    ("POST", "/api/handoffs/{id}/code", Hub),
    ("GET", "/api/walls", Operator(Watcher, Everything)),
    ("GET", "/api/blocks", Operator(Watcher, Everything)),
    ("GET", "/api/qr", Operator(Responder, Everything)),
    ("POST", "/api/codes", Gateway),
    ("GET", "/api/agents", Operator(Watcher, Chosen)),
    ("POST", "/api/agents/{agent}/watch", Operator(Watcher, Agent)),
    ("POST", "/api/agents/{agent}/stop", Operator(Responder, Agent)),
    ("DELETE", "/api/agents/{agent}/stop", Operator(Responder, Agent)),
    ("GET", "/api/history", Operator(Watcher, Chosen)),
    ("GET", "/api/logins", Operator(Admin, Chosen)),
    ("DELETE", "/api/logins/{id}", Operator(Admin, Chosen)),
    ("GET", "/api/store", Hub),
];

pub enum Found {
    /// With what its path names, decoded, or else an empty text.
    Route(Need, String),
    OtherMethod,
    Nothing,
}

pub fn find(method: &Method, path: &str) -> Found {
    let method = if method == Method::HEAD { "GET" } else { method.as_str() };
    let path = path.strip_suffix('/').filter(|rest| !rest.is_empty()).unwrap_or(path);
    let mut found = Found::Nothing;
    for (its_method, pattern, need) in ROUTES {
        let Some(named) = fit(pattern, path) else { continue };
        if *its_method == method {
            return Found::Route(*need, percent_decode_str(named).decode_utf8_lossy().into());
        }
        found = Found::OtherMethod;
    }
    found
}

/// What stands in the path for the pattern's braces.
fn fit<'a>(pattern: &str, path: &'a str) -> Option<&'a str> {
    let Some((before, rest)) = pattern.split_once('{') else {
        return (pattern == path).then_some("");
    };
    let (name, after) = rest.split_once('}')?;
    let named = path.strip_prefix(before)?.strip_suffix(after)?;
    (!named.is_empty() && (name == "agent" || !named.contains('/'))).then_some(named)
}
