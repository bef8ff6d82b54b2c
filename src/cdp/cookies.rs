//! The command that reads all cookies of a page's context.

use chromiumoxide_types::{Command, Method, MethodId};
use serde::Serialize;

/// Deprecated for `Storage.getCookies`, which needs a context's id, and so does not work on a
/// socket to a single page.
#[derive(Serialize)]
pub struct GetAllCookies {}

impl Method for GetAllCookies {
    fn identifier(&self) -> MethodId {
        "Network.getAllCookies".into()
    }
}

impl Command for GetAllCookies {
    type Response = serde_json::Value;
}
