//! Whether a new handoff may join those that are open, and which of them it replaces.

use super::{
    Code, HandoffId, Refusal,
    terms::{Rank, Terms},
};
use crate::cdp::{ContextId, TargetId};

/// What admission needs to know of a handoff.
#[derive(Debug, Clone, Copy)]
pub struct Candidate<'a> {
    pub id: &'a HandoffId,
    pub terms: Terms,
    pub context: &'a ContextId,
    pub tab: &'a TargetId,
    /// `false` while it cleans up after its ending.
    pub is_pending: bool,
}

impl Candidate<'_> {
    /// A pause takes its whole context. A handoff without one takes only its tab.
    fn is_rival_of(&self, other: &Self) -> bool {
        if !self.terms.has_rivals || !other.terms.has_rivals {
            return false;
        }
        if self.terms.pauses || other.terms.pauses {
            return self.context == other.context;
        }
        self.tab == other.tab
    }

    fn yields_to(&self, new: &Self) -> bool {
        !self.is_pending || self.terms.rank == Rank::View || self.terms.rank < new.terms.rank
    }
}

/// Returns the places in `open` of the handoffs that must end, and finish, before `new` begins.
pub fn admit(
    new: &Candidate,
    open: &[Candidate],
    max_pending: usize,
) -> Result<Vec<usize>, Refusal> {
    let rivals: Vec<_> = (0..open.len()).filter(|&at| open[at].is_rival_of(new)).collect();
    if let Some(old) = rivals.iter().map(|&at| &open[at]).find(|old| !old.yields_to(new)) {
        if new.terms.rank == Rank::View {
            return Err(page_is_taken());
        }
        let message = format!("handoff {} is pending on this browser context; wait for it", old.id);
        return Err(Code::AlreadyRaised.because(message));
    }
    if open.len() - rivals.len() >= max_pending {
        let message = format!("{max_pending} handoffs are pending (--max-pending)");
        return Err(Code::ConcurrencyLimit.because(message));
    }
    Ok(rivals)
}

pub fn page_is_taken() -> Refusal {
    Code::Forbidden.because("a person has this page; wait for the handoff to end")
}

#[cfg(test)]
mod model;
#[cfg(test)]
use super::{Mode, Via};

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    /// Tabs 0 and 1 share a context, and so do 2 and 3.
    struct Raised {
        id: HandoffId,
        via: Via,
        context: ContextId,
        tab: TargetId,
        is_pending: bool,
    }

    fn raised(via: Via, tab: usize) -> Raised {
        let (context, target) =
            (ContextId::new(format!("c{}", tab / 2)), TargetId::new(format!("t{tab}")));
        Raised { id: HandoffId("old".into()), via, context, tab: target, is_pending: true }
    }

    fn candidate(one: &Raised) -> Candidate<'_> {
        let Raised { id, via, context, tab, is_pending } = one;
        Candidate {
            id,
            terms: Terms::new(*via, Mode::Takeover),
            context,
            tab,
            is_pending: *is_pending,
        }
    }

    fn check(new: &Raised, open: &[Raised], most: usize) -> Result<Vec<usize>, Code> {
        let open: Vec<_> = open.iter().map(candidate).collect();
        admit(&candidate(new), &open, most).map_err(|refusal| refusal.code)
    }

    #[test]
    fn only_an_operator_replaces_a_pause_and_nobody_replaces_an_operators() {
        let agents = [raised(Via::Sentinel, 0)];
        assert_eq!(check(&raised(Via::Http, 1), &agents, 9), Err(Code::AlreadyRaised));
        assert_eq!(check(&raised(Via::LiveUrl, 1), &agents, 9), Err(Code::Forbidden));
        assert_eq!(check(&raised(Via::Http, 2), &agents, 9), Ok(vec![]));
        assert_eq!(check(&raised(Via::Operator, 1), &agents, 9), Ok(vec![0]));
        let operators = [raised(Via::Operator, 0)];
        assert_eq!(check(&raised(Via::Operator, 0), &operators, 9), Err(Code::AlreadyRaised));
    }

    #[test]
    fn a_live_link_replaces_that_of_its_tab_and_a_pause_all_in_its_context() {
        let links = [raised(Via::LiveUrl, 0), raised(Via::LiveUrl, 1), raised(Via::LiveUrl, 2)];
        assert_eq!(check(&raised(Via::LiveUrl, 1), &links, 9), Ok(vec![1]));
        assert_eq!(check(&raised(Via::Sentinel, 1), &links, 9), Ok(vec![0, 1]));
    }

    #[test]
    fn one_that_is_cleaning_up_is_waited_for_and_takes_no_room() {
        let ended = [Raised { is_pending: false, ..raised(Via::Operator, 0) }];
        assert_eq!(check(&raised(Via::Http, 0), &ended, 1), Ok(vec![0]));
        assert_eq!(check(&raised(Via::Http, 2), &ended, 1), Err(Code::ConcurrencyLimit));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn no_order_of_raises_gives_a_page_to_two_people(
            steps in prop::collection::vec(any::<u8>(), 0..40),
            max_pending in 1..4usize,
        ) {
            model::run(&steps, max_pending);
        }
    }
}
