//! Compares what the person has typed with what the field holds, so that the typing box never shows
//! what the page does not have.

/// What has been typed into one field in one go. Not `Debug`.
#[derive(Default)]
pub struct Echo {
    field: Option<String>,
    /// What stood before the caret at the start.
    lead: String,
    typed: String,
    corrected: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Held {
    /// The field holds all of it as it was typed: this many UTF-16 units.
    All(usize),
    /// The page has regrouped or cleared it, or the keyboard has moved on.
    Changed,
    /// Some letters or digits were not taken.
    Short,
}

impl Echo {
    /// `lead` is what stands before the caret now.
    pub fn typing(&mut self, field: &str, lead: String, text: &str) {
        if self.field.as_deref() != Some(field) {
            *self = Self { field: Some(field.into()), lead, ..Self::default() };
        }
        self.typed.push_str(text);
    }

    pub fn backspace(&mut self) {
        self.corrected = true;
        if self.typed.pop().is_none() {
            self.reset();
        }
    }

    pub fn reset(&mut self) {
        *self = Self::default();
    }

    pub fn held(&self, field: &str, lead: &str) -> Held {
        if self.field.as_deref() != Some(field) {
            return Held::Changed;
        }
        // An editable element keeps a last space as one that does not break.
        let spaced = |text: &str| text.replace('\u{a0}', " ");
        if spaced(lead) == spaced(&format!("{}{}", self.lead, self.typed)) {
            return Held::All(self.typed.encode_utf16().count());
        }
        let count = |text: &str| text.chars().filter(|c| c.is_alphanumeric()).count();
        let is_cleared = count(lead) < count(&self.lead) || lead.is_empty();
        // Split boxes that are typed over grow no longer.
        let is_short =
            count(lead) < count(&self.lead) + count(&self.typed) && !lead.contains(&self.typed);
        if is_short && !is_cleared && !self.corrected { Held::Short } else { Held::Changed }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_the_page_made_of_the_typing_is_told_apart() {
        for (before, typed, now, held) in [
            ("ab", "c😀", "abc😀", Held::All(3)),
            ("", "482913", "4829", Held::Short),
            ("4829", "1", "4829", Held::Short),
            ("", "42424", "4242 4", Held::Changed),
            ("", "ab", "AB", Held::Changed),
            ("", "482913", "", Held::Changed),
            ("111111", "48", "481111", Held::Changed),
        ] {
            let mut echo = Echo::default();
            echo.typing("field", before.into(), typed);
            assert_eq!(echo.held("field", now), held, "{typed} as {now}");
            assert_eq!(echo.held("other", now), Held::Changed);
        }
    }
}
