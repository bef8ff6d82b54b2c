//! The queries for saved logins. A login is written in one transaction, so a kill leaves the old
//! state or the new.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use sqlx::{AnyConnection, Row, any::AnyRow};

use super::{Database, Store, StoreError, seal::Binding};
use crate::{
    handoff::{Code, HandoffId, Refusal},
    sharing::{LoginName, Owner, Saved, State, Version},
    text::one_line,
};

const FORGET_AFTER: Duration = Duration::from_secs(30 * 24 * 3600);
/// Of the sites that the list shows. The state itself may have more.
const MAX_SITES: usize = 32;
const MAX_SITE_CHARS: usize = 300;
/// A use is not noted if the last one was within this part of the time that a login is kept. So a
/// fleet that starts together writes once.
const USES_NOTED: i64 = 500_000;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct LoginId {
    pub owner: Owner,
    pub name: LoginName,
}

/// What may be shown of a login. Times are in milliseconds since 1970.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Listed {
    pub name: String,
    #[serde(default, skip_serializing_if = "Owner::is_shared")]
    pub owner: Owner,
    pub sites: Vec<String>,
    pub signed_in_at: i64,
    pub saved_at: i64,
    pub used_at: i64,
    pub expires_at: i64,
}

/// A login without its state.
pub(super) struct Head {
    pub version: Version,
    pub key_id: String,
    signed_in_at: i64,
}

impl Head {
    fn read(row: &AnyRow) -> Result<Self, StoreError> {
        // A damaged number leaves a record that does not open, and can be replaced.
        let renewal = row.try_get::<i64, _>("renewal")?.try_into().unwrap_or_default();
        Ok(Self {
            version: Version::new(HandoffId(row.try_get("sign_in")?), renewal),
            key_id: row.try_get("key_id")?,
            signed_in_at: row.try_get("signed_in_at")?,
        })
    }
}

impl LoginId {
    pub(super) fn binding<'a>(&'a self, version: &'a Version) -> Binding<'a> {
        Binding { owner: &self.owner, name: &self.name, version }
    }

    /// A query whose first two parameters are the owner and the name.
    pub(super) fn query(
        &self,
        sql: &'static str,
    ) -> sqlx::query::Query<'static, sqlx::Any, sqlx::any::AnyArguments> {
        sqlx::query(sql).bind(self.owner.0.clone()).bind(self.name.to_string())
    }

    pub(super) async fn head(
        &self,
        connection: &mut AnyConnection,
        now: i64,
    ) -> Result<Option<Head>, StoreError> {
        let query = self.query(
            "SELECT sign_in, renewal, key_id, signed_in_at FROM logins
             WHERE owner = $1 AND name = $2 AND expires_at > $3",
        );
        query.bind(now).fetch_optional(connection).await?.as_ref().map(Head::read).transpose()
    }
}

impl Store {
    pub(super) fn keep_for_ms(&self) -> i64 {
        self.settings.forget_after.unwrap_or(FORGET_AFTER).as_millis() as i64
    }

    /// Opens a login's state, which counts as a use.
    pub async fn fetch_login(&self, id: &LoginId) -> Result<Option<Saved>, StoreError> {
        if !self.exists() {
            return Ok(None);
        }
        self.run(|db| async move {
            let mut connection = db.pool.acquire().await?;
            let now = db.now(&mut connection).await?;
            let Some((saved, used_at)) = self.open_login(&mut connection, id, now).await? else {
                return Ok(None);
            };
            drop(connection);
            // A store that is full or read-only still gives what it has.
            if now - used_at > self.keep_for_ms() / USES_NOTED
                && let Err(error) = self.note_use(&db, id, now).await
            {
                tracing::warn!(login = %id.name, "cannot note the use of a login: {error}");
            }
            Ok(Some(saved))
        })
        .await
    }

    /// Gives it with the time of its last use.
    pub(super) async fn open_login(
        &self,
        connection: &mut AnyConnection,
        id: &LoginId,
        now: i64,
    ) -> Result<Option<(Saved, i64)>, StoreError> {
        let query = id.query(
            "SELECT sign_in, renewal, key_id, signed_in_at, used_at, sites, sealed
             FROM logins LEFT JOIN login_states USING (owner, name)
             WHERE owner = $1 AND name = $2 AND expires_at > $3",
        );
        let Some(row) = query.bind(now).fetch_optional(connection).await? else { return Ok(None) };
        let Head { version, key_id, .. } = Head::read(&row)?;
        let sealed = row.try_get("sealed").map_err(|_| StoreError::Damaged)?;
        let bytes = self.settings.keys.find(&key_id)?.open(&id.binding(&version), sealed)?;
        let state = State { bytes, sites: sites_of(&row) };
        Ok(Some((Saved { version, state }, row.try_get("used_at")?)))
    }

    async fn note_use(&self, db: &Database, id: &LoginId, now: i64) -> Result<(), StoreError> {
        let mut transaction = db.begin().await?;
        id.query("UPDATE logins SET used_at = $3, expires_at = $4 WHERE owner = $1 AND name = $2")
            .bind(now)
            .bind(now + self.keep_for_ms())
            .execute(&mut *transaction)
            .await?;
        Ok(transaction.commit().await?)
    }

    /// Saves what a person signed in to in the handoff `sign_in`. `replaces` is the sign-in that
    /// was saved when they finished: one that has come since is newer, and stays.
    pub async fn save_login(
        &self,
        id: &LoginId,
        sign_in: &HandoffId,
        replaces: Option<&HandoffId>,
        state: &State,
    ) -> Result<Version, StoreError> {
        self.check_size(state)?;
        let version = Version::new(sign_in.clone(), 0);
        self.run(|db| async move {
            let mut transaction = db.begin().await?;
            let now = db.now(&mut transaction).await?;
            match id.head(&mut transaction, now).await? {
                // The same save again, after its answer was lost.
                Some(head) if head.version.sign_in == *sign_in => return Ok(version),
                Some(head) => {
                    self.settings.keys.find(&head.key_id)?;
                    if Some(&head.version.sign_in) != replaces {
                        return Err(StoreError::Overtaken);
                    }
                }
                None => self.check_room(&mut transaction, &id.owner, now).await?,
            }
            self.write(&mut transaction, id, &version, state, now, now).await?;
            transaction.commit().await?;
            Ok(version)
        })
        .await
    }

    /// Saves a state that a site has renewed, if `had` is still the saved one.
    pub async fn write_back_login(
        &self,
        id: &LoginId,
        had: &Version,
        state: &State,
    ) -> Result<Option<Version>, StoreError> {
        self.check_size(state)?;
        if !self.exists() {
            return Ok(None);
        }
        self.run(|db| async move {
            let mut transaction = db.begin().await?;
            let now = db.now(&mut transaction).await?;
            let head = id.head(&mut transaction, now).await?;
            let Some(head) = head.filter(|head| head.version.is_same_state(had)) else {
                return Ok(None);
            };
            self.settings.keys.find(&head.key_id)?;
            let version = Version { renewal: had.renewal.saturating_add(1), ..had.clone() };
            self.write(&mut transaction, id, &version, state, head.signed_in_at, now).await?;
            transaction.commit().await?;
            Ok(Some(version))
        })
        .await
    }

    fn check_size(&self, state: &State) -> Result<(), StoreError> {
        let (size, most) = (state.bytes.len(), self.settings.max_state_size);
        if size > most { Err(StoreError::TooLarge { size, most }) } else { Ok(()) }
    }

    async fn check_room(
        &self,
        connection: &mut AnyConnection,
        owner: &Owner,
        now: i64,
    ) -> Result<(), StoreError> {
        let query =
            sqlx::query_scalar("SELECT count(*) FROM logins WHERE owner = $1 AND expires_at > $2");
        let count: i64 = query.bind(owner.0.clone()).bind(now).fetch_one(connection).await?;
        let most = self.settings.max_logins;
        if count >= most as i64 { Err(StoreError::TooMany(most)) } else { Ok(()) }
    }

    async fn write(
        &self,
        connection: &mut AnyConnection,
        id: &LoginId,
        version: &Version,
        state: &State,
        signed_in_at: i64,
        now: i64,
    ) -> Result<(), StoreError> {
        let key = self.settings.keys.current()?;
        let sites = state.sites.iter().take(MAX_SITES);
        let sites =
            Vec::from_iter(sites.map(|site| format!("{:.MAX_SITE_CHARS$}", one_line(site))));
        id.query("DELETE FROM logins WHERE owner = $1 AND name = $2")
            .execute(&mut *connection)
            .await?;
        id.query(
            "INSERT INTO logins (owner, name, sign_in, renewal, sites, signed_in_at, saved_at,
                                 used_at, expires_at, key_id)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $7, $8, $9)",
        )
        .bind(version.sign_in.0.clone())
        .bind(i64::from(version.renewal))
        .bind(serde_json::to_string(&sites).unwrap_or_default())
        .bind(signed_in_at)
        .bind(now)
        .bind(now + self.keep_for_ms())
        .bind(key.id.clone())
        .execute(&mut *connection)
        .await?;
        id.query("INSERT INTO login_states (owner, name, sealed) VALUES ($1, $2, $3)")
            .bind(key.seal(&id.binding(version), &state.bytes))
            .execute(connection)
            .await?;
        Ok(())
    }

    /// Of every owner, by name.
    pub async fn list_logins(&self) -> Result<Vec<Listed>, StoreError> {
        if !self.exists() {
            return Ok(Vec::new());
        }
        self.run(|db| async move {
            let mut connection = db.pool.acquire().await?;
            let query = sqlx::query(
                "SELECT owner, name, sites, signed_in_at, saved_at, used_at, expires_at FROM logins
                 WHERE expires_at > $1 ORDER BY name, owner",
            );
            let rows =
                query.bind(db.now(&mut connection).await?).fetch_all(&mut *connection).await?;
            let read = |row: &AnyRow| {
                // A damaged login is listed all the same, so that it can be forgotten.
                let time = |column| row.try_get(column).unwrap_or_default();
                Ok(Listed {
                    name: row.try_get("name")?,
                    owner: Owner(row.try_get("owner")?),
                    sites: sites_of(row),
                    signed_in_at: time("signed_in_at"),
                    saved_at: time("saved_at"),
                    used_at: time("used_at"),
                    expires_at: time("expires_at"),
                })
            };
            rows.iter().map(read).collect()
        })
        .await
    }

    /// Forgets the one of these logins that has this name, and this owner if one is given.
    pub async fn forget_among(
        &self,
        mut logins: Vec<Listed>,
        name: LoginName,
        owner: Option<&str>,
    ) -> Result<Listed, Refusal> {
        let owner = owner.map(|owner| Owner(owner.trim().to_lowercase()));
        logins.retain(|login| {
            login.name == name.as_str() && owner.as_ref().is_none_or(|owner| *owner == login.owner)
        });
        if logins.len() > 1 {
            let count = logins.len();
            return Err(Code::InvalidOption.because(format!(
                "{count} owners have a login of that name; say which with owner"
            )));
        }
        let login = logins.pop().ok_or_else(|| Code::NotFound.because("no login has that name"))?;
        self.forget_login(&LoginId { owner: login.owner.clone(), name }).await?;
        Ok(login)
    }

    /// It needs no key, so it also clears away a login whose key is lost.
    pub async fn forget_login(&self, id: &LoginId) -> Result<(), StoreError> {
        if !self.exists() {
            return Ok(());
        }
        self.run(|db| async move {
            let mut transaction = db.begin().await?;
            let query = id.query("DELETE FROM logins WHERE owner = $1 AND name = $2");
            query.execute(&mut *transaction).await?;
            Ok(transaction.commit().await?)
        })
        .await
    }
}

/// They are only shown, so a damaged list is an empty one.
fn sites_of(row: &AnyRow) -> Vec<String> {
    let text = row.try_get::<String, _>("sites").unwrap_or_default();
    serde_json::from_str(&text).unwrap_or_default()
}
