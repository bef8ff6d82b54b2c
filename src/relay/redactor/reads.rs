//! Guesses from a command's script what its reply is made of.

use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;

use crate::cdp::{self, envelope::Command};

/// A stand-in answers these where there is one.
static READS_PROPERTY: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\.value(?-u:\b)|\.valueAsNumber|FormData|\.val\(\)|\.serialize|[aA]riaSnapshot|[{,] *value *[,}][^=;]{0,40}\) *=>")
        .expect("a valid pattern")
});
static NAMES_VALUE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"(['`]|\\"|:")value['`"\\]"#).expect("a valid pattern"));
static NAMES_STORAGE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"localStorage|sessionStorage|document\.cookie").expect("a valid pattern")
});

pub fn fields(command: &Command, has_stand_in: impl FnOnce() -> bool) -> bool {
    let script = command.params();
    match &*command.method {
        "Runtime.getProperties" | "DOM.getAttributes" => true,
        "Runtime.evaluate" | "Runtime.callFunctionOn" => {
            NAMES_VALUE.is_match(script) || (READS_PROPERTY.is_match(script) && !has_stand_in())
        }
        _ => false,
    }
}

pub fn storage(command: &Command) -> bool {
    match &*command.method {
        "DOMStorage.getDOMStorageItems" | "Network.getCookies" | "Network.getAllCookies" => true,
        "Storage.getCookies" => true,
        "Runtime.evaluate" | "Runtime.callFunctionOn" => NAMES_STORAGE.is_match(command.params()),
        _ => false,
    }
}

/// The id of the one object that a function is given, as `$eval` gives it an element. Playwright
/// also passes the object that the function is called on, which is its own.
pub fn only_argument(command: &Command) -> Option<String> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Call {
        object_id: Option<String>,
        #[serde(default)]
        arguments: Vec<Call>,
    }
    let Call { object_id: this, arguments } = cdp::decode(command.params()).ok()?;
    let mut objects: Vec<_> = arguments.into_iter().filter_map(|one| one.object_id).collect();
    objects.retain(|object| Some(object) != this.as_ref());
    if objects.len() == 1 { objects.pop() } else { None }
}
