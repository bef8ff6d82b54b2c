//! `GET /api/history`, a sidecar's or a hub's: a page of a search, or all of it as a file.

use std::{io, sync::Arc};

use axum::{
    Extension, Json, Router,
    body::Body,
    extract::{RawQuery, State},
    response::{IntoResponse, Response},
    routing::get,
};
use futures_util::{StreamExt, TryStreamExt, stream};
use http::header;
use serde::Serialize;
use serde_json::{Map, Value};

use crate::{
    feed::{HistoryRecord, now_ms},
    handoff::{Code, Refusal},
    history::{Format, History, HistoryWriter, Page, Search, fields, write_cursor},
    policy::Operator,
};

/// Each list is newest first.
#[derive(Default, Serialize)]
struct PageReply {
    handoffs: Vec<Map<String, Value>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    activities: Vec<Map<String, Value>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    gaps: Vec<Map<String, Value>>,
    /// Null on the last page.
    cursor: Option<String>,
}

/// Without a writer there is no history, and the route says so.
pub fn routes(writer: Option<&HistoryWriter>) -> Router {
    let history = writer.map(|writer| writer.history.clone());
    Router::new().route("/history", get(search)).route("/history/", get(search)).with_state(history)
}

async fn search(
    State(history): State<Option<Arc<History>>>,
    Extension(operator): Extension<Operator>,
    RawQuery(query): RawQuery,
) -> Result<Response, Refusal> {
    let history = history
        .ok_or_else(|| Code::NotFound.because("no history is kept; start handback with --store"))?;
    let search = Search::parse(&query.unwrap_or_default(), now_ms() as i64)?;
    if let Some(format) = search.format {
        return export(history, search, operator, format).await;
    }
    let Page { records, next } = history.page(&search, &operator).await?;
    let mut reply = PageReply { cursor: next.map(write_cursor), ..PageReply::default() };
    for record in &records {
        let list = match record {
            HistoryRecord::Handoff(_) => &mut reply.handoffs,
            HistoryRecord::Activity(_) => &mut reply.activities,
            HistoryRecord::Gap(_) => &mut reply.gaps,
        };
        list.push(fields(record));
    }
    Ok(Json(reply).into_response())
}

/// A failure after the first page breaks the reply off, so that half a file never looks whole.
async fn export(
    history: Arc<History>,
    search: Search,
    operator: Operator,
    format: Format,
) -> Result<Response, Refusal> {
    let mut pages = history.pages(search, operator).boxed();
    let first = pages.try_next().await?.unwrap_or_default();
    let pages = stream::iter([Ok(first)]).chain(pages);
    let chunks = pages.map(move |page| format.write(&page.map_err(io::Error::other)?));
    let headers = [
        (header::CONTENT_TYPE, format.media_type().to_owned()),
        (header::CONTENT_DISPOSITION, format!("attachment; filename=\"{}\"", format.file_name())),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff".into()),
    ];
    let body = Body::from_stream(stream::iter([Ok(format.head())]).chain(chunks));
    Ok((headers, body).into_response())
}
