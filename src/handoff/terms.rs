//! What a handoff may do. It is worked out once, at the raise, from who asked and for what.

use super::{By, Code, Ending, Mode, Outcome, Refusal, Via};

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

    pub fn and(self, other: Self) -> Self {
        Self {
            answer: self.answer && other.answer,
            view: self.view && other.view,
            drive: self.drive && other.drive,
        }
    }
}

/// Who may withdraw a handoff. An operator may cancel any.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Owner {
    Agent,
    Operator,
}

/// A handoff replaces one of a lower rank, and is refused beside one of a higher.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rank {
    /// Only shows a tab. A newer one replaces it.
    View,
    Request,
    Operator,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Terms {
    pub owner: Owner,
    /// Whose words the reason is.
    pub asked_by: By,
    pub rank: Rank,
    /// Holds the agents' commands for its browser context.
    pub pauses: bool,
    /// It needs its tab to itself. One that does not stands beside any other.
    pub has_rivals: bool,
    /// Has no purpose once no agent is connected.
    pub needs_agent: bool,
    /// The agent that raised it is given its link. Never for an approval.
    pub raiser_gets_link: bool,
    /// Withdrawing an approval must not run what waited for it.
    resumes_when_withdrawn: bool,
}

impl Terms {
    pub fn new(via: Via, mode: Mode) -> Self {
        let (owner, rank, needs_agent) = match via {
            Via::Sentinel | Via::Header | Via::Cloudflare => (Owner::Agent, Rank::Request, true),
            Via::Http => (Owner::Agent, Rank::Request, false),
            Via::Auto => (Owner::Operator, Rank::Request, true),
            Via::Policy => (Owner::Operator, Rank::Request, false),
            Via::Operator => (Owner::Operator, Rank::Operator, false),
            Via::LiveUrl => (Owner::Agent, Rank::View, true),
        };
        let is_takeover = mode == Mode::Takeover;
        Self {
            owner,
            asked_by: if matches!(via, Via::Auto | Via::Policy) { By::Auto } else { owner.into() },
            rank,
            pauses: !matches!(via, Via::LiveUrl | Via::Cloudflare | Via::Policy),
            has_rivals: via != Via::Policy,
            needs_agent,
            raiser_gets_link: is_takeover && owner == Owner::Agent,
            resumes_when_withdrawn: is_takeover,
        }
    }

    /// Whether held commands go out: on success, or when a takeover's owner withdraws it.
    pub fn resumes(&self, ending: &Ending) -> bool {
        let withdrawn = ending.outcome == Outcome::Cancelled && ending.by == self.owner.into();
        ending.outcome.is_success() || (withdrawn && self.resumes_when_withdrawn)
    }

    pub fn check_cancel(&self, caller: Owner) -> Result<(), Refusal> {
        if caller == Owner::Agent && self.owner == Owner::Operator {
            return Err(Code::Forbidden
                .because("only an operator can end a handoff that the agent did not raise"));
        }
        Ok(())
    }
}

impl From<Owner> for By {
    fn from(owner: Owner) -> Self {
        match owner {
            Owner::Agent => Self::Agent,
            Owner::Operator => Self::Operator,
        }
    }
}
