//! An open database, and the little in which SQLite and PostgreSQL differ.

use std::{
    fs::{DirBuilder, OpenOptions},
    io::{self, ErrorKind},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    path::Path,
    time::Duration,
};

use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use rustix::process::Signal;
use sqlx::{
    Any, AnyConnection, AnyPool, ConnectOptions, Connection, Executor, Transaction,
    any::{AnyConnectOptions, AnyPoolOptions},
};
use tokio::{
    signal::unix::{SignalKind, signal},
    time::timeout,
};
use url::Url;

use super::{StoreError, args::Location, migrations};

const MAX_CONNECTIONS: u32 = 8;
const CONNECT_TIME: Duration = Duration::from_secs(3);
/// What a writer does first in PostgreSQL. The number is "handback" in ASCII. The server drops a
/// replica that freezes while it has the lock.
const POSTGRES_LOCK: &str = "SET LOCAL idle_in_transaction_session_timeout = '5s'; \
    SET LOCAL lock_timeout = '8s'; SELECT pg_advisory_xact_lock(7521414230111773547)";

/// PostgreSQL takes any value that its statistics have not met for a rare one, and would then sort
/// all of its rows to find the newest few.
const POSTGRES_INDEX_ORDER: &str = "BEGIN READ ONLY; SET LOCAL enable_sort = off; \
    SET LOCAL enable_bitmapscan = off; SET LOCAL enable_seqscan = off; SET LOCAL jit = off";
/// Until a row is vacuumed, its index entry is not enough. By default a fifth of them may wait.
const POSTGRES_VACUUM: &str =
    "ALTER TABLE history_terms SET (autovacuum_vacuum_insert_scale_factor = 0.01)";

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Sqlite,
    Postgres,
}

#[derive(Clone)]
pub struct Database {
    pub pool: AnyPool,
    kind: Kind,
}

impl Database {
    /// Connects, making a file if need be, and brings the schema up to date.
    pub(super) async fn open(location: &Location) -> Result<Self, StoreError> {
        sqlx::any::install_default_drivers();
        let (kind, url) = match location {
            Location::File(path) => {
                // A limit on file sizes is then an error like a full disk, and kills nothing.
                signal(SignalKind::from_raw(Signal::XFSZ.as_raw())).ok();
                make_file(path).map_err(|cause| cannot_write(path, &cause))?;
                (Kind::Sqlite, file_url(path))
            }
            Location::Postgres(url) => (Kind::Postgres, url.clone()),
            Location::Nowhere => return Err(nowhere()),
        };
        let options = AnyConnectOptions::from_url(&url)?;
        // A pool would try again until its time is up, and then not say why.
        let connected = timeout(CONNECT_TIME, options.connect()).await;
        let mut first = connected.map_err(|_| StoreError::Unreachable("it is silent".into()))??;
        let version = migrations::version(&mut first).await;
        first.close().await.ok();

        let pool = AnyPoolOptions::new()
            .max_connections(MAX_CONNECTIONS)
            .acquire_timeout(CONNECT_TIME)
            .after_connect(move |connection, _| Box::pin(prepare(connection, kind)))
            .connect_lazy_with(options);
        let database = Self { pool, kind };
        match version {
            // Nothing is written, so a store on a read-only file system can be read.
            Ok(migrations::LATEST) => {}
            Err(StoreError::Newer) => return Err(StoreError::Newer),
            _ => {
                let mut transaction = database.lock().await?;
                migrations::run(&mut transaction).await?;
                if kind == Kind::Postgres {
                    transaction.execute(POSTGRES_VACUUM).await?;
                }
                transaction.commit().await?;
            }
        }
        Ok(database)
    }

    /// Begins a transaction that no other runs beside, in any process.
    pub async fn begin(&self) -> Result<Transaction<'static, Any>, StoreError> {
        let mut transaction = self.lock().await?;
        // A newer handback may have migrated the store since it was opened.
        migrations::version(&mut transaction).await?;
        Ok(transaction)
    }

    /// Begins a transaction for queries that must walk an index in its order.
    pub(super) async fn read_in_order(&self) -> Result<Transaction<'static, Any>, StoreError> {
        let begin = if self.kind == Kind::Sqlite { "BEGIN" } else { POSTGRES_INDEX_ORDER };
        Ok(self.pool.begin_with(begin).await?)
    }

    async fn lock(&self) -> Result<Transaction<'static, Any>, StoreError> {
        if self.kind == Kind::Sqlite {
            return Ok(self.pool.begin_with("BEGIN IMMEDIATE").await?);
        }
        let mut transaction = self.pool.begin_with("BEGIN ISOLATION LEVEL READ COMMITTED").await?;
        transaction.execute(POSTGRES_LOCK).await?;
        Ok(transaction)
    }

    /// The time in milliseconds on the database's clock, which is the same for every replica.
    pub async fn now(&self, connection: &mut AnyConnection) -> Result<i64, StoreError> {
        let query = match self.kind {
            Kind::Sqlite => "SELECT CAST(unixepoch('subsec') * 1000 AS BIGINT)",
            Kind::Postgres => "SELECT CAST(extract(epoch FROM clock_timestamp()) * 1000 AS BIGINT)",
        };
        Ok(sqlx::query_scalar(query).fetch_one(connection).await?)
    }
}

/// SQLite keeps its default journal, which needs no file beside a store that is only read.
async fn prepare(connection: &mut AnyConnection, kind: Kind) -> Result<(), sqlx::Error> {
    if kind == Kind::Sqlite {
        // What is forgotten, or sealed with an old key, must not stay in the file's free pages.
        connection.execute("PRAGMA secure_delete = ON").await?;
    }
    Ok(())
}

fn file_url(path: &Path) -> Url {
    let path = percent_encode(path.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC);
    Url::parse(&format!("sqlite:{path}")).expect("a scheme and an encoded path")
}

/// SQLite would make it readable for everyone. One that exists is not opened here, as closing it
/// would drop the locks that this process has on it.
fn make_file(path: &Path) -> io::Result<()> {
    if path.exists() {
        return Ok(());
    }
    DirBuilder::new().recursive(true).mode(0o700).create(path.parent().unwrap_or(path))?;
    match OpenOptions::new().write(true).create_new(true).mode(0o600).open(path) {
        Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(error),
        _ => Ok(()),
    }
}

/// Fails if a store that does not exist yet could not be made.
pub(super) fn check_can_make(location: &Location) -> Result<(), StoreError> {
    let Location::File(path) = location else { return Err(nowhere()) };
    let folder = path.ancestors().find(|folder| folder.exists()).unwrap_or(path);
    // The dot makes it fail for a file that is in a folder's place.
    let access = rustix::fs::access(folder.join("."), rustix::fs::Access::WRITE_OK);
    access.map_err(|cause| cannot_write(path, &cause.into()))
}

fn cannot_write(path: &Path, cause: &io::Error) -> StoreError {
    StoreError::Failed(format!("cannot make {}: {cause}", path.display()))
}

fn nowhere() -> StoreError {
    StoreError::Failed("there is no state folder; give --store".into())
}
