//! What a field of a page is for, and what the shield is told of one that holds a secret.

use serde::{Deserialize, Serialize};

use crate::cdp::TargetId;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FieldKind {
    #[default]
    Text,
    Username,
    Password,
    /// A short number that is used again and again.
    Pin,
    /// A one-time code.
    Code,
    CardNumber,
    CardExpiry,
    CardCode,
    /// The answer to a security question.
    Answer,
    /// A national id, a passport number or a bank account.
    Identity,
    /// An API key, a private key, a recovery phrase or a backup code.
    Key,
    /// The person asked for it to be hidden, or the page would not say what it is.
    Secret,
}

impl FieldKind {
    pub fn is_secret(self) -> bool {
        !matches!(self, Self::Text | Self::Username)
    }

    pub fn is_card(self) -> bool {
        matches!(self, Self::CardNumber | Self::CardExpiry | Self::CardCode)
    }
}

/// What a secret field holds, or will hold once the next input lands. Not `Debug`.
#[derive(Clone, PartialEq)]
pub struct SecretEntry {
    /// The same for as long as the element, or the group of split boxes, lives.
    pub name: String,
    pub kind: FieldKind,
    /// Whole and untrimmed, with split boxes joined in the page's order. Empty once it is emptied.
    pub value: String,
    /// `None` if the page would not say, and for a secret that stands within a longer text.
    pub place: Option<FieldPlace>,
}

/// Where a field is, so that it can be found again.
#[derive(Clone, PartialEq)]
pub struct FieldPlace {
    pub tab: TargetId,
    /// The target whose sessions know the nodes: the tab, or a cross-site frame.
    pub target: TargetId,
    pub frame: String,
    /// The `loaderId` of the frame's document.
    pub document: String,
    pub origin: String,
    /// One for a plain field, and all the boxes of a split one.
    pub boxes: Vec<FieldBox>,
}

#[derive(Clone, PartialEq)]
pub struct FieldBox {
    /// The element's `backendNodeId`.
    pub node: i64,
    pub value: String,
}
