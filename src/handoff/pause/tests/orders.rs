//! Random orders of commands, events, raises, endings and disconnects over two connections.

use std::collections::BTreeMap;

use proptest::{prelude::*, test_runner::RngSeed};

use super::*;
use crate::handoff::{
    By, Ending, Options,
    life::{Life, LifeEvent},
};

const TABS: [&str; 2] = ["A", "B"];
/// Each with whether it acts on or looks at the tab that it is aimed at.
const METHODS: [(&str, bool); 10] = [
    ("mousePressed", true),
    ("mouseReleased", true),
    ("Runtime.evaluate", true),
    ("Page.navigate", true),
    ("Page.handleJavaScriptDialog", true),
    ("Emulation.setEmulatedMedia", true),
    ("Target.closeTarget", true),
    ("Browser.close", true),
    ("Page.enable", false),
    ("Fetch.continueRequest", false),
];

#[derive(Debug, Clone)]
enum Step {
    Send { connection: usize, tab: usize, method: usize },
    Event { connection: usize, tab: usize, event: usize },
    Locate { connection: usize },
    Reconnect { connection: usize },
    Raise { tab: usize },
    Touch { tab: usize },
    End { tab: usize, outcome: Outcome },
    Wait { millis: u64 },
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let outcome = prop::sample::select(Outcome::endings(Default::default()).to_vec());
    let step = prop_oneof![
        12 => (0..2usize, 0..2usize, 0..METHODS.len()).prop_map(|(connection, tab, method)| Step::Send { connection, tab, method }),
        2 => (0..2usize, 0..2usize, 0..3usize).prop_map(|(connection, tab, event)| Step::Event { connection, tab, event }),
        3 => (0..2usize).prop_map(|connection| Step::Locate { connection }),
        1 => (0..2usize).prop_map(|connection| Step::Reconnect { connection }),
        2 => (0..2usize).prop_map(|tab| Step::Raise { tab }),
        2 => (0..2usize).prop_map(|tab| Step::Touch { tab }),
        2 => (0..2usize, outcome).prop_map(|(tab, outcome)| Step::End { tab, outcome }),
        2 => prop::sample::select(vec![5, 600, 1100, 26_000]).prop_map(|millis| Step::Wait { millis }),
    ];
    prop::collection::vec(step, 0..120)
}

struct Sent {
    tab: usize,
    method: usize,
    answers: usize,
    /// The person touched the page while this was held.
    overtaken: bool,
    held: bool,
}

struct Connection {
    bench: Bench,
    sent: BTreeMap<i32, Sent>,
    settled: [bool; 2],
    /// The latest acting command to reach the browser on each tab's session.
    latest: [i32; 2],
}

struct World {
    connections: Vec<Connection>,
    lives: [Option<Life>; 2],
    /// The person has been given the tab.
    person: [bool; 2],
    now: Instant,
}

impl World {
    fn connect(&self) -> Connection {
        let mut bench =
            Bench::with(&Limits { max_held_commands: 12, ..Limits::default() }, self.now);
        bench.prompt = false;
        for (tab, _) in TABS.iter().zip(&self.lives).filter(|(_, life)| life.is_some()) {
            bench.filter.pause(scope(tab), false, true, &bench.sessions, self.now);
        }
        TABS.iter().for_each(|tab| bench.attach(&format!("s{tab}"), tab, false));
        Connection { bench, sent: BTreeMap::new(), settled: [false; 2], latest: [0; 2] }
    }

    fn take(&mut self, step: Step) {
        match step {
            Step::Send { connection, tab, method } => {
                self.connections[connection].send(tab, method)
            }
            Step::Event { connection, tab, event } => {
                let name = [
                    "Page.frameNavigated",
                    "Page.javascriptDialogOpening",
                    "Page.javascriptDialogClosed",
                ][event];
                let bench = &mut self.connections[connection].bench;
                let frame = json!({"frame": {"loaderId": bench.last_id.to_string()}});
                bench.event(&format!("s{}", TABS[tab]), name, frame);
            }
            Step::Locate { connection } => self.connections[connection].bench.answer_locate(),
            Step::Reconnect { connection } => self.connections[connection] = self.connect(),
            Step::Raise { tab } if self.lives[tab].is_none() => {
                let options = Options { timeout: Duration::from_secs(60), ..Options::default() };
                self.lives[tab] = Some(Life::new(&options, options.timeout, self.now));
                for connection in &mut self.connections {
                    connection.settled[tab] = false;
                    connection.bench.pause(TABS[tab]);
                }
            }
            Step::Touch { tab } if self.person[tab] && self.tell(tab, LifeEvent::Touched) => {
                let held =
                    self.connections.iter_mut().flat_map(|connection| connection.sent.values_mut());
                held.filter(|sent| sent.tab == tab && sent.held)
                    .for_each(|sent| sent.overtaken = true);
            }
            Step::End { tab, outcome } => {
                self.tell(tab, LifeEvent::End(Ending::new(outcome, By::Human)));
            }
            Step::Wait { millis } => {
                self.now += Duration::from_millis(millis);
                self.connections.iter_mut().for_each(|connection| connection.bench.wait(millis));
                (0..2).for_each(|tab| _ = self.tell(tab, LifeEvent::Tick));
            }
            Step::Raise { .. } | Step::Touch { .. } => {}
        }
        self.observe();
        for (tab, name) in TABS.into_iter().enumerate() {
            let Some(life) = self.lives[tab].take_if(|life| life.ended.is_some()) else { continue };
            self.person[tab] = false;
            let release = release(name, life.ending().unwrap().outcome, life.touched);
            self.connections.iter_mut().for_each(|connection| {
                connection.bench.filter.release(&release, &connection.bench.sessions, self.now)
            });
            self.observe();
            // The tab's next handoff has the same id, so this one must be over first.
            for connection in &mut self.connections {
                while !release.resume && connection.bench.locating.is_some() {
                    connection.bench.answer_locate();
                    connection.bench.collect();
                }
                connection.bench.wait(25);
            }
            self.now += Duration::from_millis(25);
            self.observe();
        }
    }

    fn tell(&mut self, tab: usize, event: LifeEvent) -> bool {
        self.lives[tab].as_mut().is_some_and(|life| life.apply(event, self.now))
    }

    fn observe(&mut self) {
        self.connections.iter_mut().for_each(|connection| connection.observe(self.person));
        for tab in 0..2 {
            self.person[tab] |= self.lives[tab].is_some()
                && self.connections.iter().all(|connection| connection.settled[tab]);
        }
    }
}

impl Connection {
    fn send(&mut self, tab: usize, method: usize) {
        let (name, session) = (METHODS[method].0, format!("s{}", TABS[tab]));
        let before = self.bench.filter.held_commands();
        match name {
            "mousePressed" | "mouseReleased" => {
                self.bench.send(&session, "Input.dispatchMouseEvent", json!({"type": name}))
            }
            "Target.closeTarget" | "Browser.close" => self.bench.send(
                "",
                name,
                json!({"targetId": format!("{}{}", TABS[tab], self.bench.last_id)}),
            ),
            _ => self.bench.send(&session, name, json!({})),
        };
        let held = self.bench.filter.held_commands() > before;
        self.sent
            .insert(self.bench.last_id, Sent { tab, method, answers: 0, overtaken: false, held });
    }

    fn observe(&mut self, person: [bool; 2]) {
        self.bench.collect();
        for action in std::mem::take(&mut self.bench.seen) {
            match action {
                Action::Settled(id) => self.settled[usize::from(id.0 == "B")] = true,
                Action::ToAgent(text) => {
                    Message::peek(&text)
                        .id()
                        .into_iter()
                        .for_each(|id| self.sent.get_mut(&id).unwrap().answers += 1);
                }
                Action::Send { session, method, .. } => {
                    assert!(
                        !person[usize::from(session.as_ref() == "sB")],
                        "we sent {method} while a person had the page"
                    );
                }
                Action::ToBrowser(text) => {
                    let id = Command::parse(&text).unwrap().id;
                    let sent = self.sent.get_mut(&id).unwrap();
                    let (name, acts) = METHODS[sent.method];
                    sent.answers += 1;
                    let in_use = if name == "Browser.close" {
                        person != [false; 2]
                    } else {
                        person[sent.tab]
                    };
                    assert!(!(acts && in_use), "{name} reached a page that a person had");
                    assert!(
                        !(name.starts_with("mouse") && sent.overtaken),
                        "stale input was replayed"
                    );
                    if matches!(name, "Runtime.evaluate" | "Page.navigate") {
                        assert!(
                            std::mem::replace(&mut self.latest[sent.tab], id) < id,
                            "{name} was reordered"
                        );
                    }
                }
                _ => {}
            }
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 400, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn agent_and_person_never_share_control_and_each_command_is_answered_once(steps in steps()) {
        let mut world = World { connections: Vec::new(), lives: [None, None], person: [false; 2], now: Instant::now() };
        world.connections = vec![world.connect(), world.connect()];
        steps.into_iter().for_each(|step| world.take(step));
        world.take(Step::Wait { millis: 61_000 });
        while let Some(connection) = world.connections.iter().position(|connection| connection.bench.locating.is_some()) {
            world.take(Step::Locate { connection });
        }
        for connection in &world.connections {
            prop_assert_eq!(connection.bench.filter.held_commands(), 0);
            for (id, sent) in &connection.sent {
                prop_assert_eq!(sent.answers, 1, "command {} ({})", id, METHODS[sent.method].0);
            }
        }
    }
}
