//! A search of the history, or what a sidecar tells its hub: a handoff, or a record to store.
#![no_main]

use std::sync::LazyLock;

use handback::{
    feed::{Entry, HistoryRecord, Report},
    history::{Format, Search, write_cursor},
    hub::{ReceiptKey, Sanitizer},
    limits::Limits,
};

const NOW: u64 = 1_769_860_800_000;
static LIMITS: LazyLock<Limits> = LazyLock::new(Limits::default);

/// It is within the limits, and the next page's is the same search.
fn search(query: &str) {
    let Ok(search) = Search::parse(query, NOW as i64) else { return };
    assert!((1..=500).contains(&search.limit) && search.terms.len() <= 17);
    let place = handback::store::Place { at: search.span.since.max(0), id: 7 };
    match Search::parse(&format!("{query}&cursor={}", write_cursor(place)), NOW as i64) {
        Ok(next) => {
            assert_eq!(next.terms, search.terms);
            assert_eq!(next.span.before, place.min(search.span.before));
        }
        Err(refusal) => assert!(refusal.message.starts_with("cursor is given twice")),
    }
}

/// A pod can name no other pod, namespace or address, and pass on no cookies.
fn handoff(entry: &Entry) {
    assert_eq!((entry.pod.as_deref(), &*entry.scope["namespace"]), (Some("pod"), "space"));
    assert!(entry.record.url.as_ref().is_none_or(|url| url.starts_with("https://hub.example/h/")));
    assert!(entry.record.storage_state.is_none() && entry.receipts.is_empty());
    assert!(entry.ended_at() <= NOW);
}

/// It can be read from the store again, and is one row with no formula.
fn record(record: HistoryRecord) {
    assert!(record.at() <= NOW);
    serde_json::from_str::<HistoryRecord>(&serde_json::to_string(&record).unwrap()).unwrap();
    if let HistoryRecord::Handoff(ended) = &record {
        handoff(&ended.entry);
        assert!(ended.entry.record.url.is_none());
    }
    let table = [Format::Csv.head(), Format::Csv.write(&[record]).unwrap()].concat();
    let rows: Vec<_> = csv::Reader::from_reader(&*table).into_records().collect();
    let [Ok(row)] = &rows[..] else { panic!("not one row") };
    assert!(row.iter().all(|cell| !cell.trim_start().starts_with(['=', '+', '-', '@'])));
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    search(&String::from_utf8_lossy(data));
    let hub = Sanitizer {
        pod: "pod",
        namespace: Some("space"),
        public_url: "https://hub.example",
        limits: &LIMITS,
        seal: &ReceiptKey::new(b"the hub's"),
        now: NOW,
    };
    if let Ok(Ok(sanitized)) = serde_json::from_slice(data).map(|entry| hub.handoff(entry)) {
        handoff(&sanitized.entry);
    }
    if let Ok(Ok(report)) = serde_json::from_slice::<Report>(data).map(|it| hub.report(it)) {
        record(report.record);
    }
});
