//! Picks one replica with a Lease, by the rules of client-go's leader election.
//!
//! No replica compares its clock with another's: a Lease has expired once it has been seen not to
//! change for its duration. The holder stops after two thirds of that without a renewal, and the
//! API server's check of `resourceVersion` decides between two that try at once.

use std::time::Duration;

use k8s_openapi::{
    api::coordination::v1::{Lease, LeaseSpec},
    apimachinery::pkg::apis::meta::v1::{MicroTime, ObjectMeta},
    jiff::Timestamp,
};
use kube::{Api, api::PostParams};
use tokio::time::{Instant, sleep, timeout, timeout_at};
use tokio_util::sync::CancellationToken;

/// Tries in one duration of the Lease.
const TRIES: u32 = 8;
const RELEASE_TIME: Duration = Duration::from_secs(2);

pub struct Election {
    leases: Api<Lease>,
    name: String,
    identity: String,
    duration: Duration,
    /// The record as last read, and since when it has read so.
    seen: Option<(LeaseSpec, Instant)>,
    failing: bool,
}

impl Election {
    pub fn new(leases: Api<Lease>, name: String, identity: String, duration: Duration) -> Self {
        Self { leases, name, identity, duration, seen: None, failing: false }
    }

    /// Runs `lead` whenever this replica holds the Lease, and drops it before another can. It ends
    /// with `stop`, on which `lead` must complete.
    pub async fn run<F: Future<Output = ()>>(
        mut self,
        lead: impl Fn() -> F,
        stop: &CancellationToken,
    ) {
        while let Some(asked) = stop.run_until_cancelled(self.win()).await {
            tracing::info!(lease = %self.name, "leading");
            tokio::select! {
                biased;
                () = self.keep(asked) => tracing::warn!(lease = %self.name, "no longer leading"),
                () = lead() => break,
            }
        }
        self.resign().await;
    }

    /// Returns when the claim that won was begun.
    async fn win(&mut self) -> Instant {
        loop {
            let asked = Instant::now();
            if timeout(self.tenure(), self.claim()).await == Ok(Some(true)) {
                return asked;
            }
            sleep(self.duration / TRIES).await;
        }
    }

    /// Lets another replica lead at once, if this one holds the Lease.
    async fn resign(&self) {
        // A renewal that was dropped in flight may still land between the read and the write.
        let release = async { while self.try_resign().await.is_err_and(|e| is_conflict(&e)) {} };
        timeout(RELEASE_TIME, release).await.ok();
    }

    async fn try_resign(&self) -> kube::Result<()> {
        let mut lease = self.leases.get(&self.name).await?;
        let spec = lease.spec.get_or_insert_default();
        if spec.holder_identity.take_if(|holder| *holder == self.identity).is_some() {
            self.leases.replace(&self.name, &PostParams::default(), &lease).await?;
        }
        Ok(())
    }

    fn tenure(&self) -> Duration {
        self.duration * 2 / 3
    }

    /// Renews until that fails for too long, or another replica has the Lease.
    async fn keep(&mut self, mut renewed: Instant) {
        loop {
            let deadline = renewed + self.tenure();
            let renewal = async {
                sleep(self.duration / TRIES).await;
                (Instant::now(), self.claim().await)
            };
            match timeout_at(deadline, renewal).await {
                Ok((asked, Some(true))) => renewed = asked,
                Ok((_, None)) => {}
                Ok((_, Some(false))) | Err(_) => return,
            }
        }
    }

    /// Whether this replica now holds the Lease. `None` if that could not be learnt.
    async fn claim(&mut self) -> Option<bool> {
        let result = self.try_claim().await;
        let fault = result.as_ref().err().filter(|error| !is_conflict(error));
        if let (Some(error), false) = (fault, self.failing) {
            tracing::warn!(lease = %self.name, "cannot use the Lease, without which no channel runs: {error}");
        }
        self.failing = fault.is_some();
        result.ok()
    }

    async fn try_claim(&mut self) -> kube::Result<bool> {
        let stored = self.leases.get_opt(&self.name).await?;
        // One that has been deleted still binds until its holder must have stopped.
        let last = self.seen.as_ref().map(|(spec, _)| spec);
        let old = stored.as_ref().and_then(|lease| lease.spec.as_ref()).or(last);
        let old = old.cloned().unwrap_or_default();
        self.seen.take_if(|(spec, _)| *spec != old);
        let (_, since) = self.seen.get_or_insert_with(|| (old.clone(), Instant::now()));

        let holder = old.holder_identity.as_deref().unwrap_or_default();
        let is_ours = holder == self.identity;
        let lasts = old.lease_duration_seconds.unwrap_or_default().unsigned_abs();
        if !is_ours && !holder.is_empty() && since.elapsed().as_secs() < lasts.into() {
            return Ok(false);
        }
        let now = MicroTime(Timestamp::now());
        let transitions =
            old.lease_transitions.map(|count| count.saturating_add((!is_ours).into()));
        let spec = Some(LeaseSpec {
            holder_identity: Some(self.identity.clone()),
            lease_duration_seconds: Some(self.duration.as_secs_f64().ceil() as i32),
            acquire_time: old.acquire_time.filter(|_| is_ours).or_else(|| Some(now.clone())),
            renew_time: Some(now),
            lease_transitions: Some(transitions.unwrap_or_default()),
            ..LeaseSpec::default()
        });
        let options = PostParams::default();
        match stored {
            Some(lease) => {
                self.leases.replace(&self.name, &options, &Lease { spec, ..lease }).await
            }
            None => {
                let metadata = ObjectMeta { name: Some(self.name.clone()), ..Default::default() };
                self.leases.create(&options, &Lease { metadata, spec }).await
            }
        }?;
        Ok(true)
    }
}

/// Another write came first.
fn is_conflict(error: &kube::Error) -> bool {
    matches!(error, kube::Error::Api(status) if status.code == 409)
}
