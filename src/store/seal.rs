//! Seals a state with AES-256-GCM, under a key that is derived for that one sealing.
//!
//! What is stored is a random salt, the ciphertext and its tag. The login's owner, name and version
//! are authenticated with it, so a record that is copied to another row does not open.

use std::{
    fs,
    io::{self, ErrorKind, Write},
    path::{Path, PathBuf},
};

use anyhow::ensure;
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use bytes::Bytes;
use ring::{
    aead::{AES_256_GCM, Aad, LessSafeKey, Nonce},
    hmac,
};

use super::StoreError;
use crate::{
    net::token::{Token, random},
    sharing::{LoginName, Owner, Version},
};

const SALT_BYTES: usize = 32;
const LEAST_KEY_CHARS: usize = 16;

#[derive(Clone)]
pub struct Key {
    /// Stored with each record, to tell a wrong key from a damaged record.
    pub id: String,
    secret: hmac::Key,
}

/// The row that a state is sealed for.
pub struct Binding<'a> {
    pub owner: &'a Owner,
    pub name: &'a LoginName,
    pub version: &'a Version,
}

impl Binding<'_> {
    fn aad(&self) -> Aad<Vec<u8>> {
        let Self { owner, name, version } = self;
        let parts = [&owner.0, name.as_str(), &version.sign_in.0, &version.renewal.to_string()];
        Aad::from(parts.map(|part| format!("{}:{part}", part.len())).concat().into_bytes())
    }
}

impl Key {
    pub fn parse(text: &str, setting: &str) -> anyhow::Result<Self> {
        ensure!(
            !(text.starts_with(['"', '\'']) && text.ends_with(['"', '\''])),
            "{setting} has quotes round it, which would be part of the key; leave them out"
        );
        ensure!(
            text.chars().count() >= LEAST_KEY_CHARS,
            "{setting} is too short to be a key. Make one with `openssl rand -hex 32`"
        );
        Ok(Self::new(text))
    }

    pub fn random() -> Self {
        Self::new(Token::random().expose())
    }

    fn new(text: &str) -> Self {
        let extractor = hmac::Key::new(hmac::HMAC_SHA256, b"handback store key");
        let secret = hmac::sign(&extractor, text.as_bytes());
        let secret = hmac::Key::new(hmac::HMAC_SHA256, secret.as_ref());
        // No salt has this length, so the id is no sealing's key.
        let id = BASE64_URL_SAFE_NO_PAD.encode(&hmac::sign(&secret, b"id").as_ref()[..9]);
        Self { id, secret }
    }

    /// Each such key seals one message, so the nonce can be constant.
    fn for_salt(&self, salt: &[u8]) -> (LessSafeKey, Nonce) {
        let key =
            ring::aead::UnboundKey::new(&AES_256_GCM, hmac::sign(&self.secret, salt).as_ref());
        let key = key.expect("SHA-256 gives 32 bytes");
        (LessSafeKey::new(key), Nonce::assume_unique_for_key([0; 12]))
    }

    pub fn seal(&self, binding: &Binding, state: &[u8]) -> Vec<u8> {
        let salt = random::<SALT_BYTES>();
        let (key, nonce) = self.for_salt(&salt);
        let mut sealed = Vec::with_capacity(SALT_BYTES + state.len() + AES_256_GCM.tag_len());
        sealed.extend_from_slice(&salt);
        sealed.extend_from_slice(state);
        let tag = key.seal_in_place_separate_tag(nonce, binding.aad(), &mut sealed[SALT_BYTES..]);
        sealed.extend_from_slice(tag.expect("a state is far below 64 GB").as_ref());
        sealed
    }

    pub fn open(&self, binding: &Binding, mut sealed: Vec<u8>) -> Result<Bytes, StoreError> {
        let (salt, rest) = sealed.split_at_mut_checked(SALT_BYTES).ok_or(StoreError::Damaged)?;
        let (key, nonce) = self.for_salt(salt);
        let opened = key.open_in_place(nonce, binding.aad(), rest);
        let length = opened.map_err(|_| StoreError::Damaged)?.len();
        Ok(Bytes::from(sealed).slice(SALT_BYTES..SALT_BYTES + length))
    }
}

/// The key that seals, and the one before it, which only opens.
pub struct Keys {
    current: Source,
    pub old: Option<Key>,
}

enum Source {
    Given(Key),
    /// Read at each use, as another process may make it, or the user may delete it with the store.
    File(PathBuf),
}

impl Keys {
    pub fn given(current: Key, old: Option<Key>) -> Self {
        Self { current: Source::Given(current), old }
    }

    pub fn beside(store: &Path, old: Option<Key>) -> Self {
        Self { current: Source::File(store.with_added_extension("key")), old }
    }

    /// The key with this id.
    pub fn find(&self, id: &str) -> Result<Key, StoreError> {
        let current = match &self.current {
            Source::Given(key) => Some(key.clone()),
            Source::File(path) => read_key(path).map_err(|cause| unusable(path, &cause))?,
        };
        let mut keys = current.into_iter().chain(self.old.clone());
        keys.find(|key| key.id == id).ok_or(StoreError::WrongKey)
    }

    /// The key to seal with. It makes the key file if there is none.
    pub fn current(&self) -> Result<Key, StoreError> {
        match &self.current {
            Source::Given(key) => Ok(key.clone()),
            Source::File(path) => read_or_make_key(path).map_err(|cause| unusable(path, &cause)),
        }
    }
}

fn unusable(path: &Path, cause: &io::Error) -> StoreError {
    StoreError::Failed(format!("cannot use the key file {}: {cause}", path.display()))
}

fn read_key(path: &Path) -> io::Result<Option<Key>> {
    match fs::read_to_string(path) {
        Ok(text) => Key::parse(text.trim(), "it").map(Some).map_err(io::Error::other),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error),
    }
}

/// The file appears whole or not at all, for its user alone, and is on the disk before it seals.
fn read_or_make_key(path: &Path) -> io::Result<Key> {
    if let Some(key) = read_key(path)? {
        return Ok(key);
    }
    let folder = path.parent().unwrap_or(path);
    let text = BASE64_URL_SAFE_NO_PAD.encode(random::<32>());
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    writeln!(file, "{text}")?;
    file.as_file().sync_all()?;
    match file.persist_noclobber(path) {
        Err(lost) if lost.error.kind() != ErrorKind::AlreadyExists => return Err(lost.error),
        _ => fs::File::open(folder)?.sync_all()?,
    }
    read_key(path)?.ok_or(ErrorKind::NotFound.into())
}
