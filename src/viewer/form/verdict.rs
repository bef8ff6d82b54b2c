//! Decides what came of a form, from how the page looks afterwards. A result counts once it has
//! held for a while, and `passed`, which may end a takeover, takes longest to believe.

use std::time::{Duration, Instant};

use super::{FormReply, FormResult};

/// Short enough for a hub, which waits 15 seconds for a sidecar.
const LONGEST: Duration = Duration::from_secs(10);

/// How the tab looks at one moment.
#[derive(Clone, Default)]
pub struct Scene {
    pub step: Option<Step>,
    /// Changes with the top document.
    pub document: u64,
    pub errors: Vec<String>,
    pub notices: Vec<String>,
    /// Something else stands in the way, such as a captcha.
    pub has_wall: bool,
    /// The page is loading, has failed or is between two steps.
    pub unfinished: bool,
}

/// The form on show.
#[derive(Clone, Default)]
pub struct Step {
    /// The same for a form that asks the same.
    pub shape: String,
    pub heading: String,
    /// The same for the very same elements.
    pub elements: String,
    /// A secret field is empty.
    pub is_emptied: bool,
}

/// What the page's requests say.
#[derive(Clone, Copy, Default)]
pub struct Requests {
    pub has_asked: bool,
    pub is_waiting: bool,
}

pub struct Judge {
    before: Scene,
    was_choice: bool,
    sent: Instant,
    /// What it looks like, and since when.
    likely: Option<(FormResult, Instant)>,
}

impl Judge {
    pub fn new(before: Scene, was_choice: bool, sent: Instant) -> Self {
        Self { before, was_choice, sent, likely: None }
    }

    /// `scene` is `None` if the page could not be read.
    pub fn saw(
        &mut self,
        scene: Option<&Scene>,
        requests: Requests,
        now: Instant,
    ) -> Option<FormReply> {
        let is_overdue = now >= self.sent + LONGEST;
        let Some(scene) = scene else {
            self.likely = None;
            return is_overdue.then_some(FormReply::UNKNOWN);
        };
        let (result, hold_ms) = self.guess(scene, requests);
        let since = self.likely.filter(|(likely, _)| *likely == result).map_or(now, |(_, at)| at);
        // "Nothing has happened" starts to count only once the site has answered.
        let is_early = requests.is_waiting && scene.step.is_some() && hold_ms >= 1000;
        self.likely = (!is_early).then_some((result, since));
        let has_held = now >= since + Duration::from_millis(hold_ms) && !is_early;
        let result = match (has_held, is_overdue) {
            (true, _) if !requests.is_waiting => result,
            // What is still open after this long is a long poll, if the page has moved on.
            (true, true) if scene.document != self.before.document => result,
            (_, true) => FormResult::Unknown,
            (_, false) => return None,
        };
        let said = if scene.errors.is_empty() { &scene.notices } else { &scene.errors };
        let message = Some(said.join(" ")).filter(|message| !message.is_empty());
        Some(FormReply { result, message })
    }

    /// The likely result, and for how many milliseconds it must hold.
    fn guess(&self, scene: &Scene, requests: Requests) -> (FormResult, u64) {
        use FormResult::{Next, Passed, Refused, Unknown};
        let has_new_error = scene.errors.iter().any(|error| !self.before.errors.contains(error));
        let has_error = !scene.errors.is_empty();
        let (Some(step), Some(before)) = (&scene.step, &self.before.step) else {
            return match () {
                () if has_error => (Refused, 500),
                () if scene.has_wall => (Unknown, 1500),
                () if scene.unfinished => (Unknown, 6000),
                () if self.was_choice => (Unknown, 1000),
                () if scene.document != self.before.document => (Passed, 1200),
                () => (Passed, 2500),
            };
        };
        let is_redrawn = step.elements != before.elements;
        let is_another = step.shape != before.shape
            || (is_redrawn && !has_error && step.heading != before.heading);
        match () {
            () if has_new_error => (Refused, 150),
            () if is_another => (Next, 150),
            () if self.was_choice => (Next, 600),
            () if is_redrawn && has_error => (Refused, 300),
            () if has_error && (requests.has_asked || step.is_emptied) => (Refused, 1000),
            () if is_redrawn || step.is_emptied => (Refused, 2500),
            () => (Unknown, 4000),
        }
    }
}

#[cfg(test)]
mod tests {
    use FormResult::{Next, Passed, Refused, Unknown};

    use super::*;

    /// Plays one character each half second after a code was sent: the `s`ame form, `w`aiting for
    /// the site, an `e`rror, a`n`other form, `u`nfinished, a `c`aptcha, `l`ocked out, or clear.
    fn judged(script: &str) -> Option<(FormResult, usize)> {
        let form = |shape: &str| Some(Step { shape: shape.into(), ..Step::default() });
        let sent = Instant::now();
        let mut judge = Judge::new(Scene { step: form("code"), ..Scene::default() }, false, sent);
        script.chars().enumerate().find_map(|(at, step)| {
            let scene = Scene {
                step: if step == 'n' {
                    form("pin")
                } else {
                    form("code").filter(|_| "swe".contains(step))
                },
                errors: Vec::from_iter("el".contains(step).then(|| "No".into())),
                has_wall: step == 'c',
                unfinished: step == 'u',
                ..Scene::default()
            };
            let requests = Requests { has_asked: true, is_waiting: step == 'w' };
            let now = sent + Duration::from_millis(500 * at as u64);
            Some((judge.saw(Some(&scene), requests, now)?.result, at))
        })
    }

    #[test]
    fn a_gap_between_two_steps_is_no_pass() {
        assert_eq!(judged("ww......"), Some((Passed, 7)));
        assert_eq!(judged("ww....nn"), Some((Next, 7)));
        assert_eq!(judged("wuuuuuuuuunn"), Some((Next, 11)));
        assert_eq!(judged("w..cccc"), Some((Unknown, 6)));
        assert_eq!(judged("wll"), Some((Refused, 2)));
    }

    #[test]
    fn a_slow_site_is_waited_for_but_not_for_ever() {
        assert_eq!(judged("wwwwwwwwwwwwsee"), Some((Refused, 14)));
        assert_eq!(judged(&"w".repeat(30)), Some((Unknown, 20)));
        assert_eq!(judged(&"s".repeat(30)), Some((Unknown, 8)));
    }
}
