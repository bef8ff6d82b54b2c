//! The sockets that a hub's replicas have opened to this sidecar, over which it reaches their store.

use std::{
    collections::{HashMap, VecDeque},
    sync::Mutex,
    time::Duration,
};

use futures_util::StreamExt;
use tokio::{
    sync::{mpsc, oneshot, watch},
    time::{Instant, timeout, timeout_at},
};
use tokio_tungstenite::tungstenite::Message;

use super::calls::{Call, Framed, Reply, Request, Response};
use crate::{
    lock,
    net::websocket::{ServerSocket, send_within},
    sharing::LoginName,
    store::StoreError,
};

/// How long a hub may take to dial a sidecar that has just started, or to come back.
const DIAL_TIME: Duration = Duration::from_secs(5);
/// Well within a claim's lease, so that a frozen replica costs nobody their claim.
const TURNS_TIME: Duration = Duration::from_secs(4);
/// For a call that carries a state.
const STATE_TIME: Duration = Duration::from_secs(12);
/// A hub pings three times as often.
pub const SILENCE: Duration = Duration::from_secs(30);
const MAX_QUEUED: usize = 64;
/// Replicas that one call tries.
const MAX_TRIES: usize = 2;

type Replier = oneshot::Sender<Result<Reply, StoreError>>;
type Replica = mpsc::Sender<(LoginName, Call, Replier)>;

pub struct Hubs(watch::Sender<Replicas>);

struct Replicas {
    /// The first is asked, and one that fails goes to the back.
    open: VecDeque<Replica>,
    has_had_one: bool,
    /// When the sidecar started, or last lost one.
    lost_at: Instant,
}

impl Hubs {
    pub fn new() -> Self {
        let none = Replicas { open: VecDeque::new(), has_had_one: false, lost_at: Instant::now() };
        Self(watch::Sender::new(none))
    }

    pub fn has_had_one(&self) -> bool {
        self.0.borrow().has_had_one
    }

    /// Waits for a replica, but only while one may be about to dial.
    pub async fn arrival(&self) {
        let mut replicas = self.0.subscribe();
        let deadline = replicas.borrow().lost_at + DIAL_TIME;
        timeout_at(deadline, replicas.wait_for(|now| !now.open.is_empty())).await.ok();
    }

    /// Every call is safe to make twice.
    pub async fn call(&self, name: &LoginName, call: Call) -> Result<Reply, StoreError> {
        self.arrival().await;
        let replicas = Vec::from_iter(self.0.borrow().open.iter().take(MAX_TRIES).cloned());
        let mut failure = StoreError::NoHub;
        for replica in replicas {
            match ask(&replica, name, call.clone()).await {
                Err(error) if error.may_pass() => failure = error,
                result => return result,
            }
            self.0.send_modify(|replicas| {
                if replicas.open.front().is_some_and(|first| first.same_channel(&replica)) {
                    replicas.open.rotate_left(1);
                }
            });
        }
        Err(failure)
    }

    /// Runs until the socket closes or falls silent.
    pub async fn serve(&self, socket: ServerSocket) {
        let (replica, mut calls) = mpsc::channel(MAX_QUEUED);
        self.0.send_modify(|replicas| {
            replicas.open.push_back(replica);
            replicas.has_had_one = true;
            tracing::info!(replicas = replicas.open.len(), "a hub keeps this sidecar's logins");
        });
        let (mut writer, mut reader) = socket.split();
        let waiting = Mutex::new(HashMap::<u64, Replier>::new());
        let writing = async {
            for number in 0.. {
                let Some((name, call, replier)) = calls.recv().await else { return };
                if replier.is_closed() {
                    continue;
                }
                lock(&waiting).retain(|_, replier| !replier.is_closed());
                lock(&waiting).insert(number, replier);
                let message = Request { number, name, call }.into_message();
                if send_within(&mut writer, message, STATE_TIME).await.is_err() {
                    return;
                }
            }
        };
        let reading = async {
            while let Ok(Some(Ok(message))) = timeout(SILENCE, reader.next()).await {
                let Message::Binary(message) = message else { continue };
                let Some(Response { number, result }) = Response::read(&message) else { return };
                if let Some(replier) = lock(&waiting).remove(&number) {
                    replier.send(result).ok();
                }
            }
        };
        tokio::select! {
            () = writing => {}
            () = reading => {}
        }
        calls.close();
        self.0.send_modify(|replicas| {
            replicas.open.retain(|replica| !replica.is_closed());
            replicas.lost_at = Instant::now();
        });
    }
}

async fn ask(replica: &Replica, name: &LoginName, call: Call) -> Result<Reply, StoreError> {
    let most = if matches!(call, Call::Turns(_)) { TURNS_TIME } else { STATE_TIME };
    let (replier, reply) = oneshot::channel();
    let asking = async {
        replica.send((name.clone(), call, replier)).await.map_err(|_| StoreError::NoHub)?;
        reply.await.map_err(|_| StoreError::NoHub)?
    };
    let late = |_| StoreError::Unreachable("the hub did not answer in time".into());
    timeout(most, asking).await.map_err(late)?
}
