//! What a handoff is and every decision about it. No I/O: callers pass in events and the time.

pub mod field;
pub mod life;
pub mod options;
pub mod pause;
pub mod record;
pub mod refusal;
pub mod shield;
pub mod tally;

pub use options::{Labels, Mobile, Mode, Options};
pub use record::{By, Ending, HandoffId, Outcome, Record};
pub use refusal::{Code, Refusal};

/// What the holder of a link may do. Rights are separate from the pause.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Rights {
    /// May end the handoff.
    pub answer: bool,
    /// Sees the live page. Without it, an approval's one screenshot.
    pub view: bool,
    /// May send input to the page.
    pub drive: bool,
}

impl Rights {
    pub fn of(mode: Mode) -> Self {
        let takeover = mode == Mode::Takeover;
        Self { answer: true, view: takeover, drive: takeover }
    }
}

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
    /// `Browserless.liveURL`: a link with no pause.
    LiveUrl,
}

impl Via {
    pub fn pauses(self) -> bool {
        self != Self::LiveUrl
    }

    /// Whether the agent owns the handoff, and so may cancel it and read a takeover's link.
    pub fn is_agents(self) -> bool {
        !matches!(self, Self::Operator | Self::Auto)
    }

    /// Whether the handoff has no purpose once no agent is connected.
    pub fn needs_agent(self) -> bool {
        !matches!(self, Self::Operator | Self::Http)
    }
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
