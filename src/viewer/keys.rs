//! Turns the person's keys and text into the key events that Chromium needs.
//!
//! Chromium acts on the Windows key code, types only what is in `text`, and knows the shortcuts of
//! the system that it runs on and no other.

use chromiumoxide_cdp::cdp::browser_protocol::input::{
    DispatchKeyEventParams as KeyEvent, DispatchKeyEventType as KeyEventType,
};

use super::Modifiers;

pub const ALT: Modifiers = 1;
pub const CTRL: Modifiers = 2;
pub const META: Modifiers = 4;
pub const SHIFT: Modifiers = 8;

/// Longer text is inserted whole: nobody pastes that much into boxes, and keys cost round trips.
const MOST_TYPED: usize = 64;

const NAMED: [(&str, u32); 20] = [
    ("Backspace", 8),
    ("Tab", 9),
    ("Enter", 13),
    ("Shift", 16),
    ("Control", 17),
    ("Alt", 18),
    ("CapsLock", 20),
    ("Escape", 27),
    ("PageUp", 33),
    ("PageDown", 34),
    ("End", 35),
    ("Home", 36),
    ("ArrowLeft", 37),
    ("ArrowUp", 38),
    ("ArrowRight", 39),
    ("ArrowDown", 40),
    ("Insert", 45),
    ("Delete", 46),
    ("Meta", 91),
    ("AltGraph", 225),
];

/// The rest of a US keyboard: `code`, key code, character, and character with Shift.
const PUNCTUATION: [(&str, u32, char, char); 12] = [
    ("Space", 32, ' ', ' '),
    ("Semicolon", 186, ';', ':'),
    ("Equal", 187, '=', '+'),
    ("Comma", 188, ',', '<'),
    ("Minus", 189, '-', '_'),
    ("Period", 190, '.', '>'),
    ("Slash", 191, '/', '?'),
    ("Backquote", 192, '`', '~'),
    ("BracketLeft", 219, '[', '{'),
    ("Backslash", 220, '\\', '|'),
    ("BracketRight", 221, ']', '}'),
    ("Quote", 222, '\'', '"'),
];
const SHIFTED_DIGITS: &str = ")!@#$%^&*(";

/// One key, ready to go down and up. Not `Debug`, as it is what the person types.
#[derive(Clone, Default)]
pub struct Stroke {
    pub key: String,
    pub code: String,
    /// The character that it types, if any.
    pub text: Option<char>,
    key_code: u32,
    modifiers: Modifiers,
    command: Option<&'static str>,
}

impl Stroke {
    /// `None` for what is no key, and for what would use the browser's own clipboard.
    pub fn new(key: &str, code: &str, modifiers: Modifiers) -> Option<Self> {
        let is_code = code.len() <= 32 && code.bytes().all(|byte| byte.is_ascii_alphanumeric());
        let code = if is_code { code } else { "" };
        let mut chars = key.chars();
        let mut stroke = match (chars.next()?, chars.next()) {
            (character, None) if !character.is_control() => Self::of(character, code, modifiers),
            _ => Self::called(key, modifiers)?,
        };
        if !code.is_empty() {
            stroke.code = code.into();
        }
        stroke.modifiers &= ALT | CTRL | META | SHIFT;
        stroke.command = command(stroke.key_code, stroke.modifiers);
        if matches!(stroke.command, Some("copy" | "cut" | "paste")) { None } else { Some(stroke) }
    }

    /// One of the keys that have a name, such as `Enter`.
    pub fn named(key: &str) -> Self {
        Self::called(key, 0).unwrap_or_default()
    }

    pub fn select_all() -> Self {
        Self { command: Some("selectAll"), ..Self::of('a', "", CTRL) }
    }

    pub fn paste() -> Self {
        Self { command: Some("paste"), ..Self::of('v', "", CTRL) }
    }

    fn called(key: &str, modifiers: Modifiers) -> Option<Self> {
        let function = || key.strip_prefix('F')?.parse().ok().filter(|n| (1..=24).contains(n));
        let named = NAMED.iter().find(|(name, _)| *name == key).map(|(_, key_code)| *key_code);
        let key_code = named.or_else(|| function().map(|n: u32| 111 + n))?;
        Some(Self { key: key.into(), code: key.into(), key_code, modifiers, ..Self::default() })
    }

    fn of(character: char, code: &str, held: Modifiers) -> Self {
        let (us_code, us_key_code, shifted) = on_us_keyboard(character).unwrap_or_default();
        // Ctrl+С on a Russian layout is the key where the Latin C would be.
        let by_place = || code.strip_prefix("Key")?.chars().next().map(u32::from);
        let key_code = if us_key_code == 0 { by_place().unwrap_or(0) } else { us_key_code };
        let types = match held & (ALT | CTRL | META) {
            0 => true,
            // Option on a Mac and AltGr on Windows make symbols. With a letter, Alt is a shortcut.
            ALT => !character.is_ascii_alphanumeric(),
            both => both == CTRL | ALT,
        };
        let modifiers = match types {
            true if code.is_empty() && shifted => SHIFT,
            true => held & SHIFT,
            false => held,
        };
        let (key, text) = (character.into(), types.then_some(character));
        Self { key, code: us_code, text, key_code, modifiers, command: None }
    }

    pub fn down(&self, repeat: bool) -> KeyEvent {
        // Enter submits a form only if it types a carriage return.
        let enter = self.key == "Enter" && self.modifiers & !SHIFT == 0;
        let text = if enter { Some('\r') } else { self.text };
        let kind = if text.is_some() { KeyEventType::KeyDown } else { KeyEventType::RawKeyDown };
        KeyEvent {
            auto_repeat: Some(repeat),
            commands: self.command.map(|command| vec![command.into()]),
            text: text.map(String::from),
            ..self.event(kind)
        }
    }

    pub fn up(&self) -> KeyEvent {
        self.event(KeyEventType::KeyUp)
    }

    fn event(&self, kind: KeyEventType) -> KeyEvent {
        KeyEvent {
            key: Some(self.key.clone()),
            code: Some(self.code.clone()),
            windows_virtual_key_code: Some(self.key_code.into()),
            modifiers: Some(self.modifiers.into()),
            is_keypad: Some(self.code.starts_with("Numpad")),
            ..KeyEvent::new(kind)
        }
    }

    /// Whether the page may answer it by moving the keyboard. `web/aim.js` has the same list.
    pub fn moves_focus(&self) -> bool {
        ["Tab", "Enter", "Escape", "ArrowUp", "ArrowDown"].contains(&&*self.key)
    }

    pub fn is_modifier(&self) -> bool {
        matches!(self.key_code, 16..=18 | 20 | 91 | 225) && self.text.is_none()
    }

    /// Whether it can change what a field holds.
    pub fn edits(&self) -> bool {
        self.text.is_some() || self.command.is_some() || matches!(self.key_code, 8 | 46)
    }
}

/// The `code`, the key code, and whether Shift is needed.
fn on_us_keyboard(character: char) -> Option<(String, u32, bool)> {
    let upper = character.to_ascii_uppercase();
    if character.is_ascii_alphabetic() {
        return Some((format!("Key{upper}"), upper.into(), character == upper));
    }
    if character.is_ascii_digit() {
        return Some((format!("Digit{character}"), character.into(), false));
    }
    if let Some(digit) = SHIFTED_DIGITS.find(character) {
        return Some((format!("Digit{digit}"), 48 + digit as u32, true));
    }
    let (code, key_code, plain, _) =
        PUNCTUATION.iter().find(|(.., plain, shifted)| [*plain, *shifted].contains(&character))?;
    Some(((*code).into(), *key_code, character != *plain))
}

/// The editing command of a shortcut, so that Cmd works on Linux and Ctrl on a Mac.
fn command(key_code: u32, modifiers: Modifiers) -> Option<&'static str> {
    let key = char::from_u32(key_code)?;
    Some(match (modifiers & !SHIFT, modifiers & SHIFT != 0, key) {
        (CTRL | META, false, 'A') => "selectAll",
        (CTRL | META, false, 'C') | (CTRL, false, '\x2d') => "copy",
        (CTRL | META, false, 'X') | (0, true, '\x2e') => "cut",
        (CTRL | META, _, 'V') | (0, true, '\x2d') => "paste",
        (CTRL | META, false, 'Z') => "undo",
        (CTRL | META, true, 'Z') | (CTRL, false, 'Y') => "redo",
        (META, false, '\x08') => "deleteToBeginningOfLine",
        (META, false, '\x25') => "moveToBeginningOfLine",
        (META, true, '\x25') => "moveToBeginningOfLineAndModifySelection",
        (META, false, '\x27') => "moveToEndOfLine",
        (META, true, '\x27') => "moveToEndOfLineAndModifySelection",
        (ALT, false, '\x08') => "deleteWordBackward",
        _ => return None,
    })
}

pub enum Piece {
    Key(Stroke),
    /// What no keyboard has a key for, such as emoji, kept together so that sequences stay whole.
    Insert(String),
}

/// Text without what a field cannot hold.
pub fn cleaned(text: &str, multiline: bool) -> String {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let text = if multiline { text } else { text.trim_matches('\n').replace(['\n', '\t'], " ") };
    text.chars().filter(|c| !c.is_control() || "\n\t".contains(*c)).collect()
}

/// Splits text into what is typed and what is inserted. A line break never becomes Enter.
pub fn pieces(text: &str, multiline: bool) -> Vec<Piece> {
    let text = cleaned(text, multiline);
    if text.chars().nth(MOST_TYPED).is_some() {
        return vec![Piece::Insert(text)];
    }
    let mut pieces = Vec::new();
    for character in text.chars() {
        let has_key = matches!(character, ' '..='~')
            || (character.is_alphanumeric() && character.len_utf16() == 1);
        match pieces.last_mut() {
            _ if has_key => pieces.push(Piece::Key(Stroke::of(character, "", 0))),
            Some(Piece::Insert(run)) => run.push(character),
            _ => pieces.push(Piece::Insert(character.into())),
        }
    }
    pieces
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn down(key: &str, code: &str, modifiers: Modifiers) -> Value {
        json!(Stroke::new(key, code, modifiers).unwrap().down(false))
    }

    fn spelled(text: &str, multiline: bool) -> Vec<String> {
        let spell = |piece| match piece {
            Piece::Key(stroke) => stroke.key,
            Piece::Insert(text) => format!("<{text}>"),
        };
        pieces(text, multiline).into_iter().map(spell).collect()
    }

    #[test]
    fn no_printable_character_has_the_key_code_of_a_named_key() {
        // `.` is 46 in ASCII, which as a key code is Delete.
        for character in ' '..='~' {
            let event = down(&character.to_string(), "", 0);
            assert_eq!(event["text"], character.to_string());
            assert_ne!(event["code"], "");
            assert!(NAMED.iter().all(|(_, key_code)| event["windowsVirtualKeyCode"] != *key_code));
        }
    }

    #[test]
    fn option_and_altgr_type_their_symbol() {
        for modifiers in [ALT, CTRL | ALT] {
            let event = down("@", "KeyQ", modifiers);
            assert_eq!((&event["text"], &event["modifiers"]), (&json!("@"), &json!(0)));
        }
        assert!(down("s", "KeyS", ALT)["text"].is_null());
    }

    #[test]
    fn shortcuts_work_with_either_modifier_and_on_any_layout() {
        for event in [down("a", "KeyA", META), down("a", "KeyQ", CTRL), down("ф", "KeyA", CTRL)] {
            assert_eq!(event["commands"], json!(["selectAll"]));
            assert!(event["text"].is_null());
        }
    }

    #[test]
    fn the_browsers_own_clipboard_is_never_used() {
        for (key, modifiers) in [
            ("v", CTRL),
            ("V", META | SHIFT),
            ("Insert", SHIFT),
            ("x", CTRL),
            ("Delete", SHIFT),
            ("c", META),
        ] {
            assert!(Stroke::new(key, "", modifiers).is_none());
        }
    }

    #[test]
    fn what_is_no_key_is_dropped() {
        for key in ["", "Unidentified", "Dead", "Process", "\n", "F99"] {
            assert!(Stroke::new(key, "", 0).is_none());
        }
    }

    #[test]
    fn text_is_typed_but_for_emoji_and_line_breaks() {
        assert_eq!(spelled("1é日👩‍👧!", false), ["1", "é", "日", "<👩‍👧>", "!"]);
        assert_eq!(spelled("a\r\nb\u{8}\r\n", false), ["a", " ", "b"]);
        assert_eq!(spelled("a\r\nb", true), ["a", "<\n>", "b"]);
        assert_eq!(spelled(&"x".repeat(65), false).len(), 1);
    }
}
