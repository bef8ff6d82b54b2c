//! The history's part of a hub's socket on the feed. It goes in binary frames: batches of the
//! journal as JSON one way, and the position up to which the hub has stored them the other.

use std::time::Duration;

use tokio::time::{Instant, sleep_until};
use tokio_tungstenite::tungstenite::Message;

use crate::feed::{Feed, Position};

/// Well within what a hub takes from one sidecar, so that a backlog never holds up a raise.
const BATCH_BYTES: usize = 64 << 10;
const BATCH_EVERY: Duration = Duration::from_millis(100);

pub struct JournalSender<'a> {
    feed: &'a Feed,
    sent: u64,
    /// `None` before the first batch, which is sent even if empty: it says that there is a journal.
    next_at: Option<Instant>,
}

impl<'a> JournalSender<'a> {
    pub fn new(feed: &'a Feed, reached: &Position) -> Self {
        Self { feed, sent: feed.journals.for_hub.resume(reached), next_at: None }
    }

    /// Safe to cancel.
    pub async fn next(&mut self) -> Message {
        if let Some(next_at) = self.next_at {
            self.feed.journals.for_hub.has_more(self.sent).await;
            sleep_until(next_at).await;
        }
        self.batch()
    }

    /// For an exit, which cannot wait.
    pub fn rest(&mut self) -> Option<Message> {
        (self.feed.journals.for_hub.last() > self.sent).then(|| self.batch())
    }

    fn batch(&mut self) -> Message {
        let batch = self.feed.journals.for_hub.read(self.sent, BATCH_BYTES);
        (self.sent, self.next_at) = (batch.end.number, Some(Instant::now() + BATCH_EVERY));
        Message::binary(serde_json::to_vec(&batch).unwrap_or_default())
    }

    pub fn confirm(&self, message: &[u8]) {
        if let Ok(reached) = serde_json::from_slice(message) {
            self.feed.journals.for_hub.confirm(&reached);
        }
    }
}
