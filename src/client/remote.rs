//! One port of a running handback, over HTTP.

use std::time::Duration;

use anyhow::anyhow;
use bytes::Bytes;
use http::{HeaderValue, Method, StatusCode, header};
use secrecy::{ExposeSecret, SecretString};

use super::{LONGEST_WAIT, PendingList, read};
use crate::{
    handoff::{Code, Refusal},
    human_port::HumanArgs,
    net::{self, token::Token},
    upstream::{self, Address},
};

const ANSWER_TIME: Duration = LONGEST_WAIT.saturating_mul(3);
const HUMAN_PORT: u16 = 9224;

pub struct Remote {
    http: reqwest::Client,
    address: Address,
    /// What an ingress puts before every path.
    prefix: String,
    authorization: Option<HeaderValue>,
}

impl Remote {
    /// Takes the address as an agent would, so its path and query may be the browser's.
    pub fn agent_port(address: &Address, token: Option<&SecretString>) -> anyhow::Result<Self> {
        let mut query = address.url().query_pairs();
        let in_query = query.find(|(name, _)| name == "handback_token").map(|(_, token)| token);
        let token = in_query.map(|token| SecretString::from(&*token)).or(token.cloned());
        Self::new(address.clone(), String::new(), token.as_ref(), "--agent-token")
    }

    /// The human port of the same handback. `None` without an operator's token.
    pub fn human_port(&self, human: &HumanArgs) -> anyhow::Result<Option<Self>> {
        let Some(token) = &human.operator_token else { return Ok(None) };
        let mut beside = self.address.url().clone();
        let port = Some(human.human_listen.port()).filter(|port| *port != 0);
        beside.set_port(port.or(Some(HUMAN_PORT))).ok();
        beside.set_path("");
        let url = human.reach.public_url.as_ref().unwrap_or(&beside);
        let address =
            Address::parse(url.as_str()).map_err(|cause| anyhow!("--public-url: {cause}"))?;
        Self::operator(address, token).map(Some)
    }

    /// A human port's `/api`, which has the agent port's routes.
    pub fn operator(address: Address, token: &SecretString) -> anyhow::Result<Self> {
        let prefix = format!("{}/api", address.path().trim_end_matches('/'));
        Self::new(address, prefix, Some(token), "--operator-token")
    }

    /// The routes under a handoff's link.
    pub fn link(address: Address, token: &SecretString) -> anyhow::Result<Self> {
        let prefix = address.path().trim_end_matches('/').into();
        Self::new(address, prefix, Some(token), "the link's token")
    }

    fn new(
        address: Address,
        prefix: String,
        token: Option<&SecretString>,
        flag: &str,
    ) -> anyhow::Result<Self> {
        let token = token.filter(|token| !token.expose_secret().trim().is_empty());
        let authorization = match token {
            Some(token) => {
                Some(format!("Bearer {}", Token::parse(token, flag)?.expose()).try_into()?)
            }
            None => address.credentials.clone(),
        };
        let http = upstream::client(&address).map_err(|cause| anyhow!(cause))?;
        Ok(Self { http, address, prefix, authorization })
    }

    /// For a CDP connection to it.
    pub fn address_with_token(&self) -> Address {
        let mut address = self.address.clone();
        address.credentials.clone_from(&self.authorization);
        address
    }

    /// Only a handback answers `/handoffs`, or refuses it with a code of its own.
    pub async fn is_handback(&self) -> anyhow::Result<bool> {
        let answer = self.send(Method::GET, "/handoffs", String::new()).await.map_err(|fault| {
            anyhow!(
                "{fault}\nStart `handback proxy`, or name a running one or a browser with --cdp."
            )
        })?;
        match read::<PendingList>(answer).map_err(anyhow::Error::downcast::<Refusal>) {
            Ok(_) => Ok(true),
            Err(Ok(Refusal { code: Code::Unauthorized | Code::RateLimited, .. })) => {
                Err(anyhow!("the handback at {} needs its token: give --agent-token", self.address))
            }
            Err(Ok(Refusal { code: Code::NotFound, .. })) => Err(anyhow!(
                "{} is another of handback's ports, not its agent port; `list` and `cancel` take a dashboard's as --url",
                self.address
            )),
            Err(Ok(refusal)) => Err(refusal.into()),
            Err(Err(_)) => Ok(false),
        }
    }

    pub async fn send(
        &self,
        method: Method,
        path: &str,
        body: String,
    ) -> anyhow::Result<(StatusCode, Bytes)> {
        let url = self.address.url().join(&format!("{}{path}", self.prefix))?;
        let mut request = self.http.request(method, url).body(body).timeout(ANSWER_TIME);
        let mut headers = self.address.headers.clone();
        if let Some(authorization) = &self.authorization {
            headers.insert(header::AUTHORIZATION, authorization.clone());
        }
        request = request.headers(headers);
        let answer = async {
            let answer = request.send().await?;
            Ok((answer.status(), answer.bytes().await?))
        };
        answer.await.map_err(|cause: reqwest::Error| {
            anyhow!("no answer from {}: {}", self.address, net::explain(cause.without_url()))
        })
    }
}
