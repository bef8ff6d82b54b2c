//! `--raise-on-header`, and the policy's walls that an address alone names.
//!
//! A page's response waits in the browser until the pause holds, so the agent
//! never gets to act on the page that it announces.

use std::sync::Arc;

use chromiumoxide_cdp::cdp::browser_protocol::{fetch, network::ResourceType, target};
use http::HeaderName;
use serde::Deserialize;

use super::{AutoRaiser, Obstacle, Site, Trigger};
use crate::{
    cdp::{TargetId, targets::TargetInfoReply},
    handoff::origin,
    lock,
    page::walls::reason_for,
    policy::SiteWall,
    registry::Connection,
    relay::CdpError,
};

/// A response header that stands for a wall. Without a value, any will do.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct HeaderRule {
    name: String,
    value: String,
}

impl HeaderRule {
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        let (name, value) = text.split_once(':').unwrap_or((text, ""));
        let mark = Self { name: name.trim().to_lowercase(), value: value.trim().to_lowercase() };
        if !text.trim().is_empty() && mark.name.parse::<HeaderName>().is_err() {
            return Err("write a header like 'cf-mitigated: challenge'");
        }
        Ok(mark)
    }

    /// An empty line of the variable.
    pub fn is_blank(&self) -> bool {
        self.name.is_empty()
    }

    /// The value may be the header's whole value, or one of a list.
    pub fn fits(&self, name: &str, value: &str) -> bool {
        let is_value = |text: &str| text.trim().to_lowercase() == self.value;
        name.eq_ignore_ascii_case(&self.name)
            && (self.value.is_empty() || is_value(value) || value.split([',', '\n']).any(is_value))
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PausedResponse {
    request_id: String,
    /// A top frame's id is its tab's.
    frame_id: TargetId,
    request: PausedRequest,
    #[serde(default)]
    response_status_code: u16,
    #[serde(default)]
    response_headers: Vec<Header>,
}

#[derive(Deserialize)]
struct PausedRequest {
    url: String,
}

#[derive(Deserialize)]
struct Header {
    name: String,
    value: String,
}

/// Completes once the browser reports every document's response, also in tabs yet to be opened.
pub async fn watch(auto: Arc<AutoRaiser>, connection: Arc<Connection>) -> Result<(), CdpError> {
    let relay = &connection.relay;
    let TargetInfoReply { target_info: root } =
        relay.root().call(target::GetTargetInfoParams::default()).await?;
    let mut attachment = relay.attach(&root.target_id).await?;
    let documents = fetch::RequestPattern {
        url_pattern: None,
        resource_type: Some(ResourceType::Document),
        request_stage: Some(fetch::RequestStage::Response),
    };
    attachment.browser.send(fetch::EnableParams::builder().pattern(documents).build()).await?;
    tokio::spawn(async move {
        // The whole attachment must live here: dropping any of it detaches.
        let attachment = &mut attachment;
        while let Some(event) = attachment.events.recv().await {
            let Some(paused) = event.parse::<PausedResponse>() else { continue };
            let (auto, connection) = (auto.clone(), connection.clone());
            let session = attachment.browser.clone();
            tokio::spawn(async move {
                consider(&auto, &connection, &paused).await;
                session.send_and_forget(fetch::ContinueRequestParams::new(paused.request_id));
            });
        }
    });
    Ok(())
}

async fn consider(
    auto: &Arc<AutoRaiser>,
    connection: &Arc<Connection>,
    paused: &PausedResponse,
) -> Option<()> {
    // A failure or a redirect puts no page in front of anyone.
    if !matches!(paused.response_status_code, 200..300 | 400..) {
        return None;
    }
    let tab = connection.describe(&paused.frame_id).await.ok().filter(|tab| tab.is_page())?;
    let site = Site { context: tab.browser_context_id?, origin: origin(&paused.request.url) };
    let (url, policy) = (paused.request.url.parse().ok()?, auto.registry.policy.borrow().clone());
    let is_it = |wall: &&SiteWall| {
        wall.selector.is_none() && wall.url.as_ref().is_some_and(|it| it.may_fit_url(&url))
    };
    if let Some(wall) = policy.walls.iter().find(is_it) {
        let reason = reason_for(wall, &site.origin);
        auto.raise(connection, (&tab.target_id, site), Obstacle::Arriving, &reason).await;
        return Some(());
    }
    let headers = &paused.response_headers;
    let is_sent = |mark: &&HeaderRule| headers.iter().any(|one| mark.fits(&one.name, &one.value));
    match auto.marks.iter().find(is_sent) {
        Some(HeaderRule { name, .. }) => {
            let reason = format!("Get past the check on {} (it sent {name})", site.origin);
            let marked = Obstacle::Marked(auto.marks.clone());
            auto.raise(connection, (&tab.target_id, site), marked, &reason).await;
        }
        None => lock(&auto.throttle).is_clear(&site, Trigger::Header),
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use super::HeaderRule;

    #[test]
    fn a_header_is_matched_in_any_letter_case_but_never_in_part() {
        let mark = HeaderRule::parse(" CF-Mitigated :Challenge\r").unwrap();
        assert!(
            mark.fits("cf-mitigated", "challenge") && mark.fits("CF-MITIGATED", "a, CHALLENGE")
        );
        assert!(!mark.fits("cf-mitigated", "no-challenge") && !mark.fits("x", "challenge"));
        assert!(HeaderRule::parse("x-wall").unwrap().fits("X-Wall", "anything"));
        assert!(HeaderRule::parse("x-wall=1").is_err() && HeaderRule::parse(": 1").is_err());
    }
}
