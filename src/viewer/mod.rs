//! What the viewer and handback say to each other. No I/O.
//!
//! The set of messages is closed and bounded: nothing that a viewer sends is
//! passed to the browser as it came.

mod messages;

pub use messages::*;
