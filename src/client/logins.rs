//! The operator's calls on saved logins.

use http::Method;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;

use super::Client;
use crate::{sharing::LoginName, store::Listed};

impl Client {
    pub async fn logins(&self) -> anyhow::Result<Vec<Listed>> {
        #[derive(Deserialize)]
        struct List {
            logins: Vec<Listed>,
        }
        Ok(self.call::<List>(Method::GET, "/logins", String::new()).await?.logins)
    }

    pub async fn forget_login(
        &self,
        name: &LoginName,
        owner: Option<&str>,
    ) -> anyhow::Result<Listed> {
        let encode = |text| utf8_percent_encode(text, NON_ALPHANUMERIC);
        let query = owner.map(|owner| format!("?owner={}", encode(owner))).unwrap_or_default();
        let path = format!("/logins/{}{query}", encode(name.as_str()));
        self.call(Method::DELETE, &path, String::new()).await
    }
}
