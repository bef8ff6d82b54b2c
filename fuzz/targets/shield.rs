//! The first line is a message from the browser, the second the agent's answer to it, and the rest
//! are the values of secret fields. JSON stays JSON, with its id, session and method as they were,
//! and a password is found whatever text surrounds it.
#![no_main]

use std::sync::LazyLock;

use handback::{
    cdp::envelope::{Command, Message, MessageKind},
    handoff::{
        HandoffId,
        shield::{Intercepted, SecretScope, Shield, Vault},
    },
};
use serde_json::{Value, json};

const PASSWORD: &str = "pass word!";

/// Building a shield takes a thousand times as long as using it, so an input with no secrets of its
/// own gets these.
static USUAL: LazyLock<[Shield; 2]> = LazyLock::new(|| {
    let password = format!("p={PASSWORD}");
    shields([&password, "a=s\"cret1", "b=1", "c=2", "code=123456", "card=4242 4242 4242 4242"])
});

libfuzzer_sys::fuzz_target!(|text: &str| {
    let mut lines = text.lines();
    let (text, answer) = (lines.next().unwrap_or_default(), lines.next().unwrap_or_default());
    let fields: Vec<_> = lines.take(6).collect();
    if !fields.is_empty() {
        return shields(fields).iter().for_each(|shield| check(shield, text, answer));
    }
    let page = json!({"value": format!("{text} {PASSWORD} {answer}")}).to_string();
    for shield in &*USUAL {
        check(shield, text, answer);
        assert!(!shield.scrub_json(page.clone()).contains(PASSWORD), "the password got through");
    }
});

/// During the takeover, and after it.
fn shields<'a>(fields: impl IntoIterator<Item = &'a str>) -> [Shield; 2] {
    let (mut vault, id) = (Vault::default(), HandoffId("h".into()));
    for line in fields {
        let (field, value) = line.split_once('=').unwrap_or(("", line));
        vault.field(&id, SecretScope::default(), field, value);
    }
    let during = vault.shield().clone();
    vault.finish(&id);
    [during, vault.shield().clone()]
}

fn check(shield: &Shield, text: &str, answer: &str) {
    let message = Message::peek(text);
    let Some((clean, removed)) = shield.scrub(text, &message, SecretScope::default()) else {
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
    if let (MessageKind::Event(_), Ok(command)) = (message.kind, Command::parse(answer)) {
        let mut intercepted = Intercepted::default();
        intercepted.remember(message.body, removed);
        if let Some(restored) = intercepted.restore(&command) {
            assert_eq!(Command::parse(&restored).expect("it is still a command").id, command.id);
        }
    }
}
