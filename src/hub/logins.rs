//! Fetches and saves logins for a sidecar, over a socket that the hub opens.
//!
//! Whose logins they are is settled before the sidecar is dialled, and nothing that it says can
//! change that. States cross no network in clear.

use std::{convert::Infallible, sync::Arc, time::Duration};

use backon::BackoffBuilder;
use futures_util::{StreamExt, stream::FuturesUnordered};
use tokio::time::{Instant, interval, sleep, sleep_until};
use tokio_tungstenite::tungstenite::Message;
use tokio_util::task::AbortOnDropHandle;

use super::{follow::RETRY, member::Member, transport::MemberFault};
use crate::{
    keeper::{
        SILENCE,
        calls::{Framed, Request, Response},
    },
    net::websocket::{ClientSocket, send_within},
    sharing::Owner,
    store::{LoginId, Store, StoreError},
};

/// So one sidecar can make the hub hold this many states, and use this many of its connections.
const CALLS_AT_ONCE: usize = 4;
/// One sidecar may make 500 calls a second, and a second's worth at once.
const COST_OF_CALL: Duration = Duration::from_millis(2);
const BURST: Duration = Duration::from_secs(1);
const MAX_ID_BYTES: usize = 64;

/// Serves the member until the handle is dropped, if it may have logins at all.
pub fn offer(store: &Arc<Store>, member: &Arc<Member>) -> Option<AbortOnDropHandle<()>> {
    let owner = member.owner.clone();
    // In a cluster the default file would be one replica's alone, and go with its pod.
    if !member.is_private() || !(owner.is_shared() || store.is_named()) {
        return None;
    }
    Some(AbortOnDropHandle::new(tokio::spawn(keep_open(store.clone(), member.clone(), owner))))
}

async fn keep_open(store: Arc<Store>, member: Arc<Member>, owner: Owner) {
    let mut delays = RETRY.build();
    loop {
        match member.open("/api/store", None, None).await {
            Ok(socket) => {
                let opened = Instant::now();
                let Err(fault) = serve(socket, &store, &owner).await;
                tracing::debug!(pod = %member.name, "the socket for logins has closed: {fault}");
                if opened.elapsed() > Duration::from_secs(1) {
                    delays = RETRY.build();
                }
            }
            // It has a store of its own, or is too old for logins.
            Err(MemberFault::NoSuchRoute) => return,
            Err(_) => {}
        }
        sleep(delays.next().unwrap_or_default()).await;
    }
}

async fn serve(
    mut socket: ClientSocket,
    store: &Arc<Store>,
    owner: &Owner,
) -> Result<Infallible, MemberFault> {
    let (mut calls, mut pings) = (FuturesUnordered::new(), interval(SILENCE / 3));
    let (mut heard_at, mut paid_until) = (Instant::now(), Instant::now());
    loop {
        let message = tokio::select! {
            message = socket.next(), if calls.len() < CALLS_AT_ONCE => {
                let message = message.ok_or(MemberFault::Other("it closed the socket".into()))??;
                heard_at = Instant::now();
                paid_until = paid_until.max(heard_at) + COST_OF_CALL;
                if paid_until > heard_at + BURST {
                    sleep_until(paid_until - BURST).await;
                }
                if let Message::Binary(bytes) = message {
                    let request = Request::read(&bytes);
                    let request = request.ok_or(MemberFault::Other("its call cannot be read".into()))?;
                    // In a task, so that a sidecar that is slow to read keeps no transaction open.
                    calls.push(tokio::spawn(answer(request, store.clone(), owner.clone())));
                }
                continue;
            }
            Some(Ok(response)) = calls.next() => response.into_message(),
            _ = pings.tick() => {
                if heard_at.elapsed() > SILENCE {
                    return Err(MemberFault::Silent);
                }
                Message::Ping(Default::default())
            }
        };
        send_within(&mut socket, message, SILENCE).await.map_err(|_| MemberFault::Silent)?;
    }
}

async fn answer(request: Request, store: Arc<Store>, owner: Owner) -> Response {
    let Request { number, name, call } = request;
    let is_id = |id: &str| {
        (1..=MAX_ID_BYTES).contains(&id.len())
            && id.bytes().all(|byte| byte.is_ascii_alphanumeric())
    };
    let result = if call.handoff_ids().iter().all(|id| is_id(&id.0)) {
        call.perform(&store, &LoginId { owner, name }).await
    } else {
        Err(StoreError::Failed("a handoff's id is malformed".into()))
    };
    Response { number, result }
}
