//! How to speak to the script that watches a document's secret fields (`page/shield.js`). The
//! person's session starts it, and from then on any session of that target can ask it.

use std::sync::LazyLock;

use chromiumoxide_cdp::cdp::{
    browser_protocol::page::AddScriptToEvaluateOnNewDocumentParams,
    js_protocol::runtime::{EvaluateParams, ExecutionContextId},
};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::json;

use super::CdpError;
use crate::{cdp::WORLD_NAME, handoff::shield::PageReport, net::token};

const SCRIPT: &str = include_str!("../page/shield.js");

/// The DOM event by which another isolated world asks whether an element holds a secret. A page
/// cannot listen for a name that it does not know.
pub static ASK_EVENT: LazyLock<String> =
    LazyLock::new(|| format!("{:x}", u128::from_le_bytes(token::random())));

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Reply {
    result: Returned,
    exception_details: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Returned {
    value: Option<PageReport>,
}

/// An expression for the script's orders, which starts it unless the document has it.
pub fn start() -> String {
    let script = SCRIPT.trim_end().trim_end_matches(';');
    format!("(globalThis.handbackSecrets ??= ({script})({}))", json!(*ASK_EVENT))
}

/// Masks these secrets in the frames of one origin. No other command runs a script in an isolated
/// world without first waiting to be told the world's id.
pub fn mask_echoes(origin: &str, secrets: &[&str]) -> AddScriptToEvaluateOnNewDocumentParams {
    let (origin, secrets) = (json!(origin), json!(secrets));
    let source = format!("if (location.origin === {origin}) {}.maskEchoes({secrets})", start());
    let mut add = AddScriptToEvaluateOnNewDocumentParams::new(source);
    (add.world_name, add.run_immediately) = (Some(WORLD_NAME.into()), Some(true));
    add
}

/// An expression that calls the script. It gives `undefined` in any other document, which the same
/// context id may name after a navigation.
pub fn order(document: &str, call: &str) -> String {
    format!("globalThis.handbackSecrets?.ordersOf({})?.{call}", json!(document))
}

pub fn evaluate(world: i64, expression: String) -> EvaluateParams {
    let mut evaluate = EvaluateParams::new(expression);
    evaluate.context_id = Some(ExecutionContextId::new(world));
    (evaluate.return_by_value, evaluate.silent) = (Some(true), Some(true));
    evaluate
}

/// `None` if the document has gone.
pub fn report_in(reply: Result<Reply, CdpError>) -> Result<Option<PageReport>, CdpError> {
    const GONE: [&str; 4] =
        ["Cannot find context", "context was destroyed", "navigated or closed", "not found"];
    match reply {
        Ok(Reply { exception_details: Some(_), .. }) => Err(CdpError::Unreadable),
        Ok(Reply { result, .. }) => Ok(result.value),
        Err(CdpError::Browser(cause)) if GONE.iter().any(|words| cause.contains(words)) => Ok(None),
        Err(error) => Err(error),
    }
}
