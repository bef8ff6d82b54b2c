//! The options of a raise. A bad or unknown one is refused by name, never clamped or ignored.

use std::{collections::BTreeMap, time::Duration};

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Map, Value};

use super::{Code, Refusal};
use crate::{cdp::TargetId, limits::Limits, sharing::LoginName};

pub type Labels = BTreeMap<String, String>;

pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(300);
const MIN_GRACE: Duration = Duration::from_secs(5);
const MAX_LABEL_NAME: usize = 63;
const MAX_LABEL_VALUE: usize = 256;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    #[default]
    Takeover,
    Approval,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Mobile {
    pub width: u32,
    pub height: u32,
}

/// Which tab a caller means. With neither field, handback picks it.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct TabChoice {
    pub target_id: Option<TargetId>,
    /// A substring of the tab's address.
    pub page_url: Option<String>,
}

impl TabChoice {
    pub fn take(fields: &mut Fields) -> Result<Self, Refusal> {
        let mut text = |name| match fields.take::<String>(name, "a string")? {
            Some(text) if text.trim().is_empty() => Err(invalid(format!("{name} is empty"))),
            text => Ok(text.map(|text| text.trim().to_owned())),
        };
        Ok(Self { target_id: text("targetId")?.map(TargetId::from), page_url: text("pageUrl")? })
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Default)]
pub struct Options {
    /// Empty only for a Browserless link without instructions.
    pub reason: String,
    pub mode: Mode,
    pub action: Option<String>,
    pub timeout: Duration,
    /// How long a person who has left a takeover may stay away. `None` is until its deadline.
    pub grace: Option<Duration>,
    pub labels: Labels,
    pub tab: TabChoice,
    pub storage_state: bool,
    pub auto_resume: bool,
    pub mobile: Option<Mobile>,
    pub traceparent: Option<String>,
    pub login: Option<LoginName>,
    /// A person is asked even if the login has a saved state.
    pub is_new_sign_in: bool,
}

impl Options {
    /// A takeover with the defaults that a caller would get.
    pub fn takeover(reason: impl Into<String>, limits: &Limits) -> Self {
        let timeout = DEFAULT_TIMEOUT.min(limits.max_timeout);
        Self { reason: reason.into(), timeout, ..Self::default() }
    }

    pub fn parse(mut fields: Fields, limits: &Limits) -> Result<Self, Refusal> {
        let options = Self {
            mode: mode(fields.0.remove("mode"))?,
            reason: fields.text("reason", limits)?.unwrap_or_default(),
            action: fields.text("action", limits)?,
            timeout: fields.timeout("timeoutMs", DEFAULT_TIMEOUT, limits)?,
            grace: fields.millis("humanGoneGraceMs")?,
            labels: fields.take("labels", "an object of strings")?.unwrap_or_default(),
            tab: TabChoice::take(&mut fields)?,
            storage_state: fields.take("storageState", "true or false")?.unwrap_or(false),
            auto_resume: fields.take("autoResume", "true or false")?.unwrap_or(false),
            mobile: mobile(fields.0.remove("mobile"))?,
            traceparent: fields.text("traceparent", limits)?,
            login: login(fields.take("login", "a string")?)?,
            is_new_sign_in: fields.take("signInAgain", "true or false")?.unwrap_or(false),
        };
        fields.finish()?;
        options.check(limits)?;
        Ok(options)
    }

    fn check(&self, limits: &Limits) -> Result<(), Refusal> {
        let approval = self.mode == Mode::Approval;
        if approval && self.action.is_none() {
            return Err(
                Code::EmptyAction.because("an approval needs an action: say what will be done")
            );
        }
        let fault = if self.reason.is_empty() {
            "reason is required: tell the person what to do".into()
        } else if self.grace.is_some_and(|grace| grace < MIN_GRACE) {
            format!("humanGoneGraceMs must be at least {}", MIN_GRACE.as_millis())
        } else if approval && (self.auto_resume || self.storage_state || self.mobile.is_some()) {
            "autoResume, storageState and mobile apply only to a takeover".into()
        } else if approval && self.login.is_some() {
            "login applies only to a takeover".into()
        } else if self.is_new_sign_in && self.login.is_none() {
            "signInAgain needs a login".into()
        } else if self.traceparent.as_deref().is_some_and(|text| !is_traceparent(text)) {
            "traceparent must be a W3C trace context, like 00-<32 hex>-<16 hex>-01".into()
        } else {
            return check_labels(&self.labels, limits);
        };
        Err(invalid(fault))
    }
}

/// Trimmed, and `None` if nothing is left.
pub fn checked_text(name: &str, text: &str, limits: &Limits) -> Result<Option<String>, Refusal> {
    let (text, most) = (text.trim(), limits.max_text_length);
    if text.chars().nth(most).is_some() {
        return Err(invalid(format!("{name} is over {most} characters (--max-text-length)")));
    }
    Ok((!text.is_empty()).then(|| text.to_owned()))
}

pub fn check_labels(labels: &Labels, limits: &Limits) -> Result<(), Refusal> {
    if labels.len() > limits.max_labels {
        return Err(invalid(format!(
            "labels has over {} entries (--max-labels)",
            limits.max_labels
        )));
    }
    let fits = |text: &str, most| text.chars().count() <= most && !text.contains(char::is_control);
    let sound = |(name, value): (&String, &String)| {
        !name.trim().is_empty() && fits(name, MAX_LABEL_NAME) && fits(value, MAX_LABEL_VALUE)
    };
    if !labels.iter().all(sound) {
        return Err(invalid(format!(
            "labels need a name of 1 to {MAX_LABEL_NAME} characters and a value of at most \
             {MAX_LABEL_VALUE}, without control characters"
        )));
    }
    Ok(())
}

/// Reads the `NAME=VALUE` texts of a `--label` flag.
pub fn parse_labels(texts: &[String]) -> Result<Labels, Refusal> {
    let label = |text: &String| {
        let (name, value) =
            text.split_once('=').ok_or_else(|| invalid("write a --label like team=billing"))?;
        Ok((name.trim().to_owned(), value.trim().to_owned()))
    };
    texts.iter().filter(|text| !text.trim().is_empty()).map(label).collect()
}

pub fn is_traceparent(text: &str) -> bool {
    let hex = |part: &str| part.bytes().all(|byte| byte.is_ascii_hexdigit());
    text.split('-').all(hex) && text.split('-').map(str::len).eq([2, 32, 16, 2])
}

fn mode(value: Option<Value>) -> Result<Mode, Refusal> {
    let Some(value) = value.filter(|value| !value.is_null()) else { return Ok(Mode::default()) };
    keyword(&value).ok_or_else(|| Code::InvalidMode.because("mode must be takeover or approval"))
}

/// Reads an enum as people type it: in any letter case, with spaces around it.
pub fn keyword<T: DeserializeOwned>(value: &Value) -> Option<T> {
    serde_json::from_value(value.as_str()?.trim().to_lowercase().into()).ok()
}

fn login(name: Option<String>) -> Result<Option<LoginName>, Refusal> {
    name.as_deref().map(LoginName::parse).transpose()
}

fn mobile(value: Option<Value>) -> Result<Option<Mobile>, Refusal> {
    let sane = |size: &Mobile| [size.width, size.height].iter().all(|n| (200..=4096).contains(n));
    match value {
        None | Some(Value::Null | Value::Bool(false)) => Ok(None),
        Some(Value::Bool(true)) => Ok(Some(Mobile { width: 390, height: 844 })),
        Some(size) => serde_json::from_value(size).ok().filter(sane).map(Some).ok_or_else(|| {
            invalid("mobile must be true or {width, height}, each from 200 to 4096")
        }),
    }
}

fn invalid(message: impl Into<String>) -> Refusal {
    Code::InvalidOption.because(message)
}

/// A request's named values, taken one by one so that each error names its field.
#[derive(Debug, Default, Clone)]
pub struct Fields(pub Map<String, Value>);

impl Fields {
    /// No text at all counts as an empty object.
    pub fn from_json(json: &str) -> Result<Self, Refusal> {
        match json.trim_start_matches('\u{feff}').trim() {
            "" => Ok(Self::default()),
            json => crate::cdp::decode(json).map(Self).map_err(|cause| {
                if cause.is_data() {
                    return invalid("the options must be a JSON object");
                }
                invalid(format!("the options are not valid JSON: {cause}"))
            }),
        }
    }

    /// `null` counts as left out, as Python's `None` and many JSON writers mean it.
    pub fn take<T: DeserializeOwned>(
        &mut self,
        name: &str,
        kind: &str,
    ) -> Result<Option<T>, Refusal> {
        serde_json::from_value(self.0.remove(name).unwrap_or_default())
            .map_err(|_| invalid(format!("{name} must be {kind}")))
    }

    /// Trimmed text within `--max-text-length`. Blank text counts as left out.
    pub fn text(&mut self, name: &str, limits: &Limits) -> Result<Option<String>, Refusal> {
        let text = self.take::<String>(name, "a string")?.unwrap_or_default();
        checked_text(name, &text, limits)
    }

    /// Takes `1500.0` too, which is what Python makes of `1.5 * 1000`.
    pub fn millis(&mut self, name: &str) -> Result<Option<Duration>, Refusal> {
        let kind = "a whole number of milliseconds";
        match self.take::<f64>(name, kind)? {
            Some(ms) if ms.fract() != 0.0 || !(0.0..1e13).contains(&ms) => {
                Err(invalid(format!("{name} must be {kind}")))
            }
            ms => Ok(ms.map(|ms| Duration::from_millis(ms as u64))),
        }
    }

    /// Refuses whatever has not been taken.
    /// How long a handoff may last.
    pub fn timeout(
        &mut self,
        name: &str,
        default: Duration,
        limits: &Limits,
    ) -> Result<Duration, Refusal> {
        let timeout = self.millis(name)?.unwrap_or(default.min(limits.max_timeout));
        if timeout.is_zero() || timeout > limits.max_timeout {
            let most = limits.max_timeout.as_millis();
            return Err(invalid(format!("{name} must be from 1 to {most} (--max-timeout)")));
        }
        Ok(timeout)
    }

    pub fn finish(self) -> Result<(), Refusal> {
        match self.0.keys().next() {
            Some(name) => Err(invalid(format!("unknown option {:?}", format!("{name:.64}")))),
            None => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(json: &str) -> Result<Options, Refusal> {
        Options::parse(Fields::from_json(json)?, &Limits::default())
    }

    #[test]
    fn defaults_follow_the_contract() {
        let options = parse("\u{feff}{\"reason\":\" Code \",\"action\":null}\r\n").unwrap();
        assert_eq!((options.reason.as_str(), options.mode), ("Code", Mode::Takeover));
        assert_eq!((options.timeout.as_secs(), options.grace), (300, None));
    }

    #[test]
    fn each_bad_option_is_refused_by_name() {
        for (json, code, named) in [
            (r#"{}"#, Code::InvalidOption, "reason"),
            (r#"[]"#, Code::InvalidOption, "object"),
            (r#"{"reason":7}"#, Code::InvalidOption, "reason"),
            (r#"{"reason":"r","timeout":5}"#, Code::InvalidOption, "\"timeout\""),
            (r#"{"reason":"r","timeoutMs":3600001}"#, Code::InvalidOption, "--max-timeout"),
            (r#"{"reason":"r","timeoutMs":-1}"#, Code::InvalidOption, "timeoutMs"),
            (r#"{"reason":"r","timeoutMs":1.5}"#, Code::InvalidOption, "timeoutMs"),
            (r#"{"reason":"r","humanGoneGraceMs":4999}"#, Code::InvalidOption, "5000"),
            (r#"{"reason":"r","labels":{"a":1}}"#, Code::InvalidOption, "labels"),
            (r#"{"reason":"r","mobile":{"width":1,"height":900}}"#, Code::InvalidOption, "mobile"),
            (r#"{"reason":"r","traceparent":"00-1"}"#, Code::InvalidOption, "traceparent"),
            (r#"{"reason":"r","mode":"watch"}"#, Code::InvalidMode, "takeover"),
            (r#"{"reason":"r","mode":" Approval","action":" "}"#, Code::EmptyAction, "action"),
        ] {
            let refusal = parse(json).unwrap_err();
            assert_eq!(refusal.code, code, "{json}");
            assert!(refusal.message.contains(named), "{json}: {refusal}");
        }
    }

    #[test]
    fn text_is_limited_in_characters_not_bytes() {
        assert!(parse(&format!(r#"{{"reason":"{}"}}"#, "語".repeat(4096))).is_ok());
        assert!(parse(&format!(r#"{{"reason":"{}"}}"#, "a".repeat(4097))).is_err());
    }
}
