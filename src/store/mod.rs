//! The database: an SQLite file, or PostgreSQL for a hub with several replicas.
//!
//! Each query is written once, for sqlx's `Any` driver. To keep something new, add a step in
//! `migrations.rs` and a file of `impl Store` methods that go through [`Store::run`].
//!
//! Nothing else waits for the store. It is opened when it is first needed, and again after a
//! failure, and every call is bounded in time.

mod args;
mod claims;
mod database;
mod error;
mod history;
mod logins;
mod migrations;
mod seal;
mod sessions;
#[cfg(test)]
pub mod tests;
mod upkeep;

use std::{
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use tokio::time::{timeout, timeout_at};

use self::args::{Location, Settings};
pub use self::{
    args::{LARGEST_STATE, StoreArgs},
    claims::Answer,
    database::Database,
    error::StoreError,
    history::{NewRecord, Place, Span, Term},
    logins::{Listed, LoginId},
    seal::{Binding, Key},
    sessions::Session,
};

const CALL_TIME: Duration = Duration::from_secs(10);

pub struct Store {
    settings: Settings,
    connection: tokio::sync::Mutex<Connection>,
    /// The claims from before the default file was made.
    early_claims: Mutex<claims::EarlyClaims>,
}

#[derive(Default)]
enum Connection {
    #[default]
    Closed,
    Open(Database),
    Failed(Instant, StoreError),
}

impl Store {
    /// Checks the flags, and touches nothing.
    pub fn new(args: StoreArgs) -> anyhow::Result<Arc<Self>> {
        args.check().map(Self::with)
    }

    /// One that has nothing and keeps nothing.
    pub fn nowhere() -> Arc<Self> {
        Self::with(Settings::nowhere())
    }

    fn with(settings: Settings) -> Arc<Self> {
        Arc::new(Self { settings, connection: Default::default(), early_claims: Mutex::default() })
    }

    /// Opens a store that was named, and begins the upkeep. Only one from a newer version stops the
    /// start: no agent or link needs the store, and the next call tries again.
    pub async fn start(self: &Arc<Self>) -> anyhow::Result<()> {
        if self.is_named() {
            match self.run(|_| async { Ok(()) }).await {
                Ok(()) => {}
                Err(error @ StoreError::Newer) => anyhow::bail!(error),
                Err(error) => tracing::warn!("going on without --store until it works: {error}"),
            }
        }
        tokio::spawn(upkeep::run(Arc::downgrade(self)));
        Ok(())
    }

    /// Whether `--store` was given.
    pub fn is_named(&self) -> bool {
        self.settings.is_named
    }

    pub fn is_file(&self) -> bool {
        matches!(self.settings.location, Location::File(_))
    }

    /// `None` unless `--store` was given.
    pub fn keeps_history_for(&self) -> Option<Duration> {
        self.is_named().then_some(self.settings.history)
    }

    pub fn max_state_size(&self) -> usize {
        self.settings.max_state_size
    }

    /// False while the default file has not been made.
    pub fn exists(&self) -> bool {
        let has_file = || matches!(&self.settings.location, Location::File(path) if path.exists());
        self.is_named() || has_file()
    }

    /// Does some work on the database, within a time. This makes the default file, so whatever is
    /// not a login's first save asks [`Self::is_named`] or [`Self::exists`] first.
    pub async fn run<T, Work>(&self, work: impl FnOnce(Database) -> Work) -> Result<T, StoreError>
    where
        Work: Future<Output = Result<T, StoreError>>,
    {
        let late = || StoreError::Unreachable("it did not answer in time".into());
        let deadline = Instant::now() + CALL_TIME;
        let database =
            timeout(CALL_TIME, Box::pin(self.database())).await.map_err(|_| late())??;
        let done = timeout_at(deadline.into(), Box::pin(work(database))).await;
        let done = done.unwrap_or_else(|_| Err(late()));
        // Opening again fails at once and says why, where a pool would keep each caller waiting.
        if done.as_ref().is_err_and(StoreError::may_pass)
            && let Ok(mut connection) = self.connection.try_lock()
        {
            *connection = Connection::Closed;
        }
        done
    }

    /// Those who wait while it is being opened share the result.
    async fn database(&self) -> Result<Database, StoreError> {
        let asked_at = Instant::now();
        let mut connection = self.connection.lock().await;
        match &*connection {
            Connection::Open(database) => return Ok(database.clone()),
            Connection::Failed(at, error) if *at > asked_at => return Err(error.clone()),
            _ => {}
        }
        let opened = Database::open(&self.settings.location).await;
        *connection = match opened.clone() {
            Ok(database) => Connection::Open(database),
            Err(error) => Connection::Failed(Instant::now(), error),
        };
        opened
    }
}
