//! No order of raises and endings gives one page to two people, or passes the limit.
#![no_main]

#[path = "../../src/handoff/admission/model.rs"]
mod model;

use handback::{
    cdp::{ContextId, TargetId},
    handoff::{
        HandoffId, Mode, Terms, Via,
        admission::{Candidate, admit},
        terms::Rank,
    },
};

libfuzzer_sys::fuzz_target!(|steps: &[u8]| model::run(steps, 3));
