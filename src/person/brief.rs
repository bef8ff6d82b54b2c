//! The boundary between a handoff's task and the person's session in the browser.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use tokio::sync::{mpsc, watch};

use crate::{
    cdp::{ContextId, TargetId},
    handoff::{
        Options, Rights,
        field::SecretEntry,
        life::{self, Life},
        tally::Tally,
    },
    limits::Limits,
};

/// All that the person's session and the viewer's socket know of their handoff.
#[derive(Clone)]
pub struct Brief {
    pub options: Arc<Options>,
    pub rights: Rights,
    /// The raised tab.
    pub tab: TargetId,
    pub context: ContextId,
    pub limits: Arc<Limits>,
    pub tally: Arc<Tally>,
    /// Subscribe to follow the deadline and the ending.
    pub life: watch::Sender<Life>,
    pub reports: mpsc::UnboundedSender<Report>,
    pub secrets: Arc<dyn Secrets>,
}

impl Brief {
    /// Tells the handoff's life of an event. Returns `false` once it has ended: after
    /// `LifeEvent::Touched`, input must then not be sent, and an `LifeEvent::End` has lost to an earlier one.
    pub fn tell(&self, event: life::LifeEvent) -> bool {
        let mut counted = false;
        self.life.send_if_modified(|life| {
            let before = life.clone();
            counted = life.apply(event, Instant::now());
            *life != before
        });
        counted
    }

    /// Completes when the handoff has an ending.
    pub async fn ended(&self) {
        self.life.subscribe().wait_for(|life| life.ended.is_some()).await.ok();
    }

    pub fn report(&self, report: Report) {
        self.reports.send(report).ok();
    }
}

/// The privacy shield. Each call is in force on every connection when it returns.
pub trait Secrets: Send + Sync {
    /// False with `--no-shield`.
    fn is_on(&self) -> bool;

    /// Called before each input with the value foreseen, and after it with what the page made of it.
    fn field(&self, entry: &SecretEntry);

    /// What the person entered at an HTTP sign-in prompt.
    fn credentials(&self, user: &str, password: &str);
}

#[derive(Debug)]
pub enum Report {
    /// A tab's top frame has a new document.
    Navigated { target: TargetId, loader: String, url: String },
}

/// Why the person's session stopped.
#[derive(Debug)]
pub enum Exit {
    /// The handoff ended, and the page is as it should be left.
    Ended { storage_state: Option<serde_json::Value> },
    /// The raised tab closed or crashed.
    TabGone,
    /// The connection closed. The tab may live on, and the session may be run again on another.
    ConnectionLost,
}

/// How long the person's session has to clean up after an ending.
pub const CLEAN_UP_TIME: Duration = Duration::from_secs(5);
