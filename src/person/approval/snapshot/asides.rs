//! Finds the carousels and adverts that a page marks as such.

use std::collections::{BTreeSet, HashSet};

use super::{Nodes, Snapshot};

/// The classes that the common libraries give to a whole carousel.
const CAROUSELS: &str =
    "carousel slideshow swiper swiper-container slick-slider splide glide owl-carousel embla";
/// Whole classes, ids or labels.
const ADVERTS: &str = "ad ads advert advertisement adsbygoogle ad-slot ad-banner ad-container";
/// How the ids of Google's slots begin.
const ADVERT_IDS: [&str; 2] = ["google_ads_iframe", "div-gpt-ad"];
/// A carousel with one of these may be a form in several steps, so it is read like the rest.
const FORM_PARTS: [&str; 5] = ["INPUT", "SELECT", "TEXTAREA", "IFRAME", "CANVAS"];

/// For each node of a document, what it is part of.
pub struct Asides {
    /// The outermost carousel's node.
    carousels: Vec<Option<usize>>,
    adverts: Vec<bool>,
}

impl Asides {
    pub fn of(snapshot: &Snapshot, nodes: &Nodes) -> Self {
        let (mut carousels, mut adverts) = (Vec::new(), Vec::new());
        let mut forms = HashSet::new();
        for node in 0..nodes.parent_index.len() {
            let (name, parent) = (snapshot.name(nodes, node), nodes.parent(node));
            let attribute = |key| snapshot.attribute(nodes, node, key);
            let classes = || attribute("class").split_whitespace();
            let is_carousel = name == "MARQUEE"
                || attribute("aria-roledescription") == "carousel"
                || classes().any(|class| is_among(CAROUSELS, class));
            let mut names = classes().chain(["id", "title", "aria-label"].map(attribute));
            let is_advert = names.any(|name| is_among(ADVERTS, name))
                || ADVERT_IDS.iter().any(|start| attribute("id").starts_with(start));
            // These often have the name of the site's section as a class.
            let is_whole_page = ["HTML", "BODY", "MAIN"].contains(&name);

            let outer = parent.and_then(|parent| *carousels.get(parent)?);
            let carousel = outer.or((is_carousel && !is_whole_page).then_some(node));
            if FORM_PARTS.contains(&name) {
                forms.extend(carousel);
            }
            carousels.push(carousel);
            let is_in_advert = parent.is_some_and(|parent| adverts.get(parent) == Some(&true));
            adverts.push(is_in_advert || (is_advert && !is_whole_page));
        }
        for carousel in &mut carousels {
            carousel.take_if(|node| forms.contains(node));
        }
        Self { carousels, adverts }
    }

    pub fn is_in_carousel(&self, node: usize) -> bool {
        self.carousels.get(node).is_some_and(Option::is_some)
    }

    pub fn is_in_advert(&self, node: usize) -> bool {
        self.adverts.get(node) == Some(&true)
    }

    /// What all slides say, shown or not. A turn changes neither the texts nor this order.
    pub fn slides<'a>(&self, snapshot: &'a Snapshot, nodes: &Nodes) -> BTreeSet<&'a str> {
        let is_text =
            |node: &usize| self.is_in_carousel(*node) && snapshot.name(nodes, *node) == "#text";
        let texts = (0..self.carousels.len()).filter(is_text);
        let texts = texts.map(|node| snapshot.text(nodes.node_value.get(node).copied()).trim());
        texts.filter(|text| !text.is_empty() && !is_counter(text)).collect()
    }
}

fn is_among(names: &str, name: &str) -> bool {
    !name.is_empty() && names.split(' ').any(|known| known.eq_ignore_ascii_case(name))
}

/// Such as `2 / 5`.
fn is_counter(text: &str) -> bool {
    let is_small = |number: &str| number.trim().parse::<u8>().is_ok();
    let parts = text.split_once('/').or(text.split_once(" of "));
    parts.is_some_and(|(slide, all)| is_small(slide) && is_small(all))
}
