//! The messages that a viewer is sent.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{
    Field, Obstacle, QrCode, Targets,
    form::{Form, FormResult},
};
use crate::handoff::{By, Mode, Outcome, ask::RuleAsk};

/// What handback sends. All text but `refused.message` comes from the agent or the page.
#[derive(Clone, PartialEq, Serialize)]
#[serde(tag = "type", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum ToViewer {
    Dead,
    /// The link needs a sign-in, or another one than it has. The socket then closes.
    SignIn {
        is_signed_in: bool,
    },
    Busy,
    /// Someone else took the seat. To take it back, connect again and send `takeOver`.
    Replaced,
    Hello {
        mode: Mode,
        /// A live link may have none.
        #[serde(skip_serializing_if = "Option::is_none")]
        reason: Option<String>,
        /// Who wrote `reason` and `action`: `agent`, `operator` or `auto`.
        asked_by: By,
        #[serde(skip_serializing_if = "Option::is_none")]
        action: Option<String>,
        /// What a rule asks. It is shown in place of `reason` and `action`.
        #[serde(skip_serializing_if = "Option::is_none")]
        ask: Option<Arc<RuleAsk>>,
        can_answer: bool,
        /// False for an approval and for a view-only link.
        can_drive: bool,
        /// The last `seq` taken from this viewer id, or 0.
        typed: u64,
    },
    Time {
        remaining_ms: u64,
        can_extend: bool,
        /// How long the person may be without a socket, if there is a limit.
        #[serde(skip_serializing_if = "Option::is_none")]
        grace_ms: Option<u64>,
        /// How long one of an agent's commands has been waiting, if one is.
        #[serde(skip_serializing_if = "Option::is_none")]
        blocked_ms: Option<u64>,
    },
    Ended {
        outcome: Outcome,
        by: By,
    },
    /// Follows `hello` on a link that watches an agent.
    Watching,
    /// A watcher is shown nothing until the next `page`.
    Withheld {
        cause: Withheld,
    },
    Pong,
    /// Everything up to this `seq` has been taken.
    Typed {
        seq: u64,
    },
    Page(PageInfo),
    /// The field that has the keyboard, whenever that or its place changes.
    Focus {
        #[serde(skip_serializing_if = "Option::is_none")]
        field: Option<Field>,
        /// Of the frame that keys go to, field or not.
        origin: String,
        /// False with `--no-shield`: the agent can then read every field.
        shielded: bool,
    },
    /// What has become of the typing up to `seq`. The last `focus` is at least as new.
    Echo {
        seq: u64,
        /// How much of its end the field holds just as it was typed, in UTF-16 units.
        kept: usize,
        /// Some could not reach its field. All is dropped until a press, or an `aim` with `anew`.
        lost: bool,
    },
    /// What is in view, so that a touch can be understood before it is sent:
    /// iOS opens its keyboard only from inside the tap. Best effort.
    Targets(Targets),
    /// The page's form, whenever that comes, changes or goes. Only for a link that may drive.
    Form {
        #[serde(skip_serializing_if = "Option::is_none")]
        form: Option<Box<Form>>,
    },
    /// Answers `submitForm`. Without a `result` nothing was submitted, and `message` says why.
    FormResult {
        form_id: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        result: Option<FormResult>,
        #[serde(skip_serializing_if = "Option::is_none")]
        message: Option<String>,
    },
    /// What the browser would draw outside the page. Replaces any earlier prompt.
    Prompt(Prompt),
    PromptClosed {
        id: u32,
    },
    /// Answers `copy`, and comes unasked when the page copies something after a click.
    /// Empty if nothing is selected, or the selection is in a secret field.
    Copied {
        text: String,
    },
    Qr {
        codes: Vec<QrCode>,
    },
    /// An approval's picture: the next frame is binary, a WebP image. A later `shot` replaces it,
    /// and has a new `id` if the page has changed. If the browser could not capture the page, the
    /// size is 0, the binary frame is empty, and only a `dialog` can be approved.
    Shot {
        id: u32,
        origin: String,
        width: u32,
        height: u32,
        /// The words of an open dialog.
        #[serde(skip_serializing_if = "Option::is_none")]
        dialog: Option<String>,
        /// New amounts outside the picture.
        #[serde(skip_serializing_if = "Option::is_none")]
        out_of_view: Option<String>,
    },
    /// A message was not carried out. `message` is a sentence for the person.
    Refused {
        code: ViewerError,
        message: String,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Withheld {
    /// A person has the browser.
    Takeover,
    NoTab,
    /// Too many are watching.
    Full,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum ViewerError {
    /// Comes unasked after `hello`, to someone who is not among a rule's `approvers`.
    NotApprover,
    /// Not a message of this set.
    Invalid,
    /// Not with this link.
    Forbidden,
    TooLarge,
    TooSoon,
    /// An approval of a picture that has been replaced.
    Stale,
    /// The browser could not do it.
    Failed,
}

/// The tab in view. Origins here and elsewhere are ASCII (punycode).
#[derive(Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PageInfo {
    pub origin: String,
    pub title: String,
    pub loading: bool,
    pub can_go_back: bool,
    /// The raised tab, then those that it opened.
    pub tabs: Vec<TabInfo>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub obstacle: Option<Obstacle>,
}

#[derive(Clone, PartialEq, Serialize)]
pub struct TabInfo {
    pub id: String,
    pub title: String,
    pub origin: String,
    pub active: bool,
}

#[derive(Clone, PartialEq, Serialize)]
pub struct Prompt {
    pub id: u32,
    /// Of the frame or the server that asks.
    pub origin: String,
    #[serde(flatten)]
    pub ask: Ask,
}

#[derive(Clone, Deserialize, PartialEq, Serialize)]
#[serde(tag = "kind", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Ask {
    Alert {
        message: String,
    },
    Confirm {
        message: String,
    },
    Prompt {
        message: String,
        value: String,
    },
    /// OK leaves the page.
    Beforeunload,
    /// A drop-down `<select>`. Or one that is `multiple`, which a finger has tapped.
    Select {
        label: String,
        options: Arc<[Choice]>,
        multiple: bool,
        /// How many more it has than can be shown.
        omitted: usize,
    },
    /// An `<input>` of type `date`, `time`, `datetime-local`, `month`, `week` or `color`.
    Picker {
        label: String,
        input_type: String,
        value: String,
        min: String,
        max: String,
        step: String,
    },
    /// HTTP sign-in.
    Auth {
        realm: String,
        /// The server refused the last password.
        refused: bool,
    },
    /// The browser's chooser of an account with an identity provider, answered with `choice`.
    Accounts {
        accounts: Vec<Account>,
    },
    /// Answered with `upload`, or cancelled with `reply`. `maxBytes` is for all files together.
    File {
        accept: String,
        multiple: bool,
        max_bytes: usize,
    },
}

#[derive(Clone, Deserialize, PartialEq, Eq, Serialize)]
pub struct Choice {
    pub label: String,
    /// The label of its `<optgroup>`, or empty.
    pub group: String,
    pub disabled: bool,
    pub selected: bool,
}

#[derive(Clone, Deserialize, PartialEq, Serialize)]
pub struct Account {
    pub name: String,
    pub email: String,
    /// An origin.
    pub provider: String,
}
