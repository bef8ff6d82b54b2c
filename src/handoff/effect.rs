//! The outcomes of what is no handoff: a rule's decision, a stop, a watch or the use of a login.

use serde::{Deserialize, Serialize};

use super::record::display_as_serialized;

display_as_serialized!(Effect);

/// What came of an activity.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Effect {
    Allowed,
    Denied,
    /// An earlier approval's grant let it through.
    Granted,
    Stopped,
    Lifted,
    Watched,
    Saved,
    Restored,
    Renewed,
    Forgotten,
}
