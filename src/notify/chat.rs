//! What a bot is, and what it hears. One bot may serve several chats, and listens once for all.

use std::sync::Arc;

use futures_util::FutureExt;
use tokio::sync::mpsc;

use super::channel::{Attempt, ChatButton};
use crate::{feed::Entry, handoff::HandoffId};

/// Takes answers from the chats that it is in.
pub trait Bot: Send + Sync {
    /// Passes on what it hears during one poll or one connection.
    fn listen<'a>(&'a self, heard: &'a mpsc::Sender<Heard>) -> Attempt<'a>;

    /// Tells whoever acted what came of it.
    fn reply<'a>(&'a self, heard: &'a Heard, text: &'a str, counted: bool) -> Attempt<'a>;

    /// Opens a dialog for whoever asked to enter this handoff's code.
    fn ask_for_code<'a>(&'a self, _heard: &'a Heard, _entry: &'a Entry) -> Attempt<'a> {
        async { Ok(()) }.boxed()
    }

    /// Takes what someone has written out of the chat.
    fn erase<'a>(&'a self, _heard: &'a Heard) -> Attempt<'a> {
        async { Ok(()) }.boxed()
    }
}

/// Where a channel's messages go, and who may answer them.
pub struct Chat {
    pub bot: Arc<dyn Bot>,
    /// Its id, or on Telegram its public `@name`.
    pub id: String,
    /// Ids, or on Telegram names too. If there are none, everyone in the chat may answer.
    pub users: Vec<String>,
}

impl Chat {
    pub fn admits(&self, user: &Party) -> bool {
        self.users.is_empty() || self.users.iter().any(|name| user.is(name))
    }
}

/// A chat or a user, on the word of the service.
pub struct Party {
    pub id: String,
    /// A name that the operator may give in place of the id.
    pub name: Option<String>,
}

impl Party {
    pub fn is(&self, given: &str) -> bool {
        let given = given.trim_start_matches('@');
        self.id == given || self.name.as_ref().is_some_and(|name| name.eq_ignore_ascii_case(given))
    }
}

/// It may hold a code, so it cannot be printed.
pub struct Heard {
    pub chat: Party,
    pub user: Party,
    /// For the audit record: `telegram:<username>`.
    pub who: String,
    pub act: Act,
    /// What the bot needs in order to reply.
    pub reply_to: String,
}

pub enum Act {
    Press(ChatButton),
    /// They want the dialog for a code.
    OpenDialog(HandoffId),
    /// They have sent that dialog, which named this origin.
    SendDialog {
        id: HandoffId,
        origin: String,
        text: String,
    },
    /// They have replied to the message with this receipt, or else written to the bot.
    Write {
        receipt: Option<String>,
        text: String,
    },
}

impl Act {
    pub fn handoff(&self) -> Option<&HandoffId> {
        match self {
            Self::Press(ChatButton { id, .. }) | Self::OpenDialog(id) => Some(id),
            Self::SendDialog { id, .. } => Some(id),
            Self::Write { .. } => None,
        }
    }
}
