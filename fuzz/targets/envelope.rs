//! The input is used twice. Its bytes are steps of the router's model, which checks that each command
//! is answered once and that nothing of ours reaches the agent. And each line is a message for a paused
//! router, from the browser and from the agent; the quick look at it must agree with a real parse.
#![no_main]

#[path = "../../src/routing/tests/model.rs"]
mod model;

use std::{
    sync::LazyLock,
    time::{Duration, Instant},
};

use handback::{
    cdp::{
        SessionId, TargetId,
        client::Client,
        envelope::{self, Command, Message, MessageKind},
        sessions::Sessions,
    },
    handoff::{
        HandoffId, Outcome,
        filter::{Action, Clock, Filter, Verdict},
        pause::{Release, Scope, TargetLocation},
    },
    limits::Limits,
    routing::{Call, Output, Router},
};
use serde_json::Value;

static LIMITS: LazyLock<Limits> = LazyLock::new(Limits::default);

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (now, id) = (Instant::now(), HandoffId("h".into()));
    model::run(&bytes[..bytes.len().min(900)], &LIMITS, now);

    let Ok(text) = str::from_utf8(bytes) else { return };
    let shield = Box::<model::Rewriter>::default();
    let mut router = Router::new(Sessions::default(), Client::new(None), shield, &LIMITS);
    router.pause(model::scope(id.clone(), "A"), false, false, now);
    let mut unanswered = 0;
    for line in text.lines().filter(|line| !line.contains("SECRET") && !is_ours(line)) {
        let _ = router.browser_sent(line, &|| now);
        if let Ok(command) = Command::parse(line) {
            let verdict = router.agent_sent(Some(&command), line, now);
            unanswered += usize::from(verdict == Verdict::Taken);
            survives_rewriting(&command);
        }
        unanswered -= answers(&mut router, now);
    }
    let outcome = Outcome::Resolved;
    router.release(
        &Release { id, outcome, resume: true, touched: true, restore_emulation: true },
        now + Duration::from_secs(1),
    );
    assert_eq!(answers(&mut router, now + Duration::from_secs(1)), unanswered);
});

/// Counts the agent's commands that are sent or answered. Ours have ids near `i32::MIN`.
fn answers(router: &mut Router<(), ()>, now: Instant) -> usize {
    let mut answers = 0;
    while let Some(output) = router.next_output(&|| now) {
        match output {
            Output::Action(Action::Locate(target)) => {
                router.located(target, TargetLocation::Anywhere, now)
            }
            Output::Action(Action::ToBrowser(text)) => answers += usize::from(!is_ours(&text)),
            Output::Action(Action::ToAgent(text)) => {
                answers += usize::from(text.starts_with(r#"{"id""#))
            }
            _ => {}
        }
    }
    answers
}

fn is_ours(command: &str) -> bool {
    command.starts_with(r#"{"id":-214"#)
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
