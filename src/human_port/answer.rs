//! A person's answer. From a viewer, a chat, the dashboard, a program or a hub, it counts only
//! through [`give_answer`].

use std::time::Duration;

use serde::Deserialize;

use crate::{
    feed::now_ms,
    handoff::{
        By, Code, Ending, Mode, Outcome, Refusal,
        options::{Fields, checked_text, keyword},
    },
    limits::Limits,
    notify::ChatAnswer,
    policy::Person,
    registry::Link,
    viewer,
};

/// What an answer that names no screenshot is for: the page as it was at the raise.
const FIRST_SHOT: u32 = 1;
/// No screenshot has this number.
const NO_SHOT: u32 = 0;

pub struct Answer {
    pub ending: Ending,
    /// The number of the screenshot that was shown.
    pub shot: Option<u32>,
    /// An approval counts only until then, in milliseconds since 1970.
    pub not_after: Option<u64>,
    /// Who gives it, if handback has established that.
    pub person: Option<Person>,
}

/// The query of `POST /api/handoffs/<id>/answer`.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct AnswerQuery {
    pub not_after: Option<u64>,
    /// A hub sets this for a press in one of its chats. It does not pass on a caller's.
    pub chat: bool,
}

impl AnswerQuery {
    pub fn read(uri: &http::Uri) -> Result<Self, Refusal> {
        let query = axum::extract::Query::try_from_uri(uri).map(|query| query.0);
        query.map_err(|_| Code::InvalidOption.because("notAfter must be milliseconds since 1970"))
    }
}

impl Answer {
    /// Reads `{outcome, note?, who?, shot?, grantMs?}`.
    pub fn read(mut fields: Fields, by: By, limits: &Limits) -> Result<Self, Refusal> {
        let shot = fields.take("shot", "the number of a screenshot")?;
        let outcome = fields.0.remove("outcome").as_ref().and_then(keyword).ok_or_else(|| {
            Code::InvalidOption.because(
                "outcome must be resolved or aborted, or for an approval approved or denied",
            )
        })?;
        let (note, who) = (fields.text("note", limits)?, fields.text("who", limits)?);
        let grant = fields.millis("grantMs")?;
        fields.finish()?;
        Ok(Self {
            ending: Ending { note, who, grant, ..Ending::new(outcome, by) },
            shot,
            not_after: None,
            person: None,
        })
    }

    pub fn from_viewer(answer: viewer::Answer, limits: &Limits) -> Result<Self, Refusal> {
        let note = checked_text("note", &answer.note.unwrap_or_default(), limits)?;
        let grant = answer.grant_ms.map(Duration::from_millis);
        let ending = Ending { note, grant, ..Ending::new(answer.outcome, By::Human) };
        Ok(Self { ending, shot: answer.shot, not_after: None, person: None })
    }

    /// The same from this person, whatever name it gave itself.
    pub fn from(self, person: Option<&Person>) -> Self {
        let ending = self.ending.named(person.map(|person| &*person.name));
        Self { ending, person: person.cloned(), ..self }
    }

    /// The same as a press of a chat's button: a message that names no screenshot has shown none.
    pub fn pressed(mut self) -> Self {
        self.shot.get_or_insert(NO_SHOT);
        self
    }
}

impl From<ChatAnswer> for Answer {
    fn from(ChatAnswer { outcome, who, shot, grant_ms }: ChatAnswer) -> Self {
        let grant = grant_ms.map(Duration::from_millis);
        let ending = Ending { grant, ..Ending::new(outcome, By::Channel) };
        let answer = Self { ending, shot, not_after: None, person: None };
        answer.pressed().from(Some(&Person::named(who)))
    }
}

/// Ends a handoff with an answer. An approval counts only if its screenshot shows what the page
/// says now, unless it is of a held request, which cannot change. A denial always counts.
pub async fn give_answer(link: &Link, answer: Answer) -> Result<(), Refusal> {
    if !link.rights.answer {
        return Err(Code::Forbidden.because("this link cannot answer"));
    }
    if answer.ending.outcome == Outcome::Approved {
        check_approver(link, answer.person.as_ref())?;
    }
    check_grant(link, &answer.ending)?;
    if answer.ending.outcome == Outcome::Approved && link.handoff.options.mode == Mode::Approval {
        if link.handoff.ask.is_none() {
            link.viewer.confirm_shot(answer.shot.unwrap_or(FIRST_SHOT)).await?;
        }
        if answer.not_after.is_some_and(|last| now_ms() > last) && link.handoff.is_pending() {
            return Err(Code::RequestTimeout.because(
                "the approval came too late and did not count; try again, and if this repeats check the machines' clocks",
            ));
        }
    }
    link.handoff.answer(answer.ending).await
}

/// A rule that names `approvers` takes a yes from them alone. A no may come from anyone.
pub fn check_approver(link: &Link, person: Option<&Person>) -> Result<(), Refusal> {
    let Some(ask) = link.handoff.ask.as_ref().filter(|ask| !ask.approvers.is_empty()) else {
        return Ok(());
    };
    let cause = match person {
        Some(person) if person.is_among(&ask.approvers) => return Ok(()),
        Some(person) if person.is_unproven => {
            "a hub can vouch for one only with --signing-key, and --hub-public-key on this sidecar"
                .into()
        }
        Some(person) => {
            format!("{} has not signed in as one, with the role responder", person.name)
        }
        None => {
            "they must sign in first, which needs --oidc-issuer on this sidecar or its hub".into()
        }
    };
    Err(Code::Forbidden
        .because(format!("only {} may approve this; {cause}", ask.approvers.join(" or "))))
}

fn check_grant(link: &Link, ending: &Ending) -> Result<(), Refusal> {
    let Some(grant) = ending.grant else { return Ok(()) };
    let fault = match link.handoff.ask.as_ref().map(|ask| ask.max_grant_ms) {
        None => "grantMs is only for an approval that a rule raised".into(),
        Some(_) if ending.outcome != Outcome::Approved => "grantMs goes only with approved".into(),
        Some(0) => "this request's browser context is not known, so it takes no grantMs".into(),
        Some(most) if grant.is_zero() || grant > Duration::from_millis(most) => {
            format!("grantMs must be from 1 to {most} (--max-timeout)")
        }
        Some(_) => return Ok(()),
    };
    Err(Code::InvalidOption.because(fault))
}
