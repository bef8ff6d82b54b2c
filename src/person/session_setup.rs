//! The boundary between a handoff's task and the person's session in the browser.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use super::Secrets;
use crate::{
    browser_state::Trail,
    cdp::{ContextId, TargetId},
    handoff::{Options, Rights, tally::Tally},
    lifecycle::Presence,
    limits::Limits,
};

/// All that the person's session knows of its handoff.
#[derive(Clone)]
pub struct SessionSetup {
    pub options: Arc<Options>,
    pub rights: Rights,
    /// The raised tab.
    pub tab: TargetId,
    pub context: ContextId,
    pub limits: Arc<Limits>,
    pub tally: Arc<Tally>,
    pub handoff: Presence,
    pub secrets: Arc<Secrets>,
    /// Where the person's tabs have been. It is kept only for a login.
    pub trail: Arc<Mutex<Trail>>,
}

/// Why the person's session stopped.
#[derive(Debug)]
pub enum Exit {
    /// The handoff ended, and the page is as it should be left.
    Ended { storage_state: Option<serde_json::Value> },
    /// The raised tab closed or crashed.
    TabGone,
    /// The raised tab was a popup and has closed. The session is to be run again on its opener.
    Moved,
    /// The connection closed. The tab may live on, and the session may be run again on another.
    ConnectionLost,
}

/// How long the person's session has to clean up after an ending.
pub const CLEAN_UP_TIME: Duration = Duration::from_secs(5);
