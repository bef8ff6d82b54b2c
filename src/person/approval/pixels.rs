//! Compares the parts of two screenshots that a page's text says nothing about. No I/O.

use zune_jpeg::{
    JpegDecoder,
    zune_core::{bytestream::ZCursor, colorspace::ColorSpace, options::DecoderOptions},
};

/// Less is JPEG's noise, or an image that was scaled again.
const LEAST_CONTRAST: u8 = 40;
/// Enough to see that an image or a video is not standing still.
const FAINT_CONTRAST: u8 = 8;
/// In pixels. A square canvas up to this size is a spinner or a dial, if it keeps moving.
const LARGEST_DIAL: f64 = 256.0;
/// How many pixels around a spinner belong to it.
const MARGIN: f64 = 8.0;

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Rect {
    pub left: f64,
    pub top: f64,
    pub right: f64,
    pub bottom: f64,
}

impl Rect {
    pub fn width(self) -> f64 {
        self.right - self.left
    }

    pub fn height(self) -> f64 {
        self.bottom - self.top
    }

    pub fn is_empty(self) -> bool {
        self.width() <= 0.0 || self.height() <= 0.0
    }

    pub fn within(self, other: Self) -> Self {
        Self {
            left: self.left.max(other.left),
            top: self.top.max(other.top),
            right: self.right.min(other.right),
            bottom: self.bottom.min(other.bottom),
        }
    }

    fn with(self, other: Self) -> Self {
        Self {
            left: self.left.min(other.left),
            top: self.top.min(other.top),
            right: self.right.max(other.right),
            bottom: self.bottom.max(other.bottom),
        }
    }

    fn grown(self, by: f64) -> Self {
        let Self { left, top, right, bottom } = self;
        Self { left: left - by, top: top - by, right: right + by, bottom: bottom + by }
    }

    /// Scaled, and then moved.
    pub fn placed(self, scale: f64, x: f64, y: f64) -> Self {
        Self {
            left: self.left * scale + x,
            top: self.top * scale + y,
            right: self.right * scale + x,
            bottom: self.bottom * scale + y,
        }
    }
}

/// A part of the viewport whose pixels count. The viewport's width is 1.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Area {
    pub rect: Rect,
    /// Only its pixels tell what it holds: a canvas, or a frame that cannot be read. Otherwise
    /// they are a second look at an image or an amount, whose address or text is known.
    pub is_canvas: bool,
    /// The hash of its address, if it is an image.
    pub image: Option<u64>,
}

/// A screenshot's brightness.
pub struct Pixels {
    width: usize,
    height: usize,
    values: Vec<u8>,
}

impl Pixels {
    pub fn decode(jpeg: &[u8]) -> Option<Self> {
        let options = DecoderOptions::default().jpeg_set_out_colorspace(ColorSpace::Luma);
        let mut decoder = JpegDecoder::new_with_options(ZCursor::new(jpeg), options);
        let values = decoder.decode().ok()?;
        let (width, height) = decoder.dimensions()?;
        (values.len() == width * height).then_some(Self { width, height, values })
    }

    pub fn has_size_of(&self, other: &Self) -> bool {
        (self.width, self.height) == (other.width, other.height)
    }

    fn rect_of(&self, area: Area) -> Rect {
        let whole =
            Rect { right: self.width as f64, bottom: self.height as f64, ..Rect::default() };
        area.rect.placed(whole.right, 0.0, 0.0).within(whole)
    }

    /// The box around all that differs in `area`. Both must be of one size.
    fn difference(&self, other: &Self, area: Area, contrast: u8) -> Option<Rect> {
        let (rect, mut found) = (self.rect_of(area), None);
        if rect.is_empty() {
            return None;
        }
        for y in rect.top as usize..rect.bottom as usize {
            let row = y * self.width + rect.left as usize..y * self.width + rect.right as usize;
            let (ours, theirs) = (&self.values[row.clone()], &other.values[row]);
            if ours == theirs {
                continue;
            }
            let differs = |x: &usize| ours[*x].abs_diff(theirs[*x]) >= contrast;
            let Some(first) = (0..ours.len()).find(differs) else { continue };
            let last = (first..ours.len()).rfind(differs).unwrap_or(first);
            let (left, right) = (rect.left + first as f64, rect.left + last as f64 + 1.0);
            let line = Rect { left, top: y as f64, right, bottom: y as f64 + 1.0 };
            found = Some(line.with(found.unwrap_or(line)));
        }
        found
    }
}

/// How one area has moved while it was watched. What changes once has changed; what keeps moving
/// is an animation.
#[derive(Default)]
pub struct Motion {
    moves: Vec<Rect>,
    /// How many of the latest screenshots each differed from the one before.
    run: usize,
}

impl Motion {
    pub fn watch(&mut self, area: Area, before: &Pixels, now: &Pixels) {
        let contrast = if area.is_canvas { LEAST_CONTRAST } else { FAINT_CONTRAST };
        let moved = before.difference(now, area, contrast);
        self.run = if moved.is_some() { self.run + 1 } else { 0 };
        self.moves.extend(moved);
    }

    /// Whether `area` is as it was shown, but for an animation.
    pub fn explains(&self, area: Area, shown: &Pixels, now: &Pixels) -> bool {
        let Some(difference) = shown.difference(now, area, LEAST_CONTRAST) else { return true };
        let rect = now.rect_of(area);
        let (long, short) = (rect.width().max(rect.height()), rect.width().min(rect.height()));
        if !area.is_canvas || (long <= LARGEST_DIAL && long <= short * 1.25) {
            return self.moves.len() >= 2;
        }
        // An amount may be drawn beside a spinner, or tick by itself. So the motion must be
        // smooth, and the largest move is left out, as it may be the amount's one change.
        let mut moves = self.moves.clone();
        moves.sort_by(|a, b| (a.width() * a.height()).total_cmp(&(b.width() * b.height())));
        moves.pop();
        let spinner = moves.into_iter().reduce(Rect::with).unwrap_or_default().grown(MARGIN);
        self.run >= 3 && difference.within(spinner) == difference
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CANVAS: Area = Area {
        rect: Rect { left: 0.0, top: 0.0, right: 1.0, bottom: 1.0 },
        is_canvas: true,
        image: None,
    };

    /// A strip with a dot in each of these columns.
    fn strip(dots: &[usize]) -> Pixels {
        let mut values = vec![255; 400 * 2];
        for dot in dots {
            values[*dot] = 0;
        }
        Pixels { width: 400, height: 2, values }
    }

    fn passes(shown: &[usize], samples: &[&[usize]]) -> bool {
        let samples: Vec<_> = samples.iter().map(|dots| strip(dots)).collect();
        let mut motion = Motion::default();
        for pair in samples.windows(2) {
            motion.watch(CANVAS, &pair[0], &pair[1]);
        }
        motion.explains(CANVAS, &strip(shown), samples.last().unwrap())
    }

    #[test]
    fn a_spinner_excuses_only_its_own_part_of_a_canvas() {
        assert!(passes(&[10, 300], &[&[11, 300], &[12, 300], &[13, 300], &[14, 300]]));
        assert!(!passes(&[10, 300], &[&[11, 301], &[12, 301], &[13, 301], &[14, 301]]));
        assert!(!passes(&[10, 300], &[&[11, 300], &[12, 300], &[13, 301], &[14, 301]]));
    }

    #[test]
    fn what_ticks_in_a_canvas_is_no_spinner() {
        assert!(!passes(&[10], &[&[11], &[11], &[12], &[12], &[13], &[13], &[14]]));
    }
}
