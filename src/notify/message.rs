//! What a message says, on any channel. Our own words are kept apart from those of an agent, a page
//! or a user, which each channel must show as plain text.

use std::time::Duration;

use super::{
    Remarks,
    channel::{Notice, is_test},
};
use crate::{
    feed::{Entry, now_ms},
    handoff::{By, Mode, Outcome, ask::RuleAsk},
    text::one_line,
    viewer::form::FormResult,
};

/// Room for the headline and the footer.
const FRAME: usize = 200;
/// Room for a fact's label and the markup around its text.
const PER_FACT: usize = 20;
/// What a long action or reason leaves for the facts after it.
const RESERVE: usize = 100;
/// Room for what a takeover's message says of a code.
const CODE_ROOM: usize = 800;
/// Invisible, and not a place to break a line.
const JOINER: char = '\u{2060}';

/// What came of a code.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CodeNote {
    /// In our own words.
    pub verdict: String,
    pub page_says: Option<String>,
}

pub struct MessageText {
    pub headline: &'static str,
    /// Our label, and someone else's text: one line, never empty.
    pub facts: Vec<(&'static str, String)>,
    pub footer: String,
    /// The action, or what the page says beside its picture, is not all there.
    pub action_is_cut: bool,
}

impl MessageText {
    /// All of it fits in `room` UTF-16 units, once `disarm` has been applied to others' text.
    pub fn new(entry: &Entry, room: usize, disarm: fn(&str) -> String) -> Self {
        Self::with_remarks(entry, &Remarks::default(), room, disarm)
    }

    /// For a bot's message, in which an approval can be answered, and a code given as `for_code`
    /// says.
    pub fn asking(
        notice: &Notice,
        for_code: &str,
        room: usize,
        disarm: fn(&str) -> String,
    ) -> Self {
        if notice.entry.record.mode == Mode::Takeover {
            return Self::about_code(notice, for_code, room, disarm);
        }
        let mut words = Self::with_remarks(&notice.entry, &notice.remarks, room, disarm);
        if notice.is_changed {
            words.footer.insert_str(0, "The page has changed: look again. ");
        }
        if !notice.shows_page() && !words.action_is_cut {
            words.footer += " There is no picture here: approve at the link or on the dashboard.";
        }
        words
    }

    fn about_code(notice: &Notice, how: &str, room: usize, disarm: fn(&str) -> String) -> Self {
        let (field, note) = (notice.entry.code.as_ref(), notice.code_note.as_ref());
        let mut words = Self::new(&notice.entry, room.saturating_sub(CODE_ROOM), disarm);
        let mut fact = |label, text: &str| {
            let text = clip(&disarm(&one_line(text)), CODE_ROOM / 4);
            words.facts.extend((!text.is_empty()).then_some((label, text)));
        };
        if let Some(field) = field.filter(|field| field.origin != notice.entry.origin) {
            fact("Code for", &field.origin);
        }
        fact("The page says", note.and_then(|note| note.page_says.as_deref()).unwrap_or(""));
        if field.is_some() {
            words.headline = "An agent needs a code";
        }
        let how = if field.is_some() { how } else { "" };
        let sentences = [note.map_or("", |note| &note.verdict), how, &words.footer];
        words.footer = one_line(&sentences.join(" "));
        words
    }

    fn with_remarks(
        entry: &Entry,
        remarks: &Remarks,
        room: usize,
        disarm: fn(&str) -> String,
    ) -> Self {
        let (record, mut left) = (&entry.record, room.saturating_sub(FRAME));
        let held = entry.ask.as_deref().map(|ask| held_facts(ask, left * 3 / 4, disarm));
        let (held, held_is_cut) = held.unwrap_or_default();
        left -= held.iter().map(|(_, text)| units(text) + PER_FACT).sum::<usize>();
        // A rule's facts say all of these.
        let unless_held = |text| if entry.ask.is_some() { "" } else { text };
        let mut fit = |label, text: &str, reserve: usize| {
            let most = left.saturating_sub(PER_FACT + reserve);
            let whole = disarm(&one_line(text));
            let shown = clip(&whole, most);
            left = left.saturating_sub(if shown.is_empty() { 0 } else { units(&shown) + PER_FACT });
            (shown != whole, (label, shown))
        };
        let labels: Vec<_> = record.labels.iter().map(|(key, is)| format!("{key}={is}")).collect();
        // In the order of their claim to the room.
        let (_, site) = fit("Site", unless_held(&entry.origin), RESERVE);
        let (_, who) = fit("By", &who(entry), RESERVE);
        let (action_is_cut, action) =
            fit("Action", unless_held(record.action.as_deref().unwrap_or("")), RESERVE);
        let dialog = remarks.dialog.as_deref().map(|text| format!("“{text}”"));
        let (dialog_is_cut, dialog) = fit("Open dialog", &dialog.unwrap_or_default(), RESERVE);
        let (amounts_are_cut, amounts) =
            fit("Not in picture", remarks.out_of_view.as_deref().unwrap_or(""), RESERVE);
        let action_is_cut = held_is_cut || action_is_cut || dialog_is_cut || amounts_are_cut;
        let (_, reason) = fit("Reason", unless_held(&record.reason), 0);
        let (_, labels) = fit("Labels", &labels.join(", "), 0);
        let (_, pod) = fit("Pod", entry.pod.as_deref().unwrap_or(""), 0);
        let mut facts = held;
        facts.extend([action, dialog, amounts, reason, site, labels, pod, who]);
        facts.retain(|(_, text)| !text.is_empty());
        let mut footer = footer(entry);
        if action_is_cut && entry.is_pending() {
            footer +=
                " The request is too long to show here: read it at the link or on the dashboard.";
        }
        Self { headline: headline(entry), facts, footer, action_is_cut }
    }

    /// The facts and the footer, a line each.
    pub fn body(&self) -> String {
        let facts = self.facts.iter().map(|(label, text)| format!("{label}: {text}\n"));
        facts.chain([self.footer.clone()]).collect()
    }
}

/// What a rule holds, in `room`, and whether some of it did not fit. A field is whole or left out.
fn held_facts(
    ask: &RuleAsk,
    room: usize,
    disarm: fn(&str) -> String,
) -> (Vec<(&'static str, String)>, bool) {
    let fields = ask.subject.fields();
    let action = disarm(&one_line(&ask.subject.action()));
    let shown_action = clip(&action, room / 2);
    let mut is_cut = shown_action != action || fields.omitted > 0;
    let kind = if ask.subject.url().is_some() { "Request" } else { "Command" };
    let mut wanted = vec![(kind, shown_action), ("Rule", disarm(&one_line(&ask.rule)))];
    wanted.extend(fields.unreadable.then(|| ("Warning", "Its content cannot be read.".into())));
    wanted.extend(fields.pairs().map(|(name, is)| ("Field", disarm(&format!("{name} = {is}")))));
    let mut left = room;
    wanted.retain(|(_, text)| {
        let rest = left.checked_sub(units(text) + PER_FACT);
        (left, is_cut) = (rest.unwrap_or(left), is_cut || rest.is_none());
        rest.is_some()
    });
    (wanted, is_cut)
}

fn headline(entry: &Entry) -> &'static str {
    match (entry.record.outcome, entry.record.mode) {
        _ if is_test(entry) => "A test from handback",
        (Outcome::Pending, _) if entry.ask.is_some() => "A rule needs your approval",
        (Outcome::Pending, Mode::Takeover) => "An agent needs you",
        (Outcome::Pending, Mode::Approval) => "An agent needs your approval",
        (Outcome::Resolved, _)
            if entry.record.by == Some(By::Channel)
                && entry.code_result == Some(FormResult::Passed) =>
        {
            "The code passed"
        }
        (Outcome::Resolved, _) if entry.record.by == Some(By::Auto) => "The wall went away",
        (Outcome::Resolved, _) => "Handed back",
        (Outcome::Aborted, _) => "Could not be done",
        (Outcome::Approved, _) if entry.grant_ms.is_some() => "Approved, and allowed for a while",
        (Outcome::Approved, _) => "Approved",
        (Outcome::Denied, _) => "Denied",
        (Outcome::Timeout, _) => "Timed out",
        (Outcome::Cancelled, _) => "Cancelled",
        (Outcome::Disconnected, _) => "The browser is gone",
    }
}

fn who(entry: &Entry) -> String {
    if let Some(who) = &entry.who {
        let name = clip(&one_line(who), RESERVE);
        return if entry.who_verified { name } else { format!("{name} (unverified)") };
    }
    String::from(match entry.record.by {
        Some(By::Human) => "a person with the link",
        Some(By::Operator) => "an operator",
        Some(By::Channel) => "a channel",
        Some(By::Agent) => "the agent",
        Some(By::Auto | By::Saved | By::System) | None => "",
    })
}

fn footer(entry: &Entry) -> String {
    match entry.is_pending() {
        _ if is_test(entry) => "Sent by handback notify-test.".into(),
        true => format!("It waits for {}.", roughly(entry.expires_at.saturating_sub(now_ms()))),
        false => format!("It ended after {}.", roughly(entry.record.duration_ms)),
    }
}

fn roughly(ms: u64) -> humantime::FormattedDuration {
    let step = if ms < 119_500 { 1 } else { 60 };
    let seconds = (ms / 1000 + u64::from(ms % 1000 >= 500) + step / 2) / step * step;
    humantime::format_duration(Duration::from_secs(seconds))
}

/// For someone whose answer came after the first. Within Telegram's 200 characters.
pub fn too_late(entry: Option<&Entry>) -> String {
    let Some(entry) = entry.filter(|entry| !entry.is_pending()) else {
        return "Too late: it has already ended.".into();
    };
    let by = who(entry);
    let by = if by.is_empty() { by } else { format!(", by {by}") };
    format!("Too late: it has already ended as {}{by}.", entry.record.outcome)
}

/// Reads the same, but no client finds an address, a mention, a tag or an entity in it.
pub fn inert(text: &str) -> String {
    let (mut inert, mut last) = (String::with_capacity(text.len()), ' ');
    for next in text.chars() {
        let joins = match last {
            '.' => next.is_alphabetic(),
            ':' | '@' | '#' | '<' | '&' => next != ' ',
            _ => false,
        };
        inert.extend(joins.then_some(JOINER).into_iter().chain([next]));
        last = next;
    }
    inert
}

/// The length as chat services count it.
pub fn units(text: &str) -> usize {
    text.encode_utf16().count()
}

/// At most `most` UTF-16 units, ending in an ellipsis if it is not all.
pub fn clip(text: &str, most: usize) -> String {
    if units(text) <= most {
        return text.into();
    }
    let mut used = 1;
    let fits = |c: &char| {
        used += c.len_utf16();
        used <= most
    };
    text.chars().take_while(fits).chain((most > 0).then_some('…')).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn approval(action: &str, reason: &str) -> Entry {
        let mut entry = Entry::clone(&Notice::test().entry);
        let record = &mut entry.record;
        (record.handoff_id.0, record.mode) = ("ab".into(), Mode::Approval);
        (record.action, record.reason) = (Some(action.into()), reason.into());
        entry.origin = "https://bank.example".into();
        entry
    }

    #[test]
    fn foreign_text_is_one_line_without_controls() {
        assert_eq!(one_line(" a\r\nSite: b\u{1b}[2J\u{202e}c\u{2028}\t"), "a Site: b [2J c");
    }

    #[test]
    fn inert_text_reads_the_same_and_holds_no_link_or_mention() {
        let text = "Pay $1.50 at https://evil.example <!channel> @here &lt; #x. Now";
        let disarmed = inert(text);
        assert_eq!(disarmed.replace(JOINER, ""), text);
        for sign in ["://", ".example", "<!", "@here", "&lt;", "#x"] {
            assert!(!disarmed.contains(sign), "{sign}");
        }
        assert!(disarmed.contains("$1.50"));
    }

    #[test]
    fn a_long_reason_never_pushes_out_the_action_or_the_site() {
        let words =
            MessageText::new(&approval("Pay $5", &"why ".repeat(1000)), 1024, str::to_owned);
        assert!(!words.action_is_cut);
        assert!(words.body().starts_with("Action: Pay $5\nReason: why why"));
        assert!(words.body().contains("…\nSite: https://bank.example\n"));
        assert!(
            MessageText::new(&approval(&"x".repeat(1000), "why"), 1024, str::to_owned)
                .action_is_cut
        );
    }

    #[test]
    fn times_are_rounded_as_a_person_would_say_them() {
        for (ms, said) in [(299_990, "5m"), (89_990, "1m 30s"), (400, "0s"), (3_599_000, "1h")] {
            assert_eq!(roughly(ms).to_string(), said);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            cases: 64,
            ..ProptestConfig::default()
        })]

        #[test]
        fn a_message_fits_its_room(text in "[a.@😀é\n ]{0,40}", times in 0..200usize, room in 600..3000usize) {
            let text = text.repeat(times);
            let mut entry = approval(&text, &text);
            (entry.who, entry.pod) = (Some(text.clone()), Some(text));
            let words = MessageText::new(&entry, room, inert);
            prop_assert!(units(words.headline) + units(&words.body()) < room);
        }
    }
}
