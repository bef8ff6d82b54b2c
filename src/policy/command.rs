//! Which CDP methods a rule's `command` covers.

/// Methods that do the same as each other. Forbidding one forbids them all.
const ALIASES: &[&[&str]] = &[
    &["DOM.setFileInputFiles", "Input.dispatchDragEvent", "Page.handleFileChooser"],
    &["Network.getCookies", "Network.getAllCookies", "Storage.getCookies", "Page.getCookies"],
    &["Network.setCookie", "Network.setCookies", "Storage.setCookies"],
    &["Network.deleteCookies", "Page.deleteCookie"],
    &["Network.clearBrowserCookies", "Storage.clearCookies"],
    &["Browser.setDownloadBehavior", "Page.setDownloadBehavior"],
    &["Browser.grantPermissions", "Browser.setPermission"],
    &["Target.closeTarget", "Page.close"],
    &["Target.activateTarget", "Page.bringToFront"],
    &["Page.addScriptToEvaluateOnNewDocument", "Page.addScriptToEvaluateOnLoad"],
    &[
        "Page.captureScreenshot",
        "Page.startScreencast",
        "Page.startScreenRecording",
        "HeadlessExperimental.beginFrame",
    ],
    &[
        "Runtime.evaluate",
        "Runtime.callFunctionOn",
        "Runtime.runScript",
        "Debugger.evaluateOnCallFrame",
    ],
    &["Emulation.setUserAgentOverride", "Network.setUserAgentOverride"],
    &["Emulation.setGeolocationOverride", "Page.setGeolocationOverride"],
    &["Emulation.setDeviceMetricsOverride", "Page.setDeviceMetricsOverride"],
    &["Emulation.setTouchEmulationEnabled", "Page.setTouchEmulationEnabled"],
    &["DeviceOrientation.setDeviceOrientationOverride", "Page.setDeviceOrientationOverride"],
];

/// `Domain.method`, or `Domain.*`.
#[derive(Debug)]
pub struct CommandPattern {
    domain: String,
    /// `None` is every method of the domain.
    method: Option<String>,
}

impl CommandPattern {
    pub fn parse(text: &str) -> Result<Self, String> {
        let is_word =
            |word: &str| !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric());
        match text.trim().split_once('.') {
            Some((domain, _)) if domain.eq_ignore_ascii_case("Handoff") => {
                Err("handback's own commands never reach the browser, so this could never match"
                    .into())
            }
            Some((domain, method)) if is_word(domain) && (method == "*" || is_word(method)) => {
                Ok(Self { domain: domain.into(), method: (method != "*").then(|| method.into()) })
            }
            _ => Err(format!(
                "{text:?} is no CDP command, such as DOM.setFileInputFiles or Storage.*"
            )),
        }
    }

    pub fn names(&self, method: &str) -> bool {
        let Some((domain, name)) = method.split_once('.') else { return false };
        self.domain.eq_ignore_ascii_case(domain)
            && self.method.as_ref().is_none_or(|own| own.eq_ignore_ascii_case(name))
    }

    /// Whether it names the method or one that does the same.
    pub fn covers(&self, method: &str) -> bool {
        let group = ALIASES.iter().find(|group| group.contains(&method));
        self.names(method) || group.is_some_and(|group| group.iter().any(|alias| self.names(alias)))
    }
}
