//! The JPEG quality at which the browser captures. No I/O.
//!
//! A far browser's frames share one network with the agent's replies and the person's keys, so they
//! are made lighter when they take too long to cross it.

/// High enough that encoding the picture again loses little, and that scrolled text matches.
const FULL: u8 = 90;
/// Half the bytes. Below it, small text suffers.
const LIGHT: u8 = 60;
/// Seconds that one frame may take of the browser's network.
const FRAME_TIME: f64 = 0.06;

/// Bytes a second, until a frame has been large enough to measure by.
const PRESUMED_RATE: f64 = 2.5e6;

pub struct Quality {
    is_network_slow: bool,
}

impl Quality {
    /// A far browser starts light, so that its first picture comes soon.
    pub fn new(is_far: bool) -> Self {
        Self { is_network_slow: is_far }
    }

    pub fn get(&self, is_light: bool) -> u8 {
        if is_light || self.is_network_slow { LIGHT } else { FULL }
    }

    /// A frame of this many bytes came over a network of `rate` bytes a second. A change costs a
    /// whole new picture, so going back up takes a wide margin.
    pub fn captured(&mut self, bytes: usize, rate: Option<f64>) {
        let most = if self.is_network_slow { FRAME_TIME / 3.0 } else { FRAME_TIME };
        self.is_network_slow = bytes as f64 / rate.unwrap_or(PRESUMED_RATE) > most;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_falls_when_a_frame_takes_too_long_and_rises_on_a_lighter_page() {
        let mut quality = Quality::new(false);
        let mut after = |bytes| {
            quality.captured(bytes, Some(2.5e6));
            quality.get(false)
        };
        let frames = [130_000, 200_000, 100_000, 40_000, 80_000];
        assert_eq!(frames.map(&mut after), [FULL, LIGHT, LIGHT, FULL, FULL]);
    }

    #[test]
    fn a_far_browser_starts_light_and_rises_on_a_page_too_light_to_measure_by() {
        let mut quality = Quality::new(true);
        assert_eq!(quality.get(false), LIGHT);
        quality.captured(20_000, None);
        assert_eq!(quality.get(false), FULL);
    }
}
