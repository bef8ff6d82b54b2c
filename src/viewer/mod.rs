//! What the viewer and handback say to each other, and the rules that need no browser. No I/O.
//!
//! The set of messages is closed and bounded: nothing that a viewer sends is
//! passed to the browser as it came.

mod codes;
pub mod keys;
mod messages;
pub mod seat;

pub use messages::*;
