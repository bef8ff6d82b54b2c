//! The terminal: each link, with a QR code for a phone.

use futures_util::FutureExt;
use qrcode::{EcLevel, QrCode, render::unicode::Dense1x2};
use tokio::io::AsyncWriteExt;

use super::{
    channel::{Attempt, Channel, ChannelFault, ChannelInfo, Notice, Pace},
    message::MessageText,
};
use crate::{feed::Entry, public_url};

const ROOM: usize = 4000;
/// Black on white whatever the theme, as not every scanner reads an inverted code.
const INK: &str = "\x1b[38;5;16;48;5;231m";
const RESET: &str = "\x1b[0m";

/// The link, and under it a QR code or else how to get a link that a phone can open.
pub fn invitation(link: &str) -> String {
    if url::Url::parse(link).is_ok_and(|url| public_url::is_local(&url)) {
        const ADVICE: &str =
            "It opens only on this machine. For a phone, add --lan or --tunnel auto.";
        return format!("Link: {link}\n{ADVICE}");
    }
    format!("Link: {link}\n{}", qr(link).unwrap_or_default())
}

/// `None` if the text is too long for a QR code.
pub fn qr(text: &str) -> Option<String> {
    let code = QrCode::with_error_correction_level(text, EcLevel::L).ok()?;
    let picture = code.render::<Dense1x2>().build();
    Some(picture.lines().map(|line| format!("{INK}{line}{RESET}")).collect::<Vec<_>>().join("\n"))
}

pub(super) struct Terminal;

impl Channel for Terminal {
    fn about(&self) -> ChannelInfo {
        ChannelInfo { service: None, ..ChannelInfo::service("terminal", Pace::FREE) }
    }

    fn announce<'a>(&'a self, notice: &'a Notice) -> Attempt<'a, String> {
        let words = MessageText::new(&notice.entry, ROOM, str::to_owned);
        let link = notice.entry.record.url.as_deref().map(invitation).unwrap_or_default();
        let text = format!("\n{}\n{}\n{link}\n", words.headline, words.body());
        async { print(text).await.map(|()| String::new()) }.boxed()
    }

    fn conclude<'a>(&'a self, entry: &'a Entry, _: &'a str) -> Attempt<'a> {
        let words = MessageText::new(entry, ROOM, str::to_owned);
        let what = words.facts.first().map_or("", |(_, text)| text);
        print(format!("{}: {what}\n", words.headline)).boxed()
    }
}

/// On another thread, as a terminal can be stopped.
async fn print(text: String) -> Result<(), ChannelFault> {
    let mut stderr = tokio::io::stderr();
    let written = stderr.write_all(text.as_bytes()).await.and(stderr.flush().await);
    written.map_err(|cause| ChannelFault::lasting(cause.to_string()))
}
