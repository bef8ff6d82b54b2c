//! Reads what a rule has caught into what a person is shown of it.

use super::Registry;
use crate::{
    cdp,
    handoff::{
        ask::{ShownFields, ShownRequest, Subject, Veil},
        field::FieldKind,
    },
    page::shapes::secret_in,
    policy::{self, Field, FieldValue, Request, Rule, Verdict},
    text::spelled_out,
};

/// A value with more secrets than this is hidden whole.
const MOST_SECRETS: usize = 16;

impl Registry {
    /// Only a rule that asks shows it to anybody, so for others the fields are not read.
    pub fn show_request(&self, request: &Request, rule: &Rule) -> Subject {
        let method = format!("{:.32}", spelled_out(request.method));
        if rule.then != Verdict::Ask {
            let (url, fields) = (self.veiled(|veil| veil.url(request.url)), ShownFields::default());
            return Subject::Request { request: ShownRequest { method, url, fields } };
        }
        let (fields, is_whole) = request.all_fields();
        let (url, fields) =
            self.veiled(|veil| (veil.url(request.url), veil.fields(&texts(fields), !is_whole)));
        Subject::Request { request: ShownRequest { method, url, fields } }
    }

    /// `params` is JSON, or empty.
    pub fn show_command(&self, method: &str, params: &str) -> Subject {
        let fields = if params.is_empty() { Some(Vec::new()) } else { policy::json_fields(params) };
        let is_unreadable = fields.is_none();
        let fields = texts(fields.unwrap_or_default());
        let params = self.veiled(|veil| veil.fields(&fields, is_unreadable));
        Subject::Command { command: format!("{:.100}", spelled_out(method)), params }
    }

    fn veiled<T>(&self, show: impl FnOnce(&Veil) -> T) -> T {
        let (policy, shield) = (self.policy.borrow().clone(), self.secrets.shield());
        let hide = |text: &str| {
            let scrubbed = self.scrub(serde_json::json!([text]).to_string());
            let [text]: [String; 1] = cdp::decode(&scrubbed).unwrap_or_default();
            without_shapes(text)
        };
        let was_typed = |text: &str| shield.is_secret(text);
        show(&Veil { tested: &policy.tested_fields(), hide: &hide, was_typed: &was_typed })
    }
}

/// Names and values. A value that is a JSON object is given as its own fields.
fn texts(fields: Vec<Field>) -> Vec<(String, String)> {
    let text = |value| match value {
        FieldValue::Text(text) => text,
        FieldValue::File { name, bytes } => format!("the file {name}, {bytes} bytes"),
    };
    let mut texts = Vec::new();
    for Field { name, value } in fields {
        let value = text(value);
        let inner = value.trim_start().starts_with(['{', '[']).then(|| policy::json_fields(&value));
        match inner.flatten().filter(|inner| !inner.is_empty()) {
            Some(inner) => texts.extend(
                inner.into_iter().map(|it| (format!("{name}.{}", it.name), text(it.value))),
            ),
            None => texts.push((name, value)),
        }
    }
    texts
}

/// Hides keys, and all but the end of card numbers. An IBAN stays, as it says who is paid.
fn without_shapes(text: String) -> String {
    let (mut clean, mut rest) = (String::new(), &*text);
    for _ in 0..MOST_SECRETS {
        let Some((kind, secret)) = secret_in(rest, false) else { return clean + rest };
        let start = secret.as_ptr().addr() - rest.as_ptr().addr();
        // Shapes are tried in turn, so another kind may stand before this one.
        clean += &without_shapes(rest[..start].into());
        match kind {
            FieldKind::CardNumber => clean += &format!("[redacted]{}", &secret[secret.len() - 4..]),
            FieldKind::Key => clean += "[redacted]",
            _ => clean += secret,
        }
        rest = &rest[start + secret.len()..];
    }
    clean + "[redacted]"
}
