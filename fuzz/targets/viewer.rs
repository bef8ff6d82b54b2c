//! Whatever a viewer sends is read or refused, and typed text comes out as bounded input.
#![no_main]

use handback::{
    stream::Ack,
    viewer::{
        FromViewer, Input,
        keys::{Stroke, pieces},
    },
};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    assert!(Ack::parse(data).is_none() || data.len() == 10);
    match serde_json::from_slice(data) {
        Ok(FromViewer::Input(Input::Key(key))) => {
            if let Some(stroke) = Stroke::new(&key.key, &key.code, key.modifiers) {
                assert_eq!(stroke.down(key.repeat).code, stroke.up().code);
            }
        }
        Ok(FromViewer::Input(Input::Text { text, seq })) => {
            assert!(pieces(&text, seq % 2 == 0).len() <= text.chars().count());
        }
        _ => {}
    }
});
