//! Input that waits for the browser. Motion is thinned so that it never delays what is behind it.

use std::collections::VecDeque;

use super::viewer_handle::InputJob;
use crate::viewer::{Input, Mouse, MouseAction};

/// Moves kept in a row: enough to keep the shape of a gesture that the network delivered at once.
const MOVES_IN_A_ROW: usize = 8;

#[derive(Default)]
pub struct Backlog(VecDeque<InputJob>);

impl InputJob {
    fn is_move(&self) -> bool {
        matches!(self, Self::Input(Input::Mouse(Mouse { action: MouseAction::Move, .. })))
    }

    pub(super) fn is_motion(&self) -> bool {
        self.is_move() || matches!(self, Self::Input(Input::Wheel(_)))
    }
}

impl Backlog {
    pub(super) fn push(&mut self, job: InputJob) {
        if let (Some(InputJob::Input(Input::Wheel(last))), InputJob::Input(Input::Wheel(next))) =
            (self.0.back_mut(), &job)
            && (last.view, last.modifiers) == (next.view, next.modifiers)
            && (last.x - next.x).hypot(last.y - next.y) < 8.0
        {
            last.dx += next.dx;
            last.dy += next.dy;
            return;
        }
        let moves = self.0.iter().rev().take_while(|job| job.is_move()).count();
        if job.is_move() && moves >= MOVES_IN_A_ROW {
            self.0.pop_back();
        }
        self.0.push_back(job);
    }

    pub(super) fn pop(&mut self) -> Option<InputJob> {
        self.0.pop_front()
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn starts_with_move(&self) -> bool {
        self.0.front().is_some_and(InputJob::is_move)
    }

    /// Whether anything but motion is waiting.
    pub fn is_urgent(&self) -> bool {
        !self.0.iter().all(InputJob::is_motion)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn drained(messages: impl IntoIterator<Item = serde_json::Value>) -> Vec<String> {
        let mut backlog = Backlog::default();
        for message in messages {
            backlog.push(InputJob::Input(serde_json::from_value(message).unwrap()));
        }
        let describe = |job| match job {
            InputJob::Input(Input::Mouse(mouse)) => format!("{:?} {}", mouse.action, mouse.x),
            InputJob::Input(Input::Wheel(wheel)) => format!("Wheel {}", wheel.dy),
            _ => unreachable!(),
        };
        std::iter::from_fn(|| backlog.pop()).map(describe).collect()
    }

    #[test]
    fn a_burst_of_moves_keeps_its_end_and_the_click_behind_it() {
        let mouse =
            |action, x| json!({"type": "mouse", "view": 1, "action": action, "x": x, "y": 0});
        let burst = (0..=500).map(|x| mouse("move", x));
        let jobs = drained(burst.chain([mouse("down", 500), mouse("move", 501), mouse("up", 501)]));
        assert_eq!(jobs.len(), MOVES_IN_A_ROW + 3);
        assert_eq!(jobs[MOVES_IN_A_ROW - 1..], ["Move 500", "Down 500", "Move 501", "Up 501"]);
    }

    #[test]
    fn scrolling_adds_up_within_one_pane() {
        let wheel = |x, dy| json!({"type": "wheel", "view": 1, "x": x, "y": 0, "dx": 0, "dy": dy});
        assert_eq!(drained([wheel(0, 10), wheel(2, 15), wheel(300, 5)]), ["Wheel 25", "Wheel 5"]);
    }
}
