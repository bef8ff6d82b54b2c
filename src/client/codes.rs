//! Posts a code to a takeover's link, or to `/api/codes`.

use anyhow::Context;
use http::Method;
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{OperatorArgs, Remote, read};
use crate::handoff::Labels;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CodeReply {
    pub result: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    handoff_id: Option<String>,
}

pub struct CodeDestination {
    remote: Remote,
    path: &'static str,
}

impl CodeDestination {
    pub fn new(operator: &OperatorArgs, code_token: &Option<SecretString>) -> anyhow::Result<Self> {
        let (address, in_url) = operator.address()?;
        if address.path().trim_end_matches('/').rsplit('/').nth(1) == Some("h") {
            let token = in_url.context("the link is cut off: it needs its # and all after that")?;
            return Ok(Self { remote: Remote::link(address, &token)?, path: "/code" });
        }
        let code_token = code_token.clone().filter(|text| !text.expose_secret().trim().is_empty());
        let token = in_url.or(code_token).or(operator.token().map(Into::into)).context(
            "give --code-token or --operator-token, or a takeover's whole link as --url",
        )?;
        Ok(Self { remote: Remote::operator(address, &token)?, path: "/codes" })
    }

    pub async fn send(&self, text: &str, labels: &Labels) -> anyhow::Result<CodeReply> {
        let body = json!({"text": text, "labels": labels}).to_string();
        read(self.remote.send(Method::POST, self.path, body).await?)
    }
}
