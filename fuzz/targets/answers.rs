//! The ways in which an answer arrives: a form's values, a gateway's post, and a chat's button.
#![no_main]

use handback::{
    handoff::options::Fields,
    human_port::codes::post,
    notify::ChatButton,
    viewer::form::{Form, FormAnswer, FormValue, InputKind},
};
use http::{HeaderMap, HeaderValue, header::CONTENT_TYPE};
use serde_json::json;
use url::form_urlencoded;

const FORM: &str = "application/x-www-form-urlencoded";

/// What is typed fits its field, and a password is typed as it was given.
fn form_answer(form: &str, answer: &str) -> Option<()> {
    let form: Form = serde_json::from_str(form).ok()?;
    let answer = FormAnswer::read(Fields::from_json(answer).ok()?).ok()?;
    for (field, text) in form.fields.iter().zip(answer.texts_for(&form).ok()?) {
        let Some(text) = text else {
            assert!(!field.required || field.filled || answer.choice.is_some());
            continue;
        };
        let length = text.encode_utf16().count();
        assert!(!text.contains(char::is_control));
        assert!(field.max_length.is_none_or(|most| length <= most));
        assert!(field.length.is_none_or(|wanted| length == wanted || length == 0));
        let FormValue::Text(given) = &answer.values[&field.id] else { panic!("a checkbox's") };
        if field.kind == InputKind::Password {
            assert_eq!(text, given.trim_end_matches(['\r', '\n']));
        }
    }
    Some(())
}

/// A post's labels are never lost, and its text arrives whole.
fn gateway_post(text: &str) {
    let read = |kind, body: &str| {
        let headers = HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static(kind))]);
        post::read(&headers, body.as_bytes())
    };
    if let (Ok(post), Ok(Fields(fields))) = (read(FORM, text), Fields::from_json(text)) {
        let labels = fields.get("labels").filter(|labels| !labels.is_null());
        assert_eq!(&json!(post.labels), labels.unwrap_or(&json!({})));
    }
    let form = form_urlencoded::Serializer::new(String::new()).append_pair("Body", text).finish();
    for (kind, body) in [(FORM, form), ("application/json", json!({"text": text}).to_string())] {
        assert_eq!(read(kind, &body).unwrap().text, text);
    }
    if let Ok(labels) = post::labels_in_query(text) {
        assert_eq!(labels.is_empty(), form_urlencoded::parse(text.as_bytes()).count() == 0);
    }
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Ok(text) = str::from_utf8(data) else { return };
    if let Some((form, answer)) = text.split_once('\n') {
        form_answer(form, answer);
    }
    gateway_post(text);
    if let Some(button) = ChatButton::parse(text) {
        assert!(button.id.0.bytes().all(|byte| byte.is_ascii_alphanumeric()));
        assert_eq!(ChatButton::parse(&button.data()), Some(button));
    }
});
