//! Raises and endings in an order that bytes give. The property test and the fuzzer both run it.

use super::{Candidate, ContextId, HandoffId, Mode, Rank, TargetId, Terms, Via, admit};

const VIAS: [Via; 7] = [
    Via::Sentinel,
    Via::Header,
    Via::Http,
    Via::Auto,
    Via::Operator,
    Via::LiveUrl,
    Via::Cloudflare,
];

/// Panics if a page goes to two people, an operator's pause is replaced, or the limit is passed.
pub fn run(steps: &[u8], max_pending: usize) {
    let id = HandoffId("h".into());
    let contexts = ["a", "b"].map(ContextId::new);
    let tabs = ["a1", "a2", "b1", "b2"].map(TargetId::new);
    let mut open: Vec<Candidate> = Vec::new();
    for step in steps.iter().map(|&byte| usize::from(byte)) {
        let (what, place) = (step / 4 % (VIAS.len() + 2), step % 4);
        if let Some(&via) = VIAS.get(what) {
            let (terms, context) = (Terms::new(via, Mode::Takeover), &contexts[place / 2]);
            let new = Candidate { id: &id, terms, context, tab: &tabs[place], is_pending: true };
            let Ok(replaced) = admit(&new, &open, max_pending) else { continue };
            for at in replaced {
                assert!(!open[at].is_pending || open[at].terms.rank != Rank::Operator);
                open[at].is_pending = false;
            }
            open.push(new);
        } else if what == VIAS.len() {
            open.retain(|one| one.is_pending);
        } else if let Some(one) = open.get_mut(place) {
            one.is_pending = false;
        }
        let pending: Vec<_> = open.iter().filter(|one| one.is_pending).collect();
        assert!(pending.len() <= max_pending);
        for (at, one) in pending.iter().enumerate() {
            for other in &pending[..at] {
                let pauses = one.terms.pauses || other.terms.pauses;
                assert!(one.tab != other.tab && !(pauses && one.context == other.context));
            }
        }
    }
}
