//! Makes what a sidecar says fit to show. No I/O.
//!
//! The hub builds every link itself, names the pod itself, and drops what is past its limits. It
//! never shortens a text, as a person must not approve half of an action.

use std::sync::Arc;

use super::receipts::ReceiptKey;
use crate::{
    code::MOST_TRIES,
    feed::{Agent, Entry},
    handoff::{Labels, Refusal, Via, options::check_labels},
    limits::Limits,
    net::token::Token,
    policy::NAMESPACE,
};

/// Room in a summary for the sentences that handback adds around a caller's text.
const SUMMARY_EXTRA: usize = 1024;
const MAX_NAME_CHARS: usize = 512;

/// A handoff with the hub's link in it.
pub struct Sanitized {
    pub entry: Arc<Entry>,
    /// The token of that link, while it is pending.
    pub token: Option<Token>,
}

pub struct Sanitizer<'a> {
    pub pod: &'a str,
    pub namespace: Option<&'a str>,
    pub public_url: &'a str,
    pub limits: &'a Limits,
    pub seal: &'a ReceiptKey,
    pub now: u64,
}

/// Safe in a path, a fragment, a header and a log line.
pub fn is_word(text: &str) -> bool {
    let plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
    (1..=128).contains(&text.len()) && text.bytes().all(plain)
}

pub fn is_origin(text: &str) -> bool {
    text.len() <= MAX_NAME_CHARS && text.bytes().all(|byte| byte.is_ascii_graphic())
}

pub fn fits(text: Option<&str>, most: usize) -> bool {
    text.is_none_or(|text| text.chars().nth(most).is_none())
}

impl Sanitizer<'_> {
    pub fn handoff(&self, mut entry: Entry) -> Result<Sanitized, &'static str> {
        let (record, most) = (&entry.record, self.limits.max_text_length);
        if !is_word(&record.handoff_id.0) || !is_word(record.target_id.as_ref()) {
            return Err("its id is malformed");
        }
        let texts = [&record.action, &record.note, &entry.who, &entry.person, &entry.raised_by]
            .map(Option::as_deref);
        if !texts.into_iter().chain([Some(&*record.reason)]).all(|text| fits(text, most))
            || !fits(Some(&record.summary), most + SUMMARY_EXTRA)
        {
            return Err("a text in it is too long (--max-text-length)");
        }
        if !is_origin(&entry.origin) || entry.code.as_ref().is_some_and(|c| !is_origin(&c.origin)) {
            return Err("its origin is malformed");
        }
        let is_of_rule = entry.via == Via::Policy;
        let is_ask_sound = match &entry.ask {
            Some(ask) => is_of_rule && ask.is_sound(),
            // The history does not keep what a rule caught.
            None => !(is_of_rule && entry.is_pending()),
        };
        if !is_ask_sound {
            return Err("what its rule asks is malformed");
        }
        self.check_labels(&record.labels, &entry.scope)
            .map_err(|_| "its labels are too many or too long (--max-labels)")?;

        let waits_for = record.waits_for.as_ref();
        if waits_for.is_some_and(|asked| !is_word(&asked.0)) {
            return Err("its waitsFor is malformed");
        }
        let (is_waiting, mut token) = (waits_for.is_some(), None);
        // One that waits for another has no link.
        if let (link, true) = (entry.record.url.take(), entry.is_pending() && !is_waiting) {
            let secret = link.as_deref().and_then(|link| Some(link.rsplit_once('#')?.1));
            let secret = secret.filter(|secret| is_word(secret)).ok_or("its link is malformed")?;
            token = Token::parse(&secret.into(), "a link's token").ok();
            let id = &entry.record.handoff_id;
            entry.record.url = Some(format!("{}/h/{id}#{secret}", self.public_url));
        }
        entry.receipts.retain(|channel, receipt| {
            let opened = self.seal.open((self.pod, &entry.record.handoff_id, channel), receipt);
            opened.map(|opened| *receipt = opened).is_some()
        });
        entry.code_tags.truncate(MOST_TRIES);
        entry.code_tags.retain(|tag| is_word(tag));
        entry.record.storage_state = None;
        entry.agent_id = entry.agent_id.filter(|id| is_word(id)).map(|id| agent_id(self.pod, &id));
        entry.scope = with_namespace(entry.scope, self.namespace);
        entry.pod = Some(self.pod.into());
        // A time in the future would pin it to the top of the recent outcomes.
        // The duration stays as it is, because it is right even if the pod's clock is not.
        entry.record.duration_ms = entry.record.duration_ms.min(self.now);
        entry.raised_at = entry.raised_at.min(self.now - entry.record.duration_ms);
        Ok(Sanitized { entry: Arc::new(entry), token })
    }

    /// The sidecar's labels come on top of as many as an agent may give.
    pub fn check_labels(&self, labels: &Labels, scope: &Labels) -> Result<(), Refusal> {
        let mut agents = labels.clone();
        agents.retain(|name, value| scope.get(name) != Some(value));
        check_labels(&agents, self.limits).and(check_labels(scope, self.limits))
    }

    pub fn agent(&self, agent: Agent) -> Result<Agent, &'static str> {
        if !is_word(&agent.agent_id) || self.check_labels(&agent.labels, &agent.scope).is_err() {
            return Err("its id or its labels are malformed");
        }
        Ok(Agent {
            agent_id: agent_id(self.pod, &agent.agent_id),
            connected_at: agent.connected_at.min(self.now),
            stopped: agent.stopped,
            disconnected: agent.disconnected,
            labels: agent.labels,
            scope: with_namespace(agent.scope, self.namespace),
            client: agent.client.map(|client| format!("{client:.MAX_NAME_CHARS$}")),
            pod: Some(self.pod.into()),
            origin: agent.origin.filter(|origin| is_origin(origin)),
            state: agent.state,
        })
    }
}

/// A sidecar's labels, with the namespace that Kubernetes reports in place of any that it claims.
pub fn with_namespace(mut labels: Labels, namespace: Option<&str>) -> Labels {
    labels.remove(NAMESPACE);
    labels.extend(namespace.map(|namespace| (NAMESPACE.into(), namespace.into())));
    labels
}

/// An agent's id on the hub begins with its pod, so no pod can speak for another's agent.
pub fn agent_id(pod: &str, own_id: &str) -> String {
    format!("{pod}/{own_id}")
}
