//! Follows the page's requests, for as long as a form is being sent.

use std::time::Instant;

use chromiumoxide_cdp::cdp::browser_protocol::network;
use serde::Deserialize;

use crate::{
    lock,
    person::ViewerHandle,
    relay::{Event, Session},
    viewer::form::traffic::Traffic,
};

const MOST_BODY_BYTES: i64 = 16 << 10;

/// The browser reports requests until this is dropped.
pub struct Following {
    handle: ViewerHandle,
    sessions: Vec<Session>,
}

impl Following {
    pub fn begin(handle: &ViewerHandle, tab: &Session, frame: &Session) -> Self {
        let mut sessions = vec![tab.clone(), frame.clone()];
        sessions.dedup_by(|a, b| a.id() == b.id());
        lock(&handle.forms.traffic).expect(None);
        for session in &sessions {
            let keeping_nothing = network::EnableParams::builder()
                .max_total_buffer_size(1)
                .max_resource_buffer_size(1)
                .max_post_data_size(MOST_BODY_BYTES);
            session.send_and_forget(keeping_nothing.build());
        }
        Self { handle: handle.clone(), sessions }
    }
}

impl Drop for Following {
    fn drop(&mut self) {
        // A login's takeover follows requests throughout, to learn which sites the sign-in used.
        if self.handle.setup.options.login.is_none() {
            for session in &self.sessions {
                session.send_and_forget(network::DisableParams {});
            }
        }
        lock(&self.handle.forms.traffic).expect(None);
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct NetworkEvent {
    request_id: String,
    #[serde(rename = "type")]
    kind: String,
    request: Sent,
    response: Sent,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Sent {
    url: String,
    post_data: String,
    payload_data: String,
}

/// Takes any event of the Network domain.
pub fn note(traffic: &mut Traffic, event: &Event) {
    let Some(NetworkEvent { request_id, kind, request, response }) = event.parse() else { return };
    match (event.method.as_str(), kind.as_str()) {
        ("Network.requestWillBeSent", "Document" | "XHR" | "Fetch") => {
            traffic.began(request_id, kind == "Document", Instant::now());
            traffic.sent(&request.url);
            traffic.sent(&request.post_data);
        }
        ("Network.webSocketFrameSent", _) => traffic.sent(&response.payload_data),
        // A body that the page never reads is never finished.
        ("Network.responseReceived" | "Network.loadingFinished" | "Network.loadingFailed", _) => {
            traffic.ended(&request_id);
        }
        _ => {}
    }
}
