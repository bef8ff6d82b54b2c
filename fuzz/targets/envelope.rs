//! Each line is a message for a paused pause filter: from the agent if it is a command, and also from the
//! browser. The quick look at a message must agree with a real parse of it.
#![no_main]

use std::{sync::LazyLock, time::Instant};

use handback::{
    cdp::{client::Client, envelope::{self, Command, Message, MessageKind}},
    handoff::{
        HandoffId, Outcome,
        pause::{Action, PauseFilter, Release, Scope, TargetLocation, Verdict},
    },
    limits::Limits,
};
use serde_json::Value;

static LIMITS: LazyLock<Limits> = LazyLock::new(Limits::default);

libfuzzer_sys::fuzz_target!(|text: &str| {
    let (mut filter, now, id) =
        (PauseFilter::new(None, Client::new(None), &LIMITS), Instant::now(), HandoffId("h".into()));
    let (context, tab) = ("C".to_owned().into(), "T".to_owned().into());
    let scope = Scope {
        id: id.clone(),
        context,
        is_default_context: true,
        tab,
        window: None,
        takeover: true,
    };
    filter.pause(scope, false, false, now);
    let mut unanswered = 0;
    for line in text.lines() {
        let _ = filter.browser_sent(&Message::peek(line), || now);
        if let Ok(command) = Command::parse(line) {
            unanswered += usize::from(filter.agent_sent(&command, line, now) == Verdict::Taken);
            survives_rewriting(&command);
        }
        unanswered -= answers(&mut filter, now);
    }
    let outcome = Outcome::Resolved;
    filter.release(
        &Release { id, outcome, resume: true, touched: true, restore_emulation: true },
        now,
    );
    assert_eq!(answers(&mut filter, now), unanswered);
});

fn answers(filter: &mut PauseFilter, now: Instant) -> usize {
    let mut answers = 0;
    while let Some(action) = filter.next_action() {
        match action {
            Action::Locate(target) => filter.located(target, TargetLocation::Anywhere, now),
            Action::ToBrowser(_) => answers += 1,
            Action::ToAgent(text) => answers += usize::from(text.starts_with(r#"{"id""#)),
            _ => {}
        }
    }
    answers
}

fn survives_rewriting(command: &Command) {
    let (id, session, params) = (command.id, command.session(), command.params());
    let text = envelope::command(id, session, &command.method, params);
    let again = Command::parse(&text).expect("our own command parses");
    assert_eq!(
        (again.id, again.session(), &again.method, again.params()),
        (id, session, &command.method, params)
    );
    // Chromium's results are objects, and its session ids need no escapes.
    if session.bytes().all(|byte| byte.is_ascii_alphanumeric())
        && serde_json::from_str(params).is_ok_and(|body: Value| body.is_object())
    {
        let reply = envelope::result(id, session, params);
        assert_eq!(
            Message::peek(&reply),
            Message { kind: MessageKind::Result(id), session, body: params }
        );
    }
}
