//! What a handoff is and every decision about it. No I/O: callers pass in events and the time.

pub mod admission;
pub mod ask;
mod effect;
pub mod field;
pub mod filter;
pub mod life;
pub mod options;
pub mod pause;
pub mod record;
pub mod refusal;
pub mod shield;
pub mod stop;
pub mod tally;
pub mod terms;

pub use effect::Effect;
pub use options::{Labels, Mobile, Mode, Options};
pub use record::{By, Ending, HandoffId, Outcome, Record};
pub use refusal::{Code, Refusal};
pub use terms::{Owner, Rights, Terms};

/// Who asked for a handoff, and by which way.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Via {
    Sentinel,
    Header,
    Http,
    Operator,
    /// `--raise-on-wall` or `--raise-on-header`.
    Auto,
    /// A live view, with no pause and in no queue.
    LiveUrl,
    /// `Cloudflare.handoff`: a takeover with no pause.
    Cloudflare,
    /// A rule's ask: an approval of one held request or command, with no pause.
    Policy,
}

/// The origin in punycode, or only the scheme of an address that has none, such as `about:`. It is
/// all of a page's address that may be shown or kept, as the rest can hold secrets.
pub fn origin(url: &str) -> String {
    match url::Url::parse(url) {
        Ok(url) if url.origin().is_tuple() => url.origin().ascii_serialization(),
        Ok(url) => format!("{}:", url.scheme()),
        Err(_) => "about:".into(),
    }
}
