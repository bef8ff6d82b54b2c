//! Secrets that callers present: making them, comparing them, and slowing down wrong guesses.

use std::{
    collections::HashMap,
    net::IpAddr,
    sync::Mutex,
    time::{Duration, Instant},
};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use http::{HeaderMap, header};
use ring::rand::{SystemRandom, generate};
use secrecy::{ExposeSecret, SecretString};
use subtle::ConstantTimeEq;

use super::guessable::is_guessable;
use crate::{
    handoff::{Code, Refusal},
    lock,
};

const WINDOW: Duration = Duration::from_secs(60);
const MAX_ADDRESSES: usize = 10_000;
const QUOTES: [char; 7] = ['"', '\'', '`', '“', '”', '‘', '’'];

/// Prints as `[REDACTED]`.
#[derive(Debug, Clone)]
pub struct Token(SecretString);

impl Token {
    /// 192 bits, in characters that suit an address, a header and a WebSocket subprotocol.
    pub fn random() -> Self {
        Self(BASE64_URL_SAFE_NO_PAD.encode(random::<24>()).into())
    }

    /// Ignores the newline that a secret read from a file often ends with. The error never repeats
    /// the text, so call this after clap, whose errors do.
    pub fn parse(text: &SecretString, flag: &str) -> anyhow::Result<Self> {
        let text = text.expose_secret().trim();
        anyhow::ensure!(
            !(text.starts_with(QUOTES) && text.ends_with(QUOTES)),
            "{flag} has quotes round it, which would be part of the token; leave them out"
        );
        anyhow::ensure!(
            !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_graphic()),
            "{flag} must be one or more printable ASCII characters, without spaces"
        );
        Ok(Self(text.into()))
    }

    /// For a port that others can reach. `exposure` is the flag that makes it so.
    pub fn refuse_if_guessable(&self, flag: &str, exposure: &str) -> anyhow::Result<()> {
        anyhow::ensure!(
            !is_guessable(self.expose()),
            "{flag} could be guessed, and {exposure} lets others reach its port. It is short, or \
             made of words or patterns. Make a random one with `openssl rand -hex 24`"
        );
        Ok(())
    }

    pub fn matches(&self, given: &str) -> bool {
        self.expose().as_bytes().ct_eq(given.trim().as_bytes()).into()
    }

    pub fn expose(&self) -> &str {
        self.0.expose_secret()
    }
}

pub fn random<const N: usize>() -> [u8; N] {
    generate(&SystemRandom::new()).expect("the system has a random source").expose()
}

pub fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) =
        headers.get(header::AUTHORIZATION)?.to_str().ok()?.trim().split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

/// Counts wrong tokens by address. A right token is never refused, as behind an ingress everyone
/// shares one address and a stranger could lock the operator out.
#[derive(Debug)]
pub struct Failures {
    most: usize,
    seen: Mutex<(Instant, HashMap<IpAddr, usize>)>,
}

impl Failures {
    pub fn new(most: usize) -> Self {
        Self { most, seen: Mutex::new((Instant::now(), HashMap::new())) }
    }

    /// The refusal for one more missing or wrong token.
    pub fn refuse(&self, from: IpAddr, message: &str) -> Refusal {
        let (since, counts) = &mut *lock(&self.seen);
        if since.elapsed() > WINDOW || counts.len() > MAX_ADDRESSES {
            (*since, *counts) = (Instant::now(), HashMap::new());
        }
        let count = counts.entry(from).or_default();
        *count += 1;
        if *count > self.most {
            Code::RateLimited.because("too many wrong tokens (--max-failed-tokens); wait a minute")
        } else {
            Code::Unauthorized.because(message)
        }
    }
}
