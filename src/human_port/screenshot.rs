//! An approval's screenshot as an HTTP reply, a sidecar's or a hub's.

use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use http::{HeaderMap, StatusCode, Uri, header};
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use crate::{
    handoff::{self, Code, Refusal},
    notify::{ChannelPicture, Remarks},
};

/// The query by which a caller says that it shows a dialog's words in place of a picture.
pub const WITH_TEXT: &str = "text=true";
const SHOT: &str = "x-handoff-shot";
const ORIGIN: &str = "x-handoff-origin";
const DIALOG: &str = "x-handoff-dialog";
const OUT_OF_VIEW: &str = "x-handoff-out-of-view";

pub fn reply(picture: ChannelPicture, request: &Uri) -> Result<Response, Refusal> {
    let ChannelPicture { id, origin, jpeg, remarks: Remarks { dialog, out_of_view } } = picture;
    let takes_text = request.query().unwrap_or_default().split('&').any(|pair| pair == WITH_TEXT);
    let status = match (jpeg.is_empty(), &dialog) {
        (false, _) => StatusCode::OK,
        (true, Some(_)) if takes_text => StatusCode::NO_CONTENT,
        (true, Some(_)) => {
            return Err(Code::BrowserUnusable
                .because("the page has a dialog open; add ?text=true to get its words"));
        }
        (true, None) => {
            return Err(
                Code::BrowserUnusable.because("the page does not answer, so there is no picture")
            );
        }
    };
    let fixed = [
        (header::CONTENT_TYPE, "image/jpeg"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CACHE_CONTROL, "no-store"),
    ];
    let encoded = |name, text: Option<String>| {
        text.map(|text| [(name, utf8_percent_encode(&text, NON_ALPHANUMERIC).to_string())])
    };
    let remarks = (encoded(DIALOG, dialog), encoded(OUT_OF_VIEW, out_of_view));
    Ok((status, fixed, [(SHOT, id.to_string()), (ORIGIN, origin)], remarks, jpeg).into_response())
}

/// Reads such a reply. `None` if it is anything else.
pub fn read(headers: &HeaderMap, jpeg: Bytes) -> Option<ChannelPicture> {
    let text = |name| headers.get(name)?.to_str().ok();
    let decoded = |name| Some(percent_decode_str(text(name)?).decode_utf8_lossy().into_owned());
    let remarks = Remarks { dialog: decoded(DIALOG), out_of_view: decoded(OUT_OF_VIEW) };
    let is_dialog = jpeg.is_empty() && remarks.dialog.is_some();
    if !is_dialog && !jpeg.starts_with(b"\xff\xd8\xff") {
        return None;
    }
    let origin = handoff::origin(text(ORIGIN).unwrap_or_default());
    Some(ChannelPicture { id: text(SHOT)?.parse().ok()?, origin, jpeg, remarks })
}
