//! The history: what has ended, kept in the store and searched there.
//!
//! One task moves records from the feed's journal to the store, so nothing else waits for the
//! database. A record is confirmed only once it is stored, and storing it again changes nothing.

mod export;
mod search;
mod terms;

use std::{sync::Arc, time::Duration};

use backon::{BackoffBuilder, ExponentialBuilder};
use futures_util::{Stream, stream};
use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use self::search::LARGEST_PAGE;
pub use self::{
    export::{Format, fields},
    search::{Search, write_cursor},
};
use crate::{
    feed::{Feed, Gap, HistoryRecord, RECENT, now_ms},
    policy::{Operator, Role},
    store::{Place, Span, Store, StoreError},
};

const WRITE_AT_ONCE_BYTES: usize = 256 << 10;
const RETRY: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(100))
    .with_max_delay(Duration::from_secs(2))
    .with_jitter()
    .without_max_times();
const EXPIRE_EVERY: Duration = Duration::from_secs(600);
/// Lets others write between two rounds of forgetting.
const EXPIRE_PAUSE: Duration = Duration::from_millis(200);
/// How long the start waits for Recent, and an exit for the last records.
const PATIENCE: Duration = Duration::from_secs(2);

pub struct History {
    store: Arc<Store>,
    feed: Arc<Feed>,
    keep_for: Duration,
}

/// Newest first.
pub struct Page {
    pub records: Vec<HistoryRecord>,
    /// Where the next page begins, if there is one.
    pub next: Option<Place>,
}

/// Writes the history until it is stopped.
pub struct HistoryWriter {
    pub history: Arc<History>,
    _task: AbortOnDropHandle<()>,
}

impl HistoryWriter {
    /// `None` unless `--store` was given.
    pub async fn start(store: &Arc<Store>, feed: &Arc<Feed>) -> Option<Self> {
        let keep_for = store.keeps_history_for()?;
        let history = Arc::new(History { store: store.clone(), feed: feed.clone(), keep_for });
        feed.journals.open_for_store();
        let restored = timeout(PATIENCE, history.restore_recent()).await;
        let own = history.clone();
        let task = tokio::spawn(async move {
            let restore = async {
                if !matches!(restored, Ok(Ok(()))) {
                    persist(|| own.restore_recent()).await;
                }
            };
            tokio::join!(restore, own.write(), own.expire());
        });
        Some(Self { history, _task: AbortOnDropHandle::new(task) })
    }

    pub async fn stop(self) {
        self.history.feed.journals.open_for_store().settle(PATIENCE).await;
    }
}

impl History {
    /// Only what is in the operator's scope, and every gap, as any of theirs may be in it.
    pub async fn page(&self, search: &Search, operator: &Operator) -> Result<Page, StoreError> {
        let in_scope = |scope| search.terms.iter().copied().chain(terms::of_scope(scope)).collect();
        let sees_all = operator.may_everywhere(Role::Watcher);
        let mut any_of: Vec<Vec<_>> = if sees_all {
            vec![search.terms.clone()]
        } else {
            operator.scopes(Role::Watcher).into_iter().map(in_scope).collect()
        };
        any_of.push(vec![terms::gap()]);
        let span = Span {
            since: search.span.since.max(self.oldest_kept()),
            // A hub dates a gap ahead for each sidecar that it follows.
            before: search.span.before.min(Place { at: now_ms() as i64, id: i64::MAX }),
        };
        let mut rows = self.store.search_history(&any_of, span, search.limit + 1).await?;
        let has_more = rows.len() > search.limit;
        rows.truncate(search.limit);
        let next = rows.last().filter(|_| has_more).map(|(place, _)| *place);
        let mut records: Vec<_> =
            rows.into_iter().map(|(place, text)| read(place, &text)).collect();
        for record in &mut records {
            if let (HistoryRecord::Gap(gap), false) = (record, sees_all) {
                gap.pod = None;
            }
        }
        Ok(Page { records, next })
    }

    /// Every page from the search's cursor on, one in memory at a time.
    pub fn pages(
        self: Arc<Self>,
        search: Search,
        operator: Operator,
    ) -> impl Stream<Item = Result<Vec<HistoryRecord>, StoreError>> {
        stream::try_unfold(Some(Search { limit: LARGEST_PAGE, ..search }), move |search| {
            let (history, operator) = (self.clone(), operator.clone());
            async move {
                let Some(search) = search else { return Ok(None) };
                let Page { records, next } = history.page(&search, &operator).await?;
                let go_on = |before| Search { span: Span { before, ..search.span }, ..search };
                Ok(Some((records, next.map(go_on))))
            }
        })
    }

    /// Never 0, which is the time of a gap that was withdrawn.
    fn oldest_kept(&self) -> i64 {
        u128::from(now_ms()).saturating_sub(self.keep_for.as_millis()).max(1) as i64
    }

    async fn restore_recent(&self) -> Result<(), StoreError> {
        let search = Search::newest_handoffs(RECENT);
        for record in self.page(&search, &Operator::admin(None)).await?.records {
            if let HistoryRecord::Handoff(handoff) = record {
                self.feed.restore(Arc::new(handoff.entry));
            }
        }
        Ok(())
    }

    async fn write(&self) {
        let (journal, mut reached) = (self.feed.journals.open_for_store(), 0);
        loop {
            journal.has_more(reached).await;
            let batch = journal.read(reached, WRITE_AT_ONCE_BYTES);
            let mut records: Vec<_> = batch.items.iter().map(|one| terms::index(one)).collect();
            if let Some(gap) = batch.gap {
                tracing::error!(records = gap.dropped, "the history has dropped records");
                records.push(terms::index(&HistoryRecord::Gap(gap)));
            }
            persist(|| self.store.add_history(&records)).await;
            journal.confirm(&batch.end);
            reached = batch.end.number;
        }
    }

    async fn expire(&self) {
        loop {
            let has_more = self.store.expire_history(self.oldest_kept()).await;
            let rest = EXPIRE_EVERY.min(self.keep_for).max(EXPIRE_PAUSE);
            sleep(if has_more == Ok(true) { EXPIRE_PAUSE } else { rest }).await;
        }
    }
}

/// A record that cannot be read, as one from a newer handback, shows as a gap.
fn read(Place { at, id }: Place, text: &str) -> HistoryRecord {
    serde_json::from_str(text).unwrap_or_else(|_| {
        let (id, at) = (format!("{id:x}"), at as u64);
        HistoryRecord::Gap(Gap { id, at, dropped: Some(1), pod: None })
    })
}

/// Tries until it works, and logs the first failure and the recovery.
async fn persist<Work: Future<Output = Result<(), StoreError>>>(work: impl Fn() -> Work) {
    let (mut delays, mut has_failed) = (RETRY.build(), false);
    while let Err(error) = work().await {
        if !std::mem::replace(&mut has_failed, true) {
            tracing::warn!("the history is waiting for the store: {error}");
        }
        sleep(delays.next().unwrap_or_default()).await;
    }
    if has_failed {
        tracing::info!("the history has its store again");
    }
}
