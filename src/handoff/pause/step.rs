//! Recognises the scripts that Playwright and Puppeteer make their actions of.
//!
//! The agent writes these scripts, so it can disguise any as one of them. No answer given here lets
//! a command through while a person has the page.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    sync::LazyLock,
};

use regex::Regex;

/// The marks that are looked for come within this many bytes, however large the arguments are.
const HEAD: usize = 4096;
/// These mark Puppeteer's scripts that see whether an element is in view, and stands still.
const OBSERVES: &str = "const observer = new IntersectionObserver(entries";
const MEASURES: &str = "const rect1 = element.";
/// Marks Playwright's script that describes a handle.
const PREVIEWS: &str = " + injected.previewNode(e)";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Step {
    /// Loads the library's own code. The library keeps the result, also a failure, for as long as
    /// the document lasts, so a refusal would break all later work on the page.
    Helper,
    /// Takes the library's listener or poller off the page, or describes a new handle for its logs.
    /// The library ignores a failure, so a refusal would be wasted on it.
    Cleanup,
    /// Looks for the element. Every try of an action begins with it.
    Lookup(Locator),
    /// Its reply is the handle of the element that was found.
    TakeElement,
    /// Waits in the page until the element is there, or ready.
    Wait,
    Other,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Locator {
    /// Such as `click` or `fill`. It releases its element's handle as soon as it is over.
    PlaywrightAction,
    /// Such as `waitFor`, `textContent` or `evaluate`.
    PlaywrightQuery,
    Puppeteer,
}

impl Step {
    pub fn of(method: &str, params: &str) -> Self {
        let head = &params[..params.floor_char_boundary(HEAD)];
        match method {
            "Runtime.callFunctionOn" if is_playwrights(params) => Self::of_playwright(head),
            "Runtime.callFunctionOn" if head.contains("sourceURL=pptr:") => {
                Self::of_puppeteer(head)
            }
            "Runtime.evaluate" if head.contains("const module = {};") && is_library(params) => {
                Self::Helper
            }
            "Runtime.addBinding" if head.contains("__ariaQuerySelector") => Self::Helper,
            _ => Self::Other,
        }
    }

    fn of_playwright(script: &str) -> Self {
        let looks_up = script.contains(".parsed, ") && script.contains(".querySelector");
        if looks_up && script.contains("success: !!element") {
            Self::Lookup(Locator::PlaywrightAction)
        } else if looks_up {
            Self::Lookup(Locator::PlaywrightQuery)
        } else if script.contains(r#"=> r.element\""#) {
            Self::TakeElement
        } else if script.contains(r#"=> h.stop()\""#) || script.contains(PREVIEWS) {
            Self::Cleanup
        } else if script.contains(".checkElementStates(") {
            Self::Wait
        } else {
            Self::Other
        }
    }

    fn of_puppeteer(script: &str) -> Self {
        static GETS_DOCUMENT: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#":"\(\) => \{\\n\s*return document;\\n\s*\}\\n//#"#).expect("a pattern")
        });
        // The poller that names form controls waits for any element to be enabled.
        if script.contains("Poller, createFunction") && !script.contains("'OPTGROUP'") {
            Self::Lookup(Locator::Puppeteer)
        } else if ["return poller.result();", MEASURES, OBSERVES]
            .iter()
            .any(|mark| script.contains(mark))
        {
            Self::Wait
        } else if script.contains("await poller.stop();") {
            Self::Cleanup
        } else if script.contains(r#"{"value":"internal"},{"value":"__ariaQuerySelector"#)
            || GETS_DOCUMENT.is_match(script)
        {
            Self::Helper
        } else {
            Self::Other
        }
    }
}

/// The script that each try of a locator's action begins with.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Lookup {
    fingerprint: u64,
    /// Otherwise its client tries again until its timeout.
    pub stops_at_exception: bool,
}

impl Lookup {
    pub fn of(method: &str, params: &str) -> Option<Self> {
        let Step::Lookup(locator) = Step::of(method, params) else { return None };
        let stops_at_exception = locator != Locator::Puppeteer;
        Some(Self { fingerprint: fingerprint(params), stops_at_exception })
    }
}

/// Whether this script's client would hide a CDP error, but passes on what a script throws.
pub fn swallows_errors(method: &str, params: &str) -> bool {
    method.starts_with("Runtime.")
        && (is_playwrights(params) || Step::of(method, params) != Step::Other)
}

fn is_library(script: &str) -> bool {
    ["new (module.exports.UtilityScript", "new (module.exports.InjectedScript"]
        .iter()
        .chain(&["return module.exports.default;"])
        .any(|mark| script.contains(mark))
}

/// Whether these are the parameters of a `Runtime.callFunctionOn` from Playwright.
pub(crate) fn is_playwrights(params: &str) -> bool {
    params.starts_with(r#"{"functionDeclaration":"(utilityScript, "#)
}

/// In a frame, Playwright goes on with its action even if this script throws.
pub(super) fn is_playwrights_scroll(params: &str) -> bool {
    is_playwrights(params) && params.contains("node.scrollIntoView({ ...options")
}

/// Whether a locator tries again when this fails, where its sender's own code would get the error.
pub(super) fn is_retried_by_locators(method: &str, params: &str) -> bool {
    // Of Puppeteer's steps, only the one that measures the viewport names no handle.
    let is_on_element = || params.contains(r#""objectId""#) || params.contains("documentWidth");
    match method {
        "Runtime.callFunctionOn" => !is_playwrights(params) && is_on_element(),
        _ => method.starts_with("DOM.") || method.starts_with("Input.") || is_on_element(),
    }
}

/// Whether this is one of the checks that Puppeteer repeats on the same handle until they pass: that
/// the element is visible, in view and still.
pub(super) fn is_retried_in_place(params: &str) -> bool {
    let checks = [
        "PuppeteerUtil.checkVisibility(element",
        "if (!element.isConnected)",
        "return element instanceof SVGElement;",
        "return element.ownerSVGElement;",
        OBSERVES,
        MEASURES,
    ];
    params.contains("sourceURL=pptr:") && checks.iter().any(|mark| params.contains(mark))
}

/// The first handle that a command or a reply names.
pub(super) fn handle_in(json: &str) -> Option<&str> {
    json.split_once(r#""objectId":""#)?.1.split_once('"').map(|(handle, _)| handle)
}

pub(super) fn names_handle(params: &str, handle: &str) -> bool {
    params.match_indices(handle).any(|(at, _)| params[at + handle.len()..].starts_with('"'))
}

/// Is the same for every try of one lookup, also in a new document.
pub(super) fn fingerprint(params: &str) -> u64 {
    static IDS: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#""objectId":"[^"]*"|"executionContextId":[0-9]+"#).expect("a pattern")
    });
    let mut hasher = DefaultHasher::new();
    for part in IDS.split(params) {
        part.hash(&mut hasher);
    }
    hasher.finish()
}
