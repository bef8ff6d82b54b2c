//! Carries handback's own commands and sessions on the agent's socket, and takes every trace of
//! them out of what the agent reads.

use std::collections::{HashMap, HashSet, hash_map::Entry};

use serde::Deserialize;
use tokio::sync::{mpsc, oneshot};
use tokio_tungstenite::tungstenite::Utf8Bytes;

use super::{Call, CdpError, Event};
use crate::cdp::{
    self, SessionId, TargetId,
    envelope::{self, Command, Message, MessageKind},
    targets::{Attached, SessionRef, TargetInfo, TargetInfoReply},
};

/// Our ids count up from `i32::MIN`; clients count up from 1. An agent may still use these: its
/// commands in flight are skipped.
const IDS: std::ops::Range<i32> = i32::MIN..i32::MIN + (1 << 24);
const MAX_IN_FLIGHT: usize = 16_384;

/// What becomes of a message from the browser.
#[derive(Debug)]
pub enum Route {
    Agent,
    /// The agent reads this in its place.
    Masked(String),
    Ours,
    /// Ours, and these earlier messages, which waited for it, are to be routed again.
    Unblocked(Vec<Utf8Bytes>),
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct TargetRef {
    target_id: TargetId,
}

#[derive(Debug)]
struct PendingCall {
    session: String,
    reply: oneshot::Sender<Result<String, CdpError>>,
    adopt: Option<mpsc::Sender<Event>>,
    /// The target that it attaches to.
    target: Option<TargetId>,
}

#[derive(Debug)]
struct Hidden {
    /// The session at the top of its tree.
    top: String,
    target: Option<TargetId>,
    /// `None` once the receiver has fallen too far behind.
    events: Option<mpsc::Sender<Event>>,
}

#[derive(Debug, Default)]
pub struct Mux {
    counter: i32,
    pending: HashMap<i32, PendingCall>,
    /// How many commands the agent has in flight under each of our ids. Sessions may share one.
    agents_ids: HashMap<i32, usize>,
    /// Each attach to the browser makes a target, which an agent's discovery would report.
    own_targets: HashSet<TargetId>,
    hidden: HashMap<String, Hidden>,
    /// An attach event comes before the reply that says whose it is. It waits here, and so does all
    /// of the agent's that follows it.
    undecided: Vec<Utf8Bytes>,
}

impl Mux {
    pub fn is_idle(&self) -> bool {
        self.pending.is_empty() && self.hidden.is_empty() && self.own_targets.is_empty()
    }

    /// Returns the text to send.
    pub fn call(&mut self, call: Call) -> Option<String> {
        let Call { session, method, params, reply, adopt } = call;
        if self.pending.len() >= MAX_IN_FLIGHT {
            reply.send(Err(CdpError::Timeout)).ok();
            return None;
        }
        let id = self.free_id();
        let attach =
            (method == "Target.attachToTarget").then(|| cdp::decode::<TargetRef>(&params).ok());
        let text = envelope::command(id, &session, &method, &params);
        let target = attach.flatten().map(|attach| attach.target_id);
        self.pending.insert(id, PendingCall { session, reply, adopt, target });
        Some(text)
    }

    /// The target of one of our sessions.
    pub fn target_of(&self, session: &str) -> Option<&TargetId> {
        self.hidden.get(session)?.target.as_ref()
    }

    /// The tops of the trees that nobody owns, as when a raise is dropped in the middle of its attach.
    pub fn orphans(&self) -> Vec<String> {
        let is_orphan = |(id, hidden): &(&String, &Hidden)| {
            **id == hidden.top && hidden.events.as_ref().is_some_and(mpsc::Sender::is_closed)
        };
        self.hidden.iter().filter(is_orphan).map(|(id, _)| id.clone()).collect()
    }

    fn free_id(&mut self) -> i32 {
        loop {
            self.counter = (self.counter + 1) % IDS.len() as i32;
            let id = IDS.start + self.counter;
            if !self.pending.contains_key(&id) && !self.agents_ids.contains_key(&id) {
                return id;
            }
        }
    }

    /// Chromium's own error for a command that would reach one of our sessions or take our reply.
    pub fn refusal(&mut self, command: &Command) -> Option<String> {
        let (id, session) = (command.id, command.session());
        if !self.hidden.is_empty() && self.hidden.contains_key(session) {
            return Some(envelope::error(id, "", -32001, "Session with given id not found."));
        }
        if !IDS.contains(&id) {
            return None;
        }
        if self.pending.contains_key(&id) || self.agents_ids.len() >= MAX_IN_FLIGHT {
            return Some(envelope::error(
                id,
                session,
                -32600,
                "Duplicate `id` in protocol request",
            ));
        }
        *self.agents_ids.entry(id).or_default() += 1;
        None
    }

    /// Notes that the agent is being sent this message.
    pub fn answered(&mut self, message: &Message) {
        if let Some(Entry::Occupied(mut count)) = message.id().map(|id| self.agents_ids.entry(id)) {
            *count.get_mut() -= 1;
            if *count.get() == 0 {
                count.remove();
            }
        }
    }

    /// `shared` says whether the agent has a session on a target too.
    pub fn route(
        &mut self,
        text: &Utf8Bytes,
        message: &Message,
        shared: impl Fn(&TargetId) -> bool,
    ) -> Route {
        if let Some(id) = message.id().filter(|id| IDS.contains(id)) {
            if let Some(pending) = self.pending.remove(&id) {
                return self.replied(pending, message);
            }
            if !self.agents_ids.contains_key(&id) {
                return Route::Ours;
            }
        }
        if self.hidden.contains_key(message.session) {
            self.deliver(message);
            return Route::Ours;
        }
        if !self.undecided.is_empty() {
            self.undecided.push(text.clone());
            return Route::Ours;
        }
        match message.kind {
            MessageKind::Event("Target.attachedToTarget") if message.session.is_empty() => {
                self.attached_at_root(text, message.body)
            }
            MessageKind::Event("Target.detachedFromTarget") => self.detached_at_root(message.body),
            MessageKind::Event("Target.targetInfoChanged") => self.mask(text, message.body, shared),
            MessageKind::Event("Target.targetCreated") => self.created(text, message.body),
            MessageKind::Event("Target.targetDestroyed") => match cdp::decode(message.body) {
                Ok(TargetRef { target_id }) if self.own_targets.remove(&target_id) => Route::Ours,
                _ => Route::Agent,
            },
            _ => {
                self.answered(message);
                Route::Agent
            }
        }
    }

    fn replied(&mut self, pending: PendingCall, message: &Message) -> Route {
        #[derive(Deserialize)]
        struct ErrorBody {
            message: String,
        }
        let PendingCall { reply, adopt, target, .. } = pending;
        let adopts = adopt.is_some();
        if let (Some(events), Ok(SessionRef { session_id })) = (adopt, cdp::decode(message.body)) {
            self.claim_target(&session_id);
            let top = String::from(session_id);
            self.hidden.insert(top.clone(), Hidden { top, target, events: Some(events) });
        }
        if !reply.is_closed() {
            let result = match message.kind {
                MessageKind::Result(_) => Ok(message.body.to_owned()),
                _ => Err(cdp::decode(message.body)
                    .map_or(CdpError::Unreadable, |failure: ErrorBody| {
                        CdpError::Browser(failure.message)
                    })),
            };
            reply.send(result).ok();
        }
        if adopts { Route::Unblocked(std::mem::take(&mut self.undecided)) } else { Route::Ours }
    }

    fn deliver(&mut self, message: &Message) {
        let (MessageKind::Event(method), Some(hidden)) =
            (message.kind, self.hidden.get(message.session))
        else {
            return;
        };
        let (top, events) = (hidden.top.clone(), hidden.events.clone());
        let session = message.session.to_owned().into();
        let event = Event { session, method: method.into(), params: message.body.into() };
        if method == "Target.attachedToTarget"
            && let Some(Attached { session_id, target_info, .. }) = event.parse()
        {
            let (top, target, events) = (top.clone(), Some(target_info.target_id), events.clone());
            self.hidden.insert(session_id.into(), Hidden { top, target, events });
        } else if method == "Target.detachedFromTarget"
            && let Some(SessionRef { session_id }) = event.parse()
        {
            self.forget(|id, _| id == session_id.as_ref());
        }
        if events.is_some_and(|events| events.try_send(event).is_err()) {
            let tree = self.hidden.values_mut().filter(|hidden| hidden.top == top);
            tree.for_each(|hidden| hidden.events = None);
        }
    }

    /// Chromium never answers what is in flight on a session that ends.
    fn forget(&mut self, ended: impl Fn(&str, &Hidden) -> bool) {
        let gone: HashMap<_, _> = self.hidden.extract_if(|id, hidden| ended(id, hidden)).collect();
        self.pending.retain(|_, pending| !gone.contains_key(&pending.session));
    }

    fn created(&mut self, text: &Utf8Bytes, body: &str) -> Route {
        match cdp::decode(body) {
            Ok(TargetInfoReply { target_info: info })
                if self.own_targets.contains(&info.target_id) =>
            {
                Route::Ours
            }
            Ok(TargetInfoReply { target_info: info }) if info.kind == "browser" => {
                self.postpone(text, &info)
            }
            _ => Route::Agent,
        }
    }

    /// Finds the browser target of our new session, if discovery has announced one.
    fn claim_target(&mut self, session: &SessionId) {
        let waiting = || self.undecided.iter().map(|text| Message::peek(text));
        let mut attached =
            waiting().filter_map(|message| cdp::decode::<Attached>(message.body).ok());
        let ours = attached
            .find(|event| event.session_id == *session && event.target_info.kind == "browser");
        let was_announced = |target: &TargetId| {
            waiting().any(|message| {
                message.kind == MessageKind::Event("Target.targetCreated")
                    && message.body.contains(target.as_ref())
            })
        };
        let target = ours.map(|event| event.target_info.target_id).filter(was_announced);
        self.own_targets.extend(target);
    }

    fn attached_at_root(&mut self, text: &Utf8Bytes, body: &str) -> Route {
        let Ok(Attached { session_id, target_info: info, .. }) = cdp::decode(body) else {
            return Route::Agent;
        };
        if self.hidden.contains_key(session_id.as_ref()) {
            return Route::Ours;
        }
        self.postpone(text, &info)
    }

    fn postpone(&mut self, text: &Utf8Bytes, info: &TargetInfo) -> Route {
        let may_be_ours = |pending: &PendingCall| {
            let same = pending.target.as_ref().map(|target| *target == info.target_id);
            pending.adopt.is_some() && same.unwrap_or(info.kind == "browser")
        };
        if !self.pending.values().any(may_be_ours) {
            return Route::Agent;
        }
        self.undecided.push(text.clone());
        Route::Ours
    }

    fn detached_at_root(&mut self, body: &str) -> Route {
        let Ok(SessionRef { session_id }) = cdp::decode(body) else { return Route::Agent };
        let ended = session_id.as_ref();
        if !self.hidden.contains_key(ended) {
            self.pending.retain(|_, pending| pending.session != ended);
            return Route::Agent;
        }
        self.forget(|_, hidden| hidden.top == ended);
        Route::Ours
    }

    /// A target that only we hold must not look attached, nor be announced for having become so.
    fn mask(&self, text: &str, body: &str, shared: impl Fn(&TargetId) -> bool) -> Route {
        let Ok(TargetInfoReply { target_info: info }) = cdp::decode(body) else {
            return Route::Agent;
        };
        if self.own_targets.contains(&info.target_id) {
            return Route::Ours;
        }
        let target = Some(info.target_id);
        let attaching = self.pending.values().any(|pending| pending.target == target);
        let held = self.hidden.values().any(|hidden| hidden.target == target);
        if !(attaching || held) || target.as_ref().is_some_and(shared) {
            Route::Agent
        } else if info.attached == held {
            Route::Masked(text.replacen(r#""attached":true"#, r#""attached":false"#, 1))
        } else if attaching == info.attached {
            Route::Ours
        } else {
            Route::Agent
        }
    }
}
