//! Carries handback's own commands and sessions on the agent's socket, and takes every trace of
//! them out of what the agent reads.

mod hidden_tabs;

use std::{
    collections::{HashMap, HashSet, VecDeque, hash_map::Entry},
    sync::Arc,
};

use serde::{Deserialize, de::DeserializeOwned};

pub use self::hidden_tabs::HiddenTab;
use super::Output;
use crate::cdp::{
    self, SessionId, TargetId,
    envelope::{self, Command, Message, MessageKind},
    targets::{Attached, SessionRef, TargetInfo, TargetInfoReply},
};
use crate::handoff::filter::Action;

/// Our ids count up from `i32::MIN`; clients count up from 1. An agent may still use these: its
/// commands in flight are skipped.
const IDS: std::ops::Range<i32> = i32::MIN..i32::MIN + (1 << 24);
const MAX_IN_FLIGHT: usize = 16_384;

#[derive(Debug, Clone, thiserror::Error)]
pub enum CdpError {
    #[error("the browser answered: {0}")]
    Browser(String),
    #[error("the browser's session or connection closed")]
    Closed,
    #[error("the browser did not answer in time")]
    Timeout,
    #[error("the browser's answer could not be read")]
    Unreadable,
}

/// One command of ours.
#[derive(Debug)]
pub struct Call<R, L> {
    pub session: SessionId,
    pub method: String,
    pub params: String,
    pub reply: Option<R>,
    /// For an attach at the root: gets the events of the new session and of all below it.
    pub adopt: Option<L>,
}

#[derive(Clone)]
pub struct Event {
    /// The session that it came on.
    pub session: SessionId,
    pub method: String,
    /// The raw `params`.
    pub params: String,
}

impl Event {
    pub fn parse<T: DeserializeOwned>(&self) -> Option<T> {
        cdp::decode(&self.params).ok()
    }
}

/// Leaves out the parameters, which hold frames and page text.
impl std::fmt::Debug for Event {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Event({})", self.method)
    }
}

type Outputs<R, L> = VecDeque<Output<R, L>>;

/// What becomes of a message from the browser.
#[derive(Debug)]
pub enum Route {
    Agent,
    /// The agent reads this in its place.
    Masked(String),
    Ours,
    /// Ours, and these earlier messages, which waited for it, are to be routed again.
    Unblocked(Vec<String>),
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct TargetRef {
    target_id: TargetId,
}

#[derive(Debug)]
struct PendingCall<R, L> {
    session: SessionId,
    reply: Option<R>,
    adopt: Option<L>,
    /// The target that it attaches to.
    target: Option<TargetId>,
    /// Of an [`Action::Ask`].
    ticket: Option<u64>,
}

#[derive(Debug)]
struct Hidden<L> {
    /// The session at the top of its tree.
    top: SessionId,
    target: Option<TargetId>,
    /// `None` once the listener has fallen too far behind.
    events: Option<L>,
}

#[derive(Debug)]
pub struct Mux<R, L> {
    counter: i32,
    pending: HashMap<i32, PendingCall<R, L>>,
    /// How many commands the agent has in flight under each of our ids. Sessions may share one.
    agents_ids: HashMap<i32, usize>,
    /// Each attach to the browser makes a target, which an agent's discovery would report.
    own_targets: HashSet<TargetId>,
    hidden: HashMap<SessionId, Hidden<L>>,
    hidden_tabs: Arc<[HiddenTab]>,
    /// An attach event comes before the reply that says whose it is. It waits here, and so does all
    /// of the agent's that follows it.
    undecided: Vec<String>,
    undecided_bytes: usize,
    max_undecided_bytes: usize,
}

impl<R, L: Clone> Mux<R, L> {
    pub(super) fn new(max_undecided_bytes: usize) -> Self {
        let (counter, pending, agents_ids, own_targets, hidden, undecided, undecided_bytes) =
            Default::default();
        Self {
            counter,
            pending,
            agents_ids,
            own_targets,
            hidden,
            hidden_tabs: Arc::new([]),
            undecided,
            undecided_bytes,
            max_undecided_bytes,
        }
    }

    /// Drops every caller and listener.
    pub fn clear(&mut self) {
        *self = Self::new(self.max_undecided_bytes);
    }

    pub fn is_idle(&self) -> bool {
        self.pending.is_empty() && self.hidden.is_empty() && self.own_targets.is_empty()
    }

    pub(super) fn call(
        &mut self,
        call: Call<R, L>,
        ticket: Option<u64>,
        outputs: &mut Outputs<R, L>,
    ) {
        let Call { session, method, params, reply, adopt } = call;
        if self.pending.len() >= MAX_IN_FLIGHT {
            return outputs.extend(reply.map(|to| Output::Reply(to, Err(CdpError::Timeout))));
        }
        let id = self.free_id();
        let attach =
            (method == "Target.attachToTarget").then(|| cdp::decode::<TargetRef>(&params).ok());
        let text = envelope::command(id, session.as_ref(), &method, &params);
        let target = attach.flatten().map(|attach| attach.target_id);
        self.pending.insert(id, PendingCall { session, reply, adopt, target, ticket });
        outputs.push_back(Output::Action(Action::ToBrowser(text)));
    }

    /// The ticket of the [`Action::Ask`] that this message answers.
    pub(super) fn ticket_of(&self, message: &Message) -> Option<u64> {
        self.pending.get(&message.id().filter(|id| IDS.contains(id))?)?.ticket
    }

    /// The top of each tree of our sessions, and who listens to it.
    pub fn listeners(&self) -> impl Iterator<Item = (&SessionId, &L)> {
        let tops = self.hidden.iter().filter(|(id, hidden)| **id == hidden.top);
        tops.filter_map(|(id, hidden)| Some((id, hidden.events.as_ref()?)))
    }

    /// Gives no more events of the tree that this session is in.
    pub fn drop_listener(&mut self, session: &SessionId) {
        let top = self.hidden.get(session).map(|hidden| hidden.top.clone());
        for hidden in self.hidden.values_mut().filter(|hidden| Some(&hidden.top) == top.as_ref()) {
            hidden.events = None;
        }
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
    pub(super) fn refusal(&mut self, command: &Command) -> Option<String> {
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
    pub(super) fn answered(&mut self, message: &Message) {
        if let Some(id) = message.id().filter(|id| IDS.contains(id))
            && let Entry::Occupied(mut count) = self.agents_ids.entry(id)
        {
            *count.get_mut() -= 1;
            if *count.get() == 0 {
                count.remove();
            }
        }
    }

    /// `shared` says whether the agent has a session on a target too.
    pub(super) fn route(
        &mut self,
        text: &str,
        message: &Message,
        shared: impl Fn(&TargetId) -> bool,
        outputs: &mut Outputs<R, L>,
    ) -> Route {
        if self.is_idle() && self.hidden_tabs.is_empty() && message.id().is_none_or(|id| id >= 0) {
            return Route::Agent;
        }
        if let Some(id) = message.id().filter(|id| IDS.contains(id)) {
            if let Some(pending) = self.pending.remove(&id) {
                return self.replied(pending, message, outputs);
            }
            if !self.agents_ids.contains_key(&id) {
                return Route::Ours;
            }
        }
        if self.hidden.contains_key(message.session) {
            self.deliver(message, outputs);
            return Route::Ours;
        }
        if !self.undecided.is_empty() {
            self.undecided_bytes += text.len();
            if self.undecided_bytes <= self.max_undecided_bytes {
                self.undecided.push(text.into());
            } else {
                // Neither way of deciding is safe.
                outputs.push_back(Output::Close(
                    "The browser left an attach unanswered (--max-held-size).",
                ));
            }
            return Route::Ours;
        }
        if !self.hidden_tabs.is_empty()
            && let Some(route) = self.hide_tabs(text, message, outputs)
        {
            return route;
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
            _ => Route::Agent,
        }
    }

    fn replied(
        &mut self,
        pending: PendingCall<R, L>,
        message: &Message,
        outputs: &mut Outputs<R, L>,
    ) -> Route {
        #[derive(Deserialize)]
        struct ErrorBody {
            message: String,
        }
        let PendingCall { reply, adopt, target, .. } = pending;
        let adopts = adopt.is_some();
        if let (Some(events), Ok(SessionRef { session_id })) = (adopt, cdp::decode(message.body)) {
            self.claim_target(&session_id);
            self.hidden.insert(
                session_id.clone(),
                Hidden { top: session_id, target, events: Some(events) },
            );
        }
        if let Some(reply) = reply {
            let result = match message.kind {
                MessageKind::Result(_) => Ok(message.body.to_owned()),
                _ => Err(cdp::decode(message.body)
                    .map_or(CdpError::Unreadable, |failure: ErrorBody| {
                        CdpError::Browser(failure.message)
                    })),
            };
            outputs.push_back(Output::Reply(reply, result));
        }
        if adopts { Route::Unblocked(self.take_undecided()) } else { Route::Ours }
    }

    fn take_undecided(&mut self) -> Vec<String> {
        // Past the limit, messages are missing and the connection is closing.
        if self.undecided_bytes > self.max_undecided_bytes {
            return Vec::new();
        }
        self.undecided_bytes = 0;
        std::mem::take(&mut self.undecided)
    }

    fn deliver(&mut self, message: &Message, outputs: &mut Outputs<R, L>) {
        let (MessageKind::Event(method), Some(hidden)) =
            (message.kind, self.hidden.get(message.session))
        else {
            return;
        };
        let (top, events) = (hidden.top.clone(), hidden.events.clone());
        let session = SessionId::new(message.session);
        let event = Event { session, method: method.into(), params: message.body.into() };
        if method == "Target.attachedToTarget"
            && let Some(Attached { session_id, target_info, .. }) = event.parse()
        {
            let (top, target, events) = (top, Some(target_info.target_id), events.clone());
            self.hidden.insert(session_id, Hidden { top, target, events });
        } else if method == "Target.detachedFromTarget"
            && let Some(SessionRef { session_id }) = event.parse()
        {
            self.forget(|id, _| *id == session_id);
        }
        outputs.extend(events.map(|listener| Output::Event(listener, event)));
    }

    /// Chromium never answers what is in flight on a session that ends.
    fn forget(&mut self, ended: impl Fn(&SessionId, &Hidden<L>) -> bool) {
        let gone: HashMap<_, _> = self.hidden.extract_if(|id, hidden| ended(id, hidden)).collect();
        self.pending.retain(|_, pending| !gone.contains_key(&pending.session));
    }

    fn created(&mut self, text: &str, body: &str) -> Route {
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

    fn attached_at_root(&mut self, text: &str, body: &str) -> Route {
        let Ok(Attached { session_id, target_info: info, .. }) = cdp::decode(body) else {
            return Route::Agent;
        };
        if self.hidden.contains_key(&session_id) {
            return Route::Ours;
        }
        self.postpone(text, &info)
    }

    fn postpone(&mut self, text: &str, info: &TargetInfo) -> Route {
        let may_be_ours = |pending: &PendingCall<R, L>| {
            let same = pending.target.as_ref().map(|target| *target == info.target_id);
            pending.adopt.is_some() && same.unwrap_or(info.kind == "browser")
        };
        if !self.pending.values().any(may_be_ours) {
            return Route::Agent;
        }
        self.undecided.push(text.into());
        Route::Ours
    }

    fn detached_at_root(&mut self, body: &str) -> Route {
        let Ok(SessionRef { session_id: ended }) = cdp::decode(body) else { return Route::Agent };
        if !self.hidden.contains_key(&ended) {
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
