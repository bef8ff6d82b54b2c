//! Reads the policy's YAML. Every error names its line and column.

use std::{
    collections::{BTreeMap, HashSet},
    fmt,
    sync::Arc,
};

use regex::RegexBuilder;
use serde::{
    Deserialize, Deserializer,
    de::{self, SeqAccess, Visitor},
};
use serde_saphyr::Spanned;

use super::{
    AddressPattern, People, Policy, Role, Rule, SiteWall, Subject, Verdict,
    command::CommandPattern,
    condition::{Condition, Part},
    request::RequestPattern,
    selector,
};

/// The most that a ConfigMap can hold.
pub const MAX_FILE_BYTES: usize = 1 << 20;
const MOST_NAME_CHARS: usize = 64;
const METHODS: [&str; 7] = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"];
const WEBDAV_METHODS: [&str; 9] =
    ["PROPFIND", "PROPPATCH", "MKCOL", "COPY", "MOVE", "LOCK", "UNLOCK", "REPORT", "QUERY"];

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct PolicyError(String);

fn at<T>(place: &Spanned<T>, message: impl fmt::Display) -> PolicyError {
    let (line, column) = (place.referenced.line(), place.referenced.column());
    PolicyError(format!("{message} at line {line}, column {column}"))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct FileText {
    rules: Option<Vec<RuleText>>,
    walls: Option<Vec<WallText>>,
    people: Option<Vec<Spanned<PersonText>>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RuleText {
    name: Spanned<String>,
    request: Option<RequestText>,
    command: Option<Spanned<OneOrMore>>,
    /// Its commands are of a browser that is newer than handback, or not Chromium.
    #[serde(default)]
    unlisted: bool,
    then: Spanned<String>,
    approvers: Option<OneOrMore>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RequestText {
    method: Option<Spanned<OneOrMore>>,
    url: Spanned<String>,
    body: Option<BTreeMap<String, Spanned<ConditionText>>>,
    query: Option<BTreeMap<String, Spanned<ConditionText>>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct ConditionText {
    is: Option<String>,
    matches: Option<String>,
    over: Option<f64>,
    at_most: Option<f64>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WallText {
    name: Spanned<String>,
    url: Option<Spanned<String>>,
    #[serde(default, deserialize_with = "even_if_empty")]
    selector: Option<Spanned<Option<String>>>,
    reason: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct PersonText {
    group: Option<String>,
    email: Option<String>,
    role: Role,
    #[serde(default)]
    scope: BTreeMap<String, String>,
}

impl Policy {
    pub fn parse(text: &str) -> Result<Self, PolicyError> {
        if text.len() > MAX_FILE_BYTES {
            return Err(PolicyError(format!("a policy is at most {MAX_FILE_BYTES} bytes")));
        }
        let file: Option<FileText> = serde_saphyr::from_str(text)
            .map_err(|fault| PolicyError(format!("{}{}", fault.without_snippet(), hint(text))))?;
        // A file that is being rewritten is empty for a moment, and that must not lift the rules.
        let says_something =
            |file: &FileText| file.rules.is_some() || file.walls.is_some() || file.people.is_some();
        let file = file.filter(says_something).ok_or_else(|| {
            PolicyError("the file is empty; for no rules, write `rules: []`".into())
        })?;
        let mut names = HashSet::new();
        let rules =
            file.rules.into_iter().flatten().map(|text| rule(text, &mut names).map(Arc::new));
        let rules = rules.collect::<Result<_, _>>()?;
        let mut names = HashSet::new();
        let walls = file.walls.into_iter().flatten().map(|text| wall(text, &mut names));
        let walls = walls.collect::<Result<_, _>>()?;
        let people = file.people.into_iter().flatten().map(person).collect::<Result<_, _>>()?;
        Ok(Self { rules, walls, people })
    }
}

/// Text that was copied from a web page has spaces that YAML does not take for any.
fn hint(text: &str) -> String {
    let line = text.lines().position(|line| line.contains('\u{a0}'));
    line.map(|at| format!("; line {} has a no-break space", at + 1)).unwrap_or_default()
}

/// A name labels metrics and is shown to people, so it is short and stands for one thing.
fn name(text: &Spanned<String>, taken: &mut HashSet<String>) -> Result<String, PolicyError> {
    let name = text.value.trim();
    if name.is_empty() || name.chars().count() > MOST_NAME_CHARS || name.contains(char::is_control)
    {
        return Err(at(text, format!("a name is one line of 1 to {MOST_NAME_CHARS} characters")));
    }
    if !taken.insert(name.into()) {
        return Err(at(text, format!("the name {name:?} is used twice")));
    }
    Ok(name.into())
}

fn rule(text: RuleText, names: &mut HashSet<String>) -> Result<Rule, PolicyError> {
    let name = name(&text.name, names)?;
    let then = match text.then.value.trim().to_lowercase().as_str() {
        "allow" => Verdict::Allow,
        "ask" => Verdict::Ask,
        "deny" => Verdict::Deny,
        _ => return Err(at(&text.then, "`then` must be allow, ask or deny")),
    };
    let subject = match (text.request, text.command) {
        (Some(request), None) => Subject::Request(request_pattern(request, then)?),
        (None, Some(commands)) => {
            let read = |command: &String| {
                let pattern = CommandPattern::parse(command)?;
                if !text.unlisted {
                    pattern.check_listed()?;
                }
                Ok(pattern)
            };
            let patterns: Result<_, String> = commands.value.0.iter().map(read).collect();
            Subject::Commands(patterns.map_err(|cause| at(&commands, cause))?)
        }
        _ => {
            return Err(at(
                &text.name,
                format!("the rule {name:?} needs either `request` or `command`"),
            ));
        }
    };
    if text.approvers.is_some() && then != Verdict::Ask {
        return Err(at(&text.then, "only a rule that asks can have `approvers`"));
    }
    let approvers = text.approvers.map(|groups| groups.0).unwrap_or_default();
    Ok(Rule { name, then, approvers, subject })
}

fn request_pattern(text: RequestText, then: Verdict) -> Result<RequestPattern, PolicyError> {
    let mut methods = Vec::new();
    if let Some(given) = &text.method {
        for method in &given.value.0 {
            let method = method.trim().to_uppercase();
            if !METHODS.contains(&&*method) && !WEBDAV_METHODS.contains(&&*method) {
                return Err(at(
                    given,
                    format!("{method:?} is no HTTP method; list several as [POST, PUT]"),
                ));
            }
            methods.push(method);
        }
    }
    let mut conditions = Vec::new();
    for (part, given) in [(Part::Body, text.body), (Part::Query, text.query)] {
        for (name, text) in given.into_iter().flatten() {
            conditions.push((part, condition(name, &text, then)?));
        }
    }
    Ok(RequestPattern { methods, url: address(&text.url)?, conditions })
}

fn address(text: &Spanned<String>) -> Result<AddressPattern, PolicyError> {
    AddressPattern::parse(&text.value).map_err(|cause| at(text, format!("`url`: {cause}")))
}

fn condition(
    name: String,
    text: &Spanned<ConditionText>,
    then: Verdict,
) -> Result<Condition, PolicyError> {
    let ConditionText { is, matches, over, at_most } = &text.value;
    if is.is_none() && matches.is_none() && over.is_none() && at_most.is_none() {
        return Err(at(
            text,
            format!("the field {name:?} needs `is`, `matches`, `over` or `at-most`"),
        ));
    }
    let (least, most) = (over.unwrap_or(f64::MIN), at_most.unwrap_or(f64::MAX));
    if !(least.is_finite() && most.is_finite() && least < most) {
        return Err(at(
            text,
            format!("no number fits the field {name:?}, so this could never match"),
        ));
    }
    let compile = |source: &String| {
        let built = RegexBuilder::new(source).case_insensitive(then != Verdict::Allow).build();
        built.map_err(|_| {
            at(text, "`matches` is no regular expression (look-around is not supported)")
        })
    };
    let matches = matches.as_ref().map(compile).transpose()?;
    Ok(Condition {
        name: name.trim().into(),
        is: is.clone(),
        matches,
        over: *over,
        at_most: *at_most,
    })
}

fn wall(text: WallText, names: &mut HashSet<String>) -> Result<SiteWall, PolicyError> {
    let name = name(&text.name, names)?;
    let url = text.url.as_ref().map(address).transpose()?;
    let selector = text.selector.as_ref().map(css).transpose()?;
    if url.is_none() && selector.is_none() {
        return Err(at(&text.name, format!("the wall {name:?} needs `url` or `selector`")));
    }
    Ok(SiteWall { name, url, selector, reason: given(&text.reason) })
}

fn given(text: &Option<String>) -> Option<String> {
    Some(text.as_ref()?.trim().to_owned()).filter(|text| !text.is_empty())
}

fn css(text: &Spanned<Option<String>>) -> Result<String, PolicyError> {
    let css = given(&text.value)
        .ok_or_else(|| at(text, "`selector` is empty; put it in quotes, as # begins a comment"))?;
    selector::check(&css).map_err(|cause| at(text, format!("`selector` is not CSS: {cause}")))?;
    Ok(css)
}

/// Tells a key that has no value from one that is missing.
fn even_if_empty<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    yaml: D,
) -> Result<Option<T>, D::Error> {
    T::deserialize(yaml).map(Some)
}

fn person(text: Spanned<PersonText>) -> Result<People, PolicyError> {
    if text.value.group.is_some() == text.value.email.is_some() {
        return Err(at(&text, "an entry of `people` needs either `group` or `email`"));
    }
    let PersonText { group, email, role, scope } = text.value;
    Ok(People { group, email, role, scope })
}

/// `POST`, or `[POST, PUT]`.
struct OneOrMore(Vec<String>);

impl<'de> Deserialize<'de> for OneOrMore {
    fn deserialize<D: Deserializer<'de>>(yaml: D) -> Result<Self, D::Error> {
        yaml.deserialize_any(Self(Vec::new()))
    }
}

impl<'de> Visitor<'de> for OneOrMore {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a word, or a list of at least one")
    }

    fn visit_str<E: de::Error>(self, word: &str) -> Result<Self, E> {
        Ok(Self(vec![word.into()]))
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut words: A) -> Result<Self, A::Error> {
        while let Some(word) = words.next_element()? {
            self.0.push(word);
        }
        if self.0.is_empty() {
            return Err(de::Error::invalid_length(0, &self));
        }
        Ok(self)
    }
}
