//! A line and then a login's state. The line is its name, and also a sidecar's call to its hub.
#![no_main]

use std::sync::LazyLock;

use handback::{
    browser_state::BrowserState,
    handoff::HandoffId,
    keeper::calls::{Framed, Request, Response},
    sharing::{LoginName, Owner, Version},
    store::{Binding, Key},
};

const SECRET: &str = "Z9";
static KEY: LazyLock<Key> = LazyLock::new(Key::random);

/// It opens only whole, and only in its own row.
fn seal(name: &LoginName, state: &[u8]) {
    let (owner, version) = (Owner::of_pod("a", "b"), Version::new(HandoffId("c".into()), 1));
    let row = Binding { owner: &owner, name, version: &version };
    assert!(KEY.open(&row, state.into()).is_err());
    let mut sealed = KEY.seal(&row, state);
    assert_eq!(KEY.open(&row, sealed.clone()).unwrap(), state);
    let other = LoginName::parse("git/ops-bot").unwrap();
    assert_eq!(KEY.open(&Binding { name: &other, ..row }, sealed.clone()).is_ok(), other == *name);
    let place = state.iter().map(|byte| usize::from(*byte)).sum::<usize>() % sealed.len();
    sealed[place] ^= 1;
    assert!(KEY.open(&row, sealed).is_err());
}

/// What is saved can be read again, and no cookie or stored item has a typed secret.
fn save(mut state: BrowserState) {
    let find = |bytes: &[u8]| {
        let places = bytes.windows(2).enumerate().filter(|(_, it)| *it == SECRET.as_bytes());
        places.map(|(at, _)| at..at + 2).collect()
    };
    // What is left round a cut can spell this short secret again.
    while state.remove_secrets(&find) {}
    let saved = BrowserState::from_bytes(&state.to_bytes()).expect("what was saved");
    assert!(saved.cookies.len() == state.cookies.len() && saved.landmarks == state.landmarks);
    let cookies = saved.cookies.into_iter().map(|cookie| (cookie.name, cookie.value));
    for (name, value) in cookies.chain(saved.origins.iter().flat_map(|origin| origin.items())) {
        assert!(!name.contains(SECRET) && !value.contains(SECRET), "{name}={value}");
    }
}

fn call<T: Framed>(message: &[u8]) {
    let Some(call) = T::read(&message.to_vec().into()) else { return };
    let sent = call.into_message().into_data();
    assert_eq!(T::read(&sent).expect("what was sent").into_message().into_data(), sent);
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    call::<Request>(data);
    call::<Response>(data);
    let [line, state] = data.splitn(2, |byte| *byte == b'\n').collect::<Vec<_>>()[..] else {
        return;
    };
    if let Ok(name) = LoginName::parse(&String::from_utf8_lossy(line)) {
        assert_eq!(LoginName::parse(name.as_str()).as_ref(), Ok(&name));
        seal(&name, state);
    }
    if let Ok(state) = BrowserState::from_bytes(state) {
        save(state);
    }
});
