//! `Input.dispatchTouchEvent`.

use chromiumoxide_cdp::cdp::browser_protocol::input::{
    self, DispatchTouchEventType as TouchEventType, TouchPoint,
};
use chromiumoxide_types::{Command, Method, MethodId};
use serde::Serialize;

/// The crate's own command leaves out an empty `touchPoints`, which Chromium requires.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct TouchEvent {
    pub r#type: TouchEventType,
    pub touch_points: Vec<TouchPoint>,
}

impl Method for TouchEvent {
    fn identifier(&self) -> MethodId {
        input::DispatchTouchEventParams::IDENTIFIER.into()
    }
}

impl Command for TouchEvent {
    type Response = input::DispatchTouchEventReturns;
}
