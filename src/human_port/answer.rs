//! A person's answer, as it comes from a viewer, a channel or the operator's API.

use crate::{
    handoff::{
        By, Code, Ending, Outcome, Refusal,
        options::{Fields, keyword},
    },
    limits::Limits,
    registry::Link,
};

/// Reads `{outcome, note?, who?, shot?}`.
pub fn read_answer(
    mut fields: Fields,
    by: By,
    limits: &Limits,
) -> Result<(Ending, Option<u32>), Refusal> {
    let shot = fields.take("shot", "the number of a screenshot")?;
    let outcome = fields.0.remove("outcome").as_ref().and_then(keyword).ok_or_else(|| {
        Code::InvalidOption
            .because("outcome must be resolved or aborted, or for an approval approved or denied")
    })?;
    let (note, who) = (fields.text("note", limits)?, fields.text("who", limits)?);
    fields.finish()?;
    Ok((Ending { note, who, ..Ending::new(outcome, by) }, shot))
}

/// Ends a handoff with the answer of someone who saw screenshot `shot`, or else the first page.
/// An approval of a page that the tab has since left is refused. A denial always counts.
pub async fn give_answer(link: &Link, answer: Ending, shot: Option<u32>) -> Result<(), Refusal> {
    if !link.rights.answer {
        return Err(Code::Forbidden.because("this link cannot answer"));
    }
    let is_stale = shot.unwrap_or(1) != link.viewer.shot_id();
    if answer.outcome == Outcome::Approved && is_stale && link.handoff.is_pending() {
        return Err(
            Code::PageChanged.because("the page has changed; look at it again before approving")
        );
    }
    link.handoff.answer(answer).await
}
