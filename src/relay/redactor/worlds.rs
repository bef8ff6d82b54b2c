//! The isolated worlds that an agent has made, in which the shield stands in for secret fields.

use std::collections::HashMap;

use chromiumoxide_cdp::cdp::js_protocol::runtime::EvaluateParams;
use serde::Deserialize;
use serde_json::json;

use crate::{
    cdp::{self, envelope::Command},
    relay::watcher::ASK_EVENT,
};

const STAND_IN: &str = include_str!("stand_in.js");
/// For one session. A page with more frames than this is covered by value in the oldest.
const MOST_WORLDS: usize = 256;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct World {
    id: i64,
    unique_id: String,
    origin: String,
    #[serde(skip)]
    has_stand_in: bool,
}

/// By session.
#[derive(Default)]
pub struct AgentWorlds(HashMap<String, Vec<World>>);

impl AgentWorlds {
    /// `change` is the event's name after `Runtime.executionContext`.
    pub fn follow(&mut self, session: &str, change: &str, params: &str) {
        #[derive(Deserialize)]
        struct Created {
            context: World,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Destroyed {
            execution_context_id: i64,
        }
        match change {
            "Created" if params.contains(r#""type":"isolated""#) => {
                // An extension, such as a password manager, must read the real value.
                if let Ok(Created { context }) = cdp::decode(params)
                    && !context.origin.starts_with("chrome-extension:")
                {
                    let worlds = self.0.entry(session.into()).or_default();
                    if worlds.len() == MOST_WORLDS {
                        worlds.remove(0);
                    }
                    worlds.push(context);
                }
            }
            "Destroyed" => {
                if let Some(worlds) = self.0.get_mut(session)
                    && let Ok(Destroyed { execution_context_id }) = cdp::decode(params)
                {
                    worlds.retain(|world| world.id != execution_context_id);
                }
            }
            "sCleared" => self.forget(session),
            _ => {}
        }
    }

    pub fn forget(&mut self, session: &str) {
        self.0.remove(session);
    }

    /// The commands that put the stand-in into those of a session's worlds that lack it.
    pub fn add_stand_ins(&mut self, session: &str) -> Vec<EvaluateParams> {
        let mut commands = Vec::new();
        for world in self.0.get_mut(session).into_iter().flatten() {
            if !std::mem::replace(&mut world.has_stand_in, true) {
                let function = STAND_IN.trim_end().trim_end_matches(';');
                let mut evaluate =
                    EvaluateParams::new(format!("({function})({})", json!(*ASK_EVENT)));
                (evaluate.unique_context_id, evaluate.silent) =
                    (Some(world.unique_id.clone()), Some(true));
                commands.push(evaluate);
            }
        }
        commands
    }

    /// Whether a script runs in one of these worlds.
    pub fn runs(&self, command: &Command) -> bool {
        #[derive(Default, Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Aim {
            #[serde(alias = "contextId")]
            execution_context_id: Option<i64>,
            object_id: Option<String>,
        }
        let aim: Aim = cdp::decode(command.params()).unwrap_or_default();
        // V8's object ids are `isolate.context.number`.
        let of_object = || aim.object_id.as_ref()?.split('.').nth(1)?.parse().ok();
        let id = aim.execution_context_id.or_else(of_object);
        self.0.get(command.session()).into_iter().flatten().any(|world| Some(world.id) == id)
    }
}
