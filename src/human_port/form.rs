//! `GET` and `POST /h/<id>/form`, and the viewer's `submitForm`.

use axum::{Json, body::Bytes, response::IntoResponse};
use http::header::CACHE_CONTROL;

use super::viewer::DrivingLink;
use crate::{
    api::http::body_fields,
    handoff::{Code, Refusal},
    registry::Link,
    viewer::{
        ToViewer,
        form::{Form, FormAnswer, FormReply},
    },
};

pub(super) async fn read(DrivingLink(link): DrivingLink) -> Result<impl IntoResponse, Refusal> {
    link.viewer.form().await.map(reply)
}

pub(super) async fn submit(
    DrivingLink(link): DrivingLink,
    body: Bytes,
) -> Result<Json<FormReply>, Refusal> {
    link.viewer.submit_form(FormAnswer::read(body_fields(&body)?)?).await.map(Json)
}

/// The same on a viewer's socket.
pub(super) async fn submit_for_viewer(link: &Link, answer: FormAnswer) -> ToViewer {
    let form_id = answer.form_id.clone();
    let (result, message) = match link.viewer.submit_form(answer).await {
        Ok(FormReply { result, message }) => (Some(result), message),
        Err(refusal) if refusal.code == Code::PageChanged => {
            (None, Some("Not sent: the page has changed. Look at it again.".into()))
        }
        Err(refusal) => (None, Some(format!("Not sent: {}.", refusal.message))),
    };
    ToViewer::FormResult { form_id, result, message }
}

/// A form may hold a person's name, so no cache keeps it.
pub fn reply(form: Form) -> impl IntoResponse {
    ([(CACHE_CONTROL, "no-store")], Json(form))
}

pub(super) fn check_rights(link: &Link) -> Result<(), Refusal> {
    if !link.rights.drive {
        return Err(forbidden());
    }
    if !link.handoff.is_pending() {
        return Err(link.handoff.record().too_late());
    }
    Ok(())
}

pub(super) fn forbidden() -> Refusal {
    Code::Forbidden.because("only a link that may drive has a form")
}
