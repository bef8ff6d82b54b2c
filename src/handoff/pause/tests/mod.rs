//! The pause filter on a virtual clock. The browser here has the tab `A` in the default context `a`, and
//! the tab `B` in the context `b`; the agent's sessions on them are `sA` and `sB`.

mod endings;
mod orders;
mod scenarios;

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::*;

struct Bench {
    filter: PauseFilter,
    sessions: Sessions,
    now: Instant,
    last_id: i32,
    /// Actions that the test has yet to look at.
    seen: Vec<Action>,
    /// Whether `Locate` is answered at once.
    prompt: bool,
    locating: Option<TargetId>,
}

fn scope(tab: &str) -> Scope {
    Scope {
        id: HandoffId(tab.into()),
        context: tab.to_lowercase().into(),
        is_default_context: tab == "A",
        tab: TargetId::new(tab),
        window: Some(i64::from(tab.as_bytes()[0])),
        takeover: true,
    }
}

fn release(tab: &str, outcome: Outcome, touched: bool) -> Release {
    let (id, resume) = (HandoffId(tab.into()), outcome.is_success());
    Release { id, outcome, resume, touched, restore_emulation: false }
}

impl Bench {
    fn with(limits: &Limits, now: Instant) -> Self {
        let filter = PauseFilter::new(Client::new(None), limits);
        Self {
            filter,
            sessions: Sessions::default(),
            now,
            last_id: 0,
            seen: Vec::new(),
            prompt: true,
            locating: None,
        }
    }

    fn new() -> Self {
        let mut bench = Self::with(&Limits::default(), Instant::now());
        bench.attach("sA", "A", false);
        bench.attach("sB", "B", false);
        bench
    }

    fn attach(&mut self, session: &str, target: &str, waiting: bool) {
        let info = json!({"targetId": target, "type": "page", "browserContextId": target[..1].to_lowercase()});
        let params =
            json!({"sessionId": session, "targetInfo": info, "waitingForDebugger": waiting});
        self.event("", "Target.attachedToTarget", params);
    }

    /// Returns whether the agent hears of it.
    fn event(&mut self, session: &str, method: &str, params: Value) -> bool {
        self.browser(&envelope::event(session, method, params))
    }

    fn browser(&mut self, text: &str) -> bool {
        let verdict =
            self.filter.browser_sent(&Message::peek(text), text, &self.sessions, &|| self.now);
        self.sessions.note_message(&Message::peek(text));
        self.collect();
        verdict == Verdict::Pass
    }

    /// Returns whether it reached the browser.
    fn send(&mut self, session: &str, method: &str, params: Value) -> bool {
        self.last_id += 1;
        let text = envelope::command(self.last_id, session, method, &params.to_string());
        if self.filter.agent_sent(&Command::parse(&text).unwrap(), &text, &self.sessions, self.now)
            == Verdict::Pass
        {
            self.seen.push(Action::ToBrowser(text.clone()));
        }
        self.collect();
        self.seen.contains(&Action::ToBrowser(text))
    }

    fn pause(&mut self, tab: &str) {
        self.filter.pause(scope(tab), false, false, &self.sessions, self.now);
        self.collect();
    }

    fn wait(&mut self, millis: u64) {
        self.now += Duration::from_millis(millis);
        if self.filter.next_deadline(&self.sessions).is_some_and(|deadline| deadline <= self.now) {
            self.filter.tick(&self.sessions, self.now);
        }
        self.collect();
    }

    fn collect(&mut self) {
        while let Some(action) = self.filter.next_action() {
            match action {
                Action::Locate(target) => self.locating = Some(target),
                action => self.seen.push(action),
            }
            if self.prompt {
                self.answer_locate();
            }
        }
    }

    fn answer_locate(&mut self) {
        let Some(target) = self.locating.take() else { return };
        let place = match &target.as_ref()[..1] {
            known @ ("A" | "B") => TargetLocation::In(known.to_lowercase().into()),
            _ => TargetLocation::NotInThisBrowser,
        };
        self.filter.located(target, place, &self.sessions, self.now);
    }

    /// Ends the pause, and returns what follows from that, in short.
    fn release(&mut self, release: &Release) -> Vec<String> {
        self.seen.clear();
        self.filter.release(release, &self.sessions, self.now);
        self.wait(ending::ON_THE_WIRE.as_millis() as u64);
        self.story()
    }

    fn story(&mut self) -> Vec<String> {
        let tell = |action| match action {
            Action::ToBrowser(text) => Some(Command::parse(&text).unwrap().method.into()),
            Action::ToAgent(text) if text.contains("exceptionDetails") => {
                Some("agent throws".into())
            }
            Action::ToAgent(text) => {
                let message: Value = serde_json::from_str(&text).unwrap();
                let error =
                    message["error"]["message"].as_str().and_then(|text| text.split(':').next());
                Some(format!("agent {}", error.or(message["method"].as_str()).unwrap_or("ok")))
            }
            Action::Send { method, .. } => Some(format!("own {method}")),
            Action::Settled(_) => Some("settled".into()),
            Action::ForwardPrompt { method, .. } => Some(format!("forward {method}")),
            _ => None,
        };
        std::mem::take(&mut self.seen).into_iter().filter_map(tell).collect()
    }
}
