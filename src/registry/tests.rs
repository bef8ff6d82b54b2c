//! A handoff's task and the registry round it, with no browser.

use std::{sync::Arc, time::Duration};

use serde_json::{Value, json};
use tokio::sync::{mpsc, watch};

use super::{task::HandoffTask, *};
use crate::{
    cdp::TargetId,
    feed::FeedMessage,
    handoff::{By, Rights},
    lifecycle::Presence,
    relay::RelayHandle,
    upstream::{Address, Source},
};

fn registry(keep_ended_for: Duration) -> Arc<Registry> {
    let upstream = Upstream::new(Source::Remote(address()), Duration::ZERO);
    let public_url = watch::channel("http://handback".to_owned()).1;
    let limits = Arc::default();
    Registry::keeping_ended_for(
        keep_ended_for,
        upstream,
        RegistrySettings {
            limits,
            public_url,
            policy: watch::channel(Arc::default()).1,
            shield: false,
            pod: None,
            labels: Default::default(),
            keeper: Keeper::unused(),
        },
    )
}

/// Never dialled.
fn address() -> Address {
    Address::parse("http://127.0.0.1:1").unwrap()
}

/// Starts a takeover whose person's session is `serve`.
async fn raise<F>(registry: &Arc<Registry>, serve: impl FnOnce(Presence) -> F) -> Arc<Handoff>
where
    F: Future<Output = Option<Value>> + Send + 'static,
{
    let (handoff, controls, events) = Handoff::example(&registry.limits);
    let (_, link, pause) = registry.prepare(&handoff, Rights::of(handoff.options.mode), None);
    let (settled, unsettled) = mpsc::channel(1);
    let replaced = registry.admit(&link, pause, None, settled).unwrap();
    let connection = Arc::new(Connection {
        id: "agent".into(),
        relay: RelayHandle::new().0,
        address: address(),
        headers: Default::default(),
        opened: Instant::now(),
        agent: None,
        stand_in: Default::default(),
    });
    let asked = Instant::now();
    let task = HandoffTask {
        registry: registry.clone(),
        link,
        controls,
        connection: Some(connection),
        asked,
    };
    tokio::spawn(task.run(events, unsettled, replaced, serve(Presence::new(handoff.clone()))));
    handoff.begun().await;
    handoff
}

async fn until_ended(presence: Presence) -> Option<Value> {
    presence.ended().await;
    Some(json!({"cookies": ["secret"]}))
}

#[tokio::test]
async fn a_panic_ends_that_handoff_and_lifts_its_pause() {
    let registry = registry(KEEP_ENDED_FOR);
    let handoff = raise(&registry, |_| async { panic!("a fault in the person's session") }).await;
    handoff.finished().await;
    let record = registry.snapshot(&handoff.id).unwrap().entry.record;
    assert_eq!((record.outcome, record.by), (Outcome::Cancelled, Some(By::System)));
    assert!(record.summary.contains("internal error"));
    assert!(lock(&registry.state).pauses.is_empty() && registry.feed.pending().is_empty());
    assert!(raise(&registry, until_ended).await.is_pending());
}

#[tokio::test]
async fn cookies_and_the_link_leave_memory_in_their_time_though_nobody_asks() {
    let keep = Duration::from_millis(200);
    let registry = registry(keep);
    let handoff = raise(&registry, until_ended).await;
    let before_ending = Instant::now();
    handoff.end(Ending::new(Outcome::Resolved, By::Human)).await;
    let cookies = Arc::downgrade(&registry.snapshot(&handoff.id).unwrap().storage_state.unwrap());
    let link = Arc::downgrade(&registry.link(&handoff.id).unwrap());
    let forgotten = async {
        while cookies.strong_count() + link.strong_count() > 0 {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(30), forgotten).await.unwrap();
    assert!(before_ending.elapsed() >= keep);
}

#[tokio::test]
async fn the_feed_follows_each_change_and_hears_of_the_ending_last() {
    let registry = registry(KEEP_ENDED_FOR);
    let mut feed = registry.feed.subscribe();
    feed.next().await;
    let mut next = async || match feed.next().await {
        FeedMessage::Handoff { handoff } => handoff,
        other => panic!("{other:?}"),
    };
    let handoff = raise(&registry, until_ended).await;
    let presence = Presence::new(handoff.clone());
    let first = next().await;
    assert_eq!((&*first.origin, first.blocked_since), ("https://first.example", None));

    presence.navigated(TargetId::new("popup"), "1".into(), "https://popup.example/");
    presence.navigated(TargetId::new("tab"), "2".into(), "https://second.example/?code=1");
    assert_eq!(next().await.origin, "https://second.example");
    handoff.note_held_command();
    handoff.note_held_command();
    assert!(next().await.blocked_since.is_some());
    let attendance = presence.attend();
    assert!(next().await.viewing);

    drop(attendance);
    handoff.end(Ending::new(Outcome::Aborted, By::Human)).await;
    let last = next().await;
    assert_eq!((last.record.outcome, &last.record.url), (Outcome::Aborted, &None));
    assert!(!presence.touch());
}
