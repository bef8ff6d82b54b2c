//! Finds out whether a tab takes input.
//!
//! While the browser shows a window of its own over a tab, it drops all input to it and reports
//! success. No event tells of such a window.

use chromiumoxide_cdp::cdp::browser_protocol::input::{
    DispatchKeyEventParams, DispatchKeyEventType,
};

use crate::relay::{CdpError, Session};

/// Sends input that the page's main thread takes in turn, but makes no event of. Unlike a script, it
/// is answered during a navigation.
pub fn round_trip(page: &Session) -> impl Future<Output = Result<(), CdpError>> + use<> {
    let key = DispatchKeyEventParams::new(DispatchKeyEventType::Char);
    page.send(DispatchKeyEventParams { is_system_key: Some(true), ..key })
}
