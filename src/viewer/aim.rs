//! Keeps typing in the field that the person meant it for.
//!
//! Typing is sent again after a socket has died, and a tap is not. So the viewer says with `aim`
//! where it believes that the keyboard is, and each key is checked against where it really is.

use serde::Deserialize;

use super::Field;
use crate::handoff::field::FieldKind;

/// The message `aim`. It holds for all typing until the next, or until a key moves the keyboard.
#[derive(Default, Deserialize)]
pub struct Aim {
    pub seq: u64,
    /// The field that the typing box names, if any.
    pub field: Option<AimedField>,
    /// A press follows at once, which is to give that field the keyboard.
    pub press: Option<Pointer>,
    /// The person knows that typing was dropped, and has chosen to go on from here.
    #[serde(default)]
    pub anew: bool,
}

#[derive(Clone, Deserialize)]
pub struct AimedField {
    pub id: String,
    pub kind: FieldKind,
}

#[derive(Clone, Copy, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "camelCase")]
pub enum Pointer {
    Finger,
    Mouse,
}

/// What to do with a key.
#[derive(Debug, PartialEq, Eq)]
pub enum Course {
    Send,
    /// The page has moved the keyboard on from this field. Send, unless its document has gone.
    Follow(String),
    /// Give this field the keyboard first.
    Return(String),
    Drop,
}

#[derive(Default)]
pub struct Aiming {
    field: Option<AimedField>,
    /// The press that was announced has not come.
    awaited: Option<Pointer>,
    /// The field that had the keyboard before the press, until a key has been sent.
    pressed_from: Option<String>,
    /// The field that had the keyboard when it was last looked for.
    focused: Option<String>,
    typed: bool,
    lost: bool,
}

impl Aiming {
    pub fn aim(&mut self, aim: Aim) {
        self.lost &= aim.press.is_none() && !aim.anew;
        (self.field, self.awaited, self.typed) = (aim.field, aim.press, false);
        self.pressed_from = aim.press.and(self.focused.clone());
    }

    /// A button or a finger has gone down. Returns which it is, if it was announced.
    pub fn pressed(&mut self) -> Option<Pointer> {
        if self.awaited.is_none() {
            (self.field, self.lost) = (None, false);
        }
        self.awaited.take()
    }

    /// The press was meant for a page that has gone, which the person is about to see.
    pub fn pressed_too_late(&mut self) {
        if self.field.is_none() {
            self.awaited = None;
        }
    }

    pub fn awaits_press(&self) -> bool {
        self.awaited.is_some()
    }

    pub fn saw(&mut self, focused: Option<&Field>) {
        self.focused = focused.map(|field| field.id.clone());
    }

    /// The keyboard is where the person meant it to be, if need be without their press.
    pub fn arrived(&mut self) {
        (self.awaited, self.pressed_from) = (None, None);
    }

    pub fn typed(&mut self) {
        self.typed = true;
    }

    /// A key such as Tab takes the keyboard wherever the page likes.
    pub fn let_go(&mut self) {
        self.field = None;
    }

    /// Drops all typing from here on, or the rest of a password would land in the next field.
    pub fn lose(&mut self) {
        (self.lost, self.awaited) = (true, None);
    }

    pub fn is_lost(&self) -> bool {
        self.lost
    }

    /// Whether typing may go on here, after an attempt to return to its field.
    pub fn accepts(&self, focused: Option<&Field>) -> bool {
        let (Some(meant), Some(focused)) = (&self.field, focused) else { return false };
        let has_moved = self.focused.as_ref() != Some(&focused.id);
        focused.id == meant.id
            || (has_moved && (focused.kind.is_secret() || !meant.kind.is_secret()))
    }

    pub fn course(&self, focused: Option<&Field>) -> Course {
        let meant = match &self.field {
            _ if self.lost => return Course::Drop,
            None if self.awaits_press() => return Course::Drop,
            None => return Course::Send,
            Some(meant) => meant,
        };
        let Some(focused) = focused else { return Course::Return(meant.id.clone()) };
        if focused.id == meant.id {
            return Course::Send;
        }
        let press_failed = self.awaits_press() || self.pressed_from.as_ref() == Some(&focused.id);
        // Payment forms move on from a card's code to a postal code.
        let moves_on = meant.kind.is_card() && self.typed;
        let would_leak = meant.kind.is_secret() && !focused.kind.is_secret() && !moves_on;
        if press_failed || would_leak {
            Course::Return(meant.id.clone())
        } else {
            Course::Follow(meant.id.clone())
        }
    }
}

#[cfg(test)]
mod tests {
    use FieldKind::{CardCode, Password, Text, Username};

    use super::*;

    fn field(id: &str, kind: FieldKind) -> Field {
        Field { id: id.into(), kind, ..Field::default() }
    }

    fn aimed_at(id: &str, kind: FieldKind, press: Option<Pointer>) -> Aiming {
        let mut aiming = Aiming::default();
        aiming.saw(Some(&field("before", Text)));
        aiming.aim(Aim {
            field: Some(AimedField { id: id.into(), kind }),
            press,
            ..Aim::default()
        });
        aiming
    }

    #[test]
    fn a_press_that_was_lost_or_did_nothing_is_made_up_for() {
        let mut aiming = aimed_at("city", Text, Some(Pointer::Finger));
        assert_eq!(aiming.course(Some(&field("other", Text))), Course::Return("city".into()));
        aiming.pressed();
        assert_eq!(aiming.course(Some(&field("before", Text))), Course::Return("city".into()));
        assert_eq!(aiming.course(Some(&field("other", Text))), Course::Follow("city".into()));
        assert_eq!(aiming.course(Some(&field("city", Text))), Course::Send);
    }

    #[test]
    fn a_secret_follows_the_keyboard_into_a_plain_field_only_on_a_payment_form() {
        for (kind, course) in
            [(Password, Course::Return("a".into())), (CardCode, Course::Follow("a".into()))]
        {
            let mut aiming = aimed_at("a", kind, None);
            assert_eq!(aiming.course(Some(&field("b", Username))), Course::Return("a".into()));
            aiming.typed();
            assert_eq!(aiming.course(Some(&field("b", Username))), course);
        }
    }

    #[test]
    fn once_typing_is_lost_only_the_person_can_aim_it_again() {
        let mut aiming = aimed_at("a", Password, None);
        aiming.lose();
        aiming.aim(Aim::default());
        assert_eq!(aiming.course(None), Course::Drop);
        aiming.aim(Aim { press: Some(Pointer::Mouse), ..Aim::default() });
        assert_eq!(aiming.course(None), Course::Drop);
        aiming.pressed();
        assert_eq!(aiming.course(None), Course::Send);
    }
}
