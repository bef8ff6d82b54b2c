//! An operator's stop, as one agent connection enforces it.
//!
//! Invariant: nothing that acts on or looks at a stopped browser context reaches the browser. What a
//! client needs in order to connect still does, as other agents may share that browser.

use std::collections::HashSet;

use chromiumoxide_cdp::cdp::js_protocol::runtime::{EvaluateParams, ExecutionContextId};
use serde::Deserialize;
use serde_json::json;

use super::{
    Code, Refusal,
    filter::Action,
    pause::{Intent, Names, Step, is_playwrights},
};
use crate::cdp::{
    self, ContextId, SessionId, TargetId,
    class::{self, Aim, Class},
    envelope::{self, Command},
    sessions::Sessions,
};

/// Settings that wait for the stop to be lifted, and the bytes of each. Further ones are refused.
const MOST_SETTINGS: usize = 1024;
const LARGEST_SETTING: usize = 16 << 10;

/// Stands in for a client's helper script, and runs it only when a later command uses it.
const LAZY_HELPER: &str = "(source => { let real; const load = () => (real ??= (0, eval)(source)); \
    return new Proxy({}, { set: (_, key, value) => Reflect.set(load(), key, value), get(_, key) { \
    const it = load()[key]; const isMethod = typeof it === 'function' && !Object.hasOwn(real, key); \
    return isMethod ? it.bind(real) : it; } }); })";

pub fn refusal() -> Refusal {
    Code::AgentStopped.because(
        "an operator has stopped this agent. Do not try again, and do not reconnect; tell the user",
    )
}

/// What is stopped, as one connection's browser sees it. The default is nothing.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Stopped {
    /// This is the very agent that was stopped.
    pub is_named: bool,
    /// Empty unless some of them are in this browser.
    pub contexts: HashSet<ContextId>,
    pub has_default_context: bool,
    /// Those that were in these contexts when the connection was told.
    pub targets: HashSet<TargetId>,
}

impl Stopped {
    fn is_nothing(&self) -> bool {
        !self.is_named && self.contexts.is_empty()
    }

    /// What is not known to be elsewhere is inside.
    fn has_session(&self, session: &str, sessions: &Sessions) -> bool {
        match sessions.get(session).filter(|node| node.kind != "browser") {
            Some(node) => match &node.context {
                Some(context) => self.contexts.contains(context),
                None => self.targets.contains(&node.target),
            },
            None => !self.contexts.is_empty(),
        }
    }

    fn covers(&self, intent: &Intent, sessions: &Sessions) -> bool {
        let aim = class::aim(&intent.method);
        if aim == Aim::Session {
            return self.has_session(&intent.session, sessions);
        }
        let is_on_page = sessions.get(&intent.session).is_some_and(|node| node.kind != "browser");
        let by_session = is_on_page && self.has_session(&intent.session, sessions);
        match (aim, cdp::decode::<Names>(&intent.params)) {
            (Aim::Target, Ok(Names { target_id: Some(target), .. })) => {
                let context = sessions.on_target(&target).and_then(|node| node.context.as_ref());
                self.targets.contains(&target)
                    || context.is_some_and(|context| self.contexts.contains(context))
            }
            (Aim::Context, Ok(Names { browser_context_id: Some(context), .. }))
                if !context.as_ref().is_empty() =>
            {
                self.contexts.contains(&context)
            }
            (Aim::Context, Ok(_)) => self.has_default_context || by_session,
            (Aim::Window, _) if is_on_page => by_session,
            _ => !self.contexts.is_empty(),
        }
    }
}

#[derive(Debug, Default)]
pub struct StopCheck {
    stopped: Stopped,
    /// Answered already, so that a client could finish connecting.
    settings: Vec<Action>,
}

impl StopCheck {
    pub fn is_idle(&self) -> bool {
        self.stopped.is_nothing()
    }

    /// Returns the settings that waited, once nothing is stopped.
    pub fn set(&mut self, stopped: Stopped) -> Vec<Action> {
        self.stopped = stopped;
        if self.is_idle() { std::mem::take(&mut self.settings) } else { Vec::new() }
    }

    /// What to do in place of a command. `None` lets it pass.
    pub fn check(&mut self, command: &Command, sessions: &Sessions) -> Option<Vec<Action>> {
        if self.is_idle() {
            return None;
        }
        let (intent, id, session) = (Intent::of(command), command.id, command.session());
        let is_inside = self.stopped.covers(&intent, sessions);
        let method = &*intent.method;
        // A request that it sends on, or answers, acts on the page.
        let drives = method == "Network.continueInterceptedRequest"
            || (method.starts_with("Fetch.") && !method.ends_with("able"));
        let passes = match intent.class {
            Class::Vital if method == "Target.createBrowserContext" => !self.stopped.is_named,
            Class::Vital => !(drives && is_inside),
            _ => !is_inside && !self.stopped.is_named,
        };
        if passes {
            return None;
        }
        if !intent.wrapped
            && let Some(lazy) = lazy_helper(command)
        {
            return Some(vec![Action::ToBrowser(lazy)]);
        }
        if matches!(intent.class, Class::Setting)
            && !(intent.wrapped || self.stopped.is_named)
            && (self.settings.len() < MOST_SETTINGS && intent.params.len() <= LARGEST_SETTING)
        {
            let (method, params) = (method.into(), intent.params.into());
            self.settings.push(Action::Send { session: SessionId::new(session), method, params });
            return Some(vec![Action::ToAgent(envelope::result(id, session, "{}"))]);
        }
        // Playwright's locators try again after an error, but not after a script that throws.
        let reply = if is_playwrights(command.params()) {
            envelope::exception(id, session, &refusal().to_string())
        } else {
            refusal().over_cdp(id, session)
        };
        Some(vec![Action::Refused(Code::AgentStopped), Action::ToAgent(reply)])
    }
}

/// A client loads its helper once for each document, and would remember a refusal after the stop
/// is lifted. Any script could pose as one, so it is not run either.
fn lazy_helper(command: &Command) -> Option<String> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Helper {
        expression: Option<String>,
        #[serde(alias = "executionContextId")]
        context_id: Option<ExecutionContextId>,
    }
    if !matches!(Step::of(&command.method, command.params()), Step::Helper) {
        return None;
    }
    let Helper { expression, context_id } = cdp::decode(command.params()).ok()?;
    let script = match expression {
        Some(source) => format!("{LAZY_HELPER}({})", json!(source)),
        // Puppeteer keeps a handle of it.
        None if command.params().contains("return document") => "document".into(),
        None => return None,
    };
    let params = EvaluateParams { context_id, ..EvaluateParams::new(script) };
    let mut lazy =
        json!({"id": command.id, "method": EvaluateParams::IDENTIFIER, "params": params});
    if !command.session().is_empty() {
        lazy["sessionId"] = command.session().into();
    }
    Some(lazy.to_string())
}
