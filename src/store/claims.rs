//! Keeps who is asked for each login, so that the database decides it for every process.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use sqlx::{AnyConnection, Row};

use super::{Database, LoginId, Store, StoreError, database::check_can_make};
use crate::{
    feed::now_ms,
    handoff::HandoffId,
    lock,
    sharing::{Claim, Closing, Question, Verdict, Version, decide},
};

/// How long a claim is kept after its end, for joiners that were cut off.
pub(super) const KEEP_ENDED_MS: i64 = 10 * 60 * 1000;
/// For each owner, ended ones included.
const MAX_CLAIMS: usize = 10_000;

/// The default file is not made for a claim, so until a login is saved each process has its own.
pub(super) type EarlyClaims = HashMap<LoginId, Claim>;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Answer {
    pub saved: Option<Version>,
    /// One for each waiter.
    pub verdicts: Vec<Verdict>,
}

/// A decision that is not written yet.
struct Draft {
    answer: Answer,
    changed: Option<Claim>,
    has_row: bool,
    now: i64,
}

impl Store {
    /// Most questions change nothing, and take no lock.
    pub async fn decide_turns(
        &self,
        id: &LoginId,
        question: &Question,
    ) -> Result<Answer, StoreError> {
        if !self.exists() {
            return self.decide_early(id, question);
        }
        self.run(|db| async move {
            let draft = self.draft(&db, &mut *db.pool.acquire().await?, id, question).await?;
            if draft.changed.is_none() {
                return Ok(draft.answer);
            }
            let mut transaction = db.begin().await?;
            let draft = self.draft(&db, &mut transaction, id, question).await?;
            if let Some(claim) = draft.changed {
                if !draft.has_row {
                    make_room(&mut transaction, id, draft.now).await?;
                }
                write(&mut transaction, id, claim).await?;
            }
            transaction.commit().await?;
            Ok(draft.answer)
        })
        .await
    }

    fn decide_early(&self, id: &LoginId, question: &Question) -> Result<Answer, StoreError> {
        // Nobody is to wait for a sign-in that cannot be saved.
        check_can_make(&self.settings.location)?;
        let (mut claims, now) = (lock(&self.early_claims), now_ms() as i64);
        if !claims.contains_key(id) {
            claims.retain(|_, claim| claim.expires_at > now - KEEP_ENDED_MS);
            if claims.len() >= MAX_CLAIMS {
                return Err(too_many_claims());
            }
        }
        let verdicts = decide(claims.entry(id.clone()).or_default(), None, question, now);
        Ok(Answer { saved: None, verdicts })
    }

    async fn draft(
        &self,
        db: &Database,
        connection: &mut AnyConnection,
        id: &LoginId,
        question: &Question,
    ) -> Result<Draft, StoreError> {
        let now = db.now(connection).await?;
        // The claim first. A holder saves and then leaves, so the other order could miss both.
        let row = read(connection, id).await?;
        let head = id.head(connection, now).await?;
        if let Some(head) = &head {
            self.settings.keys.find(&head.key_id)?;
        }
        let (saved, has_row) = (head.map(|head| head.version), row.is_some());
        let before = row.or_else(|| lock(&self.early_claims).get(id).cloned()).unwrap_or_default();
        let mut claim = before.clone();
        let verdicts = decide(&mut claim, saved.as_ref(), question, now);
        let changed = (claim != before).then_some(claim);
        Ok(Draft { answer: Answer { saved, verdicts }, changed, has_row, now })
    }
}

async fn read(connection: &mut AnyConnection, id: &LoginId) -> Result<Option<Claim>, StoreError> {
    let query = id.query(
        "SELECT holder, expires_at, closed_by, closed_as FROM login_claims
         WHERE owner = $1 AND name = $2",
    );
    let Some(row) = query.fetch_optional(connection).await? else { return Ok(None) };
    let text = |column| row.try_get::<Option<String>, _>(column);
    let closed_as = text("closed_as")?;
    let closing = Closing::ALL.into_iter().find(|it| Some(it.name()) == closed_as.as_deref());
    Ok(Some(Claim {
        holder: text("holder")?.map(HandoffId),
        expires_at: row.try_get("expires_at")?,
        closed: text("closed_by")?.map(HandoffId).zip(closing),
    }))
}

async fn write(
    connection: &mut AnyConnection,
    id: &LoginId,
    claim: Claim,
) -> Result<(), StoreError> {
    let (closed_by, closing) = claim.closed.unzip();
    id.query(
        "INSERT INTO login_claims (owner, name, holder, expires_at, closed_by, closed_as)
         VALUES ($1, $2, $3, $4, $5, $6)
         ON CONFLICT (owner, name)
         DO UPDATE SET holder = $3, expires_at = $4, closed_by = $5, closed_as = $6",
    )
    .bind(claim.holder.map(|holder| holder.0))
    .bind(claim.expires_at)
    .bind(closed_by.map(|by| by.0))
    .bind(closing.map(|closing| closing.name().to_owned()))
    .execute(connection)
    .await?;
    Ok(())
}

async fn make_room(
    connection: &mut AnyConnection,
    id: &LoginId,
    now: i64,
) -> Result<(), StoreError> {
    sqlx::query("DELETE FROM login_claims WHERE owner = $1 AND expires_at < $2")
        .bind(id.owner.0.clone())
        .bind(now - KEEP_ENDED_MS)
        .execute(&mut *connection)
        .await?;
    let query = sqlx::query_scalar("SELECT count(*) FROM login_claims WHERE owner = $1");
    let count: i64 = query.bind(id.owner.0.clone()).fetch_one(connection).await?;
    if count >= MAX_CLAIMS as i64 { Err(too_many_claims()) } else { Ok(()) }
}

fn too_many_claims() -> StoreError {
    StoreError::Failed(format!("over {MAX_CLAIMS} logins were asked for in ten minutes"))
}
