//! Keepers that share one file, as processes do.

use tempfile::TempDir;

use super::*;
use crate::{
    handoff::Outcome,
    store::tests::{execute, state, store_at},
};

fn keeper(folder: &TempDir, flags: &[&str]) -> Arc<Keeper> {
    Keeper::new(store_at(&folder.path().join("store.db"), flags), HubExpected::No)
}

fn name() -> LoginName {
    LoginName::parse("git/ops-bot").unwrap()
}

async fn next(ticket: &mut Ticket) -> Turn {
    timeout(Duration::from_secs(60), ticket.next()).await.expect("a turn")
}

/// Enters, and checks the first turn.
async fn enter(keeper: &Arc<Keeper>, handoff: &str, expected: Turn) -> Ticket {
    let mut ticket = keeper.enter(name(), HandoffId(handoff.into()), None);
    assert_eq!(next(&mut ticket).await, expected);
    ticket
}

const ASK: Turn = Turn::Ask { trouble: None };

fn join(handoff: &str) -> Turn {
    Turn::Join(HandoffId(handoff.into()))
}

fn ask_for(trouble: StoreError) -> Turn {
    Turn::Ask { trouble: Some(trouble) }
}

#[tokio::test(flavor = "multi_thread")]
async fn of_fifty_that_come_at_once_one_asks_and_the_others_get_its_state() {
    let folder = tempfile::tempdir().unwrap();
    let keepers = Vec::from_iter((0..5).map(|_| keeper(&folder, &[])));
    let enter =
        |number: usize| keepers[number % 5].enter(name(), HandoffId(number.to_string()), None);
    let (mut askers, mut joiners) = (Vec::new(), Vec::new());
    for mut ticket in Vec::from_iter((0..50).map(enter)) {
        match next(&mut ticket).await {
            Turn::Join(_) => joiners.push(ticket),
            turn => askers.push((turn, ticket)),
        }
    }
    let (turn, asker) = askers.pop().unwrap();
    assert_eq!((turn, joiners.len()), (ASK, 49));
    let version = asker.save(state("cookie")).await.unwrap();
    for joiner in &mut joiners {
        let saved = Saved { version: version.clone(), state: state("cookie") };
        assert_eq!(next(joiner).await, Turn::Restore(saved));
    }
    let mut rejected = keepers[1].enter(name(), HandoffId("again".into()), Some(version));
    assert_eq!(next(&mut rejected).await, ASK);
}

#[tokio::test]
async fn a_joiner_takes_the_place_of_one_that_goes_and_an_abort_ends_the_rest() {
    let folder = tempfile::tempdir().unwrap();
    let (here, there) = (keeper(&folder, &[]), keeper(&folder, &[]));
    let first = enter(&here, "a", ASK).await;
    let mut second = enter(&there, "b", join("a")).await;
    drop(first);
    assert_eq!(next(&mut second).await, ASK);
    let mut third = enter(&here, "c", join("b")).await;
    second.end(Outcome::Aborted).await;
    enter(&here, "d", ASK).await;
    assert_eq!(next(&mut third).await, Turn::Ended(Outcome::Aborted));
}

#[tokio::test]
async fn when_a_save_fails_every_joiner_asks() {
    let folder = tempfile::tempdir().unwrap();
    let keeper = keeper(&folder, &["--max-login-size", "5B"]);
    let first = enter(&keeper, "a", ASK).await;
    let mut joiners = [enter(&keeper, "b", join("a")).await, enter(&keeper, "c", join("a")).await];
    assert_eq!(first.save(state("cookie")).await, Err(StoreError::TooLarge { size: 6, most: 5 }));
    for joiner in &mut joiners {
        assert_eq!(next(joiner).await, ask_for(StoreError::NotShared));
    }
}

#[tokio::test]
async fn a_wrong_key_asks_and_replaces_nothing_but_a_damaged_record_is_replaced() {
    let folder = tempfile::tempdir().unwrap();
    let (right, wrong) =
        (keeper(&folder, &[]), keeper(&folder, &["--store-key", "another key altogether"]));
    enter(&right, "a", ASK).await.save(state("good")).await.unwrap();
    let ticket = enter(&wrong, "b", ask_for(StoreError::WrongKey)).await;
    assert_eq!(ticket.save(state("other")).await, Err(StoreError::WrongKey));
    assert_eq!(right.fetch(&name()).await.unwrap().unwrap().state, state("good"));

    execute(&right.store, "UPDATE login_states SET sealed = substr(sealed, 2)").await;
    let asker = enter(&right, "c", ask_for(StoreError::Damaged)).await;
    let mut joiner = enter(&right, "d", join("c")).await;
    let version = asker.save(state("new")).await.unwrap();
    assert_eq!(next(&mut joiner).await, Turn::Restore(Saved { version, state: state("new") }));
}
