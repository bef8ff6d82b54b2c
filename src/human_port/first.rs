//! `GET /h/<id>/first`: the form and the first picture, for a viewer whose socket is still opening.
//!
//! It is asked on the connection that brought the page, which saves the round trips of a new one. The
//! reply is a line of JSON, the form or `null`, and then the picture's first update, if there is one.
//! `web/first.js` is the other end. A hub asks a sidecar for each `part` by itself.

use std::{convert::Infallible, sync::Arc, time::Duration, time::Instant};

use axum::{
    Json,
    body::{Body, Bytes},
    response::{IntoResponse, Response},
};
use futures_util::{FutureExt, StreamExt, stream::FuturesOrdered};
use http::Uri;
use tokio::time::timeout;

use super::viewer::{ArrivingLink, viewer_id};
use crate::{handoff::Refusal, registry::Link, viewer::form::Form};

/// The picture waits no longer than this for the form, of which the socket tells too.
const FORM_TIME: Duration = Duration::from_millis(300);

pub(super) async fn serve(ArrivingLink(link): ArrivingLink, uri: Uri) -> Result<Response, Refusal> {
    let query = uri.query().unwrap_or_default();
    let (form, picture) = (form(link.clone()), picture(link, viewer_id(query)?));
    Ok(match query.rsplit_once("&part=") {
        Some((_, "form")) => Json(form.await).into_response(),
        Some((_, "picture")) => picture.await.unwrap_or_default().into_response(),
        _ => reply(form, picture),
    })
}

async fn form(link: Option<Arc<Link>>) -> Option<Form> {
    let viewer = &link?.viewer;
    match viewer.offered_form() {
        Some(form) => Some(form),
        None => timeout(FORM_TIME, viewer.form()).await.ok()?.ok(),
    }
}

async fn picture(link: Option<Arc<Link>>, viewer: String) -> Option<Bytes> {
    let link = link?;
    let update = link.viewer.first_picture(&viewer).await?;
    let tally = &link.handoff.tally;
    tally.first_frame.get_or_init(Instant::now);
    tally.frames.add(1);
    tally.bytes.add(update.len() as u64);
    Some(update)
}

/// Works on both parts at once, and sends the form without waiting for the picture.
pub fn reply(
    form: impl Future<Output = Option<Form>> + Send + 'static,
    picture: impl Future<Output = Option<Bytes>> + Send + 'static,
) -> Response {
    let line = form.map(|form| Bytes::from(format!("{}\n", serde_json::json!(form))));
    let picture = picture.map(Option::unwrap_or_default);
    let parts = FuturesOrdered::from_iter([line.boxed(), picture.boxed()]);
    let headers = [
        ("content-type", "application/octet-stream"),
        ("cache-control", "no-store, no-transform"),
        // A browser that sniffs, or an nginx that buffers, would hold the form back.
        ("x-content-type-options", "nosniff"),
        ("x-accel-buffering", "no"),
    ];
    (headers, Body::from_stream(parts.map(Ok::<_, Infallible>))).into_response()
}
