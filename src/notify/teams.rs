//! The `--channels` file: for each team, its labels and its channels' flags. It may hold secrets,
//! so no error repeats a value.

use std::{collections::BTreeMap, path::Path};

use anyhow::{Context, anyhow, bail, ensure};
use clap::{Args, FromArgMatches};
use serde::Deserialize;
use serde_json::Value;

use super::args::Settings;
use crate::handoff::Labels;

const MAX_FILE_BYTES: u64 = 1 << 20;
const MAX_NAME_CHARS: usize = 40;

/// Which handoffs a channel is told of. Only the labels that the operator set count.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Audience {
    All,
    /// Those with all these labels.
    Team(Labels),
    /// Those of none of these teams.
    Others(Vec<Labels>),
}

impl Audience {
    /// A handoff whose scope is not known is only in an audience that has them all.
    pub fn includes(&self, scope: Option<&Labels>) -> bool {
        let has = |scope: &Labels, labels: &Labels| {
            labels.iter().all(|(name, value)| scope.get(name) == Some(value))
        };
        match (self, scope) {
            (Self::All, _) => true,
            (_, None) => false,
            (Self::Team(labels), Some(scope)) => has(scope, labels),
            (Self::Others(teams), Some(scope)) => !teams.iter().any(|labels| has(scope, labels)),
        }
    }
}

pub struct Team {
    pub name: String,
    pub audience: Audience,
    pub settings: Settings,
}

#[derive(Deserialize)]
struct TeamText {
    labels: Option<Labels>,
    #[serde(default)]
    otherwise: bool,
    #[serde(flatten)]
    flags: BTreeMap<String, Value>,
}

pub fn read(path: &Path) -> anyhow::Result<Vec<Team>> {
    ensure!(std::fs::metadata(path)?.len() <= MAX_FILE_BYTES, "it is over {MAX_FILE_BYTES} bytes");
    parse(&std::fs::read_to_string(path)?)
}

pub fn parse(text: &str) -> anyhow::Result<Vec<Team>> {
    let teams: Option<BTreeMap<String, TeamText>> =
        serde_saphyr::from_str(text).map_err(|fault| {
            let line = fault.location().map_or(1, |place| place.line());
            anyhow!(
                "line {line} is not right. It is YAML, with each team named once, and under it \
             `labels: {{ team: billing }}` and its flags. Put quotes round an @name"
            )
        })?;
    let teams = teams.filter(|teams| !teams.is_empty()).context("it names no team")?;
    let labelled: Vec<_> = teams.values().filter_map(|team| team.labels.clone()).collect();
    let team = |(name, text): (String, TeamText)| {
        let is_plain = name.chars().all(|c| c.is_alphanumeric() || "-_".contains(c));
        ensure!(
            is_plain && (1..=MAX_NAME_CHARS).contains(&name.chars().count()),
            "a team's name is up to {MAX_NAME_CHARS} letters, digits, - and _"
        );
        let audience = match (text.labels, text.otherwise) {
            (None, false) => Audience::All,
            (None, true) => Audience::Others(labelled.clone()),
            (Some(labels), false) if !labels.is_empty() => Audience::Team(labels),
            (Some(_), false) => bail!("{name}: `labels` is empty; leave it out to hear of all"),
            (Some(_), true) => bail!("{name}: give `labels` or `otherwise`, not both"),
        };
        let settings = settings(&text.flags).with_context(|| name.clone())?;
        Ok(Team { name, audience, settings })
    };
    teams.into_iter().map(team).collect()
}

/// Reads them as the command line would, but without the variables, which are not this team's.
fn settings(flags: &BTreeMap<String, Value>) -> anyhow::Result<Settings> {
    let command = Settings::augment_args(clap::Command::new("team").no_binary_name(true));
    let command = command.mut_args(|flag| flag.env(None));
    let known: Vec<_> = command.get_arguments().filter_map(clap::Arg::get_long).collect();
    let mut words = Vec::new();
    for (name, value) in flags {
        let name = name.trim_start_matches('-');
        ensure!(
            known.contains(&name),
            "`{name:.30}` is no key; there are labels, otherwise, {}",
            known.join(", ")
        );
        let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        // An empty list of users would let everyone answer.
        ensure!(!items.is_empty(), "`{name}` is empty");
        for item in items {
            words.push(match item {
                Value::String(text) => format!("--{name}={text}"),
                Value::Number(number) => format!("--{name}={number}"),
                _ => bail!("`{name}` must be a text or a number"),
            });
        }
    }
    let matches = command.try_get_matches_from(words).ok();
    let settings = matches.and_then(|matches| Settings::from_arg_matches(&matches).ok());
    settings.context("only `telegram-users` and `slack-users` take a list")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_handoff_goes_to_each_team_that_fits_or_else_to_the_others() {
        let teams = parse(
            "all: {}
billing: { labels: { team: billing } }
live: { labels: { team: billing, env: 007 } }
rest: { otherwise: true }",
        )
        .unwrap();
        let told = |scope: Option<Value>| {
            let scope = scope.map(|scope| serde_json::from_value(scope).unwrap());
            let told = teams.iter().filter(|team| team.audience.includes(scope.as_ref()));
            told.map(|team| &*team.name).collect::<Vec<_>>().join(" ")
        };
        let scope = |scope: &str| serde_json::from_str(scope).ok();
        assert_eq!(told(scope(r#"{"team": "billing"}"#)), "all billing");
        assert_eq!(told(scope(r#"{"team": "billing", "env": "007"}"#)), "all billing live");
        assert_eq!(told(scope(r#"{"team": "support", "env": "007"}"#)), "all rest");
        assert_eq!(told(scope("{}")), "all rest");
        assert_eq!(told(None), "all");
    }

    #[test]
    fn an_error_names_the_place_and_never_the_value() {
        for (text, cause) in [
            ("", "no team"),
            ("a: SECRET", "line 1"),
            ("a: {}\nb:\n  otherwise: SECRET", "line 3"),
            ("a: {}\na: {}", "line 2"),
            ("a: { label: SECRET }", "a: `label` is no key"),
            ("a: { labels: {} }", "a: `labels` is empty"),
            ("a: { labels: { b: c }, otherwise: true }", "not both"),
            ("a: { slack-users: [] }", "`slack-users` is empty"),
            ("a: { ntfy-url: [SECRET, SECRET] }", "take a list"),
            ("a: { ntfy-url: { SECRET: 1 } }", "a text or a number"),
            ("https://SECRET: {}", "a team's name"),
        ] {
            let error = format!("{:#}", parse(text).err().unwrap());
            assert!(error.contains(cause) && !error.contains("SECRET"), "{text}: {error}");
        }
    }
}
