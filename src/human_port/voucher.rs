//! A hub's word to a sidecar on who is asking: `<claims>.<HMAC>.<signature>`, in one header.
//!
//! It is good for one path and one minute. The signature is by the hub's key, and the HMAC by the
//! operator token that a hub shares with its named sidecars. Either may be empty. A sidecar that
//! knows the hub's key believes the signature alone, so there the operator token can name nobody.
//! Any other takes only the name, so nowhere can that token make an approver.

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use ring::hmac;
use serde::{Deserialize, Serialize};

use super::pass::{Signer, Verifier};
use crate::{net::token::Token, policy::Person};

pub const HEADER: &str = "x-handback-person";
const LIFETIME_MS: u64 = 60_000;

#[derive(Serialize, Deserialize)]
struct Claims {
    person: Person,
    path: String,
    until: u64,
}

/// What a sidecar checks a voucher with.
#[derive(Clone, Copy)]
pub enum Proof<'a> {
    HubKey(&'a Verifier),
    SharedToken(&'a Token),
}

/// `path` is without its query.
pub fn write(
    person: &Person,
    path: &str,
    (shared, signer): (Option<&Token>, Option<&Signer>),
    now_ms: u64,
) -> String {
    let claims = Claims { person: person.clone(), path: path.into(), until: now_ms + LIFETIME_MS };
    let claims = BASE64_URL_SAFE_NO_PAD.encode(serde_json::to_vec(&claims).unwrap_or_default());
    let message = message(&claims);
    let tag = shared.map(|token| hmac::sign(&key(token), &message).as_ref().to_vec());
    let signature = signer.map(|signer| signer.sign(&message));
    let [tag, signature] =
        [tag, signature].map(|bytes| BASE64_URL_SAFE_NO_PAD.encode(bytes.unwrap_or_default()));
    format!("{claims}.{tag}.{signature}")
}

pub fn read(voucher: &str, path: &str, proof: Proof, now_ms: u64) -> Option<Person> {
    let decode = |text| BASE64_URL_SAFE_NO_PAD.decode(text).ok();
    let (claims, rest) = voucher.split_once('.')?;
    let (tag, signature) = rest.split_once('.')?;
    let is_genuine = match proof {
        Proof::HubKey(hub) => hub.has_signed(&message(claims), &decode(signature)?),
        Proof::SharedToken(token) => {
            hmac::verify(&key(token), &message(claims), &decode(tag)?).is_ok()
        }
    };
    let claims: Claims = serde_json::from_slice(&decode(claims).filter(|_| is_genuine)?).ok()?;
    let person = match proof {
        Proof::HubKey(_) => claims.person,
        Proof::SharedToken(_) => Person { is_unproven: true, ..Person::named(claims.person.name) },
    };
    (claims.path == path && now_ms <= claims.until).then_some(person)
}

/// The prefix keeps it apart from all else that the hub's key signs.
fn message(claims: &str) -> Vec<u8> {
    format!("person.{claims}").into()
}

fn key(token: &Token) -> hmac::Key {
    hmac::Key::new(hmac::HMAC_SHA256, token.expose().as_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_voucher_is_good_for_one_path_and_one_minute() {
        let (token, person) = (Token::random(), Person::named("kim@example.com".into()));
        let voucher = write(&person, "/a", (Some(&token), None), 5);
        let read = |path, token, now| read(&voucher, path, Proof::SharedToken(token), now);
        assert_eq!(read("/a", &token, 60_005), Some(Person { is_unproven: true, ..person }));
        assert_eq!(read("/a", &token, 60_006), None);
        assert_eq!(read("/b", &token, 5), None);
        assert_eq!(read("/a", &Token::random(), 5), None);
    }
}
