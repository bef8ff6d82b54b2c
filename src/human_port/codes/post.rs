//! The body of a post with a code, as a script or a gateway sends it. No error repeats any of it.

use http::{HeaderMap, header};
use serde_json::Value;
use url::form_urlencoded;

use crate::handoff::{Code, Labels, Refusal, options::parse_labels};

/// Where the message is in JSON or a form. The first is ours; the others are gateways'.
const PLACES: [&str; 10] = [
    "/text",
    "/code",
    "/Body",
    "/Text",
    "/data/payload/text",
    "/payload/message",
    "/message",
    "/body",
    "/TextBody",
    "/body-plain",
];

pub struct Post {
    pub text: String,
    pub labels: Labels,
}

/// JSON, a form, or else the message itself. `Content-Type` is only a hint: `curl -d` calls
/// everything a form.
pub fn read(headers: &HeaderMap, body: &[u8]) -> Result<Post, Refusal> {
    let kind = headers.get(header::CONTENT_TYPE).and_then(|kind| kind.to_str().ok());
    let kind = kind.unwrap_or_default().to_ascii_lowercase();
    if kind.starts_with("multipart/form-data") {
        return Err(invalid("send JSON, a URL-encoded form or plain text, not a multipart form"));
    }
    let whole = str::from_utf8(body).map_err(|_| invalid("the body must be UTF-8"))?;
    let whole = whole.trim_start_matches('\u{feff}').trim();
    let fields: Value = if whole.starts_with('{') {
        serde_json::from_str(whole).map_err(|_| invalid("the body is not valid JSON"))?
    } else if kind.starts_with("application/x-www-form-urlencoded") && is_form(whole) {
        form_urlencoded::parse(whole.as_bytes()).collect()
    } else if whole.is_empty() {
        return Err(invalid("the body is empty; send {\"text\": …}"));
    } else {
        return Ok(Post { text: whole.into(), labels: Labels::new() });
    };
    let text = PLACES.iter().find_map(|place| match fields.pointer(place)? {
        Value::String(text) => Some(text.clone()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    });
    // Other fields are a gateway's own. But lost labels would let the code go to any takeover.
    let labels = match (fields.get("labels"), fields.get("label")) {
        (None | Some(Value::Null), None) => Some(Labels::new()),
        (Some(labels), None) => serde_json::from_value(labels.clone()).ok(),
        (_, Some(_)) => None,
    };
    Ok(Post {
        text: text.ok_or_else(|| invalid("text is required"))?,
        labels: labels.ok_or_else(|| invalid("labels must be an object of strings"))?,
    })
}

/// Those of `?label=name=value`, for a gateway whose body cannot be changed.
pub fn labels_in_query(query: &str) -> Result<Labels, Refusal> {
    let mut labels = Vec::new();
    for (name, value) in form_urlencoded::parse(query.as_bytes()) {
        // A label that came out empty would let the code go to any takeover.
        if name != "label" || value.trim().is_empty() {
            return Err(invalid("the query takes only labels, like ?label=team=billing"));
        }
        labels.push(value.into_owned());
    }
    parse_labels(&labels)
}

/// It begins with a field's name.
fn is_form(body: &str) -> bool {
    body.split_once('=').is_some_and(|(name, _)| !name.contains(char::is_whitespace))
}

fn invalid(message: &str) -> Refusal {
    Code::InvalidOption.because(message)
}
