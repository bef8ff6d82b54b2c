//! The queries for operators' sessions.

use serde_json::json;

use super::{Store, StoreError};
use crate::policy::Person;

#[derive(Clone)]
pub struct Session {
    pub person: Person,
    /// Milliseconds since 1970.
    pub expires_at: u64,
}

impl Store {
    /// Also removes the sessions that expired before `now`.
    pub async fn add_session(
        &self,
        id: &str,
        session: &Session,
        now: u64,
    ) -> Result<(), StoreError> {
        self.run(|db| async move {
            let expired = sqlx::query("DELETE FROM sessions WHERE expires_at < $1");
            expired.bind(now as i64).execute(&db.pool).await?;
            sqlx::query("INSERT INTO sessions (id, person, expires_at) VALUES ($1, $2, $3)")
                .bind(id)
                .bind(json!(session.person).to_string())
                .bind(session.expires_at as i64)
                .execute(&db.pool)
                .await?;
            Ok(())
        })
        .await
    }

    /// It may have expired. One that is damaged is none.
    pub async fn session(&self, id: &str) -> Result<Option<Session>, StoreError> {
        self.run(|db| async move {
            let query = sqlx::query_as("SELECT person, expires_at FROM sessions WHERE id = $1");
            let row: Option<(String, i64)> = query.bind(id).fetch_optional(&db.pool).await?;
            Ok(row.and_then(|(person, expires_at)| {
                let person = serde_json::from_str(&person).ok()?;
                Some(Session { person, expires_at: expires_at.try_into().ok()? })
            }))
        })
        .await
    }

    pub async fn remove_session(&self, id: &str) -> Result<(), StoreError> {
        self.run(|db| async move {
            sqlx::query("DELETE FROM sessions WHERE id = $1").bind(id).execute(&db.pool).await?;
            Ok(())
        })
        .await
    }
}
