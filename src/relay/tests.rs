//! One connection's dispatcher, with no socket.

use serde_json::json;

use super::{dispatcher::Dispatcher, *};
use crate::{
    cdp::envelope, handoff::Outcome, lifecycle::Handoff, limits::Limits, upstream::Address,
};

#[tokio::test]
async fn unread_prompts_are_bounded_and_the_open_one_reaches_the_agent_at_the_end() {
    let (limits, address) = (Limits::default(), Address::parse("http://127.0.0.1:1").unwrap());
    let mut relay =
        Dispatcher::new(RelayHandle::new().0, &address, None, SharedVault::new(false), &limits);
    let (handoff, ..) = Handoff::example(&limits);
    let scope = handoff.scope.clone();
    let info = json!({"targetId": scope.tab, "type": "page", "browserContextId": scope.context});
    let attached = json!({"sessionId": "S", "targetInfo": info});
    relay.browser_sent(envelope::event("", "Target.attachedToTarget", attached).into());
    relay.to_agent.pop().unwrap();

    let (prompts, unread) = mpsc::channel(MAX_PROMPTS);
    let pause = Pause { scope, handoff: handoff.clone(), prompts };
    relay.handle_control(Control::Pause {
        pause,
        role: Role::Bystander,
        settled: mpsc::channel(1).0,
    });
    for number in 0..10_000 {
        let dialog = json!({"type": "alert", "message": format!("dialog {number}")});
        relay.browser_sent(envelope::event("S", "Page.javascriptDialogOpening", dialog).into());
    }
    assert_eq!(unread.len(), MAX_PROMPTS);
    assert!(relay.to_agent.is_empty());

    let (id, outcome) = (handoff.id.clone(), Outcome::Resolved);
    let release = Release { id, outcome, resume: true, touched: false, restore_emulation: false };
    relay.handle_control(Control::Release(release, mpsc::channel(1).0));
    assert!(relay.to_agent.pop().unwrap().to_string().contains("dialog 9999"));
    assert!(relay.to_agent.is_empty());
}
