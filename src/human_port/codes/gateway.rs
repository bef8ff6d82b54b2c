//! `POST /api/codes`, on a sidecar or a hub: a code for whichever takeover is waiting for it.
//!
//! A kept code lives in the memory of the process that took it, which sees every takeover on its
//! feed. That a post has been used is written, as a tag, in the entry of the takeover that got it.
//! So hub replicas share nothing, and yet a repeat never goes to a second takeover.

use std::{
    collections::HashSet,
    sync::{Arc, Mutex, Weak},
    time::{Duration, Instant},
};

use axum::{
    Json, Router,
    body::Bytes,
    extract::{RawQuery, State},
    response::{IntoResponse, Response},
    routing::post,
};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use http::{HeaderMap, StatusCode, header};
use ring::hmac;
use serde_json::{Value, json};
use tokio::{sync::oneshot, task::JoinHandle, time::timeout};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::post::{self, Post};
use crate::{
    code::{self, CodeRequest, CodeTally, NoCode, Site, Wanted},
    feed::{Entry, Feed, FeedMessage, now_ms},
    handoff::{Code, HandoffId, Labels, Mode, Refusal},
    lock,
    notify::Handoffs,
};

/// A message can beat the raise by this much.
const KEEP_TIME: Duration = Duration::from_secs(60);
const MOST_KEPT: usize = 64;
/// For this long after its takeover has ended, the same post is a repeat.
const REPEAT_MS: u64 = 300_000;
/// How long a post waits for a takeover that has its labels to show a code field.
const FIELD_TIME: Duration = Duration::from_secs(2);

type Entering = JoinHandle<Result<Value, Refusal>>;

pub struct Gateway {
    feed: Arc<Feed>,
    handoffs: Arc<dyn Handoffs>,
    key: hmac::Key,
    /// Oldest first.
    kept: Mutex<Vec<Arc<Message>>>,
}

struct Message {
    text: String,
    labels: Labels,
    /// The names of those that some sidecar has as a `--label`, and that no agent may claim.
    reserved: HashSet<String>,
    /// `None` for a text that may hold no code, and so must not outdate one that does.
    posted: Option<Instant>,
    /// The only site that it is for, if it says.
    site: Option<Site>,
    tag: String,
    /// For the request that brought it, if that is still waiting.
    taken: Mutex<Option<oneshot::Sender<Result<Entering, Refusal>>>>,
    _gone: DropGuard,
}

impl Message {
    /// The operator's labels overrule an agent's.
    fn has_labels_of(&self, entry: &Entry) -> bool {
        let agents = |name| entry.record.labels.get(name).filter(|_| !self.reserved.contains(name));
        let value = |name| entry.scope.get(name).or(agents(name));
        entry.record.mode == Mode::Takeover
            && self.labels.iter().all(|(name, wanted)| value(name) == Some(wanted))
    }

    fn request(&self) -> CodeRequest {
        CodeRequest { text: self.text.clone(), tag: Some(self.tag.clone()), ..Default::default() }
    }

    fn fits(&self, entry: &Entry) -> bool {
        let is_for = |origin| self.site.as_ref().is_none_or(|site| site.has(origin));
        entry.code.as_ref().is_some_and(|field| is_for(&field.origin)) && self.has_labels_of(entry)
    }
}

impl Gateway {
    /// Every replica of a hub must have the same `secret`.
    pub fn routes(feed: Arc<Feed>, handoffs: Arc<dyn Handoffs>, secret: &[u8]) -> Router {
        let key = hmac::Key::new(hmac::HMAC_SHA256, secret);
        let gateway = Arc::new(Self { feed, handoffs, key, kept: Mutex::default() });
        Router::new().route("/codes", post(take)).route("/codes/", post(take)).with_state(gateway)
    }

    async fn take(self: Arc<Self>, Post { text, labels }: Post) -> Result<Option<Value>, Refusal> {
        // A field's length may yet settle which of several numbers it is.
        let doubt = code::find(&text, Wanted::default()).err();
        let doubt = doubt.filter(|doubt| *doubt != NoCode::Several).map(Refusal::from);
        let tag = hmac::sign(&self.key, json!(["code", labels, text]).to_string().as_bytes());
        let (taken, entering) = oneshot::channel();
        let gone = CancellationToken::new();
        let reserved = labels.iter().filter(|(name, value)| self.handoffs.has_label(name, value));
        let message = Arc::new(Message {
            reserved: reserved.map(|(name, _)| name.clone()).collect(),
            posted: doubt.is_none().then(Instant::now),
            _gone: gone.clone().drop_guard(),
            site: code::site_of(&text),
            tag: BASE64_URL_SAFE_NO_PAD.encode(&tag.as_ref()[..16]),
            taken: Mutex::new(Some(taken)),
            text,
            labels,
        });
        let pending = self.feed.pending();
        // A text that is no code is not kept, where it would push a real one out. Only the one field
        // that it could be for may still find a code in it.
        let fitting = pending.iter().filter(|entry| message.fits(entry)).count();
        if let Some(refusal) = doubt.filter(|_| fitting != 1)
            && self.taker_of(&message).is_none()
        {
            self.handoffs.count_code(CodeTally::NoCode);
            return Err(refusal);
        }
        self.keep(&message)?;
        self.hand_out();
        let is_expected = pending.iter().any(|entry| message.has_labels_of(entry));
        let patience = if is_expected { FIELD_TIME } else { Duration::ZERO };
        let kept = Arc::downgrade(&message);
        drop(message);
        tokio::spawn(self.wait_for_takeover(kept, gone));
        match timeout(patience, entering).await {
            Ok(Ok(entering)) => entering?.await.map_or(Ok(None), |reply| reply.map(Some)),
            _ => Ok(None),
        }
    }

    fn keep(&self, message: &Arc<Message>) -> Result<(), Refusal> {
        let mut kept = lock(&self.kept);
        kept.retain(|older| older.tag != message.tag);
        if kept.len() >= MOST_KEPT {
            return Err(Code::ConcurrencyLimit
                .because(format!("{MOST_KEPT} codes are waiting for a takeover already")));
        }
        kept.push(message.clone());
        Ok(())
    }

    /// Follows the feed until the message has `gone`, or its time is up.
    async fn wait_for_takeover(self: Arc<Self>, message: Weak<Message>, gone: CancellationToken) {
        let mut changes = self.feed.subscribe();
        let fits = |entry: &Entry| message.upgrade().is_some_and(|message| message.fits(entry));
        let follow = async {
            loop {
                match changes.next().await {
                    FeedMessage::Handoff { handoff } if fits(&handoff) => self.hand_out(),
                    FeedMessage::Snapshot { .. } => self.hand_out(),
                    _ => {}
                }
            }
        };
        timeout(KEEP_TIME, gone.run_until_cancelled(follow)).await.ok();
        let Some(message) = message.upgrade() else { return };
        lock(&self.kept).retain(|kept| !Arc::ptr_eq(kept, &message));
        self.handoffs.count_code(CodeTally::Unused);
    }

    /// Gives each kept code to the one takeover that it fits. Of several codes for one takeover only
    /// the newest counts, as a site that sends another withdraws the last.
    fn hand_out(&self) {
        let (mut kept, pending) = (lock(&self.kept), self.feed.pending());
        let mut served = HashSet::new();
        kept.reverse();
        kept.retain(|message| {
            let fitting: Vec<_> = pending.iter().filter(|entry| message.fits(entry)).collect();
            let entering = match (self.taker_of(message), &fitting[..]) {
                (Some(id), _) => Ok(self.enter(id, message.request())),
                (None, []) => return true,
                (None, [only]) if served.insert(&only.record.handoff_id) => {
                    let origin = only.code.as_ref().map(|field| field.origin.clone());
                    let age_ms = message.posted.map(|posted| posted.elapsed().as_millis() as u32);
                    let request = CodeRequest { origin, age_ms, ..message.request() };
                    Ok(self.enter(only.record.handoff_id.clone(), request))
                }
                (None, [_]) => {
                    self.handoffs.count_code(CodeTally::Unused);
                    return false;
                }
                (None, several) => {
                    self.handoffs.count_code(CodeTally::SeveralTakeovers);
                    Err(Code::SeveralTakeovers.because(format!(
                        "{} takeovers are waiting for a code; give labels that only one has",
                        several.len()
                    )))
                }
            };
            if let Some(taken) = lock(&message.taken).take() {
                taken.send(entering).ok();
            }
            false
        });
        kept.reverse();
    }

    /// The takeover that has had this very post. It answers as it did then, and types nothing.
    fn taker_of(&self, message: &Message) -> Option<HandoffId> {
        let has_had_it = |entry: &Entry| {
            entry.code_tags.contains(&message.tag)
                && (entry.is_pending() || now_ms().saturating_sub(entry.ended_at()) < REPEAT_MS)
        };
        self.feed.search(has_had_it).map(|entry| entry.record.handoff_id.clone())
    }

    fn enter(&self, id: HandoffId, request: CodeRequest) -> Entering {
        let handoffs = self.handoffs.clone();
        tokio::spawn(async move {
            let entered = handoffs.enter_code(&id, request, None).await;
            // Whoever posted a kept code has gone, and cannot be told.
            let mut reply = json!(entered.inspect_err(|refusal| {
                tracing::warn!(%id, "a gateway's code was not typed: {}", refusal.code);
            })?);
            reply["handoffId"] = json!(id);
            Ok(reply)
        })
    }
}

async fn take(
    State(gateway): State<Arc<Gateway>>,
    RawQuery(query): RawQuery,
    headers: HeaderMap,
    body: Bytes,
) -> Result<Response, Refusal> {
    let mut post = post::read(&headers, &body)?;
    post.labels.extend(post::labels_in_query(&query.unwrap_or_default())?);
    let reply = gateway.take(post).await?;
    // Twilio takes a reply for instructions, and logs an error for one that it cannot read.
    if headers.contains_key("x-twilio-signature") {
        return Ok(([(header::CONTENT_TYPE, "text/xml")], "<Response/>").into_response());
    }
    Ok(match reply {
        Some(reply) => Json(reply).into_response(),
        None => (StatusCode::ACCEPTED, Json(json!({"result": "kept"}))).into_response(),
    })
}
