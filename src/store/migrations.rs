//! The schema, as the steps that lead to it. A step that has been released never changes.
//!
//! Each is written once for both databases, with the types `TEXT`, `BIGINT` and `BYTEA` alone.

use sqlx::{
    AnyConnection, SqlStr,
    migrate::{MigrateError, Migration, MigrationType, Migrator},
};

use super::StoreError;

/// In order: the first is version 1.
const STEPS: &[(&str, &str)] = &[
    ("logins", include_str!("migrations/0001_logins.sql")),
    ("sessions", include_str!("migrations/0002_sessions.sql")),
    ("history", include_str!("migrations/0003_history.sql")),
    // The next step goes above this line.
];

pub const LATEST: i64 = STEPS.len() as i64;

/// Fails if the store has no schema yet.
pub async fn version(connection: &mut AnyConnection) -> Result<i64, StoreError> {
    let query = sqlx::query_scalar("SELECT coalesce(max(version), 0) FROM _sqlx_migrations");
    let version = query.fetch_one(connection).await?;
    if version > LATEST { Err(StoreError::Newer) } else { Ok(version) }
}

/// Call it inside a transaction that keeps other processes out, as sqlx has no lock for SQLite.
pub async fn run(connection: &mut AnyConnection) -> Result<(), StoreError> {
    let steps = STEPS.iter().zip(1..).map(|(&(name, sql), version)| {
        Migration::new(version, name.into(), MigrationType::Simple, SqlStr::from_static(sql), false)
    });
    let mut migrator = Migrator::with_migrations(steps.collect());
    migrator.set_locking(false);
    // The future of `Migrator::run` is not `Send`.
    migrator.run_direct(None, connection, false).await.map_err(|error| match error {
        MigrateError::VersionMissing(_) => StoreError::Newer,
        MigrateError::Execute(cause) | MigrateError::ExecuteMigration(cause, _) => cause.into(),
        other => StoreError::Failed(other.to_string()),
    })
}
