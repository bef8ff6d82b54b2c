use super::*;

const STALE: &str = "agent handoff_interrupted";

fn mouse(kind: &str) -> Value {
    json!({"type": kind, "x": 1, "y": 1, "button": "left"})
}

fn wrapped(session: &str, method: &str, params: Value) -> Value {
    let message = json!({"id": 1, "method": method, "params": params}).to_string();
    json!({"sessionId": session, "message": message})
}

#[test]
fn a_pause_covers_what_is_aimed_at_its_context_and_nothing_else() {
    const WRAP: &str = "Target.sendMessageToTarget";
    let close_a = wrapped("sB", "Target.closeTarget", json!({"targetId": "A2"}));
    for (session, method, params, passes) in [
        ("sA", "Runtime.evaluate", json!({}), false),
        ("sA", "Future.method", json!({}), false),
        ("sA", "Network.enable", json!({}), true),
        ("sA", "Fetch.continueRequest", json!({}), true),
        ("sA", "Page.screencastFrameAck", json!({}), false),
        ("sA", "Runtime.evaluate", json!({"targetId": "B", "browserContextId": "b"}), false),
        ("sB", "Runtime.evaluate", json!({}), true),
        ("sB", "Target.closeTarget", json!({"targetId": "A2"}), false),
        ("sB", "Storage.getCookies", json!({}), false),
        ("sB", "Browser.setWindowBounds", json!({"windowId": 65}), false),
        ("sB", "Browser.setWindowBounds", json!({"windowId": 66}), true),
        ("unknown", "Runtime.evaluate", json!({}), false),
        ("", "Target.closeTarget", json!({"targetId": "B2"}), true),
        ("", "Target.closeTarget", json!({"targetId": "missing"}), true),
        ("", "Target.createTarget", json!({"targetId": "B"}), false),
        ("", "Target.createTarget", json!({"browserContextId": ""}), false),
        ("", "Target.createTarget", json!({"browserContextId": "b"}), true),
        ("", "Target.exposeDevToolsProtocol", json!({"targetId": "B"}), false),
        ("", "Target.detachFromTarget", json!({"sessionId": "sA"}), true),
        ("", "Target.detachFromTarget", json!({"targetId": "A"}), false),
        ("", "Browser.close", json!({"browserContextId": "b"}), false),
        ("", WRAP, wrapped("sA", "Runtime.evaluate", json!({})), false),
        ("", WRAP, wrapped("sA", "Page.enable", json!({})), true),
        ("", WRAP, wrapped("sB", "Runtime.evaluate", json!({})), true),
        ("", WRAP, close_a.clone(), false),
        ("", WRAP, wrapped("sB", WRAP, close_a), false),
        ("", WRAP, json!({"targetId": "A", "message": "{}"}), false),
    ] {
        let mut bench = Bench::new();
        bench.pause("A");
        assert_eq!(
            bench.send(session, method, params.clone()),
            passes,
            "{session} {method} {params}"
        );
    }
}

#[test]
fn a_pause_on_another_browser_holds_nothing() {
    let mut bench = Bench::new();
    bench.filter.pause(
        Scope { is_default_context: true, ..scope("Z") },
        false,
        false,
        &bench.sessions,
        bench.now,
    );
    assert!(bench.send("", "Browser.close", json!({})));
    assert!(bench.send("", "Target.createTarget", json!({})));
}

#[test]
fn only_a_target_that_has_yet_to_run_can_be_set_up() {
    const ADD: &str = "Page.addScriptToEvaluateOnNewDocument";
    let script = || json!({"source": "spy()", "runImmediately": true});
    let mut bench = Bench::new();
    bench.pause("A");
    bench.attach("popup", "A2", true);
    bench.attach("late", "A", false);
    assert!(bench.send("popup", "Runtime.runIfWaitingForDebugger", json!({})));
    assert!(bench.send("popup", ADD, script()));
    assert!(!bench.send("popup", "Network.setCookie", json!({})));
    assert!(bench.send("late", ADD, json!({"source": "//# sourceURL=x"})));
    assert!(!bench.send("late", ADD, json!({"source": "//\u{2028}spy()"})));
    assert!(!bench.send("late", ADD, script()));
    bench.wait(2000);
    assert!(!bench.send("popup", ADD, script()));
}

#[test]
fn a_connecting_clients_settings_are_answered_now_and_applied_later() {
    let mut bench = Bench::new();
    bench.pause("A");
    bench.attach("late", "A", false);
    bench.story();
    bench.send("late", "Emulation.setDeviceMetricsOverride", json!({}));
    bench.send("sA", "Emulation.setEmulatedMedia", json!({}));
    assert_eq!(bench.story(), ["agent ok"]);
    let after = bench.release(&release("A", Outcome::Resolved, true));
    assert_eq!(after, ["own Emulation.setDeviceMetricsOverride", "Emulation.setEmulatedMedia"]);
}

#[test]
fn a_setting_that_was_answered_early_still_waits_for_every_pause() {
    let mut bench = Bench::new();
    bench.filter.pause(scope("A"), false, true, &bench.sessions, bench.now);
    bench.send("sA", "Emulation.setDeviceMetricsOverride", json!({}));
    let operators = HandoffId("second".into());
    bench.filter.pause(
        Scope { id: operators.clone(), ..scope("A") },
        false,
        false,
        &bench.sessions,
        bench.now,
    );
    bench.collect();
    assert_eq!(bench.release(&release("A", Outcome::Cancelled, false)), [""; 0]);
    let second = Release { id: operators, ..release("A", Outcome::Resolved, false) };
    assert_eq!(bench.release(&second), ["own Emulation.setDeviceMetricsOverride"]);
}

#[test]
fn an_enable_does_not_overtake_a_held_disable() {
    let mut bench = Bench::new();
    bench.pause("A");
    assert!(!bench.send("sA", "Runtime.disable", json!({})));
    assert!(bench.send("sA", "Page.enable", json!({})));
    assert!(!bench.send("sA", "Runtime.enable", json!({})));
    assert_eq!(
        bench.release(&release("A", Outcome::Resolved, true)),
        ["Runtime.disable", "Runtime.enable"]
    );
}

#[test]
fn a_tab_that_is_raised_as_soon_as_it_opens_is_paused_like_any_other() {
    let mut bench = Bench::new();
    bench.attach("new", "A", true);
    bench.send("new", "Runtime.runIfWaitingForDebugger", json!({}));
    bench.pause("A");
    assert!(!bench.send("new", "Emulation.setEmulatedMedia", json!({})));
}

#[test]
fn what_is_stale_depends_on_whether_the_person_touched_the_page() {
    let play = |outcome, touched| {
        let mut bench = Bench::new();
        bench.pause("A");
        for method in
            ["Page.navigate", "Runtime.evaluate", "Input.insertText", "Page.handleJavaScriptDialog"]
        {
            bench.send("sA", method, json!({}));
        }
        bench.event("sA", "Page.frameNavigated", json!({"frame": {"id": "A", "loaderId": "2"}}));
        bench.send("sA", "Runtime.callFunctionOn", json!({}));
        bench.filter.navigated(&TargetId::new("A"), "2");
        bench.send("sA", "Page.reload", json!({}));
        bench.release(&release("A", outcome, touched))
    };
    assert_eq!(
        play(Outcome::Resolved, true),
        [STALE, STALE, STALE, STALE, "Runtime.callFunctionOn", "Page.reload"]
    );
    // The reload has taken the place of the navigation.
    assert_eq!(play(Outcome::Approved, false).iter().rposition(|step| step == STALE), Some(0));
    assert_eq!(play(Outcome::Denied, false), [STALE; 6]);
}

#[test]
fn old_input_fails_as_a_whole_gesture() {
    let mut bench = Bench::new();
    bench.pause("A");
    bench.send("sA", "Input.dispatchMouseEvent", mouse("mousePressed"));
    bench.wait(25_001);
    bench.send("sA", "Input.dispatchMouseEvent", mouse("mouseReleased"));
    assert_eq!(bench.release(&release("A", Outcome::Approved, false)), [STALE, STALE]);
}

fn arm(bench: &mut Bench) {
    bench.send("sA", "Runtime.callFunctionOn", json!({"arguments": "setupHitTargetInterceptor"}));
    bench.pause("A");
}

#[test]
fn a_click_that_has_begun_finishes_before_the_pause_settles() {
    let mut bench = Bench::new();
    arm(&mut bench);
    bench.browser(&envelope::result(1, "sA", json!({"result": {"objectId": "7"}})));
    assert!(!bench.send("sA", "Runtime.evaluate", json!({})));
    assert!(bench.send("sA", "Input.dispatchMouseEvent", mouse("mousePressed")));
    assert!(bench.send("sA", "Input.dispatchMouseEvent", mouse("mouseReleased")));
    bench.story();
    bench.send("sA", "Runtime.callFunctionOn", json!({"arguments": "h => h.stop()"}));
    assert_eq!(bench.story(), ["Runtime.callFunctionOn", "settled"]);
    assert!(!bench.send("sA", "Input.dispatchMouseEvent", mouse("mousePressed")));
}

#[test]
fn a_click_that_does_not_finish_is_disarmed_and_let_go() {
    let mut bench = Bench::new();
    arm(&mut bench);
    bench.send("sA", "Input.dispatchMouseEvent", mouse("mousePressed"));
    bench.send("sA", "Input.dispatchKeyEvent", json!({"type": "rawKeyDown", "code": "ShiftLeft"}));
    bench.story();
    bench.wait(1000);
    assert_eq!(
        bench.story(),
        ["own Input.dispatchMouseEvent", "own Input.dispatchKeyEvent", "settled"]
    );
    bench.browser(&envelope::result(1, "sA", json!({"result": {"objectId": "7"}})));
    assert_eq!(bench.story(), ["own Runtime.callFunctionOn"]);
}

#[test]
fn prompts_are_the_persons_and_go_to_the_agent_if_left_open() {
    let challenge = |source, id| json!({"requestId": id, "authChallenge": {"source": source}});
    let mut bench = Bench::new();
    bench.pause("A");
    assert!(!bench.event("sA", "Page.javascriptDialogOpening", json!({})));
    assert!(!bench.event("sA", "Page.javascriptDialogClosed", json!({})));
    assert!(!bench.event("sA", "Page.fileChooserOpened", json!({})));
    assert!(bench.event("sB", "Page.javascriptDialogOpening", json!({})));
    assert!(bench.event("sA", "Fetch.authRequired", challenge("Proxy", "1")));
    assert!(!bench.event("sA", "Fetch.authRequired", challenge("Server", "2")));
    assert!(!bench.event("sA", "Fetch.authRequired", challenge("Server", "3")));
    bench.filter.we_sent(&SessionId::new("sA"), "Fetch.continueWithAuth", r#"{"requestId":"2"}"#);
    bench.event("sA", "Page.javascriptDialogOpening", json!({}));
    let after = bench.release(&release("A", Outcome::Timeout, false));
    assert_eq!(after, ["agent Page.javascriptDialogOpening", "agent Fetch.authRequired"]);
    assert!(bench.event("sA", "Page.javascriptDialogClosed", json!({})));
}

#[test]
fn a_dialog_older_than_the_pause_is_forwarded() {
    let mut bench = Bench::new();
    bench.event("sA", "Page.javascriptDialogOpening", json!({}));
    bench.wait(5000);
    bench.pause("A");
    assert_eq!(bench.story(), ["forward Page.javascriptDialogOpening", "settled"]);
}

#[test]
fn past_the_limit_new_commands_fail_and_held_ones_stay() {
    let mut bench =
        Bench::with(&Limits { max_held_commands: 2, ..Limits::default() }, Instant::now());
    bench.pause("A");
    for method in ["One.a", "Two.a", "Three.a"] {
        bench.send("", method, json!({}));
    }
    assert_eq!(bench.story(), ["settled", "agent held_limit"]);
    assert_eq!(bench.release(&release("A", Outcome::Resolved, false)), ["One.a", "Two.a"]);
}

#[test]
fn a_command_under_two_pauses_keeps_its_place_and_fails_with_either() {
    let two_pauses = || {
        let mut bench = Bench::new();
        ["A", "B"].iter().for_each(|tab| bench.pause(tab));
        assert!(!bench.send("", "Browser.close", json!({})));
        assert!(!bench.send("sB", "DOM.getDocument", json!({})));
        bench
    };
    let resolved = |tab| release(tab, Outcome::Resolved, false);

    let mut bench = two_pauses();
    assert!(bench.release(&resolved("A")).is_empty());
    assert_eq!(bench.release(&resolved("B")), ["Browser.close", "DOM.getDocument"]);

    let mut bench = two_pauses();
    let denied = bench.release(&release("B", Outcome::Denied, false));
    assert_eq!(denied, ["agent handoff_interrupted"; 2]);
    assert!(bench.release(&resolved("A")).is_empty());
}

#[test]
fn a_takeover_is_told_while_the_agent_hears_of_the_sign_in_of_every_document() {
    const ON: &[&str] = &["forward Fetch.enable"];
    const OFF: &[&str] = &["forward Fetch.disable"];
    let hearing = |pattern| json!({"handleAuthRequests": true, "patterns": [pattern]});
    let mut bench = Bench::new();
    for session in ["sA", "sB"] {
        bench.send(session, "Fetch.enable", json!({"handleAuthRequests": true}));
    }
    bench.story();
    bench.pause("A");
    assert_eq!(bench.story(), [ON[0], "settled"]);
    for (method, params, told) in [
        ("Fetch.disable", json!({}), OFF),
        ("Fetch.enable", json!({}), &[]),
        ("Fetch.enable", hearing(json!({"urlPattern": "*"})), ON),
        ("Fetch.enable", hearing(json!({"resourceType": "XHR"})), OFF),
        ("Fetch.enable", hearing(json!({})), ON),
    ] {
        bench.send("sA", method, params.clone());
        assert_eq!(bench.story()[1..], *told, "{params}");
    }
    bench.event("", "Target.detachedFromTarget", json!({"sessionId": "sA"}));
    assert_eq!(bench.story(), OFF);
}
