//! What a channel is told across a change of leader, on a feed that is driven by hand.

use std::sync::{Arc, Mutex};

use futures_util::{FutureExt, future::BoxFuture};
use tokio::task::yield_now;
use tokio_util::sync::CancellationToken;

use super::{
    channel::{Attempt, ChannelInfo, Notice, Pace},
    *,
};
use crate::{feed::Entry, handoff::Code, lock};

#[derive(Clone, Default)]
struct World {
    feed: Arc<Feed>,
    said: Arc<Mutex<Vec<String>>>,
}

impl World {
    fn publish(&self, id: &str, outcome: Outcome) {
        let mut entry = Entry::clone(&Notice::test().entry);
        (entry.record.handoff_id.0, entry.record.outcome) = (id.into(), outcome);
        self.feed.publish(entry);
    }

    /// Leads while each step is taken, lets all settle after each, and returns what was said.
    async fn lead(&self, steps: &[&dyn Fn()]) -> Vec<String> {
        let channels = Channels(vec![Outlet::new(Box::new(self.clone()), Sender::Hub, None)]);
        let stop = CancellationToken::new();
        let script = async {
            for step in steps.iter().map(Some).chain([None]) {
                for _ in 0..200 {
                    yield_now().await;
                }
                step.inspect(|step| step());
            }
            stop.cancel();
        };
        tokio::join!(channels.run(self.feed.clone(), Arc::new(self.clone()), stop.clone()), script);
        let mut said = std::mem::take(&mut *lock(&self.said));
        said.sort();
        said
    }
}

impl Channel for World {
    fn about(&self) -> ChannelInfo {
        ChannelInfo::service("ntfy", Pace::FREE)
    }

    fn announce<'a>(&'a self, notice: &'a Notice) -> Attempt<'a, String> {
        let id = &notice.entry.record.handoff_id;
        lock(&self.said).push(format!("{id} raised"));
        async move { Ok(format!("message {id}")) }.boxed()
    }

    fn conclude<'a>(&'a self, entry: &'a Entry, receipt: &'a str) -> Attempt<'a> {
        lock(&self.said).push(format!("{receipt} {}", entry.record.outcome));
        async { Ok(()) }.boxed()
    }
}

impl Handoffs for World {
    fn screenshot<'a>(
        &'a self,
        _: &'a HandoffId,
    ) -> BoxFuture<'a, Result<ChannelPicture, Refusal>> {
        async { Err(Code::InvalidMode.because("")) }.boxed()
    }

    fn answer<'a>(&'a self, _: &'a HandoffId, _: ChatAnswer) -> BoxFuture<'a, Result<(), Refusal>> {
        async { Err(Code::InvalidMode.because("")) }.boxed()
    }

    fn note<'a>(&'a self, id: &'a HandoffId, delivery: Delivery) -> BoxFuture<'a, ()> {
        if delivery.closed || delivery.receipt.is_some() {
            self.feed.set_receipt(id, &delivery.channel, delivery.receipt);
        }
        async {}.boxed()
    }

    fn enter_code<'a>(
        &'a self,
        _: &'a HandoffId,
        _: CodeRequest,
        _: Option<Person>,
    ) -> BoxFuture<'a, Result<FormReply, Refusal>> {
        async { Err(Code::NoForm.because("")) }.boxed()
    }

    fn count(&self, _: &'static str, _: bool) {}

    fn count_unheard(&self) {}

    fn count_code(&self, _: CodeTally) {}
}

#[tokio::test]
async fn the_next_leader_repeats_nothing_and_misses_nothing() {
    let world = World::default();
    for id in ["a", "b", "c"] {
        world.publish(id, Outcome::Pending);
    }
    let said = world.lead(&[&|| world.publish("a", Outcome::Resolved)]).await;
    assert_eq!(said, ["a raised", "b raised", "c raised", "message a resolved"]);

    world.publish("b", Outcome::Timeout);
    world.publish("d", Outcome::Pending);
    let said = world.lead(&[&|| world.publish("c", Outcome::Aborted)]).await;
    assert_eq!(said, ["d raised", "message b timeout", "message c aborted"]);
    assert_eq!(world.lead(&[]).await, [""; 0]);
}

#[tokio::test]
async fn falling_behind_the_feed_repeats_nothing_and_misses_nothing() {
    let world = World::default();
    world.publish("a", Outcome::Pending);
    world.publish("b", Outcome::Pending);
    let flood = || {
        world.publish("a", Outcome::Resolved);
        world.publish("c", Outcome::Pending);
        (0..5000).for_each(|_| world.publish("b", Outcome::Pending));
    };
    let said = world.lead(&[&flood]).await;
    assert_eq!(said, ["a raised", "b raised", "c raised", "message a resolved"]);
}

#[tokio::test]
async fn a_handoff_that_is_lost_and_returns_is_announced_again() {
    let world = World::default();
    world.publish("a", Outcome::Pending);
    let id = HandoffId("a".into());
    let comes_back = || {
        let mut entry = Entry::clone(&Notice::test().entry);
        entry.record.handoff_id = id.clone();
        entry.receipts.insert("hub/ntfy".into(), "message a".into());
        world.feed.publish(entry);
    };
    let said = world.lead(&[&|| world.feed.withdraw(&id), &comes_back]).await;
    assert_eq!(said, ["a raised", "a raised", "message a disconnected"]);
}
