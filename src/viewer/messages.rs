//! Every message on the viewer's socket. `web/` follows this file.
//!
//! # Connecting
//!
//! `new WebSocket("<link path>/ws?viewer=<id>", ["handback", token])`. The
//! viewer id is random (up to 64 characters) and lasts as long as the
//! viewer's tab. The upgrade always succeeds, because a script cannot read a
//! refused upgrade's status. The first message is one of:
//!
//! - `dead`: unknown handoff or wrong token. The socket closes.
//! - `ended`: the right token, too late. The socket closes.
//! - `busy`: another viewer id has the seat. Send `takeOver`, or wait: `hello`
//!   follows once the seat is free.
//! - `hello`: seated. An older socket with the same viewer id is dropped
//!   silently. `time` and the present state follow, unasked: `page`, `focus`,
//!   `targets`, `prompt` and a picture in a takeover, `shot` in an approval.
//!
//! After `dead`, `ended` or `replaced`, do not reconnect. After any other
//! close, do. Send `ping` at least every 5 s: a silent socket is dropped after
//! [`SILENCE`].
//!
//! # Frames
//!
//! Text frames are JSON with a `type`, in camelCase; a field without a value
//! is left out. Binary frames belong to the picture (`crate::stream`) in both
//! directions, except the one right after a `shot` or a `chunk`.
//!
//! # Typing loses nothing and doubles nothing
//!
//! `key`, `text` and `clear` carry a `seq` that rises for as long as the viewer
//! id lives. The viewer keeps each until a `typed` covers it, and after a
//! `hello` sends again those above `hello.typed`. A `seq` that is not above the
//! last one taken is dropped.
//!
//! # Pointing never hits a page that the person has not seen
//!
//! Coordinates and rectangles are in pixels of the picture's canvas. `mouse`
//! and `wheel` carry the `view` of the picture on screen. It changes with each
//! tab, document and size, and input aimed at an older one is dropped. The
//! viewer never keeps pointer input for later, and sends none on a new socket
//! before it has drawn a picture from it.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::handoff::{By, Mode, Outcome};

/// The largest frame from a viewer. A larger one closes the socket.
pub const MAX_MESSAGE_BYTES: usize = 128 * 1024;
/// The longest `text`, prompt reply or copied selection, in characters.
pub const MAX_TEXT_CHARS: usize = 16_384;
/// The most rectangles in each list of `targets`.
pub const MAX_TARGETS: usize = 150;
/// The most files in one upload.
pub const MAX_FILES: usize = 32;
/// Frames read from a viewer in a second. Further ones wait; none is lost.
pub const MAX_MESSAGES_PER_SECOND: u32 = 1000;
/// How long a socket may say nothing before the person counts as gone.
pub const SILENCE: Duration = Duration::from_secs(15);

/// What a viewer sends.
///
/// `ping` and `takeOver` are always accepted. An approval accepts `answer` and
/// nothing else. [`Input`] needs `hello.canDrive`; `answer` and `extend` need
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
    /// Ends the handoff, after all input sent before it. Answered with `ended`.
    Answer(Answer),
    /// Asks for five more minutes. Answered with `time`.
    Extend,
    /// Looks for QR codes in the page. Answered with `qr`, or refused as `tooSoon`.
    ScanQr,
    #[serde(untagged)]
    Input(Input),
}

#[derive(Deserialize, Serialize)]
pub struct Answer {
    /// `resolved` or `aborted` in a takeover, `approved` or `denied` in an approval.
    pub outcome: Outcome,
    /// For the agent.
    pub note: Option<String>,
    /// The `shot.id` that the person approves. An older one is refused as `stale`.
    pub shot: Option<u32>,
}

/// What acts on the page. Not `Debug`, as it holds what the person types.
#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "camelCase")]
pub enum Input {
    /// A finger is sent as a mouse too. A page that emulates a phone gets touch events.
    Mouse(Mouse),
    Wheel(Wheel),
    Key(Key),
    /// Text from a phone's keyboard, an IME or a paste. Short text is typed key
    /// by key, so that split code boxes advance. It never presses Enter or Tab.
    Text {
        seq: u64,
        text: String,
    },
    /// Empties the focused field.
    Clear {
        seq: u64,
    },
    /// Asks for the selected text. Answered with `copied`. To cut, follow it with Ctrl+X.
    Copy,
    Back,
    Reload,
    /// Shows one of `page.tabs`.
    SelectTab {
        id: String,
    },
    Reply(Reply),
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
            Self::Key(Key { seq, .. }) | Self::Text { seq, .. } | Self::Clear { seq } => Some(*seq),
            _ => None,
        }
    }

    /// In characters.
    pub fn longest_text(&self) -> usize {
        let longest = |texts: &[&String]| texts.iter().map(|text| text.chars().count()).max();
        match self {
            Self::Text { text, .. } => longest(&[text]),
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
    pub button: Button,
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
pub enum Button {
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
/// Cmd shortcuts work on any remote system. Send Ctrl+V as `text` instead.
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
#[derive(Deserialize)]
pub struct Reply {
    pub id: u32,
    pub accept: bool,
    /// For `prompt`, and for `picker` in the format of its `<input>`.
    #[serde(default)]
    pub text: String,
    /// For `select`: the position of the choice in `options`.
    pub choice: Option<usize>,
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

/// What handback sends. All text but `refused.message` comes from the agent or the page.
#[derive(Clone, PartialEq, Serialize)]
#[serde(tag = "type", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum ToViewer {
    Dead,
    Busy,
    /// Someone else took the seat. To take it back, connect again and send `takeOver`.
    Replaced,
    Hello {
        mode: Mode,
        /// A live link may have none.
        #[serde(skip_serializing_if = "Option::is_none")]
        reason: Option<String>,
        #[serde(skip_serializing_if = "Option::is_none")]
        action: Option<String>,
        can_answer: bool,
        /// False for an approval and for a view-only link.
        can_drive: bool,
        /// The last `seq` taken from this viewer id, or 0.
        typed: u64,
    },
    Time {
        remaining_ms: u64,
        can_extend: bool,
    },
    Ended {
        outcome: Outcome,
        by: By,
    },
    Pong,
    /// Everything up to this `seq` has been taken.
    Typed {
        seq: u64,
    },
    Page(Page),
    /// The field that has the keyboard, whenever that or its place changes.
    Focus {
        #[serde(skip_serializing_if = "Option::is_none")]
        field: Option<Field>,
        /// Of the frame that keys go to, field or not.
        origin: String,
    },
    /// What is in view, so that a touch can be understood before it is sent:
    /// iOS opens its keyboard only from inside the tap. Best effort.
    Targets(Targets),
    /// What the browser would draw outside the page. Replaces any earlier prompt.
    Prompt(Prompt),
    PromptClosed {
        id: u32,
    },
    /// Empty if nothing is selected, or the selection is in a secret field.
    Copied {
        text: String,
    },
    Qr {
        codes: Vec<QrCode>,
    },
    /// An approval's picture: the next frame is binary, a WebP image. A later
    /// `shot` replaces it, and has a new `id` if the page has navigated. If the browser
    /// could not capture the page, the size is 0 and the binary frame is empty.
    Shot {
        id: u32,
        origin: String,
        width: u32,
        height: u32,
    },
    /// A message was not carried out. `message` is a sentence for the person.
    Refused {
        code: Refusal,
        message: String,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Refusal {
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
pub struct Page {
    pub origin: String,
    pub title: String,
    pub loading: bool,
    pub can_go_back: bool,
    /// The raised tab, then those that it opened.
    pub tabs: Vec<Tab>,
}

#[derive(Clone, PartialEq, Serialize)]
pub struct Tab {
    pub id: String,
    pub title: String,
    pub origin: String,
    pub active: bool,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Serialize)]
pub struct Rect {
    pub x: f64,
    pub y: f64,
    pub width: f64,
    pub height: f64,
}

#[derive(Clone, Default, Deserialize, PartialEq, Serialize)]
pub struct Targets {
    pub fields: Vec<Field>,
    /// Things to drag rather than scroll, such as sliders.
    pub grabs: Vec<Rect>,
    /// Things to click.
    pub controls: Vec<Rect>,
    /// Parts of the page that scroll by themselves.
    pub panes: Vec<Rect>,
}

impl Targets {
    /// Moves every rectangle, and drops those that `place` has no place for.
    pub fn placed(self, place: impl Fn(Rect) -> Option<Rect>) -> Self {
        let field = |field: Field| Some(Field { rect: place(field.rect)?, ..field });
        let fields = self.fields.into_iter().filter_map(field).collect();
        let [grabs, controls, panes] = [self.grabs, self.controls, self.panes]
            .map(|rects| rects.into_iter().filter_map(&place).collect());
        Self { fields, grabs, controls, panes }
    }

    /// Adds `more`, up to [`MAX_TARGETS`] of each kind.
    pub fn extend(&mut self, more: Self) {
        fn fill<T>(list: &mut Vec<T>, more: Vec<T>) {
            list.extend(more);
            list.truncate(MAX_TARGETS);
        }
        fill(&mut self.fields, more.fields);
        fill(&mut self.grabs, more.grabs);
        fill(&mut self.controls, more.controls);
        fill(&mut self.panes, more.panes);
    }
}

/// Somewhere to type. Never carries what it holds.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Field {
    pub rect: Rect,
    /// `text`, `password`, `email`, `tel`, `url`, `number` or `search`.
    pub input_type: String,
    /// As the HTML attributes of these names, or empty. `autocomplete` is
    /// `one-time-code` for whatever looks like a code field, marked or not.
    pub input_mode: String,
    pub autocomplete: String,
    pub enter_key_hint: String,
    pub label: String,
    /// A password, one-time code or card field.
    pub secret: bool,
    pub multiline: bool,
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
    /// A drop-down `<select>`. List boxes are drawn in the page and need no prompt.
    Select {
        label: String,
        options: Vec<Choice>,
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
    },
    /// Answered with `upload`, or cancelled with `reply`. `maxBytes` is for all files together.
    File {
        accept: String,
        multiple: bool,
        max_bytes: usize,
    },
}

#[derive(Clone, Deserialize, PartialEq, Serialize)]
pub struct Choice {
    pub label: String,
    /// The label of its `<optgroup>`, or empty.
    pub group: String,
    pub disabled: bool,
    pub selected: bool,
}

/// A QR code in the page, also an element of `Handoff.scanQr`'s `codes`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct QrCode {
    /// Exactly what the code holds.
    pub text: String,
    pub kind: QrKind,
    /// Where the Open button goes. Only for `url` and `email`; all else can only be copied.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub open: Option<String>,
    /// The host that `open` really leads to, in punycode.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum QrKind {
    /// `http` or `https`.
    Url,
    /// `mailto`.
    Email,
    /// `tel`.
    Phone,
    Sms,
    /// `otpauth`: the secret of an authenticator app.
    Otp,
    Wifi,
    /// `FIDO:`, a passkey sign-in, which needs Bluetooth beside the browser.
    Passkey,
    /// Any other scheme.
    App,
    /// Has invisible or direction-changing characters, so it may not be what it seems.
    Hidden,
    Text,
}
