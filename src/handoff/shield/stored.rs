//! Where a person's secrets are in a value that is about to be saved. It is kept for weeks and given
//! to other agents, so a weak secret counts wherever it stands alone.

use std::{collections::BTreeSet, ops::Range};

use super::{
    Shield,
    find::{base64_run, with_outer_separators},
    fold::{self, fold},
    index::Match,
    secret::{Life, Secret, Strength},
};
use crate::cdp::ContextId;

impl Shield {
    /// The secrets in a value that this context has stored, in order and without overlaps.
    pub fn find_stored(&self, text: &[u8], context: &ContextId) -> Vec<Range<usize>> {
        let is_own = |one: &Secret| one.home.context == *context && one.life != Life::Draft;
        // Some are too short for the index.
        if self.secrets.iter().any(|one| is_own(one) && one.text.as_bytes() == text.trim_ascii()) {
            return std::iter::once(0..text.len()).collect();
        }
        let mut matches = Vec::new();
        self.index.search(text, &mut matches);
        self.index.search_words(text, &mut matches);
        matches
            .retain(|one| one.key.secret.strength == Strength::Strong || is_own(&one.key.secret));
        let mut found: Vec<_> = matches.iter().filter_map(|one| place(text, one)).collect();
        found.sort_by_key(|at| at.start);
        found.dedup_by(|next, kept| {
            let overlaps = next.start <= kept.end;
            if overlaps {
                kept.end = kept.end.max(next.end);
            }
            overlaps
        });
        found
    }

    /// The origins at which a person has typed a secret in this context.
    pub fn origins_typed_at(&self, context: &ContextId) -> BTreeSet<&str> {
        let homes = self.secrets.iter().map(|secret| &secret.home);
        homes.filter(|home| home.context == *context).map(|home| &*home.origin).collect()
    }
}

/// What to take out for a match, unless it is only a part of a longer word or token.
fn place(text: &[u8], Match { at, key }: &Match) -> Option<Range<usize>> {
    if key.is_base64 {
        let run = base64_run(text, at);
        let is_telling = at.len() >= 8 || (run.start == at.start && run.len() <= at.len() + 3);
        let is_same = fold(&text[at.clone()]).1.capitals == key.shape.capitals;
        return (is_telling && is_same).then_some(run);
    }
    let counts = key.secret.strength == Strength::Strong || stands_alone(text, at);
    counts.then(|| with_outer_separators(text, at, &key.secret.text))
}

fn stands_alone(text: &[u8], at: &Range<usize>) -> bool {
    let continues_word = match text[..at.start] {
        [] | [.., b'%', _, _] | [.., b'%', b'2', b'5', _, _] | [.., b'\\', b'u', _, _, _, _] => {
            false
        }
        [.., before] => before.is_ascii_alphanumeric() || before == b'-',
    };
    let next = (at.end < text.len()).then(|| fold::read(text, at.end).0);
    let goes_on = next.is_some_and(|next| next.is_ascii_alphanumeric() || next == '-');
    let is_name = text[at.end..].starts_with(b"\":");
    !(continues_word || goes_on || is_name)
}
