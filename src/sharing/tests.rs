use proptest::{prelude::*, test_runner::RngSeed};

use super::*;

fn id(text: impl ToString) -> HandoffId {
    HandoffId(text.to_string())
}

/// Agents that each have a sidecar of their own, and the store between them.
#[derive(Default)]
struct Fleet {
    claim: Claim,
    saved: Option<Version>,
    now: i64,
    agents: Vec<Agent>,
    raised: usize,
    asks: usize,
    is_after_outage: bool,
}

#[derive(Default, Clone)]
struct Agent {
    had: Option<Version>,
    waiter: Option<Waiter>,
    closed: Option<Closing>,
}

impl Fleet {
    fn of(count: usize) -> Self {
        Self { agents: vec![Agent::default(); count], ..Self::default() }
    }

    fn decide(&mut self, question: Question) -> Vec<Verdict> {
        let question = Question { is_after_outage: self.is_after_outage, ..question };
        decide(&mut self.claim, self.saved.as_ref(), &question, self.now)
    }

    fn raise(&mut self, agent: usize) {
        self.raised += 1;
        let Agent { had, waiter, closed } = &mut self.agents[agent];
        *closed = None;
        waiter.get_or_insert(Waiter {
            handoff: id(self.raised),
            had: had.clone(),
            place: Place::New,
        });
        self.poll(agent);
    }

    fn poll(&mut self, index: usize) {
        let Some(mut waiter) = self.agents[index].waiter.take() else { return };
        let verdicts =
            self.decide(Question { waiters: vec![waiter.clone()], ..Question::default() });
        let agent = &mut self.agents[index];
        match verdicts[0].clone() {
            Verdict::Restore => {
                agent.had = Some(self.saved.as_ref().unwrap().tried_after(agent.had.as_ref()));
            }
            Verdict::Closed(closing) => agent.closed = Some(closing),
            Verdict::Take(place) => {
                self.asks += usize::from(place == Place::Asking && waiter.place != Place::Asking);
                waiter.place = place;
                agent.waiter = Some(waiter);
            }
        }
    }

    fn poll_all(&mut self) {
        (0..self.agents.len()).for_each(|agent| self.poll(agent));
    }

    fn askers(&self) -> Vec<usize> {
        let asks =
            |agent: &Agent| agent.waiter.as_ref().is_some_and(|it| it.place == Place::Asking);
        (0..self.agents.len()).filter(|index| asks(&self.agents[*index])).collect()
    }

    fn waiting(&self) -> usize {
        self.agents.iter().filter(|agent| agent.waiter.is_some()).count()
    }

    fn leave(&mut self, agent: usize, closing: Option<Closing>) {
        if let Some(waiter) = self.agents[agent].waiter.take() {
            self.decide(Question {
                leavers: vec![(waiter.handoff, closing)],
                ..Question::default()
            });
        }
    }

    /// The one that is asked saves. It has not yet said that it has left.
    fn sign_in(&mut self) {
        let Some(&agent) = self.askers().first() else { return };
        self.saved = Some(Version::new(self.agents[agent].waiter.take().unwrap().handoff, 0));
        self.agents[agent].had = self.saved.clone();
    }

    fn write_back(&mut self, agent: usize) {
        if let (Some(saved), Some(had)) = (&mut self.saved, &mut self.agents[agent].had)
            && saved.is_same_state(had)
        {
            saved.renewal += 1;
            had.renewal += 1;
        }
    }

    /// Time passes, in which whoever asks renews its claim.
    fn wait(&mut self, seconds: i64) {
        for _ in 0..seconds {
            self.now += 1000;
            self.askers().into_iter().for_each(|agent| self.poll(agent));
        }
    }
}

#[derive(Debug, Clone)]
enum Step {
    Raise(usize),
    Poll(usize),
    Leave(usize, Option<Closing>),
    Kill(usize),
    WriteBack(usize),
    SignIn,
    Forget,
    Wait(i64),
}

const AGENTS: usize = 6;

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let agent = || 0..AGENTS;
    let closing = proptest::option::of(proptest::sample::select(&Closing::ALL[..]));
    let step = prop_oneof![
        5 => agent().prop_map(Step::Raise),
        5 => agent().prop_map(Step::Poll),
        2 => (agent(), closing).prop_map(|(agent, closing)| Step::Leave(agent, closing)),
        1 => agent().prop_map(Step::Kill),
        2 => agent().prop_map(Step::WriteBack),
        1 => Just(Step::SignIn),
        1 => Just(Step::Forget),
        1 => (1..12i64).prop_map(Step::Wait),
    ];
    proptest::collection::vec(step, 0..80)
}

fn play(fleet: &mut Fleet, step: Step) {
    match step {
        Step::Raise(agent) => fleet.raise(agent),
        Step::Poll(agent) => fleet.poll(agent),
        Step::Leave(agent, closing) => fleet.leave(agent, closing),
        Step::Kill(agent) => fleet.agents[agent] = Agent::default(),
        Step::WriteBack(agent) => fleet.write_back(agent),
        Step::SignIn => fleet.sign_in(),
        Step::Forget => fleet.saved = None,
        Step::Wait(seconds) => fleet.wait(seconds),
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 500, rng_seed: RngSeed::Fixed(18), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn one_is_asked_at_a_time_and_one_more_sign_in_releases_everyone(steps in steps()) {
        let mut fleet = Fleet::of(AGENTS);
        for step in steps {
            play(&mut fleet, step);
            prop_assert!(fleet.askers().len() <= 1);
        }
        fleet.wait(LEASE_MS / 1000);
        fleet.poll_all();
        prop_assert_eq!(fleet.askers().len(), fleet.waiting().min(1));
        fleet.sign_in();
        fleet.poll_all();
        prop_assert_eq!(fleet.waiting(), 0);
    }

    /// The site renews its cookies all the while, and every agent raises again after each restore.
    #[test]
    fn a_rejected_state_costs_one_ask(order in proptest::collection::vec(0..AGENTS, 0..100)) {
        let mut fleet = Fleet { saved: Some(Version::new(id("rejected"), 0)), ..Fleet::of(AGENTS) };
        let mut restores = [0; AGENTS];
        for agent in order.into_iter().chain((0..3).flat_map(|_| 0..AGENTS)) {
            fleet.raise(agent);
            restores[agent] += usize::from(fleet.agents[agent].waiter.is_none());
            fleet.write_back(agent);
        }
        prop_assert!(restores.iter().all(|count| *count <= 2), "{restores:?}");
        prop_assert_eq!((fleet.asks, fleet.waiting()), (1, AGENTS));
    }

    #[test]
    fn an_abort_ends_every_joiner_however_late_it_asks(
        steps in proptest::collection::vec(prop_oneof![
            Just(Step::Raise(0)), Just(Step::Leave(0, None)), Just(Step::Wait(9))
        ], 0..10),
    ) {
        let mut fleet = Fleet::of(AGENTS);
        (0..AGENTS).for_each(|agent| fleet.raise(agent));
        // The one that aborts has taken the first one's place, which the others have not heard.
        fleet.leave(0, None);
        fleet.poll(1);
        fleet.leave(1, Some(Closing::Aborted));
        steps.into_iter().for_each(|step| play(&mut fleet, step));
        fleet.poll_all();
        prop_assert!(fleet.agents[2..].iter().all(|agent| agent.closed == Some(Closing::Aborted)));
        prop_assert_eq!(fleet.agents[0].closed, None);
    }
}

#[test]
fn a_joiner_that_gives_up_ends_nobody_else() {
    let mut fleet = Fleet::of(3);
    (0..3).for_each(|agent| fleet.raise(agent));
    fleet.leave(1, Some(Closing::Timeout));
    fleet.poll_all();
    assert_eq!((fleet.askers(), fleet.waiting()), (vec![0], 2));
}

#[test]
fn a_holder_that_was_cut_off_with_its_joiners_keeps_its_claim() {
    let mut fleet = Fleet::of(2);
    (0..2).for_each(|agent| fleet.raise(agent));
    (fleet.now, fleet.is_after_outage) = (fleet.now + 2 * LEASE_MS, true);
    fleet.poll(1);
    fleet.poll(0);
    fleet.is_after_outage = false;
    fleet.poll(1);
    assert_eq!(fleet.askers(), [0]);
}

#[test]
fn names_are_taken_as_people_type_them() {
    for typed in ["git/ops-bot", " Git/Ops-Bot\r\n", "/git/ops-bot/"] {
        assert_eq!(LoginName::parse(typed).unwrap().as_str(), "git/ops-bot");
    }
    assert_eq!(LoginName::parse("Почта 1").unwrap().as_str(), "почта 1");
    for bad in ["", " / ", "..", "a\nb", "a\0", "a\u{202e}b", &"a".repeat(129)] {
        assert!(LoginName::parse(bad).is_err(), "{bad:?}");
    }
}
