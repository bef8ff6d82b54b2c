//! A form as `forms/read.js` finds it in one document.

use serde::Deserialize;

use super::{probe::ElementKey, shapes, walls::Wall};
use crate::{
    handoff::field::FieldKind,
    text::one_line,
    viewer::form::{CodeField, Form, FormChoice, FormField, InputKind},
};

/// What a page's `autocomplete` may say of a field that is no secret.
const PLAIN_MARKS: [&str; 9] = [
    "cc-name",
    "name",
    "email",
    "tel",
    "postal-code",
    "organization",
    "street-address",
    "address-line1",
    "address-level2",
];

/// The answer to the question `form`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FormFindings {
    pub address: String,
    pub form: Option<FoundForm>,
    pub has_card_fields: bool,
    /// The ids of the frames that something lies on.
    pub covered_frames: Vec<String>,
    pub walls: Vec<Wall>,
    #[serde(default)]
    pub frames: Vec<super::walls::VisibleChild>,
    #[serde(default)]
    pub loading: bool,
    #[serde(default)]
    pub unfinished: bool,
    /// What a page without a form says of having refused one.
    pub refusals: Vec<String>,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FoundForm {
    pub fields: Vec<FoundField>,
    pub choices: Vec<FoundControl>,
    pub button: Option<FoundControl>,
    /// The origin of its `action`.
    pub posts_to: String,
    pub heading: String,
    pub errors: Vec<String>,
    pub notices: Vec<String>,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FoundField {
    /// Its id as a `viewer::Field`, which names the document too. Boxes that each have a shadow root
    /// have one each.
    pub ids: Vec<String>,
    pub kind: FieldKind,
    pub label: String,
    pub filled: bool,
    mark: String,
    placeholder: String,
    input_type: String,
    digits_only: bool,
    length: Option<usize>,
    max_length: Option<usize>,
    required: bool,
    value: Option<String>,
}

#[derive(Clone, Deserialize)]
pub struct FoundControl {
    pub key: ElementKey,
    pub label: String,
    /// Only a checkbox has this.
    pub checked: Option<bool>,
}

impl FoundControl {
    pub fn id(&self) -> String {
        format!("choice{}", self.key)
    }
}

impl FoundForm {
    pub fn is_card(&self) -> bool {
        self.fields.iter().any(|field| field.kind.is_card())
    }

    /// The same for the same step of a sign-in, in whatever document. Digits may be a countdown.
    pub fn shape(&self) -> String {
        let fields = self.fields.iter().map(|field| format!("{:?} {}", field.kind, field.label));
        fields.collect::<Vec<_>>().join("\n").replace(|c: char| c.is_ascii_digit(), "")
    }

    /// As it is offered. `scrub` takes secrets out of the page's words.
    pub fn offer(
        &self,
        form_id: String,
        origin: String,
        shielded: bool,
        scrub: impl Fn(&str) -> String,
    ) -> Form {
        let clean = |text: &str| one_line(&scrub(text));
        let mut fields: Vec<FormField> = Vec::new();
        for found in &self.fields {
            let mut field = found.offer(clean(&found.label));
            let alike = fields.iter().filter(|other| other.kind == field.kind).count();
            if alike > 0 {
                field.id = format!("{}{}", field.id, alike + 1);
            }
            fields.push(field);
        }
        let choice = |found: &FoundControl| FormChoice {
            id: found.id(),
            label: clean(&found.label),
            checked: found.checked,
        };
        let said = if self.errors.is_empty() { &self.notices } else { &self.errors };
        Form {
            form_id,
            shielded,
            code: self.code_field(&fields, origin.clone()),
            origin,
            fields,
            choices: self.choices.iter().map(choice).collect(),
            button: self.button.as_ref().map(|button| clean(&button.label)),
            message: Some(clean(&said.join(" "))).filter(|message| !message.is_empty()),
        }
    }

    /// A recovery code is no code that was just sent.
    fn code_field(&self, offered: &[FormField], origin: String) -> Option<CodeField> {
        let (codes, others): (Vec<_>, Vec<_>) =
            self.fields.iter().zip(offered).partition(|(found, _)| found.kind == FieldKind::Code);
        let [(code, _)] = codes[..] else { return None };
        let is_alone = others.iter().all(|(_, field)| field.filled || !field.required);
        let FoundField { length, max_length, digits_only, .. } = *code;
        (is_alone && !self.is_card()).then_some(CodeField {
            origin,
            length,
            max_length,
            digits_only,
        })
    }
}

impl FoundField {
    fn offer(&self, label: String) -> FormField {
        let (kind, name) = match self.kind {
            FieldKind::Username => (InputKind::Username, "Username"),
            FieldKind::Password => (InputKind::Password, "Password"),
            FieldKind::Pin => (InputKind::Password, "PIN"),
            FieldKind::Code | FieldKind::Key => (InputKind::Code, "Code"),
            FieldKind::CardNumber => (InputKind::CardNumber, "Card number"),
            FieldKind::CardExpiry => (InputKind::CardExpiry, "Expiry date"),
            FieldKind::CardCode => (InputKind::CardCode, "Security code"),
            _ => (InputKind::Text, "Text"),
        };
        let is_plain = |value: &String| shapes::secret_in(value, false).is_none();
        FormField {
            id: kind.to_string(),
            label: if label.is_empty() { name.into() } else { label },
            kind,
            secret: self.kind.is_secret(),
            autocomplete: self.autocomplete().into(),
            input_mode: self.input_mode().into(),
            placeholder: Some(one_line(&self.placeholder))
                .filter(|text| kind == InputKind::CardExpiry && !text.is_empty()),
            required: self.required || (kind != InputKind::Text && !self.filled),
            filled: self.filled,
            value: self.value.clone().filter(|value| self.filled && is_plain(value)),
            length: self.length,
            max_length: self.max_length,
        }
    }

    /// Sites turn autofill off, or mark nothing, so this goes by the kind.
    fn autocomplete(&self) -> &'static str {
        let says = |word| self.mark.contains(word) || self.label.to_lowercase().contains(word);
        match self.kind {
            FieldKind::Username => "username",
            FieldKind::Password | FieldKind::Pin => "current-password",
            FieldKind::Code => "one-time-code",
            FieldKind::CardNumber => "cc-number",
            FieldKind::CardCode => "cc-csc",
            FieldKind::CardExpiry => match (says("month"), says("year")) {
                (true, false) => "cc-exp-month",
                (false, true) => "cc-exp-year",
                _ => "cc-exp",
            },
            _ => {
                let is_marked = |mark: &&str| self.mark.split(' ').any(|word| word == *mark);
                PLAIN_MARKS.into_iter().find(is_marked).unwrap_or("off")
            }
        }
    }

    fn input_mode(&self) -> &'static str {
        match (self.kind, &*self.input_type) {
            (FieldKind::Username | FieldKind::Text, "email") => "email",
            (FieldKind::Username | FieldKind::Text, "tel") => "tel",
            (kind, _) if kind.is_card() || self.digits_only => "numeric",
            _ => "text",
        }
    }
}
