//! What the viewer and handback say to each other, and the rules that need no browser. No I/O.
//!
//! The set of messages is closed and bounded: nothing that a viewer sends is
//! passed to the browser as it came. `web/messages.d.ts` follows it.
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
//! - `busy`: another viewer id has the seat, or it is kept for one. Send `takeOver`, or wait: `hello`
//!   follows once the seat is free.
//! - `hello`: seated. An older socket with the same viewer id is dropped
//!   silently. `time` and the present state follow, unasked: `page`, `focus`,
//!   `targets`, `form`, `prompt` and a picture in a takeover, `shot` in an approval.
//!   All but the pictures come before any `pong`.
//!
//! After `dead` or `ended`, do not reconnect. After any other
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
//! `aim`, `key`, `text`, `paste`, `clear` and `hide` carry a `seq` that rises for as long as the viewer
//! id lives. The viewer keeps each until a `typed` covers it, and after a
//! `hello` sends again those above `hello.typed`. A `seq` that is not above the
//! last one taken is dropped. [`aim`] keeps what is sent late out of the wrong field.
//!
//! # Pointing never hits a page that the person has not seen
//!
//! Coordinates and rectangles are in pixels of the picture's canvas. `mouse`
//! and `wheel` carry the `view` of the picture on screen. It changes with each
//! tab, document and size, and input aimed at an older one is dropped. The
//! viewer never keeps pointer input for later, and sends none on a new socket
//! before it has drawn a picture from it.

pub mod aim;
mod codes;
pub mod echo;
pub mod form;
mod from_viewer;
pub mod keys;
mod obstacle;
pub mod seat;
mod targets;
mod to_viewer;

use std::time::Duration;

pub use self::{codes::*, from_viewer::*, obstacle::*, targets::*, to_viewer::*};

/// The largest frame from a viewer. A larger one closes the socket.
pub const MAX_MESSAGE_BYTES: usize = 128 * 1024;
/// The longest `text`, prompt reply or copied selection, in characters.
pub const MAX_TEXT_CHARS: usize = 16_384;
/// The most files in one upload.
pub const MAX_FILES: usize = 32;
/// Frames read from a viewer in a second. Further ones wait; none is lost.
pub const MAX_MESSAGES_PER_SECOND: u32 = 1000;
/// How long a socket may say nothing before the person counts as gone.
pub const SILENCE: Duration = Duration::from_secs(15);
