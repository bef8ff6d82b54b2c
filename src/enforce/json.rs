//! The rules on the browser's `/json/*` routes, each of which does what a command does.

use std::sync::Arc;

use percent_encoding::percent_decode_str;
use serde_json::json;

use super::Enforcement;
use crate::{
    cdp::TargetId, handoff::Refusal, registry::Caught, routing::check_address,
    upstream::address::pairs,
};

impl Enforcement {
    /// Completes once the rules let this request go to the browser.
    pub async fn check_route(
        self: &Arc<Self>,
        route: &str,
        target: Option<&TargetId>,
        query: Option<&str>,
    ) -> Result<(), Refusal> {
        let policy = self.registry.policy.borrow().clone();
        // The query of `/json/new` is the address to open.
        let decode = |pair| percent_decode_str(pair).decode_utf8_lossy();
        let addresses: Vec<_> = pairs(query).map(decode).collect();
        let (method, params) = match route {
            "new" => ("Target.createTarget", json!({"url": addresses.first()})),
            "close" => ("Target.closeTarget", json!({"targetId": target})),
            "activate" => ("Target.activateTarget", json!({"targetId": target})),
            "list" => ("Target.getTargets", json!({})),
            _ => return Ok(()),
        };
        if route == "new" && policy.restricts() {
            addresses.iter().try_for_each(|address| check_address(address))?;
        }
        if route != "list" && policy.gates_requests() {
            self.guard_upstream().await?;
        }
        let Some(rule) = policy.rule_for_command(method).cloned() else { return Ok(()) };
        let subject = self.registry.show_command(method, &params.to_string());
        let caught =
            Caught { rule, subject, tab: target.cloned(), context: None, connection: None };
        let ruling = self.registry.ask_for_rule(caught).await;
        if ruling.is_allowed() { Ok(()) } else { Err(ruling.refusal()) }
    }
}
