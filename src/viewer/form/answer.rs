//! An answer to a form, and the checks that it passes before a key is typed. A code of the wrong
//! length would cost a try, or be cut short and sent.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::{Form, FormField, InputKind};
use crate::handoff::{Code, Refusal, options::Fields};

const MAX_VALUE_CHARS: usize = 1024;

/// Not `Debug`, as it holds what the person types.
#[derive(Clone, Hash, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FormAnswer {
    pub form_id: String,
    /// Text by a field's id, and `true` or `false` by a checkbox's. What is left out stays as it is.
    #[serde(default)]
    pub values: BTreeMap<String, FormValue>,
    /// The link or button to press instead.
    pub choice: Option<String>,
}

#[derive(Clone, Hash, Deserialize)]
#[serde(untagged)]
pub enum FormValue {
    Text(String),
    Checked(bool),
}

impl FormAnswer {
    /// Reads `{formId, values}` or `{formId, choice}`. No error quotes a value.
    pub fn read(mut fields: Fields) -> Result<Self, Refusal> {
        let form_id = fields.take("formId", "the formId of the form that was read")?;
        let form_id = form_id.ok_or_else(|| invalid("formId is missing; GET the form first"))?;
        let values = fields.0.remove("values").map(serde_json::from_value).transpose();
        let values = values.map_err(|_| {
            invalid("values must be an object with a string for each field's id, and true or false for a checkbox's")
        })?;
        let choice = fields.take("choice", "the id of one of the form's choices")?;
        fields.finish()?;
        Ok(Self { form_id, values: values.unwrap_or_default(), choice })
    }

    /// What to type into each of the form's fields, in their order. `None` leaves one as it is.
    pub fn texts_for(&self, form: &Form) -> Result<Vec<Option<String>>, Refusal> {
        self.check_ids(form)?;
        let text_for = |field: &FormField| {
            let text = match self.values.get(&field.id) {
                Some(FormValue::Text(text)) => Some(field.tidy(text)?),
                _ => None,
            };
            let is_missing = match &text {
                Some(text) => text.is_empty() && (field.required || field.kind != InputKind::Text),
                None => field.required && !field.filled,
            };
            if is_missing && self.choice.is_none() {
                return Err(invalid(format!("the field {} needs a value", field.id)));
            }
            Ok(text)
        };
        form.fields.iter().map(text_for).collect()
    }

    /// Whether the checkbox with this id is to be checked, if the answer says.
    pub fn checks(&self, id: &str) -> Option<bool> {
        match self.values.get(id)? {
            FormValue::Checked(checked) => Some(*checked),
            FormValue::Text(_) => None,
        }
    }

    fn check_ids(&self, form: &Form) -> Result<(), Refusal> {
        let is_choice = |id: &str, is_checkbox: bool| {
            form.choices.iter().any(|one| one.id == id && one.checked.is_some() == is_checkbox)
        };
        let fits = |(id, value): (&String, &FormValue)| match value {
            FormValue::Text(_) => form.fields.iter().any(|field| field.id == *id),
            FormValue::Checked(_) => is_choice(id, true),
        };
        if !self.values.iter().all(fits) {
            let ids: Vec<_> = form.fields.iter().map(|field| &*field.id).collect();
            return Err(invalid(format!(
                "values may have a string for {}, true or false for a checkbox, and nothing else",
                ids.join(", ")
            )));
        }
        match &self.choice {
            Some(id) if !is_choice(id, false) => {
                Err(Code::PageChanged.because("the form has no link or button with that id"))
            }
            None if self.values.is_empty() && form.fields.iter().any(|field| !field.filled) => {
                Err(invalid("give values, or a choice"))
            }
            _ => Ok(()),
        }
    }
}

impl FormField {
    /// A value as people copy and type it, made into what the field takes.
    fn tidy(&self, text: &str) -> Result<String, Refusal> {
        let refuse = |fault: String| Err(invalid(format!("the field {} {fault}", self.id)));
        if text.chars().nth(MAX_VALUE_CHARS).is_some() {
            return refuse(format!("takes at most {MAX_VALUE_CHARS} characters"));
        }
        let text = match self.kind {
            InputKind::Password => text.trim_end_matches(['\r', '\n']).into(),
            InputKind::Username | InputKind::Text => text.trim().into(),
            InputKind::CardExpiry => self.tidy_expiry(&in_ascii(text)),
            _ => self.ungrouped(&in_ascii(text)),
        };
        let length = text.encode_utf16().count();
        match (self.length, self.max_length) {
            _ if text.contains(char::is_control) => refuse("takes one line of text".into()),
            (Some(wanted), _) if length != wanted && length > 0 => {
                refuse(format!("takes {wanted} characters, and was given {length}"))
            }
            (_, Some(most)) if length > most => {
                refuse(format!("takes at most {most} characters, and was given {length}"))
            }
            _ => Ok(text),
        }
    }

    /// A dash may be part of a recovery code, so it stays wherever there is room for it.
    fn ungrouped(&self, text: &str) -> String {
        let bare = text.replace(|c: char| c.is_whitespace() || c == '-', "");
        let is_number = bare.chars().all(|c| c.is_ascii_digit()) && self.autocomplete != "off";
        let has_room = self.length.or(self.max_length).is_none_or(|most| text.len() <= most);
        let needs_dashes = self.length == Some(text.len());
        if (is_number || !has_room) && !needs_dashes { bare } else { text.into() }
    }

    /// Takes `1/30`, `01 / 2030` or `0130`, and gives what the page's placeholder shows.
    fn tidy_expiry(&self, text: &str) -> String {
        let numbers: Vec<_> =
            text.split(|c: char| !c.is_ascii_digit()).filter(|part| !part.is_empty()).collect();
        let (month, year) = match numbers[..] {
            _ if self.autocomplete != "cc-exp" => return text.into(),
            [month, year] if month.len() <= 2 && matches!(year.len(), 2 | 4) => (month, year),
            [both] if both.len() == 4 && self.placeholder.is_some() => both.split_at(2),
            _ => return text.into(),
        };
        let format = self.placeholder.as_deref().unwrap_or("MM/YY");
        let has_century = format.chars().filter(|c| c.is_alphanumeric()).count() == 6;
        let century = if has_century { "20" } else { "" };
        let slash = if self.max_length == Some(4 + century.len()) { "" } else { "/" };
        format!("{month:0>2}{slash}{century}{}", &year[year.len() - 2..])
    }
}

/// With full-width characters and the digits of other scripts as a page expects them.
fn in_ascii(text: &str) -> String {
    const ZEROS: [u32; 5] = [0x660, 0x6f0, 0x966, 0x9e6, 0xe50];
    let plain = |c: char| {
        let code = u32::from(c);
        let zero = ZEROS.into_iter().find(|zero| (*zero..zero + 10).contains(&code));
        match (zero, code) {
            (Some(zero), _) => char::from_digit(code - zero, 10),
            (_, 0xff01..=0xff5e) => char::from_u32(code - 0xfee0),
            (_, 0x200b..=0x200f | 0x2066..=0x2069) => None,
            _ => Some(c),
        }
    };
    text.trim().chars().filter_map(plain).collect()
}

fn invalid(message: impl Into<String>) -> Refusal {
    Code::InvalidOption.because(message)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn tidied(kind: &str, more: Value, text: &str) -> Result<String, String> {
        let mut field = json!({
            "id": kind, "label": "", "kind": kind, "secret": true, "inputMode": "text",
            "autocomplete": if kind == "card_expiry" { "cc-exp" } else { "one-time-code" },
            "required": true, "filled": false,
        });
        field.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        let field: FormField = serde_json::from_value(field).unwrap();
        field.tidy(text).map_err(|refusal| refusal.message)
    }

    #[test]
    fn values_are_taken_as_people_write_them() {
        for (kind, more, given, typed) in [
            ("code", json!({}), " 123 456\r\n", "123456"),
            ("code", json!({}), "１２３-４５６", "123456"),
            ("code", json!({}), "١٢٣٤", "1234"),
            ("code", json!({}), "abcd-efgh", "abcd-efgh"),
            ("code", json!({"autocomplete": "off"}), "1234-5678", "1234-5678"),
            ("code", json!({"length": 6}), "ABC-DEF", "ABCDEF"),
            ("password", json!({}), " two words \n", " two words "),
            ("card_number", json!({"maxLength": 19}), "4242 4242 4242 4242", "4242424242424242"),
            ("card_expiry", json!({}), "1 / 2030", "01/30"),
            ("card_expiry", json!({"placeholder": "MM/YYYY"}), "0130", "01/2030"),
            ("card_expiry", json!({"maxLength": 4}), "01/30", "0130"),
        ] {
            assert_eq!(tidied(kind, more, given).as_deref(), Ok(typed));
        }
    }

    #[test]
    fn a_value_that_cannot_fit_is_refused_without_being_quoted() {
        for (more, given, fault) in [
            (json!({"length": 6}), "12345", "takes 6 characters, and was given 5"),
            (json!({"maxLength": 6}), "1234567", "takes at most 6 characters, and was given 7"),
            (json!({}), "ab\tcd", "takes one line of text"),
        ] {
            assert_eq!(tidied("code", more, given), Err(format!("the field code {fault}")));
        }
    }
}
