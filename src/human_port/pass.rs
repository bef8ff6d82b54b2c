//! The hub's passes: `hub.<pod UID>.<expiry in ms>.<Ed25519 signature of all before it>`.
//!
//! The hub shows a pass to every pod that wears its label. A pass opens only the pod that it names,
//! and only for a minute, and a sidecar holds nothing with which to make one.

use std::{net::SocketAddr, path::PathBuf};

use anyhow::{Context, ensure};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use ring::signature::{ED25519, Ed25519KeyPair, UnparsedPublicKey};
use rustls::pki_types::{PrivatePkcs8KeyDer, SubjectPublicKeyInfoDer, pem::PemObject};
use secrecy::{ExposeSecret, SecretString};

use crate::net::{
    pod_tls::{PodAcceptor, PodConnector},
    server, tidy_pem,
};

const PREFIX: &str = "hub.";
const LIFETIME_MS: u64 = 60_000;
/// What precedes the 32 bytes of an Ed25519 key in a `PUBLIC KEY` block (RFC 8410).
const PUBLIC_KEY_HEAD: &[u8] = b"\x30\x2a\x30\x05\x06\x03\x2b\x65\x70\x03\x21\x00";

#[derive(Debug, Clone, Default, clap::Args)]
#[group(id = "hub-key")]
#[command(next_help_heading = "Hub")]
pub struct Args {
    /// Let in the hub that has the private half of this Ed25519 key; PEM text, one key or several
    // Secret, because the private key is easily given here by mistake.
    #[arg(
        long,
        env = "HANDBACK_HUB_PUBLIC_KEY",
        hide_env_values = true,
        allow_hyphen_values = true,
        value_name = "PEM"
    )]
    hub_public_key: Option<SecretString>,

    /// This pod's metadata.uid, which the hub's tokens must name
    #[arg(long, env = "HANDBACK_POD_UID", value_name = "UID")]
    pod_uid: Option<String>,

    /// Where that hub, and nobody else, connects with encryption
    #[arg(long, env = "HANDBACK_HUB_LISTEN", requires_all = ["hub_public_key", "pod_uid", "pod_token_file"], value_parser = server::address, value_name = "ADDRESS")]
    hub_listen: Option<SocketAddr>,

    /// This pod's service account token for the audience handback, by which the hub knows it
    #[arg(long, env = "HANDBACK_POD_TOKEN_FILE", requires = "hub_listen", value_name = "FILE")]
    pod_token_file: Option<PathBuf>,
}

impl Args {
    pub fn is_for_pod(&self) -> bool {
        self.hub_public_key.is_some() && self.pod_uid.is_some()
    }

    /// Where the hub's port is to listen, and what lets the hub in.
    pub fn hub_port(&self) -> anyhow::Result<Option<(SocketAddr, PodAcceptor)>> {
        let (Some(address), Some(token_file), Some(hub)) =
            (self.hub_listen, &self.pod_token_file, self.verifier()?)
        else {
            return Ok(None);
        };
        std::fs::read(token_file).context("cannot read the file of --pod-token-file")?;
        let keys = hub.keys.iter().map(|key| [PUBLIC_KEY_HEAD, key].concat()).collect();
        Ok(Some((address, PodAcceptor::new(keys, token_file.clone())?)))
    }

    pub fn verifier(&self) -> anyhow::Result<Option<Verifier>> {
        let Some(pem) = &self.hub_public_key else { return Ok(None) };
        let pod = self.pod_uid.as_deref().unwrap_or_default().trim().to_lowercase();
        ensure!(self.pod_uid.is_none() || !pod.is_empty(), "--pod-uid is empty");
        let pem = tidy_pem(pem.expose_secret());
        ensure!(
            !pem.contains("PRIVATE KEY"),
            "--hub-public-key holds a private key, which only the hub may have"
        );
        let keys: Option<Vec<_>> = SubjectPublicKeyInfoDer::pem_slice_iter(pem.as_bytes())
            .map(|der| der.ok()?.strip_prefix(PUBLIC_KEY_HEAD)?.try_into().ok())
            .collect();
        let keys = keys.filter(|keys| !keys.is_empty()).context(
            "--hub-public-key must be the PEM text of Ed25519 public keys, as `openssl pkey -pubout` prints it",
        )?;
        Ok(Some(Verifier { keys, pod }))
    }
}

pub struct Verifier {
    keys: Vec<[u8; 32]>,
    pod: String,
}

impl Verifier {
    pub fn has_signed(&self, message: &[u8], signature: &[u8]) -> bool {
        let fits = |key| UnparsedPublicKey::new(&ED25519, key).verify(message, signature);
        self.keys.iter().any(|key| fits(key).is_ok())
    }

    /// `None` if the text is not a pass at all.
    pub fn verify(&self, pass: &str, now_ms: u64) -> Option<Result<(), &'static str>> {
        let (signed, signature) = pass.rsplit_once('.')?;
        let (pod, expiry) = signed.strip_prefix(PREFIX)?.rsplit_once('.')?;
        let expiry: u64 = expiry.parse().ok()?;
        let signature = BASE64_URL_SAFE_NO_PAD.decode(signature).ok()?;
        Some(if pod != self.pod || pod.is_empty() {
            Err("this token of the hub's names another pod (--pod-uid)")
        } else if expiry < now_ms {
            Err("this token of the hub's has expired; check both clocks")
        } else if !self.has_signed(signed.as_bytes(), &signature) {
            Err("this token was not signed with the key in --hub-public-key")
        } else {
            Ok(())
        })
    }
}

pub struct Signer(Ed25519KeyPair);

/// The hub's key signs its passes, and proves it to a pod's TLS.
pub fn parse_signing_key(pem: &SecretString) -> anyhow::Result<(Signer, PodConnector)> {
    const WRONG: &str = "--signing-key must be the PEM text of an Ed25519 private key, as `openssl genpkey -algorithm ed25519` prints it";
    let der = PrivatePkcs8KeyDer::from_pem_slice(tidy_pem(pem.expose_secret()).as_bytes())
        .ok()
        .context(WRONG)?;
    // OpenSSL leaves out the public half, which the checked form insists on.
    let pair = Ed25519KeyPair::from_pkcs8_maybe_unchecked(der.secret_pkcs8_der());
    Ok((Signer(pair.ok().context(WRONG)?), PodConnector::new(der)?))
}

impl Signer {
    pub(super) fn sign(&self, message: &[u8]) -> Vec<u8> {
        self.0.sign(message).as_ref().into()
    }

    /// Bytes that follow from the key alone: Ed25519 signs a text the same way every time.
    pub fn derive_secret(&self) -> Vec<u8> {
        self.sign(b"secret")
    }

    pub fn pass(&self, pod_uid: &str, now_ms: u64) -> String {
        let signed = format!("{PREFIX}{pod_uid}.{}", now_ms + LIFETIME_MS);
        format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(self.0.sign(signed.as_bytes())))
    }
}

#[cfg(test)]
mod tests {
    use base64::prelude::BASE64_STANDARD;
    use ring::signature::KeyPair;

    use super::*;

    fn signer(seed: u8) -> Signer {
        Signer(Ed25519KeyPair::from_seed_unchecked(&[seed; 32]).unwrap())
    }

    fn public(signer: &Signer) -> String {
        let der =
            BASE64_STANDARD.encode([PUBLIC_KEY_HEAD, signer.0.public_key().as_ref()].concat());
        format!("-----BEGIN PUBLIC KEY-----\n{der}\n-----END PUBLIC KEY-----\n")
    }

    fn verifier(pem: &str) -> anyhow::Result<Verifier> {
        let args = Args {
            hub_public_key: Some(pem.into()),
            pod_uid: Some("a1".into()),
            ..Args::default()
        };
        args.verifier().map(Option::unwrap)
    }

    #[test]
    fn a_pass_opens_one_pod_for_one_minute() {
        let (hub, stranger) = (signer(1), signer(2));
        let pod = verifier(&public(&hub)).unwrap();
        let fault = |pass: &str, now| pod.verify(pass, now).unwrap().unwrap_err();
        assert_eq!(pod.verify(&hub.pass("a1", 5), 60_005), Some(Ok(())));
        assert!(fault(&hub.pass("a1", 5), 60_006).contains("expired"));
        assert!(fault(&hub.pass("b2", 5), 5).contains("another pod"));
        assert!(fault(&hub.pass("b2", 5).replacen("b2", "a1", 1), 5).contains("not signed"));
        assert!(fault(&hub.pass("a1", 5).replacen("60005", "90005", 1), 5).contains("not signed"));
        assert!(fault(&stranger.pass("a1", 5), 5).contains("not signed"));
        assert_eq!(pod.verify("hub.a1", 5), None);
    }

    #[test]
    fn several_keys_are_read_however_they_were_saved() {
        let both = public(&signer(1)) + &public(&signer(2));
        let pod = verifier(&format!("\u{feff}  {}", both.replace('\n', " \r\n  "))).unwrap();
        for seed in [1, 2] {
            assert_eq!(pod.verify(&signer(seed).pass("a1", 0), 0), Some(Ok(())));
        }
        let fault = |pem: &str| verifier(pem).err().unwrap().to_string();
        assert!(fault("hub.pub").contains("PEM text"));
        assert!(fault(&both.replace("PUBLIC", "PRIVATE")).contains("only the hub"));
    }
}
