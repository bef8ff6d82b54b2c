//! The JPEG quality at which the browser captures. No I/O.
//!
//! A far browser's frames share one network with the agent's replies and the person's keys, so they
//! are made small enough to cross it quickly.

/// The first is high enough that encoding the picture again loses little, and that scrolled text
/// matches. Each next makes a frame about a third smaller.
const STEPS: [u8; 4] = [90, 75, 55, 35];
/// For frames that go to the viewer as they are, in a rush.
const LIGHT: u8 = 60;
/// Seconds that one frame may take of the browser's network.
const FRAME_TIME: f64 = 0.06;

#[derive(Default)]
pub struct Quality {
    step: usize,
}

impl Quality {
    pub fn get(&self, is_light: bool) -> u8 {
        if is_light { STEPS[self.step].min(LIGHT) } else { STEPS[self.step] }
    }

    /// A frame of this many bytes came over a network of `rate` bytes a second. A change costs a
    /// whole new picture, so going back up takes a wide margin.
    pub fn captured(&mut self, bytes: usize, rate: f64) {
        let time = bytes as f64 / rate;
        if time > FRAME_TIME {
            self.step = (self.step + 1).min(STEPS.len() - 1);
        } else if time < FRAME_TIME / 3.0 {
            self.step = self.step.saturating_sub(1);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_falls_until_a_frame_crosses_in_time_and_rises_on_a_lighter_page() {
        let mut quality = Quality::default();
        let mut after = |bytes| {
            quality.captured(bytes, 2.5e6);
            quality.get(false)
        };
        let frames = [300_000, 200_000, 130_000, 130_000, 40_000, 60_000, 40_000];
        assert_eq!(frames.map(&mut after), [75, 55, 55, 55, 75, 75, 90]);
    }
}
