//! Notices an agent's first command in each browser context, which waits until that is prepared.
//!
//! A client attaches to every tab of a browser and sets each up, other agents' too. That is no use.

use std::collections::HashSet;

use futures_util::future::BoxFuture;
use serde::Deserialize;

use super::agent_hooks::Wait;
use crate::cdp::{
    self, ContextId, TargetId,
    class::{self, Aim, Class},
    envelope::Command,
    sessions::Sessions,
    wrapping::Wrapping,
};

/// Contexts that are remembered before the memory is cleared. Preparing one again does no harm.
const MOST_CONTEXTS: usize = 4096;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum UsedContext {
    Named(ContextId),
    Default,
    /// Of a page socket, which does not say.
    OfTab(TargetId),
}

pub fn on_first_use(
    prepare: impl Fn(UsedContext) -> BoxFuture<'static, ()> + Send + 'static,
) -> Wait {
    let mut used = HashSet::new();
    Box::new(move |command, sessions| {
        let context = match Wrapping::of(command, sessions) {
            Some((wrapping, inner)) => {
                context_of(&Command::parse(&inner).ok()?, wrapping.session()?.as_ref(), sessions)?
            }
            None => context_of(command, command.session(), sessions)?,
        };
        if used.len() >= MOST_CONTEXTS {
            used.clear();
        }
        used.insert(context.clone()).then(|| prepare(context))
    })
}

fn context_of(command: &Command, session: &str, sessions: &Sessions) -> Option<UsedContext> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Names {
        browser_context_id: Option<ContextId>,
    }
    let method = &*command.method;
    let is_use = matches!(
        class::class(method),
        Class::Input | Class::Script | Class::Navigation | Class::Other
    );
    if !is_use || method == "Target.disposeBrowserContext" {
        return None;
    }
    let own = sessions.get(session).filter(|node| node.kind != "browser").map(|node| {
        node.context
            .clone()
            .map_or_else(|| UsedContext::OfTab(node.target.clone()), UsedContext::Named)
    });
    match class::aim(method) {
        Aim::Session => own,
        Aim::Context => match cdp::decode::<Names>(command.params()).ok()?.browser_context_id {
            Some(named) if !named.as_ref().is_empty() => Some(UsedContext::Named(named)),
            _ if own.is_some() && method != "Target.createTarget" => own,
            _ => Some(UsedContext::Default),
        },
        Aim::Target | Aim::Window | Aim::Browser => None,
    }
}
