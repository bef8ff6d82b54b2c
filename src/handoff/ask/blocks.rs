//! What rules have refused lately, for a model that was not listening when it happened.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::Ruling;
use crate::cdp::TargetId;

const MOST_KEPT: usize = 1024;
/// In one answer. More would only fill a model's context.
const MOST_TOLD: usize = 10;

/// Whose request or command it was, as far as that is known.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Sender {
    pub agent: Option<String>,
    pub tab: Option<TargetId>,
}

impl Sender {
    /// What `reader` does not name could be anybody's, and what is unknown here anywhere.
    fn concerns(&self, reader: &Self) -> bool {
        match (&self.tab, &reader.tab) {
            (Some(tab), Some(readers)) => tab == readers,
            _ => self.agent.is_none() || reader.agent.is_none() || self.agent == reader.agent,
        }
    }
}

/// The answer to `Handoff.blocks`.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct BlockReport {
    /// Oldest first, and none twice.
    pub blocked: Vec<Ruling>,
    /// How many are waiting for a person.
    pub waiting: usize,
    /// Give it back to hear only of newer ones.
    pub cursor: String,
}

#[derive(Debug, Default)]
pub struct Blocks {
    waiting: Vec<Sender>,
    /// With the number of each, which rises.
    refused: VecDeque<(u64, Sender, Ruling)>,
    count: u64,
}

impl Blocks {
    pub fn begin_wait(&mut self, sender: &Sender) {
        self.waiting.push(sender.clone());
    }

    pub fn end_wait(&mut self, sender: &Sender) {
        if let Some(place) = self.waiting.iter().position(|one| one == sender) {
            self.waiting.swap_remove(place);
        }
    }

    /// A repeat takes the place of the first, so that one page's flood pushes out nobody else's.
    pub fn add(&mut self, sender: Sender, ruling: Ruling) {
        self.refused.retain(|(_, other, same)| *other != sender || *same != ruling);
        if self.refused.len() >= MOST_KEPT {
            self.refused.pop_front();
        }
        self.count += 1;
        self.refused.push_back((self.count, sender, ruling));
    }

    pub fn waiting_for(&self, reader: &Sender) -> usize {
        self.waiting.iter().filter(|sender| sender.concerns(reader)).count()
    }

    /// A cursor from before a restart may be past the end, and then counts as none.
    pub fn report(&self, reader: &Sender, cursor: u64) -> BlockReport {
        let cursor = if cursor > self.count { 0 } else { cursor };
        let mut blocked = Vec::new();
        for (_, sender, ruling) in self.refused.iter().rev().take_while(|(at, ..)| *at > cursor) {
            if sender.concerns(reader) && blocked.len() < MOST_TOLD && !blocked.contains(ruling) {
                blocked.insert(0, ruling.clone());
            }
        }
        BlockReport { blocked, waiting: self.waiting_for(reader), cursor: self.count.to_string() }
    }
}
