//! The dialog that takes a code. What is typed there never shows in the channel.

use serde_json::{Value, json};

use super::plain;
use crate::{
    feed::Entry,
    handoff::HandoffId,
    notify::{
        buttons::read_id,
        chat::Act,
        message::{clip, inert},
    },
    text::one_line,
};

/// Names the button, the dialog and its field.
const CODE: &str = "code";
const LABEL: &str = "Enter the code";

pub fn button(entry: &Entry) -> Option<Value> {
    entry.code.as_ref()?;
    let value = format!("{CODE}:{}", entry.record.handoff_id);
    let text = plain(LABEL);
    Some(
        json!({"type": "button", "style": "primary", "text": text, "action_id": CODE, "value": value}),
    )
}

pub fn opened_by(value: &str) -> Option<Act> {
    read_id(value.strip_prefix(CODE)?.strip_prefix(':')?).map(Act::OpenDialog)
}

/// A sent dialog names no channel, so it carries that with it.
pub fn view(entry: &Entry, channel: &str) -> Value {
    let origin = entry.code.as_ref().map_or(&entry.origin, |field| &field.origin);
    let reason = clip(&one_line(&entry.record.reason), 300);
    let about = inert(&format!("Code for: {origin}\nReason: {reason}"));
    json!({
        "type": "modal",
        "callback_id": CODE,
        "private_metadata": json!([entry.record.handoff_id, channel, origin]).to_string(),
        "title": plain(LABEL),
        "submit": plain("Send"),
        "close": plain("Cancel"),
        "blocks": [
            {"type": "section", "text": plain(&about)},
            {
                "type": "input",
                "block_id": CODE,
                "label": plain("Code"),
                "hint": plain("The code, or the whole text that it came in. Never a password."),
                "element": {"type": "plain_text_input", "action_id": CODE, "focus_on_load": true},
            },
        ],
    })
}

/// The channel from which a sent dialog was opened, and what it holds.
pub fn read(view: &Value) -> Option<(String, Act)> {
    let (id, channel, origin): (HandoffId, String, String) =
        serde_json::from_str(view["private_metadata"].as_str()?).ok()?;
    let text = view["state"]["values"][CODE][CODE]["value"].as_str()?.into();
    Some((channel, Act::SendDialog { id: read_id(&id.0)?, origin, text }))
}
