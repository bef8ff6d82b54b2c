use futures_util::FutureExt;
use serde_json::json;

use super::*;
use crate::handoff::{Outcome, Via};

fn entry(id: &str, outcome: &str, raised_at: u64) -> Entry {
    let fields = json!({
        "handoffId": id, "mode": "takeover", "reason": "r", "targetId": "T", "summary": "",
        "outcome": outcome, "durationMs": 10, "humanSeen": false, "endedEarly": false,
        "via": "http", "origin": "about:", "raisedAt": raised_at, "expiresAt": 0, "viewing": false,
    });
    serde_json::from_value(fields).unwrap()
}

fn ids(entries: &[Arc<Entry>]) -> Vec<&str> {
    entries.iter().map(|entry| &*entry.record.handoff_id.0).collect()
}

/// The pending handoffs, the recent ones and the live links of the next message, a snapshot.
fn snapshot(subscription: &mut Subscription) -> [Vec<Arc<Entry>>; 3] {
    match subscription.next().now_or_never() {
        Some(FeedMessage::Snapshot { handoffs, recent, links, .. }) => [handoffs, recent, links],
        other => panic!("{other:?}"),
    }
}

#[test]
fn the_queue_is_oldest_first_and_recent_is_newest_first() {
    let feed = Arc::new(Feed::default());
    for (id, raised_at) in [("a", 30), ("b", 10), ("c", 20), ("d", 40)] {
        feed.publish(entry(id, "pending", raised_at));
    }
    feed.publish(entry("d", "resolved", 40));
    feed.publish(entry("c", "denied", 20));
    let [pending, recent, _] = snapshot(&mut feed.subscribe());
    assert_eq!((ids(&pending), ids(&recent)), (vec!["b", "a"], vec!["d", "c"]));
}

#[test]
fn a_consumer_that_falls_behind_gets_the_present_in_one_snapshot() {
    let feed = Arc::new(Feed::default());
    let mut slow = feed.subscribe();
    snapshot(&mut slow);
    for n in 0..=BACKLOG as u64 {
        feed.publish(entry(&n.to_string(), "resolved", n));
    }
    let [_, recent, _] = snapshot(&mut slow);
    assert_eq!((recent.len(), ids(&recent)[0]), (RECENT, &*BACKLOG.to_string()));
    assert!(slow.next().now_or_never().is_none());
}

#[test]
fn a_live_link_is_in_neither_the_queue_nor_recent() {
    let feed = Arc::new(Feed::default());
    let link = |outcome| Entry { via: Via::LiveUrl, ..entry("a", outcome, 0) };
    feed.publish(link("pending"));
    assert_eq!(snapshot(&mut feed.subscribe()).map(|list| list.len()), [0, 0, 1]);
    feed.publish(link("resolved"));
    assert_eq!(snapshot(&mut feed.subscribe()).map(|list| list.len()), [0, 0, 0]);
}

#[test]
fn a_receipt_outlasts_changes_and_the_ending_until_it_is_removed() {
    let (feed, id) = (Feed::default(), HandoffId("a".into()));
    feed.publish(entry("a", "pending", 0));
    feed.set_receipt(&id, "slack", Some("message".into()));
    feed.publish(Entry { viewing: true, ..entry("a", "pending", 0) });
    feed.publish(entry("a", "resolved", 0));
    assert_eq!(feed.get(&id).unwrap().receipts["slack"], "message");
    feed.set_receipt(&id, "slack", None);
    assert!(feed.get(&id).unwrap().receipts.is_empty());
}

#[test]
fn one_that_was_given_up_for_lost_can_return_or_get_its_true_outcome() {
    let (feed, id) = (Arc::new(Feed::default()), HandoffId("a".into()));
    let lost = entry("a", "pending", now_ms()).lost("Its pod went.");
    feed.publish(lost.clone());
    feed.publish(entry("a", "pending", 0));
    assert_eq!(snapshot(&mut feed.subscribe()).map(|list| list.len()), [1, 0, 0]);

    feed.publish(lost);
    let mut news = feed.subscribe();
    snapshot(&mut news);
    feed.add_earlier(entry("a", "approved", 0).into());
    feed.add_earlier(entry("a", "approved", 0).into());
    assert!(matches!(news.next().now_or_never(), Some(FeedMessage::Earlier { .. })));
    assert!(news.next().now_or_never().is_none());
    assert_eq!(feed.get(&id).unwrap().record.outcome, Outcome::Approved);
}
