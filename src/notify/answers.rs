//! What comes of an act in a chat. It counts only from someone who may answer in a chat that was
//! told of the handoff, whatever id it names.

use std::{sync::Arc, time::Duration};

use tokio::{
    sync::{mpsc, watch},
    time::{Instant, sleep, sleep_until, timeout},
};

use super::{
    ChatAnswer, Handoffs, Outlet,
    buttons::GRANT_MS,
    channel::ChatButton,
    chat::{Act, Bot, Heard},
    codes,
    message::{self, CodeNote},
    rate_limit::{asked_wait, backoff},
};
use crate::{
    feed::Feed,
    handoff::{Code, HandoffId},
};

/// The least time between two polls or connections, whatever the service does.
const LISTEN_GAP: Duration = Duration::from_millis(100);
/// A connection that lasted this long was sound, however it ended.
const SOUND: Duration = Duration::from_secs(60);
/// How long a reply that is a message of its own waits for its turn.
const REPLY_TIME: Duration = Duration::from_secs(10);
pub const NOT_YOURS: &str = "You may not answer this.";
pub const OVER: &str =
    "Your answer did not count: this request is over, or belongs to another handback.";

/// What answers ask of the task that keeps a handoff's message in one chat.
#[derive(Clone, Default)]
pub struct Amendments {
    /// The screenshot that someone has tried to approve after its page had changed.
    pub stale: watch::Sender<Option<u32>>,
    pub code_note: watch::Sender<Option<CodeNote>>,
}

/// Keeps a bot listening. Each new cause of failure is logged once.
pub async fn listen(bot: Arc<dyn Bot>, channel: String, heard: mpsc::Sender<Heard>) {
    let (mut pauses, mut logged) = (backoff(), None);
    loop {
        let began = Instant::now();
        let listened = bot.listen(&heard).await;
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

/// One act, and what is needed to deal with it.
pub struct Answering {
    pub heard: Heard,
    pub bot: Arc<dyn Bot>,
    /// The channels that write to the chat in which it happened. Teams may share one.
    pub outlets: Vec<Arc<Outlet>>,
    pub feed: Arc<Feed>,
    pub handoffs: Arc<dyn Handoffs>,
}

impl Answering {
    pub async fn run(self) {
        match &self.heard.act {
            Act::Press(button) => self.press(button).await,
            Act::OpenDialog(id) => codes::open_dialog(&self, id).await,
            Act::SendDialog { id, origin, text } => {
                codes::take_dialog(&self, id, origin, text).await;
            }
            Act::Write { receipt, text } => {
                codes::take_reply(&self, receipt.as_deref(), text).await
            }
        }
    }

    /// The channel in which this person may answer this handoff. Without one, they are told why.
    pub async fn admitted(&self, id: &HandoffId) -> Option<&Outlet> {
        let entry = self.feed.get(id);
        let outlet = self.outlets.iter().find(|outlet| {
            outlet.audience.includes(entry.as_ref().map(|entry| &entry.scope))
                && outlet.channel.chat().is_some_and(|chat| chat.admits(&self.heard.user))
        });
        if outlet.is_none() {
            tracing::warn!(%id, who = self.heard.who, "refused an answer");
            self.reply(if entry.is_some() { NOT_YOURS } else { OVER }, false).await;
        }
        outlet.map(|outlet| &**outlet)
    }

    async fn press(&self, button: &ChatButton) {
        let ChatButton { outcome, id, shot, grants } = button.clone();
        let Some(outlet) = self.admitted(&id).await else { return };
        let grant_ms = grants.then_some(GRANT_MS);
        let answer = ChatAnswer { outcome, who: self.heard.who.clone(), shot, grant_ms };
        let answered = self.handoffs.answer(&id, answer).await;
        let text = match answered.as_ref().map_err(|refusal| refusal.code) {
            Ok(()) if grants => "You approved it, and all of its rule for 15 minutes.".into(),
            Ok(()) => format!("You {outcome} it."),
            Err(Code::Forbidden) => {
                tracing::warn!(%id, who = self.heard.who, "refused an answer");
                NOT_YOURS.into()
            }
            Err(Code::PageChanged) => {
                if let Some(amendments) = outlet.amendments(&id) {
                    amendments.stale.send_replace(shot);
                }
                "Not approved: the page has changed. Answer the new screenshot.".into()
            }
            Err(Code::AlreadyEnded) => message::too_late(self.feed.get(&id).as_deref()),
            Err(Code::UnknownHandoff) => OVER.into(),
            Err(code) => format!("Your answer may not have arrived ({code}). Try again."),
        };
        self.reply(&text, answered.is_ok()).await;
    }

    /// Tells whoever acted.
    pub async fn reply(&self, text: &str, counted: bool) {
        let mut _turn = None;
        // The reply to a message is one more message in the chat.
        if let (Act::Write { .. }, Some(outlet)) = (&self.heard.act, self.outlets.first()) {
            let Ok(turn) = timeout(REPLY_TIME, outlet.limiter.spare_turn()).await else { return };
            _turn = turn;
        }
        if let Err(fault) = self.bot.reply(&self.heard, text, counted).await {
            tracing::warn!(who = self.heard.who, "could not reply to an answer: {}", fault.cause);
        }
    }
}
