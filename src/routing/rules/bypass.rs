//! The commands that would get round the rules. No policy can allow them.

use std::collections::VecDeque;

use chromiumoxide_cdp::cdp::browser_protocol::{fetch::FailRequestParams, network::ErrorReason};
use serde::{
    Deserialize,
    de::{DeserializeOwned, IgnoredAny},
};
use serde_json::Value;
use url::Url;

use super::Unwrapped;
use crate::{
    cdp::{
        self, SessionId, TargetId,
        envelope::{Message, MessageKind},
        sessions::Sessions,
        wrapping,
    },
    handoff::{Code, Refusal, filter::Action},
    policy::{PARKING, Policy},
};

const MOST_PAUSED: usize = 4096;
const CONTINUE: &str = "Fetch.continueRequest";

#[derive(Default)]
pub(super) struct Bypasses {
    /// Requests to hosts that no rule names, which the agent has paused on the browser's target.
    harmless: VecDeque<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Continue {
    request_id: String,
    url: Option<String>,
    method: Option<IgnoredAny>,
    post_data: Option<IgnoredAny>,
    headers: Option<IgnoredAny>,
}

impl Bypasses {
    pub fn follow(&mut self, message: &Message, policy: &Policy, sessions: &Sessions) {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Paused {
            request_id: String,
            request: Addressed,
        }
        if message.kind == MessageKind::Event("Fetch.requestPaused")
            && may_be_the_browser(message.session, sessions)
            && let Ok(Paused { request_id, request }) = cdp::decode(message.body)
        {
            // A redirect may pause again under the same id.
            self.harmless.retain(|known| *known != request_id);
            if is_harmless(&request.url, policy) {
                self.harmless.push_back(request_id);
                self.harmless.drain(..self.harmless.len().saturating_sub(MOST_PAUSED));
            }
        }
    }

    pub fn check(
        &mut self,
        command: &Unwrapped,
        policy: &Policy,
        sessions: &Sessions,
    ) -> Result<(), Refusal> {
        match &*command.inner.method {
            wrapping::SEND => Err(refusal("a wrapped command that cannot be read")),
            "Target.exposeDevToolsProtocol"
            | "Target.openDevTools"
            | "Target.setRemoteLocations"
            | "Extensions.loadUnpacked" => Err(refusal("a second way to command the browser")),
            "Page.navigate" | "Target.createTarget" => {
                check_address(&params::<Addressed>(command)?.url)
            }
            _ if !policy.gates_requests() => Ok(()),
            "Network.loadNetworkResource" => Err(refusal("a request that no page makes")),
            "Target.createBrowserContext" => check_context(command),
            "Target.detachFromTarget" => check_detach(command, sessions),
            "Tracing.start" => check_trace(command),
            CONTINUE => self.check_continue(command, policy, sessions),
            _ => Ok(()),
        }
    }

    /// Chromium runs a page's interception before ours, but the browser's in any order.
    fn check_continue(
        &mut self,
        command: &Unwrapped,
        policy: &Policy,
        sessions: &Sessions,
    ) -> Result<(), Refusal> {
        let is_direct = command.wrapping.depth() <= 1
            && (!command.is_wrapped() || command.inner.session().is_empty());
        let is_known = !command.is_wrapped() || command.wrapping.session().is_some();
        if is_direct && is_known && !may_be_the_browser(command.session, sessions) {
            return Ok(());
        }
        let Continue { request_id, url, method, post_data, headers } = params(command)?;
        let place = self.harmless.iter().position(|known| *known == request_id);
        let was_harmless = place.and_then(|place| self.harmless.remove(place)).is_some();
        let changes = url.is_some() || method.or(post_data).or(headers).is_some();
        if changes && !(was_harmless && url.is_none_or(|url| is_harmless(&url, policy))) {
            return Err(refusal(
                "changing a request to a gated host from the browser's session (use the page's)",
            ));
        }
        Ok(())
    }
}

/// Ends the request whose change was refused, so that its page does not wait for it.
pub(super) fn fail_request(command: &Unwrapped) -> Option<Action> {
    if command.outer.method != CONTINUE {
        return None;
    }
    let Continue { request_id, .. } = params(command).ok()?;
    let fail = FailRequestParams::new(request_id, ErrorReason::BlockedByClient);
    Some(Action::send(SessionId::new(command.session), &fail))
}

/// Refuses the browser's own pages and its files, which hold its settings and its cookies.
pub fn check_address(address: &str) -> Result<(), Refusal> {
    // As browsers read an address, whether or not the rest of it is valid.
    let start = address.chars().filter(|c| *c > ' ').take(32).collect::<String>().to_lowercase();
    let is_scheme = |text: &str| text.chars().all(|c| c.is_alphanumeric() || "+-.".contains(c));
    match start.split_once(':').filter(|(scheme, _)| is_scheme(scheme)) {
        None | Some(("http" | "https" | "data" | "blob" | "javascript", _)) => Ok(()),
        Some(("about", page)) if page.split(['?', '#']).next() == Some("blank") => Ok(()),
        Some((scheme, _)) => Err(refusal(&format!("opening a {scheme}: address"))),
    }
}

fn check_context(command: &Unwrapped) -> Result<(), Refusal> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct NewContext {
        proxy_server: Option<String>,
    }
    match params::<NewContext>(command)?.proxy_server {
        Some(proxy) if !proxy.is_empty() => Err(refusal("a context with a proxy of its own")),
        _ => Ok(()),
    }
}

/// The agent cannot learn the ids of our sessions, but it can learn those of their targets.
fn check_detach(command: &Unwrapped, sessions: &Sessions) -> Result<(), Refusal> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Detach {
        session_id: Option<SessionId>,
        target_id: Option<TargetId>,
    }
    let Detach { session_id: None, target_id: Some(target) } = params(command)? else {
        return Ok(());
    };
    match sessions.on_target(&target) {
        Some(node) if node.kind != "browser" => Ok(()),
        _ => Err(refusal("detaching a session that is not named by its sessionId")),
    }
}

fn check_trace(command: &Unwrapped) -> Result<(), Refusal> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Trace {
        categories: Option<Value>,
        trace_config: Option<Value>,
        perfetto_config: Option<IgnoredAny>,
    }
    let Trace { categories, trace_config, perfetto_config } = params(command)?;
    let asked = Value::from_iter([categories, trace_config]).to_string();
    let is_telling = |category: &str| {
        category.contains("disabled-by-default")
            && (category.contains("netlog") || category.contains(['*', '?']))
    };
    if perfetto_config.is_some() || asked.split([',', '"']).any(is_telling) {
        return Err(refusal("a trace that may hold cookies"));
    }
    Ok(())
}

#[derive(Deserialize)]
struct Addressed {
    #[serde(default)]
    url: String,
}

/// A repeated key is an error, as Chromium might take the other one.
fn params<T: DeserializeOwned>(command: &Unwrapped) -> Result<T, Refusal> {
    cdp::decode(command.inner.params()).map_err(|_| refusal("a command that cannot be read"))
}

fn may_be_the_browser(session: &str, sessions: &Sessions) -> bool {
    sessions.get(session).is_none_or(|node| node.kind == "browser")
}

fn is_harmless(address: &str, policy: &Policy) -> bool {
    Url::parse(address).is_ok_and(|url| {
        !url.as_str().starts_with(PARKING)
            && !policy.gates_cookie(url.host_str().unwrap_or_default())
    })
}

fn refusal(what: &str) -> Refusal {
    Code::PolicyDenied.because(format!("{what} could get round the rules. Do not try it again."))
}
