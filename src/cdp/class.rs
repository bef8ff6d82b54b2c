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

/// What a command is aimed at when its parameters name no target, session or context.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    /// The target of the session that it is sent on.
    Session,
    /// The default context, and on a page's session that page's context too.
    DefaultContext,
    Browser,
}

pub fn class(method: &str) -> Class {
    let (domain, name) = method.split_once('.').unwrap_or((method, ""));
    match (domain, name) {
        (_, "enable")
        | ("Browser", "getVersion")
        | ("Debugger", "resume")
        | ("Inspector" | "Fetch", "disable")
        | ("Fetch", "getResponseBody")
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
        ("Browser", "setDownloadBehavior")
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

pub fn reach(method: &str) -> Reach {
    match method.split_once('.').unwrap_or((method, "")) {
        ("Target", "createTarget")
        | ("Browser", "setDownloadBehavior" | "cancelDownload")
        | ("Browser", "grantPermissions" | "setPermission" | "resetPermissions")
        | ("Storage", "getCookies" | "setCookies" | "clearCookies") => Reach::DefaultContext,
        ("Browser", "getWindowForTarget") => Reach::Session,
        ("Browser" | "Target" | "Tracing" | "SystemInfo" | "Extensions" | "PWA", _) => {
            Reach::Browser
        }
        _ => Reach::Session,
    }
}

/// Whether a `targetId`, `sessionId` or `browserContextId` among the parameters aims the command.
/// Chromium ignores parameters that a method does not take, so a decoy must not count.
pub fn aimed_by(method: &str) -> Option<Aim> {
    Some(match method {
        "Target.activateTarget"
        | "Target.closeTarget"
        | "Target.exposeDevToolsProtocol"
        | "Target.autoAttachRelated"
        | "Target.openDevTools"
        | "Browser.getWindowForTarget" => Aim::Target,
        "Target.sendMessageToTarget" => Aim::SessionOrTarget,
        "Target.disposeBrowserContext" => Aim::Context,
        "Browser.setWindowBounds" | "Browser.getWindowBounds" | "Browser.setContentsSize" => {
            Aim::Window
        }
        _ if reach(method) == Reach::DefaultContext => Aim::Context,
        _ => return None,
    })
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Aim {
    Target,
    SessionOrTarget,
    Context,
    Window,
}
