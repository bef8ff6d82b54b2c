//! Turns Chromium's `DOMSnapshot` of each of a tab's processes into one [`Reading`]. No I/O.
//!
//! A snapshot has what is laid out, in closed shadow roots and generated content too, and takes no
//! script in the page.

mod asides;

use std::{
    collections::HashMap,
    hash::{DefaultHasher, Hash, Hasher},
};

use serde::Deserialize;

use self::asides::Asides;
use super::{
    clocks::{PageText, has_amount},
    habits::hash_of,
    pixels::{Area, Rect},
    reading::Reading,
};

/// The computed styles to ask for, in the order in which they are read.
pub const STYLES: [&str; 4] = ["visibility", "opacity", "background-image", "text-decoration-line"];
/// Texts closer than this share of the viewport's width are one word.
const TOUCHING: f64 = 0.001;

/// An index into [`Snapshot::strings`], or -1.
type Text = i64;

#[derive(Deserialize)]
pub struct Snapshot {
    documents: Vec<Document>,
    strings: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Document {
    #[serde(rename = "documentURL")]
    url: Text,
    nodes: Nodes,
    layout: Layout,
    scroll_offset_x: f64,
    scroll_offset_y: f64,
}

/// A column for each property. A parent comes before its children.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Nodes {
    parent_index: Vec<i64>,
    node_name: Vec<Text>,
    node_value: Vec<Text>,
    backend_node_id: Vec<i64>,
    attributes: Vec<Vec<Text>>,
    text_value: Sparse,
    input_value: Sparse,
    input_checked: Sparse,
    option_selected: Sparse,
    content_document_index: Sparse,
    #[serde(rename = "currentSourceURL")]
    source: Sparse,
}

impl Nodes {
    fn parent(&self, node: usize) -> Option<usize> {
        usize::try_from(*self.parent_index.get(node)?).ok()
    }
}

/// A property that few nodes have. `index` is in order.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Sparse {
    index: Vec<usize>,
    value: Vec<i64>,
}

impl Sparse {
    fn get(&self, node: usize) -> Option<i64> {
        self.value.get(self.index.binary_search(&node).ok()?).copied()
    }
}

/// The boxes. The first is the viewport.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Layout {
    node_index: Vec<usize>,
    styles: Vec<Vec<Text>>,
    bounds: Vec<[f64; 4]>,
    text: Vec<Text>,
}

impl Snapshot {
    fn text(&self, index: Option<Text>) -> &str {
        let found = index.and_then(|index| self.strings.get(usize::try_from(index).ok()?));
        found.map_or("", String::as_str)
    }

    fn name(&self, nodes: &Nodes, node: usize) -> &str {
        self.text(nodes.node_name.get(node).copied())
    }

    fn attribute(&self, nodes: &Nodes, node: usize, name: &str) -> &str {
        let pairs = nodes.attributes.get(node).map_or(&[][..], |all| all.as_chunks::<2>().0);
        let found = pairs.iter().find(|[key, _]| self.text(Some(*key)) == name);
        self.text(found.map(|[_, value]| *value))
    }
}

/// Where a frame is in the tab's viewport, whose width is 1.
#[derive(Clone, Copy)]
pub struct FramePlace {
    rect: Rect,
    /// The part of it that is in view.
    clip: Rect,
}

impl FramePlace {
    pub const TOP: Self = {
        let rect = Rect { left: 0.0, top: 0.0, right: 1.0, bottom: f64::MAX };
        Self { rect, clip: rect }
    };
}

/// A frame that is in another process, and so in another snapshot.
pub struct RemoteFrame {
    /// The backend id of its element.
    pub owner: i64,
    pub place: FramePlace,
}

/// Texts, joined into lines by where they are drawn.
#[derive(Default)]
struct Lines {
    text: String,
    last: Rect,
}

impl Lines {
    fn push(&mut self, text: &str, rect: Rect) {
        let middle = rect.top.midpoint(rect.bottom);
        if middle < self.last.top || middle > self.last.bottom {
            self.text.push('\n');
        } else if (rect.left - self.last.right).abs() > TOUCHING {
            self.text.push(' ');
        }
        for letter in text.chars() {
            if !letter.is_whitespace() {
                self.text.push(letter);
            } else if !self.text.ends_with([' ', '\n']) {
                self.text.push(' ');
            }
        }
        self.last = rect;
    }
}

#[derive(Default)]
pub struct ReadingBuilder {
    /// The address and the id of the first document.
    top: Option<(String, i64)>,
    in_view: Lines,
    out_of_view: Lines,
    /// The texts of carousels, one a line.
    slides: String,
    images: Vec<u64>,
    marks: DefaultHasher,
    areas: Vec<Area>,
    /// Where there are digits in view, each with its place in `in_view`.
    numbers: Vec<(usize, Rect)>,
}

impl ReadingBuilder {
    /// Adds one process's documents. Returns the frames in them that are still to be added.
    pub fn add(&mut self, snapshot: &Snapshot, place: FramePlace) -> Vec<RemoteFrame> {
        let mut remote = Vec::new();
        let mut places = HashMap::from([(0, place)]);
        // A frame's document comes after the one that holds it.
        for (index, document) in snapshot.documents.iter().enumerate() {
            let Some(place) = places.remove(&(index as i64)) else { continue };
            let (url, nodes) = (snapshot.text(Some(document.url)), &document.nodes);
            let backend_id =
                |node: usize| nodes.backend_node_id.get(node).copied().unwrap_or_default();
            self.top.get_or_insert_with(|| (url.into(), backend_id(0)));
            if !place.clip.is_empty() {
                crate::handoff::origin(url).hash(&mut self.marks);
            }
            self.add_choices(snapshot, nodes);
            for (node, place) in self.add_boxes(snapshot, document, place) {
                match nodes.content_document_index.get(node) {
                    Some(inner) => drop(places.insert(inner, place)),
                    None => remote.push(RemoteFrame { owner: backend_id(node), place }),
                }
            }
        }
        remote
    }

    /// Adds a frame of which only the pixels are known.
    pub fn add_unreadable(&mut self, place: FramePlace) {
        self.add_area(place.clip, true, None);
    }

    /// `url` is for a page of which nothing could be read.
    pub fn finish(mut self, url: &str) -> Reading {
        // What a page lays over an amount, or how it paints it, is in no text.
        let mut numbers = std::mem::take(&mut self.numbers).into_iter().peekable();
        let (mut in_view, mut end) = (std::mem::take(&mut self.in_view.text), 0);
        for line in in_view.split_inclusive('\n') {
            end += line.len();
            let counts = has_amount(line) && PageText::of(line).clocks.is_empty();
            while let Some((_, rect)) = numbers.next_if(|(at, _)| *at <= end) {
                if counts {
                    self.add_area(rect, false, None);
                }
            }
        }
        in_view.push_str(&self.slides);
        let amounts = self.out_of_view.text.lines().filter(|line| has_amount(line));
        let out_of_view: Vec<_> = amounts.map(|line| line.trim().to_owned()).collect();
        let (url, document) = self.top.as_ref().map_or((url, None), |(url, id)| (url, Some(*id)));
        Reading {
            document,
            text: PageText::of_page(&in_view, &out_of_view),
            in_view,
            images: self.images,
            out_of_view,
            marks: self.marks.finish(),
            areas: self.areas,
            ..Reading::of_address(url)
        }
    }

    fn add_area(&mut self, rect: Rect, is_canvas: bool, image: Option<u64>) {
        if !rect.is_empty() {
            self.areas.push(Area { rect, is_canvas, image });
        }
    }

    /// These count wherever they are, as a page often hides the control and draws its own.
    fn add_choices(&mut self, snapshot: &Snapshot, nodes: &Nodes) {
        for node in &nodes.input_checked.index {
            let value = snapshot.text(nodes.input_value.get(*node));
            let [name, id] = ["name", "id"].map(|key| snapshot.attribute(nodes, *node, key));
            (name, id, value).hash(&mut self.marks);
        }
        for node in &nodes.option_selected.index {
            let label = snapshot.text(nodes.node_value.get(node + 1).copied());
            (label, snapshot.attribute(nodes, *node, "value")).hash(&mut self.marks);
        }
    }

    /// Returns the elements that hold a frame.
    fn add_boxes(
        &mut self,
        snapshot: &Snapshot,
        document: &Document,
        place: FramePlace,
    ) -> Vec<(usize, FramePlace)> {
        let Document { nodes, layout, .. } = document;
        let rect_of = |[x, y, width, height]: [f64; 4]| Rect {
            left: x,
            top: y,
            right: x + width,
            bottom: y + height,
        };
        let viewport = layout.bounds.first().copied().map(rect_of).unwrap_or_default();
        if viewport.is_empty() {
            return Vec::new();
        }
        let (scale, FramePlace { rect: frame, clip }) =
            (place.rect.width() / viewport.width(), place);
        let clip = clip.within(viewport.placed(scale, frame.left, frame.top));
        let x = frame.left - document.scroll_offset_x * scale;
        let y = frame.top - document.scroll_offset_y * scale;
        let (clear, mut frames) = (transparent_nodes(snapshot, document), Vec::new());
        let asides = Asides::of(snapshot, nodes);
        for slide in asides.slides(snapshot, nodes) {
            self.slides.extend(["\n", slide]);
        }

        for (index, (&node, bounds)) in layout.node_index.iter().zip(&layout.bounds).enumerate() {
            let rect = rect_of(*bounds).placed(scale, x, y);
            let text = snapshot.text(layout.text.get(index).copied());
            let [visibility, _, background, decoration] = styles(snapshot, layout, index);
            let is_hidden = visibility != "visible" || clear.get(node) == Some(&true);
            // A clock's colon may blink.
            if rect.is_empty() || (is_hidden && text.trim() != ":") || asides.is_in_carousel(node) {
                continue;
            }
            let seen = rect.within(clip);
            self.add_text(text, rect, seen);
            let name = snapshot.name(nodes, node).to_ascii_uppercase();
            if let Some(value) = nodes.input_value.get(node).or(nodes.text_value.get(node)) {
                let value = snapshot.text(Some(value));
                let is_checked = nodes.input_checked.index.binary_search(&node).is_ok();
                is_checked.hash(&mut self.marks);
                if seen.is_empty() || snapshot.attribute(nodes, node, "type") == "password" {
                    value.hash(&mut self.marks);
                } else {
                    self.in_view.push(&format!("[{value}]"), rect);
                }
            }
            // An advert's own text has been read, as a site may call what it sells an ad.
            if asides.is_in_advert(node) {
                continue;
            }
            if name == "IFRAME"
                || name == "FRAME"
                || nodes.content_document_index.get(node).is_some()
            {
                frames.push((node, FramePlace { rect, clip: seen }));
                continue;
            }
            if seen.is_empty() {
                continue;
            }
            let source = nodes.source.get(node).map(|url| hash_of(snapshot.text(Some(url))));
            self.images.extend(source);
            if background.contains("url(") {
                self.images.push(hash_of(background));
            }
            match name.as_str() {
                "CANVAS" | "EMBED" | "OBJECT" => self.add_area(seen, true, None),
                "IMG" | "IMAGE" | "VIDEO" => self.add_area(seen, false, source),
                _ => {}
            }
            let marks = [
                snapshot.attribute(nodes, node, "aria-checked"),
                if decoration.contains("line-through") { "struck" } else { "" },
            ];
            for mark in marks.iter().filter(|mark| !mark.is_empty()) {
                mark.hash(&mut self.marks);
            }
        }
        frames
    }

    fn add_text(&mut self, text: &str, rect: Rect, seen: Rect) {
        if text.trim().is_empty() {
            return;
        }
        if seen.is_empty() {
            return self.out_of_view.push(text, rect);
        }
        self.in_view.push(text, rect);
        if text.contains(char::is_numeric) {
            self.numbers.push((self.in_view.text.len(), seen));
        }
    }
}

fn styles<'a>(snapshot: &'a Snapshot, layout: &Layout, index: usize) -> [&'a str; STYLES.len()] {
    let styles = layout.styles.get(index);
    std::array::from_fn(|style| snapshot.text(styles.and_then(|all| all.get(style)).copied()))
}

/// For each node, whether it or an ancestor has an opacity of 0.
fn transparent_nodes(snapshot: &Snapshot, Document { nodes, layout, .. }: &Document) -> Vec<bool> {
    let mut clear = vec![false; nodes.parent_index.len()];
    for (index, node) in layout.node_index.iter().enumerate() {
        if let ([_, "0", ..], Some(clear)) = (styles(snapshot, layout, index), clear.get_mut(*node))
        {
            *clear = true;
        }
    }
    for node in 0..clear.len() {
        clear[node] |= nodes.parent(node).is_some_and(|parent| clear.get(parent) == Some(&true));
    }
    clear
}
