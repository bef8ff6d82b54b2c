//! Which pauses cover a command. What cannot be shown to be outside a pause is inside it.

use std::{borrow::Cow, collections::HashMap};

use serde::Deserialize;

use super::{ActivePause, PauseFilter};
use crate::{
    cdp::{
        self, ContextId, TargetId,
        class::{self, Aim, Class},
        envelope::Command,
        sessions::Sessions,
        targets::SessionRef,
        wrapping::{MAX_WRAPPING, Wrapper},
    },
    handoff::HandoffId,
};

/// Located targets that are remembered before the memory is cleared.
pub(super) const MAX_PLACES: usize = 4096;

/// What one handoff pauses.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Scope {
    pub id: HandoffId,
    pub context: ContextId,
    pub is_default_context: bool,
    /// The raised tab. A connection that can see it is on the same browser.
    pub tab: TargetId,
    pub window: Option<i64>,
    /// A person can answer the page's prompts, so the agent is not told of them.
    pub takeover: bool,
}

/// Where a target is, as one connection's browser tells it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum TargetLocation {
    In(ContextId),
    /// In the browser's default context, as a new tab is that names none.
    InDefaultContext,
    /// In no context, or the browser would not say.
    Anywhere,
    NotInThisBrowser,
}

impl Scope {
    /// Whether the pause covers what acts there, over CDP or by `/json/*`, if that is on its browser.
    pub fn covers(&self, place: &TargetLocation) -> bool {
        match place {
            TargetLocation::In(context) => *context == self.context,
            TargetLocation::InDefaultContext => self.is_default_context,
            TargetLocation::Anywhere => true,
            TargetLocation::NotInThisBrowser => false,
        }
    }
}

/// The decision needs this target's [`TargetLocation`].
pub(super) struct Unknown(pub TargetId);

/// A command with any non-flat wrapping taken off. One that is wrapped too deeply is held.
pub(crate) struct Intent<'a> {
    pub session: Cow<'a, str>,
    pub method: Cow<'a, str>,
    pub params: Cow<'a, str>,
    pub class: Class,
    pub wrapped: bool,
}

impl<'a> Intent<'a> {
    pub fn of(command: &'a Command) -> Self {
        let (session, method) = (command.session().into(), (&*command.method).into());
        let mut intent = Self::new(session, method, command.params().into(), false);
        for _ in 0..MAX_WRAPPING {
            let Some(inner) = intent.unwrapped() else { break };
            intent = inner;
        }
        intent
    }

    fn new(
        session: Cow<'a, str>,
        method: Cow<'a, str>,
        params: Cow<'a, str>,
        wrapped: bool,
    ) -> Self {
        #[derive(Deserialize)]
        struct Script {
            source: String,
        }
        let class = match class::class(&method) {
            // Playwright and Puppeteer name their utility world with an empty script.
            Class::Preload if cdp::decode(&params).is_ok_and(|s: Script| is_inert(&s.source)) => {
                Class::Vital
            }
            // Without a session's id it would end whichever is on the target, which may be ours.
            Class::Vital if method == "Target.detachFromTarget" && !names_session(&params) => {
                Class::Other
            }
            // ChromeDriver begins each command with this, which suits any document.
            Class::Script if params == r#"{"expression":"1"}"# => Class::Other,
            class => class,
        };
        Self { session, method, params, class, wrapped }
    }

    fn unwrapped(&self) -> Option<Self> {
        let Wrapper { session_id, message, .. } = Wrapper::of(&self.method, &self.params)?;
        let inner = Command::parse(&message).ok().filter(|inner| inner.session().is_empty())?;
        let (method, params) = (inner.method.to_string(), inner.params().to_owned());
        Some(Self::new(String::from(session_id?).into(), method.into(), params.into(), true))
    }

    pub fn is_on_own_session(&self) -> bool {
        class::aim(&self.method) == Aim::Session
    }
}

fn names_session(params: &str) -> bool {
    cdp::decode::<SessionRef>(params).is_ok_and(|named| !named.session_id.as_ref().is_empty())
}

/// Empty, or only the one-line `sourceURL` comment that Puppeteer sends.
fn is_inert(source: &str) -> bool {
    source.is_empty()
        || (source.starts_with("//") && source.bytes().all(|byte| (b' '..=b'~').contains(&byte)))
}

#[derive(Deserialize, Default)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Names {
    pub target_id: Option<TargetId>,
    pub browser_context_id: Option<ContextId>,
    window_id: Option<i64>,
}

impl PauseFilter {
    /// Oldest first. A command for the whole browser can be under several.
    pub(super) fn covering(
        &self,
        intent: &Intent,
        sessions: &Sessions,
    ) -> Result<Vec<&ActivePause>, Unknown> {
        let (mut covering, known) = (Vec::new(), Known { sessions, places: &self.places });
        if intent.class != Class::Vital || self.holds.would_undo(intent) {
            for pause in &self.pauses {
                if pause.whole || known.covers(&pause.scope, intent)? {
                    covering.push(pause);
                }
            }
        }
        Ok(covering)
    }
}

/// What a connection knows of where its sessions and targets are.
struct Known<'a> {
    sessions: &'a Sessions,
    places: &'a HashMap<TargetId, TargetLocation>,
}

impl Known<'_> {
    fn covers(&self, scope: &Scope, intent: &Intent) -> Result<bool, Unknown> {
        let aim = class::aim(&intent.method);
        if aim == Aim::Session {
            return self.contains_session(scope, &intent.session);
        }
        let Ok(names) = cdp::decode::<Names>(&intent.params) else {
            return self.shares_browser(scope);
        };
        let on_a_page = self.sessions.get(&intent.session).is_some_and(|n| n.kind != "browser");
        match (aim, names) {
            (Aim::Target, Names { target_id: Some(target), .. }) => {
                self.contains(scope, self.place(&target)?)
            }
            (Aim::Context, Names { browser_context_id: Some(context), .. })
                if !context.as_ref().is_empty() =>
            {
                Ok(context == scope.context)
            }
            (Aim::Context, _) => Ok(self.contains(scope, TargetLocation::InDefaultContext)?
                || (on_a_page && self.contains_session(scope, &intent.session)?)),
            (Aim::Window, Names { window_id: window @ Some(_), .. })
                if on_a_page && window != scope.window =>
            {
                self.contains_session(scope, &intent.session)
            }
            _ => self.shares_browser(scope),
        }
    }

    fn contains_session(&self, scope: &Scope, session: &str) -> Result<bool, Unknown> {
        match self.sessions.get(session) {
            Some(node) => match &node.context {
                Some(context) => Ok(*context == scope.context),
                None if node.kind == "browser" => self.shares_browser(scope),
                None => match self.place(&node.target)? {
                    TargetLocation::NotInThisBrowser => self.shares_browser(scope),
                    place => self.contains(scope, place),
                },
            },
            None => self.shares_browser(scope),
        }
    }

    fn contains(&self, scope: &Scope, place: TargetLocation) -> Result<bool, Unknown> {
        // A context's id is unique across browsers.
        Ok(scope.covers(&place)
            && (matches!(place, TargetLocation::In(_)) || self.shares_browser(scope)?))
    }

    fn shares_browser(&self, scope: &Scope) -> Result<bool, Unknown> {
        Ok(self.place(&scope.tab)? != TargetLocation::NotInThisBrowser)
    }

    fn place(&self, target: &TargetId) -> Result<TargetLocation, Unknown> {
        let attached = self.sessions.on_target(target).and_then(|node| node.context.clone());
        let place = attached.map(TargetLocation::In).or_else(|| self.places.get(target).cloned());
        place.ok_or_else(|| Unknown(target.clone()))
    }
}
