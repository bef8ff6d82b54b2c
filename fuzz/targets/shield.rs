//! The first line is a message from the browser, the second the agent's answer to it, and the rest
//! are the values of secret fields. JSON stays JSON, with its id, session and method as they were.
#![no_main]

use handback::{
    cdp::envelope::{Command, Kind, Message},
    handoff::{
        HandoffId,
        shield::{Intercepted, Place, Vault},
    },
};
use serde_json::Value;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let (mut lines, mut vault, id) = (text.lines(), Vault::default(), HandoffId("h".into()));
    let (text, answer) = (lines.next().unwrap_or_default(), lines.next().unwrap_or_default());
    for line in lines.take(6) {
        let (field, value) = line.split_once('=').unwrap_or(("", line));
        vault.field(&id, Place::default(), field, value);
    }
    check(&vault, text, answer);
    vault.finish(&id);
    check(&vault, text, answer);
});

fn check(vault: &Vault, text: &str, answer: &str) {
    let message = Message::peek(text);
    let Some((clean, removed)) = vault.shield().scrub(text, &message, Place::default()) else {
        return;
    };
    if let Ok(before) = serde_json::from_str::<Value>(text) {
        let after: Value = serde_json::from_str(&clean).expect("it is still JSON");
        for key in ["id", "method", "sessionId"] {
            assert!(
                before[key] == after[key] || before[key].is_object() || before[key].is_array(),
                "{key} changed"
            );
        }
    }
    if let (Kind::Event(_), Ok(command)) = (message.kind, Command::parse(answer)) {
        let mut intercepted = Intercepted::default();
        intercepted.remember(message.body, removed);
        if let Some(restored) = intercepted.restore(&command) {
            assert_eq!(Command::parse(&restored).expect("it is still a command").id, command.id);
        }
    }
}
