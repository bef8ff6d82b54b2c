//! handback pauses a browser agent, hands the live browser to a person, and resumes.
//! `ARCHITECTURE.md` is the map. The crate's interface is the binary: these modules may change.

pub mod browser;
pub mod cdp;
pub mod handoff;
pub mod human;
pub mod limits;
pub mod link;
pub mod stream;
pub mod telemetry;
