//! The codes that chats and programs have sent to a takeover.

use std::{sync::Mutex, time::Instant};

use super::{Handoff, HandoffEvent};
use crate::{
    code::{MOST_TRIES, Tries},
    lock,
    viewer::form::FormResult,
};

#[derive(Default)]
pub struct Codes {
    /// Locked from before a code is typed until its ending, if it earns one, has begun.
    pub tries: tokio::sync::Mutex<Tries>,
    result: Mutex<Option<FormResult>>,
    tags: Mutex<Vec<String>>,
    newest_post: Mutex<Option<Instant>>,
}

impl Codes {
    /// Of the last one.
    pub fn result(&self) -> Option<FormResult> {
        *lock(&self.result)
    }

    /// When a gateway posted the newest of them.
    pub fn newest_post(&self) -> Option<Instant> {
        *lock(&self.newest_post)
    }

    pub fn note_post(&self, posted: Option<Instant>) {
        let mut newest = lock(&self.newest_post);
        *newest = posted.max(*newest);
    }

    pub fn tags(&self) -> Vec<String> {
        lock(&self.tags).clone()
    }
}

impl Handoff {
    pub fn note_code_tag(&self, tag: String) {
        let mut tags = lock(&self.codes.tags);
        if tags.len() < MOST_TRIES && !tags.contains(&tag) {
            tags.push(tag);
            self.emit(HandoffEvent::CodeSent);
        }
    }

    pub fn note_code_result(&self, result: FormResult) {
        *lock(&self.codes.result) = Some(result);
        self.emit(HandoffEvent::CodeSent);
    }
}
