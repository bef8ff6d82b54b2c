//! Finds any of thousands of secrets in a text, without trying them one by one.
//!
//! The quick test looks up four bytes at every fifth place, which cannot miss an opening of eight.
//! Where it hits, the five openings that could be there are looked up whole. Only then is the text
//! folded, tried against the keys' prefixes, and at last compared with the sorted keys.

use std::{ops::Range, sync::Arc};

use super::{
    fold::{self, Shape},
    secret::{Secret, Strength},
    spellings::{OPENING, openings, spellings},
};

const GRAM: usize = 4;
const STRIDE: usize = OPENING - GRAM + 1;
/// The quick test takes this many bytes at once, and answers with a bit for each stride.
const BLOCK: usize = 64 * STRIDE;
/// Anything shorter is no key, and is found only where it stands alone.
pub const SHORTEST: usize = 3;
/// How many characters of each key are in the table of prefixes.
const PREFIX: usize = 16;
const WHOLE_KEY: u32 = 0x5bd1_e995;
/// The tables keep the bits of keys that have gone, until those outnumber the rest and this.
const STALE_KEYS: usize = 2048;

/// One spelling of a secret, folded.
pub struct Key {
    folded: Box<[u8]>,
    pub shape: Shape,
    pub is_base64: bool,
    pub secret: Arc<Secret>,
    /// Each as [`blur`] leaves it.
    openings: Box<[u64]>,
}

pub struct Match<'a> {
    pub at: Range<usize>,
    pub key: &'a Key,
}

#[derive(Clone, Default)]
pub struct Index {
    keys: Vec<Arc<Key>>,
    /// `None` while there is no key.
    tables: Option<Tables>,
    stale: usize,
}

#[derive(Clone)]
struct Tables {
    grams: Bits<{ 1 << 15 }>,
    openings: Bits<{ 1 << 16 }>,
    prefixes: Bits<{ 1 << 15 }>,
}

/// A set of hashes, which may wrongly say that it has one.
#[derive(Clone)]
struct Bits<const WORDS: usize>(Vec<u64>);

impl<const WORDS: usize> Bits<WORDS> {
    const SHIFT: u32 = 32 - WORDS.ilog2();

    fn new() -> Self {
        Self(vec![0; WORDS])
    }

    fn insert(&mut self, hash: u32) {
        self.0[(hash >> Self::SHIFT) as usize] |= 1 << (hash >> (Self::SHIFT - 6) & 63);
    }

    #[inline]
    fn contains(&self, hash: u32) -> bool {
        self.0[..WORDS][(hash >> Self::SHIFT) as usize] >> (hash >> (Self::SHIFT - 6) & 63) & 1 == 1
    }
}

/// Capitals count as small letters, and the signs from space to slash as one.
#[inline]
fn blur(byte: u8) -> u8 {
    if byte & 0x50 == 0 { b' ' } else { byte | 0x20 }
}

/// The places of the bits that are set, lowest first.
#[inline]
fn ones(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (bits != 0).then(|| bits.trailing_zeros() as usize);
        bits &= bits.wrapping_sub(1);
        lowest
    })
}

/// Of the first four bytes.
#[inline]
fn gram_hash(blurred: u64) -> u32 {
    (blurred as u32).wrapping_mul(0x9e37_79b1)
}

#[inline]
fn opening_hash(blurred: u64) -> u32 {
    (blurred.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as u32
}

#[inline]
fn prefix_hash(hash: u32, next: u32) -> u32 {
    (hash.rotate_left(13) ^ next).wrapping_mul(0x9e37_79b1)
}

impl Tables {
    fn new() -> Self {
        Self { grams: Bits::new(), openings: Bits::new(), prefixes: Bits::new() }
    }

    fn add(&mut self, key: &Key) {
        for &opening in &key.openings {
            self.openings.insert(opening_hash(opening));
            for offset in 0..STRIDE {
                self.grams.insert(gram_hash(opening >> (8 * offset)));
            }
        }
        let (folded, mut hash) = (String::from_utf8_lossy(&key.folded), 0);
        for c in folded.chars().take(PREFIX) {
            hash = prefix_hash(hash, c.into());
            self.prefixes.insert(hash);
        }
        self.prefixes.insert(prefix_hash(hash, WHOLE_KEY));
    }

    /// A bit for each stride in which an opening may begin. Any that does holds the four bytes from
    /// the stride's last.
    #[inline]
    fn grams_in(&self, blurred: &[u8], strides: usize) -> u64 {
        let strides = &blurred[STRIDE - 1..].as_chunks::<STRIDE>().0[..strides];
        strides.iter().rev().fold(0, |bits, [gram @ .., _]| {
            bits << 1 | u64::from(self.grams.contains(gram_hash(u32::from_le_bytes(*gram).into())))
        })
    }

    /// A bit for each place in the first stride at which an opening may begin.
    #[inline]
    fn openings_in(&self, blurred: &[u8]) -> u64 {
        let openings = blurred[..STRIDE + OPENING - 1].array_windows::<OPENING>();
        openings.rev().fold(0, |bits, opening| {
            bits << 1
                | u64::from(self.openings.contains(opening_hash(u64::from_le_bytes(*opening))))
        })
    }

    /// Whether some key may begin here.
    #[inline]
    fn has_prefix(&self, text: &[u8], mut at: usize) -> bool {
        let mut hash = 0;
        for length in 1..=PREFIX {
            let Some((c, end)) = fold::next(text, at) else { return false };
            (hash, at) = (prefix_hash(hash, c.into()), end);
            if !self.prefixes.contains(hash) {
                return false;
            }
            if length >= SHORTEST && self.prefixes.contains(prefix_hash(hash, WHOLE_KEY)) {
                return true;
            }
        }
        false
    }
}

fn keys_of(secret: &Arc<Secret>) -> Vec<Key> {
    let mut keys: Vec<Key> = Vec::new();
    let is_regrouped = secret.is_regrouped() && secret.text.len() <= 64;
    for spelling in spellings(&secret.text) {
        let (folded, shape) = fold::fold(spelling.text.as_bytes());
        let is_base64 = spelling.is_base64;
        if folded.chars().count() < if is_base64 { GRAM } else { SHORTEST } {
            continue;
        }
        let mut blurred = Vec::new();
        if is_base64 || secret.strength == Strength::Strong {
            openings(&spelling.text, is_regrouped && !is_base64, &mut |opening| {
                blurred.push(u64::from_le_bytes(opening.map(blur)));
            });
        }
        // The secret as it was typed has the shape that counts.
        let same = |key: &Key| *key.folded == *folded.as_bytes() && key.is_base64 == is_base64;
        let mut key = Key {
            folded: folded.as_bytes().into(),
            shape,
            is_base64,
            secret: secret.clone(),
            openings: Box::default(),
        };
        if let Some(at) = keys.iter().position(same).filter(|_| !is_base64) {
            let twin = keys.swap_remove(at);
            blurred.extend(twin.openings);
            if spelling.text != secret.text {
                key.shape = twin.shape;
            }
        }
        blurred.sort_unstable();
        blurred.dedup();
        keys.push(Key { openings: blurred.into(), ..key });
    }
    keys
}

impl Index {
    pub fn add(&mut self, secrets: &[Arc<Secret>]) {
        for key in secrets.iter().flat_map(keys_of) {
            self.tables.get_or_insert_with(Tables::new).add(&key);
            let at = self.keys.partition_point(|other| other.folded < key.folded);
            self.keys.insert(at, Arc::new(key));
        }
    }

    pub fn remove(&mut self, is_gone: impl Fn(&Arc<Secret>) -> bool) {
        let before = self.keys.len();
        self.keys.retain(|key| !is_gone(&key.secret));
        self.stale += before - self.keys.len();
        if self.keys.is_empty() || self.stale > self.keys.len().max(STALE_KEYS) {
            (self.tables, self.stale) = (None, 0);
            for key in &self.keys {
                self.tables.get_or_insert_with(Tables::new).add(key);
            }
        }
    }

    /// Finds strong secrets wherever they stand.
    pub fn search<'a>(&'a self, text: &[u8], found: &mut Vec<Match<'a>>) {
        let Some(tables) = &self.tables else { return };
        let mut blurred = [0; BLOCK + 2 * OPENING];
        // The places that have a whole opening after them.
        let places = (text.len() + 1).saturating_sub(OPENING);
        for first in (0..places).step_by(BLOCK) {
            // In a loop of its own, the compiler blurs 16 bytes at a time.
            for (to, byte) in blurred.iter_mut().zip(&text[first..]) {
                *to = blur(*byte);
            }
            let strides = (places - first).min(BLOCK).div_ceil(STRIDE);
            for stride in ones(tables.grams_in(&blurred, strides)) {
                let at = stride * STRIDE;
                for offset in ones(tables.openings_in(&blurred[at..])) {
                    let start = first + at + offset;
                    if start < places {
                        self.try_at(tables, text, start, found);
                    }
                }
            }
        }
    }

    /// Finds secrets of any length that begin a word. This reads every character.
    pub fn search_words<'a>(&'a self, text: &[u8], found: &mut Vec<Match<'a>>) {
        let Some(tables) = &self.tables else { return };
        let (mut at, mut before) = (0, ' ');
        while at < text.len() {
            let (c, end) = fold::read(text, at);
            if fold::is_boundary(before, c) && !fold::is_separator(c) {
                self.try_at(tables, text, at, found);
            }
            (at, before) = (end, c);
        }
    }

    #[inline(never)]
    fn try_at<'a>(
        &'a self,
        tables: &Tables,
        text: &[u8],
        start: usize,
        found: &mut Vec<Match<'a>>,
    ) {
        if !tables.has_prefix(text, start) {
            return;
        }
        // A secret that repeats itself would be matched again at each of its characters.
        let is_covered = |last: &Match| {
            last.at.len() > 64 && (last.at.start + 1..last.at.end - 32).contains(&start)
        };
        let first = fold::read(text, start).0;
        if found.last().is_some_and(is_covered) || (fold::is_separator(first) && first != '\\') {
            return;
        }
        let (mut keys, mut depth, mut at) = (&self.keys[..], 0, start);
        while !keys.is_empty()
            && let Some((c, end)) = fold::next(text, at)
        {
            for byte in c.encode_utf8(&mut [0; 4]).bytes() {
                keys = &keys[keys.partition_point(|key| key.folded.get(depth) < Some(&byte))..];
                keys = &keys[..keys.partition_point(|key| key.folded.get(depth) == Some(&byte))];
                depth += 1;
            }
            at = end;
            let whole = keys.iter().take_while(|key| key.folded.len() == depth);
            found.extend(whole.map(|key| Match { at: start..end, key }));
        }
    }
}
