//! The history's queries. A record is a text here, with a time and the terms that find it.
//!
//! A search walks the index of its rarest term from new to old. Each entry has a sketch of its
//! record's other terms, which rules out nearly all that do not match without a second read.
//!
//! Every value that is written into the SQL itself is an `i64`.

use std::collections::HashMap;

use ring::digest::{SHA256, digest};
use sqlx::{AnyConnection, AssertSqlSafe, Executor};

use super::{Store, StoreError};

/// How far back a term's entries are counted, to tell how rare it is.
const SAMPLE: usize = 2000;
const EXPIRE_AT_ONCE: usize = 500;
/// Both databases allow some thousands of parameters.
const INSERT_AT_ONCE: usize = 500;

/// Something that records are found by, as a hash.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Term(i64);

/// A record's place in the history, which is ordered by time.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub at: i64,
    pub id: i64,
}

pub struct NewRecord {
    pub key: String,
    pub at: i64,
    /// A record with the same key that is not provisional replaces it.
    pub is_provisional: bool,
    pub terms: Vec<Term>,
    pub text: String,
}

/// The records from `since` up to just before `before`.
#[derive(Clone, Copy)]
pub struct Span {
    pub since: i64,
    pub before: Place,
}

impl Term {
    /// Every record has it.
    const ANY: Self = Self(0);

    pub fn new(field: &str, value: &str) -> Self {
        Self(hash(&format!("{field}\0{value}")))
    }
}

fn hash(text: &str) -> i64 {
    let digest = digest(&SHA256, text.as_bytes());
    // Without the sign, so that any hash can be written as a literal.
    i64::from_be_bytes(std::array::from_fn(|at| digest.as_ref()[at])) & i64::MAX
}

/// Each term sets three bits in each half.
fn sketch(terms: &[Term]) -> [i64; 2] {
    let bits = |term: &Term, half: i64| {
        (0..3).fold(0, |bits, n| bits | 1 << ((term.0 >> (30 * half + 10 * n) & 1023) % 63))
    };
    [0, 1].map(|half| terms.iter().fold(0, |all, term| all | bits(term, half)))
}

fn joined<T>(items: impl IntoIterator<Item = T>, glue: &str, text: impl Fn(T) -> String) -> String {
    items.into_iter().map(text).collect::<Vec<_>>().join(glue)
}

/// Its text differs from call to call, so it is not kept prepared.
async fn fetch<T>(connection: &mut AnyConnection, sql: String) -> Result<Vec<T>, StoreError>
where
    T: for<'r> sqlx::FromRow<'r, sqlx::any::AnyRow> + Send + Unpin,
{
    Ok(sqlx::query_as(AssertSqlSafe(sql)).persistent(false).fetch_all(connection).await?)
}

impl Store {
    /// Stores all or none. Those that are there already are left as they are.
    pub async fn add_history(&self, records: &[NewRecord]) -> Result<(), StoreError> {
        self.run(|db| async move {
            let mut transaction = db.begin().await?;
            for records in records.chunks(INSERT_AT_ONCE) {
                add(&mut transaction, records).await?;
            }
            Ok(transaction.commit().await?)
        })
        .await
    }

    /// The newest records that have all the terms of at least one of the lists.
    pub async fn search_history(
        &self,
        any_of: &[Vec<Term>],
        span: Span,
        most: usize,
    ) -> Result<Vec<(Place, String)>, StoreError> {
        self.run(|db| async move {
            let (mut connection, mut places) = (db.read_in_order().await?, Vec::new());
            for terms in any_of {
                places.extend(search(&mut connection, terms, span, most).await?);
            }
            places.sort_unstable_by(|one, other| other.cmp(one));
            places.dedup();
            if places.is_empty() {
                return Ok(Vec::new());
            }
            let ids = joined(places.iter().take(most), ",", |(_, id)| id.to_string());
            let sql = format!("SELECT at, id, record FROM history WHERE id IN ({ids})");
            let rows: Vec<(i64, i64, String)> = fetch(&mut connection, sql).await?;
            let mut found: Vec<_> =
                rows.into_iter().map(|(at, id, text)| (Place { at, id }, text)).collect();
            found.sort_unstable_by_key(|(place, _)| std::cmp::Reverse(*place));
            Ok(found)
        })
        .await
    }

    /// Forgets some of the records from before this time. Returns whether there may be more.
    pub async fn expire_history(&self, before: i64) -> Result<bool, StoreError> {
        self.run(|db| async move {
            let sql = format!(
                "SELECT id FROM history_terms WHERE term = {} AND at < {before} \
                 ORDER BY at LIMIT {EXPIRE_AT_ONCE}",
                Term::ANY.0
            );
            let old: Vec<(i64,)> = fetch(&mut *db.read_in_order().await?, sql).await?;
            if !old.is_empty() {
                let mut transaction = db.begin().await?;
                remove(&mut transaction, old.iter().map(|(id,)| *id).collect()).await?;
                transaction.commit().await?;
            }
            Ok(old.len() == EXPIRE_AT_ONCE)
        })
        .await
    }
}

async fn add(connection: &mut AnyConnection, records: &[NewRecord]) -> Result<(), StoreError> {
    let mut new = HashMap::<i64, &NewRecord>::new();
    for record in records {
        let kept = new.entry(hash(&record.key)).or_insert(record);
        if kept.is_provisional {
            *kept = record;
        }
    }
    let ids = joined(new.keys(), ",", i64::to_string);
    let sql = format!("SELECT id, provisional FROM history WHERE id IN ({ids})");
    let mut replaced = Vec::new();
    for (id, provisional) in fetch::<(i64, i64)>(connection, sql).await? {
        // Of two provisional ones, the later is from a hub that saw more of it.
        if provisional == 0 {
            new.remove(&id);
        } else {
            replaced.push(id);
        }
    }
    remove(connection, replaced).await?;
    if new.is_empty() {
        return Ok(());
    }

    let (mut rows, mut entries, mut values) = (Vec::new(), Vec::new(), Vec::new());
    for (id, NewRecord { at, is_provisional, terms, text, .. }) in new {
        let ([a, b], provisional) = (sketch(terms), i64::from(*is_provisional));
        let mut terms = [terms.as_slice(), &[Term::ANY]].concat();
        terms.sort_unstable();
        terms.dedup();
        entries.extend(terms.iter().map(|Term(term)| format!("({term},{at},{id},{a},{b})")));
        let first = 2 * rows.len() + 1;
        rows.push(format!("({id},{at},{provisional},${first},${})", first + 1));
        values.push((Vec::from_iter(terms.iter().flat_map(|term| term.0.to_be_bytes())), text));
    }
    let sql = format!("INSERT INTO history VALUES {}", rows.join(","));
    let mut insert = sqlx::query(AssertSqlSafe(sql)).persistent(false);
    for (terms, text) in values {
        insert = insert.bind(terms).bind(text);
    }
    insert.execute(&mut *connection).await?;
    let sql = format!("INSERT INTO history_terms VALUES {}", entries.join(","));
    sqlx::query(AssertSqlSafe(sql)).persistent(false).execute(connection).await?;
    Ok(())
}

async fn remove(connection: &mut AnyConnection, ids: Vec<i64>) -> Result<(), StoreError> {
    if ids.is_empty() {
        return Ok(());
    }
    let ids = joined(&ids, ",", i64::to_string);
    let sql = format!("DELETE FROM history WHERE id IN ({ids}) RETURNING at, id, terms");
    let gone: Vec<(i64, i64, Vec<u8>)> = fetch(connection, sql).await?;
    let sql = joined(gone, ";", |(at, id, terms)| {
        let terms = joined(terms.as_chunks().0, ",", |term| i64::from_be_bytes(*term).to_string());
        format!("DELETE FROM history_terms WHERE term IN ({terms}) AND at = {at} AND id = {id}")
    });
    connection.execute(sqlx::raw_sql(AssertSqlSafe(sql))).await?;
    Ok(())
}

/// The time and the id of the newest records that have all the terms.
async fn search(
    connection: &mut AnyConnection,
    terms: &[Term],
    Span { since, before: Place { at, id } }: Span,
    most: usize,
) -> Result<Vec<(i64, i64)>, StoreError> {
    let entries_of = |Term(term): Term| {
        format!("FROM history_terms t WHERE term = {term} AND at >= {since} AND at <= {at}")
    };
    let mut rarest = terms.first().copied().unwrap_or(Term::ANY);
    if terms.len() > 1 {
        // The rarer a term, the further back the end of a sample of its entries lies.
        let sql = joined(terms, " UNION ALL ", |term| {
            let sample = format!("SELECT at {} ORDER BY at DESC", entries_of(*term));
            let end = format!("coalesce(({sample} LIMIT 1 OFFSET {SAMPLE}), -1)");
            format!("SELECT CAST({end} AS BIGINT), CAST({} AS BIGINT)", term.0)
        });
        let ends: Vec<(i64, i64)> = fetch(connection, sql).await?;
        rarest = ends.into_iter().min().map_or(rarest, |(_, term)| Term(term));
    }
    let others: Vec<_> = terms.iter().copied().filter(|term| *term != rarest).collect();
    let [a, b] = sketch(&others);
    let lacks_a_term = joined(&others, "", |Term(term)| {
        format!(
            "WHEN (SELECT 1 FROM history_terms o \
             WHERE o.term = {term} AND o.at = t.at AND o.id = t.id) IS NULL THEN 0 "
        )
    });
    // The CASE puts the cheap tests first.
    let sql = format!(
        "SELECT at, id {} AND CASE WHEN sketch_a & {a} <> {a} THEN 0 \
         WHEN sketch_b & {b} <> {b} THEN 0 WHEN at = {at} AND id >= {id} THEN 0 \
         {lacks_a_term}ELSE 1 END <> 0 ORDER BY at DESC, id DESC LIMIT {most}",
        entries_of(rarest)
    );
    fetch(connection, sql).await
}
