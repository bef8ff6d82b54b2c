//! Reads a search from a request's query, as people type it.

use jiff::{Timestamp, civil, tz::TimeZone};
use serde::de::DeserializeOwned;
use url::{Position, Url};

use super::{export::Format, terms::Field};
use crate::{
    feed::ActivityKind,
    handoff::{Code, Effect, Outcome, Refusal, options::keyword},
    store::{Place, Span, Term},
};

const PAGE: usize = 50;
pub const LARGEST_PAGE: usize = 500;
const MOST_TERMS: usize = 16;
const DAY_MS: i64 = 86_400_000;
const ALL_TIME: Span = Span { since: 0, before: Place { at: i64::MAX, id: 0 } };
const NAMES: &str = "label, who, origin, outcome, since, until, kind, handoffId, limit, cursor \
    and format";

#[derive(Clone)]
pub struct Search {
    /// A record must have them all.
    pub terms: Vec<Term>,
    pub span: Span,
    pub limit: usize,
    /// Asks for an export of every page.
    pub format: Option<Format>,
}

fn invalid(message: impl Into<String>) -> Refusal {
    Code::InvalidOption.because(message)
}

fn is_one_of<T: DeserializeOwned>(text: &str) -> bool {
    keyword::<T>(&text.into()).is_some()
}

impl Search {
    pub fn newest_handoffs(limit: usize) -> Self {
        Self { terms: vec![Field::Kind.term("handoff")], span: ALL_TIME, limit, format: None }
    }

    /// An empty value is no filter. `now` is in milliseconds since 1970.
    pub fn parse(query: &str, now: i64) -> Result<Self, Refusal> {
        let mut search = Self { terms: Vec::new(), span: ALL_TIME, limit: PAGE, format: None };
        let (mut given, mut until) = (Vec::new(), i64::MAX);
        for (name, value) in url::form_urlencoded::parse(query.as_bytes()) {
            let (name, value) = (name.trim().to_lowercase(), value.trim());
            if value.is_empty() {
                continue;
            }
            if name != "label" && given.contains(&name) {
                return Err(invalid(format!("{name} is given twice; only label may be")));
            }
            match name.as_str() {
                "since" => search.span.since = time("since", value, now)?.0,
                "until" => until = time("until", value, now)?.1,
                _ => search.take(&name, value)?,
            }
            if search.terms.len() > MOST_TERMS {
                return Err(invalid(format!("a search takes at most {MOST_TERMS} filters")));
            }
            given.push(name);
        }
        if search.span.since > until {
            return Err(invalid("since is later than until"));
        }
        search.span.before = search.span.before.min(Place { at: until, id: i64::MAX });
        if !given.iter().any(|name| name == "kind") {
            search.take("kind", "handoff")?;
        }
        Ok(search)
    }

    fn take(&mut self, name: &str, value: &str) -> Result<(), Refusal> {
        let word = value.to_lowercase();
        match name {
            "label" => self.terms.push(Field::Label.term(value)),
            "who" => self.terms.push(Field::Who.term(value)),
            "handoffid" => self.terms.push(Field::Handoff.term(value)),
            "origin" => self.terms.push(Field::Origin.term(&origin(value)?)),
            "outcome"
                if word != "pending" && is_one_of::<Outcome>(&word)
                    || is_one_of::<Effect>(&word) =>
            {
                self.terms.push(Field::Outcome.term(&word));
            }
            "outcome" => {
                return Err(invalid(
                    "outcome must be one way in which something ends, such as resolved, aborted, \
                     approved, denied, timeout, cancelled or disconnected",
                ));
            }
            "kind" if word == "all" => {}
            "kind" if word == "handoff" || is_one_of::<ActivityKind>(&word) => {
                self.terms.push(Field::Kind.term(&word));
            }
            "kind" => return Err(invalid("kind must be handoff, rule, stop, watch, login or all")),
            "limit" => {
                let limit = value.parse().ok().filter(|limit| (1..=LARGEST_PAGE).contains(limit));
                self.limit =
                    limit.ok_or_else(|| invalid(format!("limit must be 1 to {LARGEST_PAGE}")))?;
            }
            "cursor" => {
                let place = read_cursor(value);
                self.span.before =
                    place.ok_or_else(|| invalid("cursor must be the one that a page gave"))?;
            }
            "format" => {
                let format = keyword(&word.into());
                self.format = Some(format.ok_or_else(|| invalid("format must be csv or jsonl"))?);
            }
            _ => {
                return Err(invalid(format!(
                    "there is no filter \"{name:.40}\"; there are {NAMES}"
                )));
            }
        }
        Ok(())
    }
}

pub fn write_cursor(Place { at, id }: Place) -> String {
    format!("{at:x}-{id:016x}")
}

fn read_cursor(text: &str) -> Option<Place> {
    let (at, id) = text.split_once('-').filter(|(_, id)| id.len() == 16)?;
    let number = |digits| i64::try_from(u64::from_str_radix(digits, 16).ok()?).ok();
    Some(Place { at: number(at)?, id: number(id)? })
}

/// An origin, or a host with or without its port. Any path after it is ignored.
fn origin(text: &str) -> Result<String, Refusal> {
    let wrong = |cause: &str| invalid(format!("origin must be a site, like shop.example: {cause}"));
    crate::text::check_scheme(text).map_err(wrong)?;
    if text.contains('*') {
        return Err(wrong("it takes no *"));
    }
    if text.contains("://") || text.to_lowercase().starts_with("about:") {
        Url::parse(text).map_err(|cause| wrong(&cause.to_string()))?;
        return Ok(crate::handoff::origin(text));
    }
    let url = Url::parse(&format!("https://{text}")).map_err(|cause| wrong(&cause.to_string()))?;
    Ok(url[Position::BeforeHost..Position::AfterPort].into())
}

/// The first and the last millisecond that the text means. They differ for a date.
fn time(name: &str, text: &str, now: i64) -> Result<(i64, i64), Refusal> {
    let in_utc = |time: civil::DateTime| TimeZone::UTC.to_timestamp(time).ok();
    if text.len() == "2026-01-31".len()
        && let Some(day) = text.parse::<civil::Date>().ok().and_then(|day| in_utc(day.into()))
    {
        return Ok((day.as_millisecond(), day.as_millisecond() + DAY_MS - 1));
    }
    let moment = if text.bytes().all(|byte| byte.is_ascii_digit()) {
        match (text.len(), text.parse::<i64>()) {
            (1 | 13, Ok(ms)) => Some(ms),
            (10, Ok(seconds)) => Some(seconds * 1000),
            _ => None,
        }
    } else if let Ok(ago) = humantime::parse_duration(text.to_lowercase().trim_end_matches("ago")) {
        i64::try_from(ago.as_millis()).ok().map(|ago| now.saturating_sub(ago).max(0))
    } else {
        // The plus of an offset reads as a space unless it was encoded.
        let with_plus = text.rsplit_once(' ').map(|(time, offset)| format!("{time}+{offset}"));
        let exact = text.parse::<Timestamp>().ok().or_else(|| with_plus?.parse().ok());
        exact.or_else(|| in_utc(text.parse().ok()?)).map(Timestamp::as_millisecond)
    };
    moment.map(|moment| (moment, moment)).ok_or_else(|| {
        invalid(format!(
            "{name} must be a time like 2026-01-31T09:30:00Z, a date like 2026-01-31, a span back \
             from now like 24h, or milliseconds since 1970"
        ))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOON: i64 = 1_769_860_800_000;

    #[test]
    fn a_time_is_read_in_every_usual_form() {
        for text in [
            "2026-01-31T12:00:00Z",
            "2026-01-31t12:00:00.000z",
            "2026-01-31T14:00:00+02:00",
            "2026-01-31T14:00:00 02:00",
            "2026-01-31 12:00",
            "1769860800000",
            "1769860800",
            "24H",
            "1 day ago",
        ] {
            assert_eq!(time("since", text, NOON + DAY_MS), Ok((NOON, NOON)), "{text}");
        }
        let midnight = NOON - DAY_MS / 2;
        assert_eq!(time("until", "2026-01-31", 0), Ok((midnight, midnight + DAY_MS - 1)));
        for text in ["31/01/2026", "2026", "2026-02-30", "soon", "99999999999999999999"] {
            assert!(time("since", text, NOON).is_err(), "{text}");
        }
    }
}
