//! Whether a tab's page looks signed in or out. The rules are in `standing.js`.

use std::time::Duration;

use serde::Deserialize;
use serde_json::json;
use tokio::time::{sleep, timeout};

use super::probe::Worlds;
use crate::{cdp::TargetId, relay::Session};

/// A page with an open dialog never answers.
const ANSWER_TIME: Duration = Duration::from_secs(3);
const ASK_AGAIN: Duration = Duration::from_millis(25);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Standing {
    pub address: String,
    /// Without digits, which often count something.
    pub title: String,
    /// Since the document was asked for.
    pub age_ms: f64,
    pub status: u16,
    pub was_redirected: bool,
    is_parsed: bool,
    pub asks_for_password: bool,
    pub offers_sign_in: bool,
    pub offers_sign_out: bool,
}

impl Standing {
    /// Waits for a document that is on its way. `None` if the page will not say.
    pub async fn of(page: &Session, tab: &TargetId) -> Option<Self> {
        let asking = async {
            let mut worlds = Worlds::default();
            loop {
                match worlds.ask::<Self>((page, tab.as_ref()), "standing", json!([])).await {
                    Ok((_, standing)) if standing.is_parsed => return Some(standing),
                    Err(crate::relay::CdpError::Closed) => return None,
                    _ => sleep(ASK_AGAIN).await,
                }
            }
        };
        timeout(ANSWER_TIME, asking).await.ok()?
    }

    pub fn looks_signed_out(&self) -> bool {
        self.offers_sign_in && !self.offers_sign_out
    }
}
