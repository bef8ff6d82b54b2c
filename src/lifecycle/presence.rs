//! What the person's session may tell its handoff, and learn of it. It cannot end it.

use std::sync::Arc;

use super::{Handoff, HandoffEvent};
use crate::{
    cdp::TargetId,
    handoff::{Outcome, Via, life::LifeEvent, origin},
    viewer::form::CodeField,
};

#[derive(Clone)]
pub struct Presence(Arc<Handoff>);

impl Presence {
    pub fn new(handoff: Arc<Handoff>) -> Self {
        Self(handoff)
    }

    /// Call before the person's input goes to the page. After `false` it must not go: the handoff
    /// has ended.
    #[must_use]
    pub fn touch(&self) -> bool {
        self.0.apply(LifeEvent::Touched)
    }

    /// A viewer is there until the result is dropped.
    pub fn attend(&self) -> Attendance {
        self.0.apply(LifeEvent::ViewerJoined);
        Attendance(self.0.clone())
    }

    /// A person is expected back until the result is dropped.
    pub fn expect_back(&self) -> Absence {
        self.0.apply(LifeEvent::SeatKept(true));
        Absence(self.0.clone())
    }

    /// Whether any input from a person has gone to the page.
    pub fn is_touched(&self) -> bool {
        self.0.status.borrow().life.touched
    }

    /// Completes while a viewer is there.
    pub async fn attended(&self) {
        self.0.watch().wait_for(|status| status.life.has_viewer()).await.ok();
    }

    /// A tab's top frame has a new document.
    pub fn navigated(&self, target: TargetId, loader: String, url: &str) {
        self.visited(url);
        let origin = origin(url);
        self.0.status.send_if_modified(|status| {
            let origin_changed = target == status.tab && status.origin != origin;
            if origin_changed {
                status.origin = origin;
            }
            self.0.emit(HandoffEvent::Navigated { target, loader, origin_changed });
            origin_changed
        });
    }

    /// Goes on in another tab of the paused context. A link that pauses nothing is for one tab.
    #[must_use]
    pub fn move_to(&self, tab: TargetId) -> bool {
        if self.0.terms.pauses {
            self.0.status.send_modify(|status| status.tab = tab);
        }
        self.0.terms.pauses
    }

    /// What the tab that it has moved to is showing.
    pub fn shows(&self, url: &str) {
        self.0.status.send_modify(|status| status.origin = origin(url));
        self.0.emit(HandoffEvent::Moved);
        self.visited(url);
    }

    /// A tab's address has changed, with or without a new document.
    pub fn visited(&self, url: &str) {
        self.0.emit(HandoffEvent::Visited(url.into()));
    }

    /// The page on which a rule has caught something. A request is known by its own origin instead.
    pub fn found_page(&self, url: &str) {
        if self.0.ask.as_ref().is_some_and(|ask| ask.subject.url().is_none()) {
            self.shows(url);
        }
    }

    /// The page waits for a one-time code in this field, or for none.
    pub fn asks_for_code(&self, field: Option<CodeField>) {
        if self.0.status.borrow().code != field {
            self.0.status.send_modify(|status| status.code = field);
            self.0.emit(HandoffEvent::CodeFieldChanged);
        }
    }

    pub fn is_live_link(&self) -> bool {
        self.0.via == Via::LiveUrl
    }

    /// Completes when the handoff has an ending.
    pub async fn ended(&self) {
        self.0.ended().await;
    }

    pub fn outcome(&self) -> Outcome {
        self.0.ending().map_or(Outcome::Pending, |ending| ending.outcome)
    }
}

pub struct Attendance(Arc<Handoff>);

impl Drop for Attendance {
    fn drop(&mut self) {
        self.0.apply(LifeEvent::ViewerLeft);
    }
}

pub struct Absence(Arc<Handoff>);

impl Drop for Absence {
    fn drop(&mut self) {
        self.0.apply(LifeEvent::SeatKept(false));
    }
}
