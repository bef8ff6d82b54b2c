//! Approve and Deny in a chat: what a button carries, and what comes of pressing it.

use std::{sync::Arc, time::Duration};

use tokio::{
    sync::{mpsc, watch},
    time::{Instant, sleep, sleep_until},
};

use super::{
    ChatAnswer, Handoffs, Outlet,
    channel::{ChatButton, Notice, Press},
    message::{self, MessageText},
    rate_limit::{asked_wait, backoff},
};
use crate::{
    feed::Feed,
    handoff::{Code, HandoffId, Mode, Outcome},
};

/// The least time between two polls or connections, whatever the service does.
const LISTEN_GAP: Duration = Duration::from_millis(100);
/// A connection that lasted this long was sound, however it ended.
const SOUND: Duration = Duration::from_secs(60);
const GRANT_MS: u64 = 15 * 60_000;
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
        let is_id = !id.is_empty() && id.bytes().all(|byte| byte.is_ascii_alphanumeric());
        is_id.then(|| Self {
            outcome,
            id: HandoffId(id.into()),
            shot: shot.parse().ok(),
            grants: shot == GRANT,
        })
    }
}

/// Tells a delivery task which screenshot someone has tried to approve after its page had changed.
pub type Stale = watch::Sender<Option<u32>>;

/// Keeps a bot listening. Each new cause of failure is logged once.
pub async fn listen(outlet: Arc<Outlet>, presses: mpsc::Sender<Press>) {
    let Some(bot) = outlet.channel.bot() else { return };
    let (channel, mut pauses, mut logged) = (&outlet.key, backoff(), None);
    loop {
        let began = Instant::now();
        let listened = bot.listen(&presses).await;
        if listened.is_ok() || began.elapsed() > SOUND {
            (pauses, logged) = (backoff(), None);
        }
        if let Err(fault) = listened {
            if logged.replace(fault.cause.clone()) != logged {
                tracing::warn!(channel, "cannot listen for answers: {}", fault.cause);
            }
            sleep(pauses.next().unwrap_or_default().max(asked_wait(&fault))).await;
        }
        sleep_until(began + LISTEN_GAP).await;
    }
}

/// Gives the answer, and tells whoever pressed whether it counted.
pub async fn handle(
    press: Press,
    outlet: Arc<Outlet>,
    feed: Arc<Feed>,
    handoffs: Arc<dyn Handoffs>,
    stale: Option<Stale>,
) {
    let (ChatButton { outcome, id, shot, grants }, channel) = (press.button.clone(), &outlet.key);
    let answered = if press.is_allowed {
        handoffs
            .answer(
                &id,
                ChatAnswer {
                    outcome,
                    who: press.who.clone(),
                    shot,
                    grant_ms: grants.then_some(GRANT_MS),
                },
            )
            .await
    } else {
        Err(Code::Forbidden.because(""))
    };
    let text = match answered.as_ref().map_err(|refusal| refusal.code) {
        Ok(()) if grants => "You approved it, and all of its rule for 15 minutes.".into(),
        Ok(()) => format!("You {outcome} it."),
        Err(Code::Forbidden) => {
            tracing::warn!(channel, %id, who = press.who, "refused an answer");
            "You may not answer this.".into()
        }
        Err(Code::PageChanged) => {
            if let Some(stale) = stale {
                stale.send_replace(shot);
            }
            "Not approved: the page has changed. Answer the new screenshot.".into()
        }
        Err(Code::AlreadyEnded) => message::too_late(feed.get(&id).as_deref()),
        Err(Code::UnknownHandoff) => {
            "Your answer did not count: this request is over, or belongs to another handback."
                .into()
        }
        Err(code) => format!("Your answer may not have arrived ({code}). Try again."),
    };
    if let Some(bot) = outlet.channel.bot()
        && let Err(fault) = bot.reply(&press, &text, answered.is_ok()).await
    {
        tracing::warn!(channel, %id, "could not reply to an answer: {}", fault.cause);
    }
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
