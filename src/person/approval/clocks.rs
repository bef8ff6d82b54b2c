//! Tells the clocks and spinners in a page's text from the rest of it. No I/O.
//!
//! Looking like a time is not enough, as an appointment does too. A clock must also behave like
//! one: it is seen to tick, or it has moved by the minutes that have passed.

use std::{sync::LazyLock, time::Duration};

use regex::{Captures, Regex};

const CURRENCY: &str = r"(?:\p{Sc}|[円元원]|(?-u:\b)(?:USD|EUR|GBP|JPY|CNY|RMB|INR|CHF|CAD|AUD|NZD|BRL|MXN|SEK|NOK|DKK|PLN|CZK|RUB|KRW|SGD|HKD|ZAR|AED|BTC|ETH|Rs|kr|dollars?|euros?)(?-u:\b)|zł|Kč|руб)";
const HOURS: &str = r"(?:\s?(?i:hours?|hrs?|stunden?|std|heures?|horas?|or[ae]|uur)(?-u:\b)\.?| ?(?:h|小[时時]|時間|시간|час\w*|ч))";
const MINUTES: &str = r"(?:\s?(?i:minu+t\w*|mins?|dakika|menit)(?-u:\b)| ?(?:分[钟鐘]?|분|мин\w*|хв\w*|phút|นาที|मिनट|دقيقة|دقائق|דקות|λεπτά))";
const SECONDS: &str = r"(?:\s?(?i:second(?:s|es?|i|o|en)?|secs?|sek|segundos?|seg|saniye|sn|detik)(?-u:\b)|\s?(?i:se[ck]un[dt]\w*|másodperc|giây)| ?(?:s(?-u:\b)|秒[钟鐘]?|초|сек\w*|วินาที|सेकंड|ثانية|ثوان\w*|שניות|δευτ\w*))";
/// How a page says that something was under a minute ago.
const JUST_NOW: &str = r"(?i:just now|(?:a few seconds|a moment|moments|less than a minute) ago|gerade eben|vor (?:ein paar|wenigen) sekunden|à l['’]instant|il y a quelques secondes|ahora mismo|hace (?:un momento|unos segundos)|agora mesmo|только что|刚刚|たった今|방금 전)";
/// Stands for a clock in [`PageText::rest`].
const CLOCK: &str = "\u{fffc}";
/// The most seconds that one tick may cover, as a busy page misses some.
const LONGEST_TICK: f64 = 12.0;
/// How many seconds a page's timers may be early or late.
const SLACK: f64 = 3.0;

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a valid pattern")
}

fn amount() -> String {
    format!(r"{CURRENCY} ?\d[\d.,:']*|\d[\d.,:']* ?{CURRENCY}(?:\D|$)")
}

/// Amounts come first and plain numbers last, so that no part of either is taken for a time.
static NUMBERS: LazyLock<Regex> = LazyLock::new(|| {
    let dial = r"\d{1,3}(?:\s?[:：]\s?\d\d?){1,3}(?:[.,]\d+)?|\d\d?\.\d\d\.\d\d";
    let days = r"\d+\s?(?i:days?|d)[\s,]*";
    let hours = format!(r"(?:{days})?\d+{HOURS}[\s,]*");
    let minutes = format!(r"(?:{hours})?\d+(?:{MINUTES}| ?m)[\s,]*");
    let count = r"(?:\d+|(?-u:\b)(?i:an?|one|einer|un[ae]?|uma?|een))";
    let span = format!(r"{count}(?:{SECONDS}|{MINUTES}|{HOURS}| ?m)");
    let age = format!(
        r"{JUST_NOW}|(?i:vor|il y a|hace|há) {span}|(?:about )?{span}\.? ?(?:(?:ago|fa|geleden|temu|sedan|önce)(?-u:\b)|назад|前|전)"
    );
    pattern(&format!(
        r"{}|(?<age>{age})|(?<dial>{dial})|(?<seconds>(?:{minutes})?\d+(?:[.,]\d+)?{SECONDS})|(?<minutes>{hours}\d+ ?m(?-u:\b)|(?:{hours})?\d+{MINUTES})|(?<number>\d+(?:[.,']\d+)*)",
        amount()
    ))
});
static AMOUNT: LazyLock<Regex> = LazyLock::new(|| pattern(&amount()));
static AGE_UNIT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&format!(
        r"(?<moment>{JUST_NOW})|(?:\d|(?:^| )\p{{L}}+ )(?:(?<seconds>{SECONDS})|(?<hours>{HOURS}))"
    ))
});
static PARTS: LazyLock<Regex> = LazyLock::new(|| pattern(r"\d+(?:[.,]\d+)?"));
/// The words by which a number with no unit may be a countdown.
static BEFORE_COUNTDOWN: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?i)(?:(?:^|\s)(?:in|left|remaining|countdown|timer|wait|expires|ends|noch|verbleibend|dans",
        r"|restant|en|em|quedan|restante|tra|over|om|za|через|осталось)|残り|あと|剩余|倒计时|남은 시간)\s?[:：]?\s?$",
    ))
});
static AFTER_COUNTDOWN: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)^ (?:left|remaining)"));
/// Dots and strokes, unless they may be a number's point or sign, and the glyphs of text spinners.
static SPINNERS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"[\u{2800}-\u{28ff}◐-◓◰-◷◜-◟▀-▐▖-▟🕐-🕧⌛⏳🌑-🌘]",
        r"|[.…·]+(?<after>\D|$)",
        r"|(?<before>^|\D)[|/\\–—-](?<next>$|\n| [^\d\p{Sc}])",
    ))
});

pub fn has_amount(text: &str) -> bool {
    AMOUNT.is_match(text)
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Unit {
    Seconds,
    Minutes,
    /// `10:30` may be either.
    Unknown,
    /// "Expires in 30".
    Countdown,
    /// "2 minutes ago", in seconds. It is rounded to this many.
    Age(f64),
}

/// Something that may be a clock, with its value in its smallest whole unit.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Clock {
    value: f64,
    unit: Unit,
}

impl Clock {
    /// Whether this is one tick after `earlier`.
    pub fn has_ticked(self, earlier: Self) -> bool {
        let step = self.value - earlier.value;
        match self.unit {
            Unit::Minutes | Unit::Age(_) => false,
            Unit::Countdown => (-LONGEST_TICK..0.0).contains(&step),
            Unit::Seconds | Unit::Unknown => step != 0.0 && step.abs() <= LONGEST_TICK,
        }
    }

    /// Whether it has moved by the seconds that have passed since it became `earlier`.
    pub fn has_kept_time(self, earlier: Self, elapsed: Duration) -> bool {
        let step = (self.value - earlier.value).abs();
        matches!(self.unit, Unit::Seconds | Unit::Unknown)
            && (step - elapsed.as_secs_f64()).abs() <= SLACK
    }

    /// Whether time alone explains how this differs from what was `shown`, that long ago.
    pub fn follows(self, shown: Self, elapsed: Duration, is_ticking: bool) -> bool {
        let (moved, elapsed) = (self.value - shown.value, elapsed.as_secs_f64());
        // A wall clock starts again after 12 or 24 hours.
        let fits = |minutes: f64| (minutes * 60.0 - elapsed).abs() <= 60.0 + SLACK;
        let by_minutes =
            fits(moved.abs()) || (moved < 0.0 && (fits(moved + 720.0) || fits(moved + 1440.0)));
        match (shown.unit, self.unit) {
            _ if self == shown => true,
            // A page may bring an age up to date only once a minute.
            (Unit::Age(before), Unit::Age(now)) => {
                (-now.min(60.0)..=elapsed + before + now + 60.0).contains(&moved)
            }
            (Unit::Age(_), _) | (_, Unit::Age(_)) => false,
            (Unit::Countdown, Unit::Countdown) => is_ticking && (moved + elapsed).abs() <= SLACK,
            (Unit::Countdown, _) | (_, Unit::Countdown) => false,
            (Unit::Minutes, Unit::Minutes) => by_minutes,
            (Unit::Unknown, Unit::Unknown) => by_minutes || is_ticking,
            // So may a clock that shows hours and seconds.
            (Unit::Seconds, Unit::Seconds) if shown.value >= 3600.0 => {
                is_ticking || fits(moved.abs() / 60.0)
            }
            _ => is_ticking,
        }
    }
}

/// A text, taken apart.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct PageText {
    /// All that must stay as it is.
    pub rest: String,
    pub clocks: Vec<Clock>,
}

impl PageText {
    pub fn of_page(in_view: &str, out_of_view: &[String]) -> Self {
        Self::of(&format!("{in_view}\n\0\n{}", out_of_view.join("\n")))
    }

    pub fn of(text: &str) -> Self {
        let (text, mut clocks) = (text.replace(CLOCK, " "), Vec::new());
        let rest = NUMBERS.replace_all(&text, |found: &Captures| match clock(found, &text) {
            Some(clock) => {
                clocks.push(clock);
                CLOCK.to_owned()
            }
            None => found[0].to_owned(),
        });
        let rest = SPINNERS.replace_all(&rest, "$before $after$next");
        Self { rest: rest.split_whitespace().collect::<Vec<_>>().join(" "), clocks }
    }
}

fn clock(found: &Captures, text: &str) -> Option<Clock> {
    let whole = found.get(0)?;
    let parts: Vec<_> = PARTS.find_iter(whole.as_str()).map(|part| number(part.as_str())).collect();
    let has = |group| found.name(group).is_some();
    if has("age") {
        let step = match AGE_UNIT.captures(whole.as_str()) {
            Some(unit) if unit.name("moment").is_some() => {
                return Some(Clock { value: 0.0, unit: Unit::Age(60.0) });
            }
            Some(unit) if unit.name("seconds").is_some() => 1.0,
            Some(_) => 3600.0,
            None => 60.0,
        };
        return Some(Clock { value: parts.first().unwrap_or(&1.0) * step, unit: Unit::Age(step) });
    }
    let unit = if has("dial") && parts.len() == 2 && parts[1].fract() == 0.0 {
        Unit::Unknown
    } else if has("dial") || has("seconds") {
        Unit::Seconds
    } else if has("minutes") {
        Unit::Minutes
    } else if has("number") && is_countdown(text, whole) {
        Unit::Countdown
    } else {
        return None;
    };
    Some(Clock { value: parts.iter().fold(0.0, |sum, part| sum * 60.0 + part), unit })
}

fn is_countdown(text: &str, number: regex::Match) -> bool {
    let before = &text[text.floor_char_boundary(number.start().saturating_sub(24))..number.start()];
    number.as_str().chars().all(char::is_numeric)
        && (BEFORE_COUNTDOWN.is_match(before) || AFTER_COUNTDOWN.is_match(&text[number.end()..]))
}

/// Reads the digits of any script. A zero's code ends in 0, or in India's scripts in 6.
fn number(text: &str) -> f64 {
    let ascii = |c: char| match c {
        '.' | ',' => '.',
        '\u{900}'..='\u{dff}' => char::from(b'0' + (c as u8 & 0xf).saturating_sub(6)),
        _ => char::from(b'0' + (c as u8 & 0xf)),
    };
    text.chars().map(ascii).collect::<String>().parse().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether a text passes that was `shown`, is `now` after `seconds`, and `next` a second later.
    fn passes(shown: &str, seconds: u64, now: &str, next: &str) -> bool {
        let [shown, now, next] = [shown, now, next].map(PageText::of);
        let elapsed = Duration::from_secs(seconds + 1);
        let mut clocks = shown.clocks.iter().zip(&now.clocks).zip(&next.clocks);
        shown.rest == next.rest
            && clocks
                .all(|((shown, now), next)| next.follows(*shown, elapsed, next.has_ticked(*now)))
    }

    #[test]
    fn clocks_countdowns_and_spinners_pass() {
        for (shown, seconds, now, next) in [
            ("Pay $90 11:59:50 AM", 5, "Pay $90 11:59:55 AM", "Pay $90 11:59:56 AM"),
            ("90 € 04:59", 70, "90 € 03:49", "90 € 03:48"),
            ("04:59 $90", 70, "03:49 $90", "03:48 $90"),
            ("04\n:\n59", 9, "04\n:\n50", "04\n:\n49"),
            ("2027-01-02T11:50:55.120Z", 1, "2027-01-02T11:50:56.125Z", "2027-01-02T11:50:57.101Z"),
            ("Held for 1m 2s.", 4, "Held for 58s.", "Held for 57s."),
            ("2 hours, 1 minute, 1 second", 3, "2 hours, 0 minutes, 58 seconds", "2h 0m 57s"),
            ("04\nMinutes\n59\nSeconds", 9, "04\nMinutes\n50\nSeconds", "04\nMinutes\n49\nSeconds"),
            ("残り4分59秒", 9, "残り4分50秒", "残り4分49秒"),
            ("٠٤:٥٩", 9, "٠٤:٥٠", "٠٤:٤٩"),
            ("11.50.55", 2, "11.50.57", "11.50.58"),
            ("Expires in 300", 20, "Expires in 280", "Expires in 279"),
            ("It is 10:59", 100, "It is 11:01", "It is 11:01"),
            ("It is 23:59", 20, "It is 0:00", "It is 0:00"),
            ("Saved 2 min ago", 170, "Saved 5 min ago", "Saved 5 min ago"),
            ("Saved just now", 50, "Saved a minute ago", "Saved a minute ago"),
            ("Saved 5 seconds ago", 9, "Saved 15 seconds ago", "Saved 15 seconds ago"),
            ("50s ago", 30, "1m ago", "1m ago"),
            ("59 minutes ago", 60, "about an hour ago", "about an hour ago"),
            ("2 hours ago", 5, "3 hours ago", "3 hours ago"),
            ("vor 50 Sekunden", 20, "vor einer Minute", "vor einer Minute"),
            ("il y a une minute", 60, "il y a 2 minutes", "il y a 2 minutes"),
            ("刚刚", 60, "1分钟前", "1分钟前"),
            ("As of 10:30:07", 20, "As of 10:31:07", "As of 10:31:07"),
            ("Noch 300", 20, "Noch 280", "Noch 279"),
            ("Осталось: 300", 20, "Осталось: 280", "Осталось: 279"),
            ("Zostało 25 sekund", 1, "Zostało 24 sekundy", "Zostało 23 sekundy"),
            ("30 saniye kaldı", 5, "25 saniye kaldı", "24 saniye kaldı"),
            ("còn 30 giây", 5, "còn 25 giây", "còn 24 giây"),
            ("باقي 30 ثانية", 5, "باقي 25 ثانية", "باقي 24 ثانية"),
            ("Loading\n$90", 1, "Loading..\n$90", "Loading...\n$90"),
            ("⠋ Wait |\n$90", 1, "⠙ Wait /\n$90", "⠹ Wait -\n$90"),
            ("| Working", 1, "\\ Working", "- Working"),
        ] {
            assert!(passes(shown, seconds, now, next), "{shown} to {next}");
        }
    }

    #[test]
    fn an_amount_never_passes_as_a_clock() {
        for (shown, seconds, now, next) in [
            ("$90", 1, "$91", "$92"),
            ("Pay in $90", 1, "Pay in $89", "Pay in $88"),
            ("90 USD left", 1, "89 USD left", "88 USD left"),
            ("Total 90", 1, "Total 89", "Total 88"),
            ("Remaining: 90", 1, "Remaining: 91", "Remaining: 92"),
            ("Remaining: 900", 1, "Remaining: 91", "Remaining: 90"),
            ("12.30", 1, "12.31", "12.32"),
            ("12:30 kr", 1, "12:31 kr", "12:32 kr"),
            ("$12:30", 1, "$12:31", "$12:32"),
            ("$30 s", 1, "$31 s", "$32 s"),
            ("30 shares", 1, "31 shares", "32 shares"),
            ("5m", 1, "6m", "6m"),
            ("$9.00 at 10:30:00", 1, "$900 at 10:30:01", "$900 at 10:30:02"),
            ("$.90", 1, "$90", "$90"),
            ("Fee - $90", 1, "Fee $90", "Fee $90"),
            ("Fee -90", 1, "Fee 90", "Fee 90"),
            ("Leaves at 10:30", 15, "Leaves at 10:45", "Leaves at 10:45"),
            ("Leaves at 10:30", 15, "Leaves at 22:30", "Leaves at 22:30"),
            ("Rent for 30 minutes", 5, "Rent for 300 minutes", "Rent for 300 minutes"),
            ("Last paid 5 hours ago", 5, "Last paid just now", "Last paid just now"),
            ("Backed up 2 minutes ago", 5, "Backed up 9 hours ago", "Backed up 9 hours ago"),
            ("Runs at 10:30:00", 5, "Runs at 10:45:00", "Runs at 10:45:00"),
            ("Rent for 1 hour", 5, "Rent for 2 hours", "Rent for 2 hours"),
            ("Keep for 30 seconds", 5, "Keep for 35 seconds", "Keep for 35 seconds"),
        ] {
            assert!(!passes(shown, seconds, now, next), "{shown} to {next}");
        }
    }
}
