//! Hearing of a page's requests, without their bodies.

use chromiumoxide_cdp::cdp::browser_protocol::network::EnableParams;

use crate::relay::Session;

/// Turns on the `Network` events of this session. The browser need keep no bodies for it.
pub fn follow(session: &Session) {
    let small = EnableParams::builder()
        .max_total_buffer_size(1)
        .max_resource_buffer_size(1)
        .max_post_data_size(1);
    session.send_and_forget(small.build());
}
