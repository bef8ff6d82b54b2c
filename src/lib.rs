//! handback pauses a browser agent, hands the live browser to a person, and resumes.
//! `ARCHITECTURE.md` is the map. The crate's interface is the binary: these modules may change.

pub mod admin_port;
pub mod agent_port;
pub mod api;
pub mod auto;
pub mod browser_state;
pub mod cdp;
pub mod cli;
pub mod client;
pub mod code;
pub mod demo;
pub mod enforce;
pub mod feed;
pub mod handoff;
pub mod history;
pub mod hub;
pub mod human_port;
pub mod keeper;
pub mod lifecycle;
pub mod limits;
pub mod mcp;
pub mod net;
pub mod notify;
pub mod page;
pub mod person;
pub mod policy;
pub mod policy_source;
pub mod public_url;
pub mod registry;
pub mod relay;
pub mod routing;
pub mod sharing;
pub mod sidecar;
pub mod store;
pub mod stream;
pub mod telemetry;
pub mod text;
pub mod upstream;
pub mod viewer;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks even after a panic elsewhere, which must not take every other agent's browser with it.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Keeps the `HANDBACK_*` variables, which hold tokens, from a program that handback starts.
pub(crate) fn hide_settings(command: &mut tokio::process::Command) {
    let names = std::env::vars_os().map(|(name, _)| name);
    for name in names.filter(|name| name.as_encoded_bytes().starts_with(b"HANDBACK_")) {
        command.env_remove(name);
    }
}
