//! Messages waiting to be written to one socket.

use std::collections::VecDeque;

use tokio_tungstenite::tungstenite::Message;

#[derive(Debug, Default)]
pub struct Outbox {
    messages: VecDeque<Message>,
    bytes: usize,
}

impl Outbox {
    pub fn push(&mut self, message: impl Into<Message>) {
        let message = message.into();
        self.bytes += message.len();
        self.messages.push_back(message);
    }

    pub fn pop(&mut self) -> Option<Message> {
        self.messages.pop_front().inspect(|message| self.bytes -= message.len())
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn is_empty(&self) -> bool {
        self.messages.is_empty()
    }
}
