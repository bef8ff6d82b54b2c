//! Which CDP methods a rule's `command` covers.

/// Each line is a domain and its commands: those in `/json/protocol` of Chromium 156, and older ones.
const LISTED: &str = include_str!("commands.txt");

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

    /// Refuses what names no listed command, as a rule with a slip in it would never match.
    pub fn check_listed(&self) -> Result<(), String> {
        if listed().any(|(domain, name)| self.has(domain, name)) {
            return Ok(());
        }
        let own = format!("{}.{}", self.domain, self.method.as_deref().unwrap_or("*"));
        let alike = listed().map(|(domain, name)| match self.method {
            Some(_) => format!("{domain}.{name}"),
            None => format!("{domain}.*"),
        });
        let nearest = alike.min_by_key(|name| strsim::levenshtein(name, &format!("{own:.64}")));
        Err(format!(
            "Chromium has no command {own:.64} (the nearest is {}); if your browser has, give the \
             rule `unlisted: true`",
            nearest.unwrap_or_default()
        ))
    }

    pub fn names(&self, method: &str) -> bool {
        method.split_once('.').is_some_and(|(domain, name)| self.has(domain, name))
    }

    fn has(&self, domain: &str, name: &str) -> bool {
        self.domain.eq_ignore_ascii_case(domain)
            && self.method.as_ref().is_none_or(|own| own.eq_ignore_ascii_case(name))
    }

    /// Whether it names the method or one that does the same.
    pub fn covers(&self, method: &str) -> bool {
        let group = ALIASES.iter().find(|group| group.contains(&method));
        self.names(method) || group.is_some_and(|group| group.iter().any(|alias| self.names(alias)))
    }
}

fn listed() -> impl Iterator<Item = (&'static str, &'static str)> {
    let domains = LISTED.lines().filter_map(|line| line.split_once(' '));
    domains.flat_map(|(domain, names)| names.split(' ').map(move |name| (domain, name)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::policy::Policy;

    fn denying(command: &str) -> Result<Policy, String> {
        Policy::parse(&format!("rules: [{{ name: a, then: deny, command: {command} }}]"))
            .map_err(|error| error.to_string())
    }

    #[test]
    fn a_command_that_no_browser_has_is_refused_with_the_nearest() {
        for (command, nearest) in [
            ("DOM.setFileInputFile", "DOM.setFileInputFiles"),
            ("Page.setFileInputFiles", "DOM.setFileInputFiles"),
            ("[Page.reload, Netwrok.getCookies]", "Network.getCookies"),
            ("Stroage.*", "Storage.*"),
            ("Page.loadEventFired", ""),
        ] {
            let error = denying(command).unwrap_err();
            assert!(error.contains(&format!("the nearest is {nearest}")), "{error}");
            assert!(error.contains("line 1"), "{error}");
        }
        for command in ALIASES.concat().into_iter().chain(["dom.SETFILEINPUTFILES", "storage.*"]) {
            denying(command).unwrap();
        }
    }

    #[test]
    fn a_newer_browsers_command_is_taken_on_the_rules_word() {
        let policy = denying("Wallet.pay, unlisted: true").unwrap();
        assert!(policy.rule_for_command("Wallet.pay").is_some());
    }
}
