//! What an ending does to actions under way, and to commands that were given up on. The scripts have
//! the marks of the real clients', which `tests/rigs/refusal-*.test.mjs` run.

use super::*;

const CALL: &str = "Runtime.callFunctionOn";
const ERROR: &str = "agent handoff_interrupted";
const THROWS: &str = "agent throws";
const NOTHING: [&str; 0] = [];

fn playwright(script: &str, handle: &str) -> Value {
    let function = format!("(utilityScript, ...handles) => utilityScript.evaluate({script:?})");
    json!({"functionDeclaration": function, "objectId": "1.1", "arguments": [{"objectId": handle}]})
}

fn playwright_lookup(selector: &str) -> Value {
    playwright(
        &format!("injected.querySelectorAll(info.parsed, document) success: !!element {selector}"),
        "1.2",
    )
}

fn puppeteer(script: &str, handle: &str) -> Value {
    let function = format!("{script}\n//# sourceURL=pptr:internal");
    json!({"functionDeclaration": function, "arguments": [{"objectId": handle}]})
}

fn puppeteer_lookup(selector: &str, helper: &str) -> Value {
    puppeteer(&format!("({{ MutationPoller, createFunction }}) {selector}"), helper)
}

impl Bench {
    fn reply(&mut self, id: i32, handle: &str) -> bool {
        self.browser(&envelope::result(id, "sA", json!({"result": {"objectId": handle}})))
    }

    /// Playwright has found `#delete`, as the handle `E`.
    fn acting() -> Self {
        let mut bench = Self::new();
        bench.send("sA", CALL, playwright_lookup("#delete"));
        bench.reply(bench.last_id, "R");
        bench.send("sA", CALL, playwright("(r) => r.element", "R"));
        bench.reply(bench.last_id, "E");
        bench
    }

    fn opened_with(commands: &[&str]) -> Self {
        let mut bench = Self::new();
        for command in commands {
            bench.last_id += 1;
            let text = format!(r#"{{"id":{},{command}}}"#, bench.last_id);
            let _ = bench.filter.agent_sent(
                &Command::parse(&text).unwrap(),
                &text,
                &bench.sessions,
                bench.now,
            );
        }
        bench
    }

    fn deny(&mut self) -> Vec<String> {
        self.release(&release("A", Outcome::Denied, false))
    }
}

#[test]
fn playwright_is_thrown_at_once_when_it_tries_again_after_an_error() {
    let mut bench = Bench::acting();
    bench.pause("A");
    bench.send("sA", "Input.insertText", json!({}));
    assert_eq!(bench.deny(), [ERROR]);
    assert!(bench.send("sA", "Runtime.releaseObject", json!({"objectId": "E"})));
    assert!(bench.send("sA", CALL, playwright_lookup("#other")));
    bench.story();
    bench.wait(500);
    bench.send("sA", CALL, playwright_lookup("#delete"));
    assert_eq!(bench.story(), [THROWS]);
    assert!(bench.send("sA", CALL, playwright_lookup("#delete")));
}

#[test]
fn an_action_with_nothing_held_is_refused_until_it_lets_go_of_its_element() {
    let mut bench = Bench::acting();
    bench.pause("A");
    assert_eq!(bench.deny(), NOTHING);
    bench.wait(3000);
    assert!(!bench.send("sA", "Input.dispatchKeyEvent", json!({})));
    assert!(!bench.send("sA", CALL, playwright("fill", "E")));
    assert!(bench.send("sA", CALL, playwright("title", "1.2")));
    assert!(bench.send("sB", "Input.dispatchKeyEvent", json!({})));
    bench.send("sA", "Runtime.releaseObject", json!({"objectId": "E"}));
    assert!(bench.send("sA", "Input.dispatchKeyEvent", json!({})));
    assert!(!bench.send("sA", CALL, playwright_lookup("#delete")));
}

#[test]
fn a_refusal_waits_for_the_next_try_of_a_client_that_sleeps() {
    let mut bench = Bench::new();
    bench.send("sA", CALL, playwright_lookup("#late"));
    bench.reply(bench.last_id, "R");
    bench.pause("A");
    assert_eq!(bench.deny(), NOTHING);
    bench.wait(500);
    assert!(!bench.send("sA", CALL, playwright_lookup("#late")));
    assert!(bench.filter.is_paused());
    bench.wait(500);
    assert!(bench.seen.contains(&Action::Released(HandoffId("A".into()), Outcome::Denied)));
    assert_eq!(bench.story(), [THROWS]);
    assert!(bench.send("sA", CALL, playwright_lookup("#late")));
}

fn helper() -> Value {
    json!({"expression": "const module = {}; new (module.exports.UtilityScript())"})
}

#[test]
fn a_helper_runs_after_the_person_has_left_and_what_needed_it_is_refused() {
    let mut bench = Bench::new();
    bench.pause("A");
    assert!(!bench.send("sA", "Runtime.evaluate", helper()));
    assert_eq!(bench.deny(), ["Runtime.evaluate"]);
    bench.wait(3000);
    bench.reply(bench.last_id, "1.1");
    assert!(!bench.send("sA", CALL, playwright("submit", "1.2")));
    bench.wait(100);
    assert_eq!(bench.story(), [THROWS]);
}

#[test]
fn a_refusal_is_not_lost_when_another_pause_keeps_the_helper_waiting() {
    let mut bench = Bench::new();
    bench.pause("A");
    bench.send("sA", "Runtime.evaluate", helper());
    let id = HandoffId("second".into());
    bench.filter.pause(
        Scope { id: id.clone(), ..scope("A") },
        false,
        false,
        &bench.sessions,
        bench.now,
    );
    bench.collect();
    assert_eq!(bench.release(&release("A", Outcome::Cancelled, false)), NOTHING);
    let second = Release { id, ..release("A", Outcome::Resolved, false) };
    assert_eq!(bench.release(&second), ["Runtime.evaluate"]);
    bench.reply(bench.last_id, "1.1");
    bench.send("sA", CALL, playwright("submit", "1.2"));
    bench.wait(100);
    assert_eq!(bench.story(), [THROWS]);
}

#[test]
fn puppeteers_tries_are_refused_while_they_keep_coming() {
    let mut bench = Bench::new();
    bench.send("sA", CALL, puppeteer_lookup("#late", "U1"));
    bench.reply(bench.last_id, "P");
    bench.send("sA", CALL, puppeteer("return poller.result();", "P"));
    let wait = bench.last_id;
    bench.pause("A");
    bench.wait(5000);
    assert_eq!(bench.deny(), [ERROR]);
    assert!(!bench.reply(wait, "E"), "it has had its answer");
    for _ in 0..600 {
        bench.wait(110);
        assert!(!bench.send("sA", CALL, puppeteer_lookup("#late", "U2")));
        assert!(bench.send("sA", CALL, puppeteer_lookup("#other", "U2")));
    }
    bench.wait(2000);
    assert!(bench.send("sA", CALL, puppeteer_lookup("#late", "U2")));
}

#[test]
fn browser_use_cannot_fall_back_on_a_script() {
    let mut bench = Bench::opened_with(&[
        r#""method":"Target.setDiscoverTargets","params":{"discover":true,"filter":[{"type":"page"},{"type":"iframe"}]}"#,
    ]);
    bench.send("sA", "DOM.scrollIntoViewIfNeeded", json!({"backendNodeId": 7}));
    bench.pause("A");
    bench.send("sA", "Input.dispatchMouseEvent", json!({}));
    bench.wait(1000);
    assert_eq!(bench.deny(), [ERROR]);
    assert!(!bench.send("sA", "DOM.resolveNode", json!({"backendNodeId": 7})));
    assert!(!bench.send("sA", CALL, json!({})));
    assert!(bench.send("sA", "DOMSnapshot.captureSnapshot", json!({})));
    assert!(bench.send("sA", "DOM.resolveNode", json!({"backendNodeId": 7})));
}

#[test]
fn a_command_that_waits_for_a_target_to_be_located_is_refused_too() {
    let mut bench = Bench::new();
    bench.pause("A");
    bench.prompt = false;
    bench.send("", "Target.closeTarget", json!({"targetId": "A2"}));
    assert_eq!(bench.deny(), NOTHING);
    bench.answer_locate();
    bench.collect();
    assert_eq!(bench.story(), [ERROR]);
}

#[test]
fn of_several_tries_only_the_last_runs() {
    let (blank, real) = (json!({"url": "about:blank"}), json!({"url": "https://a.example"}));
    for (method, first, second, gap, both_run) in [
        ("Page.navigate", real.clone(), real.clone(), 30_000, false),
        ("Page.navigate", real.clone(), json!({"frameId": "A"}), 0, false),
        ("Page.navigate", real.clone(), json!({"frameId": "child"}), 0, true),
        ("Runtime.evaluate", json!({"a": 1}), json!({"a": 1}), 500, false),
        ("Runtime.evaluate", json!({"a": 1}), json!({"a": 1}), 5, true),
        ("Runtime.evaluate", json!({"a": 1}), json!({"a": 2}), 500, true),
        ("Input.insertText", json!({}), json!({}), 500, false),
        ("Target.createTarget", real.clone(), real, 500, false),
        ("Target.createTarget", blank.clone(), blank, 500, true),
    ] {
        let mut bench = Bench::new();
        bench.pause("A");
        bench.send("sA", method, first);
        bench.wait(gap);
        bench.send("sA", method, second);
        let story = bench.release(&release("A", Outcome::Resolved, false));
        assert_eq!(story, [if both_run { method } else { ERROR }, method], "after {gap} ms");
    }
}

#[test]
fn input_whose_action_has_timed_out_does_not_run() {
    let mut bench = Bench::acting();
    bench.pause("A");
    bench.send("sA", "Input.insertText", json!({}));
    bench.send("sA", "Runtime.releaseObject", json!({"objectId": "E"}));
    assert_eq!(bench.release(&release("A", Outcome::Resolved, false)), [ERROR]);
}

#[test]
fn only_agent_browsers_commands_expire() {
    let opening = [
        r#""method":"Target.setDiscoverTargets","params":{"discover":true}"#,
        r#""method":"Target.getTargets","params":{}"#,
        r#""method":"Target.attachToTarget","params":{}"#,
        r#""method":"Page.enable""#,
    ];
    for (opening, old) in [(&opening[..], ERROR), (&opening[1..], "Runtime.evaluate")] {
        let mut bench = Bench::opened_with(opening);
        bench.pause("A");
        bench.send("sA", "Runtime.evaluate", json!({}));
        bench.wait(30_000);
        bench.send("sA", "DOM.getDocument", json!({}));
        let story = bench.release(&release("A", Outcome::Resolved, false));
        assert_eq!(story, [old, "DOM.getDocument"]);
    }
}
