//! Places in the page that the viewer is told of: fields, controls, sliders and panes.

use serde::{Deserialize, Serialize};

/// The most rectangles in each list of `targets`.
const MAX_TARGETS: usize = 150;

#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Serialize)]
pub struct PageRect {
    pub x: f64,
    pub y: f64,
    pub width: f64,
    pub height: f64,
}

impl PageRect {
    pub fn scaled(self, by: f64) -> Self {
        Self { x: self.x * by, y: self.y * by, width: self.width * by, height: self.height * by }
    }

    pub fn contains(self, (x, y): (f64, f64)) -> bool {
        (self.x..=self.x + self.width).contains(&x) && (self.y..=self.y + self.height).contains(&y)
    }

    pub fn overlap(self, other: Self) -> Option<Self> {
        let (x, y) = (self.x.max(other.x), self.y.max(other.y));
        let width = (self.x + self.width).min(other.x + other.width) - x;
        let height = (self.y + self.height).min(other.y + other.height) - y;
        (width > 0.0 && height > 0.0).then_some(Self { x, y, width, height })
    }
}

#[derive(Clone, Default, Deserialize, PartialEq, Serialize)]
pub struct Targets {
    pub fields: Vec<Field>,
    /// Things to drag rather than scroll, such as sliders.
    pub grabs: Vec<PageRect>,
    /// Things to click.
    pub controls: Vec<PageRect>,
    /// Parts of the page that scroll by themselves.
    pub panes: Vec<PageRect>,
}

impl Targets {
    /// Moves every rectangle, and drops those that `place` has no place for.
    pub fn placed(self, place: impl Fn(PageRect) -> Option<PageRect>) -> Self {
        let field = |field: Field| Some(Field { rect: place(field.rect)?, ..field });
        let fields = self.fields.into_iter().filter_map(field).collect();
        let [grabs, controls, panes] = [self.grabs, self.controls, self.panes]
            .map(|rects| rects.into_iter().filter_map(&place).collect());
        Self { fields, grabs, controls, panes }
    }

    /// Adds `more`, up to [`MAX_TARGETS`] of each kind.
    pub fn extend(&mut self, more: Self) {
        fn fill<T>(list: &mut Vec<T>, more: Vec<T>) {
            list.extend(more);
            list.truncate(MAX_TARGETS);
        }
        fill(&mut self.fields, more.fields);
        fill(&mut self.grabs, more.grabs);
        fill(&mut self.controls, more.controls);
        fill(&mut self.panes, more.panes);
    }
}

/// Somewhere to type. Never carries what it holds.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Field {
    pub rect: PageRect,
    /// `text`, `password`, `email`, `tel`, `url`, `number` or `search`.
    pub input_type: String,
    /// As the HTML attributes of these names, or empty. `autocomplete` is
    /// `one-time-code` for whatever looks like a code field, marked or not.
    pub input_mode: String,
    pub autocomplete: String,
    pub enter_key_hint: String,
    pub label: String,
    /// A password, one-time code or card field.
    pub secret: bool,
    pub multiline: bool,
}
