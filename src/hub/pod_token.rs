//! Checks a pod's service account token against the keys that the API server publishes.
//!
//! Every service account may read those keys, whereas a TokenReview would need a role across the
//! cluster, and an API server that is up for each connection.

use std::time::Duration;

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use kube::Client;
use ring::signature::{
    ECDSA_P256_SHA256_FIXED, ECDSA_P384_SHA384_FIXED, RSA_PKCS1_2048_8192_SHA256,
    RsaPublicKeyComponents, UnparsedPublicKey,
};
use serde::Deserialize;
use serde_json::Value;
use tokio::{
    sync::{Notify, watch},
    time::{sleep, timeout},
};

use crate::feed::now_ms;

const KEYS_PATH: &str = "/openid/v1/jwks";
/// A token for this audience opens nothing at the API server, and no other token is taken here.
const AUDIENCE: &str = "handback";
const FETCH_TIME: Duration = Duration::from_secs(10);
/// The keys are read again this often, and sooner for a token that none of them fits.
const LONGEST_GAP: Duration = Duration::from_secs(600);
const SHORTEST_GAP: Duration = Duration::from_secs(5);
const UNSIGNED: &str = "its token was not signed by this cluster";

#[derive(Deserialize)]
struct KeySet {
    keys: Vec<Key>,
}

/// A JSON Web Key (RFC 7517). The key decides how it is used, and a token has no say in that.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Key {
    crv: String,
    n: String,
    e: String,
    x: String,
    y: String,
}

#[derive(Default)]
pub struct ClusterKeys {
    /// `None` until the first attempt to read them is over.
    keys: watch::Sender<Option<Result<Vec<Key>, String>>>,
    wanted: Notify,
}

impl ClusterKeys {
    /// Runs until it is dropped. While the API server is away, the last keys are kept.
    pub async fn keep_fresh(&self, client: Client) {
        loop {
            let fetched = fetch(&client).await.map_err(|cause| {
                format!("the hub cannot read the cluster's keys at {KEYS_PATH}: {cause}")
            });
            if fetched.is_ok() || !matches!(*self.keys.borrow(), Some(Ok(_))) {
                self.keys.send_replace(Some(fetched));
            }
            sleep(SHORTEST_GAP).await;
            timeout(LONGEST_GAP, self.wanted.notified()).await.ok();
        }
    }

    /// The error says why this is not the token of the pod with `pod_uid`.
    pub async fn verify(&self, token: &str, pod_uid: &str) -> Result<(), String> {
        self.keys.subscribe().wait_for(Option::is_some).await.ok();
        let claims = match &*self.keys.borrow() {
            Some(Err(cause)) => Err(cause.clone()),
            Some(Ok(keys)) => signed_claims(token, keys).ok_or(UNSIGNED.into()),
            None => Err(UNSIGNED.into()),
        };
        let claims = claims.inspect_err(|_| self.wanted.notify_one())?;
        Ok(check_claims(&claims, pod_uid, now_ms() / 1000)?)
    }
}

async fn fetch(client: &Client) -> anyhow::Result<Vec<Key>> {
    let request = http::Request::get(KEYS_PATH).body(Vec::new())?;
    Ok(timeout(FETCH_TIME, client.request::<KeySet>(request)).await??.keys)
}

fn decode(text: &str) -> Vec<u8> {
    BASE64_URL_SAFE_NO_PAD.decode(text).unwrap_or_default()
}

fn signed_claims(token: &str, keys: &[Key]) -> Option<Value> {
    let (signed, signature) = token.rsplit_once('.')?;
    keys.iter().find(|key| key.has_signed(signed.as_bytes(), &decode(signature)))?;
    serde_json::from_slice(&decode(signed.split_once('.')?.1)).ok()
}

impl Key {
    fn has_signed(&self, message: &[u8], signature: &[u8]) -> bool {
        let curve = match self.crv.as_str() {
            "P-256" => &ECDSA_P256_SHA256_FIXED,
            "P-384" => &ECDSA_P384_SHA384_FIXED,
            _ => {
                let key = RsaPublicKeyComponents { n: decode(&self.n), e: decode(&self.e) };
                return key.verify(&RSA_PKCS1_2048_8192_SHA256, message, signature).is_ok();
            }
        };
        let point = [vec![4], decode(&self.x), decode(&self.y)].concat();
        UnparsedPublicKey::new(curve, point).verify(message, signature).is_ok()
    }
}

fn check_claims(claims: &Value, pod_uid: &str, now_seconds: u64) -> Result<(), &'static str> {
    if claims["kubernetes.io"]["pod"]["uid"] != pod_uid {
        Err("another pod answers at its address")
    } else if !claims["aud"].as_array().is_some_and(|all| all.contains(&AUDIENCE.into())) {
        Err("its token is not for the audience handback (--pod-token-file)")
    } else if claims["exp"].as_u64().unwrap_or(0) < now_seconds {
        Err("its token has expired; check the clocks")
    } else {
        Ok(())
    }
}
