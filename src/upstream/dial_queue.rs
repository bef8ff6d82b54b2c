//! Lets a crowd of agents into one browser a few at a time.
//!
//! Chromium's listen queue holds ten connections. The system drops the rest without a word, so a
//! busy browser looks like a dead host. The difference is that it has taken some of ours.

use std::{
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use tokio::{
    sync::Semaphore,
    time::{sleep, timeout},
};

use super::{Address, Failure};

/// Browserless keeps an upgrade waiting while its queue is full, so this is generous.
pub const ANSWER_TIME: Duration = Duration::from_secs(300);
/// For a host that drops packets, which the system would keep trying for minutes.
pub const CONNECT_TIME: Duration = Duration::from_secs(10);
const TURNS: usize = 8;
/// A turn ends with the answer, or after this long, since a service may start a browser first.
const LONGEST_TURN: Duration = Duration::from_millis(200);

pub struct DialQueue {
    turns: Semaphore,
    /// Each request that is connected and waits for its answer holds a clone.
    connected: Arc<()>,
    answers: AtomicU64,
}

impl DialQueue {
    pub fn new() -> Self {
        Self { turns: Semaphore::new(TURNS), connected: Arc::default(), answers: AtomicU64::new(0) }
    }

    /// Connects when it is this request's turn, then makes the `exchange` on that connection.
    pub async fn run<S, T, C, E>(
        &self,
        address: &Address,
        connect: impl Fn() -> C,
        exchange: impl FnOnce(S) -> E,
    ) -> Result<T, Failure>
    where
        C: Future<Output = Result<S, Failure>>,
        E: Future<Output = Result<T, Failure>>,
    {
        let connecting = async {
            let turn = self.turns.acquire().await;
            loop {
                // The system waits ever longer between its own tries.
                if let Ok(stream) = timeout(CONNECT_TIME, connect()).await {
                    return (turn, stream);
                }
            }
        };
        let whole = async {
            let (turn, stream) = tokio::select! {
                biased;
                () = self.no_sign_of_life() => return Err(Failure::at(address, "timed out")),
                connected = connecting => connected,
            };
            let mut exchange = pin!(exchange(stream?));
            let _connected = self.connected.clone();
            let early = timeout(LONGEST_TURN, &mut exchange).await;
            drop(turn);
            let answer = match early {
                Ok(answer) => answer,
                Err(_) => exchange.await,
            };
            self.answers.fetch_add(1, Ordering::Relaxed);
            answer
        };
        timeout(ANSWER_TIME, whole).await.map_err(|_| Failure::at(address, "no answer"))?
    }

    async fn no_sign_of_life(&self) {
        loop {
            let before = self.answers.load(Ordering::Relaxed);
            sleep(CONNECT_TIME).await;
            let has_answered = self.answers.load(Ordering::Relaxed) != before;
            if !has_answered && Arc::strong_count(&self.connected) == 1 {
                return;
            }
        }
    }
}
