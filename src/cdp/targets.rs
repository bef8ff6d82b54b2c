//! What the browser says of its targets and sessions, as far as handback reads it.

use serde::Deserialize;

use super::{ContextId, SessionId, TargetId};

/// The parts of `Target.TargetInfo` that handback reads.
#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TargetInfo {
    pub target_id: TargetId,
    #[serde(rename = "type")]
    pub kind: String,
    #[serde(default)]
    pub url: String,
    #[serde(default)]
    pub attached: bool,
    pub browser_context_id: Option<ContextId>,
    #[serde(default)]
    pub title: String,
    pub opener_id: Option<TargetId>,
    pub subtype: Option<String>,
}

impl TargetInfo {
    /// A page of which only the id is known.
    pub fn page(target_id: TargetId) -> Self {
        let (kind, (url, title, browser_context_id, opener_id, subtype)) =
            ("page".into(), Default::default());
        Self { target_id, kind, url, attached: true, browser_context_id, title, opener_id, subtype }
    }

    /// A tab that a person could be shown, and not a prerender or the browser's own interface.
    pub fn is_page(&self) -> bool {
        self.kind == "page" && self.subtype.is_none() && !self.url.starts_with("devtools://")
    }
}

/// The reply to `Target.getTargetInfo`, and the event `Target.targetInfoChanged`.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TargetInfoReply {
    pub target_info: TargetInfo,
}

/// The reply to `Target.getTargets`.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TargetsReply {
    pub target_infos: Vec<TargetInfo>,
}

/// The event `Target.attachedToTarget`.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Attached {
    pub session_id: SessionId,
    pub target_info: TargetInfo,
    #[serde(default)]
    pub waiting_for_debugger: bool,
}

/// The event `Target.detachedFromTarget`, and the reply to an attach.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SessionRef {
    pub session_id: SessionId,
}

/// The reply to `Target.getBrowserContexts`.
#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Contexts {
    /// Those that were created, and so not the default one.
    pub browser_context_ids: Vec<ContextId>,
    pub default_browser_context_id: Option<ContextId>,
}
