//! On SQLite. `tests/support/store-checks.mjs` tries the binary on both databases.

use std::{fs, os::unix::fs::PermissionsExt, path::Path};

use clap::Parser;
use futures_util::future::try_join_all;

use super::*;
use crate::{
    handoff::HandoffId,
    sharing::{LoginName, Owner, State},
};

/// Written by the first migration, with the key below. Never write it again.
const FIRST_FORMAT: &[u8] = include_bytes!("../../tests/data/store-v1.db");
const KEY: &str = "the key of the first format";

fn check(flags: &[&str]) -> anyhow::Result<Arc<Store>> {
    #[derive(Parser)]
    struct Flags {
        #[command(flatten)]
        store: StoreArgs,
    }
    Store::new(Flags::try_parse_from([&["handback"], flags].concat())?.store)
}

pub fn store_at(path: &Path, flags: &[&str]) -> Arc<Store> {
    check(&[&["--store", path.to_str().unwrap()], flags].concat()).unwrap()
}

pub fn state(text: &str) -> State {
    State { bytes: text.to_owned().into(), sites: vec!["git.example".into()] }
}

pub async fn execute(store: &Store, sql: &'static str) {
    store.run(|db| async move { Ok(sqlx::raw_sql(sql).execute(&db.pool).await?) }).await.unwrap();
}

fn login(owner: &str, name: &str) -> LoginId {
    LoginId { owner: Owner(owner.into()), name: LoginName::parse(name).unwrap() }
}

fn handoff(text: &str) -> HandoffId {
    HandoffId(text.into())
}

#[tokio::test]
async fn a_store_of_the_first_format_opens() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("store.db");
    fs::write(&path, FIRST_FORMAT).unwrap();
    let store = store_at(&path, &["--store-key", KEY]);
    for (id, text, renewal) in
        [(login("", "git/ops-bot"), "renewed", 1), (login("agents/default", "почта"), "a pod's", 0)]
    {
        let saved = store.fetch_login(&id).await.unwrap().unwrap();
        assert_eq!((&saved.state, saved.version.renewal), (&state(text), renewal));
        assert!(store.write_back_login(&id, &saved.version, &state("")).await.unwrap().is_some());
    }
}

#[tokio::test]
async fn many_open_one_new_file_at_once_and_agree_on_its_key() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a b?c#d%41/store.db");
    let save = async |number: usize| {
        let id = login("", &number.to_string());
        store_at(&path, &[]).save_login(&id, &handoff("a"), None, &state("session=abc")).await
    };
    try_join_all((0..6).map(save)).await.unwrap();
    let store = store_at(&path, &[]);
    for number in 0..6 {
        let saved = store.fetch_login(&login("", &number.to_string())).await.unwrap();
        assert_eq!(saved.unwrap().state, state("session=abc"));
    }
    for file in [path.clone(), path.with_added_extension("key")] {
        assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    }
    assert!(memchr::memmem::find(&fs::read(path).unwrap(), b"session=abc").is_none());
}

#[tokio::test]
async fn a_newer_store_is_refused_untouched() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("store.db");
    let running = store_at(&path, &[]);
    execute(&running, "UPDATE _sqlx_migrations SET version = version + 1000").await;
    let before = fs::read(&path).unwrap();
    let refusal = store_at(&path, &[]).start().await.unwrap_err();
    assert!(refusal.to_string().contains("newer handback"), "{refusal}");
    let saved = running.save_login(&login("", "a"), &handoff("a"), None, &state("")).await;
    assert_eq!(saved, Err(StoreError::Newer));
    assert!(fs::read(&path).unwrap() == before);
}

#[tokio::test]
async fn an_older_state_never_replaces_a_newer() {
    let folder = tempfile::tempdir().unwrap();
    let (store, id) = (store_at(&folder.path().join("store.db"), &[]), &login("", "a"));
    let (a, b) = (&handoff("a"), &handoff("b"));
    let first = store.save_login(id, a, None, &state("1")).await.unwrap();
    let renewed = store.write_back_login(id, &first, &state("2")).await.unwrap().unwrap();
    assert_eq!(store.write_back_login(id, &first, &state("stale")).await, Ok(None));
    assert_eq!(store.save_login(id, a, None, &state("1")).await, Ok(first));
    assert_eq!(store.save_login(id, b, None, &state("late")).await, Err(StoreError::Overtaken));
    assert_eq!(store.fetch_login(id).await.unwrap().unwrap().state, state("2"));

    let second = store.save_login(id, b, Some(a), &state("3")).await.unwrap();
    assert_eq!(store.write_back_login(id, &renewed, &state("stale")).await, Ok(None));
    store.forget_login(id).await.unwrap();
    assert_eq!(store.write_back_login(id, &second, &state("forgotten")).await, Ok(None));
    assert_eq!(store.fetch_login(id).await, Ok(None));
}

#[test]
fn mistyped_flags_are_refused_without_their_secrets() {
    for (flags, cause) in [
        (["--store", "postgres://u:hunter2@db/x"], "needs HANDBACK_STORE_KEY"),
        (["--store", "postgres:/u:hunter2@db/x"], "must be a file's path"),
        (["--store", "postgres//u:hunter2@db/x"], "must be a file's path"),
        (["--store", "mysql://u:hunter2@db/x"], "must be a file's path"),
        (["--store", "host=db password=hunter2"], "must be a file's path"),
        (["--store", "postgres://u:hunter2#@db/x"], "percent-encode"),
        (["--store", "'postgres://u:hunter2@db/x'"], "quotes"),
        (["--store", "/"], "is a folder"),
        (["--store-key", "hunter2"], "too short"),
        (["--max-login-size", "16MiB"], "at most 15MiB"),
        (["--forget-logins-after", "0s"], "more than zero"),
    ] {
        let refusal = format!("{:#}", check(&flags).err().unwrap());
        assert!(refusal.contains(cause) && !refusal.contains("hunter2"), "{flags:?}: {refusal}");
    }
}
