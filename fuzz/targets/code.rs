//! Any message is read without a panic, and a code that is found fits its field.
#![no_main]

use handback::code::{Wanted, find};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Some((&field, message)) = data.split_first() else { return };
    let (length, digits_only) = (Some(usize::from(field % 16)).filter(|n| *n > 3), field > 127);
    let origin = Some("https://shop.example");
    let wanted = Wanted { origin, length, max_length: None, digits_only };
    if let Ok(code) = find(&String::from_utf8_lossy(message), wanted) {
        assert!(length.is_none_or(|length| code.len() == length));
        let is_typable = |c: char| c.is_ascii_digit() || (!digits_only && c.is_ascii_graphic());
        assert!(code.chars().all(is_typable));
    }
});
