//! A router between a model of Chromium, an agent and our own callers, driven by bytes. The property
//! test and the fuzzer both run it. All that is ours in the browser has `OURS` in its name.

use std::{
    collections::{HashMap, VecDeque},
    time::{Duration, Instant},
};

use serde_json::{Value, json};

use super::{
    Action, Call, Client, Clock, Command, Filter, HandoffId, Limits, Message, Outcome, Output,
    Release, Router, Scope, SessionId, Sessions, TargetId, TargetLocation, Verdict, envelope,
};

const TABS: [&str; 2] = ["A", "B"];
const LOOKUP: &str = "({ RAFPoller, createFunction }) //# sourceURL=pptr:";
const WAIT: &str = "return poller.result(); //# sourceURL=pptr:";

/// Stands for the shield: it rewrites, in both directions, whatever holds `SECRET`.
#[derive(Default)]
pub struct Rewriter(VecDeque<Action>);

impl Rewriter {
    fn rewrite(&mut self, text: &str, send: fn(String) -> Action) -> Verdict {
        if !text.contains("SECRET") {
            return Verdict::Pass;
        }
        self.0.push_back(send(text.replace("SECRET", "hidden")));
        Verdict::Taken
    }
}

impl Filter for Rewriter {
    fn agent_sent(&mut self, _: &Command, text: &str, _: &Sessions, _: Instant) -> Verdict {
        self.rewrite(text, Action::ToBrowser)
    }

    fn browser_sent(&mut self, _: &Message, text: &str, _: &Sessions, _: Clock) -> Verdict {
        self.rewrite(text, Action::ToAgent)
    }

    fn next_action(&mut self) -> Option<Action> {
        self.0.pop_front()
    }
}

pub fn scope(id: HandoffId, tab: &str) -> Scope {
    let (context, is_default_context) = (tab.to_lowercase().into(), tab == "A");
    Scope { id, context, is_default_context, tab: TargetId::new(tab), window: None, takeover: true }
}

struct World {
    /// A caller is its place in `replies`.
    router: Router<usize, ()>,
    now: Instant,
    counter: i32,
    /// What the browser has said and the router has yet to read.
    wire: VecDeque<String>,
    agents_sessions: Vec<String>,
    our_sessions: Vec<String>,
    pauses: [Option<HandoffId>; 2],
    locating: Option<TargetId>,
    /// The agent's commands that have no answer yet, by id, with the number in their parameters.
    unanswered: HashMap<i32, i32>,
    reached_browser: Vec<i64>,
    replies: Vec<usize>,
    /// The events that the browser has sent the agent, and that it has read. They are numbered.
    events: (u64, u64),
}

pub fn run(bytes: &[u8], limits: &Limits, now: Instant) {
    let router =
        Router::new(Sessions::default(), Client::Other, Box::<Rewriter>::default(), limits);
    let (counter, wire, agents_sessions, our_sessions, pauses, locating) = Default::default();
    let (unanswered, reached_browser, replies, events) = Default::default();
    let mut world = World {
        router,
        now,
        counter,
        wire,
        agents_sessions,
        our_sessions,
        pauses,
        locating,
        unanswered,
        reached_browser,
        replies,
        events,
    };
    for step in bytes.chunks_exact(3) {
        world.step(step[0], step[1].into(), step[2].into());
        world.take_outputs();
    }
    world.release(0, Outcome::Resolved);
    world.release(1, Outcome::Denied);
    world.take_outputs();
    while !world.wire.is_empty()
        || world.locating.is_some()
        || world.router.pause_filter().is_paused()
    {
        world.deliver(usize::MAX);
        world.locate();
        world.wait(1000);
        world.take_outputs();
    }
    assert_eq!(world.unanswered, HashMap::new(), "each command is answered");
    assert_eq!(world.events.0, world.events.1, "each event arrives");
}

fn pick(sessions: &[String], at: usize) -> String {
    sessions.get(at % (sessions.len() + 1)).cloned().unwrap_or_default()
}

impl World {
    fn step(&mut self, kind: u8, a: usize, b: usize) {
        self.counter += 1;
        let tab = TABS[a % 2];
        match kind % 20 {
            0..=5 => self.agent_sends(a, b),
            6 if b.is_multiple_of(2) => self.call("", "Target.attachToBrowserTarget", json!({})),
            6 => self.call("", "Target.attachToTarget", json!({"targetId": tab})),
            7 => self.call(&pick(&self.agents_sessions, b), "Runtime.evaluate", json!({})),
            8 => self.call(
                &pick(&self.our_sessions, b),
                "Target.attachToTarget",
                json!({"targetId": tab}),
            ),
            9 if b.is_multiple_of(4) && !self.our_sessions.is_empty() => {
                let ended = self.our_sessions.remove(a % self.our_sessions.len());
                self.call("", "Target.detachFromTarget", json!({"sessionId": ended}));
            }
            9 if !self.our_sessions.is_empty() => {
                let session = &self.our_sessions[a % self.our_sessions.len()];
                self.wire.push_back(envelope::event(session, "Page.screencastFrame", "{}"));
            }
            10 => {
                self.events.0 += 1;
                let params = json!({"number": self.events.0, "text": if a.is_multiple_of(2) { "SECRET" } else { "" }});
                self.wire.push_back(envelope::event(
                    &pick(&self.agents_sessions, b),
                    "Log.entryAdded",
                    params,
                ));
            }
            11 if self.pauses[a % 2].is_none() => {
                let id = HandoffId(self.counter.to_string());
                self.pauses[a % 2] = Some(id.clone());
                self.router.pause(
                    scope(id, tab),
                    b.is_multiple_of(8),
                    b.is_multiple_of(4),
                    self.now,
                );
            }
            12 => self.release(a % 2, [Outcome::Resolved, Outcome::Denied][b % 2]),
            13 => self.wait([5, 110, 1100, 26_000][b % 4]),
            14 => self.locate(),
            _ => self.deliver(1 + b % 3),
        }
    }

    fn agent_sends(&mut self, a: usize, b: usize) {
        let (tab, mut session) = (TABS[b % 2], pick(&self.agents_sessions, b));
        let (method, mut params) = match a % 10 {
            0 | 1 => ("Target.attachToTarget", json!({"targetId": tab})),
            2 => ("Target.attachToBrowserTarget", json!({})),
            3 => ("Target.activateTarget", json!({"targetId": format!("{tab}{b}")})),
            4 => ("Input.dispatchMouseEvent", json!({"type": "mousePressed"})),
            5 => ("Runtime.callFunctionOn", json!({"functionDeclaration": LOOKUP})),
            6 => ("Runtime.callFunctionOn", json!({"functionDeclaration": WAIT})),
            7 => ("Emulation.setEmulatedMedia", json!({})),
            8 => ("Page.navigate", json!({"url": "SECRET"})),
            _ => ("Page.enable", json!({})),
        };
        if method.starts_with("Target.") {
            session.clear();
        }
        // Some ids are in our range. A wait's is not, as its real reply may come after its answer.
        let low = i32::MIN + (self.counter % 16);
        let is_free = !self.unanswered.contains_key(&low) && a % 10 != 6;
        let id = if b.is_multiple_of(3) && is_free { low } else { self.counter };
        params["number"] = self.counter.into();
        self.unanswered.insert(id, self.counter);
        let text = envelope::command(id, &session, method, &params.to_string());
        if self.router.agent_sent(Command::parse(&text).ok().as_ref(), &text, self.now)
            == Verdict::Pass
        {
            self.browser_reads(&text);
        }
    }

    fn call(&mut self, session: &str, method: &str, params: Value) {
        let adopt = (session.is_empty() && method.starts_with("Target.attach")).then_some(());
        let (session, reply) = (SessionId::new(session), Some(self.replies.len()));
        self.replies.push(0);
        self.router.call(Call {
            session,
            method: method.into(),
            params: params.to_string(),
            reply,
            adopt,
        });
    }

    fn release(&mut self, tab: usize, outcome: Outcome) {
        let Some(id) = self.pauses[tab].take() else { return };
        let (resume, touched) = (outcome.is_success(), self.counter % 2 == 0);
        self.router
            .release(&Release { id, outcome, resume, touched, restore_emulation: true }, self.now);
    }

    fn wait(&mut self, millis: u64) {
        self.now += Duration::from_millis(millis);
        if self.router.next_deadline().is_some_and(|deadline| deadline <= self.now) {
            self.router.tick(self.now);
        }
    }

    fn locate(&mut self) {
        if let Some(target) = self.locating.take() {
            let context = target.as_ref()[..1].to_lowercase().into();
            self.router.located(target, TargetLocation::In(context), self.now);
        }
    }

    fn deliver(&mut self, most: usize) {
        for _ in 0..most {
            let Some(text) = self.wire.pop_front() else { return };
            if self.router.browser_sent(&text, &|| self.now) == Verdict::Pass {
                self.agent_reads(&text);
            }
            self.take_outputs();
        }
    }

    fn take_outputs(&mut self) {
        while let Some(output) = self.router.next_output(&|| self.now) {
            match output {
                Output::Action(Action::ToBrowser(text)) => self.browser_reads(&text),
                Output::Action(Action::ToAgent(text)) => self.agent_reads(&text),
                Output::Action(Action::Locate(target)) => self.locating = Some(target),
                Output::Action(_) => {}
                Output::Reply(caller, result) => {
                    self.replies[caller] += 1;
                    assert_eq!(self.replies[caller], 1);
                    let result: Value =
                        serde_json::from_str(&result.expect("a result")).expect("JSON");
                    assert_eq!(result["for"], "OURS", "we got the agent's reply");
                    if result["atRoot"] == true {
                        self.our_sessions.extend(result["sessionId"].as_str().map(String::from));
                    }
                }
                Output::Event((), event) => assert!(event.session.as_ref().contains("OURS")),
                Output::Close(reason) => panic!("{reason}"),
            }
        }
    }

    fn agent_reads(&mut self, text: &str) {
        assert!(!text.contains("OURS") && !text.contains("SECRET"), "the agent read {text}");
        let message: Value = serde_json::from_str(text).expect("JSON");
        if let Some(id) = Message::peek(text).id() {
            let number = self.unanswered.remove(&id).expect("one answer to each command");
            assert!(
                message["result"]["for"].as_i64().is_none_or(|other| other == i64::from(number))
            );
            self.agents_sessions.extend(message["result"]["sessionId"].as_str().map(String::from));
        } else if let Some(number) = message["params"]["number"].as_u64() {
            self.events.1 += 1;
            assert_eq!(number, self.events.1, "events keep their order");
        }
    }

    /// Answers as Chromium does: an attach's events come before its reply.
    fn browser_reads(&mut self, text: &str) {
        assert!(!text.contains("SECRET"), "{text} went round a filter");
        let command = Command::parse(text).expect("a command");
        let params: Value = serde_json::from_str(command.params()).expect("JSON");
        let (on, number) = (command.session(), params["number"].as_i64());
        if let Some(number) = number {
            assert!(!self.reached_browser.contains(&number), "{text} was sent twice");
            self.reached_browser.push(number);
        }
        // A setting that was answered early is sent as a command of ours.
        let is_agents =
            number.is_some_and(|n| self.unanswered.get(&command.id) == Some(&(n as i32)));
        let mut result = json!({"for": if is_agents { json!(number) } else { json!("OURS") }});
        self.counter += 1;
        let name = format!("{}{}", if is_agents { "S" } else { "OURS" }, self.counter);
        let mut emit = |method, params| self.wire.push_back(envelope::event(on, method, params));
        if command.method.starts_with("Target.attach") {
            let info = match params["targetId"].as_str() {
                Some(tab) => {
                    json!({"targetId": tab, "type": "page", "browserContextId": tab.to_lowercase()})
                }
                None => json!({"targetId": name, "type": "browser"}),
            };
            if info["type"] == "browser" {
                emit("Target.targetCreated", json!({"targetInfo": info}));
            }
            emit("Target.attachedToTarget", json!({"sessionId": name, "targetInfo": info}));
            (result["sessionId"], result["atRoot"]) = (name.into(), on.is_empty().into());
        } else if command.method == "Target.detachFromTarget" {
            emit("Target.detachedFromTarget", params);
        }
        self.wire.push_back(envelope::result(command.id, on, result));
    }
}
