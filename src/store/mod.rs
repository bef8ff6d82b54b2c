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
mod logins;
mod migrations;
mod seal;
mod sessions;
#[cfg(test)]
pub mod tests;
mod upkeep;

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use tokio::{sync::OnceCell, time::timeout};

use self::args::{Location, Settings};
pub use self::{
    args::{LARGEST_STATE, StoreArgs},
    claims::Answer,
    database::Database,
    error::StoreError,
    logins::{Listed, LoginId},
    sessions::Session,
};

const CALL_TIME: Duration = Duration::from_secs(10);

pub struct Store {
    settings: Settings,
    database: OnceCell<Database>,
    /// The claims from before the default file was made.
    early_claims: Mutex<claims::EarlyClaims>,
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
        Arc::new(Self { settings, database: OnceCell::new(), early_claims: Mutex::default() })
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

    pub fn max_state_size(&self) -> usize {
        self.settings.max_state_size
    }

    /// False while the default file has not been made.
    pub fn exists(&self) -> bool {
        let has_file = || matches!(&self.settings.location, Location::File(path) if path.exists());
        self.is_named() || self.database.initialized() || has_file()
    }

    /// Does some work on the database, within a time. This makes the default file, so whatever is
    /// not a login's first save asks [`Self::is_named`] or [`Self::exists`] first.
    pub async fn run<T, Work>(&self, work: impl FnOnce(Database) -> Work) -> Result<T, StoreError>
    where
        Work: Future<Output = Result<T, StoreError>>,
    {
        let working = async {
            let open = || Box::pin(Database::open(&self.settings.location));
            Box::pin(work(self.database.get_or_try_init(open).await?.clone())).await
        };
        let late = |_| StoreError::Unreachable("it did not answer in time".into());
        timeout(CALL_TIME, working).await.map_err(late)?
    }
}
