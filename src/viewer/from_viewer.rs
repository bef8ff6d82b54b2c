//! The messages that a viewer sends.

use serde::Deserialize;

use super::{aim::Aim, form::FormAnswer};
use crate::handoff::Outcome;

/// What a viewer sends.
///
/// `ping`, `takeOver`, `visible` and `leave` are always accepted, and so is a denial
/// from a viewer that waits for the seat. [`Input`] needs `hello.canDrive`; `answer` and `extend` need
/// `hello.canAnswer`. Anything else gets `refused`, and the socket stays open.
#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "camelCase")]
pub enum FromViewer {
    /// Answered with `pong`, ahead of any input that is waiting.
    Ping,
    /// After `busy`: take the seat. Whoever has it is told `replaced`.
    TakeOver,
    /// The viewer's tab was hidden or shown. No pictures are made while hidden.
    Visible { visible: bool },
    /// The viewer's page is being closed or reloaded. The socket closes.
    Leave,
    /// Ends the handoff, after all input sent before it. Answered with `ended`.
    Answer(Answer),
    /// Asks for five more minutes. Answered with `time`.
    Extend,
    /// Looks for QR codes in the page. Answered with `qr`, or refused as `tooSoon`.
    ScanQr,
    /// Needs `hello.canDrive`, and is answered with `formResult`. It is safe to send again.
    SubmitForm(FormAnswer),
    #[serde(untagged)]
    Input(Input),
}

#[derive(Deserialize)]
pub struct Answer {
    /// `resolved` or `aborted` in a takeover, `approved` or `denied` in an approval.
    pub outcome: Outcome,
    /// For the agent.
    pub note: Option<String>,
    /// The `shot.id` that the person approves. An older one is refused as `stale`.
    pub shot: Option<u32>,
    /// With the approval of a rule's ask: how long that rule is to be allowed.
    #[serde(rename = "grantMs")]
    pub grant_ms: Option<u64>,
}

/// What acts on the page. Not `Debug`, as it holds what the person types.
#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "camelCase")]
pub enum Input {
    /// A finger is sent as a mouse too. A page that emulates a phone gets touch events.
    Mouse(Mouse),
    Wheel(Wheel),
    Aim(Aim),
    Key(Key),
    /// Text from a phone's keyboard or an IME. Short text is typed key
    /// by key, so that split code boxes advance. It never presses Enter or Tab.
    Text {
        seq: u64,
        text: String,
    },
    /// Gives the page a `paste` event. A page that does nothing with it gets the text typed.
    Paste {
        seq: u64,
        text: String,
    },
    /// Makes the focused field a secret one, with what it holds already.
    Hide {
        seq: u64,
    },
    /// Empties the focused field.
    Clear {
        seq: u64,
    },
    /// Asks for the selected text. Answered with `copied`.
    Copy,
    /// Deletes the selection if it is still this `text`, which the viewer has copied.
    Cut {
        text: String,
    },
    Back,
    Reload,
    /// Shows one of `page.tabs`.
    SelectTab {
        id: String,
    },
    Reply(PromptReply),
    /// Answers a `file` prompt. The files' bytes follow in order, as `chunk`s,
    /// and the prompt closes once the page has them. A reconnect forgets a
    /// half-sent upload and shows the prompt again.
    Upload {
        id: u32,
        files: Vec<FileInfo>,
    },
    /// The very next frame is binary: up to 64 KiB more of the upload.
    Chunk,
}

impl Input {
    /// The place of this message in what the viewer has typed, if it is typing.
    pub fn seq(&self) -> Option<u64> {
        match self {
            Self::Aim(Aim { seq, .. })
            | Self::Key(Key { seq, .. })
            | Self::Text { seq, .. }
            | Self::Paste { seq, .. }
            | Self::Hide { seq }
            | Self::Clear { seq } => Some(*seq),
            _ => None,
        }
    }

    /// In characters.
    pub fn longest_text(&self) -> usize {
        let longest = |texts: &[&String]| texts.iter().map(|text| text.chars().count()).max();
        match self {
            Self::Text { text, .. } | Self::Paste { text, .. } | Self::Cut { text } => {
                longest(&[text])
            }
            Self::Reply(reply) => longest(&[&reply.text, &reply.username, &reply.password]),
            _ => None,
        }
        .unwrap_or(0)
    }
}

#[derive(Clone, Copy, Deserialize)]
pub struct Mouse {
    pub view: u32,
    pub action: MouseAction,
    pub x: f64,
    pub y: f64,
    #[serde(default)]
    pub button: MouseButton,
    /// 2 for the second click of a double click. 0 or absent means 1.
    #[serde(default)]
    pub clicks: u8,
    #[serde(default)]
    pub modifiers: Modifiers,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "camelCase")]
pub enum MouseAction {
    Move,
    Down,
    Up,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "camelCase")]
pub enum MouseButton {
    #[default]
    Left,
    Middle,
    Right,
}

/// Scrolls whatever is under the point. Positive is right and down, in canvas pixels.
#[derive(Clone, Copy, Deserialize)]
pub struct Wheel {
    pub view: u32,
    pub x: f64,
    pub y: f64,
    pub dx: f64,
    pub dy: f64,
    #[serde(default)]
    pub modifiers: Modifiers,
}

/// A key, named as in `KeyboardEvent`. A `key` of one character types that
/// character, unless Ctrl or Meta is held (AltGr, which is Ctrl+Alt, types).
/// Cmd shortcuts work on any remote system. Send those of the clipboard as `copy`, `cut` and `paste`.
#[derive(Deserialize)]
pub struct Key {
    pub seq: u64,
    pub action: KeyAction,
    pub key: String,
    /// Absent for a key on the screen: it is then taken from a US layout.
    #[serde(default)]
    pub code: String,
    #[serde(default)]
    pub modifiers: Modifiers,
    #[serde(default)]
    pub repeat: bool,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "camelCase")]
pub enum KeyAction {
    Down,
    Up,
    /// Down, then up.
    Press,
}

/// A sum of Alt 1, Ctrl 2, Meta 4 and Shift 8.
pub type Modifiers = u8;

/// Answers the prompt with this `id`. `accept: false` is Cancel.
#[derive(Default, Deserialize)]
pub struct PromptReply {
    pub id: u32,
    pub accept: bool,
    /// For `prompt`, and for `picker` in the format of its `<input>`.
    #[serde(default)]
    pub text: String,
    /// For `select`: the position of the choice in `options`.
    pub choice: Option<usize>,
    /// For a `select` that is `multiple`: the positions, in order.
    #[serde(default)]
    pub choices: Vec<usize>,
    /// For `auth`.
    #[serde(default)]
    pub username: String,
    #[serde(default)]
    pub password: String,
}

#[derive(Deserialize)]
pub struct FileInfo {
    pub name: String,
    #[serde(default)]
    pub mime: String,
    pub size: usize,
}
