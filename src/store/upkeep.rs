//! Deletes logins that have not been used, and seals again what the old key sealed.

use std::{sync::Weak, time::Duration};

use super::{LoginId, Store, StoreError, claims::KEEP_ENDED_MS};
use crate::sharing::{LoginName, Owner};

const EVERY: Duration = Duration::from_secs(3600);
const AFTER_FAILURE: Duration = Duration::from_secs(60);

/// Runs at once, and then for as long as the store lives.
pub async fn run(store: Weak<Store>) {
    while let Some(store) = store.upgrade() {
        let keep_for = Duration::from_millis(store.keep_for_ms() as u64);
        let mut pause = keep_for.clamp(Duration::from_secs(1), EVERY);
        if store.exists()
            && let Err(error) = store.tidy().await
        {
            tracing::warn!("cannot tidy the store: {error}");
            if matches!(error, StoreError::Unreachable(_)) {
                pause = AFTER_FAILURE;
            }
        }
        drop(store);
        tokio::time::sleep(pause).await;
    }
}

impl Store {
    pub(super) async fn tidy(&self) -> Result<(), StoreError> {
        self.delete_expired().await?;
        self.change_key().await
    }

    /// Each login has its own time of expiry. So a command that runs without the flag does not
    /// delete what a server is to keep for longer.
    async fn delete_expired(&self) -> Result<(), StoreError> {
        self.run(|db| async move {
            let mut transaction = db.begin().await?;
            let now = db.now(&mut transaction).await?;
            if self.settings.forget_after.is_some() {
                sqlx::query(
                    "UPDATE logins SET expires_at = used_at + $1 WHERE expires_at <> used_at + $1",
                )
                .bind(self.keep_for_ms())
                .execute(&mut *transaction)
                .await?;
            }
            let logins = sqlx::query("DELETE FROM logins WHERE expires_at <= $1").bind(now);
            let count = logins.execute(&mut *transaction).await?.rows_affected();
            let claims = sqlx::query("DELETE FROM login_claims WHERE expires_at < $1");
            claims.bind(now - KEEP_ENDED_MS).execute(&mut *transaction).await?;
            transaction.commit().await?;
            if count > 0 {
                tracing::info!(count, "forgot logins that were not used");
            }
            Ok(())
        })
        .await
    }

    async fn change_key(&self) -> Result<(), StoreError> {
        let Some(old) = &self.settings.keys.old else { return Ok(()) };
        let list = self.run(|db| async move {
            let query = sqlx::query_as("SELECT owner, name FROM logins WHERE key_id = $1");
            Ok(query.bind(old.id.clone()).fetch_all(&db.pool).await?)
        });
        let (logins, mut count): (Vec<(String, String)>, _) = (list.await?, 0);
        for (owner, name) in logins {
            let Ok(name) = LoginName::parse(&name) else { continue };
            let id = LoginId { owner: Owner(owner), name };
            match self.seal_again(&id).await {
                Ok(()) => count += 1,
                Err(error @ StoreError::Damaged) => tracing::warn!(login = %id.name, "{error}"),
                Err(error) => return Err(error),
            }
        }
        tracing::info!(count, "sealed logins again; none needs HANDBACK_STORE_OLD_KEY now");
        Ok(())
    }

    async fn seal_again(&self, id: &LoginId) -> Result<(), StoreError> {
        self.run(|db| async move {
            let mut transaction = db.begin().await?;
            let now = db.now(&mut transaction).await?;
            let Some((saved, _)) = self.open_login(&mut transaction, id, now).await? else {
                return Ok(());
            };
            let key = self.settings.keys.current()?;
            id.query("UPDATE login_states SET sealed = $3 WHERE owner = $1 AND name = $2")
                .bind(key.seal(&id.binding(&saved.version), &saved.state.bytes))
                .execute(&mut *transaction)
                .await?;
            id.query("UPDATE logins SET key_id = $3 WHERE owner = $1 AND name = $2")
                .bind(key.id)
                .execute(&mut *transaction)
                .await?;
            Ok(transaction.commit().await?)
        })
        .await
    }
}
