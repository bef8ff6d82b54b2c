//! Which candidate the words round it call the code.

use std::{collections::BTreeSet, ops::Range};

use super::{
    NoCode, Wanted,
    candidates::{Alphabet, BLANK, Candidate, blank_other_things, candidates},
    words::{Meaning, Word, words},
};

/// The most bytes before and after a candidate that say anything about it.
const REACH: usize = 240;
const USUAL_LENGTH: usize = 6;
/// A message this short is someone passing a code on, as in "it's 482913".
const SHORT_CHARS: usize = 14;

/// How clearly a message calls something its code.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Evidence {
    /// "Enter 482913", "The code for your payment is 482913", or a line of its own.
    Implied,
    /// "Code: 482913", or "482913 is your code".
    Named,
}

pub fn choose(text: &str, wanted: Wanted) -> Result<String, NoCode> {
    let text = blank_other_things(text);
    let (candidates, mut words) = (candidates(&text, wanted), words(&text));
    if let [only] = &candidates[..]
        && is_blank(&text[..only.place.start])
        && is_blank(&text[only.place.end..])
    {
        return wanted.spelling(&only.written).ok_or(NoCode::Unfit);
    }
    // The letters of a code are no words.
    words.retain(|word| {
        let next = candidates.partition_point(|one| one.place.end <= word.place.start);
        candidates.get(next).is_none_or(|one| one.place.start >= word.place.end)
    });
    let message = Message::new(&text, &words, wanted);
    let mut judged: Vec<(Evidence, &Candidate)> = Vec::new();
    for candidate in &candidates {
        let around = message.around(&candidate.place);
        let rival = judged.last().filter(|(_, last)| message.lists(last, candidate, &around));
        let evidence = rival.map(|(evidence, _)| *evidence).or(message.judge(candidate, &around));
        judged.extend(evidence.map(|evidence| (evidence, candidate)));
    }
    let weight = |(evidence, one): &(Evidence, &Candidate)| {
        (!matches!(one.alphabet, Alphabet::Letters | Alphabet::Word), *evidence)
    };
    let best = judged.iter().map(weight).max().ok_or(NoCode::Absent)?;
    let best = judged.iter().filter(|one| weight(one) == best);
    let mut codes: BTreeSet<_> =
        best.filter_map(|(_, one)| wanted.spelling(&one.written)).collect();
    match (codes.pop_first(), codes.is_empty()) {
        (Some(code), true) => Ok(code),
        (Some(_), false) => Err(NoCode::Several),
        (None, _) => Err(NoCode::Unfit),
    }
}

struct Message<'a> {
    text: &'a str,
    words: &'a [Word],
    wanted: Wanted<'a>,
    /// Where each sentence but the last ends.
    stops: Vec<usize>,
    speaks_of_code: bool,
    speaks_of_purpose: bool,
    is_off_topic: bool,
    is_short: bool,
}

/// What stands round one candidate.
struct Around<'a> {
    /// The nearest word before it, if nothing but marks, "is" and fillers come between.
    label: Option<&'a Word>,
    /// A colon or "is" comes just before it.
    is_introduced: bool,
    /// The rest of its sentence.
    text_before: &'a str,
    text_after: &'a str,
    words_before: &'a [Word],
    /// The words that no comma parts from it.
    clause_before: &'a [Word],
    clause_after: &'a [Word],
    /// The word that follows it, if only marks come between.
    next: Option<Meaning>,
}

impl<'a> Message<'a> {
    fn new(text: &'a str, words: &'a [Word], wanted: Wanted<'a>) -> Self {
        let speaks_of_purpose = has(words, &[Meaning::Purpose, Meaning::OneTimeCode]);
        let marks = text.match_indices(['\n', '.', '!', '?', ';']).map(|(at, _)| at);
        Self {
            text,
            words,
            wanted,
            stops: marks.filter(|at| ends_sentence(text, *at)).collect(),
            speaks_of_code: has(words, &[Meaning::Code, Meaning::OneTimeCode]),
            speaks_of_purpose,
            is_off_topic: has(words, &[Meaning::OtherTopic]) && !speaks_of_purpose,
            is_short: text.chars().count() <= SHORT_CHARS
                && !has(words, &[Meaning::Thing, Meaning::OtherNumber]),
        }
    }

    /// In "482913 or 771204", and in a list, one is as likely as the other.
    fn lists(&self, last: &Candidate, next: &Candidate, around: &Around) -> bool {
        let or = around.label.filter(|word| word.meaning == Meaning::Or);
        let end = or.map_or(next.place.start, |word| word.place.start);
        let gap = self.text.get(last.place.end..end).filter(|gap| gap.len() <= 2);
        gap.is_some_and(is_blank) && last.len() == next.len()
    }

    fn judge(&self, candidate: &Candidate, around: &Around) -> Option<Evidence> {
        let is_digits = candidate.alphabet == Alphabet::Digits;
        let names: &[Meaning] = if is_digits {
            &[Meaning::Code, Meaning::OneTimeCode, Meaning::Password]
        } else {
            &[Meaning::Code, Meaning::OneTimeCode]
        };
        let label = around.label.map(|word| word.meaning);
        let (named_before, named_after) =
            (has(around.words_before, names), has(around.clause_after, names));
        let is_no_word = is_digits
            || (candidate.alphabet == Alphabet::Mixed
                && !candidate.written.contains(char::is_lowercase));
        let is_about_codes = self.speaks_of_code || (is_no_word && self.speaks_of_purpose);
        let could_be_a_phone = candidate.len() > 8 && self.wanted.length != Some(candidate.len());
        let (is_first, is_last) = (is_opening(around.text_before), is_blank(around.text_after));
        let is_passed_on = self.is_short && around.is_introduced;
        let has_likely_length = candidate.len() == self.wanted.length.unwrap_or(USUAL_LENGTH);
        let ends_clause = !around.text_after.trim_start().starts_with(char::is_alphanumeric);
        let is_denied = [around.clause_before, around.clause_after]
            .iter()
            .any(|clause| has(clause, &[Meaning::Denial]));

        let evidence = match label {
            _ if self.is_off_topic || is_denied => return None,
            _ if candidate.alphabet == Alphabet::Word && !(is_last && named_before) => return None,
            Some(Meaning::OtherNumber) => return None,
            _ if around.next == Some(Meaning::Sent) => return None,
            Some(label) if names.contains(&label) => Evidence::Named,
            Some(Meaning::Enter) if is_about_codes => Evidence::Implied,
            // "We sent a code to your phone: 555012"
            _ if has(around.clause_before, &[Meaning::Sent]) => return None,
            Some(Meaning::Thing | Meaning::OtherTopic)
                if around.is_introduced && named_before && !could_be_a_phone =>
            {
                Evidence::Implied
            }
            Some(Meaning::Thing | Meaning::OtherTopic) => return None,
            Some(Meaning::Purpose) if named_before => Evidence::Named,
            _ if named_after && !named_before && around.next == Some(Meaning::Is) => {
                Evidence::Named
            }
            _ if named_after && is_first && is_digits => Evidence::Implied,
            _ if named_before && around.is_introduced && (ends_clause || has_likely_length) => {
                Evidence::Implied
            }
            Some(Meaning::Purpose) if is_digits && around.is_introduced && is_last => {
                Evidence::Implied
            }
            _ if is_about_codes && is_blank(around.text_before) && is_last => Evidence::Implied,
            _ if is_passed_on && is_digits && has_likely_length => Evidence::Implied,
            _ => return None,
        };
        let is_clear = evidence == Evidence::Named || has_likely_length;
        (is_clear || !candidate.could_be_a_year()).then_some(evidence)
    }

    fn around(&self, place: &Range<usize>) -> Around<'a> {
        let Self { text, words, stops, .. } = self;
        let stop = stops.partition_point(|stop| *stop < place.start);
        let floor = text.ceil_char_boundary(place.start.saturating_sub(REACH));
        let start = stop.checked_sub(1).map_or(0, |last| stops[last] + 1).max(floor);
        let ceiling = text.floor_char_boundary(place.end + REACH);
        let end = stops.get(stop).map_or(ceiling, |stop| ceiling.min(*stop));
        let within = |from: usize, to: usize| {
            let index = |at| words.partition_point(|word| word.place.start < at);
            &words[index(from)..index(to)]
        };
        let (text_before, text_after) = (&text[start..place.start], &text[place.end..end]);
        // A label may stand on the line above.
        let is_below = is_blank(text_before)
            && !text[floor..start].trim_end().ends_with(['.', '!', '?'])
            && (is_blank(text_after) || text[floor..start].trim_end().ends_with(':'));
        let from = if is_below { floor } else { start };

        let (mut label, mut is_introduced, mut edge) = (None, false, place.start);
        for word in within(from, place.start).iter().rev() {
            let gap = &text[word.place.end.min(edge)..edge];
            if !is_blank(gap) || gap.contains(',') {
                break;
            }
            is_introduced |= word.meaning == Meaning::Is || gap.contains([':', '=']);
            if !matches!(word.meaning, Meaning::Is | Meaning::Filler) {
                label = Some(word);
                break;
            }
            edge = word.place.start;
        }
        let opening = text_before.trim_end_matches(|c: char| is_mark(c) && c != ':');
        let words_after = within(place.end, end);
        let next = words_after.first().filter(|word| is_blank(&text[place.end..word.place.start]));
        Around {
            label,
            is_introduced: is_introduced || opening.ends_with(':'),
            text_before,
            text_after,
            words_before: within(start, place.start),
            clause_before: within(start + text_before.rfind(',').unwrap_or(0), place.start),
            clause_after: within(place.end, text_after.find(',').map_or(end, |at| place.end + at)),
            next: next.map(|word| word.meaning),
        }
    }
}

fn has(words: &[Word], meanings: &[Meaning]) -> bool {
    words.iter().any(|word| meanings.contains(&word.meaning))
}

fn is_mark(c: char) -> bool {
    !c.is_alphanumeric() && c != BLANK
}

fn is_blank(text: &str) -> bool {
    text.chars().all(is_mark)
}

/// Nothing, or only the sender's name, as in `[Shop]` and `Shop:`.
fn is_opening(text: &str) -> bool {
    is_blank(text) || text.trim_end().ends_with([']', '】', ':'])
}

/// A dot in an address or after a short form, such as "No.", ends nothing.
fn ends_sentence(text: &str, at: usize) -> bool {
    let (before, mut after) = (&text[..at], text[at + 1..].chars());
    if !text[at..].starts_with('.') {
        return true;
    }
    let is_short_form = before.chars().rev().take(4).take_while(|c| c.is_alphabetic()).count();
    match (after.next(), after.next()) {
        (Some(' '), Some(next)) if next.is_ascii_digit() => !(1..=3).contains(&is_short_form),
        (Some(' '), Some(next)) => !next.is_lowercase() && next != BLANK,
        (Some(next), _) => !next.is_lowercase() && !next.is_ascii_digit(),
        (None, _) => true,
    }
}
