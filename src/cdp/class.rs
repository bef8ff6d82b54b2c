//! What a command would do to a page that a person is using. Unknown methods are [`Class::Other`].

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Class {
    /// Clients need it to connect and attach, or a page needs it in order to load.
    Vital,
    /// A setting that clients send to each new session. Its reply is empty.
    Setting,
    /// Script for documents to come, which `runImmediately` also runs in the present one.
    Preload,
    Input,
    DialogAnswer,
    /// Runs in whichever document the session has when it arrives.
    Script,
    Navigation,
    Other,
}

pub fn class(method: &str) -> Class {
    let (domain, name) = method.split_once('.').unwrap_or((method, ""));
    match (domain, name) {
        (_, "enable")
        | ("Browser", "getVersion" | "getWindowForTarget")
        | ("Debugger", "resume")
        | ("Fetch", "disable" | "getResponseBody")
        | ("Network", "continueInterceptedRequest")
        | ("Page", "getFrameTree" | "setLifecycleEventsEnabled" | "createIsolatedWorld")
        | ("Runtime", "runIfWaitingForDebugger" | "releaseObject")
        | (
            "Target",
            "setAutoAttach"
            | "setDiscoverTargets"
            | "attachToTarget"
            | "attachToBrowserTarget"
            | "detachFromTarget"
            | "getTargets"
            | "getTargetInfo"
            | "getBrowserContexts"
            | "createBrowserContext",
        ) => Class::Vital,
        ("Fetch", _) if ["continue", "fail", "fulfill"].iter().any(|s| name.starts_with(s)) => {
            Class::Vital
        }
        ("Network", "setCookie" | "setCookies")
        | ("Emulation", "setVirtualTimePolicy")
        | ("Input", "setIgnoreInputEvents" | "setInterceptDrags") => Class::Other,
        ("Emulation" | "Network", _) if name.starts_with("set") => Class::Setting,
        ("Browser", "setDownloadBehavior" | "setWindowBounds" | "setContentsSize")
        | ("Network", "emulateNetworkConditions")
        | ("Page", "setFontFamilies" | "setBypassCSP" | "setInterceptFileChooserDialog")
        | ("Runtime", "addBinding")
        | ("Security", "setIgnoreCertificateErrors") => Class::Setting,
        ("Page", "addScriptToEvaluateOnNewDocument") => Class::Preload,
        ("Input", _) => Class::Input,
        ("Page", "handleJavaScriptDialog") => Class::DialogAnswer,
        ("Runtime", "evaluate" | "callFunctionOn" | "runScript" | "compileScript")
        | ("Page", "setDocumentContent") => Class::Script,
        ("Page", "navigate" | "reload" | "navigateToHistoryEntry") => Class::Navigation,
        _ => Class::Other,
    }
}

/// What a command is aimed at. Chromium ignores parameters that a method does not take, so the
/// method decides which parameter counts, and a decoy changes nothing.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Aim {
    /// The target of the session that it is sent on.
    Session,
    /// Its `targetId`.
    Target,
    /// Its `browserContextId`, or else the default context and that of its session.
    Context,
    /// Its `windowId`.
    Window,
    Browser,
}

pub fn aim(method: &str) -> Aim {
    match method.split_once('.').unwrap_or((method, "")) {
        ("Target", "activateTarget" | "closeTarget" | "autoAttachRelated") => Aim::Target,
        ("Target", "createTarget" | "disposeBrowserContext")
        | ("Browser", "setDownloadBehavior" | "cancelDownload")
        | ("Browser", "grantPermissions" | "setPermission" | "resetPermissions")
        | ("Storage", "getCookies" | "setCookies" | "clearCookies") => Aim::Context,
        ("Browser", "setWindowBounds" | "getWindowBounds" | "setContentsSize") => Aim::Window,
        ("Browser" | "Target" | "Tracing" | "SystemInfo" | "Extensions" | "PWA", _) => Aim::Browser,
        _ => Aim::Session,
    }
}
