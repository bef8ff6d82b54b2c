//! Tells apart the clients whose habits a pause must allow for.

use serde_json::{Value, json};

use super::envelope::Command;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Client {
    BrowserUse,
    AgentBrowser,
    /// It has sent no name, and this many of the commands that agent-browser opens with.
    Unnamed(u8),
    Other,
}

impl Client {
    pub fn new(user_agent: Option<&str>) -> Self {
        match user_agent {
            Some(name) if name.contains("browser-use/") => Self::BrowserUse,
            Some(_) => Self::Other,
            None => Self::Unnamed(0),
        }
    }

    /// agent-browser never sends its name, nor browser-use with `is_local`, but each always opens
    /// with the same commands.
    pub fn note(&mut self, command: &Command) {
        let discovers = |params: Value| {
            command.method == "Target.setDiscoverTargets"
                && serde_json::from_str(command.params()).ok() == Some(params)
        };
        let pages_and_frames =
            || json!({"discover": true, "filter": [{"type": "page"}, {"type": "iframe"}]});
        *self = match (*self, command.id, &*command.method) {
            (_, 1, _) if discovers(pages_and_frames()) => Self::BrowserUse,
            (Self::Unnamed(0), 1, _) if discovers(json!({"discover": true})) => Self::Unnamed(1),
            (Self::Unnamed(1), 2, "Target.getTargets") => Self::Unnamed(2),
            (Self::Unnamed(2), _, "Target.createTarget" | "Target.attachToTarget") => return,
            (Self::Unnamed(2), _, "Page.enable") if !command.has_params() => Self::AgentBrowser,
            (Self::Unnamed(_), _, _) => Self::Other,
            _ => return,
        };
    }
}
