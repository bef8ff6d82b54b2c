//! Places in the page that the viewer is told of: fields, controls, sliders and panes.

use serde::{Deserialize, Serialize};

use crate::handoff::field::FieldKind;

/// The most rectangles in each list of `targets`.
const MAX_TARGETS: usize = 150;
/// Things this close together, in CSS pixels, are parts of one block.
const BLOCK_GAP: f64 = 40.0;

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

    fn is_near(self, other: Self) -> bool {
        let both = self.union(other);
        both.width - self.width - other.width < BLOCK_GAP
            && both.height - self.height - other.height < BLOCK_GAP
    }

    fn union(self, other: Self) -> Self {
        let (x, y) = (self.x.min(other.x), self.y.min(other.y));
        let width = (self.x + self.width).max(other.x + other.width) - x;
        let height = (self.y + self.height).max(other.y + other.height) - y;
        Self { x, y, width, height }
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
    /// What is best seen whole: a form with its text, or a slider with its track and picture.
    pub blocks: Vec<PageRect>,
}

impl Targets {
    /// Moves every rectangle, and drops those that `place` has no place for.
    pub fn placed(self, place: impl Fn(PageRect) -> Option<PageRect>) -> Self {
        let field = |field: Field| Some(Field { rect: place(field.rect)?, ..field });
        let fields = self.fields.into_iter().filter_map(field).collect();
        let [grabs, controls, panes, blocks] = [self.grabs, self.controls, self.panes, self.blocks]
            .map(|rects| rects.into_iter().filter_map(&place).collect());
        Self { fields, grabs, controls, panes, blocks }
    }

    /// Adds `more`, up to [`MAX_TARGETS`] of each kind, and joins all that lies together into blocks.
    pub fn extend(&mut self, more: Self) {
        fn fill<T>(list: &mut Vec<T>, more: Vec<T>) {
            list.extend(more);
            list.truncate(MAX_TARGETS);
        }
        let fields = more.fields.iter().map(|field| &field.rect);
        for part in fields.chain(&more.grabs).chain(&more.controls).chain(&more.blocks) {
            self.add_to_blocks(*part);
        }
        fill(&mut self.fields, more.fields);
        fill(&mut self.grabs, more.grabs);
        fill(&mut self.controls, more.controls);
        fill(&mut self.panes, more.panes);
    }

    fn add_to_blocks(&mut self, mut part: PageRect) {
        while let Some(near) = self.blocks.iter().position(|block| block.is_near(part)) {
            part = part.union(self.blocks.swap_remove(near));
        }
        if self.blocks.len() < MAX_TARGETS {
            self.blocks.push(part);
        }
    }
}

/// Somewhere to type. Never carries what it holds.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Field {
    /// No other field has it, in any document. Split boxes share one.
    pub id: String,
    pub kind: FieldKind,
    /// It asks for a public number, such as an order's.
    #[serde(skip_serializing)]
    pub reference: bool,
    pub rect: PageRect,
    /// `text`, `password`, `email`, `tel`, `url`, `number` or `search`.
    pub input_type: String,
    /// As the HTML attributes of these names, or empty. `autocomplete` is
    /// `one-time-code` for whatever looks like a code field, marked or not.
    pub input_mode: String,
    pub autocomplete: String,
    pub enter_key_hint: String,
    pub label: String,
    pub multiline: bool,
}
