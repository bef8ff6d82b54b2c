//! Finds sidecars by watching Pods. While the API server is away, those found are kept.
//!
//! Every error leads to a new list, after a delay that grows. kube's watcher would by itself resume
//! for ever from a version that is refused with anything but a 410 event, and its backoff starts
//! anew with each attempt to list, so it never slows down for an API server that refuses them.

use std::{
    collections::{HashMap, HashSet},
    net::{IpAddr, SocketAddr},
    pin::pin,
    sync::Arc,
    time::Duration,
};

use backon::BackoffBuilder;
use futures_util::StreamExt;
use k8s_openapi::api::core::v1::Pod;
use kube::{
    Api, Client, ResourceExt,
    runtime::watcher::{self, Event},
};
use tokio::time::{Instant, sleep, timeout};
use tokio_util::{sync::DropGuard, task::task_tracker::TaskTrackerToken};
use url::Url;

use super::{
    fleet::Fleet,
    follow::{RETRY, follow},
    member::{Credential, Member},
    transport::{PodTrust, Transport},
};
use crate::{human_port::pass::Signer, sharing::Owner};

/// The name of the container port to dial.
const TLS_PORT: &str = "handback-tls";
/// For a pod without that, the name of its unencrypted port, and the port if it has no such name.
const HUMAN_PORT: &str = "handback-human";
const DEFAULT_PORT: u16 = 9224;
/// A watch is renewed this often, which bounds how long a dead connection goes unnoticed.
const WATCH_SECONDS: u32 = 60;
/// A page of pods is held whole while it is read.
const PAGE_SIZE: u32 = 250;
/// kube bounds the silence of a watch, but not that of a list.
const PAGE_TIME: Duration = Duration::from_secs(60);
/// A watch that breaks after this long is replaced at once, and nobody is told unless that fails.
const STEADY: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Search {
    pub client: Client,
    pub selector: String,
    /// Whether a pod's name needs its namespace to be unique.
    pub qualify: bool,
    pub signer: Arc<Signer>,
    pub trust: Arc<PodTrust>,
    pub allows_unencrypted: bool,
    pub patience: Duration,
}

impl Search {
    /// Watches one namespace, or with `None` all. `first_list` is dropped once that has been read.
    pub async fn watch(
        self,
        fleet: Arc<Fleet>,
        namespace: Option<String>,
        first_list: TaskTrackerToken,
    ) {
        let (pods, source): (Api<Pod>, _) = match &namespace {
            Some(name) => (Api::namespaced(self.client.clone(), name), format!("pods in {name}")),
            None => (Api::all(self.client.clone()), "pods in all namespaces".into()),
        };
        let (first_list, found) = (Some(first_list), HashMap::new());
        let mut watch =
            PodWatch { search: self, fleet, source, first_list, found, listed_at: None };
        let mut delays = RETRY.build();
        loop {
            let error = watch.list_and_watch(pods.clone()).await;
            let PodWatch { fleet, source, listed_at, .. } = &mut watch;
            if listed_at.take().is_some_and(|at| at.elapsed() > STEADY) {
                delays = RETRY.build();
            } else if fleet.feed.set_fault(source, Some(explain(error.as_ref()))) {
                let cause = error.map_or("no answer".into(), |error| error.to_string());
                tracing::warn!("cannot watch {source}: {cause}");
            }
            sleep(delays.next().unwrap_or_default()).await;
        }
    }

    fn member(&self, pod: &Pod, address: Url) -> Arc<Member> {
        let name = match pod.namespace().filter(|_| self.qualify) {
            Some(namespace) => format!("{namespace}/{}", pod.name_any()),
            None => pod.name_any(),
        };
        let (signer, pod_uid) = (self.signer.clone(), pod.uid().unwrap_or_default());
        let transport = if address.scheme() == "https" {
            Transport::Pod { trust: self.trust.clone(), pod_uid: pod_uid.clone() }
        } else if self.allows_unencrypted {
            tracing::warn!(pod = %name, "following a sidecar without encryption");
            Transport::AsAddressed
        } else {
            Transport::Refused
        };
        Member::new(
            name,
            owner(pod),
            address,
            transport,
            Credential::Signed { signer, pod_uid },
            self.patience,
        )
    }
}

/// The pods of one namespace, or of all.
struct PodWatch {
    search: Search,
    fleet: Arc<Fleet>,
    /// Its name among the feed's faults.
    source: String,
    first_list: Option<TaskTrackerToken>,
    /// By UID.
    found: HashMap<String, (Arc<Member>, DropGuard)>,
    /// When the present attempt had read its list.
    listed_at: Option<Instant>,
}

impl PodWatch {
    /// Runs until an error, or with `None` until the API server falls silent in a list.
    async fn list_and_watch(&mut self, pods: Api<Pod>) -> Option<watcher::Error> {
        let config = watcher::Config::default().labels(&self.search.selector);
        let config = config.timeout(WATCH_SECONDS).page_size(PAGE_SIZE);
        let mut events = pin!(watcher::watcher(pods, config));
        let mut unlisted = HashSet::new();
        loop {
            let event = match self.listed_at {
                Some(_) => events.next().await?,
                None => timeout(PAGE_TIME, events.next()).await.ok()??,
            };
            match event {
                Ok(Event::Init) => unlisted = self.found.keys().cloned().collect(),
                Ok(Event::InitApply(pod) | Event::Apply(pod)) => {
                    unlisted.remove(&pod.uid().unwrap_or_default());
                    self.apply(&pod);
                }
                Ok(Event::Delete(pod)) => drop(self.found.remove(&pod.uid().unwrap_or_default())),
                Ok(Event::InitDone) => {
                    self.found.retain(|uid, _| !unlisted.contains(uid));
                    (self.first_list, self.listed_at) = (None, Some(Instant::now()));
                    self.fleet.feed.set_fault(&self.source, None);
                }
                Err(error) => return Some(error),
            }
        }
    }

    fn apply(&mut self, pod: &Pod) {
        let uid = pod.uid().unwrap_or_default();
        match (address(pod), self.found.get(&uid)) {
            (Some(address), Some((known, _))) if known.address == address => {
                known.nudge.notify_one()
            }
            (Some(address), _) => {
                let member = self.search.member(pod, address);
                self.found.insert(uid, (member.clone(), follow(&self.fleet, member)));
            }
            (None, _) => drop(self.found.remove(&uid)),
        }
    }
}

/// Neither part can be changed in a pod that exists.
fn owner(pod: &Pod) -> Owner {
    let account = pod.spec.as_ref().and_then(|spec| spec.service_account_name.as_deref());
    Owner::of_pod(&pod.namespace().unwrap_or_default(), account.unwrap_or("default"))
}

fn explain(error: Option<&watcher::Error>) -> String {
    use watcher::Error::{InitialListFailed, WatchError, WatchFailed, WatchStartFailed};
    match error {
        Some(
            InitialListFailed(kube::Error::Api(status))
            | WatchStartFailed(kube::Error::Api(status))
            | WatchFailed(kube::Error::Api(status))
            | WatchError(status),
        ) => format!("the API server says: {}", status.message),
        _ => "the API server cannot be reached, so new pods are not found".into(),
    }
}

/// Where a pod's sidecar listens. Readiness and deletion play no part, because a pod that is
/// draining, or whose agent fails its probe, may still be waiting for a person.
fn address(pod: &Pod) -> Option<Url> {
    let (spec, status) = (pod.spec.as_ref()?, pod.status.as_ref()?);
    // A finished pod still shows its address, which another pod may have by now.
    if matches!(status.phase.as_deref(), Some("Succeeded" | "Failed")) {
        return None;
    }
    let ip: IpAddr = status.pod_ip.as_ref()?.parse().ok()?;
    let containers = spec.init_containers.iter().flatten().chain(&spec.containers);
    let ports = containers.flat_map(|container| container.ports.iter().flatten());
    let named = |name| ports.clone().find(|port| port.name.as_deref() == Some(name));
    let scheme = if named(TLS_PORT).is_some() { "https" } else { "http" };
    let port = match named(TLS_PORT).or(named(HUMAN_PORT)) {
        Some(named) => named.container_port.try_into().ok()?,
        None => DEFAULT_PORT,
    };
    format!("{scheme}://{}", SocketAddr::new(ip, port)).parse().ok()
}
