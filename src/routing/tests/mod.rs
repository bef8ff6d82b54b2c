mod model;

use proptest::{prelude::*, test_runner::RngSeed};

use super::*;
use crate::{
    cdp::SessionId,
    handoff::{HandoffId, Outcome},
};

proptest! {
    #![proptest_config(ProptestConfig { cases: 400, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn each_command_is_answered_once_and_nothing_of_ours_reaches_the_agent(
        bytes in prop::collection::vec(any::<u8>(), 0..600),
    ) {
        model::run(&bytes, &Limits { max_held_commands: 12, ..Limits::default() }, Instant::now());
    }
}

#[test]
fn what_waits_behind_an_unanswered_attach_is_bounded() {
    let limits = Limits { max_held_size: 1000, ..Limits::default() };
    let shield = Box::<model::Rewriter>::default();
    let mut router = Router::<(), ()>::new(Sessions::default(), Client::Other, shield, &limits);
    let (session, method) = (SessionId::default(), "Target.attachToBrowserTarget".into());
    router.call(Call { session, method, params: "{}".into(), reply: None, adopt: Some(()) });
    assert!(router.next_output(&Instant::now).is_some());
    let mut closes = |method, params: &str| {
        let verdict = router.browser_sent(&envelope::event("", method, params), &Instant::now);
        assert_eq!(verdict, Verdict::Taken);
        matches!(router.next_output(&Instant::now), Some(Output::Close(_)))
    };
    let attached = r#"{"sessionId":"S","targetInfo":{"targetId":"T","type":"browser"}}"#;
    assert!(!closes("Target.attachedToTarget", attached));
    let large = format!(r#"{{"text":"{}"}}"#, "x".repeat(600));
    assert!(!closes("Log.entryAdded", &large));
    assert!(closes("Log.entryAdded", &large));
}
