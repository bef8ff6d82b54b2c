//! Intercepts one browser's requests to gated hosts, and holds those that a rule catches.
//!
//! Chromium sends a paused request when the session that holds it ends. So a request is held in two
//! steps, by two sessions on the browser's target. The *gate* gives it an address that Chromium
//! refuses to dial, and the *parking* holds it there. Only an approval gives the real address back,
//! so if handback goes, the request fails. The page sees no redirect, and no header changes.

use std::{collections::HashMap, sync::Arc, time::Duration};

use chromiumoxide_cdp::cdp::browser_protocol::{
    fetch::{self, ContinueRequestParams, FailRequestParams, GetResponseBodyParams},
    network::ErrorReason,
    target::{AttachToTargetParams, GetTargetInfoParams},
};
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot, watch},
    time::{sleep, timeout},
};

use super::{
    announce,
    browser::Enforcer,
    paused::{Paused, PausedRequest},
    place::Places,
};
use crate::{
    cdp::{
        TargetId,
        targets::{SessionRef, TargetInfoReply},
    },
    handoff::ask::{Ruling, Subject},
    net::token,
    policy::{PARKING, Policy, Rule, Verdict},
    registry::{Caught, Connection, Registry},
    relay::{Attachment, CdpError, Event, Session},
};

/// Requests of one browser that may be waiting for a ruling. A further one fails at once.
const MOST_HELD: usize = 4096;
/// A request that the page cancels between the gate and the parking never arrives.
const PARKING_TIME: Duration = Duration::from_secs(15);
/// Chromium has no event for a held request that its page has given up.
const CHECK_EVERY: Duration = Duration::from_secs(1);
const QUIET: Duration = Duration::from_millis(500);

pub(super) struct Interception {
    registry: Arc<Registry>,
    policies: watch::Receiver<Arc<Policy>>,
    /// The policy that the gate's patterns were made from.
    policy: Arc<Policy>,
    attachment: Attachment,
    gate: Session,
    /// Who waits for each request that is on its way to the parking, by its address there.
    expected: HashMap<String, oneshot::Sender<String>>,
    room: Arc<Semaphore>,
    matches: mpsc::Sender<Match>,
}

/// A request that a rule has matched.
struct Match {
    rule: Arc<Rule>,
    subject: Subject,
    frame: TargetId,
    /// `None` if the rule allows it, and so it has gone.
    held: Option<Held>,
}

struct Held {
    url: String,
    /// Gives its id at the parking.
    parked: oneshot::Receiver<String>,
    _room: OwnedSemaphorePermit,
}

impl Interception {
    pub async fn begin(
        registry: &Arc<Registry>,
        enforcer: &Arc<Enforcer>,
        connection: &Connection,
    ) -> Result<Self, CdpError> {
        let own_target = async |session: &Session| {
            let described = session.call(GetTargetInfoParams::default()).await;
            described.map(|TargetInfoReply { target_info }| target_info.target_id)
        };
        let attachment = connection.relay.attach_to_browser().await?;
        let parking = attachment.browser.clone();
        // Of two sessions on one target, the later sees a request first.
        let target_id = own_target(&parking).await?;
        let SessionRef { session_id } =
            parking.call(AttachToTargetParams { target_id, flatten: Some(true) }).await?;
        let gate = parking.child(&session_id);
        let mut policies = registry.policy.clone();
        let policy = policies.borrow_and_update().clone();
        parking.send(intercept(Vec::new())).await?;
        gate.send(intercept(policy.fetch_patterns())).await?;
        let (matches, queue) = mpsc::channel(2 * MOST_HELD);
        tokio::spawn(ask_in_order(registry.clone(), enforcer.clone(), parking, queue));
        Ok(Self {
            registry: registry.clone(),
            policies,
            policy,
            attachment,
            gate,
            expected: HashMap::new(),
            room: Arc::new(Semaphore::new(MOST_HELD)),
            matches,
        })
    }

    /// A session on the browser's target.
    pub fn browser(&self) -> &Session {
        &self.attachment.browser
    }

    /// Completes when requests can no longer be judged.
    pub async fn serve(&mut self) {
        loop {
            tokio::select! {
                biased;
                Ok(()) = self.policies.changed() => {
                    self.policy = self.policies.borrow_and_update().clone();
                    if self.gate.send(intercept(self.policy.fetch_patterns())).await.is_err() {
                        return;
                    }
                }
                event = self.attachment.events.recv() => match event {
                    Some(event) if !self.is_end_of_gate(&event) => self.take(&event),
                    _ => return,
                },
            }
        }
    }

    /// Judges what closed pages have left on its way, which a detach would send.
    pub async fn serve_until_quiet(&mut self) {
        let serve = async {
            while let Ok(Some(event)) = timeout(QUIET, self.attachment.events.recv()).await {
                self.take(&event);
            }
        };
        timeout(PARKING_TIME, serve).await.ok();
    }

    fn is_end_of_gate(&self, event: &Event) -> bool {
        event.method == "Target.detachedFromTarget"
            && event.parse().is_some_and(|SessionRef { session_id }| session_id == *self.gate.id())
    }

    /// An event that cannot be read leaves its request paused.
    fn take(&mut self, event: &Event) {
        if event.method != "Fetch.requestPaused" {
            return;
        }
        let Some(paused) = event.parse::<Paused>() else { return };
        if event.session == *self.gate.id() {
            return self.judge(paused);
        }
        let Paused { request_id, request, .. } = paused;
        let waiting = self.expected.remove(&request.url);
        if waiting.is_none_or(|waiting| waiting.send(request_id.clone()).is_err()) {
            fail(self.browser(), request_id);
        }
    }

    fn judge(&mut self, Paused { request_id, frame_id: frame, request }: Paused) {
        let matched = request.read(|read| {
            let rule = self.policy.rule_for_request(read)?;
            let waits_for_the_real_one = rule.then == Verdict::Ask && request.is_preflight();
            (!waits_for_the_real_one)
                .then(|| (rule.clone(), self.registry.show_request(read, rule)))
        });
        // Only the gate may send a request to the parking, or it could take another's approval.
        let Some(matched) = matched.filter(|_| !request.url.starts_with(PARKING)) else {
            return fail(&self.gate, request_id);
        };
        let Some((rule, subject)) = matched else {
            return self.gate.send_and_forget(ContinueRequestParams::new(request_id));
        };
        let held = if rule.then == Verdict::Allow {
            self.gate.send_and_forget(ContinueRequestParams::new(request_id));
            None
        } else {
            let Ok(room) = self.room.clone().try_acquire_owned() else {
                return fail(&self.gate, request_id);
            };
            Some(self.park(request_id, request, room))
        };
        self.matches.try_send(Match { rule, subject, frame, held }).ok();
    }

    fn park(&mut self, id: String, request: PausedRequest, room: OwnedSemaphorePermit) -> Held {
        if self.expected.len() >= MOST_HELD {
            self.expected.retain(|_, waiting| !waiting.is_closed());
        }
        let place = format!("{PARKING}{:x}", u128::from_le_bytes(token::random()));
        let (arrived, parked) = oneshot::channel();
        self.expected.insert(place.clone(), arrived);
        send_to(&self.gate, id, place);
        Held { url: request.url, parked, _room: room }
    }
}

/// Takes in these patterns and the parking.
fn intercept(mut patterns: Vec<String>) -> fetch::EnableParams {
    patterns.push(format!("{PARKING}*"));
    let pattern = |text: String| fetch::RequestPattern::builder().url_pattern(text).build();
    fetch::EnableParams::builder().patterns(patterns.into_iter().map(pattern)).build()
}

fn send_to(session: &Session, id: String, url: String) {
    session.send_and_forget(ContinueRequestParams {
        url: Some(url),
        ..ContinueRequestParams::new(id)
    });
}

fn fail(session: &Session, id: String) {
    session.send_and_forget(FailRequestParams::new(id, ErrorReason::BlockedByClient));
}

/// Finding a request's tab takes a moment, and no later request may overtake it meanwhile.
async fn ask_in_order(
    registry: Arc<Registry>,
    enforcer: Arc<Enforcer>,
    parking: Session,
    mut matches: mpsc::Receiver<Match>,
) {
    let mut places = Places::new(parking.clone());
    while let Some(Match { rule, subject, frame, held }) = matches.recv().await {
        let (place, connection) = (places.find(frame).await, enforcer.connection());
        let (tab, context) = place.clone();
        let ruling = registry.ask_for_rule(Caught { rule, subject, tab, context, connection });
        let (enforcer, parking) = (enforcer.clone(), parking.clone());
        tokio::spawn(async move {
            let Some(Held { url, parked, _room }) = held else { return drop(ruling.await) };
            let Some((id, ruling)) = wait_parked(&parking, parked, ruling).await else { return };
            if ruling.is_allowed() {
                return send_to(&parking, id, url);
            }
            announce(&enforcer.agents(), &ruling, place).await;
            fail(&parking, id);
        });
    }
}

/// `None` if the request goes away first, which withdraws the question.
async fn wait_parked(
    parking: &Session,
    parked: oneshot::Receiver<String>,
    ruling: impl Future<Output = Ruling>,
) -> Option<(String, Ruling)> {
    let id = timeout(PARKING_TIME, parked).await.ok()?.ok()?;
    let gone = async {
        loop {
            sleep(CHECK_EVERY).await;
            match parking.send(GetResponseBodyParams::new(id.clone())).await {
                Err(CdpError::Browser(cause)) if cause.contains("Invalid InterceptionId") => return,
                Err(CdpError::Closed) => return,
                _ => {}
            }
        }
    };
    let ruling = tokio::select! { ruling = ruling => ruling, () = gone => return None };
    Some((id, ruling))
}
