//! A page's form as a person or a program is offered it, their answer, and what came of that.

mod answer;
pub mod ledger;
pub mod traffic;
pub mod verdict;

use serde::{Deserialize, Serialize};

pub use self::answer::{FormAnswer, FormValue};
use crate::handoff::record::display_as_serialized;

/// It never holds a secret's value. All its words are the page's, and so may lie.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Form {
    /// Changes with the document, the origin and the fields, and each time that the form is sent.
    pub form_id: String,
    /// Of the frame that gets the values.
    pub origin: String,
    pub fields: Vec<FormField>,
    pub choices: Vec<FormChoice>,
    /// False with `--no-shield`: the agent can then read every field.
    pub shielded: bool,
    /// The words on the page's button that sending presses.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub button: Option<String>,
    /// The page's error, or else its notice.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// Set if a code from a text or an app is all that it asks for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub code: Option<CodeField>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FormField {
    /// Its kind, with a number from the second of that kind on.
    pub id: String,
    pub label: String,
    pub kind: InputKind,
    /// It is of a kind that the shield hides.
    pub secret: bool,
    pub autocomplete: String,
    pub input_mode: String,
    /// The format of an expiry date.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub placeholder: Option<String>,
    pub required: bool,
    /// It holds something, which stays unless the answer has a value for it.
    pub filled: bool,
    /// What it holds, if that is no secret.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,
    /// How many characters it must have, if the page says.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub length: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_length: Option<usize>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum InputKind {
    Username,
    Password,
    Code,
    CardNumber,
    CardExpiry,
    CardCode,
    Text,
}

display_as_serialized!(InputKind);

/// Another way on: a link or a button, or with `checked` a checkbox.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FormChoice {
    pub id: String,
    pub label: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checked: Option<bool>,
}

/// What a field for a one-time code takes.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CodeField {
    /// Of the frame that has it.
    pub origin: String,
    /// How many characters it must have, if the page says.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub length: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_length: Option<usize>,
    pub digits_only: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FormResult {
    /// The wall has gone.
    Passed,
    /// There is a form to answer next.
    Next,
    Refused,
    Unknown,
}

display_as_serialized!(FormResult);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FormReply {
    pub result: FormResult,
    /// The page's words, without what was typed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
}

impl FormReply {
    pub const UNKNOWN: Self = Self { result: FormResult::Unknown, message: None };
}

impl Form {
    /// `None` unless a code is all that it asks for.
    pub fn answer_with_code(&self, code: &str) -> Option<FormAnswer> {
        self.code.as_ref()?;
        let field = self.fields.iter().find(|field| field.autocomplete == "one-time-code")?;
        let values = [(field.id.clone(), FormValue::Text(code.into()))].into();
        Some(FormAnswer { form_id: self.form_id.clone(), values, choice: None })
    }
}
