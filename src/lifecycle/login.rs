//! Where a takeover that names a login stands, and what its record says of that.

use super::{Handoff, HandoffEvent, Status};
use crate::handoff::{HandoffId, Record};

const WAITING: &str = "A person has been asked to sign in for another agent, and this one will be \
                       signed in too. Keep waiting, and leave the page alone.";

/// A handoff without a login is always `Asking`.
#[derive(Debug, Clone, PartialEq)]
pub enum LoginStage {
    /// It is not yet known whether anyone must be asked.
    Deciding,
    /// For the takeover in which a person is asked.
    Waiting(HandoffId),
    Asking,
    Answered {
        is_saved: bool,
    },
}

impl Status {
    /// Only then does it have a link.
    pub fn asks_a_person(&self) -> bool {
        self.login == LoginStage::Asking && self.life.ended.is_none()
    }

    pub fn is_deciding(&self) -> bool {
        self.login == LoginStage::Deciding
    }

    pub(super) fn describe_login(&self, record: &mut Record) {
        match &self.login {
            LoginStage::Waiting(asked) => {
                record.waits_for = Some(asked.clone());
                if self.life.ended.is_none() {
                    record.summary = WAITING.into();
                }
            }
            LoginStage::Answered { is_saved } => record.saved = Some(*is_saved),
            LoginStage::Deciding | LoginStage::Asking => {}
        }
        if let Some(remark) = &self.remark {
            record.summary = format!("{} {remark}", record.summary);
        }
    }
}

impl Handoff {
    pub fn set_login_stage(&self, stage: LoginStage) {
        self.status.send_modify(|status| status.login = stage);
        self.emit(HandoffEvent::LoginStage);
    }

    /// Sets the last sentence of its summary.
    pub fn remark(&self, sentence: String) {
        self.status.send_modify(|status| status.remark = Some(sentence));
    }

    /// Completes when it asks or waits, or else when its ending is complete.
    pub async fn decided(&self) {
        let is_decided = |status: &Status| !status.is_deciding() || status.life.ended.is_some();
        self.watch().wait_for(is_decided).await.ok();
        if self.options.login.is_some() && !self.is_pending() {
            self.finished().await;
        }
    }

    /// Completes when it has a link.
    pub async fn asking(&self) {
        self.watch().wait_for(|status| status.login == LoginStage::Asking).await.ok();
    }
}
