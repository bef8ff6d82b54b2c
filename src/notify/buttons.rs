//! Approve and Deny in a chat: which are offered, and what a button carries.

use super::{
    channel::{ChatButton, Notice},
    message::MessageText,
};
use crate::handoff::{HandoffId, Mode, Outcome};

pub const GRANT_MS: u64 = 15 * 60_000;
/// In a button's data, in place of a screenshot's number.
const GRANT: &str = "grant";

impl ChatButton {
    /// None for a takeover, and no Approve unless the message shows the page and the whole action.
    pub fn offered(notice: &Notice, words: &MessageText) -> Vec<Self> {
        let record = &notice.entry.record;
        // A chat knows who pressed, but not their groups.
        let has_approvers = notice.entry.ask.as_ref().is_some_and(|ask| !ask.approvers.is_empty());
        let button = |outcome| Self {
            outcome,
            id: record.handoff_id.clone(),
            shot: notice.shot,
            grants: false,
        };
        let may_grant = notice.entry.ask.as_ref().is_some_and(|ask| ask.max_grant_ms >= GRANT_MS);
        match record.mode {
            Mode::Takeover => vec![],
            Mode::Approval if words.action_is_cut || has_approvers || !notice.shows_page() => {
                vec![button(Outcome::Denied)]
            }
            Mode::Approval if may_grant => {
                let grant = Self { grants: true, ..button(Outcome::Approved) };
                vec![button(Outcome::Denied), button(Outcome::Approved), grant]
            }
            Mode::Approval => vec![button(Outcome::Denied), button(Outcome::Approved)],
        }
    }

    pub fn label(&self) -> &'static str {
        match self.outcome {
            Outcome::Approved if self.grants => "Allow for 15 min",
            Outcome::Approved => "Approve",
            _ => "Deny",
        }
    }

    /// Within Telegram's 64 bytes.
    pub fn data(&self) -> String {
        let shot = self.shot.map(|shot| shot.to_string()).unwrap_or_default();
        let shot = if self.grants { GRANT } else { &shot };
        format!("{}:{shot}:{}", self.outcome, self.id)
    }

    pub fn parse(data: &str) -> Option<Self> {
        let (outcome, rest) = data.split_once(':')?;
        let (shot, id) = rest.split_once(':')?;
        let outcome =
            Outcome::answers(Mode::Approval).into_iter().find(|one| one.to_string() == outcome)?;
        Some(Self { outcome, id: read_id(id)?, shot: shot.parse().ok(), grants: shot == GRANT })
    }
}

/// An id that came back from a chat.
pub fn read_id(id: &str) -> Option<HandoffId> {
    let is_id = !id.is_empty() && id.bytes().all(|byte| byte.is_ascii_alphanumeric());
    is_id.then(|| HandoffId(id.into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_button_survives_the_chat_and_nothing_else_passes_for_one() {
        for (shot, grants) in [(None, false), (Some(u32::MAX), false), (None, true)] {
            let button = ChatButton {
                outcome: Outcome::Approved,
                id: HandoffId("f".repeat(20)),
                shot,
                grants,
            };
            assert!(button.data().len() <= 64);
            assert_eq!(ChatButton::parse(&button.data()), Some(button));
        }
        for data in ["", "approved", "resolved:1:ab", "approved:1:", "approved:1:../ab"] {
            assert_eq!(ChatButton::parse(data), None, "{data}");
        }
    }
}
