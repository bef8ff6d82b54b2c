//! No order of raises and endings gives one page to two people, or passes the limit.
#![no_main]

use handback::{
    cdp::{ContextId, TargetId},
    handoff::{
        HandoffId, Mode, Terms, Via,
        admission::{Candidate, admit},
    },
};

const VIAS: [Via; 7] = [
    Via::Sentinel,
    Via::Header,
    Via::Http,
    Via::Auto,
    Via::Operator,
    Via::LiveUrl,
    Via::Cloudflare,
];
const MAX_PENDING: usize = 3;

libfuzzer_sys::fuzz_target!(|steps: &[u8]| {
    let id = HandoffId("h".into());
    let contexts = ["a", "b"].map(ContextId::new);
    let tabs = ["a1", "a2", "b1", "b2"].map(TargetId::new);
    let mut open: Vec<Candidate> = Vec::new();
    for step in steps.iter().map(|&byte| usize::from(byte)) {
        let (what, place) = (step / 4 % (VIAS.len() + 2), step % 4);
        if let Some(&via) = VIAS.get(what) {
            let (terms, context) = (Terms::new(via, Mode::Takeover), &contexts[place / 2]);
            let new = Candidate { id: &id, terms, context, tab: &tabs[place], is_pending: true };
            let Ok(replaced) = admit(&new, &open, MAX_PENDING) else { continue };
            for at in replaced {
                open[at].is_pending = false;
            }
            open.push(new);
        } else if what == VIAS.len() {
            open.retain(|one| one.is_pending);
        } else if let Some(one) = open.get_mut(place) {
            one.is_pending = false;
        }
        let pending: Vec<_> = open.iter().filter(|one| one.is_pending).collect();
        assert!(pending.len() <= MAX_PENDING);
        for (at, one) in pending.iter().enumerate() {
            for other in &pending[..at] {
                let pauses = one.terms.pauses || other.terms.pauses;
                assert!(one.tab != other.tab && !(pauses && one.context == other.context));
            }
        }
    }
});
