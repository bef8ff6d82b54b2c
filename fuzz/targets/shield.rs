//! The first line is a message from the browser, the second the agent's answer to it, and the rest
//! are the values of secret fields. JSON stays JSON, with its id, session and method as they were,
//! and a password is found whatever text surrounds it.
#![no_main]

use std::{
    sync::{Arc, LazyLock},
    time::Instant,
};

use handback::{
    cdp::{
        ContextId, TargetId,
        envelope::{self, Command, Message, MessageKind},
    },
    handoff::{
        HandoffId,
        field::{FieldBox, FieldKind, FieldPlace, SecretEntry},
        shield::{Intercepted, Reads, Source, Typist, Vault, View},
    },
};
use serde_json::{Value, json};

const PASSWORD: &str = "pa55 word!";

/// Building a shield takes a thousand times as long as using it, so an input with no secrets of its
/// own gets these.
static USUAL: LazyLock<[View; 3]> = LazyLock::new(|| {
    let password = format!("p={PASSWORD}");
    views([&password, "a=s\"cret1", "b=1|2|3|4", "code=123456", "card=4242 4242 4242 4242"])
});

libfuzzer_sys::fuzz_target!(|text: &str| {
    let mut lines = text.lines();
    let (text, answer) = (lines.next().unwrap_or_default(), lines.next().unwrap_or_default());
    let fields: Vec<_> = lines.take(6).collect();
    if !fields.is_empty() {
        return views(fields).iter().for_each(|view| check(view, text, answer));
    }
    let page = envelope::result(1, "S", json!({"value": format!("{text} {PASSWORD} {answer}")}));
    for view in &*USUAL {
        check(view, text, answer);
        let clean = view.scrub(&page, &Message::peek(&page), Reads::default());
        assert!(
            clean.is_some_and(|(clean, _)| !clean.contains(PASSWORD)),
            "the password got through"
        );
    }
});

/// In the tab during the takeover and after it, and in another tab. `|` splits a value into boxes.
fn views<'a>(fields: impl IntoIterator<Item = &'a str>) -> [View; 3] {
    let (tab, context, now) = (TargetId::new("T"), ContextId::new("C"), Instant::now());
    let typist =
        Typist { id: HandoffId("h".into()), tab: tab.clone(), context, private_browser: None };
    let mut vault = Vault::default();
    for line in fields {
        let (name, value) = line.split_once('=').unwrap_or(("", line));
        let boxes =
            value.split('|').zip(1..).map(|(value, node)| FieldBox { node, value: value.into() });
        let place = Some(FieldPlace {
            tab: tab.clone(),
            target: tab.clone(),
            frame: "T".into(),
            document: "D".into(),
            origin: "http://site".into(),
            boxes: boxes.collect(),
        });
        let (name, kind, value) = (name.into(), FieldKind::Password, value.replace('|', ""));
        vault.field(&typist, &SecretEntry { name, kind, value, place }, now);
    }
    vault.watched("D", 1, now);
    let during = Arc::new(vault.shield().clone());
    vault.finish(&typist.id, now);
    let after = Arc::new(vault.shield().clone());
    let in_tab = Source { target: Some(tab.clone()), tab: Some(tab), ..Source::default() };
    [
        View::new(during, in_tab.clone()),
        View::new(after.clone(), in_tab),
        View::new(after, Source::default()),
    ]
}

fn check(view: &View, text: &str, answer: &str) {
    let message = Message::peek(text);
    let reads = Reads { fields: answer.is_empty(), storage: answer.len() == 1 };
    let Some((clean, removed)) = view.scrub(text, &message, reads) else { return };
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
