//! Finds sidecars by watching Pods. While the API server is away, those found are kept.

use std::{
    collections::{HashMap, HashSet},
    net::{IpAddr, SocketAddr},
    pin::pin,
    sync::Arc,
    time::Duration,
};

use futures_util::StreamExt;
use k8s_openapi::api::core::v1::Pod;
use kube::{
    Api, Client, ResourceExt,
    runtime::{
        WatchStreamExt,
        utils::ResetTimerBackoff,
        watcher::{self, Event, ExponentialBackoff},
    },
};
use tokio_util::{sync::DropGuard, task::task_tracker::TaskTrackerToken};

use super::{
    fleet::Fleet,
    follow::{RETRY, follow},
    member::{Caller, Credential, Member},
};
use crate::human::pass::Signer;

/// The name of the container port to dial, and the port of a pod that has none of that name.
const PORT_NAME: &str = "handback-human";
const DEFAULT_PORT: u16 = 9224;
/// A watch is renewed this often, which bounds how long a dead connection goes unnoticed.
const WATCH_SECONDS: u32 = 60;
/// A page of pods is held whole while it is read.
const PAGE_SIZE: u32 = 250;

#[derive(Clone)]
pub struct Search {
    pub client: Client,
    pub selector: String,
    /// Whether a pod's name needs its namespace to be unique.
    pub qualify: bool,
    pub signer: Arc<Signer>,
    pub caller: Caller,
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
        let config = watcher::Config::default().labels(&self.selector);
        let config = config.timeout(WATCH_SECONDS).page_size(PAGE_SIZE);
        // The library's own delays reach a minute, and a new pod's links are dead for that long.
        let delays =
            ResetTimerBackoff::new(ExponentialBackoff::from(RETRY), Duration::from_secs(30));
        let mut events = pin!(watcher::watcher(pods, config).backoff(delays));

        let mut first_list = Some(first_list);
        let mut found: HashMap<String, (Arc<Member>, DropGuard)> = HashMap::new();
        let mut unlisted = HashSet::new();
        let mut failing = false;
        loop {
            // A watch that has recovered says nothing until a pod changes.
            let event = tokio::select! {
                Some(event) = events.next() => event,
                () = tokio::time::sleep(Duration::from_secs(10)), if failing && first_list.is_none() => {
                    failing = false;
                    fleet.feed.set_fault(&source, None);
                    continue;
                }
                else => return,
            };
            match event {
                Ok(Event::Init) => {
                    unlisted = found.keys().cloned().collect();
                    continue;
                }
                Ok(Event::InitApply(pod) | Event::Apply(pod)) => {
                    let uid = pod.uid().unwrap_or_default();
                    unlisted.remove(&uid);
                    match (address(&pod), found.get(&uid)) {
                        (Some(base), Some((known, _))) if known.base == base => {
                            known.nudge.notify_one();
                        }
                        (Some(base), _) => {
                            let member = self.member(&pod, base);
                            found.insert(uid, (member.clone(), follow(&fleet, member)));
                        }
                        (None, _) => drop(found.remove(&uid)),
                    }
                }
                Ok(Event::Delete(pod)) => drop(found.remove(&pod.uid().unwrap_or_default())),
                Ok(Event::InitDone) => {
                    found.retain(|uid, _| !unlisted.contains(uid));
                    first_list = None;
                }
                // Its place in the history is too old, so the watcher lists again.
                Err(watcher::Error::WatchError(status)) if status.code == 410 => continue,
                Err(error) => {
                    failing = true;
                    if fleet.feed.set_fault(&source, Some(explain(&error))) {
                        tracing::warn!("cannot watch {source}: {error}");
                    }
                    continue;
                }
            }
            if std::mem::take(&mut failing) {
                fleet.feed.set_fault(&source, None);
            }
        }
    }

    fn member(&self, pod: &Pod, base: String) -> Arc<Member> {
        let name = match pod.namespace().filter(|_| self.qualify) {
            Some(namespace) => format!("{namespace}/{}", pod.name_any()),
            None => pod.name_any(),
        };
        let (signer, pod_uid) = (self.signer.clone(), pod.uid().unwrap_or_default());
        Member::new(name, base, Credential::Signed { signer, pod_uid }, self.caller.clone())
    }
}

fn explain(error: &watcher::Error) -> String {
    use watcher::Error::{InitialListFailed, WatchError, WatchStartFailed};
    match error {
        InitialListFailed(kube::Error::Api(status))
        | WatchStartFailed(kube::Error::Api(status))
        | WatchError(status) => format!("the API server says: {}", status.message),
        _ => "the API server cannot be reached, so new pods are not found".into(),
    }
}

/// Where a pod's sidecar listens. Readiness and deletion play no part, because a pod that is
/// draining, or whose agent fails its probe, may still be waiting for a person.
fn address(pod: &Pod) -> Option<String> {
    let (spec, status) = (pod.spec.as_ref()?, pod.status.as_ref()?);
    // A finished pod still shows its address, which another pod may have by now.
    if matches!(status.phase.as_deref(), Some("Succeeded" | "Failed")) {
        return None;
    }
    let ip: IpAddr = status.pod_ip.as_ref()?.parse().ok()?;
    let containers = spec.init_containers.iter().flatten().chain(&spec.containers);
    let mut ports = containers.flat_map(|container| container.ports.iter().flatten());
    let port = match ports.find(|port| port.name.as_deref() == Some(PORT_NAME)) {
        Some(named) => named.container_port.try_into().ok()?,
        None => DEFAULT_PORT,
    };
    Some(format!("http://{}", SocketAddr::new(ip, port)))
}
