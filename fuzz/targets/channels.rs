//! A `--channels` file. No error repeats a value, and the file reads the same with a BOM and CRLF.
//! A team that takes what is left is told exactly when no team with labels is.
#![no_main]

use handback::notify::teams::{Audience, parse};

const SECRET: &str = "xoxb-0000:secret";

fn audiences(text: &str) -> Option<Vec<(String, Audience)>> {
    Some(parse(text).ok()?.into_iter().map(|team| (team.name, team.audience)).collect())
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Ok(text) = str::from_utf8(data) else { return };
    let with_secret = format!("{text}\nlast:\n  slack-bot-token: {SECRET}\n");
    if let (Err(error), false) = (parse(&with_secret), text.contains("xoxb-0")) {
        assert!(!format!("{error:#}").contains(SECRET), "{error:#}");
    }
    let Some(teams) = audiences(text) else { return };
    for (_, audience) in &teams {
        let Audience::Team(labels) = audience else { continue };
        assert!(!labels.is_empty() && audience.includes(Some(labels)) && !audience.includes(None));
        for (_, rest) in teams.iter().filter(|(_, it)| matches!(it, Audience::Others(_))) {
            assert!(!rest.includes(Some(labels)) && rest.includes(Some(&Default::default())));
        }
    }
    if !text.contains(['\r', '\u{feff}']) {
        assert_eq!(audiences(&format!("\u{feff}{}", text.replace('\n', "\r\n"))), Some(teams));
    }
});
